"""What the cache answers is what the API server would, and the rest is forwarded."""

import contextlib
import json
import time
from http.client import HTTPConnection
from urllib.parse import urlencode

from api_proxy.steps import PROTOBUF, comparable, config_map, widget
from cluster.clients import write_kubeconfig
from support.waiting import PATIENCE, wait_until
from tests.lab.control import API_SERVER
from tests.lab.objects import make

SELECTORS = [
    *("", " ", "a", "!a", "a=1", "a==1", "a!=1", "a=", "a!=", " a = 1 , b ", "a>1", "a<2", "a>1,!b", "x.io/in=in"),
    *("a in (1,2)", "a notin (1)", "a in ()", "a in (,1)", "a in(2,)", "in in (in)", "notin", "! b"),
]
BAD_SELECTORS = ["a,", "=1", "a=1=2", "a>b", "a>-1", "a in 1", "a in (1", "!a=1", "-a", "a=b c", "A_/b", "a in (1,,)"]


def test_hits_are_byte_for_byte_the_api_servers(proxy, direct, maps, widgets, namespace):
    for name in ("b", "a-1", "a"):
        direct.must("POST", maps, config_map(name, {"text": '<é "}\\ 😀'}))
        direct.must("POST", widgets, widget(name, {"empty": {}, "none": [], "some": [1.5, None]}))
    paths = [maps, f"{maps}/a", widgets, f"{widgets}/a", f"{maps}?labelSelector=none", f"{widgets}?labelSelector=none"]
    paths += ["/api/v1/configmaps", f"/api/v1/namespaces/{namespace}", "/api/v1/namespaces/default/pods/shell"]
    paths += ["/apis/rbac.authorization.k8s.io/v1/clusterroles/system%3Anode", "/api/v1/namespaces/default/endpoints"]
    paths += [f"{maps}?fieldSelector=metadata.name!%3Da,metadata.namespace%3D%3D{namespace}"]
    for headers in ({}, {"User-Agent": "curl/8", "Accept": "*/*"}):
        for path in paths:
            hit, real = proxy.cached(path, headers), direct.get(path, headers)
            assert comparable(hit) == comparable(real), path
            for name in ("Content-Type", "Cache-Control", "Warning"):
                assert hit.headers[name] == real.headers[name], path


def test_the_whole_selector_grammar(proxy, direct, maps):
    label_sets = [{}, {"a": ""}, {"a": "1"}, {"a": "2", "b": "x"}, {"a": "03"}, {"in": "in", "x.io/in": "in"}]
    for number, labels in enumerate(label_sets):
        direct.must("POST", maps, config_map(f"map-{number}", labels=labels))
    proxy.cached(maps)
    for selector in SELECTORS + BAD_SELECTORS:
        path = f"{maps}?{urlencode({'labelSelector': selector})}"
        reply = proxy.get(path)
        assert comparable(reply) == comparable(direct.get(path)), selector
        assert reply.hit == (selector in SELECTORS), selector


def test_what_it_cannot_answer_exactly_is_forwarded(proxy, direct):
    pods = "/api/v1/namespaces/default/pods"
    proxy.cached(pods)
    proxy.cached("/api/v1/nodes")
    paths = [f"{pods}?{query}" for query in ("limit=1", "resourceVersion=0", "x=1", "fieldSelector=spec.nodeName%3Dx")]
    paths += [f"{pods}/{rest}" for rest in ("absent", "shell/status", "shell/log", "shell/exec", "shell?pretty=1")]
    paths += ["/api/v1/pods/shell", "/api/v1/namespaces/default/nodes", "/apis/none.test/v1/things", "/version"]
    accepts = [PROTOBUF, {"Accept": "application/yaml"}, {"Accept": "application/json;as=Table;g=meta.k8s.io;v=v1"}]
    for path, headers in [(path, {}) for path in paths] + [(pods, headers) for headers in accepts]:
        reply, real = proxy.get(path, headers), direct.get(path, headers)
        assert not reply.hit, path
        assert (reply.status, reply.headers["Content-Type"]) == (real.status, real.headers["Content-Type"]), path


def test_a_watch_goes_on_from_a_cached_list(start_proxy, direct, maps):
    program = start_proxy()
    version = program.caller.cached(maps).json()["metadata"]["resourceVersion"]
    direct.must("POST", maps, config_map("later"))
    with contextlib.closing(HTTPConnection(*program.plain.address, timeout=PATIENCE)) as connection:
        connection.request("GET", f"{maps}?watch=true&resourceVersion={version}")
        event = json.loads(connection.getresponse().readline())
    assert (event["type"], event["object"]["metadata"]["name"]) == ("ADDED", "later")
    wait_until(lambda: program.caller.get(f"{maps}/later").hit, "another writer's object")


