// A client and its backends follow a script, with a real gateway between them. It is played twice: whole, and in
// pieces.
#include <set>

#include "proxy/flag_routes.h"
#include "support/script.h"
#include "support/servers.h"
#include "support/witness.h"

namespace fairlead::fuzz {
namespace {

// By the backend's port.
constexpr std::array<std::string_view, 4> kFolders = {"", "/a", "/b", "/inside"};

std::shared_ptr<const proxy::RouteTable> exchange_routes() {
  static const auto table = std::make_shared<proxy::RouteTable>(proxy::routes_from_flags(
      {"/a=http://127.0.0.1:1/a", "/b=h2c://127.0.0.1:2/b", "/c=http://127.0.0.1:3/inside"}, {}));
  return table;
}

bool says_who_calls(std::string name) {
  std::ranges::replace_if(name, [](char c) { return !net::is_alphanumeric(c); }, '-');
  return name == "forwarded" || name == "x-real-ip" || name == "x-request-id" || name == "x-scheme" ||
         name.starts_with("x-forwarded-") || name.starts_with("x-original-forwarded-") ||
         name.starts_with("ssl-client-");
}

// What must not change on the way.
std::string end_to_end_fields(const Message& request) {
  Fields fields = request.fields;
  std::erase_if(fields, [](const auto& field) { return says_who_calls(field.first); });
  return text_of(fields, {"connection", "content-length", "fairlead-hops", "host", "sec-websocket-key", "te",
                          "transfer-encoding", "upgrade"});
}

void require_own_forwarding_fields(const Message& request) {
  Fields fields = request.fields;
  std::erase_if(fields, [](const auto& field) { return !says_who_calls(field.first); });
  std::set<std::string> names;
  for (const auto& [name, value] : fields) require(names.insert(name).second, "no forwarding field is repeated", name);
  const std::string address(Witness::kClientAddress);
  require_equal(text_of(fields, {"x-forwarded-host", "x-forwarded-prefix", "x-request-id"}),
                text_of({{"x-forwarded-for", address},
                         {"x-forwarded-proto", "http"},
                         {"x-forwarded-port", "80"},
                         {"x-real-ip", address}}),
                "a client cannot say who it is");
  for (const auto& [name, value] : request.trailers) require(!says_who_calls(name), "nor can it in trailers", name);
}

void require_same_request(const Message& on_wire, const Message& judged, std::string_view folder) {
  require_equal(on_wire.method, judged.method, "the method is the one judged");
  if (!judged.authority.empty()) require_equal(on_wire.authority, judged.authority, "the host is the one judged");
  for (const std::string& path : paths_served_for(on_wire.target)) {
    require(is_under(path, folder), "a backend is asked only for what its route has", on_wire.target);
  }
  const auto query = [](const std::string& target) { return target.substr(std::min(target.find('?'), target.size())); };
  require_equal(query(on_wire.target), query(judged.target), "the query is untouched");
  require_equal(on_wire.upgrade, judged.upgrade, "the upgrade is the one judged");
  for (const std::string_view offer : split(on_wire.upgrade, ",")) {
    require(!net::equals_nocase(net::trim(offer), "h2c"), "no tunnel carries HTTP round the routes");
  }
  require_equal(end_to_end_fields(on_wire), end_to_end_fields(judged), "the request's fields are those judged");
  require_own_forwarding_fields(on_wire);
  require_same_content(on_wire, judged);
}

// We may refuse what Beast takes, but what we take must be framed as Beast frames it.
void require_read_alike(const Message& judged, const Message& sent) {
  require_equal(judged.method + std::to_string(judged.status), sent.method + std::to_string(sent.status),
                "a message starts where its sender started one");
  require_prefix(judged.body, sent.body, "a body is what its sender sent");
  if (judged.complete && sent.complete) require_equal(judged.body, sent.body, "a body ends where its sender ended it");
}

// Compares what the gateway judged with the bytes on each side of it.
class Audit {
 public:
  // `calm`: nobody closed, stalled or waited, so all that was sent must have arrived.
  Audit(const Witness& witness, bool calm)
      : witness_(witness), calm_(calm), http1_client_(!starts_http2(witness.sandbox.client.sent)) {}

  void run() {
    for (Message& response : witness_.responses_to_client()) {
      if (!response.is_interim()) to_client_[witness_.passage_of(response)] = std::move(response);
    }
    if (http1_client_) check_http1_client();
    for (const Peer& backend : witness_.sandbox.backends) check_backend(backend);
    for (const auto& [passage, sent] : from_backends_) check_response(*passage, sent);
  }

 private:
  void check_http1_client() {
    const auto& passages = witness_.passages;
    std::string_view bytes = witness_.sandbox.client.sent;
    while (bytes.starts_with("\r\n")) bytes.remove_prefix(2);
    const auto switches = [&](size_t at, const Message&) { return at < passages.size() && passages[at].switched(); };
    const Transcript sent = read_http1_requests(bytes, switches);
    for (size_t at = 0; at < passages.size(); ++at) {
      const Passage& passage = passages[at];
      if (passage.refusal.empty()) {
        require(at < sent.messages.size(), "each request that was judged was sent", passage.request.target);
        require_read_alike(passage.request, sent.messages[at]);
        client_tunnel_ = sent.messages[at].tunnel;
      }
      if (!calm_ || passage.responses.empty() || passage.responses.back().is_interim()) continue;
      const Message& arrived = to_client_[&passage];
      require(arrived.status != 0 && (!passage.responses.back().complete || arrived.complete || arrived.ends_by_close),
              "a whole response arrives whole", witness_.sandbox.client.received);
    }
  }

