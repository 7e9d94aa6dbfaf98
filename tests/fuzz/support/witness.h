#pragma once

#include <deque>

#include "proxy/gateway.h"
#include "support/messages.h"
#include "support/sandbox.h"

namespace fairlead::fuzz {

// The witness numbers each head in this field, so that it can be told on the wire.
inline constexpr std::string_view kNumberField = "fuzz-number";

// One request and its answers, as they passed between the client's codec and the exchange.
struct Passage {
  bool switched() const { return !responses.empty() && responses.back().status == 101; }
  bool is_held_back() const { return !closed && exchange->congested(); }

  const stream::Stream* exchange = nullptr;  // until it is closed
  Message request;
  std::vector<Message> responses;  // interim ones first
  std::string refusal;             // why the codec would not take the request
  bool answered_by_gateway = false;
  bool closed = false;
  bool broken_off = false;  // it was closed before both messages were whole
};

// A real gateway with one client, in a sandbox, and a record of what it judged.
class Witness final : server::Service {
 public:
  static constexpr std::string_view kClientAddress = "192.0.2.7";

  explicit Witness(std::shared_ptr<const proxy::RouteTable> table);
  ~Witness() override { sandbox.loop.destroy_residents(); }

  // Null for a message that has no number.
  const Passage* passage_of(const Message& on_wire) const;
  // These require that the bytes parse, and the first that they parse to the responses that were judged.
  std::vector<Message> responses_to_client() const;
  std::vector<Message> requests_to(const Peer& backend) const;

  Sandbox sandbox;
  std::deque<Passage> passages;

 private:
  stream::Stream& open(const server::Caller& caller) override;

  server::Settings flags_;
  proxy::Gateway gateway_{flags_, std::chrono::seconds(5), nullptr};
};

// One to a line, without those that `ignored` names. Cookies are joined, as HTTP/1.1 needs.
std::string text_of(const Fields& fields, std::initializer_list<std::string_view> ignored = {});
// What was sent of the body and the trailers is what was judged, and is whole only if that was.
void require_same_content(const Message& on_wire, const Message& judged);

}  // namespace fairlead::fuzz
