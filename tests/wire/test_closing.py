"""Each direction ends by itself, and an abort stays an abort."""

import socket
import time

import pytest

from support.waiting import PATIENCE
from wire.peers.message import STREAMED
from wire.peers.wire import readable
from wire.steps import (
    ENDLESS,
    KIB,
    assert_aborted,
    assert_gateway_error,
    assert_nothing_forwarded,
    backends,
    both_versions,
    clients,
    four_pairings,
    open_grpc_stream,
    open_stream,
    open_tunnel,
    pairings,
    round_trip,
    tunnel_pairings,
)

either_side = pytest.mark.parametrize("side", ["client", "backend"])


def led_by(side, ends):
    return ends if side == "client" else reversed(ends)


@tunnel_pairings
@either_side
def test_tunnel_passes_a_half_close(gateway, client, backend, side):
    first, second = led_by(side, open_tunnel(client, backend))
    first.send(b"question")
    first.end()
    assert second.read_body() == b"question"
    second.send(b"answer")
    assert first.read(6) == b"answer"
    second.end()
    assert first.read_body() == b""
    assert gateway.access_line(status=101, reason="complete")["ended_by"] == side


@tunnel_pairings
@either_side
def test_tunnel_passes_a_reset(gateway, client, backend, side):
    first, second = led_by(side, open_tunnel(client, backend))
    first.abort()
    assert_aborted(second)
    assert second.protocol == "HTTP/2" or second.wire.ending == "reset"
    assert gateway.access_line(status=101)["ended_by"] == side


@pairings(("h1-tls", "h1-tls"))
@either_side
def test_tls_cut_short_is_not_passed_on_as_a_clean_end(client, backend, side):
    first, second = led_by(side, open_tunnel(client, backend))
    first.wire.socket.shutdown(socket.SHUT_WR)
    assert_aborted(second)


@both_versions
@backends("h1-tls")
@pytest.mark.parametrize("framed", [True, False], ids=["framed", "until close"])
def test_bare_tls_eof_is_truncation_unless_framing_shows_the_end(client, backend, framed):
    call = client.request()
    served = backend.next_request()
    served.respond(200, [("Content-Length", "4")] if framed else [], None)
    call.read_head()
    served.send(b"body")
    served.wire.socket.shutdown(socket.SHUT_WR)
    if framed:
        assert call.read_body() == b"body"
    else:
        assert_aborted(call)


@clients("h1-tls")
def test_clean_end_sends_close_notify(client, backend):
    round_trip(client, backend, fields=[("Connection", "close")])
    assert (client.wire.read_to_end(), client.wire.ending) == (b"", "close_notify")


@clients("h1", "h1-tls")
def test_http10_client_can_tell_a_lost_backend_from_the_end(client, backend):
    client.wire.send(b"GET / HTTP/1.0\r\nHost: app.test\r\n\r\n")
    served = backend.next_request()
    served.respond(body=STREAMED)
    client.read_head()
    served.wire.close()
    assert_aborted(client)


@clients("h1", "h1-tls")
def test_fin_after_a_request_is_passed_on_and_still_answered(client, backend):
    client.request("POST", body=b"body").wire.half_close()
    served = backend.next_request()
    assert (served.read_body(), served.wire.read_to_end(), served.wire.ending) == (b"body", b"", "fin")
    served.respond(body=b"answer")
    assert client.read_response() == (200, b"answer")


@four_pairings
def test_upload_goes_on_after_the_response_has_ended(client, backend):
    call, served = open_stream(client, backend)
    served.end()
    assert call.read_body() == b""
    call.send(b"rest")
    call.end()
    assert served.read_body() == b"rest"


@four_pairings
@pytest.mark.parametrize("fields", [[], [("content-length", "100")]], ids=["streamed", "declared"])
@either_side
def test_lost_connection_leaves_the_message_unfinished(gateway, client, backend, fields, side):
    first, second = led_by(side, open_stream(client, backend, fields))
    first.send(b"part")
    assert second.read(4) == b"part"
    first.wire.close()
    assert_aborted(second)
    line = gateway.access_line(status=200)
    assert line["ended_by"] == side
    assert line["reason"] != "complete"


