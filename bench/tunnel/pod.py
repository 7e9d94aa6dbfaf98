"""The far end, which runs in a pod. It greets, and then the first byte that it gets says what to do."""

import contextlib
import socket
import threading

PORT = 7000
BLOCK = 1 << 20
ECHO, SEND, RECEIVE = b"e", b"s", b"r"


def serve(connection: socket.socket) -> None:
    with connection, contextlib.suppress(OSError):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.sendall(b"!")
        order = connection.recv(5, socket.MSG_WAITALL)
        blocks, space = int.from_bytes(order[1:]), bytearray(BLOCK)
        for _ in range(blocks):
            if order.startswith(SEND):
                connection.sendall(space)
            elif connection.recv_into(space, BLOCK, socket.MSG_WAITALL) != BLOCK:
                return
        if order.startswith(RECEIVE):
            connection.sendall(b"!")
        while data := connection.recv(4096):
            connection.sendall(data)


if __name__ == "__main__":
    with socket.create_server(("", PORT), backlog=1024) as listener:
        while True:
            threading.Thread(target=serve, args=(listener.accept()[0],)).start()
