"""Each test runs in the lab's network, with a namespace of its own."""

import contextlib
import uuid
from http.client import HTTPConnection

import pytest

from api_proxy.go_between import GoBetween
from api_proxy.steps import GROUP, Caller
from cluster.clients import write_kubeconfig
from support.fairlead import Fairlead
from support.waiting import PATIENCE, wait_until
from tests.lab.control import Api
from tests.lab.objects import make


@pytest.fixture(autouse=True)
def in_lab_network(lab):
    with lab.network():
        yield


@pytest.fixture(scope="session")
def direct(lab):
    with contextlib.closing(Api(lab)) as connection:
        yield Caller(connection)


@pytest.fixture
def namespace(direct):
    name = f"proxy-{uuid.uuid4().hex[:8]}"
    direct.must("POST", "/api/v1/namespaces", make("Namespace", "", name))
    # After these, the cluster's own controllers write nothing more there.
    for path in ("configmaps/kube-root-ca.crt", "serviceaccounts/default"):
        wait_until(lambda path=path: direct.get(f"/api/v1/namespaces/{name}/{path}").status == 200, path)
    return name


@pytest.fixture
def maps(namespace):
    return f"/api/v1/namespaces/{namespace}/configmaps"


@pytest.fixture(scope="session")
def widget_definition(direct):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    versions = [
        {"name": name, "served": True, "storage": name == "v1", "schema": schema, "subresources": {"status": {}}}
        for name in ("v1", "v2")
    ]
    names = {"plural": "widgets", "kind": "Widget"}
    spec = {"group": GROUP, "scope": "Namespaced", "names": names, "versions": versions}
    definition = {"metadata": {"name": f"widgets.{GROUP}"}, "spec": spec}
    direct.must("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)
    wait_until(lambda: direct.get(f"/apis/{GROUP}/v1/widgets").status == 200, "widgets to be served")


@pytest.fixture
def widgets(widget_definition, namespace):
    return f"/apis/{GROUP}/v1/namespaces/{namespace}/widgets"


@pytest.fixture
def start_proxy(lab, cleanup, tmp_path):
    def start(*flags, kubeconfig=lab.admin_kubeconfig, **options):
        arguments = ["api-proxy", "--kubeconfig", kubeconfig, "--port", 0, *flags]
        program = cleanup.enter_context(Fairlead(arguments, tmp_path, **options))
        if program.listeners and not program.listeners[0].tls:
            connection = HTTPConnection("127.0.0.1", program.plain.port, timeout=PATIENCE)
            program.caller = Caller(cleanup.enter_context(contextlib.closing(connection)))
        return program

    return start


@pytest.fixture
def proxy(start_proxy):
    return start_proxy().caller


@pytest.fixture
def between(lab, cleanup, tmp_path):
    server = cleanup.enter_context(GoBetween(lab))
    server.kubeconfig = write_kubeconfig(tmp_path / "between.kubeconfig", server.url, lab.ca_file, "unused")
    return server


@pytest.fixture
def observed(start_proxy, between):
    """A proxy that reaches the API server through `between`."""
    return start_proxy(kubeconfig=between.kubeconfig).caller
