#include "gateway_api/gateways.h"

#include <format>

#include "kube/resource.h"

namespace fairlead::gateway_api {
namespace {

using Protocol = Listener::Protocol;
using proxy::Port;

Protocol protocol_named(std::string_view name) {
  constexpr std::array<std::string_view, 4> kNames{"HTTP", "HTTPS", "TLS", "TCP"};
  return static_cast<Protocol>(std::ranges::find(kNames, name) - kNames.begin());
}

std::vector<Kind> kinds_for(Protocol protocol) {
  if (protocol == Protocol::unknown) return {};
  if (protocol == Protocol::tls) return {Kind::tls_route};
  return protocol == Protocol::tcp ? std::vector{Kind::tcp_route} : std::vector{Kind::http_route, Kind::grpc_route};
}

class GatewayReader {
 public:
  GatewayReader(const kube::Packed& gateway, const GatewayEntry* previous, const Grants& grants,
                ingress::Resources& resources)
      : gateway_(gateway),
        previous_(previous),
        grants_(grants),
        spec_(kube::spec_of(gateway)),
        lookup_(resources, {}),
        entry_{{gateway.created, gateway.key()}, gateway.generation, gateway.spec} {}

  GatewayEntry read() {
    judge_whole();
    for (const Node& listener : spec_["listeners"].children) add_listener(listener);
    for (const auto& listener : entry_.listeners) {
      for (const auto& other : entry_.listeners) {
        if (other != listener) listener->conflict.note(conflict_between(*listener, *other));
      }
    }
    entry_.waits = lookup_.pending() > 0;
    entry_.dependencies = lookup_.take_dependencies();
    return std::move(entry_);
  }

 private:
  void judge_whole() {
    if (!gateway_.problem.empty()) entry_.refused = {"Invalid", gateway_.problem.str()};
    if (const auto* its_class =
            lookup_.resources().store.packed(Kind::gateway_class, {{}, Text(spec_["gatewayClassName"].text)})) {
      if (const Flaw flaw = flaw_of_class(*its_class)) entry_.refused.note({flaw.reason, "its class: " + flaw.message});
    }
    if (!spec_["infrastructure"]["parametersRef"].is_null())
      entry_.refused.note({"InvalidParameters", "infrastructure.parametersRef is not supported"});
    if (!spec_["tls"]["backend"].is_null()) ignore("tls.backend", "no client certificate is shown to backends");
  }

  void ignore(std::string_view subject, std::string_view detail) {
    entry_.findings.emplace_back(Verdict::unsupported, subject, detail);
  }

  void add_listener(const Node& node) {
    auto listener = std::make_shared<Listener>(Listener{entry_.seniority, node["name"].text});
    listener->protocol = protocol_named(node["protocol"].text);
    if (listener->protocol != Protocol::tcp) listener->hostname = Text(node["hostname"].text);
    listener->port = static_cast<uint16_t>(number_in(node["port"]));
    listener->namespaces = node["allowedRoutes"]["namespaces"];
    if (listener->protocol == Protocol::unknown) {
      listener->refused = {"UnsupportedProtocol", "the protocol must be HTTP, HTTPS, TLS or TCP"};
    } else if (gateway_.problem.empty()) {
      choose_port(*listener);
    }
    listener->refused.note(entry_.refused);
    if (listener->transport() == Listener::Transport::tls) read_tls(node["tls"], *listener);
    choose_kinds(node["allowedRoutes"]["kinds"], *listener);
    entry_.listeners.push_back(std::move(listener));
  }

  void choose_port(Listener& listener) const {
    const ingress::Options& options = lookup_.resources().options;
    const bool tls = listener.transport() == Listener::Transport::tls;
    const uint16_t standard = listener.protocol == Protocol::tcp ? 0 : tls ? Port::kTls : Port::kPlain;
    const std::vector<uint16_t>& from_flags = tls ? options.tls_ports : options.plain_ports;
    const auto is_standard = [&](const Node& other) { return number_in(other["port"]) == standard; };
    const auto refuse = [&](std::string_view why) {
      listener.refused = {"PortUnavailable", std::format("port {} {}", listener.port, why)};
    };
    if (listener.port == standard) {
      // `check` has no ports, and takes both to be there.
      if (from_flags.empty() && !options.own_ports.empty())
        return refuse(tls ? "needs --listen-tls" : "needs --listen");
      listener.served_port = standard;
    } else if (listener.port == Port::kPlain || listener.port == Port::kTls) {
      refuse(listener.port == Port::kPlain ? "is for HTTP" : "is for HTTPS and TLS");
    } else if (!std::ranges::contains(options.own_ports, listener.port)) {
      listener.served_port = listener.port;
    } else if (standard != 0 && std::ranges::contains(from_flags, listener.port) &&
               std::ranges::none_of(spec_["listeners"].children, is_standard)) {
      listener.served_port = standard;
    } else {
      refuse("is taken by a flag of the gateway itself");
    }
  }

  static void choose_kinds(const Node& written, Listener& listener) {
    const std::vector<Kind> possible = kinds_for(listener.protocol);
    if (written.children.empty()) listener.kinds = possible;
    for (const Node& each : written.children) {
      const auto kind = std::ranges::find(possible, each["kind"].text, [](Kind known) { return name_of(known); });
      if (kind == possible.end() || each["group"].text != kube::kGatewayGroup) {
        listener.unresolved.note(
            {"InvalidRouteKinds", each["kind"].text + " is not a kind of route for this protocol"});
      } else if (!std::ranges::contains(listener.kinds, *kind)) {
        listener.kinds.push_back(*kind);
      }
    }
  }

