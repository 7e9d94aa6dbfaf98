"""The pairings: a test that asks for one of these fixtures runs once for each of its values."""

import pytest

from command_line_clients import Client, Curl, Nghttp
from support.certificates import KeyPair


@pytest.fixture(params=[False, True], ids=["plain_client", "tls_client"])
def client_tls(request) -> bool:
    return request.param


@pytest.fixture(scope="module", params=[False, True], ids=["plain_backend", "tls_backend"])
def backend_certificate(request, certificate) -> KeyPair | None:
    return certificate if request.param else None


@pytest.fixture(params=["HTTP/1.1", "HTTP/2"], ids=["curl_h1", "curl_h2"])
def curl(request, client_tls, ca) -> Curl:
    return Curl(request.param, client_tls, ca.cert)


@pytest.fixture
def nghttp(client_tls, ca) -> Nghttp:
    return Nghttp("HTTP/2", client_tls, ca.cert)


@pytest.fixture(params=[(Curl, "HTTP/1.1"), (Curl, "HTTP/2"), (Nghttp, "HTTP/2")], ids=["curl_h1", "curl_h2", "nghttp"])
def client(request, client_tls, ca) -> Client:
    kind, protocol = request.param
    return kind(protocol, client_tls, ca.cert)
