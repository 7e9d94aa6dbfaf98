"""/metrics, and trace context in the access log."""

import shutil

from cryptography import x509

from ingress.objects import ingress, key_pair, service
from kube.api_server import refusal
from kube.conftest import api, follow, kubeconfig  # noqa: F401
from support.admin import ADMIN, assert_promtool_accepts, metrics, wait_for_metric
from support.certificates import KeyPair
from support.waiting import wait_until
from wire.peers.message import GRPC_MESSAGE
from wire.steps import (
    MIB,
    assert_flows,
    assert_gateway_error,
    four_pairings,
    open_grpc_stream,
    open_tunnel,
    pairings,
    round_trip,
    tunnel_pairings,
    with_flags,
)

TRACE_PARENT = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"


def expiry_of(pair) -> float:
    return x509.load_pem_x509_certificate(pair.cert.read_bytes()).not_valid_after_utc.timestamp()


@with_flags("--access-log", "off")
def test_requests_bytes_and_latency_are_counted_without_a_log(gateway, client, backend):
    round_trip(client, backend, "POST", "/", body=b"12345")
    client.request()
    backend.next_request().respond(503)
    assert client.read_response() == (503, b"")
    expected = {
        'requests_total{kind="http",code="2xx"}': 1,
        'requests_total{kind="http",code="5xx"}': 1,
        'requests_total{kind="grpc",code="2xx"}': 0,
        'closes_total{reason="complete",by="backend"}': 2,
        'bytes_total{direction="in"}': 5,
        'bytes_total{direction="out"}': 2,
        'response_seconds_count{kind="http"}': 2,
        'response_seconds_bucket{kind="http",le="+Inf"}': 2,
        'open_streams{kind="http"}': 0,
        "failures_total": 1,
        "ready": 1,
    }
    seen = metrics(gateway)
    assert {series: seen[series] for series in expected} == expected
    assert_promtool_accepts(gateway)


def test_a_slow_answer_is_in_none_of_the_quick_buckets(gateway, client, backend):
    client.request()
    served = backend.next_request()
    for _ in range(3):  # scrapes are a tenth of a second apart
        assert metrics(gateway)['open_streams{kind="http"}'] == 1
    served.respond()
    client.read_response()
    seen = metrics(gateway)
    assert seen['response_seconds_bucket{kind="http",le="0.0005"}'] == 0
    assert seen['response_seconds_bucket{kind="http",le="0.1"}'] == 0
    assert 0.1 < seen['response_seconds_sum{kind="http"}'] < 60


def test_the_workers_are_summed(serve, connect, echo):
    gateway = serve("--workers", 3, "--to", echo.plain.url)
    for _ in range(6):
        assert connect(gateway).request(target=f"/bytes?count={MIB}").read_response()[0] == 200
    seen = metrics(gateway)
    assert (seen['requests_total{kind="http",code="2xx"}'], seen['bytes_total{direction="out"}']) == (6, 6 * MIB)


@tunnel_pairings
def test_a_tunnel_counts_while_it_is_open_and_only_once(gateway, client, backend):
    call, served = open_tunnel(client, backend)
    assert_flows(call, served)
    watched = ['requests_total{kind="websocket",code="1xx"}', 'bytes_total{direction="in"}']
    seen = metrics(gateway)
    assert [seen[series] for series in [*watched, 'open_streams{kind="websocket"}']] == [1, 4, 1]
    call.abort()
    wait_for_metric(gateway, 'open_streams{kind="websocket"}', 0)
    assert [metrics(gateway)[series] for series in watched] == [1, 4]


@pairings(("h2", "h2"))
def test_grpc_statuses_are_counted_and_strange_ones_are_unknown(gateway, client, backend):
    for status in "5", "99":
        call, served = open_grpc_stream(client, backend)
        call.end()
        served.end([("grpc-status", status)])
        assert call.read_grpc_status() == status
    wait_for_metric(gateway, 'grpc_calls_total{status="UNKNOWN"}', 1)
    seen = metrics(gateway)
    assert seen['grpc_calls_total{status="NOT_FOUND"}'] == 1
    assert seen['bytes_total{direction="out"}'] == 2 * len(GRPC_MESSAGE)


