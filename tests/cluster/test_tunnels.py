"""Real ssh, scp and rsync to unmodified sshd pods, by the rights that the cluster gives."""

import concurrent.futures
import json
import random
import shlex
import socket
import sys
from pathlib import Path

import pytest

from cluster.clients import RELAY_PORT, assert_line_returns
from support import ssh
from support.fairlead import BINARY
from support.process import Process, run
from support.waiting import wait_until
from tests.lab import objects
from tests.lab.sshd import sshd_pod, sshd_secret
from tunnel.laptop import Laptop
from tunnel.servers import Link, Nginx, read_to_end

# Port 7 answers with the pod's name and then echoes; port 8 does so only on the pod's loopback.
ECHO = """
import socket, socketserver, threading
class Echo(socketserver.BaseRequestHandler):
    def handle(self):
        self.request.sendall(socket.gethostname().encode() + b"\\n")
        while data := self.request.recv(65536):
            self.request.sendall(data)
socketserver.ThreadingTCPServer.request_queue_size = 512
threading.Thread(target=socketserver.ThreadingTCPServer(("127.0.0.1", 8), Echo).serve_forever).start()
socketserver.ThreadingTCPServer(("", 7), Echo).serve_forever()
"""


def echo_pod(namespace, name, labels=None, annotations=None):
    pod = sshd_pod(namespace, name, labels, annotations, port=7)
    pod["spec"]["containers"][0]["command"] = ["/usr/bin/python3", "-c", ECHO]
    return pod


def head_labels(name_on_cloud):
    return {"ray-node-type": "head", "skypilot-cluster-name": name_on_cloud}


def binding(namespace, name, role, account):
    subject = {"kind": "ServiceAccount", "namespace": account[0], "name": account[1]}
    reference = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": role}
    return objects.make("RoleBinding", namespace, name, subjects=[subject], roleRef=reference)


def await_ready(api, pod):
    def ready():
        return any(state["ready"] for state in api.get(pod)["status"].get("containerStatuses", []))

    wait_until(ready, f"pod {pod['metadata']['name']} to be ready", 90)


@pytest.fixture(scope="module")
def key(tmp_path_factory):
    return ssh.generate_key(tmp_path_factory.mktemp("ssh") / "key")


@pytest.fixture(scope="module")
def pods(api, lab, key):
    """Two teams, each with a SkyPilot cluster `My.Job`. In each, `member` may port-forward and `guest` may not."""
    deployment = echo_pod("team-a", "web", {"app": "web"})
    template = {"metadata": {"labels": {"app": "web"}}, "spec": deployment["spec"]}
    selector = {"matchExpressions": [{"key": "app", "operator": "In", "values": ["web", "www"]}]}
    made = [
        objects.make("Deployment", "team-a", "web", spec={"selector": selector, "template": template}),
        sshd_pod("team-a", "train"),
        sshd_pod("team-a", "a-head", head_labels("my-job-0123abcd")),
        echo_pod("team-b", "b-head", head_labels("other-89abcdef"), {"skypilot-cluster-name": "My.Job"}),
    ]
    for team in ("team-a", "team-b"):
        api.create(objects.make("Namespace", "", team))
        api.create(sshd_secret(team, key.private.read_text(), key.line))
        for account in ("member", "guest"):
            api.create(objects.make("ServiceAccount", team, account))
        rule = {"apiGroups": [""], "resources": ["pods/portforward"], "verbs": ["create"]}
        api.create(objects.make("Role", team, "forward", rules=[rule]))
        api.create(objects.make("Role", team, "forward-train", rules=[rule | {"resourceNames": ["train"]}]))
        api.create(binding(team, "member", "forward", (team, "member")))
        wait_until(lambda team=team: len(api.items("ServiceAccount", team)) == 3, "the default account")
    ports = [{"name": "echo", "port": 80, "targetPort": "ssh"}]
    api.create(objects.make("Service", "team-a", "web", spec={"selector": {"app": "web"}, "ports": ports}))
    for item in made:
        api.create(item)
    for pod in made[1:]:
        await_ready(api, pod)
    await_ready(api, web_pod(api))
    yield
    for item in made:
        api.delete(item)


def web_pod(api, other_than=None):
    def find():
        found = api.items("Pod", "team-a", "labelSelector=app%3Dweb")
        return next((pod | {"kind": "Pod"} for pod in found if pod["metadata"]["name"] != other_than), None)

    return wait_until(find, "the Deployment's pod")


