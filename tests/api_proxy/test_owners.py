"""What is created gets its owner, once, and what existed does not."""

import base64
import contextlib
import json
from http.client import HTTPConnection

import pytest

from api_proxy.steps import APPLY, MERGE, config_map, reference_to, widget
from support.waiting import PATIENCE, wait_until
from tests.lab.objects import make

TOUCHED = "fairlead.dev/touched"


@pytest.fixture
def owner(direct, widgets):
    return direct.must("POST", widgets, widget("owner"))


def owners_of(item):
    return item["metadata"].get("ownerReferences", [])


def test_a_reference_is_added_once(proxy, direct, owner, maps):
    mine, other = proxy.owned_by(owner), reference_to(direct.must("POST", maps, config_map("other")))
    reference = reference_to(owner)
    assert owners_of(mine.must("POST", maps, config_map("plain"))) == [reference]
    assert owners_of(mine.must("POST", maps, config_map("has-it", ownerReferences=[reference]))) == [reference]
    assert owners_of(mine.must("POST", maps, config_map("shared", ownerReferences=[other]))) == [other, reference]
    assert owners_of(proxy.must("POST", maps, config_map("nobodys"))) == []
    lease = make("Lease", "", "by-put")
    leases = maps.replace("/api/v1", "/apis/coordination.k8s.io/v1").replace("configmaps", "leases")
    assert owners_of(mine.must("PUT", f"{leases}/by-put", lease)) == [reference]


def test_annotations_stand_in_where_a_reference_is_not_allowed(proxy, direct, owner, namespace, maps):
    mine = proxy.owned_by(owner)
    expected = {
        "operator-sdk/primary-resource": f"{namespace}/owner",
        "operator-sdk/primary-resource-type": "Widget.proxy.fairlead.test",
    }
    roles = "/apis/rbac.authorization.k8s.io/v1/clusterroles"
    for path in (roles, "/api/v1/namespaces/kube-public/configmaps"):
        made = mine.must("POST", path, {"metadata": {"name": namespace, "annotations": {"kept": "1"}}})
        assert (made["metadata"]["annotations"], owners_of(made)) == (expected | {"kept": "1"}, [])
    role = direct.must("GET", f"{roles}/{namespace}")
    assert owners_of(proxy.owned_by(role).must("POST", maps, config_map("a"))) == [reference_to(role)]


def test_reviews_and_bad_bodies_get_the_api_servers_answer(proxy, direct, owner, maps):
    mine, review = proxy.owned_by(owner), {"spec": {"resourceAttributes": {"verb": "get", "resource": "pods"}}}
    assert mine.must("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", review)["status"]["allowed"]
    for body in ('{"metadata":', "[]", '{"metadata":7}', '{"metadata":{"name":"UPPER"}}'):
        assert mine.send("POST", maps, body).body == direct.send("POST", maps, body).body
    assert mine.send("POST", maps, "a: [", {"Content-Type": "application/yaml"}).json()["code"] == 400


def test_yaml_means_what_it_would_have_meant(proxy, direct, owner, widgets):
    text = """\ufeff# a comment\r
apiVersion: proxy.fairlead.test/v1
kind: Widget
? LONG
: {metadata: unknown}
metadata: {name: NAME}
base: &base {a: 1}
data:
  <<: *base
  scalars: [no, "no", On, 0755, 0x1F, 1_000, 1e3, -.5, 1.10, ~, 2001-01-01, 1:30, !!str 1, !!int "2", !!binary aGk=]
  on: key
  010: key
  text: |
    two "lines" \\ é 😀
    a: b # c
  escapes: "\\_ \\N \\L \\P \\e \\x7f \\x85 \\xa0 \\ufeff \\U0001F600 à … "
  ? LONG
  : too long for a key without its mark
  "CONTROLS": the same, once it is escaped
---
""".replace("LONG", "k" * 1100).replace("CONTROLS", "\\e" * 200)
    made = [
        caller.must("POST", widgets, text.replace("NAME", name).encode(), {"Content-Type": "application/yaml"})
        for caller, name in ((direct, "direct"), (proxy.owned_by(owner), "proxied"))
    ]
    assert made[1]["data"] == made[0]["data"]
    assert owners_of(made[1]) == [reference_to(owner)]


def test_apply_marks_what_it_creates_and_no_later_apply_prunes_it(proxy, direct, owner, maps):
    mine, path = proxy.owned_by(owner), f"{maps}/applied?fieldManager=test"
    dry = mine.must("PATCH", f"{path}&dryRun=All", config_map("applied"), APPLY)
    assert (owners_of(dry), dry["metadata"].get("resourceVersion")) == ([reference_to(owner)], None)
    first = mine.send("PATCH", path, config_map("applied", {"a": "1"}), APPLY)
    assert (first.status, owners_of(first.json())) == (201, [reference_to(owner)])
    assert mine.must("PATCH", path, config_map("applied", {"a": "1"}), APPLY) == first.json()
    stranger = proxy.owned_by(direct.must("POST", maps, config_map("stranger")))
    for number, caller in enumerate((mine, stranger, direct)):
        assert owners_of(caller.must("PATCH", path, config_map("applied", {"a": f"{number}"}), APPLY)) == owners_of(dry)
    conflict = f"{maps}/applied?fieldManager=rival", config_map("applied", {"a": "x"}), APPLY
    assert mine.send("PATCH", *conflict)[::2] == direct.send("PATCH", *conflict)[::2]


