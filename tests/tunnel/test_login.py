"""The login file, credentials, and what stands between a laptop and the gateway."""

import json
import os
import pty
import signal
import socket
import stat
import subprocess
import termios

import pytest

from kube.proxies import Proxy
from support.fairlead import BINARY, run_fairlead
from support.process import child_environment, run
from support.waiting import wait_until
from tunnel.servers import Nginx, reset

AS_SAVED = ["{}", "{}\n", "{}\r\n", "\ufeff{}\r\n\r\n", "\n  {} \n"]


def passing_to(gateway, location="/", more=""):
    return f"location {location} {{ {more} proxy_pass {gateway.plain.url}/; {Nginx.WEBSOCKETS} }}"


def assert_connects(laptop, *flags, **options):
    assert laptop.run("connect", *flags, "app", input=b"ahoy", **options).stdout == b"ahoy"


def test_a_login_is_private_and_needs_its_ca_file_no_more(laptop, gateway, ca, certificate, tmp_path):
    (tmp_path / "ca.pem").write_text("\ufeff" + (ca.cert.read_text() + certificate.key.read_text()), newline="\r\n")
    said = laptop.login(f"LOCALHOST:{gateway.tls.port}/", "alices-token", "--ca", tmp_path / "ca.pem")
    assert said == f"Logged in to https://localhost:{gateway.tls.port} as alice.\n"
    (tmp_path / "ca.pem").unlink()
    assert stat.S_IMODE(laptop.login_file.stat().st_mode) == 0o600
    assert [path.name for path in laptop.login_file.parent.iterdir()] == ["logins.json"]
    assert laptop.logins()[0]["ca"] == ca.cert.read_text()
    assert_connects(laptop)


def test_a_file_of_format_1_opens(laptop, gateway, ca, tmp_path):
    login = {"server": gateway.tls.url, "ca": ca.cert.read_text(), "token": "bobs-token", "namespace": "team"}
    login |= {"basic_auth": "a:b", "headers": ["X-A: é"], "cookie_file": "/dev/null"}
    others = [{"server": "https://a.test", "token_file": "/a"}]
    others += [{"server": "http://b.test/x", "tls_server": "https://b.test/x", "token_command": "b"}]
    (tmp_path / "xdg/fairlead").mkdir(parents=True)
    laptop.environment["XDG_CONFIG_HOME"] = str(tmp_path / "xdg")
    laptop.login_file = tmp_path / "xdg/fairlead/logins.json"
    text = json.dumps({"version": 1, "logins": [login, *others]}, indent=1)
    laptop.login_file.write_text("\ufeff" + text, newline="\r\n")
    assert_connects(laptop)
    laptop.login(gateway.plain.url, "alices-token")
    assert laptop.logins()[1:] == [login, *others]


@pytest.mark.parametrize(("text", "words"), [('{"version":2,"logins":[]}', "newer"), ('{"version":1,', "not the JSON")])
def test_a_file_that_cannot_be_read_is_left_alone(laptop, gateway, text, words):
    laptop.login_file.parent.mkdir(parents=True)
    laptop.login_file.write_text(text)
    assert words in laptop.complaint("login", gateway.plain.url, input=b"bobs-token")
    assert words in laptop.complaint("logout")
    assert laptop.login_file.read_text() == text


def test_a_flag_wins_over_a_variable_that_several_commands_read(alice, gateway):
    assert_connects(
        alice, "--server", gateway.tls.url, env={"FAIRLEAD_SERVER": f"https://localhost:{gateway.tls.port}"}
    )


