"""Bursts of twice the SSD's capacity, beside the nearest tools that a user could install instead.

Each peer has the stock twin's device as its SSD, and a directory on the same PFS device.
"""

import contextlib
import os
import shutil
import statistics
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from .figure import Figure, interleave, paired
from .lab import MIB, place, run, status, wait_until

JOBS = 8
SPREAD_SECONDS = 4  # over which the jobs of a burst begin
BLOCK = os.urandom(MIB)

finished: list[Path] = []
Store = contextlib.AbstractContextManager[Path]


@contextlib.contextmanager
def fresh(*directories: Path) -> Iterator[None]:
    for directory in directories:
        directory.mkdir()
    yield
    for directory in directories:
        shutil.rmtree(directory)


def devices() -> tuple[Path, Path, Path]:
    lab = place("MOUNT").parent
    return lab / "stock-brick0/peer", lab / "pfs-device/peer", lab / "peer"


@contextlib.contextmanager
def mounted(point: Path, *command: str | Path) -> Iterator[None]:
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        wait_until(point.is_mount)
        try:
            yield
        finally:
            run("umount", "--lazy", point)
            process.terminate()


@contextlib.contextmanager
def spillway() -> Iterator[Path]:
    """Directories at the top, because all below one would count as a single job."""
    yield place("MOUNT")
    for directory in place("MOUNT").glob("job*"):
        shutil.rmtree(directory)
    run("spillway", "drain")


@contextlib.contextmanager
def pfs() -> Iterator[Path]:
    with fresh(devices()[1]):
        yield devices()[1]


@contextlib.contextmanager
def rclone() -> Iterator[Path]:
    ssd, slow, point = devices()
    options = (
        *("--config=", "--vfs-cache-mode=full", f"--cache-dir={ssd}", "--vfs-write-back=1ms"),
        *("--vfs-cache-poll-interval=100ms", "--vfs-cache-max-size=1M", "--ignore-checksum"),
    )
    with fresh(ssd, slow, point), mounted(point, "rclone", "mount", slow, point, *options):
        yield point


def move_finished(ssd: Path, slow: Path, stop: threading.Event) -> None:
    """The best that a mover could do: it knows at once when a file is complete."""
    while not stop.wait(0.02):
        if finished and (ssd / (name := finished.pop(0))).exists():
            options = ("--archive", "--relative", "--fsync", "--remove-source-files")
            run("rsync", *options, f"{ssd}/./{name}", slow)


@contextlib.contextmanager
def mergerfs() -> Iterator[Path]:
    ssd, slow, point = devices()
    options = "category.create=ff,minfreespace=64M,moveonenospc=true,cache.files=off"
    stop = threading.Event()
    mover = threading.Thread(target=move_finished, args=(ssd, slow, stop))
    with (
        fresh(ssd, slow, point),
        mounted(point, "mergerfs", "-f", "-o", options, f"{ssd}:{slow}", point),
    ):
        mover.start()
        yield point
        stop.set()
        mover.join()


def burst(store: Callable[[], Store], mebibytes: int) -> tuple[float, int]:
    """The mean seconds of a checkpoint, and how many times one failed and was written again."""

    def write(directory: Path, job: int) -> tuple[float, int]:
        time.sleep(SPREAD_SECONDS * job / JOBS)
        start, failures, path = time.perf_counter(), 0, directory / f"job{job}/checkpoint"
        path.parent.mkdir()
        while True:
            try:
                with path.open("wb", buffering=0) as file:
                    for _ in range(mebibytes):
                        if file.write(BLOCK) != len(BLOCK):
                            raise OSError("a short write")
                    os.fsync(file.fileno())
                break
            except OSError:
                failures += 1
                if failures == 100:
                    raise
                with contextlib.suppress(OSError):
                    path.unlink()
                time.sleep(0.5 + job / 2)
        seconds = time.perf_counter() - start
        finished.append(path.relative_to(directory))
        return seconds, failures

    finished.clear()
    with store() as directory, ThreadPoolExecutor(JOBS) as pool:
        seconds, failures = zip(*pool.map(partial(write, directory), range(JOBS)), strict=True)
    return statistics.mean(seconds), sum(failures)


def peers(rounds: int) -> Iterator[Figure]:
    run("spillway", "calibrate", "--json")
    mebibytes = 2 * status()["capacity_bytes"] // JOBS // MIB
    stores = (spillway, rclone, mergerfs, pfs)
    results = interleave(rounds, {s.__name__: partial(burst, s, mebibytes) for s in stores})
    samples = {name: [seconds for seconds, _ in rows] for name, rows in results.items()}
    for name in list(samples)[1:]:
        yield Figure(
            f"over {name}",
            paired(samples["spillway"], samples[name]),
            high=1,
            unit="s",
            samples=samples,
            note=f"failed checkpoints: {sum(count for _, count in results[name])},"
            f" and {sum(count for _, count in results['spillway'])} on Spillway",
        )
