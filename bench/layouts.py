"""Partial replicas: the paper's decompositions of one HDF5 file, through three interfaces."""

import json
import math
import multiprocessing
import os
import shutil
import statistics
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from .figure import Figure, interleave, paired
from .lab import (
    BUILD,
    MIB,
    backing_directories,
    drop_caches,
    fio,
    fio_jobs,
    place,
    preloading,
    run,
    status,
)

SHAPE = (16, 32, 256, 256)  # time, x, y and z, of 32-byte elements
STRIDES = tuple(32 * math.prod(SHAPE[d + 1 :]) for d in range(4))
READERS = range(4)

Box = tuple[tuple[int, ...], tuple[int, ...]]  # its corner and its extent
Outcome = tuple[float, list[str]]  # the slowest reader's seconds, and checksums
Reader = Callable[..., Outcome]

CASES: dict[str, list[Box]] = {
    "row": [((i, 0, 0, 0), (1, 4, 256, 256)) for i in READERS],
    "column": [((0, 0, 64 * i, 0), (4, 32, 4, 256)) for i in READERS],
    "cube": [((4, 0, 64 * i, 64 * i), (1, 32, 32, 32)) for i in READERS],
    "time": [((0, 8 * i, 64 * i, 0), (16, 4, 4, 256)) for i in READERS],
}
# 16 MiB for each reader, so that opening the files is a small part of the time.
LARGE_CASES: dict[str, list[Box]] = {
    "column": [((0, 0, 64 * i, 0), (16, 32, 4, 256)) for i in READERS],
    "cube": [((4 * i, 0, 0, 0), (1, 32, 256, 64)) for i in READERS],
    "time": [((0, 8 * i, 64 * i, 0), (16, 8, 16, 256)) for i in READERS],
}


def write_array(path: Path) -> int:
    """Returns where the array begins in the file."""
    import h5py

    random = np.random.default_rng(1)
    with h5py.File(path, "w") as file:
        array = file.create_dataset("field", SHAPE, np.dtype((np.float64, 4)))
        for step in range(SHAPE[0]):
            array[step] = random.random((*SHAPE[1:], 4))
        return int(array.id.get_offset())


def strided_job(origin: int, box: Box) -> list[str]:
    """A box that has at most two strides: holes within a zone, and zones."""
    corner, extent = box
    block, levels = STRIDES[3], list[tuple[int, int]]()
    for count, stride in zip(extent[::-1], STRIDES[::-1], strict=True):
        if not levels and stride == block:
            block *= count
        elif levels and stride == math.prod(levels[-1]):
            levels[-1] = (levels[-1][0] * count, levels[-1][1])
        elif count > 1:
            levels.append((count, stride))
    start = origin + sum(math.prod(pair) for pair in zip(corner, STRIDES, strict=True))
    job = ["--name=box", f"--offset={start}", f"--io_size={32 * math.prod(extent)}"]
    if not levels:
        return [*job, "--rw=read", "--bs=1M"]
    count, hole = (levels[0][0], levels[0][1] - block) if len(levels) > 1 else (1, 0)
    return [
        *job,
        f"--rw=read:{hole}" if hole else "--rw=read",
        f"--bs={block}",
        "--zonemode=strided",
        f"--zonesize={count * block}",
        f"--zonerange={levels[-1][1]}",
    ]


def with_fio(path: Path, origin: int, boxes: list[Box], preload: bool = False) -> Outcome:
    jobs = fio_jobs(
        f"--filename={path}",
        "--readonly",
        *(word for box in boxes for word in strided_job(origin, box)),
        preload=preload,
    )
    seconds = max(job["read"]["lat_ns"]["mean"] * job["read"]["total_ios"] for job in jobs) / 1e9
    return seconds, [str(job["read"]["io_bytes"]) for job in jobs]


def with_mpi(path: Path, origin: int, boxes: list[Box]) -> Outcome:
    ours = place("MOUNT") in path.parents
    preload = ["-genv", "LD_PRELOAD", os.environ["SPILLWAY_MPIIO"]] if ours else []
    lists = [",".join(map(str, part)) for part in (SHAPE, *(half for box in boxes for half in box))]
    output = run(
        "mpiexec.mpich",
        *preload,
        "-n",
        str(len(boxes)),
        BUILD / "hyperslabs",
        path,
        str(origin),
        *lists,
    )
    rows = [line.split() for line in output.splitlines()]
    return max(float(row[0]) for row in rows), sorted(row[1] for row in rows)


