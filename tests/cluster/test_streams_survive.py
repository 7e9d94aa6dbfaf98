"""No change cuts a stream or fails a request. The same streams go through one upheaval after another."""

import collections
import contextlib
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from cluster import steps
from cluster.clients import (
    RELAY_PORT,
    SPDY_ONLY,
    WITH_INPUT,
    Kubectl,
    assert_line_returns,
    program,
    resolving,
    write_kubeconfig,
)
from cluster.steps import NGINX, ask, connect, get, tls_secret, wait_for_status
from support.process import Process
from support.waiting import wait_until
from tests.lab import objects

HOST = "streams.test"
ROLLING_HOST = "rolling.test"
ROUTE_CHANGES = 1000


def streams_ingress(namespace, *more_paths):
    """Its paths beyond `/` lead to a Service that does not exist, so a 503 shows that they are in force."""
    paths = {"/": "echo"} | dict.fromkeys(more_paths, "absent")
    tls = [{"hosts": [HOST], "secretName": "certificate"}]
    return objects.ingress(namespace, "streams", HOST, paths, {f"{NGINX}ssl-redirect": "false"}, tls=tls)


def rolling_deployment(namespace, version):
    metadata = {"labels": {"app": "rolling", "version": version}}
    spec = {
        "replicas": 2,
        "strategy": {"rollingUpdate": {"maxSurge": 2, "maxUnavailable": 0}},
        "selector": {"matchLabels": {"app": "rolling"}},
        "template": {"metadata": metadata, "spec": steps.echo_pod_spec(stop_delay=2)},
    }
    return objects.make("Deployment", namespace, "rolling", spec=spec)


@pytest.fixture
def gateway(lab, namespace, create, echo_service, relay, serve_cluster, cleanup, ca, certificate):
    echo_service(namespace)
    create(
        rolling_deployment(namespace, "old"),
        steps.selecting_service(namespace, "rolling"),
        objects.ingress(namespace, "rolling", ROLLING_HOST, {"/": "rolling"}),
        tls_secret(namespace, "certificate", ca.issue(HOST)),
        streams_ingress(namespace),
    )
    cleanup.enter_context(steps.applied_case(lab, "api-server", "default"))
    # The class is for api-server.yaml. The other Ingresses are ours by the controller of their IngressClass.
    flags = ["--ingress-class", "traefik", "--workers", 2, *certificate.flags]
    return serve_cluster(*flags, server=f"https://127.0.0.1:{RELAY_PORT}")


@pytest.fixture
def streams(lab, gateway, user_token, ca, cleanup, tmp_path):
    """Clients that each hold one stream to an echo, and never reconnect."""
    kubeconfig = write_kubeconfig(tmp_path / "user.kubeconfig", f"{gateway.tls.url}/api", ca.cert, user_token)
    kubectl, clients = Kubectl(lab.kubectl, kubeconfig, cleanup), []
    for transport in ({}, SPDY_ONLY):
        kubectl.environment |= transport
        clients.append(kubectl.start("exec", "-i", "shell", "--", "cat", **WITH_INPUT))
    authority, launcher = f"{HOST}:{gateway.tls.port}", resolving(tmp_path, HOST)
    for name, *arguments in (["grpc_lines", authority, ca.cert], ["websocket_lines", f"wss://{authority}/"]):
        command = [*launcher, *program(name), *arguments]
        client = Process(command, tmp_path, env={"SSL_CERT_FILE": str(ca.cert)}, **WITH_INPUT)
        clients.append(cleanup.enter_context(client))
    return clients


@contextlib.contextmanager
def steady_requests(gateway, ca):
    """Asks both hosts all the while, on connections that stay and on new ones. Every answer must be 200."""
    done = threading.Event()

    def keep_asking():
        statuses = collections.Counter()
        with (
            contextlib.closing(connect(gateway.tls, HOST, ca)) as steady,
            contextlib.closing(connect(gateway.plain, ROLLING_HOST)) as rolling,
        ):
            while not done.wait(0.005):
                statuses.update(reply.status for reply in (ask(steady), ask(rolling), get(gateway.tls, HOST, ca=ca)))
        return statuses

    with ThreadPoolExecutor(1) as thread:
        asking = thread.submit(keep_asking)
        try:
            yield
        finally:
            done.set()
    assert set(asking.result()) == {200}, gateway.stderr


def change_routes(api, namespace, gateway, **_):
    for number in range(1, ROUTE_CHANGES + 1):
        api.patch(streams_ingress(namespace, f"/change-{number}"))
        if number % 50 == 0:
            # One connection, since workers take the routes in turn.
            with contextlib.closing(steps.connect(gateway.plain, HOST)) as connection:
                wait_until(lambda n=number: steps.ask(connection, f"/change-{n}").status == 503, f"change {number}")
                assert steps.ask(connection, f"/change-{number - 1}").status == 200


def rotate_certificate(api, namespace, gateway, ca, **_):
    pair = ca.issue(HOST)
    api.patch(tls_secret(namespace, "certificate", pair))

    def is_offered():
        with contextlib.closing(connect(gateway.tls, HOST, ca)) as connection:
            return connection.sock.getpeercert(binary_form=True) == ssl.PEM_cert_to_DER_cert(pair.cert.read_text())

    wait_until(is_offered, "the new certificate")


def roll_other_backend(api, namespace, gateway, **_):
    old = steps.ready_addresses(api, namespace, "rolling")
    api.patch(rolling_deployment(namespace, "new"))
    wait_until(lambda: not api.items("Pod", namespace, "labelSelector=version=old"), "the old pods to go", timeout=60)
    new = steps.ready_addresses(api, namespace, "rolling")
    assert len(new - old) == 2
    assert steps.backends_of(gateway, ROLLING_HOST, requests=20) == new


def lose_api_server(api, namespace, gateway, relay, streams, **_):
    relay.cut()
    api.patch(streams_ingress(namespace, "/meanwhile"))
    gateway.wait_for_output("cannot read from the API server")
    for stream in streams:
        assert_line_returns(stream)
    assert get(gateway.plain, HOST, "/meanwhile").status == 200
    assert get(gateway.plain, HOST, f"/change-{ROUTE_CHANGES}").status == 503
    relay.mend()
    wait_for_status(gateway, 503, HOST, "/meanwhile")
    gateway.wait_for_output("the API server answers again")


def test_streams_and_requests_survive_every_change(api, namespace, gateway, streams, relay, ca):
    scene = {"api": api, "namespace": namespace, "gateway": gateway, "streams": streams, "relay": relay, "ca": ca}
    wait_until(lambda: len(steps.ready_addresses(api, namespace, "rolling")) == 2, "the first pods")
    wait_for_status(gateway, 200, ROLLING_HOST)
    for stream in streams:
        assert_line_returns(stream)

    with steady_requests(gateway, ca):
        for upheaval in (change_routes, rotate_certificate, roll_other_backend, lose_api_server):
            upheaval(**scene)
            for stream in streams:
                assert_line_returns(stream)

    for stream in streams:
        stream.popen.stdin.close()
        assert stream.wait() == 0, stream.stderr
    gateway.stop()  # so that the log is complete
    kinds = collections.Counter(line["kind"] for line in gateway.access_lines() if line["kind"] != "http")
    assert kinds == {"websocket": 2, "spdy": 1, "grpc": 1}
