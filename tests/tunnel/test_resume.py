"""A stream outlives the connections that carry it."""

import contextlib
import random
import signal
import socket
import struct

import pytest
from websockets.exceptions import InvalidStatus
from websockets.frames import Opcode
from websockets.protocol import Protocol, Side
from websockets.sync.client import connect

from cluster.clients import assert_line_returns
from support.process import run
from wire.peers.http2 import Http2
from wire.peers.wire import Wire

DATA, ACK, END, HELLO, CLOSE = (bytes([number]) for number in range(5))


def open_tunnel(endpoint, token, ticket=None):
    headers = {"Authorization": f"Bearer {token}"} | ({"Fairlead-Resume": ticket} if ticket else {})
    url = f"ws://{endpoint.authority}/.fairlead/tunnel?target=app"
    return connect(url, additional_headers=headers, subprotocols=["fairlead.tunnel.v1"], close_timeout=0.1)


class Http2Tunnel:
    """As `open_tunnel`, by RFC 8441."""

    def __init__(self, cleanup, endpoint, token, ticket=None):
        wire = Wire(cleanup.enter_context(socket.create_connection(endpoint.address)))
        fields = {"authorization": f"Bearer {token}", "sec-websocket-protocol": "fairlead.tunnel.v1"}
        fields |= {"sec-websocket-version": "13"} | ({"fairlead-resume": ticket} if ticket else {})
        self._stream = Http2(wire, True).upgrade(target="/.fairlead/tunnel?target=app", fields=fields.items())
        assert self._stream.read_head().status == 200
        self._frames, self._messages = Protocol(Side.CLIENT), []

    def send(self, message: bytes) -> None:
        self._frames.send_binary(message)
        self._stream.send(b"".join(self._frames.data_to_send()))

    def recv(self, _timeout) -> bytes:
        while not self._messages:
            data = self._stream.read_some()
            assert data
            self._frames.receive_data(data)
            self._messages = [
                bytes(each.data) for each in self._frames.events_received() if each.opcode == Opcode.BINARY
            ]
        return self._messages.pop(0)


def next_message(websocket, kind: bytes) -> bytes:
    return next(message[1:] for message in iter(lambda: websocket.recv(30), None) if message.startswith(kind))


def refusal_of(*arguments) -> int:
    with pytest.raises(InvalidStatus) as refused:
        open_tunnel(*arguments)
    return refused.value.response.status_code


@pytest.fixture
def serve_replica(serve_target, ca):
    shared = ca.issue("peers.test")
    return lambda pair=shared: serve_target(
        "--peer-listen", "127.0.0.1:0", "--peer-cert", pair.cert, "--peer-key", pair.key, "--workers", 2
    )


