"""What `connect` and `forward` do with bytes, ends and breaks."""

import concurrent.futures
import contextlib
import os
import pty
import random
import signal
import socket
import subprocess
import threading
from pathlib import Path

import pytest

from cluster.clients import assert_line_returns
from support.fairlead import run_fairlead
from support.waiting import wait_until
from tunnel.servers import read_to_end, reset

DATA = random.Random(1).randbytes(9 << 20)


@pytest.mark.parametrize("size", [0, 1, 125, 65536, len(DATA)])
def test_bytes_come_back_and_are_audited(alice, gateway, size):
    assert alice.run("connect", "app", input=DATA[:size]).stdout == DATA[:size]
    line = gateway.access_line(audit="close", user="alice", target="app", bytes_in=size, bytes_out=size)
    assert "error" not in line
    assert gateway.access_line(audit="open", stream=line["stream"])["client"] == "127.0.0.1"


def test_input_and_output_may_be_files(alice, tmp_path):
    (tmp_path / "in").write_bytes(DATA)
    with open(tmp_path / "in") as source, open(tmp_path / "out", "w") as sink:
        assert alice.start("connect", "app", stdin=source, stdout=sink).wait() == 0
    assert (tmp_path / "out").read_bytes() == DATA


def test_a_full_disk_is_a_failure(alice):
    with open("/dev/full", "w") as sink:
        client = alice.start("connect", "app", stdin=subprocess.PIPE, stdout=sink, bufsize=0)
    client.popen.stdin.write(b"x")
    assert client.wait() == 1
    assert client.stderr == "fairlead: cannot write: No space left on device\n"


def test_a_terminal_is_left_as_it_was_when_the_target_hangs_up(alice, target):
    target.behaviour = lambda connection: connection.sendall(b"bye")
    user, program = pty.openpty()
    with open(user, "rb", buffering=0) as screen, open(program) as terminal:
        assert alice.start("connect", "app", stdin=terminal, stdout=terminal).wait() == 0
        assert screen.read(3) == b"bye"
        assert os.get_blocking(program)


def test_the_answer_is_awaited_after_the_end_of_input(alice, target):
    target.behaviour = lambda connection: connection.sendall(read_to_end(connection)[::-1])
    assert alice.run("connect", "app", input=DATA).stdout == DATA[::-1]


def test_input_goes_on_after_the_end_of_output(alice, target):
    received = concurrent.futures.Future()
    target.behaviour = lambda peer: (peer.shutdown(socket.SHUT_WR), received.set_result(read_to_end(peer)))
    client = alice.start("connect", "app", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert client.popen.stdout.read() == b""
    client.popen.stdin.write(DATA)
    client.popen.stdin.close()
    assert client.wait() == 0
    assert received.result(30) == DATA


def test_a_stalled_direction_does_not_hold_up_the_other(alice, target):
    output_arrived = threading.Event()
    target.behaviour = lambda peer: (peer.sendall(DATA), output_arrived.wait(60), read_to_end(peer))
    connection = alice.forward("app", "0:22")()
    connection.settimeout(0.3)
    with pytest.raises(TimeoutError):
        for _ in range(20):
            connection.sendall(DATA)
    connection.settimeout(30)
    assert connection.makefile("rb").read(len(DATA)) == DATA
    output_arrived.set()


def test_a_reset_is_not_taken_for_the_end(alice, target):
    target.behaviour = lambda connection: (connection.recv(1), connection.sendall(b"last words"), reset(connection))
    client = alice.connect("app")
    client.popen.stdin.write(b"x")
    assert client.wait() == 1
    assert (client.stdout, client.stderr) == ("last words", "fairlead: the connection to app was lost\n")
    connection = alice.forward("app", "0:22")()
    connection.sendall(b"x")
    with pytest.raises(ConnectionResetError):
        read_to_end(connection)


def test_a_slow_target_gets_all_input_though_nobody_reads_its_output(alice, target):
    client_left, received = threading.Event(), concurrent.futures.Future()
    target.behaviour = lambda peer: (client_left.wait(5), received.set_result(read_to_end(peer)))
    client = alice.start("connect", "app", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    client.popen.stdout.close()
    client.popen.stdin.write(DATA[:1_000_000])
    client.popen.stdin.close()
    assert client.wait() == 0
    client_left.set()
    assert received.result(30) == DATA[:1_000_000]


def test_a_user_who_writes_before_reading_hears_of_a_reset(alice, target):
    def fill_and_reset(connection):
        connection.settimeout(1)
        with contextlib.suppress(TimeoutError):
            for _ in range(20):
                connection.sendall(DATA)
        reset(connection)

    target.behaviour = fill_and_reset
    connection = alice.forward("app", "0:22")()
    connection.settimeout(30)
    for _ in range(4):  # more than every buffer on the way
        connection.sendall(DATA)
    with pytest.raises(ConnectionResetError):
        read_to_end(connection)


def test_a_client_that_is_stopped_frees_its_stream_at_once(alice, gateway):
    client = alice.connect("app", preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL))
    assert_line_returns(client)
    client.send_signal(signal.SIGHUP)
    gateway.access_line(audit="close", error="the client was stopped")
    assert (client.wait(), client.stderr) == (1, "")


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGINT])
def test_a_signal_that_nohup_or_sftp_ignores_stays_ignored(alice, number):
    client = alice.connect("app", preexec_fn=lambda: signal.signal(number, signal.SIG_IGN))
    assert_line_returns(client)
    forwarder = alice.start("forward", "app", "0:22", preexec_fn=lambda: signal.signal(number, signal.SIG_IGN))
    forwarder.wait_for_output("^Forwarding")
    for process in (client, forwarder):
        ignored = Path(f"/proc/{process.pid}/status").read_text().split("SigIgn:")[1].split()[0]
        assert int(ignored, 16) >> (number - 1) & 1


