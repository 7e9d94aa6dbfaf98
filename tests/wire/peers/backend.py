"""A listening socket whose requests the test answers by hand."""

import socket

from support.fairlead import Endpoint
from support.waiting import PATIENCE
from wire.peers.http1 import Http1
from wire.peers.http2 import PREFACE, Http2
from wire.peers.wire import Wire, readable


class Backend:
    """Speaks whichever HTTP version a connection opens with. `protocol` decides only its URL and its ALPN."""

    def __init__(self, protocol, certificate, host="127.0.0.1", port=0):
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.listener = socket.create_server((host, port), family=family, backlog=1024)
        self.listener.settimeout(PATIENCE)
        self._tls = None
        self._silent = []
        self._wires = []
        self.connections = []
        self.server_names = set()
        self.settings = None
        scheme = {"h1": "http", "h2": "h2c", "h1-tls": "https", "h2-tls": "https"}[protocol]
        self.endpoint = Endpoint(scheme, host, self.listener.getsockname()[1])
        self.url = self.endpoint.url
        if self.endpoint.tls:
            self._tls = certificate.server_context(["h2", "http/1.1"] if protocol == "h2-tls" else ["http/1.1"])
            self._tls.sni_callback = lambda _socket, name, _context: self.server_names.add(name)

    def close(self):
        self.listener.close()
        for wire in self._wires:
            wire.close()

    def accept(self) -> Wire:
        """The next connection, as bare bytes."""
        wire = Wire(self.listener.accept()[0])
        self._wires.append(wire)
        if self._tls:
            wire.start_tls(self._tls, server_side=True)
        return wire

    def next_request(self, unless=None):
        """Waits for a request head on any connection. Returns None if the socket `unless` has news first."""
        while not (request := self._take_request()):
            readers = {connection.wire: connection for connection in self.connections if connection.listening}
            readers |= {wire: wire for wire in self._silent if wire.open}
            ready = readable([self.listener, *readers, *([unless] if unless else [])], PATIENCE)
            assert ready, "no request reached the backend"
            if ready == [unless]:
                return None
            if self.listener in ready:
                self._silent.append(self.accept())
            for wire in readers.keys() & ready:
                readers[wire].receive()
        return request

    def _take_request(self):
        for wire in [wire for wire in self._silent if len(wire.buffer) >= 4]:
            self._silent.remove(wire)
            is_http2 = wire.buffer.startswith(PREFACE[:4])
            self.connections.append(Http2(wire, False, self.settings) if is_http2 else Http1(wire))
        return next(filter(None, (connection.take_request() for connection in self.connections)), None)
