import json
import ssl

import pytest

from kube.api_server import ApiServer
from kube.steps import service


@pytest.fixture
def api(ca):
    tls = ca.issue("127.0.0.1", "api.test").server_context()
    tls.load_verify_locations(ca.cert)
    tls.verify_mode = ssl.CERT_OPTIONAL
    with ApiServer(tls) as server:
        server.put("services", service())
        yield server


@pytest.fixture
def kubeconfig(api, ca, tmp_path):
    """Writes one for `api`, and returns the flags that use it. `cluster` overrides fields."""

    def write(user=None, cluster=None) -> list:
        defaults = {"server": f"https://127.0.0.1:{api.port}", "certificate-authority": str(ca.cert)}
        config = {
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "fake", "user": "me"}}],
            "clusters": [{"name": "fake", "cluster": defaults | (cluster or {})}],
            "users": [{"name": "me", "user": user or {"token": "s3cret"}}],
        }
        (tmp_path / "kubeconfig").write_text(json.dumps(config))
        return ["--cluster", "--kubeconfig", tmp_path / "kubeconfig"]

    return write


@pytest.fixture
def follow(start_gateway, kubeconfig):
    """Starts a gateway on `api`."""

    def start(*flags, user=None, cluster=None, **options):
        return start_gateway("--listen", "127.0.0.1:0", "--workers", 1, *kubeconfig(user, cluster), *flags, **options)

    return start
