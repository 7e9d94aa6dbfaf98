#include "tunnel/cluster.h"

#include <format>

#include "http/escapes.h"
#include "http/json_text.h"
#include "kube/watch.h"

namespace fairlead::tunnel {
namespace {

using http::json_string;

[[noreturn]] void throw_api_failure(const std::string& path, const kube::Response& response) {
  throw Refusal{503,
                response.status == 403 ? "the gateway lacks a right that tunnels need; its log names it"
                                       : "the gateway got no answer from the API server; try again",
                path + ": " + response.describe()};
}

struct Answer : std::suspend_always {
  Answer(kube::ApiClient& client, kube::Request asked) : api(client), request(std::move(asked)) {}
  void await_suspend(std::coroutine_handle<> caller) {
    ticket = api.send(request, [this, caller](const kube::Response& answer) {
      response = answer;
      caller.resume();
    });
  }

  kube::ApiClient& api;
  kube::Request request;
  kube::Response response;
  kube::ApiClient::Ticket ticket;
};

struct PodListing final : std::suspend_always, kube::Watch::Handler {
  PodListing(kube::ApiClient& api, kube::Watch::Options options, std::function<bool(const Pod&)> wanted)
      : keep(std::move(wanted)), watch(api, std::move(options), *this) {}
  void await_suspend(std::coroutine_handle<> awaiting) { caller = awaiting; }

  void on_listing() override { pods.clear(); }
  void on_object(const kube::Node& object, bool) override {
    if (Pod pod(object); keep(pod)) pods.push_back(std::move(pod));
  }
  void on_listed() override { done.start({}); }
  void on_watching() override {}
  void on_failure(const kube::Response& response) override {
    failure = response;
    done.start({});
  }

  std::function<bool(const Pod&)> keep;
  std::vector<Pod> pods;
  std::optional<kube::Response> failure;
  std::coroutine_handle<> caller;
  kube::Watch watch;
  net::Timer done{[this] { caller.resume(); }};  // not from inside the watch, which the caller destroys
};

std::vector<std::string> texts_in(const kube::Node& list) {
  std::vector<std::string> texts;
  texts.reserve(list.children.size());
  for (const kube::Node& item : list.children) texts.push_back(item.text);
  return texts;
}

}  // namespace

Task<kube::Node> Cluster::ask(std::string path, std::string body) {
  const bool reading = body.empty();
  Answer answer(api_, {.target = path,
                       .method = reading ? "GET" : "POST",
                       .body = std::move(body),
                       .patience = std::chrono::seconds(15),
                       .outwaits_throttling = true});
  co_await answer;
  if (reading && answer.response.status == 404) co_return kube::Node();
  kube::Node object = kube::parse_json(answer.response.body);
  if (!answer.response.ok() || object.is_null()) throw_api_failure(path, answer.response);
  co_return object;
}

Task<kube::Node> Cluster::get(std::string path) { return ask(std::move(path), {}); }

Task<std::optional<Identity>> Cluster::review_token(std::string token) {
  auto asking =
      ask("/apis/authentication.k8s.io/v1/tokenreviews",
          std::format(R"({{"apiVersion":"authentication.k8s.io/v1","kind":"TokenReview","spec":{{"token":{}}}}})",
                      json_string(token)));
  const kube::Node review = co_await asking;
  const kube::Node& user = review["status"]["user"];
  const std::string& name = user["username"].text;
  if (!review["status"]["authenticated"].is_true() || name.empty() || name == "system:anonymous")
    co_return std::nullopt;
  std::string extra;
  for (const kube::Node& entry : user["extra"].children) {
    extra += std::format("{}{}:{}", extra.empty() ? "" : ",", json_string(entry.key),
                         http::json_array(texts_in(entry), json_string));
  }
  Identity identity{name, user["uid"].text, texts_in(user["groups"]), '{' + extra + '}'};
  co_return identity;
}

Task<bool> Cluster::may_reach(const Identity& user, std::string ns, std::string pod) {
  auto asking =
      ask("/apis/authorization.k8s.io/v1/subjectaccessreviews",
          std::format(
              R"({{"apiVersion":"authorization.k8s.io/v1","kind":"SubjectAccessReview","spec":{{"user":{},"uid":{},)"
              R"("groups":{},"extra":{},"resourceAttributes":{{"verb":"create","version":"v1","resource":"pods",)"
              R"("subresource":"portforward","namespace":{},"name":{}}}}}}})",
              json_string(user.name), json_string(user.uid), http::json_array(user.groups, json_string), user.extra,
              json_string(ns), json_string(pod)));
  const kube::Node review = co_await asking;
  const kube::Node& status = review["status"];
  // An authorizer that failed has not said no.
  if (!status["allowed"].is_true() && !status["denied"].is_true() && !status["evaluationError"].text.empty()) {
    throw_api_failure("a SubjectAccessReview", {.failure = status["evaluationError"].text});
  }
  co_return status["allowed"].is_true();
}

Task<std::vector<Pod>> Cluster::running_pods(std::string ns, std::string selector,
                                             std::function<bool(const Pod&)> keep) {
  const std::string path = ns.empty() ? "/api/v1/pods" : "/api/v1/namespaces/" + ns + "/pods";
  const std::string query = "fieldSelector=status.phase%3DRunning&labelSelector=" + http::escape_component(selector);
  PodListing listing(api_, {.path = path, .selector = query, .once = true}, std::move(keep));
  co_await listing;
  if (listing.failure) throw_api_failure(path, *listing.failure);
  co_return std::move(listing.pods);
}

}  // namespace fairlead::tunnel
