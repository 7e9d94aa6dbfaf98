"""Each kind of the Gateway API with a real client, and the status that the cluster is told."""

import json

import pytest

from cluster.clients import SPDY_ONLY, WITH_INPUT, Kubectl, assert_line_returns, program, resolving, write_kubeconfig
from cluster.steps import get, tls_secret, wait_for_status
from support.fairlead import Fairlead, run_fairlead
from support.process import Process, run
from support.waiting import wait_until
from tests.lab import objects
from tests.lab.control import NODE_ADDRESS
from tests.lab.gateway_api import (
    CONTROLLER,
    gateway,
    grant,
    install_crds,
    listener,
    route,
    rule,
    served_kinds,
    tls_policy,
    to,
)

HOST = "app.test"
FINE = {"Accepted": "True Accepted", "ResolvedRefs": "True ResolvedRefs"}


@pytest.fixture
def crds(lab, api):
    if not served_kinds(api):
        install_crds(lab, api)


@pytest.fixture
def told(api):
    """Waits until the conditions of an object, or of its entry in one of its lists, are these and are up to date."""

    def conditions(item, entry):
        stored = api.get(item)
        owner = stored.get("status", {})
        if entry:
            ours = [each for each in owner.get(entry, []) if each.get("controllerName", CONTROLLER) == CONTROLLER]
            owner = ours[0] if ours else {}
        current = [
            each
            for each in owner.get("conditions", [])
            if each.get("observedGeneration") == stored["metadata"]["generation"]
        ]
        return {each["type"]: f"{each['status']} {each['reason']}" for each in current}

    def told(item, entry, wanted):
        try:
            wait_until(lambda: conditions(item, entry) == wanted, f"the status of {item['kind']}")
        except AssertionError:
            assert conditions(item, entry) == wanted
        return api.get(item)["status"]

    return told


@pytest.fixture
def secure_echo(create, namespace, cleanup, ca, tmp_path):
    """The Service `secure`, whose pod speaks TLS as HOST."""
    backend = cleanup.enter_context(
        Fairlead(["echo", "--listen-tls", f"{NODE_ADDRESS}:0", *ca.issue(HOST).flags], tmp_path)
    )
    create(
        objects.headless_service(namespace, "secure", tls=80),
        objects.endpoint_slice(namespace, "secure", [NODE_ADDRESS], tls=backend.tls.port),
    )


# It comes first, since the CRDs stay.
def test_crds_are_picked_up_when_they_appear(lab, api, namespace, create, echo_service, serve_cluster, told):
    assert not served_kinds(api)
    echo_service(namespace)
    create(objects.ingress(namespace, "old", "old.test", {"/": "echo"}))
    served = serve_cluster("--publish-status-address", "192.0.2.1")
    assert get(served.plain, "old.test").status == 200
    install_crds(lab, api)
    edge, web = (
        create(gateway(namespace=namespace)),
        create(route(rule(to("echo")), namespace=namespace, hostnames=[HOST])),
    )
    wait_for_status(served, 200, HOST)
    assert get(served.plain, "old.test").status == 200
    assert "cannot" not in served.stderr

    told(objects.make("GatewayClass", "", "fairlead"), "", {"Accepted": "True Accepted"})
    told(web, "parents", FINE)
    told(edge, "", {"Accepted": "True Accepted", "Programmed": "True Programmed"})
    status = told(edge, "listeners", FINE | {"Programmed": "True Programmed", "Conflicted": "False NoConflicts"})
    assert status["addresses"] == [{"type": "IPAddress", "value": "192.0.2.1"}]
    assert [kind["kind"] for kind in status["listeners"][0]["supportedKinds"]] == ["HTTPRoute", "GRPCRoute"]
    wait_until(lambda: api.get(edge)["status"]["listeners"][0]["attachedRoutes"] == 1, "the route to be counted")


