"""The objects in the cluster from which the gateway takes its routes."""

import contextlib
import uuid
from pathlib import Path

from soak import kinds
from soak.network import backend_address
from support.certificates import Authority, KeyPair
from support.process import run
from tests.lab import objects
from tests.lab.control import NODE_ADDRESS, Api, Lab

NGINX = "nginx.ingress.kubernetes.io/"
CLASS = "soak"
# The backends' ports, by Service.
PORTS = {"app": 8080, "tls-app": 8443, "passthrough": 9443, "tcp": 7000, "mortal-0": 8000, "mortal-1": 8001}
TCP_PORT = 7777


def service_of(host: str) -> str:
    return host.partition(".")[0]


class Routes:
    """Its calls block, and are for one thread at a time."""

    def __init__(self, lab: Lab, ca: Authority, cleanup: contextlib.ExitStack) -> None:
        self._lab, self._ca = lab, ca
        self.api = cleanup.enter_context(contextlib.closing(Api(lab)))
        self.namespace = f"soak-{uuid.uuid4().hex[:8]}"
        self.api.create(objects.make("Namespace", "", self.namespace))
        cleanup.callback(self._delete_all)
        for service, port in PORTS.items():
            self.api.create(objects.headless_service(self.namespace, service, http=port))
            self.api.create(self.endpoints(service, backend_address(0)))
        tcp_routes = {str(TCP_PORT): f"{self.namespace}/tcp:{PORTS['tcp']}"}
        password = {"auth-type": "basic", "auth-secret": "users"}
        for item in (
            self.certificate(ca.issue(kinds.APP)),
            self.users(),
            objects.make("ConfigMap", self.namespace, "tcp", data=tcp_routes),
            self.app(0),
            self.ingress(kinds.TLS_APP, "tls-app", {"backend-protocol": "HTTPS"}),
            self.ingress(kinds.GUARDED, "app", password | {"limit-rps": "100000", "limit-connections": "100000"}),
            self.ingress(kinds.LIMITED, "app", {"limit-rpm": "1", "limit-burst-multiplier": "1"}),
            self.ingress(kinds.PASSTHROUGH, "passthrough", {"ssl-passthrough": "true"}),
            *(self.ingress(host, service_of(host)) for host in kinds.MORTAL),
        ):
            self.api.create(item)

    def flags(self, directory: Path) -> list[str]:
        kubeconfig = directory / "kubeconfig"
        kubeconfig.write_text(self._lab.admin_kubeconfig.read_text().replace("127.0.0.1", NODE_ADDRESS))
        return [
            *("--cluster", f"--kubeconfig={kubeconfig}", f"--watch-namespace={self.namespace}"),
            *(f"--ingress-class={CLASS}", f"--election-id={self.namespace}/soak", "--publish-status-address=192.0.2.1"),
            *("--enable-ssl-passthrough", f"--tcp-services-configmap={self.namespace}/tcp"),
        ]

    def ingress(self, host: str, service: str, keys: dict[str, str] | None = None) -> objects.Object:
        annotations = {NGINX + key: value for key, value in (keys or {}).items()}
        return objects.ingress(self.namespace, host, host, {"/": service}, annotations, ingressClassName=CLASS)

    def app(self, version: int) -> objects.Object:
        """The Ingress of most streams. Its path `/version-N` has no Service, so a 503 shows which one is in force."""
        paths = {"/": "app", f"/version-{version}": f"absent-{version}"}
        spec = {"ingressClassName": CLASS, "tls": [{"hosts": [kinds.APP], "secretName": "certificate"}]}
        return objects.ingress(self.namespace, "app", kinds.APP, paths, {f"{NGINX}ssl-redirect": "false"}, **spec)

    def endpoints(self, service: str, address: str) -> objects.Object:
        return objects.endpoint_slice(self.namespace, service, [address], http=PORTS[service])

    def certificate(self, pair: KeyPair) -> objects.Object:
        content = {"tls.crt": pair.cert.read_text(), "tls.key": pair.key.read_text()}
        return objects.make("Secret", self.namespace, "certificate", type="kubernetes.io/tls", stringData=content)

    def users(self, **more: str) -> objects.Object:
        """Each call salts the passwords afresh."""
        passwords = {kinds.USER: kinds.PASSWORD, **more}
        hashes = run(["openssl", "passwd", "-5", "-stdin"], input="\n".join(passwords.values()), text=True, check=True)
        lines = [f"{user}:{hashed}\n" for user, hashed in zip(passwords, hashes.stdout.split(), strict=True)]
        return objects.make("Secret", self.namespace, "users", stringData={"auth": "".join(lines)})

    # The namespace stays, since deleting one makes the cluster list every kind of object.
    def _delete_all(self) -> None:
        self.api.close()
        for kind in ("Ingress", "Service", "EndpointSlice", "Secret"):
            self.api.call("DELETE", objects.collection_path(objects.make(kind, self.namespace, "")))
