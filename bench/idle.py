"""What translators cost when they have nothing to do.

A shared machine's speed drifts by more than the targets allow, so the two volumes take turns of a
few milliseconds each.
"""

import mmap
import os
import random
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from .figure import Figure, against
from .lab import MIB, backing_directories, break_in_devices, drop_caches, place, run

FILE_BYTES = 64 * MIB
TURN_BYTES = 8 * MIB
PAGE_BYTES = 4096
TURNS = 50
SCATTERED_TURNS = 200
TURN_OPERATIONS = 20

# Each yields what it has just done, and how much of it. Time spent on SETTING_UP is not counted.
Turns = Iterator[tuple[str, int]]
SETTING_UP = ("", 0)


def stream(path: Path) -> Turns:
    block = bytearray(os.urandom(MIB))
    for kind, mode in (("write", "wb"), ("read", "rb")):
        drop_caches(*backing_directories(path.parent.name))
        with path.open(mode, buffering=0) as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            yield SETTING_UP
            for _ in range(FILE_BYTES // TURN_BYTES):
                if kind == "write":
                    moved = sum(os.write(file.fileno(), block) for _ in range(TURN_BYTES // MIB))
                    os.fsync(file.fileno())
                else:
                    moved = sum(os.readv(file.fileno(), [block]) for _ in range(TURN_BYTES // MIB))
                yield kind, moved // MIB


def scatter(path: Path) -> Turns:
    page = mmap.mmap(-1, PAGE_BYTES)
    offsets = random.Random(1)
    for kind, move in (("4 KiB write", os.pwritev), ("4 KiB read", os.preadv)):
        drop_caches(*backing_directories(path.parent.name))
        fd = os.open(path, os.O_RDWR | os.O_DIRECT)
        yield SETTING_UP
        for _ in range(SCATTERED_TURNS):
            for _ in range(TURN_OPERATIONS):
                move(fd, [page], offsets.randrange(0, FILE_BYTES, PAGE_BYTES))
            if move is os.pwritev:
                os.close(os.dup(fd))  # or write-behind would finish in the other volume's turn
            yield kind, TURN_OPERATIONS
        os.fsync(fd)
        os.close(fd)


def use_names(directory: Path) -> Turns:
    data = os.urandom(PAGE_BYTES)
    actions: dict[str, Callable[[Path], object]] = {
        "create": lambda path: path.write_bytes(data),
        "stat": Path.stat,
        "unlink": Path.unlink,
    }
    for kind, action in actions.items():
        if kind == "stat":
            time.sleep(0.6)  # with the other volume's, for the clients' caches to lapse
        yield SETTING_UP
        for turn in range(TURNS):
            for number in range(TURN_OPERATIONS):
                action(directory / f"{turn}.{number}")
            yield kind, TURN_OPERATIONS


def use_files(directory: Path) -> Turns:
    directory.mkdir()
    yield from stream(directory / "large")
    yield from scatter(directory / "large")
    yield from use_names(directory)
    (directory / "large").unlink()
    directory.rmdir()
    yield SETTING_UP


def take_turns(mounts: dict[str, Path]) -> dict[str, dict[str, float]]:
    """For each kind of work, each volume's rate."""
    work = {name: use_files(mount / "work") for name, mount in mounts.items()}
    seconds: dict[tuple[str, str], float] = {}
    amounts: Counter[tuple[str, str]] = Counter()
    names = list(work)
    while True:
        random.shuffle(names)
        for name in names:
            start = time.perf_counter()
            if not (turn := next(work[name], None)):
                return {
                    kind: {name: amounts[kind, name] / seconds[kind, name] for name in mounts}
                    for kind, _ in seconds
                    if kind
                }
            key = turn[0], name
            seconds[key] = seconds.get(key, 0) + time.perf_counter() - start
            amounts[key] += turn[1]


def idle(rounds: int) -> Iterator[Figure]:
    if "resilience" in os.environ["LAB_FEATURES"]:
        run("spillway", "enable", "--resilience", "--code", "never")
    break_in_devices()
    mounts = {"spillway": place("MOUNT"), "stock": place("STOCK_MOUNT")}
    results = [take_turns(mounts) for _ in range(rounds + 1)][1:]
    for kind in results[0]:
        samples = {name: [result[kind][name] for result in results] for name in mounts}
        low = 0.97 if kind.endswith(("read", "write")) else 0.95
        unit = "MiB/s" if kind in ("read", "write") else "a second"
        yield against(kind, samples, "stock", low, unit)


BENCHMARKS = (idle,)
