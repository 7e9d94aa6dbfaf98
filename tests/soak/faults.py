"""What is done to the streams and around them. Each fault says which streams it may end, and checks its effect."""

import asyncio
import contextlib
import itertools
import json
import random
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable

from soak import kinds, tapes
from soak.clients import Answer, ask, credentials, path_of
from soak.crowd import Crowd
from soak.kinds import APP, GUARDED, LIMITED, MORTAL, TUNNEL, Kind, Shape
from soak.network import TUNNEL_GATEWAY, Namespace, backend_address
from soak.rig import Rig
from soak.routes import service_of
from soak.streams import Side, Stream
from soak.verdict import Offence, Verdict
from support.certificates import KeyPair
from tests.lab.control import NODE_ADDRESS
from tests.lab.objects import Object

Fault = Callable[[], Awaitable[None]]


class Faults:
    def __init__(self, rig: Rig, crowd: Crowd, seconds: float, chance: random.Random, verdict: Verdict) -> None:
        self._rig, self._crowd, self._seconds, self._chance, self._verdict = rig, crowd, seconds, chance, verdict
        self._routes = rig.routes
        self._numbers = itertools.count(3)
        # Streams keep their connections to an address that has gone. With ever new ones, those add up for ten minutes.
        self._moves = itertools.cycle((1, 2, 0))
        self._version = 0
        self._cluster = asyncio.Lock()  # a change is expected to apply only while the API server is there
        self._silent_outage = {NODE_ADDRESS: itertools.cycle((False, True)), TUNNEL: itertools.cycle((False, True))}

    def schedule(self) -> list[tuple[str, Fault, float]]:
        """What each is counted as, and its mean pause in seconds. One that is listed twice runs twice at once."""
        return [
            *[("connections of short requests", self._send_requests, 0.2)] * 3,
            ("streams closed and replaced", self._close_stream, 0.05),
            ("resets by clients", lambda: self._reset(Side.CLIENT), 0.3),
            ("resets by backends", lambda: self._reset(Side.BACKEND), 0.3),
            ("streams closed on the admin port", self._close_on_admin_port, 2),
            ("readings of the admin port", self._read_admin_port, 1),
            *[("stalled readers", self._stall_reader, 1)] * 16,
            ("route changes", self._change_route, 0.5),
            ("routes deleted under a stream", self._add_and_delete_host, 3),
            ("moves of endpoints", self._move_endpoints, 10),
            ("certificate changes in a Secret", self._renew_secret, 5),
            ("certificate changes in files", self._renew_files, 5),
            ("password changes", self._change_passwords, 10),
            ("killed backends", self._kill_backend, 15),
            ("breaks of the tunnels' path", self._break_tunnels, min(self._seconds / 4, 30)),
            ("absences of the API server", self._lose_api_server, self._seconds / 5),
        ]

    # ---- single streams

    async def _close_stream(self) -> None:
        (await self._crowd.pick()).close()

    async def _reset(self, side: Side) -> None:
        (await self._crowd.pick(lambda stream: side is Side.CLIENT or stream.kind.host not in MORTAL)).reset(side)

    async def _stall_reader(self) -> None:
        stream = await self._crowd.pick(lambda each: not any(flow.stalled for flow in each.flows), to_end=False)
        await stream.stall(self._chance.choice(stream.flows), self._chance.uniform(1, min(self._seconds / 3, 45)))

    async def _close_on_admin_port(self) -> None:
        stream = await self._crowd.pick(lambda each: each.kind.shape is not Shape.RAW and each.kind.host not in MORTAL)
        stream.doom()  # if it is not listed, it stays open, which is a finding
        _, listing = await asyncio.to_thread(self._rig.ask_admin, f"/api/streams?filter={path_of(stream)}")
        for row in json.loads(listing)["rows"]:
            await asyncio.to_thread(self._rig.ask_admin, f"/api/streams/{row['id']}", "DELETE")

    # ---- requests

    async def _read_admin_port(self) -> None:
        lists = ("streams?order=busiest&limit=200", "summary", "routes", "problems", "certificates")
        for target in ("/metrics", "/readyz", *(f"/api/{name}" for name in lists)):
            status, text = await asyncio.to_thread(self._rig.ask_admin, target)
            if status != 200:
                self._verdict.fail(Offence.REQUEST, f"the admin port's {target} answered {status}: {text}")

    async def _send_requests(self) -> None:
        host, fields, statuses = self._chance.choice(
            [
                *[(APP, {}, {200})] * 3,
                (GUARDED, credentials(), {200}),
                (GUARDED, credentials(f"wrong-{self._chance.random()}"), {401}),
                (LIMITED, {}, {200, 503}),
            ]
        )
        async with self._rig.clients.connected(host, tls=self._chance.random() < 0.5) as connection:
            for _ in range(self._chance.randint(1, 8)):
                size = self._chance.choice((0, 100, 100, 2000, 20_000, 200_000)) if statuses == {200} else 0
                body = tapes.BYTES.at(self._chance.getrandbits(24), size)
                answer = await asyncio.wait_for(ask(connection, host, "/", body, **fields), self._verdict.patience)
                self._verdict.counts["requests"] += 1
                if answer.status not in statuses or (answer.status == 200 and answer.body != body):
                    self._verdict.fail(Offence.REQUEST, f"{host} answered {answer.status} {answer.body[:200]!r}")

    async def _probe(self, host: str, path: str = "/", **fields: str) -> Answer:
        async with self._rig.clients.connected(host) as connection:
            return await asyncio.wait_for(ask(connection, host, path, b"", **fields), self._verdict.patience)

    async def _expect_status(self, status: int, host: str, path: str = "/", **fields: str) -> None:
        async def is_answered() -> bool:
            return (await self._probe(host, path, **fields)).status == status

        await self._verdict.expect(f"{status} from {host}{path}", is_answered)
        # One worker has the new routes. A listing passes through all of them, behind the routes.
        await asyncio.to_thread(self._rig.ask_admin, "/api/streams?limit=1")

    async def _expect_certificate(self, host: str, pair: KeyPair) -> None:
        async def is_offered() -> bool:
            async with self._rig.clients.connected(host, tls=True) as connection:
                assert connection.tls
                return connection.tls.getpeercert(True) == ssl.PEM_cert_to_DER_cert(pair.cert.read_text())

        await self._verdict.expect(f"the new certificate of {host}", is_offered)

    # ---- changes, which may end no stream

    async def _patch(self, item: Object) -> None:
        await asyncio.to_thread(self._routes.api.patch, item)

    async def _publish_next_version(self) -> None:
        self._version += 1
        await self._patch(self._routes.app(self._version))

    async def _expect_version(self, version: int) -> None:
        await self._expect_status(503, APP, f"/version-{version}")
        await self._expect_status(200, APP, f"/version-{version - 1}")

    async def _change_route(self) -> None:
        async with self._cluster:
            await self._publish_next_version()
            await self._expect_version(self._version)

    async def _add_and_delete_host(self) -> None:
        host = f"host-{next(self._numbers)}.soak.test"
        ingress = self._routes.ingress(host, "app")
        opened: asyncio.Future[Stream] = asyncio.Future()
        kind = Kind(self._chance.choice((Shape.WEBSOCKET, Shape.WATCH, Shape.UPLOAD)), host, tls=True)
        async with self._cluster:
            await asyncio.to_thread(self._routes.api.create, ingress)
            await self._expect_status(200, host)
            running = asyncio.create_task(self._crowd.run_stream(kind, 0, opened.set_result))
            stream = await opened
            await asyncio.to_thread(self._routes.api.delete, ingress)
            await self._expect_status(404, host)
        stream.close()
        await running

    async def _move_endpoints(self) -> None:
        """The old address still answers, as a pod does that is no longer ready."""
        address = backend_address(next(self._moves))

        async def has_moved() -> bool:
            return (await self._probe(APP)).fields.get("backend-address") == address

        async with self._cluster:
            for service in ("tls-app", "passthrough", "tcp", "app"):
                await self._patch(self._routes.endpoints(service, address))
            await self._verdict.expect(f"requests to reach {address}", has_moved)

    async def _renew_secret(self) -> None:
        pair = self._rig.ca.issue(APP)
        async with self._cluster:
            await self._patch(self._routes.certificate(pair))
            await self._expect_certificate(APP, pair)

    async def _renew_files(self) -> None:
        await self._expect_certificate(kinds.TLS_APP, self._rig.renew_default_certificate())

    async def _change_passwords(self) -> None:
        password = f"password-{next(self._numbers)}"
        async with self._cluster:
            await self._patch(await asyncio.to_thread(self._routes.users, guest=password))
            await self._expect_status(200, GUARDED, **credentials(password, "guest"))

    # ---- outages

    @contextlib.asynccontextmanager
    async def _paused(self, host: str) -> AsyncIterator[None]:
        self._crowd.paused.add(host)
        yield
        self._crowd.paused.remove(host)

    @contextlib.asynccontextmanager
    async def _unreachable(self, namespace: Namespace, address: str, *, silently: bool) -> AsyncIterator[None]:
        """Either packets vanish, or connections are reset and refused."""
        rule = (
            f"INPUT -s {address} -j DROP"
            if silently
            else f"OUTPUT -d {address} -p tcp --syn -j REJECT --reject-with tcp-reset"
        )
        await asyncio.to_thread(namespace.run, f"iptables -I {rule}")
        if not silently:
            await asyncio.to_thread(namespace.run, f"ss --tcp --kill dst {address}")
        yield
        await asyncio.to_thread(namespace.run, f"iptables -D {rule}")

    async def _kill_backend(self) -> None:
        host, address = self._chance.choice(MORTAL), backend_address(next(self._numbers))
        async with self._cluster, self._paused(host):
            # One that is still opening may reach the next backend, and rightly live.
            for stream in self._crowd.to(host):
                await stream.opened.wait()
            for stream in self._crowd.to(host):
                stream.doom(may_end_cleanly=True)  # the kernel sends FIN for a killed process
            await asyncio.to_thread(self._rig.mortals[host].kill)
            await self._expect_status(502, host)
            await asyncio.to_thread(self._rig.start_mortal, host, address)
            await self._patch(self._routes.endpoints(service_of(host), address))
            await self._expect_status(200, host)

    async def _break_tunnels(self) -> None:
        """A tunnel outlives its path. One that opens or ends just then has no such promise, so none does."""

        async def are_steady() -> bool:
            return all(stream.steady for stream in self._crowd.to(TUNNEL))

        async def have_moved_on() -> bool:
            return all(flow.stalled or flow.received > sent for flow, sent in marks.items())

        async with self._paused(TUNNEL):
            await self._verdict.expect("tunnels to open and end", are_steady, Offence.STUCK)
            silently = next(self._silent_outage[TUNNEL])
            async with self._unreachable(self._rig.network.clients, TUNNEL_GATEWAY, silently=silently):
                await asyncio.sleep(min(self._seconds / 15, 15 if silently else 2))
            marks = {flow: flow.sent for stream in self._crowd.to(TUNNEL) for flow in stream.flows}
            await self._verdict.expect("every tunnel to resume", have_moved_on, Offence.STUCK)

    async def _lose_api_server(self) -> None:
        async def is_noticed() -> bool:
            return await asyncio.to_thread(self._rig.metric, 'kube_watches{state="failing"}') > 0

        async with self._cluster:
            silently = next(self._silent_outage[NODE_ADDRESS])
            async with self._unreachable(self._rig.network.gateway, NODE_ADDRESS, silently=silently):
                if not silently:
                    await self._verdict.expect("the gateway to miss the API server", is_noticed)
                await self._publish_next_version()
                await asyncio.sleep(min(self._seconds / 15, 80))
                if (await self._probe(APP, f"/version-{self._version}")).status != 200:
                    self._verdict.fail(Offence.CHANGE, "the routes changed while the API server was away")
                self._routes.api.close()  # the server does not keep an idle connection for long
            await self._expect_version(self._version)
