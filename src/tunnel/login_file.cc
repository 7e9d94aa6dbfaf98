#include "tunnel/login_file.h"

#include <fcntl.h>
#include <pwd.h>
#include <sys/file.h>

#include <format>
#include <stdexcept>

#include "http/json_text.h"
#include "kube/node.h"
#include "net/address.h"
#include "net/ascii.h"
#include "net/descriptor.h"
#include "net/environment.h"
#include "net/file.h"
#include "net/joined.h"
#include "net/private_file.h"

namespace fairlead::tunnel {
namespace {

constexpr std::string_view kFormatVersion = "1";

constexpr std::array<std::pair<std::string_view, std::string Login::*>, 9> kLoginTexts{{
    {"server", &Login::server},
    {"tls_server", &Login::tls_server},
    {"ca", &Login::ca},
    {"token", &Login::token},
    {"token_file", &Login::token_file},
    {"token_command", &Login::token_command},
    {"namespace", &Login::ns},
    {"basic_auth", &Login::basic_auth},
    {"cookie_file", &Login::cookie_file},
}};

// JSON cannot hold bytes that are not UTF-8, and a password or a path must come back as it went in.
std::string exact_json(std::string_view text) {
  std::string json = http::json_string(text);
  if (kube::parse_json(json).text != text) throw std::runtime_error("a login's values and paths must be UTF-8");
  return json;
}

std::string json_of(const Login& login) {
  std::vector<std::string> members;
  for (const auto& [key, member] : kLoginTexts) {
    if (!(login.*member).empty()) members.push_back(std::format(R"("{}": {})", key, exact_json(login.*member)));
  }
  std::vector<std::string> headers(login.headers.size());
  std::ranges::transform(login.headers, headers.begin(), exact_json);
  if (!headers.empty()) members.push_back(std::format(R"("headers": [{}])", net::joined(headers, ", ")));
  return std::format("\n    {{\n      {}\n    }}", net::joined(members, ",\n      "));
}

}  // namespace

kube::Url server_url(std::string_view text) {
  std::string spelt(net::trim(text));
  if (net::starts_with_nocase(spelt, "ws://") || net::starts_with_nocase(spelt, "wss://")) spelt.replace(0, 2, "http");
  const auto url = kube::Url::parse(spelt, "https");
  if (!url || url->scheme == "socks5" || !(net::is_host_name(url->host) || net::Address::parse_ip(url->host))) {
    throw std::invalid_argument("the server must be a URL such as https://gateway.example.com");
  }
  return *url;
}

std::string server_name(const kube::Url& url) {
  std::string authority = url.host_and_port();
  if (url.port == (url.scheme == "https" ? 443 : 80)) authority.resize(authority.rfind(':'));
  return url.scheme + "://" + authority + url.path;
}

std::filesystem::path home_folder() {
  if (std::string home = net::environment("HOME"); !home.empty()) return home;
  if (const passwd* account = getpwuid(getuid())) return account->pw_dir;
  throw std::runtime_error("there is no home folder; set HOME");
}

std::string login_file_path() {
  const std::filesystem::path named = net::environment("XDG_CONFIG_HOME");
  return (named.is_absolute() ? named : home_folder() / ".config") / "fairlead" / "logins.json";
}

std::vector<Login> read_logins() {
  const std::string path = login_file_path();
  if (!std::filesystem::exists(path)) return {};
  const std::string text = net::read_file(path);
  if (text.find_first_not_of(" \t\r\n") == std::string::npos) return {};
  const kube::Node file = kube::parse_json(text);
  if (file["version"].is_null() || file["logins"].type != kube::Node::Type::list) {
    throw std::runtime_error(path + " is not the JSON of a login file; mend it, or remove it and log in again");
  }
  if (file["version"].text != kFormatVersion) {
    throw std::runtime_error(
        std::format("{} has format version {}, from a newer fairlead; upgrade this one", path, file["version"].text));
  }
  std::vector<Login> logins;
  for (const kube::Node& entry : file["logins"].children) {
    Login& login = logins.emplace_back();
    for (const auto& [key, member] : kLoginTexts) login.*member = entry[key].text;
    for (const kube::Node& header : entry["headers"].children) login.headers.push_back(header.text);
  }
  return logins;
}

void change_logins(const std::function<void(std::vector<Login>&)>& change) {
  const std::filesystem::path path = login_file_path();
  net::make_private_folder(path.parent_path());
  const net::Descriptor folder(open(path.parent_path().c_str(), O_RDONLY | O_CLOEXEC));
  flock(folder.get(), LOCK_EX);  // two logins at once keep each other
  std::vector<Login> logins = read_logins();
  change(logins);
  std::vector<std::string> entries(logins.size());
  std::ranges::transform(logins, entries.begin(), json_of);
  net::replace_file(path, std::format("{{\n  \"version\": {},\n  \"logins\": [{}\n  ]\n}}\n", kFormatVersion,
                                      net::joined(entries, ",")));
}

}  // namespace fairlead::tunnel
