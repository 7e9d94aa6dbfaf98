#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "kube/store.h"

namespace fairlead::kube {

class ApiClient;
struct Response;

struct Warning {
  auto operator<=>(const Warning&) const = default;

  std::string reason;  // in CamelCase, such as `RouteClosed`
  std::string message;
};

// Writes the status of our Ingresses, and Events about them, while this replica holds the Lease. Every replica makes
// the same calls; a new leader writes what is missing. Ingresses from files are passed over.
class Publisher {
 public:
  // `election_id` names the Lease, as `name` or `namespace/name`. The store and the client must outlive this.
  // `is_ours` is asked before each write, since the store runs ahead of claim() and disclaim().
  Publisher(ApiClient& api, Store& store, const std::string& election_id, std::function<bool(const Ingress&)> is_ours);
  ~Publisher();

  // See Election::resign().
  void resign(std::function<void()> done);

  // IP addresses and host names; an entry may be a list with commas. No status is written before the first call.
  void set_addresses(const std::vector<std::string>& addresses);
  // The Ingress is ours, and these are all its present problems. Each new one becomes an Event. Cheap to repeat.
  void claim(const Key& ingress, std::vector<Warning> warnings);
  // It is gone, or is not ours. If it was, our addresses are taken out of its status.
  void disclaim(const Key& ingress);

  // For the writer of other kinds' status. `review` is called when this replica is elected, or the addresses change.
  void on_review(std::function<void()> review);
  bool leading() const;
  std::vector<std::string> addresses() const;
  // Whether trying `action` again is pointless. A refusal is said once.
  bool is_settled(const Response& response, const std::string& action);

 private:
  class Writer;
  std::unique_ptr<Writer> writer_;
};

}  // namespace fairlead::kube
