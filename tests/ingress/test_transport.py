"""Certificates, TLS to backends, passthrough and TCP services."""

import json
import signal
import ssl

import pytest

from ingress.objects import config_map, ingress, key_pair, secret, service
from support.certificates import Authority
from wire.peers.wire import AbortedError
from wire.steps import assert_gateway_error, backends, cases, finish_stream, open_tunnel, round_trip


def serial(client):
    return client.wire.tls.getpeercert()["serialNumber"]


def test_sni_picks_the_secret_and_rotation_spares_streams(site, connect_tls, backend, ca):
    fallback = key_pair("fallback", ca.issue("unknown.test"))
    flags = ["--default-ssl-certificate", "default/fallback"]
    gateway = site(ingress(secret="tls"), key_pair("tls", ca.issue("app.test")), fallback, flags=flags)
    assert_gateway_error(connect_tls(gateway, "unknown.test").request(host="unknown.test"), 404)
    old = connect_tls(gateway)
    tunnel = open_tunnel(old, backend)
    gateway.apply(ingress(secret="tls"), key_pair("tls", ca.issue("app.test")), fallback)
    assert serial(connect_tls(gateway)) != serial(old)
    finish_stream(*tunnel)


def test_config_map_narrows_the_tls_versions(site, dial, ca):
    gateway = site(config_map("nginx", {"ssl-protocols": "TLSv1.3"}), flags=["--configmap", "default/nginx"])
    context = ca.client_context()
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    with pytest.raises(ssl.SSLError, match="PROTOCOL_VERSION"):
        dial(gateway.tls).start_tls(context, server_hostname="localhost")


@backends("h1-tls")
def test_pod_is_verified_whenever_a_ca_is_named(site, connect, backend, ca, tmp_path):
    def verified_by(name, authority):
        keys = {"backend_protocol": "HTTPS", "proxy_ssl_secret": f"default/{name}", "proxy_ssl_name": "localhost"}
        return ingress(name, f"/{name}", **keys), secret(name, {"ca.crt": authority.cert.read_bytes()})

    unverified = ingress(backend_protocol="https")
    client = connect(site(unverified, *verified_by("right", ca), *verified_by("wrong", Authority(tmp_path))))
    round_trip(client, backend)
    round_trip(client, backend, target="/right")
    client.request(target="/wrong")
    with pytest.raises((ssl.SSLError, ConnectionError)):
        backend.accept()
    assert_gateway_error(client, 502)


def client_hello(ca) -> bytes:
    sent = ssl.MemoryBIO()
    with pytest.raises(ssl.SSLWantReadError):
        ca.client_context().wrap_bio(ssl.MemoryBIO(), sent, server_hostname="app.test").do_handshake()
    return sent.read()


@cases("pieces", {"whole": 1, "split": 3})
def test_passthrough_hands_over_every_byte(site, dial, connect_tls, backend, ca, pieces):
    gateway = site(ingress(ssl_passthrough="true"), flags=["--enable-ssl-passthrough"])
    hello, wire = client_hello(ca), dial(gateway.tls)
    step = len(hello) // pieces + 1
    for start in range(0, len(hello), step):
        wire.send(hello[start : start + step])
        assert_gateway_error(connect_tls(gateway, "localhost").request(host="localhost"), 404)
    served = backend.accept()
    assert served.read(len(hello)) == hello
    served.send(b"answer")
    served.close()
    assert wire.read_to_end() == b"answer"
    wire.close()
    assert gateway.access_line(kind="passthrough")["host"] == "app.test"


def test_passthrough_that_leads_back_to_the_gateway_is_stopped(site, connect_tls):
    gateway = site(flags=["--enable-ssl-passthrough"])
    gateway.apply(ingress(ssl_passthrough="true", service="itself"), *service("itself", gateway.tls.address))
    with pytest.raises((AbortedError, ConnectionError)):
        connect_tls(gateway)
    assert gateway.access_line(reason="loop")["kind"] == "passthrough"


def test_passthroughs_that_circle_together_are_each_stopped(site, dial, ca):
    gateway = site(flags=["--enable-ssl-passthrough"])
    gateway.apply(ingress(ssl_passthrough="true", service="itself"), *service("itself", gateway.tls.address))
    hellos = [client_hello(ca) for _ in range(24)]
    gateway.send_signal(signal.SIGSTOP)  # so that they go round in step
    for hello in hellos:
        dial(gateway.tls).send(hello)
    gateway.send_signal(signal.SIGCONT)
    gateway.wait_for_access_lines(len(hellos), reason="loop")


def tcp_site(site, port, value, *more):
    gateway = site(config_map("tcp", {str(port.port): value}), *more, flags=["--tcp-services-configmap", "default/tcp"])
    gateway.wait_for_output("forwarding TCP")
    return gateway


def test_tcp_service_lets_the_backend_speak_first_and_outlives_its_port(site, dial, backend, tcp_port, refusing_port):
    pods = service("pods", ("127.0.0.1", refusing_port), backend.endpoint.address)
    gateway = tcp_site(site, tcp_port, "default/pods:web", *pods)
    streams = [(dial(tcp_port), backend.accept()) for _ in range(2)]
    gateway.apply()
    with pytest.raises(ConnectionRefusedError):
        dial(tcp_port)
    for wire, served in streams:
        served.send(b"SSH-2.0")
        assert wire.read(7) == b"SSH-2.0"
        wire.send(b"bye")
        wire.half_close()
        assert served.read_to_end() == b"bye"


def test_tcp_service_that_leads_back_to_itself_is_not_dialled(site, dial, tcp_port):
    gateway = tcp_site(site, tcp_port, "default/pods:web", *service("pods", tcp_port.address))
    with pytest.raises(ConnectionResetError):
        dial(tcp_port).socket.recv(1)
    assert gateway.access_line(kind="tcp")["reason"] == "loop"


def test_with_only_an_admin_port_others_open_on_loopback(start_gateway, backend, tcp_port, tmp_path):
    objects = [config_map("tcp", {str(tcp_port.port): "default/app:web"}), *service("app", backend.endpoint.address)]
    (tmp_path / "all.json").write_text(json.dumps({"kind": "List", "items": objects}))
    flags = ["--admin", "127.0.0.1:0", "-f", tmp_path / "all.json", "--tcp-services-configmap", "default/tcp"]
    assert start_gateway(*flags).wait_for_output(r"forwarding TCP on (\S+)")[1] == tcp_port.authority


def test_tcp_service_passes_the_proxy_header_on(site, dial, backend, tcp_port):
    tcp_site(site, tcp_port, "default/app:80:PROXY:PROXY")
    dial(tcp_port).send(b"PROXY TCP4 10.1.2.3 10.0.0.1 4567 22\r\nhello")
    served = backend.accept()
    assert served.read_line() == f"PROXY TCP4 10.1.2.3 127.0.0.1 4567 {tcp_port.port}"
    assert served.read(5) == b"hello"
