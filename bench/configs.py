"""How each proxy is set up for a row: the peers tuned for it, Fairlead with its defaults."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from bench.rows import KIB, MIB, Row

PROXY_PORT = 8080
BACKEND_PORT = 8081
LINK_PORT = 8082
READY_PORT = 8083
PROXY = f"127.0.0.1:{PROXY_PORT}"
BACKEND = f"127.0.0.1:{BACKEND_PORT}"
MAX_CONNECTIONS = 6000

# These are in the proxy's working folder. The certificate signs itself, and the backend has it too.
CERTIFICATE = "cert.pem"
KEY = "key.pem"
BUNDLE = "bundle.pem"
ACCESS_LOG = "access.log"  # Also the proxy's stdout.


@dataclass(frozen=True)
class Launch:
    arguments: list[str]
    config: str = ""  # Saved under `config_name`.
    config_name: str = "proxy.conf"
    environment: dict[str, str] = field(default_factory=dict)
    ready_url: str = ""  # For a proxy that listens before it has routes.


def when(condition: bool, text: str) -> str:
    return text if condition else ""


def buffer_size(row: Row, usual: int) -> int:
    """Large for bulk, except where a keystroke waits behind each buffer."""
    if row.beside_bulk:
        return 16 * KIB
    return 256 * KIB if row.bulky else usual


def window_size(row: Row) -> int:
    """The HTTP/2 stream window. The long link holds 6 MiB, and a window is topped up when half is used."""
    if row.long_link:
        return 16 * MIB
    return 4 * MIB if row.bulky and not row.beside_bulk else 256 * KIB


def backend_url(row: Row) -> str:
    return f"{'https' if row.backend_tls else 'http'}://{BACKEND}"


def go_environment(row: Row) -> dict[str, str]:
    return {"GOMAXPROCS": "1", "GOGC": "100" if row.idle else "800"}


def fairlead(row: Row, _folder: Path) -> Launch:
    listen = f"--listen-tls {PROXY} --cert {CERTIFICATE} --key {KEY}" if row.tls else f"--listen {PROXY}"
    flags = f"""serve {listen} --to {backend_url(row)} --workers {row.workers}
        --access-log {"stdout" if row.access_log else "off"} {when(row.backend_tls, f"--backend-ca {CERTIFICATE}")}"""
    return Launch(flags.split())


def relay(row: Row, _folder: Path) -> Launch:
    return Launch(f"--listen {PROXY_PORT} --to {BACKEND_PORT} {when(row.per_mib, '--splice')}".split())


def nginx(row: Row, folder: Path) -> Launch:
    size = KIB if row.idle else buffer_size(row, 4 * KIB)
    upgrade = "proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection upgrade;"
    grpc = f"grpc_pass grpc://backend; grpc_buffer_size {size}; grpc_set_header X-Forwarded-For $remote_addr;"
    http = f"""
      proxy_pass {"https" if row.backend_tls else "http"}://backend;
      proxy_http_version 1.1;
      proxy_set_header Host $http_host;
      proxy_set_header X-Forwarded-For $remote_addr;
      {upgrade if row.stream else 'proxy_set_header Connection "";'}
      proxy_buffering {"off" if row.bulky or row.stream else "on"}; proxy_request_buffering off;
      proxy_buffer_size {size}; proxy_buffers 4 {size};
      {when(row.backend_tls, f"proxy_ssl_verify on; proxy_ssl_trusted_certificate {CERTIFICATE};")}
      proxy_ssl_name localhost;"""
    tls = f"ssl_certificate {CERTIFICATE}; ssl_certificate_key {KEY};"
    body_buffer = window_size(row) if row.http2 and row.bulky else buffer_size(row, 16 * KIB)
    config = f"""
