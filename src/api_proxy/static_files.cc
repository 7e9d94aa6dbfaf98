#include "api_proxy/static_files.h"

#include "api_proxy/gate.h"
#include "http/escapes.h"
#include "net/file.h"
#include "stream/responder.h"

namespace fairlead::api_proxy {
namespace {

std::string_view media_type_of(std::string_view name) {
  for (const auto& [ending, type] : {std::pair{".html", "text/html; charset=utf-8"},
                                     {".css", "text/css"},
                                     {".js", "text/javascript"},
                                     {".mjs", "text/javascript"},
                                     {".json", "application/json"},
                                     {".svg", "image/svg+xml"},
                                     {".png", "image/png"},
                                     {".txt", "text/plain; charset=utf-8"},
                                     {".wasm", "application/wasm"}}) {
    if (name.ends_with(ending)) return type;
  }
  return "application/octet-stream";
}

class StaticFile final : public stream::Responder {
 public:
  explicit StaticFile(const Options& options) : options_(options) {}

 private:
  void write_head(http::Head& request, bool) override {
    std::string name = '/' + http::percent_decode(request.path().substr(options_.www_prefix.size()));
    if (name.ends_with('/')) name += "index.html";
    if (name.contains("/.") || name.contains('\0')) return finish(refusal(404, "no such file"));
    try {
      finish_with(stream::response_head(200, media_type_of(name)), net::read_bytes(options_.www + name));
    } catch (const std::runtime_error&) {
      finish(refusal(404, "no such file, or it is larger than 16 MiB"));
    }
  }

  const Options& options_;
};

}  // namespace

bool is_static_file(const Options& options, std::string_view path) {
  const std::string& api_prefix = options.gate.api_prefix;
  return !options.www.empty() && path.starts_with(options.www_prefix) &&
         (options.www_prefix.size() > api_prefix.size() || !path.starts_with(api_prefix));
}

stream::Stream& open_static_file(const Options& options) { return net::spawn<StaticFile>(options); }

}  // namespace fairlead::api_proxy
