"""Who may borrow the credentials, and kubectl proxy's flags."""

import contextlib
import json
import socket
import ssl
import stat
from http.client import HTTPSConnection

from api_proxy.steps import Caller, config_map
from cluster.clients import Kubectl, write_kubeconfig
from support.fairlead import run_fairlead
from support.process import run
from support.waiting import PATIENCE
from tests.lab.control import API_SERVER, NODE_ADDRESS

PODS = "/api/v1/namespaces/default/pods"


def assert_status(reply, code):
    assert (reply.status, reply.json()["kind"], reply.json()["code"]) == (code, "Status", code)


def test_foreign_hosts_and_origins_are_refused(proxy):
    for name, value in [
        *(("Host", host) for host in ("other.test", "localhost.other.test", "127.0.0.1.other.test:8888")),
        *(("Origin", origin) for origin in ("http://other.test", "null", "http://127.0.0.1:1")),
        ("Sec-Fetch-Site", "cross-site"),
    ]:
        assert_status(proxy.get(PODS, {name: value}), 403)
    for host in ("localhost:1", "LOCALHOST", "[::1]:8888"):
        assert proxy.get(PODS, {"Host": host, "Origin": f"http://{host}"}).status == 200
    assert_status(proxy.get(f"/.fairlead/owner/e30{PODS}"), 400)


def test_callers_credentials_stay_here(observed, between):
    names = ("Authorization", "Impersonate-User", "impersonate-extra-x", "Impersonate_Group", "X-Remote-User")
    protocols = {"Sec-WebSocket-Protocol": "base64url.bearer.authorization.k8s.io.private, v4.channel.k8s.io"}
    assert observed.get("/version", dict.fromkeys(names, "private") | protocols | {"X-Other": "1"}).status == 200
    [(_, headers)] = between.requests
    assert "private" not in str(headers)
    assert (headers["X-Other"], headers["Sec-WebSocket-Protocol"]) == ("1", "v4.channel.k8s.io")


def test_trailers_stay_here(start_proxy, lab, cleanup, tmp_path):
    server = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    server.settimeout(PATIENCE)
    url = f"http://127.0.0.1:{server.getsockname()[1]}"
    program = start_proxy(kubeconfig=write_kubeconfig(tmp_path / "config", url, lab.ca_file, "unused"))
    body = b"2\r\n{}\r\n0\r\nImpersonate-User: private\r\n\r\n"
    program.caller.connection.request("POST", PODS, body, {"Transfer-Encoding": "chunked"})
    with server.accept()[0] as connection, connection.makefile("rb") as lines:
        connection.settimeout(PATIENCE)
        assert b"{}\r\n" in iter(lines.readline, b"")
        assert [lines.readline(), lines.readline()] == [b"0\r\n", b"\r\n"]


def test_prefixes_and_filters(start_proxy, tmp_path):
    (tmp_path / "www").mkdir()
    (tmp_path / "www/index.html").write_text("hello")
    (tmp_path / "outside").write_text("private")
    filters = [
        "--accept-hosts=^127,^mine$",
        "--accept-paths=^/api/",
        "--reject-paths=/secrets",
        "--reject-methods=^DEL",
    ]
    proxy = start_proxy("--api-prefix=/k8s", "--www", tmp_path / "www", *filters).caller
    assert proxy.cached(f"/k8s{PODS}", {"Host": "mine:80"}).json()["kind"] == "PodList"
    assert proxy.get("/static/").body == b"hello"
    for path in (PODS, f"/k8sx{PODS}", "/static/../outside", "/static/%2e%2e/outside"):
        assert_status(proxy.get(path), 404)
    for path in ("/version", "/api/v1/secrets", "/api/v1/%73ecrets", "/api/../version", "/api/..%2Fversion"):
        assert_status(proxy.get(f"/k8s{path}"), 403)
    assert_status(proxy.send("DELETE", f"/k8s{PODS}/absent"), 403)
    assert_status(proxy.get(f"/k8s{PODS}", {"Host": "localhost"}), 403)
    assert start_proxy("--disable-filter", *filters).caller.get("/version", {"Host": "any"}).status == 200


def test_files_at_the_root_leave_the_api_its_prefix(start_proxy, tmp_path):
    (tmp_path / "index.html").write_text("hello")
    proxy = start_proxy("--api-prefix=/api", "-w", tmp_path, "-P", "/").caller
    assert (proxy.get("/").body, proxy.get(PODS).json()["kind"]) == (b"hello", "PodList")


