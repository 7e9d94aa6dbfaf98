#include "api_proxy/api_path.h"

#include <utility>

#include "http/escapes.h"
#include "kube/url.h"
#include "net/ascii.h"

namespace fairlead::api_proxy {

std::optional<ApiPath> ApiPath::parse(std::string_view path) {
  const std::string decoded = http::percent_decode(path);  // the API server routes on this, `%2F` included
  std::string_view rest = decoded;
  const auto segment = [&rest] {
    while (rest.starts_with('/')) rest.remove_prefix(1);
    return std::string(net::take_until(rest, '/'));
  };
  const std::string root = segment();
  if (root != "api" && root != "apis") return std::nullopt;
  ApiPath parsed{segment()};
  if (root == "apis") parsed.api_version += '/' + segment();
  parsed.resource = segment();
  parsed.name = segment();
  parsed.subresource = segment();
  if (parsed.resource == "namespaces" && !parsed.subresource.empty() && parsed.subresource != "status" &&
      parsed.subresource != "finalize") {
    parsed.ns = std::exchange(parsed.name, segment());
    parsed.resource = std::exchange(parsed.subresource, segment());
  }
  if (parsed.resource.empty() || parsed.resource == "watch") return std::nullopt;
  parsed.regular = rest.empty() && !decoded.ends_with('/') && !decoded.contains("//") && !decoded.contains('%') &&
                   !decoded.contains("/.");
  return parsed;
}

std::string ApiPath::root_of(std::string_view api_version) {
  const bool grouped = api_version.contains('/');
  const std::string first = http::escape_component(net::take_until(api_version, '/'));
  return grouped ? "/apis/" + first + '/' + http::escape_component(api_version) : "/api/" + first;
}

std::string ApiPath::collection_in(std::string_view scope) const {
  return root_of(api_version) + (scope.empty() ? "" : "/namespaces/" + http::escape_component(scope)) + '/' +
         http::escape_component(resource);
}

std::string ApiPath::object() const { return collection_in(ns) + '/' + http::escape_component(name); }

std::string ApiPath::family() const {
  const size_t slash = api_version.find('/');
  const bool core = slash == std::string::npos || api_version.starts_with("events.k8s.io/");
  return core ? resource : resource + '.' + api_version.substr(0, slash);
}

bool ApiPath::is_connection() const {
  return subresource == "exec" || subresource == "attach" || subresource == "portforward" || subresource == "proxy";
}

}  // namespace fairlead::api_proxy
