"""The server name picks the certificate, and certificates change as a pair under live traffic."""

import ssl

import pytest

from support.certificates import KeyPair
from support.process import run
from support.waiting import wait_until
from wire.steps import cases, finish_stream, open_stream, open_tunnel, round_trip


def der(pair: KeyPair) -> bytes:
    return ssl.PEM_cert_to_DER_cert(pair.cert.read_text())


def copy_pair(pair: KeyPair, directory, convert=lambda pem: pem) -> KeyPair:
    directory.mkdir(exist_ok=True)
    for file in pair:
        (directory / file.name).write_bytes(convert(file.read_bytes()))
    return KeyPair(*(directory / file.name for file in pair))


def mount_secret(pair: KeyPair, directory) -> KeyPair:
    """Publishes a version as the kubelet does: the files are links through `..data`, which is swapped."""
    directory.mkdir(exist_ok=True)
    version = f"..{pair.cert.parent.name}"
    copy_pair(pair, directory / version)
    (directory / "..data_tmp").symlink_to(version)
    (directory / "..data_tmp").rename(directory / "..data")
    for file in pair:
        if not (directory / file.name).is_symlink():
            (directory / file.name).symlink_to(f"..data/{file.name}")
    return KeyPair(*(directory / file.name for file in pair))


@pytest.fixture
def serve_pairs(start_gateway, backend):
    def start(*pairs):
        flags = [flag for pair in pairs for flag in pair.flags]
        return start_gateway("--listen-tls", "127.0.0.1:0", "--workers", 2, "--to", backend.url, *flags)

    return start


@pytest.fixture
def presented(dial):
    """The certificate that a gateway shows for a server name."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE

    def shake_hands(gateway, name=None):
        wire = dial(gateway.tls)
        wire.start_tls(context, server_hostname=name)
        wire.close()
        return wire.tls.getpeercert(binary_form=True)

    return shake_hands


def test_server_name_picks_the_certificate(serve_pairs, presented, ca):
    default, wild, exact = ca.issue("default.test"), ca.issue("*.wild.test"), ca.issue("a.test", "one.wild.test")
    gateway = serve_pairs(default, wild, exact)
    expected = {
        "a.test": exact,
        "A.Test": exact,
        "one.wild.test": exact,
        "two.wild.test": wild,
        "deep.two.wild.test": default,
        "wild.test": default,
        "unknown.test": default,
        None: default,
    }
    by_content = {der(pair): pair for pair in expected.values()}
    assert {name: by_content[presented(gateway, name)] for name in expected} == expected


def test_without_a_certificate_a_self_signed_one_serves(serve_pairs, connect, presented):
    gateway = serve_pairs()
    assert presented(gateway)
    with pytest.raises(ssl.SSLCertVerificationError, match=r"self.signed"):
        connect(gateway, "h1-tls")


def test_whole_chain_is_sent(serve_pairs, certificate, ca, tmp_path):
    files = copy_pair(certificate, tmp_path / "tls")
    files.cert.write_bytes(certificate.cert.read_bytes() + ca.cert.read_bytes())
    shown = run(["openssl", "s_client", "-showcerts", "-connect", serve_pairs(files).tls.authority], text=True)
    assert ca.cert.read_text() in shown.stdout


@cases(
    "convert",
    {
        "CRLF": lambda pem: pem.replace(b"\n", b"\r\n"),
        "BOM": lambda pem: b"\xef\xbb\xbf" + pem,
        "no final newline": bytes.rstrip,
    },
)
def test_pem_as_editors_leave_it(start_gateway, start_backend, connect, certificate, ca, tmp_path, convert):
    backend = start_backend("h1-tls")
    files = copy_pair(certificate, tmp_path / "tls", convert)
    trust = tmp_path / "ca.crt"
    trust.write_bytes(convert(ca.cert.read_bytes()))
    gateway = start_gateway("--listen-tls", "127.0.0.1:0", *files.flags, "--backend-ca", trust, "--to", backend.url)
    round_trip(connect(gateway, "h1-tls"), backend)


@pytest.mark.parametrize("publish", [copy_pair, mount_secret])
def test_new_pair_is_served_and_open_streams_survive(serve_pairs, presented, connect, backend, ca, tmp_path, publish):
    old, new = ca.issue(), ca.issue()
    gateway = serve_pairs(publish(old, tmp_path / "tls"))
    multiplexed = connect(gateway, "h2-tls")
    streams = [open_tunnel(connect(gateway, "h1-tls"), backend), open_stream(multiplexed, backend)]
    assert presented(gateway) == der(old)
    publish(new, tmp_path / "tls")
    wait_until(lambda: all(presented(gateway) == der(new) for _ in range(4)), "the new certificate")
    for ends in streams:
        finish_stream(*ends)
    round_trip(multiplexed, backend)


@pytest.mark.parametrize("flaw", ["mismatched", "truncated", "missing"])
def test_half_written_pair_keeps_the_old_one(serve_pairs, presented, ca, tmp_path, flaw):
    old, new, renewed_neighbour = ca.issue(), ca.issue(), ca.issue("other.test")
    files = copy_pair(old, tmp_path / "tls")
    gateway = serve_pairs(files, copy_pair(ca.issue("other.test"), tmp_path / "neighbour"))
    if flaw == "missing":
        files.cert.unlink()
    else:
        files.cert.write_bytes(new.cert.read_bytes()[: 200 if flaw == "truncated" else None])
    # The neighbour's renewal shows that the gateway has looked at the files, and that one bad pair spares the rest.
    copy_pair(renewed_neighbour, tmp_path / "neighbour")
    wait_until(lambda: presented(gateway, "other.test") == der(renewed_neighbour), "the neighbour's renewal")
    assert presented(gateway) == der(old)
    copy_pair(new, tmp_path / "tls")
    wait_until(lambda: presented(gateway) == der(new), "the completed pair")
