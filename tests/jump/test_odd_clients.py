"""Clients that keep to less of the protocol, or of good manners, than OpenSSH."""

import signal

import pytest

from jump import bare_client as ssh
from jump.bare_client import BareClient, message, number_at
from jump.steps import IN_A_POD, Tunnel


@pytest.mark.parametrize("size", [9, 10, 1023])
def test_a_tiny_maximum_packet_is_refused(jump, alice, target, cleanup, size):
    client = BareClient(jump.port, cleanup).log_in(alice)
    assert client.open(target.port, size) is None
    jump.line("channel_refused", reason="a channel's maximum packet size must be at least 1024 bytes")
    assert client.open(target.port, 1024) is not None
    target.accept().sendall(bytes(5000))
    missing = 5000
    while missing:
        packet = client.expect(ssh.DATA)
        assert len(packet) <= 1024
        missing -= number_at(packet, 5)


def test_a_client_that_never_pauses_holds_up_nobody(jump, alice, target, cleanup):
    busy, other = (BareClient(jump.port, cleanup).log_in(alice) for _ in range(2))
    request = message(ssh.REQUEST, busy.open(target.port), "wants-no-answer", False, bytes(100))
    jump.send_signal(signal.SIGSTOP)
    cleanup.callback(jump.send_signal, signal.SIGCONT)
    busy.send(*[request] * 2200, ssh.opening("after-the-flood", 22))  # a third more than its share of a turn
    other.send(ssh.opening("meanwhile", 22))
    jump.send_signal(signal.SIGCONT)
    jump.line("channel_refused", host="after-the-flood")
    assert jump.lines("channel_refused")[0]["host"] == "meanwhile"


def test_a_request_just_before_a_close_is_answered_for_its_own_channel(start_jump, alice, target, cleanup):
    # libssh is not instrumented, so freed memory is made to look different.
    jump = start_jump(env=IN_A_POD | {"ASAN_OPTIONS": "max_free_fill_size=4096", "MALLOC_PERTURB_": "85"})
    client = BareClient(jump.port, cleanup).log_in(alice)
    for ours in range(40):
        theirs = client.open(target.port, ours=ours)
        target.accept().send(bytes(1 << 20))  # libssh also reads while it writes
        client.expect(ssh.DATA)
        client.send(message(ssh.REQUEST, theirs, "unheard-of", True), message(ssh.CLOSE, theirs))
        assert number_at(client.expect(ssh.REQUEST_FAILURE), 1) == ours


def test_a_client_that_ignores_the_window_is_cut_off(jump, alice, target, cleanup):
    client = BareClient(jump.port, cleanup).log_in(alice)
    data = message(ssh.DATA, client.open(target.port), bytes(32768))
    target.accept()
    with pytest.raises(ConnectionError):
        for _ in range(4096):
            client.send(data)
    jump.line("logout", reason="the client has ignored the channel's window")
    Tunnel(jump, alice, target)
