"""Three network namespaces with no way out: clients - gateway - backends, and a link from the gateway to the lab.

They have no names, so they and their links go with the last process that uses them.
"""

import contextlib
import ctypes
import os
import subprocess
from pathlib import Path

from tests.lab.control import NODE_ADDRESS, Lab, in_network

CLONE_NEWNET = 0x40000000
GATEWAY = "198.18.0.1"
TUNNEL_GATEWAY = "198.18.0.3"  # the same gateway, by a path that can be broken alone
BACKENDS = "198.19.0.0/16"
LOSS = 0.01
SYSCTLS = {
    "tcp_congestion_control": "reno",  # BBR, where it is the default, spends the machine on pacing timers
    # A stalled reader then reaches the gateway after little traffic.
    "tcp_rmem": "4096 65536 262144",
    "tcp_wmem": "4096 16384 262144",
}


def backend_address(number: int) -> str:
    """The backends' namespace answers on all of them."""
    return f"198.19.{number // 250 % 250}.{number % 250 + 1}"


class Namespace:
    def __init__(self, file: Path) -> None:
        self.file = file

    @classmethod
    def new(cls, cleanup: contextlib.ExitStack) -> "Namespace":
        own = Path("/proc/thread-self/ns/net")
        with in_network(own):
            if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET) != 0:
                raise OSError(ctypes.get_errno(), "unshare")
            for name, value in SYSCTLS.items():
                Path("/proc/sys/net/ipv4", name).write_text(value)
            handle = cleanup.enter_context(own.open())
        made = cls(Path(f"/proc/{os.getpid()}/fd/{handle.fileno()}"))
        made.run("ip link set lo up")
        return made

    def entered(self) -> contextlib.AbstractContextManager[None]:
        return in_network(self.file)

    def run(self, command: str) -> str:
        path = {"PATH": f"{os.environ['PATH']}:/usr/sbin"}
        with self.entered():
            return subprocess.run(command.split(), env=path, check=True, stdout=subprocess.PIPE, text=True).stdout


class Network:
    def __init__(self, lab: Lab, cleanup: contextlib.ExitStack) -> None:
        self.clients, self.gateway, self.backends = (Namespace.new(cleanup) for _ in range(3))
        self._link("soak-clients", self.clients, "198.18.0")
        self._link("soak-backends", self.backends, "198.18.1")
        self._link("soak-lab", Namespace(lab.network_file), "198.18.2")
        cleanup.callback(self.gateway.run, "ip link delete soak-lab")
        self.gateway.run(f"ip address add {TUNNEL_GATEWAY}/24 dev soak-clients")
        self.gateway.run(f"ip route add {NODE_ADDRESS} via 198.18.2.2")
        self.gateway.run(f"ip route add {BACKENDS} via 198.18.1.2")
        self.backends.run(f"ip route add local {BACKENDS} dev lo")
        self._lossy = [
            (self.clients, "soak-clients"),
            (self.gateway, "soak-clients"),
            (self.gateway, "soak-backends"),
            (self.backends, "soak-backends"),
        ]

    def _link(self, name: str, other: Namespace, subnet: str) -> None:
        self.gateway.run(f"ip link add name {name} type veth peer name {name} netns {other.file}")
        for host, namespace in enumerate((self.gateway, other), start=1):
            namespace.run(f"ip address add {subnet}.{host}/24 dev {name}")
            namespace.run(f"ip link set {name} up")

    def start_losing_packets(self) -> None:
        """All but resets, which are not sent again: only keep-alives would find a lost one, minutes later."""
        chance = f"-m statistic --mode random --probability {LOSS}"
        for namespace, link in self._lossy:
            namespace.run(f"iptables -A INPUT -i {link} -p tcp --tcp-flags RST NONE {chance} -j DROP")

    def packets_lost(self) -> int:
        tables = (each.run("iptables -nvxL INPUT") for each in (self.clients, self.gateway, self.backends))
        return sum(int(line.split()[0]) for table in tables for line in table.splitlines() if "statistic" in line)
