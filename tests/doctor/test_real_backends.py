"""`--as`, with the real backend behind Fairlead and behind a proxy that breaks it."""

import contextlib
import socket
import threading

import pytest
from websockets.sync.server import serve as serve_websockets

from doctor.peers import caddy, haproxy, nginx, traefik
from doctor.reports import doctor
from support.fairlead import run_fairlead
from support.peers import NGINX_UPGRADES as UPGRADES
from support.ray_head import CLIENT_PORT, OWN_PROCESSES, running_head
from support.waiting import wait_until
from tests.lab.control import API_SERVER, NODE_ADDRESS

PATHS = {"websocket": "/logs/tail?job=1", "ssh": "/kubernetes-pod-ssh-proxy?cluster_name=dev"}


@pytest.fixture(params=["websocket", "ssh"])
def websocket_case(request):
    """A `websockets` server's address, and a function that runs the doctor as its client under a base URL."""
    client = request.param
    messages = []

    def route(connection, handshake):
        return None if handshake.path == PATHS[client] else connection.respond(404, "no such path")

    def listen(connection):
        with contextlib.suppress(Exception):
            messages.extend(connection)

    def examine(base, *flags):
        where = [base + PATHS[client]] if client == "websocket" else [base, "--target", "dev"]
        return doctor(*where, "--as", client, *flags)

    with serve_websockets(listen, "127.0.0.1", 0, process_request=route) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"127.0.0.1:{server.socket.getsockname()[1]}", examine
    assert not messages


def test_websocket_clients(websocket_case, serve, start_peer, ca):
    backend, examine = websocket_case
    gateway = serve("--to", f"/sky=http://{backend}")
    report = examine(f"wss://{gateway.tls.authority}/sky", "--ca", ca.cert, "--idle", "200ms")
    assert report.having("pass") >= {"redirect", "websocket", "idle-websocket"}, report

    def through(server):
        return examine(f"http://{start_peer(nginx(f'{server} location / {{ proxy_pass http://{backend}; }}'))}")

    assert through("").causes == {"websocket": "upgrade-dropped"}
    assert through("return 308 https://$host$request_uri;").causes == {"redirect": "websocket-redirect"}
    assert through("return 200 'Please log in';").causes == {"websocket": "upgrade-answered-200"}
    assert "websocket" in through(UPGRADES).having("pass")


@pytest.fixture
def kubectl(lab, ca, tmp_path):
    """Runs the doctor in the lab's network, as a user who may look at pods and forward to them."""
    with lab.network():
        lab.admin("create", "serviceaccount", "doctor")
        lab.admin("create", "rolebinding", "doctor", "--clusterrole=cluster-admin", "--serviceaccount=default:doctor")
        (tmp_path / "token").write_text(lab.admin("create", "token", "doctor"))
        flags = ["--as", "kubectl", "--ca", ca.cert, "--token-file", tmp_path / "token", "--target", "default/shell"]
        yield lambda url, *more: doctor(url, *flags, *more)
        lab.admin("delete", "rolebinding/doctor", "serviceaccount/doctor")


