#include "tunnel/authority.h"

#include <uv.h>

#include <format>
#include <stdexcept>

#include "http/json_text.h"
#include "kube/resource.h"
#include "net/ascii.h"
#include "net/joined.h"
#include "tunnel/pod_finder.h"

namespace fairlead::tunnel {
namespace {

constexpr size_t kMostHearings = 4096;
constexpr size_t kMostHearingsForAddress = 512;
constexpr size_t kMostListings = 16;
constexpr size_t kMostListingsForUser = 4;
// Outlasts two lost SYNs, which TCP repeats after 1 s and 3 s.
constexpr auto kDirectPatience = std::chrono::milliseconds(3500);

// SkyPilot's client sends no token without this prefix.
std::string_view without_sky_prefix(std::string_view token) { return token.substr(token.starts_with("sky_") ? 4 : 0); }

std::shared_ptr<const client::Backend> pod_backend(net::Address address, uint16_t port) {
  static const auto persistence = std::make_shared<client::Persistence>(client::Persistence{kDirectPatience});
  auto backend = std::make_shared<client::Backend>();
  address.port = port;
  backend->addresses = {address};
  backend->untrusted = true;
  backend->persistence = persistence;
  return backend;
}

bool is_this_machine(std::string_view ip) {
  uv_interface_address_t* interfaces = nullptr;
  int count = 0;
  if (uv_interface_addresses(&interfaces, &count) != 0) return false;
  const bool found = std::any_of(interfaces, interfaces + count, [wanted = net::Address::parse_ip(ip)](auto& each) {
    const auto& [v4, v6] = std::tie(each.address.address4, each.address.address6);
    return wanted == (v4.sin_family == AF_INET ? net::Address::from_v4(&v4.sin_addr, 0)
                                               : net::Address::from_v6(&v6.sin6_addr, 0));
  });
  uv_free_interface_addresses(interfaces, count);
  return found;
}

}  // namespace

Authority::Authority(const Options& options) : options_(options) {
  for (std::string_view target : options.targets) {
    const std::string whole(target);
    const std::string name = net::to_lower(net::take_until(target, '='));
    auto backend = std::make_shared<client::Backend>();
    if (!kube::is_object_name(name) || !net::split_host_port(target).value_or(net::HostPort{}).port ||
        !backend->aim_at(target, nullptr)) {
      throw std::invalid_argument(
          std::format("--target '{}' must be NAME=HOST:PORT, such as build=10.0.0.7:22", whole));
    }
    if (!fixed_.emplace(name, backend).second) throw std::invalid_argument("--target names " + name + " twice");
  }
  if (!fixed_.empty() && options.token_file.empty()) {
    throw std::invalid_argument("--target needs --token-file, since fixed targets are open to its users alone");
  }
  if (!options.token_file.empty()) tokens_.emplace(options.token_file);
  if (options.to_pods) cluster_.emplace(kube::load_config(options.kubeconfig, options.context));
}

Authority::Interest Authority::ask(Petition petition, std::function<void(Verdict&)> on_verdict) {
  auto interest = std::make_shared<std::function<void(Verdict&)>>(std::move(on_verdict));
  const Reply reply = [&asker = net::Loop::current(), weak = std::weak_ptr(interest)](Verdict verdict) {
    asker.post([weak, verdict = std::move(verdict)]() mutable {
      if (const Interest callback = weak.lock()) (*callback)(verdict);
    });
  };
  loop_.post([this, petition = std::move(petition), reply]() mutable { begin(std::move(petition), reply); });
  return interest;
}

void Authority::begin(Petition petition, Reply reply) {
  petition.client = petition.client.holder();
  const auto waiting = waiting_from_.find(petition.client);
  const bool crowded = hearings_.size() >= kMostHearings ||
                       (waiting != waiting_from_.end() && waiting->second >= kMostHearingsForAddress);
  if (crowded && petition.kind != Petition::Kind::review) {
    return reply({Refusal{503, "too many logins are under way; try again"}, {}, {}});
  }
  const uint64_t id = next_hearing_++;
  hearings_.emplace(id, hear(id, std::move(petition), std::move(reply))).first->second.start();
}

Task<bool> Authority::hear(uint64_t id, Petition petition, Reply reply) {
  using Kind = Petition::Kind;
  ++waiting_from_[petition.client];
  Verdict verdict;
  try {
    if (petition.kind == Kind::review) {
      verdict.grant = co_await review(petition.held);
    } else {
      verdict.grant.user = co_await authenticate(petition.token, petition.client);
    }
    if (petition.kind == Kind::open) verdict.grant = co_await locate(verdict.grant.user, petition.wish);
    if (petition.kind == Kind::list) verdict.list = co_await list(verdict.grant.user, petition.wish.ns);
  } catch (const Refusal& refusal) {
    verdict.refusal = refusal;
  } catch (const std::exception& error) {
    verdict.refusal = Refusal{500, "the gateway failed; its log says why", error.what()};
  }
  if (--waiting_from_[petition.client] == 0) waiting_from_.erase(petition.client);
  reply(std::move(verdict));
  concluded_.push_back(id);
  sweep_.start({});
  co_return true;
}

Task<Identity> Authority::authenticate(std::string token, net::Address client) {
  const std::string digest = token_digest(token);
  if (!limiter_.may_try(client, digest, loop_.now())) {
    throw Refusal{429, "too many logins from this address have failed; wait a minute and try again"};
  }
  const std::string plain(without_sky_prefix(token));
  const Identity* listed = in_token_file(digest);
  if (!listed) listed = in_token_file(token_digest(plain));
  std::optional<Identity> user;
  std::optional<LoginLimiter::Suspicion> suspicion;
  if (listed) {
    user = *listed;
  } else if (cluster_ && !plain.empty()) {
    if (tokens_) suspicion.emplace(limiter_, client, digest, loop_.now());
    user = co_await cluster_->review_token(plain);
  }
  if (!user) {
    if (!suspicion || !suspicion->is_charged()) limiter_.note_failure(client, digest, loop_.now());
    throw Refusal{401, "the token is wrong or has expired; run `fairlead login` with a new one"};
  }
  if (suspicion) suspicion->lift();
  limiter_.note_success(client, digest);
  co_return std::move(*user);
}

Task<Grant> Authority::locate(Identity user, Wish wish) {
  Grant grant{user};
  const auto fixed = fixed_.find(net::to_lower(wish.target));
  if (fixed != fixed_.end() && !user.file_entry.empty()) {
    grant.name = fixed->first;
    grant.direct = fixed->second;
    grant.port = fixed->second->port;
    co_return grant;
  }
  if (!cluster_)
    throw Refusal{404, std::format("there is no target {}; `fairlead targets` lists what there is", wish.target)};
  PodFinder finder(*cluster_, options_.namespaces, user);
  const PodFinder::Found found = co_await finder.find(wish);
  grant.ns = found.pod.ns;
  grant.name = found.pod.name;
  grant.port = found.port;
  // Elsewhere, a pod's address may be another machine's, which the user has no right to reach.
  const bool among_pods = cluster_->is_around_us() || options_.dial_pods || is_this_machine(found.pod.node_address);
  if (found.pod.address && among_pods && !options_.port_forward_only)
    grant.direct = pod_backend(*found.pod.address, found.port);
  grant.api = cluster_->access();
  co_return grant;
}

Task<Grant> Authority::review(Grant grant) {
  if (!grant.user.file_entry.empty()) {
    const Identity* now = in_token_file(grant.user.file_entry);
    if (!now || now->name != grant.user.name) throw Refusal{403, "your token has been withdrawn"};
    grant.user = *now;
  }
  if (!cluster_ || grant.ns.empty()) co_return grant;
  if (!co_await cluster_->may_reach(grant.user, grant.ns, grant.name))
    throw Refusal{403, std::format("{} has lost the right to reach {}", grant.user.name, grant.place())};
  co_return grant;
}

Task<std::string> Authority::list(Identity user, std::string ns) {
  std::vector<std::string> items;
  const auto add = [&items](std::string_view kind, std::string_view place, std::string_view name) {
    items.push_back(std::format(R"({{"kind":"{}","namespace":{},"name":{}}})", kind, http::json_string(place),
                                http::json_string(name)));
  };
  if (!user.file_entry.empty()) {
    for (const auto& target : fixed_) add("fixed", "", target.first);
  }
  if (cluster_) {
    // Each holds every pod, even for a user who may reach none.
    if (listing_for_.size() >= kMostListings || listing_for_.count(user.name) >= kMostListingsForUser) {
      throw Refusal{503, "too many lists of targets are being made; try again"};
    }
    const auto forget = [this, place = listing_for_.insert(user.name)](void*) { listing_for_.erase(place); };
    const std::unique_ptr<void, decltype(forget)> listing(this, forget);
    PodFinder finder(*cluster_, options_.namespaces, user);
    const std::vector<Pod> pods = co_await finder.reachable(ns);
    for (const Pod& pod : pods) {
      const std::string& cluster = pod.skypilot_name.empty() ? pod.name_on_cloud : pod.skypilot_name;
      if (pod.skypilot_head && !cluster.empty()) add("skypilot", pod.ns, cluster);
      add("pod", pod.ns, pod.name);
    }
  }
  co_return std::format("{{\"targets\":[{}]}}\n", net::joined(items, ","));
}

}  // namespace fairlead::tunnel
