import base64
import json
from http.client import HTTPConnection, HTTPMessage
from typing import NamedTuple

from support.waiting import wait_until

MERGE = {"Content-Type": "application/merge-patch+json"}
APPLY = {"Content-Type": "application/apply-patch+yaml"}
PROTOBUF = {"Accept": "application/vnd.kubernetes.protobuf"}
GROUP = "proxy.fairlead.test"


class Reply(NamedTuple):
    status: int
    headers: HTTPMessage
    body: bytes

    @property
    def hit(self) -> bool:
        return self.headers["X-Cache"] == "HIT"

    def json(self):
        return json.loads(self.body)


class Caller:
    """Sends requests on one connection, to the proxy or to the API server."""

    def __init__(self, connection: HTTPConnection, headers=None):
        self.connection, self.headers = connection, headers or {}

    def send(self, method, path, body=None, headers=None) -> Reply:
        data = json.dumps(body) if isinstance(body, dict) else body
        defaults = {"Content-Type": "application/json"} if body else {}
        self.connection.request(method, path, data, defaults | self.headers | (headers or {}))
        response = self.connection.getresponse()
        return Reply(response.status, response.headers, response.read())

    def get(self, path, headers=None) -> Reply:
        return self.send("GET", path, None, headers)

    def must(self, method, path, body=None, headers=None):
        reply = self.send(method, path, body, headers)
        assert reply.status < 300, reply.body
        return reply.json()

    def cached(self, path, headers=None) -> Reply:
        return wait_until(lambda: (reply := self.get(path, headers)).hit and reply, f"{path} to be cached")

    def owned_by(self, owner) -> "Caller":
        """As the Ansible operator names an owner."""
        name = base64.urlsafe_b64encode(json.dumps(reference_to(owner) | _namespace_of(owner)).encode())
        return Caller(self.connection, {"Authorization": b"Basic " + base64.b64encode(name + b":unused")})


def _namespace_of(owner):
    return {"Namespace": owner["metadata"].get("namespace", "")}


def reference_to(owner):
    return {key: (owner | owner["metadata"])[key] for key in ("apiVersion", "kind", "name", "uid")}


def config_map(name, data=None, **metadata):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, **metadata}, "data": data or {}}


def widget(name, data=None, **metadata):
    return config_map(name, data, **metadata) | {"apiVersion": f"{GROUP}/v1", "kind": "Widget"}


def comparable(reply: Reply):
    """All but a list's version, which may be any that the list is right for."""
    content = reply.json()
    if "items" in content:
        version = content["metadata"]["resourceVersion"]
        before, _, after = (
            reply.body.rpartition(version.encode())
            if "Widget" in content["kind"]
            else reply.body.partition(version.encode())
        )
        return reply.status, before + after
    return reply.status, reply.body
