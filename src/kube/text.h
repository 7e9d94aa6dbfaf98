#pragma once

#include <compare>
#include <cstdint>
#include <format>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

namespace fairlead::kube {

// An immutable string in eight bytes, stored once however many objects hold it: namespaces, names and annotations
// repeat thousands of times. For the control thread only, so never put one in a route table.
class Text {
 public:
  Text() = default;
  explicit Text(std::string_view text);
  Text(const Text& other) : entry_(other.entry_) {
    if (entry_) ++entry_->users;
  }
  Text(Text&& other) noexcept : entry_(std::exchange(other.entry_, nullptr)) {}
  Text& operator=(Text other) noexcept {
    std::swap(entry_, other.entry_);
    return *this;
  }
  ~Text() {
    if (entry_ && --entry_->users == 0) forget(entry_);
  }

  std::string_view view() const { return entry_ ? entry_->view() : std::string_view(); }
  operator std::string_view() const { return view(); }  // NOLINT(google-explicit-constructor)
  std::string str() const { return std::string(view()); }
  bool empty() const { return entry_ == nullptr; }

  bool operator==(const Text& other) const { return entry_ == other.entry_; }
  bool operator==(std::string_view other) const { return view() == other; }
  std::strong_ordering operator<=>(const Text& other) const { return view() <=> other.view(); }
  std::strong_ordering operator<=>(std::string_view other) const { return view() <=> other; }

 private:
  // The characters follow it.
  struct Entry {
    std::string_view view() const { return {reinterpret_cast<const char*>(this + 1), size}; }
    Entry* next;
    uint32_t users;
    uint32_t size;
  };
  class Table;
  static void forget(Entry* entry);

  Entry* entry_ = nullptr;
};

}  // namespace fairlead::kube

template <>
struct std::formatter<fairlead::kube::Text> : std::formatter<std::string_view> {};
