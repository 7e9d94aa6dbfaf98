"""The gateways of the wire and Ingress suites, with an admin port."""

import pytest

from ingress.conftest import connect_tls, other, site, tcp_port  # noqa: F401
from support.admin import ADMIN
from wire.conftest import (  # noqa: F401
    backend,
    backend_protocol,
    client,
    client_protocol,
    connect,
    dial,
    flags,
    gateway,
    refusing_port,
    start_backend,
)

TOKEN = "0123456789abcdef-token"


@pytest.fixture
def serve(serve):
    return lambda *more, **options: serve(*ADMIN, *more, **options)


@pytest.fixture
def token_file(tmp_path):
    (tmp_path / "token").write_text(f"{TOKEN}\n")
    return tmp_path / "token"
