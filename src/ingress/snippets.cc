#include "ingress/snippets.h"

#include <fmt/format.h>

#include "ingress/values.h"
#include "net/ascii.h"

namespace fairlead::ingress {
namespace {

using Words = std::vector<std::string>;

// Whole directives, in lower case.
constexpr std::string_view kDefaults[] = {
    "underscores_in_headers on",
    "ignore_invalid_headers on",
    "ignore_invalid_headers off",
    "client_max_body_size 0",
    "chunked_transfer_encoding on",
    "http2 on",
    "server_tokens off",
    "tcp_nodelay on",
    "gzip off",
    "proxy_http_version 1.1",
    "proxy_buffering off",
    "proxy_request_buffering off",
    "proxy_cache off",
    "proxy_cache_bypass $http_upgrade",
    "proxy_redirect off",
    "proxy_socket_keepalive on",
    "grpc_socket_keepalive on",
    "proxy_pass_request_headers on",
    "proxy_set_header upgrade $http_upgrade",
    "proxy_set_header upgrade websocket",
    "proxy_set_header connection upgrade",
    "proxy_set_header connection $connection_upgrade",
    "proxy_set_header connection $http_connection",
    "proxy_set_header connection ",
    "proxy_set_header host $host",
    "proxy_set_header host $http_host",
    "proxy_set_header x-real-ip $remote_addr",
    "proxy_set_header x-forwarded-for $remote_addr",
    "proxy_set_header x-forwarded-for $proxy_add_x_forwarded_for",
    "proxy_set_header x-forwarded-host $host",
    "proxy_set_header x-forwarded-host $http_host",
    "proxy_set_header x-forwarded-proto $scheme",
};

// Written to get more time or more room, whatever their arguments.
constexpr std::string_view kAllowances[] = {
    "proxy_read_timeout", "proxy_send_timeout",      "grpc_read_timeout",         "grpc_send_timeout",
    "send_timeout",       "client_body_timeout",     "keepalive_timeout",         "keepalive_requests",
    "proxy_buffer_size",  "proxy_buffers",           "proxy_busy_buffers_size",   "proxy_max_temp_file_size",
    "grpc_buffer_size",   "client_body_buffer_size", "client_header_buffer_size", "large_client_header_buffers",
};

bool is_space(char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; }

void judge(const Words& words, bool ended_well) {
  const std::string directive = net::to_lower(fmt::format("{}", fmt::join(words, " ")));
  const auto is_amount = [](const std::string& word) { return !word.empty() && net::is_digit(word[0]); };
  const bool allowance =
      std::ranges::count(kAllowances, words[0]) > 0 && std::all_of(words.begin() + 1, words.end(), is_amount);
  if (ended_well && (allowance || std::ranges::count(kDefaults, directive) > 0)) return;
  // Arguments may be secrets, so only the name is told.
  values::refuse(
      fmt::format("the nginx directive '{:.40}' cannot be applied here, and may be an access rule", words[0]));
}

}  // namespace

void require_harmless(std::string_view snippet) {
  Words words;
  while (!snippet.empty()) {
    const char first = snippet[0];
    if (is_space(first)) {
      snippet.remove_prefix(1);
    } else if (first == '#') {
      net::take_until(snippet, '\n');
    } else if (first == ';') {
      snippet.remove_prefix(1);
      if (!words.empty()) judge(std::exchange(words, {}), true);
    } else if (first == '"' || first == '\'') {
      snippet.remove_prefix(1);
      const bool closed = snippet.find(first) != std::string_view::npos;
      words.emplace_back(net::take_until(snippet, first));
      if (!closed) judge(words, false);
    } else {
      words.emplace_back(snippet.substr(0, snippet.find_first_of(" \t\r\n;")));
      snippet.remove_prefix(words.back().size());
    }
  }
  if (!words.empty()) judge(words, true);
}

}  // namespace fairlead::ingress
