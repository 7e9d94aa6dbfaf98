"""`fairlead check --cluster`."""

import json
import re

import pytest

from cluster.steps import NGINX
from support.fairlead import run_fairlead
from tests.lab import objects


@pytest.fixture
def check(cluster_flags):
    return lambda *flags, **credentials: run_fairlead("check", *cluster_flags(**credentials), *flags)


@pytest.fixture(autouse=True)
def sound(namespace, create, echo_service):
    echo_service(namespace)
    create(objects.ingress(namespace, "sound", "sound.test", {"/": "echo"}, {f"{NGINX}proxy-buffering": "off"}))


def test_a_sound_cluster_passes(check, namespace):
    result = check()
    assert result.returncode == 0, result.stdout + result.stderr
    assert f"{namespace}/sound" in result.stdout
    assert "proxy-buffering" in result.stdout
    assert "sound" in json.dumps(json.loads(check("--json").stdout))


def test_a_route_that_would_not_work_fails_and_nothing_is_written(check, api, new_namespace, namespace, create):
    other = new_namespace()
    create(objects.ingress(other, "closed", "closed.test", {"/": "echo"}, {f"{NGINX}auth-snippet": "return 403;"}))
    leases = {lease["metadata"]["name"] for lease in api.items("Lease", "fairlead")}
    result = check()
    assert result.returncode == 1
    assert f"{other}/closed" in result.stdout
    assert "auth-snippet" in result.stdout
    assert not api.items("Event", other)
    assert {lease["metadata"]["name"] for lease in api.items("Lease", "fairlead")} == leases
    assert check("--watch-namespace", namespace).returncode == 0


def test_a_url_is_explained(check, namespace, node_echo):
    result = check("--url", "http://sound.test/any")
    assert result.returncode == 0, result.stdout + result.stderr
    assert f"{namespace}/sound" in result.stdout
    assert node_echo.authority in result.stdout


def test_missing_rights_are_named(check):
    result = check(account="confined")
    assert result.returncode == 1
    assert re.search(r"forbidden to list and watch (ingresses|services|endpointslices)", result.stderr)


def test_an_absent_api_server_is_named(check):
    result = check(server="https://127.0.0.1:1")
    assert result.returncode == 1
    assert "127.0.0.1:1" in result.stderr
