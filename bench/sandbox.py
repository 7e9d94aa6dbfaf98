"""The private network, the scratch folder, and the processes that run in them."""

import ctypes
import os
import re
import resource
import shutil
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fcntl import ioctl
from pathlib import Path
from socket import socket
from struct import pack
from typing import Any

from bench.configs import BUNDLE, CERTIFICATE, KEY
from bench.proxies import Proxy

LIBC = ctypes.CDLL(None, use_errno=True)
PR_SET_CHILD_SUBREAPER = 36
CLONE_NEWUSER = 0x10000000
CLONE_NEWNET = 0x40000000
SIOCSIFFLAGS = 0x8914
IFF_UP = 1
NOBODY = 65534
SYSCTLS = {
    "net/core/somaxconn": "65535",
    "net/ipv4/tcp_max_syn_backlog": "65535",
    "net/ipv4/ip_local_port_range": "10000 65535",
    "net/ipv4/tcp_max_tw_buckets": "0",  # Closed connections must not use up the ports.
    "net/ipv4/tcp_congestion_control": "reno",  # BBR, where it is the default, would pace loopback with timers.
}


def enter_private_network(again: bool = False) -> None:
    """Processes that are running stay in the one before. The rights that the first call gains serve for later ones."""
    user, group = 0 if again else os.geteuid(), os.getegid()
    if LIBC.unshare(CLONE_NEWNET | (CLONE_NEWUSER if user else 0)) != 0:
        raise SystemExit(f"bench: cannot make a network namespace ({os.strerror(ctypes.get_errno())}); run as root")
    if user:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    with socket() as handle:
        ioctl(handle, SIOCSIFFLAGS, pack("16sH22x", b"lo", IFF_UP))
    for name, value in SYSCTLS.items():
        Path("/proc/sys", name).write_text(value)


def two_cores() -> tuple[int, int]:
    """One for the proxy and one for the load."""
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        raise SystemExit("bench: needs two cores")
    return cores[-1], cores[0]


def find_program(name: str) -> Path:
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    if not found:
        raise SystemExit(f"bench: cannot find {name}; ./dev bench installs and builds all that is needed")
    return Path(found).resolve()


@contextmanager
def running(command: list[str], grace: float = 0, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Runs a command in a process group of its own. With `grace`, it has that long to end by itself when told to."""
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                if grace:
                    os.killpg(process.pid, signal.SIGINT)
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(grace)
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            # A worker that outlived its master would still hold the port.
            with suppress(ChildProcessError):
                while True:
                    os.waitpid(-process.pid, 0)


class Sandbox:
    def __init__(self, folder: Path, proxies: list[Proxy], fairlead: Path, tools: Path) -> None:
        self.proxy_core, self.load_core = two_cores()
        self.folder = folder
        self.unprivileged: dict[str, Any] = (
            {} if os.geteuid() else {"user": NOBODY, "group": NOBODY, "extra_groups": []}
        )
        folder.chmod(0o755)
        built = {"fairlead": fairlead, "bench_load": tools / "bench_load", "bench_relay": tools / "bench_relay"}
        # What was built is copied, since an unprivileged user may be unable to reach it, and it may be rebuilt.
        self.programs = {
            name: Path(shutil.copy(find_program(str(built[name].absolute())), folder / name))
            if name in built
            else find_program(name)
            for name in {"bench_load", "bench_relay", *(proxy.program for proxy in proxies)}
        }
        self.conda_openssl = self._copy_conda_openssl()
        self.credentials = self._make_certificate()

        enter_private_network()
        LIBC.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (descriptors, descriptors))
        # The kernel updates a CPU clock only when its task is switched out, which reading from the same core does.
        os.sched_setaffinity(0, {self.proxy_core})

    def _copy_conda_openssl(self) -> dict[str, str]:
        """Returns the environment that loads nginx's OpenSSL, and no other library of conda-forge's."""
        libraries = self.folder / "openssl"
        libraries.mkdir()
        for name in ("libssl.so.3", "libcrypto.so.3"):
            shutil.copy(find_program("nginx").parent.parent / "lib" / name, libraries)
        return {"LD_LIBRARY_PATH": str(libraries)}

    def _make_certificate(self) -> list[Path]:
        # h2o looks for an address among the DNS names.
        command = f"""openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2 -subj /CN=localhost
            -addext subjectAltName=DNS:localhost,DNS:127.0.0.1,IP:127.0.0.1 -keyout {KEY} -out {CERTIFICATE}"""
        subprocess.run(command.split(), cwd=self.folder, check=True, capture_output=True)
        certificate, key, bundle = (self.folder / name for name in (CERTIFICATE, KEY, BUNDLE))
        bundle.write_text(certificate.read_text() + key.read_text())
        for path in (key, bundle):
            path.chmod(0o644)
        return [certificate, key, bundle]

    def on_load_core(self, program: str, flags: str) -> list[str]:
        return ["taskset", "-c", str(self.load_core), str(self.programs[program]), *flags.split()]

    def version(self, proxy: Proxy) -> str:
        if not proxy.version_flag:
            return ""
        command = [str(self.programs[proxy.program]), proxy.version_flag]
        output = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout
        found = re.search(r"\d+\.\d+\.\d+", output)
        return found[0] if found else ""
