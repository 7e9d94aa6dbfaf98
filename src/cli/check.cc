#include "ingress/check.h"

#include <stdexcept>

#include "cli/cluster_flags.h"
#include "cli/commands.h"
#include "gateway_api/companion.h"
#include "net/diagnostics.h"

namespace fairlead::cli {
namespace {

struct CheckOptions {
  ingress::Options objects;
  std::vector<std::string> urls;
  bool json = false;
  bool annotations = false;
};

int check(const CheckOptions& options) {
  if (options.annotations) {
    net::show(ingress::annotation_reference());
    return 0;
  }
  if (!has_source(options.objects)) throw std::invalid_argument("there is nothing to check; give -f PATH or --cluster");
  return ingress::check(options.objects, gateway_api::make_companion, options.urls, options.json);
}

}  // namespace

void add_check(Flags& program) {
  Flags flags =
      program.command("check", "Say what serve would make of these objects; exit 1 if a route would not work");
  auto& options = flags.keep<CheckOptions>();
  add_object_flags(flags, options.objects);
  flags.repeated("--url", "URL", options.urls, "Explain which route, rules and backend it gets");
  flags.toggle("--json", options.json, "Print JSON");
  flags.toggle("--annotations", options.annotations, "Print the reference of annotations");
  flags.action([&options] { return check(options); });
}

}  // namespace fairlead::cli
