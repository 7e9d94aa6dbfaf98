#include "server/admission.h"

#include <nghttp2/nghttp2.h>

#include "net/closing.h"
#include "net/proxy_protocol.h"
#include "server/http1_server.h"
#include "server/http2_server.h"

namespace fairlead::server {
namespace {

using stream::Reason;

constexpr char kTlsHandshakeRecord = 0x16;

class Admission final : public net::Resident, net::Socket::Handler {
 public:
  Admission(net::Descriptor connection, Context context, std::shared_ptr<const net::TlsServer> tls)
      : socket_(std::make_unique<net::Socket>(std::move(connection), true)),
        context_(std::move(context)),
        tls_(std::move(tls)) {
    identify(context_.caller.address);
    awaiting_proxy_header_ = context_.settings.proxy_protocol && context_.caller.trusted;
    socket_->set_handler(*this);
    timer_.start(context_.settings.head_timeout);
  }

 private:
  void identify(const net::Address& address) {
    context_.caller.address = address;
    context_.caller.ip = address.ip_text();
    context_.caller.trusted = context_.settings.trusts(address);
  }

  void on_writable() override {}
  void on_drain() override { timer_.start(kPatienceInDrain); }

  void on_readable() override {
    std::string_view input = socket_->read();
    if (awaiting_proxy_header_) read_proxy_header(input);
    if (retired()) return;
    socket_->keep(input);
    if (!awaiting_proxy_header_) choose_protocol();
    if (retired() || socket_->input() == net::Socket::Input::open) return;
    give_up({in_handshake() ? Reason::tls_failed : Reason::connection_lost, socket_->error_text()});
  }

  void read_proxy_header(std::string_view& input) {
    const auto header = net::ProxyHeader::parse(input);
    if (header.status == net::ProxyHeader::Status::invalid) {
      return give_up({Reason::bad_request, "a trusted proxy did not start with a valid PROXY protocol header"});
    }
    if (header.status == net::ProxyHeader::Status::incomplete) return;
    input.remove_prefix(header.size);
    awaiting_proxy_header_ = false;
    if (!header.source) return;
    identify(*header.source);
    context_.caller.dialled_port = header.destination_port;
  }

  void choose_protocol() {
    if (tls_ && !socket_->tls() && socket_->held().starts_with(kTlsHandshakeRecord)) {
      context_.caller.transport = Caller::Transport::tls;
      socket_->start_tls(tls_->accept());
    }
    if (in_handshake()) return;
    // Enough of the preface to tell it from any HTTP/1.1 request.
    constexpr std::string_view kPreface = "PRI * HTTP/2";
    const std::string_view start = socket_->held().substr(0, kPreface.size());
    if (start == kPreface || (socket_->tls() && socket_->tls()->protocol() == "h2")) {
      serve_http2(std::move(socket_), std::move(context_));
    } else if (!kPreface.starts_with(start)) {
      serve_http1(std::move(socket_), std::move(context_));
    } else {
      return;
    }
    timer_.stop();
    retire();
  }

  bool in_handshake() const { return socket_->tls() && !socket_->tls()->established(); }

  void give_up(const stream::Ending& ending) {
    // A port probe or a browser's spare connection, which says nothing, is not worth a line.
    if (ending.reason == Reason::bad_request || in_handshake() || !socket_->held().empty()) {
      context_.service.on_connection_failed(context_.caller, ending);
    }
    timer_.stop();
    retire();
    socket_->flush();
    socket_->close();
  }

  std::unique_ptr<net::Socket> socket_;
  Context context_;
  std::shared_ptr<const net::TlsServer> tls_;
  bool awaiting_proxy_header_ = false;
  net::Timer timer_{[this] { give_up({Reason::head_timeout, "the handshake took too long"}); }};
};

}  // namespace

void admit(net::Descriptor connection, Context context, std::shared_ptr<const net::TlsServer> tls) {
  net::spawn<Admission>(std::move(connection), std::move(context), std::move(tls));
}

}  // namespace fairlead::server
