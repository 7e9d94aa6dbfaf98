#include <gmock/gmock.h>

#include <deque>
#include <format>

#include "net/digest.h"
#include "policy/auth_service.h"
#include "policy/limiter.h"
#include "policy/password_checker.h"

namespace fairlead::policy {
namespace {

class PasswordTurns : public ::testing::Test {
 protected:
  struct Login final : PasswordChecker::Waiter {
    void on_password_checked(std::optional<std::string_view> user) override { then(user.has_value()); }
    std::function<void(bool)> then;
  };

  // `mark` goes into the order of answers, and a `!` after it if the password was right.
  void send(char mark, const std::string& ip, const std::string& password, const std::string& tenant = "a") {
    http::Head request;
    request.add("Authorization", "Basic " + net::base64_encode("ann:" + password));
    Login& login = logins_.emplace_back();
    login.then = [this, mark](bool right) {
      (order_ += mark) += right ? "!" : "";
      if (++answered_ == logins_.size()) loop_.stop();
    };
    const net::Address client =
        net::Address::parse_ip(ip, static_cast<uint16_t>(logins_.size())).value_or(net::Address());
    checker_.check({"realm", hashes_, tenant}, {.request = &request, .client = client}, login);
  }
  void guess(char mark, const std::string& ip, int times) {
    for (int i = 0; i < times; ++i) send(mark, ip, std::format("guess{}", logins_.size()));
  }
  std::string order() {
    loop_.run();
    return order_;
  }

