"""The columns of the table, and the rows that each can run."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from bench import configs
from bench.rows import MIB, Row


@dataclass(frozen=True)
class Proxy:
    name: str
    program: str
    configure: Callable[[Row, Path], configs.Launch]
    version_flag: str = "--version"
    conda_openssl: bool = False


def fairlead_without_log(row: Row, folder: Path) -> configs.Launch:
    return configs.fairlead(replace(row, access_log=False), folder)


OURS = [
    Proxy("fairlead", "fairlead", configs.fairlead),
    Proxy("fairlead-conda", "fairlead", configs.fairlead, conda_openssl=True),
    Proxy("fairlead-nolog", "fairlead", fairlead_without_log),
]
PEERS = [
    Proxy("nginx", "nginx", configs.nginx, "-v"),
    Proxy("haproxy", "haproxy", configs.haproxy, "-v"),
    Proxy("nghttpx", "nghttpx", configs.nghttpx),
    Proxy("h2o", "h2o", configs.h2o),
    Proxy("traefik", "traefik", configs.traefik, "version"),
    Proxy("caddy", "caddy", configs.caddy, "version"),
]
RELAY = Proxy("relay", "bench_relay", configs.relay, "")
PROXIES = {proxy.name: proxy for proxy in [*OURS, *PEERS, RELAY]}


def belongs(proxy: Proxy, row: Row) -> bool:
    """Whether the row has this column. The relay is a floor only where a proxy could pass the same bytes on."""
    return {
        "fairlead-conda": row.uses_tls,
        "fairlead-nolog": row.access_log,
        "relay": not (row.uses_tls or row.reconnect or row.access_log or row.workers > 1),
    }.get(proxy.name, True)


def inability(proxy: Proxy, row: Row) -> str:
    """Why a peer cannot run a row, or nothing."""
    if proxy.name == "h2o" and row.grpc:
        return "has no HTTP/2 to backends"
    if proxy.name == "h2o" and row.up > 1024 * MIB:
        return "stores a whole request body before it forwards any"
    if proxy.name in ("traefik", "caddy") and row.workers > 1:
        return "has no fixed workers"
    return ""
