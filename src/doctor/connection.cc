#include <openssl/ssl.h>

#include <format>
#include <thread>

#include "doctor/causes.h"
#include "doctor/checks.h"
#include "net/resolver.h"
#include "net/socket.h"

namespace fairlead::doctor {
namespace {

struct Greeting {
  bool connected = false;
  std::string error;
  std::string protocol;  // from ALPN
  std::string version;
  std::string subject;
  int days_left = 0;
};

// Connects and does the TLS handshake, of which the HTTP client tells nothing.
class Greeter final : public net::Resident, net::Socket::Handler {
 public:
  Greeter(const net::Address& address, const net::TlsClient* tls, net::Duration to_connect, net::Duration in_all,
          Greeting& greeting)
      : socket_(address), tls_(tls), greeting_(greeting), deadline_(net::Loop::current().now() + in_all) {
    socket_.set_handler(*this);
    timer_.start(to_connect);
  }

 private:
  void on_writable() override {
    if (greeting_.connected) return;
    if (socket_.broken()) return end(socket_.error_text());
    greeting_.connected = true;
    if (!tls_) return end("");
    timer_.start(deadline_ - net::Loop::current().now());
    socket_.start_tls(tls_->connect(net::TlsClient::Offer::both));
    socket_.wake();
  }

  void on_readable() override {
    if (!socket_.tls()) return;
    socket_.keep(socket_.read());
    if (socket_.tls()->established()) return note_session(*socket_.tls());
    if (socket_.input() != net::Socket::Input::open) end(socket_.error_text());
  }

  void note_session(const net::TlsSession& session) {
    greeting_.protocol = session.protocol();
    greeting_.version = SSL_get_version(session.ssl());
    if (const X509* certificate = SSL_get0_peer_certificate(session.ssl())) {
      std::array<char, 256> name{};
      X509_NAME_get_text_by_NID(X509_get_subject_name(certificate), NID_commonName, name.data(), name.size());
      greeting_.subject = name.data();
      int seconds = 0;
      ASN1_TIME_diff(&greeting_.days_left, &seconds, nullptr, X509_get0_notAfter(certificate));
    }
    end("");
  }

  void end(const std::string& error) {
    if (retired()) return;
    greeting_.error = error;
    retire();
    net::Loop::current().stop();
  }

  net::Socket socket_;
  const net::TlsClient* tls_;
  Greeting& greeting_;
  net::Time deadline_;
  net::Timer timer_{[this] { end("timed out"); }};
};

// Connecting gets only a `share`th of the time, so that some is left for other addresses.
Greeting greet(const net::Address& address, const net::TlsClient* tls, net::Duration limit, int share = 1) {
  Greeting greeting;
  net::Loop loop;
  net::spawn<Greeter>(address, tls, limit / share, limit, greeting);
  loop.run();
  return greeting;
}

// getaddrinfo cannot be cancelled, so a look-up that is late is left behind.
net::Resolution resolve_within(const std::string& name, net::Duration limit) {
  std::packaged_task<net::Resolution()> look_up([name] { return net::resolve_now(name); });
  auto answer = look_up.get_future();
  std::thread(std::move(look_up)).detach();
  return answer.wait_for(limit) == std::future_status::ready ? answer.get() : net::Resolution{{}, "timed out"};
}

Verdict check_dns(const Patient& patient, std::vector<net::Address>& addresses) {
  addresses = patient.given_addresses;
  if (!addresses.empty()) return skip("--resolve gives the address");
  if (const auto address = net::Address::parse_ip(patient.url.host, patient.url.port)) {
    addresses = {*address};
    return skip("the URL gives the address");
  }
  const net::Resolution found = resolve_within(patient.url.host, patient.time_left());
  if (found.addresses.empty()) return fail(cause::kNoAddress, patient.url.host + ": " + found.error);
  std::string listed;
  for (const net::Address& address : found.addresses) {
    addresses.push_back({address.ip, patient.url.port});
    listed += ' ' + address.ip_text();
  }
  return pass(patient.url.host + " is" + listed);
}

Verdict check_tcp(Patient& patient, const std::vector<net::Address>& addresses, Greeting& greeting) {
  std::string failures;
  for (const net::Address& address : addresses) {
    const int share = &address == &addresses.back() ? 1 : 3;
    greeting = greet(address, patient.backend.tls.get(), patient.time_left(), share);
    if (greeting.connected) {
      patient.backend.addresses = {address};
      return pass("connected to " + address.text() + failures);
    }
    failures += std::format("; {}: {}", address.text(), greeting.error);
  }
  return fail(cause::kNoConnection, failures.substr(2));
}

// If only the certificate is at fault, the other checks go on without verifying it, and so without the token.
Verdict check_certificate(Patient& patient, Greeting& greeting) {
  if (greeting.error.empty()) {
    return pass(
        std::format("{}, valid for {}; whole days left: {}", greeting.version, patient.url.host, greeting.days_left));
  }
  const std::string error = greeting.error;
  if (!error.contains("certificate verify failed")) return fail(cause::kNoTls, error);
  patient.backend.tls = std::make_shared<net::TlsClient>(net::TlsClient{nullptr, patient.backend.tls->server_name});
  const bool had_token = !std::exchange(patient.token, "").empty();
  greeting = greet(patient.backend.addresses[0], patient.backend.tls.get(), patient.time_left());
  return fail(cause::kProxyCertificate, std::format("\"{}\": {}; going on unverified{}", greeting.subject, error,
                                                    had_token ? ", without the token" : ""));
}

Verdict check_alpn(const Patient& patient, const Greeting& greeting) {
  const std::string chosen =
      "offered h2 and http/1.1, and got " + (greeting.protocol.empty() ? "neither" : greeting.protocol);
  if (greeting.protocol == "h2") return pass(chosen);
  const bool tries_grpc = patient.client == "ray" || (patient.client.empty() && patient.url.path.empty());
  return tries_grpc ? fail(cause::kNoHttp2, chosen) : pass(chosen + "; only gRPC needs h2");
}

}  // namespace

std::string check_connection(Patient& patient, Examination& examination) {
  std::vector<net::Address> addresses;
  Greeting greeting;
  examination.settle("dns", [&] { return check_dns(patient, addresses); });
  if (!patient.token.empty() && !patient.is_tls() && !std::ranges::all_of(addresses, &net::Address::is_loopback)) {
    throw std::invalid_argument("--token-file: the token would cross the network in the clear; use an https:// URL");
  }
  if (addresses.empty()) examination.obstruct("there is no address");
  examination.settle("tcp", [&] { return check_tcp(patient, addresses, greeting); });
  if (!greeting.connected) examination.obstruct("there is no connection");
  examination.settle("certificate",
                     [&] { return patient.is_tls() ? check_certificate(patient, greeting) : skip("no TLS"); });
  if (!greeting.error.empty()) examination.obstruct("there is no connection");
  examination.settle("alpn", [&] { return patient.is_tls() ? check_alpn(patient, greeting) : skip("no TLS"); });
  return greeting.subject;
}

}  // namespace fairlead::doctor
