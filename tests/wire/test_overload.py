"""A client that takes too much loses what it took, and the others lose nothing."""

import contextlib
import os
import signal
import socket
import time

import pytest
from h2.settings import SettingCodes

from support.admin import ADMIN, metrics
from support.fairlead import SANITIZED, Fairlead
from support.waiting import PATIENCE, wait_until
from wire.peers.wire import STALL, AbortedError, readable
from wire.steps import (
    ENDLESS,
    KIB,
    MIB,
    assert_flows,
    cases,
    clients,
    finish_stream,
    open_stream,
    open_tunnel,
    resident_bytes,
    round_trip,
)

HOG, BYSTANDER = "127.0.0.2", "127.0.0.3"
DOWNLOAD = f"/bytes?count={ENDLESS}"


@pytest.fixture
def measured(serve, echo):
    """Starts a gateway in front of echo. AddressSanitizer is told not to hoard freed memory."""

    def start(scheme, *flags):
        url = f"{scheme}://{(echo.tls if scheme == 'https' else echo.plain).authority}"
        options = f"{os.environ.get('ASAN_OPTIONS', '')}:quarantine_size_mb=0"
        return serve("--workers", 1, *ADMIN, "--to", url, *flags, env={"ASAN_OPTIONS": options})

    return start


def bytes_sent(gateway) -> float:
    return metrics(gateway).get('bytes_total{direction="out"}', 0)


def stall(gateway, connect, protocol, count, source=None):
    """Opens downloads that nobody reads, and waits until the gateway has stopped moving them."""
    before = bytes_sent(gateway)
    if protocol.startswith("h2"):
        client = connect(gateway, protocol, source=source, settings={SettingCodes.INITIAL_WINDOW_SIZE: 0})
        calls = [client.request(target=DOWNLOAD) for _ in range(count)]
    else:
        calls = [connect(gateway, protocol, source=source) for _ in range(count)]
        for call in calls:
            call.wire.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 64 * KIB)
            call.request(target=DOWNLOAD)

    def at_rest():
        sent = bytes_sent(gateway)
        time.sleep(STALL)
        return before < sent == bytes_sent(gateway)

    wait_until(at_rest, "the downloads to stall")
    return calls


@clients("h1", "h2", "h1-tls", "h2-tls")
@pytest.mark.parametrize("scheme", ["http", "h2c"])
def test_a_stalled_reader_costs_under_300_kib(measured, connect, client_protocol, scheme):
    gateway = measured(scheme)
    stall(gateway, connect, client_protocol, 16)  # so that what a worker needs once is not counted
    before = resident_bytes(gateway)
    stall(gateway, connect, client_protocol, 64)
    each = (resident_bytes(gateway) - before) / 64 / KIB
    print(f"{each:.0f} KiB for each")
    allocator_overhead = 2 if SANITIZED else 1
    assert each < 300 * allocator_overhead


def test_reads_shrink_before_anything_is_cut(measured, connect):
    gateway = measured("http", "--max-buffered", 32)
    calls = stall(gateway, connect, "h2", 250)
    calls[0].connection.ping()
    assert not gateway.access_lines()
    calls[0].connection.h2.update_settings({SettingCodes.INITIAL_WINDOW_SIZE: 64 * KIB})
    calls[0].connection.flush()
    for call in calls[0], calls[-1]:
        assert call.read_head().status == 200
        assert len(call.read(MIB)) >= MIB


