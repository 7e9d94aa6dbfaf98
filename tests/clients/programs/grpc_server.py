"""A grpcio server of raw-bytes methods under /test.Service/. It prints what only a backend can see.

usage: grpc_server.py [KEY CERT]
"""

import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc


def unary(request, _context):
    return request


def split(request, _context):
    yield from request.split()


def join(requests, _context):
    return b" ".join(requests)


def chat(requests, _context):
    yield from requests
    yield b"after your end"


def metadata(_request, context):
    received = [(key, value) for key, value in context.invocation_metadata() if key.startswith("client")]
    context.send_initial_metadata(received)
    context.set_trailing_metadata(received)
    return b""


def fail(request, context):
    yield from request.split()
    context.set_trailing_metadata([("failure_detail", "kept")])
    context.abort(grpc.StatusCode.FAILED_PRECONDITION, "100% naïve")


def hang(request, context):
    ended = threading.Event()
    context.add_callback(lambda: print(f"ended {request.decode()}", flush=True))
    context.add_callback(ended.set)
    yield json.dumps(context.time_remaining()).encode()
    ended.wait()


def flood(request, _context):
    for number in range(int(request)):
        print("sending", number, flush=True)
        yield number.to_bytes(4, "big") * (1 << 18)


METHODS = {
    "Unary": grpc.unary_unary_rpc_method_handler(unary),
    "Split": grpc.unary_stream_rpc_method_handler(split),
    "Join": grpc.stream_unary_rpc_method_handler(join),
    "Chat": grpc.stream_stream_rpc_method_handler(chat),
    "Metadata": grpc.unary_unary_rpc_method_handler(metadata),
    "Fail": grpc.unary_stream_rpc_method_handler(fail),
    "Hang": grpc.unary_stream_rpc_method_handler(hang),
    "Flood": grpc.unary_stream_rpc_method_handler(flood),
}


def main(key=None, cert=None):
    options = [("grpc.max_receive_message_length", -1), ("grpc.so_reuseport", 0)]
    handlers = [grpc.method_handlers_generic_handler("test.Service", METHODS)]
    server = grpc.server(ThreadPoolExecutor(16), handlers, options=options)
    if cert:
        credentials = grpc.ssl_server_credentials([(Path(key).read_bytes(), Path(cert).read_bytes())])
        server.add_secure_port("127.0.0.1:0", credentials)
    else:
        server.add_insecure_port("127.0.0.1:0")
    server.start()
    server.wait_for_termination()


if __name__ == "__main__":
    main(*sys.argv[1:])