def test_a_services_variable_is_not_taken_for_the_port():
    owner = "{apiVersion: v1, kind: Pod, metadata: {name: a, uid: b}}"
    link = {"FAIRLEAD_PORT": "tcp://10.96.0.7:80"}
    assert "localhost:8888/" in run_fairlead("api-proxy", "kubeconfig", "--owner", "-", input=owner, env=link).stdout


def test_unix_socket(start_proxy, tmp_path_factory):
    path = tmp_path_factory.mktemp("unix") / "socket"
    start_proxy("--unix-socket", path).kill()
    program = start_proxy("--unix-socket", path)
    assert (program.listeners, stat.S_IMODE(path.stat().st_mode)) == ([], 0o600)
    assert json.loads(run(["curl", "-s", "--unix-socket", path, f"http://localhost{PODS}"]).stdout)["kind"] == "PodList"
    program.stop()
    assert not path.exists()


def test_another_address_needs_a_token(start_proxy, lab, direct, maps, ca, cleanup, tmp_path):
    for address in (NODE_ADDRESS, "0.0.0.0"):
        flags = "--address", address, "--port", 0, "--disable-filter"
        refused = run_fairlead("api-proxy", "--kubeconfig", lab.admin_kubeconfig, *flags)
        assert (refused.returncode, "--token-file" in refused.stderr) == (2, True)

    token = tmp_path / "token"
    token.write_text("s3cret\r\n")
    endpoint = start_proxy("--address", NODE_ADDRESS, "--token-file", token, *ca.issue(NODE_ADDRESS).flags).tls
    connection = HTTPSConnection(*endpoint.address, context=ssl.create_default_context(cafile=ca.cert))
    caller = Caller(cleanup.enter_context(contextlib.closing(connection)))
    for headers in ({}, {"Authorization": "Bearer s3cre"}, {"Authorization": "Basic czNjcmV0Og=="}):
        assert_status(caller.get(PODS, headers), 401)
    assert caller.get(PODS, {"Authorization": "Basic OnMzY3JldA=="}).status == 200

    owner = json.dumps(direct.must("POST", maps, config_map("owner")))
    flags = "--server", endpoint.url, "--certificate-authority", ca.cert, "--token-file", token
    (tmp_path / "config").write_text(
        run_fairlead("api-proxy", "kubeconfig", "--owner", "-", *flags, input=owner).stdout
    )
    assert b"owner" in Kubectl(lab.kubectl, tmp_path / "config", cleanup).run("get", "configmaps").stdout


def test_a_request_waits_for_the_credential_plugin(start_proxy, lab, direct, namespace, tmp_path):
    made = direct.must("POST", f"/api/v1/namespaces/{namespace}/serviceaccounts/default/token", {"spec": {}})
    version = "client.authentication.k8s.io/v1"
    (tmp_path / "answer").write_text(
        json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": made["status"]})
    )
    path = write_kubeconfig(tmp_path / "plugin", API_SERVER, lab.ca_file, "")
    config = json.loads(path.read_text())
    for file, status in (("answer", 200), ("absent", 502)):
        plugin = {"apiVersion": version, "command": "cat", "args": [str(tmp_path / file)], "interactiveMode": "Never"}
        config["users"][0]["user"] = {"exec": plugin}
        path.write_text(json.dumps(config))
        assert start_proxy(kubeconfig=path).caller.get("/api/v1").status == status


def test_an_owner_file_must_be_one_stored_object():
    for text, cause in (
        ("kind: A\napiVersion: v1\nmetadata: {name: a}", "metadata.uid"),
        ("a: 1\n---\nb: 2", "2 objects"),
    ):
        result = run_fairlead("api-proxy", "kubeconfig", "--owner", "-", input=text)
        assert (result.returncode, cause in result.stderr) == (1, True)


def test_a_kubeconfig_that_names_the_proxy_itself_stops_the_start(tmp_path):
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        port = holder.getsockname()[1]
        (tmp_path / "config").write_text(
            json.dumps(
                {
                    "current-context": "own",
                    "contexts": [{"name": "own", "context": {"cluster": "own"}}],
                    "clusters": [{"name": "own", "cluster": {"server": f"http://localhost:{port}"}}],
                }
            )
        )
        result = run_fairlead("api-proxy", "--port", port, "--kubeconfig", tmp_path / "config")
    assert result.returncode == 1
    assert "is this proxy itself" in result.stderr
