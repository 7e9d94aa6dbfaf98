"""The API proxy's kinds, answers and unread changes."""

import contextlib
import json
import socket
from http.client import HTTPConnection, IncompleteRead

import pytest

from api_proxy.steps import Caller, reference_to
from support.fairlead import Fairlead
from support.waiting import PATIENCE, wait_until

MIB = 1 << 20
OWNER = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p", "uid": "u", "namespace": "default"}}


def path_of(resource):
    return f"/api/v1/namespaces/default/{resource}"


def owned(name, owners=None):
    metadata = {"name": name, "uid": name, "namespace": "default", "ownerReferences": owners or [reference_to(OWNER)]}
    return {"metadata": metadata}


@pytest.fixture
def kinds(api):
    """The resources that `api` says it has."""
    names = ["configmaps", "services"]

    class WithDiscovery(api.RequestHandlerClass):
        def do_GET(self):
            if self.path != "/api/v1":
                return super().do_GET()
            usual = {"namespaced": True, "verbs": ["get", "list", "watch"]}
            body = json.dumps({"resources": [usual | {"name": name, "kind": name} for name in names]}).encode()
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))

    api.RequestHandlerClass = WithDiscovery
    return names


@pytest.fixture
def proxy(kinds, kubeconfig, cleanup, tmp_path):
    return cleanup.enter_context(Fairlead(["api-proxy", *kubeconfig()[1:], "--port", 0], tmp_path))


@pytest.fixture
def open_connection(proxy, cleanup):
    return lambda: cleanup.enter_context(contextlib.closing(HTTPConnection(*proxy.plain.address, timeout=PATIENCE)))


@pytest.fixture
def caller(open_connection):
    return Caller(open_connection()).owned_by(OWNER)


@pytest.fixture
def open_changes(open_connection):
    def open_changes():
        connection = open_connection()
        connection.connect()
        # Or the kernel would hold megabytes for a reader that has stalled.
        connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 128 << 10)
        connection.request("GET", "/.fairlead/changes")
        return connection.getresponse()

    return open_changes


def next_name(changes):
    return json.loads(changes.readline())["object"]["name"]


def test_kinds_that_are_cached_and_followed(api, kinds, caller, open_changes):
    open_changes()
    for resource in ["widgets", *(f"unknown{number}" for number in range(1022))]:
        assert caller.get(path_of(resource)).status == 200
    caller.cached(path_of("configmaps"))
    for resource in ["services", *(f"more{number}" for number in range(100)), "services"]:
        reply = caller.get(path_of(resource))
        assert (reply.status, reply.hit) == (200, False)

    # One that has its place is served as before, here when its definition comes.
    kinds.append("widgets")
    caller.cached(path_of("widgets"))
    changes = open_changes()
    for resource in ("services", "configmaps", "widgets"):
        api.put(resource, owned(resource))
    assert {next_name(changes), next_name(changes)} == {"configmaps", "widgets"}
    assert not api.seen("watch", "services")


@pytest.mark.parametrize(("size", "status"), [(32 * MIB, 201), (32 * MIB + 1, 502), (64 * MIB, 502)])
def test_the_answer_to_a_body_that_gets_an_owner(api, proxy, caller, size, status):
    answer = {"a": "x" * (size - len('{"a": ""}\n'))}
    api.fault = lambda call: (201, answer, {}) if call.verb == "post" else None
    reply = caller.send("POST", path_of("configmaps"), {"metadata": {"name": "m"}})
    assert reply.status == status
    if status == 201:
        assert len(reply.body) == size
    else:
        wait_until(lambda: "it is larger than 32 MiB" in proxy.stderr, "the cause to be logged")
    assert caller.get(path_of("configmaps")).status == 200


def test_changes_that_are_left_unread(api, caller, open_changes):
    caller.get(path_of("configmaps"))
    stalled, reading = open_changes(), open_changes()
    # A change is one line for each owner, and each line names the object.
    owners = [reference_to(OWNER) | {"name": f"p{number}"} for number in range(16)]
    name = "x" * 8000

    def change(times):
        size = 0
        for _ in range(times):
            api.put("configmaps", owned(name, owners))
            size += sum(len(reading.readline()) for _ in owners)
        return size

    size = change(1)
    size += change(4 * MIB // size - 2)
    assert 3.5 * MIB < size <= 4 * MIB
    assert len(stalled.read(size)) == size

    size = change(64)
    assert size > 15 * MIB
    with pytest.raises((IncompleteRead, ConnectionResetError)):
        stalled.read()
    api.put("configmaps", owned("last"))
    assert next_name(reading) == "last"
