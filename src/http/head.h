#pragma once

#include <cstdint>
#include <ctime>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "net/ascii.h"

namespace fairlead::http {

inline constexpr size_t kMaxHeadBytes = 64 * 1024;
inline constexpr size_t kMaxFields = 4096;

enum class Version : uint8_t { http1_0, http1_1, http2 };

std::string_view name_of(Version version);

// How the end of an HTTP/1.x body is marked.
enum class Framing : uint8_t { none, length, chunked, until_close };

// Why a message cannot be accepted. False if it can.
struct Fault {
  const char* what = nullptr;
  int status = 400;
  explicit operator bool() const { return what != nullptr; }
};

inline constexpr Fault kHeadTooLarge{"the head is larger than 64 KiB or has more than 4096 fields", 431};

// The fields that a hop acts on, recognised once.
enum class Known : uint8_t {
  other,
  authorization,
  connection,
  content_length,
  content_type,
  cookie,
  host,
  hops,
  hop_only,  // Keep-Alive, Proxy-Connection, HTTP2-Settings
  te,
  trailer,
  transfer_encoding,
  upgrade,
  forwarding,  // says who the client is, in any spelling that a backend might read as one
  request_id,  // the one that we send on
};

Known recognise(std::string_view name);
// Whether the field frames or routes a message, or belongs to one hop, so that no configuration may set it.
bool is_framing(std::string_view name);

// Whether only letter case and punctuation differ. CGI and WSGI make all punctuation `_`.
inline bool spelt_like(std::string_view name, std::string_view other) {
  const auto fold = [](char c) { return net::is_alphanumeric(c) ? net::lower(c) : '-'; };
  return std::ranges::equal(name, other, {}, fold, fold);
}

struct Field {
  std::string_view name;
  std::string_view value;
  Known known = Known::other;
};

// Text that stays where it is when its owner moves.
class Arena {
 public:
  char* allocate(size_t size) {
    if (!newest_ || left_ < size) grow(size);
    left_ -= size;
    return std::exchange(next_, next_ + size);
  }
  std::string_view keep(std::string_view text) {
    char* copy = allocate(text.size());
    text.copy(copy, text.size());
    return {copy, text.size()};
  }
  size_t footprint() const;

 private:
  struct Block;
  struct Free {
    void operator()(Block* block) const;
  };
  void grow(size_t size);

  std::unique_ptr<Block, Free> newest_;
  char* next_ = nullptr;
  size_t left_ = 0;
};

// A request head, a response head or trailers, alike for every HTTP version. An upgrade always has its HTTP/1.1
// form. What belongs to one hop is not among the fields: codecs turn it into the members below, and back.
// Every view points into `arena` or at a constant.
struct Head {
  bool is_interim() const { return status >= 100 && status < 200 && status != 101; }
  // The first field of that name.
  std::optional<std::string_view> find(std::string_view name) const;
  // All fields of that name, as one value. HTTP/2 splits Cookie, for one.
  std::string joined(std::string_view name) const;
  // `name` is a constant; `value` is copied.
  void add(std::string_view name, std::string_view value, Known known = Known::other) {
    fields.push_back({name, arena.keep(value), known});
  }
  void add_all(const std::vector<std::pair<std::string, std::string>>& more);
  void erase(std::string_view name);
  void erase_every_spelling(std::string_view name);
  void set_content_length(uint64_t length);
  // Of a message that was read as HTTP/1.x and may have a body.
  Framing framing() const {
    if (chunked) return Framing::chunked;
    if (content_length) return *content_length > 0 ? Framing::length : Framing::none;
    return status == 0 ? Framing::none : Framing::until_close;
  }
  std::string_view path() const { return target.substr(0, target.find('?')); }
  std::string_view query() const { return target.substr(path().size()); }  // with its `?`
  size_t footprint() const { return arena.footprint() + fields.capacity() * sizeof(Field); }

  std::string_view method;
  std::string_view target;
  std::string_view authority;
  std::string_view reason;
  std::string_view upgrade;  // the protocols offered or chosen
  std::optional<uint64_t> content_length;
  int status = 0;  // of a response
  Version version = Version::http1_1;
  bool chunked = false;
  bool close = false;             // the sender will not reuse the connection
  bool accepts_trailers = false;  // TE: trailers
  bool announces_trailers = false;
  bool grpc = false;
  uint8_t hops = 0;  // how often gateways like this one have sent it where a tenant said, which shows a loop
  uint8_t keep_alive_seconds = 0;  // as a response states it in Keep-Alive, if that fits
  std::vector<Field> fields;
  Arena arena;
};

// Whether the comma-separated `list` has `token`, in any letter case.
bool has_token(std::string_view list, std::string_view token);
std::string_view reason_phrase(int status);
// As in Date and Expires.
std::string date_text(std::time_t time);
// Whether a response with this status, to this kind of request, has no body whatever its fields say.
constexpr bool is_bodiless(int status, bool head_request) {
  return head_request || status < 200 || status == 204 || status == 304;
}

}  // namespace fairlead::http
