"""Usage: reader.py FILE REFERENCE HOW [PAUSED GO]

Compares them forward (0), backward (1), at random (any other seed), or forward through mmap,
splice, vsync or libaio. Half way, it can create the file PAUSED and wait for the file GO.
"""

import ctypes
import mmap
import os
import random
import struct
import sys
import time
from pathlib import Path

path, reference, how, *signals = sys.argv[1:]
ours, theirs = os.open(path, os.O_RDONLY), os.open(reference, os.O_RDONLY)
BLOCK = 73 * 4096 if how == "libaio" else 300_000  # so that reads straddle stripes


def spliced(offset):
    out, into = os.pipe()
    data = b""
    while count := os.splice(ours, into, BLOCK - len(data), offset + len(data)):
        data += os.read(out, count)
    return data


def vectored(offset):
    parts = [bytearray(1000), bytearray(BLOCK - 1000)]
    count = os.preadv(ours, parts, offset)
    return b"".join(parts)[:count]


def asynchronous(offset):
    aio, context = ctypes.CDLL("libaio.so.1"), ctypes.c_void_p()
    buffer, event = mmap.mmap(-1, BLOCK), ctypes.create_string_buffer(32)
    address = ctypes.addressof(ctypes.c_char.from_buffer(buffer))
    direct = os.open(path, os.O_RDONLY | os.O_DIRECT)
    request = ctypes.c_char_p(struct.pack("20xIQQq16x", direct, address, BLOCK, offset))
    assert aio.io_setup(1, ctypes.byref(context)) == 0
    assert aio.io_submit(context, 1, ctypes.byref(request)) == 1
    assert aio.io_getevents(context, 1, 1, event, None) == 1
    (count,) = struct.unpack("16xq8x", event.raw)
    assert count >= 0, os.strerror(-count)
    return buffer[:count]


mapped = mmap.mmap(ours, 0, prot=mmap.PROT_READ) if how == "mmap" else None
read = {
    "mmap": lambda offset: mapped[offset : offset + BLOCK],
    "splice": spliced,
    "vsync": vectored,
    "libaio": asynchronous,
}.get(how, lambda offset: os.pread(ours, BLOCK, offset))

offsets = list(range(0, os.fstat(theirs).st_size + 1, BLOCK))
if how == "1":
    offsets.reverse()
elif how.isdigit() and how != "0":
    random.Random(int(how)).shuffle(offsets)
for step, offset in enumerate(offsets):
    if signals and step == len(offsets) // 2:
        Path(signals[0]).touch()
        while not Path(signals[1]).exists():
            time.sleep(0.2)
    assert read(offset) == os.pread(theirs, BLOCK, offset), offset
os.close(ours)
