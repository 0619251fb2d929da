"""Takes one server at a time away from a replicated volume, while the model runs on it."""

import os
import random
import subprocess
import threading

from bench.lab import run, wait_until


def has_healed() -> bool:
    volume = os.environ["SPILLWAY_VOLUME"]
    subprocess.run(("gluster", "volume", "heal", volume), capture_output=True, check=False)
    info = run("gluster", "volume", "heal", volume, "info")
    return info.count("Number of entries: 0") == int(os.environ["LAB_BRICKS"])


def is_whole() -> bool:
    if os.environ["LAB_FEATURES"] == "none":
        return True
    return subprocess.run(("spillway", "doctor"), capture_output=True, check=False).returncode == 0


class Outages:
    def __init__(self, seed: int) -> None:
        self.chance = random.Random(seed)
        self.done: list[str] = []
        run("gluster", "volume", "set", os.environ["SPILLWAY_VOLUME"], "network.ping-timeout", "2")

    def cause_one(self, stop: threading.Event) -> None:
        """It begins at a random moment, and lasts until the episode has ended."""
        server = self.chance.randint(2, int(os.environ["LAB_SERVERS"]))
        begin, end = self.chance.choice(
            (
                (f"disconnect server {server}", f"connect server {server}"),
                (f"kill daemon {server}", f"start daemon {server}"),
                (f"kill brick {server - 1}", "start bricks"),
            )
        )
        stop.wait(self.chance.random() / 20)
        run("lab", *begin.split())
        is_late = stop.is_set()
        stop.wait()
        run("lab", *end.split())
        wait_until(lambda: has_healed() and is_whole())
        self.done.append(begin.rpartition(" ")[0] + ", after the last operation" * is_late)