@four_pairings
def test_client_that_gives_up_frees_the_backend(gateway, client, backend):
    call = client.request()
    served = backend.next_request()
    call.abort()
    if served.protocol == "HTTP/2":
        served.connection.wait_for(lambda: served.connection.h2.open_inbound_streams == 0)
    else:
        assert served.wire.read_to_end() == b""
    assert gateway.access_line(status=0)["ended_by"] == "client"


@backends("h1-tls")
def test_client_may_leave_while_the_backend_is_being_dialled(gateway, client, backend):
    client.upgrade()
    assert readable([backend.listener], PATIENCE)
    client.abort()
    assert gateway.access_line(kind="websocket")["ended_by"] == "client"


@four_pairings
def test_backend_lost_before_its_answer_gives_502(client, backend):
    call = client.request("POST", body=b"body")
    backend.next_request().wire.reset()
    assert_gateway_error(call, 502)
    round_trip(client, backend)


@pairings(("h2", "h1"), ("h2-tls", "h2-tls"))
def test_lost_backend_ends_grpc_with_unavailable(gateway, client, backend):
    call, served = open_grpc_stream(client, backend)
    served.wire.reset()
    assert call.read_grpc_status() == "14"
    assert gateway.access_line(kind="grpc", grpc_status=14)["reason"] == "connection_lost"


@pairings(("h1", "h1"), ("h2", "h1"))
@either_side
@pytest.mark.parametrize("state", ["held back", "half-closed"])
def test_reset_is_noticed_on_a_side_that_is_not_being_read(gateway, client, backend, side, state):
    first, second = led_by(side, open_tunnel(client, backend))
    if state == "held back":
        first.send_until_stalled(ENDLESS)
    else:
        first.end()
        assert second.read_body() == b""
    first.abort()
    assert gateway.access_line(status=101)["ended_by"] == side


def test_reset_behind_a_long_pipeline_ends_the_request(client, backend):
    client.request()
    served = backend.next_request()
    served.respond(body=STREAMED)
    client.read_head()
    client.wire.send(b"x" * 200 * KIB)
    client.abort()
    assert served.wire.read_to_end() == b""


def test_empty_line_after_a_request_does_not_hide_the_hang_up(client, backend):
    client.request("POST", body=b"body")
    client.wire.send(b"\r\n")
    served = backend.next_request()
    client.wire.half_close()
    assert (served.read_body(), served.wire.read_to_end()) == (b"body", b"")


@backends("h2")
def test_half_close_after_a_slow_upload_is_answered(client, backend):
    client.request("POST", body=STREAMED)
    served = backend.next_request()
    time.sleep(1.2)
    client.end()
    client.wire.half_close()
    served.read_body()
    time.sleep(0.1)  # For the FIN to be seen before the response.
    served.respond(body=b"ok")
    assert client.read_response() == (200, b"ok")


def test_late_empty_line_does_not_reset_the_last_response(gateway, client, backend):
    client.request("POST", fields=[("Connection", "close")], body=b"body")
    backend.next_request().respond(body=b"x" * 500 * KIB)
    gateway.access_line(status=200)
    client.wire.send(b"\r\n")
    assert client.read_response() == (200, b"x" * 500 * KIB)


def test_upload_goes_on_after_the_backend_has_answered_and_half_closed(client, backend):
    client.request("POST", body=STREAMED)
    served = backend.next_request()
    served.respond(body=b"ok")
    served.wire.half_close()
    assert client.read_response() == (200, b"ok")
    time.sleep(0.1)  # For the FIN to be seen before the rest of the body.
    client.send(b"rest")
    client.end()
    assert served.read_body() == b"rest"


@backends("h2")
def test_early_success_keeps_the_connection_that_it_promised(gateway, client, backend):
    client.request("POST", fields=[("Content-Length", "2")])
    served = backend.next_request()
    served.respond(body=b"ok")
    served.abort(0)
    assert (client.read_response(), client.head["connection"]) == ((200, b"ok"), None)
    gateway.access_line(status=200)
    client.wire.send(b"hi")
    assert_nothing_forwarded(client, backend)


def test_early_success_closes_when_the_body_may_never_come(client, backend):
    client.request("POST", fields=[("Content-Length", "2"), ("Expect", "100-continue")])
    backend.next_request().respond()
    assert client.read_head()["connection"] == "close"
