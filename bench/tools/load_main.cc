// The clients and the backend, in one loop: they share a core, and so spare each other the context switches.
//
// The driver writes one command a line to stdin. "open N" and "roll" are answered with "ok P50 P99", "begin" starts
// the latency record afresh, and any wrong reply from the proxy ends the program with "failed: REASON".
#include <arpa/inet.h>
#include <sys/mman.h>

#include <CLI/CLI.hpp>
#include <sstream>

#include "connection.h"
#include "protocols.h"

namespace bench {
namespace {

class Commands : public Watcher {
 public:
  Commands(Loop& loop, int fd, Load& load) : Watcher(loop, fd), load_(load) {}

  void on_ready(uint32_t) override {
    std::array<char, 256> text{};
    if (read(fd(), text.data(), text.size() - 1) <= 0) std::_Exit(0);
    std::istringstream words(text.data());
    for (std::string word; words >> word;) {
      if (size_t count = 0; word == "open" && words >> count) {
        load_.open(count);
      } else if (word == "roll") {
        load_.call_roll();
      } else if (word == "begin") {
        load_.begin();
      } else {
        fail("unknown command " + word);
      }
    }
  }

 private:
  Load& load_;
};

// Two long fields, like a token and a cookie, take half of the bytes; short ones take the rest.
std::vector<std::pair<std::string, std::string>> make_padding(size_t total) {
  constexpr size_t kShortLine = 80;
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
  std::vector<std::pair<std::string, std::string>> fields;
  for (size_t used = 0; used < total;) {
    const std::string name = std::string(Workload::kPaddingPrefix) + std::to_string(fields.size());
    const size_t line = std::max(fields.size() < 2 ? total / 4 : 0, kShortLine);
    std::string value(line - name.size() - std::strlen(": \r\n"), ' ');
    for (char& letter : value) letter = kLetters[used++ % kLetters.size()];
    used += line - value.size();
    fields.emplace_back(name, value);
  }
  return fields;
}

Counters* map_counters(int fd) {
  void* memory = mmap(nullptr, sizeof(Counters), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (memory == MAP_FAILED) fail("cannot map the counters");
  return static_cast<Counters*>(memory);
}

void add_options(CLI::App& app, const std::string& name, Role& role) {
  app.add_option("--" + name + "-status", role.status);
  app.add_option("--" + name + "-sends", role.sends, "Field lines");
  app.add_option("--" + name + "-wants", role.wants, "Starts of lines that each head must have");
  app.add_option("--" + name + "-shuns", role.shuns, "Starts of lines that no head may have");
}

void add_options(CLI::App& app, Script& script) {
  app.add_option("--hosts", script.hosts, "Connections take these names in turn");
  app.add_option("--method", script.method);
  app.add_option("--target", script.target, "What clients ask for, if it is not --path");
  app.add_option("--varied", script.varied, "Requests take these field lines in turn");
  app.add_flag("--sticky", script.sticky, "Each connection returns its cookie, and must stay with one backend address");
  add_options(app, "client", script.client);
  add_options(app, "backend", script.backend);
  add_options(app, "side", script.side);
}

int run(int argc, char** argv) {
  LoadOptions options;
  uint64_t up = 0;
  uint64_t down = 0;
  size_t header_bytes = 0;
  int32_t window = 4 << 20;
  int counters_fd = 0;
  uint16_t backend_port = 0;
  std::string backend_host = "127.0.0.1";
  bool stream = false;
  bool grpc = false;
  bool backend_http2 = false;
  bool backend_tls = false;
  std::string certificate;
  std::string key;
  bool client_certificate = false;
  std::string path = "/bench.Load/Main";
  uint16_t side_port = 0;
  std::string side_path = path;
  uint64_t side_down = 0;
  Script script;
  CLI::App app("Sends checked load through a proxy to its own backend");
  app.add_option("--port", options.port, "The proxy's port")->required();
  app.add_option("--backend-port", backend_port)->required();
  app.add_option("--backend-host", backend_host, "The IPv4 address on which the backend listens");
  app.add_option("--counters-fd", counters_fd, "A file in which to count operations and bytes")->required();
  app.add_option("--up", up, "Bytes to the backend in each operation");
  app.add_option("--down", down, "Bytes from the backend in each operation")->required();
  app.add_option("--streams", options.streams, "Callers on each HTTP/2 connection");
  app.add_option("--header-bytes", header_bytes, "Extra HTTP/1.1 request fields");
  app.add_option("--window", window, "The HTTP/2 stream window");
  app.add_option("--cert", certificate, "The backend's certificate");
  app.add_option("--key", key);
  app.add_flag("--http2", options.http2);
  app.add_flag("--tls", options.tls);
  app.add_flag("--grpc", grpc);
  app.add_flag("--stream", stream, "Keep one upgraded or gRPC stream for all of a caller's operations");
  app.add_flag("--reconnect", options.reconnect, "Make a connection for each request");
  app.add_flag("--resume", options.resume, "Resume TLS sessions");
  app.add_flag("--idle", options.idle, "Stay silent between roll calls");
  app.add_flag("--beside-bulk", options.beside_bulk, "Pause between operations, beside an endless download");
  app.add_flag("--backend-http2", backend_http2);
  app.add_flag("--backend-tls", backend_tls);
  app.add_flag("--paced", options.paced, "Pause between operations");
  app.add_flag("--client-cert", client_certificate, "Clients present --cert too");
  app.add_option("--path", path, "The target that the backend answers");
  app.add_option("--side-port", side_port, "A second backend, whose requests are counted");
  app.add_option("--side-path", side_path);
  app.add_option("--side-down", side_down);
  add_options(app, script);
  CLI11_PARSE(app, argc, argv);
  options.paced |= options.beside_bulk;
  if (client_certificate) std::tie(options.certificate, options.key) = std::tie(certificate, key);

  const Flow measured{path, up, down, stream, grpc};
  const Flow bulk{"/bench.Load/Bulk", up, kEndless, true, grpc};
  const Workload workload{measured, bulk,          make_padding(header_bytes), window, map_counters(counters_fd),
                          script,   script.backend};
  const Flow aside{side_path, up, side_down, false, false};
  const Workload side{aside, aside, workload.padding, window, workload.counters, script, script.side};
  SSL_CTX* context = backend_tls ? make_server_context(certificate, key) : nullptr;
  sockaddr_in backend = loopback(backend_port);
  if (inet_pton(AF_INET, backend_host.c_str(), &backend.sin_addr) != 1) fail("bad address " + backend_host);
  Loop loop;
  serve(loop, backend, [&](int fd) {
    SSL* tls = context != nullptr ? SSL_new(context) : nullptr;
    if (tls != nullptr) SSL_set_accept_state(tls);
    (backend_http2 ? add_http2_backend : add_http1_backend)(loop, fd, tls, workload);
  });
  if (side_port != 0) serve(loop, loopback(side_port), [&](int fd) { add_http1_backend(loop, fd, nullptr, side); });
  Load load(loop, workload, options);
  loop.add<Commands>(STDIN_FILENO, load);
  for (;;) {
    loop.turn(options.paced ? 1 : -1);
    load.tick();
  }
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try { return bench::run(argc, argv); } catch (const std::exception& error) {
  bench::fail(error.what());
}
