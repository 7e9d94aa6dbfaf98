#include "admin/admin.h"

#include <stdexcept>

#include "admin/exposition.h"
#include "admin/inventory.h"
#include "admin/page.h"
#include "http/json_text.h"
#include "stream/responder.h"

namespace fairlead::admin {
namespace {

using namespace std::chrono_literals;

constexpr auto kWorkerPatience = 10s;
// Anyone may ask for metrics, and each reading takes a little of every worker's time.
constexpr auto kBetweenScrapes = 100ms;
constexpr size_t kMostScrapers = 64;
constexpr std::string_view kPlainText = "text/plain; charset=utf-8";
constexpr std::string_view kOneStream = "/api/streams/";

net::MetricReading gauge_reading(std::string_view name, std::string_view help, size_t value) {
  return {{net::MetricSpec::Type::gauge, name, help, {}}, {static_cast<int64_t>(value)}};
}

net::MetricReading gauge_reading(std::string_view name, std::string_view help, std::string_view label,
                                 const std::map<std::string_view, size_t>& values) {
  net::MetricReading reading{{net::MetricSpec::Type::gauge, name, help, {{label, {}}}}, {}};
  for (const auto& [key, value] : values) {
    reading.spec.labels[0].values.push_back(key);
    reading.cells.push_back(static_cast<int64_t>(value));
  }
  return reading;
}

}  // namespace

class Admin::Request final : public stream::Responder {
 public:
  Request(Admin& admin, const net::Address& peer) : admin_(admin), peer_address_(peer) {}

 private:
  void write_head(http::Head& request, bool) override {
    deadline_.start(kWorkerPatience);
    admin_.answer(request, peer_address_, [self = std::weak_ptr(self_)](const Answer& answer) {
      if (const auto alive = self.lock()) (*alive)->send(answer);
    });
  }

  void send(const Answer& answer) {
    if (retired()) return;
    http::Head head = stream::response_head(answer.status, answer.type);
    head.add("Cache-Control", "no-store");
    head.add("X-Content-Type-Options", "nosniff");
    head.add("Content-Security-Policy",
             "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
             "require-trusted-types-for 'script'");
    if (answer.status == 401) head.add("WWW-Authenticate", "Bearer");
    finish_with(std::move(head), answer.body);
  }

