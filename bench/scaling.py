"""What a file costs in processor time, with more bricks and more jobs.

Gluster's own cost grows too, as every directory is on every brick. The stock twin shows how much.
"""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from functools import partial

from .figure import Figure, against, interleave
from .lab import BRICK, DAEMONS, bricks, place, processor_seconds, run, status, wait_until

FILES = 400
DATA = os.urandom(256 << 10)
REST_SECONDS = 3


def counters() -> dict[str, float]:
    redis = dict(line.partition(":")[::2] for line in run("redis-cli", "info", "stats").split())
    return {
        "seconds": time.monotonic(),
        "bricks": processor_seconds(f"{BRICK} .*volfile-id {os.environ['SPILLWAY_VOLUME']}"),
        "stock": processor_seconds(f"{BRICK} .*volfile-id stock"),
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
