#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "http/escapes.h"
#include "http/http1_reader.h"
#include "http/http1_writer.h"
#include "http/http2_fields.h"
#include "http/json_text.h"
#include "http/path.h"
#include "http/websocket.h"

namespace fairlead::http {
namespace {

using namespace std::string_literals;
using Part = Validator::Part;

// What the next hop is sent, or the status of the refusal.
std::string forwarded(std::string_view text, Part part = Part::request) {
  Head head;
  const auto [complete, fault] = HeadReader().read(text, part, head);
  if (!complete) return fault ? std::to_string(fault.status) : "incomplete";
  net::Buffer out;
  write_head(head, head.chunked ? Framing::chunked : Framing::none, Persistence::implied, out);
  return std::string(out.view());
}

std::string get(const std::string& fields) { return "GET / HTTP/1.1\r\nHost: a\r\n" + fields + "\r\n"; }

TEST(Http1, KeepsCaseOrderAndRepeats) {
  const std::string request = "POST /a?b=%2f HTTP/1.1\r\nx_1: a\r\nhOst: h\r\nX_1: \r\ncontent-length: 3\r\n\r\n";
  EXPECT_EQ(forwarded(request), request);
}

TEST(Http1, RefusesAmbiguousHeads) {
  for (const std::string& fields :
       {"Content-Length: 1\r\nContent-Length: 1\r\n"s, "Content-Length: 1, 1\r\n"s, "Content-Length: +1\r\n"s,
        "Content-Length:\r\n"s, "Content-Length: 9223372036854775808\r\n"s, "Host: a\r\n"s, "A : 1\r\n"s, ": 1\r\n"s,
        "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n"s, "Transfer-Encoding: chunked, gzip\r\n"s,
        "A: 1\r\n 2\r\n"s, "A:\r\n 2\r\n"s, "A: 1\r\n \r\n"s, "A: 1\nB: 2\r\n"s, "A: 1\r2\r\n"s, "A: \0\r\n"s}) {
    EXPECT_EQ(forwarded(get(fields)), "400") << fields;
  }
}

TEST(Http1, HeadLimitIsExact) {
  const size_t room = kMaxHeadBytes - get("A: \r\n").size();
  EXPECT_EQ(forwarded(get("A: " + std::string(room, 'a') + "\r\n")).size(), kMaxHeadBytes);
  EXPECT_EQ(forwarded(get("A: " + std::string(room + 1, 'a') + "\r\n")), "431");
}

TEST(Http1, AnEmptyChunkedBodyMayArriveByteByByte) {
  const std::string_view body = "0\r\n\r\n";
  ChunkReader chunks;
  for (size_t arrived = 1; arrived <= body.size(); ++arrived) {
    std::string_view input = body.substr(0, arrived);
    const ChunkReader::Result piece = chunks.read(input);
    EXPECT_FALSE(piece.fault);
    EXPECT_EQ(piece.done, arrived == body.size());
  }
}

TEST(Http1, DropsOffersThatCarryHttp) {
  const auto offer = [](const std::string& protocols) {
    return get("Upgrade: " + protocols + "\r\nConnection: Upgrade\r\n");
  };
  for (const char* protocols : {"h2c", "H2C", "h2c-14", "HTTP/2.0", "TLS/1.0, HTTP/1.1", "x h2c", "x;h2c"}) {
    EXPECT_EQ(forwarded(offer(protocols)), get("")) << protocols;
  }
  EXPECT_EQ(forwarded(offer("h2c, SPDY/3.1")), offer("SPDY/3.1"));
}

TEST(Http1, ConnectionCannotRemoveHostOrLength) {
  EXPECT_EQ(forwarded(get("Connection: host, content-length, a\r\nA: 1\r\nContent-Length: 1\r\n")),
            get("Content-Length: 1\r\n"));
}

TEST(Http1, StatusLineNeedsNoReason) {
  EXPECT_EQ(forwarded("HTTP/1.1 404\r\n\r\n", Part::response), "HTTP/1.1 404 Not Found\r\n\r\n");
}

TEST(Http1, AnySplitGivesTheSameMessage) {
  const std::string message =
      "\r\n" + get("Transfer-Encoding: chunked\r\n") + "3;x=\"y\"\r\nabc\r\nA\r\n0123456789\r\n0\r\nSum: 1\r\n\r\nnext";
  EXPECT_TRUE(rc::check([&] {
    HeadReader heads;
    ChunkReader chunks;
    Head head;
    std::string body;
    bool in_body = false;
    bool done = false;
    size_t used = 0;
    for (size_t arrived = 0; !done;) {
      RC_ASSERT(arrived < message.size());
      arrived = std::min(message.size(), arrived + *rc::gen::inRange<size_t>(1, 12));
      const std::string held = message.substr(used, arrived - used);
      std::string_view input = held;
      if (!in_body) in_body = heads.read(input, Part::request, head).complete;
      for (bool more = in_body; more;) {
        const ChunkReader::Result piece = chunks.read(input);
        RC_ASSERT(!piece.fault);
        body += piece.data;
        done = piece.done;
        more = !done && !piece.needs_more;
      }
      used = arrived - input.size();
    }
    RC_ASSERT(body == "abc0123456789");
    RC_ASSERT(message.substr(used) == "next");
    RC_ASSERT(to_field_list(chunks.trailers()).size() == 1U);
  }));
}

TEST(Http2, ExtendedConnectIsAnUpgrade) {
  BlockReader block(Part::request);
  block.add(":method", "CONNECT");
  block.add(":protocol", "websocket");
  block.add(":scheme", "https");
  block.add(":path", "/chat");
  block.add(":authority", "a");
  block.add("cookie", "a=1");
  block.add("cookie", "b=2");
  ASSERT_FALSE(block.finish(false));
  net::Buffer out;
  write_head(block.head(), Framing::none, Persistence::implied, out);
  EXPECT_EQ(out.view(),
            "GET /chat HTTP/1.1\r\nHost: a\r\ncookie: a=1; b=2\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n");
}

TEST(Fields, EveryByteAtEveryPositionIsJudgedAlike) {
  for (size_t size = 1; size <= 40; ++size) {
    for (size_t at = 0; at < size; ++at) {
      for (int byte = 0; byte < 256; ++byte) {
        std::string value(size, 'a');
        value[at] = static_cast<char>(byte);
        ASSERT_EQ(is_field_value(value), byte == '\t' || (byte >= ' ' && byte != 0x7f)) << size << ' ' << at;
      }
    }
  }
}

TEST(Path, IsJudgedAndEscapedAlikeAtEveryPosition) {
  for (size_t at = 0; at < 70; ++at) {
    const auto with = [at](std::string_view part) { return std::string(70, 'a').insert(at, part); };
    for (const char* special : {"%", "\\", ";", "//", "/."})
      EXPECT_FALSE(is_plain_path(with(special))) << with(special);
    EXPECT_TRUE(is_plain_path(with("./b.")));
    EXPECT_EQ(percent_encode(with("")), with(""));
    EXPECT_EQ(percent_encode(with("\xc3\n%")), with("%C3%0A%25"));
  }
}

TEST(WebSocket, AcceptIsAsInRfc6455) {
  EXPECT_EQ(websocket_accept_for("dGhlIHNhbXBsZSBub25jZQ=="), "s3pPLMBiTxaQ9kYGzzhZRbK+xOo=");
}

TEST(Json, TextStaysText) { EXPECT_EQ(json_string("a\"\\\n\xc3\xa9\xff"), R"("a\"\\\n\u00e9\ufffd")"); }

TEST(Http2Fields, HaveNoWhiteSpaceAtTheEndsOfAValue) {
  Head response;
  response.status = 302;
  response.add("Location", " a b\t");
  const nghttp2_nv field = to_field_list(response).back();
  EXPECT_EQ(std::string(field.value, field.value + field.valuelen), "a b");
}

}  // namespace
}  // namespace fairlead::http
