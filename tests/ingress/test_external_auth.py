"""`auth-url`, with `other` as the auth service."""

import pytest

from ingress.objects import ingress
from wire.peers.message import STREAMED
from wire.steps import (
    KIB,
    answer,
    assert_gateway_error,
    assert_switched,
    both_versions,
    cases,
    finish_stream,
    switch_protocols,
)


@pytest.fixture
def guarded(site, other):
    return lambda **keys: site(ingress(auth_url=f"{other.url}/check?host=$host", **keys))


def decide(other, status, fields=()):
    asked = other.next_request()
    assert asked.read_body() == b""
    head = asked.head
    asked.respond(status, fields)
    return head


@both_versions
def test_request_waits_for_the_answer_and_carries_its_fields(guarded, connect, backend, other):
    client = connect(guarded(auth_response_headers="X-User, X-Group"))
    forged = [("x_user", "root"), ("x-group", "wheel"), ("x-original-url", "http://public/"), ("cookie", "s=1")]
    call = client.request("POST", "/pub/../a?b", forged, STREAMED)
    call.send(b"early")
    asked = decide(other, 200, [("X-User", "ann"), ("Set-Cookie", "s=2")])
    assert (asked.method, asked.target, asked["cookie"]) == ("GET", "/check?host=app.test", "s=1")
    assert (asked["x-original-url"], asked["x-original-method"]) == ("http://app.test/a?b", "POST")
    call.end()
    served = backend.next_request()
    assert (served.read_body(), served.head["x-user"]) == (b"early", "ann")
    assert (served.head["x_user"], served.head["x-group"]) == (None, None)
    served.respond()
    assert call.read_head()["set-cookie"] == "s=2"


@cases("said, seen", {"401": (401, 401), "403": (403, 403), "302": (302, 500), "404": (404, 500)})
def test_anything_but_2xx_stops_the_request(guarded, connect, other, said, seen):
    call = connect(guarded()).request()
    decide(other, said, [("WWW-Authenticate", "Bearer")])
    assert_gateway_error(call, seen)
    assert call.head["www-authenticate"] == ("Bearer" if said == 401 else None)


def test_dead_auth_service_fails_closed(guarded, connect, other):
    gateway = guarded()
    other.close()
    assert_gateway_error(connect(gateway).request(), 500)


def test_sign_in_says_where_to_return(guarded, connect, other):
    call = connect(guarded(auth_signin="https://$host/start")).request(target="/a?b=1&c")
    decide(other, 401)
    head = call.read_head()
    assert (head.status, head["location"]) == (302, "https://app.test/start?rd=http://app.test%2Fa%3Fb%3D1%26c")


def test_upgrade_is_checked_as_a_plain_request(guarded, connect, backend, other):
    call = connect(guarded()).upgrade()
    assert decide(other, 204)["upgrade"] is None
    served = backend.next_request()
    switch_protocols(served)
    assert_switched(call)
    finish_stream(call, served)


def test_answers_are_cached_by_their_key(guarded, connect, backend, other):
    client = connect(guarded(auth_cache_key="$http_authorization", auth_cache_duration="200 5m"))
    client.request(fields=[("Authorization", "a")])
    decide(other, 200)
    answer(client, backend)
    answer(client.request(fields=[("Authorization", "a")]), backend)
    client.request(fields=[("Authorization", "b")])
    decide(other, 401)
    assert_gateway_error(client, 401)


@cases(
    "key, login",
    {
        "underscores": ("$host$http_api_key", {"fields": [("api_key", "good")]}),
        "a cookie's case": ("$host$cookie_session", {"fields": [("Cookie", "SESSION=good")]}),
        "a parameter's case": ("$host$arg_token", {"target": "/?Token=good"}),
        "a key that misses the credential": ("key:$remote_user$http_authorization", {"fields": [("Cookie", "a=good")]}),
    },
)
def test_a_stranger_gets_nobodys_cached_answer(guarded, connect, backend, other, key, login):
    client = connect(guarded(auth_cache_key=key, auth_cache_duration="200 5m"))
    client.request(**login)
    decide(other, 200)
    answer(client, backend)
    client.request()
    decide(other, 401)
    assert_gateway_error(client, 401)