  Admin& admin_;
  net::Address peer_address_;
  std::shared_ptr<Request*> self_ = std::make_shared<Request*>(this);
  net::Timer deadline_{[this] { send(refusal(503, "a worker did not answer in time")); }};
};

Admin::Admin(Subject subject, std::string_view version, std::string token_file)
    : subject_(std::move(subject)), version_(version), access_(std::move(token_file)) {
  // So that both are there from the start, as zero.
  net::count_bytes(net::Direction::in, 0);
  net::failure_counter();
}

stream::Stream& Admin::open(const server::Caller& caller) { return net::spawn<Request>(*this, caller.address); }

Admin::Answer Admin::refusal(int status, std::string_view why) {
  return {status, Json().text("message", why).end() + '\n'};
}

void Admin::answer(const http::Head& request, const net::Address& peer, const Reply& reply) {
  const std::string_view path = request.path();
  if (path == "/healthz" || path == "/readyz") {
    const bool well = path == "/healthz" || subject_.is_ready();
    return reply({well ? 200 : 503, well ? "ok\n" : "not ready\n", kPlainText});
  }
  if (path == "/metrics") return queue_scrape(reply);

  const PageFile* file = find_page_file(path);
  if (!file && !path.starts_with("/api/")) return reply(refusal(404, "try /, /healthz, /readyz or /metrics"));
  if (const auto refused = access_.judge(request, peer, file ? Access::Wants::page : Access::Wants::api)) {
    return reply(refusal(refused->status, refused->why));
  }
  if (file) return reply({200, std::string(file->content), file->type});
  try {
    answer_api(request, reply);
  } catch (const std::invalid_argument& error) {
    reply(refusal(400, error.what()));
  }
}

void Admin::answer_api(const http::Head& request, const Reply& reply) {
  const std::string_view path = request.path();
  if (request.method == "DELETE" && path.starts_with(kOneStream)) {
    return close_stream(net::to_lower(path.substr(kOneStream.size())), [reply](bool found) {
      reply(found ? Answer{200, R"({"closed":true})"} : refusal(404, "no open stream has that id; it may have ended"));
    });
  }
  if (request.method == "GET" || request.method == "HEAD") {
    const Selection selection = Selection::parse(request.query());
    if (path == "/api/summary") {
      return take_census([this, reply](Census census) { reply({200, summary(std::move(census))}); });
    }
    if (path == "/api/streams") {
      return list_streams(selection, [reply](std::string json) { reply({200, std::move(json)}); });
    }
    if (path == "/api/routes") return reply({200, list_routes(subject_, selection)});
    if (path == "/api/problems") return reply({200, list_problems(subject_, selection)});
    if (path == "/api/certificates") return reply({200, list_certificates(subject_, selection)});
  }
  reply(refusal(404, "the API has no such method and path"));
}

void Admin::queue_scrape(const Reply& reply) {
  if (scrapers_.size() == kMostScrapers) return reply(refusal(503, "too many scrapes at once"));
  scrapers_.push_back(reply);
  if (!scrape_timer_.running()) scrape_timer_.start(std::max(next_scrape_ - net::Loop::current().now(), {}));
}

void Admin::scrape() {
  next_scrape_ = net::Loop::current().now() + kBetweenScrapes;
  take_census([this, scrapers = std::exchange(scrapers_, {})](Census census) {
    const Answer metrics{200, metrics_text(std::move(census)), "text/plain; version=0.0.4; charset=utf-8"};
    for (const Reply& reply : scrapers) reply(metrics);
  });
}

// A kind that has been seen stays, as zero, so that its series has no gaps.
void Admin::complete(Census& census) {
  for (const std::string_view kind : subject_.stream_kinds) census.streams.try_emplace(kind);
  const auto kinds = std::views::keys(census.streams);
  subject_.stream_kinds.assign(kinds.begin(), kinds.end());
}

std::string Admin::metrics_text(Census census) {
  complete(census);
  const Stock stock = take_stock(subject_);
  std::map<std::string_view, size_t> expiry;
  if (stock.flag_expiry) expiry["flags"] = static_cast<size_t>(*stock.flag_expiry);
  if (stock.secret_expiry) expiry["secrets"] = static_cast<size_t>(*stock.secret_expiry);

  std::vector<net::MetricReading> readings = {
      gauge_reading("build_info", "Always 1.", "version", {{version_, 1}}),
      gauge_reading("start_time_seconds", "When the process started.", static_cast<size_t>(started_)),
      gauge_reading("ready", "1 while /readyz answers 200.", subject_.is_ready() ? 1 : 0),
      gauge_reading("open_streams", "Requests and streams that are open now.", "kind", census.streams),
      gauge_reading("problems", "What is wrong with the configuration or its sources.", stock.problems),
      gauge_reading("certificate_expiry_timestamp_seconds", "When the first certificate in use runs out.", "source",
                    expiry)};
  if (subject_.routes) {
    readings.push_back(
        gauge_reading("routes", "Routes in use. A failing one is closed, or has no ready endpoint.", "state",
                      {{"serving", stock.routes - stock.failing_routes}, {"failing", stock.failing_routes}}));
  }
  return exposition(readings) + exposition(net::read_metrics());
}

std::string Admin::summary(Census census) {
  complete(census);
  const Stock stock = take_stock(subject_);
  Json streams;
  for (const auto& [kind, count] : census.streams) streams.number(kind, count);
  Json all;
  all.text("command", subject_.command)
      .text("version", version_)
      .raw("ready", subject_.is_ready() ? "true" : "false")
      .number("uptime_ms", (std::time(nullptr) - started_) * 1000)
      .raw("streams", streams.end())
      .number("problems", stock.problems)
      .raw("failures", http::json_array(census.failures, failure_json))
      .raw("history", history_.json());
  if (subject_.routes) all.number("routes", stock.routes).number("failing_routes", stock.failing_routes);
  if (stock.certificates > 0) {
    constexpr std::time_t kNever = std::numeric_limits<std::time_t>::max();
    all.number("certificates", stock.certificates)
        .number("first_expiry", std::min(stock.flag_expiry.value_or(kNever), stock.secret_expiry.value_or(kNever)));
  }
  return all.end();
}

}  // namespace fairlead::admin
