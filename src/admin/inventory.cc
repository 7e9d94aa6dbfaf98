#include "admin/inventory.h"

#include <format>
#include <unordered_map>

#include "http/json_text.h"

namespace fairlead::admin {
namespace {

constexpr size_t kEndpointsShown = 8;

struct RouteRow {
  std::string_view host;
  const proxy::Route* route;
  std::string_view match;
  uint16_t port = 0;    // of a TCP service or a Gateway's listener
  uint32_t weight = 0;  // if it is one of several backends of a rule
};

struct CertificateRow {
  const net::Certificate* certificate;
  std::time_t expiry;
  bool from_flags;
  std::vector<std::string_view> hosts{};  // empty for a default
};

std::string_view match_name(proxy::Route::Match match) {
  using enum proxy::Route::Match;
  return match == exact ? "exact" : match == regex ? "regex" : "prefix";
}

using RouteVisitor = std::function<void(const RouteRow&)>;

std::string host_of(const RouteRow& row) {
  if (row.port == 0) return std::string(row.host);
  return std::format("{}:{}", row.host.empty() && row.match != "tcp" ? "*" : row.host, row.port);
}

void for_each_route_on(uint16_t number, const proxy::Port& port, const RouteVisitor& visit) {
  const std::string_view relay = port.transport == server::Caller::Transport::tcp ? "tcp" : "passthrough";
  port.sites.for_each([&](std::string_view name, const auto& site) {
    for (const auto& route : site->routes()) {
      const std::string_view match = site->relays ? relay : match_name(route->match);
      const proxy::Rule* rule = proxy::Rule::of(*route);
      if (!rule || rule->shares.empty()) {
        visit({name, route.get(), match, number});
        continue;
      }
      for (const auto& [weight, share] : rule->shares) visit({name, share.get(), match, number, weight});
    }
  });
}

void for_each_route(const Subject& subject, const RouteVisitor& visit) {
  const proxy::RouteTable* table = subject.routes ? subject.routes() : nullptr;
  if (!table) return;
  for (const auto* hosts : {&table->flag_hosts, &table->hosts}) {
    hosts->for_each([&](std::string_view name, const auto& host) {
      for (const auto& route : host->routes()) visit({name, route.get(), match_name(route->match)});
    });
  }
  table->secure_hosts.for_each([&](std::string_view name, const auto& host) {
    if (host->passthrough) visit({name, host->passthrough.get(), "passthrough"});
  });
  for (const auto& [port, service] : table->tcp_services) visit({"", service.route.get(), "tcp", port});
  for (const auto& [number, port] : table->ports) for_each_route_on(number, *port, visit);
}

bool only_redirects(const proxy::Route& route) {
  return route.policy && (route.policy->redirect || (route.policy->root_redirect && !route.backend));
}

std::string_view problem_of(const proxy::Route& route) {
  if (route.policy && !route.policy->closed.empty()) return route.policy->closed;
  if (only_redirects(route) || (route.backend && route.backend->has_endpoints())) return {};
  return "no ready endpoint";
}

std::vector<std::string> endpoints_of(const proxy::Route& route, size_t most) {
  if (!route.backend) return {};
  const client::Backend& backend = *route.backend;
  if (!backend.dns_name.empty()) return {std::format("{}:{}", backend.dns_name, backend.port)};
  std::vector<std::string> texts;
  for (const net::Address& address : backend.addresses | std::views::take(most)) texts.push_back(address.text());
  return texts;
}

bool is_selected(const RouteRow& row, const Selection& selection) {
  const proxy::Route& route = *row.route;
  return selection.matches({route.name, host_of(row), route.path, row.match, problem_of(route)}) ||
         std::ranges::any_of(endpoints_of(route, std::numeric_limits<int>::max()),
                             [&](const std::string& endpoint) { return selection.matches({endpoint}); });
}

std::string route_json(const RouteRow& row) {
  const proxy::Route& route = *row.route;
  const std::vector<std::string> endpoints = endpoints_of(route, kEndpointsShown);
  return Json()
      .text("name", route.name)
      .text("host", host_of(row))
      .text("path", route.path)
      .text("match", row.match)
      .number("weight", row.weight)
      .raw("endpoints", http::json_array(endpoints, http::json_string))
      .number("endpoint_count", std::max(endpoints.size(), route.backend ? route.backend->addresses.size() : 0))
      .raw("redirects", only_redirects(route) ? "true" : "false")
      .text("problem", problem_of(route))
      .end();
}

std::vector<CertificateRow> certificates_of(const Subject& subject) {
  std::vector<CertificateRow> rows;
  std::unordered_map<const net::Certificate*, size_t> positions;
  const auto row_for = [&](const net::Certificate& certificate, bool from_flags) -> CertificateRow& {
    const auto [position, is_new] = positions.try_emplace(&certificate, rows.size());
    if (is_new) rows.push_back({&certificate, certificate.expiry(), from_flags});
    return rows[position->second];
  };
  if (subject.certificates) {
    for (const auto& certificate : subject.certificates()) row_for(*certificate, true);
  }
  if (const proxy::RouteTable* table = subject.routes ? subject.routes() : nullptr) {
    if (table->default_certificate) row_for(*table->default_certificate, false);
    table->secure_hosts.for_each([&](std::string_view name, const auto& host) {
      if (host->offer.certificate) row_for(*host->offer.certificate, false).hosts.push_back(name);
    });
    for (const auto& [number, port] : table->ports) {
      port->sites.for_each([&](std::string_view name, const auto& site) {
        if (!site->offer) return;
        std::vector<std::string_view>& hosts = row_for(*site->offer->certificate, false).hosts;
        if (name.empty()) name = "*";
        if (!std::ranges::contains(hosts, name)) hosts.push_back(name);
      });
    }
  }
  return rows;
}

std::string certificate_json(const CertificateRow& row) {
  return Json()
      .raw("names", http::json_array(row.certificate->dns_names(), http::json_string))
      .raw("hosts", http::json_array(row.hosts, http::json_string))
      .text("source", row.from_flags ? "flags" : "secrets")
      .text("issuer", row.certificate->issuer())
      .number("expires", row.expiry)
      .end();
}

std::vector<Problem> problems_of(const Subject& subject) {
  return subject.problems ? subject.problems() : std::vector<Problem>();
}

}  // namespace

Stock take_stock(const Subject& subject) {
  Stock stock;
  for_each_route(subject, [&](const RouteRow& row) {
    ++stock.routes;
    if (!problem_of(*row.route).empty()) ++stock.failing_routes;
  });
  stock.problems = problems_of(subject).size();
  for (const CertificateRow& row : certificates_of(subject)) {
    ++stock.certificates;
    std::optional<std::time_t>& first = row.from_flags ? stock.flag_expiry : stock.secret_expiry;
    first = std::min(first.value_or(row.expiry), row.expiry);
  }
  return stock;
}

std::string list_routes(const Subject& subject, const Selection& selection) {
  std::vector<RouteRow> rows;
  for_each_route(subject, [&](const RouteRow& row) {
    if (is_selected(row, selection)) rows.push_back(row);
  });
  const size_t matched = rows.size();
  selection.keep_first(rows, [](const RouteRow& row) {
    return std::tuple(problem_of(*row.route).empty(), row.host, std::string_view(row.route->name), row.port,
                      ~row.weight);
  });
  return listing(matched, http::json_array(rows, route_json));
}

std::string list_certificates(const Subject& subject, const Selection& selection) {
  std::vector<CertificateRow> rows = certificates_of(subject);
  const auto matches = [&](std::string_view text) { return selection.matches({text}); };
  std::erase_if(rows, [&](const CertificateRow& row) {
    return !selection.filter.empty() && std::ranges::none_of(row.hosts, matches) &&
           std::ranges::none_of(row.certificate->dns_names(), matches) && !matches(row.certificate->issuer());
  });
  const size_t matched = rows.size();
  selection.keep_first(rows, [](const CertificateRow& row) { return std::pair(row.expiry, row.certificate); });
  return listing(matched, http::json_array(rows, certificate_json));
}

std::string list_problems(const Subject& subject, const Selection& selection) {
  std::vector<Problem> rows = problems_of(subject);
  std::erase_if(rows, [&](const Problem& problem) { return !selection.matches({problem.place, problem.what}); });
  const size_t matched = rows.size();
  rows.resize(std::min(matched, selection.limit));
  return listing(matched, http::json_array(rows, [](const Problem& problem) {
                   return Json().text("place", problem.place).text("what", problem.what).end();
                 }));
}

}  // namespace fairlead::admin