 private:
  net::Loop loop_;
  std::shared_ptr<const BasicAuth::Hashes> hashes_ =
      std::make_shared<BasicAuth::Hashes>(BasicAuth::Hashes{{"ann", "$apr1$r31.....$HqJZimcKQFAMYayBlzkrA/"}});
  PasswordChecker checker_;
  std::deque<Login> logins_;
  std::string order_;
  size_t answered_ = 0;
};

TEST_F(PasswordTurns, ALoginWaitsForOneGuessOfEachClient) {
  guess('x', "192.0.2.1", 4);
  guess('y', "192.0.2.2", 4);
  send('a', "192.0.2.3", "myPassword");
  EXPECT_EQ(order(), "xya!xyxyxy");
}

TEST_F(PasswordTurns, ASubnetHasOneTurnAndItsAddressesShareIt) {
  guess('x', "2001:db8::1", 3);
  guess('y', "2001:db8::2", 1);
  guess('z', "2001:db8::3", 1);
  send('a', "2001:db8:0:1::1", "myPassword");
  EXPECT_EQ(order(), "xa!yzxx");
}

TEST_F(PasswordTurns, ManyClientsOfOneTenantAreOneTurnToAnother) {
  for (int i = 1; i <= 4; ++i) guess('x', std::format("192.0.2.{}", i), 1);
  send('b', "192.0.2.1", "myPassword", "b");
  EXPECT_EQ(order(), "xb!xxx");
}

TEST(PasswordLimits, RightPasswordsRemembered) {
  RightPasswords right;
  const auto add = [&](int from, int to) {
    for (int i = from; i < to; ++i) right.add(std::to_string(i), "hash");
  };
  add(0, 65'536);
  EXPECT_TRUE(right.contains("0", "hash"));
  EXPECT_FALSE(right.contains("0", "another"));
  add(65'536, 2 * 65'536 + 1);
  EXPECT_FALSE(right.contains("0", "hash"));
  EXPECT_FALSE(right.contains("65536", "hash"));
  EXPECT_TRUE(right.contains("131072", "hash"));
}

// One test, as the table is the process's. The loop does not run, so no debt is paid off.
TEST(RateLimits, AFloodOfAddressesCostsOnlyItsOwnRoute) {
  const net::Loop loop;
  std::unique_ptr<Seat> seat;
  const auto admit = [&](const Limits& limits, uint32_t client) {
    return admit_within(limits, net::Address::from_v4(&client, 0), seat);
  };
  const auto refused_of = [&](const Limits& limits, uint32_t clients, uint32_t step = 1) {
    uint32_t refused = 0;
    for (uint32_t client = 0; client < clients; client += step) refused += admit(limits, client) ? 0 : step;
    return refused;
  };
  // Each of its clients owes far less time than one of the flood.
  const Limits quiet{.zone = zone_named("a/quiet"), .per_second = 100, .burst_multiplier = 0};
  const Limits flooded{.zone = zone_named("b/flooded"), .per_minute = 1, .burst_multiplier = 0};
  const Limits flooded_with_burst{.zone = flooded.zone, .per_minute = 1, .burst_multiplier = 1};
  const Limits flooded_with_seats{.zone = flooded.zone, .concurrent = 1};
  constexpr uint32_t kOffender = 1'000'000;
  constexpr uint32_t kSeated = 1'000'001;
  EXPECT_EQ(refused_of(quiet, 5000), 0);
  while (admit(flooded_with_burst, kOffender)) {
  }
  ASSERT_TRUE(admit(flooded_with_seats, kSeated));

  EXPECT_EQ(refused_of(flooded, 245'000), 0);
  EXPECT_EQ(refused_of(flooded, 245'000, 100), 245'000);

  for (uint32_t client = 245'000; client < 450'000; ++client) ASSERT_TRUE(admit(flooded, client));
  EXPECT_EQ(refused_of(quiet, 5000), 5000);
  EXPECT_FALSE(admit(flooded_with_burst, kOffender));
  EXPECT_FALSE(admit(flooded_with_seats, kSeated));
  const uint32_t remembered = refused_of(flooded, 450'000, 50);
  EXPECT_GT(remembered, 170'000);
  EXPECT_LT(remembered, 275'000);
  seat.reset();
  EXPECT_TRUE(admit(flooded_with_seats, kSeated));
}

class AuthCacheLimits : public ::testing::Test {
 protected:
  void keep(int from, int to, size_t size, net::Time now = {}) {
    const AuthAnswer answer{.status = 200, .copied = {{"X-User", std::string(size, 'x')}}};
    for (int i = from; i < to; ++i) cache_.keep(std::to_string(i), rule_, answer, now);
  }
  int known_of(int count, net::Time now = {}) const {
    int known = 0;
    for (int i = 0; i < count; ++i) known += cache_.find(std::to_string(i), now) ? 1 : 0;
    return known;
  }

 private:
  std::shared_ptr<const ExternalAuth> rule_ =
      std::make_shared<ExternalAuth>(ExternalAuth{.service = {}, .cache_durations = {{200, std::chrono::minutes(5)}}});
  AuthCache cache_;
};

TEST_F(AuthCacheLimits, EightKiBForAnAnswer) {
  keep(0, 1, 8193);
  EXPECT_EQ(known_of(1), 0);
  keep(0, 1, 8100);
  EXPECT_EQ(known_of(1), 1);
}

// With its overhead, each answer is a little over 8 KiB, so nearly 4,000 fit.
TEST_F(AuthCacheLimits, ThirtyTwoMiBInAll) {
  keep(0, 3900, 8000);
  EXPECT_EQ(known_of(3900), 3900);
  for (int count = 3900; count < 16'000; count += 1000) {
    keep(count, count + 1000, 8000);
    EXPECT_THAT(known_of(count + 1000), ::testing::AllOf(::testing::Gt(1950), ::testing::Lt(4096)));
  }
}

TEST_F(AuthCacheLimits, OldAnswersMakeRoom) {
  const net::Time later = net::Time() + std::chrono::minutes(5);
  keep(0, 3000, 8000);
  EXPECT_EQ(known_of(3000, later), 0);
  keep(3000, 6000, 8000, later);
  EXPECT_EQ(known_of(6000, later), 3000);
}

}  // namespace
}  // namespace fairlead::policy
