#include "net/buffer.h"

#include <algorithm>
#include <new>

#include "net/backlog.h"

namespace fairlead::net {
namespace {

constexpr size_t kSmallBlock = 1024;
constexpr size_t kLargeAppend = 4 * 1024;
constexpr size_t kBulkThreshold = 16 * 1024;
// A full batch of writes and the record that tips it over. mimalloc would round anything larger up to 320 KiB.
constexpr size_t kBulkBlock = 256 * 1024;

// Bulk data goes straight to a block that a whole batch fits in, so that growing never copies it. A trickle does not.
size_t block_size(size_t needed, size_t added) {
  if (needed <= kSmallBlock) return kSmallBlock;
  if (memory_is_tight()) return needed + needed / 4;
  if (needed <= kBulkThreshold) return needed * 3;
  if (needed > kBulkBlock) return needed + needed / 2;
  return added < kLargeAppend ? std::min(needed * 2, kBulkBlock) : kBulkBlock;
}

}  // namespace

void Buffer::make_room(size_t count) {
  const std::string_view held = view();
  if (block_ && block_->begin >= held.size() && held.size() + count <= block_->capacity) {
    copy_bytes(held, block_->bytes());
    *block_ = {0, static_cast<uint32_t>(held.size()), block_->capacity};
    return;
  }
  const size_t total = block_size(sizeof(Block) + held.size() + count, count);
  auto* grown = new (::operator new(total))
      Block{0, static_cast<uint32_t>(held.size()), static_cast<uint32_t>(total - sizeof(Block))};
  copy_bytes(held, grown->bytes());
  clear();
  block_ = grown;
  count_buffered(static_cast<ptrdiff_t>(total));
}

void Buffer::release() {
  count_buffered(-static_cast<ptrdiff_t>(footprint()));
  ::operator delete(std::exchange(block_, nullptr));
}

}  // namespace fairlead::net
