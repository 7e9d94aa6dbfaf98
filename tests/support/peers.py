"""What every test that runs somebody else's proxy needs."""

import contextlib
import os
import shutil
import socket
from pathlib import Path

import pytest

TOOLS = Path(os.environ.get("FAIRLEAD_TOOLS", "/var/tmp/fairlead-tools"))
NGINX_UPGRADES = "proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection upgrade;"


def find_peer(name: str) -> str:
    program = shutil.which(name.lower(), path=f"{TOOLS}/bench/bin:/usr/sbin")
    if not program:
        pytest.skip(f"{name} is not installed; ./dev test does that, with micromamba on PATH")
    return program


@contextlib.contextmanager
def reserved_port():
    """Refuses connections, and is given to nobody else, but a server can still listen on it."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def nginx_config(folder: object, http: str) -> str:
    """For one process in the foreground, which writes only in `folder`. `http` is the inside of that block."""
    paths = "".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "scgi", "uwsgi"))
    return f"daemon off; master_process off; user root; pid {folder}/nginx.pid; events {{}} http {{ {paths} {http} }}"
