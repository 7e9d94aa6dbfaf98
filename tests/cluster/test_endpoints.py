"""From a Service to its pods."""

import pytest

from cluster import steps
from cluster.clients import WITH_INPUT, assert_line_returns, program, resolving
from cluster.steps import backends_of, get, ready_addresses, wait_for_status
from support.fairlead import Fairlead
from support.process import Process
from support.waiting import wait_until
from tests.lab import objects

HOST = "app.test"


@pytest.fixture(autouse=True)
def ingress(namespace, create):
    return create(objects.ingress(namespace, "app", HOST, {"/": "app"}))


def test_pods_of_a_headless_service_come_and_go(api, namespace, create, serve_cluster, cleanup, tmp_path):
    def start_pod(name):
        before = ready_addresses(api, namespace, "app")
        spec = steps.echo_pod_spec(stop_delay=25)
        pod = create(objects.make("Pod", namespace, name, {"labels": {"app": "app"}}, spec=spec))
        return pod, wait_until(lambda: ready_addresses(api, namespace, "app") - before, f"{name} to be ready")

    create(steps.selecting_service(namespace, "app", clusterIP="None"))
    gateway = serve_cluster()
    assert get(gateway.plain, HOST).status == 503
    wait_until(lambda: api.items("ServiceAccount", namespace), "the namespace to take pods")
    first, first_address = start_pod("first")
    wait_for_status(gateway, 200, HOST)
    command = [*resolving(tmp_path, HOST), *program("websocket_lines"), f"ws://{HOST}:{gateway.plain.port}/"]
    stream = cleanup.enter_context(Process(command, tmp_path, **WITH_INPUT))
    assert_line_returns(stream)

    _, second_address = start_pod("second")
    wait_until(lambda: backends_of(gateway, HOST) == first_address | second_address, "both pods to take turns")

    api.delete(first)
    wait_until(lambda: backends_of(gateway, HOST) == second_address, "the terminating pod to get no new request")
    assert_line_returns(stream)
    stream.popen.stdin.close()
    assert stream.wait() == 0
    assert {gateway.access_line(kind="websocket")["backend"]} == first_address


def test_readiness_is_followed(api, namespace, echo_service, serve_cluster):
    endpoints = echo_service(namespace, "app")
    gateway = serve_cluster()
    for ready, status in ((False, 503), (True, 200)):
        endpoints["endpoints"][0]["conditions"]["ready"] = ready
        api.patch(endpoints)
        wait_for_status(gateway, status, HOST)
    gateway.access_line(status=503, reason="no_endpoints")


def test_a_failed_connect_tries_another_endpoint(namespace, create, echo_service, node_echo, serve_cluster):
    echo_service(namespace, "app")
    refusing = objects.endpoint_slice(namespace, "app", [node_echo.host], http=1)
    refusing["metadata"]["name"] = "refusing"
    create(refusing)
    assert backends_of(serve_cluster(), HOST) == {node_echo.authority}


def test_app_protocol_chooses_http2(api, namespace, echo_service, serve_cluster):
    endpoints = echo_service(namespace, "app")
    gateway = serve_cluster()
    assert get(gateway.plain, HOST).json()["protocol"] == "HTTP/1.1"
    for item in (objects.headless_service(namespace, "app", http=80), endpoints):
        item.get("spec", item)["ports"][0]["appProtocol"] = "kubernetes.io/h2c"
        api.patch(item)
    wait_until(lambda: get(gateway.plain, HOST).json()["protocol"] == "HTTP/2", "HTTP/2 to the backend")


@pytest.mark.parametrize("name", ["localhost", "127.0.0.1"])
def test_a_service_cannot_lead_to_the_gateways_loopback(namespace, create, serve_cluster, cleanup, tmp_path, name):
    private = cleanup.enter_context(Fairlead(["echo", "--listen", "127.0.0.1:0"], tmp_path)).plain
    spec = {"type": "ExternalName", "externalName": name, "ports": [{"name": "http", "port": private.port}]}
    create(objects.make("Service", namespace, "app", spec=spec))
    assert get(private, HOST).status == 200
    assert get(serve_cluster().plain, HOST).status in (502, 503)
