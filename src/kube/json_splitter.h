#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace fairlead::kube {

// The API server takes 3 MiB, and may write each byte of that as six.
inline constexpr size_t kLargestObject = 32 * 1024 * 1024;

// Cuts objects out of JSON as it arrives, so that no more than one is ever held: the events of a watch, or the
// items of a list.
class JsonSplitter {
 public:
  enum class Of { events, items };
  explicit JsonSplitter(Of what) : item_depth_(what == Of::events ? 0 : 2) {}

  // False if `on_object` was, or if there is more than kLargestObject of one object or of the envelope.
  bool feed(std::string_view data, const std::function<bool(std::string_view)>& on_object);
  // What lay around a list's items: the list with none.
  const std::string& envelope() const { return envelope_; }

 private:
  int item_depth_;
  int depth_ = 0;
  bool in_string_ = false;
  bool escaped_ = false;
  bool in_array_ = false;  // one that is a member of the envelope
  bool in_object_ = false;
  std::string object_;
  std::string envelope_;
};

}  // namespace fairlead::kube
