"""Measures `fairlead connect` and `forward` beside `kubectl port-forward`, over TLS on the lab cluster."""

import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from bench import procfs
from bench.entry import Parser, run_main
from bench.measure import MeasurementError
from bench.page import replace_block
from bench.sandbox import find_program, running
from bench.tables import join, number, table
from bench.tunnel import pod
from bench.tunnel.clients import MEBIBYTES, ROUND_TRIPS, Way, logins_at_once, measure
from tests.lab.control import Api, Lab, running_lab
from tests.lab.objects import make

LOGINS = 200
TITLES = {
    "download": "Download, MB/s",
    "upload": "Upload, MB/s",
    "round trip": "64-byte round trip, µs",
    "first byte": "From start to first byte, ms",
    "memory": "The client's peak memory, MiB",
}


def start_pod(lab: Lab) -> str:
    container = {
        "name": "far",
        "image": "localhost/busybox:dev",
        "command": ["/usr/bin/python3", "-c", Path(pod.__file__).read_text()],
        "startupProbe": {"tcpSocket": {"port": pod.PORT}, "periodSeconds": 1, "failureThreshold": 60},
        "volumeMounts": [{"name": "usr", "mountPath": "/usr", "readOnly": True}],
    }
    volumes = [{"name": "usr", "hostPath": {"path": "/usr"}}]
    far = make("Pod", "default", "far", spec={"containers": [container], "volumes": volumes})
    Api(lab).create(far)
    lab.admin("wait", "--for=condition=Ready", "--timeout=60s", "pod/far")
    return str(Api(lab).get(far)["status"]["podIP"])


@contextmanager
def gateway(fairlead: Path, lab: Lab) -> Iterator[None]:
    """With its defaults and the API server's own certificate. The environment leads both kinds of client to it."""
    lab.admin("create", "clusterrolebinding", "user", "--clusterrole=admin", "--serviceaccount=default:default")
    token = lab.admin("create", "token", "default")
    pair = [
        f"--{flag}={lab.ca_file.with_name(f'apiserver.{kind}')}" for flag, kind in (("cert", "crt"), ("key", "key"))
    ]
    flags = ["--cluster", f"--kubeconfig={lab.admin_kubeconfig}", "--tunnels", "--listen-tls=127.0.0.1:0", *pair]
    with (
        tempfile.TemporaryDirectory() as home,
        open(f"{home}/stderr", "w") as log,
        running([str(fairlead), "serve", *flags], stdout=subprocess.DEVNULL, stderr=log) as server,
    ):
        while "ready" not in (said := Path(log.name).read_text()):
            if server.poll() is not None:
                raise MeasurementError(said)
            time.sleep(0.05)
        server_url = re.findall(r"https://127\S+", said)[0]
        os.environ.update(HOME=home, FAIRLEAD_SERVER=server_url, FAIRLEAD_TOKEN=token, FAIRLEAD_CA=str(lab.ca_file))
        yield


def verdict(name: str, ours: float, theirs: float) -> str:
    if name == "memory":
        return f"under 10: {'met' if ours < 10 else 'MISSED'}"
    ratio = ours / theirs if name in ("download", "upload") else theirs / ours
    return f"{ratio:.1f}x: {'met' if ratio >= 2 else 'MISSED'}"


def run(fairlead: Path, repeats: int) -> str:
    with running_lab() as lab, lab.network():
        address = start_pod(lab)
        kubectl = [str(lab.kubectl), f"--kubeconfig={lab.admin_kubeconfig}", "port-forward", "pod/far", f":{pod.PORT}"]
        ways = [
            Way("`connect`", [str(fairlead), "connect", "pod/far", str(pod.PORT)], listens=False),
            Way("`forward`", [str(fairlead), "forward", "pod/far", f"0:{pod.PORT}"], listens=True),
            Way("kubectl", kubectl, listens=True),
            Way("No tunnel", [], listens=False),
        ]
        with gateway(fairlead, lab):
            rounds = [[measure(way, address) for way in ways] for _ in range(repeats)]
            heard, seconds = logins_at_once(ways[0], LOGINS)
    lines = [["", *(way.name for way in ways), "Our worse one, against 2x"]]
    for name, title in TITLES.items():
        row = [median(each[name] for each in runs) for runs in zip(*rounds, strict=True) if name in runs[0]]
        worse = min(row[:2]) if name in ("download", "upload") else max(row[:2])
        lines.append([title, *map(number, row), *[""] * (len(ways) - len(row)), verdict(name, worse, row[2])])
    return join(
        f"Measured by `./dev bench tunnel` on {procfs.machine()}, which ran the cluster, the gateway and both ends. "
        f"Each figure is the median of {repeats} runs, of {MEBIBYTES} MiB or {ROUND_TRIPS:,} round trips.",
        table(lines),
        f"Of {LOGINS} `connect` processes started at once, {heard} reached the pod, in {seconds:.1f} s in all.",
    )


def main() -> None:
    parser = Parser("tunnel", __doc__)
    parser.add_argument("--repeats", type=int, choices=range(1, 100), default=3, metavar="N")
    parser.add_argument("--report", action="store_true", help="rewrite the table in docs/tunnels.md")
    arguments = parser.parse_args()
    text = run(find_program(str(arguments.fairlead.absolute())), arguments.repeats)
    print(text)
    if arguments.report:
        replace_block(Path("docs/tunnels.md"), "tunnel", text)


if __name__ == "__main__":
    run_main(main)
