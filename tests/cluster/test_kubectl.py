"""kubectl and the Python client against a real cluster, behind `--to` and behind cases/api-server.yaml."""

import contextlib
import io
import json
import os
import pty
import socket
import subprocess
import termios
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from cluster.clients import SPDY_ONLY, Kubectl, write_kubeconfig
from cluster.steps import applied_case, get
from support.waiting import PATIENCE
from tests.lab.control import API_SERVER

MIB = 1 << 20
PODS = "/api/api/v1/namespaces/default/pods"
ECHO_PORT = 7000


@pytest.fixture(scope="module", autouse=True)
def echo_in_shell(lab):
    lab.admin("exec", "shell", "--", "sh", "-c", f"nc -ll -p {ECHO_PORT} -e cat </dev/null >/dev/null 2>&1 &")


@pytest.fixture(scope="module", params=["to", "ingress"])
def route(request, lab):
    with applied_case(lab, "api-server", "default") if request.param == "ingress" else contextlib.nullcontext():
        yield request.param


@pytest.fixture
def gateway(lab, route, start_gateway, serve_cluster, certificate):
    if route == "ingress":
        return serve_cluster("--ingress-class", "traefik", *certificate.flags)
    # The network is ours alone, so the gateway can take its default ports.
    return start_gateway("--to", f"/api={API_SERVER}", "--backend-ca", lab.ca_file, *certificate.flags)


@pytest.fixture
def kubeconfig(gateway, user_token, ca, tmp_path):
    return write_kubeconfig(tmp_path / "user.kubeconfig", f"{gateway.tls.url}/api", ca.cert, user_token)


@pytest.fixture
def kubectl(lab, kubeconfig, cleanup):
    return Kubectl(lab.kubectl, kubeconfig, cleanup)


@pytest.fixture(params=["websocket", "spdy"])
def assert_transport(request, kubectl, gateway):
    """Runs a test over each transport. kubectl falls back silently, so the access log must show what it used."""
    if request.param == "spdy":
        kubectl.environment |= SPDY_ONLY

    def check(subresource):
        path = f"{PODS}/shell/{subresource}"
        gateway.access_line(path=path, status=101)
        gateway.stop()  # so that the log is complete
        assert {(line["kind"], line["status"]) for line in gateway.access_lines(path=path)} == {(request.param, 101)}

    return check


def assert_echoes(connection, size: int) -> None:
    data, received = os.urandom(size), bytearray()
    connection.settimeout(PATIENCE)
    with ThreadPoolExecutor(1) as sender:
        sender.submit(connection.sendall, data)
        while len(received) < size and (piece := connection.recv(MIB)):
            received += piece
    assert received == data


def test_get(kubectl, gateway, route):
    assert json.loads(kubectl.run("get", "pod", "shell", "-o", "json").stdout)["status"]["phase"] == "Running"
    assert b'pods "absent" not found' in kubectl.run("get", "pod", "absent", status=1).stderr
    line = gateway.access_line(path=f"{PODS}/shell", status=200, protocol="HTTP/2")
    assert line["route"] == {"to": "/api", "ingress": "default/api-server /api"}[route]
    assert line["backend_protocol"] == "HTTP/2"


def test_the_gateway_lends_no_credentials(gateway, ca):
    reply = get(gateway.tls, "localhost", "/api/api/v1/services", ca=ca)
    assert reply.status == 403
    assert "system:anonymous" in reply.json()["message"]


def test_watch(kubectl):
    watch = kubectl.start("get", "configmaps", "--watch", "--output-watch-events")
    watch.wait_for_output(r"^ADDED +kube-root-ca.crt")
    kubectl.run("create", "configmap", "watched")
    watch.wait_for_output(r"^ADDED +watched")
    kubectl.run("delete", "configmap", "watched")
    watch.wait_for_output(r"^DELETED +watched")


def test_logs_follow(kubectl, lab):
    logs = kubectl.start("logs", "--follow", "shell")
    for line in (uuid.uuid4().hex, uuid.uuid4().hex):
        lab.admin("exec", "shell", "--", "sh", "-c", f"echo {line} >/proc/1/fd/1")
        logs.wait_for_output(line)
    assert logs.running