@pytest.fixture
def gateway(pods, serve_cluster, certificate):
    return serve_cluster("--tunnels", "--review-interval", "200ms", *certificate.flags)


@pytest.fixture
def log_in(tmp_path, cleanup, token_of, ca):
    def log_in(url, team="team-a", account="member"):
        laptop = Laptop(tmp_path / f"{team}-{account}", cleanup)
        said = laptop.login(url, token_of(team, account), "--ca", ca.cert)
        assert said.endswith(f" as system:serviceaccount:{team}:{account}.\n")
        return laptop

    return log_in


@pytest.fixture
def front(gateway, tmp_path, certificate, cleanup):
    passing = f"location / {{ proxy_pass {gateway.plain.url}; {Nginx.WEBSOCKETS} }}"
    return cleanup.enter_context(Nginx(tmp_path, certificate, tls_server=passing))


@pytest.mark.parametrize("path", ["direct", "nginx"])
def test_ssh_scp_and_rsync_reach_a_pod(gateway, log_in, key, tmp_path, request, path):
    laptop = log_in(gateway.tls.url if path == "direct" else request.getfixturevalue("front").plain_url)
    options, host = laptop.install_ssh(key), "root@train.team-a.fairlead"
    data = random.Random(1).randbytes(5 << 20)
    (tmp_path / "sent").write_bytes(data)
    for command, output in (
        (["ssh", *options, host, "hostname"], b"train\n"),
        (["scp", *options, tmp_path / "sent", f"{host}:/tmp/{path}"], b""),
        (["rsync", "-e", shlex.join(["ssh", *map(str, options)]), f"{host}:/tmp/{path}", tmp_path / "back"], b""),
    ):
        result = run(command, env=laptop.environment)
        assert (result.returncode, result.stdout, result.stderr) == (0, output, b"")
    assert (tmp_path / "back").read_bytes() == data
    lines = gateway.wait_for_access_lines(3, audit="close", namespace="team-a", pod="train", port=22)
    assert {line["user"] for line in lines} == {"system:serviceaccount:team-a:member"}
    assert {line["via"] for line in gateway.access_lines(audit="open")} == {"direct"}


def test_a_gigabyte_arrives_intact_while_nginx_is_killed_five_times(gateway, front, log_in, key, cleanup, tmp_path):
    laptop = log_in(front.plain_url)
    command = ["ssh", *laptop.install_ssh(key), "-caes128-gcm@openssh.com", "root@train.fairlead", "/usr/bin/cksum"]
    copy = cleanup.enter_context(Process(command, tmp_path, env=laptop.environment, stdin=-1))
    local = cleanup.enter_context(Process(["cksum"], tmp_path, stdin=-1))
    block = random.Random(2).randbytes(999_996)
    for number in range(1000):
        for process in (copy, local):
            process.popen.stdin.write(number.to_bytes(4) + block)
        if number % 200 == 100:
            front.kill_and_start()
    for process in (copy, local):
        process.popen.stdin.close()
        assert process.wait(120) == 0, process.stderr
    assert copy.stdout == local.stdout
    assert copy.stdout.split()[1] == "1000000000"
    assert len(gateway.access_lines(audit="open")) == 1
    gateway.wait_for_access_lines(5, audit="resume")


def test_without_the_right_nothing_is_revealed(gateway, log_in, key, create):
    guest = log_in(gateway.tls.url, account="guest")
    result = run(["ssh", *guest.install_ssh(key), "root@train.team-a.fairlead", "true"], env=guest.environment)
    assert result.returncode == 255
    assert b"ask for the right to create pods/portforward" in result.stderr
    for there, absent in (("pod/train", "pod/none"), ("svc/web", "svc/none"), ("deploy/web", "deploy/none")):
        assert guest.complaint("connect", there).replace(there, absent) == guest.complaint("connect", absent)
    assert "may not reach" in guest.complaint("connect", "my-job")
    assert json.loads(guest.run("targets", "--json").stdout) == {"targets": []}
    assert not gateway.access_lines(audit="open")
    gateway.access_line(audit="refused", status=403, user="system:serviceaccount:team-a:guest")

    create(binding("team-a", "guest", "forward-train", ("team-a", "guest")))
    wait_until(lambda: guest.run("targets").stdout.split()[3:] == [b"pod", b"team-a", b"train"], "the new right")
    guest.connect("train").wait_for_output("^SSH-2.0-OpenSSH")
    assert "may not reach" in guest.complaint("connect", "a-head")


