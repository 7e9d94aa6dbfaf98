#include "kube/json_splitter.h"

#include <utility>

namespace fairlead::kube {

bool JsonSplitter::feed(std::string_view data, const std::function<bool(std::string_view)>& on_object) {
  size_t start = 0;
  for (size_t i = 0; i < data.size(); ++i) {
    const char c = data[i];
    bool ends_object = false;
    if (in_string_) {
      in_string_ = escaped_ || c != '"';
      escaped_ = !escaped_ && c == '\\';
    } else if (c == '"') {
      in_string_ = true;
    } else if (c == '{' || c == '[') {
      if (depth_ == 1) in_array_ = c == '[';
      if (depth_++ == item_depth_ && (item_depth_ == 0 || in_array_)) {
        in_object_ = true;
        start = i;
      }
    } else if ((c == '}' || c == ']') && depth_ > 0) {
      ends_object = --depth_ == item_depth_ && in_object_;
    }
    if (ends_object) {
      in_object_ = false;
      const std::string_view rest = data.substr(start, i + 1 - start);
      if (!(object_.empty() ? on_object(rest) : on_object(std::exchange(object_, {}).append(rest)))) return false;
    } else if (!in_object_ && item_depth_ > 0 && (c != ',' || depth_ != item_depth_ || !in_array_)) {
      envelope_ += c;
    }
  }
  if (in_object_) object_ += data.substr(start);
  return object_.size() <= kLargestObject && envelope_.size() <= kLargestObject;
}

}  // namespace fairlead::kube
