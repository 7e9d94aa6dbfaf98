"""Which pod a tunnel's name leads to, and by which way. No pod is dialled."""

import contextlib
import json
import subprocess
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from http.client import HTTPConnection

import pytest

from kube.api_server import refusal
from support.process import run
from support.waiting import PATIENCE
from tunnel.laptop import Laptop
from tunnel.servers import read_to_end


def put_pod(api, namespace, name, cluster=None, node="192.0.2.1"):
    labels = {"ray-node-type": "head", "skypilot-cluster-name": cluster} if cluster else {}
    # Loopback is never dialled for a pod, and the refusal shows that it was about to be.
    status = {"phase": "Running", "podIP": "127.0.0.1", "hostIP": node}
    api.put("pods", {"metadata": {"name": name, "namespace": namespace, "labels": labels}, "status": status})


@pytest.fixture
def serve_pods(api, follow, tmp_path):
    def answer(call):
        if call.resource == "subjectaccessreviews":
            return 201, {"status": {"allowed": True}}, {}
        # The fake ignores selectors, and would list each head twice.
        nothing = 200, {"metadata": {"resourceVersion": "1"}, "items": []}, {}
        return nothing if "!=" in call.query.get("labelSelector", "") else None

    api.fault = answer
    (tmp_path / "tokens.csv").write_text("anns-token,ann,1\n")
    return lambda *flags: follow("--tunnels", "--token-file", tmp_path / "tokens.csv", *flags)


@pytest.mark.parametrize(
    ("node", "flags", "direct"),
    [("192.0.2.1", [], False), ("192.0.2.1", ["--dial-pods"], True), ("127.0.0.1", [], True)],
)
def test_outside_the_cluster_a_pods_address_is_not_trusted(api, serve_pods, cleanup, tmp_path, node, flags, direct):
    put_pod(api, "default", "train", node=node)
    gateway, laptop = serve_pods(*flags), Laptop(tmp_path / "home", cleanup)
    laptop.login(gateway.plain.url, "anns-token")
    assert "cannot reach default/train" in laptop.complaint("connect", "train")
    assert ("loopback" in gateway.access_line(audit="refused")["detail"]) == direct


@pytest.mark.parametrize("own", [{"name": "train"}, {"name": "head", "cluster": "train-0123abcd"}])
def test_a_cluster_elsewhere_does_not_take_a_name_from_the_users_namespace(api, serve_pods, own):
    gateway = serve_pods()

    def locate(query):
        url = f"{gateway.plain.url}/.fairlead/locate?target=train{query}"
        return run(["curl", "-s", "-H@-", url], input="Authorization: Bearer anns-token", text=True).stdout

    put_pod(api, "other", "head", cluster="train")
    assert json.loads(locate(""))["place"] == "other/head"
    put_pod(api, "default", **own)
    assert f"such as default/{own['name']} and other/head; name the namespace" in locate("")
    assert json.loads(locate("&namespace=default"))["place"] == f"default/{own['name']}"


def status_for(gateway, token, path="whoami") -> int:
    with contextlib.closing(HTTPConnection(*gateway.plain.address, timeout=PATIENCE)) as connection:
        connection.request("GET", f"/.fairlead/{path}", headers={"Authorization": f"Bearer {token}"})
        return connection.getresponse().status


def test_guesses_at_the_token_file_count_while_reviews_fail(api, serve_pods):
    gateway = serve_pods()
    api.fault = lambda call: refusal(500)
    statuses = [status_for(gateway, f"guess-{number}") for number in range(60)]
    assert statuses[:20] == [503] * 20
    assert 429 in statuses


def test_a_user_has_four_lists_of_targets_made_at_once(api, serve_pods):
    gateway = serve_pods()
    with ThreadPoolExecutor(5) as threads:
        with api.changed:  # no review is answered meanwhile
            lists = [threads.submit(status_for, gateway, "anns-token", "targets") for _ in range(5)]
            assert next(as_completed(lists, PATIENCE)).result() == 503
        assert sorted(each.result() for each in lists) == [200] * 4 + [503]
    assert status_for(gateway, "anns-token", "targets") == 200


def test_a_slow_port_forward_gets_all_input_after_the_client_has_left(api, serve_pods, cleanup, tmp_path):
    client_left, received = threading.Event(), Future()

    def read_late(connection):
        client_left.wait(PATIENCE)
        time.sleep(1.5)  # longer than a WebSocket's farewell
        received.set_result(len(read_to_end(connection)))

    api.port_forward = read_late
    put_pod(api, "default", "train")
    gateway, laptop = serve_pods(), Laptop(tmp_path / "home", cleanup)
    laptop.login(gateway.plain.url, "anns-token")
    client = laptop.start("connect", "pod/train", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    client.popen.stdout.close()
    client.popen.stdin.write(bytes(600_000))
    client.popen.stdin.close()
    assert client.wait() == 0
    client_left.set()
    assert received.result(PATIENCE) > 600_000  # with its framing


def test_a_port_forward_that_closes_under_a_backlog_ends_only_its_stream(api, serve_pods, cleanup, tmp_path):
    stalled, done = threading.Event(), threading.Event()
    cleanup.callback(done.set)
    close_frame = b"\x88\x02\x03\xe8"
    api.port_forward = lambda connection: (stalled.wait(PATIENCE), connection.sendall(close_frame), done.wait(PATIENCE))
    put_pod(api, "default", "train")
    gateway, laptop = serve_pods(), Laptop(tmp_path / "home", cleanup)
    laptop.login(gateway.plain.url, "anns-token")
    connection = laptop.forward("pod/train", "0:22")()
    connection.settimeout(1)
    with pytest.raises(TimeoutError):
        for _ in range(100):
            connection.sendall(bytes(1 << 20))
    stalled.set()
    assert gateway.access_line(audit="close")["error"]
    assert status_for(gateway, "anns-token") == 200
