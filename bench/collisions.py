"""Four jobs that checkpoint at the same moment."""

import shutil
import statistics
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from .figure import Figure, interleave, paired
from .lab import MIB, bricks, fio_jobs, path_on_brick, place

JOBS = 4
FILE_BYTES = 100 * MIB
BURST_GAP_SECONDS = 1.2  # so that the next round is a new burst


def collide(mount: Path, direct: bool, preload: bool) -> list[float]:
    """Each job has a file on each brick. Returns the jobs' times, shortest first."""
    directories = [mount / f"job{job}" for job in range(JOBS)]
    arguments = []
    for directory in directories:
        directory.mkdir()
        for brick in range(len(bricks())):
            arguments += [
                f"--name={directory.name}",
                f"--filename={path_on_brick(directory, brick)}",
            ]
    results = fio_jobs(
        f"--size={FILE_BYTES}",
        "--rw=write",
        "--bs=1M",
        f"--direct={int(direct)}",
        "--fallocate=none",
        "--create_on_open=1",
        "--end_fsync=1",
        *arguments,
        preload=preload,
    )
    for directory in directories:
        shutil.rmtree(directory)
    time.sleep(BURST_GAP_SECONDS)
    return sorted(
        max(result["job_runtime"] for result in results if result["jobname"] == directory.name)
        / 1000
        for directory in directories
    )


def collisions(rounds: int) -> Iterator[Figure]:
    total = JOBS * len(bricks()) * FILE_BYTES / MIB
    for kind in ("direct", "buffered", "preloaded"):
        mounts = {"spillway": "MOUNT", "stock": "STOCK_MOUNT"}
        times = interleave(
            rounds,
            {
                name: partial(
                    collide,
                    place(mount),
                    kind == "direct",
                    (kind, name) == ("preloaded", "spillway"),
                )
                for name, mount in mounts.items()
            },
        )
        means = {name: [statistics.mean(jobs) for jobs in runs] for name, runs in times.items()}
        rates = {name: [total / jobs[-1] for jobs in runs] for name, runs in times.items()}
        yield Figure(
            f"mean checkpoint time, {kind}",
            paired(*means.values()),
            high=0.7,
            unit="s",
            samples=means,
        )
        yield Figure(f"total throughput, {kind}", paired(*rates.values()), 0.95, samples=rates)
        for job in range(JOBS):
            ends = {name: [jobs[job] for jobs in runs] for name, runs in times.items()}
            yield Figure(
                f"{kind}, job {job + 1}",
                paired(*ends.values()),
                unit="s",
                samples=ends,
                plot=f"Four colliding jobs on {len(bricks())} brick{'s' * (len(bricks()) > 1)}",
            )
