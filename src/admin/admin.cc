#include "admin/admin.h"

#include "stream/responder.h"

namespace fairlead::admin {
namespace {

class Probe final : public stream::Responder {
 public:
  explicit Probe(bool ready) : ready_(ready) {}

 private:
  void write_head(http::Head& request, bool) override {
    if (request.path() != "/healthz" && request.path() != "/readyz") return answer(404, "try /healthz or /readyz\n");
    request.path() == "/healthz" || ready_ ? answer(200, "ok\n") : answer(503, "not ready\n");
  }

  void answer(int status, std::string_view text) { finish_with(stream::response_head(status, "text/plain"), text); }

  bool ready_;
};

}  // namespace

stream::Stream& Admin::open(const server::Caller&) { return net::spawn<Probe>(is_ready_()); }

}  // namespace fairlead::admin
