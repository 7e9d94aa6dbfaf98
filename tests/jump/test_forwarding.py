"""What passes through, what does not, and at whose pace."""

import contextlib
import random
import signal
import socket
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from jump.steps import Target, Tunnel, pod, read_all
from support.process import run
from support.ssh import USER, Sshd, write_client_config
from support.waiting import PATIENCE, wait_until

MIB = 1 << 20


def test_ssh_dash_j_reaches_a_pod_and_is_audited(jump, alice, keys, tmp_path):
    config = write_client_config(tmp_path / "config", alice)
    with Sshd(tmp_path / "sshd", alice) as sshd:
        command = ["ssh", "-F", config, "-J", f"sky@127.0.0.1:{jump.port}", "-p", sshd.port, f"{USER}@worker", "cat"]
        assert run(command, input="hello\n", text=True).stdout == "hello\n"
    who = {"user": "sky", "key_file": str(keys / "alice"), "fingerprint": alice.fingerprint}
    jump.line("login", **who)
    jump.line("channel", **who, host="worker", port=sshd.port, pod="worker", address="127.0.0.1")
    assert jump.line("channel_closed", **who)["bytes_out"] > 0
    jump.line("logout", **who)


@pytest.mark.parametrize("cipher", ["chacha20-poly1305@openssh.com", "aes128-gcm@openssh.com", "aes256-ctr"])
def test_both_directions_arrive_whole_through_changes_of_keys(jump, alice, target, cipher):
    up, down = (random.Random(seed).randbytes(12 * MIB) for seed in (1, 2))
    command = jump.ssh(alice, "-W", f"[127.0.0.1]:{target.port}", Ciphers=cipher, RekeyLimit="1M")
    with ThreadPoolExecutor() as pool:
        client = pool.submit(run, command, input=up)
        connection = target.accept()
        sending = pool.submit(connection.sendall, down)
        assert read_all(connection) == up
        sending.result()
        connection.sendall(b"after the client's end")
        connection.close()
        assert client.result().stdout == down + b"after the client's end"
    jump.line("channel_closed", bytes_in=len(up))


def fill(connection: socket.socket) -> int:
    """Sends until nothing more is taken, and returns how much was."""
    sent = 0
    connection.settimeout(0.4)
    with contextlib.suppress(TimeoutError):
        while sent < 256 * MIB:
            sent += connection.send(bytes(MIB))
    connection.settimeout(PATIENCE)
    return sent


def local_forward(jump, key, target, cleanup, *flags):
    """Starts `ssh -N -L`, and returns it with the function that opens a channel and gives both its ends."""
    path = jump.directory / "forward"
    client = jump.start(key, "-N", "-L", f"./forward:{target.name}", *flags, cwd=jump.directory)
    wait_until(path.exists, "the forward")
    cleanup.enter_context(contextlib.chdir(jump.directory))  # a socket's path must be short

    def connect(name="forward"):
        near = cleanup.enter_context(socket.socket(socket.AF_UNIX))
        near.settimeout(PATIENCE)
        wait_until(lambda: near.connect_ex(name) == 0, "ssh to listen")
        return near

    return client, connect


@pytest.mark.parametrize("stalled", ["pod", "client"])
def test_a_stalled_reader_holds_back_its_writer_and_nothing_else(jump, alice, target, cleanup, stalled):
    _, connect = local_forward(jump, alice, target, cleanup)
    near, far = connect(), target.accept()
    writer, reader = (near, far) if stalled == "pod" else (far, near)
    sent = fill(writer)
    assert sent < 64 * MIB
    reader.sendall(b"the other way")
    assert writer.recv(100) == b"the other way"
    connect().sendall(b"another channel")
    assert target.accept().recv(100) == b"another channel"
    writer.shutdown(socket.SHUT_WR)
    assert len(read_all(reader)) == sent
    reader.sendall(b"still open")
    reader.close()
    assert read_all(writer) == b"still open"
    jump.line("channel_closed")


def test_a_frozen_client_holds_back_the_pod_and_no_other_client(jump, alice, target):
    frozen = Tunnel(jump, alice, target)
    frozen.client.send_signal(signal.SIGSTOP)
    sent = fill(frozen.pod)
    assert sent < 64 * MIB
    Tunnel(jump, alice, target)
    frozen.client.send_signal(signal.SIGCONT)
    frozen.pod.close()
    frozen.client.popen.stdin.close()
    assert frozen.client.wait() == 0
    assert frozen.client.stdout.count("\0") == sent


