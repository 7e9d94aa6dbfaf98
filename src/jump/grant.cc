#include "jump/grant.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <format>
#include <stdexcept>

#include "jump/libssh.h"
#include "net/ascii.h"
#include "net/diagnostics.h"
#include "net/number.h"

namespace fairlead::jump {
namespace {

constexpr size_t kMostProblems = 10;

// They allow or forbid what a jump host never does.
constexpr std::array<std::string_view, 9> kMootOptions{
    "agent-forwarding",  "no-agent-forwarding", "pty",         "no-pty", "user-rc", "no-user-rc",
    "no-x11-forwarding", "x11-forwarding",      "permitlisten"};

// Removes and returns what comes before the first of `separators` that is outside quotes.
std::string_view take_field(std::string_view& text, std::string_view separators) {
  bool quoted = false;
  size_t end = 0;
  for (; end < text.size() && (quoted || !separators.contains(text[end])); ++end) {
    if (text.substr(end).starts_with("\\\"")) {
      ++end;
    } else if (text[end] == '"') {
      quoted = !quoted;
    }
  }
  if (quoted) throw std::invalid_argument("a quote is not closed");
  const std::string_view field = text.substr(0, end);
  text = net::trim(text.substr(std::min(end + 1, text.size())));
  return field;
}

std::string_view unquote(const std::string& option, std::string_view value) {
  if (value.size() < 3 || value.front() != '"' || value.back() != '"') {
    throw std::invalid_argument(std::format("the option {} needs a value in double quotes", option));
  }
  return value.substr(1, value.size() - 2);
}

Grant::Source parse_source(std::string_view pattern) {
  Grant::Source source;
  source.negated = pattern.starts_with('!');
  pattern.remove_prefix(source.negated ? 1 : 0);
  const std::string text = net::to_lower(pattern);
  const char* alphabet = text.contains(':') ? "0123456789abcdef:*?" : "0123456789.*?";
  if (text.find_first_of("*?") != std::string::npos && text.find_first_not_of(alphabet) == std::string::npos) {
    source.wildcard = text;
    return source;
  }
  try {
    source.range = net::Cidr::parse(text);
  } catch (const std::invalid_argument&) {
    throw std::invalid_argument(std::format("from= can be enforced for addresses and ranges, not for '{}'", pattern));
  }
  return source;
}

Grant::Target parse_target(std::string_view text) {
  const size_t colon = text.rfind(':');
  std::string_view host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const std::string_view port = colon == std::string_view::npos ? "" : text.substr(colon + 1);
  const auto number = net::parse_number<uint16_t>(port);
  if (host.empty() || (!number && port != "*")) {
    throw std::invalid_argument(std::format("permitopen= takes HOST:PORT, not '{}'", text));
  }
  return {std::string(host), number};
}

void apply_options(std::string_view options, Grant& grant) {
  bool may_forward = true;
  while (!options.empty()) {
    std::string_view value = take_field(options, ",");
    const std::string name = net::to_lower(net::take_until(value, '='));
    if (name == "from") {
      if (!grant.sources.empty()) throw std::invalid_argument("the option from is given twice");
      for (value = unquote(name, value); !value.empty();) {
        grant.sources.push_back(parse_source(net::take_until(value, ',')));
      }
    } else if (name == "permitopen") {
      grant.targets.push_back(parse_target(unquote(name, value)));
    } else if (name == "restrict" || name == "no-port-forwarding" || name == "port-forwarding") {
      if (!value.empty()) throw std::invalid_argument(std::format("the option {} takes no value", name));
      may_forward = name == "port-forwarding";
    } else if (!std::ranges::contains(kMootOptions, name)) {
      throw std::invalid_argument(std::format("the option {} cannot be enforced", net::shortened(name, 40)));
    }
  }
  if (!may_forward) throw std::invalid_argument("its options forbid port forwarding, which is all that there is here");
}

ssh_keytypes_e key_type(std::string_view name) { return ssh_key_type_from_name(std::string(name).c_str()); }

std::string read_public_key(ssh_keytypes_e type, const std::string& base64) {
  constexpr std::array kTypes{SSH_KEYTYPE_ED25519, SSH_KEYTYPE_RSA, SSH_KEYTYPE_ECDSA_P256, SSH_KEYTYPE_ECDSA_P384,
                              SSH_KEYTYPE_ECDSA_P521};
  if (type == SSH_KEYTYPE_UNKNOWN) throw std::invalid_argument("it is not a public key, as in id_ed25519.pub");
  // Among the others are security keys, whose touch libssh does not check.
  if (!std::ranges::contains(kTypes, type)) {
    throw std::invalid_argument(
        std::format("{} is not supported; use an Ed25519, ECDSA or RSA key", ssh_key_type_to_char(type)));
  }
  ssh_key imported = nullptr;
  const bool read = ssh_pki_import_pubkey_base64(base64.c_str(), type, &imported) == SSH_OK;
  const Owned<ssh_key_struct> key(read ? imported : nullptr);
  // libssh overlooks the type inside the key, and whatever follows its end.
  char* exported = nullptr;
  if (key) ssh_pki_export_pubkey_base64(key.get(), &exported);
  const Owned<char> canonical(exported);
  if (!canonical || base64 != canonical.get()) throw std::invalid_argument("the key is damaged or cut short");
  return fingerprint_of(key.get());
}

Grant parse_line(std::string_view line) {
  std::string_view options;
  std::string_view type = take_field(line, " \t");
  if (key_type(type) == SSH_KEYTYPE_UNKNOWN) options = std::exchange(type, take_field(line, " \t"));
  Grant grant;
  grant.fingerprint = read_public_key(key_type(type), std::string(take_field(line, " \t")));
  apply_options(options, grant);
  return grant;
}

}  // namespace

bool Grant::admits(const net::Address& client) const {
  bool admitted = sources.empty();
  for (const Source& source : sources) {
    const bool matches = source.range ? source.range->contains(client)
                                      : fnmatch(source.wildcard.c_str(), client.ip_text().c_str(), 0) == 0;
    if (matches && source.negated) return false;
    admitted |= matches;
  }
  return admitted;
}

bool Grant::permits(std::string_view host, uint16_t port) const {
  return targets.empty() || std::ranges::any_of(targets, [&](const Target& target) {
           return (target.host == "*" || net::equals_nocase(target.host, host)) && target.port.value_or(port) == port;
         });
}

KeyFile parse_key_file(const std::string& path, std::string_view text) {
  if (text.starts_with("-----BEGIN") && text.substr(0, text.find('\n')).contains("PRIVATE KEY")) {
    return {{}, {{path, "ignored: it is a private key; give the .pub file"}}};
  }
  KeyFile file;
  for (size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = net::trim(net::take_until(text, '\n'));
    if (line.empty() || line.starts_with('#')) continue;
    try {
      file.grants.push_back(parse_line(line));
      file.grants.back().file = path;
    } catch (const std::invalid_argument& error) {
      if (file.problems.size() == kMostProblems) file.problems.push_back({path, "further lines are refused too"});
      if (file.problems.size() > kMostProblems) continue;
      file.problems.push_back({std::format("{}:{}", path, number), std::format("refused: {}", error.what())});
    }
  }
  return file;
}

}  // namespace fairlead::jump
