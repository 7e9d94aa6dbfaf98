"""Users' keys, the host's key, and the limits on logging in."""

import re
import shutil
import socket
import uuid

from jump.steps import Tunnel, read_all
from support.fairlead import BINARY, run_fairlead
from support.process import run
from support.ssh import generate_key
from support.waiting import PATIENCE, wait_until


def project(folder, **files):
    """Updates a Secret's volume as the kubelet does, but leaves the links of removed keys dangling."""
    old = (folder / "..data").resolve()
    version = folder / f"..{uuid.uuid4().hex}"
    version.mkdir()
    for name, text in files.items():
        (version / name).write_text(text)
    (folder / "..data_tmp").symlink_to(version.name)
    (folder / "..data_tmp").rename(folder / "..data")
    for name in files:
        if not (folder / name).is_symlink():
            (folder / name).unlink(missing_ok=True)
            (folder / name).symlink_to(f"..data/{name}")
    if old.name != "..data":
        shutil.rmtree(old)


def wait_for_key(jump, change, key):
    jump.wait_for_output(f"{change} the key {re.escape(key.fingerprint)}")


def test_a_removed_key_ends_its_connections_and_no_others(jump, keys, alice, bob, target):
    project(keys, alice=alice.line)
    hers = Tunnel(jump, alice, target)
    assert not jump.lets_in(bob)
    jump.line("login_failed", fingerprint=bob.fingerprint)
    project(keys, alice=alice.line, bob=bob.line)
    wait_for_key(jump, "added", bob)
    his = Tunnel(jump, bob, target)
    for turn in range(200):  # her key moves between files
        project(keys, bob=bob.line, **{f"alice{turn % 2}": alice.line})
    project(keys, renamed=alice.line)
    his.assert_ended("your key has been removed")
    assert not jump.lets_in(bob)
    hers.assert_alive()
    assert "cannot read" not in jump.stderr


def test_a_file_that_is_being_rewritten_keeps_its_keys(jump, keys, alice, bob, target):
    hers = Tunnel(jump, alice, target)
    with open(keys / "alice", "w") as emptied:
        (keys / "bob").write_text(bob.line)
        wait_for_key(jump, "added", bob)
        (keys / "bob").unlink()
        wait_for_key(jump, "removed", bob)
        hers.assert_alive()
        emptied.write("# gone\n")
    hers.assert_ended("your key has been removed")


def test_a_folder_that_cannot_be_read_keeps_the_last_keys(jump, keys, alice, bob, target):
    hers = Tunnel(jump, alice, target)
    keys.rename(keys.with_name("away"))
    jump.wait_for_output("cannot read the keys in .*stay in force")
    assert jump.lets_in(alice)
    hers.assert_alive()
    keys.mkdir()
    (keys / "bob").write_text(bob.line)
    hers.assert_ended("your key has been removed")
    assert jump.lets_in(bob)


def test_each_file_and_line_stands_alone(start_jump, keys, alice, bob, tmp_path):
    rsa, windows = generate_key(tmp_path / "rsa", "rsa", "-b", 2048), generate_key(tmp_path / "windows")
    kind, body, _ = alice.line.split()
    (keys / "alice").write_text(alice.line.strip())
    (keys / "alice2").write_text(f'junk\n{kind} {body[:-8]}\n\n# note\nfrom="a {alice.line}\t{rsa.line}{kind}\n')
    (keys / ".windows").write_bytes(b"\xef\xbb\xbf" + windows.line.rsplit(" ", 1)[0].encode() + b"\r\n\r\n")
    (keys / "wide").write_text(bob.line, encoding="utf-16-le")
    (keys / "private").write_text(bob.private.read_text())
    (keys / "loop").symlink_to("loop")
    (keys / "folder").mkdir()
    jump = start_jump()
    assert [jump.lets_in(key) for key in (alice, rsa, windows, bob)] == [True, True, True, False]
    assert not jump.lets_in(rsa, PubkeyAcceptedAlgorithms="ssh-rsa")
    for report in [
        "alice2:1: refused: it is not a public key",
        "alice2:2: refused: the key is damaged",
        "alice2:5: refused: a quote is not closed",
        "alice2:7: refused: the key is damaged",
        "wide: it is not text; save it as UTF-8",
        "private: ignored: it is a private key",
        "loop: Too many levels of symbolic links",
    ]:
        assert jump.stderr.count(report) == 1, jump.stderr
    assert bob.private.read_text().splitlines()[2] not in jump.stderr


def test_options_are_enforced_or_the_key_is_refused(start_jump, keys, tmp_path):
    cases = {
        "no-pty,No-X11-Forwarding": True,
        "restrict,port-forwarding": True,
        'restrict,port-forwarding="no"': "the option port-forwarding takes no value",
        'from="10.0.0.0/8,127.0.0.*"': True,
        'from="10.0.0.0/8"': False,
        'from="127.0.0.0/8,!127.0.0.1"': False,
        'from="*.example.com"': "from= can be enforced for addresses and ranges",
        'from=""': "the option from needs a value",
        "restrict": "its options forbid port forwarding",
        'command="echo a,b \\" c"': "the option command cannot be enforced",
        'expiry-time="20990101"': "the option expiry-time cannot be enforced",
        "cert-authority": "the option cert-authority cannot be enforced",
        'permitopen="worker"': "permitopen= takes HOST:PORT",
    }
    users = [generate_key(tmp_path / f"user{number}") for number in range(len(cases))]
    (keys / "all").write_text("".join(f"{options} {key.line}" for options, key in zip(cases, users, strict=True)))
    jump = start_jump()
    for number, (key, outcome) in enumerate(zip(users, cases.values(), strict=True), 1):
        assert jump.lets_in(key) == (outcome is True), number
        assert (f"all:{number}: refused: {outcome}" in jump.stderr) == isinstance(outcome, str), jump.stderr


