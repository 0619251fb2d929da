"""Staged input, jobs that read it, and the loss of a brick under them."""

import json
import os
import random
import select
import signal
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from .lab import MIB, bricks, place, run, wait_until
from .source import Source


def make_source(name: str, stripes: int) -> None:
    with (place("SOURCE") / name).open("wb") as file:
        for _ in range(stripes):
            file.write(os.urandom(MIB))


def stage(source: Source, name: str) -> float:
    """Returns the time that it took."""
    (place("MOUNT") / name).unlink(missing_ok=True)
    start = time.monotonic()
    run("spillway", "stage-in", source.uri(place("SOURCE") / name), place("MOUNT") / name)
    return time.monotonic() - start


class Victim:
    """The brick that has a file's first stripe, and with it the file's name and size."""

    def __init__(self, name: str) -> None:
        self.number, brick = next(
            (number, brick)
            for number, brick in enumerate(bricks())
            if (brick / name).exists() and (brick / name).stat().st_size
        )
        gfid = uuid.UUID(bytes=os.getxattr(brick / name, "trusted.gfid"))
        self.stripes = {0} | {int(path.suffix[1:]) for path in brick.glob(f".shard/{gfid}.*")}
        self.struck_at = self.dying_seconds = 0.0
        (pid_file,) = Path("/run/gluster/vols").glob(f"*/*-lab-brick{self.number}-data.pid")
        self._pid_file = pid_file

    def strike(self, number: int = signal.SIGKILL) -> None:
        pid = int(self._pid_file.read_text())
        process = os.pidfd_open(pid)
        self.struck_at = time.monotonic()
        signal.pidfd_send_signal(process, number)
        threading.Thread(target=self._await_end, args=(process,), daemon=True).start()

    def _await_end(self, process: int) -> None:
        """Its connections close as it ends, and until then nobody can know of the failure."""
        select.select([process], [], [])
        self.dying_seconds = time.monotonic() - self.struck_at
        os.close(process)

    def revive(self) -> None:
        """Also waits until all that was fetched has been thrown away."""
        run("lab", "kill", "brick", str(self.number))
        run("lab", "start", "brick", str(self.number))
        wait_until(lambda: not any(any(b.glob(".spillway-recovery/*")) for b in bricks()))


def all_is_patched() -> bool:
    status = json.loads(run("spillway", "recover", "--status", "--json", place("MOUNT")))
    return all(recovery["state"] == "patched" for recovery in status["recoveries"])


def orders(pattern: str, stripes: int) -> list[list[int]]:
    """The stripes that each of the job's readers reads."""
    forward = list(range(stripes))
    return {
        "sequential": [forward],
        "backward": [forward[::-1]],
        "random": [random.Random(1).sample(forward, stripes)],
        "8 readers": [forward[i * stripes // 8 : (i + 1) * stripes // 8] for i in range(8)],
    }[pattern]


@dataclass
class Job:
    """Reads a file stripe by stripe from new clients, and compares every byte with the source."""

    name: str
    orders: list[list[int]]
    compute_seconds: float = 0.0  # after each stripe

    def run(self, victim: Victim | None = None, midway: bool = False) -> tuple[float, set[int]]:
        """Returns the longest time that a reader did not compute, and the stripes read too late."""
        late: set[int] = set()

        def read(number: int) -> float:
            order = self.orders[number]
            spent = -time.monotonic()
            with (
                (place("MOUNT2" if number % 2 else "MOUNT") / self.name).open("rb", 0) as ours,
                (place("SOURCE") / self.name).open("rb", 0) as theirs,
            ):
                for step, stripe in enumerate(order):
                    if victim and midway and number == 0 and step == len(order) // 2:
                        victim.strike()
                    block = os.pread(ours.fileno(), MIB, stripe * MIB)
                    if victim and victim.struck_at:
                        late.add(stripe)
                    spent += time.monotonic()
                    if block != os.pread(theirs.fileno(), MIB, stripe * MIB):
                        raise ValueError(f"stripe {stripe} of {self.name} is wrong")
                    time.sleep(self.compute_seconds)
                    spent -= time.monotonic()
            return spent + time.monotonic()

        run("lab", "remount")
        if victim and not midway:
            victim.strike()
        with ThreadPoolExecutor(len(self.orders)) as readers:
            return max(readers.map(read, range(len(self.orders)))), late
