"""A certificate authority that lives for one test run."""

import datetime
import ipaddress
import ssl
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")


class KeyPair(NamedTuple):
    cert: Path
    key: Path

    @property
    def flags(self) -> list[str]:
        return ["--cert", str(self.cert), "--key", str(self.key)]

    def server_context(self, alpn: Sequence[str] = ()) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.cert, self.key)
        context.set_alpn_protocols(list(alpn))
        return context


def _subject(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, common_name)])


def _alternative_name(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)


class Authority:
    """`cert` is the file to trust."""

    def __init__(self, directory: Path):
        self._directory = Path(tempfile.mkdtemp(prefix="ca-", dir=directory))
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = _subject(f"Fairlead test {self._directory.name}")
        self.cert = self._directory / "ca.crt"
        constraints = x509.BasicConstraints(ca=True, path_length=None)
        self.cert.write_bytes(self._sign(self._name, self._key, constraints, critical=True, days_left=1))

    def issue(self, *names: str, expired: bool = False) -> KeyPair:
        """A new key and certificate for the given DNS names and addresses, or else for loopback."""
        names = names or LOOPBACK_NAMES
        key = ec.generate_private_key(ec.SECP256R1())
        directory = Path(tempfile.mkdtemp(dir=self._directory))
        pair = KeyPair(directory / "tls.crt", directory / "tls.key")
        alternatives = x509.SubjectAlternativeName([_alternative_name(name) for name in names])
        days_left = -1 if expired else 1
        pair.cert.write_bytes(self._sign(_subject(names[0]), key, alternatives, critical=False, days_left=days_left))
        pair.key.write_bytes(
            key.private_bytes(
                serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
            )
        )
        return pair

    def client_context(self, alpn: Sequence[str] = ()) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(self.cert)
        context.set_alpn_protocols(list(alpn))
        return context

    def _sign(self, subject, key, extension, *, critical: bool, days_left: int) -> bytes:
        now = datetime.datetime.now(datetime.UTC)
        certificate = (
            x509.CertificateBuilder()
            .issuer_name(self._name)
            .subject_name(subject)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - datetime.timedelta(days=2))
            .not_valid_after(now + datetime.timedelta(days=days_left))
            .add_extension(extension, critical)
            .sign(self._key, hashes.SHA256())
        )
        return certificate.public_bytes(serialization.Encoding.PEM)
