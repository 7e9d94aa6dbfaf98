"""Tunnels on the admin port."""

from cluster.clients import assert_line_returns
from support.admin import ADMIN, api, assert_promtool_accepts, close_stream, metrics, open_streams


def test_a_tunnel_is_one_stream_across_resumes_and_stays_closed(laptop, serve_target, log_in_through_link, target):
    gateway = serve_target(*ADMIN, "--workers", 2)
    link = log_in_through_link(gateway)
    client = laptop.connect("app")
    assert_line_returns(client)
    (before,) = open_streams(gateway)
    assert (before["user"], before["route"]) == ("alice", "app")

    link.cut()
    assert_line_returns(client)
    (after,) = open_streams(gateway)
    assert (after["id"], after["bytes_in"]) == (before["id"], 2 * before["bytes_in"])
    seen = metrics(gateway)
    assert (seen['tunnel_events_total{event="resumed"}'], seen[f'open_streams{{kind="{after["kind"]}"}}']) == (1, 1)
    assert seen['bytes_total{direction="in"}'] >= after["bytes_in"] > 0
    assert_promtool_accepts(gateway)

    close_stream(gateway, after)
    assert client.wait() == 1
    assert "an operator closed this stream" in client.stderr
    assert (open_streams(gateway), target.accepted) == ([], 1)
    assert "alice" in [failure["user"] for failure in api(gateway, "summary")["failures"]]
