"""Trusted peers must open with a PROXY header, and nobody else may."""

import contextlib
import ipaddress
import struct

from wire.steps import assert_nothing_forwarded, cases, clients, every_client, round_trip, with_flags

BALANCER = "127.0.0.2"
pytestmark = with_flags("--proxy-protocol", "--trusted-proxy", f"{BALANCER}/32")

REQUEST = b"GET /smuggled HTTP/1.1\r\nHost: app.test\r\n\r\n"
V1 = b"PROXY TCP4 203.0.113.7 203.0.113.1 4321 443\r\n"


def version2(command=0x21, family=0x11, payload=b""):
    return b"\r\n\r\n\0\r\nQUIT\n" + struct.pack("!BBH", command, family, len(payload)) + payload


def addresses(source):
    return ipaddress.ip_address(source).packed * 2 + struct.pack("!HH", 4321, 443)


V2 = version2(payload=addresses("203.0.113.7"))


@every_client
@cases("header", {"v1": V1, "v2": V2})
def test_header_names_the_client(gateway, connect, backend, header):
    head = round_trip(connect(gateway, source=BALANCER, preamble=header), backend).head
    assert head["x-forwarded-for"] == head["x-real-ip"] == "203.0.113.7"
    assert gateway.access_line(status=200)["client"] == "203.0.113.7:4321"


@cases(
    "header, caller",
    {
        "v1 IPv6": (b"PROXY TCP6 2001:db8::7 2001:db8::1 4321 443\r\n", "2001:db8::7"),
        "v1 unknown": (b"PROXY UNKNOWN\r\n", BALANCER),
        "v2 IPv6": (version2(family=0x21, payload=addresses("2001:db8::7")), "2001:db8::7"),
        "v2 local": (version2(command=0x20, family=0), BALANCER),
        "v2 with options": (version2(payload=addresses("203.0.113.7") + b"\x04\x02\x00" + bytes(512)), "203.0.113.7"),
    },
)
def test_other_forms(gateway, connect, backend, header, caller):
    assert round_trip(connect(gateway, source=BALANCER, preamble=header), backend).head["x-real-ip"] == caller


@cases("header", {"v1": V1, "v2": V2})
def test_header_may_arrive_in_pieces(gateway, connect, backend, header):
    client, pacer = connect(gateway, source=BALANCER), connect(gateway, "h2")
    for byte in header:
        client.wire.send(bytes([byte]))
        pacer.ping()
    assert round_trip(client, backend).head["x-real-ip"] == "203.0.113.7"


def test_trust_does_not_pass_to_the_client_behind_the_balancer(gateway, connect, backend):
    client = connect(gateway, source=BALANCER, preamble=V1)
    head = round_trip(client, backend, fields=[("X-Forwarded-For", "198.51.100.1")]).head
    assert head["x-forwarded-for"] == "203.0.113.7"


@clients("h1", "h2-tls")
def test_other_peers_connect_without_a_header(client, backend):
    assert round_trip(client, backend).head["x-real-ip"] == "127.0.0.1"


@cases(
    "source, opening",
    {
        "untrusted v1": ("127.0.0.1", V1),
        "untrusted v2": ("127.0.0.1", V2),
        "missing": (BALANCER, b""),
        "twice": (BALANCER, V1 + V1),
        "v1 bad address": (BALANCER, V1.replace(b"113.7", b"113.777")),
        "v1 bad port": (BALANCER, V1.replace(b"4321", b"65536")),
        "v1 too long": (BALANCER, b"PROXY UNKNOWN " + b"x" * 200 + b"\r\n"),
        "v2 bad version": (BALANCER, version2(command=0x31, payload=addresses("203.0.113.7"))),
        "v2 short addresses": (BALANCER, version2(payload=b"\1\2\3\4")),
    },
)
def test_wrong_opening_ends_the_connection(gateway, dial, client, backend, source, opening):
    wire = dial(gateway.plain, source)
    with contextlib.suppress(ConnectionError):
        wire.send(opening + REQUEST)
    assert wire.read_to_end()[:12] in (b"", b"HTTP/1.1 400")
    assert_nothing_forwarded(client, backend)
