#pragma once

#include <map>
#include <set>

#include "tunnel/cluster.h"
#include "tunnel/login_limiter.h"
#include "tunnel/options.h"
#include "tunnel/token_file.h"

namespace fairlead::tunnel {

// Decides who a caller is and where they may go. It lives on the control thread.
class Authority {
 public:
  // A worker's interest in a verdict. Dropping it means that the callback will not come.
  using Interest = std::shared_ptr<std::function<void(Verdict&)>>;

  // Throws std::invalid_argument for a bad option, and std::runtime_error for a file that cannot be used.
  explicit Authority(const Options& options);

  // From any loop's thread, on which it calls back.
  [[nodiscard]] Interest ask(Petition petition, std::function<void(Verdict&)> on_verdict);

 private:
  using Reply = std::function<void(Verdict)>;

  void begin(Petition petition, Reply reply);
  Task<bool> hear(uint64_t id, Petition petition, Reply reply);
  Task<Identity> authenticate(std::string token, net::Address client);
  Task<Grant> locate(Identity user, Wish wish);
  Task<Grant> review(Grant grant);
  Task<std::string> list(Identity user, std::string ns);
  const Identity* in_token_file(const std::string& digest) const { return tokens_ ? tokens_->find(digest) : nullptr; }

  const Options& options_;
  net::Loop& loop_ = net::Loop::current();
  std::map<std::string, std::shared_ptr<const client::Backend>> fixed_;
  std::optional<TokenFile> tokens_;
  std::optional<Cluster> cluster_;
  LoginLimiter limiter_;
  std::map<net::Address, size_t> waiting_from_;
  std::multiset<std::string> listing_for_;
  uint64_t next_hearing_ = 0;
  std::map<uint64_t, Task<bool>> hearings_;
  std::vector<uint64_t> concluded_;
  net::Timer sweep_{[this] {
    for (const uint64_t id : std::exchange(concluded_, {})) hearings_.erase(id);
  }};
};

}  // namespace fairlead::tunnel