def test_several_servers_overrides_and_logout(alice, gateway, ca):
    alice.login(gateway.plain.url, "bobs-token")
    assert_connects(alice)
    gateway.access_line(audit="close", user="bob")
    assert_connects(alice, "--server", gateway.tls.url)
    gateway.access_line(audit="close", user="alice")
    assert "the token is wrong" in alice.complaint("connect", "app", env={"FAIRLEAD_TOKEN": "other"})
    elsewhere = {"FAIRLEAD_SERVER": f"wss://localhost:{gateway.tls.port}", "FAIRLEAD_CA": str(ca.cert)}
    assert "not logged in to https://localhost" in alice.complaint("connect", "app", env=elsewhere)
    assert_connects(alice, env=elsewhere | {"FAIRLEAD_TOKEN": "bobs-token"})
    assert alice.run("logout").stdout.decode().endswith(f"Now using {gateway.tls.url}.\n")
    alice.run("logout", gateway.tls.url)
    assert "token" not in alice.login_file.read_text()
    assert "run `fairlead login URL`" in alice.complaint("targets")


def type_at_the_prompt(laptop, url, keys):
    """Returns the exit code, what was shown after the prompt, and whether the terminal shows keys again."""
    user, program = pty.openpty()
    command = ["setsid", "--ctty", "--wait", BINARY, "login", url]
    streams = {"stdin": program, "stdout": program, "stderr": program}
    with open(user, "r+b", buffering=0) as screen:
        with subprocess.Popen(command, env=child_environment(laptop.environment), **streams) as login:
            assert screen.read(100) == b"Token: "
            assert screen.write(keys) == len(keys)
        echoes = bool(termios.tcgetattr(user)[3] & termios.ECHO)
        os.write(program, b"|")
        shown = b""
        while not shown.endswith(b"|"):
            shown += screen.read(200)
        os.close(program)
    return login.returncode, shown[:-1].strip().decode(), echoes


@pytest.mark.parametrize(
    "keys",
    [b"bobs-token\n", b"wrong\x15bobs-tokem\x7fn\r", b" " * 5000 + b"bobs-token\n"],
    ids=["plain", "edited", "long"],
)
def test_the_prompt_does_not_show_the_token(laptop, gateway, keys):
    url = gateway.plain.url
    assert type_at_the_prompt(laptop, url, keys) == (0, f"Logged in to {url} as bob.", True)


def test_ctrl_c_ends_the_prompt(laptop, gateway):
    assert type_at_the_prompt(laptop, gateway.plain.url, b"bobs-token\x03") == (-signal.SIGINT, "", True)


def test_logout_follows_the_variable_and_takes_no_empty_url(alice, gateway):
    alice.login(gateway.plain.url, "bobs-token")
    assert "empty" in alice.complaint("logout", "", status=2)
    alice.run("logout", env={"FAIRLEAD_SERVER": gateway.tls.url})
    assert [login["server"] for login in alice.logins()] == [gateway.plain.url]


def test_a_key_in_the_authoritys_text_is_not_stored(laptop, gateway, ca):
    pem = ca.cert.read_text() + ca.issue("app.test").key.read_text()
    laptop.run("login", gateway.tls.url, input=b"bobs-token", env={"FAIRLEAD_CA": pem})
    assert laptop.logins()[0]["ca"] == ca.cert.read_text()


def test_a_token_file_must_last(laptop, gateway):
    flags = ["--token-file", "/dev/stdin"]
    assert "a file that lasts" in laptop.complaint("login", gateway.plain.url, *flags, status=2, input=b"bobs-token")


def test_a_token_command_may_leave_a_program_running(laptop, gateway, tmp_path):
    os.mkfifo(tmp_path / "release")
    command = f"cat {tmp_path}/release 2>/dev/null & echo bobs-token"
    try:
        assert b"as bob" in laptop.run("login", gateway.plain.url, "--token-command", command).stdout
    finally:
        (tmp_path / "release").write_text("")


@pytest.mark.parametrize("closed", ["<&-", ">&-"])
def test_connect_names_a_closed_standard_stream(alice, closed):
    result = run(["sh", "-c", f'"$0" connect app {closed}', BINARY], env=alice.environment, text=True)
    assert (result.returncode, result.stderr) == (1, "fairlead: standard input and output must be open\n")


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_token_file_is_read_at_each_connection(laptop, gateway, tmp_path, form):
    (tmp_path / "token").write_text("alices-token")
    laptop.run("login", gateway.plain.url, "--token-file", "token", cwd=tmp_path)
    (tmp_path / "token").write_text(form.format("bobs-token"))
    assert_connects(laptop)
    gateway.access_line(audit="open", user="bob")


