#include "client/call.h"

#include <algorithm>

#include "net/backlog.h"
#include "net/random.h"

namespace fairlead::client {
namespace {

using stream::Ending;
using stream::Retry;

constexpr size_t kReplayLimit = 32 * 1024;
constexpr size_t kUsualHead = 8 * 1024;
constexpr int kMostAttempts = 5;
constexpr int kMostHops = 8;
constexpr size_t kMostAddresses = 32;
constexpr int kMostConnectTimeouts = 3;
// Interim responses have no flow control, so a client that does not read would let them pile up.
constexpr int kMostInterimRelayed = 64;
constexpr int kMostInterimResponses = 1024;

bool is_idempotent(std::string_view method) {
  return method == "GET" || method == "HEAD" || method == "OPTIONS" || method == "PUT" || method == "DELETE" ||
         method == "TRACE";
}

}  // namespace

void Call::on_request_head(http::Head& head, bool last) {
  request_ = std::move(head);
  bodiless_ = last;
  if (const size_t bytes = request_.footprint(); bytes > kUsualHead) count_head(bytes);
  if (target_) begin();
}

void Call::release(const Backend& target, const Preference& preference) {
  target_ = &target;
  preference_ = preference;
  // Each step of a connection's login, and what follows it, must reach the same pod.
  if (patron_.own_pools && !preference_.hash) preference_.hash = patron_.own_pools->affinity;
  started_ = net::Loop::current().now();
  if (!request_.method.empty()) begin();
}

void Call::on_request_data(std::string_view data) {
  if (back_.linked() && std::max(body_.size() + data.size(), request_.content_length.value_or(0)) > kReplayLimit) {
    give_up_replay();
  }
  if (replayable_) body_.append(data);
  backend().write_data(data);
}

size_t Call::splice_request(net::Socket& source, uint64_t limit) {
  const size_t moved = backend().splice_from(source, limit);
  if (moved > 0) give_up_replay();
  return moved;
}

void Call::on_request_end(http::Head* trailers) {
  ended_ = true;
  if (trailers && back_.linked()) give_up_replay();
  if (trailers && !back_.linked()) trailers_ = std::make_unique<http::Head>(std::move(*trailers));
  backend().write_end(trailers);
}

bool Call::on_hang_up() {
  hung_up_ = true;
  return back_.linked() && backend().pass_hang_up();
}

void Call::give_up_replay() {
  replayable_ = false;
  body_.clear();
}

// A few bytes of HPACK can stand for a head of 200 KiB.
void Call::count_head(size_t bytes) {
  const size_t before = std::exchange(counted_head_, bytes);
  if (bytes != before) net::count_buffered(static_cast<ptrdiff_t>(bytes) - static_cast<ptrdiff_t>(before));
}

// A large head is its sender's doing. A body waits to be let in, or for a connection: until an address is chosen, all
// count as one reader's.
void Call::list_backlogs(std::vector<net::Backlog>& into) {
  const auto drop = [this] {
    if (!retired()) on_client_closed({stream::Reason::connection_lost, net::Backlog::kDropped});
  };
  if (counted_head_ > 0) into.push_back({counted_head_, patron_.address, drop});
  if (!back_.linked() && !body_.empty()) into.push_back({body_.footprint(), destination_.address, drop});
}

void Call::begin() {
  if (request_.authority.empty()) request_.authority = target_->authority;
  const int hops = request_.hops + (target_->untrusted ? 1 : 0);
  if (hops > kMostHops) return close_both({stream::Reason::loop});
  if (hops > 0) request_.add("Fairlead-Hops", std::to_string(hops), http::Known::hops);
  dispatch();
}

void Call::dispatch() {
  if (target_->dns_name.empty()) return choose_among(target_->addresses, target_->addresses.size());
  owner_.resolver().resolve(target_->dns_name, *this);
}

void Call::on_resolved(const net::Resolution& resolution) {
  if (!resolution.addresses.empty()) return choose_among(resolution.addresses, resolution.preferred);
  close_both({stream::Reason::dns_failed, target_->dns_name + ": " + resolution.error});
}

Pool& Call::pool_at(net::Address address) {
  if (address.port == 0) address.port = target_->port;
  const Lane lane = target_->lane_for(request_, bodiless_);
  if (!patron_.own_pools || lane.protocol == Protocol::http2 || !request_.upgrade.empty())
    return owner_.pool_for(address, lane, *target_);
  return owner_.pool_for(address, {Protocol::http1}, *target_, patron_.own_pools.get());
}

size_t Call::first_choice(std::span<const net::Address> addresses) {
  const auto id = [this](net::Address address, uint64_t seed) {
    if (address.port == 0) address.port = target_->port;
    return endpoint_id(address, seed);
  };
  if (preference_.endpoint) {
    const auto found =
        std::ranges::find_if(addresses, [&](const auto& each) { return id(each, 0) == preference_.endpoint; });
    if (found != addresses.end()) return static_cast<size_t>(found - addresses.begin());
  }
  // The highest score wins, so a change of endpoints moves only the keys that it must.
  if (const auto hash = preference_.hash) {
    size_t best = 0;
    uint64_t highest = 0;
    for (size_t i = 0; i < addresses.size(); ++i) {
      if (const uint64_t score = id(addresses[i], *hash); score > highest)
        std::tie(best, highest) = std::pair(i, score);
    }
    return best;
  }
  const size_t next = target_->next_address.fetch_add(1, std::memory_order_relaxed) % addresses.size();
  if (!target_->prefers_fastest) return next;
  const size_t rival = (next + 1 + net::random_bits() % (addresses.size() - 1)) % addresses.size();
  return pool_at(addresses[rival]).latency() < pool_at(addresses[next]).latency() ? rival : next;
}

// Among the preferred first, passing over addresses that failed for this request and, if there is a choice, lately
// for others.
void Call::choose_among(std::span<const net::Address> addresses, size_t preferred) {
  const bool go_on = connect_timeouts_ < kMostConnectTimeouts && unreachable_.size() < kMostAddresses &&
                     may_try_again(unreachable_.size());
  const size_t start = preferred > 1 ? first_choice(addresses.first(preferred)) : 0;
  Pool* chosen = nullptr;
  bool barred = false;
  for (size_t i = 0; go_on && i < addresses.size(); ++i) {
    const net::Address& address = addresses[i < preferred && preferred > 1 ? (start + i) % preferred : i];
    if (target_->untrusted && address.is_host_local()) {
      barred = true;
      continue;
    }
    Pool& pool = pool_at(address);
    if (std::ranges::contains(unreachable_, pool.key().address)) continue;
    if (!chosen || !pool.failed_lately()) chosen = &pool;
    if (!pool.failed_lately()) break;
  }
  if (!chosen) {
    if (last_failure_) return close_both(*last_failure_);
    return close_both(barred ? Ending{stream::Reason::route_closed, "the backend's address is loopback or link-local"}
                             : Ending{stream::Reason::no_endpoints});
  }
  if (!may_use(*chosen)) return close_both({stream::Reason::rate_limited, net::kOverShareOfSockets});
  destination_ = {chosen->key().address, std::nullopt};
  awaited_pool_ = chosen;
  timed_pool_ = target_->prefers_fastest ? chosen : nullptr;
  chosen->acquire(*this);
}

// An idle connection counts too, or whoever keeps each that others have dialled would come to hold them all.
bool Call::may_use(Pool& pool) {
  const size_t shortage = patron_.is_held_to_share ? net::socket_shortage() : 0;
  return shortage == 0 || pool.can_spare(shortage) || socket_claim_.make(patron_.address);
}

bool Call::may_try_again(size_t tries) const {
  const Persistence* limits = target_->persistence.get();
  if (!limits || tries == 0) return true;
  return (limits->most_tries == 0 || tries < limits->most_tries) &&
         (limits->retry_within == net::Duration() || net::Loop::current().now() - started_ < limits->retry_within);
}

bool Call::wants_another_answer(int status) const {
  const Persistence* limits = target_->persistence.get();
  return limits && std::ranges::contains(limits->retried_statuses, status) && replayable_ &&
         is_idempotent(request_.method) && request_.upgrade.empty() && attempts_ < kMostAttempts &&
         unreachable_.size() + 1 < target_->addresses.size() && may_try_again(unreachable_.size() + 1);
}

void Call::on_no_connection(const Ending& ending) {
  awaited_pool_ = nullptr;
  if (ending.reason == stream::Reason::connect_timeout) ++connect_timeouts_;
  unreachable_.push_back(destination_.address);
  last_failure_ = std::make_unique<Ending>(ending);
  if (!target_->dns_name.empty()) owner_.resolver().doubt(target_->dns_name);
  dispatch();
}

void Call::on_connection(PooledConnection& connection) {
  awaited_pool_ = nullptr;
  destination_.version = connection.version();
  const int attempt = ++attempts_;
  stream::Stream::link(back_, connection.open_stream());
  backend().write_head(request_, bodiless_);

  if (body_.size() > kReplayLimit || trailers_) replayable_ = false;
  if (!body_.empty()) backend().write_data(body_.view());
  if (attempt != attempts_) return;  // that write ended this attempt, and the next has been made
  if (!replayable_) body_.clear();
  if (ended_) backend().write_end(trailers_.get());
  if (hung_up_) backend().pass_hang_up();
  client().on_resume();
}

void Call::on_response_head(http::Head& head, bool last) {
  if (timed_pool_ && !head.is_interim()) timed_pool_->note_latency(net::Loop::current().now() - started_);
  if (wants_another_answer(head.status)) {
    unreachable_.push_back(destination_.address);
    back_.close({stream::Reason::cancelled});
    return dispatch();
  }
  give_up_replay();
  if (!head.is_interim()) {
    request_ = {};
    count_head(0);
  } else if (++interim_responses_ > kMostInterimResponses) {
    return close_both({stream::Reason::bad_response, "more than 1024 interim responses"});
  } else if (interim_responses_ > kMostInterimRelayed) {
    return;
  }
  client().write_head(head, last);
}

bool Call::may_retry(Retry retry) const {
  if (!replayable_ || attempts_ >= kMostAttempts || !may_try_again(attempts_)) return false;
  if (retry != Retry::if_idempotent) return retry == Retry::unprocessed;
  // Once only, since the request itself may be what kills backends.
  return attempts_ == 1 && !hung_up_ && is_idempotent(request_.method) && request_.upgrade.empty();
}

void Call::on_backend_closed(const Ending& ending) { may_retry(ending.retry) ? dispatch() : close_both(ending); }

void Call::on_client_closed(const Ending& ending) {
  if (awaited_pool_) awaited_pool_->cancel(*this);
  net::Resolver::Waiter::unlink();
  close_both(ending);
}

}  // namespace fairlead::client
