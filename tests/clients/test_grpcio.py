"""grpcio's client and server, with the gateway between them."""

import json
import os
import queue
import signal
import uuid

import grpc
import pytest

from real_backends import FLOOD_MIB, IN_FLIGHT_LIMIT, MIB, Backend, flood_message, program, settled
from support.waiting import PATIENCE

SERVICE = "/test.Service/"
OPTIONS = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0), ("grpc.enable_retries", 0)]


@pytest.fixture(scope="module")
def backend(tmp_path_factory, backend_certificate):
    with Backend(program("grpc_server"), tmp_path_factory.mktemp("grpc"), backend_certificate) as server:
        yield server


@pytest.fixture
def gateway(serve, backend):
    return serve("--to", backend.url)


@pytest.fixture
def connect(cleanup, ca):
    def open_channel(endpoint, options=()):
        options = [*OPTIONS, *options]
        if not endpoint.tls:
            return cleanup.enter_context(grpc.insecure_channel(endpoint.authority, options))
        credentials = grpc.ssl_channel_credentials(ca.cert.read_bytes())
        return cleanup.enter_context(grpc.secure_channel(endpoint.authority, credentials, options))

    return open_channel


@pytest.fixture
def channel(connect, gateway, client_tls):
    return connect(gateway.listener(client_tls))


class Chat:
    """A bidirectional call that stays open until told otherwise."""

    def __init__(self, channel):
        self._outbox = queue.SimpleQueue()
        self.call = channel.stream_stream(SERVICE + "Chat")(iter(self._outbox.get, None), timeout=PATIENCE)
        self.call.add_done_callback(lambda _: self.half_close())

    def exchange(self, message: bytes) -> bytes:
        self._outbox.put(message)
        return next(self.call)

    def half_close(self) -> None:
        self._outbox.put(None)


def failure_of(call) -> grpc.RpcError:
    with pytest.raises(grpc.RpcError) as failure:
        next(call)
    return failure.value


def test_unary_calls_of_any_size(channel, gateway):
    call = channel.unary_unary(SERVICE + "Unary")
    for message in (b"", b"hello", os.urandom(5 * MIB)):
        assert call(message, timeout=PATIENCE) == message
    for line in gateway.wait_for_access_lines(3, path=SERVICE + "Unary"):
        assert (line["kind"], line["backend_protocol"], line["grpc_status"]) == ("grpc", "HTTP/2", 0)


def test_server_stream_and_client_stream(channel):
    words = [str(number).encode() for number in range(500)]
    assert list(channel.unary_stream(SERVICE + "Split")(b" ".join(words), timeout=PATIENCE)) == words
    assert channel.stream_unary(SERVICE + "Join")(iter(words), timeout=PATIENCE) == b" ".join(words)


def test_bidirectional_stream_goes_on_after_the_clients_half_close(channel):
    chat = Chat(channel)
    for message in (b"one", b"two", b"three"):
        assert chat.exchange(message) == message
    chat.half_close()
    assert list(chat.call) == [b"after your end"]
    assert chat.call.code() == grpc.StatusCode.OK


def test_concurrent_calls_get_their_own_answers(channel):
    messages = [os.urandom(number * 50) for number in range(200)]
    calls = [channel.unary_unary(SERVICE + "Unary").future(message, timeout=PATIENCE) for message in messages]
    assert [call.result() for call in calls] == messages


def test_metadata_keeps_underscores_repeats_and_binary_values(channel):
    sent = [("client_id", "abc"), ("client-tag", "1"), ("client-tag", "2"), ("client_key-bin", bytes(range(256)))]
    _, call = channel.unary_unary(SERVICE + "Metadata").with_call(b"", metadata=sent, timeout=PATIENCE)
    for returned in (call.initial_metadata(), call.trailing_metadata()):
        assert [(key, value) for key, value in returned if key.startswith("client")] == sent


@pytest.mark.parametrize("messages", [[], [b"first"]], ids=["trailers_only", "after_a_message"])
def test_the_backends_failure_arrives_whole(channel, messages):
    call = channel.unary_stream(SERVICE + "Fail")(b" ".join(messages), timeout=PATIENCE)
    assert [next(call) for _ in messages] == messages
    failure = failure_of(call)
    assert (failure.code(), failure.details()) == (grpc.StatusCode.FAILED_PRECONDITION, "100% naïve")
    assert ("failure_detail", "kept") in failure.trailing_metadata()


def test_a_deadline_reaches_the_backend_and_ends_the_call(channel, backend):
    name = uuid.uuid4().hex
    call = channel.unary_stream(SERVICE + "Hang")(name.encode(), timeout=1000)
    assert json.loads(next(call)) == pytest.approx(1000, abs=PATIENCE)

    short_call = channel.unary_stream(SERVICE + "Hang")(name.encode(), timeout=0.3)
    with pytest.raises(grpc.RpcError) as failure:
        list(short_call)
    # Both ends run the clock, and the server's way to say that time is up is to cancel.
    assert failure.value.code() in (grpc.StatusCode.DEADLINE_EXCEEDED, grpc.StatusCode.CANCELLED)
    call.cancel()


