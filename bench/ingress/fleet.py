"""The Ingresses in the cluster, each with a Service and an EndpointSlice of its own."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from bench.configs import BACKEND_PORT
from tests.lab import objects
from tests.lab.control import NODE_ADDRESS, Api, Lab

NAMESPACES = 50
WRITERS = 8
# The route that takes the load has a namespace to itself, so that a gateway can be given it alone.
LOADED_NAMESPACE = "loaded"
LOADED_HOST = "localhost"  # kHost in tools/workload.h


def app(number: int, namespace: str = "", host: str = "") -> list[objects.Object]:
    """Its Ingress comes last. Every endpoint is bench_load's backend."""
    name, namespace = f"app-{number}", namespace or f"team-{number % NAMESPACES}"
    return [
        objects.headless_service(namespace, name, http=80),
        objects.endpoint_slice(namespace, name, [NODE_ADDRESS], http=BACKEND_PORT),
        objects.ingress(namespace, name, host or f"{name}.{namespace}.example.com", {"/": name}),
    ]


class Fleet:
    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        names = [LOADED_NAMESPACE, *(f"team-{number}" for number in range(NAMESPACES))]
        self._create([objects.ingress_class("fairlead"), *(objects.make("Namespace", "", name) for name in names)])
        self._create(app(0, LOADED_NAMESPACE, LOADED_HOST))
        self.size = 1

    def grow_to(self, size: int) -> None:
        shares = (range(self.size + writer, size, WRITERS) for writer in range(WRITERS))
        with ThreadPoolExecutor(WRITERS) as writers:
            list(writers.map(lambda share: self._create(item for number in share for item in app(number)), shares))
        self.size = size

    def _create(self, items: Iterable[objects.Object]) -> None:
        with closing(Api(self._lab)) as api:
            for item in items:
                api.create(item)
