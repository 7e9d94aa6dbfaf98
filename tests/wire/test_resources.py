"""Workers share the connections, and descriptors are given back or, once gone, shed only new connections."""

import collections
import ctypes
import os
import resource
from pathlib import Path

import pytest

from support.waiting import PATIENCE, wait_until
from wire.peers.wire import readable
from wire.steps import (
    assert_flows,
    assert_gateway_error,
    backends,
    finish_stream,
    open_grpc_stream,
    open_stream,
    open_tunnel,
    round_trip,
)


def descriptors(gateway) -> list[str]:
    return os.listdir(f"/proc/{gateway.pid}/fd")


def streams_per_worker(gateway, connect, backend, count) -> list[int]:
    """Each worker has its own pool, so its streams share one HTTP/2 connection to the backend."""
    wires = [open_grpc_stream(connect(gateway), backend)[1].wire for _ in range(count)]
    return list(collections.Counter(wires).values())


@backends("h2")
@pytest.mark.parametrize("workers", [1, 3])
def test_long_streams_spread_evenly_over_the_workers(serve, connect, backend, workers):
    gateway = serve("--workers", workers, "--to", backend.url)
    assert streams_per_worker(gateway, connect, backend, 4 * workers) == [4] * workers


@backends("h2")
def test_workers_default_to_the_usable_cpus(serve, connect, backend):
    gateway = serve("--to", backend.url, launcher=["taskset", "--cpu-list", min(os.sched_getaffinity(0))])
    assert streams_per_worker(gateway, connect, backend, 4) == [4]


def test_lines_of_several_workers_never_mix(serve, connect, backend):
    gateway = serve("--workers", 4, "--to", f"/app={backend.url}")
    for client in [connect(gateway) for _ in range(8)]:
        client.wire.send(b"GET /%s HTTP/1.1\r\nHost: a\r\n\r\n" % (b"a" * 500) * 50)
    assert len({line["id"] for line in gateway.wait_for_access_lines(400, status=404)}) == 400


def test_every_ending_gives_its_descriptors_back(gateway, connect, backend):
    def churn():
        for protocol in ("h1", "h2", "h1-tls"):
            for opener in (open_stream, open_tunnel):
                for side in (0, 1):
                    ends = opener(connect(gateway, protocol), backend)
                    assert_flows(*ends)
                    ends[side].wire.reset()
                    ends[1 - side].wire.close()

    before = len(descriptors(gateway))
    for _ in range(5):
        churn()
    spare_pipes = 8
    wait_until(lambda: len(descriptors(gateway)) <= before + spare_pipes, "descriptors to be closed")


def test_a_closed_socket_that_another_process_still_holds_is_not_heard(gateway, connect, backend, cleanup):
    """As a credential plugin holds all of them while it starts."""
    before = set(descriptors(gateway))
    call, served = open_tunnel(connect(gateway), backend)
    syscall, pidfd_open, pidfd_getfd = ctypes.CDLL(None).syscall, 434, 438
    process = syscall(pidfd_open, gateway.pid, 0)
    cleanup.callback(os.close, process)
    opened = set(descriptors(gateway)) - before
    for number in opened:
        cleanup.callback(os.close, syscall(pidfd_getfd, process, int(number), 0))
    call.wire.reset()
    wait_until(lambda: len(opened & set(descriptors(gateway))) <= len(opened) - 2, "both sockets to be closed")
    watched = {
        line.split()[1]
        for number in before
        for line in Path(f"/proc/{gateway.pid}/fdinfo/{number}").read_text().splitlines()
        if line.startswith("tfd:")
    }
    assert watched
    assert not watched & opened
    served.wire.reset()
    round_trip(connect(gateway), backend)


def test_running_out_of_descriptors_sheds_new_connections_only(gateway, client, connect, dial, backend):
    streams = [open_tunnel(client, backend), open_stream(connect(gateway, "h2-tls"), backend)]
    needing_a_backend = connect(gateway, "h2")
    needing_a_backend.ping()
    limit = max(map(int, descriptors(gateway))) + 10
    resource.prlimit(gateway.pid, resource.RLIMIT_NOFILE, (limit, limit))

    crowd = [dial(gateway.plain) for _ in range(limit)]
    assert readable(crowd[-1:], PATIENCE), "a connection beyond the limit is left waiting"
    assert crowd[-1].read_to_end() == b""
    assert_gateway_error(needing_a_backend.request(), 502)
    for call, served in streams:
        served.send(bytes(60000))
        assert call.read(60000) == bytes(60000)
        assert_flows(call, served)

    for wire in crowd:
        wire.close()
    wait_until(lambda: len(descriptors(gateway)) < limit - 5, "the crowd to leave")
    round_trip(connect(gateway), backend)
    for ends in streams:
        finish_stream(*ends)
