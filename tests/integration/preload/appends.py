"""Usage: appends.py DIRECTORY. Large appends stay whole and in order, whatever else goes on."""

import contextlib
import ctypes
import os
import random
import re
import struct
import sys
import threading
from pathlib import Path

HEADER = struct.Struct("BII")
RECORDS = 12


def record(writer, number):
    length = random.Random(f"{writer} {number}").choice((5, 3000, 300_000, 1_100_001))
    return HEADER.pack(writer, number, length) + bytes([writer + number]) * length


def append_records(fd, writer):
    for number in range(RECORDS):
        data = record(writer, number)
        parts = [data[:7], b"", data[7:]]
        assert (os.writev(fd, parts) if number % 2 else os.write(fd, data)) == len(data)


def check(name, writers):
    data, counts, at = Path(name).read_bytes(), [0] * writers, 0
    while at < len(data):
        writer = data[at]
        expected = record(writer, counts[writer])
        assert data[at : at + len(expected)] == expected, (name, at)
        counts[writer] += 1
        at += len(expected)
    assert counts == [RECORDS] * writers, (name, counts)


def create(name):
    return os.open(name, os.O_RDWR | os.O_CREAT | os.O_APPEND)


def alone():
    fd, expected = create("alone"), b""
    for number in range(RECORDS):
        expected += record(0, number)
        os.lseek(fd, 0, os.SEEK_SET)
        os.write(fd, record(0, number))
        assert os.lseek(fd, 0, os.SEEK_CUR) == os.fstat(fd).st_size == len(expected)
        assert os.pread(fd, len(expected) + 1, 0) == expected
    os.close(fd)


def threads(name, disturb):
    fd = create(name)
    writers = [threading.Thread(target=append_records, args=(fd, writer)) for writer in range(3)]
    for writer in writers:
        writer.start()
    while any(writer.is_alive() for writer in writers):
        disturb(fd)
    os.close(fd)
    check(name, 3)


def beside_the_mount():
    """One thread writes as the C library does within itself, which nothing can interpose."""
    fd, write = create("beside"), ctypes.CDLL("libc.so.6").write
    lengths = 600_000, 1_100_001

    def append(writer, call):
        data = bytes([writer]) * lengths[writer]
        for _ in range(RECORDS):
            assert call(data) == len(data)

    other = threading.Thread(target=append, args=(1, lambda data: write(fd, data, len(data))))
    other.start()
    append(0, lambda data: os.write(fd, data))
    other.join()
    os.close(fd)
    data = Path("beside").read_bytes()
    assert len(data) == RECORDS * sum(lengths)
    assert all(len(run) % lengths[run[0]] == 0 for run in re.findall(b"\0+|\1+", data))


def open_again(_):
    with contextlib.suppress(FileNotFoundError), open("reopened", "rb") as file:
        file.read(1)


def stream():
    libc = ctypes.CDLL(None)
    libc.fopen.restype = ctypes.c_void_p
    libc.ftell.restype = ctypes.c_long
    for writer in range(2):
        file = ctypes.c_void_p(libc.fopen(b"stream", b"a"))
        for number in range(RECORDS):
            data = record(writer, number)
            assert libc.fwrite(data, 1, len(data), file) == len(data)
        end = libc.ftell(file)
        assert libc.fclose(file) == 0
        assert end == os.path.getsize("stream")
    check("stream", 2)


os.chdir(sys.argv[1])
alone()
stream()
beside_the_mount()
threads("threads", lambda _: os.sched_yield())
threads("leases_ended", lambda fd: os.close(os.dup(fd)))
threads("reopened", open_again)
