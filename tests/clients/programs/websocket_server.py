"""A `websockets` server that obeys its first message. It prints what only a backend can see.

usage: websocket_server.py [KEY CERT]
"""

import asyncio
import contextlib
import ssl
import sys

import websockets


async def obey(connection, command, argument):
    if command == "echo":
        async for message in connection:
            await connection.send(message)
    elif command == "close":
        await connection.close(int(argument), "backend says goodbye")
    elif command == "flood":
        for number in range(int(argument)):
            print("sending", number, flush=True)
            await connection.send(number.to_bytes(4, "big") * (1 << 18))
    elif command == "speak-after-fin":
        # The library would close at the client's FIN. A true result tells asyncio to keep the other direction open.
        fin = asyncio.Event()
        connection.eof_received = lambda: fin.set() or True
        await connection.send("waiting")
        await fin.wait()
        await connection.send("after your end")
        connection.transport.close()


async def handle(connection):
    command, argument = (await connection.recv()).split()
    with contextlib.suppress(websockets.ConnectionClosed):
        await obey(connection, command, argument)
    await connection.wait_closed()
    print("closed", argument, connection.close_code, connection.close_reason, flush=True)


async def main(key=None, cert=None):
    context = None
    if cert:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(cert, key)
    options = {"ssl": context, "max_size": None, "ping_interval": None, "subprotocols": ["v5.channel.k8s.io"]}
    async with websockets.serve(handle, "127.0.0.1", 0, **options):
        await asyncio.Future()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
