"""Each test runs in the lab's network, with a namespace of its own, and its objects are deleted after it."""

import contextlib
import uuid
from pathlib import Path

import pytest

from cluster.clients import Relay, write_kubeconfig
from support.fairlead import Fairlead
from tests.lab import objects
from tests.lab.control import API_SERVER, NODE_ADDRESS, Api, LabError

pytest.register_assert_rewrite("cluster.steps")


@pytest.fixture(autouse=True)
def in_lab_network(lab):
    with lab.network():
        yield


@pytest.fixture(scope="session")
def api(lab):
    with contextlib.closing(Api(lab)) as api:
        lab.admin("create", "-f", Path(__file__).with_name("rbac.yaml"))
        api.create(objects.ingress_class("fairlead", default=True))
        yield api


@pytest.fixture(scope="session")
def token_of(api):
    def token_of(namespace, account):
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
        return api.call("POST", path, {"spec": {"expirationSeconds": 3600}})["status"]["token"]

    return token_of


@pytest.fixture(scope="session")
def user_token(token_of):
    return token_of("default", "default")


@pytest.fixture
def create(api, cleanup):
    """Creates objects for the length of the test, and returns the last."""

    def delete_if_there(item):
        try:
            api.delete(item)
        except LabError as error:
            assert '"NotFound"' in str(error)

    def create(*items):
        for item in items:
            api.create(item)
            cleanup.callback(delete_if_there, item)
        return items[-1]

    return create


@pytest.fixture
def new_namespace(api):
    # They stay, empty: deleting one makes the cluster list every kind of object.
    return lambda: api.create(objects.make("Namespace", "", f"test-{uuid.uuid4().hex[:8]}"))["metadata"]["name"]


@pytest.fixture
def namespace(new_namespace):
    return new_namespace()


@pytest.fixture(scope="session")
def node_echo(lab, tmp_path_factory):
    """`fairlead echo` on the node's own address, since a cluster's objects may not aim at loopback."""
    with lab.network():
        backend = Fairlead(["echo", "--listen", f"{NODE_ADDRESS}:0"], tmp_path_factory.mktemp("echo"))
    with backend:
        yield backend.plain


@pytest.fixture
def echo_service(create, node_echo):
    """Creates a headless Service whose port 80, named `http`, leads to `node_echo`. Returns its EndpointSlice."""
    return lambda namespace, name="echo": create(
        objects.headless_service(namespace, name, http=80),
        objects.endpoint_slice(namespace, name, [node_echo.host], http=node_echo.port),
    )


@pytest.fixture
def cluster_flags(lab, token_of, tmp_path):
    """The flags that read the cluster as one of the ServiceAccounts in rbac.yaml."""

    def cluster_flags(account="gateway", server=API_SERVER):
        path = tmp_path / f"{uuid.uuid4().hex}.kubeconfig"
        write_kubeconfig(path, server, lab.ca_file, token_of("fairlead", account), namespace="fairlead")
        return ["--cluster", "--kubeconfig", path]

    return cluster_flags


@pytest.fixture
def relay(cleanup, tmp_path):
    relay = Relay(tmp_path)
    cleanup.callback(relay.cut)
    return relay


@pytest.fixture
def election_id():
    """A Lease for this test alone, so that it never waits for an earlier test's to run out."""
    return f"election-{uuid.uuid4().hex[:8]}"


@pytest.fixture
def serve_cluster(start_gateway, cluster_flags, election_id):
    """Starts `serve --cluster` on `ports`, one plain and one with TLS."""

    def serve_cluster(*flags, ports=(0, 0), **credentials):
        listen = ["--listen", f"127.0.0.1:{ports[0]}", "--listen-tls", f"127.0.0.1:{ports[1]}"]
        return start_gateway(*cluster_flags(**credentials), *listen, "--election-id", election_id, *flags)

    return serve_cluster
