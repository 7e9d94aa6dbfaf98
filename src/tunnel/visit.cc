#include "tunnel/visit.h"

#include <format>

#include "http/caller_fields.h"
#include "http/escapes.h"
#include "http/json_text.h"
#include "http/websocket.h"
#include "kube/resource.h"
#include "net/ascii.h"
#include "net/digest.h"
#include "net/metrics.h"
#include "net/number.h"
#include "tunnel/doorman.h"
#include "tunnel/outbound.h"
#include "tunnel/served_session.h"
#include "tunnel/target_dial.h"

namespace fairlead::tunnel {
namespace {

constexpr size_t kLongestTarget = 300;

// A proxy in front may want basic auth for itself, so the password is the last resort.
std::string token_in(const http::Head& request) {
  if (const auto own = request.find(kTokenField)) return std::string(*own);
  std::string password;
  for (const http::Field& field : request.fields) {
    if (!net::equals_nocase(field.name, "authorization")) continue;
    if (const auto token = http::bearer_token(field.value)) return std::string(*token);
    if (auto login = http::basic_login(field.value)) password = std::move(login->password);
  }
  return password;
}

std::string parameter(const http::Head& request, std::string_view name) {
  return http::query_parameter(request.query(), name).value_or("");
}

void excuse_absent_owner(stream::Stream& client, const stream::Ending& ending) {
  const bool gone = ending.reason == stream::Reason::connect_failed && ending.detail.contains("refused");
  answer_with(client, gone ? stream_gone() : Refusal{503, "the replica that holds the stream cannot be reached"});
}

class Visit final : public Doorman {
 public:
  Visit(Service& service, client::Client& client, const net::Address& caller)
      : service_(service), client_(client), admission_{.grant = {}, .wish = {}, .client = caller} {}

 private:
  using Kind = Petition::Kind;
  using Step = void (Visit::*)(Verdict&);

  void write_head(http::Head& head, bool last) override {
    request_ = std::move(head);
    const std::string_view path = request_.path();
    if (request_.method != "GET") return refuse({405, "only GET is taken here"});
    if (path == kSkyPilotHealthPath) {
      return reply_json(std::format(R"({{"status":"healthy","api_version":"{}","version":"fairlead","commit":""}})",
                                    kLastRawSkyPilotVersion + 1));
    }
    if (request_.find("origin"))
      return refuse({403, "tunnels are not open to browsers, and this request has an Origin"});
    Wish& wish = admission_.wish;
    wish.skypilot_only = path == kSkyPilotProxyPath;
    if (wish.skypilot_only || path == kTunnelPath) {
      if (const auto refusal = check_handshake(last)) return refuse(*refusal);
    } else if (path != kWhoAmIPath && path != kTargetsPath && path != kLocatePath) {
      return refuse({404, "the tunnels' endpoint has no such path"});
    }
    token_ = token_in(request_);
    if (token_.empty()) return refuse({401, "a token is needed; run `fairlead login`"});
    if (path == kWhoAmIPath) return ask(Kind::identify, &Visit::tell_user);
    if (path == kTunnelPath && request_.find(kResumeField)) return begin_resume();

    wish.ns = parameter(request_, "namespace");
    if (!wish.ns.empty() && !kube::is_object_name(wish.ns)) return refuse({400, "that is not a namespace's name"});
    if (path == kTargetsPath) return ask(Kind::list, &Visit::tell_targets);
    wish.target = parameter(request_, wish.skypilot_only ? "cluster_name" : "target");
    if (wish.target.empty() || wish.target.size() > kLongestTarget) return refuse({400, "name a target"});
    const std::string port = parameter(request_, "port");
    wish.port = port.empty() ? kSshPort : net::parse_number<uint16_t>(port).value_or(0);
    if (wish.port == 0) return refuse({400, "a port is a number from 1 to 65535"});
    ask(Kind::open, path == kLocatePath ? &Visit::tell_place : &Visit::dial);
  }

  std::optional<Refusal> check_handshake(bool last) {
    if (!http::has_token(request_.upgrade, "websocket")) {
      return Refusal{
          426,
          "a proxy in front of the gateway dropped the WebSocket upgrade; let it pass Upgrade and Connection "
          "over HTTP/1.1, and see `fairlead doctor --as ssh URL`"};
    }
    const std::string_view subprotocol = admission_.wish.skypilot_only ? "" : kSubprotocol;
    auto head = http::accept_websocket(request_, last, subprotocol);
    if (!head) return Refusal{426, "a WebSocket handshake has a key and no body; let the proxy pass Sec-WebSocket-Key"};
    if (!subprotocol.empty() && !http::has_token(request_.find("sec-websocket-protocol").value_or(""), subprotocol)) {
      return Refusal{426, std::format("the subprotocol {} was not offered; let the proxy pass Sec-WebSocket-Protocol",
                                      subprotocol)};
    }
    switching_ = std::move(*head);
    return std::nullopt;
  }

