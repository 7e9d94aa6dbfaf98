#pragma once

#include <vector>

#include "api_proxy/stored_object.h"
#include "stream/stream.h"

namespace fairlead::api_proxy {

// A body from the cache, as of one moment: `before`, the objects with commas between them, and `after`.
struct Answer {
  std::string before{};
  std::vector<StoredObject::Ref> objects{};
  std::string after{};
  bool pretty = false;
  std::vector<std::string> warnings{};
};

// The end to link the request with. It writes no faster than the caller reads.
stream::Stream& open_answer(Answer answer);

}  // namespace fairlead::api_proxy
