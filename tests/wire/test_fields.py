"""Heads and trailers change only as a hop must change them."""

import pytest

from wire.peers.message import STREAMED
from wire.steps import KIB, backends, both_versions, clients, four_pairings, open_stream, round_trip

FIELDS = [
    ("X-b", "1"),
    ("x_under_score", "2"),
    ("X-A", "one, two"),
    ("X-b", "3"),
    ("X-Empty", ""),
    ("X-Odd!#$%&'*+.^`|~", 'inner \t space "quoted" caf\xe9'),
    ("Set-Cookie", "a=1; Expires=Wed, 21 Oct 2015 07:28:00 GMT"),
    ("Set-Cookie", "b=2"),
    ("Authorization", "Bearer token"),
]
HOP_FIELDS = [("Connection", "X-Hop"), ("X-Hop", "1"), ("Keep-Alive", "timeout=5"), ("Proxy-Connection", "close")]
ADDED = {"x-forwarded-for", "x-forwarded-proto", "x-forwarded-host", "x-forwarded-port", "x-real-ip", "x-request-id"}


def own_fields(head):
    return [field for field in head.fields if field[0].lower() not in {*ADDED, "host", "content-length"}]


def as_received(fields, *protocols):
    """Letter case survives only where both sides speak HTTP/1.1."""
    return [(name.lower(), value) for name, value in fields] if "h2" in protocols else fields


@four_pairings
def test_names_order_and_repeats_are_kept(client, backend, client_protocol, backend_protocol):
    expected = as_received(FIELDS, client_protocol, backend_protocol)
    call = client.request(fields=FIELDS, host="App.Test:8443")
    served = backend.next_request()
    assert (served.head.host, own_fields(served.head)) == ("App.Test:8443", expected)
    served.respond(299, FIELDS)
    assert (call.read_head().status, own_fields(call.head)) == (299, expected)


@four_pairings
def test_trailers_pass_both_ways(client, backend, client_protocol, backend_protocol):
    trailers = [("X-Sum", "1"), ("x_other", "2"), ("X-Sum", "3")]
    call, served = open_stream(client, backend)
    for sender, receiver in ((call, served), (served, call)):
        sender.send(b"body")
        sender.end(trailers)
        assert receiver.read_body() == b"body"
        assert receiver.trailers == as_received(trailers, client_protocol, backend_protocol)


@four_pairings
def test_trailers_with_no_body(client, backend):
    call, served = open_stream(client, backend)
    for sender, receiver in ((call, served), (served, call)):
        sender.end([("x-sum", "0")])
        assert (receiver.read_body(), receiver.trailers) == (b"", [("x-sum", "0")])


@clients("h2")
@backends("h2")
def test_trailers_only_response_stays_one_frame(client, backend):
    call = client.request("POST", fields=[("content-type", "application/grpc")])
    backend.next_request().respond(200, [("content-type", "application/grpc"), ("grpc-status", "5")], None)
    client.wait_for(lambda: call.events)
    assert call.events[0].stream_ended
    assert call.read_head()["grpc-status"] == "5"


@backends("h1", "h2")
def test_hop_fields_of_a_request_stop_here(client, backend):
    assert own_fields(round_trip(client, backend, fields=[*HOP_FIELDS, ("TE", "gzip")]).head) == []


@both_versions
def test_hop_fields_of_a_response_stop_here(client, backend):
    call = client.request()
    backend.next_request().respond(fields=HOP_FIELDS)
    assert own_fields(call.read_head()) == []


def test_connection_field_cannot_remove_host_or_framing(client, backend):
    client.request("POST", fields=[("Connection", "Host, Content-Length, X-Forwarded-For")], body=b"body")
    served = backend.next_request()
    assert (served.head.host, served.head["x-forwarded-for"], served.read_body()) == ("app.test", "127.0.0.1", b"body")


@clients("h2")
def test_cookie_crumbs_are_joined_for_http1(client, backend):
    served = round_trip(client, backend, fields=[("cookie", "a=1"), ("x-between", "x"), ("cookie", "b=2")])
    assert served.head.values("cookie") == ["a=1; b=2"]


@four_pairings
@pytest.mark.parametrize("count", [1, 500])
def test_large_heads_pass(client, backend, count):
    fields = [(f"x-{index}", "v" * (40 * KIB // count)) for index in range(count)]
    call = client.request(fields=fields)
    served = backend.next_request()
    served.respond(fields=fields)
    assert own_fields(served.head) == own_fields(call.read_head()) == fields


@four_pairings
def test_interim_responses_arrive_in_order(client, backend):
    call = client.request()
    served = backend.next_request()
    for status, link in ((103, "</a.css>"), (102, "</b>"), (103, "</c.js>")):
        served.inform(status, [("Link", link)])
        assert (call.read_head().status, call.head["link"]) == (status, link)
    served.respond(body=b"final")
    assert (call.read_response(), call.head["link"]) == ((200, b"final"), None)


@four_pairings
@pytest.mark.parametrize("wanted", [True, False], ids=["continue", "refuse"])
def test_backend_decides_on_expect(client, backend, wanted):
    call = client.request("PUT", fields=[("Expect", "100-continue"), ("Content-Length", "4")], body=STREAMED)
    served = backend.next_request()
    assert served.head["expect"] == "100-continue"
    if wanted:
        served.inform(100)
        assert call.read_head().status == 100
        call.send(b"body")
        call.end()
        assert served.read_body() == b"body"
    served.respond(201 if wanted else 413, body=b"verdict")
    assert call.read_response() == (201 if wanted else 413, b"verdict")
