"""Paths, rewrites and redirects."""

import pytest

from ingress.objects import ingress, key_pair, service
from wire.peers.message import GRPC
from wire.steps import assert_gateway_error, cases, finish_stream, open_tunnel, round_trip

SPECIFIC = "ImplementationSpecific"


@cases(
    "kind, taken, left",
    {
        "Exact": ("Exact", ["/foo", "/f%6Fo"], ["/foo/", "/foo/x", "/FOO"]),
        "Prefix": ("Prefix", ["/foo", "/foo/", "//foo/x"], ["/foobar", "/FOO"]),
        "text": (SPECIFIC, ["/foo", "/foobar"], ["/fo"]),
    },
)
@pytest.mark.parametrize("neighbours", [0, 20])
def test_path_types(site, connect, backend, kind, taken, left, neighbours):
    crowd = [ingress(f"n{n}", f"/foo{n}/x", service="other") for n in range(neighbours)]
    client = connect(site(ingress(path="/foo", kind=kind), *crowd))
    for path in taken:
        assert round_trip(client, backend, target=path).head.target == path
    for path in left:
        assert_gateway_error(client.request(target=path), 404)


@cases(
    "path, target, sent, seen",
    {
        "idiom": ("/app(/|$)(.*)", "/$2", "/APP/a%2Fb%20c//d?x=%2f", "/a%2Fb%20c//d?x=%2f"),
        "escaped prefix": ("/app(/|$)(.*)", "/$2", "//%61pp/%2541", "/%2541"),
        "whole path": ("/app", "/", "/app/x", "/"),
        "query": ("/app/(.*)", "/q?p=$1", "/app/x?y=1", "/q?p=x&y=1"),
        "lookahead": ("/(?!api)(.*)", "/ui/$1", "/home", "/ui/home"),
    },
)
@pytest.mark.parametrize("neighbours", [0, 20])
def test_rewrites_keep_the_original_escapes(site, connect, backend, path, target, sent, seen, neighbours):
    crowd = [ingress(f"n{n}", f"/home{n}/(.*)", SPECIFIC, "other") for n in range(neighbours)]
    client = connect(site(ingress(path=path, kind=SPECIFIC, rewrite_target=target), *crowd))
    assert round_trip(client, backend, target=sent).head.target == seen


@pytest.mark.parametrize("sent", ["/app../secret", "/app%2e%2e/secret", "/app/..%2fsecret", "/app..;/secret"])
def test_rewrite_cannot_be_made_to_climb(site, connect, sent):
    gateway = site(ingress(path="/app(.*)", kind=SPECIFIC, rewrite_target="/public/$1"))
    assert_gateway_error(connect(gateway).request(target=sent), 400)


def test_costly_pattern_refuses_the_request_and_falls_to_no_other_route(site, connect):
    gateway = site(ingress(path="/(a+)+(b|c)$", kind=SPECIFIC, use_regex="true"), ingress("rest", service="other"))
    assert_gateway_error(connect(gateway).request(target="/" + "a" * 60 + "!b"), 400)


def test_fields_that_ingress_nginx_sends(site, connect, backend):
    keys = {"rewrite_target": "/", "x_forwarded_prefix": "/app", "upstream_vhost": "inner.test"}
    forged = [("X-Forwarded-For", "10.9.9.9"), ("X_Scheme", "https"), ("Proxy", "x"), ("ssl-client-verify", "SUCCESS")]
    head = round_trip(connect(site(ingress(path="/app", **keys))), backend, "GET", "/app", forged).head
    assert (head.host, head["x-forwarded-host"], head["x-forwarded-prefix"]) == ("inner.test", "app.test", "/app")
    assert (head["x-forwarded-for"], head["x-original-forwarded-for"], head["x-scheme"]) == (
        "127.0.0.1",
        "10.9.9.9",
        "http",
    )
    assert (head["x_scheme"], head["proxy"], head["ssl-client-verify"]) == (None, None, None)


