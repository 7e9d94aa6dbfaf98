"""Objects with no endpoints, and what a gateway makes of them: 503 where it has a route, and 404 elsewhere."""

import base64
import contextlib
import http.client

from support.waiting import wait_until


def ingress(name: str, namespace: str = "default", secret: str | None = None) -> dict:
    """For the host `name`, behind basic authentication if there is a `secret`."""
    prefix = "nginx.ingress.kubernetes.io/"
    annotations = {f"{prefix}auth-type": "basic", f"{prefix}auth-secret": secret} if secret else {}
    path = {"path": "/", "pathType": "Prefix", "backend": {"service": {"name": "app", "port": {"number": 80}}}}
    return {
        "apiVersion": "networking.k8s.io/v1",
        "kind": "Ingress",
        "metadata": {
            "name": name,
            "namespace": namespace,
            "uid": f"uid-{name}",
            "annotations": annotations | {"kubernetes.io/ingress.class": "fairlead"},
        },
        "spec": {"rules": [{"host": name, "http": {"paths": [path]}}]},
    }


def service(name: str = "app", namespace: str = "default", **spec) -> dict:
    return {"metadata": {"name": name, "namespace": namespace}, "spec": {"ports": [{"port": 80}], **spec}}


def encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def password_secret(name: str, password: str) -> dict:
    return {"metadata": {"name": name, "namespace": "default"}, "data": {"auth": encoded(f"me:{{PLAIN}}{password}")}}


def status_of(gateway, host: str, password: str | None = None) -> int:
    headers = {"Host": host} | ({"Authorization": f"Basic {encoded(f'me:{password}')}"} if password else {})
    with contextlib.closing(http.client.HTTPConnection(*gateway.plain.address, timeout=30)) as connection:
        connection.request("GET", "/", headers=headers)
        return connection.getresponse().status


def routes(gateway, host: str) -> bool:
    return status_of(gateway, host) != 404


def wait_for_status(gateway, host: str, status: int, password: str | None = None) -> None:
    wait_until(lambda: status_of(gateway, host, password) == status, f"{status} from {host}")


def add_and_wait(api, gateway, name: str) -> None:
    api.put("ingresses", ingress(name))
    wait_until(lambda: routes(gateway, name), f"a route for {name}")
