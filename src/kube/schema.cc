#include "kube/schema.h"

#include <format>
#include <list>

#include "http/json_text.h"
#include "net/ascii.h"
#include "net/number.h"

namespace fairlead::kube {
namespace {

// `Name{...}` defines a map. A member is `key:type`, where `!` after the key requires it, `[]` before the type makes a
// list, and `=` after it gives a default. Types are text, host, port, number, flag, labels, any, or an earlier Name.
constexpr std::string_view kShapes = R"(
Ref{group:text kind:text name!:text namespace:text sectionName:text port:port}
Parent{group:text=gateway.networking.k8s.io kind:text=Gateway name!:text namespace:text sectionName:text port:port}
Service{group:text kind:text=Service name!:text namespace:text port:port}
Field{name!:text value:text}
Edits{set:[]Field add:[]Field remove:[]text}
NewPath{type!:text replaceFullPath:text replacePrefixMatch:text}
Redirect{scheme:text hostname:host path:NewPath port:port statusCode:number=302}
Rewrite{hostname:host path:NewPath}
Fraction{numerator!:number denominator:number=100}
Mirror{backendRef!:Service percent:number fraction:Fraction}
Cors{allowOrigins:[]text allowCredentials:flag allowMethods:[]text allowHeaders:[]text exposeHeaders:[]text
  maxAge:number=5}
Filter{type!:text requestHeaderModifier:Edits responseHeaderModifier:Edits requestMirror:Mirror
  requestRedirect:Redirect urlRewrite:Rewrite cors:Cors extensionRef:Ref externalAuth:any}
Backend{group:text kind:text=Service name!:text namespace:text port:port weight:number=1 filters:[]Filter}
Path{type:text=PathPrefix value:text=/}
Value{type:text=Exact name!:text value!:text}
Match{path:Path headers:[]Value queryParams:[]Value method:text}
Timeouts{request:text backendRequest:text}
Rule{name:text matches:[]Match filters:[]Filter backendRefs:[]Backend timeouts:Timeouts retry:any
  sessionPersistence:any}
HTTPRoute{parentRefs:[]Parent hostnames:[]host rules:[]Rule}
Method{type:text=Exact service:text method:text}
CallMatch{method:Method headers:[]Value}
CallRule{name:text matches:[]CallMatch filters:[]Filter backendRefs:[]Backend sessionPersistence:any}
GRPCRoute{parentRefs:[]Parent hostnames:[]host rules:[]CallRule}
Target{group:text kind:text=Service name!:text namespace:text port:port weight:number=1}
RelayRule{name:text backendRefs:[]Target}
TLSRoute{parentRefs:[]Parent hostnames:[]host rules!:[]RelayRule}
TCPRoute{parentRefs:[]Parent rules!:[]RelayRule}

GatewayClass{controllerName!:text description:any parametersRef:Ref}
Expression{key!:text operator!:text values:[]text}
Selector{matchLabels:labels matchExpressions:[]Expression}
Namespaces{from:text=Same selector:Selector}
RouteKind{group:text=gateway.networking.k8s.io kind!:text}
Allowed{namespaces:Namespaces kinds:[]RouteKind}
Tls{mode:text=Terminate certificateRefs:[]Ref options:labels}
Listener{name!:text hostname:host port!:port protocol!:text tls:Tls allowedRoutes:Allowed}
Address{type:text value:text}
Infrastructure{labels:any annotations:any parametersRef:Ref}
Checks{validation:any}
PortChecks{port!:port tls!:Checks}
Frontend{default:Checks perPort:[]PortChecks}
GatewayTls{backend:any frontend:Frontend}
Gateway{gatewayClassName!:text listeners!:[]Listener addresses:[]Address infrastructure:Infrastructure
  allowedListeners:any tls:GatewayTls}
From{group:text kind!:text namespace!:text}
To{group:text kind!:text name:text}
ReferenceGrant{from!:[]From to!:[]To}
Validation{caCertificateRefs:[]Ref wellKnownCACertificates:text hostname!:host subjectAltNames:any}
BackendTLSPolicy{targetRefs!:[]Ref validation!:Validation options:labels}

Condition{type:text status:text reason:text message:text observedGeneration:number lastTransitionTime:text}
ParentStatus{parentRef:Ref controllerName:text conditions:[]Condition}
RouteStatus{parents:[]ParentStatus}
AncestorStatus{ancestorRef:Ref controllerName:text conditions:[]Condition}
BackendTLSPolicyStatus{ancestors:[]AncestorStatus}
Feature{name:text}
GatewayClassStatus{conditions:[]Condition supportedFeatures:[]Feature}
SupportedKind{group:text kind:text}
ListenerStatus{name:text supportedKinds:[]SupportedKind attachedRoutes:number conditions:[]Condition}
GatewayStatus{addresses:[]Address conditions:[]Condition listeners:[]ListenerStatus}
ReferenceGrantStatus{}
)";

struct Shape {
  std::string_view name;  // a member's key
  std::string_view type;
  std::string_view fallback{};
  bool is_required = false;
  bool is_list = false;
  const std::vector<Shape>* members = nullptr;
};

class Shapes {
 public:
  Shapes() {
    for (std::string_view rest = kShapes; rest.contains('{');) {
      const std::string_view head = net::take_until(rest, '{');
      std::vector<Shape>& members = maps_.emplace_back(head.substr(head.rfind('\n') + 1), std::vector<Shape>()).second;
      for (std::string_view body = net::take_until(rest, '}'); !body.empty();) {
        std::string_view word = net::take_until(body, ' ');
        if (!word.empty()) members.push_back(member(net::take_until(word, '\n')));
      }
    }
  }

