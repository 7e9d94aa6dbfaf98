"""The API proxy on the admin port."""

import contextlib
import signal
from http.client import HTTPConnection, IncompleteRead

import pytest

from api_proxy.steps import config_map
from cluster.clients import Kubectl, write_kubeconfig
from support.admin import (
    ADMIN,
    api,
    assert_promtool_accepts,
    close_stream,
    fetch,
    metrics,
    open_streams,
    wait_for_metric,
)
from support.waiting import PATIENCE, wait_until


def start_watch(program, path, cleanup):
    connection = cleanup.enter_context(contextlib.closing(HTTPConnection(*program.plain.address, timeout=PATIENCE)))
    # With no version, the API server may give up waiting for its own cache, and end the watch.
    connection.request("GET", f"{path}?watch=true&resourceVersion=0")
    return connection.getresponse()


def test_metrics(start_proxy, direct, namespace, maps):
    program = start_proxy(*ADMIN, "--watch-namespace", namespace)
    proxy, hits = program.caller, []
    assert metrics(program)["api_proxy_cache_bytes"] == 0
    proxy.must("POST", maps, config_map("a", {"bulk": "x" * 50_000}))
    wait_until(lambda: hits.append(proxy.get(maps).hit) or hits[-1], "a hit")
    for path in ("/version", f"{maps}?limit=1", f"/api/v1/namespaces/{namespace}/secrets"):
        assert proxy.get(path).status == 200
    assert proxy.get(maps, {"Host": "other.test"}).status == 403

    seen = metrics(program)
    counts = [seen[f'api_proxy_requests_total{{cache="{each}"}}'] for each in ("hit", "miss", "forwarded")]
    assert counts == [1, len(hits) - 1, 4]
    assert (seen['requests_total{kind="http",code="2xx"}'], seen["failures_total"]) == (len(hits) + 4, 1)
    assert (seen["api_proxy_cache_objects"], seen['open_streams{kind="http"}']) == (2, 0)
    assert 50_000 < seen["api_proxy_cache_bytes"] < 75_000
    assert min(seen['bytes_total{direction="in"}'], seen['bytes_total{direction="out"}']) > 50_000
    assert "--accept-hosts" in api(program, "summary")["failures"][0]["cause"]
    assert_promtool_accepts(program)
    direct.must("DELETE", f"{maps}/a")
    wait_for_metric(program, "api_proxy_cache_objects", 1)


def test_streams_are_listed_and_closed_and_a_drain_is_not_ready(start_proxy, lab, maps, cleanup, tmp_path):
    program = start_proxy(*ADMIN)
    watch = start_watch(program, maps, cleanup)
    kubeconfig = write_kubeconfig(tmp_path / "config", program.plain.url, lab.ca_file, "unused")
    session = Kubectl(lab.kubectl, kubeconfig, cleanup).start(
        "exec", "-n", "default", "shell", "--", "sh", "-c", "echo begun >&2; sleep 60"
    )
    session.wait_for_output("begun")
    streams = open_streams(program)
    expected = [("http", maps), ("websocket", "/api/v1/namespaces/default/pods/shell/exec")]
    assert [(each["kind"], each["path"]) for each in streams] == expected
    assert metrics(program)['open_streams{kind="websocket"}'] == 1
    close_stream(program, streams[1])
    session.wait()
    close_stream(program, streams[0])
    with pytest.raises((IncompleteRead, ConnectionResetError)):
        watch.read()
    assert open_streams(program) == []

    holds_the_drain = start_watch(program, maps, cleanup)
    assert holds_the_drain.status == 200
    assert fetch(program, "/readyz")[0] == 200
    program.send_signal(signal.SIGTERM)
    wait_until(lambda: fetch(program, "/readyz")[0] == 503, "the drain")
    assert fetch(program, "/healthz")[0] == 200
