#include <fcntl.h>

#include <csignal>
#include <format>
#include <stdexcept>

#include "net/ascii.h"
#include "net/diagnostics.h"
#include "net/listener.h"
#include "net/number.h"
#include "tunnel/client_session.h"
#include "tunnel/commands.h"
#include "tunnel/descriptor_end.h"

namespace fairlead::tunnel {
namespace {

using namespace std::chrono_literals;

constexpr int kPipeSize = 1024 * 1024;
// ssh hangs up on us as it exits, when its last bytes may still be in the pipe.
constexpr auto kGraceAfterSignal = 250ms;

uint16_t port_in(std::string_view text, bool zero_allowed = false) {
  const auto port = net::parse_number<uint16_t>(text);
  if (port && (*port != 0 || zero_allowed)) return *port;
  throw std::invalid_argument(std::format("'{}' is not a port, which is a number from 1 to 65535", text));
}

// ssh passes `NAME.NAMESPACE.fairlead` or `NAME.fairlead`.
Wish wish_for(std::string target, const Login& login) {
  constexpr std::string_view kSuffix = ".fairlead";
  if (!net::to_lower(target).ends_with(kSuffix)) return {target, login.ns};
  target.resize(target.size() - kSuffix.size());
  const size_t dot = target.rfind('.');
  return dot == std::string::npos ? Wish{target, login.ns} : Wish{target.substr(0, dot), target.substr(dot + 1)};
}

// Standard output must really close for its reader to see the end, and its number must not pass to a socket.
net::Descriptor take_standard(int number) {
  if ((fcntl(number, F_GETFL) & O_ACCMODE) == (number == STDIN_FILENO ? O_WRONLY : O_RDONLY))
    throw std::runtime_error("standard input and output must be open");
  net::Descriptor taken(fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  if (!taken) net::throw_errno("cannot take over standard input and output");
  const net::Descriptor nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
  const int null = nothing.get();
  if (null < 0) net::throw_errno("cannot open /dev/null");
  dup2(null, number);
  fcntl(taken.get(), F_SETPIPE_SZ, kPipeSize);
  return taken;
}

// One that we were started with ignored stays so: by nohup, or by sftp, whose Ctrl-C ends only a transfer.
void on_stop_signal(const std::function<void()>& handler) {
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) {
    struct sigaction inherited{};
    sigaction(signal, nullptr, &inherited);
    if (inherited.sa_handler != SIG_IGN) net::Loop::current().on_signal(signal, handler);
  }
}

class Connection {
 public:
  Connection(Remote& remote, const Wish& wish) {
    auto& pipes = net::spawn<DescriptorEnd>(take_standard(STDIN_FILENO), take_standard(STDOUT_FILENO),
                                            [this](const std::string& failure) { note(failure); });
    session_ = &net::spawn<ClientSession>(remote, wish, [this](const std::string& failure) {
      session_ = nullptr;
      note(failure);
      wind_down();
    });
    stream::Stream::link(pipes, *session_);
    on_stop_signal([this] {
      if (!std::exchange(signalled_, true)) grace_.start(kGraceAfterSignal);
    });
  }

  int exit_code() const { return failed_ ? 1 : 0; }

 private:
  void note(const std::string& failure) {
    if (failure.empty() || std::exchange(failed_, true)) return;
    // A reader that has had enough is no news to whoever started it.
    if (!signalled_ && !failure.ends_with("cannot write: " + net::describe_errno(EPIPE))) net::say(failure);
  }

  // What is left is to flush the output and to say goodbye.
  void wind_down() {
    net::Loop& loop = net::Loop::current();
    loop.has_residents() ? poll_.start(1ms) : loop.stop();
  }

  void on_grace_over() {
    failed_ = true;
    if (!session_) return net::Loop::current().stop();
    session_->abandon("the client was stopped");
    grace_.start(kGraceAfterSignal);
  }

  ClientSession* session_;
  bool failed_ = false;
  bool signalled_ = false;
  net::Timer poll_{[this] { wind_down(); }};
  net::Timer grace_{[this] { on_grace_over(); }};
};

void listen_for(Remote& remote, const Wish& wish, net::BoundSocket socket) {
  net::spawn<net::Listener>(std::move(socket.fd), [&remote, wish](net::Descriptor connection, const net::Address&) {
    // Each connection names the target afresh, and so gets a pod that is running now.
    auto& session = net::spawn<ClientSession>(remote, wish, [port = wish.port](const std::string& failure) {
      const bool local = failure.starts_with("cannot read") || failure.starts_with("cannot write");
      if (!failure.empty() && !local && !net::Loop::current().draining())
        net::say(std::format("port {}: {}", port, failure));
    });
    stream::Stream::link(session, net::spawn<DescriptorEnd>(std::move(connection)));
  });
}

}  // namespace

int connect(const Choice& choice, std::string target, const std::string& port) {
  const uint16_t number = port.empty() ? kSshPort : port_in(port);
  net::Loop loop;
  Remote remote(choose_login(choice));
  Wish wish = wish_for(std::move(target), remote.login());
  wish.port = number;
  Connection connection(remote, wish);
  loop.run();
  return connection.exit_code();
}

int forward(const Choice& choice, std::string target, const std::vector<std::string>& ports) {
  std::vector<std::pair<uint16_t, uint16_t>> pairs;
  for (std::string_view text : ports) {
    const std::string_view local = text.contains(':') ? net::take_until(text, ':') : text;
    pairs.emplace_back(local.empty() ? 0 : port_in(local, true), port_in(text));
  }
  net::Loop loop;
  Remote remote(choose_login(choice));
  Wish wish = wish_for(std::move(target), remote.login());
  std::string report;
  for (const auto& [local, port] : pairs) {
    wish.port = port;
    const Remote::Answer place = remote.await({std::string(kLocatePath) + query_for(wish)});
    if (!place.failure.empty()) throw std::runtime_error(place.failure);
    net::BoundSocket socket = net::BoundSocket::listen_on(std::format("127.0.0.1:{}", local));
    const net::Address address = socket.address;
    listen_for(remote, wish, std::move(socket));
    report += std::format("Forwarding {} to {} port {}\n", address.text(), wish.target, port);
    try {
      listen_for(remote, wish, net::BoundSocket::listen_on(std::format("[::1]:{}", address.port)));
    } catch (const std::system_error& error) {
      // A host may have no IPv6. But if another program has the port there, `localhost` would lead to it.
      if (error.code() == std::errc::address_in_use && local != 0) throw;
    }
  }

  net::Timer last_words([&loop] { loop.stop(); });
  on_stop_signal([&] {
    loop.drain();
    loop.end_drain();
    last_words.start(50ms);
  });
  net::show(report);
  loop.run();
  return 0;
}

}  // namespace fairlead::tunnel
