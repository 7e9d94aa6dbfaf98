"""What wrong passwords do to other requests."""

import time
from dataclasses import replace

from bench.features.access import APR1, BCRYPT, wrong_password
from bench.features.cell import scratch, started_load, started_server, warmed
from bench.features.setup import Catalogue, Setup, ingress, nginx_server, service, upstream
from bench.measure import Settings
from bench.sandbox import Sandbox

ROWS = Catalogue()
OTHER_PORT = 8085
OTHER = Setup([], load={"hosts": "other", "paced": []})
WINDOWS = 15
SETTLE_SECONDS = 0.2  # The kernel is still clearing the last network away.


def beside_another_host(setup: Setup) -> Setup:
    other = [ingress({}, {"/": "other"}, "other", "other"), *service("other", OTHER_PORT)]
    server = upstream("other", OTHER_PORT) + nginx_server("proxy_pass http://other;", host="other")
    return replace(setup, objects=setup.objects + other, nginx=setup.nginx.replace("server {", server + "server {", 1))


@ROWS.row("Wrong passwords without a pause, for `$apr1$`")
def guess_apr1() -> Setup:
    return beside_another_host(wrong_password(APR1))


@ROWS.row("The same for bcrypt of cost {}", *BCRYPT)
def guess_bcrypt(cost: int) -> Setup:
    return beside_another_host(wrong_password(BCRYPT[cost]))


def measure(box: Sandbox, setup: Setup, program: str, settings: Settings) -> tuple[float, float]:
    """The p99 of another host's requests in µs, alone and beside the guesses."""
    settings = replace(settings, seconds=WINDOWS * settings.seconds)
    with (
        scratch(box) as folder,
        started_load(box, setup, settings.patience) as guessing,
        started_load(box, OTHER, settings.patience, f"--backend-port {OTHER_PORT}") as other,
        started_server(box, setup, program, folder, settings) as leader,
    ):
        other.ask("open 1")
        time.sleep(SETTLE_SECONDS)
        other.tell("begin")
        time.sleep(settings.seconds)
        alone = other.ask("roll")["p99_us"]
        cell = warmed(setup, guessing, [leader], settings)
        with cell.resumed():
            other.tell("begin")
            time.sleep(settings.seconds)
            beside = other.ask("roll")["p99_us"]
        return alone, beside
