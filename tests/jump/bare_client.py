"""Just enough of an SSH client to send what OpenSSH never would. It trusts any host key."""

import hashlib
import socket
import struct

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat, load_ssh_private_key

from support.ssh import Key
from support.waiting import PATIENCE

SERVICE_REQUEST, SERVICE_ACCEPT = 5, 6
KEXINIT, NEWKEYS, ECDH_INIT, ECDH_REPLY = 20, 21, 30, 31
AUTH_REQUEST, AUTH_SUCCESS = 50, 52
OPEN, OPENED, OPEN_FAILURE, DATA, CLOSE, REQUEST, REQUEST_FAILURE = 90, 91, 92, 94, 97, 98, 100


def pack(*fields) -> bytes:
    """Booleans, 32-bit numbers and strings, as RFC 4251 writes them."""

    def one(field):
        if isinstance(field, int):
            return struct.pack(">?" if isinstance(field, bool) else ">I", field)
        return one(field.encode()) if isinstance(field, str) else one(len(field)) + field

    return b"".join(map(one, fields))


def message(kind: int, *fields) -> bytes:
    return bytes([kind]) + pack(*fields)


def opening(host: str, port: int, largest_packet: int = 32768, ours: int = 0) -> bytes:
    return message(OPEN, "direct-tcpip", ours, 1 << 30, largest_packet, host, port, "127.0.0.1", 1)


def number_at(data: bytes, offset: int) -> int:
    return struct.unpack_from(">I", data, offset)[0]


def raw(public_key) -> bytes:
    return public_key.public_bytes(Encoding.Raw, PublicFormat.Raw)


class Cipher:
    """One direction of aes128-gcm@openssh.com."""

    def __init__(self, nonce: bytes, key: bytes):
        self.aead, self._nonce = AESGCM(key[:16]), int.from_bytes(nonce[:12], "big")

    def next_nonce(self) -> bytes:
        self._nonce += 1
        return (self._nonce - 1).to_bytes(12, "big")


class BareClient:
    def __init__(self, port: int, cleanup):
        self.socket = cleanup.enter_context(socket.create_connection(("127.0.0.1", port), PATIENCE))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.input = cleanup.enter_context(self.socket.makefile("rb"))
        self._out = self._in = None
        self.socket.sendall(b"SSH-2.0-bare\r\n")
        greeting = self.input.readline().strip()
        pairs = [name for name in ("aes128-gcm@openssh.com", "hmac-sha2-256", "none", "") for _ in range(2)]
        offer = bytes([KEXINIT, *bytes(16)]) + pack("curve25519-sha256", "ssh-ed25519", *pairs, False, 0)
        secret = X25519PrivateKey.generate()
        self.send(offer, message(ECDH_INIT, raw(secret.public_key())))
        their_offer, reply = self.expect(KEXINIT), self.expect(ECDH_REPLY)
        host_key = reply[5 : 5 + number_at(reply, 1)]
        theirs = reply[9 + len(host_key) :][:32]
        shared = int.from_bytes(secret.exchange(X25519PublicKey.from_public_bytes(theirs)), "big")
        mpint = pack(shared.to_bytes(shared.bit_length() // 8 + 1, "big"))
        transcript = pack("SSH-2.0-bare", greeting, offer, their_offer, host_key, raw(secret.public_key()), theirs)
        self._id = hashlib.sha256(transcript + mpint).digest()
        self.send(message(NEWKEYS))
        self.expect(NEWKEYS)
        a, b, c, d = (hashlib.sha256(mpint + self._id + bytes([letter]) + self._id).digest() for letter in b"ABCD")
        self._out, self._in = Cipher(a, c), Cipher(b, d)

    def seal(self, payload: bytes) -> bytes:
        padding = 4 + -(len(payload) + (5 if self._out else 9)) % 16
        body = bytes([padding]) + payload + bytes(padding)
        length = pack(len(body))
        return length + (self._out.aead.encrypt(self._out.next_nonce(), body, length) if self._out else body)

    def send(self, *payloads: bytes) -> None:
        self.socket.sendall(b"".join(map(self.seal, payloads)))

    def expect(self, *kinds: int) -> bytes:
        """The next message of one of these kinds."""
        while True:
            length = self.input.read(4)
            assert length, "the jump host has closed the connection"
            body = self.input.read(number_at(length, 0) + (16 if self._in else 0))
            if self._in:
                body = self._in.aead.decrypt(self._in.next_nonce(), body, length)
            if body[1] in kinds:
                return body[1 : -body[0]]

    def log_in(self, key: Key) -> "BareClient":
        private = load_ssh_private_key(key.private.read_bytes(), None)
        public = pack("ssh-ed25519", raw(private.public_key()))
        request = message(AUTH_REQUEST, "sky", "ssh-connection", "publickey", True, "ssh-ed25519", public)
        self.send(message(SERVICE_REQUEST, "ssh-userauth"))
        self.expect(SERVICE_ACCEPT)
        self.send(request + pack(pack("ssh-ed25519", private.sign(pack(self._id) + request))))
        self.expect(AUTH_SUCCESS)
        return self

    def open(self, port: int, largest_packet: int = 32768, ours: int = 0) -> int | None:
        """The host's number for a new channel to the pod `worker`, unless it refuses."""
        self.send(opening("worker", port, largest_packet, ours))
        answer = self.expect(OPENED, OPEN_FAILURE)
        return number_at(answer, 5) if answer[0] == OPENED else None
