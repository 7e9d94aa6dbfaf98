"""The doctor against Fairlead, against ports that misbehave, and as a command."""

import contextlib
import os
import pty
import socket
import subprocess
import threading
import time

import pytest

from doctor.peers import nginx
from doctor.reports import doctor
from support.fairlead import BINARY, run_fairlead
from support.peers import reserved_port
from support.process import Process
from tunnel.servers import TcpServer

IDLE = {"idle-websocket", "idle-watch", "idle-grpc"}


@pytest.mark.parametrize("scheme", ["http", "h2c", "https"])
def test_it_finds_nothing_in_fairlead(serve, echo, ca, scheme):
    gateway = serve("--to", f"{scheme}://{echo.listener(scheme == 'https').authority}")
    plain = doctor(gateway.plain.url)
    assert (plain.proxy, plain.causes) == ("Fairlead", {}), plain
    assert plain.having("skip") == {"dns", "certificate", "alpn", "grpc-tls", *IDLE}, plain
    tls = doctor(f"https://localhost:{gateway.tls.port}", "--ca", ca.cert, "--idle", "300ms")
    assert (tls.causes, tls.having("skip")) == ({}, {"grpc-plaintext"}), tls


def test_a_prefix_is_judged_against_what_it_should_become(serve, echo):
    gateway = serve("--to", f"/k8s={echo.plain.url}", "--to", f"/app={echo.plain.url}/app")
    assert doctor(f"{gateway.plain.url}/k8s").causes == {}
    assert doctor(f"{gateway.plain.url}/app").causes == {"path": "prefix-not-stripped"}
    assert doctor(f"{gateway.plain.url}/app", "--backend-path", "/app").causes == {}
    assert doctor(gateway.plain.url).causes == {"backend": "not-echo"}


def test_an_untrusted_backend_is_told_from_one_that_is_down(start_gateway, echo):
    with reserved_port() as closed:
        routes = ["--to", f"/tls={echo.tls.url}", "--to", f"/down=http://127.0.0.1:{closed}"]
        gateway = start_gateway("--listen", "127.0.0.1:0", *routes)
        assert doctor(f"{gateway.plain.url}/tls").causes == {"backend": "backend-certificate"}
        assert doctor(f"{gateway.plain.url}/down").causes == {"backend": "backend-down"}


def test_resolve_keeps_the_name_for_the_certificate_and_the_route(start_gateway, echo, ca):
    flags = ["--listen-tls", "127.0.0.1:0", *ca.issue("app.test").flags, "--to", f"app.test={echo.plain.url}"]
    port = start_gateway(*flags).tls.port
    assert doctor(f"https://app.test:{port}", "--ca", ca.cert, "--resolve", f"app.test:{port}:127.0.0.1").causes == {}
    other = doctor(f"https://other.test:{port}", "--ca", ca.cert, "--resolve", "127.0.0.1")
    assert other.causes == {"certificate": "proxy-certificate", "backend": "not-echo"}
    assert "mismatch" in other.checks["certificate"]["evidence"]


def test_the_token_goes_only_to_a_verified_peer_and_is_never_shown(start_peer, ca, tmp_path):
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbfopen-sesame\r\n")
    server = "ssl_certificate <cert>; ssl_certificate_key <key>; return 403 'got [$http_authorization]';"
    url = f"https://{start_peer(nginx(server, 'ssl'))}"
    verified = doctor(url, "--ca", ca.cert, "--token-file", tmp_path / "token").checks["backend"]
    assert verified["cause"] == "credentials"
    assert verified["evidence"].endswith("got [Bearer [the token]")
    assert "got []" in doctor(url, "--token-file", tmp_path / "token").checks["backend"]["evidence"]


def test_a_long_answer_is_not_cut_in_the_middle_of_the_token(start_peer, tmp_path):
    (tmp_path / "token").write_text("open-sesame-and-then-some")
    url = "http://" + start_peer(nginx(f"return 403 '{'x' * 140} $http_authorization';"))
    assert doctor(url, "--token-file", tmp_path / "token").checks["backend"]["evidence"].endswith('x Bearer..."')


def test_a_gateways_variables_send_no_token(start_peer, tmp_path):
    (tmp_path / "users.csv").write_text("alices-token,alice,1\n")
    url = "http://" + start_peer(nginx("return 403 'got [$http_authorization]';"))
    variables = {"FAIRLEAD_TOKEN_FILE": str(tmp_path / "users.csv"), "FAIRLEAD_TARGET": "app=127.0.0.1:22"}
    assert "got []" in run_fairlead("doctor", url, "--timeout", "20", env=variables).stdout


