"""The rows for TLS, passthrough and TCP."""

from dataclasses import replace

from bench.configs import BACKEND, BACKEND_PORT, CERTIFICATE, KEY, PROXY, PROXY_PORT
from bench.features.routes import MAIN, gateway, route
from bench.features.setup import (
    HOST,
    LISTEN_TLS,
    NAMESPACE,
    PASS,
    SPARE,
    Catalogue,
    Setup,
    certificate_for,
    config_map,
    credential,
    ingress,
    nginx_process,
    nginx_server,
    nginx_servers,
    secure_ingress,
    services,
    site_names,
)
from bench.sandbox import find_program

ROWS = Catalogue()
HSTS = "max-age=31536000; includeSubDomains"


def secure_sites(names: list[str]) -> Setup:
    location = f"add_header Strict-Transport-Security '{HSTS}'; {PASS}"
    files = {f"{name}-{CERTIFICATE}": certificate_for(name) for name in names}
    return Setup(
        [*(item for name in names for item in secure_ingress({}, name)), *services()],
        nginx_servers("".join(nginx_server(location, host=name, tls=True) for name in names)),
        {"tls": [], "hosts": names, "client-wants": f"Strict-Transport-Security: {HSTS}"},
        LISTEN_TLS,
        files | {f"{name}-{KEY}": credential(KEY) for name in names},
    )


def reconnecting(setup: Setup) -> Setup:
    return replace(setup, load={**setup.load, "reconnect": []})


@ROWS.row("A host with TLS, and so HSTS")
def tls() -> Setup:
    return secure_sites(site_names(1))


@ROWS.row("A full handshake for each request, among {} certificates", 100, 1000)
def handshake(size: int) -> Setup:
    return reconnecting(secure_sites(site_names(size)))


def passed_through(count: int) -> Setup:
    hosts = [ingress({"ssl-passthrough": "true"}, {"/": "side"}, name, name) for name in site_names(count - 1)]
    routes = [*hosts, ingress({"ssl-passthrough": "true"}), *services()]
    return Setup(routes, load={"tls": [], "backend-tls": []}, flags=f"{LISTEN_TLS} --enable-ssl-passthrough")


@ROWS.row("`ssl-passthrough`")
def passthrough() -> Setup:
    return passed_through(1)


@ROWS.row("The same, with a connection for each request, among {} hosts", 100, 1000)
def passthrough_connect(size: int) -> Setup:
    return reconnecting(passed_through(size))


@ROWS.row("A TLSRoute, with a connection for each request")
def tls_route() -> Setup:
    listener = gateway("TLS", 443, tls={"mode": "Passthrough"})
    routes = [listener, route("TLSRoute", "app", [{"backendRefs": [MAIN]}], hostnames=[HOST]), *services()]
    return reconnecting(Setup(routes, load={"tls": [], "backend-tls": []}, flags=LISTEN_TLS))


def nginx_stream() -> str:
    module = find_program("nginx").parent.parent / "lib/nginx/modules/ngx_stream_module.so"
    server = f"listen {PROXY}; proxy_buffer_size 256k; proxy_pass {BACKEND};"
    return nginx_process(f"stream {{ server {{ {server} }} }}", f"load_module {module};")


@ROWS.row("A TCPRoute, replies of {} KiB", 16, 160)
def tcp_route(size: int) -> Setup:
    routes = [gateway("TCP", PROXY_PORT), route("TCPRoute", "app", [{"backendRefs": [MAIN]}]), *services()]
    return Setup(routes, nginx_stream(), {"down": size * 1024}, f"--listen {SPARE}")


@ROWS.row("A TCP service, with a connection for each request")
def tcp_connect() -> Setup:
    ports = config_map("tcp", {str(PROXY_PORT): f"{NAMESPACE}/main:{BACKEND_PORT}"})
    flags = f"--listen {SPARE} --tcp-services-configmap {NAMESPACE}/tcp"
    return reconnecting(Setup([ports, *services()], nginx_stream(), flags=flags))
