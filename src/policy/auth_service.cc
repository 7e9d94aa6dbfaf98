#include "policy/auth_service.h"

#include <format>

#include "http/escapes.h"
#include "net/ascii.h"
#include "net/digest.h"
#include "net/number.h"
#include "stream/endpoint.h"

namespace fairlead::policy {
namespace {

using stream::Ending;
using stream::Reason;

constexpr auto kPatience = std::chrono::seconds(60);
constexpr size_t kMostBytesRemembered = 32 * 1024 * 1024;
constexpr size_t kLargestRemembered = 8192;
constexpr size_t kMostVariableBackends = 256;

// The client's fields, without its body, and those that describe its request, which it cannot supply itself.
std::optional<http::Head> make_subrequest(const ExternalAuth& rule, const Facts& facts, std::string_view authority) {
  const http::Head& original = *facts.request;
  FieldList ours = {{"X-Original-URL", std::format("{}://{}{}", facts.scheme(), facts.authority, facts.target)},
                    {"X-Original-Method", std::string(original.method)},
                    {"X-Sent-From", "nginx-ingress-controller"},
                    {"X-Auth-Request-Redirect",
                     rule.request_redirect ? rule.request_redirect->expand(facts) : std::string(facts.target)},
                    {"X-Original-URI", rule.method.empty() ? "" : std::string(facts.target)},
                    {"X-Scheme", rule.method.empty() ? "" : std::string(facts.scheme())},
                    {"X-Forwarded-Proto", ""},
                    {"Expect", ""}};
  size_t size = 0;
  for (const auto& [name, value] : rule.extra_request_fields) {
    std::erase_if(ours, [&, &extra = name](const auto& field) { return net::equals_nocase(field.first, extra); });
    if (!http::is_framing(name)) size += ours.emplace_back(name, value.expand(facts)).second.size();
    if (size > http::kMaxHeadBytes) return std::nullopt;
  }

  http::Head request;
  request.fields.reserve(original.fields.size() + ours.size());
  request.version = original.version;
  request.hops = static_cast<uint8_t>(std::min(original.hops + 1, int{UINT8_MAX}));
  request.method = rule.method.empty() ? "GET" : request.arena.keep(rule.method);
  request.authority = request.arena.keep(authority);
  request.target = request.arena.keep(http::make_target(rule.target.expand(facts)));
  for (const http::Field& field : original.fields) {
    const bool replaced = std::ranges::any_of(ours, [&](const auto& own) {
      return field.name.size() == own.first.size() && http::spelt_like(field.name, own.first);
    });
    if (replaced || (field.known != http::Known::other && http::is_framing(field.name))) continue;
    request.add(request.arena.keep(field.name), field.value, field.known);
  }
  std::erase_if(ours, [](const auto& field) { return field.second.empty(); });
  request.add_all(ours);
  size = request.target.size();
  for (const http::Field& field : request.fields) size += field.name.size() + field.value.size();
  if (size > 2 * http::kMaxHeadBytes) return std::nullopt;
  if (request.method != "GET" && request.method != "HEAD") request.set_content_length(0);
  return request;
}

net::Duration life_allowed_by(std::string_view cache_control) {
  std::optional<uint32_t> for_all;
  std::optional<uint32_t> for_proxies;
  while (!cache_control.empty()) {
    std::string_view directive = net::trim(net::take_until(cache_control, ','));
    const std::string name = net::to_lower(net::take_until(directive, '='));
    if (name == "no-store" || name == "no-cache" || name == "private") return {};
    if (name == "max-age") for_all = net::parse_number<uint32_t>(directive).value_or(0);
    if (name == "s-maxage") for_proxies = net::parse_number<uint32_t>(directive).value_or(0);
  }
  return std::chrono::seconds(for_proxies.value_or(for_all.value_or(UINT32_MAX)));
}

AuthAnswer read_answer(const ExternalAuth& rule, const http::Head& response) {
  AuthAnswer answer{.status = response.status};
  for (const http::Field& field : response.fields) {
    const auto is = [&field](std::string_view name) { return net::equals_nocase(field.name, name); };
    if (is("set-cookie")) answer.cookies.emplace_back(field.value);
    if (is("cache-control")) answer.life = std::min(answer.life, life_allowed_by(field.value));
    if (is("www-authenticate")) answer.challenges.emplace_back("WWW-Authenticate", field.value);
    const auto wanted = std::ranges::find_if(rule.copied_fields, is);
    if (wanted != rule.copied_fields.end() && !http::is_framing(field.name))
      answer.copied.emplace_back(*wanted, field.value);
  }
  return answer;
}

}  // namespace

Refusal AuthAnswer::refusal(const ExternalAuth& rule, const Facts& facts) const {
  if (status / 100 == 2) return {};
  if (status == 403) return Ending{Reason::forbidden, "the auth service answered 403"};
  if (status != 401) {
    return Ending{Reason::auth_failed, status == 0 ? error : std::format("the auth service answered {}", status)};
  }
  if (!rule.sign_in || facts.request->grpc) {
    return Ending{.reason = Reason::unauthorized, .detail = "the auth service answered 401", .fields = challenges};
  }
  std::string location = rule.sign_in->expand(facts);
  const std::string_view written = rule.sign_in->text();
  if (!http::query_parameter(written.substr(std::min(written.find('?'), written.size())), rule.sign_in_parameter)) {
    location += std::format("{}{}={}://{}{}", location.contains('?') ? '&' : '?', rule.sign_in_parameter,
                            facts.scheme(), facts.authority, http::escape_component(facts.target));
  }
  return redirect_to(std::move(location), 302, facts);
}

std::string authority_of(const ExternalAuth& rule, Facts facts) {
  // To name the auth service's default port chooses nothing.
  const std::string_view port = facts.authority.substr(facts.host().size());
  if (rule.service || port.empty() || port == (rule.variable_host_trust ? ":443" : ":80"))
    return rule.authority.expand(facts);
  const std::string dialled = std::format("{}:{}", facts.host(), facts.dialled_port);
  facts.authority = dialled;
  return rule.authority.expand(facts);
}

const AuthAnswer* AuthCache::find(const std::string& key, net::Time now) const {
  const auto found = answers_.find(key);
  return found != answers_.end() && now < found->second.until ? &found->second.answer : nullptr;
}

void AuthCache::keep(const std::string& key, const std::shared_ptr<const ExternalAuth>& rule, const AuthAnswer& answer,
                     net::Time now) {
  if (!answer.cookies.empty()) return;  // such an answer is for one client alone
  if (answer.life == net::Duration()) return;
  size_t size = 0;
  for (const FieldList* fields : {&answer.copied, &answer.challenges}) {
    for (const auto& field : *fields) size += sizeof field + field.first.size() + field.second.size();
  }
  if (size > kLargestRemembered) return;
  auto duration = rule->cache_durations.find(answer.status);
  if (duration == rule->cache_durations.end()) duration = rule->cache_durations.find(0);
  if (duration == rule->cache_durations.end()) return;
  size += sizeof(Remembered) + 128;  // the key, the node and the bucket
  if (bytes_ >= sweep_at_) sweep(now);
  bytes_ += size;
  answers_.insert_or_assign(key, Remembered{rule, answer, now + std::min(duration->second, answer.life), size});
}

// It comes when the cache has doubled or is full, which is constant work for each answer.
void AuthCache::sweep(net::Time now) {
  const bool full = std::exchange(bytes_, 0) >= kMostBytesRemembered;
  std::erase_if(answers_, [&](const auto& each) {
    const bool stays = now < each.second.until && (!full || bytes_ < kMostBytesRemembered / 2);
    if (stays) bytes_ += each.second.bytes;
    return !stays;
  });
  sweep_at_ = std::clamp(2 * bytes_, 8 * kLargestRemembered, kMostBytesRemembered);
}

// It outlives its answer until the response has been read, so that the connection can be used again.
class AuthService::Inquiry final : public stream::Endpoint {
 public:
  Inquiry(AuthService& service, std::shared_ptr<const ExternalAuth> rule, BackendPointer backend, std::string cache_key)
      : service_(service), rule_(std::move(rule)), backend_(std::move(backend)), cache_key_(std::move(cache_key)) {}