@cases("protocol, scheme, count", {"streams": ("h2", "h2c", 1000), "connections": ("h1-tls", "h2c", 180)})
def test_over_the_budget_only_the_heaviest_reader_is_cut(measured, connect, protocol, scheme, count):
    gateway = measured(scheme, "--max-buffered", 16)
    slow = stall(gateway, connect, "h1", 4, BYSTANDER)
    quiet = connect(gateway, "h1", source=HOG).upgrade("chat")
    assert quiet.read_head().status == 101
    before = resident_bytes(gateway)

    stall(gateway, connect, protocol, count, HOG)
    gateway.wait_for_output(f"over --max-buffered: cutting streams that {HOG} is not reading")
    lines = gateway.wait_for_access_lines(count // 4)
    assert {(line["client"].partition(":")[0], line["detail"][:18]) for line in lines} == {(HOG, "cut to free memory")}
    assert resident_bytes(gateway) - before < 96 * MIB
    assert_flows(quiet, quiet)
    for call in slow:
        assert call.read_head().status == 200
        assert len(call.read(8 * MIB)) >= 8 * MIB


def test_a_stream_that_was_cut_never_looks_complete(measured, connect):
    gateway = measured("h2c", "--max-buffered", 8)
    client = connect(gateway, "h2", settings={SettingCodes.INITIAL_WINDOW_SIZE: 0})
    size = 190 * KIB  # under one window, so each answer is whole before it is cut
    calls = [client.request(target=f"/bytes?count={size}") for _ in range(200)]
    gateway.wait_for_output("over --max-buffered")
    client.h2.update_settings({SettingCodes.INITIAL_WINDOW_SIZE: size})
    client.flush()
    sizes = []
    for call in calls:
        with contextlib.suppress(AbortedError):
            sizes.append(len(call.read_response()[1]))
    assert set(sizes) == {size}
    assert len(sizes) < len(calls)


def test_large_heads_that_wait_for_their_answers_are_within_the_budget(serve, connect, backend):
    gateway = serve("--workers", 1, "--to", backend.url, "--max-buffered", 8)
    bystander = connect(gateway, source=BYSTANDER)
    bystander.request(fields=[("a", "b")] * 4000)
    long_poll = backend.next_request()
    hog = connect(gateway, "h2", source=HOG)
    for _ in range(150):
        hog.request(fields=[("a", "b")] * 1500)
    gateway.wait_for_output(f"cutting streams that {HOG} is")
    long_poll.respond(200, body=b"news")
    assert bystander.read_response() == (200, b"news")


def test_the_last_connections_are_kept_for_clients_that_have_few(serve, connect, dial, backend):
    gateway = serve("--workers", 1, "--to", backend.url, "--head-timeout", "1m", launcher=["prlimit", "--nofile=544"])
    room = 256
    held = open_tunnel(connect(gateway, source=HOG), backend)
    crowd = [dial(gateway.plain, HOG) for _ in range(room)]
    refused = gateway.wait_for_access_lines(room // 8, reason="rate_limited")
    assert {line["client"].partition(":")[0] for line in refused} == {HOG}
    assert readable(crowd[-1:], PATIENCE)
    assert not readable(crowd[: room // 8 * 7 - 1], 0)
    finish_stream(*open_stream(connect(gateway, source=BYSTANDER), backend))
    finish_stream(*held)

    for wire in crowd:
        wire.close()
    wait_until(lambda: len(os.listdir(f"/proc/{gateway.pid}/fd")) < 50, "the crowd to leave")
    round_trip(connect(gateway, source=HOG), backend)


def test_one_clients_streams_do_not_take_the_last_backend_connections(serve, connect, dial, backend):
    gateway = serve("--workers", 1, "--to", backend.url, launcher=["prlimit", "--nofile=160"])
    room, share = 128, 1
    hog = connect(gateway, "h2", source=HOG)
    held = [open_stream(hog, backend) for _ in range(room // 8 * 7 - 1 + share)]
    assert {hog.request().read_response()[0] for _ in range(room)} == {503}
    assert dial(gateway.plain, HOG).read_to_end() == b""
    gateway.wait_for_access_lines(room + 1, reason="rate_limited")
    bystander = connect(gateway, "h2", source=BYSTANDER)
    for _ in range(3):  # nor does it get the connections that others leave idle
        round_trip(bystander, backend)
        assert hog.request().read_response()[0] == 503

    for ends in held:
        finish_stream(*ends)
    round_trip(hog, backend)


def test_connections_that_are_logged_in_do_not_take_the_last_descriptors(serve, connect, cleanup, tmp_path):
    hosts = [f"127.0.1.{number}" for number in range(1, 9)]
    echo = cleanup.enter_context(Fairlead(["echo", "--listen", ",".join(f"{host}:0" for host in hosts)], tmp_path))
    routes = ",".join(f"/{number}={each.url}" for number, each in enumerate(echo.listeners))
    gateway = serve("--workers", 1, "--to", routes, launcher=["prlimit", "--nofile=160"])
    for hog in [connect(gateway, "h1", source=HOG) for _ in range(24)]:
        for number in range(len(hosts)):
            status = hog.request(target=f"/{number}", fields=[("Authorization", "NTLM a")]).read_response()[0]
            assert status in (200, 503)
    assert connect(gateway, "h1", source=BYSTANDER).request(target="/0").read_response()[0] == 200


def test_a_deadline_does_not_pass_while_the_gateway_itself_is_stopped(measured, connect):
    gateway = measured("http", "--head-timeout", "3s")
    gateway.send_signal(signal.SIGSTOP)  # so that the deadlines start together, however slow the test is
    callers = [connect(gateway) for _ in range(300)]
    gateway.send_signal(signal.SIGCONT)
    wait_until(lambda: len(os.listdir(f"/proc/{gateway.pid}/fd")) > len(callers), "the connections to be accepted")
    gateway.send_signal(signal.SIGSTOP)
    for caller in callers:
        caller.request()
    time.sleep(3.1)
    gateway.send_signal(signal.SIGCONT)
    assert {caller.read_response()[0] for caller in callers} == {200}
