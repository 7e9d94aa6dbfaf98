"""Instructions for each operation, which are steady where time is not. The kernel's are not counted."""

import re
import subprocess
from collections.abc import Callable
from pathlib import Path

from bench.admin.programs import BACKEND, PATIENCE, gateway_flags, open_tunnel, serving
from bench.configs import PROXY, PROXY_PORT
from bench.measure import MeasurementError

FEW, MANY = 500, 5500


def h2load(count: int, *arguments: str) -> None:
    report = subprocess.run(["h2load", f"-n{count}", *arguments], capture_output=True, text=True, timeout=PATIENCE)
    if f"{count} 2xx" not in report.stdout:
        raise MeasurementError(f"some requests failed:\n{report.stdout}{report.stderr}")


def http1_requests(count: int, _folder: Path) -> None:
    h2load(count, "--h1", f"http://{PROXY}/bytes?count=100")


def grpc_calls(count: int, folder: Path) -> None:
    (folder / "message").write_bytes(b"\0\0\0\0\4ahoy")
    fields = ["-Hcontent-type: application/grpc", "-Hte: trailers"]
    h2load(count, f"-d{folder / 'message'}", *fields, f"http://{PROXY}/bench.Echo/Call")


def tunnel_round_trips(count: int, _folder: Path) -> None:
    with open_tunnel("localhost", "/") as tunnel:
        for _ in range(count):
            tunnel.sendall(b"x")
            if tunnel.recv(1) != b"x":
                raise MeasurementError("the tunnel ended")


LOADS = {"HTTP/1.1 request": http1_requests, "gRPC call": grpc_calls, "Round trip in a tunnel": tunnel_round_trips}


def instructions(fairlead: Path, load: Callable[[int, Path], None], folder: Path) -> float:
    """The difference between two runs leaves out the start and the stop."""

    def total(count: int) -> int:
        output = folder / "cachegrind.out"
        output.unlink(missing_ok=True)
        valgrind = ["/usr/bin/valgrind", "--tool=cachegrind", "--cache-sim=no", f"--cachegrind-out-file={output}"]
        with serving([*valgrind, str(fairlead), *gateway_flags(1), "--to", f"http://{BACKEND}"], PROXY_PORT, PATIENCE):
            load(count, folder)
        return int(re.findall(r"^summary: (\d+)", output.read_text(), re.MULTILINE)[0])

    return (total(MANY) - total(FEW)) / (MANY - FEW)