def test_cancellation_reaches_the_backend_and_spares_other_calls(channel, backend, gateway):
    name = uuid.uuid4().hex
    chat = Chat(channel)
    assert chat.exchange(b"before") == b"before"
    call = channel.unary_stream(SERVICE + "Hang")(name.encode())
    next(call)
    call.cancel()
    backend.wait_for_output(f"ended {name}")
    assert chat.exchange(b"after") == b"after"
    line = gateway.access_line(path=SERVICE + "Hang")
    assert (line["ended_by"], line["reason"]) == ("client", "cancelled")


def test_a_slow_reader_holds_back_only_its_own_stream(connect, gateway, client_tls, backend):
    # Left alone, grpcio would widen its own window until it held the whole flood.
    channel = connect(gateway.listener(client_tls), [("grpc.http2.bdp_probe", 0)])
    start = backend.bytes_flooded()
    call = channel.unary_stream(SERVICE + "Flood")(str(FLOOD_MIB).encode())
    assert next(call) == flood_message(0)
    assert settled(backend.bytes_flooded) - start < IN_FLIGHT_LIMIT
    assert channel.unary_unary(SERVICE + "Unary")(bytes(MIB), timeout=PATIENCE) == bytes(MIB)
    intact = [message == flood_message(number) for number, message in enumerate(call, 1)]
    assert intact == [True] * (FLOOD_MIB - 1)


def test_a_backend_that_dies_mid_stream_is_unavailable(
    cleanup, tmp_path, backend_certificate, serve, connect, client_tls
):
    doomed = cleanup.enter_context(Backend(program("grpc_server"), tmp_path, backend_certificate))
    gateway = serve("--to", doomed.url)
    channel = connect(gateway.listener(client_tls))
    chat = Chat(channel)
    assert chat.exchange(b"alive") == b"alive"
    doomed.kill()
    assert failure_of(chat.call).code() == grpc.StatusCode.UNAVAILABLE
    line = gateway.access_line(path=SERVICE + "Chat")
    assert (line["ended_by"], line["reason"]) == ("backend", "connection_lost")

    refusal = failure_of(channel.unary_stream(SERVICE + "Split")(b"", timeout=PATIENCE))
    assert refusal.code() == grpc.StatusCode.UNAVAILABLE
    assert gateway.access_line(path=SERVICE + "Split")["id"] in refusal.details()
    assert doomed.endpoint.authority not in refusal.details()


def test_plaintext_on_the_tls_port_is_served(connect, gateway):
    channel = connect(gateway.tls._replace(scheme="http"))
    assert channel.unary_unary(SERVICE + "Unary")(b"hello", timeout=PATIENCE) == b"hello"


def test_no_route_is_unimplemented(serve, echo, connect, client_tls):
    channel = connect(serve("--to", f"/elsewhere={echo.plain.url}").listener(client_tls))
    call = channel.unary_stream(SERVICE + "Split")(b"", timeout=PATIENCE)
    assert failure_of(call).code() == grpc.StatusCode.UNIMPLEMENTED


def test_a_drain_lets_an_open_call_finish(channel, gateway):
    chat = Chat(channel)
    assert chat.exchange(b"before") == b"before"
    idle = queue.SimpleQueue()
    channel.subscribe(lambda state: state == grpc.ChannelConnectivity.READY or idle.put(state))
    gateway.send_signal(signal.SIGTERM)
    idle.get(timeout=PATIENCE)  # grpcio has seen the GOAWAY
    assert chat.exchange(b"during") == b"during"
    chat.half_close()
    assert list(chat.call) == [b"after your end"]
    assert gateway.wait() == 0


def test_the_end_of_a_drain_is_unavailable(serve, echo, connect, client_tls):
    gateway = serve("--to", echo.plain.url, "--drain-timeout", "200ms")
    chat = Chat(connect(gateway.listener(client_tls)))
    assert chat.exchange(b"before") == b"before"
    gateway.send_signal(signal.SIGTERM)
    failure = failure_of(chat.call)
    assert failure.code() == grpc.StatusCode.UNAVAILABLE
    assert gateway.wait() == 0
    line = gateway.access_line(kind="grpc")
    assert (line["ended_by"], line["reason"]) == ("gateway", "drained")
    assert line["id"] in failure.details(), "the status must be the gateway's, not grpcio's word for a lost connection"


@pytest.mark.parametrize("through_gateway", [False, True], ids=["direct", "through_gateway"])
def test_fairlead_echo_answers_each_message(serve, echo, connect, client_tls, through_gateway):
    server = serve("--to", echo.listener(client_tls).url) if through_gateway else echo
    chat = Chat(connect(server.listener(client_tls)))
    for message in (b"", b"hello", os.urandom(MIB)):
        assert chat.exchange(message) == message
    chat.half_close()
    assert list(chat.call) == []
    assert chat.call.code() == grpc.StatusCode.OK


def test_a_channel_may_list_several_addresses(gateway, cleanup):
    both = f"ipv4:{gateway.plain.authority},{gateway.plain.authority}"
    channel = cleanup.enter_context(grpc.insecure_channel(both, OPTIONS))
    with pytest.raises(grpc.RpcError) as refusal:
        channel.unary_unary("/no.Such/Method")(b"", timeout=10)
    assert (refusal.value.code(), refusal.value.details()) == (grpc.StatusCode.UNIMPLEMENTED, "Method not found!")
