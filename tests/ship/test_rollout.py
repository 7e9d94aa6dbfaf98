"""The chart's whole life under real Helm, with real clients on its Service."""

import contextlib
import hashlib
import http.client
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from cluster.clients import WITH_INPUT, Kubectl, assert_line_returns, program, write_kubeconfig
from cluster.steps import NGINX, ask, tls_secret
from ship.tools import echo_backend, is_ready
from support import ssh
from support.process import Process
from support.waiting import PATIENCE, wait_until
from tests.lab import objects
from tests.lab.sshd import sshd_pod, sshd_secret
from tunnel.laptop import Laptop
from tunnel.servers import Link

pytestmark = pytest.mark.ship

# From the part of the range that the API server does not hand out by itself.
ADDRESS = "10.96.0.200"


def every_object(lab) -> set[str]:
    kinds = {*lab.admin("api-resources", "--verbs=list", "-oname").split()} - {"events", "events.events.k8s.io"}
    columns = "-ocustom-columns=KIND:.kind,NAMESPACE:.metadata.namespace,NAME:.metadata.name"
    lines = lab.admin("get", ",".join(kinds), "-A", columns).splitlines()
    return {" ".join(line.split()) for line in lines if "kube-node-lease" not in line}  # the node's may come late


def status_of(path: str) -> int | None:
    with contextlib.suppress(OSError), contextlib.closing(http.client.HTTPConnection(ADDRESS, timeout=2)) as connection:
        return ask(connection, path).status


def any_host_ingress(namespace, ingress_class, path, service, port, annotations=None):
    backend = {"service": {"name": service, "port": {"number": port}}}
    rule = {"http": {"paths": [{"path": path, "pathType": "ImplementationSpecific", "backend": backend}]}}
    spec = {"ingressClassName": ingress_class, "rules": [rule]}
    return objects.make("Ingress", namespace, ingress_class, {"annotations": annotations or {}}, spec=spec)


def keep_asking(stop: threading.Event, headers: dict) -> int:
    """Returns how many requests it made. It never retries, and reconnects only when told `Connection: close`."""
    count = 0
    with contextlib.closing(http.client.HTTPConnection(ADDRESS, timeout=PATIENCE)) as connection:
        while not stop.wait(0.02):
            assert ask(connection, headers=headers).status == 200
            count += 1
    return count


def keep_feeding(stop: threading.Event, copy: Process) -> str:
    """Returns the SHA-256 of what it sent."""
    digest, source = hashlib.sha256(), random.Random(1)
    with copy.popen.stdin as sink:
        while not stop.wait(0.02):
            digest.update(piece := source.randbytes(16384))
            sink.write(piece)
    return digest.hexdigest()


