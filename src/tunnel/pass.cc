#include "tunnel/pass.h"

#include <format>

#include "net/ascii.h"
#include "net/metrics.h"

namespace fairlead::tunnel {
namespace {

enum class Event { opened, resumed, closed, failed };

void count(Event event) {
  thread_local net::Counter events{"tunnel_events_total",
                                   "Tunnels opened, resumed and ended.",
                                   {{"event", {"opened", "resumed", "closed", "failed"}}}};
  events[event].add();
}

}  // namespace

std::string explain_loss(const Admission& admission, const stream::Ending& ending) {
  const Grant& grant = admission.grant;
  if (auto refused = grant.explain_if_refused(ending.detail)) return std::move(*refused);
  if (ending.reason == stream::Reason::complete) return grant.place() + " closed the connection before it had read all";
  if (ending.reason == stream::Reason::backend_timeout) return ending.detail;
  return std::format("the connection to {} was lost", grant.place());
}

Pass::Pass(Service& service, Admission admission, std::string_view kind, Held& stream)
    : service_(service),
      admission_(std::move(admission)),
      kind_(kind),
      stream_(stream),
      destination_(std::format("{}:{}", admission_.grant.place(), admission_.grant.port)) {
  service_.registry.add(id_, admission_.grant.user.name, stream);
  line("open").text("via", admission_.by_port_forward ? "port-forward" : "direct").write_to(service_.audit);
  count(Event::opened);
  next_review_.start(service_.options.review_interval);
}

AuditLine Pass::line(std::string_view event) const {
  AuditLine line(event, admission_.grant, admission_.wish, admission_.client);
  line.text("kind", kind_).text("stream", std::format("{:016x}", client::stable_hash(id_)));
  return line;
}

void Pass::review() {
  next_review_.start(service_.options.review_interval);
  if (review_) return;
  review_ =
      service_.authority.ask({.kind = Petition::Kind::review, .held = admission_.grant}, [this](Verdict& verdict) {
        review_.reset();
        if (!verdict.refusal) return;
        if (verdict.refusal->status == 403) return stream_.end(verdict.refusal->text);
        line("unreviewed").text("detail", verdict.refusal->detail).write_to(service_.audit);
      });
}

void Pass::note_resume(const net::Address& client) {
  admission_.client = client;
  line("resume").write_to(service_.audit);
  count(Event::resumed);
}

void Pass::close(uint64_t bytes_in, uint64_t bytes_out, const std::string& failure) {
  service_.registry.remove(id_);
  next_review_.stop();
  review_.reset();
  const auto lasted = std::chrono::floor<std::chrono::milliseconds>(net::Loop::current().now() - start_);
  AuditLine last = line("close");
  last.number("bytes_in", bytes_in).number("bytes_out", bytes_out);
  last.number("duration_ms", static_cast<uint64_t>(lasted.count())).text("error", failure).write_to(service_.audit);
  count(failure.empty() ? Event::closed : Event::failed);
  if (!failure.empty()) net::note_failure(describe(bytes_in, bytes_out), "tunnel_failed", failure);
}

net::OpenStream Pass::describe(uint64_t bytes_in, uint64_t bytes_out) const {
  return {.kind = kind_,
          .start = start_,
          .user = admission_.grant.user.name,
          .route = admission_.wish.target,
          .client = admission_.client,
          .backend_name = destination_,
          .bytes_in = bytes_in,
          .bytes_out = bytes_out};
}

}  // namespace fairlead::tunnel