def test_nothing_that_clients_or_tenants_write_makes_a_series(site, connect, refusing_port):
    gateway = site()
    before = metrics(gateway).keys()
    down = service("down", ("127.0.0.1", refusing_port))
    gateway.apply(*down, *(ingress(f"web{i}", host=f"{i}.test", service="down") for i in range(20)))
    for i in range(20):
        assert_gateway_error(connect(gateway).request(f"M{i}", f"/{i}", host=f"{i}.test"), 502)
    after = metrics(gateway)
    assert after.keys() == before
    assert after['closes_total{reason="connect_failed",by="backend"}'] == 20


def test_reloads_routes_problems_and_the_first_secret_to_expire(site, ca, certificate):
    gateway = site(ingress())
    before = metrics(gateway)
    assert (before["route_reloads_total"], before["problems"], before['routes{state="failing"}']) == (1, 0, 0)
    stale = ca.issue("old.test", expired=True)
    gateway.apply(
        ingress(secret="tls"),
        ingress("old", host="old.test", secret="old", service="missing"),
        key_pair("tls", ca.issue("app.test")),
        key_pair("old", stale),
    )
    after = metrics(gateway)
    assert after["route_reloads_total"] > 1
    assert after["problems"] >= 1
    assert (after['routes{state="serving"}'], after['routes{state="failing"}']) == (2, 1)
    assert after['certificate_expiry_timestamp_seconds{source="secrets"}'] == expiry_of(stale)
    assert after['certificate_expiry_timestamp_seconds{source="flags"}'] == expiry_of(certificate)
    assert_promtool_accepts(gateway)


def test_certificate_files_that_change(start_gateway, ca, tmp_path):
    pair = KeyPair(*(shutil.copy(file, tmp_path) for file in ca.issue()))
    gateway = start_gateway(*ADMIN, "--listen-tls", "127.0.0.1:0", *pair.flags, "--to", "http://127.0.0.1:1")
    replacement = ca.issue(expired=True)
    shutil.copy(replacement.cert, tmp_path)
    wait_for_metric(gateway, 'certificate_reloads_total{result="refused"}', 1)
    assert metrics(gateway)["problems"] == 1
    shutil.copy(replacement.key, tmp_path)
    wait_for_metric(gateway, 'certificate_reloads_total{result="loaded"}', 1)
    assert metrics(gateway)['certificate_expiry_timestamp_seconds{source="flags"}'] == expiry_of(replacement)


def test_watch_health_follows_an_outage(api, follow):  # noqa: F811
    gateway = follow(*ADMIN)
    wait_for_metric(gateway, 'kube_watches{state="starting"}', 0)
    watches = metrics(gateway)['kube_watches{state="healthy"}']
    assert watches >= 3
    api.fault = lambda call: refusal(503) if call.resource == "ingresses" else None
    api.cut()
    wait_for_metric(gateway, 'kube_watches{state="failing"}', 1)
    assert metrics(gateway)["kube_watch_failures_total"] >= 1
    assert_promtool_accepts(gateway)
    api.fault = lambda call: None
    wait_until(lambda: metrics(gateway)['kube_watches{state="healthy"}'] == watches, "the watch to recover")


@four_pairings
def test_trace_context_passes_through_and_is_logged(gateway, client, backend):
    fields = [("TraceParent", TRACE_PARENT), ("tracestate", 'a=1,b="2'), ("tracestate", "c=3"), ("baggage", "k=v")]
    head = round_trip(client, backend, target="/traced", fields=fields).head
    assert (head["traceparent"], head["baggage"]) == (TRACE_PARENT, "k=v")
    assert head.values("tracestate") == ['a=1,b="2', "c=3"]
    line = gateway.access_line(path="/traced")
    assert (line["traceparent"], line["tracestate"]) == (TRACE_PARENT, 'a=1,b="2, c=3')
    round_trip(client, backend, target="/plain")
    assert not {"traceparent", "tracestate"} & gateway.access_line(path="/plain").keys()


def test_a_tunnel_keeps_its_trace_context_for_its_line(gateway, client, backend):
    call, _ = open_tunnel(client, backend, fields=[("traceparent", TRACE_PARENT), ("tracestate", "a=" + "x" * 9000)])
    call.abort()
    line = gateway.access_line(kind="websocket")
    assert (line["traceparent"], len(line["tracestate"])) == (TRACE_PARENT, 512)
