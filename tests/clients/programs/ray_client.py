"""Runs a task with a 100 MB argument, and an actor, through Ray's client.

usage: ray_client.py HOST:PORT
"""

import hashlib
import os
import sys

import ray


@ray.remote
def reverse(data):
    return os.getpid(), data[::-1]


@ray.remote
class Counter:
    count = 0

    def add(self):
        self.count += 1
        return self.count


def main(authority):
    ray.init(f"ray://{authority}")
    argument = os.urandom(100_000_000)
    worker, result = ray.get(reverse.remote(argument))
    assert worker != os.getpid()
    assert hashlib.sha256(result[::-1]).digest() == hashlib.sha256(argument).digest()
    counter = Counter.remote()
    print("reversed", len(result), "counted", ray.get([counter.add.remote() for _ in range(3)]))
    ray.shutdown()


if __name__ == "__main__":
    main(*sys.argv[1:])
