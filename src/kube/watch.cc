#include "kube/watch.h"

#include <format>

#include "http/escapes.h"
#include "http/json_text.h"
#include "kube/json_spans.h"
#include "net/ascii.h"
#include "net/diagnostics.h"
#include "net/number.h"

namespace fairlead::kube {
namespace {

constexpr auto kHealthyWatch = std::chrono::seconds(1);
constexpr int kMostQuietSetbacks = 5;
constexpr std::string_view kNames = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
constexpr std::string_view kNameList =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

Response unreadable() { return {.failure = "its answer is not the JSON of a Kubernetes API server"}; }

// Our version or our page is too old; or too new, as after a restore from backup.
bool has_expired(const Response& response) {
  return response.status == 410 || response.body.contains("ResourceVersionTooLarge");
}

// One tenant's object must not hold up its whole kind. Of one that is beyond our bounds only the name is kept, so it
// counts as empty.
Node read_object(std::string_view json, std::string_view path) {
  if (Node object = parse_json(json); !object.is_null()) return object;
  const std::string_view metadata = json_member(json, "metadata");
  if (json_member(metadata, "name").empty()) return {};
  std::string outline;
  for (const std::string_view name : {"name", "namespace", "resourceVersion"}) {
    outline = with_json_member(outline, name, http::json_string(json_text(json_member(metadata, name))));
  }
  net::say(std::format("cluster: an object of {} is too deep or has too many values, and counts as empty: {}", path,
                       outline));
  return parse_json(with_json_member("", "metadata", outline));
}

}  // namespace

Watch::Watch(ApiClient& api, Options options, Handler& handler)
    : api_(api), options_(std::move(options)), handler_(handler) {
  set_health(Health::starting);
  next_request_.start({});
}

void Watch::set_health(Health health) {
  for (const Health each : {Health::starting, Health::healthy, Health::failing}) health_[each].set(each == health);
}

void Watch::request() {
  const bool watching = !version_.empty();
  Request request{options_.path + '?' + options_.selector + (options_.selector.empty() ? "" : "&")};
  if (watching) {
    const auto duration = std::chrono::ceil<std::chrono::seconds>(jittered(options_.period));
    request.target += std::format("watch=true&allowWatchBookmarks=true&timeoutSeconds={}&resourceVersion={}",
                                  duration.count(), http::escape_component(version_));
    request.patience = duration + options_.period / 4;
  } else {
    request.target += options_.names_only ? "limit=1" : "limit=500";
    request.patience = std::chrono::seconds(70);  // the server's own limit is 60
    if (next_page_.empty()) {
      handler_.on_listing();
    } else {
      request.target += "&continue=" + http::escape_component(next_page_);
    }
  }
  if (options_.names_only) request.accept = watching ? kNames : kNameList;
  splitter_ = JsonSplitter(watching ? JsonSplitter::Of::events : JsonSplitter::Of::items);
  answered_.reset();
  error_ = unreadable();
  ticket_ = api_.send(
      std::move(request),
      [this, watching](const Response& response) { watching ? on_watch_ended(response) : on_page(response); },
      [this](std::string_view data) { on_data(data); });
}

void Watch::on_data(std::string_view data) {
  const bool watching = !version_.empty();
  if (!answered_) {
    answered_ = net::Loop::current().now();
    following_ = watching;
    if (watching) {
      set_health(Health::healthy);
      handler_.on_watching();
    }
  }
  bool taken = true;
  if (splitter_.feed(data,
                     [&](std::string_view json) { return taken = watching ? on_event(json) : hand_over(json, false); }))
    return;
  if (taken) error_ = {.failure = "its answer has an object of more than 32 MiB"};
  ticket_.reset();
  on_failure(error_);
}

bool Watch::hand_over(std::string_view json, bool deleted) {
  if (options_.raw) {
    handler_.on_json(json, deleted);
    return true;
  }
  const Node object = read_object(json, options_.path);
  if (object.is_null()) return false;
  if (following_ || !options_.names_only) handler_.on_object(object, deleted);
  return true;
}

bool Watch::on_event(std::string_view json) {
  const std::string type = json_text(json_member(json, "type"));
  const std::string_view object = json_member(json, "object");
  if (type == "ERROR") {
    const Node status = parse_json(object);
    error_ = {net::parse_number<uint16_t>(status["code"].text).value_or(500), std::string(json)};
    error_.retry_after =
        std::chrono::seconds(net::parse_number<uint16_t>(status["details"]["retryAfterSeconds"].text).value_or(0));
    return false;
  }
  // After an event that cannot be read, the version is empty, and so all is listed again.
  version_ = json_text(json_member(json_member(object, "metadata"), "resourceVersion"));
  if (!version_.empty() && type == "BOOKMARK") {
    handler_.on_bookmark();
  } else if (!version_.empty() && !hand_over(object, type == "DELETED")) {
    version_.clear();
  }
  return !version_.empty();
}

void Watch::on_page(const Response& response) {
  if (!response.ok()) return on_failure(response);
  const Node list = parse_json(splitter_.envelope());
  const Node& metadata = list["metadata"];
  if (metadata["resourceVersion"].text.empty()) return on_failure(unreadable());
  next_page_ = options_.names_only ? "" : metadata["continue"].text;
  if (next_page_.empty()) {
    version_ = metadata["resourceVersion"].text;
    warnings_ = response.warnings;
    handler_.on_listed();
    if (options_.once) return;
  }
  request();
}

// However a watch that had begun ends, it is the next request that shows whether anything is wrong.
void Watch::on_watch_ended(const Response& response) {
  following_ = false;
  if (!answered_) return on_failure(response);
  next_request_.start(forgive_if_healthy() ? net::Duration() : backoff_.next());
}

// Only a watch that lasts proves that the trouble is over; one that ends at once must not make us spin.
bool Watch::forgive_if_healthy() {
  if (version_.empty() || !answered_ || net::Loop::current().now() - *answered_ < kHealthyWatch) return false;
  backoff_.reset();
  setbacks_ = 0;
  return true;
}

void Watch::on_failure(const Response& response) {
  following_ = false;
  forgive_if_healthy();
  const bool expired = has_expired(response);
  if (expired) {
    version_.clear();
    next_page_.clear();
  }
  // These pass by themselves, so they are worth a word only if they go on.
  const bool routine = (expired || response.status == 429) && ++setbacks_ <= kMostQuietSetbacks;
  failures_.add();
  if (!routine) {
    set_health(Health::failing);
    handler_.on_failure(response);
  }
  if (routine || !options_.once) next_request_.start(backoff_.next(response.retry_after));
}

}  // namespace fairlead::kube
