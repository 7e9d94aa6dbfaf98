#include "cli/jump.h"
#include "cli/program.h"
#include "jump/host.h"
#include "net/backlog.h"
#include "server/allowance.h"

namespace fairlead::cli {
namespace {

void run_jump(const jump::Options& options, const AdminOptions& admin_options) {
  const size_t budget = size_t{options.max_buffered_mib} << 20;
  // libssh has a second copy of what waits for a pod.
  net::limit_backlogs(budget != 0 ? budget : server::usual_buffer_budget() / 2, 1);
  jump::run(options, [&](const jump::Status& status) {
    admin::Subject subject{"jump", status.is_ready, {jump::kStreamKind}};
    subject.problems = [&] {
      std::vector<admin::Problem> all;
      for (const kube::Problem& problem : status.problems()) all.push_back({problem.place, problem.what});
      return all;
    };
    AdminPorts admin(admin_options, std::move(subject));
    admin.start();
    net::Loop::current().run();
  });
}

}  // namespace
}  // namespace fairlead::cli

int main(int argc, char** argv) {
  using namespace fairlead::cli;
  return run_program(argc, argv, [](Flags& program) { declare_jump(program, run_jump); });
}
