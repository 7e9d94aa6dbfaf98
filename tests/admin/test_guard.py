"""Who may see the page and use its API."""

import pytest

from admin.conftest import TOKEN
from support.admin import ADMIN, fetch, open_streams, streams_command
from support.fairlead import run_fairlead
from support.process import run
from tunnel.servers import Nginx
from wire.steps import assert_flows, open_tunnel

OPEN_PATHS = ["/healthz", "/readyz", "/metrics"]
API_PATHS = [f"/api/{name}" for name in ("summary", "streams", "routes", "problems", "certificates")]
# An address for documentation, in a network of the test's own.
ELSEWHERE = "192.0.2.1"


def statuses(gateway, paths, **headers) -> set[int]:
    return {fetch(gateway, path, **headers)[0] for path in paths}


def test_foreign_origins_and_names_are_refused_and_close_nothing(gateway, client, backend):
    ends = open_tunnel(client, backend)
    stream = f"/api/streams/{open_streams(gateway)[0]['id']}"
    for foreign in (
        {"Origin": "http://site.test"},
        {"Origin": "null"},
        {"Origin": gateway.plain.url},
        {"Host": f"site.test:{gateway.admin.port}", "Origin": f"http://site.test:{gateway.admin.port}"},
        {"Host": "127.0.0.1.site.test"},
        {"X_Forwarded_For": ELSEWHERE},
    ):
        assert statuses(gateway, ["/", "/page.js", *API_PATHS], **foreign) == {403}, foreign
        assert fetch(gateway, stream, "DELETE", **foreign)[0] == 403
    assert statuses(gateway, API_PATHS, Sec_Fetch_Site="same-site") == {403}
    assert [fetch(gateway, stream, method)[0] for method in ("GET", "POST", "OPTIONS")] == [404] * 3
    assert_flows(*ends)

    assert statuses(gateway, OPEN_PATHS, Host="pod.test") == {200}
    assert fetch(gateway, "/", Sec_Fetch_Site="cross-site")[0] == 200  # a link
    for host in gateway.admin.authority, "LocalHost:1234", "[::1]":
        assert statuses(gateway, ["/", *API_PATHS], Host=host, Origin=f"http://{host}") == {200}


def test_a_route_to_the_admin_port_does_not_publish_the_page(gateway, serve, connect):
    front = connect(serve("--to", gateway.admin.url))
    seen = [front.request(target=path, host="localhost").read_response()[0] for path in ("/metrics", "/api/streams")]
    assert seen == [200, 403]


def test_an_older_nginx_and_a_sidecar_do_not_look_local(gateway, certificate, tmp_path):
    def status(*arguments):
        return int(run(["curl", "-so/dev/null", "-w%{http_code}", *arguments]).stdout)

    bare = f"location / {{ proxy_pass {gateway.admin.url}; proxy_http_version 1.0; }}"  # an older nginx's default
    with Nginx(tmp_path, certificate, tls_server="", plain_server=bare) as nginx:
        assert [status(nginx.plain_url + path) for path in ("/metrics", "/api/streams")] == [200, 403]
    sources = "127.0.0.1", "127.0.0.6"
    assert [status("--interface", source, f"{gateway.admin.url}/api/streams") for source in sources] == [200, 403]


@pytest.mark.parametrize("has_token", [False, True])
def test_other_addresses_get_only_health_and_metrics_unless_there_is_a_token(start_gateway, token_file, has_token):
    setup = f'ip link set lo up && ip address add {ELSEWHERE}/32 dev lo && exec "$@"'
    launcher = ["unshare", "--map-root-user", "--net", "sh", "-c", setup, "sh"]
    flags = ["--admin", "0.0.0.0:0", "--to", "http://127.0.0.1:1", *["--admin-token-file", token_file] * has_token]
    gateway = start_gateway(*flags, launcher=launcher)

    def status(path, *more):
        enter = ["nsenter", f"--target={gateway.pid}", "--net", "--user", "--preserve-credentials"]
        curl = ["curl", "-so/dev/null", "-w%{http_code}", "-HHost: localhost", *more]
        return int(run([*enter, *curl, f"http://{ELSEWHERE}:{gateway.admin.port}{path}"]).stdout)

    assert [status(path) for path in OPEN_PATHS] == [200] * 3
    seen = [status("/"), status("/api/streams"), status("/api/streams", f"-HAuthorization: Bearer {TOKEN}")]
    assert seen == ([200, 401, 200] if has_token else [403] * 3)


def test_a_token_binds_loopback_too_and_can_be_replaced(serve, token_file):
    gateway = serve("--to", "http://127.0.0.1:1", "--admin-token-file", token_file)
    for wrong in "", "Bearer", f"Bearer {TOKEN}x", f"Bearer {TOKEN[:-1]}", f"Basic {TOKEN}":
        assert statuses(gateway, API_PATHS, Authorization=wrong) == {401}
    assert statuses(gateway, API_PATHS, Authorization=f"bearer {TOKEN}", Host="pod.test") == {200}
    assert statuses(gateway, API_PATHS, Authorization=f"Bearer {TOKEN}", Origin="http://site.test") == {403}
    assert "give --admin-token-file" in streams_command(gateway).stderr

    token_file.write_bytes(b"\xef\xbb\xbf" + b"another-token-saved-on-windows\r\n")
    assert statuses(gateway, API_PATHS, Authorization=f"Bearer {TOKEN}") == {401}
    assert open_streams(gateway, "--admin-token-file", token_file) == []
    token_file.write_text("")
    assert statuses(gateway, API_PATHS, Authorization="Bearer ") == {503}
    assert TOKEN not in gateway.stdout + gateway.stderr


@pytest.mark.parametrize("content", ["\n", "s3cret", "s3cret and some more words", None])
def test_a_useless_token_file_stops_the_start(tmp_path, content):
    if content:
        (tmp_path / "token").write_text(content)
    result = run_fairlead("serve", *ADMIN, "--to", "http://127.0.0.1:1", "--admin-token-file", tmp_path / "token")
    assert result.returncode == 1
    assert str(tmp_path / "token") in result.stderr and "s3cret" not in result.stderr


def test_connections_that_are_held_open_keep_no_probe_out(gateway, dial):
    bystander = dial(gateway.admin, "127.0.0.3")
    crowd = [dial(gateway.admin, "127.0.0.2") for _ in range(300)]
    assert statuses(gateway, OPEN_PATHS) == {200}
    with pytest.raises(ConnectionResetError):
        crowd[0].socket.recv(1)
    for kept in bystander, crowd[-1]:
        kept.send(b"GET /healthz HTTP/1.1\r\nHost: pod.test\r\n\r\n")
        assert kept.read_line() == "HTTP/1.1 200 OK"
