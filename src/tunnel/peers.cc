#include "tunnel/peers.h"

#include <openssl/ssl.h>

#include <stdexcept>

#include "http/websocket.h"
#include "net/diagnostics.h"
#include "net/digest.h"
#include "net/file.h"
#include "tunnel/doorman.h"

namespace fairlead::tunnel {
namespace {

class PeerVisit final : public Doorman {
 public:
  PeerVisit(Registry& registry, bool is_peer) : registry_(registry), is_peer_(is_peer) {}

 private:
  void write_head(http::Head& request, bool last) override {
    if (!is_peer_) return refuse({403, "this port is for the gateway's replicas"});
    auto switching = http::accept_websocket(request, last, kSubprotocol);
    if (!switching) return refuse({400, "this is not a resume"});
    rejoin(registry_, net::base64_decode(request.find(kPeerStreamField).value_or("")).value_or(""), *switching,
           net::Address::parse_ip(request.find("x-real-ip").value_or("")).value_or(net::Address()));
  }

  Registry& registry_;
  bool is_peer_;
};

class PeerService final : public server::Service {
 public:
  explicit PeerService(Registry& registry) : registry_(registry) {}

  void expect(const std::string& pem) {
    own_ = std::move(net::parse_certificates(pem)[0]);
    offer_.client_authorities = std::make_shared<net::ClientAuthorities>(pem, "");
  }

 private:
  Choice choose_for(std::string_view) const override { return {&offer_}; }

  stream::Stream& open(const server::Caller& caller) override {
    const X509* theirs = caller.tls ? SSL_get0_peer_certificate(caller.tls->ssl()) : nullptr;
    return net::spawn<PeerVisit>(registry_, theirs && X509_cmp(theirs, own_.get()) == 0);
  }

  Registry& registry_;
  net::Owned<X509> own_;
  net::TlsOffer offer_;
};

}  // namespace

Peers::Peers(const Options& options, Registry& registry, Tickets& tickets) {
  if (options.peer_certificate.empty() || options.peer_key.empty()) {
    throw std::invalid_argument("--peer-listen needs --peer-cert and --peer-key, the same for every replica");
  }
  std::vector<server::Port> ports;
  ports.push_back({net::BoundSocket::listen_on(options.peer_listen), true});
  const net::Address bound = ports[0].socket.address;
  const auto named = options.peer_address.empty() ? bound : net::Address::parse_ip(options.peer_address, bound.port);
  if (!named || named->is_wildcard()) {
    throw std::invalid_argument("--peer-address must be the IP address at which the other replicas reach this one");
  }
  address_ = *named;
  server_ = std::make_unique<server::Server>(server::Settings(), 1,
                                             [&](const auto&) { return std::make_unique<PeerService>(registry); });
  const server::CertificateFiles::Paths paths{options.peer_certificate, options.peer_key};
  files_.emplace(std::vector{paths}, [this, paths, &tickets](const auto&) {
    try {
      use_pair(paths, tickets);
    } catch (const std::runtime_error&) {
      if (!tls_) throw;  // otherwise they have turned bad since, which `files_` reports
    }
  });
  server_->serve(std::move(ports));
  net::say("replicas reach this one at " + address_.text());
}

void Peers::use_pair(const server::CertificateFiles::Paths& paths, Tickets& tickets) {
  const std::string pem = net::read_file(paths.certificate);
  const std::string key = net::read_file(paths.key);
  const auto certificate = std::make_shared<const net::Certificate>(pem, key);
  std::string secret;
  for (const std::string_view line : net::lines_of(key)) secret += line;
  tickets.rotate(secret);
  server_->with_services([pem](server::Service& each) { static_cast<PeerService&>(each).expect(pem); });
  server_->use_tls(std::make_shared<net::TlsServer>(std::vector{certificate}));
  auto anchor = net::parse_certificates(pem);
  anchor.resize(1);
  const auto trust = std::make_shared<net::TlsTrust>(anchor, net::TlsTrust::System::excluded);
  const std::lock_guard lock(mutex_);
  tls_ = std::make_shared<net::TlsClient>(net::TlsClient{trust, "", false, certificate});
}

std::shared_ptr<const client::Backend> Peers::backend_for(const net::Address& owner) const {
  auto backend = std::make_shared<client::Backend>();
  backend->addresses = {owner};
  const std::lock_guard lock(mutex_);
  backend->tls = tls_;
  return backend;
}

}  // namespace fairlead::tunnel
