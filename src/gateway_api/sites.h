#pragma once

#include <set>

#include "gateway_api/route_entry.h"

namespace fairlead::gateway_api {

// Merges the listeners of all Gateways, and the routes on them, into the table's ports, one name at a time.
class Sites {
 public:
  // Objects whose status may have changed are added to `touched`.
  explicit Sites(std::set<kube::Change>& touched) : touched_(touched) {}

  // Decides which listener has each name. `taken` are the ports of TCP services.
  void share_out(const Gateways& gateways, const std::set<uint16_t>& taken, const kube::Store& store);
  // An entry must stay where it is between these two.
  void add(RouteEntry& entry);
  void remove(RouteEntry& entry);
  // False if nothing had changed.
  bool merge_stale();

  void add_to(proxy::RouteTable& table) const;
  // Why the route gets no traffic there though it is accepted, or nothing.
  std::string why_unreachable(const RouteEntry& entry, const Placement& placement) const;

 private:
  using Place = std::pair<uint16_t, Text>;
  struct Holder {
    std::shared_ptr<Listener> listener;
    bool serves;
    std::shared_ptr<const net::TlsOffer> offer;
  };
  using Holders = std::map<Place, Holder>;

  static const Holder* holder_over(const Holders& holders, const Place& place);
  static Flaw obstacle_to(const Listener& listener, const Holders& holders, const kube::Store& store);
  void note_changes(const Holders& from, const Holders& to);
  void count(const RouteEntry& entry, int change);
  // In order of seniority.
  std::vector<RouteEntry*> entries_at(const Place& place) const;
  void keep_kinds_apart(const Place& place, const Listener* listener, const std::vector<RouteEntry*>& entries);
  std::shared_ptr<const proxy::Site> merge(const Place& place);

  std::set<kube::Change>& touched_;
  Holders holders_;
  std::set<std::pair<Place, RouteEntry*>> entries_;
  std::set<Place> stale_;
  std::map<uint16_t, std::shared_ptr<const proxy::Port>> ports_;
  std::map<uint16_t, Listener::Transport> open_;  // those with a listener that serves
  bool has_passthrough_ = false;
};

}  // namespace fairlead::gateway_api
