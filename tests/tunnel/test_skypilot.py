"""SkyPilot's framing, with real ssh at both ends."""

import random
import socket
import sys
from pathlib import Path

import pytest
from websockets.exceptions import ConnectionClosedError
from websockets.sync.client import connect

from support import ssh
from support.process import run


@pytest.mark.parametrize("generation", ["raw", "asking", "newest", "newest-raw"])
def test_ssh_works_in_each_generation(serve, token_file, tmp_path, cleanup, generation):
    key = ssh.generate_key(tmp_path / "key")
    sshd = cleanup.enter_context(ssh.Sshd(tmp_path / "sshd", key))
    gateway = serve("--target", f"train=127.0.0.1:{sshd.port}", "--token-file", token_file)
    client = f"{sys.executable} {Path(__file__).with_name('skypilot_client.py')}"
    options = ssh.client_options(key, ProxyCommand=f"{client} {generation} {gateway.plain.url} train sky_bobs-token")
    data = random.Random(1).randbytes(3 << 20)
    result = run(["ssh", *options, f"{ssh.USER}@train", "cat"], input=data)
    assert (result.returncode, result.stdout == data) == (0, True), result.stderr
    assert gateway.access_line(audit="close", kind="skypilot", user="bob")["bytes_in"] > len(data)


@pytest.fixture
def typed(gateway, cleanup):
    url = f"ws://user:bobs-token@{gateway.plain.authority}/kubernetes-pod-ssh-proxy?cluster_name=app&client_version=22"
    return cleanup.enter_context(connect(url))


def test_a_client_that_waits_for_the_banner_gets_it(target, request):
    target.behaviour = lambda connection: (connection.sendall(b"banner"), connection.recv(1))
    typed = request.getfixturevalue("typed")
    assert [typed.recv(30), typed.recv(30)] == [b"", b"\0banner"]


def test_a_ping_returns_and_a_message_may_be_in_fragments(typed):
    typed.send([b"", b"\1\0", b"\0\0\7"])
    typed.send([b"\0", b"\1"])
    assert [typed.recv(30) for _ in range(3)] == [b"", b"\1\0\0\0\7", b"\0\1"]


def test_a_client_that_ssh_has_killed_is_no_failure(typed, gateway):
    assert typed.recv(30) == b""
    typed.socket.shutdown(socket.SHUT_WR)
    assert "error" not in gateway.access_line(audit="close")


@pytest.mark.parametrize("message", [b"", b"\3", b"\1\0", b"\2" + bytes(9), "text"])
def test_a_malformed_message_ends_the_stream(typed, gateway, message):
    typed.send(message)
    with pytest.raises(ConnectionClosedError):
        list(typed)
    assert gateway.access_line(audit="close")["error"]
