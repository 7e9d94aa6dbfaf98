#include "support/witness.h"

#include "net/number.h"
#include "server/admission.h"
#include "support/target.h"

namespace fairlead::fuzz {
namespace {

Fields fields_of(const http::Head& head) {
  Fields fields;
  for (const http::Field& field : head.fields) {
    if (field.known != http::Known::request_id) fields.emplace_back(net::to_lower(field.name), net::trim(field.value));
  }
  return fields;
}

Message message_of(const http::Head& head, bool last) {
  return {.method = std::string(head.method),
          .target = std::string(head.target),
          .authority = std::string(head.authority),
          .upgrade = std::string(head.upgrade),
          .status = head.status,
          .fields = fields_of(head),
          .complete = last || head.status / 100 == 1};
}

// Passes everything on, and takes notes.
class Tap final : public net::Resident {
 public:
  Tap(Passage& passage, size_t number, stream::Stream& exchange) : passage_(passage), number_(number) {
    passage.exchange = &exchange;
    stream::Stream::link(back_, exchange);
  }
  stream::Stream& front() { return front_; }

 private:
  struct End final : stream::Stream {
    explicit End(Tap& its_tap) : tap(its_tap) {}
    using Stream::close;

    bool is_front() const { return this == &tap.front_; }
    Stream& onward() const { return (is_front() ? tap.back_ : tap.front_).peer(); }
    Message& message() const { return is_front() ? tap.passage_.request : tap.passage_.responses.back(); }

    void write_head(http::Head& head, bool last) override {
      if (!is_front()) tap.begin_response(head);
      head.erase(kNumberField);
      head.add(kNumberField, std::to_string(tap.number_));
      message() = message_of(head, last);
      onward().write_head(head, last);
    }
    void write_data(std::string_view data) override {
      require(!message().complete || tap.passage_.switched(), "nothing follows a message but a tunnel");
      (message().complete ? message().tunnel : message().body) += data;
      onward().write_data(data);
    }
    void write_end(http::Head* trailers) override {
      if (!std::exchange(message().complete, true) && trailers) message().trailers = fields_of(*trailers);
      onward().write_end(trailers);
    }
    void on_bad_request(const stream::Ending& ending, const http::Head* head) override {
      tap.passage_.refusal = ending.detail;
      if (head) tap.passage_.request.method = head->method;
      onward().on_bad_request(ending, head);
    }
    void on_closed(const stream::Ending& ending) override { tap.finish(ending); }
    bool congested() const override { return onward().congested(); }
    void on_resume() override { onward().on_resume(); }
    bool pass_hang_up() override { return onward().pass_hang_up(); }
    std::unique_ptr<net::Socket>* tunnel_socket() override { return onward().tunnel_socket(); }

    Tap& tap;
  };

  void begin_response(const http::Head& head) {
    require(passage_.responses.empty() || passage_.responses.back().is_interim(), "a request has one final response");
    passage_.responses.emplace_back();
    passage_.answered_by_gateway = std::ranges::contains(head.fields, http::Known::request_id, &http::Field::known);
  }

  void finish(const stream::Ending& ending) {
    passage_.closed = true;
    passage_.broken_off = ending.reason != stream::Reason::complete || !passage_.request.complete;
    retire();
    back_.close(ending);
    front_.close(ending);
  }

