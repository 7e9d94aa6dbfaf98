"""Which route a request takes, and that no spelling of a path escapes it."""

import pytest

from wire.steps import answer, assert_gateway_error, assert_nothing_forwarded, both_versions, four_pairings, round_trip

ROUTES = {
    "": "",
    "/public": "/to-public",
    "/public/admin": "/to-admin",
    "/bare": "/",
    "exact.test": "/to-exact",
    "*.wild.test": "/to-wild",
    "one.wild.test": "/to-one",
}


@pytest.fixture
def routed(serve, connect, backend):
    """A client of a gateway whose routes share a backend, and differ in the path that they give it."""
    routes = [f"--to={match}{'=' if match else ''}{backend.url}{path}" for match, path in ROUTES.items()]
    return connect(serve("--workers", 1, *routes))


@four_pairings
def test_target_is_forwarded_byte_for_byte(client, backend):
    targets = [
        "/a%2Fb%2f/%7e%41",
        "//a///b//",
        "/a;x=1/b\\c",
        "/%252e%252e/a",
        "/.../..a/.b",
        "/a?",
        "/a?x=/../%2e&&y=%zz+%00?",
        "/a[1]{b}|^",
    ]
    assert [round_trip(client, backend, target=target).head.target for target in targets] == targets


@both_versions
def test_path_picks_the_route_as_a_backend_would_read_it(routed, backend):
    expected = {
        "/public": "/to-public",
        "/public/": "/to-public/",
        "/public?q=/admin": "/to-public?q=/admin",
        "/publicity": "/publicity",
        "/PUBLIC/a": "/PUBLIC/a",
        "/public/administrator": "/to-public/administrator",
        "/public/admin/a%20b": "/to-admin/a%20b",
        "/public/%61dmin/a": "/to-admin/a",
        "//public//admin/a": "/to-admin/a",
        "/public/./admin": "/to-admin",
        "/public/a/../admin/b": "/to-admin/b",
        "/public/a/%2e%2E/admin": "/to-admin",
        "/public/admin/.%2e/a": "/to-public/a",
        "/public/a/..": "/to-public/",
        "/public/../a": "/a",
        "/public/%2561dmin": "/to-public/%2561dmin",
        "/public/a%2Fb": "/to-public/a%2Fb",
        "/bare": "/",
        "/bare?q": "/?q",
        "/bare/a": "/a",
    }
    assert {target: round_trip(routed, backend, target=target).head.target for target in expected} == expected


@pytest.mark.parametrize(
    "target",
    [
        "/public%2Fadmin",
        "/public/admin%2fa",
        "/public\\admin",
        "/public/admin%5Ca",
        "/public/admin;x=1/a",
        "/public;x/admin",
        "/public/..%2Fa",
        "/public/a%2F..%2F..%2Fb",
        "/public/..\\a",
        "/public/..;/a",
        "/public/%2e%2e;x/a",
        "/a/..%2Fpublic/admin",
        "/public/a#b",
        "/public/admin%00",
    ],
)
def test_ambiguous_path_gets_400(routed, target):
    assert_gateway_error(routed.request(target=target), 400)


@both_versions
def test_host_picks_the_route(routed, backend):
    expected = {
        "exact.test": "/to-exact/a",
        "EXACT.Test:8443": "/to-exact/a",
        "exact.test.": "/to-exact/a",
        "sub.exact.test": "/a",
        "any.wild.test": "/to-wild/a",
        "one.wild.test": "/to-one/a",
        "wild.test": "/a",
        "notwild.test": "/a",
    }
    assert {host: round_trip(routed, backend, target="/a", host=host).head.target for host in expected} == expected


def test_absolute_target_is_routed_and_served_under_one_host(routed, backend):
    head = answer(routed.request(target="http://exact.test/a?q", host="one.wild.test"), backend).head
    assert (head.host, head.target) == ("exact.test", "/to-exact/a?q")


@four_pairings
def test_options_for_the_whole_server(client, backend):
    assert round_trip(client, backend, "OPTIONS", "*").head.target == "*"


def test_backend_is_told_of_a_replaced_prefix(routed, backend):
    forged = [("X-Forwarded-Prefix", "/forged")]
    assert round_trip(routed, backend, "GET", "/bare/a", forged).head["x-forwarded-prefix"] == "/bare"
    assert round_trip(routed, backend, "GET", "/a", forged).head["x-forwarded-prefix"] is None


@both_versions
def test_path_outside_every_prefix_gets_404(serve, connect, backend):
    client = connect(serve("--to", f"/sentinel={backend.url}/sentinel"))
    for target in ("/", "/sentinels", "/sentinel/../a", "/sentinel/%2e%2e/a"):
        assert_gateway_error(client.request(target=target), 404)
    assert_nothing_forwarded(client, backend)
