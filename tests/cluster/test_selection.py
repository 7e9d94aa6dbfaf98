"""Which of a cluster's objects are ours: classes, namespaces and credentials."""

import pytest

from cluster import steps
from cluster.steps import NGINX, POD_PORT, get, wait_for_status
from support.fairlead import Endpoint
from support.waiting import wait_until
from tests.lab import objects

CLASSES = {
    "field": {"ingressClassName": "fairlead"},
    "default": {"ingressClassName": None},
    "annotation": {"ingressClassName": None, "annotations": {"kubernetes.io/ingress.class": "fairlead"}},
    "second": {"ingressClassName": "second"},
    "foreign": {"ingressClassName": "foreign"},
    "foreign-annotation": {"ingressClassName": None, "annotations": {"kubernetes.io/ingress.class": "foreign"}},
    "none": {},
}


@pytest.mark.parametrize(
    ("flags", "ours"),
    [
        ([], {"field", "default", "annotation", "second"}),
        (["--watch-ingress-without-class"], {"field", "default", "annotation", "second", "none"}),
        (["--ingress-class=foreign", "--controller-class=example.com/foreign"], {"foreign", "foreign-annotation"}),
    ],
    ids=["default", "without_class", "as_another"],
)
def test_classes(api, namespace, create, echo_service, serve_cluster, flags, ours):
    echo_service(namespace)
    create(objects.ingress_class("second"), objects.ingress_class("foreign", "example.com/foreign"))
    for name, fields in CLASSES.items():
        create(objects.ingress(namespace, name, f"{name}.test", {"/": "echo"}, **fields))
    # The API server gives the default class to every new Ingress, so this one must lose it afterwards.
    api.patch(objects.make("Ingress", namespace, "none", spec={"ingressClassName": None}))
    gateway = serve_cluster(*flags)
    statuses = {name: get(gateway.plain, f"{name}.test").status for name in CLASSES}
    assert statuses == {name: 200 if name in ours else 404 for name in CLASSES}


def test_an_ingress_follows_its_class(api, namespace, create, echo_service, serve_cluster):
    echo_service(namespace)
    ingress = create(objects.ingress(namespace, "app", "app.test", {"/": "echo"}, ingressClassName="late"))
    gateway = serve_cluster()
    assert get(gateway.plain, "app.test").status == 404
    late = create(objects.ingress_class("late"))
    wait_for_status(gateway, 200, "app.test")
    api.delete(late)
    wait_for_status(gateway, 404, "app.test")
    api.patch(ingress, {"spec": {"ingressClassName": "fairlead"}})
    wait_for_status(gateway, 200, "app.test")
    api.delete(ingress)
    wait_for_status(gateway, 404, "app.test")


def test_named_namespaces_need_rights_only_there(new_namespace, create, echo_service, serve_cluster, ca):
    *watched, other = new_namespace(), new_namespace(), new_namespace()
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "fairlead-routes"}
    account = {"kind": "ServiceAccount", "name": "confined", "namespace": "fairlead"}
    for namespace in watched:
        create(objects.make("RoleBinding", namespace, "fairlead", roleRef=role, subjects=[account]))
    for namespace in (other, *watched):
        host = f"{namespace}.test"
        echo_service(namespace)
        create(steps.tls_secret(namespace, "tls", ca.issue(host)))
        create(objects.ingress(namespace, "app", host, {"/": "echo"}, tls=[{"hosts": [host], "secretName": "tls"}]))

    gateway = serve_cluster("--watch-namespace", ",".join(watched), account="confined")
    assert [get(gateway.tls, f"{namespace}.test", ca=ca).status for namespace in watched] == [200, 200]
    assert get(gateway.plain, f"{other}.test").status == 404
    assert "forbidden" not in gateway.stderr.lower()


def test_a_secret_is_followed_once_a_route_uses_it(api, namespace, create, echo_service, serve_cluster):
    echo_service(namespace)
    secret = create(objects.make("Secret", namespace, "users", stringData={"auth": "user:{PLAIN}password"}))
    gateway = serve_cluster()
    annotations = {f"{NGINX}auth-type": "basic", f"{NGINX}auth-secret": "users"}
    create(objects.ingress(namespace, "app", "app.test", {"/": "echo"}, annotations))
    wait_for_status(gateway, 401, "app.test")
    api.delete(secret)
    wait_for_status(gateway, 503, "app.test")
    api.create(secret)
    wait_for_status(gateway, 401, "app.test")


def test_a_pod_uses_its_service_account(api, namespace, create, echo_service):
    echo_service(namespace)
    ingress = create(objects.ingress(namespace, "app", "app.test", {"/": "echo"}))
    flags = ["--listen", f":{POD_PORT}", "--election-id", namespace, "--publish-status-address", "192.0.2.1"]
    spec = steps.pod_spec("serve", "--cluster", *flags) | {"serviceAccountName": "gateway"}
    pod = create(objects.make("Pod", "fairlead", namespace, spec=spec))
    wait_until(lambda: api.get(ingress)["status"]["loadBalancer"], "the pod to write the Ingress's status")
    address = wait_until(lambda: api.get(pod)["status"].get("podIP"), "the pod's address")
    assert get(Endpoint("http", address, POD_PORT), "app.test").status == 200
    assert api.get(objects.make("Lease", "fairlead", namespace))["spec"]["holderIdentity"]
