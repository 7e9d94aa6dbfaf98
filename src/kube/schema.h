#pragma once

#include "kube/fields.h"

// The shapes of the Packed kinds. One table checks an object, fills in its defaults, and keeps it in a few dozen bytes.
namespace fairlead::kube {

enum class Part { spec, status };

// Equal values give equal texts. What does not fit the shape is left out, and told to `fields` if that is given.
Text pack(Kind kind, Part part, const Node& value, Fields* fields = nullptr);
// With the defaults filled in, and hosts in lower case.
Node unpack(Kind kind, Part part, std::string_view packed);
inline Node spec_of(const Packed& object) { return unpack(object.kind, Part::spec, object.spec); }
std::string status_as_json(Kind kind, std::string_view packed);

}  // namespace fairlead::kube
