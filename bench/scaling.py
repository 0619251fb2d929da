"""What a file costs in processor time, with more bricks and more jobs.

Gluster's own cost grows too, as every directory is on every brick. The stock twin shows how much.
"""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, cycle
from pathlib import Path

from .figure import Figure, against, interleave, paired
from .lab import (
    BRICK,
    BUILD,
    DAEMONS,
    bricks,
    path_on_brick,
    place,
    processor_seconds,
    run,
    status,
    wait_until,
)

FILES = 400
DATA = os.urandom(256 << 10)
REST_SECONDS = 3
LINGER_SECONDS = 11  # until finished consistency points are no longer reported
PACED_SECONDS = 5
FILES_PER_BRICK_SECOND = 2
SIMULATED_SECONDS = 3


def counters() -> dict[str, float]:
    has_twin = "SPILLWAY_STOCK_MOUNT" in os.environ
    redis = dict(line.partition(":")[::2] for line in run("redis-cli", "info", "stats").split())
    return {
        "seconds": time.monotonic(),
        "bricks": processor_seconds(f"{BRICK} .*volfile-id {os.environ['SPILLWAY_VOLUME']}"),
        "stock": processor_seconds(f"{BRICK} .*volfile-id stock") if has_twin else 0,
        "daemons": processor_seconds(DAEMONS),
        "commands": int(redis["total_commands_processed"]),
        "bytes": int(redis["total_net_input_bytes"]) + int(redis["total_net_output_bytes"]),
    }


def used_by(action: Callable[[], object]) -> dict[str, float]:
    before = counters()
    action()
    return {name: value - before[name] for name, value in counters().items()}


def write_files(mount: str, jobs: int) -> dict[str, float]:
    """The files are shared among the jobs. On Spillway they are demoted too."""
    directories = [place(mount) / f"job{number}" for number in range(jobs)]

    def write() -> None:
        for number in range(FILES):
            (directories[number % jobs] / f"step{number // jobs}").write_bytes(DATA)
        if mount == "MOUNT":
            wait_until(lambda: status()["clean_files"] == FILES)

    for directory in directories:
        directory.mkdir()
    run("spillway", "drain")
    time.sleep(1)  # for the client's caches to lapse, however many directories there are
    used = used_by(write)
    for directory in directories:
        shutil.rmtree(directory)
    run("spillway", "drain")
    return used


def redis_load(name: str, rounds: list[dict[str, float]]) -> str:
    brick_seconds = len(bricks()) * sum(used["seconds"] for used in rounds)
    commands, sent = (
        sum(used[key] for used in rounds) / brick_seconds for key in ("commands", "bytes")
    )
    return f"Redis {name}: {commands:.0f} commands and {sent / 1024:.0f} KiB a second and brick"


def scaling(rounds: int) -> Iterator[Figure]:
    resting = used_by(partial(time.sleep, REST_SECONDS))
    for jobs in (4, FILES):
        ours, stock = interleave(
            rounds, {mount: partial(write_files, mount, jobs) for mount in ("MOUNT", "STOCK_MOUNT")}
        ).values()
        seconds = {
            "spillway": [used["bricks"] + used["daemons"] for used in ours],
            "of which daemons and Redis": [used["daemons"] for used in ours],
            "stock": [used["stock"] for used in stock],
        }
        samples = {name: [1000 * s / FILES for s in values] for name, values in seconds.items()}
        figure = against(f"{jobs} jobs", samples, "stock", None, "ms a file")
        figure.note = f"{redis_load('at work', ours)}\n{redis_load('at rest', [resting])}"
        yield figure


def write_paced(jobs: list[Iterator[Path]]) -> None:
    """The load grows with the bricks: one job for each, which writes a few files a second."""
    start = time.monotonic()
    for turn in range(PACED_SECONDS * FILES_PER_BRICK_SECOND):
        for paths in jobs:
            next(paths).write_bytes(DATA)
        time.sleep(max(start + (turn + 1) / FILES_PER_BRICK_SECOND - time.monotonic(), 0))


def on_two_bricks(directory: Path, first: int) -> Iterator[Path]:
    return cycle([path_on_brick(directory, (first + n) % len(bricks())) for n in range(2)])


def on_any_brick(directory: Path) -> Iterator[Path]:
    return (directory / f"step{number}" for number in count())


def servers(rounds: int) -> Iterator[Figure]:
    directories = [place("MOUNT") / f"job{number}" for number in range(len(bricks()))]
    for directory in directories:
        directory.mkdir()
    kinds = {
        "two bricks": [on_two_bricks(path, number) for number, path in enumerate(directories)],
        "all bricks": [on_any_brick(path) for path in directories],
    }
    run("spillway", "drain", "--json")
    time.sleep(LINGER_SECONDS)
    resting = used_by(partial(time.sleep, REST_SECONDS))
    files = len(directories) * PACED_SECONDS * FILES_PER_BRICK_SECOND
    for name, jobs in kinds.items():
        working = [used_by(partial(write_paced, jobs)) for _ in range(rounds)]
        yield Figure(
            f"daemons' ms a file, jobs on {name}",
            [1000 * used["daemons"] / files for used in working],
            note=f"{redis_load('at work', working)}\n{redis_load('at rest', [resting])}",
        )


def thousand_servers(rounds: int) -> Iterator[Figure]:
    def simulate(size: int) -> list[float]:
        output = run(BUILD / "bricks", str(size), str(SIMULATED_SECONDS))
        return [float(word) for word in output.split()]

    runs = interleave(
        rounds, {f"{n} bricks": partial(simulate, n) for n in (1000, 16)}, warm_up=False
    )
    for column, (name, unit, high) in enumerate(
        (
            ("commands", "a second and brick", 1.3),
            ("bytes", "a second and brick", 1.3),
            ("time of a brick", "µs a second", 1.3),
            ("time of the aggregator", "µs a second", None),
        )
    ):
        samples = {size: [row[column] for row in rows] for size, rows in runs.items()}
        yield Figure(f"simulated: {name}", paired(*samples.values()), None, high, unit, samples)