def read_hyperslab(
    path: Path, together: Callable[[], object], box: Box, sieves: bool
) -> tuple[float, str]:
    import h5py

    access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    access.set_file_locking(False, False)
    if not sieves:
        access.set_sieve_buf_size(0)
    with h5py.File(h5py.h5f.open(bytes(path), h5py.h5f.ACC_RDONLY, access)) as file:
        array = file["field"]
        together()
        start = time.perf_counter()
        values = array[tuple(slice(at, at + count) for at, count in zip(*box, strict=True))]
        seconds = time.perf_counter() - start
        together()
    return seconds, str(zlib.crc32(values.tobytes()))


def with_h5py(path: Path, origin: int, boxes: list[Box], sieves: bool = True) -> Outcome:
    barrier = multiprocessing.Barrier(len(boxes))
    results: multiprocessing.SimpleQueue[tuple[float, str]] = multiprocessing.SimpleQueue()

    def read(box: Box) -> None:
        results.put(read_hyperslab(path, partial(barrier.wait, 300), box, sieves))

    readers = [multiprocessing.Process(target=read, args=(box,)) for box in boxes]
    for reader in readers:
        reader.start()
    for reader in readers:
        reader.join()
    if any(reader.exitcode for reader in readers):
        raise OSError("a reader failed")
    rows = [results.get() for _ in readers]
    return max(row[0] for row in rows), sorted(row[1] for row in rows)


INTERFACES: dict[str, Reader] = {"fio": with_fio, "MPI-IO": with_mpi, "h5py": with_h5py}


def on_disks() -> bool:
    return os.environ["LAB_BRICK_IOPS"] != "0"


def cold(read: Callable[[Path], Outcome], path: Path) -> Outcome:
    stored = (path.parent.name, ".spillway-layout", ".glusterfs/spillway/layouts")
    drop_caches(
        path.parent,
        place("MOUNT") / stored[1],
        *(found for name in stored for found in backing_directories(name)),
    )
    return read(path)


def compare(
    name: str, read: Callable[[Path], Outcome], ours: Path, stock: Path, rounds: int
) -> Figure:
    """The first run is traced. Each later one may teach it more, as it would in automatic mode."""
    run("spillway", "layout", "drop", ours)
    first = cold(read, ours)[0]
    advice = json.loads(run("spillway", "layout", "advise", "--json", ours))["readings"][0]
    run("spillway", "layout", "build", ours)
    layout = status()["layout"]
    outcomes = interleave(
        rounds, {"spillway": partial(cold, read, ours), "stock": partial(cold, read, stock)}, False
    )
    if len({tuple(sums) for runs in outcomes.values() for _, sums in runs}) > 1:
        raise OSError(f"{name}: the volumes gave different bytes")
    if layout["replica_bytes"] > layout["budget_bytes"]:
        raise OSError(f"{name}: the replicas exceed the budget")

    samples = {volume: [seconds for seconds, _ in runs] for volume, runs in outcomes.items()}
    note = f"first run {first:.3g} s; {layout['replica_bytes'] / MIB:.1f} MiB of replicas"
    if "predicted_before_seconds" in advice:
        after, before = (advice[f"predicted_{when}_seconds"] for when in ("after", "before"))
        note += f"; predicted {after:.3g} and {before:.3g} s"
    low = 0.97 if name.startswith("row") else 5 if on_disks() else None
    return Figure(
        name,
        paired(samples["stock"], samples["spillway"]),
        low,
        unit="s",
        samples=samples,
        note=note,
    )


def prepare() -> tuple[Path, Path, int]:
    ours, stock = (place(mount) / "work/array.h5" for mount in ("MOUNT", "STOCK_MOUNT"))
    run("spillway", "enable", "--layout-mode", "manual")
    run("spillway", "calibrate")
    ours.parent.mkdir()
    stock.parent.mkdir()
    origin = write_array(ours)
    shutil.copyfile(ours, stock)
    return ours, stock, origin


def reads(rounds: int) -> Iterator[Figure]:
    ours, stock, origin = prepare()
    for case, boxes in CASES.items():
        for interface, read in INTERFACES.items():
            action = partial(read, origin=origin, boxes=boxes)
            yield compare(
                f"{case}, {interface}",
                action,
                ours,
                stock,
                rounds * (5 if case == "row" else 1),
            )


