"""curl and nghttp against nghttpd and Python's HTTP/1.1 server, in every pairing of protocols and TLS."""

import os

import pytest

from real_backends import IN_FLIGHT_LIMIT, MIB, Backend, program, settled

CONTENT = os.urandom(3 * MIB + 1)
ENDLESS = 1 << 36


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    (folder / "content").write_bytes(CONTENT)
    (folder / "small").write_bytes(b"small\n")
    with open(folder / "endless", "wb") as sparse:
        sparse.truncate(ENDLESS)
    return folder


@pytest.fixture(scope="module", params=["HTTP/1.1", "HTTP/2"], ids=["h1_backend", "h2_backend"])
def backend_protocol(request):
    return request.param


@pytest.fixture(scope="module")
def start_backend(backend_protocol, backend_certificate, files, tmp_path_factory):
    def start():
        directory = tmp_path_factory.mktemp("backend")
        if backend_protocol == "HTTP/1.1":
            return Backend([*program("file_server"), files], directory, backend_certificate)
        flags = ["--address=127.0.0.1", f"--htdocs={files}", "--echo-upload"] + ["--no-tls"] * (not backend_certificate)
        return Backend(["/usr/sbin/nghttpd", *flags, 0], directory, backend_certificate, plain_scheme="h2c")

    return start


@pytest.fixture(scope="module")
def backend(start_backend):
    with start_backend() as server:
        yield server


@pytest.fixture
def gateway(serve, backend):
    return serve("--to", backend.url)


def test_download_and_upload(client, gateway, backend_protocol, files):
    assert client.fetch(gateway, "/content") == CONTENT
    assert client.fetch(gateway, "/small", *client.upload(files / "content")) == CONTENT

    pairing = {"protocol": client.protocol, "tls": client.tls, "backend_protocol": backend_protocol}
    whole = {"status": 200, "bytes_out": len(CONTENT), "reason": "complete"}
    gateway.access_line(method="GET", bytes_in=0, **pairing, **whole)
    gateway.access_line(method="POST", bytes_in=len(CONTENT), **pairing, **whole)


def test_answers_without_a_body_and_the_backends_own_errors(curl, gateway):
    head = curl.fetch(gateway, "/content", "--head").decode().lower()
    assert f"content-length: {len(CONTENT)}\r\n" in head
    status_only = ["--output", os.devnull, "--write-out", "%{http_code}"]
    assert curl.fetch(gateway, "/missing", *status_only) == b"404"
    unchanged = "If-Modified-Since: Fri, 01 Jan 2100 00:00:00 GMT"
    assert curl.fetch(gateway, "/content", "--header", unchanged, *status_only) == b"304"


def test_many_streams_on_one_connection(nghttp, gateway):
    assert nghttp.fetch(gateway, "/small", "--multiply=50") == b"small\n" * 50
    assert len({line["client"] for line in gateway.wait_for_access_lines(50, status=200)}) == 1


def test_a_slow_reader_holds_the_backend_back_until_it_reads_on_or_cancels(client, gateway, backend, tmp_path):
    start = backend.bytes_read()
    with client.start(gateway, "/endless", tmp_path) as reader:
        assert reader.popen.stdout.read(1) == b"\0"
        in_flight = settled(backend.bytes_read) - start
        assert in_flight < IN_FLIGHT_LIMIT
        assert client.fetch(gateway, "/small") == b"small\n"
        assert reader.popen.stdout.read(in_flight + MIB).count(0) == in_flight + MIB

    line = gateway.access_line(path="/endless")
    assert (line["status"], line["ended_by"]) == (200, "client")
    assert client.fetch(gateway, "/content") == CONTENT


def test_a_backend_that_dies_mid_response_is_a_visible_failure(client, serve, start_backend, cleanup, tmp_path):
    doomed = cleanup.enter_context(start_backend())
    gateway = serve("--to", doomed.url)
    with client.start(gateway, "/endless", tmp_path) as reader:
        assert reader.popen.stdout.read(MIB) == bytes(MIB)
        doomed.kill()
        assert len(reader.popen.stdout.read(IN_FLIGHT_LIMIT)) < IN_FLIGHT_LIMIT
        assert client.failed(reader.wait(), reader.stderr)
    line = gateway.access_line(path="/endless")
    assert (line["ended_by"], line["reason"]) == ("backend", "connection_lost")

    explanation = client.fetch(gateway, "/small").decode()
    assert gateway.access_line(path="/small", status=502)["id"] in explanation