@pytest.mark.parametrize("form", [{"Accept": "application/yaml"}, {"Accept-Encoding": "gzip"}])
def test_the_mark_outlasts_applies_whatever_form_the_answer_has(proxy, direct, owner, maps, form):
    path, item = f"{maps}/applied?fieldManager=test", config_map("applied", {"bulk": "x" * 200_000})
    made = proxy.owned_by(owner).send("PATCH", path, item, APPLY | form)
    assert (made.status, made.body.startswith((b"apiVersion:", b"\x1f\x8b"))) == (201, True)
    assert owners_of(direct.must("PATCH", path, config_map("applied"), APPLY)) == [reference_to(owner)]


def test_an_apply_under_our_own_managers_name_keeps_its_data(proxy, owner, maps):
    made = proxy.owned_by(owner).must(
        "PATCH", f"{maps}/ours?fieldManager=fairlead", config_map("ours", {"a": "1"}), APPLY
    )
    assert (made["data"], owners_of(made)) == ({"a": "1"}, [reference_to(owner)])


def test_an_apply_leaves_a_controllers_reference_as_it_is(proxy, direct, owner, maps):
    references = [reference_to(owner) | {"controller": True, "blockOwnerDeletion": True}]
    direct.must("POST", maps, config_map("a", ownerReferences=references))
    for query in ("fieldManager=test", "fieldManager=test&force=true"):
        assert owners_of(proxy.owned_by(owner).must("PATCH", f"{maps}/a?{query}", config_map("a"), APPLY)) == references


def test_a_user_name_is_an_owner_only_if_it_holds_one(proxy, owner, namespace, maps):
    def create_as(user: bytes):
        headers = {"Authorization": b"Basic " + base64.b64encode(user + b":unused")}
        return proxy.send("POST", maps, config_map("", generateName="a-"), headers)

    indented = json.dumps(reference_to(owner) | {"namespace": namespace}, indent=2)
    assert owners_of(create_as(base64.b64encode(indented.encode())).json()) == [reference_to(owner)]
    assert (create_as(b"eyal").status, create_as(base64.b64encode(b'{"kind":"A"}')).status) == (201, 400)


def test_nothing_is_adopted_that_comes_and_goes(observed, between, direct, owner, maps):
    def exists_only_for_writes(request):
        if request.command == "PATCH":
            direct.must("POST", maps, config_map("raced"))
        elif request.path == f"{maps}/raced":
            direct.send("DELETE", request.path)

    between.before = exists_only_for_writes
    reply = observed.owned_by(owner).send("PATCH", f"{maps}/raced?fieldManager=test", config_map("raced"), APPLY)
    assert (reply.status, owners_of(direct.must("GET", f"{maps}/raced"))) == (409, [])


def test_nothing_is_adopted_even_if_it_appears_at_the_last_moment(observed, between, direct, owner, maps):
    mine = observed.owned_by(owner)
    direct.must("POST", maps, config_map("old"))
    assert owners_of(mine.must("PATCH", f"{maps}/old?fieldManager=test", config_map("old"), APPLY)) == []
    assert owners_of(mine.must("PUT", f"{maps}/old", config_map("old"))) == []

    def apply_just_after(*rival):
        def interfere(request):
            if request.command == "PATCH":
                between.before = lambda request: None
                direct.must(*rival)

        between.before = interfere
        return mine.must("PATCH", f"{maps}/raced?fieldManager=test", config_map("raced", {"a": "1"}), APPLY)

    raced = apply_just_after("POST", maps, config_map("raced"))
    assert (raced["data"], owners_of(raced)) == ({"a": "1"}, [])
    assert owners_of(apply_just_after("DELETE", f"{maps}/raced")) == [reference_to(owner)]


