#include "api_proxy/dependents.h"

#include <format>

#include "stream/responder.h"

namespace fairlead::api_proxy {
namespace {

constexpr size_t kMostFollowed = 1024;
constexpr size_t kMostUnread = 4 * 1024 * 1024;
constexpr auto kPatienceForWatches = std::chrono::seconds(3);
constexpr auto kUnusedResourceLife = std::chrono::minutes(10);

}  // namespace

class Dependents::Subscriber final : public stream::Responder, public Subscription {
 public:
  Subscriber(Dependents& dependents, std::optional<Owner> owner) : dependents_(dependents), owner_(std::move(owner)) {}

  void tell(const Owner& owner, std::string_view line) {
    if (retired() || (owner_ && (owner_->type() != owner.type() || owner_->key() != owner.key()))) return;
    unread_ = peer().congested() ? unread_ + line.size() : 0;
    unread_ > kMostUnread ? finish({stream::Reason::cancelled}) : peer().write_data(line);
  }

 private:
  void write_head(http::Head&, bool) override { dependents_.await(waiter_); }
  void on_resume() override {}

  void begin() {
    if (retired()) return;
    http::Head head = stream::response_head(200, "application/json");
    dependents_.subscriptions_.push_back(*this);
    peer().write_head(head, false);
  }

  void on_drain() override {
    if (Subscription::is_linked()) peer().write_end(nullptr);  // or else there is no head yet
    finish({stream::Reason::drained});
  }

  Dependents& dependents_;
  std::optional<Owner> owner_;
  size_t unread_ = 0;
  Waiter waiter_{[this] { begin(); }};
};

Dependents::Dependents(kube::ApiClient& api, Discovery& discovery, const Options& options)
    : api_(api), discovery_(discovery), options_(options), wanted_(options.touch_owner) {
  if (options.touch_owner) toucher_.emplace(api, discovery, options.touch_interval);
}

void Dependents::note(const Owner& owner, const ApiPath& path) {
  if (owner_kinds_.size() < kMostFollowed) owner_kinds_[owner.type()] = {owner.api_version, !owner.ns.empty()};
  const bool may_be_cluster_scoped = path.ns.empty() && !options_.watch_scope(path.ns) &&
                                     !discovery_.find(path.api_version, &Discovery::Resource::name, path.resource);
  may_be_cluster_scoped ? follow_once_discovered(path) : follow(path);
}

void Dependents::follow_once_discovered(const ApiPath& path) {
  if (discovering_.size() >= kMostFollowed || discovering_.contains(path.family())) return;
  discovering_[path.family()] = discovery_.refresh(path.api_version, [this, path](const kube::Response&) {
    follow(path);
    discovering_.erase(path.family());
    on_settled();
  });
}

void Dependents::follow(const ApiPath& path) {
  const auto* resource = discovery_.find(path.api_version, &Discovery::Resource::name, path.resource);
  const std::string* scope = resource && !resource->namespaced ? &path.ns : options_.watch_scope(path.ns);
  if (!scope || net::Loop::current().draining()) return;
  if (followed_.size() >= kMostFollowed && !followed_.contains({path.family(), *scope})) return;
  Followed& followed = followed_[{path.family(), *scope}];
  followed.noted = net::Loop::current().now();
  // Its definition may have come since.
  if (followed.tracker && followed.tracker->void_now() && (!resource || resource->stored)) followed.tracker.reset();
  if (followed.tracker && followed.tracker->not_served() && followed.place.api_version != path.api_version)
    followed.tracker.reset();
  if (followed.tracker) return;
  followed.place = {path.api_version, *scope, path.resource};
  track(followed);
  if (!sweep_.running()) sweep_.start(kUnusedResourceLife);
}

void Dependents::track(Followed& followed) {
  if (wanted_ && !followed.tracker)
    followed.tracker = std::make_unique<Tracker>(api_, discovery_, followed.place, listener_);
}

bool Dependents::settled() const {
  return discovering_.empty() && std::ranges::all_of(followed_, [](const auto& entry) {
           return !entry.second.tracker || entry.second.tracker->settled();
         });
}

void Dependents::await(Waiter& waiter) {
  if (settled()) return waiter.timer_.start({});
  waiters_.push_back(waiter);
  waiter.timer_.start(kPatienceForWatches);
}

void Dependents::on_settled() {
  if (!settled()) return;
  for (Waiter& waiter : waiters_) waiter.timer_.start({});
}

stream::Stream& Dependents::open_stream(const std::optional<Owner>& owner) {
  wanted_ = true;
  for (auto& [key, followed] : followed_) track(followed);
  return net::spawn<Subscriber>(*this, owner);
}

void Dependents::on_change(const Tracker::Change& change) {
  for (Owner owner : change.owners) {
    const auto kind = owner_kinds_.find(owner.type());
    if (kind == owner_kinds_.end()) continue;
    owner.api_version = kind->second.api_version;
    if (!kind->second.namespaced) owner.ns.clear();
    if (toucher_ && change.type != "ADDED" && !change.status_only) toucher_->touch(owner);
    const std::string line = std::format(R"({{"type":"{}","statusOnly":{},"owner":{},"object":{}}})"
                                         "\n",
                                         change.type, change.status_only, owner.json(), change.object.json());
    for (Subscription& subscription : subscriptions_) static_cast<Subscriber&>(subscription).tell(owner, line);
  }
}

void Dependents::drop_idle() {
  const auto is_known = [this](const Owner& owner) { return owner_kinds_.contains(owner.type()); };
  const bool is_crowded = followed_.size() > kMostFollowed / 2;
  // Until somebody listens, what is in use cannot be told from what is not.
  std::erase_if(followed_, [&](const auto& entry) {
    const Followed& followed = entry.second;
    return net::Loop::current().now() - followed.noted > kUnusedResourceLife && followed.tracker &&
           (followed.tracker->void_now() ||
            ((is_crowded || followed.tracker->not_served()) && !followed.tracker->has_object_of(is_known)));
  });
  if (!followed_.empty()) sweep_.start(kUnusedResourceLife);
}

void Dependents::stop() {
  followed_.clear();
  discovering_.clear();
  toucher_.reset();
  on_settled();
}

}  // namespace fairlead::api_proxy
