"""Runs one task through Ray's client. With CA_FILE, it uses TLS.

usage: ray_task.py URL [CA_FILE]
"""

import os
import sys
from pathlib import Path

import grpc
import ray


@ray.remote
def multiply(left, right):
    return os.getpid(), left * right


def main(url, ca_file=None):
    options = {"_credentials": grpc.ssl_channel_credentials(Path(ca_file).read_bytes())} if ca_file else {}
    ray.init(url, **options)
    worker, product = ray.get(multiply.remote(6, 7))
    assert worker != os.getpid()
    print("product", product)
    ray.shutdown()


if __name__ == "__main__":
    main(*sys.argv[1:])
