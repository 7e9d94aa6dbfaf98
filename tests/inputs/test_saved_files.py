"""Every file gives the same result however it was saved. tests/unit/text_file_test.cc has more forms."""

import base64
import json
import urllib.error
import urllib.request

import pytest

from ingress.objects import basic, ingress, secret, service
from support.fairlead import Fairlead, run_fairlead
from support.ssh import generate_key

FORMS = {
    "notepad": lambda text: text.rstrip().replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": lambda text: (text.rstrip() + "\n").replace("\n", "\r\n").encode("utf-16"),
    "pasted": lambda text: ("\n" + text + "\n").replace("\n", " \n\n").encode(),
}


@pytest.fixture(params=FORMS)
def form(request):
    return FORMS[request.param]


@pytest.fixture
def save(form, tmp_path):
    def save(name, text):
        (tmp_path / name).write_bytes(form(text))
        return tmp_path / name

    return save


def status_with(url, token):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(urllib.request.Request(url, headers={"Authorization": f"Bearer {token}"})) as response:
            return response.status
    except urllib.error.HTTPError as error:
        with error:
            return error.status


def test_a_manifest_its_secrets_and_the_admin_token(serve, save, form, ca, connect_tls, backend):
    pair = ca.issue("app.test")
    objects = [
        *service("app", backend.endpoint.address),
        ingress(secret="tls", auth_type="basic", auth_secret="users"),
        secret("tls", {"tls.crt": form(pair.cert.read_text()), "tls.key": form(pair.key.read_text())}),
        secret("users", {"auth": form("ann:{PLAIN}sésame\nbob:{PLAIN}other\n")}),
    ]
    manifest = save("site.json", json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}, indent=1))
    token = save("token", "a-token-of-some-length\n")
    gateway = serve("-f", manifest, "--admin", "127.0.0.1:0", "--admin-token-file", token)
    for user in basic("ann", "sésame"), basic("bob", "other"):
        call = connect_tls(gateway).request(host="app.test", fields=user)
        backend.next_request().respond()
        assert call.read_response()[0] == 200
    assert status_with(f"{gateway.admin.url}/api/routes", "a-token-of-some-length") == 200


def test_a_kubeconfig_and_the_api_proxys_files(api, kubeconfig, save, form, ca, tmp_path, cleanup):
    authority = base64.b64encode(form(ca.cert.read_text())).decode()
    *_, path = kubeconfig({"tokenFile": str(save("token", "s3cret\n"))}, {"certificate-authority-data": authority})
    save(path.name, json.dumps(json.loads(path.read_text()), indent=1))
    flags = ["--kubeconfig", path, "--port", 0, "--no-cache", "--token-file", save("gate", "sesame\n"), "-w", tmp_path]
    proxy = cleanup.enter_context(Fairlead(["api-proxy", *flags], tmp_path))
    assert [status_with(f"{proxy.plain.url}/api/v1/services", token) for token in ("sesame", "other")] == [200, 401]
    assert {call.headers["Authorization"] for call in api.calls} == {"Bearer s3cret"}
    request = urllib.request.Request(f"{proxy.plain.url}/static/gate", headers={"Authorization": "Bearer sesame"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as served_as_it_is:
        assert served_as_it_is.read() == form("sesame\n")


def test_what_a_credential_plugin_prints(api, kubeconfig, save):
    version = "client.authentication.k8s.io/v1"
    answer = save("answer", json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": {"token": "t"}}))
    flags = kubeconfig({"exec": {"apiVersion": version, "command": "cat", "args": [str(answer)]}})
    assert run_fairlead("check", *flags).returncode == 0
    assert {call.headers["Authorization"] for call in api.calls} == {"Bearer t"}


def test_the_files_of_both_ends_of_a_tunnel(laptop, serve_target, token_file, save, form, ca):
    save(token_file.name, token_file.read_text())
    peers = ca.issue("peers.test")
    pair = ["--peer-cert", save("crt", peers.cert.read_text()), "--peer-key", save("key", peers.key.read_text())]
    gateway = serve_target("--peer-listen", "127.0.0.1:0", *pair)
    flags = [
        *("--ca", save("ca", ca.cert.read_text())),
        *("--token-command", f"cat {save('token', 'alices-token')}"),
        *("--basic-auth-file", save("basic", "me:pass\n")),
        *("--header", f"@{save('headers', 'X-Team: a')}"),
        *("--cookie-file", save("cookies", "# Netscape\n127.0.0.1\tFALSE\t/\tFALSE\t0\tname\tvalue\n")),
    ]
    assert b"as alice" in laptop.run("login", gateway.tls.url, *flags).stdout
    assert laptop.logins()[0]["basic_auth"] == "me:pass"
    laptop.login_file.write_bytes(form(laptop.login_file.read_text()))
    assert laptop.run("connect", "app", input=b"x").stdout == b"x"


def test_ssh_config_is_left_fit_for_ssh(laptop, form):
    config = laptop.home / ".ssh/config"
    config.parent.mkdir()
    config.write_bytes(form("Host other\n  User me\n"))
    for _ in range(2):
        laptop.run("ssh-config", "--install")
    assert config.read_text().split() == ["Include", "~/.ssh/fairlead.conf", "Host", "other", "User", "me"]


def test_ssh_config_keeps_bytes_that_are_not_utf8(laptop):
    config, saved = laptop.home / ".ssh/config", "Host other\n  IdentityFile ~/clé\n".encode("latin-1")
    config.parent.mkdir()
    config.write_bytes(saved)
    laptop.run("ssh-config", "--install")
    assert config.read_bytes().endswith(b"fairlead.conf\n\n" + saved)


def test_the_jump_hosts_keys(start_jump, keys, alice, save, form, tmp_path):
    (keys / "alice").write_bytes(form(alice.line))
    host = generate_key(tmp_path / "host")
    jump = start_jump("--host-key", save("host_key", host.private.read_text()))
    assert f"host key {host.fingerprint} from" in jump.stderr
    assert jump.lets_in(alice)
