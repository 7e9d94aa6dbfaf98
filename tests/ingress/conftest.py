"""`serve -f` between the scripted peers. The Service `app` leads to `backend`, and `other` to `other`."""

import itertools
import json
import socket

import pytest

from ingress.objects import ingress, service
from support.fairlead import Endpoint
from support.waiting import wait_until
from wire.conftest import (  # noqa: F401
    backend,
    backend_protocol,
    client_protocol,
    connect,
    dial,
    refusing_port,
    start_backend,
)
from wire.peers.http1 import Http1


@pytest.fixture
def other(start_backend):  # noqa: F811
    return start_backend()


@pytest.fixture
def tcp_port(cleanup):
    """Bound, so that the kernel gives it to nobody else, in a way that lets the gateway listen on it."""
    held = cleanup.enter_context(socket.socket())
    held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    held.bind(("127.0.0.1", 0))
    return Endpoint("tcp", *held.getsockname())


@pytest.fixture
def site(serve, tmp_path, backend, other, connect, cleanup):  # noqa: F811
    """Starts a gateway on the given objects. Its `apply` replaces them, and returns once the new ones serve."""
    manifest = tmp_path / "objects.json"
    versions = itertools.count()

    def write(objects):
        version = next(versions)
        services = service("app", backend.endpoint.address) + service("other", other.endpoint.address)
        marker = ingress("marker", host=f"v{version}.marker", permanent_redirect="http://done.test/")
        draft = tmp_path / "draft"
        draft.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": [*services, marker, *objects]}))
        draft.rename(manifest)
        return f"v{version}.marker"

    def start(*objects, flags=()):
        write(objects)
        gateway = serve("--workers", 1, "-f", manifest, *flags)
        cleanup.callback(backend.close)
        cleanup.callback(other.close)

        def apply(*changed):
            host = write(changed)
            wait_until(lambda: connect(gateway, "h1").request(host=host).read_response()[0] == 301, "the change")

        gateway.apply = apply
        return gateway

    return start


@pytest.fixture
def connect_tls(dial, ca):  # noqa: F811
    """An HTTP/1.1 client that verifies `name`, and may have a certificate of its own."""

    def open_client(gateway, name="app.test", pair=None):
        context = ca.client_context()
        if pair:
            context.load_cert_chain(*pair)
        wire = dial(gateway.tls)
        wire.start_tls(context, server_hostname=name)
        return Http1(wire)

    return open_client
