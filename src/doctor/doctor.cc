#include "doctor/doctor.h"

#include <unistd.h>

#include <print>
#include <stdexcept>

#include "doctor/checks.h"
#include "doctor/recognition.h"
#include "doctor/report.h"
#include "net/diagnostics.h"
#include "net/environment.h"

namespace fairlead::doctor {
namespace {

auto* checks_for(const Patient& patient) {
  const std::string& client = patient.client;
  const Options& options = patient.options;
  const auto require = [](bool holds, const char* message) {
    if (!holds) throw std::invalid_argument(message);
  };
  auto* checks = client.empty()          ? check_echo
                 : client == "kubectl"   ? check_kubectl
                 : client == "ray"       ? check_ray
                 : client == "ssh"       ? check_ssh
                 : client == "websocket" ? check_websocket
                                         : nullptr;
  require(checks != nullptr, "--as must be kubectl, ray, ssh or websocket");
  require(options.target.empty() || client == "kubectl" || client == "ssh", "--target needs --as kubectl or --as ssh");
  require(options.backend_path.empty() || client.empty(), "--backend-path is for the echo backend, not for --as");
  require(options.backend_path.empty() || options.backend_path[0] == '/', "--backend-path must begin with /");
  require(client != "ray" || patient.url.path.empty(), "Ray Client cannot add a path prefix; give the URL without one");
  require(options.idle <= std::chrono::hours(24), "--idle must be at most 24h");
  return checks;
}

void draw_progress(net::Duration waited, net::Duration idle) {
  constexpr long kWidth = 30;
  waited = std::min(waited, idle);
  std::print(stderr, "\r\x1b[Kholding quiet streams [{:<{}}] {} of {} s",
             std::string(static_cast<size_t>(kWidth * waited / idle), '#'), kWidth, waited / std::chrono::seconds(1),
             std::chrono::ceil<std::chrono::seconds>(idle).count());
}

// A peer may quote the request in its answer.
void hide(std::string& text, const std::string& secret) {
  if (const size_t at = secret.empty() ? std::string::npos : text.find(secret.substr(0, 16)); at != std::string::npos) {
    text.replace(at, std::string::npos, "[the token]");
  }
}

}  // namespace

int run(const Options& options) {
  Patient patient(options);
  const auto checks = checks_for(patient);
  Examination examination;
  const std::string subject = check_connection(patient, examination);
  std::future<Transcript> error_page;
  if (!examination.obstructed()) error_page = std::async(std::launch::async, fetch_error_page, std::cref(patient));
  const Transcript answer = checks(patient, examination);

  const bool shows_progress = options.idle != net::Duration() && isatty(STDERR_FILENO) == 1;
  const net::Time began = net::Clock::now();
  Report report{patient.url.text()};
  report.findings = examination.collect([&] {
    if (shows_progress) draw_progress(net::Clock::now() - began, options.idle);
  });
  if (shows_progress) std::print(stderr, "\r\x1b[K");
  for (Finding& finding : report.findings) hide(finding.verdict.evidence, patient.token);
  if (error_page.valid()) report.recognition = recognise(answer, error_page.get(), subject);

  const bool colour =
      isatty(STDOUT_FILENO) == 1 && net::environment("NO_COLOR").empty() && net::environment("TERM") != "dumb";
  net::show(options.json ? as_json(report) : as_text(report, colour));
  return count(report, Result::fail) == 0 ? 0 : 1;
}

}  // namespace fairlead::doctor
