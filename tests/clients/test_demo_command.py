"""`fairlead demo`: the tour, and the commands that it suggests."""

import json
import socket

from command_line_clients import Curl
from support.fairlead import Fairlead, run_fairlead


def assert_tour_passed(stdout: str) -> None:
    passed = [line.lower() for line in stdout.splitlines() if line.startswith("ok")]
    assert len(passed) == 4, stdout
    for line, kind in zip(passed, ("websocket", "spdy", "grpc", "watch"), strict=True):
        assert kind in line


def test_once_shows_every_kind_of_stream_and_exits():
    result = run_fairlead("demo", "--listen", "127.0.0.1:0", "--once")
    assert result.returncode == 0, result.stderr
    assert_tour_passed(result.stdout)


def test_it_keeps_serving_through_a_gateway(tmp_path, ca):
    with Fairlead(["demo", "--listen", "127.0.0.1:0"], tmp_path) as demo:
        demo.wait_for_output(f"curl .*{demo.plain.authority}")
        assert_tour_passed(demo.stdout)
        seen = json.loads(Curl("HTTP/1.1", False, ca.cert).fetch(demo, "/hello"))
        assert ["x-forwarded-for", "127.0.0.1"] in [[name.lower(), value] for name, value in seen["headers"]]


def test_a_busy_port_that_was_asked_for_is_one_line_and_a_failure():
    with socket.create_server(("127.0.0.1", 0)) as busy:
        address = f"127.0.0.1:{busy.getsockname()[1]}"
        result = run_fairlead("demo", "--listen", address, "--once")
    assert result.returncode == 1
    assert [address in line for line in result.stderr.splitlines()] == [True]
