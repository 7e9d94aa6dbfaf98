"""Lists and watches, against an API server that misbehaves."""

import json
import time

import pytest

from kube.api_server import refusal
from kube.steps import add_and_wait, ingress, password_secret, routes, service, status_of, wait_for_status
from support.fairlead import BINARY, run_fairlead
from support.process import Process
from support.waiting import wait_until


def once(matches, answer):
    answers = [answer]
    return lambda call: answers.pop() if answers and matches(call) else None


def test_every_page_is_read_before_ready_even_if_one_expires(api, follow):
    for name in "abcde":
        api.put("ingresses", ingress(name))
    api.fault = once(lambda call: call.query.get("continue") == "+4", refusal(410))
    gateway = follow()
    assert all(routes(gateway, name) for name in "abcde")
    assert [call.query.get("continue") for call in api.seen("list", "ingresses")] == [None, "+2", "+4"] * 2
    api.delete("ingresses", "c")
    wait_for_status(gateway, "c", 404)


def test_a_broken_watch_resumes_from_its_bookmark(api, follow):
    gateway = follow()
    add_and_wait(api, gateway, "a")
    with api.changed:
        version = str(len(api.history) + 1)
        api.announce("ingresses", "BOOKMARK", {"metadata": {"resourceVersion": version}})
        api.announce("ingresses", "ERROR", {"kind": "Status", "code": 429})
        api.fault = once(lambda call: call.resource == "ingresses", refusal(429))
    assert api.wait_for("watch", "ingresses", 2).query["resourceVersion"] == version
    assert len(api.seen("list", "ingresses")) == 1


@pytest.mark.parametrize(
    "answer",
    [
        refusal(410),
        (200, {"type": "ERROR", "object": {"code": 410, "reason": "Expired"}}, {}),
        (504, {"code": 504, "details": {"causes": [{"reason": "ResourceVersionTooLarge"}]}}, {}),
    ],
    ids=["status", "event", "too-new"],
)
def test_an_expired_version_lists_again_and_drops_what_vanished(api, follow, answer):
    for name in "stays", "goes":
        api.put("ingresses", ingress(name))
    gateway = follow()
    api.wait_for("watch", "ingresses")  # or the fault could go to a request whose connection is cut
    with api.changed:
        api.cut()
        api.delete("ingresses", "goes")
        api.fault = once(lambda call: (call.verb, call.resource) == ("watch", "ingresses"), answer)
    wait_for_status(gateway, "goes", 404)
    assert routes(gateway, "stays")
    assert len(api.seen("list", "ingresses")) == 2


def nested(depth: int) -> dict:
    return {"f:a": nested(depth - 1)} if depth else {}


@pytest.mark.parametrize(
    ("metadata", "spec", "is_served"),
    [
        ({"managedFields": [{"fieldsV1": nested(150)}], "labels": {"managedFields": "a"}}, {}, True),
        ({"generateName": "\x01" * 1_500_000}, {}, True),
        ({}, {"tls": nested(150)}, False),
    ],
    ids=["deep-managed-fields", "large-once-escaped", "deep"],
)
def test_one_awkward_object_does_not_hold_up_its_kind(api, follow, metadata, spec, is_served):
    watching = follow()
    add_and_wait(api, watching, "a")
    awkward = ingress("a")
    api.put("ingresses", awkward | {"metadata": awkward["metadata"] | metadata, "spec": awkward["spec"] | spec})
    add_and_wait(api, watching, "b")
    for gateway in watching, follow():
        assert (routes(gateway, "a"), routes(gateway, "b")) == (is_served, True)


@pytest.mark.parametrize("status", [429, 503])
def test_failing_discovery_holds_back_readiness_and_fails_a_check(api, follow, kubeconfig, status):
    api.discovery_failures = iter([status] * 4)
    follow()
    assert not list(api.discovery_failures)
    api.discovery_failures = iter([status] * 100)
    result = run_fairlead("check", *kubeconfig())
    assert (result.returncode, "without the Gateway API" in result.stdout + result.stderr) == (1, True)


