#include "kube/fetcher.h"

#include "http/escapes.h"
#include "kube/decode.h"
#include "kube/resource.h"
#include "kube/watch.h"

namespace fairlead::kube {
namespace {

constexpr size_t kMostFetches = 16;
constexpr auto kPollInterval = std::chrono::seconds(30);
constexpr std::string_view kWatchVerbs = "list and watch";

}  // namespace

// Fetches begin once the watch has its starting point, so that no change can fall between the two.
class Fetcher::Scope final : Watch::Handler {
 public:
  Scope(Fetcher& owner, const Key& place)
      : owner_(owner),
        ns_(place.ns),
        watch_(owner.cluster_.api,
               {.path = resource_of(owner.kind_).path(ns_),
                .selector =
                    place.name.empty() ? "" : "fieldSelector=metadata.name%3D" + http::escape_component(place.name),
                .names_only = true},
               *this) {}

  bool begun() const { return begun_; }

 private:
  void on_listed() override {
    if (!poll_.running()) fetch_all();
  }
  void on_watching() override {
    owner_.cluster_.report_success(kWatchVerbs, owner_.kind_, ns_);
    if (poll_.running()) fetch_all();
    poll_.stop();
  }
  void on_object(const Node& object, bool) override {
    const Key key{Text(object["metadata"]["namespace"].text), Text(object["metadata"]["name"].text)};
    if (owner_.cluster_.store.wanted(owner_.kind_, key)) owner_.queue_.add(key);
  }
  // A role may allow only certain names to be read.
  void on_failure(const Response& response) override {
    owner_.cluster_.report(kWatchVerbs, owner_.kind_, ns_, response);
    if (Cluster::is_refusal(response) && !poll_.running()) poll();
  }
  void poll() {
    poll_.start(kPollInterval);
    fetch_all();
  }
  void fetch_all() {
    begun_ = true;
    for (const Key& key : owner_.cluster_.store.wanted_keys(owner_.kind_)) {
      if (ns_.empty() || key.ns == ns_) owner_.queue_.add(key);
    }
  }

  Fetcher& owner_;
  Text ns_;
  bool begun_ = false;
  net::Timer poll_{[this] { poll(); }};
  Watch watch_;
};

Fetcher::Fetcher(const Cluster& cluster, Kind kind, std::vector<std::string> namespaces)
    : cluster_(cluster),
      kind_(kind),
      namespaces_(std::move(namespaces)),
      queue_(cluster.api, kMostFetches, [this](const Key& key) { return prepare(key); }) {}

Fetcher::~Fetcher() = default;

void Fetcher::on_demand(const Key& key) {
  demands_.push_back(key);
  review_.start({});
}

void Fetcher::review_demands() {
  Store& store = cluster_.store;
  for (const Key& key : std::exchange(demands_, {})) {
    store.forget_if_released(kind_, key);
    if (!store.wanted(kind_, key)) {
      forbidden_.erase(key);
      continue;
    }
    if (!store.awaited(kind_, key)) continue;  // released, and wanted again
    if (!cluster_.once && is_object_name(key.ns)) {
      const bool outside = !std::ranges::contains(namespaces_, key.ns.view());
      const Key place = namespaces_.empty() ? Key() : Key{key.ns, outside ? key.name : Text()};
      std::unique_ptr<Scope>& scope = scopes_[place];
      if (!scope) scope = std::make_unique<Scope>(*this, place);
      if (!scope->begun()) continue;
    }
    queue_.add(key);
  }
}

std::optional<RequestQueue::Job> Fetcher::prepare(const Key& key) {
  if (!cluster_.store.wanted(kind_, key)) return std::nullopt;
  if (!is_object_name(key.ns) || !is_object_name(key.name)) {
    cluster_.store.settle(kind_, key);
    return std::nullopt;
  }
  return RequestQueue::Job{{resource_of(kind_).path(key)},
                           [this, key](const Response& response) { return on_fetched(key, response); }};
}

bool Fetcher::on_fetched(const Key& key, const Response& response) {
  if (!cluster_.store.wanted(kind_, key)) return true;
  const std::string_view scope = namespaces_.empty() ? std::string_view() : key.ns;
  const Node node = response.ok() ? parse_json(response.body) : Node();
  if (node["metadata"]["name"].text == key.name.view() || response.status == 404) {
    response.ok() ? cluster_.put(decode(kind_, node)) : cluster_.erase(kind_, key);
    forbidden_.erase(key);
    if (forbidden_.empty()) cluster_.report_success("get", kind_, scope);
  } else if (response.status == 429) {
    return false;
  } else {
    // The body of a success is never described: it may be a Secret.
    cluster_.report("get", kind_, scope,
                    response.ok() ? Response{.failure = "it answered with something else"} : response);
    if (response.status != 403 && !cluster_.once) return false;
    forbidden_.insert(key);
    if (!cluster_.once && !retry_forbidden_.running()) retry_forbidden_.start(kPollInterval);
  }
  cluster_.store.settle(kind_, key);
  return true;
}

}  // namespace fairlead::kube