def with_preloaded_h5py(path: Path, origin: int, boxes: list[Box], sieves: bool = True) -> Outcome:
    program = (
        "import json, pathlib, sys; from bench.layouts import with_h5py; "
        "print(json.dumps(with_h5py(pathlib.Path(sys.argv[1]), 0, *json.loads(sys.argv[2]))))"
    )
    line = (*preloading(True), sys.executable, "-B", "-c", program)
    seconds, sums = json.loads(run(*line, path, json.dumps([boxes, sieves])))
    return seconds, sums


def preloaded(rounds: int) -> Iterator[Figure]:
    """Each box against as many consecutive bytes, which the same program reads from the mount."""
    ours, stock, origin = prepare()
    for case, boxes in LARGE_CASES.items():
        planes = math.prod(boxes[0][1]) // math.prod(SHAPE[2:])
        rows: list[Box] = [((i, 0, 0, 0), (1, planes, *SHAPE[2:])) for i in READERS]
        for interface, plain, fast in (
            ("fio", with_fio, partial(with_fio, preload=True)),
            ("h5py", with_h5py, with_preloaded_h5py),
            ("h5py with no sieve", with_h5py, partial(with_preloaded_h5py, sieves=False)),
        ):
            strided = partial(cold, partial(fast, origin=origin, boxes=boxes), ours)
            run("spillway", "layout", "drop", ours)
            strided()
            run("spillway", "layout", "build", ours)
            note = f"{status()['layout']['replica_bytes'] / MIB:.0f} MiB of replicas"
            contenders = {
                "spillway": strided,
                "stock": partial(cold, partial(plain, origin=origin, boxes=boxes), stock),
                "sequential": partial(cold, partial(plain, origin=origin, boxes=rows), stock),
            }
            outcomes = interleave(rounds, contenders, False)
            if any(sums != outcomes["stock"][0][1] for _, sums in outcomes["spillway"]):
                raise OSError(f"{case}: the volumes gave different bytes")
            samples = {name: [seconds for seconds, _ in runs] for name, runs in outcomes.items()}
            rates = paired(samples["sequential"], samples["spillway"])
            yield Figure(f"{case}, {interface}", rates, 0.7, unit="s", samples=samples, note=note)


def tuned(rounds: int) -> Iterator[Figure]:
    """With the read-ahead that an admin would give a disk. It outlasts a lab, so it is undone."""
    devices = [brick.stat().st_dev for brick in place("MOUNT").parent.glob("*brick*/data")]
    knobs = [
        Path(f"/sys/dev/block/{os.major(d)}:{os.minor(d)}/queue/read_ahead_kb") for d in devices
    ]
    before = {knob: knob.read_text() for knob in knobs}
    try:
        for knob in knobs:
            knob.write_text("2048")
        yield from reads(rounds)
    finally:
        for knob, text in before.items():
            knob.write_text(text)


def tracing(rounds: int) -> Iterator[Figure]:
    """From the bricks' caches, where a read costs least. Random reads fill the trace fastest."""
    ours, stock, _ = prepare()

    def rate(path: Path, *options: str) -> float:
        job = fio("--name=reads", f"--filename={path}", "--readonly", "--randrepeat=0", *options)
        return float(job["read"]["bw_bytes"]) / MIB

    for name, *options in (
        ("random 4 KiB reads", "--rw=randread", "--bs=4k", "--io_size=16M"),
        ("sequential reads", "--rw=read", "--bs=1M", "--io_size=256M"),
    ):
        samples = interleave(
            rounds,
            {"spillway": partial(rate, ours, *options), "stock": partial(rate, stock, *options)},
        )
        yield Figure(name, paired(samples["spillway"], samples["stock"]), 0.97, samples=samples)


def lookup(rounds: int) -> Iterator[Figure]:
    rows = {
        count: [run(BUILD / "lookup", str(count)).split() for _ in range(rounds)]
        for count in (10, 100, 1000, 10_000)
    }
    for column, name in enumerate(("one reader", "ten readers", "any block at random")):
        samples = {
            f"{count:,}": [float(row[column]) for row in runs] for count, runs in rows.items()
        }
        ratios = [value / statistics.median(samples["10"]) for value in samples["10,000"]]
        yield Figure(name, ratios, high=1.5, unit="ns", samples=samples)


BENCHMARKS = (reads, preloaded, tuned, tracing, lookup)
