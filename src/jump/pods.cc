#include "jump/pods.h"

#include <format>

#include "http/escapes.h"
#include "kube/resource.h"
#include "net/ascii.h"
#include "net/diagnostics.h"
#include "net/number.h"

namespace fairlead::jump {
namespace {

Pods::Destination refused(std::string reason) { return {.refusal = std::move(reason)}; }

}  // namespace

Pods::Pods(kube::ApiClient& api, const Options& options, std::function<void()> on_change)
    : api_(api),
      options_(options),
      query_{kube::Resource{"", "pods"}.path(options.ns), "labelSelector=" + http::escape_component(options.selector)},
      on_change_(std::move(on_change)) {
  // A watch that has fallen silent is given up within twice its period.
  query_.period = std::clamp<net::Duration>(options.pods_stale_after / 2, std::chrono::seconds(1), query_.period);
  follow();
}

void Pods::follow() { watch_.emplace(api_, query_, static_cast<Handler&>(*this)); }

Pods::Pod Pods::read_pod(const kube::Node& object) {
  Pod pod;
  const kube::Node& status = object["status"];
  for (const kube::Node& each : status["podIPs"].children) {
    if (const auto address = net::Address::parse_ip(each["ip"].text)) pod.addresses.push_back(*address);
  }
  if (!object["metadata"]["deletionTimestamp"].is_null()) {
    pod.state = "Terminating";  // its address may pass to another pod before we hear of it
  } else if (status["phase"].text != "Running") {
    pod.state = status["phase"].text.empty() ? "Pending" : status["phase"].text;
  } else if (pod.addresses.empty()) {
    pod.state = "without an address";
  }
  if (object["spec"]["hostNetwork"].is_true()) {
    std::vector<uint16_t>& ports = pod.only_ports.emplace();
    for (const kube::Node& container : object["spec"]["containers"].children) {
      for (const kube::Node& port : container["ports"].children) {
        const auto number = net::parse_number<uint16_t>(port["containerPort"].text);
        if (number && port["protocol"].text == "TCP") ports.push_back(*number);
      }
    }
  }
  return pod;
}

Pods::Destination Pods::Pod::reach(const std::string& name, net::Address address) const {
  if (!state.empty()) return refused(std::format("pod {} is {}, not running", name, state));
  if (only_ports && !std::ranges::contains(*only_ports, address.port)) {
    return refused(std::format("pod {} shares its node's network, and does not declare port {}", name, address.port));
  }
  return {name, address};
}

bool Pods::known() const {
  return !lost_contact_ || (listed_ && net::Loop::current().now() - *lost_contact_ <= options_.pods_stale_after);
}

Pods::Destination Pods::find(std::string_view host, uint16_t port) const {
  if (!known()) return refused("the jump host cannot list pods at present; its log says why");
  Destination found = refused(std::format("{} is not the name or address of a pod in namespace {} that matches {}",
                                          net::shortened(host, 253), options_.ns, options_.selector));
  if (const auto address = net::Address::parse_ip(host)) {
    // Pods that have ended, and those on a node's network, share addresses with others.
    for (const auto& [name, pod] : pods_) {
      if (!std::ranges::contains(pod.addresses, *address)) continue;
      found = pod.reach(name, {address->ip, port});
      if (found.refusal.empty()) break;
    }
  } else if (const auto named = pods_.find(net::to_lower(host)); named != pods_.end()) {
    const auto& [name, pod] = *named;
    found = pod.reach(name, {pod.addresses.empty() ? net::Address().ip : pod.addresses.front().ip, port});
  }
  return found;
}

kube::ApiClient::Ticket Pods::confirm_empty(std::function<void(const std::string&)> on_answer) {
  const auto judge = [this, on_answer = std::move(on_answer)](const kube::Response& response) {
    if (!response.ok()) return on_answer("cannot list pods: " + response.describe());
    const kube::Node list = kube::parse_json(response.body);
    const kube::Node& metadata = list["metadata"];
    if (metadata["resourceVersion"].text.empty()) return on_answer("the list of pods cannot be read");
    const bool any = !metadata["continue"].text.empty() ||
                     std::ranges::any_of(list["items"].children, [this](const kube::Node& pod) {
                       return pod["metadata"]["name"].text != options_.own_name;
                     });
    if (any) follow();  // the watch has missed it
    on_answer(any ? "a pod matches after all" : "");
  };
  return api_.send({std::format("{}?{}&limit=500", query_.path, query_.selector)}, judge);
}

void Pods::on_listing() {
  retry_.stop();
  listing_.emplace();
}

void Pods::on_listed() {
  if (listing_) pods_ = std::move(*listing_);
  listing_.reset();
  listed_ = true;
  lost_contact_.reset();
  on_change_();
}

void Pods::on_object(const kube::Node& object, bool deleted) {
  const std::string& name = object["metadata"]["name"].text;
  if (name == options_.own_name) return;
  ByName& pods = listing_ ? *listing_ : pods_;
  if (deleted) {
    pods.erase(name);
  } else {
    pods[name] = read_pod(object);
  }
  if (!listing_) on_change_();
}

void Pods::on_watching() {
  retry_.stop();
  lost_contact_.reset();
  if (!std::exchange(trouble_, {}).empty()) net::say("following the pods again");
  on_change_();
}

void Pods::on_failure(const kube::Response& response) {
  const bool first = trouble_.empty();
  trouble_ = std::format("cannot list and watch the pods in namespace {} that match {}: {}; trying again", options_.ns,
                         options_.selector, response.describe());
  if (first) net::say(trouble_);
  if (!lost_contact_) lost_contact_ = net::Loop::current().now();
  // The watch tries again by itself, but its waits may grow longer than we are allowed.
  if (!retry_.running()) retry_.start(std::max(options_.pods_stale_after, response.retry_after));
  on_change_();
}

}  // namespace fairlead::jump
