"""The benchmarks' bodies. Each runs in its lab, if any, and prints its figures as JSON."""

import contextlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path

from . import (
    cache,
    copier,
    idle,
    layouts,
    losses,
    parallel,
    recovery,
    resilience,
    speed,
    staging,
    stripes,
)
from .checkpoints import Workload
from .collisions import collisions
from .figure import Figure, Samples, interleave, paired
from .flood import flood
from .lab import (
    MIB,
    backing_directories,
    bricks,
    bytes_read_from,
    drop_caches,
    fio,
    place,
    run,
    status,
)
from .loads import loads
from .offline import encoding, placement, simulated
from .peers import peers
from .scaling import scaling, servers, thousand_servers
from .small_files import rank_files

STREAMS = 2
STREAM_BYTES = 128 * MIB
SMALL_FILES = 1500


def stream(directory: Path, direction: str) -> float:
    directory.mkdir(exist_ok=True)
    job = fio(
        "--name=stream",
        f"--directory={directory}",
        f"--numjobs={STREAMS}",
        f"--size={STREAM_BYTES}",
        f"--rw={direction}",
        "--bs=1M",
        "--fallocate=none",
        "--create_on_open=1",
        "--end_fsync=1",
    )
    return float(job[direction]["bw_bytes"]) / MIB


def cold_read(directory: Path) -> float:
    drop_caches(*backing_directories(directory.name))
    return stream(directory, "read")


def create_small_files(directory: Path) -> float:
    directory.mkdir()
    data = os.urandom(4096)
    start = time.perf_counter()
    for number in range(SMALL_FILES):
        (directory / str(number)).write_bytes(data)
    return SMALL_FILES / (time.perf_counter() - start)


def against_slowest(name: str, samples: Samples, low: float, unit: str = "MiB/s") -> Figure:
    """Each round's Spillway figure over the same round's of the slowest other contender."""
    others = [values for contender, values in samples.items() if contender != "spillway"]
    slowest = min(others, key=statistics.median)
    return Figure(name, paired(samples["spillway"], slowest), low, unit=unit, samples=samples)


def on_both_volumes(rounds: int, action: Callable[[Path], float], *, keep: bool = False) -> Samples:
    def once(mount: str) -> float:
        directory = place(mount) / "work"
        result = action(directory)
        if not keep:
            shutil.rmtree(directory)
        run("spillway", "drain")  # so that no demotion runs into the other volume's turn
        return result

    return interleave(
        rounds, {"spillway": lambda: once("MOUNT"), "stock": lambda: once("STOCK_MOUNT")}
    )


def overhead(rounds: int) -> Iterator[Figure]:
    def write(directory: Path) -> float:
        return stream(directory, "write")

    yield against_slowest("sequential write", on_both_volumes(rounds, write), 0.95)
    creates = on_both_volumes(rounds, create_small_files)
    yield against_slowest("4 KiB file create", creates, 0.9, "files/s")
    on_both_volumes(0, write, keep=True)
    yield against_slowest("sequential read", on_both_volumes(rounds, cold_read, keep=True), 0.95)


def evicted(rounds: int) -> Iterator[Figure]:
    directories = {
        "spillway": place("MOUNT") / "work",
        "stock": place("STOCK_MOUNT") / "work",
        "pfs": place("PFS") / "work",
    }
    on_both_volumes(0, lambda directory: stream(directory, "write"), keep=True)

    def first_read(directory: Path) -> float:
        run("spillway", "evict", directories["spillway"])
        return cold_read(directory)

    readers = {name: partial(first_read, directory) for name, directory in directories.items()}
    yield against_slowest("read of evicted files", interleave(rounds, readers), 0.9)


def demotion_rate(rate: int) -> float:
    """From the command's start to its end, by the brick device's count of bytes read."""
    brick = bricks()[0]
    directory = place("MOUNT") / "work"
    directory.mkdir()
    fio(
        "--name=f",
        f"--directory={directory}",
        f"--size={rate * 2}M",
        "--numjobs=3",
        "--rw=write",
        "--bs=1M",
        "--end_fsync=1",
    )
    before, start = bytes_read_from(brick), time.perf_counter()
    subprocess.run(["spillway", "drain", "--json"], check=True, stdout=subprocess.DEVNULL)
    measured = (bytes_read_from(brick) - before) / MIB / (time.perf_counter() - start)
    shutil.rmtree(directory)
    return measured


def throttle(rounds: int) -> Iterator[Figure]:
    for rate in (10, 40, 120):
        run("spillway", "throttle", f"{rate}M")
        rates = [demotion_rate(rate) for _ in range(rounds)]
        ratios = [value / rate for value in rates]
        yield Figure(f"demotion at {rate} MiB/s", ratios, 0.9, 1.1, samples={"measured": rates})


def capacity(_rounds: int) -> Iterator[Figure]:
    """Any error or wrong byte ends the benchmark. Stock Gluster writes what it can."""
    capacity_bytes = status()["capacity_bytes"]
    size = -(-int(2.1 * capacity_bytes) // (32 * MIB)) * MIB
    workload = Workload(jobs=4, versions=8, checkpoint_bytes=size, compute_seconds=0)
    workload.write(place("MOUNT"))
    run("spillway", "drain", "--json")
    run("lab", "remount")
    workload.verify(place("MOUNT"))
    workload.verify(place("PFS"))

    # Last, because a stock brick that fills up may fail its health check and stop.
    with contextlib.suppress(OSError):
        workload.write(place("STOCK_MOUNT"))
    stock_files = place("MOUNT").parent.glob("stock-brick*/data/job*/*")
    written = {
        "spillway": [workload.total_bytes / MIB],
        "stock": [sum(path.stat().st_size for path in stock_files) / MIB],
    }
    ratio = written["spillway"][0] * MIB / capacity_bytes
    yield Figure("written and verified, over capacity", [ratio], 2.1, unit="MiB", samples=written)


if __name__ == "__main__":
    bodies = {
        body.__name__: body
        for body in (overhead, throttle, capacity, evicted, collisions, loads, placement, simulated)
    }
    bodies |= {f"copier-{body.__name__}": body for body in copier.BENCHMARKS}
    bodies |= {f"input-{body.__name__}": body for body in recovery.BENCHMARKS}
    bodies |= {
        f"coded-{body.__name__}": body
        for body in (*resilience.BENCHMARKS, *losses.BENCHMARKS, encoding)
    }
    bodies |= {f"cache-{body.__name__}": body for body in cache.BENCHMARKS}
    bodies |= {f"staging-{body.__name__}": body for body in staging.BENCHMARKS}
    bodies |= {f"stripes-{body.__name__.replace('_', '-')}": body for body in stripes.BENCHMARKS}
    bodies |= {f"layout-{body.__name__}": body for body in layouts.BENCHMARKS}
    bodies |= {
        body.__name__: body
        for body in (
            *idle.BENCHMARKS,
            *speed.BENCHMARKS,
            *parallel.BENCHMARKS,
            peers,
            scaling,
        )
    }
    bodies["rank-files"] = rank_files
    bodies |= {"servers": servers, "thousand-servers": thousand_servers, "flood": flood}
    json.dump([asdict(figure) for figure in bodies[sys.argv[1]](int(sys.argv[2]))], sys.stdout)
