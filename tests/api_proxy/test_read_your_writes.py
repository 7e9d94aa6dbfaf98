"""A read sees every earlier write through the proxy, however late the watch is."""

import random

import pytest

from api_proxy.steps import APPLY, MERGE, PROTOBUF, comparable, config_map, widget
from support.waiting import wait_until

FINALIZER = {"finalizers": ["fairlead.test/hold"]}
YAML = {"Accept": "application/yaml"}
TABLE = {"Accept": "application/json;as=Table;g=meta.k8s.io;v=v1"}
CHANGE = {"data": {"new": "yes"}}


def assert_agree(proxy, direct, *paths):
    for path in paths:
        assert comparable(proxy.get(path)) == comparable(direct.get(path)), path


def test_each_kind_of_write_is_seen_before_its_event(observed, between, direct, widgets, maps):
    for collection, new in ((maps, config_map), (widgets, widget)):
        writes = [
            ("POST", "", new("a"), {}),
            ("PATCH", "/a", CHANGE, MERGE),
            ("PUT", "/a", new("a", {"put": "1"}), {})
            if new is config_map
            else ("PATCH", "/a/status", {"status": {"a": 1}}, MERGE),
            ("PATCH", "/a", {"data": {"b": "1"}}, MERGE | (PROTOBUF if new is config_map else YAML)),
            ("DELETE", "/a", None, PROTOBUF if new is config_map else {}),
            ("POST", "", new("", generateName="made-"), {}),
            ("PATCH", "/a?fieldManager=test", new("a", **FINALIZER), APPLY),
            ("DELETE", "/a", None, {}),
            ("PATCH", "/a", {"metadata": {"finalizers": None}}, MERGE),
            ("POST", "", new("a", **FINALIZER), {}),
            ("DELETE", "/a", None, {}),
            ("PATCH", "/a", {"metadata": {"finalizers": None}}, MERGE | TABLE),
        ]
        direct.must("POST", collection, new("bystander"))
        for method, rest, body, headers in writes:
            observed.cached(f"{collection}/bystander")
            observed.cached(collection)
            with between.events_held():
                assert observed.send(method, collection + rest, body, headers).status < 300
                assert_agree(observed, direct, collection, f"{collection}/a", f"{collection}?labelSelector=!x")
                assert observed.get(f"{collection}/bystander").hit
        assert comparable(observed.cached(collection)) == comparable(direct.get(collection))


def test_deleting_what_the_watch_has_yet_to_show(observed, between, direct, maps):
    observed.cached(maps)
    with between.events_held():
        direct.must("POST", maps, config_map("brief"))
        observed.must("DELETE", f"{maps}/brief")
        wait_until(lambda: between.count("metadata.name%3Dbrief"), "the proxy to look")
        assert not observed.get(maps).hit
    assert b"brief" not in observed.cached(maps).body


def test_writes_whose_answers_say_little(observed, between, direct, namespace, maps, widgets):
    controllers = f"/api/v1/namespaces/{namespace}/replicationcontrollers"
    template = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "c", "image": "none"}]}}
    direct.must("POST", controllers, {"metadata": {"name": "a"}, "spec": {"replicas": 0, "template": template}})
    direct.must("POST", maps, config_map("doomed", labels={"doomed": "yes"}))
    direct.must("POST", widgets, widget("a"))
    second_version = widgets.replace("/v1/", "/v2/")
    for path in (f"{controllers}/a", maps, second_version):
        observed.cached(path)
    with between.events_held():
        observed.must("PATCH", f"{controllers}/a/scale", {"spec": {"replicas": 1}}, MERGE)
        assert observed.get(f"{controllers}/a").json()["spec"]["replicas"] == 1
        observed.must("DELETE", f"{maps}?labelSelector=doomed")
        observed.must("PATCH", f"{widgets}/a", CHANGE, MERGE)
        assert_agree(observed, direct, maps, f"{maps}/doomed", second_version)
    assert b"doomed" not in observed.cached(maps).body
    direct.must("DELETE", f"{controllers}/a")


def test_an_eviction_may_change_a_budget(observed, between, direct, namespace):
    pods, budgets = (
        f"/api/v1/namespaces/{namespace}/pods",
        f"/apis/policy/v1/namespaces/{namespace}/poddisruptionbudgets",
    )
    spec = {"schedulerName": "none", "containers": [{"name": "c", "image": "none"}]}
    direct.must("POST", pods, {"metadata": {"name": "a"}, "spec": spec})
    observed.cached(budgets)
    with between.events_held():
        direct.must("POST", budgets, {"metadata": {"name": "changed"}, "spec": {"minAvailable": 0}})
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "a"}}
        observed.must("POST", f"{pods}/a/eviction", eviction)
        assert b"changed" in observed.get(budgets).body