def slow_link(listener, delay: float, first_delay: float = 0) -> TcpServer:
    def carry(source, sink, pause):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                time.sleep(pause)
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def relay(client):
        time.sleep(first_delay)
        with socket.create_connection(listener.address) as backend:
            threading.Thread(target=carry, args=(client, backend, 0), daemon=True).start()
            carry(backend, client, delay)

    return TcpServer(relay)


def test_a_slow_link_is_not_taken_for_a_stall(echo):
    with slow_link(echo.plain, 0.5) as link:
        report = doctor(f"http://{link.authority}", timeout="1900ms")
    assert "websocket" in report.having("skip"), report
    assert not {"tunnel-broken", "grpc-stalls", "half-close"} & set(report.causes.values()), report


def test_checks_that_have_less_time_than_an_answer_takes_are_skipped(echo):
    with slow_link(echo.plain, 0, 2.2) as link:
        report = doctor(f"http://{link.authority}", timeout="4s")
    assert report.causes == {}, report
    assert "underscores" in report.having("skip"), report


def test_a_slow_handshake_has_all_the_time_though_other_addresses_wait(echo, ca):
    with slow_link(echo.tls, 0, 1.1) as link:
        url = f"https://{link.authority}"
        report = doctor(url, "--ca", ca.cert, *["--resolve", "127.0.0.1"] * 2, timeout="3s")
    assert "certificate" in report.having("pass"), report


@pytest.mark.parametrize("mark", ["?", "#"])
def test_a_redirect_is_not_followed(start_peer, mark):
    with socket.create_server(("127.0.0.1", 0)) as elsewhere:
        location = f"http://127.0.0.1:{elsewhere.getsockname()[1]}/{mark}state=secret"
        report = doctor(f"http://{start_peer(nginx(f'return 302 {location!r};'))}")
        elsewhere.setblocking(False)
        with pytest.raises(BlockingIOError):
            elsewhere.accept()
    assert report.causes == {"redirect": "websocket-redirect"}
    assert "secret" not in repr(report)


def test_ports_that_are_closed_silent_or_plain(echo):
    with reserved_port() as closed:
        report = doctor(f"http://127.0.0.1:{closed}")
    assert (report.causes, report.having("pass")) == ({"tcp": "no-connection"}, set())
    with socket.create_server(("127.0.0.1", 0)) as silent:
        authority = f"127.0.0.1:{silent.getsockname()[1]}"
        assert doctor(f"http://{authority}", timeout="1s").causes == {"backend": "no-answer"}
        assert doctor(f"https://{authority}", timeout="1s").causes == {"certificate": "no-tls"}
    assert doctor(f"https://{echo.plain.authority}").causes == {"certificate": "no-tls"}


def test_text_has_the_whole_diagnosis_and_no_escapes_from_a_peer(start_peer):
    url = "http://" + start_peer(nginx("return 502 'red \x1b[31m';"))
    result = run_fairlead("doctor", url, "--timeout", "20")
    assert result.returncode == 1
    assert r'FAIL  backend           answered 502 "red \x1b[31m"' in result.stdout
    for part in ("looks like nginx", "cause: ", "breaks: ", "fix: nginx: ", "if it is ingress-nginx: "):
        assert part in result.stdout
    assert "\x1b" not in result.stdout + result.stderr


def test_a_terminal_gets_colour_and_a_progress_bar(echo, tmp_path):
    ours, theirs = pty.openpty()
    command = [BINARY, "doctor", echo.plain.url, "--idle", "1", "--timeout", "20"]
    options = {"stdout": theirs, "stderr": subprocess.STDOUT, "env": {"TERM": "xterm", "NO_COLOR": ""}}
    with Process(command, tmp_path, **options) as process, open(ours, "rb", buffering=0) as terminal:
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):  # how a terminal ends
            while piece := terminal.read(4096):
                shown += piece
        assert process.wait() == 0, shown
    assert b"no proxy recognised" in shown
    assert b"\x1b[32mpass" in shown
    assert b"holding quiet streams [#" in shown


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("localhost:PORT", "must begin with http://"),
        ("http://local|host:PORT", "malformed"),
        ("http://me:secret@localhost:PORT", "--token-file"),
        ("http://localhost:PORT --as curl", "kubectl, ray, ssh or websocket"),
        ("http://localhost:PORT --resolve other:PORT:127.0.0.1", "give an IP address"),
        ("http://localhost:PORT --target shell", "--as kubectl"),
        ("ray://localhost:PORT/prefix", "path prefix"),
    ],
)
def test_wrong_usage(arguments, complaint):
    with reserved_port() as port:
        result = run_fairlead("doctor", *arguments.replace("PORT", str(port)).split())
    assert (result.returncode, result.stdout) == (2, "")
    assert complaint in result.stderr
    assert "secret" not in result.stderr
