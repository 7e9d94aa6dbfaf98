#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace fairlead::doctor {

enum class Proxy : uint8_t { unknown, nginx, ingress_nginx, traefik, haproxy, caddy, envoy, fairlead };

// A kind of failure, and what to do about it: in general, and for each proxy that has its own words for that.
struct Cause {
  std::string_view id;
  std::string_view summary;
  std::string_view breaks;
  std::string_view fix;
  std::string_view nginx{}, ingress_nginx{}, traefik{}, haproxy{}, caddy{}, envoy{}, fairlead{};
};

enum class Result : uint8_t { pass, fail, skip };

struct Verdict {
  Result result;
  std::string evidence;
  const Cause* cause = nullptr;  // of a failure
};

inline Verdict pass(std::string evidence) { return {Result::pass, std::move(evidence)}; }
inline Verdict skip(std::string why) { return {Result::skip, std::move(why)}; }
inline Verdict fail(const Cause& cause, std::string evidence) { return {Result::fail, std::move(evidence), &cause}; }

struct Finding {
  std::string_view check;
  Verdict verdict;
};

struct Recognition {
  Proxy proxy = Proxy::unknown;
  std::string evidence{};
  bool may_be_ingress_nginx = false;  // only what it sends to a backend tells it from nginx
};

struct Report {
  std::string url;
  Recognition recognition{};
  std::vector<Finding> findings{};
};

}  // namespace fairlead::doctor
