"""Objects of the Gateway API, and CRDs for them."""

import os
import time
from typing import Any

from tests.lab.control import Api, Lab, LabError
from tests.lab.objects import GATEWAY_GROUP, GATEWAY_KINDS, Object, make, plural

CONTROLLER = "fairlead.dev/gateway-controller"


def small_crd(kind: str) -> Object:
    """It checks nothing and fills in nothing, so the gateway has to."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": GATEWAY_GROUP,
        "names": {"kind": kind, "plural": plural(kind)},
        "scope": "Cluster" if kind == "GatewayClass" else "Namespaced",
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema, "subresources": {"status": {}}}],
    }
    annotations = {"api-approved.kubernetes.io": "unapproved, for tests"}
    return make(
        "CustomResourceDefinition", "", f"{plural(kind)}.{GATEWAY_GROUP}", {"annotations": annotations}, spec=spec
    )


def served_kinds(api: Api) -> set[str]:
    try:
        return {resource["kind"] for resource in api.call("GET", f"/apis/{GATEWAY_GROUP}/v1")["resources"]}
    except LabError:
        return set()


def install_crds(lab: Lab, api: Api) -> None:
    """The small ones, or those in the folder that GATEWAY_API_CRDS names, and the class `fairlead`."""
    if folder := os.environ.get("GATEWAY_API_CRDS"):
        lab.admin("create", "-f", folder)
    else:
        for kind in GATEWAY_KINDS:
            api.create(small_crd(kind))
    deadline = time.monotonic() + 60
    while not served_kinds(api) >= set(GATEWAY_KINDS):
        if time.monotonic() > deadline:
            raise LabError("the API server does not serve the Gateway API")
        time.sleep(0.05)
    api.create(make("GatewayClass", "", "fairlead", spec={"controllerName": CONTROLLER}))


def listener(protocol: str, port: int, secret: str = "", **fields: Any) -> Object:
    """Named after its protocol, unless `fields` has a name."""
    if secret:
        fields["tls"] = {"certificateRefs": [{"name": secret}]}
    elif protocol == "TLS":
        fields["tls"] = {"mode": "Passthrough"}
    return {"name": protocol.lower(), "protocol": protocol, "port": port, **fields}


def gateway(*listeners: Object, namespace: str = "default", name: str = "edge") -> Object:
    spec = {"gatewayClassName": "fairlead", "listeners": list(listeners) or [listener("HTTP", 80)]}
    return make("Gateway", namespace, name, spec=spec)


def to(service: str, port: int = 80, **fields: Any) -> Object:
    return {"name": service, "port": port, **fields}


def rule(*backends: Object, path: str = "", **fields: Any) -> Object:
    if path:
        fields["matches"] = [{"path": {"type": "PathPrefix", "value": path}}]
    return {"backendRefs": list(backends), **fields}


def route(
    *rules: Object, kind: str = "HTTPRoute", namespace: str = "default", name: str = "web", **spec: Any
) -> Object:
    return make(kind, namespace, name, spec={"parentRefs": [{"name": "edge"}], "rules": list(rules), **spec})


def grant(namespace: str, kind: str, to_kind: str, to_namespace: str) -> Object:
    """Lets objects of `kind` in `namespace` refer to those of `to_kind` in `to_namespace`."""
    source = {"group": GATEWAY_GROUP, "kind": kind, "namespace": namespace}
    return make(
        "ReferenceGrant", to_namespace, "grant", spec={"from": [source], "to": [{"group": "", "kind": to_kind}]}
    )


def tls_policy(service: str, hostname: str, config_map: str, namespace: str = "default") -> Object:
    validation = {"hostname": hostname, "caCertificateRefs": [{"group": "", "kind": "ConfigMap", "name": config_map}]}
    spec = {"targetRefs": [{"group": "", "kind": "Service", "name": service}], "validation": validation}
    return make("BackendTLSPolicy", namespace, service, spec=spec)