def test_exec_passes_stdin_its_end_both_outputs_and_the_exit_code(kubectl, assert_transport):
    data = os.urandom(2 * MIB)
    result = kubectl.run("exec", "-i", "shell", "--", "sh", "-c", "cat; echo ended >&2; exit 42", input=data, status=42)
    assert result.stdout == data
    assert result.stderr.startswith(b"ended\n")
    assert_transport("exec")


def test_exec_with_a_terminal(kubectl, assert_transport, cleanup):
    keyboard, terminal = (cleanup.enter_context(io.FileIO(end, "r+")) for end in pty.openpty())
    termios.tcsetwinsize(terminal, (31, 113))
    script = 'until [ "$(stty size 2>&1)" = "31 113" ]; do sleep 0.1; done; tty; read -r word; echo "got $word"; exit 7'
    shell = kubectl.start("exec", "-it", "shell", "--", "sh", "-c", script, stdin=terminal, stdout=terminal)
    assert keyboard.readline().startswith(b"/dev/pts/")
    keyboard.write(b"hello\r")
    assert [keyboard.readline().strip() for _ in range(2)] == [b"hello", b"got hello"]
    assert shell.wait() == 7
    assert_transport("exec")


def test_attach(kubectl, assert_transport):
    session = kubectl.start("attach", "-i", "shell", stdin=subprocess.PIPE, bufsize=0)
    for number in (6, 7):
        session.popen.stdin.write(f"echo answer $(({number} * 7))\n".encode())
        session.wait_for_output(f"^answer {number * 7}$")
    session.kill()
    assert_transport("attach")


def test_cp_both_ways(kubectl, assert_transport, tmp_path):
    data, remote = os.urandom(8 * MIB), f"shell:/tmp/{uuid.uuid4().hex}"
    (tmp_path / "sent").write_bytes(data)
    kubectl.run("cp", tmp_path / "sent", remote)
    kubectl.run("cp", remote, tmp_path / "returned")
    assert (tmp_path / "returned").read_bytes() == data
    assert_transport("exec")


def test_port_forward(kubectl, assert_transport):
    forward = kubectl.start("port-forward", "--address=127.0.0.1", "shell", f":{ECHO_PORT}")
    address = "127.0.0.1", int(forward.wait_for_output(r"Forwarding from 127.0.0.1:(\d+) ")[1])
    with socket.create_connection(address) as first, socket.create_connection(address) as second:
        for connection, size in ((first, 1), (second, 4 * MIB), (first, 1000)):
            assert_echoes(connection, size)
    forward.kill()
    assert_transport("portforward")


def test_kubectl_prints_the_gateways_own_error(kubectl, gateway):
    result = kubectl.run("get", "--raw", "/outside-the-prefix", "--server", gateway.tls.url, status=1)
    assert gateway.access_line(reason="no_route")["id"] in result.stderr.decode()


@pytest.fixture
def kubernetes():
    return pytest.importorskip("kubernetes")


@pytest.fixture
def core_api(kubeconfig, kubernetes):
    with kubernetes.config.new_client_from_config(str(kubeconfig)) as client:
        yield kubernetes.client.CoreV1Api(client)


def test_python_stream(core_api, kubernetes, gateway):
    command = ["sh", "-c", 'read -r word; echo "out $word"; echo "err $word" >&2; exit 3']
    channels = {"stdin": True, "stdout": True, "stderr": True, "_preload_content": False}
    session = kubernetes.stream.stream(
        core_api.connect_get_namespaced_pod_exec, "shell", "default", command=command, **channels
    )
    session.write_stdin("hello\n")
    session.run_forever(PATIENCE)
    assert (session.read_stdout(), session.read_stderr(), session.returncode) == ("out hello\n", "err hello\n", 3)
    session.sock.shutdown()  # close() leaves the socket open if the server has already said goodbye
    gateway.access_line(path=f"{PODS}/shell/exec", kind="websocket", status=101)


def test_python_portforward(core_api, kubernetes, gateway):
    connect = core_api.connect_get_namespaced_pod_portforward
    forward = kubernetes.stream.portforward(connect, "shell", "default", ports=str(ECHO_PORT))
    connection = forward.socket(ECHO_PORT)
    assert_echoes(connection, MIB)
    connection.close()
    assert forward.error(ECHO_PORT) is None
    gateway.access_line(path=f"{PODS}/shell/portforward", kind="websocket", status=101)
