"""Sends each line of its input over one WebSocket, and prints each answer. SSL_CERT_FILE names whom to trust.

usage: websocket_lines.py URL
"""

import asyncio
import sys

from websockets.asyncio.client import connect


async def main(url):
    async with connect(url, ping_interval=None) as connection:
        for line in sys.stdin:
            await connection.send(line)
            print(await connection.recv(), end="", flush=True)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
