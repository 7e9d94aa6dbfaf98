#pragma once

#include <functional>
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
};

// Blocks. An empty name gives the wildcard addresses.
Resolution resolve_now(const std::string& name);

// One loop's DNS cache. Look-ups run on libuv's threads. An old answer is used while a new one is fetched, and for
// as long as the name servers cannot be reached.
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
  struct Lookup;
  static void look_up(const std::string& name, const std::shared_ptr<Entry>& entry);

  std::unordered_map<std::string, std::shared_ptr<Entry>> entries_;
  size_t sweep_at_ = 0;
};

}  // namespace fairlead::net