  Shape named(std::string_view type) const {
    const auto found = std::ranges::find_if(maps_, [&](const auto& map) { return map.first == type; });
    return {.name = {}, .type = type, .members = found == maps_.end() ? nullptr : &found->second};
  }

 private:
  Shape member(std::string_view word) const {
    std::string_view key = net::take_until(word, ':');
    const std::string_view type = net::take_until(word, '=');
    Shape shape = named(type.substr(type.starts_with("[]") ? 2 : 0));
    shape.is_list = type.starts_with("[]");
    shape.is_required = key.ends_with('!');
    shape.name = net::take_until(key, '!');
    shape.fallback = word;
    return shape;
  }

  std::list<std::pair<std::string_view, std::vector<Shape>>> maps_;
};

Shape shape_of(Kind kind, Part part) {
  static const Shapes shapes;
  if (kind == Kind::name_space) return shapes.named("labels");
  if (part == Part::spec) return shapes.named(name_of(kind));
  Shape shape = shapes.named(is_route(kind) ? "RouteStatus" : std::string(name_of(kind)) + "Status");
  shape.type = {};
  return shape;
}

// A map is each member's number and value, then zero. A list is its items, each after a one, then zero. Text ends
// with a zero, so it cannot hold one.
struct Packer {
  void fail(const Node& node, std::string_view what) const {
    if (fields) fields->fail(node, what);
  }

  void add_member(const Shape& shape, const Node& node) {
    if (!shape.is_list) return add(shape, node);
    // The CRDs put no bound on a selector.
    const bool is_selector = shape.name == "values" || shape.name == "matchExpressions";
    const size_t most = is_selector ? 16384 : shape.type == "host" ? 1024 : 64;
    if (node.type != Node::Type::list) fail(node, "must be a list");
    if (node.children.size() > most) fail(node, std::format("has more than {} items", most));
    for (size_t i = 0; i < std::min(node.children.size(), most); ++i) {
      bytes += '\1';
      add(shape, node.children[i]);
    }
    bytes += '\0';
  }

  void add(const Shape& shape, const Node& node) {
    if (shape.members) return add_map(*shape.members, fields ? fields->map(node) : node);
    if (shape.type == "labels") {
      for (const Node& label : (fields ? fields->map(node) : node).children) {
        bytes += '\1';
        add_text(label, label.key);
        add_text(label, label.text);
      }
      bytes += '\0';
    } else if (shape.type != "any") {
      add_text(node, fields ? checked(shape.type, node) : node.text);
    }
  }

