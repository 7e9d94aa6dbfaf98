"""One JSON line for each request or stream, which never gets in the way of traffic."""

import datetime
import json
import signal
import subprocess
import time

import pytest

from support.waiting import wait_until
from wire.peers.message import GRPC_MESSAGE
from wire.steps import (
    KIB,
    answer,
    cases,
    clients,
    four_pairings_and_tls,
    open_grpc_stream,
    open_tunnel,
    round_trip,
    tunnel_pairings,
    with_flags,
)


def paths_in(file) -> list[str]:
    return [json.loads(line)["path"] for line in file.read_text().split("\n")[:-1]] if file.exists() else []


@four_pairings_and_tls
def test_line_describes_the_request(gateway, client, backend):
    began = time.monotonic()
    call = client.request("POST", "/a%20b?query", body=b"12345")
    served = answer(call, backend)
    line = gateway.access_line()
    assert datetime.datetime.fromisoformat(line.pop("time")).tzinfo
    assert 0 <= line.pop("duration_ms") <= (time.monotonic() - began) * 1000 + 1
    assert line.pop("route") == "/"
    assert line.pop("ended_by") in ("client", "backend")
    assert line == {
        "id": served.head["x-request-id"],
        "client": "{}:{}".format(*client.wire.socket.getsockname()),
        "protocol": call.protocol,
        "tls": bool(client.wire.tls),
        "kind": "http",
        "method": "POST",
        "host": "app.test",
        "path": "/a%20b",
        "status": 200,
        "backend": backend.endpoint.authority,
        "backend_protocol": served.protocol,
        "bytes_in": 5,
        "bytes_out": 2,
        "reason": "complete",
    }


@tunnel_pairings
def test_line_counts_tunnel_bytes(gateway, client, backend, background):
    call, served = open_tunnel(client, backend)
    for sender, receiver, size in ((call, served, 300 * KIB), (served, call, 500 * KIB)):
        reading = background(receiver.read_body)
        sender.send(bytes(size))
        sender.end()
        reading.result()
    line = gateway.access_line(kind="websocket", status=101)
    assert (line["bytes_in"], line["bytes_out"]) == (300 * KIB, 500 * KIB)


@clients("h2")
def test_line_tells_how_grpc_ended(gateway, client, backend):
    call, served = open_grpc_stream(client, backend)
    call.end()
    served.end([("grpc-status", "7")])
    assert gateway.access_line(kind="grpc", grpc_status=7, reason="complete")["bytes_out"] == len(GRPC_MESSAGE)
    open_grpc_stream(client, backend)[0].abort()
    assert "grpc_status" not in gateway.access_line(kind="grpc", reason="cancelled", ended_by="client")


def test_failed_handshake_gets_a_line(gateway, dial):
    dial(gateway.tls).send(b"\x16\x03\x01\x00\x08\x01\x00\x00\x04junk")
    line = gateway.access_line(kind="connection")
    assert (line["status"], line["reason"]) == (0, "tls_failed")
    assert line["detail"]


@cases(
    "target, logged",
    {
        "quotes": (b'/","status":999,"x":"\\n', '/","status":999,"x":"\\n'),
        "UTF-8": ("/café/日本".encode(), "/café/日本"),
        "escapes": (b"/%0A%22", "/%0A%22"),
    },
)
def test_text_stays_text(gateway, client, backend, target, logged):
    round_trip(client, backend, target=target.decode("latin-1"), host="1234")
    line = gateway.access_line(status=200)
    assert (line["path"], line["host"]) == (logged, "1234")


@cases("target", {"not UTF-8": b"/\xff\xc0\xaf\xed\xa0\x80\xe2\x82", "control bytes": b"/\x1b[2J\x7f\0"})
def test_odd_bytes_leave_the_log_valid(serve, connect, backend, target):
    gateway = serve("--to", f"/app={backend.url}")
    connect(gateway).request(target=target.decode("latin-1"))
    assert gateway.access_line()["status"] in (400, 404)
    assert (gateway.directory / "stdout").read_bytes().decode().rstrip("\n").replace("\ufffd", "").isprintable()


def test_secrets_stay_out(gateway, client, connect, backend):
    fields = [("Authorization", "Bearer hunter2"), ("Cookie", "session=hunter2")]
    round_trip(client, backend, "POST", "/?token=hunter2", fields, b"hunter2")
    connect(gateway).request(target="/?token=hunter2", fields=[("Authorization", "hunter2\0")])
    connect(gateway).request(target="/a#access_token=hunter2")
    connect(gateway).request(target="http://user:hunter2@app.test/")
    gateway.wait_for_access_lines(4)
    assert "hunter2" not in gateway.stdout + gateway.stderr


@with_flags("--access-log", "off")
def test_off(gateway, client, backend):
    round_trip(client, backend, fields=[("Connection", "close")])
    gateway.stop()
    assert gateway.stdout == ""


def test_file_is_appended_to_and_reopened_on_sighup(serve, connect, backend, tmp_path):
    log, rotated = tmp_path / "access.log", tmp_path / "access.log.1"
    log.write_text('{"path": "/earlier"}\n')
    gateway = serve("--to", backend.url, "--access-log", log)
    client = connect(gateway)
    round_trip(client, backend, target="/before")
    wait_until(lambda: paths_in(log) == ["/earlier", "/before"], "the first line")
    log.rename(rotated)
    gateway.send_signal(signal.SIGHUP)
    wait_until(log.exists, "a new file")
    round_trip(client, backend, target="/after")
    wait_until(lambda: paths_in(log) == ["/after"], "the second line")
    assert (paths_in(rotated), gateway.stdout) == (["/earlier", "/before"], "")


@pytest.mark.parametrize("reader", ["blocked", "gone"])
def test_log_reader_stalls_neither_traffic_nor_the_exit(serve, connect, backend, reader):
    gateway = serve("--to", backend.url, stdout=subprocess.PIPE)
    with gateway.popen.stdout as pipe:
        if reader == "gone":
            pipe.close()
        client = connect(gateway)
        for _ in range(600):
            round_trip(client, backend, target="/" + "a" * 30 * KIB)
        gateway.send_signal(signal.SIGTERM)
        assert gateway.wait() == 0
