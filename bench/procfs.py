"""What the kernel says of a proxy's processes."""

import os
import platform
import re
import time
from contextlib import suppress
from functools import cache
from pathlib import Path


def group_members(leader: int) -> list[int]:
    members = []
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with suppress(ProcessLookupError):
            if os.getpgid(pid) == leader:
                members.append(pid)
    return members


def cpu_ns(pid: int) -> int:
    """User and system time of all the process's threads, from the clock that clock_getcpuclockid(3) names."""
    return time.clock_gettime_ns(~pid << 3 | 2)


def thread_cpu_ns(pids: list[int]) -> dict[int, int]:
    files = [path for pid in pids for path in Path(f"/proc/{pid}/task").glob("*/schedstat")]
    return {int(path.parent.name): int(path.read_text().split()[0]) for path in files}


def field(path: str, name: str) -> str:
    lines = (line.partition(":") for line in Path(path).read_text().splitlines())
    for key, _, value in lines:
        if key.strip() == name:
            return value.strip().removesuffix(" kB")
    raise ProcessLookupError(f"{path} has no {name}")


def machine() -> str:
    cpu = field("/proc/cpuinfo", "model name") if platform.machine() == "x86_64" else platform.machine()
    return f"{cpu}, {os.cpu_count()} cores, Linux {platform.release().partition('-')[0]}"


def idle_seconds() -> float:
    """Of all cores together."""
    return float(Path("/proc/uptime").read_text().split()[1])


def resident_kib(pids: list[int]) -> int:
    return sum(int(field(f"/proc/{pid}/smaps_rollup", "Rss")) for pid in pids)


def peak_kib(pids: list[int]) -> int:
    """Of the largest process: a sum would count twice the pages that a master shares with its worker."""
    return max(int(field(f"/proc/{pid}/status", "VmHWM")) for pid in pids)


def has_capabilities(pid: int) -> bool:
    return int(field(f"/proc/{pid}/status", "CapPrm"), 16) != 0


@cache
def openssl_version(library: str) -> str:
    found = re.search(rb"OpenSSL \d+\.\d+\.\d+", Path(library).read_bytes())
    return found[0].decode() if found else library


def loaded_openssl(pid: int) -> str:
    found = re.search(r"/.*/libcrypto\.so\S*", Path(f"/proc/{pid}/maps").read_text())
    return openssl_version(found[0]) if found else ""
