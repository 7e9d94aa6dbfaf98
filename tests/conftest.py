"""Fixtures for every suite that runs the real program."""

import contextlib
import os

import pytest

from support.certificates import Authority, KeyPair
from support.fairlead import Fairlead, Gateway
from tests.lab.control import running_lab, why_unavailable

ANY_PORT = "127.0.0.1:0"


@pytest.fixture(scope="session")
def ca(tmp_path_factory) -> Authority:
    return Authority(tmp_path_factory.mktemp("pki"))


@pytest.fixture(scope="session")
def certificate(ca) -> KeyPair:
    """For localhost, 127.0.0.1 and ::1."""
    return ca.issue()


@pytest.fixture(scope="session")
def listen_flags(certificate) -> list[str]:
    """One plain and one TLS listener, on free loopback ports."""
    return ["--listen", ANY_PORT, "--listen-tls", ANY_PORT, *certificate.flags]


@pytest.fixture(scope="session")
def echo(tmp_path_factory, listen_flags):
    """A shared `fairlead echo`, at `echo.plain` and `echo.tls`."""
    with Fairlead(["echo", *listen_flags], tmp_path_factory.mktemp("echo")) as backend:
        yield backend


@pytest.fixture(scope="session")
def lab():
    """The one lab cluster. The tests that use it run in turn, in one process."""
    if reason := why_unavailable():
        pytest.skip(reason)
    with running_lab() as lab:
        yield lab


@pytest.fixture
def cleanup():
    """Whatever a test enters here is left when the test ends, last in first out."""
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def start_gateway(cleanup, tmp_path):
    """Starts `fairlead serve` with exactly the given flags."""
    return lambda *flags, **options: cleanup.enter_context(Gateway(flags, tmp_path, **options))


@pytest.fixture
def serve(start_gateway, listen_flags, ca):
    """Starts a gateway that has a plain and a TLS listener and trusts the test CA: `serve("--to", url)`."""
    return lambda *flags, **options: start_gateway(*listen_flags, "--backend-ca", ca.cert, *flags, **options)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "lab" in item.fixturenames:
            for mark in (pytest.mark.cluster, pytest.mark.xdist_group("cluster"), pytest.mark.timeout(300)):
                item.add_marker(mark)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    _forbid_skip_in_ci((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    _forbid_skip_in_ci((yield).get_result())


def _forbid_skip_in_ci(report) -> None:
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"nothing may be skipped in CI: {report.longrepr}"
