"""A job whose ranks each write one small file, beside a volume with Gluster's default options."""

import multiprocessing
import os
import shutil
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from .figure import Figure, against, interleave
from .lab import place, run

FILES = 10_000
PROCESSES = 8


def write_share(directory: Path, first: int) -> None:
    data = os.urandom(4096)
    for rank in range(first, FILES, PROCESSES):
        descriptor = os.open(directory / f"rank{rank}", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        os.write(descriptor, data)
        os.close(descriptor)


def write_job(root: Path) -> float:
    directory = root / "ranks"
    directory.mkdir()
    with multiprocessing.Pool(PROCESSES) as pool:
        start = time.perf_counter()
        pool.map(partial(write_share, directory), range(PROCESSES))
        seconds = time.perf_counter() - start
    shutil.rmtree(directory)
    return FILES / seconds


def rank_files(rounds: int) -> Iterator[Figure]:
    run("gluster", "volume", "reset", "stock")
    samples = interleave(
        rounds,
        {
            "spillway": partial(write_job, place("MOUNT")),
            "stock": partial(write_job, place("STOCK_MOUNT")),
        },
        warm_up=False,
    )
    yield against("creates, over stock's defaults", samples, "stock", 2, "files/s")
