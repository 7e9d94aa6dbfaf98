"""Flags and variables: a mistake is one clear line and a non-zero exit."""

import pytest

from support.fairlead import BINARY, run_fairlead
from support.process import run
from wire.steps import round_trip

LISTEN = ["--listen", "127.0.0.1:0"]


@pytest.fixture
def route(refusing_port):
    return ["--to", f"http://127.0.0.1:{refusing_port}"]


def assert_fails(status, culprit, *flags, **options):
    result = run_fairlead("serve", *flags, **options)
    assert (result.returncode, result.stdout) == (status, "")
    (line,) = result.stderr.splitlines()
    assert str(culprit) in line
    return line


@pytest.mark.parametrize(
    ("flag", "value"),
    [
        ("--listen", "127.0.0.1"),
        ("--listen", "127.0.0.1:65536"),
        ("--listen", "127.0.0.1:80x"),
        ("--listen-tls", "[::1:0"),
        ("--admin", "127.0.0.1:-1"),
        ("--to", "127.0.0.1:1"),
        ("--to", "ftp://127.0.0.1:1"),
        ("--to", "http://"),
        ("--to", "http://127.0.0.1:99999"),
        ("--to", "/a="),
        ("--to", "a*b.test=http://127.0.0.1:1"),
        ("--trusted-proxy", "10.0.0.0/33"),
        ("--trusted-proxy", "10.0.0/8"),
        ("--trusted-proxy", "::/129"),
        ("--workers", "0"),
        ("--workers", "-1"),
        ("--workers", "many"),
        ("--drain-timeout", "soon"),
        ("--head-timeout", "-1s"),
        ("--idle-timeout", "5 parsecs"),
        ("--connect-timeout", "nan"),
    ],
)
@pytest.mark.parametrize("source", ["flag", "variable"])
def test_bad_value_is_wrong_usage(route, flag, value, source):
    others = [part for pair in (LISTEN, route) if pair[0] != flag for part in pair]
    if source == "flag":
        assert_fails(2, value, *others, f"{flag}={value}")
    else:
        assert_fails(2, value, *others, env={f"FAIRLEAD_{flag[2:].upper().replace('-', '_')}": value})


@pytest.mark.parametrize(
    ("flags", "culprit"),
    [
        (["--no-such-flag"], "--no-such-flag"),
        (["stray"], "stray"),
        (["--workers"], "--workers"),
        (["--proxy-protocol"], "--trusted-proxy"),
    ],
)
def test_bad_combination_is_wrong_usage(route, flags, culprit):
    assert_fails(2, culprit, *LISTEN, *route, *flags)


def test_certificate_needs_its_key(route, certificate):
    assert_fails(2, "--key", *LISTEN, *route, "--cert", certificate.cert)


def test_password_in_a_url_is_refused_and_not_repeated():
    assert "hunter2" not in assert_fails(2, "--to", *LISTEN, "--to", "http://user:hunter2@127.0.0.1:1")


@pytest.mark.parametrize("flag", ["--cert", "--key", "--backend-ca"])
@pytest.mark.parametrize("content", [None, "", "not PEM\n"], ids=["missing", "empty", "garbage"])
def test_bad_pem_file_is_named(route, certificate, ca, tmp_path, flag, content):
    bad = tmp_path / "bad.pem"
    if content is not None:
        bad.write_text(content)
    files = {"--cert": certificate.cert, "--key": certificate.key, "--backend-ca": ca.cert, flag: bad}
    assert_fails(1, bad, "--listen-tls", "127.0.0.1:0", *route, *(f"{name}={file}" for name, file in files.items()))


def test_key_of_another_certificate_is_named(route, certificate, ca):
    key = ca.issue().key
    assert_fails(1, key, "--listen-tls", "127.0.0.1:0", *route, "--cert", certificate.cert, "--key", key)


def test_unwritable_log_is_named(route, tmp_path):
    log = tmp_path / "missing" / "access.log"
    assert_fails(1, log, *LISTEN, *route, "--access-log", log)


@pytest.mark.parametrize("flag", ["--listen", "--listen-tls", "--admin"])
def test_port_of_another_gateway_is_busy(gateway, route, flag):
    assert_fails(1, gateway.plain.authority, *LISTEN, *route, flag, gateway.plain.authority)


def test_variables_stand_for_flags_and_lists_have_commas(start_gateway, connect, backend):
    variables = {
        "FAIRLEAD_LISTEN": "127.0.0.1:0,[::1]:0",
        "FAIRLEAD_TO": f"/a={backend.url}/first,/b={backend.url}/second",
        "FAIRLEAD_DRAIN_TIMEOUT": "5",
        "FAIRLEAD_PROXY_PROTOCOL": "false",
    }
    gateway = start_gateway(env=variables)
    assert [endpoint.host for endpoint in gateway.listeners] == ["127.0.0.1", "::1"]
    client = connect(gateway)
    assert [round_trip(client, backend, target=path).head.target for path in ("/a", "/b")] == ["/first", "/second"]


def test_flag_wins_over_its_variable(start_gateway, route):
    gateway = start_gateway(*LISTEN, *route, env={"FAIRLEAD_LISTEN": "127.0.0.2:0"})
    assert [endpoint.host for endpoint in gateway.listeners] == ["127.0.0.1"]


def test_variables_of_other_commands_are_not_read(start_gateway, route):
    others = {"FAIRLEAD_WORKERS": "0", "FAIRLEAD_TIMEOUT": "0", "FAIRLEAD_PORT": "none"}
    assert start_gateway(*LISTEN, *route, "--workers", "2", env=others).running


def test_an_admin_port_alone_is_said_to_serve_no_client(start_gateway, route):
    assert "no port for clients" in start_gateway("--admin", "127.0.0.1:0", *route).stderr


def test_output_that_cannot_be_written_is_a_failure():
    preloadable = {"ASAN_OPTIONS": "verify_asan_link_order=0"}
    for buffering, arguments in ("", "--version"), ("", "completion fish"), ("stdbuf -oL", "manual"), ("", "demo"):
        result = run(["sh", "-c", f'{buffering} "$0" {arguments} >/dev/full', BINARY], text=True, env=preloadable)
        assert result.returncode == 1, arguments
        assert result.stderr == "fairlead: cannot write all of the output: No space left on device\n"


def test_help_before_a_command_needs_none_of_its_arguments():
    assert "TARGET" in run_fairlead("--help", "connect", check=True).stdout
    assert "ID" in run_fairlead("streams", "--help", "close", check=True).stdout
    assert run_fairlead("--version", "connect", check=True).stdout == run_fairlead("--version").stdout


def test_a_key_in_place_of_its_files_name_is_not_repeated(route, ca):
    issued = ca.issue("app.test")
    key = issued.key.read_text()
    line = assert_fails(1, "PEM text", *LISTEN, *route, "--cert", issued.cert, env={"FAIRLEAD_KEY": key})
    assert key.splitlines()[1] not in line
