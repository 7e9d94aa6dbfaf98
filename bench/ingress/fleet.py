"""The Ingresses or HTTPRoutes in the cluster, each with a Service and an EndpointSlice of its own."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from bench.configs import BACKEND_PORT
from tests.lab import gateway_api, objects
from tests.lab.control import NODE_ADDRESS, Api, Lab

NAMESPACES = 50
WRITERS = 8
# The route that takes the load has a namespace to itself, so that a gateway can be given it alone.
LOADED_NAMESPACE = "loaded"
LOADED_HOST = "localhost"  # kHost in tools/workload.h


def host_of(number: int) -> str:
    return f"app-{number}.team-{number % NAMESPACES}.example.com" if number else LOADED_HOST


def app(kind: str, number: int) -> list[objects.Object]:
    """Its Ingress or HTTPRoute comes last. Every endpoint is bench_load's backend. Number zero takes the load."""
    name, namespace = f"app-{number}", f"team-{number % NAMESPACES}" if number else LOADED_NAMESPACE
    spec = {"hostnames": [host_of(number)], "parentRefs": [{"namespace": LOADED_NAMESPACE, "name": "edge"}]}
    rule = gateway_api.rule(gateway_api.to(name), path="/")
    return [
        objects.headless_service(namespace, name, http=80),
        objects.endpoint_slice(namespace, name, [NODE_ADDRESS], http=BACKEND_PORT),
        objects.ingress(namespace, name, host_of(number), {"/": name})
        if kind == "Ingress"
        else gateway_api.route(rule, kind=kind, namespace=namespace, name=name, **spec),
    ]


class Fleet:
    def __init__(self, lab: Lab, kind: str) -> None:
        self._lab, self._kind = lab, kind
        names = [LOADED_NAMESPACE, *(f"team-{number}" for number in range(NAMESPACES))]
        self._create([objects.ingress_class("fairlead"), *(objects.make("Namespace", "", name) for name in names)])
        if kind != "Ingress":
            with closing(Api(lab)) as api:
                gateway_api.install_crds(lab, api)
                listener = gateway_api.listener("HTTP", 80, allowedRoutes={"namespaces": {"from": "All"}})
                api.create(gateway_api.gateway(listener, namespace=LOADED_NAMESPACE))
        self._create(app(kind, 0))
        self.size = 1

    def grow_to(self, size: int) -> None:
        self.create_at_once([app(self._kind, number) for number in range(self.size, size)])
        self.size = size

    def create_at_once(self, groups: list[list[objects.Object]]) -> None:
        shares = (groups[writer::WRITERS] for writer in range(WRITERS))
        with ThreadPoolExecutor(WRITERS) as writers:
            list(writers.map(lambda share: self._create(item for group in share for item in group), shares))

    def _create(self, items: Iterable[objects.Object]) -> None:
        with closing(Api(self._lab)) as api:
            for item in items:
                api.create(item)
