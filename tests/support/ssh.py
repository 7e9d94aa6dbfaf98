"""Real OpenSSH for tests: keys, a server on loopback, and a client that ignores the user's own configuration."""

import getpass
import os
import socket
from pathlib import Path
from typing import NamedTuple

from support.process import Process, run

SSHD = "/usr/sbin/sshd"
USER = getpass.getuser()


class Key(NamedTuple):
    private: Path

    @property
    def public(self) -> Path:
        return self.private.with_name(f"{self.private.name}.pub")

    @property
    def line(self) -> str:
        """As in authorized_keys, with its newline."""
        return self.public.read_text()

    @property
    def fingerprint(self) -> str:
        return run(["ssh-keygen", "-lf", self.public], text=True, check=True).stdout.split()[1]


def generate_key(path: Path, kind: str = "ed25519", *flags: object) -> Key:
    run(["ssh-keygen", "-q", "-t", kind, "-N", "", "-C", path.name, "-f", path, *flags], check=True)
    return Key(path)


def client_settings(key: Key, **overrides: object) -> dict[str, object]:
    """Only this key, no agent, no prompt, and any host key."""
    return {
        "IdentityFile": key.private,
        "IdentitiesOnly": "yes",
        "IdentityAgent": "none",
        "BatchMode": "yes",
        "StrictHostKeyChecking": "no",
        "UserKnownHostsFile": "/dev/null",
        "GlobalKnownHostsFile": "/dev/null",
        # The default, post-quantum exchange costs OpenSSH a tenth of a second at each end.
        "KexAlgorithms": "curve25519-sha256",
    } | overrides


def client_options(key: Key, **overrides: object) -> list[str]:
    """For the command line of ssh, scp or sftp."""
    return ["-F/dev/null", *(f"-o{name}={value}" for name, value in client_settings(key, **overrides).items())]


def write_client_config(path: Path, key: Key, **overrides: object) -> Path:
    """The same as a file for -F, which, unlike options, also reaches the ssh that -J starts."""
    path.write_text("".join(f"{name} {value}\n" for name, value in client_settings(key, **overrides).items()))
    return path


def _free_port(host: str) -> int:
    with socket.create_server((host, 0)) as probe:
        return probe.getsockname()[1]


class Sshd(Process):
    """An unmodified sshd that lets `USER` in with any of `keys`, once it listens. `settings` are sshd_config's."""

    def __init__(self, directory: Path, *keys: Key, host: str = "127.0.0.1", **settings: object):
        directory.mkdir(parents=True, exist_ok=True)
        if os.geteuid() == 0:
            os.makedirs("/run/sshd", 0o755, exist_ok=True)  # root's sshd confines its logins there
        self.host = host
        self.host_key = generate_key(directory / "host_key")
        (directory / "authorized_keys").write_text("".join(key.line for key in keys))
        settings = {
            "HostKey": self.host_key.private,
            "AuthorizedKeysFile": directory / "authorized_keys",
            "AuthenticationMethods": "publickey",
            "StrictModes": "no",
            "PidFile": "none",
            "PermitUserRC": "no",
            "SetEnv": f"HOME={directory}",
            "Subsystem": "sftp internal-sftp",
        } | settings
        command = [SSHD, "-De", "-f/dev/null", *(f"-o{name}={value}" for name, value in settings.items())]
        # sshd cannot pick a port, and another test may take ours before it does.
        for _ in range(5):
            self.port = _free_port(host)
            super().__init__([*command, f"-oListenAddress={host}:{self.port}"], directory)
            if self.wait_for_output(r"(Server listening)|Cannot bind any address")[1]:
                return
            self.wait()
        raise AssertionError(f"sshd found no port:\n{self.stderr}")
