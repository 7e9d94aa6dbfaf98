"""What a row is made of: Fairlead's objects, the same in nginx's words, and the load with its checks."""

import json
import ssl
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bench.configs import BACKEND_PORT, CERTIFICATE, KEY, MAX_CONNECTIONS, PROXY, PROXY_PORT, Launch, when
from tests.lab import objects
from tests.lab.objects import Object, make

NAMESPACE = "default"
HOST = "localhost"
PATH = "/bench.Load/Main"  # the one that bench_load's backends answer by default
SIDE_PORT = 8084
SPARE = "127.0.0.1:8079"  # for `serve` when a route opens the measured port
LISTEN = f"--listen {PROXY}"
LISTEN_TLS = f"--listen-tls {PROXY}"
FORWARDING = "proxy_set_header Host $http_host; proxy_set_header X-Forwarded-For $remote_addr;"
PASS = "proxy_pass http://main;"

Flags = Mapping[str, Sequence[object] | str | int]


@dataclass(frozen=True)
class Setup:
    objects: list[Object]
    nginx: str = ""  # its configuration, if it can do the same
    load: Flags = field(default_factory=dict)  # bench_load's options, without their dashes
    flags: str = LISTEN
    files: Mapping[str, str] = field(default_factory=dict)
    connections: int = 32
    warm_up: int = 0  # requests that must pass before the first window
    side_share: float = 0  # requests that the second backend must get, for each of the client's

    def launch(self, program: str, folder: Path) -> Launch:
        for name, text in self.files.items():
            (folder / name).write_text(text)
        if program == "nginx":
            return Launch(["-e", "stderr", "-p", str(folder), "-c", "proxy.conf"], self.nginx)
        manifest = "".join(f"---\n{''.join(yaml_lines(item))}" for item in self.objects)
        flags = f"serve {when(bool(manifest), '-f objects.yaml')} {self.flags} --workers 1 --access-log off"
        return Launch(flags.split(), manifest, "objects.yaml")

    def load_arguments(self) -> Iterator[str]:
        for name, value in {"port": PROXY_PORT, "down": 256, **self.load}.items():
            yield f"--{name}"
            yield from map(str, [value] if isinstance(value, str | int) else value)


@dataclass(frozen=True)
class Feature:
    name: str
    title: str  # with `{}` for the size, if it has one
    make: Callable[..., Setup]
    sizes: tuple[int, ...]

    def setups(self) -> list[Setup]:
        return [self.make(size) for size in self.sizes] if self.sizes else [self.make()]

    def describe(self) -> str:
        return self.title.format(" / ".join(f"{size:,}" for size in self.sizes))


class Catalogue(list[Feature]):
    def row(self, title: str, *sizes: int) -> Callable[[Callable[..., Setup]], Callable[..., Setup]]:
        """Makes a row of a function, under its name."""

        def add(maker: Callable[..., Setup]) -> Callable[..., Setup]:
            self.append(Feature(maker.__name__.replace("_", "-"), title, maker, sizes))
            return maker

        return add


def yaml_lines(value: Any, indent: str = "") -> Iterator[str]:
    """In block style, as people write it."""
    entries = (
        [(f"{key}:", item) for key, item in value.items()] if isinstance(value, dict) else [("-", v) for v in value]
    )
    for lead, item in entries:
        if item and isinstance(item, dict | list):
            yield f"{indent}{lead}\n"
            yield from yaml_lines(item, indent + "  ")
        else:
            yield f"{indent}{lead} {json.dumps(item)}\n"


def pod_addresses(count: int) -> list[str]:
    return [f"127.0.0.{number + 1}" for number in range(count)]


def service(name: str, port: int = BACKEND_PORT, pods: int = 1) -> list[Object]:
    return [
        objects.headless_service(NAMESPACE, name, http=port),
        objects.endpoint_slice(NAMESPACE, name, pod_addresses(pods), http=port),
    ]