def test_what_a_client_sent_before_it_left_reaches_a_slow_pod(jump, alice, target, cleanup):
    client, connect = local_forward(jump, alice, target, cleanup)
    near, far = connect(), target.accept()
    fill(near)
    client.send_signal(signal.SIGTERM)
    missing = jump.line("channel_closed")["bytes_in"]
    assert missing > MIB
    with pytest.raises(ConnectionResetError):  # it had not finished, so this is no clean end
        while received := far.recv(MIB):
            missing -= len(received)
    assert missing == 0


def test_a_break_on_one_side_ends_the_other(jump, alice, target):
    killed, reset = Tunnel(jump, alice, target), Tunnel(jump, alice, target)
    killed.client.kill()
    with pytest.raises(ConnectionResetError):
        killed.pod.recv(1)
    reset.pod.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    reset.pod.close()
    reset.client.wait()
    jump.line("channel_closed", reason="the pod's connection failed: Connection reset by peer")


def test_other_targets_are_refused_with_a_reason_that_ssh_prints(api, start_jump, alice, cleanup):
    target = Target(cleanup)
    closed = cleanup.enter_context(socket.socket())
    closed.bind(("127.0.0.1", 0))
    declared = {"ports": [{"containerPort": closed.getsockname()[1], "protocol": "TCP"}]}
    api.put("pods", pod("starting", "127.0.0.2", "Pending"))
    api.put("pods", pod("leaving", deletionTimestamp="2026-01-01T00:00:00Z"))
    api.put("pods", pod("on-node", spec={"hostNetwork": True, "containers": [declared]}))
    jump = start_jump()
    assert api.seen("list", "pods")[0].query["labelSelector"] == "team=a"
    for host, port, reason in [
        ("localhost", target.port, "localhost is not the name or address of a pod in namespace default that matches"),
        ("127.0.0.3", target.port, "127.0.0.3 is not the name or address of a pod"),
        ("starting", target.port, "pod starting is Pending, not running"),
        ("127.0.0.2", target.port, "pod starting is Pending, not running"),
        ("leaving", target.port, "pod leaving is Terminating"),
        ("On-Node", target.port, "pod on-node shares its node's network, and does not declare port"),
        ("127.0.0.1", closed.getsockname()[1], "of pod on-node: Connection refused"),
    ]:
        assert reason in jump.refusal(alice, "-W", f"{host}:{port}")
        assert reason in jump.line("channel_refused", host=host, fingerprint=alice.fingerprint)["reason"]


def test_a_refusal_leaves_the_other_channels_alone(jump, alice, target, cleanup):
    client, connect = local_forward(jump, alice, target, cleanup, "-v", "-L", "./wrong:nowhere:22")
    near, far = connect(), target.accept()
    assert connect("wrong").recv(1) == b""
    client.wait_for_output("open failed: administratively prohibited")
    assert "nowhere is not the name or address of a pod" in client.stderr
    near.sendall(b"on")
    assert far.recv(2) == b"on"


def test_there_is_nothing_but_forwarding(jump, alice):
    for flags in (["-tt"], ["-A"], ["-oRemoteCommand=id"]):
        assert "only forwards to pods" in jump.refusal(alice, *flags)
    assert "forwarding failed" in jump.refusal(alice, "-N", "-R", "2022:worker:22", ExitOnForwardFailure="yes")
    assert "Permission denied (publickey)." in jump.refusal(alice, PubkeyAuthentication="no")


def test_a_drain_waits_for_a_slow_pod_to_take_what_a_closed_channel_carried(jump, alice, target, cleanup):
    with socket.create_connection(("127.0.0.1", target.port)) as direct, target.accept():
        data = random.Random(1).randbytes(fill(direct) + 3 * MIB // 2)  # more than the kernel holds
    _, connect = local_forward(jump, alice, target, cleanup)
    near, far = connect(), target.accept()
    far.shutdown(socket.SHUT_WR)
    near.sendall(data)
    near.close()
    jump.line("channel_closed", bytes_in=len(data))
    jump.send_signal(signal.SIGTERM)
    jump.wait_for_output("draining")
    with contextlib.suppress(subprocess.TimeoutExpired):
        jump.wait(0.3)  # time to leave too soon
    assert read_all(far) == data
    assert jump.wait() == 0


def test_sigterm_lets_channels_go_on_until_a_second_one(jump, alice, target):
    tunnel = Tunnel(jump, alice, target)
    jump.send_signal(signal.SIGTERM)
    jump.wait_for_output("draining")
    assert "Connection refused" in jump.refusal(alice)
    tunnel.assert_alive()
    jump.send_signal(signal.SIGTERM)
    tunnel.assert_ended("the jump host is stopping")
    assert jump.wait() == 0
