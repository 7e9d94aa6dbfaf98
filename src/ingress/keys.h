#pragma once

#include <span>
#include <stdexcept>
#include <string_view>

#include "ingress/settings.h"

namespace fairlead::ingress {

inline constexpr std::string_view kNginxPrefix = "nginx.ingress.kubernetes.io/";
inline constexpr std::string_view kTraefikPrefixes[] = {"ingress.kubernetes.io/", "traefik.ingress.kubernetes.io/"};

// Where a key is written.
enum class Place : uint8_t {
  annotation,
  config_map,
  both,
  both_as_global,  // the ConfigMap's key starts with `global-`
  traefik,         // a name that starts with `traefik.` takes no prefix
};

enum class Role : uint8_t {
  setting,      // a bad value is reported and ignored
  vital,        // a bad value closes the routes
  access,       // so too; and it makes the routes protected
  needless,     // asks for what is so anyway
  unsupported,  // reported and ignored
  opaque,       // may hold an access rule: closes the routes unless `apply` finds it needless
};

// A value that is valid, and without which the routes would do harm.
struct Unservable : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

// One row of the table that both parses the keys and documents them.
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding)
struct Key {
  using Apply = void (*)(Settings&, std::string_view value);  // throws std::invalid_argument

  // Separated by spaces. In a row that is applied they are spellings of one key, and the first that is written wins.
  std::string_view names;
  Place place;
  Role role;
  Apply apply;  // may be null
  std::string_view meaning;
  std::string_view needs{};      // the annotation without which this one has no effect
  std::string_view yields_to{};  // ingress-nginx's annotations that are used in place of this one of Traefik's
  bool takes_empty = false;  // otherwise an empty value is as if unwritten, as it is in the ConfigMap for Place::both
};

struct Section {
  std::string_view title;
  std::span<const Key> keys;
};

// Keys are applied in this order.
std::span<const Section> key_table();

}  // namespace fairlead::ingress
