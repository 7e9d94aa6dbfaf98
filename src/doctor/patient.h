#pragma once

#include <functional>
#include <future>

#include "client/probe.h"
#include "doctor/doctor.h"
#include "doctor/finding.h"
#include "kube/url.h"

namespace fairlead::doctor {

using client::Probe;
using client::Transcript;

// The URL under examination, and the only way to it: every probe goes to one address and port.
struct Patient {
  // Throws std::invalid_argument for wrong usage, and std::runtime_error for a file that cannot be read.
  explicit Patient(const Options& given);

  bool is_tls() const { return url.scheme == "https"; }
  net::Duration time_left() const { return std::max(deadline - net::Clock::now(), net::Duration()); }
  // Both block, and any thread may call them. The second is for a probe that is quiet for --idle.
  Transcript send(const Probe& probe) const { return send_within(probe, time_left()); }
  Transcript hold(const Probe& probe) const { return send_within(probe, options.idle + options.timeout); }

  const Options& options;
  kube::Url url;
  std::string client;          // --as, or what the scheme implies
  std::string path_and_query;  // as it was written
  std::vector<net::Address> given_addresses;
  std::string token;
  client::Backend backend;
  net::Time deadline;

 private:
  Transcript send_within(Probe probe, net::Duration limit) const;
};

// Runs checks side by side, each on a thread, so that each reads top to bottom. Findings keep the order of the calls.
class Examination {
 public:
  void note(std::string_view check, Verdict verdict);
  // Once obstruct() has been called, both skip the check. The second is for one that others depend on, and waits.
  void start(std::string_view check, std::function<Verdict()> body);
  Verdict settle(std::string_view check, const std::function<Verdict()>& body);
  // Later checks cannot run, for this reason. The first reason stands.
  void obstruct(std::string why);
  bool obstructed() const { return !obstacle_.empty(); }
  // Calls `tick` several times a second until all have ended.
  std::vector<Finding> collect(const std::function<void()>& tick);

 private:
  std::vector<std::pair<std::string_view, std::future<Verdict>>> verdicts_;
  std::string obstacle_;
};

}  // namespace fairlead::doctor