def test_a_cached_answer_opens_no_other_route(site, connect, backend, other):
    keys = {"auth_url": other.url, "auth_cache_key": "$http_authorization"}
    client = connect(site(ingress("public", "/public", **keys), ingress("admin", "/admin", **keys)))
    client.request(target="/public", fields=[("Authorization", "a")])
    decide(other, 200)
    answer(client, backend)
    client.request(target="/admin", fields=[("Authorization", "a")])
    decide(other, 403)
    assert_gateway_error(client, 403)


@pytest.mark.parametrize("control", ["no-store", "max-age=60, Private", "max-age=0"])
def test_an_answer_that_forbids_it_is_not_cached(guarded, connect, backend, other, control):
    client = connect(guarded(auth_cache_key="$http_authorization"))
    client.request(fields=[("Authorization", "a")])
    decide(other, 200, [("Cache-Control", control)])
    answer(client, backend)
    client.request(fields=[("Authorization", "a")])
    decide(other, 401)
    assert_gateway_error(client, 401)


def test_cached_answers_outlast_sweeps(guarded, connect, other):
    client = connect(guarded(auth_cache_key="$http_authorization", auth_cache_duration="401 5m"))
    sessions = [[("Authorization", str(number))] for number in range(40)]
    for fields in sessions:
        client.request(fields=fields)
        decide(other, 401, [("WWW-Authenticate", "x" * 7000)])
        assert_gateway_error(client, 401)
    for fields in sessions:
        assert_gateway_error(client.request(fields=fields), 401)


@cases("upgrade", {"bodies": False, "tunnels": True})
def test_what_waits_for_an_answer_is_held_to_the_budget(site, connect, other, upgrade):
    gateway = site(ingress(auth_url=other.url), flags=["--max-buffered", 8])
    client = connect(gateway, "h2")
    for _ in range(48):
        call = client.upgrade() if upgrade else client.request("POST", body=STREAMED)
        call.send(bytes(200 * KIB))
    assert gateway.access_line(reason="connection_lost")["detail"].startswith("cut to free memory")


def test_client_that_leaves_while_waiting_reaches_no_backend(guarded, connect, backend, other):
    gateway = guarded()
    leaving = connect(gateway).request(target="/leaving")
    asked = other.next_request()
    leaving.abort()
    gateway.access_line(path="/leaving")
    assert (asked.read_body(), asked.wire.read_to_end()) == (b"", b"")
    staying = connect(gateway).request(target="/staying")
    decide(other, 200)
    assert answer(staying, backend).head.target == "/staying"


def test_cache_key_covers_every_part_of_a_split_cookie(guarded, connect, backend, other):
    client = connect(guarded(auth_cache_key="$remote_user$http_cookie", auth_cache_duration="200 5m"), "h2")
    call = client.request(fields=[("cookie", "lang=en"), ("cookie", "session=ann")])
    decide(other, 200)
    answer(call, backend)
    call = client.request(fields=[("cookie", "lang=en")])
    decide(other, 401)
    assert_gateway_error(call, 401)


def test_auth_service_sees_a_credential_that_it_also_returns(guarded, connect, backend, other):
    call = connect(guarded(auth_response_headers="X-Api-Key")).request(fields=[("X-Api-Key", "mine")])
    assert decide(other, 200, [("X-Api-Key", "inner")])["x-api-key"] == "mine"
    assert answer(call, backend).head["x-api-key"] == "inner"


def test_auth_url_that_leads_back_comes_to_an_end(site, connect):
    gateway = site()
    gateway.apply(ingress(host="", auth_url=gateway.plain.url))
    assert_gateway_error(connect(gateway).request(), 500)
    assert "loop" in gateway.access_line(reason="auth_failed")["detail"]
