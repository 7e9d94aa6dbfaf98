"""The API proxy's bodies and files, the jump host's channels, and the admin port's scrapes."""

import base64
import contextlib
import http.client
import json
import signal
import socket

import pytest

from jump.bare_client import BareClient
from jump.steps import Target, Tunnel, pod
from support.fairlead import Fairlead

MIB = 1 << 20
OWNER = base64.b64encode(json.dumps({"apiVersion": "v1", "kind": "Pod", "name": "p", "uid": "u"}).encode()).decode()


@pytest.fixture
def ask_proxy(kubeconfig, cleanup, tmp_path):
    flags = [*kubeconfig()[1:], "--port", 0, "--www", tmp_path]
    proxy = cleanup.enter_context(Fairlead(["api-proxy", *flags], tmp_path))

    def ask(method, path, body=None, kind="application/json"):
        headers = {"Authorization": "Basic " + base64.b64encode(f"{OWNER}:".encode()).decode(), "Content-Type": kind}
        with contextlib.closing(http.client.HTTPConnection(*proxy.plain.address, timeout=30)) as connection:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            return response.status, response.read()

    return ask


def test_a_body_that_gets_an_owner(ask_proxy):
    maps = "/api/v1/namespaces/default/configmaps"
    body = '{"metadata":{"name":"m"}}'
    assert ask_proxy("POST", maps, body.ljust(3 * MIB))[0] == 200
    status, answer = ask_proxy("POST", maps, body.ljust(3 * MIB + 1))
    assert (status, b"larger than 3 MiB" in answer) == (413, True)
    bomb = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
    status, answer = ask_proxy("POST", maps, bomb, "application/yaml")
    assert (status, b"aliases expand" in answer) == (400, True)


def test_a_static_file(ask_proxy, tmp_path):
    (tmp_path / "large").write_bytes(bytes(16 * MIB))
    assert ask_proxy("GET", "/static/large") == (200, bytes(16 * MIB))
    (tmp_path / "large").write_bytes(bytes(16 * MIB + 1))
    status, answer = ask_proxy("GET", "/static/large")
    assert (status, b"larger than 16 MiB" in answer) == (404, True)


def test_channels_on_a_connection(api, start_jump, alice, cleanup):
    api.put("pods", pod())
    jump, target = start_jump(), Target(cleanup)
    client = BareClient(jump.port, cleanup).log_in(alice)
    for _ in range(256):
        assert client.open(target.port) is not None
        target.accept()
    assert client.open(target.port) is None
    jump.line("channel_refused", reason="a connection may have 256 channels")
    assert BareClient(jump.port, cleanup).log_in(alice).open(target.port) is not None


def test_stalled_uploads_share_one_budget_and_spare_a_shell(api, start_jump, alice, cleanup):
    api.put("pods", pod())
    jump, target = start_jump("--max-buffered", 8), Target(cleanup)
    shell = Tunnel(jump, alice, target)
    for _ in range(12):
        with open("/dev/zero", "rb") as endless:
            jump.start(alice, "-W", target.name, stdin=endless)
        target.accept()
    assert "cut to free memory" in jump.line("logout")["reason"]
    shell.assert_alive()


def test_scrapes_at_once(serve, cleanup):
    gateway = serve("--to", "http://127.0.0.1:1", "--admin", "127.0.0.1:0")
    scrapers = [cleanup.enter_context(socket.create_connection(gateway.admin.address, 30)) for _ in range(200)]
    answers = [cleanup.enter_context(scraper.makefile("rb")) for scraper in scrapers]
    for scraper, answer in zip(scrapers, answers, strict=True):
        scraper.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
        while answer.readline() not in (b"ok\n", b""):
            pass
    gateway.send_signal(signal.SIGSTOP)
    cleanup.callback(gateway.send_signal, signal.SIGCONT)
    for scraper in scrapers:
        scraper.sendall(b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n")
    gateway.send_signal(signal.SIGCONT)
    statuses = [int(answer.readline().split()[1]) for answer in answers]
    assert set(statuses) == {200, 503}
    assert statuses.count(200) >= 64
