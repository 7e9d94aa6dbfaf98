"""Other people's proxies. Each function gives the command and the files for one that listens on `<port>`."""

import contextlib
import json
import socket
import tempfile
from pathlib import Path
from typing import NamedTuple

from support.peers import find_peer, listens, nginx_config, reserved_port
from support.process import Process
from support.waiting import wait_until


class Setup(NamedTuple):
    name: str
    arguments: str
    config: str
    config_name: str = "proxy.conf"


def nginx(server: str, listen: str = "", request_buffering: str = "off") -> Setup:
    """Buffered uploads, which are its default, would cost each report a second."""
    http = f"""access_log off; proxy_request_buffering {request_buffering};
        server {{ listen 127.0.0.1:<port> {listen}; {server} }}"""
    return Setup("nginx", "-e stderr -c <folder>/proxy.conf", nginx_config("<folder>", http))


def haproxy(rules: str = "", server: str = "<echo>", bind: str = "", tuning: str = "") -> Setup:
    config = f"""global\n nbthread 1\n maxconn 100\n {tuning}
        defaults\n mode http\n retries 0\n timeout connect 30s\n timeout client 1m\n timeout server 1m
        listen proxy\n bind 127.0.0.1:<port> {bind}\n {rules}\n server backend {server}\n"""
    return Setup("HAProxy", "-db -f proxy.conf", config)


def caddy(site: str, servers: str = "") -> Setup:
    config = f"""{{\n admin off\n persist_config off\n auto_https off\n servers {{\n {servers}\n }}\n }}
        http://:<port> {{\n bind 127.0.0.1\n {site}\n }}\n"""
    return Setup("Caddy", "run --adapter caddyfile --config proxy.conf", config)


def traefik(url: str = "http://<echo>", middlewares: list[dict] | None = None, **transport: object) -> Setup:
    named = {f"step{number}": middleware for number, middleware in enumerate(middlewares or [])}
    http = {
        "routers": {"all": {"rule": "PathPrefix(`/`)", "service": "backend", "middlewares": list(named)}},
        "services": {"backend": {"loadBalancer": {"servers": [{"url": url}], "serversTransport": "own"}}},
        "serversTransports": {"own": {"maxIdleConnsPerHost": 8} | transport},
    } | ({"middlewares": named} if named else {})
    # Without a default certificate, Traefik spends its start on making one.
    tls = {"stores": {"default": {"defaultCertificate": {"certFile": "<cert>", "keyFile": "<key>"}}}}
    arguments = """--global.checkNewVersion=false --global.sendAnonymousUsage=false
        --entryPoints.proxy.address=127.0.0.1:<port> --providers.file.filename=routes.yaml
        --providers.file.watch=false --providers.providersThrottleDuration=1ms"""
    return Setup("Traefik", arguments, json.dumps({"http": http, "tls": tls}), "routes.yaml")


def _has_routes(setup: Setup, port: int) -> bool:
    if not listens(port):
        return False
    if setup.name != "Traefik":  # which listens first, and answers 404 meanwhile
        return True
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(b"GET / HTTP/1.0\r\nHost: localhost\r\n\r\n")
        return b" 404 " not in connection.recv(16)


@contextlib.contextmanager
def running(setup: Setup, directory: Path, **values: object):
    """Gives the proxy's host and port. Each `<name>` in the setup is replaced by its value."""
    program = find_peer(setup.name)
    folder = Path(tempfile.mkdtemp(dir=directory))
    with reserved_port() as port:

        def filled(text: str) -> str:
            for name, value in (values | {"port": port, "folder": folder}).items():
                text = text.replace(f"<{name}>", str(value))
            return text

        (folder / setup.config_name).write_text(filled(setup.config))
        home = dict.fromkeys(("HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME"), str(folder))
        with Process([program, *filled(setup.arguments).split()], folder, cwd=folder, env=home) as proxy:
            wait_until(lambda: not proxy.running or _has_routes(setup, port), f"{setup.name} to serve")
            assert proxy.running, proxy.stderr
            yield f"127.0.0.1:{port}"
