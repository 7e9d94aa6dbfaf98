"""The request picks the backend protocol, and TLS backends are always verified."""

import contextlib
import ssl

import pytest

from support.certificates import Authority
from wire.peers.message import GRPC_MESSAGE
from wire.peers.wire import AbortedError
from wire.steps import assert_flows, assert_gateway_error, backends, both_versions, clients, open_tunnel, round_trip


@both_versions
@backends("h1", "h2", "h1-tls", "h2-tls")
def test_ordinary_request_follows_the_scheme_or_alpn(client, backend, backend_protocol):
    assert round_trip(client, backend).protocol == ("HTTP/2" if backend_protocol.startswith("h2") else "HTTP/1.1")


@clients("h2")
@pytest.mark.parametrize(
    ("content_type", "protocol"),
    [
        ("application/grpc", "HTTP/2"),
        ("application/grpc+proto", "HTTP/2"),
        ("application/grpc-web", "HTTP/1.1"),
        ("application/json", "HTTP/1.1"),
    ],
)
def test_only_grpc_turns_a_plain_backend_to_http2(client, backend, content_type, protocol):
    fields = [("content-type", content_type), ("te", "trailers")]
    served = round_trip(client, backend, "POST", "/pkg.Service/Method", fields, GRPC_MESSAGE)
    assert served.protocol == protocol
    assert protocol == "HTTP/1.1" or served.head["te"] == "trailers"
    assert round_trip(client, backend).protocol == "HTTP/1.1"


@both_versions
@backends("h2-tls")
def test_upgrade_uses_http1_though_the_backend_offers_h2(client, backend):
    assert round_trip(client, backend).protocol == "HTTP/2"
    call, served = open_tunnel(client, backend)
    assert served.protocol == "HTTP/1.1"
    assert_flows(call, served)


@backends("h1-tls")
@pytest.mark.parametrize(("host", "server_name"), [("localhost", "localhost"), ("127.0.0.1", None)])
def test_server_name_comes_from_the_url_not_from_the_client(serve, connect, backend, host, server_name):
    gateway = serve("--to", f"https://{host}:{backend.endpoint.port}")
    round_trip(connect(gateway), backend)
    assert backend.server_names == {server_name}


@backends("h1-tls")
def test_pool_keeps_tls_names_apart(serve, connect, backend):
    routes = ["--to", f"/name=https://localhost:{backend.endpoint.port}", "--to", backend.url]
    client = connect(serve(*routes))
    assert round_trip(client, backend, target="/name").wire is not round_trip(client, backend).wire


@pytest.mark.parametrize("flaw", ["other authority", "other name", "expired"])
def test_backend_with_a_bad_certificate_gets_no_request(serve, connect, start_backend, ca, tmp_path, flaw):
    issuer = Authority(tmp_path) if flaw == "other authority" else ca
    names = ["app.test"] if flaw == "other name" else []
    backend = start_backend("h1-tls", issuer.issue(*names, expired=flaw == "expired"))
    gateway = serve("--to", backend.url)
    call = connect(gateway).request()
    with contextlib.suppress(ssl.SSLError, AbortedError, ConnectionError):
        assert backend.accept().read_to_end() == b""
    assert_gateway_error(call, 502)
    assert "certificate" in gateway.access_line(status=502, reason="tls_failed")["detail"]