def test_a_token_command_runs_again_when_its_token_is_refused(laptop, gateway, token_file, tmp_path):
    (tmp_path / "token").write_text("alices-token")
    laptop.run("login", gateway.plain.url, "--token-command", f"cat {tmp_path}/token")
    dial = laptop.forward("app", "0:22")
    token_file.write_text("new-token,alice,1")
    (tmp_path / "token").write_text("new-token")
    gateway.wait_for_output("now has 1 token")
    connection = dial()
    connection.sendall(b"x")
    assert connection.recv(1) == b"x"
    (tmp_path / "token").write_text("two\nlines")
    assert "must be one line" in laptop.complaint("connect", "app")
    assert "it exited with 3" in laptop.complaint("login", gateway.plain.url, "--token-command", "exit 3")


def test_many_connections_share_one_renewal_of_an_expired_token(laptop, gateway, token_file, tmp_path):
    (tmp_path / "token").write_text("alices-token")
    laptop.run("login", gateway.plain.url, "--token-command", f"cd {tmp_path}; echo >>runs; cat token")
    dial = laptop.forward("app", "0:22")
    token_file.write_text("new-token,alice,1")
    (tmp_path / "token").unlink()
    os.mkfifo(tmp_path / "token")  # the command waits here
    gateway.wait_for_output("now has 1 token")
    connections = [dial() for _ in range(40)]
    gateway.access_line(audit="refused", status=401)
    for connection in connections[::2]:
        reset(connection)
    (tmp_path / "token").write_text("new-token")
    for connection in connections[1::2]:
        connection.sendall(b"x")
        assert connection.recv(1) == b"x"
    assert (tmp_path / "runs").read_text() == "\n" * 3


@pytest.mark.parametrize(("command", "status"), [(["connect", "app"], 1), (["forward", "app", "0:22"], 0)])
def test_a_client_can_be_stopped_while_its_token_command_runs(laptop, gateway, token_file, tmp_path, command, status):
    script, waiting = tmp_path / "script", tmp_path / "waiting"
    script.write_text("echo alices-token")
    laptop.run("login", gateway.plain.url, "--token-command", f". {script}")
    hang = f"echo $$ >{waiting}; exec sleep 60"
    if command[0] == "connect":
        script.write_text(hang)
    client = laptop.start(*command)
    with socket.socket() as connection:
        if command[0] == "forward":
            port = int(client.wait_for_output(r"127.0.0.1:(\d+) ")[1])
            script.write_text(hang)
            token_file.write_text("new-token,alice,1")
            gateway.wait_for_output("now has 1 token")
            connection.connect(("127.0.0.1", port))
        pid = wait_until(lambda: waiting.exists() and waiting.read_text().strip(), "the command to run")
        client.send_signal(signal.SIGTERM)
        assert (client.wait(), client.stderr) == (status, "")
    assert not os.path.exists(f"/proc/{pid}")


def plain_requests(front) -> list[str]:
    return [line for line in front.log.read_text().splitlines() if line.startswith("http ")]


def test_a_redirect_to_https_is_followed_before_any_secret_is_sent(laptop, gateway, nginx, ca):
    front = nginx(passing_to(gateway, "/team/gw/"))
    url = f"{front.plain_url}/team/gw"
    assert_connects(laptop, "--server", url, "--ca", ca.cert, env={"FAIRLEAD_TOKEN": "alices-token"})
    assert plain_requests(front) == ["http 301 - - -"]


def test_a_login_that_was_redirected_never_goes_in_the_clear_again(laptop, gateway, nginx, ca):
    front = nginx(passing_to(gateway))
    laptop.login(front.plain_url, "alices-token", "--ca", ca.cert)
    assert_connects(laptop)
    assert_connects(laptop, "--server", front.plain_url)
    assert plain_requests(front) == ["http 301 - - -"]