def test_each_kind_of_target_and_what_is_wrong_with_it(gateway, log_in, api):
    member = log_in(gateway.tls.url)
    name = web_pod(api)["metadata"]["name"]
    for target in ([f"pod/{name}", 7], [name, 7], ["svc/web", 80], ["-n", "team-a", "deploy/web", 7]):
        assert member.run("connect", *target, input=b"ahoy").stdout == f"{name}\nahoy".encode()
    assert "there is no pod or SkyPilot cluster none in the namespace team-a" in member.complaint("connect", "none")
    assert "has no TCP port 22" in member.complaint("connect", "svc/web")
    assert "deploy/none in the namespace team-a does not exist" in member.complaint("connect", "deploy/none")
    assert "nothing listens on port 9 of team-a/train" in member.complaint("connect", "train", 9)
    assert "may not reach pod/b-head in the namespace team-b" in member.complaint("connect", "b-head.team-b.fairlead")
    for bad in ("pod/../../secrets/sshd-keys", "pod/train?x", "secret/sshd-keys"):
        assert "may not" not in member.complaint("connect", bad)
    listed = {tuple(line.split()) for line in member.run("targets").stdout.decode().splitlines()[1:]}
    names = {("pod", "train"), ("pod", "a-head"), ("pod", name), ("skypilot", "my-job-0123abcd")}
    assert listed == {(kind, "team-a", name) for kind, name in names}


def test_a_port_on_the_pods_loopback_is_reached_through_the_api_server(gateway, log_in):
    connection = log_in(gateway.tls.url).forward("deploy/web", "0:8")()
    data = random.Random(3).randbytes(8 << 20)
    reader = connection.makefile("rb")
    assert reader.readline().startswith(b"web-")
    with concurrent.futures.ThreadPoolExecutor() as pool:
        pool.submit(connection.sendall, data)
        assert reader.read(len(data)) == data
    gateway.access_line(audit="open", via="port-forward")


def test_ssh_works_from_a_gateway_that_cannot_dial_pods(pods, serve_cluster, log_in, key):
    gateway = serve_cluster("--tunnels", "--port-forward-only", "--watch-namespace", "team-a")
    laptop = log_in(gateway.plain.url)
    result = run(["ssh", *laptop.install_ssh(key), "root@train.fairlead", "hostname"], env=laptop.environment)
    assert (result.stdout, result.stderr) == (b"train\n", b"")
    gateway.access_line(audit="open", via="port-forward")
    assert "may not reach" in log_in(gateway.plain.url, "team-b").complaint("connect", "b-head", 7)


def test_200_logins_at_once_all_succeed(gateway, log_in):
    dial = log_in(gateway.tls.url, "team-b").forward("b-head", "0:7")
    connections = [dial() for _ in range(200)]
    for connection in connections:
        connection.shutdown(socket.SHUT_WR)
    assert [read_to_end(connection) for connection in connections] == [b"b-head\n"] * 200


def test_logins_outlast_an_api_server_that_sheds_load(gateway, log_in, lab, create):
    limited = {"nominalConcurrencyShares": 1, "borrowingLimitPercent": 0, "limitResponse": {"type": "Reject"}}
    reviews = {"apiGroups": ["*"], "resources": ["tokenreviews", "subjectaccessreviews"]}
    rule = {
        "subjects": [{"kind": "Group", "group": {"name": "system:serviceaccounts"}}],
        "resourceRules": [reviews | {"verbs": ["create"], "clusterScope": True}],
    }
    schema = {"priorityLevelConfiguration": {"name": "narrow"}, "matchingPrecedence": 50, "rules": [rule]}
    for kind, spec in ("PriorityLevelConfiguration", {"type": "Limited", "limited": limited}), ("FlowSchema", schema):
        create(objects.make(kind, "", "narrow", spec=spec))
    dial = log_in(gateway.plain.url, "team-b").forward("b-head", "0:7")

    def a_burst_was_shed():
        connections = [dial() for _ in range(30)]
        assert [connection.recv(100) for connection in connections] == [b"b-head\n"] * 30
        return 'flowcontrol_rejected_requests_total{flow_schema="narrow"' in lab.admin("get", "--raw", "/metrics")

    wait_until(a_burst_was_shed, "the API server to answer 429")


