#include "gateway_api/status_writer.h"

#include <format>

#include "gateway_api/status.h"
#include "http/json_text.h"
#include "kube/resource.h"

namespace fairlead::gateway_api {
namespace {

constexpr std::array kKindsWithStatus{Kind::gateway_class, Kind::gateway,   Kind::backend_tls_policy, Kind::http_route,
                                      Kind::grpc_route,    Kind::tls_route, Kind::tcp_route};
constexpr size_t kMostWritesOfKind = 8;
// Each new route changes its Gateway's count.
constexpr auto kCountDelay = std::chrono::milliseconds(200);
// If another controller writes our entries too, the two overwrite each other no faster than this.
constexpr auto kRewriteDelay = std::chrono::seconds(2);

}  // namespace

StatusWriter::Batch::Batch(StatusWriter& writer, net::Duration its_delay)
    : delay(its_delay), timer([this, &writer] {
        for (const auto& [kind, key] : std::exchange(ids, {})) writer.queues_.at(kind).add(key);
      }) {}

void StatusWriter::Batch::add(const kube::Change& id) {
  ids.insert(id);
  if (!timer.running()) timer.start(delay);
}

StatusWriter::StatusWriter(kube::ApiClient& api, kube::Publisher& publisher, kube::Store& store,
                           const Translator& translator)
    : publisher_(publisher),
      store_(store),
      translator_(translator),
      counts_(*this, kCountDelay),
      rewrites_(*this, kRewriteDelay) {
  for (const Kind kind : kKindsWithStatus) {
    queues_.try_emplace(kind, api, kMostWritesOfKind, [this, kind](const Key& key) { return next_write({kind, key}); });
  }
  publisher_.on_review([this] { review_all(); });
  store_.on_version = [this](const kube::Packed& object) { on_version(object); };
}

StatusWriter::~StatusWriter() {
  publisher_.on_review(nullptr);
  store_.on_version = nullptr;
}

void StatusWriter::review(const kube::Change& id) {
  if (!store_.packed(id.kind, id.key)) {
    superseded_.erase(id);
  } else if (publisher_.leading()) {
    id.kind == Kind::gateway ? counts_.add(id) : queues_.at(id.kind).add(id.key);
  }
}

void StatusWriter::review_all() {
  for (const Kind kind : kKindsWithStatus) {
    for (const kube::Packed* object : store_.all_packed(kind)) review({kind, object->key()});
  }
}

void StatusWriter::on_version(const kube::Packed& object) {
  const kube::Change id{object.kind, object.key()};
  if (superseded_.erase(id) > 0) return review(id);
  if (queues_.contains(id.kind) && publisher_.leading()) rewrites_.add(id);
}

std::optional<kube::RequestQueue::Job> StatusWriter::next_write(const kube::Change& id) {
  const kube::Packed* object = store_.packed(id.kind, id.key);
  if (!object || !object->origin.from_cluster() || !publisher_.leading()) return std::nullopt;
  const std::optional<Text> status = status_due(*object, translator_, publisher_.addresses());
  if (!status) return std::nullopt;
  const std::pair write(object->version, *status);
  if (std::exchange(superseded_[id], write) == write) return std::nullopt;
  const kube::Resource& resource = kube::resource_of(id.kind);
  // The version makes the write fail if it would undo another controller's.
  kube::Request request{resource.path(id.key) + "/status", "PATCH",
                        std::format(R"({{"metadata":{{"resourceVersion":{}}},"status":{}}})",
                                    http::json_string(object->version), kube::status_as_json(id.kind, *status)),
                        "application/merge-patch+json"};
  return kube::RequestQueue::Job{std::move(request), [this, id, &resource](const kube::Response& response) {
                                   if (response.ok() || response.status == 409) return true;
                                   superseded_.erase(id);
                                   return publisher_.is_settled(response,
                                                                std::format("patch {}/status", resource.plural));
                                 }};
}

}  // namespace fairlead::gateway_api
