#include <gtest/gtest.h>
#include <rapidcheck.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <thread>

#include "net/address.h"
#include "net/buffer.h"
#include "net/host_map.h"
#include "net/loop.h"
#include "net/proxy_protocol.h"

namespace fairlead::net {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;

Address ip(std::string_view text) { return Address::parse_ip(text).value_or(Address{}); }

TEST(Address, MappedIpv4IsIpv4) {
  EXPECT_EQ(ip("::ffff:10.1.2.3"), ip("10.1.2.3"));
  EXPECT_EQ(ip("::ffff:10.1.2.3").text(), "10.1.2.3:0");
  EXPECT_EQ(ip("FD00:0::1").text(), "[fd00::1]:0");
  EXPECT_FALSE(Address::parse_ip("10.1.2.3\0x"s));
}

TEST(Address, RefusesBadHostsAndPorts) {
  for (const char* text : {"a:65536", "a:-1", "a:+1", "a:1:2", "::1", "[::1", "[::1]x", "[a]"}) {
    EXPECT_FALSE(split_host_port(text)) << text;
  }
}

TEST(Cidr, EndsAtItsLastBit) {
  EXPECT_TRUE(Cidr::parse("10.0.0.0/9").contains(ip("10.127.255.255")));
  EXPECT_FALSE(Cidr::parse("10.0.0.0/9").contains(ip("10.128.0.0")));
  EXPECT_TRUE(Cidr::parse("fd00::1").contains(ip("fd00::1")));
  EXPECT_FALSE(Cidr::parse("fd00::1").contains(ip("fd00::3")));
  EXPECT_FALSE(Cidr::parse("::/0").contains(ip("10.0.0.1")));
  EXPECT_THROW(Cidr::parse("10.0.0.0/33"), std::invalid_argument);
}

TEST(Cidr, MindsExactlyTheBitsOfItsPrefix) {
  const std::string base = "2001:db8:85a3:8d3:1319:8a2e:370:7348";
  for (size_t bits = 0; bits <= 128; ++bits) {
    const Cidr range = Cidr::parse(base + '/' + std::to_string(bits));
    for (size_t flipped = 0; flipped < 128; ++flipped) {
      Address address = ip(base);
      address.ip[flipped / 8] ^= static_cast<uint8_t>(0x80 >> flipped % 8);
      ASSERT_EQ(range.contains(address), flipped >= bits) << bits << ' ' << flipped;
    }
  }
}

TEST(HostMap, PrefersExactThenOneLabelThenAny) {
  HostMap<int> hosts;
  hosts["a.example.com"] = 1;
  hosts["*.example.com"] = 2;
  EXPECT_EQ(hosts.find("example.com"), nullptr);
  hosts[""] = 3;
  EXPECT_EQ(*hosts.find("A.Example.com."), 1);
  EXPECT_EQ(*hosts.find("b.example.com"), 2);
  EXPECT_EQ(*hosts.find("a.b.example.com"), 3);
  EXPECT_EQ(*hosts.find(".example.com"), 3);
}

TEST(HostMap, CopiesDoNotSeeLaterChanges) {
  HostMap<int> hosts;
  hosts["a"] = 1;
  hosts["b"] = 2;
  const HostMap<int> copy = hosts;
  hosts["a"] = 3;
  hosts.erase("b");
  EXPECT_EQ(*copy.find("a") + *copy.find("b"), 3);
  EXPECT_EQ(*hosts.find("a"), 3);
  EXPECT_EQ(hosts.find("b"), nullptr);
}

TEST(Address, HostLocalInEverySpelling) {
  for (const char* text :
       {"127.9.9.9", "::1", "::", "0.0.0.0", "169.254.169.254", "::ffff:169.254.0.1", "fe80::1", "fd00:ec2::254"}) {
    EXPECT_TRUE(Address::parse_ip(text) && ip(text).is_host_local()) << text;
  }
  for (const char* text : {"10.0.0.1", "169.255.0.1", "fd00::1", "2001:db8::1"})
    EXPECT_FALSE(ip(text).is_host_local()) << text;
}

TEST(Buffer, BehavesAsAQueueOfBytes) {
  EXPECT_TRUE(rc::check([](const std::vector<std::pair<uint16_t, uint16_t>>& steps) {
    Buffer buffer;
    std::string model;
    char next = 'a';
    for (const auto& [added, consumed] : steps) {
      const std::string bytes(added, next++);
      buffer.append(bytes);
      buffer.consume(consumed);
      model.append(bytes).erase(0, consumed);
      RC_ASSERT(buffer.view() == model);
      RC_ASSERT(buffer.empty() == model.empty());
    }
  }));
}

TEST(ProxyHeader, WaitsAtEverySplitAndLeavesWhatFollows) {
  const std::string binary = "\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x0c\x0a\0\0\x01\x0a\0\0\x02\x30\x39\x01\xbb"s;
  for (const std::string& header : {"PROXY TCP4 10.0.0.1 10.0.0.2 12345 443\r\n"s, binary}) {
    for (size_t size = 0; size < header.size(); ++size) {
      EXPECT_EQ(ProxyHeader::parse(header.substr(0, size)).status, ProxyHeader::Status::incomplete) << size;
    }
    const ProxyHeader parsed = ProxyHeader::parse(header + "GET /");
    EXPECT_EQ(parsed.size, header.size());
    EXPECT_EQ(parsed.source.value_or(Address{}).text(), "10.0.0.1:12345");
    EXPECT_EQ(parsed.destination_port, 443);
  }
}

TEST(Timer, FiresInTheOrderOfItsLastStart) {
  Loop loop;
  std::string fired;
  Timer postponed([&] { fired += "postponed "; });
  Timer advanced([&] { fired += "advanced "; });
  Timer stopped([&] { fired += "stopped "; });
  Timer last([&] { loop.stop(); });
  postponed.start(1ms);
  postponed.start(20ms);
  advanced.start(1h);
  advanced.start(10ms);
  stopped.start(5ms);
  stopped.stop();
  last.start(21ms);
  loop.run();
  EXPECT_EQ(fired, "advanced postponed ");
}

TEST(Loop, ReadsAllAfterAStallButDoesNotChaseWhatStaysReady) {
  struct Busy final : Resident, Watcher {
    void on_events(uint32_t) override { ++reads; }
    Descriptor ready{eventfd(1, EFD_CLOEXEC)};
    int reads = 0;
  };
  Loop loop;
  std::vector<Busy*> all(600);
  for (Busy*& each : all) {
    each = &spawn<Busy>();
    ASSERT_TRUE(loop.watch(each->ready.get(), *each, EPOLLIN));
  }
  Timer deadline([&] { loop.stop(); });
  deadline.start({});
  std::this_thread::sleep_for(110ms);
  loop.run();
  for (const Busy* each : all) ASSERT_TRUE(each->reads >= 1 && each->reads <= 4) << each->reads;
}

TEST(Resident, OutlivesTheCallThatRetiresIt) {
  struct Probe final : Resident {
    explicit Probe(bool& flag) : freed(flag) {}
    ~Probe() override { freed = true; }
    using Resident::retire;
    bool& freed;
  };
  Loop loop;
  bool freed = false;
  Timer turn([&] {
    spawn<Probe>(freed).retire();
    EXPECT_FALSE(freed);
    loop.stop();
  });
  turn.start({});
  loop.run();
  EXPECT_TRUE(freed);
}

TEST(Buffer, ATrickleTakesNoBulkBlock) {
  Buffer buffer;
  for (int piece = 0; piece < 600; ++piece) {
    buffer.append(std::string(100, 'a'));
    EXPECT_LE(buffer.footprint(), std::max<size_t>(1024, 4 * buffer.size()));
  }
}

}  // namespace
}  // namespace fairlead::net
