"""Usage: lone_writer.py DIRECTORY SEED STEPS COMMAND...

One process has a file to itself, and makes seeded calls on it, mostly runs of writes. COMMAND... is
put before its command line. Now and then a process without that opens the file for one call. The
writer is killed in the end. Every result must be the same as for a reference on a local disk.
"""

import ctypes
import mmap
import os
import random
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

BYTES = random.Random(0).randbytes(3 << 20)
LARGEST_FILE = 12 << 20
WRITER_WEIGHTS = {
    **dict.fromkeys(("small_writes", "large_write", "records", "stream"), 6),
    **dict.fromkeys(("writev", "aio", "print", "skip", "rewrite"), 2),
    **dict.fromkeys(("read_back", "stat", "sync", "cut", "reopen"), 1),
}
VISITS = ("map", "send", "append", "read", "stat", "overwrite")

libc = ctypes.CDLL(None)
libc.fdopen.restype = libc.mmap.restype = ctypes.c_void_p
libc.mmap.argtypes = (ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long)
libc.ftell.restype = libc.aio_return.restype = ctypes.c_long


class Request(ctypes.Structure):
    _fields_ = (
        *(("fd", ctypes.c_int), ("unused", ctypes.c_int * 3), ("buffer", ctypes.c_char_p)),
        *(("length", ctypes.c_size_t), ("private", ctypes.c_char * 96), ("offset", ctypes.c_long)),
        ("reserved", ctypes.c_char * 32),
    )


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.open(0)

    def open(self, position):
        self.fd = os.open("file", os.O_RDWR | os.O_CREAT)
        self.file = ctypes.c_void_p(libc.fdopen(self.fd, b"r+"))
        os.lseek(self.fd, position, os.SEEK_SET)

    @property
    def position(self):
        return os.lseek(self.fd, 0, os.SEEK_CUR)

    def data(self, most):
        start = self.random.randrange(999)
        return BYTES[start : start + self.random.randrange(0, most, self.random.choice((1, 512)))]

    def small_writes(self):
        most = self.random.choice((600, 9000, 9000, 100_000))
        count = self.random.randrange(min(400, (3 << 20) // most))
        return sum(os.write(self.fd, self.data(most)) for _ in range(count))

    def large_write(self):
        return os.write(self.fd, self.data(2_500_000))

    def records(self):
        return [os.write(self.fd, self.data(most)) for most in (9, 1_500_000, 9, 9, 1_500_000, 9)]

    def stream(self):
        counts = []
        for most in self.random.choices((100, 30_000, 30_000, 900_000), k=8):
            data = self.data(most)
            counts.append(libc.fwrite(data, 1, len(data), self.file))
        return counts, libc.fflush(self.file)

    def writev(self):
        most = self.random.choice((1000, 800_000))
        return os.writev(self.fd, [self.data(most) for _ in range(self.random.randrange(1, 7))])

    def aio(self):
        data = self.data(2_000_000)
        request = Request(self.fd, buffer=data, length=len(data), offset=self.position)
        assert libc.aio_write(ctypes.byref(request)) == 0
        libc.aio_suspend(ctypes.byref(ctypes.pointer(request)), 1, None)
        count = libc.aio_return(ctypes.byref(request))
        return libc.aio_error(ctypes.byref(request)), os.lseek(self.fd, count, os.SEEK_CUR)

    def print(self):
        """The library sees nothing of this write."""
        return libc.dprintf(self.fd, b"%9000d", self.position)

    def skip(self):
        return os.lseek(self.fd, self.random.randrange(20_000), os.SEEK_CUR)

    def rewrite(self):
        offset = max(self.position - self.random.randrange(30_000), 0)
        return os.pwrite(self.fd, self.data(9000), offset)

    def read_back(self):
        parts = [bytearray(self.random.randrange(900_000)) for _ in range(3)]
        offset = max(self.stat() - self.random.randrange(3 << 20), 0)
        return os.preadv(self.fd, parts, offset), zlib.crc32(b"".join(parts))

    def stat(self):
        return os.fstat(self.fd).st_size

    def sync(self):
        os.fsync(self.fd)

    def cut(self):
        os.ftruncate(self.fd, os.lseek(self.fd, self.position // 2, os.SEEK_SET))

    def reopen(self):
        position = self.position
        assert libc.fclose(self.file) == 0
        self.open(position)

    def step(self):
        [name] = self.random.choices(list(WRITER_WEIGHTS), list(WRITER_WEIGHTS.values()))
        name = "cut" if self.position > LARGEST_FILE else name
        return name, getattr(self, name)(), self.position


def visit(path, kind, size):
    """Knows the size from the reference, and so need not ask for it."""
    fd = os.open(path, os.O_RDWR | (os.O_APPEND if kind == "append" else 0))
    last = max(size - 5000, 0)
    try:
        if kind == "map" and size > 0:
            address = libc.mmap(None, size, mmap.PROT_READ, mmap.MAP_SHARED, fd, 0)
            found = ctypes.string_at(address + last, size - last)
            libc.munmap(ctypes.c_void_p(address), ctypes.c_size_t(size))
            return zlib.crc32(found)
        if kind == "send":
            with open(os.devnull, "wb") as sink:
                return os.sendfile(sink.fileno(), fd, last, 9000)
        if kind == "append":
            return os.write(fd, b"end"), os.lseek(fd, 0, os.SEEK_CUR)
        if kind == "overwrite":
            return os.pwrite(fd, b"visitor", last)
        found = os.fstat(fd).st_size
        return zlib.crc32(os.pread(fd, size + 1, 0)) if kind == "read" else found
    finally:
        os.close(fd)


def direct(directory, seed, steps, prefix):
    """A second writer, without COMMAND, keeps the reference."""
    command = [sys.executable, os.path.abspath(__file__), seed]
    os.chdir(directory)
    choices = random.Random(seed)
    with tempfile.TemporaryDirectory() as reference:
        writers = [
            subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=place)
            for line, place in (([*prefix, *command], directory), (command, reference))
        ]
        for step in range(steps):
            for writer in writers:
                os.write(writer.stdin.fileno(), b"\n")
            found, expected = (writer.stdout.readline() for writer in writers)
            assert found == expected != b"", (step, found, expected)
            if choices.random() < 0.15:
                kind, size = choices.choice(VISITS), os.path.getsize(f"{reference}/file")
                found, expected = (visit(f"{place}/file", kind, size) for place in (".", reference))
                assert found == expected, (step, kind, found, expected)
        for writer in writers:
            writer.kill()
            writer.wait()
        assert Path("file").read_bytes() == Path(reference, "file").read_bytes()


if len(sys.argv) == 2:
    lone = Writer(sys.argv[1])
    for _ in sys.stdin:
        print(*lone.step(), flush=True)
else:
    direct(sys.argv[1], sys.argv[2], int(sys.argv[3]), sys.argv[4:])
