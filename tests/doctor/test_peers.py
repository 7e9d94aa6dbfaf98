"""Real proxies before the echo backend, each set up to fail, and then fixed as the doctor says."""

import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from doctor.peers import Setup, caddy, haproxy, nginx, traefik
from doctor.reports import doctor
from support.certificates import Authority
from support.peers import NGINX_UPGRADES as UPGRADES

TO_ECHO = "location / { proxy_pass http://<echo>; }"
TLS = "ssl_certificate <cert>; ssl_certificate_key <key>;"
STRIP = {"stripPrefix": {"prefixes": ["/api"]}}
HAPROXY_STRIP = r"http-request replace-path ^/api/(.*) /\1"


def caddy_to_tls_echo(matcher: str = "", transport: str = "", trust: str = "tls_trust_pool file <ca>") -> str:
    return f"reverse_proxy {matcher} https://<tls_echo> {{\n transport http {{\n {trust}\n {transport}\n }}\n }}\n"


@dataclass
class Case:
    """Without a `fixed` setup, the directives that the doctor printed are pasted in at `<fix>`."""

    cause: str
    checks: str
    broken: Setup
    fixed: Setup | None = None
    url: str = "http://{}"
    flags: tuple[str, ...] = ()


CASES = [
    Case("upgrade-dropped", "websocket spdy", nginx(f"<fix> {TO_ECHO}")),
    Case(
        "upgrade-answered-200",
        "websocket spdy",
        nginx("location / { if ($http_upgrade) { return 200 'Please log in'; } proxy_pass http://<echo>; }"),
        nginx(UPGRADES + TO_ECHO),
    ),
    Case(
        "upgrade-to-http2",
        "spdy",
        caddy(caddy_to_tls_echo()),
        caddy(f"@upgrade header Upgrade *\n {caddy_to_tls_echo('@upgrade', 'versions 1.1')} {caddy_to_tls_echo()}"),
    ),
    Case("h2c-refused", "grpc-plaintext", nginx("<fix> location / { grpc_pass <echo>; }")),
    Case(
        "h2c-refused",
        "grpc-plaintext",
        caddy("reverse_proxy h2c://<echo>", "protocols h1"),
        caddy("reverse_proxy h2c://<echo>", "<fix>"),
    ),
    Case(
        "no-http2", "alpn grpc-tls", nginx(f"<fix> {TLS} location / {{ grpc_pass <echo>; }}", "ssl"), url="https://{}"
    ),
    Case(
        "grpc-as-http1",
        "grpc-plaintext",
        nginx(f"http2 on; {TO_ECHO}"),
        nginx("http2 on; location / { grpc_pass <echo>; }"),
    ),
    Case("grpc-as-http1", "grpc-plaintext", haproxy(server="<echo> <fix>")),
    Case("grpc-as-http1", "grpc-plaintext", traefik(), traefik("h2c://<echo>")),
    Case("underscores-dropped", "underscores", nginx(f"<fix> {TO_ECHO}")),
    Case("underscores-dropped", "underscores", haproxy("option http-restrict-req-hdr-names delete\n <fix>")),
    Case(
        "repeats-changed",
        "repeated-headers",
        nginx(f"proxy_set_header X-Repeated $http_x_repeated; {TO_ECHO}"),
        nginx(TO_ECHO),
    ),
    Case("websocket-redirect", "redirect", nginx("<fix> return 308 https://$host$request_uri;")),
    Case("websocket-redirect", "redirect", haproxy("<fix>\n http-request redirect scheme https")),
    Case("websocket-redirect", "redirect", caddy("<fix>\n redir https://{host}{uri} 308")),
    Case(
        "prefix-not-stripped",
        "path",
        nginx("location /api/ { proxy_pass http://<echo>; }"),
        nginx("location /api/ { proxy_pass http://<echo>/; }"),
        url="http://{}/api",
    ),
    Case(
        "prefix-stripped-twice",
        "path",
        traefik(middlewares=[STRIP, STRIP]),
        traefik(middlewares=[STRIP]),
        url="http://{}/api",
    ),
    Case(
        "prefix-stripped-twice",
        "path",
        haproxy(f"{HAPROXY_STRIP}\n {HAPROXY_STRIP}"),
        haproxy(HAPROXY_STRIP),
        url="http://{}/api/",
    ),
    Case("path-changed", "path", nginx("location / { proxy_pass http://<echo>$uri; }"), nginx(TO_ECHO)),
    Case(
        "backend-certificate", "backend", traefik("https://<tls_echo>"), traefik("https://<tls_echo>", rootCAs=["<ca>"])
    ),
    Case("backend-unreachable", "backend", caddy(caddy_to_tls_echo(trust="tls")), caddy(caddy_to_tls_echo())),
    Case(
        "backend-unreachable",
        "backend",
        haproxy(server="<tls_echo> ssl ca-file <other_ca>"),
        haproxy(server="<tls_echo> ssl ca-file <ca>"),
    ),
    Case("response-buffered", "watch", nginx(f"proxy_http_version 1.0; <fix> {TO_ECHO}")),
    Case("upload-buffered", "upload", nginx(f"<fix> {TO_ECHO}", request_buffering="on")),
    Case("body-cap", "body-size", nginx(f"<fix> {TO_ECHO}")),
    Case(
        "body-cap",
        "body-size",
        nginx(f"client_max_body_size 8m; {TO_ECHO}"),
        nginx(f"client_max_body_size 0; {TO_ECHO}"),
    ),
    Case(
        "body-cap",
        "body-size",
        haproxy("http-request deny if { req.hdr_val(content-length) gt 8000000 }"),
        haproxy(),
    ),
    Case("header-cap", "header-size", nginx(f"<fix> {TO_ECHO}")),
    Case(
        "idle-cut",
        "idle-websocket idle-watch idle-grpc",
        haproxy("timeout tunnel 1s\n timeout server 1s\n <fix>", server="<echo> proto h2"),
        flags=("--idle", "2"),
    ),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.cause}-{case.broken.name}")
