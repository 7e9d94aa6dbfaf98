#pragma once

#include <algorithm>
#include <deque>
#include <string>
#include <string_view>

namespace fairlead::tunnel {

// Megabytes of waiting bytes, in blocks, so that growing never moves them and memory follows the content.
class ByteQueue {
 public:
  static constexpr size_t kBlock = 64 * 1024;

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  void append(std::string_view bytes) {
    size_ += bytes.size();
    while (!bytes.empty()) {
      if (blocks_.empty() || blocks_.back().size() == kBlock) blocks_.emplace_back();
      std::string& block = blocks_.back();
      const std::string_view part = bytes.substr(0, kBlock - block.size());
      if (block.size() + part.size() > kBlock / 16) block.reserve(kBlock);
      block += part;
      bytes.remove_prefix(part.size());
    }
  }

  // What lies together from `offset` on, which is less than size().
  std::string_view at(size_t offset) const {
    offset += consumed_;
    return std::string_view(blocks_[offset / kBlock]).substr(offset % kBlock);
  }

  void consume(size_t count) {
    size_ -= count;
    for (consumed_ += count; consumed_ >= kBlock; consumed_ -= kBlock) blocks_.pop_front();
    if (size_ > 0) return;
    blocks_.clear();
    consumed_ = 0;
  }

 private:
  std::deque<std::string> blocks_;
  size_t consumed_ = 0;  // of the first block
  size_t size_ = 0;
};

}  // namespace fairlead::tunnel
