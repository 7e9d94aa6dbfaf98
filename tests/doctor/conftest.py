import pytest

from doctor import peers


@pytest.fixture
def start_peer(cleanup, tmp_path, echo, ca, certificate):
    """Starts another proxy, and gives its host and port."""

    def start_peer(setup, **more):
        values = {"echo": echo.plain.authority, "tls_echo": echo.tls.authority, "ca": ca.cert, **certificate._asdict()}
        return cleanup.enter_context(peers.running(setup, tmp_path, **values, **more))

    return start_peer
