"""The rows for annotations that decide who may pass."""

import base64
import hashlib
from dataclasses import replace

from bench.configs import CERTIFICATE
from bench.features.annotations import answered, fields, lines
from bench.features.setup import (
    FORWARDING,
    HOST,
    LISTEN,
    LISTEN_TLS,
    NAMESPACE,
    PASS,
    SIDE_PORT,
    Catalogue,
    Flags,
    Setup,
    annotated,
    config_map,
    credential,
    each,
    nginx,
    secret,
    secure_ingress,
    services,
)

ROWS = Catalogue()
PASSWORD = "right"
APR1 = "$apr1$e8DqMFx/$Jz.QpHmQOjC5dGqOqzNUK1"  # htpasswd's default
BCRYPT = {
    5: "$2b$05$SfIFxBVmu6SBJrOf7rcpM.ibdkxu3dAMLwAiwL1lgxnSZFAYiT19C",  # the cost of `htpasswd -B`
    10: "$2b$10$VRkfWUpageJUMe3Z.79B6OgxIItzmmZ3kMV2oW7jmaJE0ldWR2bW.",
}


def ranges(count: int) -> list[str]:
    """The client is in the last. No two can be merged."""
    return [*(f"10.{number // 100}.{number % 100 * 2}.0/24" for number in range(count - 1)), "127.0.0.0/8"]


@ROWS.row("`allowlist-source-range`, the last of {} ranges", 100, 1000)
def allow_list(size: int) -> Setup:
    config = nginx(f"{each('allow @;', ranges(size))} deny all; {PASS}")
    return Setup(annotated({"allowlist-source-range": ",".join(ranges(size))}), config)


@ROWS.row("`denylist-source-range`, refused by the last of {}", 100, 1000)
def deny_list(size: int) -> Setup:
    config = nginx(f"{each('deny @;', ranges(size))} {PASS}")
    return Setup(annotated({"denylist-source-range": ",".join(ranges(size))}), config, answered(403))


def behind_proxies(annotations: dict[str, int], proxies: int, location: str, zone: str, load: Flags) -> Setup:
    settings = config_map(
        "settings", {"use-forwarded-headers": "true", "proxy-real-ip-cidr": ",".join(ranges(proxies))}
    )
    trust = f"{each('set_real_ip_from @;', ranges(proxies))} real_ip_header X-Forwarded-For; real_ip_recursive on;"
    flags = f"{LISTEN} --configmap {NAMESPACE}/settings"
    return Setup(annotated(annotations, settings), nginx(location + PASS, trust, zone), load, flags)


def from_clients(count: int) -> Flags:
    return {"varied": [f"X-Forwarded-For: 172.16.{number >> 8}.{number & 255}" for number in range(count)]}


@ROWS.row("`use-forwarded-headers`, with {} trusted ranges", 20, 200)
def real_ip(size: int) -> Setup:
    return behind_proxies({}, size, "", "", {**from_clients(1), "backend-wants": "X-Forwarded-For: 172.16.0.0"})


@ROWS.row("`limit-rps`, {} clients within it", 1000, 10000)
def limit_rate(size: int) -> Setup:
    zone = "limit_req_zone $binary_remote_addr zone=rate:10m rate=1000r/s;"
    return behind_proxies({"limit-rps": 1000}, 1, "limit_req zone=rate burst=5000 nodelay;", zone, from_clients(size))


@ROWS.row("`limit-connections`, {} clients within it", 1000, 10000)
def limit_connections(size: int) -> Setup:
    zone = "limit_conn_zone $binary_remote_addr zone=open:10m;"
    return behind_proxies({"limit-connections": 10}, 1, "limit_conn open 10;", zone, from_clients(size))


@ROWS.row("`limit-rpm`, refusing one client")
def over_limit() -> Setup:
    """The backend answers as the limit does, so that the few requests that pass are right too."""
    zone = "limit_req_zone $binary_remote_addr zone=rate:10m rate=1r/m;"
    config = nginx(f"limit_req zone=rate burst=5 nodelay; limit_req_log_level info; {PASS}", http=zone)
    return Setup(annotated({"limit-rpm": 1}), config, {"backend-status": 503, **answered(503)})


def credentials(user: str, password: str) -> str:
    return f"Authorization: Basic {base64.b64encode(f'{user}:{password}'.encode()).decode()}"


def with_users(users: dict[str, str], load: Flags) -> Setup:
    text = "".join(f"{user}:{hashed}\n" for user, hashed in users.items())
    return Setup(
        annotated({"auth-type": "basic", "auth-secret": "users"}, secret("users", {"auth": text})),
        nginx(f"auth_basic bench; auth_basic_user_file users; {FORWARDING} proxy_set_header Authorization ''; {PASS}"),
        {"backend-shuns": "Authorization", **load},
        files={"users": text},
    )


