#pragma once

#include <set>

#include "ingress/report.h"
#include "kube/publisher.h"

namespace fairlead::ingress {

// A second translation of the same store into the same table. The controller and `check` run it beside Ingress's.
class Companion {
 public:
  struct News {
    bool table_changed = false;
    std::vector<kube::Problem> fresh_problems{};
  };

  virtual ~Companion() = default;

  // Both must outlive this.
  virtual void write_status_with(kube::ApiClient& api, kube::Publisher& publisher) = 0;
  // Here and in report(), `table` is what the Ingresses come to.
  virtual News update(const std::vector<kube::Change>& changes, const proxy::RouteTable& table) = 0;
  virtual News set_refused_ports(const std::set<uint16_t>& ports) = 0;

  virtual void add_to(proxy::RouteTable& table) const = 0;
  virtual std::vector<kube::Problem> problems() const = 0;
  virtual std::vector<Report::Object> report(const proxy::RouteTable& table) const = 0;
};

}  // namespace fairlead::ingress
