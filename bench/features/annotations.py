"""The rows for Ingress annotations that route, edit and balance."""

from bench.features.setup import (
    FORWARDING,
    HOST,
    NAMESPACE,
    PASS,
    PATH,
    SIDE_PORT,
    Catalogue,
    Flags,
    Setup,
    annotated,
    config_map,
    each,
    ingress,
    nginx,
    nginx_server,
    nginx_servers,
    pod_addresses,
    services,
)
from tests.lab.objects import endpoint_slice

ROWS = Catalogue()
ORIGIN = "https://app.example.com"
ALL_PODS: Flags = {"backend-host": "0.0.0.0"}


def answered(status: int, *lines: str) -> Flags:
    """By the proxy itself."""
    return {"client-status": status, "down": 0, **({"client-wants": lines} if lines else {})}


def fields(stem: str, count: int) -> dict[str, str]:
    return {f"X-{stem}-{number}": f"some value of {number}" for number in range(count)}


def lines(named: dict[str, str]) -> list[str]:
    return [f"{name}: {value}" for name, value in named.items()]


def directives(directive: str, named: dict[str, str]) -> str:
    return "".join(f"{directive} {name} '{value}';" for name, value in named.items())


@ROWS.row("No annotation")
def plain() -> Setup:
    return Setup(annotated({}), nginx())


@ROWS.row("`proxy-read-timeout` and `proxy-send-timeout`")
def timeouts() -> Setup:
    both = {"proxy-read-timeout": 3600, "proxy-send-timeout": 3600}
    return Setup(annotated(both), nginx(f"proxy_read_timeout 3600; proxy_send_timeout 3600; {PASS}"))


@ROWS.row("`force-ssl-redirect`")
def ssl_redirect() -> Setup:
    load = answered(308, f"Location: https://{HOST}{PATH}")
    return Setup(annotated({"force-ssl-redirect": "true"}), nginx("return 308 https://$host$request_uri;"), load)


@ROWS.row("`permanent-redirect` with variables, a query of {} bytes", 100, 1000)
def redirect(size: int) -> Setup:
    url, target = "$scheme://new.example.com$request_uri", f"/search?{'q' * size}"
    load = {"target": target, **answered(301, f"Location: http://new.example.com{target}")}
    return Setup(annotated({"permanent-redirect": url}), nginx(f"return 301 {url};"), load)


@ROWS.row("`from-to-www-redirect`")
def www_redirect() -> Setup:
    routes = ingress({"from-to-www-redirect": "true"}, host=f"www.{HOST}")
    load = answered(308, f"Location: http://www.{HOST}{PATH}")
    return Setup([routes, *services()], nginx("return 308 $scheme://www.$host$request_uri;"), load)


@ROWS.row("`app-root`")
def app_root() -> Setup:
    config = nginx(server="absolute_redirect off; location = / { return 302 /app; }")
    return Setup(annotated({"app-root": "/app"}), config, {"target": "/", **answered(302, "Location: /app")})


