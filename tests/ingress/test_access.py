"""Address lists, limits, passwords and client certificates."""

import subprocess
import urllib.parse

import pytest

from ingress.objects import basic, config_map, ingress, key_pair, secret
from support.certificates import Authority
from wire.peers.http1 import Http1
from wire.peers.message import GRPC
from wire.steps import assert_gateway_error, cases, open_tunnel, round_trip

PASSWORD = "myPassword"
# The first three are the examples in Apache's documentation of its password formats.
HASHES = {
    "bcrypt": "$2y$05$c4WoMPo3SXsafkva.HHa6uXQZWr7oboPiC2bT/r7q1BB8I2s0BRqC",
    "SHA": "{SHA}VBPuJHI7uixaa6LQGWx4s+5GKNE=",
    "apr1": "$apr1$r31.....$HqJZimcKQFAMYayBlzkrA/",
    "PLAIN": "{PLAIN}" + PASSWORD,
}
WITH_PASSWORD = {"auth_type": "basic", "auth_secret": "users"}


def users(hashed=HASHES["apr1"]):
    return secret("users", {"auth": f"ann:{hashed}\n".encode()})


def test_deny_list_beats_allow_list(site, connect, backend):
    gateway = site(ingress(whitelist_source_range="127.0.0.0/30", denylist_source_range="127.0.0.2"))
    round_trip(connect(gateway), backend)
    for source in ("127.0.0.2", "127.0.0.4"):
        assert_gateway_error(connect(gateway, source=source).request(fields=[("X-Forwarded-For", "127.0.0.1")]), 403)
    refused = connect(gateway, "h2", source="127.0.0.4").request("POST", "/a.B/C", GRPC).read_head()
    assert refused["grpc-status"] == "7"


def test_a_denied_address_gets_no_redirect_and_no_preflight(site, connect):
    gateway = site(ingress(denylist_source_range="127.0.0.1", permanent_redirect="http://b.test/", enable_cors="true"))
    preflight = [("Origin", "http://a.test"), ("Access-Control-Request-Method", "GET")]
    assert_gateway_error(connect(gateway).request(), 403)
    assert_gateway_error(connect(gateway).request("OPTIONS", fields=preflight), 403)


def test_config_map_says_whose_forwarded_address_counts(site, connect, backend):
    settings = config_map("nginx", {"use-forwarded-headers": "true", "proxy-real-ip-cidr": "127.0.0.1/32"})
    gateway = site(ingress(allowlist_source_range="10.0.0.0/8"), settings, flags=["--configmap", "default/nginx"])
    claim = [("X-Forwarded-For", "10.1.1.1")]
    round_trip(connect(gateway), backend, fields=claim)
    assert_gateway_error(connect(gateway, source="127.0.0.2").request(fields=claim), 403)


def behind_proxy(site, settings, **keys):
    objects = ingress(allowlist_source_range="10.0.0.0/8", **keys), config_map("nginx", settings)
    return site(*objects, flags=["--configmap", "default/nginx"])


@pytest.mark.parametrize("key", ["use-forwarded-headers", "enable-real-ip"])
def test_no_field_changes_the_address_in_a_proxy_header(site, dial, backend, key):
    gateway = behind_proxy(site, {"use-proxy-protocol": "true", key: "true"})

    def client_at(address):
        wire = dial(gateway.plain)
        wire.send(f"PROXY TCP4 {address} 203.0.113.1 4321 80\r\n".encode())
        return Http1(wire)

    for name in ("X-Forwarded-For", "X-Real-IP"):
        assert_gateway_error(client_at("203.0.113.7").request(fields=[(name, "10.1.1.1")]), 403)
    round_trip(client_at("10.1.1.1"), backend, fields=[("X-Forwarded-For", "203.0.113.7")])


def test_real_ip_believes_the_address_alone(site, connect, backend):
    settings = {"enable-real-ip": "true", "use-forwarded-headers": "false"}
    claim = [("X-Forwarded-For", "10.1.1.1"), ("X-Forwarded-Proto", "https")]
    round_trip(connect(behind_proxy(site, settings)), backend, fields=claim)
    redirecting = behind_proxy(site, settings, force_ssl_redirect="true")
    assert connect(redirecting).request(fields=claim).read_response()[0] == 308


