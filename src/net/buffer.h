#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>
#include <utility>

#include "net/copy.h"

namespace fairlead::net {

// A queue of contiguous bytes. While it is empty it is one null pointer, so an idle stream holds no memory.
class Buffer {
 public:
  Buffer() = default;
  Buffer(Buffer&& other) noexcept : block_(std::exchange(other.block_, nullptr)) {}
  Buffer& operator=(Buffer&& other) noexcept {
    std::swap(block_, other.block_);
    return *this;
  }
  ~Buffer() { clear(); }

  bool empty() const { return block_ == nullptr; }
  size_t size() const { return block_ ? block_->end - block_->begin : 0; }
  size_t footprint() const { return block_ ? sizeof(Block) + block_->capacity : 0; }
  std::string_view view() const {
    return block_ ? std::string_view(block_->bytes() + block_->begin, size()) : std::string_view();
  }

  // Adds `count` bytes, at least one, for the caller to fill.
  char* extend(size_t count) {
    if (!block_ || block_->capacity - block_->end < count) make_room(count);
    char* start = block_->bytes() + block_->end;
    block_->end += static_cast<uint32_t>(count);
    return start;
  }
  void append(std::string_view bytes) {
    if (!bytes.empty()) copy_bytes(bytes, extend(bytes.size()));
  }
  // Inlined, so that copying a constant costs no call. At least one text is not empty.
  template <typename... Texts>
  [[gnu::always_inline]] void append_all(const Texts&... texts) {
    char* at = extend((std::string_view(texts).size() + ...));
    ((at += std::string_view(texts).copy(at, std::string_view(texts).size())), ...);
  }
  void consume(size_t count) {
    if (count >= size()) return clear();
    block_->begin += static_cast<uint32_t>(count);
  }
  void clear() {
    if (block_) release();
  }

 private:
  struct Block {
    uint32_t begin, end, capacity;
    char* bytes() { return reinterpret_cast<char*>(this + 1); }
  };
  void make_room(size_t count);
  void release();

  Block* block_ = nullptr;
};

}  // namespace fairlead::net
