#include "ingress/snippets.h"

#include <format>

#include "http/validator.h"
#include "ingress/values.h"
#include "net/ascii.h"
#include "net/diagnostics.h"
#include "net/joined.h"

namespace fairlead::ingress {
namespace {

using Words = std::vector<std::string>;

// Whole directives, in lower case.
constexpr std::string_view kDefaults[] = {
    "underscores_in_headers on",
    "ignore_invalid_headers on",
    "ignore_invalid_headers off",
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
    "proxy_read_timeout",    "proxy_send_timeout",      "grpc_read_timeout",         "grpc_send_timeout",
    "send_timeout",          "client_body_timeout",     "keepalive_timeout",         "keepalive_requests",
    "proxy_buffer_size",     "proxy_buffers",           "proxy_busy_buffers_size",   "proxy_max_temp_file_size",
    "grpc_buffer_size",      "client_body_buffer_size", "client_header_buffer_size", "large_client_header_buffers",
    "proxy_connect_timeout", "grpc_connect_timeout",    "client_header_timeout",
};

bool is_space(char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; }

// Arguments may be secrets, so only the name is told.
[[noreturn]] void refuse(const Words& words) {
  values::refuse(std::format("the nginx directive '{}' cannot be applied here, and may be an access rule",
                             net::shortened(words[0], 40)));
}

bool is_harmless(const Words& words) {
  const auto is_amount = [](const std::string& word) { return !word.empty() && net::is_digit(word[0]); };
  return (std::ranges::contains(kAllowances, words[0]) && std::all_of(words.begin() + 1, words.end(), is_amount)) ||
         std::ranges::contains(kDefaults, net::to_lower(net::joined(words, " ")));
}

void set_auth_field(const Words& words, policy::ExternalAuth& auth) {
  if (words.size() != 3 || words[2].contains('\\')) refuse(words);
  if (words[2].empty() && http::is_framing(words[1])) return;  // the call has no body
  auth.extra_request_fields.emplace_back(values::settable_field(words[1]), policy::Template(words[2]));
  values::require_few_fields(auth.extra_request_fields.size());
}

void apply_directive(const Words& words, Snippet place, Settings& settings) {
  if (place == Snippet::auth_call && words[0] == "proxy_set_header") {
    set_auth_field(words, settings.auth.rest);
    settings.applied_directive = words[0];
  } else if (words[0] == "client_max_body_size" && words.size() == 2) {
    const uint64_t size = values::size(words[1]);
    const bool holds = place == Snippet::location || (place == Snippet::outer && settings.max_body == 0);
    if (!holds || size == settings.max_body) return;
    settings.max_body = size;
    settings.applied_directive = words[0];
  } else if (!is_harmless(words)) {
    refuse(words);
  }
}

}  // namespace

void apply_snippet(std::string_view snippet, Snippet place, Settings& settings) {
  Words words;
  while (!snippet.empty()) {
    const char first = snippet[0];
    if (is_space(first)) {
      snippet.remove_prefix(1);
    } else if (first == '#') {
      net::take_until(snippet, '\n');
    } else if (first == ';') {
      snippet.remove_prefix(1);
      if (!words.empty()) apply_directive(std::exchange(words, {}), place, settings);
    } else if (first == '"' || first == '\'') {
      snippet.remove_prefix(1);
      const bool closed = snippet.contains(first);
      words.emplace_back(net::take_until(snippet, first));
      if (!closed) refuse(words);
    } else {
      words.emplace_back(snippet.substr(0, snippet.find_first_of(" \t\r\n;")));
      snippet.remove_prefix(words.back().size());
    }
  }
  if (!words.empty()) apply_directive(words, place, settings);
}

}  // namespace fairlead::ingress
