"""The volume as a cache of the PFS."""

import os
import shutil
import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from .figure import Figure, against, interleave
from .lab import (
    MIB,
    backing_directories,
    break_in_devices,
    bytes_read_from,
    drop_caches,
    fio,
    place,
    run,
)
from .speed import timed

INPUT_MIB = 256
LARGE_MIB = 1024
READERS = 8
FILES = 1_000_000
DIRECTORIES = 1000


def write(path: Path, mebibytes: int) -> None:
    block = os.urandom(MIB)
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        for _ in range(mebibytes):
            file.write(block)
        os.fsync(file.fileno())


def read(path: Path) -> float:
    """MiB/s, with nothing in the page caches of clients, bricks or PFS."""
    drop_caches(*backing_directories(path.parent.name))
    options = ("--rw=read", "--bs=1M", "--readonly")
    return float(fio("--name=read", f"--filename={path}", *options)["read"]["bw_bytes"]) / MIB


def reads(rounds: int) -> Iterator[Figure]:
    source, dirty = place("MOUNT") / "input/data", place("MOUNT") / "output/data"
    write(source, INPUT_MIB)
    run("spillway", "drain")
    write(dirty, INPUT_MIB)

    def second_read() -> float:
        run("spillway", "evict", source)
        read(source)
        return read(source)

    def fetched() -> float:
        """Half of the readers use each client, and all go around its cache."""
        run("spillway", "evict", source)
        drop_caches(*backing_directories("input"))
        before = bytes_read_from(place("PFS"))
        paths = [source, place("MOUNT2") / "input/data"] * (READERS // 2)
        options = ("of=/dev/null", "bs=1M", "iflag=direct", "status=none")
        readers = [subprocess.Popen(("dd", f"if={path}", *options)) for path in paths]
        if {reader.wait() for reader in readers} != {0}:
            raise OSError("a reader failed")
        return (bytes_read_from(place("PFS")) - before) / (INPUT_MIB * MIB)

    contenders: dict[str, Callable[[], float]] = {
        "second read": second_read,
        "dirty": partial(read, dirty),
    }
    samples = interleave(rounds, contenders)
    yield against("second read, over a dirty file's", samples, "dirty", 0.9, "MiB/s")
    yield Figure(
        f"fetched by {READERS} readers, over the size",
        [fetched() for _ in range(rounds)],
        None,
        1.05,
    )


def latency(rounds: int) -> Iterator[Figure]:
    break_in_devices()
    path, plain = place("MOUNT") / "work/data", place("PFS").with_name("pfs-device") / "plain"

    def rate_of(verb: str) -> float:
        return LARGE_MIB / timed(partial(run, "spillway", verb, path))

    def demote() -> float:
        shutil.rmtree(path.parent, ignore_errors=True)
        run("spillway", "drain")
        write(path, LARGE_MIB)
        return rate_of("drain")

    def evicted(action: Callable[[], float]) -> float:
        run("spillway", "evict", path)
        drop_caches(*backing_directories("work"))
        return action()

    def queued(direction: str) -> float:
        options = ("--ioengine=libaio", "--iodepth=32", "--direct=1", "--bs=1M", "--end_fsync=1")
        job = fio(
            "--name=f", f"--filename={plain}", f"--size={LARGE_MIB}M", f"--rw={direction}", *options
        )
        return float(job[direction]["bw_bytes"]) / MIB

    cases: tuple[tuple[str, Callable[[], float], str], ...] = (
        ("demotion", demote, "write"),
        ("recall", partial(evicted, partial(rate_of, "recall")), "read"),
        ("read through the mount", partial(evicted, partial(read, path)), "read"),
    )
    for name, ours, direction in cases:
        reference: Callable[[], float] = partial(queued, direction)
        samples = interleave(rounds, {"spillway": ours, "fio": reference})
        yield against(f"{name}, over fio at depth 32", samples, "fio", 0.8, "MiB/s")


def imports(rounds: int) -> Iterator[Figure]:
    """The time from the end of `enable`, with a million files on the PFS that were never seen."""
    run("spillway", "disable")
    for number in range(DIRECTORIES):
        directory = place("PFS") / f"site/{number // 32}/{number}"
        directory.mkdir(parents=True)
        for name in range(FILES // DIRECTORIES):
            os.mknod(directory / str(name))
        (directory / "0").write_text("data")

    enabling = timed(partial(run, "spillway", "enable", "--pfs", place("PFS")))
    run("lab", "remount")
    paths = [place("MOUNT") / f"site/{number}/{number * 32}" for number in range(min(rounds, 31))]
    yield Figure("enable, in seconds", [enabling])
    yield Figure(
        "first read, in seconds", [timed((path / "0").read_text) for path in paths], None, 1
    )
    yield Figure(
        "first listing, in files a second",
        [FILES / DIRECTORIES / timed(partial(os.listdir, path)) for path in paths],
    )


BENCHMARKS = (reads, latency, imports)
