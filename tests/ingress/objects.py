"""Kubernetes objects, as short calls."""

import base64

NGINX = "nginx.ingress.kubernetes.io/"


def _object(version, kind, name, namespace, **rest):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": namespace}, **rest}


def ingress(
    name="web", path="/", kind="Prefix", service="app", host="app.test", secret=None, namespace="default", **keys
):
    """`keys` are ingress-nginx's annotations, with underscores for dashes."""
    backend = {"service": {"name": service, "port": {"number": 80}}}
    spec = {"rules": [{"host": host, "http": {"paths": [{"path": path, "pathType": kind, "backend": backend}]}}]}
    if secret:
        spec["tls"] = [{"hosts": [host], "secretName": secret}]
    made = _object("networking.k8s.io/v1", "Ingress", name, namespace, spec=spec)
    made["metadata"]["annotations"] = {NGINX + key.replace("_", "-"): str(value) for key, value in keys.items()}
    return made


def service(name, *endpoints, namespace="default"):
    """A Service on port 80, and a slice for each endpoint."""
    made = [_object("v1", "Service", name, namespace, spec={"ports": [{"name": "web", "port": 80}]})]
    for index, (host, port) in enumerate(endpoints):
        piece = _object("discovery.k8s.io/v1", "EndpointSlice", f"{name}-{index}", namespace, addressType="IPv4")
        piece["metadata"]["labels"] = {"kubernetes.io/service-name": name}
        made.append(piece | {"ports": [{"name": "web", "port": port}], "endpoints": [{"addresses": [host]}]})
    return made


def secret(name, data, namespace="default"):
    encoded = {key: base64.b64encode(value).decode() for key, value in data.items()}
    return _object("v1", "Secret", name, namespace, data=encoded)


def key_pair(name, pair, ca=None):
    data = {"tls.crt": pair.cert.read_bytes(), "tls.key": pair.key.read_bytes()}
    return secret(name, data | ({"ca.crt": ca.cert.read_bytes()} if ca else {}))


def config_map(name, data):
    return _object("v1", "ConfigMap", name, "default", data=data)


def basic(user, password):
    return [("Authorization", "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode())]