def test_kubectl_through_a_plain_route(crds, lab, api, create, serve_cluster, user_token, ca, cleanup, tmp_path):
    create(tls_secret("default", "edge", ca.issue()), gateway(listener("HTTPS", 443, "edge")))
    web = create(route(rule(to("kubernetes", 443))))
    served = serve_cluster()
    kubeconfig = write_kubeconfig(
        tmp_path / "user.kubeconfig", f"https://localhost:{served.tls.port}", ca.cert, user_token
    )
    kubectl = Kubectl(lab.kubectl, kubeconfig, cleanup)
    kubectl.environment |= SPDY_ONLY
    shell = kubectl.start("exec", "-i", "shell", "--", "cat", **WITH_INPUT)
    watch = kubectl.start("get", "configmaps", "--watch")
    assert_line_returns(shell)
    watch.wait_for_output("^kube-root-ca.crt")

    api.delete(web)
    wait_until(lambda: get(served.tls, "localhost", ca=ca).status == 404, "the route to go")
    create(objects.make("ConfigMap", "default", "still-watched"))
    watch.wait_for_output("^still-watched")
    assert_line_returns(shell)
    shell.popen.stdin.close()
    assert served.access_line(kind="spdy", status=101)["route"] == "HTTPRoute default/web /"


def test_grpc_route(crds, namespace, create, echo_service, serve_cluster, told, cleanup, tmp_path):
    echo_service(namespace)
    chat = rule(to("echo"), matches=[{"method": {"service": "test.Service", "method": "Chat"}}])
    calls = create(gateway(namespace=namespace), route(rule(to("absent")), chat, kind="GRPCRoute", namespace=namespace))
    served = serve_cluster()
    assert_line_returns(
        cleanup.enter_context(Process([*program("grpc_lines"), served.plain.authority], tmp_path, **WITH_INPUT))
    )
    told(calls, "parents", FINE | {"ResolvedRefs": "False BackendNotFound"})


def test_tls_and_tcp_routes(crds, api, namespace, create, echo_service, secure_echo, serve_cluster, told, ca, tmp_path):
    echo_service(namespace)
    served = serve_cluster()
    edge = create(gateway(listener("TLS", 443), listener("TCP", 7070), namespace=namespace))
    for kind, service, spec in (("TLSRoute", "secure", {"hostnames": [HOST]}), ("TCPRoute", "echo", {})):
        told(create(route(rule(to(service)), kind=kind, namespace=namespace, **spec)), "parents", FINE)

    def curl(url):
        return run([*resolving(tmp_path, HOST), "curl", "-sS", "--noproxy", "*", "--cacert", ca.cert, url])

    for url in (f"https://{HOST}:{served.tls.port}/", f"http://{HOST}:7070/"):
        result = wait_until(lambda url=url: curl(url).stdout, url)
        assert "x-forwarded-for" not in {name.lower() for name, _ in json.loads(result)["headers"]}
    assert served.access_line(kind="passthrough")["route"] == f"TLSRoute {namespace}/web"
    api.delete(edge)
    wait_until(lambda: curl(f"http://{HOST}:7070/").returncode == 7, "the port to close")


def test_backend_tls_policy(crds, namespace, create, secure_echo, serve_cluster, told, ca):
    policy = create(
        gateway(namespace=namespace),
        route(rule(to("secure")), namespace=namespace),
        tls_policy("secure", HOST, "ca", namespace),
    )
    served = serve_cluster()
    told(
        policy, "ancestors", {"Accepted": "False NoValidCACertificate", "ResolvedRefs": "False InvalidCACertificateRef"}
    )
    assert get(served.plain, HOST).status == 500
    create(objects.make("ConfigMap", namespace, "ca", data={"ca.crt": ca.cert.read_text()}))
    wait_for_status(served, 200, HOST)
    assert told(policy, "ancestors", FINE)["ancestors"][0]["ancestorRef"]["name"] == "edge"


