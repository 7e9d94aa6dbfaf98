#include <gmock/gmock.h>

#include <deque>
#include <format>

#include "kube_support.h"
#include "net/listener.h"
#include "net/resolver.h"
#include "tunnel/authority.h"

namespace fairlead {
namespace {

// The names are numbers, for which no name server is asked. No look-up ends until the loop runs.
TEST(DnsLimits, WaitingNames) {
  struct Asker final : net::Resolver::Waiter {
    void on_resolved(const net::Resolution& resolution) override { then(resolution); }
    std::function<void(const net::Resolution&)> then;
  };
  net::Loop loop;
  net::Resolver resolver;
  std::deque<Asker> askers;
  std::map<std::string, size_t> outcomes;
  size_t waiting = 0;
  const auto ask = [&](int from, int to) {
    for (int i = from; i < to; ++i) {
      askers.emplace_back().then = [&](const net::Resolution& resolution) {
        ++outcomes[resolution.addresses.empty() ? resolution.error : "found"];
        if (--waiting == 0) loop.stop();
      };
      ++waiting;
      resolver.resolve(std::format("127.1.{}.{}", i / 256, i % 256), askers.back());
    }
  };
  constexpr int kTaken = 16 + 4096;
  ask(0, kTaken);
  ask(0, 100);  // more requests for a name take no more room
  EXPECT_EQ(waiting, kTaken + 100);
  ask(kTaken, kTaken + 10'000);
  EXPECT_EQ(outcomes["too many names are being looked up"], 10'000);
  loop.run();
  EXPECT_EQ(outcomes["found"], kTaken + 100);
  ask(20'000, 20'001);
  ASSERT_EQ(waiting, 1);
  loop.run();
  EXPECT_EQ(outcomes["found"], kTaken + 101);
}

// Each login waits for the gateway's credential plugin, and ends when that fails. The API server is never dialled.
class LoginLimits : public kube::InFolder {
 protected:
  LoginLimits() {
    options_.to_pods = true;
    options_.kubeconfig = write("kubeconfig", std::format(R"(
current-context: c
contexts: [{{name: c, context: {{cluster: c, user: u}}}}]
clusters: [{{name: c, cluster: {{server: "https://{}"}}}}]
users: [{{name: u, user: {{exec: {{apiVersion: client.authentication.k8s.io/v1, command: "false", interactiveMode: Never}}}}}}]
)",
                                                          api_.address.text()));
    authority_ = std::make_unique<tunnel::Authority>(options_);
  }

  void log_in(const std::string& ip, int times) {
    for (int i = 0; i < times; ++i) {
      ++waiting_;
      const net::Address client = net::Address::parse_ip(ip, static_cast<uint16_t>(i)).value_or(net::Address());
      const auto note = [this, ip](const tunnel::Verdict& verdict) {
        if (verdict.refusal && verdict.refusal->text.starts_with("too many logins are under way")) {
          EXPECT_EQ(verdict.refusal->status, 503);
          ++turned_away_[ip];
        }
        if (--waiting_ == 0) loop_.stop();
      };
      interests_.push_back(authority_->ask({tunnel::Petition::Kind::identify, "token", client}, note));
    }
  }
  using Counts = std::map<std::string, int>;
  Counts turned_away() {
    loop_.run();
    return std::exchange(turned_away_, {});
  }

 private:
  net::Loop loop_;
  net::BoundSocket api_ = net::BoundSocket::listen_on("127.0.0.1:0");
  tunnel::Options options_;
  std::unique_ptr<tunnel::Authority> authority_;
  std::vector<tunnel::Authority::Interest> interests_;
  Counts turned_away_;
  int waiting_ = 0;
};

TEST_F(LoginLimits, FromOneAddress) {
  log_in("192.0.2.1", 2000);
  log_in("192.0.2.2", 512);
  EXPECT_EQ(turned_away(), (Counts{{"192.0.2.1", 2000 - 512}}));
  log_in("192.0.2.1", 512);
  EXPECT_EQ(turned_away(), Counts());
}

TEST_F(LoginLimits, ASubnetIsOneAddress) {
  log_in("2001:db8::1", 512);
  log_in("2001:db8::2", 1);
  log_in("2001:db8:0:1::1", 1);
  EXPECT_EQ(turned_away(), (Counts{{"2001:db8::2", 1}}));
}

TEST_F(LoginLimits, InAll) {
  for (int i = 1; i <= 8; ++i) log_in(std::format("192.0.2.{}", i), 512);
  log_in("192.0.2.9", 2000);
  EXPECT_EQ(turned_away(), (Counts{{"192.0.2.9", 2000}}));
  log_in("192.0.2.9", 1);
  EXPECT_EQ(turned_away(), Counts());
}

}  // namespace
}  // namespace fairlead
