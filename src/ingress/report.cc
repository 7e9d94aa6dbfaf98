#include "ingress/report.h"

#include <format>

#include "http/json_text.h"
#include "ingress/companion.h"
#include "ingress/keys.h"
#include "net/joined.h"

namespace fairlead::ingress {
namespace {

using http::json_string;

std::string_view name_of(Verdict verdict) {
  constexpr std::string_view kNames[] = {"applied", "needless", "notice", "unsupported", "broken", "closed"};
  return kNames[static_cast<size_t>(verdict)];
}

std::string_view status_of(const Report::Object& object) {
  if (!object.skipped.empty()) return "skipped";
  return object.works() ? "works" : "fails";
}

// Tenants write much of this, and it goes to a terminal.
std::string line(std::string_view text) {
  std::string safe;
  for (const char c : text) safe += static_cast<uint8_t>(c) < ' ' || c == 0x7f ? ' ' : c;
  return safe + '\n';
}

std::string row(std::string_view label, std::string_view text) {
  return text.empty() ? "" : line(std::format("  {:<12} {}", label, text));
}

std::string rows_of(const Findings& findings) {
  std::string rows;
  for (const Finding& finding : findings) {
    const std::string text = finding.text();
    rows += row(name_of(finding.verdict), text.substr(text.starts_with(kNginxPrefix) ? kNginxPrefix.size() : 0));
  }
  return rows;
}

std::string block_of(const Report::Object& object) {
  std::string block = line(
      std::format("{} {} ({}): {}", kube::name_of(object.kind), object.key.text(), object.place, status_of(object)));
  for (const auto& [path, backend] : object.routes) block += row("route", std::format("{} -> {}", path, backend));
  return block + row("reason", object.skipped) + rows_of(object.findings);
}

std::string block_of(const Explanation& url) {
  std::string block = line(url.url) + row("route", url.route);
  for (const std::string& rule : url.rules) block += row("rule", rule);
  if (!url.backend.empty()) block += row("sent as", url.target) + row("backend", url.backend);
  return block + row("endpoints", net::joined(url.endpoints, ", ")) + row("answer", url.answer);
}

std::string tally_of(const std::vector<Report::Object>& objects, std::string_view one, std::string_view many) {
  const auto count = [&](std::string_view status) { return std::ranges::count(objects, status, status_of); };
  return std::format("{} {}: {} working, {} failing, {} skipped", objects.size(), objects.size() == 1 ? one : many,
                     count("works"), count("fails"), count("skipped"));
}

std::string summary_of(const Report& report) {
  std::string summary;
  if (!report.ingresses.empty() || report.gateway_api.empty())
    summary = tally_of(report.ingresses, "Ingress", "Ingresses");
  if (!report.gateway_api.empty())
    summary +=
        (summary.empty() ? "" : "; ") + tally_of(report.gateway_api, "Gateway API object", "Gateway API objects");
  const auto others = std::ssize(report.problems) + std::ranges::count_if(report.global, &Finding::is_failure);
  if (others > 0) summary += std::format("; {} other error{}", others, others == 1 ? "" : "s");
  return line(summary);
}

std::string json_or_null(const std::string& text) { return text.empty() ? "null" : json_string(text); }

std::string json_of(const Findings& findings) {
  return http::json_array(findings, [](const Finding& finding) {
    return std::format(R"({{"verdict":"{}","subject":{},"detail":{}}})", name_of(finding.verdict),
                       json_string(finding.subject), json_string(finding.detail));
  });
}

std::string json_of_object(const Report::Object& object) {
  const std::string routes = http::json_array(object.routes, [](const auto& route) {
    return std::format(R"({{"path":{},"backend":{}}})", json_string(route.first), json_string(route.second));
  });
  return std::format(
      R"({{{}"namespace":{},"name":{},"place":{},"status":"{}","reason":{},"routes":{},"findings":{}}})",
      object.kind == kube::Kind::ingress ? "" : std::format(R"("kind":"{}",)", kube::name_of(object.kind)),
      json_string(object.key.ns), json_string(object.key.name), json_string(object.place), status_of(object),
      json_or_null(object.skipped), routes, json_of(object.findings));
}

std::string json_of_url(const Explanation& url) {
  return std::format(
      R"({{"url":{},"works":{},"route":{},"target":{},"rules":{},"backend":{},"endpoints":{},"answer":{}}})",
      json_string(url.url), url.works, json_or_null(url.route), json_or_null(url.target),
      http::json_array(url.rules, json_string), json_or_null(url.backend), http::json_array(url.endpoints, json_string),
      json_or_null(url.answer));
}

}  // namespace

Report make_report(const Translator& translator, const kube::Store& store, const std::vector<std::string>& urls,
                   const Companion* companion) {
  Report report;
  proxy::RouteTable table = translator.table();
  if (companion) companion->add_to(table);
  for (const std::string& url : urls) report.urls.push_back(explain(table, url));
  if (!urls.empty()) return report;
  if (companion) report.gateway_api = companion->report(table);
  report.global = translator.global_findings();
  for (const kube::Ingress* ingress : store.all<kube::Ingress>()) {
    Report::Object& item = report.ingresses.emplace_back(
        Report::Object{ingress->key(), ingress->origin.text(), translator.why_not_ours(*ingress)});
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
         std::ranges::all_of(ingresses, &Object::works) && std::ranges::all_of(gateway_api, &Object::works) &&
         std::ranges::all_of(urls, &Explanation::works);
}

std::string Report::text() const {
  std::vector<std::string> blocks;
  blocks.reserve(ingresses.size() + gateway_api.size() + urls.size() + 2);
  for (const Object& ingress : ingresses) blocks.push_back(block_of(ingress));
  for (const Object& object : gateway_api) blocks.push_back(block_of(object));
  for (const Explanation& url : urls) blocks.push_back(block_of(url));
  if (!global.empty()) blocks.push_back("Global settings\n" + rows_of(global));
  if (urls.empty()) blocks.push_back(summary_of(*this));
  return net::joined(blocks, "\n");
}

std::string Report::json() const {
  const std::string errors = http::json_array(problems, [](const kube::Problem& problem) {
    return std::format(R"({{"place":{},"detail":{}}})", json_string(problem.place), json_string(problem.what));
  });
  return std::format(R"({{"ok":{},"ingresses":{},"gateway_api":{},"global":{},"errors":{},"urls":{}}})", passes(),
                     http::json_array(ingresses, json_of_object), http::json_array(gateway_api, json_of_object),
                     json_of(global), errors, http::json_array(urls, json_of_url)) +
         '\n';
}

}  // namespace fairlead::ingress
