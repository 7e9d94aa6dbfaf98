"""The Gateway API's routes, certificates and problems on the admin page."""

from ingress.objects import key_pair
from support.admin import api, metrics
from tests.lab.gateway_api import gateway, listener, route, rule, to


def test_routes_shares_and_certificates_are_listed(site, backend, other, ca, tcp_port):
    edge = gateway(
        listener("HTTP", 80),
        listener("HTTPS", 443, "tls", hostname="app.test"),
        listener("TLS", 443, hostname="raw.test"),
        listener("TCP", tcp_port.port),
    )
    split = rule(to("app", weight=3), to("other", weight=2), to("absent"), path="/split")
    served = site(
        edge,
        key_pair("tls", ca.issue("app.test")),
        route(split, name="split", parentRefs=[{"name": "edge", "port": 443}]),
        route(rule(to("app")), name="plain", parentRefs=[{"name": "edge", "port": 80}]),
        route(rule(to("other")), kind="TLSRoute"),
        route(rule(to("app")), kind="TCPRoute"),
    )

    def rows(text):
        listed = api(served, f"routes?filter={text}")["rows"]
        return [(row["host"], row["match"], row["weight"], row["endpoints"], row["problem"]) for row in listed]

    first, second = [backend.endpoint.authority], [other.endpoint.authority]
    assert rows("Route%20default/") == [
        ("app.test:443", "prefix", 1, [], "Service default/absent is not found"),
        ("*:80", "prefix", 0, first, ""),
        (f":{tcp_port.port}", "tcp", 0, first, ""),
        ("app.test:443", "prefix", 3, first, ""),
        ("app.test:443", "prefix", 2, second, ""),
        ("raw.test:443", "passthrough", 0, second, ""),
    ]
    assert [row[0] for row in rows(second[0])] == ["app.test:443", "raw.test:443"]
    assert len(rows("raw.test:443")) == 1
    assert metrics(served)['routes{state="failing"}'] == 1
    listed = api(served, "certificates")["rows"]
    assert [(row["names"], row["hosts"]) for row in listed if row["source"] == "secrets"] == [
        (["app.test"], ["app.test"])
    ]
    (problem,) = api(served, "problems")["rows"]
    assert "HTTPRoute default/split" in problem["place"] and "absent" in problem["what"]
