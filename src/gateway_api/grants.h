#pragma once

#include <map>
#include <set>

#include "gateway_api/terms.h"

namespace fairlead::gateway_api {

// The object of the core group that `reference` names. Throws Invalid with `if_other_kind`.
Key named_by(const Node& reference, Kind wanted, std::string_view if_other_kind, const kube::Packed& from);

// The store's ReferenceGrants, by the namespaces that they let in, so that a reference reads only those that concern
// it.
class Grants {
 public:
  void refresh(const Key& grant, const kube::Store& store);
  // As named_by(), and also throws if the object is in a namespace that has not granted that.
  Key follow(const Node& reference, Kind wanted, std::string_view if_other_kind, const kube::Packed& from,
             Lookup& lookup) const;

 private:
  std::map<Key, std::set<Text>> guests_;  // of each grant
  std::set<std::pair<Text, Key>> by_guest_;
};

}  // namespace fairlead::gateway_api
