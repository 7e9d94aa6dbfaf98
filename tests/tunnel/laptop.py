"""The user's end: the client's commands, with a home folder of their own."""

import json
import socket
import subprocess
from pathlib import Path

from support import ssh
from support.fairlead import BINARY, assert_no_sanitizer_report
from support.process import Process, run


class Laptop:
    def __init__(self, home: Path, cleanup):
        home.mkdir()
        self.home, self._cleanup = home, cleanup
        self.environment = {"HOME": str(home), "XDG_CONFIG_HOME": ""}
        self.login_file = home / ".config/fairlead/logins.json"

    def run(self, *arguments, status=0, env=None, **options) -> subprocess.CompletedProcess:
        result = run([BINARY, *arguments], env=self.environment | (env or {}), **options)
        assert_no_sanitizer_report(result.stderr.decode())
        assert result.returncode == status, result.stderr
        return result

    def complaint(self, *arguments, status=1, **options) -> str:
        """The one line with which a command fails."""
        (line,) = self.run(*arguments, status=status, **options).stderr.decode().splitlines()
        return line

    def login(self, url, token, *flags) -> str:
        return self.run("login", url, *flags, input=f"{token}\n".encode()).stdout.decode()

    def logins(self) -> list[dict]:
        return json.loads(self.login_file.read_text())["logins"]

    def start(self, *arguments, **options) -> Process:
        process = Process([BINARY, *arguments], self.home, env=self.environment, **options)
        self._cleanup.callback(lambda: assert_no_sanitizer_report(process.stderr))
        return self._cleanup.enter_context(process)

    def connect(self, *arguments, **options) -> Process:
        """For `assert_line_returns`."""
        return self.start("connect", *arguments, stdin=subprocess.PIPE, bufsize=0, **options)

    def forward(self, *arguments):
        """Returns what opens a connection to the first port."""
        port = int(self.start("forward", *arguments).wait_for_output(r"^Forwarding 127.0.0.1:(\d+) ")[1])
        return lambda: self._cleanup.enter_context(socket.create_connection(("127.0.0.1", port), timeout=60))

    def install_ssh(self, key: ssh.Key) -> list[object]:
        """Returns the options for ssh and scp, which would not look in this home by themselves."""
        (self.home / ".ssh").mkdir()
        config = ssh.write_client_config(self.home / ".ssh/config", key, LogLevel="ERROR")
        self.run("ssh-config", "--install")
        return ["-F", config]