def test_kubectl(kubectl, lab, serve, start_peer, ca):
    streams = {"backend", "path", "pod", "websocket", "spdy", "watch"}
    gateway = serve("--to", f"/api={API_SERVER}", "--to", f"/kept={API_SERVER}/kept", "--backend-ca", lab.ca_file)
    report = kubectl(f"{gateway.tls.url}/api", "--idle", "200ms")
    assert report.having("pass") >= {*streams, "idle-watch"}, report
    assert {line["method"] for line in gateway.access_lines() if not line["path"].endswith("/portforward")} == {"GET"}
    assert kubectl(f"{gateway.tls.url}/kept").causes == {"path": "prefix-not-stripped"}

    stranger = doctor(f"{gateway.tls.url}/api", "--as", "kubectl", "--ca", ca.cert)
    assert (stranger.causes, stranger.having("skip") & streams) == ({}, streams - {"backend", "path"}), stranger

    def through(setup, prefix=""):
        return kubectl(f"http://{start_peer(setup)}{prefix}")

    to_api = f"location / {{ proxy_pass {API_SERVER}; }}"
    assert through(nginx(f"proxy_http_version 1.0; {to_api}")).causes == {
        "websocket": "upgrade-dropped",
        "spdy": "upgrade-dropped",
        "watch": "response-buffered",
    }
    assert through(nginx(f"proxy_http_version 1.1; proxy_buffering off; {UPGRADES} {to_api}")).having("pass") >= streams

    to_root = start_peer(nginx(f"location / {{ rewrite ^ / break; proxy_pass {API_SERVER}; }}"))
    assert kubectl(f"http://{to_root}/k8s").causes == {"path": "path-changed"}
    assert doctor(f"http://{to_root}/k8s", "--as", "kubectl").causes == {"path": "path-changed"}

    def caddy_with(line):
        transport = f"transport http {{\n tls_trust_pool file {lab.ca_file}\n {line}\n }}"
        return caddy(f"reverse_proxy {API_SERVER} {{\n {transport}\n }}")

    assert through(caddy_with("")).causes == {"spdy": "upgrade-to-http2"}
    assert through(caddy_with("versions 1.1")).having("pass") >= streams

    assert through(traefik(API_SERVER)).causes == {"backend": "backend-certificate"}
    strip = "http-request replace-path ^/api/(.*) /\\1\n"
    twice = haproxy(strip * 2, f"{API_SERVER.removeprefix('https://')} ssl ca-file {lab.ca_file}")
    assert through(twice, "/api").causes == {"path": "prefix-stripped-twice"}


def test_a_name_that_does_not_resolve(lab):
    with lab.network():  # No query leaves it, and a label this long cannot be put in one.
        assert doctor(f"http://{'x' * 64}.test").causes == {"dns": "no-address"}


def test_a_token_is_not_sent_in_the_clear_beyond_loopback(lab, tmp_path):
    (tmp_path / "token").write_text("secret")
    with lab.network(), socket.create_server((NODE_ADDRESS, 0)) as server:
        url = f"http://{NODE_ADDRESS}:{server.getsockname()[1]}"
        result = run_fairlead("doctor", url, "--token-file", tmp_path / "token")
    assert (result.returncode, "in the clear" in result.stderr) == (2, True)


@pytest.mark.ray
def test_ray(lab, serve, start_peer, ca, tmp_path):
    head = f"127.0.0.1:{CLIENT_PORT}"
    with lab.network(), running_head(["unshare", *OWN_PROCESSES], tmp_path, "--include-dashboard=false"):
        gateway = serve("--to", f"http://{head}")
        report = wait_until(
            lambda: (report := doctor(f"ray://{gateway.plain.authority}")).causes == {} and report, "Ray"
        )
        assert report.having("pass") == {"tcp", "grpc-plaintext", "stream", "underscores"}, report
        report = doctor(gateway.tls.url, "--as", "ray", "--ca", ca.cert, "--idle", "200ms")
        assert report.having("skip") | report.having("fail") == {"dns"}, report

        def through(server, passing=f"grpc_pass {head}"):
            return doctor(f"ray://{start_peer(nginx(f'{server} location / {{ {passing}; }}'))}")

        assert through("").causes == {"grpc-plaintext": "h2c-refused"}
        assert through("http2 on;", f"proxy_pass http://{head}").causes == {"grpc-plaintext": "grpc-as-http1"}
        assert doctor(f"ray://{start_peer(traefik(f'http://{head}'))}").causes == {"grpc-plaintext": "grpc-bad-gateway"}
        assert through("http2 on;").causes == {"underscores": "underscores-dropped"}
        assert "underscores" in through("http2 on; underscores_in_headers on;").having("pass")
