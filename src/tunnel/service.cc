#include "tunnel/service.h"

#include <algorithm>
#include <stdexcept>

#include "http/path.h"
#include "net/ascii.h"
#include "tunnel/visit.h"

namespace fairlead::tunnel {
namespace {

bool is_in_own_folder(std::string_view path) {
  const auto inside = [](std::string_view text) { return text.starts_with(kOwnFolder) || text == "/.fairlead"; };
  if (inside(path)) return true;
  if (http::is_plain_path(path)) return false;
  return std::ranges::any_of(http::readings_of(path), inside, &http::Reading::path);
}

class Door final : public proxy::BuiltIn {
 public:
  Door(Service& service, client::Client& client) : service_(service), client_(client) {}

 private:
  stream::Stream* claim(const http::Head& request, const net::Address& caller, bool unrouted) override {
    const std::string_view path = request.path();
    const bool skypilots = path == kSkyPilotProxyPath || path == kSkyPilotHealthPath;
    const bool ours = skypilots ? unrouted || is_tunnel_host(request.authority) : !unrouted && is_in_own_folder(path);
    return ours ? &open_visit(service_, client_, caller) : nullptr;
  }

  bool is_tunnel_host(std::string_view authority) const {
    std::string_view host = net::split_host_port(authority).value_or(net::HostPort{}).host;
    if (host.ends_with('.')) host.remove_suffix(1);
    return std::ranges::any_of(service_.options.hosts,
                               [host](const auto& own) { return net::equals_nocase(host, own); });
  }

  Service& service_;
  client::Client& client_;
};

}  // namespace

Service::Service(Options settings, net::LogWriter* log)
    : options(std::move(settings)),
      own_log(log ? nullptr : std::make_unique<net::LogWriter>(STDOUT_FILENO)),
      audit(log ? *log : *own_log),
      peers(options.peer_listen.empty() ? nullptr : std::make_unique<Peers>(options, registry, tickets)) {
  for (const std::string& host : options.hosts) {
    if (!net::is_host_name(host) && !net::Address::parse_ip(host)) {
      throw std::invalid_argument("--tunnel-host '" + host + "' must be a host name, with no scheme or port");
    }
  }
}

std::unique_ptr<proxy::BuiltIn> Service::endpoint_for(client::Client& client) {
  return std::make_unique<Door>(*this, client);
}

}  // namespace fairlead::tunnel
