"""cases/ray-plaintext.yaml and cases/ray-tls.yaml, with Ray's own client and a head node on the lab's node."""

import re

import pytest

from cluster.clients import STANDARD_PORTS, program, resolving
from cluster.steps import applied_case, get, tls_secret
from support.fairlead import run_fairlead
from support.process import run
from support.ray_head import CLIENT_PORT, OWN_PROCESSES, ray_environment, running_head
from tests.lab import objects
from tests.lab.control import NODE_ADDRESS

pytestmark = pytest.mark.ray

PORTS = {"client": CLIENT_PORT, "dashboard": 8265}
DATA_PATH = "/ray.rpc.RayletDataStreamer/Datapath"


@pytest.fixture(scope="module")
def head(lab, tmp_path_factory):
    flags = [f"--node-ip-address={NODE_ADDRESS}", "--include-dashboard=true", f"--dashboard-host={NODE_ADDRESS}"]
    with lab.network(), running_head(["unshare", *OWN_PROCESSES], tmp_path_factory.mktemp("ray"), *flags):
        yield


@pytest.fixture(autouse=True)
def ray_head_service(head, namespace, create):
    create(
        objects.headless_service(namespace, "ray-head", **PORTS),
        objects.endpoint_slice(namespace, "ray-head", [NODE_ADDRESS], **PORTS),
    )


@pytest.fixture
def client(tmp_path):
    def client(name, *arguments):
        command = [*resolving(tmp_path, "client.ray.test", "secure.ray.test"), *program(name), *arguments]
        return run(command, env=ray_environment(tmp_path), text=True, timeout=120)

    return client


@pytest.fixture
def plaintext_gateway(lab, namespace, cleanup, serve_cluster):
    cleanup.enter_context(applied_case(lab, "ray-plaintext", namespace))
    return serve_cluster(ports=STANDARD_PORTS)


@pytest.mark.parametrize("url", ["ray://client.ray.test:80", "ray://client.ray.test"], ids=["plain_port", "tls_port"])
def test_plaintext_client(plaintext_gateway, client, namespace, url):
    result = client("ray_task", url)
    assert "product 42" in result.stdout, result.stderr + plaintext_gateway.stdout
    plaintext_gateway.access_line(kind="grpc", tls=False, path=DATA_PATH, route=f"{namespace}/ray-client /")


def test_dashboard_on_the_same_port(plaintext_gateway):
    page = get(plaintext_gateway.plain, "dashboard.ray.test")
    assert b"<title>Ray Dashboard</title>" in page.body
    script = re.search(r'src="\.?(/static/js/[^"]+)"', page.body.decode())[1]
    assert get(plaintext_gateway.plain, "dashboard.ray.test", script).status == 200
    assert "ray_version" in get(plaintext_gateway.plain, "dashboard.ray.test", "/api/version").json()


def test_tls_client(lab, namespace, create, cleanup, serve_cluster, cluster_flags, client, ca):
    create(tls_secret(namespace, "ray-cert", ca.issue("secure.ray.test")))
    cleanup.enter_context(applied_case(lab, "ray-tls", namespace))
    gateway = serve_cluster("--ingress-class", "nginx", ports=STANDARD_PORTS)

    result = client("ray_task", "ray://secure.ray.test", ca.cert)
    assert "product 42" in result.stdout, result.stderr + gateway.stdout
    gateway.access_line(kind="grpc", tls=True, path=DATA_PATH)

    for port in STANDARD_PORTS:
        assert re.search(r"^[A-Z_]+: .*\bTLS\b", client("grpc_lines", f"secure.ray.test:{port}").stderr, re.MULTILINE)

    report = run_fairlead("check", *cluster_flags(), "--ingress-class", "nginx")
    assert report.returncode == 0, report.stdout + report.stderr
    assert "--enable-ssl-passthrough" in report.stdout
