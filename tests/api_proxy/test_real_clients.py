"""Ansible, the Python client and kubectl, through a warm cache."""

import base64
import json
import os
import socket
import sys
from pathlib import Path

import pytest

from api_proxy.steps import config_map, reference_to
from cluster.clients import SPDY_ONLY, Kubectl
from support.fairlead import run_fairlead
from support.process import run
from support.waiting import PATIENCE, wait_until

PODS = "/api/v1/namespaces/default/pods"


@pytest.fixture
def owner(direct, maps):
    return direct.must("POST", maps, config_map("owner"))


@pytest.fixture
def warm(start_proxy, maps):
    program = start_proxy()
    for path in (maps, f"{PODS}/shell"):
        program.caller.cached(path)
    return program


@pytest.fixture
def kubeconfig(warm, direct, owner, maps, tmp_path):
    (tmp_path / "owner.yaml").write_bytes(direct.get(f"{maps}/owner", {"Accept": "application/yaml"}).body)
    printed = run_fairlead("api-proxy", "kubeconfig", "--owner", tmp_path / "owner.yaml", "--port", warm.plain.port)
    assert printed.returncode == 0, printed.stderr
    (tmp_path / "owned.kubeconfig").write_text(printed.stdout)
    return tmp_path / "owned.kubeconfig"


def assert_owned_and_collected(direct, owner, maps, *names):
    for name in names:
        assert direct.must("GET", f"{maps}/{name}")["metadata"]["ownerReferences"] == [reference_to(owner)]
    direct.must("DELETE", f"{maps}/owner")
    wait_until(lambda: all(direct.get(f"{maps}/{name}").status == 404 for name in names), "the garbage collector")


def test_ansible_with_the_operators_kubeconfig(warm, direct, owner, namespace, maps, tmp_path):
    pytest.importorskip("ansible")
    name = base64.urlsafe_b64encode(json.dumps(reference_to(owner) | {"Namespace": namespace}).encode()).decode()
    cluster = {"server": f"http://{name}@localhost:{warm.plain.port}", "insecure-skip-tls-verify": True}
    config = {
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "proxy-server", "user": "admin/proxy-server"}}],
        "clusters": [{"name": "proxy-server", "cluster": cluster}],
        "users": [{"name": "admin/proxy-server", "user": {"username": name, "password": "unused"}}],
    }
    (tmp_path / "kubeconfig").write_text(json.dumps(config))
    (tmp_path / "sent").write_text(namespace)
    variables = {"ansible_python_interpreter": sys.executable, "space": namespace, "folder": str(tmp_path)}
    environment = {"K8S_AUTH_KUBECONFIG": tmp_path / "kubeconfig", "HOME": tmp_path, "TMPDIR": tmp_path}
    playbook = Path(__file__).with_name("playbook.yaml")
    command = [Path(sys.executable).with_name("ansible-playbook"), "-i", "localhost,", "-e", json.dumps(variables)]
    result = run([*command, playbook], env=environment | {"LC_ALL": "C.UTF-8"}, timeout=240, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert_owned_and_collected(direct, owner, maps, "created")


def test_python_client(kubeconfig, direct, owner, namespace, maps, tmp_path):
    kubernetes = pytest.importorskip("kubernetes")
    with kubernetes.config.new_client_from_config(str(kubeconfig)) as client:
        core = kubernetes.client.CoreV1Api(client)
        assert core.read_namespaced_pod_with_http_info("shell", "default")[2]["X-Cache"] == "HIT"
        # Ansible's modules read through this one.
        dynamic = kubernetes.dynamic.DynamicClient(client, cache_file=str(tmp_path / "discovery"))
        selectors = {"label_selector": "a in (b)", "field_selector": ""}
        assert dynamic.request("get", maps, serialize=False, **selectors).headers["X-Cache"] == "HIT"
        core.create_namespaced_config_map(namespace, config_map("made", labels={"a": "b"}))
        assert len(core.list_namespaced_config_map(namespace, label_selector="a in (b)").items) == 1
        execute = core.connect_get_namespaced_pod_exec
        assert kubernetes.stream.stream(execute, "shell", "default", command=["echo", "hi"], stdout=True) == "hi\n"
    assert_owned_and_collected(direct, owner, maps, "made")


def test_kubectl_creates_from_protobuf_and_applies(lab, kubeconfig, cleanup, direct, owner, namespace, maps):
    kubectl = Kubectl(lab.kubectl, kubeconfig, cleanup)
    log = kubectl.run("create", "configmap", "typed", "--from-literal=a=b", "-v=8").stderr
    assert b"Content-Type: application/vnd.kubernetes.protobuf" in log
    for _ in range(2):
        kubectl.run("apply", "--server-side", "-f", "-", input=json.dumps(config_map("applied")).encode())
    kubectl.run("create", "namespace", f"{namespace}-child")
    annotations = direct.must("GET", f"/api/v1/namespaces/{namespace}-child")["metadata"]["annotations"]
    assert annotations["operator-sdk/primary-resource"] == f"{namespace}/owner"
    assert annotations["operator-sdk/primary-resource-type"] == "ConfigMap"
    assert_owned_and_collected(direct, owner, maps, "typed", "applied")


@pytest.mark.parametrize("transport", ["websocket", "spdy"])
def test_kubectl_exec_and_port_forward(lab, kubeconfig, cleanup, transport):
    kubectl, port = Kubectl(lab.kubectl, kubeconfig, cleanup), 7100 + (transport == "spdy")
    kubectl.environment |= SPDY_ONLY if transport == "spdy" else {}
    method = "POST" if transport == "spdy" else "GET"

    def upgrades(log: str):
        return [line.split('verb="')[1].split('"')[0] for line in log.splitlines() if "101 Switching" in line]

    data, script = os.urandom(1 << 20), f"nc -l -p {port} -e cat </dev/null >/dev/null 2>&1 & cat; exit 42"
    result = kubectl.run(
        "exec", "-v=6", "-n", "default", "-i", "shell", "--", "sh", "-c", script, input=data, status=42
    )
    assert result.stdout == data
    assert upgrades(result.stderr.decode()) == [method]

    forward = kubectl.start("port-forward", "-v=6", "-n", "default", "--address=127.0.0.1", "shell", f":{port}")
    local = int(forward.wait_for_output(r"Forwarding from 127.0.0.1:(\d+) ")[1])
    with socket.create_connection(("127.0.0.1", local), PATIENCE) as connection:
        connection.sendall(b"ping")
        assert connection.recv(4) == b"ping"
    assert upgrades(forward.stderr) == [method]
