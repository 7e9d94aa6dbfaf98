#include "kube/reach.h"

#include <stdexcept>

#include "client/forward_proxy.h"

namespace fairlead::kube {
namespace {

std::shared_ptr<const client::ForwardProxy> tunnel_to(const Url& server, const Url& proxy) {
  using Kind = client::ForwardProxy::Kind;
  const auto tls =
      proxy.scheme == "https" ? std::make_shared<net::TlsClient>(net::TlsClient{trust_in(""), proxy.host}) : nullptr;
  return std::make_shared<client::ForwardProxy>(
      client::ForwardProxy{proxy.scheme == "socks5" ? Kind::socks5 : Kind::http, tls, proxy.username, proxy.password,
                           server.host, server.port});
}

}  // namespace

std::shared_ptr<const net::TlsTrust> trust_in(const std::string& pem) {
  if (pem.empty())
    return std::make_shared<net::TlsTrust>(std::vector<net::Owned<X509>>(), net::TlsTrust::System::included);
  try {
    return std::make_shared<net::TlsTrust>(net::parse_certificates(pem), net::TlsTrust::System::excluded);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(std::string("the certificate authority: ") + error.what());
  }
}

std::shared_ptr<client::Backend> backend_at(const Url& server, const std::optional<Url>& proxy) {
  auto backend = std::make_shared<client::Backend>();
  backend->aim_at(proxy.value_or(server).host_and_port(), nullptr);
  if (proxy) backend->via = tunnel_to(server, *proxy);
  return backend;
}

}  // namespace fairlead::kube
