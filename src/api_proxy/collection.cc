#include "api_proxy/collection.h"

#include <format>

#include "api_proxy/metadata.h"
#include "http/json_text.h"
#include "kube/json_spans.h"
#include "net/diagnostics.h"

namespace fairlead::api_proxy {
namespace {

constexpr auto kPauseIfUnknown = std::chrono::seconds(1);
constexpr auto kPauseIfRefused = std::chrono::seconds(30);

}  // namespace

Collection::Collection(kube::ApiClient& api, Discovery& discovery, ApiPath place, std::function<void()> on_growth)
    : api_(api),
      discovery_(discovery),
      place_(std::move(place)),
      on_growth_(std::move(on_growth)),
      ledger_(api, place_, [this] { rest({}, {}); }) {}

std::optional<Answer> Collection::answer(const ApiPath& path, const Read& read) {
  last_read_ = net::Loop::current().now();
  if (state_ == State::resting && last_read_ >= rests_until_) discover();
  if (state_ != State::watching || !watch_->following() || ledger_.blocks(path.ns, path.name)) return std::nullopt;
  if (!namespaced_ && (!path.ns.empty() || read.fields.tests_namespace())) return std::nullopt;
  std::optional<Answer> found = path.name.empty() ? list(path, read) : get(path, read);
  if (found) found->warnings = warnings_;
  return found;
}

// That an object does not exist is for the API server to say.
std::optional<Answer> Collection::get(const ApiPath& path, const Read& read) const {
  const auto found = objects_.find(StoredObject::key_of(path.ns, path.name));
  if (found == objects_.end()) return std::nullopt;
  const std::string_view json = (*found)->json();
  const std::string_view start = json.starts_with(R"({"metadata":)") ? std::string_view(type_members_) : "{";
  std::string body;
  body.reserve(start.size() + json.size());
  body.append(start).append(json.substr(1)).append("\n");
  return Answer{read.pretty ? kube::indent_json(body) : std::move(body)};
}

Answer Collection::list(const ApiPath& path, const Read& read) const {
  Answer answer{.pretty = read.pretty};
  const std::string prefix = path.ns.empty() ? "" : StoredObject::key_of(path.ns, "");
  for (auto at = objects_.lower_bound(prefix); at != objects_.end() && (*at)->key().starts_with(prefix); ++at) {
    const StoredObject& object = **at;
    if (read.labels.matches(object.labels()) && read.fields.matches(object.ns(), object.name())) {
      answer.objects.push_back(*at);
    }
  }
  std::string envelope = edit_json(envelope_, {.version = version_});
  if (read.pretty) envelope = kube::indent_json(envelope);
  const size_t inside = static_cast<size_t>(kube::json_member(envelope, "items").data() - envelope.data()) + 1;
  answer.before = envelope.substr(0, inside);
  answer.after = (read.pretty && !answer.objects.empty() ? "\n  " : "") + envelope.substr(inside);
  return answer;
}

void Collection::discover() {
  state_ = State::discovering;
  discovering_ = discovery_.refresh(place_.api_version, [this](const kube::Response&) { watch(); });
}

void Collection::watch() {
  const auto* resource = discovery_.find(place_.api_version, &Discovery::Resource::name, place_.resource);
  if (!resource) return rest(kPauseIfUnknown, {});
  if (!resource->stored || (!resource->namespaced && !place_.ns.empty())) return rest(kPauseIfRefused, {});
  namespaced_ = resource->namespaced;
  type_members_ = std::format(R"({{"kind":{},"apiVersion":{},)", http::json_string(resource->kind),
                              http::json_string(place_.api_version));
  state_ = State::watching;
  watch_ = std::make_unique<kube::Watch>(
      api_, kube::Watch::Options{.path = place_.collection_in(place_.ns), .raw = true}, static_cast<Handler&>(*this));
}

void Collection::rest(net::Duration pause, std::string_view why) {
  if (!why.empty()) complain(why);
  state_ = State::resting;
  rests_until_ = net::Loop::current().now() + pause;
  on_listing();
  discovering_.reset();
  drop_watch_.start({});
}

// A watch that has yet to begin will list after this write.
void Collection::enter(Ledger::Id id, const ApiPath& written) {
  const bool in_scope = place_.ns.empty() || written.ns.empty() || place_.ns == written.ns;
  if (state_ == State::watching && in_scope) ledger_.enter(id, written.ns, written.name);
}

void Collection::on_listing() {
  objects_.clear();
  bytes_ = 0;
  note_size();
  ledger_.on_listing();
}

void Collection::on_listed() {
  envelope_ = watch_->envelope();
  warnings_ = watch_->warnings();
  if (kube::json_member(envelope_, "items") != "[]") return rest(kPauseIfRefused, "its lists have an unusual form");
  note_progress();
}

void Collection::on_json(std::string_view json, bool deleted) {
  if (state_ != State::watching) return;
  const StoredObject::Ref object = json.starts_with(type_members_)
                                       ? StoredObject::make(std::string("{").append(json.substr(type_members_.size())))
                                       : StoredObject::make(json);
  auto at = objects_.lower_bound(object);
  if (at != objects_.end() && (*at)->key() == object->key()) {
    bytes_ -= (*at)->footprint();
    at = objects_.erase(at);
  }
  if (deleted) {
    ledger_.on_deleted(json_metadata(json).uid);
  } else {
    objects_.insert(at, object);
    bytes_ += object->footprint();
  }
  note_size();
  if (!watch_->version().empty()) note_progress();
  on_growth_();
}

void Collection::note_size() {
  gauges_.bytes.set(static_cast<int64_t>(bytes_));
  gauges_.objects.set(std::ssize(objects_));
}

void Collection::note_progress() {
  version_ = watch_->version();
  const uint64_t position = version_number(version_);
  position == 0 ? rest(kPauseIfRefused, "its versions are not numbers") : ledger_.on_progress(position);
}

void Collection::on_watching() {
  if (state_ == State::watching && std::exchange(complained_, false)) {
    net::say("caching " + place_.collection_in(place_.ns) + " again");
  }
}

void Collection::on_failure(const kube::Response& response) {
  if (response.status == 404) return rest(kPauseIfUnknown, {});
  const bool lasting = response.status == 403 || response.status == 405;
  lasting ? rest(kPauseIfRefused, response.describe()) : complain(response.describe());
}

void Collection::complain(std::string_view why) {
  if (std::exchange(complained_, true)) return;
  net::say(std::format("reads of {} are forwarded, not cached: {}", place_.collection_in(place_.ns), why));
}

}  // namespace fairlead::api_proxy
