#include <format>
#include <stdexcept>

#include "admin/access.h"
#include "cli/commands.h"
#include "http/escapes.h"
#include "kube/api_client.h"
#include "kube/node.h"
#include "net/diagnostics.h"
#include "net/number.h"

namespace fairlead::cli {
namespace {

struct StreamsOptions {
  std::string address = "127.0.0.1:9901";
  std::string token_file;
  std::string filter;
  std::string id;
  bool json = false;
};

// It takes what --admin takes, so that inside the gateway's pod, FAIRLEAD_ADMIN serves both commands.
kube::Url admin_url(const std::string& text) {
  std::string_view list = text;
  std::string first(net::take_until(list, ','));
  if (const auto parts = net::split_host_port(first); parts && parts->port) {
    const auto ip = net::Address::parse_ip(parts->host);
    if (parts->host.empty() || (ip && ip->is_wildcard())) first = std::format("localhost:{}", *parts->port);
  }
  const auto url = kube::Url::parse(first, "http");
  if (!url || url->scheme == "socks5") throw std::invalid_argument("--admin: '" + text + "' is not host:port or a URL");
  return *url;
}

std::string ask_admin(const StreamsOptions& options, std::string_view method, const std::string& target) {
  kube::Config config;
  config.server = admin_url(options.address);
  if (!options.token_file.empty()) config.user.token.data = admin::read_token(options.token_file);
  net::Loop loop;
  kube::ApiClient api(config);
  kube::Response response;
  std::string body;
  const auto ticket = api.send(
      {target, method},
      [&](const kube::Response& answer) {
        response = answer;
        loop.stop();
      },
      [&](std::string_view data) { body += data; });
  loop.run();
  if (response.ok()) return body;
  const std::string_view advice = response.status == 0     ? "; is it running, with this address as its --admin?"
                                  : response.status == 401 ? "; give --admin-token-file"
                                                           : "";
  throw std::runtime_error(std::format("{}: {}{}", config.server.text(), response.describe(), advice));
}

// Clients and tenants write much of this, and it goes to a terminal.
std::string table_cell(std::string_view text) { return text.empty() ? "-" : net::printable(text); }

std::string short_age(const kube::Node& milliseconds) {
  const uint64_t seconds = net::parse_number<uint64_t>(milliseconds.text).value_or(0) / 1000;
  if (seconds < 60) return std::format("{}s", seconds);
  if (seconds < 3600) return std::format("{}m{}s", seconds / 60, seconds % 60);
  if (seconds < 86400) return std::format("{}h{}m", seconds / 3600, seconds / 60 % 60);
  return std::format("{}d{}h", seconds / 86400, seconds / 3600 % 24);
}

std::string short_size(const kube::Node& bytes) {
  constexpr std::string_view kUnits = "KMGTPE";
  double size = net::parse_number<double>(bytes.text).value_or(0);
  if (size < 1024) return std::format("{}B", size);
  size_t unit = 0;
  while ((size /= 1024) >= 1024 && unit + 1 < kUnits.size()) ++unit;
  return std::format("{:.1f}{}iB", size, kUnits[unit]);
}

std::string streams_table(const std::vector<kube::Node>& streams) {
  constexpr size_t kColumns = 10;
  std::vector<std::array<std::string, kColumns>> rows = {
      {"ID", "KIND", "USER", "CLIENT", "ROUTE", "BACKEND", "AGE", "IN", "OUT", "TARGET"}};
  for (const kube::Node& stream : streams) {
    const auto cell = [&](std::string_view key) { return table_cell(stream[key].text); };
    rows.push_back({cell("id"), cell("kind"), cell("user"), cell("client"), cell("route"), cell("backend"),
                    short_age(stream["age_ms"]), short_size(stream["bytes_in"]), short_size(stream["bytes_out"]),
                    table_cell(stream["host"].text + stream["path"].text)});
  }
  std::array<size_t, kColumns> widths{};
  for (const auto& row : rows) {
    for (size_t i = 0; i < kColumns; ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& row : rows) {
    for (size_t i = 0; i + 1 < kColumns; ++i) text.append(row[i]).append(widths[i] - row[i].size() + 2, ' ');
    text.append(row.back()) += '\n';
  }
  return text;
}

// Any web server may answer 200.
kube::Node answer_with(std::string_view member, const std::string& body, const StreamsOptions& options) {
  kube::Node answer = kube::parse_json(body);
  if (answer[member].is_null())
    throw std::runtime_error(options.address + " answers, but is not a Fairlead admin port");
  return answer;
}

int print_streams(const StreamsOptions& options) {
  const std::string body = ask_admin(options, "GET", "/api/streams?filter=" + http::escape_component(options.filter));
  const kube::Node answer = answer_with("rows", body, options);
  net::show(options.json ? body + '\n' : streams_table(answer["rows"].children));
  return 0;
}

int end_stream(const StreamsOptions& options) {
  const std::string body = ask_admin(options, "DELETE", "/api/streams/" + http::escape_component(options.id));
  answer_with("closed", body, options);
  net::show((options.json ? body : "closed " + options.id) + '\n');
  return 0;
}

}  // namespace

void add_streams(Flags& program) {
  Flags flags = program.command("streams", "List the open streams of a running serve, api-proxy or jump");
  auto& options = flags.keep<StreamsOptions>();
  flags.value("--admin", "ADDR", options.address, "Its admin port (default 127.0.0.1:9901)");
  flags.value("--admin-token-file", "FILE", options.token_file, "Its token, if it has one");
  flags.value("--filter", "TEXT", options.filter, "Only those with this in any of their texts");
  flags.toggle("--json", options.json, "Print JSON");
  flags.action([&options] { return print_streams(options); });

  Flags close = flags.command("close", "End one of them; takes the flags of `fairlead streams`");
  close.argument("ID", options.id, "From the list");
  close.action([&options] { return end_stream(options); });
}

}  // namespace fairlead::cli
