#include "api_proxy/cache.h"

#include <format>

#include "api_proxy/metadata.h"

namespace fairlead::api_proxy {
namespace {

constexpr size_t kMostCollections = 1024;
// Long enough that kinds which do not fit together are not listed in turn all the time.
constexpr auto kPauseIfTooLarge = std::chrono::minutes(5);

Evidence evidence_in(const Cache::Write& write, const Metadata& answer) {
  const ApiPath& path = write.path;
  if (write.status == 409 && write.method == "POST" && path.name.empty()) return {.nothing_written = true};
  if (write.status / 100 != 2 || (!path.subresource.empty() && path.subresource != "status")) return {};
  // A Table has a version, but does not say whether its object is being deleted.
  if (answer.name.empty() && !answer.is_status) return {};
  // Such an answer's version may be from before the deletion, as when an update removes the last finalizer.
  if (write.method == "DELETE" || answer.deleting) return {.deleted_uid = path.name.empty() ? "" : answer.uid};
  return {.name = answer.name, .version = version_number(answer.version)};
}

}  // namespace

// IPAddresses change as part of a write to a Service, and quotas as part of a write to anything.
bool Cache::covers(const ApiPath& path) const {
  if (options_.no_cache || stopped_ || !options_.watch_scope(path.ns)) return false;
  const std::string family = path.family();
  return (family != "secrets" || options_.cache_secrets) && family != "ipaddresses.networking.k8s.io" &&
         family != "resourcequotas";
}

std::optional<Answer> Cache::answer(const ApiPath& path, const Read& read) {
  const std::string* scope = options_.watch_scope(path.ns);
  Collections::key_type key{path.family(), path.api_version, *scope};
  auto found = collections_.find(key);
  if (found == collections_.end()) {
    if (collections_.size() >= kMostCollections) return std::nullopt;
    const ApiPath place{path.api_version, *scope, path.resource};
    found = collections_.try_emplace(std::move(key), api_, discovery_, place, [this] { keep_within_budget(); }).first;
    if (!sweep_.running()) sweep_.start(options_.cache_idle / 4);
  }
  return found->second.answer(path, read);
}

bool Cache::for_family(const std::string& family, const std::function<void(Collection&)>& visit) {
  bool any = false;
  for (auto at = collections_.lower_bound({family, "", ""});
       at != collections_.end() && std::get<0>(at->first) == family; ++at) {
    visit(at->second);
    any = true;
  }
  return any;
}

std::optional<Cache::Write> Cache::enter(const ApiPath& path, std::string_view method, int status) {
  // A refusal wrote nothing, unless it cut the deletion of a collection short. But a conflict, or the absence of an
  // object that we hold, shows that we may be behind, and the caller is about to read again.
  const bool refused = status / 100 == 4 && !(method == "DELETE" && path.name.empty());
  if (!refused) enter_side_effects(path, method);
  const Ledger::Id id = ++next_id_;
  const bool followed = for_family(path.family(), [&](Collection& collection) {
    if (!refused || status == 409 || (status == 404 && collection.holds(path))) collection.enter(id, path);
  });
  return followed ? std::optional(Write{id, path, std::string(method), status}) : std::nullopt;
}

// What the API server changes in other resources before it answers.
void Cache::enter_side_effects(const ApiPath& path, std::string_view method) {
  const auto doubt = [&](const ApiPath& other) {
    if (const auto write = enter(other, method, 0)) explain(*write, {}, {});
  };
  const std::string family = path.family();
  if (family == "bindings") doubt({"v1", path.ns, "pods"});
  if (family == "services" && method == "DELETE") doubt({"v1", path.ns, "endpoints", path.name});
  if (family == "pods" && path.subresource == "eviction") doubt({"policy/v1", path.ns, "poddisruptionbudgets"});
  if (family == "customresourcedefinitions.apiextensions.k8s.io") {
    for (auto& [key, collection] : collections_) {
      if (path.name.empty() ? method == "DELETE" : std::get<0>(key) == path.name) collection.rest({}, {});
    }
  }
}

void Cache::explain(const Write& write, std::string_view content_type, std::string_view body) {
  const Format format = format_of(content_type);
  const Evidence evidence = evidence_in(write, format == Format::json       ? json_metadata(body)
                                               : format == Format::protobuf ? protobuf_metadata(body)
                                                                            : Metadata());
  for_family(write.path.family(), [&](Collection& collection) { collection.explain(write.id, evidence); });
}

// The largest goes, so that one huge kind does not push out many small ones.
void Cache::keep_within_budget() {
  size_t total = 0;
  Collection* largest = nullptr;
  for (auto& [key, collection] : collections_) {
    total += collection.bytes();
    if (!largest || collection.bytes() > largest->bytes()) largest = &collection;
  }
  if (!largest || total <= size_t{options_.cache_mib} << 20) return;
  largest->rest(kPauseIfTooLarge, std::format("it does not fit in --cache-size {}", options_.cache_mib));
}

void Cache::drop_idle() {
  const net::Time limit = net::Loop::current().now() - options_.cache_idle;
  std::erase_if(collections_, [limit](const auto& entry) { return entry.second.last_read() < limit; });
  if (!collections_.empty()) sweep_.start(options_.cache_idle / 4);
}

void Cache::stop() {
  stopped_ = true;
  collections_.clear();
}

}  // namespace fairlead::api_proxy
