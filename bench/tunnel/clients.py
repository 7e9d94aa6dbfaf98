"""Each way of reaching the pod, as a context that gives a pair of descriptors."""

import os
import re
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median
from typing import NamedTuple

from bench import procfs
from bench.measure import MeasurementError
from bench.sandbox import running
from bench.tunnel import pod

MEBIBYTES = 1024
ROUND_TRIPS = 3000


class Way(NamedTuple):
    name: str
    command: list[str]  # if it is empty, the pod is dialled
    listens: bool


class Channel(NamedTuple):
    source: int
    sink: int
    pid: int | None

    def read(self, count: int) -> None:
        space = memoryview(bytearray(min(count, pod.BLOCK)))
        while count > 0:
            if not (got := os.readv(self.source, [space[:count]])):
                raise MeasurementError("the stream ended early")
            count -= got

    def write(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[os.write(self.sink, rest) :]


@contextmanager
def dialled(host: str, port: int, pid: int | None) -> Iterator[Channel]:
    with socket.create_connection((host, port)) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        yield Channel(connection.fileno(), connection.fileno(), pid)


@contextmanager
def opened(way: Way, pod_address: str) -> Iterator[Channel]:
    if not way.command:
        with dialled(pod_address, pod.PORT, None) as channel:
            yield channel
        return
    with running(way.command, 1, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as client:
        assert client.stdin and client.stdout
        if not way.listens:
            yield Channel(client.stdout.fileno(), client.stdin.fileno(), client.pid)
            return
        if not (port := re.search(rb"127\.0\.0\.1:(\d+)", client.stdout.readline())):
            raise MeasurementError(f"{way.name} did not listen")
        with dialled("127.0.0.1", int(port[1]), client.pid) as channel:
            yield channel


def measure(way: Way, pod_address: str) -> dict[str, float]:
    figures, starts, peaks = {}, [], []
    for order, blocks in ((pod.ECHO, 0), (pod.SEND, MEBIBYTES), (pod.RECEIVE, MEBIBYTES)):
        began = time.perf_counter()
        with opened(way, pod_address) as channel:
            channel.read(1)
            starts.append(time.perf_counter() - began)
            channel.write(order + blocks.to_bytes(4))
            began = time.perf_counter()
            if order == pod.ECHO:
                figures["round trip"] = median(round_trip(channel) for _ in range(ROUND_TRIPS)) * 1e6
            elif order == pod.SEND:
                channel.read(blocks * pod.BLOCK)
                figures["download"] = blocks * pod.BLOCK / (time.perf_counter() - began) / 1e6
            else:
                block = bytes(pod.BLOCK)
                for _ in range(blocks):
                    channel.write(block)
                channel.read(1)
                figures["upload"] = blocks * pod.BLOCK / (time.perf_counter() - began) / 1e6
            peaks += [procfs.peak_kib([channel.pid]) / 1024] if channel.pid else []
    return figures | {"first byte": median(starts) * 1e3} | ({"memory": max(peaks)} if peaks else {})


def round_trip(channel: Channel) -> float:
    began = time.perf_counter()
    channel.write(bytes(64))
    channel.read(64)
    return time.perf_counter() - began


def logins_at_once(way: Way, count: int) -> tuple[int, float]:
    """How many of so many clients, started together, hear the pod, and the seconds that this takes."""
    began = time.perf_counter()
    clients = [subprocess.Popen(way.command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) for _ in range(count)]
    heard = sum(client.communicate()[0] == b"!" and client.returncode == 0 for client in clients)
    return heard, time.perf_counter() - began
