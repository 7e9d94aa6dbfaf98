#include "kube/manifest.h"

#include <algorithm>
#include <format>
#include <span>

#include "kube/decode.h"
#include "kube/resource.h"
#include "net/ascii.h"

namespace fairlead::kube {
namespace {

constexpr int kMostSyntaxErrors = 10;
constexpr size_t kMostProblemsInFile = 100;
constexpr const char* kNoKind = "this is not a Kubernetes object: it has no kind";

std::optional<Kind> kind_named(std::string_view name) {
  for (size_t index = 0; index < kKinds; ++index) {
    if (net::equals_nocase(net::trim(name), name_of(static_cast<Kind>(index)))) return static_cast<Kind>(index);
  }
  return std::nullopt;
}

// Knative has a Service and an Ingress of its own, for one.
bool is_custom_group(std::string_view group) { return group.contains('.') && !group.ends_with(".k8s.io"); }

class Collector {
 public:
  explicit Collector(const std::string& file) : file_(file) {
    builder_.on_document = [this](const Node& document) { add_document(document); };
    builder_.on_item = [this](const Node& list, const Node& item) { add_items(list, {&item, 1}); };
  }

  void read_as_json(std::string_view text) {
    try {
      read_json(text, builder_);
    } catch (const SyntaxError& error) {
      note(error);
    }
  }

  // After an error it goes on with the next document, so that one report shows them all.
  void read_as_yaml(std::string_view text) {
    uint32_t line = 1;
    for (int errors = 0; errors < kMostSyntaxErrors && !text.empty(); ++errors) {
      try {
        return read_yaml(text, builder_, line);
      } catch (const SyntaxError& error) {
        note(error);
        do {
          net::take_until(text, '\n');
        } while ((++line < error.line || !text.starts_with("---")) && !text.empty());
      }
    }
  }

  Manifest finish() {
    // Helm prints `Pulled: ...` ahead of a chart. With nothing else, the file is not a manifest.
    if (stray_line_ != 0 && !saw_kind_) remark(stray_line_, kNoKind);
    return std::move(manifest_);
  }

 private:
  // Unlike a Chart.yaml or a values.yaml.
  static bool is_part_of_object(const Node& node) {
    return !node["metadata"].is_null() || !node["spec"].is_null() || !node["items"].is_null();
  }

  void add_document(const Node& node) {
    if (node.is_null()) return;
    if (node.type == Node::Type::list) {
      for (const Node& item : node.children) add_document(item);
    } else if (node["kind"].text.ends_with("List")) {
      saw_kind_ = true;
      if (node["kind"].text == "List" && !node["items"].is_null() && node["items"].type != Node::Type::list)
        return note(node["items"].line, "`items` must be a list; start each with a dash");
      add_items(node, node["items"].children);
    } else if (net::equals_nocase(net::trim(node["kind"].text), "List")) {
      note(node["kind"].line, "this needs `kind: List`");
    } else if (!node["kind"].text.empty()) {
      add_object(node, node["kind"].text, node["apiVersion"].text);
    } else if (node.type == Node::Type::map && node["apiVersion"].is_null() && !is_part_of_object(node)) {
      if (stray_line_ == 0) stray_line_ = node.line;
    } else {
      manifest_.whole &= !is_part_of_object(node);
      remark(node.line, kNoKind);
    }
  }

  // The items of the API's own lists, such as IngressList, do not repeat their kind.
  void add_items(const Node& list, std::span<const Node> items) {
    const std::string_view kind = list["kind"].text;
    const std::string_view api_version = list["apiVersion"].text;
    for (const Node& item : items) {
      const bool is_plain = !item["kind"].is_null() || kind.size() <= 4;
      is_plain ? add_document(item) : add_object(item, kind.substr(0, kind.size() - 4), api_version);
    }
  }

  void add_object(const Node& node, std::string_view kind_name, std::string_view api_version) {
    saw_kind_ = true;
    const Node& last_kind = node["kind"];
    for (const Node& member : node.children) {
      if (member.key == "kind" && &member != &last_kind && member.line >= node.line) {
        return note(last_kind.line, "a second `kind` in one document; put a line with --- between objects");
      }
    }
    const std::optional<Kind> kind = kind_named(kind_name);
    const std::string_view group = api_version.substr(0, api_version.find('/'));
    if (!kind && group == resource_of(Kind::ingress).group &&
        !(node["spec"]["rules"].is_null() && node["spec"]["defaultBackend"].is_null())) {
      return note(last_kind.line, "this needs `kind: Ingress`");
    }
    if (!kind || is_custom_group(group)) return;
    const std::string_view home = resource_of(*kind).group;
    const std::string current = home.empty() ? "v1" : std::format("{}/v1", home);
    const bool known = api_version == current || (!home.empty() && api_version == current + "beta1") ||
                       (home == kGatewayGroup && api_version.starts_with(current + "alpha")) ||
                       (kind == Kind::ingress && api_version == "extensions/v1beta1");
    if (!known || kind_name != name_of(*kind)) {
      return note(node.line, std::format("this needs `apiVersion: {}` and `kind: {}`", current, name_of(*kind)));
    }
    Object object = decode(*kind, node, file_);
    const Meta& meta = meta_of(object);
    if (meta.name.empty()) return note(meta.origin.line, std::format("{}: {}", kind_name, meta.problem.view()));
    manifest_.objects.push_back(std::move(object));
  }

  // For a problem that costs an object.
  void note(uint32_t line, std::string what) {
    manifest_.whole = false;
    remark(line, std::move(what));
  }
  void remark(uint32_t line, std::string what) {
    if (manifest_.problems.size() > kMostProblemsInFile) return;
    if (manifest_.problems.size() == kMostProblemsInFile) what = "there are more problems from here on";
    manifest_.problems.push_back({Origin{file_, line}.text(), std::move(what)});
  }
  void note(const SyntaxError& error) {
    note(error.line, error.what());
    manifest_.readable = false;
    builder_.reset();
  }

  Text file_;
  NodeBuilder builder_;
  Manifest manifest_;
  uint32_t stray_line_ = 0;
  bool saw_kind_ = false;
};

Manifest collect(void (Collector::*read)(std::string_view), std::string_view text, const std::string& file) {
  Collector collector(file);
  (collector.*read)(text);
  return collector.finish();
}

}  // namespace

Manifest parse_manifest(std::string_view text, const std::string& file) {
  // YAML's parser takes most JSON, but not all, and not one object after another.
  const size_t start = text.find_first_not_of("\xef\xbb\xbf \t\r\n");
  if (start != std::string_view::npos && (text[start] == '{' || text[start] == '[')) {
    Manifest manifest = collect(&Collector::read_as_json, text, file);
    if (manifest.readable || file.ends_with(".json")) return manifest;
  }
  return collect(&Collector::read_as_yaml, text, file);
}

}  // namespace fairlead::kube
