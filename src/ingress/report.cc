#include "ingress/report.h"

#include <fmt/format.h>

#include "http/json_text.h"
#include "ingress/keys.h"

namespace fairlead::ingress {
namespace {

using http::json_string;

std::string_view name_of(Verdict verdict) {
  constexpr std::string_view kNames[] = {"applied", "needless", "notice", "unsupported", "broken", "closed"};
  return kNames[static_cast<size_t>(verdict)];
}

std::string_view status_of(const Report::Ingress& ingress) {
  if (!ingress.skipped.empty()) return "skipped";
  return ingress.works() ? "works" : "fails";
}

// Tenants write much of this, and it goes to a terminal.
std::string line(std::string_view text) {
  std::string safe;
  for (const char c : text) safe += static_cast<uint8_t>(c) < ' ' || c == 0x7f ? ' ' : c;
  return safe + '\n';
}

std::string row(std::string_view label, std::string_view text) {
  return text.empty() ? "" : line(fmt::format("  {:<12} {}", label, text));
}

std::string rows_of(const Findings& findings) {
  std::string rows;
  for (const Finding& finding : findings) {
    const std::string text = finding.text();
    rows += row(name_of(finding.verdict), text.substr(text.starts_with(kNginxPrefix) ? kNginxPrefix.size() : 0));
  }
  return rows;
}

std::string block_of(const Report::Ingress& ingress) {
  std::string block = line(fmt::format("Ingress {} ({}): {}", ingress.key.text(), ingress.place, status_of(ingress)));
  for (const auto& [path, backend] : ingress.routes) block += row("route", fmt::format("{} -> {}", path, backend));
  return block + row("reason", ingress.skipped) + rows_of(ingress.findings);
}

std::string block_of(const Explanation& url) {
  std::string block = line(url.url) + row("route", url.route);
  for (const std::string& rule : url.rules) block += row("rule", rule);
  if (!url.backend.empty()) block += row("sent as", url.target) + row("backend", url.backend);
  return block + row("endpoints", fmt::format("{}", fmt::join(url.endpoints, ", "))) + row("answer", url.answer);
}

std::string summary_of(const Report& report) {
  const auto count = [&](std::string_view status) { return std::ranges::count(report.ingresses, status, status_of); };
  const size_t total = report.ingresses.size();
  std::string summary = fmt::format("{} Ingress{}: {} working, {} failing, {} skipped", total, total == 1 ? "" : "es",
                                    count("works"), count("fails"), count("skipped"));
  const auto others = std::ssize(report.problems) + std::ranges::count_if(report.global, &Finding::is_failure);
  if (others > 0) summary += fmt::format("; {} other error{}", others, others == 1 ? "" : "s");
  return line(summary);
}

template <typename Range, typename Write>
std::string json_array(const Range& items, Write write) {
  std::string array;
  for (const auto& item : items) array += (array.empty() ? "" : ",") + write(item);
  return "[" + array + "]";
}

std::string json_or_null(const std::string& text) { return text.empty() ? "null" : json_string(text); }

std::string json_of(const Findings& findings) {
  return json_array(findings, [](const Finding& finding) {
    return fmt::format(R"({{"verdict":"{}","subject":{},"detail":{}}})", name_of(finding.verdict),
                       json_string(finding.subject), json_string(finding.detail));
  });
}

std::string json_of_ingress(const Report::Ingress& ingress) {
  const std::string routes = json_array(ingress.routes, [](const auto& route) {
    return fmt::format(R"({{"path":{},"backend":{}}})", json_string(route.first), json_string(route.second));
  });
  return fmt::format(R"({{"namespace":{},"name":{},"place":{},"status":"{}","reason":{},"routes":{},"findings":{}}})",
                     json_string(ingress.key.ns), json_string(ingress.key.name), json_string(ingress.place),
                     status_of(ingress), json_or_null(ingress.skipped), routes, json_of(ingress.findings));
}

std::string json_of_url(const Explanation& url) {
  return fmt::format(
      R"({{"url":{},"works":{},"route":{},"target":{},"rules":{},"backend":{},"endpoints":{},"answer":{}}})",
      json_string(url.url), url.works, json_or_null(url.route), json_or_null(url.target),
      json_array(url.rules, json_string), json_or_null(url.backend), json_array(url.endpoints, json_string),
      json_or_null(url.answer));
}

}  // namespace

Report make_report(const Translator& translator, const kube::Store& store, const std::vector<std::string>& urls) {
  Report report;
  for (const std::string& url : urls) report.urls.push_back(explain(translator.table(), url));
  if (!urls.empty()) return report;
  report.global = translator.global_findings();
  for (const kube::Ingress* ingress : store.all<kube::Ingress>()) {
    Report::Ingress& item = report.ingresses.emplace_back(
        Report::Ingress{ingress->key(), ingress->origin.text(), translator.why_not_ours(*ingress)});
    const Entry* entry = translator.find(item.key);
    if (!entry) continue;
    for (const Path& path : entry->paths) {
      if (path.kind != Path::Kind::app_root) item.routes.emplace_back(path.label(), text_of(path.backend));
    }
    std::multimap<Verdict, Finding> by_verdict;
    for (const Finding& finding : entry->findings()) by_verdict.emplace(finding.verdict, finding);
    for (const auto& [verdict, finding] : by_verdict) item.findings.push_back(finding);
  }
  return report;
}

bool Report::passes() const {
  return problems.empty() && std::ranges::none_of(global, &Finding::is_failure) &&
         std::ranges::all_of(ingresses, &Ingress::works) && std::ranges::all_of(urls, &Explanation::works);
}

std::string Report::text() const {
  std::vector<std::string> blocks;
  blocks.reserve(ingresses.size() + urls.size() + 2);
  for (const Ingress& ingress : ingresses) blocks.push_back(block_of(ingress));
  for (const Explanation& url : urls) blocks.push_back(block_of(url));
  if (!global.empty()) blocks.push_back("Global settings\n" + rows_of(global));
  if (urls.empty()) blocks.push_back(summary_of(*this));
  return fmt::format("{}", fmt::join(blocks, "\n"));
}

std::string Report::json() const {
  const std::string errors = json_array(problems, [](const kube::Problem& problem) {
    return fmt::format(R"({{"place":{},"detail":{}}})", json_string(problem.place), json_string(problem.what));
  });
  return fmt::format(R"({{"ok":{},"ingresses":{},"global":{},"errors":{},"urls":{}}})", passes(),
                     json_array(ingresses, json_of_ingress), json_of(global), errors, json_array(urls, json_of_url)) +
         '\n';
}

}  // namespace fairlead::ingress