  Passage& passage_;
  size_t number_;
  End front_{*this};
  End back_{*this};
};

void require_same_response(Message on_wire, Message judged, const Passage& passage, bool http2) {
  if (judged.status == 101 && http2) {
    require_prefix(std::exchange(on_wire.body, {}), judged.tunnel, "a tunnel's bytes arrive as they are");
    judged.status = 200;
  }
  require_equal(std::to_string(on_wire.status), std::to_string(judged.status), "the status is the one judged");
  const auto content = [](const Message& message) {
    return text_of(message.fields, {"connection", "content-length", "transfer-encoding", "upgrade", "x-request-id"});
  };
  require_equal(content(on_wire), content(judged), "the response's fields are those judged");
  if (!http::is_bodiless(judged.status, passage.request.method == "HEAD")) require_same_content(on_wire, judged);
}

}  // namespace

Witness::Witness(std::shared_ptr<const proxy::RouteTable> table) {
  gateway_.use(std::move(table));
  const net::Address address = net::Address::parse_ip(kClientAddress, 50000).value_or(net::Address());
  server::admit(sandbox.connect_client(), {*this, {.address = address, .dialled_port = 80}}, nullptr);
}

stream::Stream& Witness::open(const server::Caller& caller) {
  Passage& passage = passages.emplace_back();
  return net::spawn<Tap>(passage, passages.size() - 1, static_cast<Service&>(gateway_).open(caller)).front();
}

const Passage* Witness::passage_of(const Message& on_wire) const {
  const size_t number = net::parse_number<size_t>(on_wire.field(kNumberField)).value_or(SIZE_MAX);
  return number < passages.size() ? &passages[number] : nullptr;
}

std::vector<Message> Witness::responses_to_client() const {
  const std::string& bytes = sandbox.client.received;
  const bool http2 = starts_http2(sandbox.client.sent);
  std::vector<std::string> methods;
  methods.reserve(passages.size());
  for (const Passage& passage : passages) methods.push_back(passage.request.method);
  const auto answers_head = [this](const Message& response) {
    return passage_of(response) && passage_of(response)->request.method == "HEAD";
  };
  const Transcript transcript =
      http2 ? read_http2_responses(bytes, answers_head) : read_http1_responses(bytes, methods);
  require(transcript.error.empty(), "what the client is sent parses", transcript.error + ": " + bytes);

  std::map<const Passage*, size_t> interim_seen;
  size_t answered = 0;
  for (const Message& response : transcript.messages) {
    const Passage* passage = passage_of(response);
    require(passage && !passage->responses.empty(), "each response was judged", bytes);
    require(http2 || passage == &passages[answered], "HTTP/1.1 answers in order", bytes);
    const size_t position = response.is_interim() ? interim_seen[passage]++ : passage->responses.size() - 1;
    require_same_response(response, passage->responses.at(position), *passage, http2);
    if (!response.is_interim()) ++answered;
  }
  return transcript.messages;
}

std::vector<Message> Witness::requests_to(const Peer& backend) const {
  const auto switches = [this](size_t, const Message& request) {
    return passage_of(request) && passage_of(request)->switched();
  };
  const std::string& bytes = backend.received;
  const Transcript transcript = starts_http2(bytes) ? read_http2_requests(bytes) : read_http1_requests(bytes, switches);
  require(transcript.error.empty(), "what a backend is sent parses", transcript.error + ": " + bytes);
  return transcript.messages;
}

std::string text_of(const Fields& fields, std::initializer_list<std::string_view> ignored) {
  std::string text;
  std::string cookies;
  for (const auto& [name, value] : fields) {
    if (name == "cookie") {
      cookies.append(value).append(";");
    } else if (!std::ranges::contains(ignored, name)) {
      text.append(name).append(": ").append(value).append("\n");
    }
  }
  std::erase(cookies, ' ');
  return text + cookies;
}

void require_same_content(const Message& on_wire, const Message& judged) {
  require_prefix(on_wire.body, judged.body, "the body is the one judged");
  if (!on_wire.complete) return;
  require_equal(on_wire.body, judged.body, "a body that looks whole is whole");
  // A length is met before HTTP/2 says that the stream has ended.
  const bool has_its_length = net::parse_number<size_t>(judged.field("content-length")) == judged.body.size();
  require(judged.complete || (has_its_length && !on_wire.carries_trailers), "a message that was cut short looks so");
  if (on_wire.carries_trailers) {
    require_equal(text_of(on_wire.trailers), text_of(judged.trailers), "the trailers are those judged");
  }
}

}  // namespace fairlead::fuzz
