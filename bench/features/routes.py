"""The rows for the Gateway API's matches and filters."""

from bench.configs import BACKEND_PORT
from bench.features.annotations import ORIGIN, answered, directives, fields, lines, nginx_cors, origins
from bench.features.setup import (
    FORWARDING,
    HOST,
    NAMESPACE,
    PASS,
    PATH,
    SIDE_PORT,
    Catalogue,
    Setup,
    each,
    nginx,
    services,
)
from tests.lab.objects import Object, make

ROWS = Catalogue()
MAIN = {"name": "main", "port": BACKEND_PORT}
SIDE = {"name": "side", "port": SIDE_PORT}


def gateway(protocol: str = "HTTP", port: int = 80, **listener: object) -> Object:
    listeners = [{"name": "only", "protocol": protocol, "port": port, **listener}]
    return make("Gateway", NAMESPACE, "edge", spec={"gatewayClassName": "fairlead", "listeners": listeners})


def route(kind: str, name: str, rules: list[Object], **spec: object) -> Object:
    return make(kind, NAMESPACE, name, spec={"parentRefs": [{"name": "edge"}], "rules": rules, **spec})


def routed(*rules: Object) -> list[Object]:
    """A route for each rule, as a route may have only 16."""
    routes = [
        route("HTTPRoute", f"app{number:04}", [{"backendRefs": [MAIN], **rule}], hostnames=[HOST])
        for number, rule in enumerate(rules)
    ]
    return [gateway(), *routes, *services()]


def a_filter(kind: str, settings: Object, key: str = "") -> Object:
    return {"type": kind, key or kind[0].lower() + kind[1:]: settings}


def filtered(kind: str, settings: Object, key: str = "") -> list[Object]:
    return routed({"filters": [a_filter(kind, settings, key)]})


@ROWS.row("An HTTPRoute with a time-out")
def route_timeout() -> Setup:
    return Setup(routed({"timeouts": {"request": "30s"}}))


def among_values(kind: str, variable: str, size: int, load: dict[str, str]) -> Setup:
    """Only the last value is right."""
    rules: list[Object] = [{"matches": [{kind: [{"name": "tenant", "value": f"t{number}"}]}]} for number in range(size)]
    table = f"map ${variable}_tenant $chosen {{ {each('t@ side;', range(size - 1))} t{size - 1} main; }}"
    routes = routed(*(rule | {"backendRefs": [SIDE]} for rule in rules[:-1]), rules[-1])
    return Setup(routes, nginx("proxy_pass http://$chosen;", http=table), load)


@ROWS.row("The last of {} header matches", 20, 200)
def header_match(size: int) -> Setup:
    return among_values("headers", "http", size, {"client-sends": f"Tenant: t{size - 1}"})


@ROWS.row("The last of {} query matches", 20, 200)
def query_match(size: int) -> Setup:
    return among_values("queryParams", "arg", size, {"path": f"{PATH}?page=2&order=name&tenant=t{size - 1}"})


def modifier(count: int) -> Object:
    entries = {verb: [{"name": n, "value": v} for n, v in fields(verb, count).items()] for verb in ("set", "add")}
    return {"remove": list(fields("remove", count)), **entries}


@ROWS.row("`RequestHeaderModifier` that removes, sets and adds {} each", 2, 16)
def request_headers(size: int) -> Setup:
    removed, written = fields("remove", size), fields("set", size) | fields("add", size)
    config = FORWARDING + directives("proxy_set_header", dict.fromkeys(removed, "") | written) + PASS
    load = {"client-sends": lines(removed), "backend-wants": lines(written), "backend-shuns": ["X-remove"]}
    return Setup(filtered("RequestHeaderModifier", modifier(size)), nginx(config), load)


@ROWS.row("`ResponseHeaderModifier`, the same with {}", 2, 16)
def response_headers(size: int) -> Setup:
    removed, written = fields("remove", size), fields("set", size) | fields("add", size)
    config = each("proxy_hide_header @;", removed | fields("set", size)) + directives("add_header", written) + PASS
    load = {"backend-sends": lines(removed), "client-wants": lines(written), "client-shuns": ["X-remove"]}
    return Setup(filtered("ResponseHeaderModifier", modifier(size)), nginx(config), load)


@ROWS.row("`RequestRedirect`")
def route_redirect() -> Setup:
    routes = routed({"filters": [a_filter("RequestRedirect", {"scheme": "https"})], "backendRefs": []})
    return Setup(
        routes, nginx("return 302 https://$host$request_uri;"), answered(302, f"Location: https://{HOST}{PATH}")
    )


@ROWS.row("`URLRewrite` of the host and a prefix")
def url_rewrite() -> Setup:
    change = {"hostname": "inner", "path": {"type": "ReplacePrefixMatch", "replacePrefixMatch": "/"}}
    rule = {"matches": [{"path": {"value": "/app"}}], "filters": [a_filter("URLRewrite", change, "urlRewrite")]}
    location = f"location /app/ {{ {FORWARDING.replace('$http_host', 'inner')} proxy_pass http://main/; }}"
    return Setup(routed(rule), nginx(server=location), {"target": f"/app{PATH}", "backend-wants": "Host: inner"})


@ROWS.row("`CORS`, the last of {} origins", 5, 50)
def route_cors(size: int) -> Setup:
    return Setup(
        filtered("CORS", {"allowOrigins": origins(size), "allowCredentials": True}, "cors"),
        nginx_cors(origins(size), {"Access-Control-Allow-Credentials": "true"}),
        {"client-sends": f"Origin: {ORIGIN}", "client-wants": f"Access-Control-Allow-Origin: {ORIGIN}"},
    )


@ROWS.row("`RequestMirror`, {} of them", 1, 10)
def mirror(size: int) -> Setup:
    routes = routed({"filters": [a_filter("RequestMirror", {"backendRef": SIDE})] * size})
    copy = "location = /copy { internal; proxy_pass http://side$request_uri; }"
    return Setup(routes, nginx("mirror /copy;" * size + PASS, copy), connections=16, side_share=size)


@ROWS.row("Weights, among {} backends", 2, 16)
def weights(size: int) -> Setup:
    choice = (
        f"split_clients $connection_requests$connection $chosen {{ {f'{100 / size}% main;' * (size - 1)} * side; }}"
    )
    routes = routed({"backendRefs": [*[MAIN] * (size - 1), SIDE]})
    return Setup(routes, nginx("proxy_pass http://$chosen;", http=choice), {"side-down": 256}, side_share=1 / size)
