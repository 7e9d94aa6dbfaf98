"""Just enough of a Kubernetes API server to list, watch and write, and to fail on request."""

import base64
import contextlib
import copy
import hashlib
import json
import re
import socket
import ssl
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from support.waiting import wait_until

PAGE = 2
_PATH = re.compile(r"(?P<prefix>.*?)/(?:api|apis/[^/]+)/v1(?:/namespaces/([^/]+))?/(\w+)(?:/([^/]+))?(?:/status)?")


class Call(NamedTuple):
    method: str
    prefix: str
    namespace: str | None
    resource: str
    name: str | None
    query: dict
    headers: object
    body: dict | None
    client_name: str | None

    @property
    def verb(self) -> str:
        if "dryRun" in self.query:
            return "rehearse"
        if self.method != "GET":
            return self.method.lower()
        return "get" if self.name else "watch" if "watch" in self.query else "list"


def refusal(code: int, **headers):
    """An answer for `ApiServer.fault`."""
    return code, {"kind": "Status", "code": code, "message": "on purpose"}, headers


class ApiServer(ThreadingHTTPServer):
    """`fault` may answer a call in place of the server. `calls` has all that came."""

    request_queue_size = 64

    def __init__(self, tls: ssl.SSLContext):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.tls = tls
        self.port = self.server_address[1]
        self.fault: Callable[[Call], tuple | None] = lambda call: None
        self.discovery_failures = iter(())
        self.gateway_api_resources: list[str] = []
        self.port_forward = None  # takes the connection, once it is a WebSocket
        self.calls: list[Call] = []
        self.objects: dict[tuple, dict] = {}
        self.history: list[tuple[str, dict]] = []
        self.changed = threading.Condition()
        self.epoch = 0
        self.connections: list[socket.socket] = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.cut()
        self.server_close()

    def handle_error(self, request, client_address):
        """Connections are cut on purpose."""

    def finish_request(self, request, client_address):
        with self.tls.wrap_socket(request, server_side=True) as connection:
            self.connections.append(connection)
            super().finish_request(connection, client_address)

    def put(self, resource: str, item: dict) -> dict:
        with self.changed:
            item = copy.deepcopy(item)
            item["metadata"] |= {"resourceVersion": str(len(self.history) + 1)}
            key = resource, item["metadata"].get("namespace"), item["metadata"]["name"]
            self.announce(resource, "MODIFIED" if key in self.objects else "ADDED", item)
            self.objects[key] = item
            return item

    def delete(self, resource: str, name: str, namespace: str = "default") -> None:
        with self.changed:
            item = copy.deepcopy(self.objects.pop((resource, namespace, name)))
            item["metadata"]["resourceVersion"] = str(len(self.history) + 1)
            self.announce(resource, "DELETED", item)

    def announce(self, resource: str, kind: str, item: dict) -> None:
        with self.changed:
            self.history.append((resource, {"type": kind, "object": item}))
            self.changed.notify_all()

    def cut(self) -> None:
        """Breaks every connection."""
        with self.changed:
            for connection in self.connections:
                with contextlib.suppress(OSError):
                    socket.socket.shutdown(connection, socket.SHUT_RDWR)
            self.epoch += 1
            self.changed.notify_all()

    def seen(self, verb: str, resource: str) -> list[Call]:
        return [call for call in self.calls if (call.verb, call.resource) == (verb, resource)]

    def wait_for(self, verb: str, resource: str, count: int = 1) -> Call:
        wait_until(lambda: len(self.seen(verb, resource)) >= count, f"{count} of {verb} {resource}")
        return self.seen(verb, resource)[count - 1]

    def answer(self, call: Call) -> tuple:
        key = call.resource, call.namespace, call.name or (call.body or {}).get("metadata", {}).get("name")
        if call.verb == "list":
            found = [item for (resource, _, _), item in self.objects.items() if _selects(call, resource, item)]
            start = int(call.query.get("continue", "+0"))
            metadata = {"resourceVersion": str(len(self.history))}
            if start + PAGE < len(found):
                metadata["continue"] = f"+{start + PAGE}"
            return 200, {"metadata": metadata, "items": found[start : start + PAGE]}, {}
        if call.verb == "post":
            if key in self.objects:
                return refusal(409)
        elif key not in self.objects:
            return refusal(404)
        elif call.verb in ("get", "rehearse"):
            return 200, self.objects[key], {}
        elif call.verb == "delete":
            self.delete(call.resource, call.name, call.namespace)
            return 200, {"kind": "Status", "status": "Success"}, {}
        elif call.verb == "patch":
            metadata = self.objects[key]["metadata"]
            if metadata | call.body.get("metadata", {}) != metadata:  # only a stale version is ever sent
                return refusal(409)
            return 200, self.put(call.resource, self.objects[key] | call.body | {"metadata": metadata}), {}
        elif call.body["metadata"]["resourceVersion"] != self.objects[key]["metadata"]["resourceVersion"]:
            return refusal(409)
        metadata = call.body["metadata"] | {"namespace": call.namespace}
        return 200, self.put(call.resource, call.body | {"metadata": metadata}), {}


def _selects(call: Call, resource: str, item: dict) -> bool:
    return resource == call.resource and call.namespace in (None, item.get("metadata", {}).get("namespace"))


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: ApiServer

    def log_message(self, *_):
        pass

    def handle_call(self):
        url = urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        certificate = self.connection.getpeercert()
        client_name = certificate["subject"][0][0][1] if certificate else None
        if url.path.endswith("/apis/gateway.networking.k8s.io/v1"):
            if names := self.server.gateway_api_resources:
                with self.responding(200, {}):
                    return self.send_json({"resources": [{"name": name} for name in names]})
            return self.send_error(next(self.server.discovery_failures, 404))
        if self.server.port_forward and url.path.endswith("/portforward"):
            return self.hand_over_websocket()
        place = _PATH.fullmatch(url.path).groups()
        call = Call(self.command, *place, dict(parse_qsl(url.query)), self.headers, body, client_name)
        with self.server.changed:
            self.server.calls.append(call)
            epoch = self.server.epoch
            answer = self.server.fault(call) or (None if call.verb == "watch" else self.server.answer(call))
        status, content, headers = answer or (200, None, {})
        with self.responding(status, headers):
            if answer:
                self.send_json(content)
            else:
                self.stream_events(call, epoch)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = handle_call

    @contextlib.contextmanager
    def responding(self, status: int, headers: dict):
        self.send_response(status)
        for name, value in (headers | {"Transfer-Encoding": "chunked"}).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        yield
        self.wfile.write(b"0\r\n\r\n")

    def hand_over_websocket(self):
        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        self.send_response(101)
        self.send_header("Upgrade", "websocket")
        self.send_header("Connection", "Upgrade")
        self.send_header("Sec-WebSocket-Accept", base64.b64encode(hashlib.sha1(key.encode()).digest()).decode())
        self.end_headers()
        self.close_connection = True
        self.server.port_forward(self.connection)

    def send_json(self, content):
        """In two chunks, since their borders mean nothing."""
        data = json.dumps(content).encode() + b"\n"
        for piece in data[: len(data) // 2], data[len(data) // 2 :]:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))

    def stream_events(self, call: Call, epoch: int):
        server = self.server
        position = int(call.query["resourceVersion"])
        while True:
            with server.changed:
                while server.epoch == epoch and position >= len(server.history):
                    server.changed.wait()
                if server.epoch != epoch:
                    return
                resource, event = server.history[position]
            position += 1
            if _selects(call, resource, event["object"]):
                self.send_json(event)
