"""Runs a trial through the preload library, among holders of leases that are stopped and killed."""

import os
import random
import signal
import subprocess
import sys
import threading
from pathlib import Path

from bench.lab import run

READ_FOR_EVER = """
import os, sys
fd = os.open(sys.argv[1], os.O_RDONLY)
os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
os.pread(fd, 1 << 20, 0)
print(flush=True)
while True:
    os.pread(fd, 1 << 20, 0)
"""


def preloading_environment() -> dict[str, str]:
    """ASan has to come first in a program that was not built with it."""
    library = os.environ["SPILLWAY_PRELOAD"]
    sanitizers = [word for word in run("ldd", library).split() if "/libasan." in word]
    return {
        **os.environ,
        "LD_PRELOAD": " ".join((*sanitizers, library)),
        "SPILLWAY_PRELOAD_FROM": "4K",
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":detect_leaks=0",
    }


def preload_self() -> None:
    """The commands that the trial runs do not get the library."""
    if os.environ["SPILLWAY_PRELOAD"] not in os.environ.pop("LD_PRELOAD", ""):
        os.execve(sys.executable, sys.orig_argv, preloading_environment())


def abandon_leases(directory: Path, stop: threading.Event) -> int:
    """Kills readers of the directory's files, most after stopping them. Returns how many."""
    chance, environment, count = random.Random(0), preloading_environment(), 0
    while not stop.wait(0.1):
        files = [Path(top, name) for top, _, names in os.walk(directory) for name in names]
        if not files:
            continue
        with subprocess.Popen(
            (sys.executable, "-c", READ_FOR_EVER, chance.choice(files)),
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        ) as reader:
            if reader.stdout and reader.stdout.readline():  # or the file has gone meanwhile
                count += 1
                stop.wait(chance.random() / 10)
                reader.send_signal(signal.SIGSTOP)
                stop.wait(chance.choice((0, 0.2, 1)))
            reader.kill()
    return count
