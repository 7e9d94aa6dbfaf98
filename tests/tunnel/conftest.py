import pytest

from tunnel.laptop import Laptop
from tunnel.servers import Link, Nginx, TcpServer, mirror

TOKENS = 'alices-token,alice,1,"scientists,admins"\nalices-other-token,alice,1\nbobs-token,bob,2\n'


@pytest.fixture
def laptop(tmp_path, cleanup):
    return Laptop(tmp_path / "home", cleanup)


@pytest.fixture
def token_file(tmp_path):
    (tmp_path / "tokens.csv").write_text(TOKENS)
    return tmp_path / "tokens.csv"


@pytest.fixture
def target(cleanup):
    """The fixed target `app`, which sends back what it gets until a test gives it another behaviour."""
    return cleanup.enter_context(TcpServer(mirror))


@pytest.fixture
def serve_target(serve, token_file, target):
    return lambda *flags: serve("--target", f"app={target.authority}", "--token-file", token_file, *flags)


@pytest.fixture
def gateway(serve_target):
    return serve_target()


@pytest.fixture
def alice(laptop, gateway, ca):
    """A laptop that has logged in over TLS."""
    laptop.login(gateway.tls.url, "alices-token", "--ca", ca.cert)
    return laptop


@pytest.fixture
def log_in_through_link(laptop, cleanup):
    def log_in_through_link(gateway) -> Link:
        link = cleanup.enter_context(Link(gateway.plain.address))
        laptop.login(link.url, "alices-token")
        return link

    return log_in_through_link


@pytest.fixture
def nginx(tmp_path, certificate, cleanup):
    return lambda tls_server, **more: cleanup.enter_context(Nginx(tmp_path, certificate, tls_server=tls_server, **more))