def test_a_failure_is_named_and_its_fix_works(case, start_peer, ca, tmp_path):
    def examine(setup, fix=""):
        peer = start_peer(setup, fix=fix, other_ca=Authority(tmp_path).cert)
        return doctor(case.url.format(peer), "--ca", ca.cert, *case.flags)

    checks = case.checks.split()
    broken = examine(case.broken)
    assert [broken.causes.get(check) for check in checks] == [case.cause] * len(checks), broken
    assert broken.proxy == case.broken.name

    fixed = examine(case.fixed or case.broken, "\n".join(broken.directives(checks[0])))
    assert fixed.having("pass") >= set(checks), fixed


def test_nginx_with_every_fix_lacks_only_half_close(start_peer, ca):
    server = f"""{TLS} {UPGRADES} http2 on; underscores_in_headers on; large_client_header_buffers 4 32k;
        proxy_http_version 1.1; proxy_buffering off; proxy_request_buffering off; client_max_body_size 0;
        location /fairlead.Echo/ {{ grpc_pass <echo>; }} {TO_ECHO}"""
    report = doctor(f"https://{start_peer(nginx(server, 'ssl'))}", "--ca", ca.cert)
    assert report.causes == {"half-close": "half-close"}, report


def test_a_rate_limit_is_not_taken_for_another_fault(start_peer):
    report = doctor(
        f"http://{start_peer(haproxy('http-request deny deny_status 429 unless { query -m beg command }'))}"
    )
    assert set(report.causes.values()) == {"rate-limited"}, report


def test_nginxs_read_timeout_is_measured(start_peer):
    report = doctor(f"http://{start_peer(nginx(f'{UPGRADES} proxy_read_timeout 1s; {TO_ECHO}'))}", "--idle", "20")
    assert report.causes["idle-websocket"] == report.causes["idle-watch"] == "idle-cut", report
    assert 0.9 <= float(report.checks["idle-websocket"]["evidence"].split()[2]) < 20
    assert "proxy_read_timeout" in report.checks["idle-watch"]["fix"]


def test_ingress_nginx_is_known_by_the_fields_that_it_adds(start_peer):
    marks = "proxy_set_header X-Scheme $scheme; proxy_set_header X-Forwarded-Scheme $scheme;"
    report = doctor(f"http://{start_peer(nginx(marks + TO_ECHO))}")
    assert report.proxy == "ingress-nginx"
    assert "enable-underscores-in-headers" in report.checks["underscores"]["fix"]


def test_envoy_is_known_by_its_server_field():
    """Debian and conda-forge have no Envoy, so this server gives its answer."""

    class Envoy(BaseHTTPRequestHandler):
        def version_string(self):
            return "envoy"

        def do_GET(self):
            self.send_response(503)
            self.end_headers()
            self.wfile.write(b"upstream connect error, transport failure reason: TLS_error:CERTIFICATE_VERIFY_FAILED")

    with ThreadingHTTPServer(("127.0.0.1", 0), Envoy) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        report = doctor(f"http://127.0.0.1:{server.server_port}")
        server.shutdown()
    assert (report.proxy, report.causes) == ("Envoy", {"backend": "backend-certificate"})
    assert report.directives("backend") == ["trusted_ca"]
