#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "jump/options.h"
#include "kube/watch.h"

namespace fairlead::jump {

// The pods that match the selector, apart from our own.
class Pods final : kube::Watch::Handler {
 public:
  struct Destination {
    std::string pod{};
    net::Address address{};
    std::string refusal{};  // for the client, if there is no way
  };

  // `on_change` is first called once the API server has answered, or has failed to.
  Pods(kube::ApiClient& api, const Options& options, std::function<void()> on_change);

  // `host` is a pod's name or address.
  Destination find(std::string_view host, uint16_t port) const;
  // In any phase, as of the last contact.
  bool empty() const { return pods_.empty(); }
  bool in_contact() const { return !lost_contact_; }
  // Recent enough to open channels by.
  bool known() const;
  // Why they cannot be followed at present, or nothing.
  const std::string& trouble() const { return trouble_; }
  // Asks the API server afresh. If it does not say that there are none, `on_answer` is given the reason.
  [[nodiscard]] kube::ApiClient::Ticket confirm_empty(std::function<void(const std::string& doubt)> on_answer);

 private:
  struct Pod {
    Destination reach(const std::string& name, net::Address address) const;

    std::string state;  // empty while it runs
    std::vector<net::Address> addresses;
    std::optional<std::vector<uint16_t>> only_ports;
  };
  using ByName = std::map<std::string, Pod>;

  static Pod read_pod(const kube::Node& object);
  void follow();
  void on_listing() override;
  void on_listed() override;
  void on_object(const kube::Node& object, bool deleted) override;
  void on_watching() override;
  void on_failure(const kube::Response& response) override;

  kube::ApiClient& api_;
  const Options& options_;
  kube::Watch::Options query_;
  std::function<void()> on_change_;
  ByName pods_;
  std::optional<ByName> listing_;
  bool listed_ = false;
  std::string trouble_;
  std::optional<net::Time> lost_contact_ = net::Loop::current().now();
  std::optional<kube::Watch> watch_;
  net::Timer retry_{[this] { follow(); }};
};

}  // namespace fairlead::jump