def test_retry_after_is_obeyed(api, follow):
    api.fault = once(lambda call: call.resource == "services", refusal(429, Retry_After="1"))
    start = time.monotonic()
    gateway = follow()
    assert time.monotonic() - start >= 1
    assert "cannot read" not in gateway.stderr


@pytest.mark.parametrize("answer", [refusal(503), refusal(401)], ids=["503", "401"])
def test_an_outage_is_told_once_and_routes_stay(api, follow, answer):
    api.put("ingresses", ingress("a"))
    gateway = follow()
    api.wait_for("watch", "ingresses")
    api.fault = lambda call: answer
    api.cut()
    api.wait_for("watch", "ingresses", 3)
    assert routes(gateway, "a")
    api.fault = lambda call: None
    add_and_wait(api, gateway, "b")
    gateway.wait_for_output("the API server answers again")
    assert gateway.stderr.count("cannot read from the API server") == 1
    assert "s3cret" not in gateway.stderr


def test_forbidden_routes_give_one_line_and_hold_back_readiness(api, kubeconfig, cleanup, tmp_path):
    api.fault = lambda call: refusal(403) if call.resource == "endpointslices" else None
    gateway = cleanup.enter_context(Process([BINARY, "serve", "--listen", "127.0.0.1:0", *kubeconfig()], tmp_path))
    api.wait_for("list", "endpointslices", 3)
    assert gateway.stderr.count("forbidden to list and watch endpointslices.discovery.k8s.io across the cluster") == 1
    assert "fairlead: ready" not in gateway.stderr
    api.fault = lambda call: None
    gateway.wait_for_output("^fairlead: ready$")


def test_named_namespaces_need_no_cluster_role(api, follow):
    api.fault = lambda call: refusal(403) if call.namespace in (None, "locked") else None
    api.put("secrets", password_secret("users", "one"))
    api.put("ingresses", ingress("a", secret="users"))
    api.put("ingresses", ingress("b", "other"))
    gateway = follow("--watch-namespace", "default", "--watch-namespace", "locked")
    assert (status_of(gateway, "a"), status_of(gateway, "b")) == (401, 404)
    assert {call.resource for call in api.calls if call.namespace is None} == {"ingressclasses"}


def test_only_used_secrets_are_fetched_and_they_are_followed(api, follow):
    api.put("secrets", password_secret("unused", "none"))
    api.put("ingresses", ingress("a", secret="users"))
    api.put("ingresses", ingress("b", secret=".."))
    gateway = follow()
    api.put("secrets", password_secret("users", "one"))
    wait_for_status(gateway, "a", 401, "two")
    api.put("secrets", password_secret("unused", "changed"))
    api.put("secrets", password_secret("users", "two"))
    wait_for_status(gateway, "a", 401, "one")
    api.delete("secrets", "users")
    wait_for_status(gateway, "a", 503)
    assert {call.name for call in api.seen("get", "secrets")} == {"users"}
    for call in api.seen("list", "secrets") + api.seen("watch", "secrets"):
        assert "as=PartialObjectMetadata" in call.headers["Accept"]


def test_secrets_that_cannot_be_listed_are_still_fetched(api, follow):
    api.fault = lambda call: refusal(403) if (call.verb, call.resource) == ("list", "secrets") else None
    for index in range(40):
        api.put("secrets", password_secret(f"s{index}", "one"))
        api.put("ingresses", ingress(f"h{index}", secret=f"s{index}"))
    gateway = follow()
    assert {status_of(gateway, f"h{index}") for index in range(40)} == {401}


def test_a_file_hides_the_clusters_object_until_it_goes(api, follow, tmp_path):
    api.put("secrets", password_secret("users", "one"))
    api.put("ingresses", ingress("a"))
    (tmp_path / "a.json").write_text(json.dumps(ingress("a", secret="users")))
    gateway = follow("-f", tmp_path / "a.json")
    assert status_of(gateway, "a") == 401
    (tmp_path / "a.json").unlink()
    wait_for_status(gateway, "a", 503)


