#include "api_proxy/read.h"

#include "http/escapes.h"

namespace fairlead::api_proxy {
namespace {

// The API server takes the first of the most specific types, unless weights say otherwise.
bool prefers_plain_json(std::string_view accept) {
  if (accept.empty() || accept == "*/*") return true;
  return !accept.contains(';') && net::trim(net::take_until(accept, ',')) == "application/json";
}

bool read_fields(const http::Head& request, Read& read) {
  for (const http::Field& field : request.fields) {
    const std::string_view value = field.value;
    if (net::equals_nocase(field.name, "Accept") && !prefers_plain_json(value)) return false;
    if (net::equals_nocase(field.name, "Cache-Control") && http::has_token(value, "no-cache")) return false;
    if (net::equals_nocase(field.name, "User-Agent")) {
      read.pretty = value.starts_with("curl") || value.starts_with("Wget") || value.starts_with("Mozilla");
    }
  }
  return true;
}

template <typename Selector>
bool read_selector(std::string_view escaped, Selector& into, bool& seen) {
  std::string spaced(escaped);
  std::ranges::replace(spaced, '+', ' ');
  auto parsed = Selector::parse(http::percent_decode(spaced));
  if (parsed) into = std::move(*parsed);
  return parsed && !std::exchange(seen, true);
}

}  // namespace

std::optional<Read> Read::of(const http::Head& request, const ApiPath& path) {
  Read read;
  if (request.method != "GET" || !request.upgrade.empty() || !path.regular || !path.subresource.empty() ||
      !read_fields(request, read)) {
    return std::nullopt;
  }
  bool has_labels = false;
  bool has_fields = false;
  for (std::string_view query = request.query().substr(request.query().empty() ? 0 : 1); !query.empty();) {
    std::string_view value = net::take_until(query, '&');
    const std::string_view name = net::take_until(value, '=');
    const bool understood = name == "labelSelector"   ? read_selector(value, read.labels, has_labels)
                            : name == "fieldSelector" ? read_selector(value, read.fields, has_fields)
                                                      : false;
    if (!understood || (!path.name.empty() && !value.empty())) return std::nullopt;
  }
  return read;
}

}  // namespace fairlead::api_proxy