def drop_syns(cleanup, *only):
    rule = ["OUTPUT", "-p", "tcp", "--dport", "7", "--syn", *only, "-j", "DROP"]
    run(["iptables", "--wait", "--insert", *rule], check=True)
    cleanup.callback(run, ["iptables", "--wait", "--delete", *rule], check=True)


def test_a_lost_syn_does_not_send_a_tunnel_through_the_api_server(gateway, log_in, cleanup):
    drop_syns(cleanup, "-m", "statistic", "--mode", "nth", "--every", "1000", "--packet", "0")
    assert log_in(gateway.tls.url, "team-b").run("connect", "b-head", 7).stdout == b"b-head\n"
    assert gateway.access_line(audit="open")["via"] == "direct"


def test_pods_that_never_answer_are_reached_through_the_api_server(gateway, log_in, cleanup):
    drop_syns(cleanup)
    dial = log_in(gateway.tls.url, "team-b").forward("b-head", "0:7")
    for _ in range(2):
        assert dial().recv(100) == b"b-head\n"
    gateway.wait_for_access_lines(2, audit="open", via="port-forward")


def test_a_skypilot_name_leads_to_the_head_that_the_caller_may_reach(gateway, log_in, key, token_of, create):
    client = f"{sys.executable} {Path(__file__).parents[1]}/tunnel/skypilot_client.py newest {gateway.plain.url}"
    options = ssh.client_options(key, ProxyCommand=f"{client} My.Job sky_{token_of('team-a', 'member')}")
    assert run(["ssh", *options, "root@head", "hostname"]).stdout == b"a-head\n"
    assert log_in(gateway.tls.url, "team-b").run("connect", "My.Job", 7).stdout == b"b-head\n"

    create(echo_pod("team-a", "twin", {"skypilot-head-node": "1", "ray-cluster-name": "my-job-ffffffff"}))
    member = log_in(gateway.tls.url)
    locate = ["curl", "-s", "-H@-", f"{gateway.plain.url}/.fairlead/locate?target=my_job"]
    bearer = f"Authorization: Bearer {token_of('team-a', 'member')}".encode()
    wait_until(lambda: b"several SkyPilot clusters" in run(locate, input=bearer).stdout, "the second cluster")
    member.connect("my-job-0123abcd").wait_for_output("^SSH-2.0-OpenSSH")


def test_losing_the_right_ends_a_stream_and_neither_expiry_nor_an_outage_does(
    pods, serve_cluster, api, create, relay, cleanup, tmp_path
):
    gateway = serve_cluster("--tunnels", "--review-interval", "100ms", server=f"https://127.0.0.1:{RELAY_PORT}")
    link = cleanup.enter_context(Link(gateway.plain.address))
    right = create(binding("team-b", "guest", "forward", ("team-b", "guest")))
    anchor = create(objects.make("Secret", "team-b", "anchor"))
    bound = {"spec": {"boundObjectRef": {"apiVersion": "v1", "kind": "Secret", "name": "anchor"}}}
    token = api.call("POST", "/api/v1/namespaces/team-b/serviceaccounts/guest/token", bound)["status"]["token"]
    laptop = Laptop(tmp_path / "home", cleanup)
    laptop.login(link.url, token)
    client = laptop.connect("b-head", 7)
    assert_line_returns(client)

    api.delete(anchor)  # the token ends with it, as if it had expired
    relay.cut()
    gateway.wait_for_access_lines(2, audit="unreviewed")
    link.cut()
    assert_line_returns(client)
    gateway.access_line(audit="resume")
    assert "no answer from the API server" in laptop.complaint("connect", "b-head", 7)
    relay.mend()
    wait_until(
        lambda: b"has expired" in run([BINARY, "targets"], env=laptop.environment).stderr, "the token to be refused"
    )
    assert_line_returns(client)

    api.delete(right)
    assert client.wait() == 1
    assert client.stderr.endswith("guest has lost the right to reach team-b/b-head\n")


def test_forward_picks_a_new_pod_when_the_old_one_goes(gateway, log_in, api):
    dial = log_in(gateway.tls.url).forward("svc/web", "0:80")
    old = web_pod(api)
    assert dial().makefile().readline().strip() == old["metadata"]["name"]
    api.delete(old)
    new = web_pod(api, other_than=old["metadata"]["name"])
    await_ready(api, new)
    assert dial().makefile().readline().strip() == new["metadata"]["name"]