def test_a_conflict_or_a_lost_answer_is_followed_by_a_fresh_read(observed, between, direct, maps):
    old = direct.must("POST", maps, config_map("contested"))
    direct.must("POST", maps, config_map("lost"))
    observed.cached(f"{maps}/lost")
    between.loses_answer = lambda request: request.command == "PATCH"
    with between.events_held():
        direct.must("PATCH", f"{maps}/contested", CHANGE, MERGE)
        assert observed.send("PUT", f"{maps}/contested", old).status == 409
        failure = observed.send("PATCH", f"{maps}/lost", CHANGE, MERGE)
        assert (failure.status, failure.json()["kind"]) == (502, "Status")
        for name in ("contested", "lost"):
            assert observed.get(f"{maps}/{name}").json()["data"] == CHANGE["data"]


def test_a_collections_deletion_that_ends_in_a_conflict_is_followed_by_a_fresh_read(observed, between, direct, widgets):
    first = direct.must("POST", widgets, widget("a"))
    direct.must("POST", widgets, widget("b"))
    observed.cached(f"{widgets}/b")
    only_first = {"kind": "DeleteOptions", "apiVersion": "v1", "preconditions": {"uid": first["metadata"]["uid"]}}
    with between.events_held():
        assert observed.send("DELETE", widgets, only_first).status == 409
        assert [each["metadata"]["name"] for each in observed.get(widgets).json()["items"]] == ["b"]


def test_a_watch_that_stalls_is_replaced(observed, between, maps):
    observed.cached(maps)
    with between.events_held():
        observed.must("POST", maps, config_map("unseen"))
        observed.cached(f"{maps}/unseen")


def random_write(rng, collection, new):
    name = rng.choice("abcd")
    labels = {key: rng.choice("123") for key in rng.sample("xyz", rng.randrange(3))}
    item = new(name, {"n": str(rng.randrange(3))}, labels=labels, **(FINALIZER if rng.random() < 0.2 else {}))
    dry = "dryRun=All" if rng.random() < 0.1 else ""
    return rng.choice([
        ("POST", f"{collection}?{dry}", item, {}),
        ("POST", collection, new("", generateName="made-", labels=labels), {}),
        ("PUT", f"{collection}/{name}?{dry}", item, {}),
        ("PATCH", f"{collection}/{name}", {"metadata": {"labels": labels, "finalizers": None}}, MERGE),
        ("PATCH", f"{collection}/{name}/status", {"status": {"labels": labels}}, MERGE),
        ("PATCH", f"{collection}/{name}?fieldManager=test&force=true&{dry}", item, APPLY),
        ("DELETE", f"{collection}/{name}?{dry}", None, {}),
    ])  # fmt: skip


@pytest.mark.parametrize("lagging", [False, True])
def test_random_writes_and_reads_agree_with_the_api_server(request, lagging, direct, maps, widgets):
    between = request.getfixturevalue("between")
    proxy = request.getfixturevalue("observed" if lagging else "proxy")
    rng, hits = random.Random(6 + lagging), 0
    for step in range(121):
        if step % 20 == 0:
            between.events_flow.set()
            for read in (maps, widgets):
                assert comparable(proxy.cached(read)) == comparable(direct.get(read)), f"step {step}"
        collection, new = rng.choice([(maps, config_map), (widgets, widget)])
        between.events_flow.clear() if rng.random() < 0.3 else between.events_flow.set()
        method, path, body, headers = random_write(rng, collection, new)
        accept = rng.choice([{}, {}, YAML, PROTOBUF if new is config_map else {}])
        assert proxy.send(method, path, body, headers | accept).status < 500
        selector = rng.choice(["x", "!y", "x%3D1", "z+in+(1,2),x!%3D3", "y>1"])
        for read in (collection, f"{collection}?labelSelector={selector}", f"{collection}/{rng.choice('abcd')}"):
            reply = proxy.get(read)
            assert comparable(reply) == comparable(direct.get(read)), f"step {step}: {read} after {method} {path}"
            hits += reply.hit
    assert hits > 0
