"""When the jump host removes itself, and what it does when the API server fails."""

import time

import pytest

from jump.steps import IN_A_POD, Tunnel, pod
from kube.api_server import refusal
from support.fairlead import run_fairlead
from support.waiting import wait_until

THRESHOLD = 0.3


@pytest.fixture
def start_pod(api, start_jump):
    api.put("services", {"metadata": {"name": "jump", "namespace": "default"}})
    api.put("pods", pod("jump"))  # the fake ignores selectors, so this also stands for one that matches our own pod
    return lambda **env: start_jump(env=IN_A_POD | {"ALERT_THRESHOLD": str(THRESHOLD)} | env)


def deletions(api):
    return [f"{call.resource}/{call.name}" for call in api.calls if call.verb == "delete"]


def assert_stays(api, jump):
    time.sleep(2 * THRESHOLD)
    assert (jump.running, deletions(api)) == (True, [])


def assert_goes(api, jump):
    assert jump.wait() == 0
    assert deletions(api) == ["services/jump", "pods/jump"]


def test_a_pod_in_any_phase_resets_the_clock(api, start_pod):
    jump = start_pod(ALERT_THRESHOLD="1.5")
    assert api.wait_for("watch", "pods").query["labelSelector"] == "skypilot-ssh-jump=jump"
    time.sleep(0.3)
    api.put("pods", pod(phase="Failed"))
    went = time.monotonic()
    api.delete("pods", "worker")
    api.wait_for("delete", "services")
    assert time.monotonic() - went >= 1.5
    assert_goes(api, jump)


def test_it_stays_for_a_pod_and_for_a_connection(api, start_pod, alice, target):
    jump = start_pod()
    assert_stays(api, jump)
    tunnel = Tunnel(jump, alice, target)
    api.delete("pods", "worker")
    assert_stays(api, jump)
    tunnel.assert_alive()
    tunnel.client.kill()
    assert_goes(api, jump)


@pytest.mark.parametrize("answer", [refusal(403), refusal(500), (200, {"unlike": "a list"}, {})])
def test_an_error_is_not_an_empty_list(api, start_pod, alice, answer):
    api.fault = lambda call: answer
    jump = start_pod()
    assert "cannot list pods" in jump.refusal(alice, "-W", "worker:22")
    assert_stays(api, jump)
    api.fault = lambda call: None
    assert_goes(api, jump)


def test_a_pod_that_the_watch_missed_is_found_before_anything_is_deleted(api, start_pod):
    def slip_in(call):
        if len(api.seen("list", "pods")) == 2:
            api.objects["pods", "default", "worker"] = pod()

    api.fault = slip_in
    jump = start_pod()
    jump.wait_for_output("a pod matches after all")
    assert_stays(api, jump)


def test_failed_deletes_are_tried_again_and_a_missing_service_is_fine(api, start_pod):
    api.fault = lambda call: (
        refusal(500) if call.verb == "delete" and len(api.seen("delete", call.resource)) == 1 else None
    )
    jump = start_pod()
    assert jump.wait() == 0
    assert deletions(api) == ["services/jump", "services/jump", "pods/jump", "services/jump", "pods/jump"]
    assert ("pods", "default", "jump") not in api.objects


@pytest.mark.parametrize("unanswered", ["services", "pods"])
def test_a_pod_that_comes_between_the_two_deletes_brings_the_service_back(api, start_pod, unanswered):
    spec = {"ports": [{"port": 22, "nodePort": 30022}]}
    service = {"metadata": {"name": "jump", "labels": {"parent": "skypilot"}}, "spec": spec}
    answers = {
        ("rehearse", "services"): (200, service | {"metadata": service["metadata"] | {"uid": "old"}}, {}),
        ("delete", unanswered): refusal(500),
        ("patch", "services"): refusal(500),
    }
    api.fault = lambda call: answers.get((call.verb, call.resource))
    jump = start_pod()
    api.wait_for("delete", unanswered)
    api.put("pods", pod())
    assert api.wait_for("patch", "services").body == {"apiVersion": "v1", "kind": "Service"} | service
    answers["patch", "services"] = 201, service, {}
    jump.wait_for_output("services/jump is back")
    answers.clear()
    api.delete("pods", "worker")
    assert jump.wait() == 0


def test_old_knowledge_opens_no_channel_and_ends_none(api, start_pod, alice, target):
    jump = start_pod(RETRY_INTERVAL="0.3", RELOAD_INTERVAL="5")
    tunnel = Tunnel(jump, alice, target)
    api.fault = lambda call: refusal(503)
    api.cut()
    wait_until(lambda: "cannot list pods" in jump.refusal(alice, "-W", "nobody:22"), "the pods to be stale")
    assert "cannot list pods" in jump.refusal(alice, "-W", target.name)
    tunnel.assert_alive()
    api.fault = lambda call: None
    jump.wait_for_output("following the pods again")
    Tunnel(jump, alice, target)


def test_outside_a_pod_nothing_is_deleted(api, start_jump):
    assert_stays(api, start_jump("--selector", "team=a", env={"ALERT_THRESHOLD": str(THRESHOLD)}))


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ({}, "give --selector"),
        ({"MY_POD_NAME": "jump"}, "MY_POD_NAMESPACE is not set"),
        ({"MY_POD_NAMESPACE": "default"}, "MY_POD_NAME is not set"),
        (IN_A_POD | {"MY_POD_NAME": "../x"}, "is not the name of a pod"),
        (IN_A_POD | {"ALERT_THRESHOLD": "ten"}, "ALERT_THRESHOLD: 'ten' is not a positive number"),
        (IN_A_POD | {"RETRY_INTERVAL": "-1"}, "RETRY_INTERVAL: '-1'"),
        (IN_A_POD | {"RELOAD_INTERVAL": "nan"}, "RELOAD_INTERVAL: 'nan'"),
    ],
)
def test_wrong_settings_are_an_error_at_start(jump_flags, env, message):
    result = run_fairlead("jump", *jump_flags, env=env)
    assert result.returncode == 2
    assert message in result.stderr