@ROWS.row("`rewrite-target` with groups, a path of {} bytes", 50, 500)
def rewrite(size: int) -> Setup:
    pattern, path = "/app(/|$)(.*)", "/item" * (size // 5)
    config = nginx(server=f'location ~* "^{pattern}" {{ rewrite "(?i){pattern}" /$2 break; {PASS} }}')
    routes = ingress({"rewrite-target": "/$2"}, {pattern: "main"})
    return Setup([routes, *services()], config, {"target": f"/app{path}", "path": path})


def among(paths: list[str], target: str, modifier: str) -> Setup:
    """Only the last path is right."""
    backends = dict.fromkeys(paths, "side") | {paths[-1]: "main"}
    locations = "".join(f'location {modifier}{path}" {{ proxy_pass http://{to}; }}' for path, to in backends.items())
    routes = ingress({"use-regex": "true"} if "~" in modifier else {}, backends)
    return Setup([routes, *services()], nginx("return 404;", locations), {"path": target})


@ROWS.row("One of {} prefixes", 100, 1000)
def prefixes(size: int) -> Setup:
    return among([f"/api/team{number}" for number in range(size)], f"/api/team{size - 1}/items/7", '"')


@ROWS.row("The last of {} patterns, each with its own start", 20, 200)
def patterns(size: int) -> Setup:
    return among([f"/team{number:03}/items/[0-9]+" for number in reversed(range(size))], "/team000/items/7", '~* "^')


@ROWS.row("The last of {} patterns that start alike", 20, 200)
def patterns_alike(size: int) -> Setup:
    paths = [f"/api/v[0-9]+/[^/]+/team{number:03}" for number in reversed(range(size - 1))]
    return among([*paths, "/api/v[0-9]+/[^/]+/items"], "/api/v1/customers/items/7", '~* "^')


@ROWS.row("`upstream-vhost`")
def vhost() -> Setup:
    config = nginx(FORWARDING.replace("$http_host", "$host.internal") + PASS)
    return Setup(annotated({"upstream-vhost": "$host.internal"}), config, {"backend-wants": f"Host: {HOST}.internal"})


@ROWS.row("`custom-headers`, {} of them", 6, 60)
def custom_headers(size: int) -> Setup:
    added = fields("Added", size)
    routes = annotated({"custom-headers": f"{NAMESPACE}/added"}, config_map("added", added))
    return Setup(routes, nginx(directives("add_header", added) + PASS), {"client-wants": sorted(lines(added))})


@ROWS.row("`proxy-redirect-*` and `proxy-cookie-*`, {} cookies", 2, 20)
def cookie_edits(size: int) -> Setup:
    def reply(origin: str, domain: str, path: str) -> list[str]:
        cookies = [f"Set-Cookie: name{number}=value; Domain={domain}; Path={path}" for number in range(size)]
        return [f"Location: {origin}/next", *cookies]

    edits = {"proxy-cookie-domain": "pod example.com", "proxy-cookie-path": "/ /app/"}
    config = f"proxy_redirect http://pod {ORIGIN}; proxy_cookie_domain pod example.com; proxy_cookie_path / /app/;"
    return Setup(
        annotated({"proxy-redirect-from": "http://pod", "proxy-redirect-to": ORIGIN, **edits}),
        nginx(config + PASS),
        {"backend-sends": reply("http://pod", "pod", "/"), "client-wants": reply(ORIGIN, "example.com", "/app/")},
    )


def origins(count: int) -> list[str]:
    return [*(f"https://{number:03}.example.com" for number in range(count - 1)), ORIGIN]


def nginx_cors(allowed: list[str], granted: dict[str, str]) -> str:
    added = directives("add_header", {"Vary": "Origin", "Access-Control-Allow-Origin": "$cors", **granted})
    table = f"map_hash_bucket_size 128; map $http_origin $cors {{ {each('@ @;', allowed)} }}"
    return nginx(f"{added} if ($request_method = OPTIONS) {{ return 204; }} {PASS}", http=table)


def with_cors(size: int, load: Flags) -> Setup:
    granted = {"Credentials": "true", "Methods": "GET, PUT, POST", "Headers": "Authorization, Content-Type"}
    written = {f"cors-allow-{name.lower()}": value for name, value in granted.items()}
    sent = {f"Access-Control-Allow-{name}": value for name, value in granted.items()} | {
        "Access-Control-Max-Age": "1728000"
    }
    return Setup(
        annotated({"enable-cors": "true", "cors-allow-origin": ", ".join(origins(size)), **written}),
        nginx_cors(origins(size), sent),
        {
            "client-sends": f"Origin: {ORIGIN}",
            "client-wants": [f"Access-Control-Allow-Origin: {ORIGIN}", *lines(sent)],
            **load,
        },
    )


@ROWS.row("`enable-cors`, the last of {} origins", 5, 50)
def cors(size: int) -> Setup:
    return with_cors(size, {})


@ROWS.row("Its preflight")
def preflight() -> Setup:
    return with_cors(5, {"method": "OPTIONS", **answered(204)})


@ROWS.row("`proxy-body-size`, a body of {} KiB", 4, 40)
def body_cap(size: int) -> Setup:
    config = nginx(f"client_max_body_size 1m; client_body_buffer_size 64k; {PASS}")
    return Setup(annotated({"proxy-body-size": "1m"}), config, {"up": size * 1024})


@ROWS.row("`custom-http-errors`, for every response")
def error_pages() -> Setup:
    pages = f"location @page {{ rewrite ^ / break; {FORWARDING} proxy_set_header X-Code 503; proxy_pass http://side; }}"
    return Setup(
        annotated({"custom-http-errors": 503, "default-backend": "side"}),
        nginx(f"proxy_intercept_errors on; error_page 503 = @page; {PASS}", pages),
        {"backend-status": 503, "side-path": "/", "side-down": 256, "side-wants": "X-Code: 503"},
        side_share=1,
    )


@ROWS.row("`proxy-next-upstream`, where one of two pods answers 503")
def retries() -> Setup:
    second = endpoint_slice(NAMESPACE, "main", pod_addresses(1), http=SIDE_PORT)
    second["metadata"]["name"] = "second"
    server = nginx_server(f"proxy_next_upstream http_503; {PASS}")
    return Setup(
        annotated({"proxy-next-upstream": "http_503"}, second),
        nginx_servers(server, balance=f"server 127.0.0.1:{SIDE_PORT} max_fails=0;"),
        {"backend-status": 503, "side-down": 256},
        side_share=1,
    )


def with_canary(annotations: dict[str, object], choice: str, load: Flags, share: float) -> Setup:
    canary = ingress({"canary": "true", **annotations}, {"/": "side"}, "canary")
    config = nginx("proxy_pass http://$chosen;", http=choice)
    return Setup(annotated({}, canary), config, {"side-down": 256, **load}, side_share=share)


@ROWS.row("`canary-weight` of 20")
def canary_weight() -> Setup:
    return with_canary(
        {"canary-weight": 20}, "split_clients $connection_requests$connection $chosen { 20% side; * main; }", {}, 0.2
    )


@ROWS.row("`canary-by-cookie`, the last of {} cookies", 5, 50)
def canary_cookie(size: int) -> Setup:
    cookie = f"Cookie: {''.join(f'name{number}=some-value; ' for number in range(size - 1))}trial=always"
    choice = "map $cookie_trial $chosen { always side; default main; }"
    return with_canary({"canary-by-cookie": "trial"}, choice, {"client-sends": cookie}, 1)


def balanced(annotations: dict[str, str], pods: int, balance: str, load: Flags) -> Setup:
    return Setup(annotated(annotations, pods=pods), nginx_servers(nginx_server(), pods, balance), {**ALL_PODS, **load})


@ROWS.row("`affinity`, {} pods", 20, 200)
def affinity(size: int) -> Setup:
    return balanced({"affinity": "cookie"}, size, "sticky cookie INGRESSCOOKIE;", {"sticky": []})


@ROWS.row("`upstream-hash-by`, {} pods", 20, 200)
def hash_by(size: int) -> Setup:
    return balanced({"upstream-hash-by": "$request_uri"}, size, "hash $request_uri consistent;", {"sticky": []})


@ROWS.row("`load-balance: ewma`, {} pods; nginx takes the less busy of two", 20, 200)
def ewma(size: int) -> Setup:
    return balanced({"load-balance": "ewma"}, size, "random two least_conn;", {})