def test_the_stream_reports_changes_to_owned_objects(start_proxy, direct, owner, namespace, widgets, cleanup):
    program = start_proxy("--no-cache")
    mine, secrets = program.caller.owned_by(owner), f"/api/v1/namespaces/{namespace}/secrets"
    mine.must("POST", widgets, widget("child"))
    connection = cleanup.enter_context(contextlib.closing(HTTPConnection(*program.plain.address, timeout=PATIENCE)))
    connection.request("GET", "/.fairlead/changes", headers=mine.headers)
    stream = connection.getresponse()

    def next_change():
        change = json.loads(stream.readline())
        assert change["owner"] == reference_to(owner) | {"namespace": namespace}
        return change["type"], change["object"]["kind"], change["object"]["name"], change["statusOnly"]

    anothers = program.caller.owned_by(direct.must("POST", widgets, widget("another")))
    anothers.must("POST", widgets, widget("not-mine"))
    direct.must("PATCH", f"{widgets}/child/status", {"status": {"a": 1}}, MERGE)
    assert next_change() == ("MODIFIED", "Widget", "child", True)
    direct.must("PATCH", f"{widgets}/child", {"metadata": {"annotations": {TOUCHED: "handed on"}}}, MERGE)
    assert next_change() == ("MODIFIED", "Widget", "child", True)
    direct.must("PATCH", f"{widgets}/child", {"metadata": {"annotations": {"other": "x"}}}, MERGE)
    assert next_change() == ("MODIFIED", "Widget", "child", False)
    direct.must("PATCH", f"{widgets}/child", {"data": {"a": 1}}, MERGE)
    assert next_change() == ("MODIFIED", "Widget", "child", False)
    mine.must("POST", secrets, make("Secret", namespace, "key"))
    direct.must("DELETE", f"{secrets}/key")
    assert [next_change(), next_change()] == [("ADDED", "Secret", "key", False), ("DELETED", "Secret", "key", False)]


def test_the_stream_follows_a_kind_to_its_next_version(start_proxy, direct, owner, namespace, cleanup):
    group, definitions = f"{namespace}.fairlead.test", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
    schema = {"openAPIV3Schema": {"type": "object"}}
    old, new = ({"name": name, "served": True, "storage": name == "v2", "schema": schema} for name in ("v1", "v2"))
    spec = {"group": group, "scope": "Namespaced", "names": {"kind": "Part", "plural": "parts"}, "versions": [old, new]}
    direct.must("POST", definitions, {"metadata": {"name": f"parts.{group}"}, "spec": spec})
    cleanup.callback(direct.must, "DELETE", f"{definitions}/parts.{group}")
    parts = {name: f"/apis/{group}/{name}/namespaces/{namespace}/parts" for name in ("v1", "v2")}
    wait_until(lambda: b'"parts"' in direct.send("GET", f"/apis/{group}/v1").body, "the kind")
    program = start_proxy("--no-cache")
    mine = program.caller.owned_by(owner)
    mine.must("GET", parts["v1"])
    connection = cleanup.enter_context(contextlib.closing(HTTPConnection(*program.plain.address, timeout=PATIENCE)))
    connection.request("GET", "/.fairlead/changes")
    stream = connection.getresponse()
    direct.must("PATCH", f"{definitions}/parts.{group}", {"spec": {"versions": [old | {"served": False}, new]}}, MERGE)
    program.wait_for_output("cannot be reported: .*404")
    mine.must("POST", parts["v2"], {"apiVersion": f"{group}/v2", "kind": "Part", "metadata": {"name": "late"}})
    assert json.loads(stream.readline())["object"]["name"] == "late"


def test_a_read_alone_has_a_cluster_scoped_object_followed(start_proxy, direct, owner, namespace, cleanup):
    roles = "/apis/rbac.authorization.k8s.io/v1/clusterroles"
    start_proxy().caller.owned_by(owner).must("POST", roles, {"metadata": {"name": namespace}})
    restarted = start_proxy("--watch-namespace", namespace)
    restarted.caller.owned_by(owner).must("GET", f"{roles}/{namespace}")
    connection = cleanup.enter_context(contextlib.closing(HTTPConnection(*restarted.plain.address, timeout=PATIENCE)))
    connection.request("GET", "/.fairlead/changes")
    stream = connection.getresponse()
    direct.must("DELETE", f"{roles}/{namespace}")
    change = json.loads(stream.readline())
    assert (change["type"], change["object"]["name"]) == ("DELETED", namespace)


def test_touches_are_limited_and_the_last_change_gets_one(start_proxy, between, direct, owner, namespace, widgets):
    program = start_proxy("--touch-owner", "--touch-interval", "1s", kubeconfig=between.kubeconfig)
    elsewhere = "/api/v1/namespaces/kube-public/configmaps"
    program.caller.owned_by(owner).must("POST", elsewhere, config_map(namespace))

    def stamp():
        return direct.must("GET", f"{widgets}/owner")["metadata"].get("annotations", {}).get(TOUCHED)

    assert stamp() is None
    direct.must("PATCH", f"{elsewhere}/{namespace}", {"data": {"a": "first"}}, MERGE)
    first = wait_until(stamp, "a stamp")
    with between.events_held():
        for number in range(10):
            direct.must("PATCH", f"{elsewhere}/{namespace}", {"data": {"a": str(number)}}, MERGE)
    wait_until(lambda: stamp() != first, "a second stamp")
    assert between.count("/widgets/owner") <= 3
