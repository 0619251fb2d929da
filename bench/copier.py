"""stage-in and stage-out, beside the programs that users would otherwise copy with."""

import os
import shutil
import statistics
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from .figure import Figure, against, interleave
from .lab import MIB, break_in_devices, bricks, place, run

SMALL_FILES = 20_000
FILES_PER_DIRECTORY = 200
LARGE_BYTES = 2048 * MIB
PEERS = {"rsync": ("rsync", "-a"), "cp": ("cp", "-a")}


def home() -> Path:
    """The user's own files are on the PFS's device, outside the volume's directory."""
    return place("PFS").with_name("pfs-device") / "home"


def stored(tree: Path) -> Path:
    """The one brick is much quicker to compare than the mount."""
    return bricks()[0] / tree.name if tree.parent == place("MOUNT") else tree


def remove(tree: Path) -> None:
    shutil.rmtree(tree)
    run("spillway", "drain", "--json")


def copy(command: tuple[str, ...], source: Path, directory: Path, frees_space: bool) -> float:
    """Seconds, through a new mount. Only the lab's devices are synced, not the host's others."""
    destination = directory / f"copy.{time.monotonic_ns()}"
    run("lab", "remount")
    start = time.perf_counter()
    run(*command, f"{source}/.", destination)
    run("sync", "--file-system", destination, *bricks())
    seconds = time.perf_counter() - start
    run("diff", "--recursive", "--brief", stored(source), stored(destination))
    if frees_space:
        remove(destination)
    return seconds


def compare(name: str, source: Path, directory: Path, rounds: int, frees_space: bool) -> Figure:
    verb = "stage-in" if directory == place("MOUNT") else "stage-out"
    commands = {"spillway": ("spillway", verb), **PEERS}
    copies = {
        who: partial(copy, words, source, directory, frees_space) for who, words in commands.items()
    }
    samples = interleave(rounds, copies, warm_up=False)
    quicker = min(PEERS, key=lambda peer: statistics.median(samples[peer]))
    figure = against(f"{name}, time over {quicker}'s", samples, quicker, None, "s")
    figure.high = 1
    return figure


def small(rounds: int) -> Iterator[Figure]:
    for number in range(SMALL_FILES):
        directory = home() / str(number // FILES_PER_DIRECTORY)
        directory.mkdir(parents=True, exist_ok=True)
        (directory / str(number)).write_bytes(os.urandom(4096))
    run("sync", "--file-system", home())
    yield compare("in", home(), place("MOUNT"), rounds, False)
    staged = min(place("MOUNT").glob("copy.*"))
    run("spillway", "drain", "--json", staged)
    yield compare("out, to the PFS", staged, home().parent, rounds, False)


def large(rounds: int) -> Iterator[Figure]:
    staged, elsewhere = place("MOUNT") / "staged", place("STOCK_MOUNT").with_name("stock-brick0")
    break_in_devices()
    home().mkdir()
    with (home() / "large").open("wb") as file:
        for _ in range(LARGE_BYTES // MIB):
            file.write(os.urandom(MIB))
    run("sync", "--file-system", home())
    yield compare("in", home(), place("MOUNT"), rounds, True)
    run("spillway", "stage-in", home(), staged)
    remove(home())
    yield compare("out, to the PFS", staged, home().parent, rounds, True)
    yield compare("out, elsewhere", staged, elsewhere, rounds, True)


BENCHMARKS = (small, large)
