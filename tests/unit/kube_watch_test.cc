#include <gmock/gmock.h>
#include <sys/socket.h>

#include "kube/watch.h"
#include "net/listener.h"

namespace fairlead::kube {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

// The deadline is over a minute in the program, which is too long for a test from outside.
TEST(Watch, ASilentWatchIsReplacedAndResumes) {
  struct Ignoring final : Watch::Handler {
    void on_listed() override {}
    void on_object(const Node&, bool) override {}
    void on_watching() override {}
    void on_failure(const Response& response) override { ADD_FAILURE() << response.describe(); }
  } handler;
  net::Loop loop;
  net::BoundSocket port = net::BoundSocket::listen_on("127.0.0.1:0");
  std::vector<net::Descriptor> connections;
  net::spawn<net::Listener>(std::move(port.fd),
                            [&](net::Descriptor fd, const net::Address&) { connections.push_back(std::move(fd)); });

  std::vector<std::string> requests;
  net::Timer serve([&] {
    serve.start(1ms);
    std::string request(4096, '\0');
    if (connections.empty() || recv(connections.back().get(), request.data(), request.size(), MSG_DONTWAIT) <= 0)
      return;
    requests.emplace_back(request.c_str());
    if (requests.size() == 3) return loop.stop();
    const std::string head = "HTTP/1.1 200 OK\r\nContent-Length: 36\r\n\r\n";
    const std::string answer = requests.size() == 1 ? head + R"({"metadata":{"resourceVersion":"7"}})" : head;
    send(connections.back().get(), answer.data(), answer.size(), 0);
  });
  serve.start({});
  net::Timer deadline([&] { loop.stop(); });
  deadline.start(20s);

  Config config;
  config.server = Url::parse(port.address.text(), "http").value_or(Url());
  ApiClient api(config);
  const Watch watch(api, {.path = "/api/v1/services", .period = 100ms}, handler);
  loop.run();

  ASSERT_EQ(requests.size(), 3);
  EXPECT_THAT(requests[2], HasSubstr("watch=true&allowWatchBookmarks=true&timeoutSeconds=1&resourceVersion=7 "));
  EXPECT_EQ(connections.size(), 2);
}

}  // namespace
}  // namespace fairlead::kube
