"""The admin port of any command, as its users reach it."""

import contextlib
import http.client
import json

from support.fairlead import Fairlead, run_fairlead
from support.process import run
from support.waiting import PATIENCE, wait_until

ADMIN = ("--admin", "127.0.0.1:0")


def fetch(program: Fairlead, target: str, method: str = "GET", **headers) -> tuple[int, str]:
    """Underscores in the names of `headers` stand for dashes."""
    with contextlib.closing(http.client.HTTPConnection(*program.admin.address, timeout=PATIENCE)) as connection:
        connection.request(method, target, headers={name.replace("_", "-"): value for name, value in headers.items()})
        response = connection.getresponse()
        return response.status, response.read().decode()


def api(program: Fairlead, target: str) -> dict:
    status, body = fetch(program, f"/api/{target}")
    assert status == 200, body
    return json.loads(body)


def metrics(program: Fairlead) -> dict[str, float]:
    """By series, such as `open_streams{kind="grpc"}`."""
    status, text = fetch(program, "/metrics")
    assert status == 200, text
    samples = [line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#")]
    assert all(series.startswith("fairlead_") for series, _ in samples)
    assert len({series for series, _ in samples}) == len(samples)
    return {series.removeprefix("fairlead_"): float(value) for series, value in samples}


def wait_for_metric(program: Fairlead, series: str, value: float) -> None:
    wait_until(lambda: metrics(program).get(series) == value, f"{series} to be {value}")


def assert_promtool_accepts(program: Fairlead) -> None:
    result = run(["promtool", "check", "metrics"], input=fetch(program, "/metrics")[1], text=True)
    assert (result.returncode, result.stdout + result.stderr) == (0, "")


def streams_command(program: Fairlead, *arguments: object, **options):
    return run_fairlead("streams", *arguments, "--admin", program.admin.authority, **options)


def open_streams(program: Fairlead, *flags: object) -> list[dict]:
    result = streams_command(program, "--json", *flags)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["rows"]


def close_stream(program: Fairlead, stream: dict) -> None:
    result = streams_command(program, "close", stream["id"])
    assert (result.returncode, result.stdout) == (0, f"closed {stream['id']}\n"), result.stderr
