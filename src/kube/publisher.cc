#include "kube/publisher.h"

#include <boost/algorithm/hex.hpp>
#include <format>

#include "http/json_text.h"
#include "kube/decode.h"
#include "kube/election.h"
#include "kube/request_queue.h"
#include "kube/resource.h"
#include "kube/timestamp.h"
#include "net/diagnostics.h"
#include "net/digest.h"
#include "net/joined.h"

namespace fairlead::kube {
namespace {

using http::json_string;
using Job = RequestQueue::Job;

constexpr size_t kMostWrites = 4;
// If another controller also claims an Ingress, the two overwrite each other no faster than this.
constexpr auto kRewriteDelay = std::chrono::seconds(2);
// The API server forgets an Event after an hour, and refuses a repeat until then.
constexpr auto kRetellInterval = std::chrono::minutes(15);

std::vector<std::string> split_addresses(std::string_view list) {
  std::vector<std::string> addresses;
  while (!list.empty()) {
    const std::string_view address = net::trim(net::take_until(list, ','));
    if (!address.empty()) addresses.emplace_back(address);
  }
  return addresses;
}

Key lease_named(std::string_view id, const std::string& own_namespace) {
  const std::string_view ns = id.contains('/') ? net::take_until(id, '/') : own_namespace;
  if (!is_object_name(ns) || !is_object_name(id)) {
    throw std::invalid_argument(
        "--election-id must be a name or namespace/name, of lower-case letters, digits, - and .");
  }
  return {Text(ns), Text(id)};
}

// The version makes the write fail if the Ingress has changed since, perhaps to another controller's.
Request status_request(const Ingress& ingress, const Text& addresses) {
  std::vector<std::string> entries = split_addresses(addresses);
  for (std::string& entry : entries)
    entry = std::format(R"({{"{}":{}}})", net::Address::parse_ip(entry) ? "ip" : "hostname", json_string(entry));
  return {resource_of(Kind::ingress).path(ingress.key()) + "/status", "PATCH",
          std::format(R"({{"metadata":{{"resourceVersion":"{}"}},"status":{{"loadBalancer":{{"ingress":[{}]}}}}}})",
                      ingress.version, net::joined(entries, ",")),
          "application/merge-patch+json"};
}

// The name follows from the content, so the server refuses a repeat by a later leader.
Request event_request(const Ingress& ingress, const Warning& warning) {
  const std::string hash = net::digest("SHA256", ingress.uid.str() + warning.reason + warning.message).substr(0, 8);
  std::string name = ingress.name.str().substr(0, 200);
  name.erase(name.find_last_not_of(".-") + 1) += '.';
  name += boost::algorithm::hex_lower(hash);
  return {
      Resource{"", "events"}.path(ingress.ns), "POST",
      std::format(R"({{"apiVersion":"v1","kind":"Event","metadata":{{"name":{0}}},"involvedObject":{{)"
                  R"("apiVersion":"networking.k8s.io/v1","kind":"Ingress","namespace":{1},"name":{2},"uid":{3}}},)"
                  R"("type":"Warning","reason":{4},"message":{5},"source":{{"component":"fairlead"}},)"
                  R"("firstTimestamp":"{6}","lastTimestamp":"{6}","count":1}})",
                  json_string(name), json_string(ingress.ns), json_string(ingress.name), json_string(ingress.uid),
                  json_string(warning.reason), json_string(net::shortened(warning.message, 1000)), timestamp_now())};
}

}  // namespace

class Publisher::Writer {
 public:
  Writer(ApiClient& api, Store& store, const std::string& election_id, std::function<bool(const Ingress&)> is_ours)
      : store_(store),
        is_ours_(std::move(is_ours)),
        statuses_(api, kMostWrites, [this](const Key& key) { return next_status(key); }),
        events_(api, kMostWrites, [this](const Key& key) { return next_event(key); }),
        election_(api, lease_named(election_id, api.config().ns), log_, [this] { review_every_kind(); }) {
    store_.on_published = [this](const Ingress& ingress) {
      if (status_due(ingress)) review_later();
    };
    retell_.start(kRetellInterval);
  }
  ~Writer() { store_.on_published = nullptr; }

  void resign(std::function<void()> done) { election_.resign(std::move(done)); }

  void set_addresses(const std::vector<std::string>& addresses) {
    // The API server takes names only in lower case, and with no final dot.
    std::vector<std::string> each = split_addresses(net::to_lower(net::joined(addresses, ",")));
    for (std::string& address : each) address.erase(address.find_last_not_of('.') + 1);
    const Text joined = join_addresses(std::move(each));
    if (std::exchange(addresses_, joined) != joined) review_every_kind();
  }

  void claim(const Key& key, std::vector<Warning> warnings) {
    const Ingress* ingress = find(key);
    if (!ingress) return disclaim(key);
    claimed_.insert(key);
    abandoned_.erase(key);
    const auto earlier = troubles_.extract(key);
    const bool same_object = earlier && earlier.mapped().uid == ingress->uid;
    for (Warning& warning : warnings) {
      const bool told = same_object && earlier.mapped().told.contains(warning);
      Troubles& troubles = troubles_[key];
      troubles.uid = ingress->uid;
      (told ? troubles.told : troubles.untold).insert(std::move(warning));
    }
    review(key);
  }

  void disclaim(const Key& key) {
    troubles_.erase(key);
    if (claimed_.erase(key) == 0 || !election_.leading()) return;
    abandoned_.insert(key);
    statuses_.add(key);
  }

