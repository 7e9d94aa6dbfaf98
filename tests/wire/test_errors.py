"""Failures explain themselves in the caller's own form, and give away no address."""

import json

import pytest

from wire.peers.message import GRPC, GRPC_MESSAGE
from wire.steps import assert_gateway_error, both_versions, cases, clients, round_trip

failures = cases(
    "target, status, reason", {"no route": ("/a", 404, "no_route"), "refused": ("/dead", 502, "connect_failed")}
)


@pytest.fixture
def gateway(serve, refusing_port):
    return serve("--to", f"/dead=http://127.0.0.1:{refusing_port}")


@both_versions
@failures
def test_plain_text_by_default(gateway, client, refusing_port, target, status, reason):
    call = client.request(target=target, fields=[("Accept", "*/*")])
    text = assert_gateway_error(call, status).replace(call.head["x-request-id"], "")
    assert call.head["content-type"].startswith("text/plain")
    assert "127.0.0.1" not in text
    assert str(refusing_port) not in text
    line = gateway.access_line(id=call.head["x-request-id"])
    assert (line["status"], line["reason"]) == (status, reason)


def test_log_has_the_full_cause(gateway, client, refusing_port):
    client.request(target="/dead")
    line = gateway.access_line(status=502)
    assert line["backend"] == f"127.0.0.1:{refusing_port}"
    assert "refused" in line["detail"].lower()


@failures
@cases(
    "fields",
    {
        "JSON": [("Accept", "application/json, */*")],
        "kubectl": [("User-Agent", "kubectl/v1.31.0 (linux/amd64) kubernetes/9edcffc")],
        "SPDY": [
            ("Connection", "Upgrade"),
            ("Upgrade", "SPDY/3.1"),
            ("X-Stream-Protocol-Version", "v4.channel.k8s.io"),
        ],
    },
)
def test_kubernetes_status(gateway, client, fields, target, status, reason):
    body = json.loads(assert_gateway_error(client.request(target=target, fields=fields), status))
    assert client.head["content-type"].startswith("application/json")
    assert {"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": status}.items() <= body.items()
    assert "127.0.0.1" not in body["message"]
    assert gateway.access_line(status=status)["reason"] == reason


@clients("h2")
@pytest.mark.parametrize(("target", "code"), [("/pkg.Service/Method", 12), ("/dead/Method", 14)])
def test_grpc_status(gateway, client, target, code):
    call = client.request("POST", target, GRPC, GRPC_MESSAGE)
    head = call.read_head()
    assert (head.status, head["content-type"], call.read_grpc_status()) == (200, "application/grpc", str(code))
    assert head["x-request-id"] in head["grpc-message"]
    assert "127.0.0.1" not in head["grpc-message"]
    assert gateway.access_line(kind="grpc")["grpc_status"] == code


@both_versions
def test_error_for_head_has_no_body(client):
    assert client.request("HEAD").read_response() == (404, b"")
    assert_gateway_error(client.request(), 404)


def test_hostile_path_cannot_break_the_status(client):
    call = client.request(target='/"},\\u0022<script>', fields=[("Accept", "application/json")])
    assert json.loads(assert_gateway_error(call, 404))["code"] == 404


@both_versions
def test_dead_route_spares_the_others(serve, connect, backend, refusing_port):
    client = connect(serve("--to", f"/dead=http://127.0.0.1:{refusing_port}", "--to", backend.url))
    assert_gateway_error(client.request(target="/dead"), 502)
    round_trip(client, backend)
