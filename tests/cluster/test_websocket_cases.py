"""cases/sky-api.yaml and cases/ssh-redirect.yaml, with Python's `websockets`."""

import base64
import hashlib
from contextlib import closing

import pytest

from cluster.clients import STANDARD_PORTS, program, resolving
from cluster.steps import applied_case, ask, connect, get, tls_secret
from support.fairlead import run_fairlead
from support.process import run
from tests.lab import objects

SSH_PROXY = "/kubernetes-pod-ssh-proxy?cluster_name=x"


@pytest.fixture
def dial(ca, tmp_path):
    def dial(url):
        command = [*resolving(tmp_path, "sky.test"), *program("websocket_lines"), url]
        return run(command, env={"SSL_CERT_FILE": str(ca.cert)}, input="SSH-2.0\n", text=True)

    return dial


@pytest.fixture
def sky_api(lab, namespace, create, echo_service, cleanup):
    digest = base64.b64encode(hashlib.sha1(b"password").digest()).decode()
    create(objects.make("Secret", namespace, "sky-users", stringData={"auth": f"user:{{SHA}}{digest}\n"}))
    # What a cluster that ran ingress-nginx still has.
    create(objects.ingress_class("nginx", "k8s.io/ingress-nginx"))
    echo_service(namespace, "sky-api")
    cleanup.enter_context(applied_case(lab, "sky-api", namespace))


def test_sky_api(sky_api, serve_cluster, cluster_flags, certificate, ca, dial):
    gateway = serve_cluster("--ingress-class", "nginx", *certificate.flags)
    place = f"{gateway.tls.authority}/sky{SSH_PROXY}"
    session = dial(f"wss://user:password@{place}")
    assert session.stdout == "SSH-2.0\n", session.stderr
    gateway.access_line(kind="websocket", status=101)
    for credentials in ("", "user:wrong@"):
        assert "HTTP 401" in dial(f"wss://{credentials}{place}").stderr

    with closing(connect(gateway.tls, "localhost", ca)) as connection:
        authorization = {"Authorization": f"Basic {base64.b64encode(b'user:password').decode()}"}
        assert ask(connection, f"/sky{SSH_PROXY}", authorization).json()["target"] == SSH_PROXY

    report = run_fairlead("check", *cluster_flags(), "--ingress-class", "nginx")
    assert report.returncode == 0, report.stdout + report.stderr
    assert "server-snippets" in report.stdout


def test_ssh_redirect(lab, namespace, create, echo_service, cleanup, serve_cluster, ca, dial):
    create(tls_secret(namespace, "sky-cert", ca.issue("sky.test")))
    echo_service(namespace, "sky-api")
    cleanup.enter_context(applied_case(lab, "ssh-redirect", namespace))
    gateway = serve_cluster(ports=STANDARD_PORTS)

    session = dial(f"ws://sky.test{SSH_PROXY}")
    assert session.stdout == "SSH-2.0\n", session.stderr
    gateway.access_line(kind="websocket", tls=False, status=308)
    gateway.access_line(kind="websocket", tls=True, status=101)

    reply = get(gateway.plain, "sky.test", SSH_PROXY)
    assert (reply.status, reply.headers["Location"]) == (308, f"https://sky.test{SSH_PROXY}")
