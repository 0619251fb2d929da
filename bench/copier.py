"""stage-in and stage-out, beside the programs that users would otherwise copy with."""

import os
import shutil
import statistics
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from .figure import Figure, against, interleave
from .lab import MIB, break_in_devices, place, run

SMALL_FILES = 20_000
FILES_PER_DIRECTORY = 200
LARGE_BYTES = 2048 * MIB
PEERS = {"rsync": ("rsync", "-a"), "cp": ("cp", "-a")}


def write_small_files(tree: Path) -> None:
    for number in range(SMALL_FILES):
        directory = tree / str(number // FILES_PER_DIRECTORY)
        directory.mkdir(parents=True, exist_ok=True)
        (directory / str(number)).write_bytes(os.urandom(4096))


def write_large_file(tree: Path) -> None:
    tree.mkdir()
    with (tree / "large").open("wb") as file:
        for _ in range(LARGE_BYTES // MIB):
            file.write(os.urandom(MIB))


def remove(tree: Path) -> None:
    shutil.rmtree(tree)
    run("spillway", "drain", "--json")


def copy(command: tuple[str, ...], source: Path, destination: Path) -> float:
    """Seconds. Only the lab's devices are synced, since the host's others are not ours."""
    start = time.perf_counter()
    run(*command, f"{source}/.", destination)
    run("sync", "--file-system", destination, *os.environ["SPILLWAY_BRICKS"].split())
    seconds = time.perf_counter() - start
    run("diff", "--recursive", "--brief", source, destination)
    remove(destination)
    return seconds


def compare(name: str, verb: str, source: Path, destination: Path, rounds: int) -> Figure:
    commands = {"spillway": ("spillway", verb), **PEERS}
    copies = {who: partial(copy, words, source, destination) for who, words in commands.items()}
    samples = interleave(rounds, copies, warm_up=False)
    quicker = min(PEERS, key=lambda peer: statistics.median(samples[peer]))
    figure = against(f"{name}, time over {quicker}'s", samples, quicker, None, "s")
    figure.high = 1
    return figure


def copier(rounds: int) -> Iterator[Figure]:
    """The user's own files are on the PFS's device, outside the volume's directory."""
    break_in_devices()
    home, staged = place("PFS").with_name("pfs-device") / "home", place("MOUNT") / "staged"
    for name, write in (("small files", write_small_files), ("a large file", write_large_file)):
        write(home)
        run("sync", "--file-system", home)
        yield compare(f"{name} in", "stage-in", home, staged, rounds)
        remove(home)
        write(staged)
        run("spillway", "drain", "--json")
        yield compare(f"{name} out, to the PFS", "stage-out", staged, home, rounds)
        elsewhere = place("STOCK_MOUNT").with_name("stock-brick0") / "home"
        yield compare(f"{name} out, elsewhere", "stage-out", staged, elsewhere, rounds)
        remove(staged)