def test_200_logins_at_once_all_succeed(alice):
    dial = alice.forward("app", "0:22")
    connections = [dial() for _ in range(200)]
    for number, connection in enumerate(connections):
        connection.sendall(b"%d" % number)
        connection.shutdown(socket.SHUT_WR)
    assert [int(read_to_end(connection)) for connection in connections] == list(range(200))


def test_a_drain_waits_for_a_stream_and_says_why_it_ends_it(alice, gateway):
    client = alice.connect("app")
    assert_line_returns(client)
    gateway.send_signal(signal.SIGTERM)
    gateway.wait_for_output("draining")
    assert_line_returns(client)
    gateway.send_signal(signal.SIGTERM)
    assert (client.wait(), client.stderr) == (1, "fairlead: the gateway is shutting down\n")


def test_the_audit_outlives_the_access_log(laptop, serve_target):
    gateway = serve_target("--access-log", "off")
    laptop.login(gateway.plain.url, "bobs-token")
    laptop.run("connect", "app", input=b"abc")
    gateway.access_line(audit="close", user="bob", bytes_in=3)
    assert all("audit" in line for line in gateway.access_lines())


def test_a_closed_port_and_an_unknown_target_are_named(alice, target):
    assert "there is no target other; `fairlead targets`" in alice.complaint("connect", "other")
    assert "there is no target other" in alice.complaint("forward", "other", "0:22")
    assert "there is no target 127.0.0.1" in alice.complaint("connect", "127.0.0.1", target.port)
    target.shutdown()
    target.server_close()
    wait_until(lambda: target.fileno() < 0, "the port to close")
    assert f"nothing listens on port {target.port} of app" in alice.complaint("connect", "app")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["connect", "app", "0"], "'0' is not a port"),
        (["forward", "app", "80:http"], "'http' is not a port"),
        (["login", "ftp://example.test"], "must be a URL"),
        (["serve", "--target", "a=127.0.0.1:22"], "--target needs --token-file"),
        (["serve", "--target", "a=127.0.0.1", "--token-file", "/dev/null"], "must be NAME=HOST:PORT"),
        (["serve", "--tunnels"], "--tunnels needs --cluster"),
        (["serve", "--to", "http://127.0.0.1:1", "--tunnel-host", "a.test"], "need --tunnels or --target"),
    ],
)
def test_wrong_usage(arguments, words):
    result = run_fairlead(*arguments)
    assert (result.returncode, words in result.stderr) == (2, True), result.stderr
