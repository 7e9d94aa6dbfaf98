"""The jump host on its admin port."""

import signal

from jump.steps import IN_A_POD, Tunnel
from kube.api_server import refusal
from support import admin
from support.admin import ADMIN, assert_promtool_accepts, close_stream, fetch, metrics, open_streams, wait_for_metric
from support.waiting import wait_until


def test_logins_and_channels_are_counted_listed_and_closed(start_jump, keys, alice, bob, target):
    jump = start_jump(*ADMIN)
    first, second = Tunnel(jump, alice, target), Tunnel(jump, alice, target)
    second.client.popen.stdin.write(b"more")
    assert second.pod.recv(4) == b"more"
    assert not jump.lets_in(bob)
    jump.line("login_failed")
    jump.refusal(alice, "-W", "nobody:22")
    expected = {
        'jump_logins_total{result="accepted"}': 3,
        'jump_logins_total{result="refused"}': 1,
        'jump_logins_total{result="timed_out"}': 0,
        'jump_channels_total{result="opened"}': 2,
        'jump_channels_total{result="refused"}': 1,
        'open_streams{kind="ssh"}': 2,
        'bytes_total{direction="in"}': 68,
        'bytes_total{direction="out"}': 64,
        "jump_connections": 2,
        "jump_keys": 1,
    }
    seen = metrics(jump)
    assert {series: seen[series] for series in expected} == expected
    assert_promtool_accepts(jump)
    failures = admin.api(jump, "summary")["failures"]
    assert {failure["reason"] for failure in failures} == {"login_failed", "channel_refused"}

    older, newer = open_streams(jump)
    described = {"kind": "ssh", "user": "alice", "route": "worker", "backend": f"127.0.0.1:{target.port}"}
    assert (described | {"bytes_in": 36, "bytes_out": 32}).items() <= newer.items()
    assert older["client"] == jump.line("login")["client"]
    close_stream(jump, older)
    first.client.wait()
    jump.line("channel_closed", reason="an operator closed this stream")
    second.assert_alive()
    assert [stream["id"] for stream in open_streams(jump)] == [newer["id"]]

    (keys / "alice").write_text("junk\n")
    wait_for_metric(jump, "jump_keys", 0)
    assert (open_streams(jump), metrics(jump)["jump_connections"]) == ([], 0)
    assert "alice:1" in str(admin.api(jump, "problems")["rows"])


def test_it_is_ready_while_it_can_open_channels(api, start_jump, alice, target):
    api.fault = lambda call: refusal(503)
    jump = start_jump(*ADMIN, env=IN_A_POD | {"RETRY_INTERVAL": "1"})

    def probes():
        return fetch(jump, "/healthz")[0], fetch(jump, "/readyz")[0]

    assert probes() == (200, 503)
    assert "cannot list and watch" in str(admin.api(jump, "problems")["rows"])
    api.fault = lambda call: None
    wait_until(lambda: probes() == (200, 200), "readiness")
    wait_for_metric(jump, "problems", 0)
    tunnel = Tunnel(jump, alice, target)
    jump.send_signal(signal.SIGTERM)
    jump.wait_for_output("draining")
    assert probes() == (200, 503)
    close_stream(jump, *open_streams(jump))
    tunnel.client.wait()
    assert jump.wait() == 0
