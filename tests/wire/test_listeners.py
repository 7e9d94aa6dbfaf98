"""One port takes everything."""

import ssl

import pytest

from wire.peers.http1 import Http1
from wire.peers.http2 import Http2
from wire.peers.message import GRPC, GRPC_MESSAGE
from wire.steps import answer, assert_gateway_error, assert_nothing_forwarded, every_client, round_trip


@every_client
def test_listener_takes_both_versions(client, backend, client_protocol):
    served = round_trip(client, backend)
    assert served.head["x-forwarded-proto"] == ("https" if client_protocol.endswith("tls") else "http")


@pytest.mark.parametrize(("offer", "chosen"), [([], None), (["spdy/3.1", "http/1.1"], "http/1.1")])
def test_tls_without_h2_is_http1(gateway, backend, dial, ca, offer, chosen):
    wire = dial(gateway.tls)
    wire.start_tls(ca.client_context(offer), server_hostname="localhost")
    assert wire.tls.selected_alpn_protocol() == chosen
    round_trip(Http1(wire), backend)


def test_tls_1_2(gateway, backend, dial, ca):
    context = ca.client_context(["h2"])
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    wire = dial(gateway.tls)
    wire.start_tls(context, server_hostname="localhost")
    round_trip(Http2(wire, True), backend)


@pytest.mark.parametrize("method", ["PUT", "PROPFIND", "PRINT"])
def test_method_that_starts_like_the_http2_preface(client, backend, method):
    assert round_trip(client, backend, method).head.method == method


@pytest.mark.parametrize("version", [Http1, Http2])
def test_opening_bytes_may_arrive_one_by_one(gateway, backend, dial, connect, version):
    wire, pacer = dial(gateway.plain), connect(gateway, "h2")

    def trickle(data):
        for byte in data:
            wire.socket.sendall(bytes([byte]))
            pacer.ping()

    wire.send = trickle
    round_trip(Http1(wire) if version is Http1 else Http2(wire, True), backend, "POST", body=b"body")


def test_plaintext_grpc_on_the_tls_port_counts_as_plain(gateway, backend, dial):
    served = round_trip(Http2(dial(gateway.tls), True), backend, "POST", "/pkg.Service/Method", GRPC, GRPC_MESSAGE)
    assert served.head["x-forwarded-proto"] == "http"


@pytest.mark.parametrize("plain", [[], ["--listen", "127.0.0.2:0"]], ids=["none", "on another address"])
def test_plaintext_grpc_on_the_tls_port_needs_a_plain_listener(start_gateway, certificate, backend, dial, plain):
    gateway = start_gateway("--listen-tls", "127.0.0.1:0", *plain, *certificate.flags, "--to", backend.url)
    call = Http2(dial(gateway.tls), True).request("POST", "/pkg.Service/Method", GRPC)
    assert "TLS" in call.read_head()["grpc-message"]
    assert call.read_grpc_status() != "0"


@pytest.mark.parametrize("version", [Http1, Http2])
def test_other_plaintext_on_the_tls_port_is_told_so(gateway, backend, dial, client, version):
    wire = dial(gateway.tls)
    call = (Http1(wire) if version is Http1 else Http2(wire, True)).request()
    assert "TLS" in assert_gateway_error(call, 400)
    assert_nothing_forwarded(client, backend)


@pytest.mark.parametrize("protocol", ["h1", "h2-tls"])
def test_ipv6_on_both_sides(start_gateway, start_backend, certificate, ca, connect, protocol):
    backend = start_backend(protocol, host="::1")
    listeners = ["--listen", "[::1]:0", "--listen-tls", "[::1]:0", *certificate.flags]
    gateway = start_gateway(*listeners, "--backend-ca", ca.cert, "--to", backend.url)
    head = round_trip(connect(gateway, protocol), backend, host="[::1]:8080").head
    assert (head.host, head["x-forwarded-for"]) == ("[::1]:8080", "::1")
    line = gateway.access_line(status=200)
    assert line["client"].startswith("[::1]:")
    assert line["backend"] == backend.endpoint.authority


def test_only_the_named_listeners_open_and_each_serves(start_gateway, backend, dial):
    gateway = start_gateway("--listen", "127.0.0.2:0", "--listen", "[::1]:0", "--to", backend.url)
    assert [endpoint.host for endpoint in gateway.listeners + gateway.admins] == ["127.0.0.2", "::1"]
    for endpoint in gateway.listeners:
        answer(Http1(dial(endpoint)).request(), backend)


def test_admin_port_answers_probes_and_proxies_nothing(serve, backend, dial, connect):
    gateway = serve("--admin", "127.0.0.1:0", "--to", backend.url)
    admin = Http1(dial(gateway.admin))
    statuses = [admin.request(target=path).read_response()[0] for path in ("/healthz", "/readyz", "/other")]
    assert statuses == [200, 200, 404]
    assert round_trip(connect(gateway), backend, target="/healthz").head.target == "/healthz"
