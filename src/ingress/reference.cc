#include <format>

#include "ingress/check.h"
#include "ingress/keys.h"
#include "ingress/values.h"
#include "net/joined.h"

namespace fairlead::ingress {
namespace {

constexpr std::string_view kIntroduction = R"(# Annotations and ConfigMap keys

<!-- Made from src/ingress/keys.cc by `fairlead check --annotations`. -->

Annotations start with `nginx.ingress.kubernetes.io/`. Traefik's start with `ingress.kubernetes.io/` or
`traefik.ingress.kubernetes.io/`, and are ignored in the class `nginx` and in any whose controller is
`k8s.io/ingress-nginx`. ConfigMap keys go in the one that `--configmap` names, and are the defaults of the annotations.
A key that is not listed is reported and ignored. An empty value counts as unwritten, unless its row says otherwise.

A route that is *closed* still matches, and answers 503. [Ingress](ingress.md) has the rules of routing and of tenants.
URLs, rewrites and keys may use nginx's common variables, such as `$host`, `$request_uri` and `$http_NAME`, and
`$namespace`, `$ingress_name`, `$service_name` and `$service_port`. `$http_NAME` takes a header with underscores only if there
is none with dashes.
)";

std::string_view place_text(Place place) {
  constexpr std::string_view kTexts[] = {"annotation", "ConfigMap", "both", "annotation; ConfigMap with `global-`",
                                         "annotation"};
  return kTexts[static_cast<size_t>(place)];
}

std::string_view outcome_text(Role role) {
  constexpr std::string_view kTexts[] = {"ignored", "closed", "closed", "needless", "ignored", "closed"};
  return kTexts[static_cast<size_t>(role)];
}

}  // namespace

std::string annotation_reference() {
  std::string page(kIntroduction);
  for (const Section& section : key_table()) {
    page += std::format("\n## {}\n\n| Key | Where | Meaning | If not applied |\n| --- | --- | --- | --- |\n",
                        section.title);
    for (const Key& key : section.keys) {
      std::string remark = key.needs.empty() ? "" : std::format(". Needs `{}`", key.needs);
      if (!key.yields_to.empty()) {
        remark +=
            std::format(". Yields to ingress-nginx's `{}`", net::joined(values::split(key.yields_to, " "), "` or `"));
      }
      page += std::format("| `{}` | {} | {}{} | {} |\n", net::joined(values::split(key.names, " "), "`, `"),
                          place_text(key.place), key.meaning, remark, outcome_text(key.role));
    }
  }
  return page;
}

}  // namespace fairlead::ingress
