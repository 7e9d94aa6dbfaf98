#pragma once

#include <stdexcept>
#include <string>

#include "ingress/lookup.h"
#include "kube/schema.h"

// What all steps of the translation share.
namespace fairlead::gateway_api {

using ingress::Findings;
using ingress::Lookup;
using ingress::Verdict;
using kube::Key;
using kube::Kind;
using kube::Node;
using kube::Text;

// Why a condition is not as it should be, or nothing.
struct Flaw {
  explicit operator bool() const { return !reason.empty(); }
  bool operator==(const Flaw&) const = default;
  // The first one stays.
  void note(const Flaw& another) {
    if (!*this) *this = another;
  }

  std::string_view reason{};  // a constant, as the API spells it
  std::string message{};
};

struct Invalid : std::runtime_error {
  Invalid(std::string_view its_reason, const std::string& message) : std::runtime_error(message), reason(its_reason) {}
  Flaw flaw() const { return {reason, what()}; }

  std::string_view reason;
};

// The order in which ties are won.
struct Seniority {
  bool operator<(const Seniority& other) const;

  uint32_t created = 0;
  Key key;
};

// `*.` stands for any number of labels, and the empty pattern for any name.
bool covers(std::string_view pattern, std::string_view name);
// The next pattern that covers it: `*.b.c` for `a.b.c`, then `*.c`, then the empty one.
std::string wider_than(std::string_view name);

// Whether a listener's `allowedRoutes.namespaces` takes `ns`.
bool admits(const Node& namespaces, const Text& own_ns, const Text& ns, const kube::Store& store);

// A number that the schema has checked. Zero if there is none.
uint32_t number_in(const Node& node);

}  // namespace fairlead::gateway_api