def test_config_map_names_the_field_with_the_address(site, connect, backend):
    gateway = behind_proxy(site, {"use-forwarded-headers": "true", "forwarded-for-header": "CF-Connecting-IP"})
    round_trip(connect(gateway), backend, fields=[("CF-Connecting-IP", "10.1.1.1")])
    for name in ("X-Forwarded-For", "X-Real-IP"):
        assert_gateway_error(connect(gateway).request(fields=[(name, "10.1.1.1")]), 403)


def test_rate_limit_serves_the_burst_and_outlives_a_change(site, connect, backend):
    limited = ingress(limit_rpm=1, limit_burst_multiplier=2, limit_allowlist="127.0.0.3")
    gateway = site(limited)
    client = connect(gateway)
    for _ in range(3):
        round_trip(client, backend)
    gateway.apply(limited, ingress("more", "/more"))
    assert_gateway_error(client.request(), 503)
    round_trip(connect(gateway, source="127.0.0.2"), backend)
    exempt = connect(gateway, source="127.0.0.3")
    for _ in range(5):
        round_trip(exempt, backend)


def test_connection_limit_counts_a_tunnel_until_it_ends(site, connect, backend):
    gateway = site(ingress(limit_connections=1))
    call, _ = open_tunnel(connect(gateway), backend)
    assert_gateway_error(connect(gateway).request(), 503)
    call.abort()
    gateway.access_line(status=101)
    round_trip(connect(gateway), backend)


@cases("hashed", HASHES)
def test_basic_auth(site, connect, backend, hashed):
    client = connect(site(ingress(auth_realm='a "b"', **WITH_PASSWORD), users(hashed)))
    for _ in range(2):
        served = round_trip(client, backend, "POST", "/", basic("ann", PASSWORD), b"body")
        assert served.head["authorization"] is None
    for wrong in ([], basic("ann", "wrong"), basic("bob", PASSWORD), basic("ann", PASSWORD + "\0")):
        assert_gateway_error(client.request(fields=wrong), 401)
        assert client.head["www-authenticate"] == r'Basic realm="a \"b\""'


@pytest.mark.parametrize("scheme", ["-apr1", "-1", "-6"])
def test_hashes_made_by_openssl(site, connect, backend, scheme):
    password = "a longer passwörd, past one block"
    hashed = subprocess.check_output(["openssl", "passwd", scheme, password], text=True).strip()
    round_trip(connect(site(ingress(**WITH_PASSWORD), users(hashed))), backend, fields=basic("ann", password))


def test_changed_password_is_not_remembered(site, connect, backend):
    gateway = site(ingress(**WITH_PASSWORD), users())
    round_trip(connect(gateway), backend, fields=basic("ann", PASSWORD))
    gateway.apply(ingress(**WITH_PASSWORD), users("{PLAIN}new"))
    assert_gateway_error(connect(gateway).request(fields=basic("ann", PASSWORD)), 401)


def test_satisfy_any(site, connect, backend):
    gateway = site(ingress(satisfy="any", allowlist_source_range="127.0.0.2", **WITH_PASSWORD), users())
    round_trip(connect(gateway, source="127.0.0.2"), backend)
    round_trip(connect(gateway), backend, fields=basic("ann", PASSWORD))
    assert_gateway_error(connect(gateway).request(), 401)


@cases(
    "keys",
    {
        "snippet": {"configuration_snippet": "deny all;"},
        "missing Secret": {"auth_type": "basic", "auth_secret": "absent"},
        "foreign Secret": {"auth_type": "basic", "auth_secret": "kube-system/users"},
        "bad range": {"allowlist_source_range": "10.0.0.0/99"},
    },
)
def test_rule_that_cannot_be_applied_closes_its_route_alone(site, connect, other, keys):
    foreign = secret("users", {"auth": b"ann:{PLAIN}x"}, "kube-system")
    client = connect(site(ingress(path="/closed", **keys), ingress("open", service="other"), foreign))
    assert_gateway_error(client.request(target="/closed", fields=basic("ann", "x")), 503)
    round_trip(client, other)


