"""The programs under test, each in its namespace: the gateway, `fairlead forward`, and the backends that get killed."""

import contextlib
import shutil
import signal
import subprocess
from pathlib import Path

from soak import kinds
from soak.clients import Clients
from soak.network import GATEWAY, TUNNEL_GATEWAY, Network, backend_address
from soak.routes import PORTS, TCP_PORT, Routes, service_of
from soak.verdict import Offence, Verdict
from support import admin
from support.certificates import Authority, KeyPair
from support.fairlead import Fairlead, Gateway, assert_no_sanitizer_report
from support.process import Process
from tests.lab.control import Lab
from tunnel.laptop import Laptop

WORKERS = 4
TOKEN = "soak-token"
# The peers are one Python thread on a machine that may be busy, so they get longer than the defaults allow.
PATIENT = ("--connect-timeout=60s", "--head-timeout=60s")


def judge_reports(name: str, program: Process, verdict: Verdict) -> None:
    try:
        assert_no_sanitizer_report(program.stderr)
    except AssertionError as error:
        verdict.fail(Offence.EXIT, f"in {name}, {error}")


def judge_exit(name: str, program: Process, verdict: Verdict) -> None:
    """With no stream open, one signal is enough."""
    if not program.running:
        verdict.fail(Offence.EXIT, f"{name} ended by itself, with status {program.wait()}")
    else:
        program.send_signal(signal.SIGTERM)
        try:
            if status := program.wait(verdict.patience):
                verdict.fail(Offence.EXIT, f"{name} exited with status {status}")
        except subprocess.TimeoutExpired:
            verdict.fail(Offence.EXIT, f"{name} did not exit")
    judge_reports(name, program, verdict)


class Rig:
    def __init__(self, lab: Lab, directory: Path, cleanup: contextlib.ExitStack) -> None:
        self._directory, self._cleanup = directory, cleanup
        self.ca = Authority(directory)
        self.network = Network(lab, cleanup)
        self.routes = Routes(lab, self.ca, cleanup)
        self._default_pair = KeyPair(directory / "tls.crt", directory / "tls.key")
        self.renew_default_certificate()
        self.mortals: dict[str, Fairlead] = {}
        self.all_mortals: list[Fairlead] = []
        for host in kinds.MORTAL:
            self.start_mortal(host, backend_address(0))
        self.gateway = self._start_gateway()
        self.forward = self._start_forward()
        forwarded = int(self.forward.wait_for_output(r"^Forwarding 127.0.0.1:(\d+) ")[1])
        own_ports = {kinds.TCP_ROUTE: (GATEWAY, TCP_PORT), kinds.TUNNEL: ("127.0.0.1", forwarded)}
        self.clients = Clients((GATEWAY, 80), (GATEWAY, 443), own_ports, self.ca)

    def _start_gateway(self) -> Gateway:
        (tokens := self._directory / "tokens.csv").write_text(f"{TOKEN},{kinds.USER},1\n")
        flags = [
            *("--listen=0.0.0.0:80", "--listen-tls=0.0.0.0:443", *admin.ADMIN, f"--workers={WORKERS}", *PATIENT),
            *(f"--target=app={backend_address(0)}:{PORTS['tcp']}", f"--token-file={tokens}", "--resume-timeout=80s"),
            *self._default_pair.flags,
            *self.routes.flags(self._directory),
        ]
        with self.network.gateway.entered():
            gateway = Gateway(flags, self._directory)
        self._cleanup.callback(gateway.kill)
        return gateway

    def _start_forward(self) -> Process:
        # The laptop's own clean-up would raise at a sanitizer's report, which is for the verdict to tell.
        laptop = Laptop(self._directory / "home", contextlib.ExitStack())
        with self.network.clients.entered():
            laptop.login(f"https://{TUNNEL_GATEWAY}", TOKEN, "--ca", self.ca.cert)
            return self._cleanup.enter_context(laptop.start("forward", "app", f"0:{PORTS['tcp']}"))

    def start_mortal(self, host: str, address: str) -> None:
        listen = f"--listen={address}:{PORTS[service_of(host)]}"
        with self.network.backends.entered():
            self.mortals[host] = Fairlead(["echo", listen, "--workers=1", PATIENT[1]], self._directory)
        self._cleanup.callback(self.mortals[host].kill)
        self.all_mortals.append(self.mortals[host])

    def renew_default_certificate(self) -> KeyPair:
        pair = self.ca.issue("*.soak.test", TUNNEL_GATEWAY)
        for new, in_use in zip(pair, self._default_pair, strict=True):
            shutil.copy(new, in_use)
        return pair

    def ask_admin(self, target: str, method: str = "GET") -> tuple[int, str]:
        with self.network.gateway.entered():
            return admin.fetch(self.gateway, target, method)

    def metric(self, prefix: str) -> float:
        """The sum of the series that start so."""
        with self.network.gateway.entered():
            return sum(value for series, value in admin.metrics(self.gateway).items() if series.startswith(prefix))
