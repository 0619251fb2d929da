"""Readers for the tests of partial replicas.

layouts.py read PATH PLAIN-COPY OFFSET LENGTH COUNT STRIDE    one strided reader, which compares
layouts.py mix SEED STEPS                                     reads, changes and builds
"""

import ctypes
import json
import os
import random
import subprocess
import sys
import threading
import time
from pathlib import Path

KIB = 1024
SIZE = 4096 * KIB
STRIDE = 64 * KIB
COLUMNS = (0, 8 * KIB, 21_000)
PUNCH = 3
libc = ctypes.CDLL(None, use_errno=True)


def read(path, expected, offset, length, count, stride):
    fd = os.open(path, os.O_RDONLY)
    os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
    os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_RANDOM)
    for at in range(offset, offset + count * stride, stride):
        assert os.pread(fd, length, at) == expected[at : at + length], f"{path} differs at {at}"
    os.close(fd)


def spillway(*arguments):
    return subprocess.run(["spillway", *arguments], capture_output=True, text=True, check=False)


def served():
    return json.loads(spillway("status", "--json").stdout)["layout"]["served_bytes"]


def identity(path):
    try:
        os.getxattr(path, "trusted.glusterfs.pathinfo")
        return path.stat().st_ino, path.stat().st_size
    except OSError:
        return None


class Mix:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.paths = [Path(os.environ[mount]) / "f" for mount in ("M", "M2")]
        self.plain = Path(os.environ["REF"]) / "f"
        self.replace(self.paths[0])

    def both(self, path, change):
        for each in (path, self.plain):
            with each.open("r+b") as file:
                change(file.fileno())

    def somewhere(self):
        return self.random.randrange(SIZE // STRIDE) * STRIDE + self.random.choice(COLUMNS)

    def write(self, path):
        data, at = self.random.randbytes(self.random.randint(1, 9000)), self.somewhere()
        self.both(path, lambda fd: os.pwrite(fd, data, at))

    def punch(self, path):
        span = ctypes.c_int64(self.somewhere()), ctypes.c_int64(self.random.randint(1, 2 * STRIDE))
        self.both(path, lambda fd: self.check(libc.fallocate(fd, PUNCH, *span)))

    def check(self, result):
        assert result == 0, os.strerror(ctypes.get_errno())

    def cut_and_regrow(self, path):
        for size in (self.somewhere(), SIZE):
            self.both(path, lambda fd, size=size: os.ftruncate(fd, size))

    def rewrite(self, path):
        self.plain.write_bytes(self.random.randbytes(SIZE))
        path.write_bytes(self.plain.read_bytes())

    def replace(self, path):
        self.rewrite(path.with_name("new"))
        path.with_name("new").rename(path)

    def recreate(self, path):
        path.unlink()
        self.rewrite(path)

    def rename_and_back(self, path):
        path.rename(path.with_name("away")).rename(path)

    def await_names(self, changed):
        """Stock clients keep names and sizes for a second. That is not what is tested."""
        deadline = time.monotonic() + 60
        while {identity(path) for path in self.paths} != {(changed.stat().st_ino, SIZE)}:
            assert time.monotonic() < deadline
            time.sleep(0.02)

    def read_columns(self):
        for path in self.paths:
            column = self.random.choice(COLUMNS)
            read(path, self.plain.read_bytes(), column, 4 * KIB, SIZE // STRIDE, STRIDE)

    def step(self):
        """The change comes after the build, or races with it."""
        changes = [self.write, self.write, self.punch, self.cut_and_regrow, self.rewrite]
        changes += [self.replace, self.recreate, self.rename_and_back]
        builder = threading.Thread(
            target=spillway, args=("layout", "build", self.random.choice(self.paths))
        )
        self.read_columns()
        builder.start()
        if self.random.random() < 0.5:
            builder.join()
        for _ in range(self.random.randrange(4)):
            self.read_columns()
        path = self.random.choice(self.paths)
        self.random.choice(changes)(path)
        self.await_names(path)
        self.read_columns()
        builder.join()


if sys.argv[1] == "read":
    read(sys.argv[2], Path(sys.argv[3]).read_bytes(), *map(int, sys.argv[4:]))
else:
    before, mix = served(), Mix(int(sys.argv[2]))
    for _ in range(int(sys.argv[3])):
        mix.step()
    assert served() > before, "no read came from a replica"
