"""`--as ssh` against Fairlead's own tunnel endpoint."""

import pytest

from doctor.peers import nginx
from doctor.reports import doctor
from support.admin import ADMIN, metrics, open_streams
from support.peers import NGINX_UPGRADES
from support.waiting import wait_until
from tunnel.servers import TcpServer


@pytest.fixture
def received():
    """The first byte of each connection to the target, or nothing if it ended with none."""
    return []


@pytest.fixture
def gateway(serve, cleanup, tmp_path, received):
    target = cleanup.enter_context(TcpServer(lambda connection: received.append(connection.recv(1))))
    (tmp_path / "users.csv").write_text("alices-token,alice,1\n")
    return serve("--target", f"app={target.authority}", "--token-file", tmp_path / "users.csv", *ADMIN)


@pytest.fixture
def ssh(tmp_path, ca):
    def ssh(url, *flags, token=None):
        if token:
            (tmp_path / "token").write_text(token)
            flags += ("--token-file", tmp_path / "token")
        return doctor(url, "--as", "ssh", "--ca", ca.cert, *flags)

    return ssh


@pytest.fixture
def front(start_peer, gateway):
    """Starts an nginx before the gateway, and gives its URL."""
    passing = f"location / {{ proxy_pass {gateway.plain.url}; }}"
    return lambda server: f"http://{start_peer(nginx(f'{server} {passing}'))}"


def test_the_upgrade_is_proven_with_no_tunnel_and_no_refused_login(ssh, gateway, received):
    for report in ssh(gateway.plain.url, "--target", "app"), ssh(gateway.tls.url, token="alices-token"):
        assert (report.proxy, report.causes) == ("Fairlead", {}), report
        assert "the upgrade arrives" in report.checks["websocket"]["evidence"]
    assert (received, metrics(gateway).get("tunnel_refusals_total", 0)) == ([], 0)


def test_a_tunnel_that_is_opened_is_closed_and_carries_nothing(ssh, gateway, received):
    report = ssh(gateway.tls.url, "--target", "app", "--idle", "1h", token="alices-token")
    assert (report.causes, report.having("skip")) == ({}, {"dns", "idle-websocket"}), report
    assert "101" in report.checks["websocket"]["evidence"]
    assert wait_until(lambda: received, "the target's connection to end") == [b""]
    wait_until(lambda: not open_streams(gateway), "the tunnel to be gone")
    assert metrics(gateway)['tunnel_events_total{event="closed"}'] == 1


def test_a_wrong_token_or_target_fails(ssh, gateway):
    assert ssh(gateway.tls.url, "--target", "app", token="bobs-token").causes == {"websocket": "credentials"}
    assert ssh(gateway.tls.url, "--target", "other", token="alices-token").causes == {"websocket": "tunnel-refused"}


@pytest.mark.parametrize("token", [None, "alices-token"])
def test_nginx_dropping_upgrade_is_named_and_its_fix_works(ssh, front, token):
    broken = ssh(front(""), "--target", "app", token=token)
    assert (broken.proxy, broken.causes) == ("nginx", {"websocket": "upgrade-dropped"}), broken
    fixed = ssh(front(" ".join(broken.directives("websocket"))), "--target", "app", token=token)
    assert (fixed.causes, "websocket" in fixed.having("pass")) == ({}, True), fixed


@pytest.mark.parametrize(
    ("server", "cause"),
    [
        ("proxy_set_header Origin http://site.test;", "tunnel-refused"),
        ("proxy_set_header Sec-WebSocket-Protocol '';", "tunnel-refused"),
        ("proxy_set_header Authorization '';", "tunnel-refused"),
        ("proxy_hide_header Sec-WebSocket-Protocol;", "tunnel-broken"),
        (r"location ~ /\. { deny all; }", "tunnel-path-lost"),
    ],
)
def test_what_else_stops_the_real_client_is_no_pass(ssh, front, server, cause):
    url = front(f"proxy_http_version 1.1; {NGINX_UPGRADES} {server}")
    report = ssh(url, "--target", "app", token="alices-token")
    assert report.causes == {"websocket": cause}, report
