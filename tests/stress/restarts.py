"""Jobs checkpoint in six ways until the bricks are wiped: the PFS alone must restart each one."""

import contextlib
import itertools
import os
import random
import shutil
import threading
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from bench.lab import bricks, place, run, wait_until

NOISE = random.Random(0).randbytes(1 << 20)
RANKS = 3
LARGE = 8 << 20  # a larger stub is not recalled to be changed
PERIOD_SECONDS = (0.0, 0.1, 0.4, 1.5)
RATES = ("4M", "16M", "unlimited")


def content(step: int) -> bytes:
    return b"%8d" % step + NOISE[step % 1000 :]


def write(path: Path, step: int) -> None:
    with path.open("wb") as file:
        file.write(content(step))
        file.flush()
        os.fsync(file.fileno())


def read(path: Path) -> int:
    """The step of a whole checkpoint file."""
    data = path.read_bytes()
    if not data or data != content(step := int(data[:8])):
        raise ValueError(f"{path} is not whole")
    return step


def write_ranks(directory: Path, step: int) -> None:
    directory.mkdir()
    for rank in range(RANKS):
        write(directory / f"rank{rank}", step)


def read_ranks(directory: Path) -> int:
    (step,) = {read(directory / f"rank{rank}") for rank in range(RANKS)}
    return step


def save_in_place(job: Path, step: int) -> None:
    write(job / "model", step)


def save_over_evicted(job: Path, step: int) -> None:
    """Without truncating, so that the file stays on the PFS. Its first and last MiB change."""
    with (job / "model").open("r+b" if step > 1 else "wb") as file:
        for offset in (0, LARGE):
            file.seek(offset)
            file.write(content(step).ljust(len(NOISE) + 8))
            file.flush()
        os.fsync(file.fileno())
    if step == 1:
        run("spillway", "evict", "--json", job)


def load_overwritten(job: Path) -> int:
    data = (job / "model").read_bytes()
    part = content(step := int(data[:8])).ljust(len(NOISE) + 8)
    if data != part.ljust(LARGE, b"\0") + part:
        raise ValueError(f"{job}/model is not whole")
    return step


def save_by_rename(job: Path, step: int) -> None:
    write(job / "model.tmp", step)
    (job / "model.tmp").rename(job / "model")


def load_file(job: Path) -> int:
    return read(job / "model")


def save_directory(job: Path, step: int) -> None:
    write_ranks(job / "state.tmp", step)
    if step > 1:
        (job / "state").rename(job / "state.old")
    (job / "state.tmp").rename(job / "state")
    if step > 1:
        shutil.rmtree(job / "state.old")


def load_directory(job: Path) -> int:
    """The job itself has no `state` between its two renames."""
    return read_ranks(job / ("state" if (job / "state").exists() else "state.old"))


def save_in_rotation(job: Path, step: int) -> None:
    write(job / f"restart.{step}", step)
    (job / f"restart.{step - 1}").unlink(missing_ok=True)


def load_newest(job: Path) -> int:
    return read(max(job.glob("restart.*"), key=lambda path: int(path.suffix[1:])))


def save_with_link(job: Path, step: int) -> None:
    write_ranks(job / f"step{step}", step)
    (job / "latest.tmp").symlink_to(f"step{step}")
    (job / "latest.tmp").rename(job / "latest")
    if step > 1:
        shutil.rmtree(job / f"step{step - 1}")


def load_by_link(job: Path) -> int:
    return read_ranks(job / "latest")


class Way(NamedTuple):
    save: Callable[[Path, int], None]
    load: Callable[[Path], int]


WAYS = {
    "in-place": Way(save_in_place, load_file),
    "overwrite": Way(save_over_evicted, load_overwritten),
    "rename": Way(save_by_rename, load_file),
    "directory": Way(save_directory, load_directory),
    "rotation": Way(save_in_rotation, load_newest),
    "link": Way(save_with_link, load_by_link),
}


class Job(threading.Thread):
    def __init__(self, name: str, way: Way, period: float, stop: threading.Event) -> None:
        super().__init__(name=name)
        self.way, self.period, self.stop = way, period, stop
        self.step = 1
        self.seen = {1}
        (place("MOUNT") / name).mkdir()
        way.save(place("MOUNT") / name, 1)

    def run(self) -> None:
        with contextlib.suppress(OSError):  # the bricks are gone
            while not self.stop.wait(self.period):
                self.step += 1
                self.way.save(place("MOUNT") / self.name, self.step)

    def load(self) -> int:
        return self.way.load(place("PFS") / self.name)

    def has_advanced(self, times: int) -> bool:
        with contextlib.suppress(OSError, ValueError):  # the PFS is changing under this reader
            self.seen.add(self.load())
        return len(self.seen) > times


def wipe(seed: int, advances: int) -> dict[str, tuple[int, int]]:
    """Returns the step from which each job restarts, and the one that it had reached."""
    chance, stop = random.Random(seed), threading.Event()
    periods = PERIOD_SECONDS[1:2] if advances else PERIOD_SECONDS
    jobs = {
        name: Job(f"{name}.{os.getpid()}.{seed}", way, chance.choice(periods), stop)
        for name, way in WAYS.items()
    }
    run("spillway", "drain", "--json")
    run("spillway", "throttle", RATES[0] if advances else chance.choice(RATES))
    for job in jobs.values():
        job.start()
    try:
        wait_until(lambda: all([job.has_advanced(advances) for job in jobs.values()]))  # noqa: C419
        time.sleep(chance.uniform(0, 1 if advances else 4))
        for number in chance.sample(range(len(bricks())), len(bricks())):
            run("lab", "wipe", "brick", str(number))
    finally:
        stop.set()
        run("spillway", "throttle", "unlimited")
    run("lab", "unmount")
    for job in jobs.values():
        job.join()
    found = {name: (job.load(), job.step) for name, job in jobs.items()}
    run("lab", "restart")
    run("spillway", "fsck", "--repair", "--json")
    for name, job in jobs.items():
        if job.load() != found[name][0]:
            raise AssertionError(f"the new bricks have changed the PFS copy of {job.name}")
        shutil.rmtree(place("PFS") / job.name)
    shutil.rmtree(place("PFS") / ".spillway/lost", ignore_errors=True)
    return found


def main(first_seed: int, wipes: int, advances: int) -> bool:
    later: Counter[str] = Counter()
    for seed in itertools.islice(itertools.count(first_seed), wipes):
        print(f"seed {seed}: ", end="", flush=True)
        found = wipe(seed, advances)
        print(", ".join(f"{name} {step} of {last}" for name, (step, last) in found.items()))
        later.update(name for name, (step, _) in found.items() if step > 1)
    print(f"{wipes} wipes; restarts from a later checkpoint than the first: {dict(later)}")
    return True
