"""What an HTTPRoute's filters and time-outs do on the wire."""

import pytest

from ingress.objects import service
from tests.lab.gateway_api import gateway, route, rule, to
from wire.peers.message import STREAMED
from wire.steps import (
    MIB,
    assert_aborted,
    assert_gateway_error,
    both_versions,
    finish_stream,
    open_stream,
    open_tunnel,
    round_trip,
)


def using(kind, /, **settings):
    field = {"CORS": "cors", "URLRewrite": "urlRewrite"}.get(kind, kind[0].lower() + kind[1:])
    return {"type": kind, field: settings}


def pairs(**fields):
    return [{"name": name, "value": value} for name, value in fields.items()]


@pytest.fixture
def filtered(site, connect):
    return lambda *filters, more=(), **fields: connect(
        site(gateway(), route(rule(to("app"), filters=filters, **fields)), *more)
    )


@both_versions
def test_headers_are_changed_both_ways(filtered, backend):
    edits = {"set": pairs(Fixed="$host"), "add": pairs(List="b", Fresh="1"), "remove": ["Gone-Too"]}
    client = filtered(using("RequestHeaderModifier", **edits), using("ResponseHeaderModifier", **edits))
    fields = [("fixed", "x"), ("fixed", "y"), ("list", "a"), ("gone-too", "x")]
    call = client.request(fields=[*fields, ("gone_too", "x")])
    served = backend.next_request()
    served.respond(200, fields)
    for head in (served.head, call.read_head()):
        assert [head[name] for name in ("fixed", "list", "fresh", "gone-too", "gone_too")] == [
            "$host",
            "a,b",
            "1",
            None,
            None,
        ]


def test_no_spelling_of_a_name_takes_the_length_away(filtered, backend):
    client = filtered(using("RequestHeaderModifier", remove=["Content_Length"]))
    served = round_trip(client, backend, "POST", "/", [("Content.Length", "1")], b"body")
    assert (served.head["content-length"], served.head["content.length"]) == ("4", None)


def test_each_backend_has_its_own_filters(site, connect, echo):
    def marked(name):
        return to("echo", filters=[using("RequestHeaderModifier", add=pairs(Mark=name))])

    common = [using("RequestHeaderModifier", set=pairs(Mark="rule"))]
    rules = rule(marked("a"), marked("b"), to("absent"), to("other", weight=0), filters=common)
    client = connect(site(gateway(), route(rules), *service("echo", echo.plain.address)))
    answers = [client.request().read_response() for _ in range(60)]
    assert {(status == 200 and body.split(b'"Mark","')[1][:6]) or status for status, body in answers} == {
        b"rule,a",
        b"rule,b",
        500,
    }


@both_versions
def test_a_match_sees_the_headers_of_an_upgrade(site, connect, backend, other):
    upgrades = rule(to("other"), matches=[{"headers": pairs(Upgrade="websocket", Connection="Upgrade")}])
    served = site(gateway(), route(rule(to("app")), upgrades))
    round_trip(connect(served), backend)
    finish_stream(*open_tunnel(connect(served), other))


def test_rewrite(filtered, backend):
    path = {"type": "ReplacePrefixMatch", "replacePrefixMatch": "/v2"}
    client = filtered(using("URLRewrite", hostname="inner.test", path=path), path="/api")
    head = round_trip(client, backend, target="/api/a%20b?q=1").head
    assert (head.target, head["host"]) == ("/v2/a%20b?q=1", "inner.test")


def test_redirect_keeps_the_query_and_speaks_to_websockets(filtered):
    path = {"type": "ReplaceFullPath", "replaceFullPath": "/$new"}
    moved = using("RequestRedirect", scheme="https", statusCode=308, path=path)
    client = filtered(moved, using("ResponseHeaderModifier", set=pairs(Why="moved")))
    assert_gateway_error(client.request(target="/old?q=1", host="app.test:8080"), 308)
    assert (client.head["location"], client.head["why"]) == ("https://app.test/$new?q=1", "moved")
    assert client.upgrade().read_head()["location"] == "wss://app.test/$new"


def test_cors(filtered, backend):
    settings = {"allowMethods": ["*"], "allowHeaders": ["*"], "exposeHeaders": ["X-Out"], "allowCredentials": True}
    client = filtered(using("CORS", allowOrigins=["https://*.ok.test:443"], **settings))

    def allowed(head):
        return {
            name.lower().removeprefix("access-control-"): value
            for name, value in head.fields
            if name.lower().startswith("access-control-")
        }

    def preflight(origin):
        asks = [("Access-Control-Request-Method", "PUT"), ("Access-Control-Request-Headers", "x-in")]
        assert client.request("OPTIONS", fields=[("Origin", origin), *asks]).read_response()[0] == 204
        return allowed(client.head)

    origin = "https://a.b.ok.test"
    always = {"allow-origin": origin, "allow-credentials": "true", "expose-headers": "X-Out"}
    assert preflight(origin) == always | {"allow-methods": "PUT", "allow-headers": "x-in", "max-age": "5"}
    for stranger in ("https://ok.test", "http://a.ok.test", "https://a.ok.test:8443", "https://evil.test/.ok.test"):
        assert preflight(stranger) == {}
    round_trip(client, backend, "OPTIONS", fields=[("Origin", origin)])
    assert allowed(client.head) == always


@both_versions
def test_mirror_gets_the_whole_request_and_is_not_waited_for(filtered, backend, other):
    client = filtered(using("RequestMirror", backendRef=to("other")), using("RequestMirror", backendRef=to("absent")))
    round_trip(client, backend, "POST", "/copied?q", [("mark", "1")], b"body")
    copy = other.next_request()
    assert (copy.head.method, copy.head.target, copy.head["mark"], copy.read_body()) == (
        "POST",
        "/copied?q",
        "1",
        b"body",
    )
    copy.respond(500)
    call, served = open_stream(client, backend)
    finish_stream(call, served)
    assert other.next_request().read_body() == b"ping"


def test_a_mirror_that_does_not_read_holds_nothing_up(filtered, backend, background):
    client = filtered(using("RequestMirror", backendRef=to("other")))
    sending = background(client.request, "POST", body=bytes(16 * MIB))
    assert len(backend.next_request().read_body()) == 16 * MIB
    sending.result()


def test_time_out_covers_the_whole_exchange_but_no_tunnel(site, connect, backend):
    served = site(gateway(), route(rule(to("app"), timeouts={"request": "1m", "backendRequest": "1s"})))
    tunnel = open_tunnel(connect(served), backend)
    begun = connect(served).request()
    backend.next_request().respond(200, body=STREAMED)
    assert begun.read_head().status == 200
    assert_gateway_error(connect(served).request(), 504)
    assert_aborted(begun)
    finish_stream(*tunnel)


def test_an_unsupported_filter_closes_only_its_rule(site, connect, backend):
    guard = using("ExtensionRef", group="example.com", kind="Login", name="staff")
    served = site(gateway(), route(rule(to("app")), rule(to("app"), path="/admin", filters=[guard])))
    client = connect(served)
    assert_gateway_error(client.request(target="/admin/x"), 500)
    assert round_trip(client, backend, target="/open").head.target == "/open"
    assert "HTTPRoute default/web: rules[1]: the filter ExtensionRef is not supported" in served.stderr
