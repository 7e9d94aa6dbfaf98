"""The chart's optional parts work with the rights that it gives them, in one namespace alone."""

import contextlib
import json
import socket

import pytest

from cluster.steps import get, tls_secret
from ship.tools import echo_backend, is_ready
from support import ssh
from support.fairlead import Endpoint
from support.process import run
from support.waiting import wait_until
from tests.lab import gateway_api, objects
from tests.lab.sshd import sshd_pod, sshd_secret
from tunnel.laptop import Laptop

pytestmark = pytest.mark.ship


def wait_for_echo(address: str, port: int, host: str) -> None:
    def answers():
        with contextlib.suppress(OSError):
            return get(Endpoint("http", address, port), host).status == 200

    wait_until(answers, f"{host} on port {port}")


def greets_as_ssh(address: str) -> bool:
    with contextlib.suppress(OSError), socket.create_connection((address, 22), 2) as probe:
        return probe.recv(4) == b"SSH-"
    return False


def test_every_feature_at_once(lab, api, release, new_namespace, create, ca, cleanup, tmp_path):
    apps, key = new_namespace("privileged"), ssh.generate_key(tmp_path / "key")
    if not gateway_api.served_kinds(api):
        gateway_api.install_crds(lab, api)
    sshd = sshd_pod(apps, "train", {"fairlead.dev/jump": "true"})
    edge = gateway_api.gateway(gateway_api.listener("HTTP", 81), namespace=apps)
    edge["spec"]["gatewayClassName"] = release.namespace
    create(sshd_secret(apps, key.private.read_text(), key.line), sshd, *echo_backend(apps))
    create(edge, gateway_api.route(gateway_api.rule(gateway_api.to("echo")), namespace=apps))
    create(objects.ingress(apps, "echo", "ingress.test", {"/": "echo"}, ingressClassName=release.namespace))
    create(objects.make("Secret", release.namespace, "jump-keys", stringData={"user": key.line}))
    create(objects.make("Secret", release.namespace, "users", stringData={"tokens.csv": "dans-token,dan,1\n"}))
    create(tls_secret(release.namespace, "gateway", ca.issue("ingress.test")))
    lab.admin("create", "rolebinding", "dan", "-n", apps, "--clusterrole=edit", "--user=dan")
    values = {
        "replicas": 1,
        "shutdown": {"delaySeconds": 0},
        "watchNamespaces": [apps],
        "defaultCertificate": "gateway",
        "config": {"use-forwarded-headers": False},
        "tcp": {"5432": f"{apps}/echo:80"},
        "service": {"extraPorts": [{"name": "listener", "port": 81}]},
        "gatewayApi": {"enabled": True, "className": release.namespace},
        "tunnels": {"enabled": True, "tokenSecret": "users"},
        "jump": {"enabled": True, "namespace": apps},
    }
    release.apply(values)
    address = release.address()
    for port, host in {80: "ingress.test", 81: "route.test", 5432: "tcp.test"}.items():
        wait_for_echo(address, port, host)
    wait_until(lambda: "Programmed" in json.dumps(api.get(edge).get("status")), "the Gateway's status")

    wait_until(lambda: is_ready(api.get(sshd)), "sshd", 90)
    jump = release.address("fairlead-jump")
    wait_until(lambda: greets_as_ssh(jump), "the jump host's Service")  # kube-proxy lags behind the pod's readiness
    laptop = Laptop(tmp_path / "laptop", cleanup)
    laptop.login(f"http://{address}", "dans-token")
    options = laptop.install_ssh(key)
    for way in ([f"root@train.{apps}.fairlead"], ["-J", jump, "root@train"]):
        result = run(["ssh", "-v", *options, *way, "hostname"], env=laptop.environment, text=True)
        assert result.stdout == "train\n", f"{way}\n{result.stderr}\n{lab.admin('logs', '-n', apps, 'train')}"

    assert "KIND" in lab.admin("exec", "-n", release.namespace, "deployment/fairlead-jump", "--", "fairlead", "streams")
    assert '"via":"direct"' in lab.admin("logs", "-n", release.namespace, "deployment/fairlead")
    assert "forbidden" not in lab.admin("logs", "-n", release.namespace, "deployment/fairlead")
    host_key = release.get("Secret", "fairlead-jump-host-key")["data"]
    release.apply(values)
    assert release.get("Secret", "fairlead-jump-host-key")["data"] == host_key