@pytest.mark.parametrize(
    ("location", "flags"),
    [("https://localhost:<tls>/", []), ("https://127.0.0.1:<tls>$request_uri", ["--header", "X-A: 1"])],
)
def test_no_secret_goes_in_the_clear_to_a_redirect_that_is_not_followed(laptop, nginx, location, flags):
    front = nginx("", plain_server=f"return 301 {location};")
    assert "redirects to https://" in laptop.complaint("login", front.plain_url, *flags, input=b"alices-token")
    assert wait_until(lambda: plain_requests(front), "nginx's log") == ["http 301 - - -"]


def test_a_cookie_gets_past_a_plain_proxys_login_page(laptop, gateway, nginx):
    front = nginx("", plain_server=passing_to(gateway, more='if ($cookie_a != "1") { return 302 /login; }'))
    laptop.login(front.plain_url, "alices-token", "--header", "Cookie: a=1")


def test_what_an_auth_proxy_wants_is_sent(laptop, gateway, nginx, ca, tmp_path):
    (tmp_path / "htpasswd").write_text("carol:{PLAIN}pass@word\n")
    (tmp_path / "basic").write_text("\ufeffcarol:pass@word\r\n")
    (tmp_path / "headers").write_text("\ufeff# for the proxy\r\nX-Second:  2\r\n")
    (tmp_path / "cookies").write_text("#HttpOnly_localhost\tFALSE\t/\tTRUE\t0\tsession\t3\r\n")
    demands = 'set $all $http_x_first$http_x_second$cookie_session; if ($all != "123") { return 403; }'
    front = nginx(passing_to(gateway, more=f"auth_basic a; auth_basic_user_file {tmp_path}/htpasswd; {demands}"))
    flags = ["--header", "X-First: 1", "--header", f"@{tmp_path}/headers", "--cookie-file", tmp_path / "cookies"]
    laptop.login(front.tls_url, "bobs-token", "--ca", ca.cert, "--basic-auth-file", tmp_path / "basic", *flags)
    assert_connects(laptop)
    laptop.login(front.tls_url.replace("//", "//carol:pass%40word@"), "bobs-token", "--ca", ca.cert, *flags)
    assert [login["server"] for login in laptop.logins()] == [front.tls_url]


def test_https_proxy_is_used_unless_no_proxy_says_otherwise(laptop, serve_target, ca, cleanup):
    gateway = serve_target(*ca.issue("gateway.test").flags)
    proxy = cleanup.enter_context(Proxy("http", gateway.tls.port, None, "user:secret"))
    laptop.environment["HTTPS_PROXY"] = f"http://user:secret@{proxy.authority}"
    laptop.login("gateway.test", "alices-token", "--ca", ca.cert)
    assert_connects(laptop)
    assert proxy.destinations == {"gateway.test:443"}
    laptop.environment |= {"HTTPS_PROXY": "not a URL", "NO_PROXY": "0.0.0.0"}
    assert "HTTPS_PROXY must be" in laptop.complaint("connect", "app")
    exempt = laptop.complaint("login", f"0.0.0.0:{gateway.tls.port}", "--ca", ca.cert, input=b"a")
    assert "use a name that the certificate lists" in exempt


@pytest.mark.parametrize(
    ("server", "words"),
    [
        ("return 401;", "refused the request with 401; give `fairlead login` what it wants"),
        ("return 403;", "refused the request with 403"),
        ("return 404;", "has no tunnel endpoint"),
        ("return 502;", "cannot reach the gateway"),
        ("default_type text/html; return 200 '<form>';", "if it is a login page"),
        ("return 302 /oauth2/start?rd=$request_uri;", "/oauth2/start; if that is the gateway, log in there"),
        ("return 302 https://127.0.0.1:<tls>$request_uri;", "redirects to https://127.0.0.1"),
        ("return 302 http://localhost:<plain>$request_uri;", "would give up TLS"),
        ("return 302 wss://localhost:<tls>$request_uri;", "redirects to wss://localhost"),
        ("location / { proxy_pass <gateway>; }", "dropped the WebSocket upgrade"),
        *(
            (f"proxy_set_header {name} ''; {Nginx.WEBSOCKETS} location / {{ proxy_pass <gateway>; }}", f"pass {name}")
            for name in ("Sec-WebSocket-Key", "Sec-WebSocket-Protocol")
        ),
    ],
)
def test_what_a_proxy_does_wrong_is_one_line(laptop, gateway, nginx, ca, server, words):
    front = nginx(server.replace("<gateway>", gateway.plain.url))
    assert words in laptop.complaint("login", front.tls_url, "--ca", ca.cert, input=b"alices-token")
    assert not laptop.login_file.exists()
    assert "http " not in front.log.read_text()


