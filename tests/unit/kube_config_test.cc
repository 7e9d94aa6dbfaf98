#include <gmock/gmock.h>

#include "client/forward_proxy.h"
#include "kube/api_client.h"
#include "kube/proxy_variables.h"
#include "kube_support.h"
#include "net/environment.h"

namespace fairlead::kube {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;

class Kubeconfig : public InFolder {
 protected:
  Kubeconfig() {
    for (const char* name : {"KUBECONFIG", "KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT", "HTTPS_PROXY",
                             "https_proxy", "HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy", "HOME"}) {
      saved_.emplace_back(name, net::environment(name));
      unsetenv(name);
    }
    setenv("HOME", folder_.c_str(), 1);
  }
  ~Kubeconfig() override {
    for (const auto& [name, value] : saved_) value.empty() ? unsetenv(name) : setenv(name, value.c_str(), 1);
  }

  std::string with(const std::string& cluster, const std::string& user, const std::string& name = "config") {
    return write(name,
                 "current-context: c\ncontexts: [{name: c, context: {cluster: k, user: u}}]\n"
                 "clusters: [{name: k, cluster: {" +
                     cluster + "}}]\nusers: [{name: u, user: {" + user + "}}]\n");
  }
  std::string refusal(const std::string& cluster, const std::string& user) {
    return error_of([&] { ApiClient client(load_config(with(cluster, user), "")); });
  }

  net::Loop loop_;
  std::vector<std::pair<const char*, std::string>> saved_;
};

TEST_F(Kubeconfig, TheFirstFileToDefineANameWinsWhole) {
  const std::string first = write("one/config", "users: [{name: u, user: {tokenFile: token}}]");
  const std::string second = with("server: 'https://[::1]:6443/k8s/?x'", "token: other, as: somebody", "two/config");
  setenv("KUBECONFIG", (path("absent") + ':' + first + "::" + second).c_str(), 1);
  const Config config = load_config("", "");
  EXPECT_EQ(config.server.text(), "https://[::1]:6443/k8s");
  EXPECT_EQ(config.user.token.file, path("one/token"));
  EXPECT_TRUE(config.impersonation.empty());
  EXPECT_EQ(load_config(second, "").user.token.data, "other");
}

TEST_F(Kubeconfig, CredentialsAreNotSentInTheClear) {
  with("server: 'http://me:p%40ss@api.test'", "token: secret", ".kube/config");
  const Config config = load_config("", "");
  EXPECT_TRUE(config.user.token.empty());
  EXPECT_EQ(config.user.password, "p@ss");
  EXPECT_EQ(config.server.text(), "http://api.test:80");
}

TEST_F(Kubeconfig, ErrorsNameThePlace) {
  const std::string server = "server: https://api.test";
  EXPECT_THAT(error_of([] { load_config("", ""); }), HasSubstr("found no kubeconfig"));
  EXPECT_THAT(error_of([&] { load_config(with(server, ""), "d"); }), HasSubstr("no context named \"d\"; it has [c]"));
  EXPECT_THAT(refusal("server: 'ftp://me:pass@x'", ""), HasSubstr("config:3: cluster \"k\": server must be"));
  EXPECT_THAT(refusal(server, "client-key-data: '!'"),
              HasSubstr("config:4: user \"u\": client-key-data is not base64"));
  EXPECT_THAT(refusal(server, "client-key: k"), HasSubstr("go together"));
  EXPECT_THAT(refusal(server, "as-groups: [g]"), HasSubstr("need `as`"));
  EXPECT_THAT(refusal(server, "auth-provider: {name: gcp}"), HasSubstr("exec plugin"));
  EXPECT_THAT(refusal(server, "tokenFile: absent"), HasSubstr("cannot read " + path("absent")));
  EXPECT_THAT(refusal(server, R"(token: "a\nb")"), HasSubstr("context \"c\": the token has a line break"));
  EXPECT_THAT(refusal(server + ", certificate-authority-data: eA==", ""), HasSubstr("the certificate authority"));
}

TEST_F(Kubeconfig, APodUsesItsServiceAccountAndFollowsTheToken) {
  setenv("KUBERNETES_SERVICE_HOST", "fd00::1", 1);
  setenv("KUBERNETES_SERVICE_PORT", "443", 1);
  EXPECT_THAT(error_of([&] { load_config("", "", folder_); }), HasSubstr("automountServiceAccountToken"));
  write("token", "one\n");
  write("ca.crt", "authority");
  write("namespace", "gateway\n");
  const Config config = load_config("", "", folder_);
  EXPECT_EQ(config.server.text(), "https://[fd00::1]:443");
  EXPECT_EQ(config.ns, "gateway");
  EXPECT_EQ(config.authorities, "authority");

  Credentials credentials(config.user, {});
  write("token", "");
  EXPECT_FALSE(credentials.rejected(credentials.generation()));
  EXPECT_EQ(credentials.authorization(), "Bearer one");
  write("token", "two");
  EXPECT_TRUE(credentials.rejected(credentials.generation()));
  EXPECT_EQ(credentials.authorization(), "Bearer two");
}

TEST_F(Kubeconfig, NoProxyExemptsAsInKubectl) {
  setenv("https_proxy", "proxy.test:3128", 1);
  setenv("NO_PROXY", "10.0.0.0/8, Corp.test,.sub.test,port.test:6443,[fd00::1]:443", 1);
  const auto proxied = [](const char* server) {
    return proxy_from_environment(*Url::parse(server, "https")).has_value();
  };
  for (const char* server : {"10.1.2.3", "corp.test", "a.corp.test", "a.sub.test", "port.test:6443", "[fd00::1]",
                             "localhost", "127.0.0.2", "http://a.test"}) {
    EXPECT_FALSE(proxied(server)) << server;
  }
  for (const char* server : {"192.0.2.1", "notcorp.test", "sub.test", "port.test"})
    EXPECT_TRUE(proxied(server)) << server;
}

TEST(ProxyHandshake, SocksRepliesMayComeInPieces) {
  const client::ForwardProxy proxy{client::ForwardProxy::Kind::socks5, nullptr, "u", "pw", "192.0.2.1", 443};
  client::ProxyHandshake handshake(proxy);
  std::string sent = handshake.greeting();
  std::string held;
  int finishes = 0;
  for (const char byte :
       "\5\2"
       "\1\0"
       "\5\0\0\3\2ab\0\0"s) {
    std::string_view input = held += byte;
    const auto step = handshake.read(input);
    EXPECT_EQ(step.error, "");
    sent += step.send;
    finishes += step.done;
    held = std::string(input);
  }
  EXPECT_EQ(sent,
            "\5\2\0\2"
            "\1\1u\2pw"
            "\5\1\0\1\xc0\0\2\1\1\xbb"s);
  EXPECT_EQ(finishes, 1);
  EXPECT_EQ(held, "");
}

}  // namespace
}  // namespace fairlead::kube