  void ask(Kind kind, Step next) {
    verdict_ =
        service_.authority.ask({kind, token_, admission_.client, admission_.wish}, [this, next](Verdict& verdict) {
          admission_.grant = verdict.grant;
          if (verdict.refusal) return turn_away(*verdict.refusal);
          if (!retired()) (this->*next)(verdict);
        });
  }

  void turn_away(const Refusal& refusal) {
    thread_local net::Counter refusals{"tunnel_refusals_total",
                                       "Requests for tunnels that had a token and were refused."};
    refusals.add();
    AuditLine line("refused", admission_.grant, admission_.wish, admission_.client);
    line.number("status", static_cast<uint64_t>(refusal.status)).text("error", refusal.text);
    line.text("detail", refusal.detail).write_to(service_.audit);
    refuse(refusal);
  }

  void tell_user(Verdict& verdict) {
    reply_json(std::format("{{\"user\":{}}}\n", http::json_string(verdict.grant.user.name)));
  }
  void tell_targets(Verdict& verdict) { reply_json(verdict.list); }
  void tell_place(Verdict& verdict) {
    reply_json(
        std::format("{{\"place\":{},\"port\":{}}}\n", http::json_string(verdict.grant.place()), verdict.grant.port));
  }

  void dial(Verdict& verdict) {
    dialled_ = std::make_shared<TargetDial::OnOutcome>([this](TargetDial& target, const Refusal* refusal) {
      if (refusal) return turn_away(*refusal);
      if (!service_.registry.has_room_for(admission_.grant.user.name)) {
        return turn_away(
            {429, std::format("a user may have {} streams open; close some", Ledger::kMostStreamsForUser)});
      }
      admission_.by_port_forward = target.by_port_forward();
      if (!retired() && switch_protocols(switching_)) open_stream(target);
    });
    net::spawn<TargetDial>(client_, verdict.grant, dialled_).start();
  }

  void open_stream(TargetDial& target) {
    if (admission_.wish.skypilot_only) {
      const int version = net::parse_number<int>(parameter(request_, "client_version")).value_or(0);
      auto& stream = net::spawn<SkyPilotStream>(service_, admission_, version > kLastRawSkyPilotVersion);
      target.join(stream);
      give_way(stream.websocket());
      return stream.start();
    }
    auto& session = net::spawn<ServedSession>(service_, admission_);
    target.join(session);
    give_way(session.attach());
    session.greet(service_.tickets.issue({session.id(), service_.own_address()}, admission_.grant.user, token_));
  }

  // The token that opened a stream resumes it with no review, as the stream outlives its expiry and an API outage.
  void begin_resume() {
    const auto place = service_.tickets.open_with_token(request_.find(kResumeField).value_or(""), token_);
    place ? resume_at(*place) : ask(Kind::identify, &Visit::resume_as_user);
  }

  void resume_as_user(Verdict& verdict) {
    const std::string_view ticket = request_.find(kResumeField).value_or("");
    if (const auto place = service_.tickets.open_as(ticket, verdict.grant.user)) return resume_at(*place);
    // Replicas do not all see a new key at once, and the client's next try may reach one that knows this one.
    const bool may_be_elsewhere = service_.peers && service_.tickets.is_under_unknown_secret(ticket);
    turn_away(may_be_elsewhere ? Refusal{503, "this replica lacks the peers' key of that stream"} : stream_gone());
  }

  void resume_at(const Tickets::Place& place) {
    if (place.owner == service_.own_address())
      return rejoin(service_.registry, place.id, switching_, admission_.client);
    for (const std::string_view name : {kTokenField, kResumeField, kPeerStreamField}) request_.erase(name);
    for (const std::string_view name : {"authorization", "cookie", "x-real-ip"}) request_.erase(name);
    request_.add(kPeerStreamField, net::base64_encode(place.id));
    request_.add("X-Real-IP", admission_.client.ip_text());
    stream::Stream& owner =
        net::spawn<Outbound>(client_, service_.peers->backend_for(place.owner), excuse_absent_owner).front();
    give_way(owner);
    owner.write_head(request_, true);
  }

  Service& service_;
  client::Client& client_;
  Admission admission_;
  http::Head request_;
  http::Head switching_;
  std::string token_;
  Authority::Interest verdict_;
  std::shared_ptr<TargetDial::OnOutcome> dialled_;
};

}  // namespace

stream::Stream& open_visit(Service& service, client::Client& client, const net::Address& caller) {
  return net::spawn<Visit>(service, client, caller);
}

}  // namespace fairlead::tunnel
