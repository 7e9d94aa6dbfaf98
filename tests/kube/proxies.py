"""Forward proxies that note where they were asked to go, and go to one loopback port whatever that was."""

import base64
import contextlib
import select
import socket
import socketserver
import ssl
import threading


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, scheme: str, port: int, tls: ssl.SSLContext, login: str):
        super().__init__(("127.0.0.1", 0), None)
        self.scheme, self.target_port, self.tls, self.login = scheme, port, tls, login.encode()
        self.authority = f"127.0.0.1:{self.server_address[1]}"
        self.destinations: set[str] = set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, request, client_address):
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            if self.scheme == "https":
                request = stack.enter_context(self.tls.wrap_socket(request, server_side=True))
            reader = stack.enter_context(request.makefile("rb"))
            if (self._socks if self.scheme == "socks5" else self._connect)(reader, request):
                _relay(request, stack.enter_context(socket.create_connection(("127.0.0.1", self.target_port))))

    def _connect(self, reader, client) -> bool:
        lines = list(iter(lambda: reader.readline().strip(), b""))
        allowed = b"Proxy-Authorization: Basic " + base64.b64encode(self.login) in lines
        self.destinations.update(line.split()[1].decode() for line in lines[:1])
        client.sendall(b"HTTP/1.1 %d Said\r\n\r\n" % (200 if allowed else 407))
        return allowed

    def _socks(self, reader, client) -> bool:
        def counted(skip: int) -> bytes:
            return reader.read(int.from_bytes(reader.read(skip + 1)[skip:]))

        counted(1)
        client.sendall(b"\5\2")
        allowed = counted(1) + b":" + counted(0) == self.login
        client.sendall(b"\1\0" if allowed else b"\1\1")
        if allowed:
            self.destinations.add(f"{counted(4).decode()}:{int.from_bytes(reader.read(2))}")
            client.sendall(b"\5\0\0\1" + bytes(6))
        return allowed


def _relay(one: socket.socket, other: socket.socket) -> None:
    for end in one, other:
        end.setblocking(False)
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    while True:
        for source in select.select([one, other], [], [])[0]:
            with contextlib.suppress(ssl.SSLWantReadError):
                if not (data := source.recv(1 << 16)):
                    return
                (other if source is one else one).sendall(data)
