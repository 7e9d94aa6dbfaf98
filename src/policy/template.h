#pragma once

#include <string>
#include <string_view>

#include "policy/facts.h"

namespace fairlead::policy {

// What `$namespace`, `$ingress_name`, `$service_name` and `$service_port` stand for.
struct RouteNames {
  std::string_view ns;
  std::string_view ingress;
  std::string_view service;
  std::string_view port;
};

// Text with nginx's variables, written `$name` or `${name}`: `$1` to `$9`, `$http_NAME`, `$cookie_NAME`, `$arg_NAME`
// and those in template.cc. None of them can put a control character into the result.
class Template {
 public:
  // Throws std::invalid_argument for an unknown variable or a control character.
  explicit Template(std::string text);

  std::string expand(const Facts& facts) const;
  // As nginx's `rewrite`: the request's query follows its own, unless it ends with `?`.
  std::string expand_with_query(const Facts& facts) const;
  // Nothing if it has variables, and all are empty.
  std::optional<std::string> expand_unless_blank(const Facts& facts) const;
  // The variables of RouteNames are empty until they are filled in. One whose name is empty is left.
  bool names_route() const;
  Template filled_in(const RouteNames& names) const;
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

}  // namespace fairlead::policy
