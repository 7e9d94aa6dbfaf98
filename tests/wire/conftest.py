"""A client, a gateway and a backend. A test chooses them by parametrising `client_protocol`, `backend_protocol`
("h1", "h2", "h1-tls" or "h2-tls") and `flags`."""

import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.waiting import PATIENCE
from wire.peers.backend import Backend
from wire.peers.http1 import Http1
from wire.peers.http2 import Http2
from wire.peers.wire import Wire

pytest.register_assert_rewrite("wire.steps")


@pytest.fixture
def client_protocol():
    return "h1"


@pytest.fixture
def backend_protocol():
    return "h1"


@pytest.fixture
def flags():
    return ()


@pytest.fixture
def start_backend(cleanup, certificate):
    def start(protocol="h1", certificate=certificate, **address):
        backend = Backend(protocol, certificate, **address)
        cleanup.callback(backend.close)
        return backend

    return start


@pytest.fixture
def backend(start_backend, backend_protocol):
    return start_backend(backend_protocol)


@pytest.fixture
def gateway(serve, backend, flags, cleanup):
    """Has one worker, and so one pool of backend connections."""
    started = serve("--workers", 1, "--to", backend.url, *flags)
    cleanup.callback(backend.close)  # Before the gateway stops, which then has nothing to drain.
    return started


@pytest.fixture
def dial(cleanup):
    """Opens a bare connection to an endpoint."""

    def open_wire(endpoint, source=None):
        wire = Wire(socket.create_connection(endpoint.address, PATIENCE, source and (source, 0)))
        cleanup.callback(wire.close)
        return wire

    return open_wire


@pytest.fixture
def connect(dial, ca, client_protocol):
    """Connects a client to a gateway, by default in the test's `client_protocol`."""

    def open_client(gateway, protocol=client_protocol, *, source=None, preamble=b"", settings=None):
        version, _, tls = protocol.partition("-")
        wire = dial(gateway.listener(tls=bool(tls)), source)
        if tls:
            context = ca.client_context(["h2" if version == "h2" else "http/1.1"])
            wire.start_tls(context, preamble, server_hostname="localhost")
        else:
            wire.send(preamble)
        return Http2(wire, True, settings) if version == "h2" else Http1(wire)

    return open_client


@pytest.fixture
def client(connect, gateway):
    return connect(gateway)


@pytest.fixture
def background():
    """Runs a function on another thread, for steps that block until the test does something else."""
    with ThreadPoolExecutor(4) as threads:
        yield threads.submit


@pytest.fixture
def refusing_port(cleanup):
    """Held, so that nobody else can take it, but not listening."""
    held = cleanup.enter_context(socket.socket())
    held.bind(("127.0.0.1", 0))
    return held.getsockname()[1]
