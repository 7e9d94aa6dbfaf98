"""A ProxyCommand that behaves on the wire as each generation of SkyPilot's does, on the library that those use.

usage: skypilot_client.py raw|asking|newest|newest-raw URL CLUSTER TOKEN
"""

import asyncio
import json
import os
import sys
import urllib.request

from websockets.asyncio.client import connect


async def main(generation, url, cluster, token):
    typed = generation == "newest"
    if generation == "asking":
        with urllib.request.urlopen(f"{url}/api/health") as answer:
            typed = int(json.load(answer)["api_version"]) > 21
    query = f"cluster_name={cluster}" + ("&client_version=47" if typed or generation == "newest-raw" else "")
    headers = {"Authorization": f"Bearer {token}"}
    url = f"{url.replace('http', 'ws', 1)}/kubernetes-pod-ssh-proxy?{query}"
    async with connect(url, additional_headers=headers, ping_interval=None) as websocket:
        stdin = asyncio.StreamReader()
        await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(stdin), sys.stdin)

        def show(message):
            if typed and message.startswith(b"\1"):
                assert message == b"\1\0\0\0\1"
            else:
                sys.stdout.buffer.write(message.removeprefix(b"\0") if typed else message)
                sys.stdout.flush()

        async def upload():
            while data := await stdin.read(1 << 16):
                await websocket.send(b"\0" + data if typed else data)
                for message in (b"\1\0\0\0\1", b"\2" + bytes(8)) if typed else ():
                    await websocket.send(message)
            await websocket.close()

        if generation.startswith("newest"):
            show(await websocket.recv())
        uploading = asyncio.create_task(upload())
        async for message in websocket:
            show(message)
        uploading.cancel()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
    os._exit(0)
