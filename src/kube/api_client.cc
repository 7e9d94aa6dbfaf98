#include "kube/api_client.h"

#include <format>

#include "client/client.h"
#include "kube/backoff.h"
#include "kube/json_splitter.h"
#include "kube/node.h"
#include "kube/reach.h"
#include "net/ascii.h"
#include "net/diagnostics.h"
#include "net/file.h"
#include "net/number.h"
#include "stream/endpoint.h"

namespace fairlead::kube {
namespace {

constexpr auto kConnectTimeout = std::chrono::seconds(10);
constexpr auto kAuthoritiesLife = std::chrono::seconds(1);
constexpr auto kLeastRespite = std::chrono::seconds(1);
constexpr int kMostThrottled = 10;

}  // namespace

std::string Response::describe() const {
  if (status == 0) return failure;
  const std::string message(net::shortened(parse_json(body)["message"].text, 500));
  return std::format("{} {}{}{}", status, http::reason_phrase(status), message.empty() ? "" : ": ", message);
}

void Access::address(http::Head& request) const {
  request.target = request.arena.keep(path + std::string(request.target));
  request.authority = request.arena.keep(authority);
  request.add_all(fields);
}

// A new one leaves the old connections behind: after a change of certificate, or when one has gone silent.
struct ApiClient::Connections {
  client::Client client{kConnectTimeout};
  std::shared_ptr<client::Backend> backend;
};

// A request, as its caller holds it.
class ApiClient::Exchange : public Waiter {
 public:
  Exchange(ApiClient& api, Request request, OnResponse on_response, OnData on_data)
      : api_(api), request_(std::move(request)), on_response_(std::move(on_response)), on_data_(std::move(on_data)) {
    start_.start({});
  }
  ~Exchange();

  void start();
  void conclude(const Response& response) {
    if (response.status == 401 && api_.credentials_.rejected(generation_) && !std::exchange(repeated_, true)) {
      return start_.start({});
    }
    if (response.status == 429 && request_.outwaits_throttling && ++throttled_ <= kMostThrottled) {
      // Spread out, or a burst would come back whole.
      return start_.start(jittered(std::clamp<net::Duration>(response.retry_after, kLeastRespite, 2 * kLeastRespite)));
    }
    std::exchange(on_response_, {})(response);
  }

 private:
  friend Attempt;

  ApiClient& api_;
  Request request_;
  OnResponse on_response_;
  OnData on_data_;
  Attempt* attempt_ = nullptr;
  uint64_t generation_ = 0;
  bool repeated_ = false;
  int throttled_ = 0;
  net::Timer start_{[this] { start(); }};
};

// One sending of it. The loop owns this, so it outlasts a cancellation from inside its own callbacks.
class ApiClient::Attempt final : public stream::Endpoint {
 public:
  explicit Attempt(Exchange& exchange)
      : exchange_(&exchange),
        connections_(exchange.api_.connections()),
        on_data_(exchange.on_data_),
        patience_(exchange.request_.patience) {
    exchange.attempt_ = this;
  }
  ~Attempt() override {
    if (exchange_) exchange_->attempt_ = nullptr;
  }

  void send(const Request& request, const Access& access) {
    http::Head head;
    head.method = request.method;
    head.target = request.target;
    access.address(head);
    head.add("Accept", request.accept);
    head.add("User-Agent", "fairlead");
    const std::string body = request.body;  // `request` may not survive the first write
    if (!body.empty()) {
      head.add("Content-Type", request.content_type);
      head.set_content_length(body.size());
    }
    silence_.start(patience_);
    link(*this, connections_->client.open(*connections_->backend, destination_));
    peer().write_head(head, body.empty());
    if (body.empty()) return;
    peer().write_data(body);
    peer().write_end(nullptr);
  }

  Exchange& detach(stream::Reason reason) {
    silence_.stop();
    Exchange& exchange = *std::exchange(exchange_, nullptr);
    exchange.attempt_ = nullptr;
    finish({reason});
    return exchange;
  }