@pytest.fixture
def guarded(site, ca, tmp_path):
    """Returns a gateway whose app.test demands certificates, and the authority that issues them."""

    def start(**keys):
        issuer = Authority(tmp_path)
        trusted = secret("clients", {"ca.crt": issuer.cert.read_bytes()})
        web = ingress(secret="tls", auth_tls_secret="default/clients", **keys)
        return site(web, trusted, key_pair("tls", ca.issue("app.test"))), issuer

    return start


def test_client_certificate_is_demanded_and_described(guarded, connect_tls, backend, ca):
    gateway, issuer = guarded(auth_tls_pass_certificate_to_upstream="true", auth_tls_match_cn="CN=ann")
    pair = issuer.issue("ann")
    head = round_trip(connect_tls(gateway, pair=pair), backend, fields=[("ssl_client_subject_dn", "CN=root")]).head
    assert (head["ssl-client-verify"], head["ssl-client-subject-dn"]) == ("SUCCESS", "CN=ann")
    assert (urllib.parse.unquote(head["ssl-client-cert"]), head["ssl_client_subject_dn"]) == (
        pair.cert.read_text(),
        None,
    )
    for bad in (None, ca.issue("ann"), issuer.issue("ann", expired=True)):
        assert_gateway_error(connect_tls(gateway, pair=bad).request(), 400)
    assert_gateway_error(connect_tls(gateway, pair=issuer.issue("bob")).request(), 403)


def test_a_large_bundle_of_authorities_breaks_no_handshake(site, connect_tls, backend, ca, tmp_path):
    issuer = Authority(tmp_path)
    bundle = secret("clients", {"ca.crt": ca.issue("x" * 64).cert.read_bytes() * 900 + issuer.cert.read_bytes()})
    gateway = site(ingress(secret="tls", auth_tls_secret="clients"), bundle, key_pair("tls", ca.issue("app.test")))
    round_trip(connect_tls(gateway, pair=issuer.issue("ann")), backend)
    assert_gateway_error(connect_tls(gateway).request(), 400)


def test_a_path_that_needs_no_auth_takes_no_identity_from_the_client(site, connect, backend, other):
    web = ingress(path="/health", auth_url=other.url, auth_response_headers="X-User")
    gateway = site(web, config_map("all", {"no-auth-locations": "/health"}), flags=["--configmap", "default/all"])
    served = round_trip(connect(gateway), backend, target="/health", fields=[("X-User", "a"), ("X_User", "a")])
    assert (served.head["x-user"], served.head["x_user"]) == (None, None)


def test_a_path_that_only_looks_like_an_acme_challenge_needs_a_certificate(site, connect, ca):
    web = ingress(path="/app", secret="tls", auth_tls_secret="clients")
    guest = ingress("guest", "/.well-known/acme-challenge|/x", "ImplementationSpecific", use_regex="true")
    gateway = site(
        web, guest, secret("clients", {"ca.crt": ca.cert.read_bytes()}), key_pair("tls", ca.issue("app.test"))
    )
    assert_gateway_error(connect(gateway).request(target="/x"), 400)


def test_an_acme_challenge_needs_no_client_certificate(site, connect, connect_tls, backend, ca):
    challenge = "/.well-known/acme-challenge/token"
    web = ingress(secret="tls", auth_tls_secret="clients")
    trusted = secret("clients", {"ca.crt": ca.cert.read_bytes()})
    gateway = site(
        web,
        ingress("solver", challenge),
        trusted,
        key_pair("tls", ca.issue("app.test")),
        flags=["--trusted-proxy", "127.0.0.1/32"],
    )
    served = round_trip(connect(gateway), backend, "GET", challenge, fields=[("ssl-client-verify", "SUCCESS")])
    assert served.head["ssl-client-verify"] is None
    assert_gateway_error(connect_tls(gateway).request(target=challenge), 400)


def test_client_certificate_holds_whatever_the_sni(guarded, connect, connect_tls):
    gateway, _ = guarded(ssl_redirect="false")
    assert_gateway_error(connect_tls(gateway, "localhost").request(), 421)
    assert_gateway_error(connect(gateway).request(), 400)


def test_optional_client_certificate_must_verify_if_sent(guarded, connect_tls, backend, ca):
    gateway, _ = guarded(auth_tls_verify_client="optional")
    assert round_trip(connect_tls(gateway), backend).head["ssl-client-verify"] == "NONE"
    assert_gateway_error(connect_tls(gateway, pair=ca.issue("ann")).request(), 400)