daemon off; pid {folder}/nginx.pid; worker_processes {row.workers};
events {{ worker_connections {2 * MAX_CONNECTIONS}; multi_accept on; }}
http {{
  {"".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "scgi", "uwsgi"))}
  access_log {f"{folder}/{ACCESS_LOG} combined buffer=64k flush=100ms" if row.access_log else "off"};
  keepalive_requests 1000000000;
  client_max_body_size 0; client_body_buffer_size {body_buffer};
  client_header_buffer_size {KIB + 2 * row.header_bytes};
  {when(row.idle, "request_pool_size 1k; connection_pool_size 256; ssl_buffer_size 1k;")}
  http2_chunk_size 16k; {when(row.bulky, f"http2_body_preread_size {window_size(row)};")}
  upstream backend {{ server {BACKEND} max_fails=0; keepalive {MAX_CONNECTIONS}; keepalive_requests 1000000000; }}
  server {{
    listen {PROXY} backlog={MAX_CONNECTIONS} {when(row.tls, "ssl")} {when(row.workers > 1, "reuseport")};
    {when(row.http2, "http2 on;")} {when(row.tls, tls)}
    location / {{ {grpc if row.grpc else http} }}
  }}
}}
"""
    return Launch(["-e", "stderr", "-c", str(folder / "proxy.conf")], config)


def haproxy(row: Row, _folder: Path) -> Launch:
    listen = f"ssl crt {BUNDLE} alpn h2,http/1.1" if row.tls else when(row.http2, "proto h2")
    splice = row.bulky and not row.tls and not row.http2
    # HAProxy splices only what its first buffer did not take, and slows down with buffers above 64 KiB.
    size = 16 * KIB if splice else min(buffer_size(row, 16 * KIB), 64 * KIB)
    config = f"""
global
  nbthread {row.workers}
  maxconn {MAX_CONNECTIONS}
  maxpipes 64
  tune.bufsize {size}
  tune.pipesize {MIB}
  tune.h2.initial-window-size {window_size(row)}
  tune.h2.max-concurrent-streams 256
  tune.pool-low-fd-ratio 90
  tune.pool-high-fd-ratio 95
listen proxy
  mode http
  bind {PROXY} {listen}
  timeout connect 5s
  timeout client 10m
  timeout server 10m
  http-reuse {"safe" if row.grpc else "always"}
  option forwardfor
  {when(splice, "option splice-request")}
  {when(splice, "option splice-response")}
  {when(row.access_log, "log stdout format raw local0")}
  {when(row.access_log, "option httplog")}
  server backend {BACKEND} {when(row.grpc, "proto h2")} {when(row.backend_tls, f"ssl ca-file {CERTIFICATE}")}
