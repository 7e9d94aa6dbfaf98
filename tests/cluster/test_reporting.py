"""What the controller writes back: status and Events, from the replica that holds the Lease."""

import pytest

from cluster import steps
from cluster.steps import NGINX, get, wait_for_status
from support.waiting import wait_until
from tests.lab import objects

SNIPPET = {f"{NGINX}configuration-snippet": "deny all;"}


@pytest.fixture
def add_ingress(namespace, create, echo_service):
    echo_service(namespace)
    return lambda name, **fields: create(objects.ingress(namespace, name, f"{name}.test", {"/": "echo"}, **fields))


@pytest.fixture
def wait_for_addresses(api):
    def wait_for_addresses(ingress, *addresses):
        def published():
            found = api.get(ingress)["status"]["loadBalancer"].get("ingress", [])
            return sorted(found, key=str) == sorted(addresses, key=str)

        wait_until(published, f"{addresses} in the status of {ingress['metadata']['name']}")

    return wait_for_addresses


@pytest.fixture
def warnings_of(api, namespace):
    return lambda name: api.items("Event", namespace, f"fieldSelector=type=Warning,involvedObject.name={name}")


def test_status_from_flags_goes_only_to_our_ingresses(api, add_ingress, serve_cluster, wait_for_addresses):
    addresses = {"ip": "192.0.2.1"}, {"hostname": "gateway.test"}
    foreign, early = add_ingress("foreign", ingressClassName="foreign"), add_ingress("early")
    serve_cluster("--publish-status-address", "192.0.2.1,Gateway.Test.")
    wait_for_addresses(early, *addresses)
    wait_for_addresses(add_ingress("late"), *addresses)
    assert api.get(foreign)["status"]["loadBalancer"] == {}

    api.patch(early, {"status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.99"}]}}}, "status")
    wait_for_addresses(early, *addresses)


def test_status_follows_the_published_service(api, namespace, create, add_ingress, serve_cluster, wait_for_addresses):
    service = create(steps.selecting_service(namespace, "gateway", type="LoadBalancer"))
    ingress = add_ingress("app")
    serve_cluster("--publish-service", f"{namespace}/gateway")
    for address in ({"ip": "192.0.2.1"}, {"hostname": "balancer.test"}):
        api.patch(service, {"status": {"loadBalancer": {"ingress": [address]}}}, "status")
        wait_for_addresses(ingress, address)


def test_a_closed_route_gets_an_event_and_spares_the_rest(api, add_ingress, serve_cluster, warnings_of):
    add_ingress("sound")
    gateway = serve_cluster()
    closed = add_ingress("closed", annotations=SNIPPET)
    event = wait_until(lambda: warnings_of("closed"), "an Event")[0]
    assert "configuration-snippet" in event["message"]
    # `kubectl describe` finds Events by these.
    assert {"kind": "Ingress", "uid": api.get(closed)["metadata"]["uid"]}.items() <= event["involvedObject"].items()
    wait_for_status(gateway, 503, "closed.test")
    gateway.access_line(host="closed.test", reason="route_closed")
    assert get(gateway.plain, "sound.test").status == 200
    assert not warnings_of("sound")

    api.patch(closed, {"metadata": {"annotations": None}})
    wait_for_status(gateway, 200, "closed.test")


def test_one_replica_writes_and_the_other_takes_over(
    api, add_ingress, serve_cluster, election_id, wait_for_addresses, warnings_of
):
    # Real replicas would agree. Different addresses show who wrote.
    lease, first_address, second_address = objects.make("Lease", "fairlead", election_id), "192.0.2.1", "192.0.2.2"
    early = add_ingress("early")
    first = serve_cluster("--publish-status-address", first_address)
    wait_for_addresses(early, {"ip": first_address})
    holder = api.get(lease)["spec"]["holderIdentity"]

    second = serve_cluster("--publish-status-address", second_address)
    closed = add_ingress("closed", annotations=SNIPPET)
    wait_for_addresses(closed, {"ip": first_address})
    wait_until(lambda: warnings_of("closed"), "an Event")
    for replica in (first, second):
        wait_for_status(replica, 503, "closed.test")
    assert [event.get("count", 1) for event in warnings_of("closed")] == [1]
    assert api.get(early)["status"]["loadBalancer"]["ingress"] == [{"ip": first_address}]

    first.kill()
    api.patch(lease, {"spec": {"leaseDurationSeconds": 1}})  # to spare the test most of the wait
    for ingress in (early, closed):
        wait_for_addresses(ingress, {"ip": second_address})
    assert api.get(lease)["spec"]["holderIdentity"] not in ("", holder)


def test_a_leader_that_stops_frees_the_lease_and_leaves_its_metadata(api, create, serve_cluster, election_id):
    lease = create(objects.make("Lease", "fairlead", election_id, {"labels": {"owner": "a-chart"}}))
    leader = serve_cluster()
    leader.wait_for_output("holding the Lease")
    holder = api.get(lease)["spec"]["holderIdentity"]
    serve_cluster().stop()
    assert api.get(lease)["spec"]["holderIdentity"] == holder
    leader.stop()
    assert not api.get(lease)["spec"].get("holderIdentity")
    assert api.get(lease)["metadata"]["labels"] == {"owner": "a-chart"}
