"""Joins one loopback port to another. Killing it cuts the path between them.

usage: tcp_relay.py FROM_PORT TO_PORT
"""

import asyncio
import contextlib
import sys


async def pump(reader, writer):
    with contextlib.closing(writer), contextlib.suppress(ConnectionError):
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()


async def main(from_port, to_port):
    async def join(near_reader, near_writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", to_port)
        await asyncio.gather(pump(near_reader, far_writer), pump(far_reader, near_writer))

    server = await asyncio.start_server(join, "127.0.0.1", from_port)
    print("listening", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main(*map(int, sys.argv[1:])))
