#include "client/dial.h"

#include "client/http1_client.h"
#include "client/http2_client.h"

namespace fairlead::client {
namespace {

using stream::Reason;
using Offer = net::TlsClient::Offer;

class Dial final : public net::Resident, net::Socket::Handler {
 public:
  explicit Dial(std::shared_ptr<Pool> pool)
      : pool_(std::move(pool)), socket_(std::make_unique<net::Socket>(pool_->key().address)) {
    socket_->set_handler(*this);
    timer_.start(pool_->connect_timeout());
  }

 private:
  void on_writable() override {
    if (socket_->tls()) return;
    if (socket_->broken()) return fail({Reason::connect_failed, socket_->error_text()});
    const Pool::Key& key = pool_->key();
    if (!key.tls) return hand_over(key.lane.protocol == Protocol::http2);
    socket_->start_tls(key.tls->connect(key.lane.protocol == Protocol::http1   ? Offer::http1
                                        : key.lane.protocol == Protocol::http2 ? Offer::http2
                                                                               : Offer::both));
    socket_->wake();
  }

  void on_readable() override {
    if (!socket_->tls()) return;
    socket_->keep(socket_->read());
    if (socket_->input() != net::Socket::Input::open) return fail({Reason::tls_failed, socket_->error_text()});
    if (!socket_->tls()->established()) return;
    const std::string_view chosen = socket_->tls()->protocol();
    // A server that knows no ALPN may still speak HTTP/2, and its first frame will tell.
    hand_over(chosen == "h2" || (chosen.empty() && pool_->key().lane.protocol == Protocol::http2));
  }

  void hand_over(bool http2) {
    timer_.stop();
    retire();
    (http2 ? start_http2 : start_http1)(std::move(socket_), pool_);
  }

  void fail(const stream::Ending& ending) {
    timer_.stop();
    retire();
    socket_->close();
    pool_->on_dial_failed(ending);
  }

  std::shared_ptr<Pool> pool_;
  std::unique_ptr<net::Socket> socket_;
  net::Timer timer_{[this] {
    fail({Reason::connect_timeout, socket_->tls() ? "the TLS handshake timed out" : "the connect timed out"});
  }};
};

}  // namespace

void dial(std::shared_ptr<Pool> pool) { net::spawn<Dial>(std::move(pool)); }

}  // namespace fairlead::client
