"""Stands between the proxy and the real API server, to see what is sent and to make watches late or broken."""

import contextlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.lab.control import Api


class GoBetween(ThreadingHTTPServer):
    """Watch events pass only while `events_flow` is set. `before` may return a status to answer with."""

    def __init__(self, lab):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.lab = lab
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.requests = []
        self.before = lambda request: None
        self.loses_answer = lambda request: False
        self.events_flow = threading.Event()
        self.events_flow.set()
        self.watches = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.events_flow.set()
        self.cut_watches()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Connections are cut on purpose."""

    def cut_watches(self):
        for upstream in self.watches:
            with contextlib.suppress(OSError):
                upstream.shutdown(2)

    @contextlib.contextmanager
    def events_held(self):
        self.events_flow.clear()
        yield
        self.events_flow.set()

    def count(self, part: str) -> int:
        return sum(part in path for path, _ in self.requests)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with contextlib.closing(Api(self.server.lab)) as self.upstream:
            super().handle()

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.path, self.headers))
        if status := self.server.before(self):
            return self.send_error(status)
        self.upstream.request(self.command, self.path, body, dict(self.headers))
        is_watch = "watch=true" in self.path
        if is_watch:
            self.server.watches.append(self.upstream.sock)
        answer = self.upstream.getresponse()
        if self.server.loses_answer(self):
            raise ConnectionResetError
        self.send_response_only(answer.status)
        for name in ("Content-Type", "Warning"):
            if name in answer.headers:
                self.send_header(name, answer.headers[name])
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        while piece := answer.read1():
            if is_watch:
                self.server.events_flow.wait()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")
        answer.close()

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay
