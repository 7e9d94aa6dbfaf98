#pragma once

#include <deque>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "net/address.h"
#include "net/loop.h"

namespace fairlead::net {

struct Resolution {
  std::vector<Address> addresses;  // without ports
  std::string error;               // if there are none
  size_t preferred = 0;            // the first so many are of the family that this host reaches best (RFC 6724)
  bool no_such_name = false;       // unlike other failures, this disproves an earlier answer
};

// Blocks. An empty name gives the wildcard addresses.
Resolution resolve_now(const std::string& name);

// One loop's DNS cache. An old answer is used while a new one is fetched, and for as long as the name servers cannot be
// reached. Each look-up has a thread, and names that answer promptly never wait for those that do not.
class Resolver {
 public:
  class Waiter : public Link<Waiter> {
   public:
    virtual void on_resolved(const Resolution& resolution) = 0;

   protected:
    ~Waiter() = default;
  };

  // Calls back at once if there is an answer, and otherwise from the loop. Unlinking `waiter` cancels that.
  void resolve(const std::string& name, Waiter& waiter);
  // The answer led nowhere, so the next user of this name waits for a fresh one.
  void doubt(const std::string& name);

 private:
  struct Entry;
  struct Lane {
    size_t running = 0;
    std::deque<std::shared_ptr<Entry>> waiting;
  };

  void look_up(const std::shared_ptr<Entry>& entry);
  void start_look_ups(Lane& lane);
  static void conclude(Entry& entry, Resolution found);

  Lane prompt_;
  Lane doubtful_;  // names that are new, or were slow
  std::unordered_map<std::string, std::shared_ptr<Entry>> entries_;
  size_t sweep_at_ = 0;
};

}  // namespace fairlead::net
