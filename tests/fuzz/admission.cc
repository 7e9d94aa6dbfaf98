// The first bytes on a TLS port with passthrough, behind a load balancer: a PROXY header, and then a ClientHello.
#include "server/admission.h"

#include <arpa/inet.h>

#include "net/proxy_protocol.h"
#include "stream/endpoint.h"
#include "support/sandbox.h"
#include "support/target.h"

namespace fairlead::fuzz {
namespace {

using net::ProxyHeader;

// No name, and names that start with `end`, have their TLS ended here. The rest are passed through.
struct Doorway final : server::Service {
  explicit Doorway(server::Settings settings) : Service(std::move(settings)) {}

  void note(std::string_view what, const server::Caller& caller) {
    outcome.append(what).append(" from ").append(caller.address.text()).append(" to ");
    outcome.append(std::to_string(caller.dialled_port)).append("; ");
  }
  stream::Stream& open(const server::Caller& caller) override {
    note("a request", caller);
    return net::spawn<stream::Endpoint>();
  }
  bool passes_tls_through() const override { return true; }
  bool pass_through(std::string_view name, std::unique_ptr<net::Socket>& socket,
                    const server::Caller& caller) override {
    note(name, caller);
    peeked = name;
    if (name.empty() || name.starts_with("end")) return false;
    passed = std::move(socket);
    passed->set_handler(idle);
    return true;
  }

  struct Idle final : net::Socket::Handler {
    void on_readable() override {}
    void on_writable() override {}
  } idle;
  std::string outcome;
  std::string peeked;
  std::unique_ptr<net::Socket> passed;
};

// Reads vectors that have their length in front (RFC 8446, section 3.4).
struct HelloCursor {
  HelloCursor take(size_t size) {
    whole &= size <= rest.size();
    const HelloCursor part{rest.substr(0, size), whole};
    rest.remove_prefix(part.rest.size());
    return part;
  }
  HelloCursor vector(size_t length_size) { return take(from_big_endian(take(length_size).rest)); }

  std::string_view rest;
  bool whole = true;
};

// Nothing unless the records hold a whole ClientHello with one host name.
std::optional<std::string> name_by_the_book(std::string_view bytes) {
  std::string handshake;
  for (HelloCursor records{bytes}; records.take(3).rest.starts_with("\x16\x03");) {
    const HelloCursor record = records.vector(2);
    if (record.whole) handshake += record.rest;
  }
  HelloCursor message{handshake};
  if (message.take(1).rest != "\x01") return std::nullopt;
  HelloCursor hello = message.vector(3);
  hello.take(2 + 32);
  for (const size_t length_size : {1U, 2U, 1U}) hello.vector(length_size);  // session, ciphers, compression
  for (HelloCursor extensions = hello.vector(2); extensions.whole && !extensions.rest.empty();) {
    const uint64_t type = from_big_endian(extensions.take(2).rest);
    HelloCursor content = extensions.vector(2);
    if (type != 0) continue;
    HelloCursor names = content.vector(2);
    const uint64_t kind = from_big_endian(names.take(1).rest);
    const HelloCursor name = names.vector(2);
    if (!name.whole || kind != 0 || !names.rest.empty() || !content.rest.empty()) break;
    return std::string(name.rest);
  }
  return std::nullopt;
}

// The source that a header which we took must have, by the protocol's description.
std::string source_by_the_book(std::string_view header) {
  if (header.starts_with("PROXY ")) {
    const std::vector<std::string_view> words = split(header.substr(0, header.size() - 2), " ");
    require(header.size() <= 107 && header.find("\r\n") == header.size() - 2, "a PROXY line is one short line");
    if (words[1] == "UNKNOWN") return "none";
    std::array<char, 16> ip{};
    const bool v4 = words[1] == "TCP4";
    require(words.size() == 6 && (v4 || words[1] == "TCP6") &&
                inet_pton(v4 ? AF_INET : AF_INET6, std::string(words[2]).c_str(), ip.data()) == 1,
            "a PROXY line has its six words");
    const auto port = static_cast<uint16_t>(std::stoul(std::string(words[4])));
    return (v4 ? net::Address::from_v4 : net::Address::from_v6)(ip.data(), port).text();
  }
  require(header.size() == 16 + from_big_endian(header.substr(14, 2)), "a PROXY header is as long as it says");
  const auto port_at = [&](size_t at) { return static_cast<uint16_t>(from_big_endian(header.substr(at, 2))); };
  if (header.substr(12, 2) == "\x21\x11") return net::Address::from_v4(&header.at(16), port_at(24)).text();
  if (header.substr(12, 2) == "\x21\x21") return net::Address::from_v6(&header.at(16), port_at(48)).text();
  return "none";
}

void check_proxy_header(std::string_view input, const ProxyHeader& header) {
  const std::string_view bytes = input.substr(0, header.size);
  require_equal(header.source ? header.source->text() : "none", source_by_the_book(bytes),
                "the source is the header's");
  for (size_t size = 0; size < std::min<size_t>(header.size, 128); ++size) {
    require(ProxyHeader::parse(bytes.substr(0, size)).status == ProxyHeader::Status::incomplete,
            "part of a PROXY header is waited on");
  }
  if (!header.source) return;
  const std::string sent = ProxyHeader::text(*header.source, net::Address{.port = 1});
  require(ProxyHeader::parse(sent).source == header.source, "the header that we send names the same source", sent);
}

std::string outcome_of(std::string_view input, bool behind_balancer, size_t header_size, Delivery delivery) {
  static const auto tls = std::make_shared<net::TlsServer>(
      std::vector{std::make_shared<const net::Certificate>(net::Certificate::self_signed())});
  Sandbox sandbox;
  server::Settings settings;
  if (behind_balancer) settings.proxy_protocol_peers = {net::Cidr::parse("::/0")};
  Doorway doorway(settings);
  server::admit(sandbox.connect_client(), {doorway, {}}, tls);
  for (const std::string_view piece : pieces_of(input, delivery)) {
    sandbox.client.send(piece);
    sandbox.settle();
  }
  const std::string_view stream = input.substr(header_size);
  if (doorway.passed) require_equal(doorway.passed->read(), stream, "passthrough has every byte after the header");
  // OpenSSL may be stricter than the book, but then it must not go on with the handshake.
  const bool taken = doorway.passed || sandbox.client.received.starts_with('\x16');
  if (const auto name = name_by_the_book(stream); name && taken) {
    require_equal(doorway.peeked, *name, "the name is the ClientHello's");
  }
  sandbox.loop.destroy_residents();
  return doorway.outcome.substr(0, doorway.outcome.find("; "));
}

void fuzz_admission(std::string_view input) {
  const ProxyHeader header = ProxyHeader::parse(input);
  if (header.status == ProxyHeader::Status::complete) check_proxy_header(input, header);
  const bool behind_balancer = !input.starts_with('\x16');
  const std::string whole = outcome_of(input, behind_balancer, header.size, Delivery::whole);
  require(whole.empty() || !behind_balancer || header.status == ProxyHeader::Status::complete,
          "nothing is served before the PROXY header");
  if (header.source && !whole.empty())
    require(whole.ends_with(header.source->text() + " to " + std::to_string(header.destination_port)),
            "the caller is the header's source", whole);
  require_equal(outcome_of(input, behind_balancer, header.size, Delivery::in_pieces), whole, "a split changes nothing");
}

const Target kAdmission("admission", fuzz_admission);

}  // namespace
}  // namespace fairlead::fuzz
