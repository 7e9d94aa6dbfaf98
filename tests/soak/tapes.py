"""What the streams carry. Each direction plays a loop of random messages from a place of its own.

So its reader knows every byte that is due, and one that is changed, lost, repeated or another stream's shows at once.
"""

import itertools
import random
import struct
from collections.abc import Callable

MESSAGES = 8191


class Tape:
    def __init__(self, name: str, frame: Callable[[bytes], bytes]) -> None:
        chance = random.Random(name)
        messages = [frame(chance.randbytes(chance.choice((8, 40, 100, 300, 1200)))) for _ in range(MESSAGES)]
        self._offsets = [0, *itertools.accumulate(map(len, messages))]
        self._length = self._offsets[-1]
        self._twice = b"".join(messages) * 2

    def offset_of(self, message: int) -> int:
        laps, index = divmod(message, MESSAGES)
        return laps * self._length + self._offsets[index]

    def at(self, offset: int, size: int) -> bytes:
        start = offset % self._length
        return self._twice[start : start + size]


def _websocket_frame(payload: bytes, masked: bool) -> bytes:
    """Random bytes need no masking, so a masked frame's first four serve as its key."""
    size, flag = (len(payload) - 4, 0x80) if masked else (len(payload), 0)
    return b"\x82" + (bytes([flag | size]) if size < 126 else struct.pack(">BH", flag | 126, size)) + payload


BYTES = Tape("bytes", bytes)
LINES = Tape("lines", lambda payload: b'{"object":"%b"}\n' % payload[::2].hex().encode())
GRPC_MESSAGES = Tape("grpc", lambda payload: struct.pack(">BI", 0, len(payload)) + payload)
CLIENT_FRAMES = Tape("client", lambda payload: _websocket_frame(payload, masked=True))
SERVER_FRAMES = Tape("server", lambda payload: _websocket_frame(payload, masked=False))
