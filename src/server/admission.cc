#include "server/admission.h"

#include <nghttp2/nghttp2.h>

#include "net/closing.h"
#include "net/proxy_protocol.h"
#include "net/socket_room.h"
#include "server/http1_server.h"
#include "server/http2_server.h"

namespace fairlead::server {
namespace {

using stream::Reason;

constexpr char kTlsHandshakeRecord = 0x16;
constexpr size_t kLargestHello = 32 * 1024;

class Admission final : public net::Resident, net::Socket::Handler {
 public:
  Admission(net::Descriptor connection, Context context, std::shared_ptr<const net::TlsServer> tls)
      : socket_(std::make_unique<net::Socket>(std::move(connection), true)),
        context_(std::move(context)),
        tls_(std::move(tls)) {
    identify(context_.caller.address);
    awaiting_proxy_header_ = port_rule().value_or(
        net::any_contains(context_.service.settings().proxy_protocol_peers, context_.caller.address));
    socket_->set_handler(*this);
    timer_.start(context_.service.settings().head_timeout);
  }

  // A TCP service's backend may be the first to speak.
  void start() {
    if (!awaiting_proxy_header_) claim_share();
    if (!is_tcp() || retired()) return;
    if (!awaiting_proxy_header_) return choose_protocol();
    const Settings& settings = context_.service.settings();
    if (port_rule().has_value() && !settings.trusted_proxies.empty() && !settings.trusts(context_.caller.address)) {
      give_up({Reason::bad_request, "this port expects a PROXY header, and the peer is not a trusted proxy"});
    }
  }

 private:
  bool is_tcp() const { return context_.caller.transport == Caller::Transport::tcp; }
  std::optional<bool> port_rule() const {
    return is_tcp() ? context_.service.expects_proxy_header_on(port_) : std::nullopt;
  }

  void identify(const net::Address& address) {
    context_.caller.address = address;
    context_.caller.ip = address.ip_text();
  }

  // A trusted proxy carries many clients' requests, so it is not held to one's share.
  void claim_share() {
    const net::Address& client = context_.caller.address;
    const unsigned held = socket_->count_against(client);
    if (context_.fair_share == 0 || held <= context_.fair_share || context_.service.settings().trusts(client)) return;
    give_up({Reason::rate_limited, net::kOverShareOfSockets});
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
    if (header.source) {
      identify(*header.source);
      context_.caller.dialled_port = header.destination_port;
    }
    claim_share();
  }

  void finish() {
    timer_.stop();
    retire();
  }

  void choose_protocol() {
    if (is_tcp()) {
      context_.service.take_tcp(port_, std::move(socket_), context_.caller);
      return finish();
    }
    if (tls_ && !socket_->tls() && socket_->held().starts_with(kTlsHandshakeRecord)) {
      if (context_.service.passes_tls_through()) {
        const auto name = tls_->peek_server_name(socket_->held());
        if (!name && socket_->held().size() < kLargestHello) return;
        if (context_.service.pass_through(name.value_or(""), socket_, context_.caller)) return finish();
      }
      context_.caller.transport = Caller::Transport::tls;
      socket_->start_tls(tls_->accept(context_.service.offers_on(port_)));
      context_.caller.tls = socket_->tls();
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
    finish();
  }

  bool in_handshake() const { return socket_->tls() && !socket_->tls()->established(); }

  void give_up(const stream::Ending& ending) {
    // A port probe or a browser's spare connection, which says nothing, is not worth a line.
    if (ending.reason == Reason::bad_request || ending.reason == Reason::rate_limited || in_handshake() ||
        !socket_->held().empty()) {
      context_.service.on_connection_failed(context_.caller, ending);
    }
    finish();
    socket_->flush();
    socket_->close();
  }

  std::unique_ptr<net::Socket> socket_;
  Context context_;
  std::shared_ptr<const net::TlsServer> tls_;
  uint16_t port_ = context_.caller.opened_port;
  bool awaiting_proxy_header_ = false;
  net::Timer timer_{[this] { give_up({Reason::head_timeout, "the handshake took too long"}); }};
};

}  // namespace

void admit(net::Descriptor connection, Context context, std::shared_ptr<const net::TlsServer> tls) {
  net::spawn<Admission>(std::move(connection), std::move(context), std::move(tls)).start();
}

}  // namespace fairlead::server
