// Under every reading, a path that a route accepts stays inside the folder that the route names.
#include "http/path.h"

#include <cstdlib>

#include "proxy/flag_routes.h"

using namespace fairlead;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  static const proxy::RouteTable table = proxy::routes_from_flags({"/a=http://b/in/a", "http://b/in/root"}, {});
  const std::string target = "/" + std::string(reinterpret_cast<const char*>(bytes), size);
  http::Head request;
  request.target = target;
  policy::Facts facts{&request};
  const auto match = table.route(request, facts);
  if (!match.route) return 0;
  const std::string folder = match.route->replacement.value_or("") + "/";
  for (const http::Reading& reading : http::readings_of(request.path())) {
    if (!(reading.path + "/").starts_with(folder)) std::abort();
  }
  return 0;
}
