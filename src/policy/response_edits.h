#pragma once

#include <optional>

#include "policy/policy.h"

namespace fairlead::policy {

void edit_fields(http::Head& head, const std::vector<FieldEdit>& edits);

// What a policy does to the response, worked out while the request is at hand.
class ResponseEdits {
 public:
  explicit ResponseEdits(const Policy& policy) : policy_(policy) {}

  void prepare(const Facts& facts);
  // The request is a CORS preflight from an allowed origin, which we answer.
  bool is_preflight() const { return preflight_; }
  void add_cookie(std::string_view cookie) { add("Set-Cookie", kept_.keep(cookie)); }

  void apply(http::Head& response) const;
  // For a failure that the gateway answers itself.
  void append_to(FieldList& fields) const;

 private:
  struct Replacement {
    std::string_view from;
    std::string_view to;
  };
  void prepare_cors(const Cors& cors, const http::Head& request);
  void prepare_fetch_cors(const Cors& cors, const http::Head& request);
  void add(std::string_view name, std::string_view kept_value);
  void substitute(http::Head& response) const;
  void edit_cookie(std::string_view cookie, std::string& edited) const;
  bool adds_nothing() const;
  void erase_replaced(http::Head& response) const;
  void add_own(http::Head& response) const;

  const Policy& policy_;
  std::vector<http::Field> added_;  // the values are constants, the policy's, or in `kept_`
  http::Arena kept_;
  std::optional<Replacement> location_;
  std::optional<Replacement> cookie_domain_;
  std::optional<Replacement> cookie_path_;
  bool strict_transport_ = false;
  bool preflight_ = false;
};

}  // namespace fairlead::policy