def test_check_reports_a_failure_and_does_not_wait(api, kubeconfig):
    api.fault = lambda call: (200, "a login page", {})
    result = run_fairlead("check", *kubeconfig())
    assert result.returncode == 1
    assert "not the JSON of a Kubernetes API server" in result.stdout + result.stderr


def published(api, name: str) -> list | None:
    return api.objects["ingresses", "default", name].get("status", {}).get("loadBalancer", {}).get("ingress")


def test_status_is_written_once_survives_a_failure_and_is_withdrawn(api, follow):
    addresses = [{"ip": "192.0.2.1"}]
    api.put("services", service("front", "system", externalIPs=["192.0.2.1"]))
    api.put("ingresses", ingress("right") | {"status": {"loadBalancer": {"ingress": addresses}}})
    api.put("ingresses", ingress("new"))
    api.fault = once(lambda call: call.verb == "patch", refusal(500))
    follow("--publish-service", "system/front", "--watch-namespace", "default")
    wait_until(lambda: published(api, "new") == addresses, "the status")
    theirs = json.loads(json.dumps(api.objects["ingresses", "default", "new"]).replace('"fairlead"', '"other"'))
    api.put("ingresses", theirs)
    wait_until(lambda: published(api, "new") == [], "an empty status")
    assert [call.name for call in api.seen("patch", "ingresses")] == ["new"] * 3


@pytest.mark.parametrize("theirs", [[], [{"ip": "198.51.100.9"}]], ids=["unclaimed", "claimed by another"])
@pytest.mark.parametrize("is_applied_first", [True, False], ids=["just after", "just before"])
def test_an_ingress_that_leaves_as_its_status_is_written_keeps_none_of_ours(api, follow, theirs, is_applied_first):
    def leave():
        item = json.loads(json.dumps(api.objects["ingresses", "default", "new"]).replace('"fairlead"', '"other"'))
        api.put("ingresses", item | ({"status": {"loadBalancer": {"ingress": theirs}}} if theirs else {}))

    def race(call):
        if call.verb != "patch" or len(api.seen("patch", "ingresses")) > 1:
            return None
        if not is_applied_first:
            return leave()
        answer = api.answer(call)
        leave()
        api.changed.wait_for(lambda: False, 0.5)  # lets the watch run ahead
        return answer

    api.put("ingresses", ingress("new"))
    api.fault = race
    follow("--publish-status-address", "192.0.2.1")
    wait_until(lambda: api.seen("patch", "ingresses"), "the first write")
    time.sleep(1)  # for a wrong second write to show
    wait_until(lambda: (published(api, "new") or []) == theirs, "a status without our address")
    assert ("192.0.2.1" in str(api.history)) == is_applied_first


def test_ingresses_that_leave_just_before_their_turn_keep_their_new_status(api, follow):
    names, theirs = [f"app-{number:03}" for number in range(200)], [{"ip": "198.51.100.9"}]
    leaving = dict(zip(names[::10], names[4::10], strict=True))  # by the write at which each leaves

    def move_a_later_one(call):
        if call.verb == "patch" and (name := leaving.pop(call.name, None)):
            item = json.loads(json.dumps(ingress(name)).replace('"fairlead"', '"other"'))
            api.put("ingresses", item | {"status": {"loadBalancer": {"ingress": theirs}}})

    for name in names:
        api.put("ingresses", ingress(name))
    api.fault = move_a_later_one
    follow("--publish-status-address", "192.0.2.1")
    wait_until(lambda: all(published(api, name) is not None for name in names), "every status")
    assert [published(api, name) for name in names[4::10]] == [theirs] * 20


