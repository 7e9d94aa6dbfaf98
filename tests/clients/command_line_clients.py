"""curl and nghttp behind one interface. Each writes the response body to standard output."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from support.fairlead import Endpoint
from support.process import Process, run


@dataclass
class Client:
    protocol: str
    tls: bool
    ca_file: Path

    def command(self, server, path: str, *options: object) -> list[object]:
        endpoint: Endpoint = server.listener(self.tls)
        return [*self.program(), *options, endpoint.url + path]

    def fetch(self, server, path: str, *options: object, **run_options) -> bytes:
        result = run(self.command(server, path, *options), **run_options)
        assert not self.failed(result.returncode, result.stderr.decode()), result.stderr
        return result.stdout

    def start(self, server, path: str, directory: Path, *options: object, **process_options) -> Process:
        """The body goes to a pipe, so the client reads only as fast as the test does."""
        return Process(self.command(server, path, *options), directory, stdout=subprocess.PIPE, **process_options)


class Curl(Client):
    def program(self) -> list[object]:
        http2 = "--http2" if self.tls else "--http2-prior-knowledge"
        version = http2 if self.protocol == "HTTP/2" else "--http1.1"
        return ["curl", "--disable", "--silent", "--show-error", "--no-buffer", "--cacert", self.ca_file, version]

    def upload(self, file: Path) -> list[object]:
        return ["--data-binary", f"@{file}"]

    def failed(self, status: int, _stderr: str) -> bool:
        return status != 0


class Nghttp(Client):
    def program(self) -> list[object]:
        return ["nghttp", "--no-verify-peer"]

    def upload(self, file: Path) -> list[object]:
        return ["--data", file]

    def failed(self, status: int, stderr: str) -> bool:
        # nghttp exits with 0 even when a stream is reset.
        return status != 0 or bool(re.search(r"not processed|\[ERROR\]", stderr))
