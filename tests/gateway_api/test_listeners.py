"""Ports, certificates and TLS to backends."""

import json
import socket
import ssl

import pytest

from ingress.objects import config_map, ingress, key_pair, service
from support.certificates import Authority
from tests.lab.gateway_api import gateway, listener, route, rule, tls_policy, to
from wire.peers.http1 import Http1
from wire.peers.wire import AbortedError
from wire.steps import assert_gateway_error, backends, finish_stream, open_tunnel, round_trip

WEB = route(rule(to("app")))


def test_a_port_comes_and_goes_without_cutting_streams(site, dial, connect, backend, tcp_port):
    served = site(ingress(path="/ingress"))
    served.apply(
        ingress(path="/ingress"), gateway(listener("HTTP", tcp_port.port)), route(rule(to("app"), path="/route"))
    )
    assert_gateway_error(connect(served).request(target="/route"), 404)
    idle = Http1(dial(tcp_port))
    assert_gateway_error(idle.request(target="/ingress"), 404)
    tunnel = open_tunnel(Http1(dial(tcp_port)), backend, target="/route")
    served.apply(ingress())
    with pytest.raises(ConnectionRefusedError):
        dial(tcp_port)
    assert_gateway_error(idle.request(target="/route"), 404)
    finish_stream(*tunnel)


def test_a_port_that_is_taken_harms_no_other_listener(site, connect, backend, cleanup):
    port = cleanup.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
    served = site(gateway(listener("HTTP", 80), listener("TCP", port)), WEB)
    served.wait_for_output(f"listener tcp: PortUnavailable: port {port} cannot be opened")
    round_trip(connect(served), backend)


def test_a_tcp_listener_takes_the_proxy_header_of_trusted_proxies_alone(site, dial, backend, tcp_port):
    objects = gateway(listener("TCP", tcp_port.port)), route(rule(to("app")), kind="TCPRoute")
    served = site(*objects, flags=["--proxy-protocol", "--trusted-proxy", "127.0.0.2"])
    served.wait_for_output("forwarding TCP on")
    sent = b"PROXY TCP4 203.0.113.7 203.0.113.1 4321 22\r\nhello"
    for source, arrives in ("127.0.0.2", b"hello"), ("127.0.0.1", sent):
        wire = dial(tcp_port, source)
        wire.send(sent)
        wire.half_close()
        peer = backend.accept()
        assert peer.read_to_end() == arrives
        peer.half_close()
    served.access_line(kind="tcp", client="203.0.113.7:4321")


def test_sni_picks_the_listener_and_a_reused_connection_is_sent_away(site, connect_tls, backend, ca):
    wide = listener("HTTPS", 443, "wide", name="wide", hostname="*.wide.test")
    own = listener("HTTPS", 443, "own", name="own", hostname="own.wide.test")
    secrets = key_pair("wide", ca.issue("*.wide.test", "deep.er.wide.test")), key_pair("own", ca.issue("own.wide.test"))
    served = site(gateway(wide, own), WEB, *secrets)
    round_trip(connect_tls(served, "own.wide.test"), backend, host="own.wide.test")
    client = connect_tls(served, "deep.er.wide.test")
    round_trip(client, backend, host="sibling.wide.test")
    assert_gateway_error(client.request(host="own.wide.test"), 421)
    assert_gateway_error(client.request(host="unknown.test"), 404)


def test_another_port_takes_tls_with_no_tls_flag(start_gateway, tmp_path, dial, backend, ca, tcp_port, cleanup):
    names = listener("HTTPS", tcp_port.port, "tls", hostname="app.test")
    relayed = listener("TLS", tcp_port.port, hostname="*.raw.test")
    passed = route(rule(to("app")), kind="TLSRoute", hostnames=["a.raw.test"])
    objects = [
        gateway(names, relayed),
        WEB,
        passed,
        key_pair("tls", ca.issue("app.test")),
        *service("app", backend.endpoint.address),
    ]
    (tmp_path / "site.json").write_text(json.dumps(objects))
    start_gateway("--listen", "127.0.0.1:0", "-f", tmp_path / "site.json").wait_for_output("taking TLS on")
    cleanup.callback(backend.close)

    def secured(name):
        wire = dial(tcp_port)
        wire.start_tls(ca.client_context(), server_hostname=name)
        return Http1(wire)

    assert round_trip(secured("app.test"), backend).head["x-forwarded-port"] == str(tcp_port.port)
    for name in ("b.raw.test", "unknown.test"):
        with pytest.raises((ssl.SSLEOFError, ConnectionError, AbortedError)):
            secured(name)


@backends("h1-tls")
def test_backend_tls_policy_verifies_and_fails_closed(site, connect, backend, ca, tmp_path):
    def trusting(authority):
        return (
            gateway(),
            route(rule(to("app")), hostnames=["app.test"]),
            tls_policy("app", "localhost", "ca"),
            config_map("ca", {"ca.crt": authority.cert.read_text()}),
        )

    served = site(*trusting(ca))
    client = connect(served)
    round_trip(client, backend)
    assert backend.server_names == {"localhost"}
    served.apply(*trusting(Authority(tmp_path)))
    client.request()
    with pytest.raises((ssl.SSLError, ConnectionError)):
        backend.accept()
    assert_gateway_error(client, 502)
    served.apply(*trusting(ca)[:-1])
    assert_gateway_error(client.request(), 500)


def test_app_protocol_chooses_http2(site, connect, backend):
    h2c, *slices = service("h2c", backend.endpoint.address)
    h2c["spec"]["ports"][0]["appProtocol"] = "kubernetes.io/h2c"
    assert round_trip(connect(site(gateway(), route(rule(to("h2c"))), h2c, *slices)), backend).protocol == "HTTP/2"
