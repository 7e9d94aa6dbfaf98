#include "kube/credentials.h"

#include <algorithm>
#include <ctime>

#include "http/validator.h"
#include "kube/node.h"
#include "kube/timestamp.h"
#include "net/digest.h"

namespace fairlead::kube {
namespace {

constexpr int64_t kRereadSeconds = 60;
// Neither a plugin that fails nor one whose answers are stale or refused is run more often than this.
constexpr int64_t kRestSeconds = 2;
// It may be waiting for a login in a browser.
constexpr auto kPluginLimit = std::chrono::minutes(2);

int64_t now() { return std::time(nullptr); }

}  // namespace

Credentials::Credentials(User user, std::function<void(const std::string&)> on_renewed)
    : user_(std::move(user)), on_renewed_(std::move(on_renewed)) {
  if (!user_.exec) read_files();
}

bool Credentials::ready() {
  if (running_) return false;
  if (now() < valid_until_) return true;
  if (!user_.exec) {
    reread_files();
    return true;
  }
  const bool resting = now() < next_run_;
  if (resting && failure_.empty()) return true;
  running_ = true;
  resting ? announce_.start({}) : run_plugin(*user_.exec);
  return false;
}

bool Credentials::rejected(uint64_t generation) {
  if (generation != generation_) return true;
  if (user_.exec) {
    valid_until_ = 0;
    return now() >= next_run_;
  }
  reread_files();
  return generation != generation_;
}

void Credentials::read_files() {
  valid_until_ = now() + kRereadSeconds;
  const std::string token = user_.token.read();
  if (token.empty() && !user_.token.empty())
    throw std::runtime_error("the token file " + user_.token.file + " is empty");
  present(token, user_.certificate.read(), user_.key.read());
}

void Credentials::reread_files() {
  try {
    read_files();
  } catch (const std::runtime_error&) {
    valid_until_ = now() + kRestSeconds;  // they may be in the middle of being replaced; what we have stays
  }
}

void Credentials::present(std::string token, const std::string& chain, const std::string& key) {
  constexpr const char* kSpace = " \t\r\n";
  token.erase(token.find_last_not_of(kSpace) + 1).erase(0, token.find_first_not_of(kSpace));
  if (!http::is_field_value(token)) throw std::runtime_error("the token has a line break or a control character in it");
  std::string authorization = !token.empty() ? "Bearer " + token
                              : !user_.username.empty()
                                  ? "Basic " + net::base64_encode(user_.username + ':' + user_.password)
                                  : "";
  if (chain == chain_ && authorization == authorization_) return;
  try {
    if (chain != chain_) certificate_ = chain.empty() ? nullptr : std::make_shared<net::Certificate>(chain, key);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(std::string("the client certificate: ") + error.what());
  }
  chain_ = chain;
  authorization_ = std::move(authorization);
  ++generation_;
}

void Credentials::run_plugin(const ExecPlugin& plugin) {
  const auto on_exit = [this, &plugin](const std::string& output, const std::string& failure) {
    try {
      if (failure.empty()) accept_answer(plugin, output);
      finish_plugin(plugin, failure);
    } catch (const std::runtime_error& error) {
      finish_plugin(plugin, error.what());
    }
  };
  std::vector<std::string> command = plugin.arguments;
  command.insert(command.begin(), plugin.command);
  try {
    process_.emplace(std::move(command), plugin.environment, kPluginLimit, on_exit);
  } catch (const std::system_error& error) {
    finish_plugin(plugin, error.what() + (plugin.install_hint.empty() ? "" : ". " + plugin.install_hint));
  }
}

void Credentials::accept_answer(const ExecPlugin& plugin, const std::string& output) {
  const Node answer = parse_json(output);
  if (answer["kind"].text != "ExecCredential" || answer["apiVersion"].text != plugin.api_version) {
    throw std::runtime_error("it did not print an ExecCredential of " + plugin.api_version);
  }
  const Node& status = answer["status"];
  const std::string& chain = status["clientCertificateData"].text;
  if (status["token"].text.empty() && chain.empty())
    throw std::runtime_error("it gave neither a token nor a certificate");
  const Node& expiry = status["expirationTimestamp"];
  const auto valid_until = expiry.is_null() ? INT64_MAX : parse_timestamp(expiry.text);
  if (!valid_until) throw std::runtime_error("its expirationTimestamp is not a time");
  present(status["token"].text, chain, status["clientKeyData"].text);
  valid_until_ = *valid_until;
}

void Credentials::finish_plugin(const ExecPlugin& plugin, const std::string& failure) {
  failure_ = failure.empty() ? "" : "the credential plugin " + plugin.command + ": " + failure;
  std::ranges::replace(failure_, '\n', ' ');
  next_run_ = now() + kRestSeconds;
  announce_.start({});
}

}  // namespace fairlead::kube
