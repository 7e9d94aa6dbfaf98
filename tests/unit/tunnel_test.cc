#include <fcntl.h>
#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <deque>

#include "http/websocket_codec.h"
#include "tunnel/byte_queue.h"
#include "tunnel/credentials.h"
#include "tunnel/descriptor_end.h"
#include "tunnel/ledger.h"
#include "tunnel/login_limiter.h"
#include "tunnel/pod.h"
#include "tunnel/tickets.h"
#include "tunnel/token_file.h"

namespace fairlead::tunnel {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using http::WebSocketRole;
using testing::ElementsAre;

struct Socket {
  explicit Socket(WebSocketRole role)
      : codec(
            role, [this](std::string_view payload, bool) { messages.emplace_back(payload); },
            [this](std::string_view bytes) { output += bytes; }) {}

  std::vector<std::string> messages;
  std::string output;
  http::WebSocketCodec codec;
};

// The examples of RFC 6455, section 5.7.
TEST(WebSocket, ReadsTheSpecificationsFrames) {
  Socket server(WebSocketRole::server);
  server.codec.receive("\x81\x85\x37\xfa\x21\x3d\x7f\x9f\x4d\x51\x58\x89\x85\x37\xfa\x21\x3d\x7f\x9f\x4d\x51\x58");
  EXPECT_THAT(server.messages, ElementsAre("Hello"));
  EXPECT_EQ(server.output, "\x8a\x05Hello");
  Socket client(WebSocketRole::client);
  client.codec.receive("\x01\x03Hel\x8a\x00\x80\x02lo"s);
  EXPECT_THAT(client.messages, ElementsAre("Hello"));
}

TEST(WebSocket, RefusesWhatTheSpecificationForbids) {
  for (const std::string& frames : {"\xc2\x00"s, "\x83\x00"s, "\x8b\x00"s, "\x80\x00"s, "\x02\x00\x82\x00"s,
                                    "\x09\x00"s, "\x89\x7e\x00\x7e"s, "\x88\x01\x03"s, "\x82\x80\0\0\0\0"s,
                                    "\x82\x7f\x80\0\0\0\0\0\0\0"s, "\x81\x01\xff"s, "\x81\x03\xed\xa0\x80"s}) {
    Socket client(WebSocketRole::client);
    client.codec.receive(frames);
    EXPECT_TRUE(client.codec.finished() && client.messages.empty()) << testing::PrintToString(frames);
  }
}

TEST(WebSocket, AnySplitGivesTheSameMessages) {
  EXPECT_TRUE(rc::check([](bool from_client) {
    const auto sizes = *rc::gen::resize(
        5, rc::gen::container<std::vector<size_t>>(rc::gen::element<size_t>(0, 1, 33, 125, 126, 65535, 65536, 70001)));
    Socket sender(from_client ? WebSocketRole::client : WebSocketRole::server);
    Socket receiver(from_client ? WebSocketRole::server : WebSocketRole::client);
    std::vector<std::string> sent;
    for (const size_t size : sizes) {
      sender.codec.send(sent.emplace_back(size, static_cast<char>(size)), false);
    }
    for (std::string_view rest = sender.output; !rest.empty();) {
      const std::string_view piece = rest.substr(0, *rc::gen::element<size_t>(1, 2, 7, 4099, 90000));
      receiver.codec.receive(piece);
      rest.remove_prefix(piece.size());
    }
    RC_ASSERT(receiver.messages == sent);
  }));
}

TEST(ByteQueue, KeepsOrderAcrossBlocks) {
  ByteQueue queue;
  std::string model;
  for (size_t step = 1; step < 60; ++step) {
    const std::string added(step * 7919 % 90000, static_cast<char>(step));
    queue.append(added);
    model += added;
    const size_t taken = step % 9 == 0 ? model.size() : model.size() / 3;
    queue.consume(taken);
    model.erase(0, taken);
    std::string content;
    while (content.size() < queue.size()) content += queue.at(content.size());
    ASSERT_TRUE(content == model) << step;
  }
}

TEST(Tickets, AreGoodOnlyForTheirTokenOrUserAndOnlyWhole) {
  const Tickets tickets("shared");
  const Tickets::Place place{Tickets::new_id(), net::Address::parse_ip("10.1.2.3", 9443).value_or(net::Address())};
  const std::string ticket = tickets.issue(place, {"alice", "1"}, "token");
  EXPECT_EQ(Tickets("shared").open_with_token(ticket, "token").value_or(Tickets::Place()).owner, place.owner);
  EXPECT_EQ(tickets.open_as(ticket, {"alice", "1"}).value_or(Tickets::Place()).id, place.id);
  EXPECT_FALSE(tickets.open_with_token(ticket, "other"));
  EXPECT_FALSE(tickets.open_as(ticket, {"alice", "2"}));
  EXPECT_FALSE(tickets.open_as(ticket, {.name = "alice", .uid = "1", .file_entry = "in a file"}));
  EXPECT_FALSE(Tickets("").open_with_token(Tickets("").issue(place, {"alice"}, "token"), "token"));
  for (size_t i = 0; i < 66; ++i) {  // up to the end of the token's seal
    std::string changed = ticket;
    changed[i] = changed[i] == 'A' ? 'B' : 'A';
    EXPECT_FALSE(tickets.open_with_token(changed, "token")) << i;
  }
}

TEST(Ledger, EvictsTheOldestOfWhoeverHoldsTooMuch) {
  Ledger ledger;
  const size_t half = Ledger::kMostDetachedForUser / 2;
  EXPECT_THAT(ledger.detach("light", "l", 1), ElementsAre());
  EXPECT_THAT(ledger.detach("a", "a1", half), ElementsAre());
  EXPECT_THAT(ledger.detach("a", "a2", half), ElementsAre());
  ledger.attach("a", "a1");
  EXPECT_THAT(ledger.detach("a", "a1", half), ElementsAre());
  EXPECT_THAT(ledger.detach("a", "a3", half), ElementsAre("a2"));
  for (size_t user = 0; user < Ledger::kMostDetached / half - 3; ++user) {
    ASSERT_THAT(ledger.detach(std::to_string(user), "x", half), ElementsAre());
  }
  EXPECT_THAT(ledger.detach("last", "z", half), ElementsAre("a1"));

  for (size_t i = 0; i < Ledger::kMostStreamsForUser; ++i) ledger.open("b");
  EXPECT_FALSE(ledger.has_room_for("b"));
  ledger.close("b", "any");
  EXPECT_TRUE(ledger.has_room_for("b"));
}

TEST(Ledger, KeepsAllOfAUsersQuietStreamsAndEvictsABusyOne) {
  Ledger ledger;
  for (size_t i = 2; i < Ledger::kMostStreamsForUser; ++i) {
    ASSERT_THAT(ledger.detach("a", std::to_string(i), 100), ElementsAre());
  }
  EXPECT_THAT(ledger.detach("a", "busiest", Ledger::kMostDetachedForUser / 2), ElementsAre());
  EXPECT_THAT(ledger.detach("a", "busy", Ledger::kMostDetachedForUser / 4), ElementsAre("busiest"));
}

TEST(LoginLimiter, CountsASubnetAsOneAndForgives) {
  const auto address = [](const char* text) { return net::Address::parse_ip(text).value_or(net::Address()); };
  const net::Time start = net::Time() + 1h;
  LoginLimiter limiter;
  for (int i = 0; i < 20; ++i) limiter.note_failure(address("2001:db8::1"), "guess", start);
  EXPECT_FALSE(limiter.may_try(address("2001:db8::2"), "guess", start + 2s));
  EXPECT_TRUE(limiter.may_try(address("2001:db8::2"), "guess", start + 3s));
  EXPECT_TRUE(limiter.may_try(address("2001:db8:0:1::1"), "guess", start));
}

TEST(LoginLimiter, OwesAMinuteAtMost) {
  const net::Time start = net::Time() + 1h;
  LoginLimiter limiter;
  for (int i = 0; i < 500; ++i) limiter.note_failure({}, "guess", start);
  EXPECT_FALSE(limiter.may_try({}, "other", start + 2s));
  EXPECT_TRUE(limiter.may_try({}, "other", start + 3s));
}

TEST(LoginLimiter, CountsEachTokenUnderReviewOnceUntilItIsCleared) {
  const net::Time now = net::Time() + 1h;
  LoginLimiter limiter;
  std::deque<LoginLimiter::Suspicion> reviews;
  for (int i = 0; i < 200; ++i) reviews.emplace_back(limiter, net::Address(), std::to_string(i % 20), now);
  EXPECT_TRUE(limiter.may_try({}, "7", now));
  EXPECT_FALSE(limiter.may_try({}, "other", now));
  reviews.back().lift();
  EXPECT_FALSE(limiter.may_try({}, "other", now));
  reviews.front().lift();
  EXPECT_TRUE(limiter.may_try({}, "other", now));
}

// The reader takes its output in the moment between our last try to write and the end of its input.
TEST(DescriptorEnd, ResumesItsPeerWhenInputEndsAsOutputDrains) {
  struct Peer final : stream::Endpoint {
    void write_end(http::Head*) override { taken = ::read(output, block.data(), block.size()); }
    bool congested() const override { return false; }
    void on_resume() override { resumed = true; }
    void send(size_t size) { peer().write_data(std::string(size, 'x')); }
    int output = -1;
    std::array<char, 65536> block{};
    ssize_t taken = 0;
    bool resumed = false;
  };
  net::Loop loop;
  std::array<int, 2> input{};
  std::array<int, 2> output{};
  ASSERT_EQ(pipe(input.data()) + pipe(output.data()), 0);
  const net::Descriptor reader(output[0]);
  ::close(input[1]);
  auto& peer = net::spawn<Peer>();
  peer.output = reader.get();
  stream::Stream::link(peer, net::spawn<DescriptorEnd>(net::Descriptor(input[0]), net::Descriptor(output[1])));
  peer.send(static_cast<size_t>(fcntl(reader.get(), F_GETPIPE_SZ)) + 100);
  net::Timer stop([&] { loop.stop(); });
  for (int turns = 0; turns < 5; ++turns) {
    stop.start({});
    loop.run();
  }
  EXPECT_GT(peer.taken, 0);
  EXPECT_TRUE(peer.resumed);
}

TEST(TokenFile, ReadsQuotesAndGroups) {
  std::vector<std::string> problems;
  TokenTable users = parse_token_file("\"a,\"\"b\", ann ,7,\"x, y\"\n,,,,\nc,cy,,,", problems);
  EXPECT_THAT(problems, ElementsAre());
  EXPECT_THAT(users[token_digest("a,\"b")].groups, ElementsAre("x", "y", "system:authenticated"));
  EXPECT_EQ(users[token_digest("a,\"b")].name, "ann");
  EXPECT_EQ(users[token_digest("c")].name, "cy");
}

TEST(Cookies, GoOnlyWhereTheFileSays) {
  const std::string file =
      "# Netscape HTTP Cookie File\n"
      ".example.test\tTRUE\t/\tFALSE\t\twide\t1\n"
      "example.test\tFALSE\t/\tFALSE\t0\tparent\t2\n"
      "GW.example.test\tfalse\t/team\ttrue\t200\tscoped\t3\n"
      "ample.test\tTRUE\t/\tFALSE\t0\tforeign\t4\n"
      "gw.example.test\tFALSE\t/\tFALSE\t99\texpired\t5";
  EXPECT_EQ(cookies_for(file, server_url("gw.example.test"), "/team/x", 100), "wide=1; scoped=3");
  EXPECT_EQ(cookies_for(file, server_url("gw.example.test"), "/teams", 100), "wide=1");
  EXPECT_EQ(cookies_for(file, server_url("http://gw.example.test"), "/team", 100), "wide=1");
  EXPECT_THROW(cookies_for("name=value", server_url("a.test"), "/", 0), std::runtime_error);
}

TEST(SkyPilot, ALongNameMatchesItsCutForm) {
  const auto match = [](const std::string& on_cloud, std::string_view typed) {
    const std::string labels = R"({"ray-node-type":"head","ray-cluster-name":")" + on_cloud + "\"}";
    return Pod(kube::parse_json(R"({"metadata":{"labels":)" + labels + "}}")).skypilot_match(typed);
  };
  EXPECT_EQ(match("my-job-0123abcd", "My_Job"), 1);
  EXPECT_EQ(match("my-job-0123abcd", "my"), 0);
  EXPECT_EQ(match("my-job-training", "my-job"), 0);
  EXPECT_EQ(match("a-cluster-with-a-name-that-is-6e-0123abcd", "a-cluster-with-a-name-that-is-too-long"), 1);
  EXPECT_EQ(match("a-cluster-with-a-name-that-is-6e-0123abcd", "a-cluster-with-a-name-that-is-different"), 0);
}

}  // namespace
}  // namespace fairlead::tunnel
