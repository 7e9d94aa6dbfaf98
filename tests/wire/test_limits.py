"""Each limit of the wire, at its edge. What lies far beyond is in the tests of bad input and of floods."""

import pytest

from wire.peers.message import HOST, STREAMED
from wire.steps import KIB, answer, assert_gateway_error, both_versions, cases, clients, round_trip

at_the_edge = pytest.mark.parametrize("excess", [0, 1], ids=["at", "over"])


def assert_verdict(call, backend, excess, refusal):
    assert_gateway_error(call, refusal) if excess else answer(call, backend)


def padded(start: str, size: int) -> bytes:
    return f"{start}X-Pad: ".ljust(size - 4, "a").encode() + b"\r\n\r\n"


@at_the_edge
def test_a_request_head_of_64_kib(client, backend, excess):
    client.wire.send(padded(f"GET / HTTP/1.1\r\nHost: {HOST}\r\n", 64 * KIB + excess))
    assert_verdict(client, backend, excess, 431)


@both_versions
@at_the_edge
def test_a_response_head_of_64_kib(client, backend, excess):
    if hasattr(client, "h2"):
        client.h2.decoder.max_header_list_size = 128 * KIB
    call = client.request()
    backend.next_request().wire.send(padded("HTTP/1.1 204 No Content\r\n", 64 * KIB + excess))
    assert call.read_response()[0] == (502 if excess else 204)


@at_the_edge
def test_4096_fields(client, backend, excess):
    assert_verdict(client.request(fields=[("a", "1")] * (4095 + excess)), backend, excess, 431)


@at_the_edge
def test_a_connection_field_of_1_kib(client, backend, excess):
    assert_verdict(client.request(fields=[("Connection", "a" * (KIB + excess))]), backend, excess, 400)


@both_versions
def test_trailers_of_60_kib_arrive(client, backend):
    call = client.request("POST", body=STREAMED)
    served = backend.next_request()
    trailers = [(f"x-{index}", "a" * 10 * KIB) for index in range(6)]
    call.end(trailers)
    assert (served.read_body(), served.trailers) == (b"", trailers)


@cases("sent, relayed", {"all relayed": (64, 64), "the most taken": (1024, 64)})
def test_interim_responses(client, backend, sent, relayed):
    call = client.request()
    served = backend.next_request()
    served.wire.send(b"HTTP/1.1 103 Early Hints\r\n\r\n" * sent)
    served.respond()
    assert [call.read_head().status for _ in range(relayed + 1)] == [103] * relayed + [200]


@at_the_edge
def test_8_hops(client, backend, excess):
    assert_verdict(client.request(fields=[("Fairlead-Hops", str(8 + excess))]), backend, excess, 508)


@clients("h2")
def test_990_streams_reset_before_their_answer_are_no_flood(serve, connect, backend, start_backend):
    silent = start_backend("h2")
    client = connect(serve("--workers", 1, "--to", backend.url, "--to", f"silent.test={silent.url}"))
    for _ in range(990):
        client.request(host="silent.test").abort()
    round_trip(client, backend)
    assert not client.goaways


@clients("h2")
def test_9900_frames_that_carry_nothing_are_no_flood(client, backend):
    client.wire.send(b"\0\0\0\xf0\0\0\0\0\0" * 9900)
    round_trip(client, backend)
    assert not client.goaways
