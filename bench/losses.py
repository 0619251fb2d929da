"""Bricks are wiped and processes killed. Any wrong byte, on any replica, ends the run."""

import itertools
import os
import random
import signal
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from .figure import Figure
from .lab import MIB, bricks, is_healed, path_on_brick, place, run, status, wait_until

FILE_BYTES = 14 * MIB + 1234
PAGE = 4096


class Files:
    """One file on each replica set, and what they must hold."""

    def __init__(self, name: str, chance: random.Random) -> None:
        self.chance = chance
        self.directory = place("MOUNT") / name
        self.directory.mkdir()
        self.replicas = status()["resilience"]["replicas"]
        self.contents = {}
        self.rereads = 0
        self.doubts: list[tuple[str, int, bytes]] = []  # writes that were not acknowledged
        for first in range(0, len(bricks()), self.replicas):
            path = path_on_brick(self.directory, first)
            self.contents[path.name] = bytearray(chance.randbytes(FILE_BYTES))
            path.write_bytes(self.contents[path.name])

    def write(self, name: str, offset: int, data: bytes) -> None:
        descriptor = os.open(self.directory / name, os.O_WRONLY)
        try:
            if os.pwrite(descriptor, data, offset) != len(data):
                raise OSError("a short write")
            os.fsync(descriptor)
            self.contents[name][offset : offset + len(data)] = data
        finally:
            os.close(descriptor)

    def rewrite(self) -> None:
        """Some bytes, some pages or a whole chunk."""
        name = self.chance.choice(list(self.contents))
        length, unit = self.chance.choice(
            ((3000, 1), (MIB + 17, 1), (16 * PAGE, PAGE), (4 * MIB, 4 * MIB))
        )
        offset = self.chance.randrange(FILE_BYTES - length) // unit * unit
        data = self.chance.randbytes(length)
        try:
            self.write(name, offset, data)
        except OSError:
            self.doubts.append((name, offset, data))

    def encode(self) -> None:
        run("spillway", "protect", "--encode-now", self.directory)

    def check(self, mount: Path) -> None:
        for name, expected in self.contents.items():
            found = bytearray((mount / self.directory.name / name).read_bytes())
            for _, offset, data in (doubt for doubt in self.doubts if doubt[0] == name):
                for start in range(offset // PAGE * PAGE, offset + len(data), PAGE):
                    low, high = max(start, offset), min(start + PAGE, offset + len(data))
                    if found[low:high] == data[low - offset : high - offset]:
                        found[low:high] = expected[low:high]
            if found != expected:
                raise AssertionError(f"{name} differs through {mount}")

    def check_each(self) -> None:
        for replica in range(self.replicas):
            self.check(Path(run("lab", "replica", str(replica)).strip()))

    def await_repair(self) -> None:
        """Lazy repair follows a read by that very replica, which a mount can only prefer."""
        for _ in range(3):
            deadline = time.monotonic() + 20
            while time.monotonic() < deadline:
                if status()["healthy"]:
                    return
                time.sleep(0.1)
            self.rereads += 1
            self.check_each()
        wait_until(lambda: status()["healthy"])

    def check_replicas(self) -> None:
        """Gluster hides one replica's EIO behind the next, so the count of those is checked too."""
        wait_until(is_healed)
        failed = status()["resilience"]["failed_reads"]
        self.check_each()
        for doubt in self.doubts:
            self.write(*doubt)
        self.doubts.clear()
        self.await_repair()
        if status()["resilience"]["failed_reads"] != failed:
            raise AssertionError("a replica could not read its stripes")

    def remove(self) -> None:
        """Nothing may be left of them on any brick."""
        for name in self.contents:
            (self.directory / name).unlink()
        self.directory.rmdir()
        run("spillway", "scrub")
        wait_until(
            lambda: not [
                path
                for brick in bricks()
                for path in brick.glob(".glusterfs/spillway/*/*")
                if path.parent.name in ("maps", "shards")
            ]
        )


def wipes(_rounds: int) -> Iterator[Figure]:
    files = Files("wipes", random.Random(1))
    combinations = [
        victims
        for count in range(1, files.replicas)
        for victims in itertools.combinations(range(len(bricks())), count)
    ]
    if files.replicas > 2:  # or two failures in one set would stop its clients
        for key, value in (("cluster.quorum-type", "fixed"), ("cluster.quorum-count", "1")):
            run("gluster", "volume", "set", os.environ["SPILLWAY_VOLUME"], key, value)
    for victims in combinations:
        files.encode()
        files.rewrite()
        for victim in victims:
            run("lab", "wipe", "brick", str(victim))
        run("lab", "remount")
        files.check(place("MOUNT"))
        run("lab", "start", "bricks")
        files.check_replicas()
    files.remove()
    count = float(len(combinations))
    yield Figure(
        "combinations read back whole",
        [1],
        1,
        unit="combinations",
        samples={"whole": [count], "tried": [count]},
    )


def pids_of(victim: str, spared: int | None, chance: random.Random) -> list[int]:
    every = sorted(Path("/run/gluster/vols", os.environ["SPILLWAY_VOLUME"]).glob("*.pid"))
    daemon = [place("MOUNT").parent / "spillwayd.pid"]
    one = chance.choice([path for number, path in enumerate(every) if number != spared])
    paths = {"a brick": [one], "the daemon": daemon, "everything": every + daemon}[victim]
    return [int(path.read_text()) for path in paths]


def wipe_one(files: Files, victim: str, chance: random.Random) -> int | None:
    """Returns a brick that must live: with two copies, losing the only good one while the other is
    being healed is a second failure in the set, and leaves Gluster itself in split brain."""
    wiped = chance.randrange(len(bricks()))
    run("lab", "wipe", "brick", str(wiped))
    run("lab", "start", "bricks")
    if victim == "everything":
        wait_until(is_healed)
    return wiped ^ 1 if files.replicas == 2 else None


def kill_during(files: Files, activity: str, victim: str, chance: random.Random) -> None:
    stopping = threading.Event()

    def keep_busy() -> None:
        while not stopping.is_set() and not files.doubts:
            if activity != "recovery":
                files.rewrite()
            if activity != "rewriting":
                verb = ("protect", "--encode-now") if activity == "encoding" else ("scrub",)
                subprocess.run(
                    ("spillway", *verb, files.directory), capture_output=True, check=False
                )

    if activity != "encoding":
        files.encode()
    spared = wipe_one(files, victim, chance) if activity == "recovery" else None
    pids = pids_of(victim, spared, chance)
    worker = threading.Thread(target=keep_busy)
    worker.start()
    time.sleep(chance.uniform(0.02, 0.5))
    for pid in pids:
        os.kill(pid, signal.SIGKILL)
    stopping.set()
    worker.join()
    wait_until(lambda: not any(Path(f"/proc/{pid}").exists() for pid in pids))
    run("lab", "start", "bricks")
    run("lab", "start", "daemon")


def kills(rounds: int) -> Iterator[Figure]:
    """Each round's number is its seed."""
    files = Files("kills", random.Random(0))
    done: Counter[str] = Counter()
    for seed in range(rounds):
        files.chance = random.Random(seed)
        chance = random.Random(-1 - seed)
        activity = ("encoding", "rewriting", "recovery")[seed % 3]
        victim = ("a brick", "everything", "the daemon", "a brick")[seed % 4]
        try:
            kill_during(files, activity, victim, chance)
            files.check_replicas()
        except Exception as error:
            error.add_note(f"in round {seed}: {victim} killed during {activity}")
            raise
        done.update((activity, victim))
    files.remove()
    yield Figure(
        "kills read back whole",
        [1],
        1,
        unit="kills",
        samples={"whole": [rounds], "tried": [rounds]},
        note=", ".join(f"{name} {count}" for name, count in done.items())
        + f"; read again to start a repair {files.rereads}",
    )


BENCHMARKS = (wipes, kills)
