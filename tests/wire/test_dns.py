"""Backend names are looked up off the loop, and again when they change."""

import fcntl
import os
import signal
import time
from pathlib import Path

import pytest

from support.waiting import PATIENCE, wait_until
from wire.steps import answer, finish_stream, open_tunnel, round_trip

# The gateway gets a mount namespace in which names come from the test's own hosts file and from nowhere else.
MOUNT_AND_RUN = 'mount --bind "$0/hosts" /etc/hosts && mount --bind "$0/nsswitch.conf" /etc/nsswitch.conf && exec "$@"'


@pytest.fixture
def hosts(tmp_path):
    return tmp_path / "hosts"


@pytest.fixture
def serve_name(serve, tmp_path, hosts, backend):
    """Routes to `pod.test`, at the port of `backend`."""

    def start(addresses, *flags, fifo=False):
        if fifo:
            os.mkfifo(hosts)
        else:
            hosts.write_text("".join(f"{address} pod.test\n" for address in addresses))
        (tmp_path / "nsswitch.conf").write_text("hosts: files\n")
        launcher = ["unshare", "--map-root-user", "--mount", "sh", "-c", MOUNT_AND_RUN, tmp_path]
        route = f"http://pod.test:{backend.endpoint.port}"
        return serve("--workers", 1, "--to", route, *flags, launcher=launcher, env={"RESOLV_MULTI": "on"})

    return start


def test_changed_address_takes_new_requests_and_spares_old_streams(serve_name, hosts, connect, backend, start_backend):
    moved = start_backend(host="127.0.0.2", port=backend.endpoint.port)
    gateway = serve_name(["127.0.0.1"])
    tunnel = open_tunnel(connect(gateway), backend)
    client = connect(gateway)
    round_trip(client, backend)
    with hosts.open("r+") as file:  # In place, so that the name is never absent.
        file.write("127.0.0.2")
    deadline = time.monotonic() + PATIENCE
    while served := client.request() and backend.next_request(unless=moved.listener):
        served.respond()
        client.read_response()
        assert time.monotonic() < deadline, "requests still go to the old address"
        time.sleep(0.1)
    answer(client, moved)
    finish_stream(*tunnel)


def test_refusing_address_is_followed_by_the_next(serve_name, connect, backend, start_backend):
    living = start_backend(host="127.0.0.3", port=backend.endpoint.port)
    backend.close()
    client = connect(serve_name(["127.0.0.2", "127.0.0.3", "127.0.0.4"]))
    for _ in range(3):
        client.request("POST", body=b"body")
        served = living.next_request()
        assert served.read_body() == b"body"
        served.respond(fields=[("Connection", "close")])
        assert client.read_response() == (200, b"")


def test_slow_lookup_stalls_only_its_own_requests(serve_name, hosts, connect, backend):
    gateway = serve_name(["127.0.0.1"], "--to", f"/direct={backend.url}", "--connect-timeout", "1m")
    with hosts.open() as file:
        # A lease makes the resolver wait in open(). The notice of that comes as a signal that is ignored by default.
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        waiting, leaving = connect(gateway).request(), connect(gateway).request(target="/leaving")
        wait_until(lambda: fcntl.fcntl(file, fcntl.F_GETLEASE) != fcntl.F_WRLCK, "the lookup to begin")
        round_trip(connect(gateway), backend, target="/direct")
        leaving.abort()
        assert gateway.access_line(path="/leaving")["ended_by"] == "client"
    answer(waiting, backend)


def test_one_living_address_among_many_is_always_found(serve_name, connect, backend):
    client = connect(serve_name([f"127.0.0.{host}" for host in range(1, 9)]))
    for _ in range(8):
        round_trip(client, backend)


def test_names_that_hang_hold_up_neither_another_name_nor_the_exit(serve_name, hosts, connect, backend):
    """A FIFO with no writer holds each look-up that reaches the hosts file, and a number never reaches it."""
    port = backend.endpoint.port
    routes = [f"--to=/{index}=http://slow{index}.test:{port}" for index in range(8)]
    gateway = serve_name([], *routes, f"--to=/quick=http://0x7f000001:{port}", fifo=True)
    for index in range(8):
        connect(gateway).request(target=f"/{index}")
    tasks = Path(f"/proc/{gateway.pid}/task")
    wait_until(
        lambda: any("wait_for_partner" in (task / "wchan").read_text() for task in tasks.iterdir()), "a look-up to hang"
    )
    round_trip(connect(gateway), backend, target="/quick")
    gateway.stop()