def test_permitopen_holds_for_new_and_open_channels(jump, keys, alice, bob, target):
    (keys / "bob").write_text(f'permitopen="other:*",permitopen="{target.name}" {bob.line}')
    wait_for_key(jump, "added", bob)
    his = Tunnel(jump, bob, target)
    assert "permitopen does not include" in jump.refusal(bob, "-W", f"127.0.0.1:{target.port}")
    (keys / "bob").write_text(f'permitopen="other:*" {bob.line}')
    his.client.wait()
    jump.line("channel_closed", reason="your key no longer permits this target")


def test_the_host_key_is_generated_once_and_then_kept(start_jump, alice, tmp_path):
    flags = ["--host-key", tmp_path / "absent", "--host-key", tmp_path / "host"]
    first = start_jump(*flags)
    fingerprint = first.wait_for_output(r"host key (\S+) is new, and saved")[1]
    assert (tmp_path / "host").stat().st_mode & 0o777 == 0o600
    assert fingerprint in run(["ssh-keygen", "-lf", tmp_path / "host"], text=True).stdout
    assert fingerprint in start_jump(*flags).refusal(alice, "-v")
    given = generate_key(tmp_path / "absent", "ecdsa")
    assert given.fingerprint in start_jump(*flags).refusal(alice, "-v")


def test_keys_that_cannot_be_had_are_an_error_at_start(jump_flags, alice, tmp_path):
    locked = generate_key(tmp_path / "locked", "ed25519", "-N", "passphrase", "-a", 1)
    _, _, *cluster = jump_flags
    for flags, message in [
        ([*jump_flags, "--host-key", alice.public], "is not a private key"),
        ([*jump_flags, "--host-key", locked.private], "without a passphrase"),
        ([*jump_flags, "--host-key", tmp_path / "no/folder"], "cannot save a new host key"),
        ([*cluster, "--keys", tmp_path / "nowhere"], "cannot read the keys in"),
    ]:
        result = run_fairlead("jump", "--selector", "a=b", *flags)
        assert (result.returncode, message in result.stderr) == (1, True), result.stderr


def idle_socket(jump, cleanup, source="127.0.0.1"):
    connection = cleanup.enter_context(socket.create_connection(("127.0.0.1", jump.port), PATIENCE, (source, 0)))
    assert connection.recv(100).startswith(b"SSH-2.0-")
    return connection


def test_a_login_has_a_deadline_and_a_session_has_none(start_jump, alice, target, cleanup):
    jump = start_jump("--login-timeout", "2s")
    tunnel = Tunnel(jump, alice, target)
    read_all(idle_socket(jump, cleanup))
    jump.line("login_failed", reason="the login took too long")
    tunnel.assert_alive()


def test_at_the_cap_the_busiest_address_makes_room(start_jump, alice, target, cleanup):
    jump = start_jump("--max-logins", 3)
    tunnel = Tunnel(jump, alice, target)
    idle_socket(jump, cleanup)
    crowd = [idle_socket(jump, cleanup, "127.0.0.2") for _ in range(5)]
    assert jump.lets_in(alice)
    for connection in crowd[:4]:
        read_all(connection)
    wait_until(lambda: len(jump.lines("login_failed", reason="too many logins are under way")) == 4, "four to go")
    assert all(line["client"].startswith("127.0.0.2:") for line in jump.lines("login_failed"))
    tunnel.assert_alive()


def test_attempts_are_capped_and_nonsense_is_dropped(jump, bob, alice, cleanup, tmp_path):
    many = [f"-i{generate_key(tmp_path / f'key{number}').private}" for number in range(21)]
    assert "too many attempts" in jump.refusal(bob, *many)
    stray = idle_socket(jump, cleanup)
    stray.sendall(b"GET / HTTP/1.1\r\n")
    assert read_all(stray) == b""
    assert jump.lets_in(alice)


def test_only_the_jump_host_loads_libssh():
    assert "libssh" not in run(["ldd", BINARY], text=True, check=True).stdout
    assert "libssh" in run(["ldd", BINARY.with_name("fairlead-jump")], text=True, check=True).stdout


def test_the_jump_host_is_found_when_installed(tmp_path):
    (tmp_path / "bin").mkdir()
    command = [shutil.copy(BINARY, tmp_path / "bin"), "jump", "--selector", "a=b", "--kubeconfig", tmp_path / "none"]
    assert "cannot find fairlead-jump" in run(command, text=True).stderr
    (tmp_path / "libexec/fairlead").mkdir(parents=True)
    (tmp_path / "libexec/fairlead/fairlead-jump").symlink_to(BINARY.with_name("fairlead-jump"))
    assert str(tmp_path / "none") in run(command, text=True).stderr
