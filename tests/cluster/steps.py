"""What the cluster's tests do again and again."""

import contextlib
import http.client
import json
import socket
from typing import NamedTuple

from support.certificates import Authority, KeyPair
from support.fairlead import BINARY, ROOT, Endpoint, libraries_of
from support.waiting import PATIENCE, wait_until
from tests.lab import objects

NGINX = "nginx.ingress.kubernetes.io/"
POD_PORT = 8080


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        return json.loads(self.body)


def connect(endpoint: Endpoint, host: str, ca: Authority | None = None) -> http.client.HTTPConnection:
    """A connection to `endpoint` as if `host` had resolved to it. It never reconnects."""
    connection = http.client.HTTPConnection(host)
    connection.auto_open = False
    connection.sock = socket.create_connection(endpoint.address, PATIENCE)
    if endpoint.tls:
        connection.sock = ca.client_context().wrap_socket(connection.sock, server_hostname=host)
    return connection


def ask(connection: http.client.HTTPConnection, path: str = "/", headers=None) -> Reply:
    connection.request("GET", path, headers=headers or {})
    response = connection.getresponse()
    return Reply(response.status, response.headers, response.read())


def get(endpoint: Endpoint, host: str, path: str = "/", ca: Authority | None = None) -> Reply:
    with contextlib.closing(connect(endpoint, host, ca)) as connection:
        return ask(connection, path)


def wait_for_status(gateway, status: int, host: str, path: str = "/") -> None:
    try:
        wait_until(lambda: get(gateway.plain, host, path).status == status, f"{status} from {host}{path}")
    except AssertionError as error:
        raise AssertionError(f"{error}; the log ends:\n{gateway.stdout[-600:]}{gateway.stderr}") from None


@contextlib.contextmanager
def applied_case(lab, name: str, namespace: str):
    """A file of tests/cases, unchanged, as its owner would apply it."""
    flags = ["--namespace", namespace, "-f", ROOT / "tests/cases" / f"{name}.yaml"]
    lab.admin("apply", *flags)
    try:
        yield
    finally:
        lab.admin("delete", "--wait=false", *flags)


def tls_secret(namespace: str, name: str, pair: KeyPair) -> objects.Object:
    content = {"tls.crt": pair.cert.read_text(), "tls.key": pair.key.read_text()}
    return objects.make("Secret", namespace, name, type="kubernetes.io/tls", stringData=content)


def pod_spec(*arguments: str, **container) -> objects.Object:
    """Runs the binary under test, which must listen on POD_PORT."""
    mounts = {"usr": ("/usr", "/usr"), "fairlead": (str(BINARY), "/fairlead")}
    # The sanitizers' libraries lie with the compiler, which may be anywhere.
    folders = {str(each.parent) for each in libraries_of(BINARY) if not each.resolve().is_relative_to("/usr")}
    mounts |= {f"libraries-{number}": (path, path) for number, path in enumerate(["/etc/ld.so.cache", *folders])}
    container |= {
        "name": "fairlead",
        "image": "localhost/busybox:dev",
        "command": ["/fairlead", *arguments],
        "volumeMounts": [{"name": name, "mountPath": inside, "readOnly": True} for name, (_, inside) in mounts.items()],
    }
    volumes = [{"name": name, "hostPath": {"path": outside}} for name, (outside, _) in mounts.items()]
    return {"containers": [container], "volumes": volumes}


def echo_pod_spec(stop_delay: int) -> objects.Object:
    """Like a well-made server, it is ready only once it listens, and serves on for a while when it is deleted."""
    return pod_spec(
        *("echo", "--listen", f":{POD_PORT}"),
        readinessProbe={"tcpSocket": {"port": POD_PORT}, "periodSeconds": 1},
        lifecycle={"preStop": {"sleep": {"seconds": stop_delay}}},
    )


def selecting_service(namespace: str, app: str, **spec) -> objects.Object:
    ports = [{"name": "http", "port": 80, "targetPort": POD_PORT}]
    return objects.make("Service", namespace, app, spec={"selector": {"app": app}, "ports": ports, **spec})


def ready_addresses(api, namespace: str, service: str) -> set[str]:
    slices = api.items("EndpointSlice", namespace, f"labelSelector=kubernetes.io/service-name={service}")
    endpoints = [endpoint for item in slices for endpoint in item["endpoints"] or []]
    return {f"{endpoint['addresses'][0]}:{POD_PORT}" for endpoint in endpoints if endpoint["conditions"]["ready"]}


def backends_of(gateway, host: str, requests: int = 8) -> set[str]:
    """The addresses to which some new requests go. All must succeed."""
    with contextlib.closing(connect(gateway.plain, host)) as connection:
        replies = [ask(connection) for _ in range(requests)]
    assert {reply.status for reply in replies} == {200}
    ids = [value for reply in replies for name, value in reply.json()["headers"] if name.lower() == "x-request-id"]
    gateway.access_line(id=ids[-1])
    return {line["backend"] for line in gateway.access_lines() if line["id"] in ids}
