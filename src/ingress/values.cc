#include "ingress/values.h"

#include <format>
#include <stdexcept>

#include "http/validator.h"
#include "net/ascii.h"
#include "net/diagnostics.h"
#include "net/joined.h"
#include "net/number.h"

namespace fairlead::ingress::values {
namespace {

[[noreturn]] void expected(std::string_view text, std::string_view form) {
  constexpr size_t kShown = 80;
  refuse(std::format("'{}{}' is not {}", net::shortened(text, kShown), text.size() > kShown ? "..." : "", form));
}

template <typename Parse>
auto each(std::string_view text, Parse parse) {
  std::vector<decltype(parse(text))> parsed;
  for (const std::string& part : split(text)) parsed.push_back(parse(part));
  return parsed;
}

// A number, times the scale of the letter that follows it, if one does.
std::optional<uint64_t> scaled(std::string_view text, std::string_view letters,
                               std::initializer_list<uint64_t> scales) {
  const size_t unit = text.empty() ? std::string_view::npos : letters.find(net::lower(text.back()));
  if (unit == std::string_view::npos) return net::parse_number<uint64_t>(text);
  const auto count = net::parse_number<uint32_t>(text.substr(0, text.size() - 1));
  return count ? std::optional(*count * scales.begin()[unit]) : std::nullopt;
}

bool has_blank(std::string_view text) {
  return std::ranges::any_of(text, [](uint8_t c) { return c <= ' ' || c == 0x7f; });
}

bool is_host_pattern(std::string_view name) {
  return net::is_host_name(name.starts_with("*.") ? name.substr(2) : name);
}

// Removes and returns a word, which may be in quotes.
std::string_view take_word(std::string_view& text) {
  const bool quoted = (text.starts_with('"') || text.starts_with('\'')) && text.find(text[0], 1) != std::string::npos;
  const char end = quoted ? text[0] : ' ';
  text.remove_prefix(quoted ? 1 : 0);
  const std::string_view word = net::take_until(text, end);
  text = trimmed(text);
  return word;
}

// In nginx's form, such as `1h30m` or `500ms`.
net::Duration time_span(std::string_view text) {
  using std::chrono::milliseconds;
  constexpr uint64_t kDay = 86'400'000;
  constexpr uint64_t kLongest = 3650 * kDay;
  constexpr std::pair<std::string_view, uint64_t> kUnits[] = {{"ms", 1},       {"", 1000},       {"s", 1000},
                                                              {"m", 60'000},   {"h", 3'600'000}, {"d", kDay},
                                                              {"w", 7 * kDay}, {"M", 30 * kDay}, {"y", 365 * kDay}};
  uint64_t total = 0;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view digits = rest.substr(0, rest.find_first_not_of("0123456789"));
    rest.remove_prefix(digits.size());
    const std::string_view name = rest.substr(0, rest.find_first_of("0123456789"));
    rest.remove_prefix(name.size());
    const auto count = net::parse_number<uint32_t>(digits);
    const auto* unit = std::ranges::find_if(kUnits, [name](const auto& known) { return known.first == name; });
    if (!count || unit == std::end(kUnits)) expected(text, "a time such as 30s or 1h30m");
    total = std::min(total + std::min<uint64_t>(*count, kLongest / unit->second) * unit->second, kLongest);
  }
  return milliseconds(total);
}

// Where a URL's host and port end.
size_t end_of_authority(std::string_view text) {
  size_t end = text.find_first_of("/?#");
  for (const char* variable : {"$request_uri", "${request_uri}", "$uri", "${uri}", "$is_args", "${is_args}"}) {
    end = std::min(end, text.find(variable));
  }
  return end;
}

}  // namespace

void refuse(const std::string& why) { throw std::invalid_argument(why); }

std::string_view trimmed(std::string_view value) {
  value = value.substr(0, value.find_last_not_of(" \t\r\n") + 1);
  return value.substr(std::min(value.find_first_not_of(" \t\r\n"), value.size()));
}

std::vector<std::string> split(std::string_view text, std::string_view separators) {
  std::vector<std::string> parts;
  while (!text.empty()) {
    const std::string_view part = text.substr(0, text.find_first_of(separators));
    text.remove_prefix(std::min(part.size() + 1, text.size()));
    if (!trimmed(part).empty()) parts.emplace_back(trimmed(part));
  }
  return parts;
}

size_t one_of(std::string_view text, std::initializer_list<std::string_view> words) {
  const auto found = std::ranges::find_if(words, [text](auto word) { return net::equals_nocase(text, word); });
  if (found == words.end()) expected(text, net::joined(words, " or "));
  return static_cast<size_t>(found - words.begin());
}

bool boolean(std::string_view text) {
  if (text == "1" || net::equals_nocase(text, "t")) return true;
  if (text == "0" || net::equals_nocase(text, "f")) return false;
  return one_of(text, {"true", "false"}) == 0;
}

uint32_t number_within(std::string_view text, uint32_t least, uint32_t most) {
  const auto value = net::parse_number<uint32_t>(text);
  if (!value || *value < least || *value > most) expected(text, std::format("a number from {} to {}", least, most));
  return *value;
}

int depth(std::string_view text) { return static_cast<int>(number_within(text, 0, 100)); }
int redirect_status(std::string_view text) { return static_cast<int>(number_within(text, 300, 308)); }
int error_status(std::string_view text) { return static_cast<int>(number_within(text, 400, 599)); }
std::vector<int> error_statuses(std::string_view text) { return each(text, error_status); }

net::Duration seconds(std::string_view text) {
  const auto count = scaled(text, "smhd", {1, 60, 3600, 86400});
  if (!count) expected(text, "a number of seconds");
  // People write huge numbers for "never", and the clock's arithmetic must not overflow.
  constexpr uint64_t kTenYears = 315'360'000;
  return std::chrono::seconds(std::min(*count, kTenYears));
}

uint64_t size(std::string_view text) {
  const auto bytes = scaled(text, "kmg", {1 << 10, 1 << 20, 1 << 30});
  if (!bytes) expected(text, "a size such as 512k, 8m or 1g");
  return *bytes;
}

std::string token(std::string_view text) {
  if (!http::is_token(text)) expected(text, "a name that HTTP allows");
  return std::string(text);
}

std::string field_value(std::string_view text) {
  if (!http::is_field_value(text)) refuse("a header's value cannot have a line break or a control character");
  return std::string(text);
}

std::string field_list(std::string_view text) {
  return field_value(text.contains('\n') ? net::joined(split(text), ", ") : std::string(text));
}

std::string settable_field(std::string_view text) {
  using enum http::Known;
  for (const auto known : {connection, content_length, host, hop_only, te, trailer, transfer_encoding, upgrade}) {
    if (http::recognise(text) == known) expected(text, "a header that can be set");
  }
  return token(text);
}

std::vector<std::string> settable_fields(std::string_view text) {
  auto names = each(text, settable_field);
  require_few_fields(names.size());
  return names;
}

void require_few_fields(size_t count) {
  constexpr size_t kMost = 64;
  if (count > kMost) refuse(std::format("it has {} headers, and the most is {}", count, kMost));
}

std::string cookie_attribute(std::string_view text) {
  if (text.empty() || has_blank(text) || text.contains(';')) expected(text, "fit for a cookie");
  return std::string(text);
}

std::string host_name(std::string_view text) {
  if (text.ends_with('.')) text.remove_suffix(1);
  if (!is_host_pattern(text)) expected(text, "a host name");
  return net::to_lower(text);
}

void host_names(std::string_view text, std::vector<std::string>& names) {
  std::string invalid;
  constexpr size_t kMostNames = 1000;
  const std::vector<std::string> written = split(text, ", \n");
  if (written.size() > kMostNames)
    refuse(std::format("it has {} names, and the most is {}", written.size(), kMostNames));
  for (const std::string& name : written) {
    try {
      names.push_back(host_name(name));
    } catch (const std::invalid_argument&) {
      invalid = name;
    }
  }
  if (!invalid.empty()) expected(invalid, "a host name");
}

std::string object_name(std::string_view text) {
  const size_t slash = text.find('/');
  if (!net::is_host_name(text.substr(0, slash)) || !net::is_host_name(text.substr(slash + 1))) {
    expected(text, "the name of an object");
  }
  return std::string(text);
}

std::string plain_path(std::string_view text) {
  if (!text.starts_with('/') || has_blank(text) || text.find_first_of("?#$") != std::string_view::npos) {
    expected(text, "a plain path that starts with /");
  }
  return std::string(text);
}

std::vector<std::string> plain_paths(std::string_view text) { return each(text, plain_path); }

std::vector<net::Cidr> ranges(std::string_view text) {
  auto parsed = each(text, net::Cidr::parse);
  if (parsed.empty()) refuse("it lists no address range");
  return parsed;
}

std::string ciphers(std::string_view text) {
  std::string list(text);
  if (!net::TlsParameters::is_cipher_list(list)) expected(text, "a list with a cipher that OpenSSL knows");
  return list;
}

void tls_versions(std::string_view text, net::TlsParameters& parameters) {
  bool tls1_2 = false;
  bool tls1_3 = false;
  for (const std::string& word : split(text, ", ")) {
    const size_t version = one_of(word, {"TLSv1.2", "TLSv1.3", "TLSv1.1", "TLSv1", "SSLv3", "SSLv2"});
    tls1_2 |= version == 0;
    tls1_3 |= version == 1;
  }
  if (!tls1_2 && !tls1_3) refuse("nothing older than TLSv1.2 can be used");
  parameters.tls1_2 = tls1_2;
  parameters.tls1_3 = tls1_3;
}

policy::Template with_variables(std::string_view text) {
  if (text.empty()) refuse("it is empty");
  return policy::Template(std::string(text));
}

policy::Template location(std::string_view text) {
  if (has_blank(text)) refuse("a URL or a path cannot have a space");
  return with_variables(text);
}

std::optional<policy::Substitution> substitution(std::string_view text) {
  if (text == "off") return std::nullopt;
  std::string_view rest = text;
  const std::string_view from = take_word(rest);
  const std::string_view to = take_word(rest);
  if (from.empty() || from.starts_with('~') || to.empty() || !rest.empty()) {
    expected(text, "two words, FROM and TO, with no regex");
  }
  return policy::Substitution{with_variables(from), with_variables(to)};
}

std::shared_ptr<const policy::Regex> pattern(std::string_view text) {
  return std::make_shared<policy::Regex>(text, policy::Regex::Use::search);
}

std::map<int, net::Duration> cache_durations(std::string_view text) {
  std::map<int, net::Duration> durations;
  for (const std::string& rule : split(text)) {
    std::vector<int> statuses;
    net::Duration duration{};
    const auto words = split(rule, " ");
    for (const std::string& word : words) {
      if (word == "any") {
        statuses.push_back(0);
      } else if (net::is_digit(word.back()) && &word != &words.back()) {
        statuses.push_back(static_cast<int>(number_within(word, 100, 599)));
      } else {
        duration = std::min<net::Duration>(duration + time_span(word), std::chrono::years(10));
      }
    }
    if (statuses.empty()) statuses = {200, 301, 302};
    for (const int status : statuses) durations[status] = duration;
  }
  return durations;
}

void cors_origins(std::string_view text, std::vector<std::string>& origins) {
  origins = split(text);
  if (std::ranges::contains(origins, "*")) {
    origins = {"*"};
    return;
  }
  std::string invalid;
  std::erase_if(origins, [&](const std::string& origin) {
    const size_t scheme = origin.find("://");
    const auto parts =
        scheme == std::string::npos ? std::nullopt : net::split_host_port(std::string_view(origin).substr(scheme + 3));
    const bool valid = origin == "null" || (parts && http::is_token(origin.substr(0, scheme)) &&
                                            (is_host_pattern(parts->host) || net::Address::parse_ip(parts->host)));
    if (!valid) invalid = origin;
    return !valid;
  });
  if (!invalid.empty()) expected(invalid, "an origin such as https://example.com");
}

std::vector<int> retried_statuses(std::string_view text) {
  std::vector<int> statuses;
  for (const std::string& word : split(text, " ,")) {
    if (word.starts_with("http_")) {
      statuses.push_back(error_status(word.substr(5)));
    } else {
      one_of(word, {"error", "timeout", "invalid_header", "non_idempotent", "off"});
    }
  }
  return statuses;
}

Url url(std::string_view text) {
  Url parsed;
  parsed.secure = net::starts_with_nocase(text, "https://");
  // The text is not repeated, as it might hold a password.
  if (!parsed.secure && !net::starts_with_nocase(text, "http://")) refuse("a URL must start with http:// or https://");
  if (has_blank(text)) refuse("a URL cannot have a space");
  text.remove_prefix(text.find('/') + 2);
  parsed.authority = text.substr(0, end_of_authority(text));
  if (parsed.authority.contains('@')) refuse("a URL cannot hold a user or a password");
  const auto parts = net::split_host_port(parsed.authority);
  const bool fixed =
      parts && parts->port != 0 && (net::is_host_name(parts->host) || net::Address::parse_ip(parts->host));
  if (!fixed && !parsed.authority.contains('$')) expected(parsed.authority, "a host, with or without a port");
  const std::string_view rest = text.substr(0, text.find('#')).substr(parsed.authority.size());
  const bool lacks_path =
      rest.empty() || rest[0] == '?' || rest.starts_with("$is_args") || rest.starts_with("${is_args");
  parsed.target = (lacks_path ? "/" : "") + std::string(rest);
  return parsed;
}

}  // namespace fairlead::ingress::values
