"""Small reads under the preload library, which must be in LD_PRELOAD. They are of $M2/f.

strided.py read SEED learn|replay    runs of random shapes, which may or must come from parts
strided.py change                    changes the file in the middle of a run from parts
"""

import itertools
import mmap
import os
import random
import subprocess
import sys
from pathlib import Path

HERE, THERE, PLAIN = (Path(os.environ[name]) / "f" for name in ("M2", "M", "REF"))
COLUMN = range(4096, 128 * 65536, 65536)


def open_uncached():
    fd = os.open(HERE, os.O_RDONLY)
    os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
    os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_RANDOM)
    return fd


def has_part_open():
    return any(".spillway-layout" in str(fd.resolve()) for fd in Path("/proc/self/fd").iterdir())


def check(fd, offsets, length, at_position=False):
    expected = PLAIN.read_bytes()
    for at in offsets:
        if at_position:
            os.lseek(fd, at, os.SEEK_SET)
        got = os.read(fd, length) if at_position else os.pread(fd, length, at)
        assert got == expected[at : at + length], f"differs at {at}"
        assert not at_position or os.lseek(fd, 0, os.SEEK_CUR) == at + len(got)


def random_run(chance, rank):
    span = length = chance.randint(1, 9000)
    steps = []
    for count in ([64], [5, 12], [3, 3, 8])[rank]:
        stride = span + chance.randint(9000, 20000)
        steps.insert(0, range(0, count * stride, stride)[:: chance.choice((1, -1))])
        span = count * stride
    start = chance.randrange(4096)
    return [start + sum(parts) for parts in itertools.product(*steps)], length


def read(seed, replays):
    chance = random.Random(seed)
    for number in range(6):
        offsets, length = random_run(chance, number % 3)
        fd = open_uncached()
        check(fd, offsets[:-1], length, number % 2)
        assert has_part_open() or not replays, f"run {number} came from the file"
        check(fd, offsets[-1:], length, number % 2)
        if replays:  # a run that strays, and one that passes the end
            check(fd, offsets[:20] + [at + 1 for at in offsets[20:]], length)
            check(fd, range(PLAIN.stat().st_size - 200_000, 1 << 25, 20_000)[:30], length, True)
        os.close(fd)
        assert not has_part_open()


def write_there(path):
    with path.open("r+b") as file:
        os.pwrite(file.fileno(), b"there", COLUMN[21])


def cut_and_regrow(path):
    size = path.stat().st_size
    os.truncate(path, COLUMN[21])
    os.truncate(path, size)


def store_in_mapping(path):
    with path.open("r+b") as file:
        mapping = mmap.mmap(file.fileno(), 0)
    mapping[COLUMN[21]] ^= 0xFF
    return mapping


def change():
    for act, path in ((write_there, THERE), (store_in_mapping, HERE), (cut_and_regrow, THERE)):
        fd = open_uncached()
        check(fd, COLUMN, 4096)
        os.close(fd)
        subprocess.run(["spillway", "layout", "build", HERE], check=True, capture_output=True)
        while True:  # the brick learns of the last writer's close a moment later
            fd = open_uncached()
            check(fd, COLUMN[:20], 4096)
            if has_part_open():
                break
            os.close(fd)
        kept = act(path), act(PLAIN)
        check(fd, COLUMN[20:], 4096)
        os.close(fd)
        del kept


if sys.argv[1] == "read":
    read(int(sys.argv[2]), sys.argv[3] == "replay")
else:
    change()
