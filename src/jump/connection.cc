#include "jump/connection.h"

#include <sys/epoll.h>

#include <algorithm>
#include <format>

#include "jump/read_ahead.h"
#include "net/backlog.h"
#include "net/diagnostics.h"

namespace fairlead::jump {
namespace {

constexpr unsigned kMostAttempts = 20;  // an agent offers each of its keys in turn
constexpr size_t kMostChannels = 256;
// libssh cuts its output into packets of 10 bytes less than the client's limit, in one call: for ever, if that leaves
// none.
constexpr uint32_t kLeastPacket = 1024;
constexpr int kStdioOriginPort = 65535;  // what OpenSSH claims for -W and -J
constexpr const char* kOnlyForwarding = "this jump host only forwards to pods: use ssh -J or ssh -W";
constexpr const char* kStopping = "the jump host is stopping";

uint64_t next_connection_number() {
  static uint64_t last = 0;
  return ++last;
}

// They are deprecated in favour of callbacks, but a session with callbacks must answer a request for a channel at once,
// before the pod has.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
ssh_key offered_key(ssh_message request) { return ssh_message_auth_pubkey(request); }
ssh_publickey_state_e signature_state(ssh_message request) { return ssh_message_auth_publickey_state(request); }
#pragma GCC diagnostic pop

}  // namespace

Connection::Connection(const Context& context, net::Descriptor socket, const net::Address& client,
                       net::List<Connection>& logging_in, net::List<Connection>& logged_in)
    : context_(context),
      logged_in_(logged_in),
      client_(client),
      number_(next_connection_number()),
      session_(context.identity, std::move(socket)) {
  logging_in.push_back(*this);
  login_deadline_.start(context.options.login_timeout);
  if (alive() && !net::Loop::current().watch(ssh_get_fd(session_.get()), *this, EPOLLIN | EPOLLOUT | EPOLLET)) {
    end("the jump host is out of resources");
  }
}

void Connection::record(std::string_view event, const Fields& details) {
  const Fields who = Fields()
                         .number("connection", number_)
                         .text("client", client_.text())
                         .text("user", user_.value_or(""))
                         .text("key_file", grant_ ? grant_->file : "")
                         .text("fingerprint", offered_);
  context_.audit.write(event, who, details);
}

void Connection::record_refusal(const std::string& reason, Fields target) {
  context_.meters.channels[Opening::refused].add();
  net::note_failure(caller_, "channel_refused", reason);
  record("channel_refused", target.text("reason", reason));
}

void Connection::end(const std::string& reason, Login login) {
  if (retired()) return;
  for (Channel& channel : channels_) {
    if (!session_.closed()) channel.cut(reason);
    channel.release();
    if (channel.accepted()) {
      record("channel_closed", channel.summary());
    } else {
      record_refusal(channel.failure().empty() ? reason : channel.failure(), channel.target());
    }
  }
  if (grant_) {
    context_.meters.connections.add(-1);
    record("logout", Fields().text("reason", reason));
  } else if (user_ || !session_.closed()) {  // probes and scanners, which leave without a try, are not worth a line
    context_.meters.logins[login].add();
    net::note_failure(caller_, "login_failed", reason);
    record("login_failed", Fields().text("reason", reason));
  }
  session_.disconnect(reason);
  login_deadline_.stop();
  net::Link<Connection>::unlink();
  retire();
  context_.on_login_or_end();
}

void Connection::stop_if_idle() {
  if (channels_.empty()) stop();
}

void Connection::stop() { end(kStopping); }

void Connection::review_access() {
  const Grant* grant = context_.keys.find(offered_, client_);
  if (!grant) return end("your key has been removed");
  grant_ = *grant;
  for (Channel& channel : channels_) {
    if (!grant->permits(channel.host(), channel.port())) channel.cut("your key no longer permits this target");
  }
}

// As one, since libssh keeps its copy of a cut channel's bytes for as long as the client likes.
void Connection::list_backlogs(std::vector<net::Backlog>& into) {
  std::vector<net::Backlog> parts;
  for (Channel& channel : channels_) channel.list_backlog(parts);
  if (parts.empty()) return;
  size_t bytes = 0;
  for (const net::Backlog& part : parts) bytes += part.bytes;
  const net::Address pod = std::ranges::max_element(parts, {}, &net::Backlog::bytes)->reader;
  into.push_back({bytes, pod, [this] { end(net::Backlog::kDropped); }});
}

bool Connection::alive() {
  if (retired()) return false;
  if (session_.closed()) {
    end(session_.why_closed());
  } else if (session_.flooded()) {
    end("the client does not read our answers");
  }
  return !retired();
}

void Connection::on_end_of_turn() {
  if (!alive()) return;
  receive();
  if (!alive()) return;
  if (!grant_) return session_.acknowledge_now();
  const uint64_t before = session_.traffic();
  advance_channels();
  if (alive()) session_.flush();
  if (alive() && session_.traffic() != before) net::Loop::current().call_next_turn(*this);
  if (context_.draining) stop_if_idle();
}

// Leaves no message queued.
void Connection::receive() {
  // A stranger's packets can each cost a signature, so its share of a turn is small.
  ReadAhead ahead(ssh_get_fd(session_.get()), grant_ ? net::Socket::kReadSize : 4096);
  while (alive()) {
    const uint64_t before = session_.traffic();
    if (Message message = session_.next_message()) {
      handle(std::move(message));
    } else if (session_.traffic() == before) {
      if (ahead.spent()) net::Loop::current().call_next_turn(*this);
      return;
    }
  }
}

void Connection::advance_channels() {
  using State = Channel::State;
  for (Channel& channel : channels_) channel.free_if_closed();  // before any call that may read
  // Each takes its turn at being first, so that one busy channel cannot keep the session congested for the others.
  if (channels_.size() > 1) channels_.splice(channels_.end(), channels_, channels_.begin());
  for (auto next = channels_.begin(); next != channels_.end() && alive();) {
    const auto channel = next++;
    if (channel->state() == State::reached) {
      channel->accept();
      if (channel->accepted()) {
        context_.meters.channels[Opening::opened].add();
        record("channel", channel->target());
      }
    }
    channel->advance();
    if (channel->state() == State::overrun) return end("the client has ignored the channel's window");
    if (channel->state() != State::closed && channel->state() != State::unreachable) continue;
    std::list<Channel> finished;
    finished.splice(finished.end(), channels_, channel);
    if (channel->accepted()) {
      record("channel_closed", channel->summary());
    } else {
      refuse(channel->request(), channel->failure(), channel->target());
    }
  }
}

void Connection::handle(Message message) {
  const int type = ssh_message_type(message.get());
  if (type == SSH_REQUEST_AUTH) {
    if (!grant_) authenticate(message.get());
  } else if (type == SSH_REQUEST_CHANNEL_OPEN && grant_) {
    open_channel(std::move(message));
  } else {
    if (type == SSH_REQUEST_GLOBAL) record_refusal("there is no remote forwarding", {});
    ssh_message_reply_default(message.get());  // a refusal, but for the service of logging in
  }
}

void Connection::authenticate(ssh_message request) {
  const char* user = ssh_message_auth_user(request);
  user_ = user ? user : "";
  const Grant* grant = nullptr;
  if (ssh_message_subtype(request) == SSH_AUTH_METHOD_PUBLICKEY) {
    offered_ = fingerprint_of(offered_key(request));
    grant = context_.keys.find(offered_, client_);
  }
  if (grant && signature_state(request) == SSH_PUBLICKEY_STATE_VALID) {
    grant_ = *grant;
    // The key's file is what has been proven. The user name is whatever the client likes.
    caller_.user = key_name_ = grant->file.substr(grant->file.rfind('/') + 1);
    context_.meters.logins[Login::accepted].add();
    context_.meters.connections.add();
    login_deadline_.stop();
    net::Link<Connection>::unlink();
    logged_in_.push_back(*this);
    ssh_message_auth_reply_success(request, 0);
    record("login");
    context_.on_login_or_end();
  } else if (++attempts_ > kMostAttempts) {
    end("too many attempts to log in");
  } else if (grant && signature_state(request) == SSH_PUBLICKEY_STATE_NONE) {
    ssh_message_auth_reply_pk_ok_simple(request);
  } else {
    ssh_message_reply_default(request);
  }
}

void Connection::open_channel(Message request) {
  if (ssh_message_subtype(request.get()) != SSH_CHANNEL_DIRECT_TCPIP) return refuse(request.get(), kOnlyForwarding, {});
  const std::string_view host = ssh_message_channel_request_open_destination(request.get());
  const auto port = static_cast<uint16_t>(ssh_message_channel_request_open_destination_port(request.get()));
  Pods::Destination destination;
  if (context_.draining) {
    destination.refusal = kStopping;
  } else if (channels_.size() >= kMostChannels) {
    destination.refusal = std::format("a connection may have {} channels", kMostChannels);
  } else if (largest_packet(request.get()) < kLeastPacket) {
    destination.refusal = std::format("a channel's maximum packet size must be at least {} bytes", kLeastPacket);
  } else if (!grant_ || !grant_->permits(host, port)) {
    destination.refusal = std::format("your key's permitopen does not include {}:{}", net::shortened(host, 253), port);
  } else {
    destination = context_.pods.find(host, port);
  }
  if (!destination.refusal.empty()) {
    return refuse(request.get(), destination.refusal, Fields().text("host", host).number("port", port));
  }
  channels_.emplace_back(session_, caller_, std::move(request), std::move(destination),
                         context_.options.connect_timeout, [this] { wake(); });
}

// libssh's refusal has no room for words, and a disconnect has. So that is the answer where ssh would exit anyway:
// when its one channel is a shell, -W or -J. For the others, the words go in a message that `ssh -v` shows.
void Connection::refuse(ssh_message request, const std::string& reason, Fields target) {
  record_refusal(reason, std::move(target));
  const int kind = ssh_message_subtype(request);
  const bool is_stdio =
      kind == SSH_CHANNEL_DIRECT_TCPIP && ssh_message_channel_request_open_originator_port(request) == kStdioOriginPort;
  if (channels_.empty() && (is_stdio || kind == SSH_CHANNEL_SESSION)) return end(reason);
  ssh_send_debug(session_.get(), reason.c_str(), 1);
  ssh_message_reply_default(request);
}

}  // namespace fairlead::jump
