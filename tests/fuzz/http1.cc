// What we forward must parse again to the message that we judged.
#include <cstdlib>

#include "http/http1_reader.h"
#include "http/http1_writer.h"

using namespace fairlead;
using Part = http::Validator::Part;

namespace {

std::string serialise(const http::Head& head) {
  net::Buffer out;
  write_head(head, head.chunked ? http::Framing::chunked : http::Framing::none, http::Persistence::implied, out);
  return std::string(out.view());
}

void check(std::string_view input, Part part) {
  http::Head judged;
  if (!http::HeadReader().read(input, part, judged).complete) return;
  const std::string sent = serialise(judged);
  std::string_view rest = sent;
  http::Head again;
  if (!http::HeadReader().read(rest, part, again).complete || !rest.empty() || again.target != judged.target ||
      again.authority != judged.authority || again.content_length != judged.content_length ||
      again.chunked != judged.chunked || again.upgrade != judged.upgrade || serialise(again) != sent) {
    std::abort();
  }
  for (http::ChunkReader chunks; judged.chunked;) {
    const auto piece = chunks.read(input);
    if (piece.done || piece.fault || piece.needs_more) break;
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  for (const Part part : {Part::request, Part::response}) check({reinterpret_cast<const char*>(bytes), size}, part);
  return 0;
}
