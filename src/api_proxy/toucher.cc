#include "api_proxy/toucher.h"

#include <format>

#include "api_proxy/api_path.h"
#include "api_proxy/metadata.h"
#include "kube/timestamp.h"
#include "net/diagnostics.h"

namespace fairlead::api_proxy {

void Toucher::touch(const Owner& owner) {
  const std::string key = owner.type() + ' ' + owner.key();
  if (!turns_.insert_or_assign(key, Turn{owner, true}).second) return;
  schedule_.emplace(net::Loop::current().now(), key);
  next_.start({});
}

void Toucher::run() {
  const net::Time now = net::Loop::current().now();
  while (!ticket_ && !schedule_.empty()) {
    if (schedule_.begin()->first > now) return next_.start(schedule_.begin()->first - now);
    const std::string key = std::move(schedule_.extract(schedule_.begin()).mapped());
    if (Turn& turn = turns_.at(key); std::exchange(turn.wanted, false)) {
      schedule_.emplace(now + interval_, key);
      stamp(turn.owner, false);
    } else {
      turns_.erase(key);
    }
  }
}

void Toucher::stamp(const Owner& owner, bool discovered) {
  const auto* resource = discovery_.find(owner.api_version, &Discovery::Resource::kind, owner.kind);
  if (!resource) {
    ticket_ = discovery_.refresh(owner.api_version, [=, this](const kube::Response& response) {
      response.ok() && !discovered ? stamp(owner, true) : on_stamped(owner, response);
    });
    return;
  }
  // With the uid, a later object of the same name is left alone.
  const std::string patch =
      std::format(R"({{"metadata":{{"annotations":{{"{}":"{}"}}}}}})", kTouchedAnnotation, kube::timestamp_now());
  ticket_ = api_.send({ApiPath{owner.api_version, owner.ns, resource->name, owner.name}.object(), "PATCH",
                       edit_json(patch, {.uid = owner.uid}), "application/merge-patch+json"},
                      [=, this](const kube::Response& response) { on_stamped(owner, response); });
}

void Toucher::on_stamped(const Owner& owner, const kube::Response& response) {
  const int status = response.status;
  const bool gone = status == 404 || status == 409 || status == 422;
  if (response.ok()) {
    complained_ = false;
  } else if (!gone && !std::exchange(complained_, true)) {
    net::say(std::format("cannot touch {} {}: {}", owner.type(), owner.key(), response.describe()));
  }
  if (status == 0 || status == 429 || status >= 500) touch(owner);
  next_.start({});
  ticket_.reset();
}

}  // namespace fairlead::api_proxy
