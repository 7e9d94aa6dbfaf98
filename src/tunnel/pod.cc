#include "tunnel/pod.h"

#include <algorithm>
#include <format>

#include "net/ascii.h"
#include "net/digest.h"
#include "net/joined.h"
#include "net/number.h"

namespace fairlead::tunnel {
namespace {

constexpr size_t kLongestNameOnCloud = 42;
constexpr size_t kUserHashSize = 8;

// The first two digits of the name's MD5 in base 36, which SkyPilot adds to a name that it has cut.
std::string cut_name_mark(std::string_view typed) {
  __uint128_t number = 0;
  for (const char byte : net::digest("MD5", typed)) number = number << 8 | static_cast<uint8_t>(byte);
  while (number >= 36 * 36) number /= 36;
  constexpr std::string_view kDigits = "0123456789abcdefghijklmnopqrstuvwxyz";
  return {kDigits[static_cast<size_t>(number / 36)], kDigits[static_cast<size_t>(number % 36)]};
}

bool is_made_from(std::string_view on_cloud, std::string_view typed) {
  if (on_cloud.size() <= kUserHashSize) return false;
  const std::string_view hash = on_cloud.substr(on_cloud.size() - kUserHashSize);
  if (hash.find_first_not_of("0123456789abcdef") != std::string_view::npos) return false;
  std::string stem = net::to_lower(typed);
  std::ranges::replace_if(stem, [](char c) { return c == '.' || c == '_'; }, '-');
  if (stem.size() + 1 + kUserHashSize > kLongestNameOnCloud) {
    stem.resize(kLongestNameOnCloud - 3 - 1 - kUserHashSize);
    while (stem.ends_with('-')) stem.pop_back();
    stem += '-' + cut_name_mark(typed);
  }
  return on_cloud == std::format("{}-{}", stem, hash);
}

}  // namespace

Pod::Pod(const kube::Node& object) {
  const kube::Node& metadata = object["metadata"];
  const kube::Node& status = object["status"];
  ns = metadata["namespace"].text;
  name = metadata["name"].text;
  phase = status["phase"].text;
  address = net::Address::parse_ip(status["podIP"].text);
  node_address = status["hostIP"].text;
  terminating = !metadata["deletionTimestamp"].is_null();
  ready = std::ranges::any_of(status["conditions"].children, [](const kube::Node& condition) {
    return condition["type"].text == "Ready" && condition["status"].text == "True";
  });
  for (const char* kind : {"containers", "initContainers"}) {
    for (const kube::Node& container : object["spec"][kind].children) {
      for (const kube::Node& port : container["ports"].children) {
        named_ports.emplace(port["name"].text, net::parse_number<uint16_t>(port["containerPort"].text).value_or(0));
      }
    }
  }
  const kube::Node& labels = metadata["labels"];
  skypilot_head = labels["ray-node-type"].text == "head" || labels["skypilot-head-node"].text == "1";
  skypilot_name = metadata["annotations"]["skypilot-cluster-name"].text;
  for (const char* label : {"skypilot-cluster-name", "ray-cluster-name", "skypilot-cluster"}) {
    if (name_on_cloud.empty()) name_on_cloud = labels[label].text;
  }
}

int Pod::skypilot_match(std::string_view typed) const {
  if (!skypilot_head || typed.empty()) return 0;
  return skypilot_name == typed ? 3 : name_on_cloud == typed ? 2 : is_made_from(name_on_cloud, typed) ? 1 : 0;
}

std::string selector_text(const kube::Node& match_labels, const kube::Node& match_expressions) {
  std::vector<std::string> terms;
  terms.reserve(match_labels.children.size() + match_expressions.children.size());
  for (const kube::Node& label : match_labels.children) terms.push_back(label.key + '=' + label.text);
  for (const kube::Node& expression : match_expressions.children) {
    const std::string& key = expression["key"].text;
    const std::string& test = expression["operator"].text;
    std::vector<std::string_view> values;
    for (const kube::Node& value : expression["values"].children) values.emplace_back(value.text);
    terms.push_back(test == "Exists" ? key
                    : test == "DoesNotExist"
                        ? '!' + key
                        : std::format("{} {} ({})", key, net::to_lower(test), net::joined(values, ",")));
  }
  return net::joined(terms, ",");
}

}  // namespace fairlead::tunnel
