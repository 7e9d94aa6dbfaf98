"""A signal stops new work, lets admitted work finish, and ends the rest at a deadline."""

import signal
import socket
import time

import pytest

from support.waiting import wait_until
from wire.peers.http1 import Http1
from wire.steps import (
    ENDLESS,
    MIB,
    assert_aborted,
    assert_flows,
    clients,
    finish_stream,
    open_grpc_stream,
    open_stream,
    open_tunnel,
    round_trip,
    with_flags,
)

patient = with_flags("--drain-timeout", "10m", "--admin", "127.0.0.1:0")


def refuses(endpoint) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(endpoint.address) != 0


def begin_drain(gateway, number=signal.SIGTERM):
    gateway.send_signal(number)
    wait_until(lambda: all(map(refuses, gateway.listeners)), "the listeners to close")


@patient
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=["SIGTERM", "SIGINT"])
def test_open_streams_finish_and_then_the_process_exits(gateway, connect, dial, backend, number):
    streams = [
        opener(connect(gateway, protocol), backend)
        for opener in (open_stream, open_tunnel)
        for protocol in ("h1", "h2", "h1-tls")
    ]
    begin_drain(gateway, number)
    assert Http1(dial(gateway.admin)).request(target="/readyz").read_response()[0] == 503
    for ends in streams:
        finish_stream(*ends)
    assert gateway.wait() == 0
    assert len(gateway.access_lines(reason="complete", path="/")) == len(streams)


@with_flags("--shutdown-delay", "10m", "--drain-timeout", "20m", "--admin", "127.0.0.1:0")
def test_during_the_delay_it_is_unready_and_accepts_until_a_second_signal(gateway, connect, dial, backend):
    gateway.send_signal(signal.SIGTERM)
    gateway.wait_for_output("draining once clients stop coming")
    assert Http1(dial(gateway.admin)).request(target="/readyz").read_response()[0] == 503
    call, _ = open_stream(connect(gateway, "h2-tls"), backend)
    gateway.send_signal(signal.SIGTERM)
    assert_aborted(call)
    assert gateway.wait() == 0


@with_flags("--shutdown-delay", "1s", "--drain-timeout", "10m")
def test_each_new_client_starts_the_delay_again(gateway, connect, backend):
    stream = open_stream(connect(gateway), backend)
    gateway.send_signal(signal.SIGTERM)
    until = time.monotonic() + 1.5
    while time.monotonic() < until:
        assert not refuses(gateway.plain)
        time.sleep(0.02)
    finish_stream(*stream)
    assert gateway.wait() == 0


@with_flags("--shutdown-delay", "10m", "--drain-timeout", "100ms")
def test_the_drain_timeout_includes_the_delay(gateway):
    gateway.send_signal(signal.SIGTERM)
    assert gateway.wait() == 0


@patient
def test_idle_connections_do_not_hold_up_the_exit(gateway, connect, dial, backend):
    for protocol in ("h1", "h2", "h1-tls", "h2-tls"):
        round_trip(connect(gateway, protocol), backend)
    dial(gateway.plain)
    dial(gateway.tls)
    begin_drain(gateway)
    assert gateway.wait() == 0


@patient
def test_http1_response_announces_the_close(gateway, client, connect, backend):
    client.request()
    served = backend.next_request()
    idle = connect(gateway)
    round_trip(idle, backend)
    begin_drain(gateway)
    assert idle.wire.read_to_end() == b""
    served.respond(body=b"last")
    assert (client.read_response(), client.head["connection"]) == ((200, b"last"), "close")
    assert client.wire.read_to_end() == b""


@patient
@clients("h2")
def test_goaway_keeps_its_promise_to_a_request_that_crossed_it(gateway, client, backend):
    earlier = open_stream(client, backend)
    begin_drain(gateway)
    # The client has not read the GOAWAY yet, so it may still open a stream.
    crossing = client.request()
    client.wait_for(lambda: client.goaways)
    client.ping()
    client.ping()
    assert {goaway.error_code for goaway in client.goaways} == {0}
    assert client.goaways[-1].last_stream_id >= earlier[0].id
    if client.goaways[-1].last_stream_id >= crossing.id:
        backend.next_request().respond(body=b"admitted")
        assert crossing.read_response() == (200, b"admitted")
    finish_stream(*earlier)


@patient
@clients("h1", "h2")
def test_slow_reader_gets_the_end_of_its_response(gateway, client, backend, background):
    call = client.request()
    sending = background(backend.next_request().respond, body=bytes(4 * MIB))
    call.read_head()
    begin_drain(gateway)
    assert call.read_body() == bytes(4 * MIB)
    sending.result()
    assert gateway.wait() == 0


@pytest.mark.parametrize(
    ("flags", "second_signal"),
    [(["--drain-timeout", "300ms"], False), (["--drain-timeout", "10m"], True)],
    ids=["deadline", "second signal"],
)
def test_end_of_the_drain_is_visible_to_each_kind_of_stream(gateway, connect, backend, second_signal):
    grpc, _ = open_grpc_stream(connect(gateway, "h2"), backend)
    streams = [open_stream(connect(gateway, protocol), backend) for protocol in ("h1", "h2")]
    tunnel, _ = open_tunnel(connect(gateway), backend)
    begin_drain(gateway)
    if second_signal:
        assert_flows(*streams[0])
        gateway.send_signal(signal.SIGTERM)
    assert grpc.read_grpc_status() == "14"
    for call, served in streams:
        assert_aborted(call)
        assert_aborted(served)
    assert tunnel.wire.read_to_end() == b""
    assert gateway.wait() == 0
    assert len(gateway.access_lines(reason="drained", ended_by="gateway")) == 4


@with_flags("--drain-timeout", "200ms")
@clients("h1-tls", "h2")
def test_client_that_never_reads_cannot_prevent_the_exit(gateway, client, backend):
    _, served = open_tunnel(client, backend)
    served.send_until_stalled(ENDLESS)
    gateway.send_signal(signal.SIGTERM)
    assert gateway.wait() == 0
