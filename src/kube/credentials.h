#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "kube/child_process.h"
#include "kube/kubeconfig.h"
#include "net/certificate.h"

namespace fairlead::kube {

// What a user presents now. Files are read again every minute, and a plugin is run again when its answer expires.
class Credentials {
 public:
  // `on_renewed` is called from the loop when a plugin has run, with why that failed if it did.
  // Throws std::runtime_error if a file cannot be used.
  Credentials(User user, std::function<void(const std::string& failure)> on_renewed);

  // False if a plugin must run first; it has then been started.
  bool ready();
  // The server refused what was current at that generation. True if another try may present something else.
  bool rejected(uint64_t generation);

  uint64_t generation() const { return generation_; }
  const std::string& authorization() const { return authorization_; }  // empty if there is none
  const std::shared_ptr<const net::Certificate>& certificate() const { return certificate_; }

 private:
  void read_files();
  void reread_files();
  void run_plugin(const ExecPlugin& plugin);
  void accept_answer(const ExecPlugin& plugin, const std::string& output);
  void present(std::string token, const std::string& chain, const std::string& key);
  void finish_plugin(const ExecPlugin& plugin, const std::string& failure);

  User user_;
  std::function<void(const std::string&)> on_renewed_;
  std::string authorization_;
  std::string chain_;
  std::shared_ptr<const net::Certificate> certificate_;
  uint64_t generation_ = 0;
  // By the wall clock, which runs on while a laptop sleeps.
  int64_t valid_until_ = 0;
  int64_t next_run_ = 0;
  bool running_ = false;
  std::string failure_;
  std::optional<ChildProcess> process_;
  net::Timer announce_{[this] {
    running_ = false;
    on_renewed_(failure_);
  }};
};

}  // namespace fairlead::kube
