"""Requests through `fairlead forward` and the gateway, to a fixed target. The CPU is that of both."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from bench.configs import BACKEND, BACKEND_PORT, CERTIFICATE, KEY, PROXY
from bench.features.cell import Cell, scratch, started_load, started_server, warmed
from bench.features.setup import LISTEN_TLS, Catalogue, Flags, Setup
from bench.measure import MeasurementError, Settings
from bench.sandbox import Sandbox, running

ROWS = Catalogue()
TOKEN = "a-token-for-this-benchmark-alone"
LOCAL_PORT = 8086


def forwarded(connections: int, load: Flags) -> Setup:
    flags = f"{LISTEN_TLS} --cert {CERTIFICATE} --key {KEY} --target main={BACKEND} --token-file tokens"
    return Setup([], "", {"port": LOCAL_PORT, **load}, flags, {"tokens": f"{TOKEN},ada,1\n"}, connections)


@ROWS.row("`fairlead forward` and the gateway together, {} connections", 20, 200)
def forward(size: int) -> Setup:
    return forwarded(size, {})


@ROWS.row("The same, with a connection for each request, {} at once", 4, 40)
def forward_connect(size: int) -> Setup:
    return forwarded(size, {"reconnect": []})


@contextmanager
def started_cell(box: Sandbox, setup: Setup, program: str, settings: Settings) -> Iterator[Cell]:
    login = {
        "FAIRLEAD_SERVER": f"https://{PROXY}",
        "FAIRLEAD_TOKEN": TOKEN,
        "FAIRLEAD_CA": str(box.folder / CERTIFICATE),
    }
    command = [str(box.programs[program]), "forward", "main", f"{LOCAL_PORT}:{BACKEND_PORT}"]
    with (
        scratch(box) as folder,
        started_load(box, setup, settings.patience) as load,
        started_server(box, setup, program, folder, settings) as gateway,
        running(
            command, env=login | {"HOME": str(folder)}, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as client,
    ):
        if not (client.stdout and client.stdout.readline()):
            raise MeasurementError("forward did not listen")
        yield warmed(setup, load, [gateway, client.pid], settings)
