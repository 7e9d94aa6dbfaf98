"""Sends each line of its input over one gRPC stream, and prints each answer. With CA_FILE, it uses TLS.

usage: grpc_lines.py HOST:PORT [CA_FILE]
"""

import sys
from pathlib import Path

import grpc


def main(target, ca_file=None):
    options = [("grpc.enable_retries", 0)]
    if ca_file:
        channel = grpc.secure_channel(target, grpc.ssl_channel_credentials(Path(ca_file).read_bytes()), options)
    else:
        channel = grpc.insecure_channel(target, options)
    try:
        for answer in channel.stream_stream("/test.Service/Chat")(line.encode() for line in sys.stdin):
            print(answer.decode(), end="", flush=True)
    except grpc.RpcError as error:
        sys.exit(f"{error.code().name}: {error.details()}")


if __name__ == "__main__":
    main(*sys.argv[1:])