def test_https_redirect_suits_each_kind_of_caller(site, connect, connect_tls, backend, ca):
    gateway = site(ingress(secret="tls"), key_pair("tls", ca.issue("app.test")))
    plain = connect(gateway).request(target="/a%2fb/?c").read_head()
    assert (plain.status, plain["location"]) == (308, "https://app.test/a%2fb/?c")
    assert connect(gateway).upgrade(target="/ws").read_head()["location"] == "wss://app.test/ws"
    grpc = connect(gateway, "h2").request("POST", "/a.B/C", GRPC).read_head()
    assert (grpc.status, grpc["grpc-status"]) == (200, "9")
    assert "TLS" in grpc["grpc-message"]
    secure = connect_tls(gateway)
    round_trip(secure, backend)
    assert secure.head["strict-transport-security"] == "max-age=31536000; includeSubDomains"


@cases(
    "keys, host, status, location",
    {
        "app-root": ({"app_root": "/ui"}, "app.test", 302, "/ui"),
        "app-root beside a pattern": (
            {"app_root": "/ui", "path": "/(.*)", "kind": "ImplementationSpecific", "rewrite_target": "/$1"},
            "app.test",
            302,
            "/ui",
        ),
        "permanent": ({"permanent_redirect": "https://b.test$request_uri"}, "app.test", 301, "https://b.test/"),
        "code": ({"temporal_redirect": "https://b.test/x", "temporal_redirect_code": 307}, "app.test", 307, "/x"),
        "www": ({"from_to_www_redirect": "true"}, "www.app.test", 308, "://app.test/"),
    },
)
def test_redirects(site, connect, keys, host, status, location):
    head = connect(site(ingress(**keys))).request(host=host).read_head()
    assert head.status == status
    assert head["location"].endswith(location)


def test_app_root_takes_every_spelling_of_the_root(site, connect):
    assert connect(site(ingress(app_root="/ui"))).request(target="//").read_head().status == 302


def test_no_endpoints_is_503_unless_there_is_a_default_backend(site, connect, other):
    spare = ingress("spare", "/spare", service="empty", default_backend="other")
    client = connect(site(ingress(service="empty"), spare, *service("empty")))
    assert_gateway_error(client.request(), 503)
    round_trip(client, other, target="/spare")


def test_tenant_cannot_take_the_operators_own_route(site, connect, backend, other):
    client = connect(site(ingress(path="/"), ingress("thief", "/k8s/api"), flags=["--to", f"/k8s={other.url}"]))
    assert round_trip(client, other, target="/k8s/api").head.target == "/api"
    round_trip(client, backend)


def test_change_moves_new_requests_and_spares_open_streams(site, connect, backend, other):
    gateway = site(ingress())
    tunnel, client = open_tunnel(connect(gateway), backend), connect(gateway)
    round_trip(client, backend)
    gateway.apply(ingress(service="other"))
    round_trip(client, other)
    gateway.apply()
    assert_gateway_error(client.request(), 404)
    finish_stream(*tunnel)


def test_pattern_that_scans_without_backtracking_is_bounded_too(site, connect):
    gateway = site(ingress(path="/.*[a-z]*[0-9]", kind=SPECIFIC, use_regex="true"))
    assert_gateway_error(connect(gateway).request(target="/" + "a" * 100), 404)
    assert_gateway_error(connect(gateway).request(target="/" + "a" * 30000), 400)


def test_behind_a_balancer_the_backend_gets_only_the_verified_address(site, connect, backend):
    client = connect(site(ingress(), flags=["--trusted-proxy", "127.0.0.1"]))
    head = round_trip(client, backend, fields=[("X-Forwarded-For", "10.0.0.1, 192.0.2.7")]).head
    assert (head["x-forwarded-for"], head["x-original-forwarded-for"]) == ("192.0.2.7", "10.0.0.1, 192.0.2.7")


def test_a_redirect_to_its_own_host_needs_one(site, dial):
    wire = dial(site(ingress(host="", force_ssl_redirect="true")).plain)
    wire.send(b"GET /x HTTP/1.0\r\n\r\n")
    assert wire.read_line().split()[1] == "400"
