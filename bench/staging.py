"""The staging service, beside memcpy, files on the PFS, its own server path, and ADIOS2."""

import multiprocessing
import os
import random
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import spillway_staging

from .figure import Figure, Samples, paired
from .lab import BUILD, MIB, place, run

SIZES = (1, 4, 16, 64, 256, 1024)  # MiB
WARM_UP = 4
Array = npt.NDArray[np.uint8]


def steps_for(mebibytes: int, rounds: int) -> int:
    return rounds * max(1, 64 // mebibytes)


def time_puts(size: int, steps: int) -> dict[str, list[list[float]]]:
    """The columns of seconds, for each kind of line that the program prints."""
    rows = defaultdict(list)
    for line in run(BUILD / "exchange", str(size * MIB), str(steps)).splitlines():
        kind, *seconds = line.split()
        rows[kind].append([float(field) for field in seconds])
    return {kind: [list(c) for c in zip(*each, strict=True)] for kind, each in rows.items()}


def rates(size: int, **seconds: list[float]) -> Samples:
    return {name: [size / each for each in values] for name, values in seconds.items()}


def memory(rounds: int) -> Iterator[Figure]:
    for size in SIZES:
        columns = time_puts(size, 4 * steps_for(size, rounds))
        copies, puts, views, gets = columns["warm"]
        yield Figure(
            f"put of {size} MiB, over memcpy",
            paired(copies, puts),
            0.85,
            samples=rates(size, put=puts, memcpy=copies, get=gets),
            plot="A put beside memcpy",
        )
        yield Figure(
            "memcpy and a bare round trip, over memcpy",
            [copy / (copy + trip) for copy, trip in zip(*columns["echo"], strict=True)],
        )
        copies, puts = columns["new"]
        yield Figure(
            f"put of {size} MiB with no retention, over memcpy",
            paired(copies, puts),
            0.85,
            samples=rates(size, put=puts, memcpy=copies),
            note=f"{sum(copies) / sum(puts):.2f} in all",
        )
        (pages,) = columns["pages"]
        yield Figure(
            "the kernel's supply of new pages, over memcpy",
            [statistics.mean(copies) / statistics.mean(pages)],
        )
        views = [seconds * 1000 for seconds in views]
        yield Figure(
            f"view of {size} MiB, over 1 ms", views, high=1, unit="ms", samples={"view": views}
        )


class OnNode:
    """One way to exchange an array. The writing and the reading process have one each."""

    durable = False

    def __init__(self, place_: Path, writes: bool) -> None:
        self.name = place_.name
        self.staging = spillway_staging.attach("writer" if writes else "reader")
        if writes:
            self.staging.retain(self.name, 1 if self.durable else 2)

    def write(self, step: int, array: Array) -> None:
        self.staging.put(self.name, step, array, durable=self.durable)

    def read(self, step: int, array: Array) -> Array:
        return self.staging.get(self.name, step, np.s_[0 : array.size], out=array)

    def close(self) -> None:
        self.staging.delete(self.name)


class Viewed(OnNode):
    def read(self, step: int, array: Array) -> Array:
        return self.staging.view(self.name, step, np.s_[0 : array.size], dtype=np.uint8)


class BetweenNodes(OnNode):
    def __init__(self, place_: Path, writes: bool) -> None:
        if not writes:
            os.environ["SPILLWAY_STAGING_SOCKET"] = os.environ["SPILLWAY_STAGING_SOCKET2"]
        super().__init__(place_, writes)


class ThroughVolume(BetweenNodes):
    durable = True


class PfsFiles:
    """The reader finds none of it cached, as on another node."""

    def __init__(self, place_: Path, writes: bool) -> None:
        self.path = place("PFS") / place_.name

    def write(self, _step: int, array: Array) -> None:
        with self.path.open("r+b" if self.path.exists() else "wb", buffering=0) as file:
            file.write(array.data)
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def read(self, _step: int, array: Array) -> Array:
        with self.path.open("rb") as file:
            file.readinto(array.data)
        return array

    def close(self) -> None:
        self.path.unlink(missing_ok=True)


class Sst:
    """With its defaults, and the sockets that its makers' build has."""

    def __init__(self, place_: Path, writes: bool) -> None:
        import adios2  # only this benchmark installs it

        self.stream = adios2.Stream(
            self.make_io(adios2), str(place_ / "sst"), "w" if writes else "r"
        )

    def make_io(self, adios2: Any) -> Any:  # noqa: ANN401 - it has no types
        self.adios = adios2.Adios()
        io = self.adios.declare_io("exchange")
        io.set_engine("SST")
        return io

    def write(self, _step: int, array: Array) -> None:
        self.stream.begin_step()
        self.stream.write("array", array, [array.size], [0], [array.size])
        self.stream.end_step()

    def read(self, _step: int, array: Array) -> Array:
        self.stream.begin_step()
        self.stream.read_in_buffer("array", array)
        self.stream.end_step()
        return array

    def close(self) -> None:
        self.stream.close()


Way = OnNode | PfsFiles | Sst
WAYS: dict[str, Callable[[Path, bool], Way]] = {
    "on node": OnNode,
    "with a view": Viewed,
    "PFS files": PfsFiles,
    "between nodes": BetweenNodes,
    "server path": ThroughVolume,
    "SST": Sst,
}


def take_part(way: str, directory: Path, writes: bool, size: int, orders: Connection) -> None:
    channel, array = WAYS[way](directory, writes), np.ones(size, np.uint8)
    while (step := orders.recv()) is not None:
        array[-1] = step % 200 if writes else 255
        start = time.perf_counter()
        if writes:
            channel.write(step, array)
        elif channel.read(step, array)[-1] != step % 200:
            raise AssertionError(f"{way} gave another step's data")
        orders.send(time.perf_counter() - start)
    channel.close()


def time_exchange(way: str, mebibytes: int, steps: int) -> Samples:
    """In lock step: the read begins when the write has returned."""
    samples: Samples = {"write": [], "read": []}
    with tempfile.TemporaryDirectory() as directory:
        pipes = {side: multiprocessing.Pipe() for side in samples}
        processes = [
            multiprocessing.Process(
                target=take_part,
                args=(way, Path(directory), side == "write", mebibytes * MIB, theirs),
                daemon=True,
            )
            for side, (_, theirs) in pipes.items()
        ]
        for process in processes:
            process.start()
        for step in range(WARM_UP + steps):
            for side, (ours, _) in pipes.items():
                ours.send(step)
                if not ours.poll(120):
                    raise TimeoutError(f"the {side} of {way} does not end")
                samples[side].append(1000 * ours.recv())
        for ours, _ in pipes.values():
            ours.send(None)
        for process in processes:
            process.join()
    return {side: times[WARM_UP:] for side, times in samples.items()}


def spread(times: list[float]) -> str:
    return f"{statistics.median(times):.3g} ± {statistics.pstdev(times):.2g}"


def exchange(rounds: int) -> Iterator[Figure]:
    for size in (1, 32, 1024):
        times = {way: time_exchange(way, size, steps_for(size * 4, rounds)) for way in WAYS}
        totals = {
            way: [a + b for a, b in zip(*sides.values(), strict=True)]
            for way, sides in times.items()
        }
        note = "\n".join(
            f"{way}: write {spread(sides['write'])}, read {spread(sides['read'])} ms"
            for way, sides in times.items()
        )
        yield Figure(
            f"{size} MiB, on node over SST",
            paired(totals["on node"], totals["SST"]),
            high=1,
            unit="ms",
            samples=totals,
            plot="Exchange time",
            note=note,
        )
        yield Figure(
            f"{size} MiB, between nodes over SST",
            paired(totals["between nodes"], totals["SST"]),
            high=1 if size == SIZES[-1] else None,
            unit="ms",
            samples={way: totals[way] for way in ("between nodes", "SST")},
        )
        for way in ("PFS files", "server path"):
            for ours, side in (("on node", "write"), ("on node", "read"), ("with a view", "read")):
                samples = {name: times[name][side] for name in (ours, way)}
                yield Figure(
                    f"{size} MiB {side}, {ours}, over {way}",
                    paired(*samples.values()),
                    unit="ms",
                    samples=samples,
                )


def time_lookups(
    staging: spillway_staging.Staging, name: str, tiles: tuple[int, int], side: int, rounds: int
) -> list[float]:
    """Microseconds to learn that side x side tiles are there, with no data moved."""
    chance, medians = random.Random(side), []
    for _ in range(rounds):
        times = []
        for _ in range(200):
            row, column = (8 * chance.randrange(count - side + 1) for count in tiles)
            box = np.s_[row : row + 8 * side, column : column + 8 * side]
            start = time.perf_counter()
            next(staging.subscribe(name, box, timeout=0))
            times.append(time.perf_counter() - start)
        medians.append(1e6 * statistics.median(times))
    return medians


def lookup(rounds: int) -> Iterator[Figure]:
    near = spillway_staging.attach("near")
    os.environ["SPILLWAY_STAGING_SOCKET"] = os.environ["SPILLWAY_STAGING_SOCKET2"]
    nodes = {"its own node": near, "another node": spillway_staging.attach("far")}
    grids = {"100,000 objects": (250, 400), "1,000 objects": (25, 40)}
    for name, tiles in grids.items():
        for row, column in np.ndindex(tiles):
            near.put(name, 0, np.ones((8, 8)), (8 * row, 8 * column))
        near.entries(name)
    for node, staging in nodes.items():
        for side in (1, 4, 16):
            samples = {
                name: time_lookups(staging, name, tiles, side, rounds)
                for name, tiles in grids.items()
            }
            yield Figure(
                f"{side * side} pieces, from {node}",
                paired(*samples.values()),
                high=2,
                unit="µs",
                samples=samples,
            )
    for name in grids:
        near.delete(name)


BENCHMARKS = (memory, exchange, lookup)