@ROWS.row("`satisfy: any`, where the last of {} ranges spares the password", 100, 1000)
def satisfy_any(size: int) -> Setup:
    users = f"user:{APR1}\n"
    rules = {"satisfy": "any", "allowlist-source-range": ",".join(ranges(size))}
    config = f"satisfy any; {each('allow @;', ranges(size))} deny all; auth_basic bench; auth_basic_user_file users;"
    return Setup(
        annotated({"auth-type": "basic", "auth-secret": "users", **rules}, secret("users", {"auth": users})),
        nginx(config + PASS),
        files={"users": users},
    )


def with_one_user(hashed: str, password: str, load: Flags) -> Setup:
    """conda-forge's nginx is built without bcrypt."""
    setup = with_users({"user": hashed}, {"client-sends": credentials("user", password), **load})
    return setup if hashed == APR1 else replace(setup, nginx="")


def wrong_password(hashed: str) -> Setup:
    """On one connection, since equal guesses that wait together are hashed once."""
    return replace(with_one_user(hashed, "wrong", answered(401, "WWW-Authenticate: Basic")), connections=1)


@ROWS.row("Basic auth, {} users with SHA-1 passwords", 100, 1000)
def basic_sha(size: int) -> Setup:
    users = [f"user{number}" for number in range(size)]
    hashes = {user: "{SHA}" + base64.b64encode(hashlib.sha1(user.encode()).digest()).decode() for user in users}
    return with_users(hashes, {"varied": [credentials(user, user) for user in users]})


@ROWS.row("Basic auth with `$apr1$`, the right password")
def apr1() -> Setup:
    return with_one_user(APR1, PASSWORD, {})


@ROWS.row("The same, a wrong one")
def apr1_wrong() -> Setup:
    return wrong_password(APR1)


@ROWS.row("Basic auth with bcrypt of cost {}, the right password", *BCRYPT)
def bcrypt(cost: int) -> Setup:
    return with_one_user(BCRYPT[cost], PASSWORD, {})


@ROWS.row("A wrong one, at cost 5")
def bcrypt_wrong() -> Setup:
    return wrong_password(BCRYPT[5])


def with_auth_service(annotations: dict[str, str], call: str, http: str, load: Flags) -> Setup:
    written = {"auth-url": f"http://127.0.0.1:{SIDE_PORT}/auth", "auth-response-headers": "X-User", **annotations}
    service = f"""location = /auth {{ internal; proxy_pass_request_body off; {call} {FORWARDING}
        proxy_set_header X-Original-URL $scheme://$http_host$request_uri; proxy_pass http://side;
        proxy_set_header X-Original-Method $request_method; proxy_set_header X-Auth-Request-Redirect $request_uri; }}"""
    ask = (
        f"auth_request /auth; auth_request_set $user $upstream_http_x_user; {FORWARDING} proxy_set_header X-User $user;"
    )
    checks = {"side-path": "/auth", "side-sends": "X-User: ada", "backend-wants": "X-User: ada"}
    return Setup(annotated(written), nginx(ask + PASS, service, http), {**checks, **load})


@ROWS.row("`auth-url`, a request with {} more fields", 5, 50)
def auth_url(size: int) -> Setup:
    sent = lines(fields("Sent", size))
    return replace(with_auth_service({}, "", "", {"client-sends": sent, "side-wants": sent}), side_share=1)


@ROWS.row("`auth-cache-key`, {} sessions", 500, 5000)
def auth_cache(size: int) -> Setup:
    call = "proxy_cache auth; proxy_cache_key $http_authorization; proxy_cache_valid 200 5m;"
    load = {"varied": [f"Authorization: Bearer {number:064}" for number in range(size)]}
    store = "proxy_cache_path cache keys_zone=auth:10m;"
    return replace(with_auth_service({"auth-cache-key": "$http_authorization"}, call, store, load), warm_up=size)


def with_client_certificate(load: Flags) -> Setup:
    written = {"auth-tls-secret": f"{NAMESPACE}/clients", "auth-tls-pass-certificate-to-upstream": "true"}
    told = {"verify": "verify", "subject-dn": "s_dn", "issuer-dn": "i_dn", "cert": "escaped_cert"}
    tell = "".join(f"proxy_set_header ssl-client-{name} $ssl_client_{variable};" for name, variable in told.items())
    wanted = ["ssl-client-verify: SUCCESS", f"ssl-client-subject-dn: CN={HOST}", "ssl-client-cert: -----BEGIN%20"]
    return Setup(
        [*secure_ingress(written), secret("clients", {"ca.crt": credential(CERTIFICATE)}), *services()],
        nginx(FORWARDING + tell + PASS, f"ssl_verify_client on; ssl_client_certificate {CERTIFICATE};", tls=True),
        {"tls": [], "client-cert": [], "backend-wants": wanted, **load},
        LISTEN_TLS,
    )


@ROWS.row("A client certificate, passed to the backend")
def client_certificate() -> Setup:
    return with_client_certificate({})


@ROWS.row("The same, with a handshake for each request")
def client_handshake() -> Setup:
    return with_client_certificate({"reconnect": []})
