"""Kubernetes objects as dictionaries, and their places in the API."""

from collections.abc import Mapping, Sequence
from typing import Any

Object = dict[str, Any]

GATEWAY_GROUP = "gateway.networking.k8s.io"
ROUTE_KINDS = ("HTTPRoute", "GRPCRoute", "TLSRoute", "TCPRoute")
GATEWAY_KINDS = ("GatewayClass", "Gateway", "ReferenceGrant", "BackendTLSPolicy", *ROUTE_KINDS)
API_VERSIONS = {
    **dict.fromkeys(GATEWAY_KINDS, f"{GATEWAY_GROUP}/v1"),
    **dict.fromkeys(("FlowSchema", "PriorityLevelConfiguration"), "flowcontrol.apiserver.k8s.io/v1"),
    "CustomResourceDefinition": "apiextensions.k8s.io/v1",
    "Deployment": "apps/v1",
    "EndpointSlice": "discovery.k8s.io/v1",
    "Ingress": "networking.k8s.io/v1",
    "IngressClass": "networking.k8s.io/v1",
    "Lease": "coordination.k8s.io/v1",
    "Role": "rbac.authorization.k8s.io/v1",
    "RoleBinding": "rbac.authorization.k8s.io/v1",
}
CONTROLLER = "fairlead.dev/ingress-controller"


def make(kind: str, namespace: str, name: str, metadata: Object | None = None, **fields: Any) -> Object:
    """An empty `namespace` is for the kinds that have none."""
    identity = {"name": name, "namespace": namespace} if namespace else {"name": name}
    return {"apiVersion": API_VERSIONS.get(kind, "v1"), "kind": kind, "metadata": identity | (metadata or {}), **fields}


def plural(kind: str) -> str:
    return kind.lower().replace("policy", "policie") + ("es" if kind.endswith("s") else "s")


def collection_path(item: Object) -> str:
    namespace = item["metadata"].get("namespace")
    root = f"/apis/{API_VERSIONS[item['kind']]}" if item["kind"] in API_VERSIONS else "/api/v1"
    scope = f"/namespaces/{namespace}" if namespace else ""
    return f"{root}{scope}/{plural(item['kind'])}"


def object_path(item: Object) -> str:
    return f"{collection_path(item)}/{item['metadata']['name']}"


def ingress(
    namespace: str,
    name: str,
    host: str,
    paths: Mapping[str, str],
    annotations: Mapping[str, str] | None = None,
    **spec: Any,
) -> Object:
    """Sends each prefix in `paths` to the port `http` of the Service named beside it."""
    routes = [
        {"path": path, "pathType": "Prefix", "backend": {"service": {"name": service, "port": {"name": "http"}}}}
        for path, service in paths.items()
    ]
    spec = {"ingressClassName": "fairlead", "rules": [{"host": host, "http": {"paths": routes}}], **spec}
    return make("Ingress", namespace, name, {"annotations": annotations} if annotations else {}, spec=spec)


def ingress_class(name: str, controller: str = CONTROLLER, default: bool = False) -> Object:
    annotations = {"ingressclass.kubernetes.io/is-default-class": "true"} if default else {}
    return make("IngressClass", "", name, {"annotations": annotations}, spec={"controller": controller})


def headless_service(namespace: str, name: str, **ports: int) -> Object:
    """It has no selector either, so kube-proxy and the cluster's controllers leave it alone."""
    named = [{"name": port_name, "port": port} for port_name, port in ports.items()]
    return make("Service", namespace, name, spec={"clusterIP": "None", "ports": named})


def endpoint_slice(namespace: str, service: str, addresses: Sequence[str], **ports: int) -> Object:
    return make(
        "EndpointSlice",
        namespace,
        service,
        {"labels": {"kubernetes.io/service-name": service, "service.kubernetes.io/headless": ""}},
        addressType="IPv4",
        endpoints=[{"addresses": [address], "conditions": {"ready": True}} for address in addresses],
        ports=[{"name": name, "port": port} for name, port in ports.items()],
    )