@pytest.mark.parametrize(("seed", "size"), [(1, 300), (2, 3000), (3, 200_000), (4, 3_000_000), (5, 12_000_000)])
def test_cuts_at_random_offsets_lose_and_repeat_no_byte(laptop, serve_target, log_in_through_link, target, seed, size):
    draw = random.Random(seed)
    data = draw.randbytes(size)
    link = log_in_through_link(serve_target("--workers", 3))
    # The first has room for the ticket. Later ones may break in the hello, a frame's header, an ack or the end.
    budgets = [(200, 200)]
    link.budgets = lambda: budgets.pop() if budgets else tuple(draw.randrange(size // 10 + 100) for _ in range(2))
    assert laptop.run("connect", "app", input=data, timeout=100).stdout == data
    assert link.cuts >= 4
    assert target.accepted == 1


def test_a_stream_outlives_another_fairlead_in_front(laptop, gateway, serve, log_in_through_link, target):
    first, second = (serve("--to", gateway.tls.url) for _ in range(2))
    link = log_in_through_link(first)
    client = laptop.connect("app")
    assert_line_returns(client)
    link.address = second.plain.address
    first.kill()
    link.cut()
    assert_line_returns(client)
    assert target.accepted == 1
    data = random.Random(1).randbytes(5 << 20)
    assert laptop.run("connect", "app", input=data).stdout == data


def test_a_path_that_goes_silent_is_replaced(laptop, gateway, log_in_through_link, target):
    link = log_in_through_link(gateway)
    client = laptop.connect("app")
    assert_line_returns(client)
    link.go_silent()
    assert_line_returns(client)
    gateway.access_line(audit="resume")
    assert target.accepted == 1


def test_a_detached_stream_is_kept_only_so_long(laptop, serve_target, log_in_through_link):
    gateway = serve_target("--resume-timeout", "200ms")
    link = log_in_through_link(gateway)
    client = laptop.connect("app")
    assert_line_returns(client)
    link.address = None
    link.cut()
    assert "did not come back" in gateway.access_line(audit="close")["error"]
    link.address = gateway.plain.address
    assert client.wait() == 1
    assert "cannot be resumed" in client.stderr


def test_only_the_same_user_resumes_and_at_the_offset_that_they_name(gateway):
    with open_tunnel(gateway.plain, "alices-token") as first:
        ticket = next_message(first, HELLO)[8:].decode()
        first.send(HELLO + bytes(8))
        first.send(DATA + b"abcdef")
        assert next_message(first, DATA) == b"abcdef"
    assert refusal_of(gateway.plain, "bobs-token", ticket) == 410
    assert refusal_of(gateway.plain, "nobodys-token", ticket) == 401
    assert refusal_of(gateway.plain, "alices-token", ticket[:30] + ticket[30:40][::-1] + ticket[40:]) == 410
    with open_tunnel(gateway.plain, "alices-other-token", ticket) as second:
        assert next_message(second, HELLO) == struct.pack("!Q", 6)
        second.send(HELLO + struct.pack("!Q", 4))
        assert next_message(second, DATA) == b"ef"


@pytest.mark.parametrize(
    "messages",
    [
        [DATA + b"before the hello"],
        [HELLO + bytes(8)] * 2,
        [HELLO + bytes(8), ACK + struct.pack("!Q", 1)],
        [HELLO + bytes(8), b""],
        [HELLO + bytes(8), b"\x09"],
        [HELLO + bytes(8), ACK + bytes(2000)],
        [HELLO + bytes(8), END, DATA + b"after the end"],
    ],
)
def test_a_client_that_breaks_the_protocol_is_told(gateway, messages):
    with open_tunnel(gateway.plain, "alices-token") as websocket:
        for message in messages:
            websocket.send(message)
        assert next_message(websocket, CLOSE).startswith(b"the tunnel protocol was broken")


def test_of_too_many_detached_streams_the_largest_ends_and_the_quiet_ones_stay(gateway):
    def detach_holding(size):
        with open_tunnel(gateway.plain, "alices-token") as websocket:
            ticket = next_message(websocket, HELLO)[8:].decode()
            websocket.send(HELLO + bytes(8))
            websocket.send(DATA + bytes(size))
            while size:
                size -= len(next_message(websocket, DATA))
        return ticket

    quiet = [detach_holding(1) for _ in range(300)]
    largest = detach_holding(2 << 20)
    busy = [detach_holding((2 << 20) - 1) for _ in range(27)]
    gateway.access_line(audit="close", error="too many streams were waiting to be resumed")
    assert refusal_of(gateway.plain, "alices-token", largest) == 410
    for ticket, received in ((quiet[0], 1), (busy[0], (2 << 20) - 1)):
        with open_tunnel(gateway.plain, "alices-token", ticket) as websocket:
            assert next_message(websocket, HELLO) == struct.pack("!Q", received)


def test_a_replica_exits_cleanly_while_others_keep_connecting(serve_replica):
    replica = serve_replica()
    port = int(replica.wait_for_output(r"replicas reach this one at 127.0.0.1:(\d+)")[1])
    with contextlib.suppress(ConnectionError):
        for count in range(20_000):
            socket.create_connection(("127.0.0.1", port)).close()
            if count == 50:
                replica.send_signal(signal.SIGTERM)
    assert replica.wait() == 0


def test_a_resume_reaches_a_draining_owner_through_another_replica(laptop, serve_replica, log_in_through_link, target):
    owner, other = serve_replica(), serve_replica()
    link = log_in_through_link(owner)
    client = laptop.connect("app")
    assert_line_returns(client)
    owner.send_signal(signal.SIGTERM)
    owner.wait_for_output("draining")
    link.address = other.plain.address
    for _ in range(2):
        link.cut()
        assert_line_returns(client)
    owner.access_line(audit="resume", client="127.0.0.1")
    client.popen.stdin.close()
    assert (client.wait(), client.stderr, target.accepted) == (0, "", 1)
    assert owner.wait() == 0


def test_a_stream_opens_and_resumes_over_http2_on_any_worker_or_replica(serve_replica, cleanup, target):
    owner, other = serve_replica(), serve_replica()
    data, ticket = random.Random(1).randbytes(400_000), None
    for number, replica in enumerate((owner, owner, owner, other)):
        websocket = Http2Tunnel(cleanup, replica.plain, "alices-token", ticket)
        offset, hello = struct.pack("!Q", number * len(data)), next_message(websocket, HELLO)
        assert hello[:8] == offset
        ticket = ticket or hello[8:].decode()
        websocket.send(HELLO + offset)
        websocket.send(DATA + data)
        back = b""
        while len(back) < len(data):
            back += next_message(websocket, DATA)
        assert back == data
    websocket.send(END)
    assert next_message(websocket, END) == b""
    websocket.send(CLOSE)
    assert "error" not in owner.access_line(audit="close", bytes_out=4 * len(data))
    assert target.accepted == 1


def test_replicas_follow_their_pair_and_earlier_streams_still_resume(serve_replica, ca):
    pair, successor = ca.issue("peers.test"), ca.issue("peers.test")
    owner, other = serve_replica(pair), serve_replica(pair)

    def ticket_of_new_stream():
        with open_tunnel(owner.plain, "alices-token") as websocket:
            return next_message(websocket, HELLO)[8:].decode()

    earlier = ticket_of_new_stream()
    for source, path in zip(successor, pair, strict=True):
        path.write_text(source.read_text())
    for replica in owner, other:
        replica.wait_for_output("reloaded the certificate")
    for replica, ticket in (other, earlier), (serve_replica(pair), ticket_of_new_stream()):
        with open_tunnel(replica.plain, "alices-token", ticket) as websocket:
            assert next_message(websocket, HELLO) == bytes(8)


def test_a_stream_outlives_a_replica_that_has_yet_to_see_its_key(laptop, serve_replica, log_in_through_link, ca):
    owner, behind = serve_replica(), serve_replica(ca.issue("peers.test"))
    link = log_in_through_link(owner)
    client = laptop.connect("app")
    assert_line_returns(client)
    link.address = behind.plain.address
    link.cut()
    behind.wait_for_output("lacks the peers' key")
    link.address = owner.plain.address
    assert_line_returns(client)


def test_a_client_hears_that_the_owner_has_died(laptop, serve_replica, log_in_through_link):
    owner, other = serve_replica(), serve_replica()
    link = log_in_through_link(owner)
    client = laptop.connect("app")
    assert_line_returns(client)
    link.address = other.plain.address
    owner.kill()
    link.cut()
    assert client.wait() == 1
    assert "cannot be resumed" in client.stderr


def test_replicas_trust_only_their_own_certificate(serve_replica, ca):
    sibling = ca.issue("peers.test")
    owner, stranger = serve_replica(), serve_replica(sibling)
    with contextlib.closing(open_tunnel(owner.plain, "alices-token")) as websocket:
        ticket = next_message(websocket, HELLO)[8:].decode()
    assert refusal_of(stranger.plain, "alices-token", ticket) == 503
    assert refusal_of(serve_replica().plain, "bobs-token", ticket) == 410
    port = owner.wait_for_output(r"replicas reach this one at (\S+)")[1]
    for arguments in ([f"https://{port}"], [f"https://{port}", *sibling.flags], [f"http://{port}"]):
        assert run(["curl", "-sk", *arguments]).stdout == b"this port is for the gateway's replicas\n"