def services(pods: int = 1) -> list[Object]:
    return [*service("main", pods=pods), *service("side", SIDE_PORT)]


def ingress(
    annotations: Mapping[str, object],
    paths: Mapping[str, str] | None = None,
    name: str = "app",
    host: str = HOST,
    **spec: Any,
) -> Object:
    prefixed = {f"nginx.ingress.kubernetes.io/{key}": str(value) for key, value in annotations.items()}
    return objects.ingress(NAMESPACE, name, host, paths or {"/": "main"}, prefixed, **spec)


def annotated(annotations: Mapping[str, object], *more: Object, pods: int = 1) -> list[Object]:
    return [ingress(annotations), *services(pods), *more]


def secret(name: str, data: Mapping[str, str]) -> Object:
    return make("Secret", NAMESPACE, name, stringData=dict(data))


def config_map(name: str, data: Mapping[str, str]) -> Object:
    return make("ConfigMap", NAMESPACE, name, data=dict(data))


def credential(name: str) -> str:
    """The driver works in the sandbox's folder."""
    return Path(name).read_text()


def site_names(count: int) -> list[str]:
    return [f"site{number:05}" for number in range(count)]


def certificate_for(name: str) -> str:
    """The sandbox's, under a name of the same length. That spoils its signature, which nobody here checks."""
    assert len(name) == len(HOST)
    return ssl.DER_cert_to_PEM_cert(
        ssl.PEM_cert_to_DER_cert(credential(CERTIFICATE)).replace(HOST.encode(), name.encode())
    )


def secure_ingress(annotations: Mapping[str, object], host: str = HOST) -> list[Object]:
    pair = secret(host, {"tls.crt": certificate_for(host), "tls.key": credential(KEY)})
    return [ingress(annotations, name=host, host=host, tls=[{"hosts": [host], "secretName": host}]), pair]


def each(template: str, items: Iterable[object]) -> str:
    """The template once for each item, which takes the place of `@`."""
    return "\n".join(template.replace("@", str(item)) for item in items)


def nginx_process(body: str, modules: str = "") -> str:
    return f"""{modules} daemon off; pid nginx.pid; pcre_jit on; error_log stderr crit;
events {{ worker_connections {MAX_CONNECTIONS}; multi_accept on; }}
{body}"""


def upstream(name: str, port: int, pods: int = 1, balance: str = "", kept: int = 1000) -> str:
    servers = each(f"server @:{port} max_fails=0;", pod_addresses(pods))
    return f"upstream {name} {{ {servers} {balance} keepalive {kept}; keepalive_requests 1000000000; }}"


def nginx_servers(servers: str, pods: int = 1, balance: str = "") -> str:
    return nginx_process(f"""http {{
  {each("@_temp_path .;", ("client_body", "proxy", "fastcgi", "scgi", "uwsgi"))}
  access_log off; keepalive_requests 1000000000; client_max_body_size 0;
  server_names_hash_max_size 65536; server_names_hash_bucket_size 128; proxy_headers_hash_bucket_size 128;
  proxy_http_version 1.1; proxy_request_buffering off; proxy_buffer_size 8k; {FORWARDING}
  {upstream("main", BACKEND_PORT, pods, balance)} {upstream("side", SIDE_PORT)}
  {servers}
}}""")


def nginx(location: str = PASS, server: str = "", http: str = "", tls: bool = False) -> str:
    return nginx_servers(f"{http} {nginx_server(location, server, tls=tls)}")


def nginx_server(location: str = PASS, server: str = "", host: str = HOST, tls: bool = False) -> str:
    stem = when(host != HOST, f"{host}-")
    pair = f"ssl_certificate {stem}{CERTIFICATE}; ssl_certificate_key {stem}{KEY};"
    return f"""server {{ listen {PROXY} {when(tls, "ssl")}; server_name {host}; {when(tls, pair)}
    {server} location / {{ {location} }} }}"""
