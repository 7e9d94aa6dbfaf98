#include "doctor/report.h"

#include <algorithm>
#include <array>
#include <format>
#include <map>

#include "http/json_text.h"
#include "net/diagnostics.h"
#include "net/joined.h"

namespace fairlead::doctor {
namespace {

struct ProxyFacts {
  std::string_view name;
  std::string_view Cause::* fix;
};

// In the order of Proxy.
constexpr auto kProxies = std::to_array<ProxyFacts>({{"", &Cause::fix},
                                                     {"nginx", &Cause::nginx},
                                                     {"ingress-nginx", &Cause::ingress_nginx},
                                                     {"Traefik", &Cause::traefik},
                                                     {"HAProxy", &Cause::haproxy},
                                                     {"Caddy", &Cause::caddy},
                                                     {"Envoy", &Cause::envoy},
                                                     {"Fairlead", &Cause::fairlead}});
constexpr std::array<std::string_view, 3> kResultNames = {"pass", "fail", "skip"};

const ProxyFacts& facts_of(Proxy proxy) { return kProxies[static_cast<size_t>(proxy)]; }

std::string fix_for(const Cause& cause, const Report& report) {
  const ProxyFacts& proxy = facts_of(report.recognition.proxy);
  if (proxy.name.empty() || (cause.*proxy.fix).empty()) return std::string(cause.fix);
  std::string fix = std::format("{}: {}", proxy.name, cause.*proxy.fix);
  if (report.recognition.may_be_ingress_nginx && !cause.ingress_nginx.empty()) {
    fix += std::format("\nif it is ingress-nginx: {}", cause.ingress_nginx);
  }
  return fix;
}

// Breaks lines between words, outside `directives`, and indents all but the first.
std::string wrap(std::string_view text, size_t indent) {
  constexpr size_t kColumns = 118;
  const size_t width = kColumns - indent;
  std::string wrapped;
  while (true) {
    size_t end = text.find('\n');
    if (end > width && text.size() > width) {
      const std::string_view line = text.substr(0, text.rfind(' ', width));
      const bool in_directive = std::ranges::count(line, '`') % 2 == 1;
      end = std::min(text.rfind(' ', in_directive ? line.rfind('`') : width), end);
    }
    wrapped += text.substr(0, end);
    if (end == std::string_view::npos) return wrapped;
    wrapped += '\n' + std::string(indent, ' ');
    text.remove_prefix(end + 1);
  }
}

}  // namespace

size_t count(const Report& report, Result result) {
  return static_cast<size_t>(
      std::ranges::count(report.findings, result, [](const Finding& finding) { return finding.verdict.result; }));
}

std::string as_text(const Report& report, bool colour) {
  constexpr size_t kIndent = 24;
  constexpr std::array<std::string_view, 3> kLabels = {"pass", "FAIL", "skip"};
  constexpr std::array<std::string_view, 3> kColours = {"32", "1;31", "2"};
  const Recognition& recognition = report.recognition;
  std::string text = recognition.proxy == Proxy::unknown
                         ? report.url + ": no proxy recognised\n\n"
                         : std::format("{}: looks like {}, by {}\n\n", report.url, facts_of(recognition.proxy).name,
                                       recognition.evidence);
  std::map<const Cause*, std::string_view> explained_at;
  for (const auto& [check, verdict] : report.findings) {
    const auto index = static_cast<size_t>(verdict.result);
    const std::string label =
        colour ? std::format("\x1b[{}m{}\x1b[0m", kColours[index], kLabels[index]) : std::string(kLabels[index]);
    text += std::format("{}  {:<17} {}\n", label, check, wrap(net::printable(verdict.evidence), kIndent));
    const auto add = [&text](std::string_view name, std::string_view value) {
      text += std::format("{:>22}: {}\n", name, wrap(value, kIndent));
    };
    const Cause* cause = verdict.cause;
    if (!cause) continue;
    if (const auto [first, added] = explained_at.emplace(cause, check); !added) {
      add("cause", std::format("as for {}", first->second));
      continue;
    }
    add("cause", cause->summary);
    add("breaks", cause->breaks);
    add("fix", fix_for(*cause, report));
  }
  return text + std::format("\n{} passed, {} failed, {} skipped\n", count(report, Result::pass),
                            count(report, Result::fail), count(report, Result::skip));
}

std::string as_json(const Report& report) {
  using http::json_string;
  std::vector<std::string> checks;
  for (const auto& [check, verdict] : report.findings) {
    std::string advice;
    if (const Cause* cause = verdict.cause) {
      advice = std::format(R"(,"cause":"{}","summary":{},"breaks":{},"fix":{})", cause->id, json_string(cause->summary),
                           json_string(cause->breaks), json_string(fix_for(*cause, report)));
    }
    checks.push_back(std::format(R"({{"check":"{}","result":"{}","evidence":{}{}}})", check,
                                 kResultNames[static_cast<size_t>(verdict.result)], json_string(verdict.evidence),
                                 advice));
  }
  const Recognition& recognition = report.recognition;
  const std::string proxy = recognition.proxy == Proxy::unknown
                                ? "null"
                                : std::format(R"({{"name":"{}","evidence":{}}})", facts_of(recognition.proxy).name,
                                              json_string(recognition.evidence));
  return std::format("{{\"url\":{},\"ok\":{},\"proxy\":{},\"checks\":[\n{}\n]}}\n", json_string(report.url),
                     count(report, Result::fail) == 0, proxy, net::joined(checks, ",\n"));
}

}  // namespace fairlead::doctor
