"""Who is let in at `/.fairlead/`, and which paths are the gateway's own."""

import base64
import http.client
import json

import pytest

from cluster.clients import assert_line_returns
from support.fairlead import run_fairlead


def get(gateway, path, *fields, host="gateway.test") -> tuple[int, str, bool]:
    """The status, the body, and whether the tunnels' endpoint answered."""
    connection = http.client.HTTPConnection(*gateway.plain.address, timeout=30)
    connection.putrequest("GET", path, skip_host=True)
    for field in (f"Host: {host}", *fields):
        connection.putheader(*field.split(": "))
    connection.endheaders()
    with connection.sock, connection.getresponse() as response:
        return response.status, response.read().decode(), "Fairlead-Tunnel" in response.headers


def who(gateway, *fields):
    status, body, _ = get(gateway, "/.fairlead/whoami", *fields)
    return json.loads(body)["user"] if status == 200 else status


def basic(pair: bytes) -> str:
    return f"Authorization: Basic {base64.b64encode(pair).decode()}"


def test_a_token_is_taken_in_each_form_and_never_logged(gateway):
    assert who(gateway) == 401
    assert who(gateway, "Authorization: bearer alices-token") == "alice"
    assert who(gateway, "Authorization: Bearer sky_alices-token") == "alice"
    assert who(gateway, "Authorization: Bearer sky_") == 401
    assert who(gateway, basic(b"anyone:bobs-token")) == "bob"
    assert who(gateway, basic(b"bobs-token")) == 401
    assert who(gateway, basic(b"proxy:password"), "Authorization: Bearer bobs-token") == "bob"
    assert who(gateway, "Authorization: Bearer for-the-proxy", "Fairlead-Token: bobs-token") == "bob"
    assert who(gateway, "Authorization: Bearer bobs-token", "Origin: https://gateway.test") == 403
    gateway.access_line(status=403)
    assert "s-token" not in gateway.stdout + gateway.stderr


def test_guessing_is_slowed_and_locks_out_nobody_who_has_logged_in(serve_target):
    gateway = serve_target("--trusted-proxy", "127.0.0.1")
    assert who(gateway, "Authorization: Bearer alices-token") == "alice"
    answers = [who(gateway, f"Authorization: Bearer guess-{number}") for number in range(40)]
    assert answers[:20] == [401] * 20
    assert answers.count(429) >= 10
    assert who(gateway, "Authorization: Bearer alices-token") == "alice"
    assert who(gateway, "Authorization: Bearer bobs-token", "X-Forwarded-For: 192.0.2.1") == "bob"


def test_a_token_that_has_expired_is_no_guess_and_its_successor_is_heard(gateway, token_file):
    assert who(gateway, "Authorization: Bearer alices-token") == "alice"
    token_file.write_text("new-token,alice,1")
    gateway.wait_for_output("now has 1 token")
    assert {who(gateway, "Authorization: Bearer alices-token") for _ in range(40)} == {401}
    assert who(gateway, "Authorization: Bearer new-token") == "alice"


def test_the_folder_is_ours_ahead_of_routes_in_every_spelling(serve_target, echo):
    gateway = serve_target("--to", echo.plain.url, "--to", f"gateway.test/.fairlead={echo.plain.url}")
    for path in ("/.fairlead/x", "/.fairlead", "/a/../.fairlead/whoami", "//.fairlead/x", "/%2Efairlead%2Fx"):
        assert get(gateway, path)[::2] == (404, True), path
    assert get(gateway, "/.fairleader")[::2] == (200, False)
    assert get(gateway, "/.fairlead/tunnel")[::2] == (426, True)


def test_skypilots_paths_yield_to_routes_except_on_a_tunnel_host(serve_target, echo):
    routes = [f"--to={host}={echo.plain.url}" for host in ("sky.test", "ssh.test")]
    gateway = serve_target(*routes, "--tunnel-host", "ssh.test")
    for path in ("/api/health", "/kubernetes-pod-ssh-proxy"):
        ours = {host: get(gateway, path, host=host)[2] for host in ("sky.test", "SSH.test:80", "unrouted.test")}
        assert ours == {"sky.test": False, "SSH.test:80": True, "unrouted.test": True}
    assert get(gateway, "/other", host="ssh.test")[::2] == (200, False)


def test_removing_a_line_ends_its_streams_and_no_others(laptop, serve_target, token_file):
    gateway = serve_target("--review-interval", "50ms")
    clients = {}
    for user in ("alice", "bob"):
        laptop.login(gateway.plain.url, f"{user}s-token")
        clients[user] = laptop.connect("app")
        assert_line_returns(clients[user])
    token_file.unlink()
    gateway.wait_for_output("its last tokens stay valid")
    assert_line_returns(clients["bob"])
    token_file.write_text("\ufeffalices-token,alice,1\r\n\r\nbroken\r\n#bobs-token,bob,2")
    assert (clients["bob"].wait(), clients["bob"].stderr) == (1, "fairlead: your token has been withdrawn\n")
    assert_line_returns(clients["alice"])
    assert who(gateway, "Authorization: Bearer #bobs-token") == 401
    gateway.wait_for_output("tokens.csv:3: a line is token,user,uid")


@pytest.mark.parametrize("line", ["secret", "secret,,1", 'secret,a,1,"open', "secret,a,1,one,two", "first,b,2"])
def test_a_bad_token_file_stops_the_start_and_shows_no_token(tmp_path, line):
    (tmp_path / "tokens").write_text(f"first,a,1\n{line}\n")
    result = run_fairlead("serve", "--target", "a=127.0.0.1:1", "--token-file", tmp_path / "tokens")
    assert result.returncode == 1
    assert "tokens:2: " in result.stderr
    assert "secret" not in result.stderr
