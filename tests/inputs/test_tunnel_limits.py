"""What one user's tunnels can hold, and for how long."""

import queue
import socket
import struct
import subprocess
import threading

import pytest
from websockets.sync.server import serve as serve_websockets

from tunnel.servers import read_to_end, reset
from tunnel.test_resume import ACK, CLOSE, DATA, HELLO, next_message, open_tunnel

WINDOW = bytes([5])
NARROW, WIDE = 64 << 10, 2 << 20
WIDE_FOR_A_USER = 32


@pytest.fixture
def gateway(serve_target):
    return serve_target("--workers", 1)


@pytest.fixture
def greeted(gateway, cleanup):
    def greeted(token="alices-token"):
        websocket = cleanup.enter_context(open_tunnel(gateway.plain, token))
        next_message(websocket, HELLO)
        websocket.send(HELLO + bytes(8) + b"window")
        return websocket

    return greeted


@pytest.fixture
def deaf_target(target, cleanup):
    """It sends what it is told to, and reads nothing."""
    over = threading.Event()
    cleanup.callback(over.set)

    def start(size):
        target.behaviour = lambda connection: (connection.sendall(bytes(size)), over.wait(100))

    return start


def receive(websocket, least: int) -> int:
    """Acknowledges nothing."""
    size = 0
    while size < least:
        size += len(next_message(websocket, DATA))
    return size


def window_of(websocket) -> int:
    return struct.unpack("!Q", next_message(websocket, WINDOW))[0]


def test_stalled_readers_use_up_only_their_own_users_wide_windows(greeted, deaf_target, gateway):
    deaf_target(WIDE)
    stalled = [greeted() for _ in range(WIDE_FOR_A_USER)]
    for websocket in stalled:
        receive(websocket, WIDE)
    receive(greeted("bobs-token"), WIDE)

    narrow = greeted()
    receive(narrow, NARROW)
    narrow.send(CLOSE + b"measured")
    assert gateway.access_line(audit="close", error="measured")["bytes_out"] <= NARROW + (256 << 10)

    narrow, size = greeted(), 0
    while size < WIDE:
        size += len(next_message(narrow, DATA))
        narrow.send(ACK + struct.pack("!Q", size))

    stalled[0].send(CLOSE + b"room")
    gateway.access_line(audit="close", error="room")
    receive(greeted(), WIDE)


def test_a_client_has_a_wide_window_only_while_it_sends_in_bulk(greeted, target):
    target.behaviour = read_to_end
    websocket = greeted()
    assert window_of(websocket) == NARROW
    websocket.send(DATA + bytes(NARROW))
    assert window_of(websocket) == WIDE
    websocket.send(DATA + b"x")
    assert window_of(websocket) == NARROW


def test_a_detached_stream_gives_its_wide_window_back(gateway, target):
    target.behaviour = read_to_end
    with open_tunnel(gateway.plain, "alices-token") as websocket:
        ticket = next_message(websocket, HELLO)[8:].decode()
        websocket.send(HELLO + bytes(8) + b"window")
        websocket.send(DATA + bytes(NARROW))
        assert [window_of(websocket), window_of(websocket)] == [NARROW, WIDE]
    with open_tunnel(gateway.plain, "alices-token", ticket) as websocket:
        websocket.send(HELLO + bytes(8) + b"window")
        assert window_of(websocket) == NARROW


def test_a_client_resumes_with_a_narrow_window(laptop, gateway, cleanup):
    sizes = queue.Queue()

    def play_gateway(websocket):
        if "Fairlead-Resume" not in websocket.request.headers:
            websocket.send(HELLO + bytes(8) + b"ticket")
            websocket.send(WINDOW + struct.pack("!Q", WIDE))
            receive(websocket, WIDE)
            return
        websocket.send(HELLO + bytes(8))
        size = receive(websocket, NARROW)
        websocket.send(CLOSE + b"measured")
        sizes.put(size + sum(len(message) - 1 for message in websocket if message.startswith(DATA)))

    def ask_for_token(websocket, request):
        return None if "alices-token" in str(request.headers) else websocket.respond(401, "")

    options = {"subprotocols": ["fairlead.tunnel.v1"], "process_request": ask_for_token}
    server = cleanup.enter_context(serve_websockets(play_gateway, "127.0.0.1", 0, **options))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    laptop.login(gateway.plain.url, "alices-token")
    stored = laptop.login_file.read_text()
    laptop.login_file.write_text(stored.replace(gateway.plain.authority, "{}:{}".format(*server.socket.getsockname())))
    assert "measured" in laptop.complaint("connect", "app", input=bytes(WIDE))
    assert sizes.get(timeout=30) == NARROW


def test_bytes_pass_both_ways_through_narrow_windows(greeted, deaf_target, target, gateway, laptop):
    mirror = target.behaviour
    deaf_target(NARROW * 2)
    for _ in range(WIDE_FOR_A_USER):
        receive(greeted(), NARROW * 2)
    target.behaviour = mirror
    laptop.login(gateway.plain.url, "alices-token")
    data = bytes(range(251)) * 20_000
    assert laptop.run("connect", "app", input=data).stdout == data


def test_a_half_closed_tunnel_ends_with_its_reader(laptop, gateway, target, cleanup):
    received = queue.Queue()
    target.behaviour = lambda connection: received.put(
        (read_to_end(connection), cleanup.enter_context(connection.dup()))
    )
    target.shutdown_request = socket.socket.close
    laptop.login(gateway.plain.url, "alices-token")

    client = laptop.start("connect", "app", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    with client.popen.stdin as stdin:
        stdin.write(b"piped")
    assert received.get(timeout=30)[0] == b"piped"
    connection = laptop.forward("app", "0:22")()
    connection.shutdown(socket.SHUT_WR)
    received.get(timeout=30)

    client.popen.stdout.close()
    reset(connection)  # as the first keep-alive is answered once a closed socket has been forgotten
    assert client.wait() == 0
    assert not any("error" in line for line in gateway.wait_for_access_lines(2, audit="close"))


def test_a_half_closed_tunnel_ends_with_its_target(greeted, gateway, target):
    ended = threading.Event()
    target.behaviour = lambda connection: (connection.shutdown(socket.SHUT_WR), ended.wait(30), reset(connection))
    websocket = greeted()
    next_message(websocket, bytes([2]))
    websocket.send(ACK + struct.pack("!Q", 1))
    ended.set()
    assert b"app" in next_message(websocket, CLOSE)
