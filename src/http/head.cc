#include "http/head.h"

#include <algorithm>
#include <chrono>
#include <format>
#include <new>

#include "net/ascii.h"
#include "net/number.h"

namespace fairlead::http {
namespace {

bool is_forwarding(std::string_view name) {
  return spelt_like(name.substr(0, 12), "x-forwarded-") || spelt_like(name, "x-real-ip") ||
         spelt_like(name, "x-scheme") || spelt_like(name, "x-request-id") ||
         spelt_like(name.substr(0, 21), "x-original-forwarded-");
}

}  // namespace

std::string_view name_of(Version version) {
  return version == Version::http2 ? "HTTP/2" : version == Version::http1_1 ? "HTTP/1.1" : "HTTP/1.0";
}

Known recognise(std::string_view name) {
  using net::equals_nocase;
  switch (name.empty() ? '\0' : net::lower(name[0])) {
    case 'a':
      return equals_nocase(name, "authorization") ? Known::authorization : Known::other;
    case 'c':
      if (equals_nocase(name, "content-length")) return Known::content_length;
      if (equals_nocase(name, "content-type")) return Known::content_type;
      if (equals_nocase(name, "connection")) return Known::connection;
      return equals_nocase(name, "cookie") ? Known::cookie : Known::other;
    case 'f':
      if (equals_nocase(name, "fairlead-hops")) return Known::hops;
      return equals_nocase(name, "forwarded") ? Known::forwarding : Known::other;
    case 'h':
      if (equals_nocase(name, "host")) return Known::host;
      return equals_nocase(name, "http2-settings") ? Known::hop_only : Known::other;
    case 'k':
    case 'p':
      return equals_nocase(name, "keep-alive") || equals_nocase(name, "proxy-connection") ? Known::hop_only
                                                                                          : Known::other;
    case 's':
      return spelt_like(name.substr(0, 11), "ssl-client-") ? Known::forwarding : Known::other;
    case 't':
      if (equals_nocase(name, "te")) return Known::te;
      if (equals_nocase(name, "transfer-encoding")) return Known::transfer_encoding;
      return equals_nocase(name, "trailer") ? Known::trailer : Known::other;
    case 'u':
      return equals_nocase(name, "upgrade") ? Known::upgrade : Known::other;
    case 'x':
      return is_forwarding(name) ? Known::forwarding : Known::other;
    default:
      return Known::other;
  }
}

struct Arena::Block {
  std::unique_ptr<Block, Free> older;
  size_t capacity;
};

void Arena::Free::operator()(Block* block) const {
  block->~Block();
  ::operator delete(block);
}

size_t Arena::footprint() const {
  size_t bytes = 0;
  for (const Block* block = newest_.get(); block; block = block->older.get()) bytes += block->capacity;
  return bytes;
}

void Arena::grow(size_t size) {
  constexpr size_t kFirstBlock = 640 - sizeof(Block);
  const size_t capacity = std::max(size + 256, newest_ ? newest_->capacity * 2 : kFirstBlock);
  void* memory = ::operator new(sizeof(Block) + capacity);
  newest_.reset(new (memory) Block{std::move(newest_), capacity});
  next_ = reinterpret_cast<char*>(newest_.get() + 1);
  left_ = capacity;
}

std::optional<std::string_view> Head::find(std::string_view name) const {
  for (const Field& field : fields) {
    if (net::equals_nocase(field.name, name)) return field.value;
  }
  return std::nullopt;
}

std::string Head::joined(std::string_view name) const {
  std::string values;
  for (const Field& field : fields) {
    if (field.value.empty() || !net::equals_nocase(field.name, name)) continue;
    values.append(values.empty() ? "" : field.known == Known::cookie ? "; " : ", ").append(field.value);
  }
  return values;
}

void Head::erase(std::string_view name) {
  std::erase_if(fields, [name](const Field& field) { return net::equals_nocase(field.name, name); });
}

void Head::erase_every_spelling(std::string_view name) {
  if (name.empty()) return;
  const size_t last = name.size() - 1;  // names differ at their ends more than at their starts
  // `Content_Length` must not take the length away, or the body would be read as the next request.
  std::erase_if(fields, [name, last](const Field& field) {
    return field.name.size() == name.size() && spelt_like({&field.name[last], 1}, {&name[last], 1}) &&
           spelt_like(field.name, name) && !is_framing(field.name);
  });
}

void Head::add_all(const std::vector<std::pair<std::string, std::string>>& more) {
  for (const auto& [name, value] : more)
    add(arena.keep(name), value, net::equals_nocase(name, "authorization") ? Known::authorization : Known::other);
}

bool is_framing(std::string_view name) {
  const Known known = recognise(name);
  return known != Known::other && known != Known::authorization && known != Known::content_type &&
         known != Known::cookie && known != Known::forwarding;
}

void Head::set_content_length(uint64_t length) {
  content_length = length;
  add("Content-Length", net::Digits(length).view(), Known::content_length);
}

bool has_token(std::string_view list, std::string_view token) {
  while (!list.empty()) {
    if (net::equals_nocase(net::trim(net::take_until(list, ',')), token)) return true;
  }
  return false;
}

std::string date_text(std::time_t time) {
  return std::format("{:%a, %d %b %Y %T} GMT", std::chrono::sys_seconds(std::chrono::seconds(time)));
}

}  // namespace fairlead::http