 private:
  void write_head(http::Head& head, bool last) override {
    if (head.is_interim()) return;
    response_.status = head.status;
    response_.retry_after =
        std::chrono::seconds(net::parse_number<uint16_t>(head.find("Retry-After").value_or("")).value_or(0));
    for (const http::Field& field : head.fields) {
      if (net::equals_nocase(field.name, "Warning")) response_.warnings.emplace_back(field.value);
    }
    write_data({});
    if (last) write_end(nullptr);
  }
  void write_data(std::string_view data) override {
    silence_.start(patience_);
    if (on_data_ && response_.ok()) return on_data_(data);
    response_.body += data;
    if (response_.body.size() > kLargestObject) fail("the answer is larger than 32 MiB");
  }
  // The other end closes next, and keeps the connection for reuse.
  void write_end(http::Head*) override { complete_ = true; }
  void on_closed(const stream::Ending& ending) override {
    if (complete_) return detach(stream::Reason::complete).conclude(response_);
    fail(ending.detail.empty() ? "the connection was lost" : ending.detail);
  }
  bool congested() const override { return false; }
  void on_resume() override {}

  void fail(std::string why) { detach(stream::Reason::cancelled).conclude({.failure = std::move(why)}); }
  void on_silence() {
    if (complete_) return detach(stream::Reason::cancelled).conclude(response_);
    // Over HTTP/2, the next request would take the same dead connection.
    if (exchange_->api_.connections_ == connections_) exchange_->api_.connections_.reset();
    fail(std::format("it was silent for {} s", patience_ / std::chrono::seconds(1)));
  }

  Exchange* exchange_;
  std::shared_ptr<Connections> connections_;
  OnData on_data_;
  net::Duration patience_;
  client::Destination destination_;
  Response response_;
  bool complete_ = false;
  net::Timer silence_{[this] {
    if (exchange_) on_silence();
  }};
};

ApiClient::Exchange::~Exchange() {
  if (attempt_) attempt_->detach(stream::Reason::cancelled);
}

void ApiClient::Exchange::start() {
  const std::shared_ptr<const Access> access = api_.access();
  if (!access) return api_.awaiting_credentials_.push_back(*this);
  generation_ = access->generation;
  net::spawn<Attempt>(*this).send(request_, *access);
}

void ApiClient::Cancel::operator()(Exchange* exchange) const { delete exchange; }

ApiClient::ApiClient(const Config& config) try
    : config_(config),
      trust_(config_.server.scheme == "https" && !config_.insecure ? trust_in(config_.authorities) : nullptr),
      credentials_(config_.user, [this](const std::string& failure) { on_renewed(failure); }) {
} catch (const std::runtime_error& error) {
  throw std::runtime_error(config.origin + ": " + error.what());
}

ApiClient::Ticket ApiClient::send(Request request, OnResponse on_response, OnData on_data) {
  return Ticket(new Exchange(*this, std::move(request), std::move(on_response), std::move(on_data)));
}

std::shared_ptr<const Access> ApiClient::access() {
  if (!credentials_.ready()) return nullptr;
  const auto& backend = connections()->backend;
  if (access_ && access_->backend == backend && access_->generation == credentials_.generation()) return access_;
  Access next{backend, config_.server.authority, config_.server.path, config_.impersonation, credentials_.generation()};
  if (!credentials_.authorization().empty()) next.fields.emplace_back("Authorization", credentials_.authorization());
  return access_ = std::make_shared<Access>(std::move(next));
}

const std::string& ApiClient::authorities() {
  const net::Time now = net::Loop::current().now();
  if (config_.authorities_file.empty() || !trust_ || now < authorities_due_) return config_.authorities;
  authorities_due_ = now + kAuthoritiesLife;
  try {
    std::string pem = net::read_file(config_.authorities_file);
    if (pem.empty() || pem == config_.authorities) return config_.authorities;
    trust_ = trust_in(pem);
    config_.authorities = std::move(pem);
    connections_.reset();
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): it may be in the middle of being replaced
  }
  return config_.authorities;
}

const std::shared_ptr<ApiClient::Connections>& ApiClient::connections() {
  authorities();
  const bool tls = config_.server.scheme == "https";
  if (connections_ && (!tls || connections_->backend->tls->certificate == credentials_.certificate()))
    return connections_;
  connections_ = std::make_shared<Connections>();
  connections_->backend = backend_at(config_.server, config_.proxy);
  if (tls) {
    const std::string& name = config_.server_name.empty() ? config_.server.host : config_.server_name;
    connections_->backend->tls =
        std::make_shared<net::TlsClient>(net::TlsClient{trust_, name, true, credentials_.certificate()});
  }
  return connections_;
}

void ApiClient::on_renewed(const std::string& failure) {
  net::List<Waiter> waiting;
  waiting.swap(awaiting_credentials_);
  while (!waiting.empty()) {
    auto& exchange = static_cast<Exchange&>(waiting.front());
    waiting.pop_front();
    failure.empty() ? exchange.start() : exchange.conclude({.failure = failure});
  }
}

}  // namespace fairlead::kube