  void add_map(const std::vector<Shape>& members, const Node& node) {
    for (const Node& child : node.children) {
      if (fields) fields->require_single(node, child);
      if (!fields || std::ranges::contains(members, child.key, &Shape::name)) continue;
      std::vector<std::string_view> names;
      std::ranges::transform(members, std::back_inserter(names), &Shape::name);
      fields->unknown(child, names);
    }
    for (const Shape& member : members) {
      const Node& value = fields && member.is_required ? fields->required(node, member.name) : node[member.name];
      if (value.is_null() || (!member.fallback.empty() && value.text == member.fallback)) continue;
      bytes += static_cast<char>(&member - members.data() + 1);
      add_member(member, value);
    }
    bytes += '\0';
  }

  std::string checked(std::string_view type, const Node& node) const {
    const std::string& text = fields->string(node);
    if (type == "flag") return fields->flag(node, false) ? "true" : "false";
    if (type == "port") fields->port(node);
    if (type == "number" && net::parse_number<int32_t>(text).value_or(-1) < 0)
      fail(node, "must be a whole number, and not negative");
    if (type != "host") return text;
    const std::string_view name = std::string_view(text).substr(text.starts_with("*.") ? 2 : 0);
    if (!net::is_host_name(name) || name.ends_with('.'))
      fail(node, "must be a DNS name, or one after `*.`, with no scheme or port");
    return net::to_lower(text);
  }

  void add_text(const Node& node, std::string_view text) {
    if (text.contains('\0')) fail(node, "has a NUL");
    bytes.append(text.substr(0, text.find('\0'))) += '\0';
  }

  Fields* fields;
  std::string bytes{};
};

struct Unpacker {
  size_t take_number() {
    if (rest.empty()) return 0;
    return static_cast<uint8_t>(std::exchange(rest, rest.substr(1)).front());
  }
  Node take_text() { return {.type = Node::Type::scalar, .text = std::string(net::take_until(rest, '\0'))}; }

  Node take_member(const Shape& shape) {
    if (!shape.is_list) return take(shape);
    Node list{.type = Node::Type::list};
    while (take_number() != 0) list.children.push_back(take(shape));
    return list;
  }

  Node take(const Shape& shape) {
    Node map{.type = Node::Type::map};
    if (shape.members) {
      size_t next = take_number();
      for (const Shape& member : *shape.members) {
        if (next == static_cast<size_t>(&member - shape.members->data()) + 1) {
          map.children.emplace_back(take_member(member)).key = member.name;
          next = take_number();
        } else if (!member.fallback.empty()) {
          map.children.push_back(
              {.type = Node::Type::scalar, .key = std::string(member.name), .text = std::string(member.fallback)});
        }
      }
    } else if (shape.type == "labels") {
      while (take_number() != 0) {
        std::string key = take_text().text;
        map.children.emplace_back(take_text()).key = std::move(key);
      }
    } else if (shape.type != "any") {
      return take_text();
    }
    return map;
  }

  std::string_view rest;
};

std::string json_in_shape(const Shape& shape, const Node& node) {
  if (node.type == Node::Type::scalar) return shape.type == "text" ? http::json_string(node.text) : node.text;
  const bool is_list = node.type == Node::Type::list;
  std::string items;
  for (const Node& child : node.children) {
    if (!items.empty()) items += ',';
    if (!is_list) items += http::json_string(child.key) + ':';
    items += json_in_shape(is_list ? shape : *std::ranges::find(*shape.members, child.key, &Shape::name), child);
  }
  return is_list ? '[' + items + ']' : '{' + items + '}';
}

}  // namespace

Text pack(Kind kind, Part part, const Node& value, Fields* fields) {
  Packer packer{fields};
  packer.add(shape_of(kind, part), value);
  return Text(packer.bytes);
}

Node unpack(Kind kind, Part part, std::string_view packed) { return Unpacker{packed}.take(shape_of(kind, part)); }

std::string status_as_json(Kind kind, std::string_view packed) {
  return json_in_shape(shape_of(kind, Part::status), unpack(kind, Part::status, packed));
}

}  // namespace fairlead::kube
