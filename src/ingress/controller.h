#pragma once

#include <functional>
#include <memory>
#include <set>

#include "ingress/options.h"
#include "kube/objects.h"
#include "proxy/route_table.h"

namespace fairlead::ingress {

// Follows the sources on the calling thread's loop, and tells the user and the cluster what it makes of them.
class Controller {
 public:
  using Publish = std::function<void(std::shared_ptr<proxy::RouteTable>)>;

  // `publish` is called once every source has been read, and then after each change, with a copy of its own.
  // Throws std::invalid_argument for a bad option, and std::runtime_error for a source that cannot be used.
  Controller(Options options, MakeCompanion make_companion, Publish publish);
  ~Controller();

  // Leaves status and Events to the other replicas, for good. Routes are still followed.
  void resign(std::function<void()> done);
  // All that is wrong now, with the sources or with what is in them.
  std::vector<kube::Problem> problems() const;
  // Those of the table's ports that could not be opened.
  void set_refused_ports(const std::set<uint16_t>& ports);

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace fairlead::ingress
