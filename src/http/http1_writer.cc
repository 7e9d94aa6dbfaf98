#include "http/http1_writer.h"

#include <algorithm>
#include <array>

namespace fairlead::http {
namespace {

// A head is described twice, first to one of these and then to the other, so that it is one allocation at most.
struct Measure {
  template <typename... Texts>
  void operator()(const Texts&... texts) {
    size += (std::string_view(texts).size() + ...);
  }
  size_t size = 0;
};

struct Fill {
  template <typename... Texts>
  void operator()(const Texts&... texts) {
    ((at = std::ranges::copy(std::string_view(texts), at).out), ...);
  }
  char* at;
};

template <typename Describe>
void append(net::Buffer& out, Describe describe) {
  Measure measure;
  describe(measure);
  Fill fill{out.extend(measure.size)};
  describe(fill);
}

template <typename Emit>
void emit_fields(const Head& head, Framing framing, Emit& emit) {
  const bool request = head.status == 0;
  if (request && std::ranges::find(head.fields, Known::host, &Field::known) == head.fields.end()) {
    emit("Host: ", head.authority, "\r\n");
  }
  // HTTP/2 may split Cookie into many fields, and HTTP/1.1 may not (RFC 9113, section 8.2.3).
  const bool join_cookies = head.version == Version::http2;
  bool cookies_done = false;
  for (const Field& field : head.fields) {
    if (field.known == Known::content_length && framing == Framing::chunked) continue;
    if (field.known == Known::cookie && join_cookies) {
      if (std::exchange(cookies_done, true)) continue;
      emit(field.name);
      for (const Field& crumb : head.fields) {
        if (crumb.known == Known::cookie) emit(&crumb == &field ? ": " : "; ", crumb.value);
      }
      emit("\r\n");
    } else {
      emit(field.name, ": ", request && field.known == Known::host ? head.authority : field.value, "\r\n");
    }
  }
}

template <typename Emit>
void emit_hop_fields(const Head& head, Framing framing, Persistence persistence, Emit& emit) {
  if (framing == Framing::chunked) emit("Transfer-Encoding: chunked\r\n");
  const bool trailers = head.accepts_trailers && head.status == 0;
  if (trailers) emit("TE: trailers\r\n");
  if (!head.upgrade.empty()) emit("Upgrade: ", head.upgrade, "\r\n");

  bool any = false;
  const auto option = [&](std::string_view name) { emit(std::exchange(any, true) ? ", " : "Connection: ", name); };
  if (!head.upgrade.empty()) option("Upgrade");
  // Many servers look for exactly `Connection: Upgrade`.
  if (trailers && head.upgrade.empty()) option("TE");
  if (persistence != Persistence::implied) option(persistence == Persistence::close ? "close" : "keep-alive");
  if (any) emit("\r\n");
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
  append(out, [&](auto& emit) {
    if (head.status == 0) {
      emit(head.method, " ", head.target, " HTTP/1.1\r\n");
    } else {
      emit("HTTP/1.1 ", std::string_view(status.data(), status.size()), " ", reason, "\r\n");
    }
    emit_fields(head, framing, emit);
    emit_hop_fields(head, framing, persistence, emit);
    emit("\r\n");
  });
}

void write_last_chunk(const Head* trailers, net::Buffer& out) {
  append(out, [&](auto& emit) {
    emit("0\r\n");
    if (trailers) {
      for (const Field& field : trailers->fields) emit(field.name, ": ", field.value, "\r\n");
    }
    emit("\r\n");
  });
}

}  // namespace fairlead::http
