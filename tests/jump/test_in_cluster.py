"""deploy/jump.yaml on the lab cluster, from its first user to its own removal."""

import base64
import contextlib
import hashlib
import random
import re
import shlex
import shutil
import socket
import subprocess
import uuid

import pytest

from support.fairlead import BINARY, ROOT, libraries_of
from support.process import Process, run
from support.ssh import client_options, generate_key, write_client_config
from support.waiting import wait_until
from tests.lab.control import CLUSTER, NODE_ADDRESS, Api
from tests.lab.objects import make
from tests.lab.sshd import sshd_pod, sshd_secret

NAME = "sky-ssh-jump-pod"
PODS_PATIENCE = 90


@pytest.fixture
def cluster(lab):
    with lab.network(), contextlib.closing(Api(lab)) as api:
        yield api


def import_image(root):
    """Nothing but the two programs and their libraries."""
    programs = [BINARY, BINARY.with_name("fairlead-jump")]
    for library in libraries_of(*programs):
        # With no ld.so.cache, those of a compiler that lies elsewhere would not be found.
        place = root / (library.relative_to("/") if library.parts[1] in ("lib", "lib64") else f"usr/lib/{library.name}")
        place.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, place)
    for program in programs:
        run(["strip", "-o", root / program.name, program], check=True)
    run([CLUSTER, "image", "fairlead", root, "/fairlead"], check=True, timeout=PODS_PATIENCE)


def accepts(port):
    with contextlib.suppress(OSError), socket.create_connection((NODE_ADDRESS, port), 1) as connection:
        return connection.recv(8) == b"SSH-2.0-"


def test_the_manifest_serves_two_users_and_then_removes_itself(lab, cluster, alice, bob, tmp_path, cleanup):
    namespace = cluster.create(make("Namespace", "", f"jump-{uuid.uuid4().hex[:8]}"))["metadata"]["name"]
    wait_until(lambda: cluster.items("ServiceAccount", namespace), "the default account")
    carol, host_key = generate_key(tmp_path / "carol"), generate_key(tmp_path / "host")
    cluster.create(sshd_secret(namespace, host_key.private.read_text(), alice.line + bob.line + carol.line))
    worker = cluster.create(sshd_pod(namespace, "worker", {"skypilot-ssh-jump": NAME}))
    stranger = cluster.create(sshd_pod(namespace, "stranger", {"skypilot-ssh-jump": "another"}))
    cleanup.callback(cluster.delete, stranger)
    users = {"ssh-publickey-alice": alice.line.strip(), "ssh-publickey-bob": bob.line.strip()}
    secret = cluster.create(make("Secret", namespace, "sky-ssh-keys", stringData=users))
    import_image(tmp_path / "image")

    manifest = (ROOT / "deploy/jump.yaml").read_text()
    assert manifest.count('"600"') == 1
    (tmp_path / "jump.yaml").write_text(
        re.sub(r"(localhost/fairlead):\S+", r"\1:dev", manifest).replace('"600"', '"1"')
    )
    cluster.patch(make("Namespace", "", namespace, {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}))
    lab.admin("apply", "--namespace", namespace, "-f", tmp_path / "jump.yaml")
    lab.admin("wait", "--namespace", namespace, "--for=condition=Ready", "--timeout=80s", "pod", "--all")
    port = cluster.get(make("Service", namespace, NAME))["spec"]["ports"][0]["nodePort"]
    wait_until(lambda: accepts(port), "the node port")

    def ssh(key, host, command):
        config = write_client_config(tmp_path / f"{key.private.name}.config", key)
        return ["ssh", "-F", config, "-J", f"sky@{NODE_ADDRESS}:{port}", f"root@{host}", command]

    def start(command):
        client = cleanup.enter_context(Process(command, tmp_path, stdin=subprocess.PIPE, bufsize=0))
        client.wait_for_output("^worker$")
        return client

    # Alice's copy goes through SkyPilot's own ProxyCommand, to the pod's address.
    hop = shlex.join(["ssh", "-tt", "-i", str(alice.private), *client_options(alice)])
    proxy = f"{hop} -W [%h]:%p sky@{NODE_ADDRESS} -p {port}"
    address = cluster.get(worker)["status"]["podIP"]
    hers = start(["ssh", *client_options(alice, ProxyCommand=proxy), f"root@{address}", "hostname; sha256sum"])
    his = start(ssh(bob, "worker", "hostname; cat"))
    data = random.Random(1).randbytes(1 << 22)
    hers.popen.stdin.write(data)
    streams = lab.admin("exec", "--namespace", namespace, NAME, "--", "/fairlead", "streams")
    assert re.findall(r"ssh-publickey-(\w+)", streams) == ["alice", "bob"]
    for host in ("stranger", cluster.get(stranger)["status"]["podIP"]):
        assert f"{host} is not the name or address of a pod" in run(ssh(bob, host, "true"), text=True).stderr
    assert "Permission denied" in run(ssh(carol, "worker", "true"), text=True).stderr

    change = {"ssh-publickey-bob": None, "ssh-publickey-carol": base64.b64encode(carol.line.encode()).decode()}
    cluster.patch(secret, {"data": change})
    assert his.wait(PODS_PATIENCE) == 255
    assert "your key has been removed" in his.stderr
    assert run(ssh(carol, "worker", "hostname"), text=True).stdout == "worker\n"
    assert "Permission denied" in run(ssh(bob, "worker", "true"), text=True).stderr
    hers.popen.communicate(data)
    assert hashlib.sha256(data + data).hexdigest() in hers.stdout

    log = lab.admin("logs", "--namespace", namespace, NAME)
    assert f'"key_file":"/etc/secret-volume/ssh-publickey-carol","fingerprint":"{carol.fingerprint}"' in log
    assert "cannot" not in log

    def remaining():
        return {item["metadata"]["name"] for kind in ("Pod", "Service") for item in cluster.items(kind, namespace)}

    assert remaining() == {NAME, "worker", "stranger"}
    # Without the right to delete its pod, it stops between the two deletes.
    role = cluster.get(make("Role", namespace, "sky-ssh-jump-role"))
    cluster.patch(role, {"rules": [each for each in role["rules"] if each["verbs"] != ["delete"]]})
    cluster.delete(worker)
    wait_until(lambda: not cluster.items("Service", namespace), "the Service to go", PODS_PATIENCE)
    cluster.patch(stranger, {"metadata": {"labels": {"skypilot-ssh-jump": NAME}}})
    (service,) = wait_until(lambda: cluster.items("Service", namespace), "the Service to come back")
    assert service["spec"]["ports"][0]["nodePort"] == port
    cluster.patch(role, {"rules": role["rules"]})
    cluster.patch(stranger, {"metadata": {"labels": {"skypilot-ssh-jump": "another"}}})
    wait_until(lambda: remaining() == {"stranger"}, "the Service and the pod to go", PODS_PATIENCE)
