"""The `websockets` client and server, with the gateway between them.

The library speaks only HTTP/1.1. For HTTP/2 (RFC 8441), nghttpx stands in front of it and translates.
"""

import asyncio
import os
import uuid

import pytest
import websockets

from real_backends import FLOOD_MIB, IN_FLIGHT_LIMIT, MIB, Backend, flood_message, program, settled
from support.process import Process
from support.waiting import PATIENCE

SUBPROTOCOL = "v5.channel.k8s.io"
ABNORMAL_CLOSURE = 1006


class Client:
    """A blocking face for the asyncio client, which is the only one that older releases have.

    Nothing is read between calls, so a test that does not call is a stalled reader.
    """

    def __init__(self, connect, *arguments, **options):
        async def handshake():
            return await connect(*arguments, max_size=None, max_queue=1, ping_interval=None, **options)

        self.translator = None
        self._loop = asyncio.new_event_loop()
        self.connection = self.wait(handshake())

    def wait(self, awaitable):
        return self._loop.run_until_complete(asyncio.wait_for(awaitable, PATIENCE))

    def send(self, message):
        self.wait(self.connection.send(message))

    def receive(self):
        return self.wait(self.connection.recv())

    def exchange(self, message):
        self.send(message)
        return self.receive()

    def close_code(self) -> int:
        with pytest.raises(websockets.ConnectionClosed):
            self.receive()
        return self.connection.close_code

    def leave(self):
        """nghttpx never ends its half of a stream that the server ended first, so it has to go as well."""
        self.abort()
        if self.translator:
            self.translator.kill()

    def abort(self):
        if not self._loop.is_closed():
            self.connection.transport.abort()
            self.wait(self.connection.wait_closed())
            self._loop.close()


@pytest.fixture(scope="module")
def backend(tmp_path_factory, backend_certificate):
    with Backend(program("websocket_server"), tmp_path_factory.mktemp("websocket"), backend_certificate) as server:
        yield server


@pytest.fixture
def gateway(serve, backend):
    return serve("--to", backend.url)


@pytest.fixture(params=["HTTP/1.1", "HTTP/2"], ids=["h1", "h2"])
def protocol(request):
    return request.param


@pytest.fixture
def connect_http1(cleanup, ca):
    def open_client(endpoint, compression=None):
        url = endpoint.url.replace("http", "ws") + "/socket"
        # With a host given, the library ignores the environment's proxy settings.
        place = {"host": endpoint.host, "port": endpoint.port, "ssl": ca.client_context() if endpoint.tls else None}
        client = Client(websockets.connect, url, subprotocols=["other", SUBPROTOCOL], compression=compression, **place)
        cleanup.callback(client.abort)
        return client

    return open_client


@pytest.fixture
def connect_http2(cleanup, ca, tmp_path):
    def open_client(endpoint, compression=None):
        path = tmp_path / "h2"
        target = f"{endpoint.host},{endpoint.port};;proto=h2" + (";tls;sni=localhost" if endpoint.tls else "")
        flags = ["--conf=/dev/null", "--single-process", "--no-ocsp", f"--cacert={ca.cert}"]
        translator = Process(["/usr/sbin/nghttpx", *flags, f"-funix:{path};no-tls", f"-b{target}"], tmp_path)
        cleanup.enter_context(translator).wait_for_output("Listening on")
        options = {"subprotocols": ["other", SUBPROTOCOL], "compression": compression}
        client = Client(websockets.unix_connect, str(path), "ws://localhost/socket", **options)
        client.translator = translator
        cleanup.callback(client.abort)
        return client

    return open_client


@pytest.fixture
def connect(protocol, client_tls, connect_http1, connect_http2):
    open_client = connect_http2 if protocol == "HTTP/2" else connect_http1
    return lambda server, **options: open_client(server.listener(client_tls), **options)


def test_a_conversation_from_handshake_to_close(connect, gateway, backend, protocol, client_tls):
    name = uuid.uuid4().hex
    client = connect(gateway, compression="deflate")
    assert client.connection.subprotocol == SUBPROTOCOL
    client.send(f"echo {name}")
    for message in ("naïve", b"", os.urandom(MIB), "squeeze " * 10_000):
        assert client.exchange(message) == message
    assert client.exchange([b"in ", b"three ", b"fragments"]) == b"in three fragments"
    client.wait(client.wait(client.connection.ping()))
    client.wait(client.connection.close(4001, "client says goodbye"))
    assert client.connection.close_code == 4001
    client.leave()
    backend.wait_for_output(f"closed {name} 4001 client says goodbye")

    line = gateway.access_line(kind="websocket", status=101, protocol=protocol, tls=client_tls)
    assert MIB < line["bytes_in"] < MIB + 10_000, "the repeated text must have travelled compressed"


def test_the_backends_close_code_and_reason_arrive(connect, gateway):
    client = connect(gateway)
    client.send("close 4002")
    assert (client.close_code(), client.connection.close_reason) == (4002, "backend says goodbye")


def test_a_client_that_vanishes_is_gone_for_the_backend_too(connect, gateway, backend):
    name = uuid.uuid4().hex
    client = connect(gateway)
    client.send(f"echo {name}")
    assert client.exchange("here") == "here"
    client.abort()
    backend.wait_for_output(f"closed {name} {ABNORMAL_CLOSURE}")
    assert gateway.access_line(kind="websocket")["ended_by"] == "client"


def test_a_slow_reader_holds_the_backend_back_and_loses_nothing(connect, gateway, backend):
    start = backend.bytes_flooded()
    client = connect(gateway)
    assert client.exchange(f"flood {FLOOD_MIB}") == flood_message(0)
    assert settled(backend.bytes_flooded) - start < IN_FLIGHT_LIMIT
    assert all(client.receive() == flood_message(number) for number in range(1, FLOOD_MIB))


def test_a_backend_that_dies_is_an_abnormal_closure(cleanup, tmp_path, backend_certificate, serve, connect, protocol):
    doomed = cleanup.enter_context(Backend(program("websocket_server"), tmp_path, backend_certificate))
    gateway = serve("--to", doomed.url)
    client = connect(gateway)
    client.send("echo doomed")
    assert client.exchange("alive") == "alive"
    doomed.kill()
    assert client.close_code() == ABNORMAL_CLOSURE
    if protocol == "HTTP/1.1":  # nghttpx keeps its half open, so its stream is not over yet
        assert gateway.access_line(kind="websocket")["ended_by"] == "backend"


def test_the_backend_can_speak_after_the_clients_half_close(cleanup, tmp_path, serve, connect_http1):
    # asyncio has no half-close over TLS, and nghttpx does not pass one on.
    backend = cleanup.enter_context(Backend(program("websocket_server"), tmp_path, None))
    client = connect_http1(serve("--to", backend.url).plain)
    assert client.exchange("speak-after-fin now") == "waiting"
    client.connection.transport.write_eof()
    assert client.receive() == "after your end"


@pytest.mark.parametrize("through_gateway", [False, True], ids=["direct", "through_gateway"])
def test_fairlead_echo_returns_each_message(serve, echo, connect, client_tls, through_gateway):
    # Over TLS the echo backend offers h2, which an upgrade must not take.
    server = serve("--to", echo.listener(client_tls).url) if through_gateway else echo
    client = connect(server)
    for message in ("naïve", b"", os.urandom(MIB)):
        assert client.exchange(message) == message
    client.wait(client.wait(client.connection.ping()))
    client.wait(client.connection.close())
    assert client.connection.close_code == 1000
    client.leave()
    if through_gateway:
        assert server.access_line(kind="websocket")["backend_protocol"] == "HTTP/1.1"
