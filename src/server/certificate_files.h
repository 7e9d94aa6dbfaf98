#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "net/loop.h"
#include "net/metrics.h"
#include "net/tls_context.h"

namespace fairlead::server {

// Keeps a TlsServer in step with certificate and key files. It compares their content, so it follows any way of
// replacing them, a mounted Secret's swap of links included. A pair that does not load leaves the last good one in use.
class CertificateFiles {
 public:
  struct Paths {
    std::string certificate;
    std::string key;
  };
  using OnChange = std::function<void(const std::shared_ptr<const net::TlsServer>&)>;

  // With no paths, a self-signed certificate is used. Throws if a pair does not load; otherwise calls back at once.
  CertificateFiles(const std::vector<Paths>& paths, OnChange on_change);

  const std::vector<std::shared_ptr<const net::Certificate>>& in_use() const { return certificates_; }
  // Why files that have changed are not in use.
  std::vector<std::string> problems() const;

 private:
  struct Pair {
    Paths paths;
    std::string loaded{};  // both files' content
    std::string pending{};
    std::string problem{};
  };

  bool load(size_t index, bool must_be_stable);
  void poll();
  void publish();

  std::vector<Pair> pairs_;
  std::vector<std::shared_ptr<const net::Certificate>> certificates_;
  OnChange on_change_;
  net::Counter reloads_{
      "certificate_reloads_total", "Changes of the --cert and --key files.", {{"result", {"loaded", "refused"}}}};
  net::Timer poll_timer_{[this] { poll(); }};
  net::Timer ticket_key_timer_{[this] { publish(); }};
};

}  // namespace fairlead::server
