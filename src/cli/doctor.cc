#include "doctor/doctor.h"

#include "cli/commands.h"

namespace fairlead::cli {

void add_doctor(Flags& program) {
  Flags flags = program.command("doctor", "Try each kind of stream through any proxy; name what broke, and the fix");
  auto& options = flags.keep<doctor::Options>();
  flags.argument("URL", options.url, "The proxy's URL for `fairlead echo`, or with --as for a real backend");
  flags.value("--as", "CLIENT", options.client, "Run the handshake of kubectl, ray, ssh or websocket");
  flags.value("--target", "NAME", options.target, "The NAMESPACE/POD for --as kubectl, or the name for --as ssh");
  flags.value("--token-file", "FILE", options.token_file, "A bearer token, sent over verified TLS or loopback only");
  flags.value("--backend-path", "PATH", options.backend_path, "What the URL's path should become (default /)");
  flags.duration("--idle", options.idle, "Also hold quiet streams open for this long");
  flags.repeated("--resolve", "[HOST:PORT:]IP", options.resolve, "Dial this address in place of the URL's host");
  flags.list("--ca", "FILE", options.authorities, "Extra trust for the proxy's certificate");
  flags.duration("--timeout", options.timeout, "The deadline for all checks together, --idle aside");
  flags.toggle("--json", options.json, "Print JSON");
  // In a gateway's pod, these hold its targets and its users' tokens; and the URL may be anyone's.
  flags.ignore_variable("--target");
  flags.ignore_variable("--token-file");
  flags.action([&options] { return doctor::run(options); });
}

}  // namespace fairlead::cli