 private:
  friend Publisher;
  struct Troubles {
    Text uid;
    std::set<Warning> told;
    std::set<Warning> untold;
  };

  const Ingress* find(const Key& key) const {
    const auto* ingress = store_.find<Ingress>(key.ns, key.name);
    return ingress && ingress->origin.from_cluster() ? ingress : nullptr;
  }

  // What its status should say, if that is not what it says.
  std::optional<Text> status_due(const Ingress& ingress) const {
    if (!addresses_ || !election_.leading()) return std::nullopt;
    Text due = *addresses_;
    if (abandoned_.contains(ingress.key())) {
      std::vector<std::string> others = split_addresses(ingress.published);
      for (const std::string& ours : split_addresses(due)) std::erase(others, ours);
      due = join_addresses(std::move(others));
    } else if (!claimed_.contains(ingress.key())) {
      return std::nullopt;
    }
    return due == ingress.published ? std::nullopt : std::optional(due);
  }

  void review(const Key& key) {
    const Ingress* ingress = find(key);
    if (!ingress || !election_.leading()) return;
    if (status_due(*ingress)) statuses_.add(key);
    if (troubles_.contains(key)) events_.add(key);
  }
  void review_all() {
    for (const Key& key : claimed_) review(key);
  }
  void review_every_kind() {
    review_all();
    if (review_others_) review_others_();
  }
  void retell() {
    for (auto& [key, troubles] : troubles_) {
      troubles.untold.merge(std::exchange(troubles.told, {}));
      review(key);
    }
    retell_.start(kRetellInterval);
  }
  void review_later() {
    if (!review_.running()) review_.start(kRewriteDelay);
  }

  std::optional<Job> next_status(const Key& key) {
    const Ingress* ingress = find(key);
    const std::optional<Text> due = ingress ? status_due(*ingress) : std::nullopt;
    if (!due) {
      abandoned_.erase(key);
      return std::nullopt;
    }
    const bool withdraws = abandoned_.contains(key);
    if (!withdraws && !is_ours_(*ingress)) {
      review_later();  // its class may be back before anyone has noticed that it was gone
      return std::nullopt;
    }
    return Job{status_request(*ingress, *due),
               [this, key, withdraws, version = ingress->version, written = *due](const Response& response) {
                 const Ingress* current = find(key);
                 const bool has_moved_on = current && current->version != version;
                 if (response.status == 409 && has_moved_on) {  // no failure, so the others need not pause
                   statuses_.add(key);
                   return true;
                 }
                 if (!is_settled(response, "patch ingresses/status")) return false;
                 if (withdraws) abandoned_.erase(key);  // otherwise it may have left us while we wrote
                 // Ahead of the watch, so that it is not written twice.
                 if (current && !has_moved_on && response.ok()) {
                   Ingress updated = *current;
                   updated.published = written;
                   store_.put(std::move(updated));
                 }
                 return true;
               }};
  }

  std::optional<Job> next_event(const Key& key) {
    const Ingress* ingress = find(key);
    const auto troubles = troubles_.find(key);
    if (!ingress || !election_.leading() || troubles == troubles_.end() || troubles->second.untold.empty())
      return std::nullopt;
    const Warning& warning = *troubles->second.untold.begin();
    return Job{event_request(*ingress, warning), [this, key, warning](const Response& response) {
                 if (response.status != 409 && !is_settled(response, "create events")) return false;
                 if (const auto now = troubles_.find(key); now != troubles_.end()) {
                   now->second.told.insert(now->second.untold.extract(warning));
                   events_.add(key);
                 }
                 return true;
               }};
  }

  // Whether trying again is pointless. A permission may yet be granted.
  bool is_settled(const Response& response, const std::string& action) {
    const int status = response.status;
    if (response.ok() || status == 404) return true;
    if (status / 100 != 4 || status == 401 || status == 409 || status == 429) return false;
    log_.set_once(action, {"cluster", std::format("cannot {}: {}", action, response.describe())});
    return status != 403;
  }

  Store& store_;
  std::function<bool(const Ingress&)> is_ours_;
  ProblemLog log_;
  std::optional<Text> addresses_;
  std::function<void()> review_others_;
  std::set<Key> claimed_;
  std::set<Key> abandoned_;
  std::map<Key, Troubles> troubles_;
  RequestQueue statuses_;
  RequestQueue events_;
  Election election_;
  net::Timer retell_{[this] { retell(); }};
  net::Timer review_{[this] { review_all(); }};
};

Publisher::Publisher(ApiClient& api, Store& store, const std::string& election_id,
                     std::function<bool(const Ingress&)> is_ours)
    : writer_(std::make_unique<Writer>(api, store, election_id, std::move(is_ours))) {}

Publisher::~Publisher() = default;

void Publisher::resign(std::function<void()> done) { writer_->resign(std::move(done)); }

void Publisher::set_addresses(const std::vector<std::string>& addresses) { writer_->set_addresses(addresses); }

void Publisher::claim(const Key& ingress, std::vector<Warning> warnings) {
  writer_->claim(ingress, std::move(warnings));
}

void Publisher::on_review(std::function<void()> review) { writer_->review_others_ = std::move(review); }

bool Publisher::leading() const { return writer_->election_.leading(); }

std::vector<std::string> Publisher::addresses() const { return split_addresses(writer_->addresses_.value_or(Text())); }

bool Publisher::is_settled(const Response& response, const std::string& action) {
  return writer_->is_settled(response, action);
}

void Publisher::disclaim(const Key& ingress) { writer_->disclaim(ingress); }

}  // namespace fairlead::kube