def test_a_status_that_meets_a_newer_version_is_written_again(api, follow):
    def touch_once(call):
        if call.verb == "patch" and len(api.seen("patch", "ingresses")) == 1:
            api.put("ingresses", api.objects["ingresses", "default", "new"])
            api.changed.wait_for(lambda: False, 0.5)  # lets the watch run ahead

    api.put("ingresses", ingress("new"))
    api.fault = touch_once
    follow("--publish-status-address", "192.0.2.1")
    wait_until(lambda: published(api, "new") == [{"ip": "192.0.2.1"}], "the status")
    assert len(api.seen("patch", "ingresses")) >= 2


def test_statuses_are_written_though_their_class_was_gone_for_a_moment(api, follow):
    names, may_write = [f"app-{number:02}" for number in range(20)], []
    ingress_class = {"metadata": {"name": "extra"}, "spec": {"controller": "example.test/controller"}}

    def delay(call):
        if call.verb == "patch":
            api.changed.wait_for(lambda: may_write, 10)
        elif (call.verb, call.resource) == ("list", "gatewayclasses"):
            api.changed.wait_for(lambda: False, 1)  # until a new kind is listed, no change is translated

    api.put("ingressclasses", ingress_class)
    for name in names:
        item = ingress(name)
        item["metadata"]["annotations"], item["spec"]["ingressClassName"] = {}, "extra"
        api.put("ingresses", item)
    api.fault = delay
    follow("--publish-status-address", "192.0.2.1", "--controller-class", "example.test/controller")
    api.wait_for("patch", "ingresses")
    api.gateway_api_resources.append("gatewayclasses")
    api.wait_for("list", "gatewayclasses")
    api.delete("ingressclasses", "extra", None)
    time.sleep(0.1)
    with api.changed:
        may_write.append(True)
        api.changed.notify_all()
    time.sleep(0.3)
    api.put("ingressclasses", ingress_class)
    wait_until(lambda: all(published(api, name) == [{"ip": "192.0.2.1"}] for name in names), "every status")


def test_a_pending_load_balancer_clears_no_address(api, follow):
    earlier = [{"ip": "192.0.2.1"}]
    front = service("front", type="LoadBalancer")
    api.put("services", front)
    api.put("ingresses", ingress("a", secret="absent") | {"status": {"loadBalancer": {"ingress": earlier}}})
    follow("--publish-service", "default/front")
    api.wait_for("post", "events")
    api.put("services", front | {"status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.2"}]}}})
    wait_until(lambda: published(api, "a") == [{"ip": "192.0.2.2"}], "the status")
    assert len(api.seen("patch", "ingresses")) == 1
    api.put("services", front)
    wait_until(lambda: published(api, "a") == [], "the address to be withdrawn")


def test_only_the_holder_of_the_lease_writes_and_it_tells_each_problem_once(api, follow):
    spec = {"holderIdentity": "gone", "leaseDurationSeconds": 1}
    api.put("leases", {"metadata": {"name": "vote", "namespace": "default"}, "spec": spec})
    api.put("ingresses", ingress("a", secret="absent"))
    gateway = follow("--election-id", "vote", "--publish-status-address", "gateway.test")
    assert api.wait_for("post", "events").body["involvedObject"]["uid"] == "uid-a"
    api.put("services", service(ports=[{"port": 80}, {"port": 81, "name": "more"}]))
    add_and_wait(api, gateway, "b")
    wait_until(lambda: published(api, "b") == [{"hostname": "gateway.test"}], "the status")
    assert next(call for call in api.calls if call.method != "GET").resource == "leases"
    assert len(api.seen("get", "leases")) >= 2
    names = [call.body["metadata"]["name"] for call in api.seen("post", "events")]
    assert len(names) == len(set(names))


def test_a_secret_outside_the_watched_namespaces_is_watched_by_name(api, follow):
    follow("--watch-namespace", "default", "--default-ssl-certificate", "system/gateway")
    api.wait_for("watch", "secrets")
    calls = [*api.seen("list", "secrets"), *api.seen("watch", "secrets")]
    assert {(call.namespace, call.query["fieldSelector"]) for call in calls} == {("system", "metadata.name=gateway")}
