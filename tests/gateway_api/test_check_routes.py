"""`fairlead check` on objects of the Gateway API."""

import json

from ingress.objects import ingress, service
from support.fairlead import run_fairlead
from tests.lab.gateway_api import gateway, listener, route, rule, to

APP = service("app", ("10.0.0.7", 8080))


def check(*objects, flags=()):
    return run_fairlead("check", "-f", "-", *flags, input=json.dumps([*APP, *objects]))


def test_report():
    foreign = gateway(name="foreign")
    foreign["spec"]["gatewayClassName"] = "istio"
    result = check(gateway(), foreign, route(rule(to("app"), path="/api"), hostnames=["app.test"]))
    assert result.returncode == 0
    assert "  route        app.test:80 /api -> app\n" in result.stdout
    assert result.stdout.endswith("3 Gateway API objects: 2 working, 0 failing, 1 skipped\n")


def test_each_failure_is_named():
    misspelt = route({"backendRefs": [to("app")], "filter": []}, name="misspelt")
    orphan = route(rule(to("app")), name="orphan", parentRefs=[{"name": "absent"}])
    relays = [route(rule(to("app")), kind="TCPRoute", name=name) for name in ("first", "second")]
    listeners = gateway(listener("HTTP", 80), listener("TCP", 2222))
    result = check(listeners, route(rule(to("app", namespace="other"))), misspelt, orphan, *relays, flags=["--json"])
    assert result.returncode == 1
    failing = {
        item["name"]: item["findings"][0]["detail"]
        for item in json.loads(result.stdout)["gateway_api"]
        if item["status"] == "fails"
    }
    assert failing.pop("misspelt").startswith("spec.rules[0].filter is not a field here")
    assert failing == {
        "web": "Service other/app needs a ReferenceGrant there, for HTTPRoutes in default",
        "orphan": "Gateway default/absent is not found",
        "second": "TCPRoute default/first comes first",
    }


def test_a_route_that_a_protected_wildcard_shuts_out_fails():
    wild = ingress(host="*.app.test", namespace="owner", allowlist_source_range="10.0.0.0/8")
    later = route(rule(to("app")), hostnames=["a.app.test"])
    later["metadata"]["creationTimestamp"] = "2026-01-01T00:00:00Z"
    result = check(gateway(), wild, later)
    assert "objects: 1 working, 1 failing" in result.stdout
    assert "the protected wildcard of Ingress owner/web" in result.stdout
    wild["spec"]["rules"][0]["http"]["paths"][0]["pathType"] = "Exact"
    assert "2 working, 0 failing" in check(gateway(), wild, later).stdout


def test_a_list_that_is_given_twice_is_named():
    text = json.dumps([*APP, gateway(), route(rule(to("app"), path="/api"))])
    result = run_fairlead(
        "check", "-f", "-", input=text.replace('"matches"', '"matches": [{"method": "GET"}], "matches"')
    )
    assert result.returncode == 1
    assert "matches is given again" in result.stdout


def test_url_follows_the_port():
    objects = gateway(listener("HTTP", 8000)), route(rule(to("app"), timeouts={"request": "2s"}))
    result = check(*objects, flags=["--json", "--url", "http://app.test:8000/", "--url", "http://app.test/"])
    served, unserved = json.loads(result.stdout)["urls"]
    assert (served["route"], served["rules"], served["endpoints"]) == (
        "HTTPRoute default/web /",
        ["time-out of 2000 ms"],
        ["10.0.0.7:8080"],
    )
    assert unserved["answer"] == "404: no route matches"