  bool validates_clients_on(uint16_t port) const {
    const Node& frontend = spec_["tls"]["frontend"];
    for (const Node& each : frontend["perPort"].children) {
      if (number_in(each["port"]) == port) return !each["tls"]["validation"].is_null();
    }
    return !frontend["default"]["validation"].is_null();
  }

  void read_tls(const Node& tls, Listener& listener) {
    const bool passes = tls["mode"].text == "Passthrough";
    if (passes != (listener.protocol == Protocol::tls)) {
      listener.refused.note(
          {"UnsupportedValue", passes ? "HTTPS needs the mode Terminate" : "TLS needs the mode Passthrough"});
    }
    if (listener.protocol == Protocol::tls) return;
    if (validates_clients_on(listener.port)) {
      listener.refused.note({"UnsupportedValue", "tls.frontend asks for client certificates, which is not supported"});
    }
    if (!tls["options"].children.empty()) ignore(listener.name, "tls.options are ignored");
    const std::vector<Node>& references = tls["certificateRefs"].children;
    if (references.empty()) listener.unresolved = {"InvalidCertificateRef", "HTTPS needs tls.certificateRefs"};
    if (references.size() > 1) ignore(listener.name, "only the first usable certificate is presented");
    bool withdrawn = true;  // deleting a Secret or its grant withdraws a certificate; a bad or slow update does not
    for (const Node& reference : references) {
      try {
        auto certificate = lookup_.resources().certificate_in(secret_at(reference));
        if (listener.offer) continue;
        listener.offer = std::make_shared<net::TlsOffer>(net::TlsOffer{std::move(certificate)});
        listener.offered_by = reference;
      } catch (const Invalid& error) {
        listener.unresolved.note(error.flaw());
      } catch (const std::exception& error) {
        listener.unresolved.note({"InvalidCertificateRef", error.what()});
        withdrawn = withdrawn && dynamic_cast<const ingress::NotFound*>(&error);
      }
    }
    if (listener.offer || withdrawn || !previous_) return;
    for (const auto& old : previous_->listeners) {
      if (old->name != listener.name || !old->offer || is_withdrawn(old->offered_by)) continue;
      listener.offer = old->offer;
      listener.offered_by = old->offered_by;
    }
  }

  const kube::Secret& secret_at(const Node& reference) {
    return lookup_.secret(grants_.follow(reference, Kind::secret, "InvalidCertificateRef", gateway_, lookup_).text());
  }

  // The listener may no longer have this reference, and pointing at a bad Secret must not outlast a grant.
  bool is_withdrawn(const Node& reference) {
    try {
      secret_at(reference);
      return false;
    } catch (const std::exception& error) {
      return dynamic_cast<const Invalid*>(&error) || dynamic_cast<const ingress::NotFound*>(&error);
    }
  }

  static Flaw conflict_between(const Listener& listener, const Listener& other) {
    if (listener.served_port == 0 || listener.served_port != other.served_port) return {};
    if (listener.transport() == other.transport() && listener.hostname != other.hostname) return {};
    return {listener.protocol == other.protocol ? "HostnameConflict" : "ProtocolConflict",
            std::format("its traffic cannot be told from that of listener {}", other.name)};
  }

  const kube::Packed& gateway_;
  const GatewayEntry* previous_;
  const Grants& grants_;
  Node spec_;
  Lookup lookup_;
  GatewayEntry entry_;
};

}  // namespace

Listener::Transport Listener::transport() const {
  if (protocol == Protocol::https || protocol == Protocol::tls) return Transport::tls;
  return protocol == Protocol::tcp ? Transport::tcp : Transport::plain;
}

bool GatewayEntry::has_listeners_of(const GatewayEntry& other) const {
  return spec == other.spec && refused == other.refused && seniority.created == other.seniority.created;
}

std::string why_not_ours(const kube::Packed& object, const ingress::Resources& resources) {
  const Node spec = kube::spec_of(object);
  if (object.kind == Kind::gateway_class) {
    const std::string& controller = spec["controllerName"].text;
    return controller == resources.options.gateway_controller
               ? ""
               : std::format("its controller is {0}; --gateway-controller {0} would serve it", controller);
  }
  const std::string& name = spec["gatewayClassName"].text;
  if (const kube::Packed* its_class = resources.store.packed(Kind::gateway_class, {{}, Text(name)}))
    return why_not_ours(*its_class, resources);
  // A file's Gateway that is too malformed to name a class must not pass `check` as another's.
  const bool implied = !object.origin.from_cluster() && (name == "fairlead" || name.empty());
  return implied ? "" : std::format("there is no GatewayClass {}", name);
}

Flaw flaw_of_class(const kube::Packed& gateway_class) {
  if (!gateway_class.problem.empty()) return {"InvalidParameters", gateway_class.problem.str()};
  return kube::spec_of(gateway_class)["parametersRef"].is_null()
             ? Flaw()
             : Flaw{"InvalidParameters", "parametersRef is not supported"};
}

GatewayEntry read_gateway(const kube::Packed& gateway, const GatewayEntry* previous, const Grants& grants,
                          ingress::Resources& resources) {
  return GatewayReader(gateway, previous, grants, resources).read();
}

}  // namespace fairlead::gateway_api
