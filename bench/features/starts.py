"""The time that `fairlead check` takes, and the time from starting `serve` to its first right answer."""

import socket
import ssl
import subprocess
import time
from contextlib import closing
from http.client import HTTPConnection

from bench.configs import BACKEND_PORT, PROXY_PORT
from bench.features import annotations, connections, routes
from bench.features.cell import scratch, started_load
from bench.features.setup import (
    HOST,
    PATH,
    Catalogue,
    Setup,
    ingress,
    nginx_server,
    nginx_servers,
    service,
    site_names,
    upstream,
)
from bench.measure import STDERR, MeasurementError, Settings, explained, furnish
from bench.sandbox import Sandbox, running

ROWS = Catalogue()
POLL_SECONDS = 0.0005


@ROWS.row("One Ingress")
def start_one() -> Setup:
    return annotations.plain()


@ROWS.row("{} annotated Ingresses, each with a host and a Service", 500, 5000)
def start_ingresses(size: int) -> Setup:
    names = site_names(size)
    written = {"proxy-body-size": "8m", "proxy-read-timeout": 600, "allowlist-source-range": "127.0.0.0/8"}
    rules = "client_max_body_size 8m; proxy_read_timeout 600; allow 127.0.0.0/8; deny all;"
    servers = (
        upstream(name, BACKEND_PORT, kept=32) + nginx_server(f"{rules} proxy_pass http://{name};", host=name)
        for name in names
    )
    return Setup(
        [item for name in names for item in (ingress(written, {"/": name}, name, name), *service(name))],
        nginx_servers("".join(servers)),
        {"hosts": names[-1:]},
    )


@ROWS.row("{} Ingresses with a pattern each, on one host", 200, 2000)
def start_patterns(size: int) -> Setup:
    patterns = {name: f"/{name}(/|$)(.*)" for name in site_names(size)}
    each_one = [ingress({"rewrite-target": "/$2"}, {pattern: "main"}, name) for name, pattern in patterns.items()]
    locations = "".join(
        f'location ~* "^{pattern}" {{ rewrite "(?i){pattern}" /$2 break; proxy_pass http://main; }}'
        for pattern in patterns.values()
    )
    config = nginx_servers(nginx_server("return 404;", locations))
    return Setup([*each_one, *service("main")], config, {"target": f"/{max(patterns)}{PATH}"})


@ROWS.row("{} HTTPRoutes with a header match each, on one host", 200, 2000)
def start_routes(size: int) -> Setup:
    return Setup(routes.header_match(size).objects, load={"client-sends": f"Tenant: t{size - 1}"})


@ROWS.row("{} hosts with a certificate each", 100, 1000)
def start_certificates(size: int) -> Setup:
    return connections.secure_sites(site_names(size))


def ask(setup: Setup, context: ssl.SSLContext, patience: float) -> int:
    hosts, sent = setup.load.get("hosts", [HOST]), str(setup.load.get("client-sends", "Accept: */*"))
    assert isinstance(hosts, list)
    with closing(HTTPConnection(hosts[-1])) as client:
        client.sock = socket.create_connection(("127.0.0.1", PROXY_PORT), patience)
        if "tls" in setup.load:
            client.sock = context.wrap_socket(client.sock, server_hostname=hosts[-1])
        client.request("GET", str(setup.load.get("target", PATH)), headers=dict([sent.split(": ")]))
        return client.getresponse().status


def wait_for_answer(setup: Setup, process: subprocess.Popen[bytes], context: ssl.SSLContext, patience: float) -> None:
    deadline = time.monotonic() + patience
    while process.poll() is None and time.monotonic() < deadline:
        try:
            if (status := ask(setup, context, patience)) != 200:
                raise MeasurementError(f"the first answer was {status}")
            return
        except ConnectionRefusedError:
            time.sleep(POLL_SECONDS)
    raise MeasurementError("no answer came")


def measure(box: Sandbox, setup: Setup, program: str, settings: Settings) -> tuple[float, float]:
    """Milliseconds for the check, and until the first answer."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    # conda-forge's `nginx` is a shell script, which would add to its time.
    path = box.programs[program].parent.parent / "sbin/nginx" if program == "nginx" else box.programs[program]
    with (
        scratch(box) as folder,
        explained(folder),
        started_load(box, setup, settings.patience),
        (folder / STDERR).open("w") as stderr,
    ):
        launch = setup.launch(program, folder)
        furnish(box, folder, launch)
        options = {"cwd": folder, "env": {}, "stdout": stderr, "stderr": stderr, **box.unprivileged}
        pinned = ["taskset", "-c", str(box.proxy_core), str(path)]
        check = ["-t", *launch.arguments] if program == "nginx" else ["check", "-f", launch.config_name]
        began = time.perf_counter()
        if subprocess.run(pinned + check, **options).returncode != 0:
            raise MeasurementError("the check failed")
        checked = time.perf_counter()
        with running(pinned + launch.arguments, **options) as process:
            wait_for_answer(setup, process, context, settings.patience)
            return (checked - began) * 1000, (time.perf_counter() - checked) * 1000
