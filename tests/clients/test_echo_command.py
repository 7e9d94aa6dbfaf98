"""`fairlead echo`, directly and as the backend of a gateway, with curl and nghttp."""

import hashlib
import json
import os

import pytest

from command_line_clients import Curl
from real_backends import MIB

CONTENT = os.urandom(2 * MIB + 1)


@pytest.fixture(params=["direct", "http", "h2c", "https"])
def server(request, serve, echo):
    if request.param == "direct":
        return echo
    return serve("--to", f"{request.param}://{echo.listener(request.param == 'https').authority}")


@pytest.fixture
def content(tmp_path):
    (tmp_path / "content").write_bytes(CONTENT)
    return tmp_path / "content"


def test_requests_are_described_and_bodies_returned(client, server, content):
    seen = json.loads(client.fetch(server, "/a%2Bb?x=1&x=%2F", "-H", "client_id: 7", *client.upload(content)))
    assert (seen["method"], seen["target"]) == ("POST", "/a%2Bb?x=1&x=%2F")
    assert seen["host"] == server.listener(client.tls).authority
    assert ["client_id", "7"] in seen["headers"]
    assert (seen["body_bytes"], seen["body_sha256"]) == (len(CONTENT), hashlib.sha256(CONTENT).hexdigest())

    assert client.fetch(server, "/echo", *client.upload(content)) == CONTENT
    assert len(client.fetch(server, f"/bytes?count={MIB + 1}")) == MIB + 1


def test_a_watch_and_server_sent_events_arrive_as_they_are_sent(curl, server, tmp_path):
    events = [json.loads(line) for line in curl.fetch(server, "/watch?count=3&interval=1").splitlines()]
    assert len(events) == 3

    # These would take hours to end, and minutes to fill any buffer.
    with curl.start(server, "/watch?count=100000&interval=200", tmp_path) as watch:
        assert json.loads(watch.popen.stdout.readline()).keys() == events[0].keys()
    with curl.start(server, "/events?count=100000&interval=200", tmp_path, "--include") as stream:
        head = b"".join(iter(stream.popen.stdout.readline, b"\r\n"))
        assert b"content-type: text/event-stream" in head.lower()
        assert b"data:" in b"".join(iter(stream.popen.stdout.readline, b"\n"))


def test_an_upload_of_unknown_length_is_answered_after_its_end(curl, server):
    seen = json.loads(curl.fetch(server, "/upload", "--upload-file", "-", input=CONTENT))
    assert seen["body_sha256"] == hashlib.sha256(CONTENT).hexdigest()


def test_trailers_go_both_ways(nghttp, server, tmp_path):
    (tmp_path / "body").write_text("body")
    options = ["--verbose", "--no-content-length", "--trailer=check_sum: 42", *nghttp.upload(tmp_path / "body")]
    frames = nghttp.fetch(server, "/echo", *options).decode()
    assert ") check_sum: 42" in frames.partition("recv DATA frame")[2]


def test_curls_offer_of_h2c_is_served_as_http1(serve, echo, ca):
    curl = Curl("HTTP/1.1", False, ca.cert)
    seen = json.loads(curl.fetch(serve("--to", echo.plain.url), "/", "--http2"))
    assert seen["protocol"] == "HTTP/1.1"
    assert not {"upgrade", "http2-settings"} & {name.lower() for name, _ in seen["headers"]}
