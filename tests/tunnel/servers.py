"""What stands at the far end of a tunnel, and what stands in its way."""

import contextlib
import random
import select
import socket
import socketserver
import struct
import threading
from pathlib import Path

from support.peers import NGINX_UPGRADES, find_peer, listens, nginx_config, reserved_port
from support.process import Process
from support.waiting import wait_until


def read_to_end(connection: socket.socket) -> bytes:
    return b"".join(iter(lambda: connection.recv(1 << 20), b""))


def reset(connection: socket.socket) -> None:
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


def mirror(connection: socket.socket) -> None:
    while data := connection.recv(1 << 18):
        connection.sendall(data)


class TcpServer(socketserver.ThreadingTCPServer):
    """Calls `behaviour` with each connection, on a thread of its own."""

    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, behaviour):
        super().__init__(("127.0.0.1", 0), None)
        self.behaviour = behaviour
        self.port = self.server_address[1]
        self.authority = f"127.0.0.1:{self.port}"
        self.accepted = 0

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def verify_request(self, *_):
        self.accepted += 1
        return True

    def finish_request(self, request, _):
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(OSError):
            self.behaviour(request)


class Link(TcpServer):
    """The network between a client and a gateway's plain port, which can break, go silent or lead elsewhere."""

    def __init__(self, address):
        super().__init__(self._carry)
        self.address = address  # None to be down
        self.url = f"http://{self.authority}"
        self.budgets = lambda: (float("inf"), float("inf"))  # the bytes up and down, after the 101, until a cut
        self.cuts = 0
        self._era = 0
        self._silent_before = 0

    def cut(self) -> None:
        self._era += 1

    def go_silent(self) -> None:
        """The present connections stay open and carry nothing, as when a laptop has changed networks."""
        self._silent_before = self._era = self._era + 1

    def _carry(self, client):
        era, address = self._era, self.address
        if not address:
            return
        with socket.create_connection(address) as gateway:
            gateway.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            gateway.sendall(client.recv(1 << 16))
            head = b""
            while not head.endswith(b"\r\n\r\n") and (byte := gateway.recv(1)):
                head += byte
            client.sendall(head)
            budgets = self.budgets() if b" 101 " in head else (float("inf"),) * 2
            left = dict(zip((client, gateway), budgets, strict=True))
            while left and (era == self._era or era < self._silent_before) and self.fileno() >= 0:
                for source in select.select(left if era == self._era else [], [], [], 0.02)[0]:
                    sink = gateway if source is client else client
                    if not (data := source.recv(1 << 16)):
                        sink.shutdown(socket.SHUT_WR)
                        del left[source]
                        continue
                    sink.sendall(data[: min(len(data), left[source])])
                    left[source] -= len(data)
                    if left[source] < 0:
                        self.cuts += 1
                        return random.choice((reset, socket.socket.close))(client)


class Nginx:
    """A real nginx with one plain and one TLS port. Each `server` is the inside of a block."""

    WEBSOCKETS = f"proxy_http_version 1.1; {NGINX_UPGRADES}"
    TO_HTTPS = "return 301 https://$host:<tls>$request_uri;"

    def __init__(self, directory: Path, certificate, *, tls_server: str, plain_server: str = TO_HTTPS):
        self._program = find_peer("nginx")
        self._directory = directory
        self._ports = contextlib.ExitStack()  # which stay ours while nginx is down
        self._plain, tls = (self._ports.enter_context(reserved_port()) for _ in range(2))
        self.plain_url, self.tls_url = f"http://localhost:{self._plain}", f"https://localhost:{tls}"
        self._config, self.log = directory / f"nginx-{tls}.conf", directory / f"nginx-{tls}.log"
        http = f"""log_format secrets '$scheme $status $http_authorization $http_fairlead_token $http_fairlead_resume';
            access_log {self.log} secrets; ssl_certificate {certificate.cert}; ssl_certificate_key {certificate.key};
            server {{ listen 127.0.0.1:<plain>; {plain_server} }}
            server {{ listen 127.0.0.1:<tls> ssl; {tls_server} }}"""
        http = http.replace("<tls>", str(tls)).replace("<plain>", str(self._plain))
        self._config.write_text(nginx_config(directory, http))

    def __enter__(self):
        self._process = Process([self._program, "-e", "stderr", "-c", self._config], self._directory)
        wait_until(self._listens, "nginx to listen")
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._ports.close()

    def kill_and_start(self) -> None:
        self._process.kill()
        self.__enter__()

    def _listens(self) -> bool:
        assert self._process.running, self._process.stderr
        return listens(self._plain)
