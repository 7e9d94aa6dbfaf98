#include "http/http1_writer.h"

#include <algorithm>
#include <array>

namespace fairlead::http {
namespace {

void write_fields(const Head& head, Framing framing, net::Buffer& out) {
  const bool request = head.status == 0;
  if (request && !std::ranges::contains(head.fields, Known::host, &Field::known)) {
    out.append_all("Host: ", head.authority, "\r\n");
  }
  // HTTP/2 may split Cookie into many fields, and HTTP/1.1 may not (RFC 9113, section 8.2.3).
  const bool join_cookies = head.version == Version::http2;
  bool cookies_done = false;
  for (const Field& field : head.fields) {
    if (field.known == Known::content_length && framing == Framing::chunked) continue;
    if (field.known == Known::cookie && join_cookies) {
      if (std::exchange(cookies_done, true)) continue;
      out.append_all(field.name);
      for (const Field& crumb : head.fields) {
        if (crumb.known == Known::cookie) out.append_all(&crumb == &field ? ": " : "; ", crumb.value);
      }
      out.append_all("\r\n");
    } else {
      out.append_all(field.name, ": ", request && field.known == Known::host ? head.authority : field.value, "\r\n");
    }
  }
}

void write_hop_fields(const Head& head, Framing framing, Persistence persistence, net::Buffer& out) {
  if (framing == Framing::chunked) out.append_all("Transfer-Encoding: chunked\r\n");
  const bool trailers = head.accepts_trailers && head.status == 0;
  if (trailers) out.append_all("TE: trailers\r\n");
  if (!head.upgrade.empty()) out.append_all("Upgrade: ", head.upgrade, "\r\n");

  bool any = false;
  const auto option = [&](std::string_view name) {
    out.append_all(std::string_view(std::exchange(any, true) ? ", " : "Connection: "), name);
  };
  if (!head.upgrade.empty()) option("Upgrade");
  // Many servers look for exactly `Connection: Upgrade`.
  if (trailers && head.upgrade.empty()) option("TE");
  if (persistence != Persistence::implied) option(persistence == Persistence::close ? "close" : "keep-alive");
  if (any) out.append_all("\r\n");
}

}  // namespace

Framing choose_framing(const Head& head, bool peer_knows_chunks) {
  const bool trailers_likely = head.version == Version::http2 && (head.announces_trailers || head.grpc);
  if (head.content_length && !(trailers_likely && peer_knows_chunks)) return Framing::length;
  return peer_knows_chunks ? Framing::chunked : Framing::until_close;
}

void write_head(const Head& head, Framing framing, Persistence persistence, net::Buffer& out) {
  const auto digit = [&](int place) { return static_cast<char>('0' + head.status / place % 10); };
  const std::array<char, 3> status = {digit(100), digit(10), digit(1)};
  const std::string_view reason = head.status != 0 && head.reason.empty() ? reason_phrase(head.status) : head.reason;
  if (head.status == 0) {
    out.append_all(head.method, " ", head.target, " HTTP/1.1\r\n");
  } else {
    out.append_all("HTTP/1.1 ", std::string_view(status.data(), status.size()), " ", reason, "\r\n");
  }
  write_fields(head, framing, out);
  write_hop_fields(head, framing, persistence, out);
  out.append_all("\r\n");
}

void write_last_chunk(const Head* trailers, net::Buffer& out) {
  out.append_all("0\r\n");
  if (trailers) {
    for (const Field& field : trailers->fields) out.append_all(field.name, ": ", field.value, "\r\n");
  }
  out.append_all("\r\n");
}

}  // namespace fairlead::http
