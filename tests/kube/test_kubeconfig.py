"""Every way of reaching an API server and proving who we are."""

import json
import os

import pytest

from ingress.objects import ingress, service
from kube.api_server import refusal
from kube.proxies import Proxy
from kube.steps import add_and_wait, encoded, status_of, wait_for_status
from support.certificates import Authority
from support.fairlead import Fairlead, run_fairlead

EXEC_VERSION = "client.authentication.k8s.io/v1"


def demand(api, accepts) -> None:
    api.fault = lambda call: None if accepts(call) else refusal(401)
    api.cut()


def bears(token: str):
    return lambda call: call.headers["Authorization"] == f"Bearer {token}"


def failure_of_check(flags) -> str:
    result = run_fairlead("check", *flags)
    assert result.returncode == 1
    assert "s3cret" not in result.stdout + result.stderr
    return result.stdout + result.stderr


def plugin(tmp_path, script: str, **fields) -> dict:
    (tmp_path / "plugin").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "plugin").chmod(0o700)
    return {"exec": {"apiVersion": EXEC_VERSION, "command": "./plugin", **fields}}


def answer(tmp_path, **status) -> None:
    (tmp_path / "answer").write_text(
        json.dumps({"apiVersion": EXEC_VERSION, "kind": "ExecCredential", "status": status})
    )


def test_a_path_impersonation_and_a_client_certificate(api, follow, ca, tmp_path):
    pair = ca.issue("operator")
    user = {
        "client-certificate": os.path.relpath(pair.cert, tmp_path),
        "client-key-data": encoded(pair.key.read_text()),
        "as": "jane",
        "as-groups": ["one", "two"],
        "as-user-extra": {"acme.test/team": ["blue"]},
    }
    follow(user=user, cluster={"server": f"https://127.0.0.1:{api.port}/k8s/c-1/"})
    for call in api.calls:
        assert (call.prefix, call.client_name, call.headers["Impersonate-User"]) == ("/k8s/c-1", "operator", "jane")
        assert call.headers.get_all("Impersonate-Group") == ["one", "two"]
        assert call.headers["Impersonate-Extra-acme.test%2Fteam"] == "blue"


def test_the_server_is_verified_unless_the_kubeconfig_says_not(api, kubeconfig, ca, tmp_path):
    stranger = {"certificate-authority": str(Authority(tmp_path).cert)}
    assert "certificate" in failure_of_check(kubeconfig(cluster=stranger))
    api.tls = ca.issue("other.test").server_context()
    assert "mismatch" in failure_of_check(kubeconfig())
    assert not api.calls
    for cluster in {"tls-server-name": "other.test"}, {"certificate-authority": "", "insecure-skip-tls-verify": True}:
        assert run_fairlead("check", *kubeconfig(cluster=cluster)).returncode == 0


def test_the_authority_is_read_again_and_a_bad_one_changes_nothing(api, follow, ca, tmp_path):
    trusted = tmp_path / "ca.crt"
    trusted.write_text(ca.cert.read_text())
    gateway = follow(cluster={"certificate-authority": "ca.crt"})
    successor = Authority(tmp_path)
    trusted.write_text(successor.cert.read_text())
    gateway.wait_for_output("reloaded the cluster's CA")
    trusted.write_text("-----BEGIN CERT")
    api.tls = successor.issue("127.0.0.1").server_context()
    api.cut()
    add_and_wait(api, gateway, "a")


def test_routes_to_the_api_server_follow_the_authority(follow, ca, cleanup, tmp_path):
    successor = Authority(tmp_path)
    pair = successor.issue("kubernetes.default.svc")
    server = cleanup.enter_context(Fairlead(["echo", "--listen-tls", "127.0.0.1:0", *pair.flags], tmp_path))
    objects = [ingress(service="kubernetes", backend_protocol="HTTPS"), *service("kubernetes", server.tls.address)]
    (tmp_path / "site.json").write_text(json.dumps(objects))
    trusted = tmp_path / "ca.crt"
    trusted.write_text(ca.cert.read_text())
    gateway = follow("-f", tmp_path / "site.json", cluster={"certificate-authority": "ca.crt"})
    assert status_of(gateway, "app.test") == 502
    trusted.write_text(ca.cert.read_text() + successor.cert.read_text())
    wait_for_status(gateway, "app.test", 200)


def test_a_token_file_is_read_again(api, follow, tmp_path):
    (tmp_path / "token").write_text("one\n")
    demand(api, bears("one"))
    gateway = follow(user={"tokenFile": "token"})
    (tmp_path / "token").write_text("two\n")
    demand(api, bears("two"))
    add_and_wait(api, gateway, "a")
    assert "refuses the credentials" not in gateway.stderr


def test_a_plugin_runs_once_and_again_when_its_answer_is_refused(api, follow, ca, tmp_path):
    script = 'echo "$KUBERNETES_EXEC_INFO" >> "$RUNS"; cat "$1"'
    runs = {"name": "RUNS", "value": str(tmp_path / "runs")}
    user = plugin(tmp_path, script, args=[str(tmp_path / "answer")], env=[runs], provideClusterInfo=True)
    settings = {"audience": "10", "port": 10}
    answer(tmp_path, token="one")
    demand(api, bears("one"))
    extension = {"name": "client.authentication.k8s.io/exec", "extension": settings}
    gateway = follow(user=user, cluster={"extensions": [extension]})
    cluster = json.loads((tmp_path / "runs").read_text())["spec"]["cluster"]
    assert (cluster["server"], cluster["config"]) == (f"https://127.0.0.1:{api.port}", settings)

    pair = ca.issue("operator")
    answer(tmp_path, clientCertificateData=pair.cert.read_text(), clientKeyData=pair.key.read_text())
    demand(api, lambda call: call.client_name == "operator")
    add_and_wait(api, gateway, "a")


@pytest.mark.parametrize(
    ("script", "fields", "message"),
    [
        ("echo s3cret; exit 3", {}, "it exited with 3"),
        ("echo s3cret", {}, "did not print an ExecCredential"),
        ("exec yes", {}, "more than 1 MiB"),
        ("", {"command": "./absent", "installHint": "Install it."}, "No such file or directory. Install it."),
    ],
)
def test_a_failing_plugin_is_explained(kubeconfig, tmp_path, script, fields, message):
    assert message in failure_of_check(kubeconfig(plugin(tmp_path, script, **fields)))


@pytest.mark.parametrize(("scheme", "refused"), [("http", "407"), ("https", "407"), ("socks5", "refused the password")])
def test_proxies(api, follow, kubeconfig, ca, certificate, cleanup, monkeypatch, scheme, refused):
    monkeypatch.setenv("SSL_CERT_FILE", str(ca.cert))
    proxy = cleanup.enter_context(Proxy(scheme, api.port, certificate.server_context(), "me:p@ss"))
    server = {"server": "https://api.test:6443"}
    wrong = server | {"proxy-url": f"{scheme}://me:s3cret@{proxy.authority}"}
    assert refused in failure_of_check(kubeconfig(cluster=wrong))
    gateway = follow(cluster=server, env={"HTTPS_PROXY": f"{scheme}://me:p%40ss@{proxy.authority}"})
    add_and_wait(api, gateway, "a")
    api.cut()
    add_and_wait(api, gateway, "b")
    assert proxy.destinations == {"api.test:6443"}
