"""Usage: concurrent_writers.py DIRECTORY. Checks what the kernel promises to writers that race."""

import ctypes
import itertools
import os
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

RECORD = 5 << 19
ROUNDS = 4
LETTERS = "abc"


def runs(name):
    """How many runs of one letter the file has, by letter. All must be whole records."""
    data = Path(name).read_bytes()
    records = [data[at : at + RECORD] for at in range(0, len(data), RECORD)]
    assert all(record == record[:1] * RECORD for record in records), f"{name} has a torn record"
    return Counter(chr(record[0]) for record in records)


def start(role, **options):
    program = (sys.executable, os.path.realpath(__file__), ".", role)
    return [subprocess.Popen([*program, letter], **options) for letter in LETTERS]


def connect(letter):
    with Path(f"first.{letter}").open("wb") as file:
        file.write(bytes(RECORD))


def emit(letter):
    libc = ctypes.CDLL(None)
    stream = ctypes.c_void_p.in_dll(libc, "stdout")
    for _ in range(ROUNDS):
        assert libc.fwrite(letter.encode() * RECORD, RECORD, 1, stream) == 1
        assert libc.fflush(stream) == 0


def overwrite(letter):
    fd = os.open("overwritten", os.O_WRONLY)
    for _ in sys.stdin:
        assert os.pwrite(fd, letter.encode() * RECORD, 0) == RECORD
        print(flush=True)


def extend(letter):
    fd = os.open(f"followed.{letter}", os.O_WRONLY)
    for _ in range(ROUNDS):
        os.write(fd, letter.encode() * RECORD)


def check_shared_output():
    with Path("output").open("wb") as output:
        assert not any(writer.wait() for writer in start("emit", stdout=output))
    counts = Counter(Path("output").read_bytes()[::4096].decode())
    assert counts == dict.fromkeys(LETTERS, ROUNDS * RECORD // 4096), counts


def check_overlapping_writes():
    fd = os.open("overwritten", os.O_WRONLY | os.O_CREAT)
    writers = start("overwrite", stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    for _ in range(2 * ROUNDS):
        os.ftruncate(fd, 0)
        for writer in writers:
            print(file=writer.stdin, flush=True)
        assert all(writer.stdout.readline() for writer in writers)
        assert runs("overwritten").total() == 1
    for writer in writers:
        writer.communicate()


def check_follower():
    fds = [os.open(f"followed.{letter}", os.O_RDONLY | os.O_CREAT) for letter in LETTERS]
    writers = start("extend")
    for fd in itertools.cycle(fds):
        ended = all(writer.poll() is not None for writer in writers)
        data = os.read(fd, 100_000)
        assert b"\0" not in data, "a reader found a gap"
        if ended and not data:
            break
    assert all(runs(f"followed.{letter}") == {letter: ROUNDS} for letter in LETTERS)


def check_threads():
    fd = os.open("threaded", os.O_WRONLY | os.O_CREAT)

    def write(letter):
        for _ in range(ROUNDS):
            os.write(fd, letter.encode() * RECORD)

    threads = [threading.Thread(target=write, args=letter) for letter in LETTERS]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert os.lseek(fd, 0, os.SEEK_CUR) == len(LETTERS) * ROUNDS * RECORD
    assert runs("threaded") == dict.fromkeys(LETTERS, ROUNDS)


os.chdir(sys.argv[1])
if sys.argv[2:]:
    connect(sys.argv[3])
    {"emit": emit, "overwrite": overwrite, "extend": extend}[sys.argv[2]](sys.argv[3])
else:
    for check in (check_shared_output, check_overlapping_writes, check_follower, check_threads):
        check()
        for path in Path().iterdir():
            path.unlink()
