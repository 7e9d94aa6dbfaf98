"""Which backend and endpoint a request gets. Each endpoint here is the echo backend under another address."""

import collections

import pytest

from ingress.objects import ingress, service
from support.fairlead import Fairlead
from wire.steps import cases, round_trip


@pytest.fixture(scope="module")
def pods(tmp_path_factory):
    listen = ",".join(f"127.0.0.{host}:0" for host in range(1, 5))
    with Fairlead(["echo", "--listen", listen], tmp_path_factory.mktemp("pods")) as echo:
        yield [listener.address for listener in echo.listeners]


def hosts_reached(gateway, client, target, *field_lists):
    for fields in field_lists:
        assert client.request(target=target, fields=fields).read_response()[0] == 200
    lines = gateway.wait_for_access_lines(len(field_lists), path=target)
    return [line["backend"].partition(":")[0] for line in lines]


@pytest.mark.parametrize("method", ["round_robin", "ewma"])
def test_living_endpoints_share_the_requests(site, connect, pods, refusing_port, method):
    gateway = site(
        ingress(service="pods", load_balance=method), *service("pods", *pods[1:], ("127.0.0.1", refusing_port))
    )
    assert set(hosts_reached(gateway, connect(gateway), "/", *[[]] * 24)) == {host for host, _ in pods[1:]}


def test_a_connection_that_logs_in_stays_with_one_endpoint(site, connect, pods):
    gateway = site(ingress(service="pods"), *service("pods", *pods))
    steps = [[("Authorization", "NTLM first")], [("Authorization", "NTLM second")], [], []]
    assert len(set(hosts_reached(gateway, connect(gateway), "/", *steps))) == 1


def test_cookie_holds_a_session_until_its_endpoint_goes(site, connect, pods):
    sticky = ingress(service="pods", affinity="cookie", session_cookie_name="route", session_cookie_max_age=60)
    gateway = site(sticky, *service("pods", *pods))
    client = connect(gateway)
    [first] = hosts_reached(gateway, client, "/first", [])
    pair, *attributes = client.head["set-cookie"].split("; ")
    assert {"Path=/", "Max-Age=60", "HttpOnly"} <= set(attributes)
    assert hosts_reached(gateway, client, "/again", *[[("Cookie", f"a=b; {pair}")]] * 6) == [first] * 6
    assert client.head["set-cookie"] is None
    gateway.apply(sticky, *service("pods", *(pod for pod in pods if pod[0] != first)))
    assert hosts_reached(gateway, client, "/moved", [("Cookie", pair)]) != [first]
    assert client.head["set-cookie"].startswith("route=")


def test_cookie_is_the_same_on_every_replica_and_is_keyed_by_the_service(site, connect, pods):
    def objects(uid):
        made = service("pods", pods[0])
        made[0]["metadata"]["uid"] = uid
        return ingress(service="pods", affinity="cookie"), *made

    def cookie_from(gateway, *fields):
        client = connect(gateway)
        assert client.request(fields=fields).read_response()[0] == 200
        return (client.head["set-cookie"] or "").partition(";")[0]

    first, second = site(*objects("one")), site(*objects("one"))
    cookie = cookie_from(first)
    assert cookie_from(second, ("Cookie", cookie)) == ""
    second.apply(*objects("two"))
    assert cookie_from(second, ("Cookie", cookie)) not in ("", cookie)


def test_hashing_moves_only_the_keys_of_a_lost_endpoint(site, connect, pods):
    hashed = ingress(service="pods", upstream_hash_by="$http_x_user")
    keys = [[("X-User", str(user))] for user in range(60)]
    gateway = site(hashed, *service("pods", *pods))
    before = hosts_reached(gateway, connect(gateway), "/before", *keys)
    gateway.apply(hashed, *service("pods", *pods[1:]))
    after = hosts_reached(gateway, connect(gateway), "/after", *keys)
    assert len(set(before)) == 4
    assert all(old in (new, pods[0][0]) for old, new in zip(before, after, strict=True))


@cases(
    "keys, to_canary, to_main",
    {
        "header": ({"canary_by_header": "X-C"}, [("X-C", "always")], [("X-C", "other")]),
        "value": ({"canary_by_header": "X-C", "canary_by_header_value": "v"}, [("X-C", "v")], [("X-C", "always")]),
        "pattern": ({"canary_by_header": "X-C", "canary_by_header_pattern": "^b"}, [("X-C", "beta")], [("X-C", "ab")]),
        "cookie": ({"canary_by_cookie": "c", "canary_weight": 100}, [], [("Cookie", "c=never")]),
    },
)
def test_canary_rules(site, connect, backend, other, keys, to_canary, to_main):
    client = connect(site(ingress(), ingress("canary", service="other", canary="true", **keys)))
    assert round_trip(client, other, fields=to_canary).head.target == "/"
    assert round_trip(client, backend, fields=to_main).head.target == "/"


def test_canary_weight(site, connect, pods):
    canary = ingress("canary", service="new", canary="true", canary_weight=1, canary_weight_total=4)
    gateway = site(ingress(service="old"), canary, *service("old", pods[0]), *service("new", pods[1]))
    share = collections.Counter(hosts_reached(gateway, connect(gateway), "/", *[[]] * 400))[pods[1][0]]
    assert 45 < share < 155  # Over six standard deviations.


def test_listed_status_is_retried_elsewhere_if_idempotent(site, connect, backend, other):
    web = ingress(service="both", proxy_next_upstream="error timeout http_503")
    client = connect(site(web, *service("both", backend.endpoint.address, other.endpoint.address)))
    client.request()
    first = backend.next_request(unless=other.listener)
    second = other if first else backend
    (first or other.next_request()).respond(503)
    second.next_request().respond(body=b"ok")
    assert client.read_response() == (200, b"ok")