"""
    return Launch(["-db", "-f", "proxy.conf"], config)


def nghttpx(row: Row, _folder: Path) -> Launch:
    backend = f"127.0.0.1,{BACKEND_PORT};{when(row.grpc, ';proto=h2')}{when(row.backend_tls, ';tls;sni=localhost')}"
    large = MIB if row.per_mib and not row.beside_bulk else 0
    flags = f"""--conf=/dev/null --single-process --workers={row.workers} --no-ocsp --no-via --log-level=ERROR
        --frontend=127.0.0.1,{PROXY_PORT}{when(not row.tls, ";no-tls")} --backend={backend} --cacert={CERTIFICATE}
        --add-x-forwarded-for --no-add-x-forwarded-proto --backend-keep-alive-timeout=1m
        --tls-dyn-rec-warmup-threshold=0
        --backend-request-buffer={large or buffer_size(row, 16 * KIB)}
        --backend-response-buffer={large or buffer_size(row, 128 * KIB)}
        --frontend-http2-window-size={window_size(row)} --frontend-http2-connection-window-size={1 << 30}
        --backend-http2-window-size={window_size(row)} --backend-http2-max-concurrent-streams=1024
        {when(row.access_log, f"--accesslog-file={ACCESS_LOG}")} {when(row.tls, f"{KEY} {CERTIFICATE}")}"""
    return Launch(flags.split())


def h2o(row: Row, folder: Path) -> Launch:
    tls = {"certificate-file": CERTIFICATE, "key-file": KEY, "ocsp-update-interval": 0, "neverbleed": "OFF"}
    config = {
        "num-threads": row.workers,
        "max-connections": MAX_CONNECTIONS,
        "temp-buffer-path": str(folder),
        "listen": {"host": "127.0.0.1", "port": PROXY_PORT} | ({"ssl": tls} if row.tls else {}),
        "proxy.websocket": "ON",
        "proxy.preserve-host": "ON",
        "proxy.emit-via-header": "OFF",
        "proxy.timeout.keepalive": 60000,
        "proxy.ssl.cafile": CERTIFICATE,
        "hosts": {"default": {"paths": {"/": {"proxy.reverse.url": backend_url(row)}}}},
    } | ({"access-log": ACCESS_LOG} if row.access_log else {})
    return Launch(["-c", "proxy.conf"], json.dumps(config))


def traefik(row: Row, _folder: Path) -> Launch:
    route = {"entryPoints": ["proxy"], "rule": "PathPrefix(`/`)", "service": "backend"}
    servers = [{"url": f"h2c://{BACKEND}" if row.grpc else backend_url(row)}]
    transport = {"maxIdleConnsPerHost": MAX_CONNECTIONS, "rootCAs": [CERTIFICATE], "disableHTTP2": not row.grpc}
    config = {
        "http": {
            "routers": {
                "proxy": route | ({"tls": {}} if row.tls else {}),
                "ready": route | {"entryPoints": ["ready"], "service": "ping@internal"},
            },
            "services": {"backend": {"loadBalancer": {"servers": servers, "serversTransport": "pooled"}}},
            "serversTransports": {"pooled": transport},
        },
        # Without a default certificate Traefik spends its start on making one.
        "tls": {"stores": {"default": {"defaultCertificate": {"certFile": CERTIFICATE, "keyFile": KEY}}}},
    }
    flags = f"""--global.checkNewVersion=false --global.sendAnonymousUsage=false --log.level=ERROR
        --entryPoints.proxy.address={PROXY} --entryPoints.ready.address=127.0.0.1:{READY_PORT} --ping.manualRouting=true
        --providers.file.filename=routes.yaml --providers.file.watch=false --providers.providersThrottleDuration=1ms
        {when(not (row.grpc or row.stream or row.bulky), "--experimental.fastProxy=true")}
        {when(row.access_log, "--accessLog.bufferingSize=100")}"""
    ready_url = f"http://127.0.0.1:{READY_PORT}/ping"
    return Launch(flags.split(), json.dumps(config), "routes.yaml", go_environment(row), ready_url)


def caddy(row: Row, _folder: Path) -> Launch:
    transport = {
        "protocol": "http",
        "versions": ["h2c" if row.grpc else "1.1"],
        "compression": False,
        "keep_alive": {"max_idle_conns_per_host": MAX_CONNECTIONS},
    } | ({"tls": {"ca": {"provider": "file", "pem_files": [CERTIFICATE]}}} if row.backend_tls else {})
    handler = {"handler": "reverse_proxy", "upstreams": [{"dial": BACKEND}], "transport": transport}
    server: dict[str, object] = {
        "listen": [PROXY],
        "protocols": ["h1", "h2"] if row.tls else ["h1", "h2c"],
        "automatic_https": {"disable": True},
        "routes": [{"handle": [handler]}],
    }
    if row.tls:
        server["tls_connection_policies"] = [{}]
    if row.access_log:
        server["logs"] = {}
    certificates = {"load_files": [{"certificate": CERTIFICATE, "key": KEY}]}
    config = {
        "admin": {"disabled": True, "config": {"persist": False}},
        "logging": {"logs": {"default": {"writer": {"output": "stdout"}}}},
        "apps": {
            "http": {"servers": {"proxy": server}},
            "tls": {"certificates": certificates, "disable_ocsp_stapling": True, "disable_storage_clean": True},
        },
    }
    return Launch(["run", "--config", "caddy.json"], json.dumps(config), "caddy.json", go_environment(row))
