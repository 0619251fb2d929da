"""The same operations through two mounts and on a plain directory, while files are moved about.

With `shared`, the operations take turns between the volume and the PFS.
"""

import itertools
import os
import random
import shutil
import subprocess
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from bench.lab import place, run, wait_until

from .crashes import drains_all
from .leases import abandon_leases
from .operations import Step, Tree, draw, snapshot
from .outages import Outages

SHRINKING_SECONDS = 180
COMMANDS = {
    "burst": ("drain", "evict", "recall"),
    "resilience": ("protect --encode-now",),
    "layout": ("layout build",),
}


def refresh() -> None:
    """What `spillway refresh` does, without its wait for clients' caches, which are off here."""
    os.getxattr(place("MOUNT"), "glusterfs.spillway.refresh")


class Model:
    def __init__(self, has_leases: bool = False, outages: Outages | None = None) -> None:
        self.outages = outages
        self.has_leases = has_leases
        self.killed_holders = 0
        features = os.environ["LAB_FEATURES"].split(",")
        self.commands = [line.split() for feature in features for line in COMMANDS.get(feature, ())]
        self.has_pfs = "burst" in features
        self.done: Counter[str] = Counter()
        self.names = (f"model.{os.getpid()}.{number}" for number in itertools.count())

    def command(self, number: int, directory: Path) -> None:
        """It may refuse a file that is being written, which is not what is tested."""
        if self.commands:
            words = self.commands[number % len(self.commands)]
            subprocess.run(("spillway", *words, directory), capture_output=True, check=False)

    def churn(self, directory: Path, stop: threading.Event) -> None:
        chance = random.Random(0)
        while not self.outages and not stop.wait(1):  # a command would wait for the server
            self.command(chance.randrange(60), directory)

    def kill_holders(self, directory: Path, stop: threading.Event) -> None:
        if self.has_leases:
            self.killed_holders += abandon_leases(directory, stop)

    def cause_outage(self, _: Path, stop: threading.Event) -> None:
        if self.outages:
            self.outages.cause_one(stop)

    def follow(self, steps: list[Step], sides: list[Tree], plain: Tree) -> tuple[int, str] | None:
        """The first of the sides is the one in use."""
        volume = sides[0]
        for number, step in enumerate(steps):
            if step[0] == "spillway" and self.outages:
                continue
            if step[0] == "spillway":
                self.command(step[1], volume.roots[0])
            elif step[0] == "change_side":
                plain.switch()
                sides[0].switch()
                if sides[0] is volume:
                    wait_until(drains_all)
                else:
                    refresh()
                sides.reverse()
                self.done[step[0]] += 1
            elif plain.can(step):
                expected, got = plain.apply(step), sides[0].apply(step)
                self.done[step[0]] += 1
                # The bricks refuse some of these, and Gluster may report a partition in its place.
                if self.outages and step[0] == "fallocate" and got == "ENOTCONN":
                    self.done["fallocate again"] += 1
                    got = sides[0].apply(step)
                if got != expected:
                    return number, f"{step} in {sides[0].roots[0]} gave {got}, and not {expected}"
        return None

    def compare(self, roots: list[Path], plain: Path) -> str | None:
        expected = snapshot(plain)
        if self.has_pfs:
            refresh()
            run("spillway", "drain", "--json")
        for root in [*roots, *([place("PFS") / roots[0].name] if self.has_pfs else [])]:
            try:
                found = snapshot(root)
            except OSError as error:
                return str(error)
            for name in sorted(found.keys() | expected.keys()):
                if found.get(name) != expected.get(name):
                    return f"{root}/{name} is {found.get(name)}, and not {expected.get(name)}"
        return None

    def attempt(self, steps: list[Step]) -> tuple[int, str] | None:
        """In a new directory. Returns the number of the step that failed, and how."""
        name = next(self.names)
        roots = [place("MOUNT") / name, place("MOUNT2") / name]
        roots[0].mkdir()
        stop = threading.Event()
        threads = [
            threading.Thread(target=work, args=(roots[0], stop))
            for work in (self.churn, self.kill_holders, self.cause_outage)
        ]
        with tempfile.TemporaryDirectory(dir="/run/reference") as directory:
            volume, plain = Tree(*roots), Tree(Path(directory))
            pfs = Tree(place("PFS") / name if self.has_pfs else roots[0])
            for thread in threads:
                thread.start()
            try:
                failure = self.follow(steps, [volume, pfs], plain)
            finally:
                closing = volume.apply(("switch",))
                pfs.switch()
                plain.switch()
                stop.set()
                for thread in threads:
                    thread.join()
            if not failure and (problem := closing or self.compare(roots, Path(directory))):
                failure = len(steps) - 1, f"at the end: {problem}"
        if not failure:
            shutil.rmtree(roots[0])
        return failure


def shrink(steps: list[Step], fails: Callable[[list[Step]], object], seconds: float) -> list[Step]:
    """Leaves out ever shorter runs of steps, for as long as what remains still fails."""
    deadline = time.monotonic() + seconds
    span = len(steps) // 2
    while span > 0:
        start = 0
        while start < len(steps) and time.monotonic() < deadline:
            fewer = steps[:start] + steps[start + span :]
            if fewer and fails(fewer):
                steps = fewer
            else:
                start += span
        span //= 2
    return steps


def memory() -> str:
    """Resident anonymous MiB, summed over each kind of process."""
    sizes: Counter[str] = Counter()
    for line in run("ps", "-eo", "pid=,comm=").splitlines():
        pid, name = line.split(maxsplit=1)
        if name in (
            "glusterfsd",
            "spillwayd",
            "spillway-encode",
            "spillway-import",
            "spillway-layout",
        ):
            sizes[name] += int(
                Path(f"/proc/{pid}/status").read_text().partition("RssAnon:")[2].split()[0]
            )
    return ", ".join(f"{name} {size / 1024:.1f}" for name, size in sorted(sizes.items()))


def main(
    first_seed: int,
    operations: int,
    seconds: float,
    episode: int,
    shared: bool,
    has_leases: bool,
    has_outages: bool,
) -> bool:
    """Each episode has the next seed. It ends once both the count and the time are reached."""
    run("lab", "uncache")
    model, start = Model(has_leases, Outages(first_seed) if has_outages else None), time.monotonic()
    for seed in itertools.count(first_seed):
        steps = draw(random.Random(seed), episode, shared, os.environ["LAB_STRIPED"] == "1")
        if failure := model.attempt(steps):
            print(f"seed {seed}: {failure[1]}", flush=True)
            print(*shrink(steps[: failure[0] + 1], model.attempt, SHRINKING_SECONDS), sep="\n")
            return False
        elapsed = time.monotonic() - start
        print(
            f"seed {seed}: {model.done.total()} operations in {elapsed:.0f} s; MiB: {memory()}",
            flush=True,
        )
        if model.done.total() >= operations and elapsed >= seconds:
            break
    print(", ".join(f"{name} {count}" for name, count in model.done.most_common()))
    if model.outages:
        print(dict(Counter(model.outages.done)))
    if has_leases:
        print(f"{model.killed_holders} readers were killed")
    return not model.has_pfs or subprocess.call(("spillway", "fsck")) == 0
