#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

namespace fairlead::policy {

// Holds a request's body to a size. A gRPC stream has no end in sight, so there each message is held to it.
class BodyCap {
 public:
  BodyCap() = default;
  BodyCap(uint64_t most, bool grpc) : most_(most), grpc_(grpc) {}

  bool applies() const { return most_ != 0; }

  bool allows(std::string_view data) {
    if (!applies()) return true;
    if (!grpc_) return (count_ += data.size()) <= most_;
    while (!data.empty()) {
      if (prefix_bytes_ < kPrefixSize) {  // a flag byte, then the length
        count_ = prefix_bytes_++ == 0 ? 0 : count_ << 8 | static_cast<uint8_t>(data[0]);
        data.remove_prefix(1);
        if (count_ > most_) return false;
      } else {
        const size_t skipped = std::min<uint64_t>(count_, data.size());
        data.remove_prefix(skipped);
        count_ -= skipped;
        if (count_ == 0) prefix_bytes_ = 0;
      }
    }
    return true;
  }

 private:
  static constexpr int kPrefixSize = 5;
  uint64_t most_ = 0;
  uint64_t count_ = 0;  // so far, or for gRPC what is left of the message
  int prefix_bytes_ = 0;
  bool grpc_ = false;
};

}  // namespace fairlead::policy
