#include "ingress/check.h"

#include "ingress/companion.h"
#include "net/diagnostics.h"

namespace fairlead::ingress {

int check(const Options& options, MakeCompanion make_companion, const std::vector<std::string>& urls, bool json) {
  // A bad URL is wrong usage, so it is found before any source is read.
  for (const std::string& url : urls) explain({}, url);
  kube::SourceOptions wanted = source_options(options);
  wanted.once = true;

  net::Loop loop;
  std::optional<Translator> translator;
  std::unique_ptr<Companion> companion;
  kube::Sources sources(wanted, [&](const std::vector<kube::Change>& changes) {
    if (!translator) return;
    translator->update(changes);
    companion->update(changes, translator->table());
    if (!sources.store().any_pending()) loop.stop();
  });
  translator.emplace(options, sources.store(), sources.cluster_ca());
  companion = make_companion(translator->resources());
  loop.run();

  Report report = make_report(*translator, sources.store(), urls, companion.get());
  report.problems = sources.problems();
  for (const kube::Problem& problem : report.problems) net::say(problem.text());
  net::show(json ? report.json() : report.text());
  return report.passes() ? 0 : 1;
}

}  // namespace fairlead::ingress
