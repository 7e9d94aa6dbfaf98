#include "client/dial.h"

#include "client/forward_proxy.h"
#include "client/http1_client.h"
#include "client/http2_client.h"
#include "net/pump.h"

namespace fairlead::client {
namespace {

using stream::Reason;
using Offer = net::TlsClient::Offer;

class Bridge final : public net::Pump {
 public:
  using Pump::Pump;

 private:
  void on_finished(Side, const std::string&) override {}  // the connection inside sees that for itself
};

class Dial final : public net::Resident, net::Socket::Handler {
 public:
  explicit Dial(std::shared_ptr<Pool> pool)
      : pool_(std::move(pool)), socket_(std::make_unique<net::Socket>(pool_->key().address)) {
    socket_->set_handler(*this);
    timer_.start(pool_->connect_timeout());
  }

 private:
  enum class Stage : uint8_t { connect, proxy_tls, tunnel, backend_tls };

  void on_writable() override {
    if (stage_ != Stage::connect) return;
    if (socket_->broken()) return fail(socket_->error_text());
    const ForwardProxy* via = pool_->key().via.get();
    if (!via) return greet_backend();
    if (!via->tls) return ask_for_tunnel();
    stage_ = Stage::proxy_tls;
    socket_->start_tls(via->tls->connect(Offer::http1));
    socket_->wake();
  }

  void on_readable() override {
    if (stage_ == Stage::connect) return;
    if (stage_ == Stage::tunnel) return read_proxy();
    socket_->keep(socket_->read());
    if (socket_->input() != net::Socket::Input::open) return fail(socket_->error_text());
    if (!socket_->tls()->established()) return;
    if (stage_ == Stage::proxy_tls) return ask_for_tunnel();
    const std::string_view chosen = socket_->tls()->protocol();
    // A server that knows no ALPN may still speak HTTP/2, and its first frame will tell.
    hand_over(chosen == "h2" || (chosen.empty() && pool_->key().lane.protocol == Protocol::http2));
  }

  void ask_for_tunnel() {
    stage_ = Stage::tunnel;
    handshake_ = std::make_unique<ProxyHandshake>(*pool_->key().via);
    socket_->write({handshake_->greeting()});
    socket_->wake();
  }

  void read_proxy() {
    std::string_view input = socket_->read();
    const ProxyHandshake::Step step = handshake_->read(input);
    socket_->keep(input);
    if (!step.error.empty()) return fail(step.error);
    if (step.done) return socket_->tls() && pool_->key().tls ? nest() : greet_backend();
    if (socket_->input() != net::Socket::Input::open) return fail("it closed the connection");
    socket_->write({step.send});
  }

  // A socket has one layer of TLS, so the backend's goes on a socket pair whose other end is pumped to the proxy.
  void nest() {
    std::array<int, 2> pair{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair.data()) != 0) {
      return fail(net::describe_errno(errno));
    }
    net::spawn<Bridge>(std::make_unique<net::Socket>(net::Descriptor(pair[0]), false), std::move(socket_));
    socket_ = std::make_unique<net::Socket>(net::Descriptor(pair[1]), false);
    socket_->set_handler(*this);
    greet_backend();
  }

  void greet_backend() {
    const Pool::Key& key = pool_->key();
    if (!key.tls) return hand_over(key.lane.protocol == Protocol::http2);
    stage_ = Stage::backend_tls;
    socket_->start_tls(key.tls->connect(key.lane.protocol == Protocol::http1   ? Offer::http1
                                        : key.lane.protocol == Protocol::http2 ? Offer::http2
                                                                               : Offer::both));
    socket_->wake();
  }

  void hand_over(bool http2) {
    timer_.stop();
    retire();
    (http2 ? start_http2 : start_http1)(std::move(socket_), pool_);
  }

  void fail(const std::string& cause) {
    fail(stage_ == Stage::proxy_tls || stage_ == Stage::backend_tls ? Reason::tls_failed : Reason::connect_failed,
         cause);
  }

  void fail(Reason reason, const std::string& cause) {
    timer_.stop();
    retire();
    socket_->close();
    pool_->on_dial_failed({reason, pool_->key().via && stage_ != Stage::backend_tls ? "the proxy: " + cause : cause});
  }

  std::shared_ptr<Pool> pool_;
  std::unique_ptr<net::Socket> socket_;
  std::unique_ptr<ProxyHandshake> handshake_;
  Stage stage_ = Stage::connect;
  net::Timer timer_{[this] {
    fail(Reason::connect_timeout,
         stage_ == Stage::backend_tls ? "the TLS handshake timed out" : "the connect timed out");
  }};
};

}  // namespace

void dial(std::shared_ptr<Pool> pool) { net::spawn<Dial>(std::move(pool)); }

}  // namespace fairlead::client