  void check_backend(const Peer& backend) {
    const std::vector<Message> requests = witness_.requests_to(backend);
    const bool http1 = !starts_http2(backend.received);
    std::vector<std::string> methods;
    for (const Message& request : requests) {
      const Passage* passage = witness_.passage_of(request);
      require(passage != nullptr, "each request that a backend gets was judged", backend.received);
      require_same_request(request, passage->request, kFolders.at(backend.dialled.port));
      require(!calm_ || !http1 || passage->broken_off || request.complete || !passage->request.complete,
              "a whole request arrives whole", backend.received);
      if (passage->switched()) {
        check_tunnel(request.tunnel, http1_client_ ? client_tunnel_ : passage->request.tunnel, *passage);
      }
      if (++times_sent_[passage] > 1) from_backends_.erase(passage);
      methods.push_back(request.method);
    }
    if (!http1) return;
    size_t answered = 0;
    for (Message& response : read_http1_responses(backend.sent, methods).messages) {
      if (response.is_interim()) continue;
      const Passage* passage = witness_.passage_of(requests[answered++]);
      if (times_sent_[passage] == 1) from_backends_[passage] = std::move(response);
    }
  }

  void check_response(const Passage& passage, const Message& sent) {
    if (passage.responses.empty() || passage.responses.back().is_interim() || passage.answered_by_gateway) return;
    const Message& judged = passage.responses.back();
    require_read_alike(judged, sent);
    if (!passage.switched()) return;
    check_tunnel(http1_client_ ? to_client_[&passage].tunnel : judged.tunnel, sent.tunnel, passage);
  }

  void check_tunnel(std::string_view arrived, std::string_view sent, const Passage& passage) const {
    require_prefix(arrived, sent, "a tunnel's bytes arrive as they are");
    if (calm_ && http1_client_ && !passage.broken_off) require_equal(arrived, sent, "no byte is lost at the switch");
  }

  const Witness& witness_;
  bool calm_;
  bool http1_client_;
  std::string client_tunnel_;
  std::map<const Passage*, Message> to_client_;
  std::map<const Passage*, Message> from_backends_;
  std::map<const Passage*, int> times_sent_;
};

// What had been judged when a step was over.
struct Moment {
  std::string all;
  std::string heads_from_sender;
  bool crossed = false;     // the sender was answered while it sent, and what it went on to send may have met that
  bool broken_off = false;  // how much gets through before a reset is a matter of timing
};

Moment moment_of(const Witness& witness, const Step& step, bool interrupted) {
  Moment moment;
  moment.crossed = interrupted && (!step.by_client() || starts_http2(witness.sandbox.client.sent));
  const auto add = [&](const Message& message, bool from_sender, bool with_body = true) {
    const std::string head = message.method + ' ' + message.target + ' ' + message.authority + ' ' + message.upgrade +
                             std::to_string(message.status) + text_of(message.fields);
    if (from_sender && step.action == Step::Action::send) moment.heads_from_sender += head;
    moment.all += head;
    // Our own messages have a random request id in them.
    if (with_body)
      moment.all += message.body + text_of(message.trailers, {"grpc-message"}) + (message.complete ? "<end>" : "");
  };
  for (const Passage& passage : witness.passages) {
    add(passage.request, step.by_client(), !passage.is_held_back());
    for (const Message& response : passage.responses) {
      const bool ours = passage.answered_by_gateway && !response.is_interim();
      ours ? add({.status = response.status}, false) : add(response, !step.by_client());
    }
    moment.all += passage.refusal + (passage.closed ? "<closed>" : "");
    moment.broken_off |= passage.broken_off;
  }
  moment.all += witness.sandbox.client.saw_end ? "<client closed>" : "";
  for (const Peer& backend : witness.sandbox.backends) moment.all += backend.saw_end ? "<backend closed>" : "<backend>";
  return moment;
}

// Under back-pressure, how much has been read depends on how it came.
bool may_push_back(const Step& step) { return step.action == Step::Action::stall || step.bytes.size() >= 8192; }

std::vector<Moment> play(const std::vector<Step>& script, Delivery delivery) {
  Witness witness(exchange_routes());
  std::vector<Moment> moments;
  bool comparable = true;
  bool calm = true;
  for (const Step& step : script) {
    const bool interrupted = perform(step, delivery, witness.sandbox);
    calm &= step.action == Step::Action::send || (step.action == Step::Action::wait && step.seconds == 0);
    comparable &= !may_push_back(step);
    if (comparable) moments.push_back(moment_of(witness, step, interrupted));
    comparable = comparable && !moments.back().broken_off;
  }
  witness.sandbox.client.stalled = false;
  for (Peer& backend : witness.sandbox.backends) backend.stalled = false;
  witness.sandbox.settle();
  Audit(witness, calm).run();
  witness.sandbox.hang_up();
  return moments;
}

void fuzz_exchange(std::string_view input) {
  const std::vector<Step> script = read_script(input);
  const std::vector<Moment> whole = play(script, Delivery::whole);
  const std::vector<Moment> cut = play(script, Delivery::in_pieces);
  for (size_t at = 0; at < std::min(whole.size(), cut.size()); ++at) {
    if (cut[at].all == whole[at].all) continue;
    if (cut[at].crossed) return;
    if (!cut[at].broken_off && !whole[at].broken_off)
      require_equal(cut[at].all, whole[at].all, "a split changes nothing");
    return require_equal(cut[at].heads_from_sender, whole[at].heads_from_sender, "a split changes no head");
  }
}

// One target with a corpus for each kind of client, so that neither crowds the other out.
const Target kHttp1("http1", fuzz_exchange);
const Target kHttp2("http2", fuzz_exchange);

}  // namespace
}  // namespace fairlead::fuzz