  void start(http::Head request, const client::Patron& patron, Waiter& waiter) {
    waiter_ = &waiter;
    waiter.inquiry_ = this;
    timer_.start(kPatience);
    link(*this, service_.client_.open(*backend_, destination_, patron));
    peer().write_head(request, true);
  }

  void abandon() {
    waiter_ = nullptr;
    finish({Reason::cancelled});
  }

 private:
  void on_drain_deadline() override {}  // its request is ended, and ends it
  bool congested() const override { return false; }

  void write_head(http::Head& response, bool) override {
    if (response.is_interim()) return;
    const AuthAnswer answer = read_answer(*rule_, response);
    if (!cache_key_.empty()) service_.cache_.keep(cache_key_, rule_, answer, net::Loop::current().now());
    tell(answer);
  }

  void on_closed(const Ending& ending) override {
    retire();
    tell({.error = std::format("the auth service failed: {}: {}", facts_of(ending.reason).name, ending.detail)});
  }

  void tell(const AuthAnswer& answer) {
    if (!waiter_) return;
    Waiter& waiter = *std::exchange(waiter_, nullptr);
    waiter.inquiry_ = nullptr;
    waiter.on_auth_answer(answer);
  }

  AuthService& service_;
  std::shared_ptr<const ExternalAuth> rule_;
  BackendPointer backend_;
  std::string cache_key_;
  client::Destination destination_;
  Waiter* waiter_ = nullptr;
  net::Timer timer_{[this] {
    finish({Reason::cancelled});
    tell({.error = "the auth service did not answer within 60 s"});
  }};
};

void AuthService::Waiter::cancel_inquiry() {
  if (inquiry_) std::exchange(inquiry_, nullptr)->abandon();
}

void AuthService::ask(const std::shared_ptr<const ExternalAuth>& rule, const Facts& facts, const client::Patron& patron,
                      Waiter& waiter) {
  const std::string authority = authority_of(*rule, facts);
  std::string cache_key;
  // A key that says nothing of this request would hand its answer to every stranger.
  const std::optional<Template>& form = rule->cache_key;
  if (const auto key = form ? form->expand_unless_blank(facts) : std::nullopt) {
    // The entry keeps its rule alive, so no other can have that address.
    cache_key =
        net::digest("SHA256", std::format("{}\n{}\n{}\n{}{}\n{}", static_cast<const void*>(rule.get()), facts.authority,
                                          facts.route, authority, rule->target.expand(facts), *key));
    if (const AuthAnswer* known = cache_.find(cache_key, net::Loop::current().now())) {
      return waiter.on_auth_answer(AuthAnswer(*known));
    }
  }
  BackendPointer backend = rule->service ? rule->service : backend_at(*rule, authority);
  if (!backend) return waiter.on_auth_answer({.error = "the auth URL's host came out as something that is not a host"});
  std::optional<http::Head> request = make_subrequest(*rule, facts, authority);
  if (!request) return waiter.on_auth_answer({.error = "the request to the auth service came out too large"});
  net::spawn<Inquiry>(*this, rule, std::move(backend), std::move(cache_key)).start(std::move(*request), patron, waiter);
}

BackendPointer AuthService::backend_at(const ExternalAuth& rule, const std::string& authority) {
  if (variable_backends_.size() >= kMostVariableBackends) variable_backends_.clear();
  const std::pair key(authority, rule.variable_host_trust.get());
  if (const auto found = variable_backends_.find(key); found != variable_backends_.end()) return found->second;
  auto backend = std::make_shared<client::Backend>();
  if (!backend->aim_at(authority, rule.variable_host_trust)) return nullptr;
  backend->untrusted = true;
  return variable_backends_[key] = backend;
}

}  // namespace fairlead::policy
