#include "doctor/patient.h"

#include <format>
#include <stdexcept>

#include "net/certificate_file.h"
#include "net/file.h"

namespace fairlead::doctor {
namespace {

// No message repeats the URL, whose query may be secret.
kube::Url parse_url(std::string_view scheme, std::string_view rest) {
  const bool tls = scheme == "https" || scheme == "wss";
  if (!tls && scheme != "http" && scheme != "ws" && scheme != "ray") {
    throw std::invalid_argument("the URL must begin with http://, https://, ws://, wss:// or ray://");
  }
  auto url = kube::Url::parse(std::format("{}://{}", tls ? "https" : "http", rest), "");
  if (!url || !net::is_visible(rest)) throw std::invalid_argument("the URL is malformed");
  if (!url->username.empty() || !url->password.empty()) {
    throw std::invalid_argument("the URL cannot hold a user or a password; use --token-file");
  }
  // Without a port, gRPC dials 443 even in plaintext.
  if (scheme == "ray" && !net::split_host_port(url->authority).value_or(net::HostPort{}).port) url->port = 443;
  return *url;
}

net::Address parse_resolve(std::string_view text, const kube::Url& url) {
  std::string_view ip = text;
  if (const std::string own = url.host_and_port() + ':'; net::starts_with_nocase(ip, own)) ip.remove_prefix(own.size());
  if (ip.starts_with('[') && ip.ends_with(']')) ip = ip.substr(1, ip.size() - 2);
  if (const auto address = net::Address::parse_ip(ip, url.port)) return *address;
  throw std::invalid_argument(std::format("--resolve {}: give an IP address, or {}:IP", text, url.host_and_port()));
}

std::string read_token(const std::string& path) {
  const std::string source = "--token-file " + path;
  std::string token = net::sole_line(net::read_file(path), source);
  if (!net::is_visible(token)) throw std::runtime_error(source + " must hold one token, and nothing else");
  return token;
}

}  // namespace

Patient::Patient(const Options& given) : options(given), client(given.client) {
  const size_t separator = options.url.find("://");
  const std::string scheme = separator == std::string::npos ? "" : net::to_lower(options.url.substr(0, separator));
  std::string_view rest = scheme.empty() ? "" : std::string_view(options.url).substr(separator + 3);
  rest = net::take_until(rest, '#');
  url = parse_url(scheme, rest);
  path_and_query = rest.substr(std::min(rest.find_first_of("/?"), rest.size()));
  if (!path_and_query.starts_with('/')) path_and_query.insert(0, "/");
  if (client.empty() && scheme == "ray") client = "ray";

  for (const std::string& text : options.resolve) given_addresses.push_back(parse_resolve(text, url));
  if (!options.token_file.empty()) token = read_token(options.token_file);
  const auto authorities = net::read_certificates("--ca", options.authorities);
  backend.authority = url.authority;
  backend.hint = client::Protocol::http1;  // whose refusals have a status and a page
  if (is_tls()) {
    const auto trust = std::make_shared<net::TlsTrust>(authorities, net::TlsTrust::System::included);
    if (!backend.aim_at(url.authority, trust)) throw std::invalid_argument("the URL's host is malformed");
    backend.dns_name.clear();
  }
  deadline = net::Clock::now() + options.timeout;
}

Transcript Patient::send_within(Probe probe, net::Duration limit) const {
  probe.with("User-Agent", "fairlead-doctor");
  if (!token.empty()) probe.with("Authorization", "Bearer " + token);
  const net::Loop loop;
  return probe.run(backend, limit);
}

void Examination::note(std::string_view check, Verdict verdict) {
  std::promise<Verdict> known;
  known.set_value(std::move(verdict));
  verdicts_.emplace_back(check, known.get_future());
}

void Examination::start(std::string_view check, std::function<Verdict()> body) {
  if (obstructed()) return note(check, skip(obstacle_));
  verdicts_.emplace_back(check, std::async(std::launch::async, std::move(body)));
}

Verdict Examination::settle(std::string_view check, const std::function<Verdict()>& body) {
  Verdict verdict = obstructed() ? skip(obstacle_) : body();
  note(check, verdict);
  return verdict;
}

void Examination::obstruct(std::string why) {
  if (!obstructed()) obstacle_ = std::move(why);
}

std::vector<Finding> Examination::collect(const std::function<void()>& tick) {
  std::vector<Finding> findings;
  for (auto& [check, verdict] : verdicts_) {
    while (verdict.wait_for(std::chrono::milliseconds(200)) != std::future_status::ready) tick();
    findings.push_back({check, verdict.get()});
  }
  return findings;
}

}  // namespace fairlead::doctor