def test_access_across_namespaces_is_given_and_taken(
    crds, api, new_namespace, create, echo_service, serve_cluster, cluster_flags, told
):
    infra, team = new_namespace(), new_namespace()
    echo_service(infra)
    allowed = {"namespaces": {"from": "Selector", "selector": {"matchLabels": {"edge": "yes"}}}}
    create(gateway(listener("HTTP", 80, allowedRoutes=allowed), namespace=infra))
    web = create(
        route(rule(to("echo", namespace=infra)), namespace=team, parentRefs=[{"name": "edge", "namespace": infra}])
    )
    served = serve_cluster()
    told(web, "parents", {"Accepted": "False NotAllowedByListeners", "ResolvedRefs": "False RefNotPermitted"})
    assert get(served.plain, HOST).status == 404
    assert f"HTTPRoute {team}/web (cluster): fails" in run_fairlead("check", *cluster_flags()).stdout

    api.patch(objects.make("Namespace", "", team, {"labels": {"edge": "yes"}}))
    wait_for_status(served, 500, HOST)
    permission = create(grant(team, "HTTPRoute", "Service", infra))
    wait_for_status(served, 200, HOST)
    told(web, "parents", FINE)
    api.delete(permission)
    wait_for_status(served, 500, HOST)


def test_status_is_shared_and_written_only_when_it_changes(
    crds, api, namespace, create, echo_service, serve_cluster, election_id, told
):
    echo_service(namespace)
    web = create(gateway(namespace=namespace), route(rule(to("echo")), namespace=namespace))
    condition = {
        "type": "Accepted",
        "status": "True",
        "reason": "Theirs",
        "message": "é",
        "lastTransitionTime": "2020-01-01T00:00:00Z",
    }
    entry = {"parentRef": {"name": "foreign"}, "controllerName": "example.com/other", "conditions": [condition]}
    theirs = api.patch(web, {"status": {"parents": [entry]}}, "status")["status"]["parents"]
    first = serve_cluster()
    assert told(web, "parents", FINE)["parents"][:1] == theirs
    first.stop()

    def writes():
        api.request("GET", "/metrics")
        lines = api.getresponse().read().decode().splitlines()
        wanted = ("apiserver_request_total", 'resource="httproutes"', 'subresource="status"')
        return sum(int(line.split()[-1]) for line in lines if all(part in line for part in wanted))

    before = writes()
    api.delete(objects.make("Lease", "fairlead", election_id))
    serve_cluster()
    told(create(route(rule(to("echo")), namespace=namespace, name="witness")), "parents", FINE)
    assert wait_until(lambda: writes() - before, "the write to be counted") == 1

    api.patch(web, {"spec": {"hostnames": [HOST]}})
    told(web, "parents", FINE)
    api.patch(web, {"spec": {"parentRefs": [{"name": "foreign"}]}})
    wait_until(lambda: api.get(web)["status"]["parents"] == theirs, "our entry to go")


def test_routes_wait_for_the_right_to_read_tls_policies(crds, namespace, create, echo_service, serve_cluster):
    def allow(name, *rules):
        role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name}
        subjects = [{"kind": "ServiceAccount", "name": "confined", "namespace": "fairlead"}]
        rules = [{"apiGroups": ["*"], "resources": [kind], "verbs": ["list", "watch"]} for kind in rules]
        create(objects.make("Role", namespace, name, rules=rules))
        create(objects.make("RoleBinding", namespace, name, roleRef=role, subjects=subjects))

    echo_service(namespace)
    create(gateway(namespace=namespace), route(rule(to("echo")), namespace=namespace, hostnames=[HOST]))
    allow("most", "ingresses", "services", "endpointslices", "gateways", "httproutes")
    served = serve_cluster("--watch-namespace", namespace, account="confined")
    served.wait_for_output("backendtlspolicies")
    assert get(served.plain, HOST).status == 404
    allow("policies", "backendtlspolicies")
    wait_for_status(served, 200, HOST)
