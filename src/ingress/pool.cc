#include "ingress/pool.h"

#include <openssl/sha.h>

#include <cstring>

namespace fairlead::ingress {

Pool::Digest Pool::digest_of(const Recipe& recipe) {
  std::array<uint8_t, SHA256_DIGEST_LENGTH> full{};
  SHA256(reinterpret_cast<const uint8_t*>(recipe.bytes().data()), recipe.bytes().size(), full.data());
  Digest digest{};
  std::memcpy(digest.data(), full.data(), sizeof digest);
  return digest;
}

std::shared_ptr<const void> Pool::find(const Digest& digest) const {
  const auto found = objects_.find(digest);
  return found == objects_.end() ? nullptr : found->second.lock();
}

void Pool::keep(const Digest& digest, const std::shared_ptr<const void>& object) {
  if (objects_.size() >= sweep_at_) {
    std::erase_if(objects_, [](const auto& entry) { return entry.second.expired(); });
    sweep_at_ = objects_.size() + objects_.size() / 4 + 16;
  }
  objects_[digest] = object;
}

}  // namespace fairlead::ingress