def test_streams_outlive_an_upgrade_and_uninstall_leaves_nothing(
    lab, api, release, new_namespace, create, ca, cleanup, tmp_path
):
    apps, key = new_namespace("privileged"), ssh.generate_key(tmp_path / "key")
    sshd = sshd_pod(apps, "train")
    to_api_server = {f"{NGINX}backend-protocol": "HTTPS", f"{NGINX}rewrite-target": "/$1"}
    app = any_host_ingress(apps, release.namespace, "/", "echo", 80)
    create(sshd_secret(apps, key.private.read_text(), key.line), sshd, *echo_backend(apps), app)
    create(any_host_ingress("default", release.namespace, "/k8s/(.*)", "kubernetes", 443, to_api_server))
    create(tls_secret(release.namespace, "gateway", ca.issue(ADDRESS)))
    lab.admin("create", "rolebinding", "user", "-n", apps, "--clusterrole=admin", f"--serviceaccount={apps}:default")
    token = lab.admin("create", "token", "default", "-n", apps)
    wait_until(lambda: is_ready(api.get(sshd)), "sshd", 90)
    before = every_object(lab)

    values = {
        "tunnels": {"enabled": True},
        "defaultCertificate": "gateway",
        "configMapName": "settings",
        "service": {"spec": {"clusterIP": ADDRESS}},
    }
    release.apply(values)
    old, peers = release.pods(), release.get("Secret", "fairlead-peers")["data"]
    assert len(old) == 2
    logs = [cleanup.enter_context(release.follow_log(pod)) for pod in old]
    release.wait_for_leader(old)
    wait_until(lambda: status_of("/") == 200, "the Service to answer")

    laptop, roaming = Laptop(tmp_path / "laptop", cleanup), Laptop(tmp_path / "roaming", cleanup)
    laptop.login(f"https://{ADDRESS}", token, "--ca", ca.cert)
    link = cleanup.enter_context(Link((ADDRESS, 80)))
    roaming.login(link.url, token)

    def start_ssh(user: Laptop, command: str, **options) -> Process:
        arguments = ["ssh", *user.install_ssh(key), f"root@train.{apps}.fairlead", command]
        return cleanup.enter_context(Process(arguments, tmp_path, env=user.environment, **options))

    copy = start_ssh(laptop, "echo begun; cat >/tmp/copy; sha256sum /tmp/copy", stdin=WITH_INPUT["stdin"])
    shell = start_ssh(roaming, "cat", **WITH_INPUT)
    kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", f"https://{ADDRESS}/k8s", ca.cert, token, apps)
    talkers = [
        shell,
        Kubectl(lab.kubectl, kubeconfig, cleanup).start("exec", "-i", "train", "--", "cat", **WITH_INPUT),
        cleanup.enter_context(Process([*program("grpc_lines"), f"{ADDRESS}:443", ca.cert], tmp_path, **WITH_INPUT)),
    ]
    copy.wait_for_output("^begun$")
    for talker in talkers:
        assert_line_returns(talker)

    def count_in_old_logs(text: str) -> int:
        return sum(log.stdout.count(text) for log in logs)

    stop, threads = threading.Event(), cleanup.enter_context(ThreadPoolExecutor())
    cleanup.callback(stop.set)
    requests = [threads.submit(keep_asking, stop, headers) for headers in ({}, {"Connection": "close"})]
    sent = threads.submit(keep_feeding, stop, copy)

    release.apply(values | {"podAnnotations": {"release": "second"}})
    new = release.pods().keys() - old.keys()
    assert len(new) == 2
    assert release.get("Secret", "fairlead-peers")["data"] == peers
    for log in logs:
        log.wait_for_output("closing the ports", 90)
    for talker in talkers:
        assert_line_returns(talker)
    # A resume would hide a cut.
    assert (count_in_old_logs('"audit":"open"'), count_in_old_logs('"audit":"resume"')) == (2, 0)

    # Only new replicas accept now, so this goes through one of them to the draining owner.
    link.cut()
    assert_line_returns(shell)
    wait_until(lambda: count_in_old_logs('"audit":"resume"') == 1, "the owner to note the resume")

    # As a cloud would. The old replicas are still running, and must have left the writing to the new ones.
    release.wait_for_leader(new)
    balancer = {"loadBalancer": {"ingress": [{"hostname": "balancer.test"}]}}
    api.patch(objects.make("Service", release.namespace, release.name), {"status": balancer}, "status")
    wait_until(lambda: api.get(app)["status"] == balancer, "the Ingress's status")

    stop.set()
    assert all(each.result() > 50 for each in requests)
    assert (copy.wait(), copy.stdout.split()[1]) == (0, sent.result()), copy.stderr
    for talker in talkers:
        talker.popen.stdin.close()
        assert talker.wait() == 0, talker.stderr
    # Their grace is an hour.
    wait_until(lambda: release.pods().keys() == new, "the old replicas to exit")
    assert count_in_old_logs("forbidden") == 0  # though the cluster may have the Gateway API, which is off here

    release.helm("uninstall", release.name)
    wait_until(lambda: not release.pods(), "the replicas to exit", 90)
    deadline = time.monotonic() + PATIENCE
    while left := every_object(lab) - before:
        assert time.monotonic() < deadline, left
