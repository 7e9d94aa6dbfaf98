"""Large objects, and one tenant's against another's. tests/unit/limits_test.cc has each limit's edge."""

import json

import pytest

from ingress.objects import ingress, secret, service
from kube.steps import service as api_service
from support.fairlead import run_fairlead
from wire.steps import round_trip


def test_another_namespaces_patterns_do_not_use_up_a_requests_allowance(site, connect, backend):
    keys = {"kind": "ImplementationSpecific", "use_regex": "true"}
    costly = ingress("costly", "/x", namespace="heavy", **keys)
    paths = costly["spec"]["rules"][0]["http"]["paths"]
    paths[:] = [paths[0] | {"path": f"/.*[a-z]*[0-9]_{number}"} for number in range(500)]
    gateway = site(ingress(path="/shop/[a-z]+", **keys), costly, *service("app", namespace="heavy"))
    round_trip(connect(gateway), backend, "GET", "/shop/" + "a" * 200 + "/0123456789")


@pytest.mark.parametrize(("count", "status"), [(5000, 404), (10_001, 400)])
def test_patterns_that_fail_at_once_count_too(site, connect, count, status):
    many = ingress(kind="ImplementationSpecific", use_regex="true")
    paths = many["spec"]["rules"][0]["http"]["paths"]
    paths[:] = [paths[0] | {"path": f"/.{number}"} for number in range(count)]
    assert connect(site(many)).request(target="/x").read_response()[0] == status


def test_an_api_servers_oversized_object_is_named(api, kubeconfig):
    api.put("services", api_service("huge", padding="x" * (33 << 20)))
    result = run_fairlead("check", *kubeconfig())
    assert (result.returncode, "an object of more than 32 MiB" in result.stdout + result.stderr) == (1, True)


def test_an_endless_token_command_is_stopped(laptop):
    assert "printed more than 1 MiB" in laptop.complaint("login", "https://127.0.0.1:1", "--token-command", "exec yes")


@pytest.mark.parametrize(
    ("within", "beyond", "words"),
    [
        ({"hash": "$2y$14$" + "a" * 53}, {"hash": "$2y$15$" + "a" * 53}, "cost is over 14"),
        ({"hash": "$6$rounds=1000000$a$b"}, {"hash": "$6$rounds=1000001$a$b"}, "over a million rounds"),
        ({"upstream_hash_by": "$host" * 32}, {"upstream_hash_by": "$host" * 33}, "32"),
        ({"auth_response_headers": ",".join("a" * 64)}, {"auth_response_headers": ",".join("a" * 65)}, "most is 64"),
    ],
)
def test_a_setting_beyond_its_limit_is_named(within, beyond, words):
    def report(hash="{PLAIN}x", **keys):
        site = ingress(auth_type="basic", auth_secret="users", auth_url="http://auth.test/", **keys)
        objects = [site, secret("users", {"auth": f"ann:{hash}".encode()}), *service("app", ("10.0.0.1", 80))]
        return run_fairlead("check", "-f", "-", input=json.dumps(objects)).stdout

    assert words not in report(**within)
    assert words in report(**beyond)
