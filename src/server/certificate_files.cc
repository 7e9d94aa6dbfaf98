#include "server/certificate_files.h"

#include <format>
#include <stdexcept>

#include "net/diagnostics.h"
#include "net/file.h"

namespace fairlead::server {
namespace {
constexpr auto kPollInterval = std::chrono::milliseconds(500);
// A stolen ticket key opens the TLS 1.2 sessions that it protected, so none lives long.
constexpr auto kTicketKeyLifetime = std::chrono::hours(12);
}  // namespace

CertificateFiles::CertificateFiles(const std::vector<Paths>& paths, OnChange on_change)
    : certificates_(paths.size()), on_change_(std::move(on_change)) {
  for (const Paths& pair : paths) {
    pairs_.push_back({pair});
    load(pairs_.size() - 1, false);
  }
  if (paths.empty()) {
    certificates_.push_back(std::make_shared<net::Certificate>(net::Certificate::self_signed()));
  } else {
    poll_timer_.start(kPollInterval);
  }
  publish();
}

bool CertificateFiles::load(size_t index, bool must_be_stable) {
  Pair& pair = pairs_[index];
  const std::string chain = net::read_file(pair.paths.certificate);
  const std::string key = net::read_file(pair.paths.key);
  const std::string content = chain + '\0' + key;
  // A chain that is still being written can parse without its intermediates, so a change must hold for two polls.
  const bool stable = std::exchange(pair.pending, content) == content;
  if (content == pair.loaded || (must_be_stable && !stable)) return false;
  try {
    certificates_[index] = std::make_shared<net::Certificate>(chain, key);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(
        std::format("certificate {} with key {}: {}", pair.paths.certificate, pair.paths.key, error.what()));
  }
  pair.loaded = content;
  return true;
}

void CertificateFiles::poll() {
  poll_timer_.start(kPollInterval);
  for (size_t index = 0; index < pairs_.size(); ++index) {
    Pair& pair = pairs_[index];
    try {
      if (load(index, true)) {
        publish();
        reloads_[0].add();
        net::say("reloaded the certificate " + pair.paths.certificate);
      }
      pair.problem.clear();
    } catch (const std::runtime_error& error) {
      if (std::exchange(pair.problem, error.what()) == error.what()) continue;
      reloads_[1].add();
      net::say(pair.problem + "; keeping the last good one");
    }
  }
}

std::vector<std::string> CertificateFiles::problems() const {
  std::vector<std::string> all;
  for (const Pair& pair : pairs_) {
    if (!pair.problem.empty()) all.push_back(pair.problem);
  }
  return all;
}

void CertificateFiles::publish() {
  on_change_(std::make_shared<net::TlsServer>(certificates_));
  ticket_key_timer_.start(kTicketKeyLifetime);
}

}  // namespace fairlead::server