def test_the_first_read_does_not_wait_for_the_list(observed, between, maps):
    between.before = lambda request: "limit=500" in request.path and not between.events_flow.wait()
    with between.events_held():
        assert observed.get(maps).status == 200
        wait_until(lambda: between.count("limit=500"), "the list")
        assert not observed.get(maps).hit
    observed.cached(maps)


def test_reads_are_forwarded_while_the_watch_is_broken(observed, between, direct, maps):
    observed.cached(maps)
    between.before = lambda request: "watch=true" in request.path and 503
    between.cut_watches()
    wait_until(lambda: not observed.get(maps).hit, "the break to be noticed")
    direct.must("POST", maps, config_map("meanwhile"))
    assert b"meanwhile" in observed.get(maps).body
    between.before = lambda request: None
    wait_until(lambda: b"meanwhile" in observed.cached(maps).body, "the cache to catch up")


def test_reads_are_forwarded_without_the_right_to_watch(start_proxy, direct, lab, namespace, maps, tmp_path):
    rbac = f"/apis/rbac.authorization.k8s.io/v1/namespaces/{namespace}"
    rule = {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "list"]}
    direct.must("POST", f"{rbac}/roles", {"metadata": {"name": "reader"}, "rules": [rule]})
    binding = {
        "roleRef": {"kind": "Role", "name": "reader"},
        "subjects": [{"kind": "ServiceAccount", "name": "default"}],
    }
    direct.must("POST", f"{rbac}/rolebindings", {"metadata": {"name": "reader"}, **binding})
    token = direct.must("POST", f"/api/v1/namespaces/{namespace}/serviceaccounts/default/token", {"spec": {}})
    kubeconfig = write_kubeconfig(tmp_path / "reader", API_SERVER, lab.ca_file, token["status"]["token"])
    program = start_proxy(kubeconfig=kubeconfig, env={"WATCH_NAMESPACE": namespace})
    program.caller.get(maps)
    program.wait_for_output("forwarded, not cached: 403")
    reply = wait_until(lambda: (reply := program.caller.get(maps)).status == 200 and reply, "the right to list")
    assert not reply.hit


def test_what_is_never_watched(start_proxy, between, namespace, maps):
    secrets = f"/api/v1/namespaces/{namespace}/secrets"
    uncached = start_proxy("--no-cache", kubeconfig=between.kubeconfig).caller
    assert uncached.get(maps).status == 200
    scoped = start_proxy(kubeconfig=between.kubeconfig, env={"WATCH_NAMESPACE": f"other, {namespace}"}).caller
    quotas = f"/api/v1/namespaces/{namespace}/resourcequotas"  # any write may change one
    for path in (secrets, quotas, "/api/v1/configmaps", "/api/v1/namespaces/default/configmaps", "/api/v1/nodes"):
        assert scoped.get(path).status == 200
    scoped.cached(maps)
    assert [path.partition("?")[0] for path, _ in between.requests if "limit=500" in path] == [maps]
    start_proxy("--cache-secrets").caller.cached(secrets)


def test_an_idle_kind_is_dropped(start_proxy, between, maps):
    proxy = start_proxy("--cache-idle", "200ms", kubeconfig=between.kubeconfig).caller
    proxy.cached(maps)
    lists = between.count("limit=500")

    def forwarded_after_a_pause():
        time.sleep(0.3)
        return not proxy.get(maps).hit

    wait_until(forwarded_after_a_pause, "the kind to be dropped")
    proxy.cached(maps)
    assert between.count("limit=500") > lists


def test_a_kind_that_outgrows_the_cache_is_forwarded(start_proxy, direct, namespace, maps):
    program = start_proxy("--cache-size", 1, "--watch-namespace", namespace)
    proxy, accounts = program.caller, f"/api/v1/namespaces/{namespace}/serviceaccounts"
    proxy.must("POST", accounts, make("ServiceAccount", namespace, "small"))
    proxy.cached(accounts)
    proxy.must("POST", maps, config_map("first", {"bulk": "x" * 600_000}))
    assert comparable(proxy.cached(maps)) == comparable(direct.get(maps))
    proxy.must("POST", maps, config_map("second", {"bulk": "x" * 600_000}))
    program.wait_for_output("does not fit in --cache-size 1")
    assert not proxy.get(maps).hit
    assert proxy.get(accounts).hit
    direct.must("DELETE", maps)
