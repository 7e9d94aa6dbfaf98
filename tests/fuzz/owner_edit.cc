// Any body can be edited safely. An edit of protobuf adds the owner once, and changes nothing else that we read.
#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "api_proxy/metadata.h"

using namespace fairlead::api_proxy;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  static const Owner owner{"v1", "ConfigMap", "owner", "1234"};
  const std::string_view body(reinterpret_cast<const char*>(bytes), size);
  json_metadata(edit_json(body, {&owner, &owner, "uid", "1"}));

  const std::string edited = edit_protobuf(body, {&owner});
  const Metadata after = protobuf_metadata(edited);
  if (edited == body || after.is_status) return 0;
  if (after.name != protobuf_metadata(body).name || std::ranges::count(after.owner_uids, owner.uid) != 1) std::abort();
  return 0;
}