def test_other_failures_to_log_in_are_one_line(laptop, gateway, ca):
    def complaint(*arguments, token=b"alices-token"):
        return laptop.complaint("login", *arguments, input=token)

    assert "is not trusted (unable to get local issuer certificate); give its authority" in complaint(gateway.tls.url)
    assert "does not speak TLS" in complaint(gateway.plain.authority)
    assert "this port speaks TLS" in complaint(f"http://{gateway.tls.authority}")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert "Connection refused" in complaint(f"127.0.0.1:{closed.getsockname()[1]}")
    assert "no PEM certificate" in complaint(gateway.tls.url, "--ca", "/dev/null")
    assert "the token is wrong" in complaint(gateway.plain.url, token=b"other")
    assert "standard input is empty" in complaint(gateway.plain.url, token=b"")
    assert "save it as UTF-8" in complaint(gateway.plain.url, token="alices-token".encode("utf-16-le"))
    assert "NAME: VALUE" in complaint(gateway.plain.url, "--header", "X-A: 1\r\nX-B: 2")


def test_targets_are_listed(alice):
    assert alice.run("targets").stdout.split() == [b"KIND", b"NAMESPACE", b"NAME", b"fixed", b"app"]
    listed = json.loads(alice.run("targets", "--json").stdout)
    assert listed == {"targets": [{"kind": "fixed", "namespace": "", "name": "app"}]}


def test_installing_the_ssh_block_keeps_the_users_file_and_link(laptop, tmp_path):
    (tmp_path / "dotfile").write_text("Host other\n  User me")
    (tmp_path / "dotfile").chmod(0o640)
    (laptop.home / ".ssh").mkdir()
    (laptop.home / ".ssh/config").symlink_to(tmp_path / "dotfile")
    for _ in range(2):
        laptop.run("ssh-config", "--install")
    assert (tmp_path / "dotfile").read_text() == "Include ~/.ssh/fairlead.conf\n\nHost other\n  User me"
    assert stat.S_IMODE((tmp_path / "dotfile").stat().st_mode) == 0o640
    assert (laptop.home / ".ssh/fairlead.conf").read_bytes().endswith(laptop.run("ssh-config").stdout)


@pytest.mark.parametrize(("own", "in_force"), [("yes", "true"), ("no", "accept-new")])
def test_installing_weakens_no_host_key_rule_in_any_home(tmp_path, own, in_force):
    home = {"HOME": str(tmp_path / 'a "b"')}
    config = tmp_path / 'a "b"/.ssh/config'
    config.parent.mkdir(parents=True)
    config.write_text(f"Host *\n  stricthostkeychecking = {own}\n")
    run_fairlead("ssh-config", "--install", env=home, check=True)
    settings = run(["ssh", "-G", "-F", config, "pod.fairlead"], env=home, text=True, check=True).stdout
    assert f"stricthostkeychecking {in_force}\n" in settings
    assert "proxycommand" in settings


def test_a_link_to_a_file_that_is_yet_to_be_made_stays(laptop, tmp_path):
    (laptop.home / ".ssh").mkdir()
    (laptop.home / ".ssh/config").symlink_to(tmp_path / "dotfile")
    laptop.run("ssh-config", "--install")
    assert (tmp_path / "dotfile").read_text().startswith("Include")


def test_a_home_may_be_a_relative_path(tmp_path):
    result = run_fairlead("ssh-config", "--install", env={"HOME": "new/home"}, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "new/home/.ssh/config").exists()
