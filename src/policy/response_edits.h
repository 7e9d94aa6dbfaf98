#pragma once

#include <optional>

#include "policy/policy.h"

namespace fairlead::policy {

void edit_fields(http::Head& head, const std::vector<FieldEdit>& edits);

// What a policy does to the response, worked out while the request is at hand.
class ResponseEdits {
 public:
  void prepare(const Policy& policy, const Facts& facts);
  // The request is a CORS preflight from an allowed origin, which we answer.
  bool is_preflight() const { return preflight_; }
  void add_cookie(std::string cookie) { added_.emplace_back("Set-Cookie", std::move(cookie)); }

  void apply(http::Head& response) const;
  // For a failure that the gateway answers itself.
  void append_to(FieldList& fields) const;

 private:
  struct Replacement {
    std::string_view from;
    std::string to;
  };
  void prepare_cors(const Cors& cors, const http::Head& request);
  void prepare_fetch_cors(const Cors& cors, const http::Head& request);
  void add(const char* name, std::string_view value);
  void append_own(FieldList& fields) const;
  std::string edit_cookie(std::string_view cookie) const;

  const std::vector<FieldEdit>* field_edits_ = nullptr;
  FieldList replacing_;
  FieldList added_;
  std::optional<Replacement> location_;
  std::optional<Replacement> cookie_domain_;
  std::optional<Replacement> cookie_path_;
  bool owns_cors_ = false;
  bool preflight_ = false;
};

}  // namespace fairlead::policy
