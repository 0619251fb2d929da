"""Real programs, on the volume and on a stock twin, while the volume's files are moved about."""

import subprocess
import threading
from pathlib import Path

from bench.lab import SOURCE_ROOT, place

from .model import Model

STRESSORS = """access chdir chmod chown copy-file dentry dir dirmany fallocate fcntl filename flock
    fpunch fsize fstat getdent hdd io iomix link lockf lockofd mknod open readahead rename seek
    symlink sync-file touch utime xattr"""
BUILD = """git clone -q --no-local "$0" clone && cd clone && autoreconf -i &&
    ./configure -q CFLAGS=-O0 && make -s spillway && ./spillway --version &&
    git fsck --strict && git diff --exit-code"""


def outcome(directory: Path, command: tuple[str | Path, ...]) -> int:
    return subprocess.run(command, cwd=directory, capture_output=True, check=False).returncode


def main() -> bool:
    ours, stock = (place(mount) / "programs" for mount in ("MOUNT", "STOCK_MOUNT"))
    stress = (
        "stress-ng",
        "--verify",
        "--timeout",
        "3",
        "--temp-path",
        ".",
        "--hdd-bytes=16M",
        "--iomix-bytes=16M",
        "--fallocate-bytes=16M",
        "--readahead-bytes=16M",
        "--seek-size=16M",
        "--sync-file-bytes=16M",
        "--copy-file-bytes=128M",
    )
    commands: dict[str, tuple[str | Path, ...]] = {
        name: (*stress, f"--{name}", "1") for name in STRESSORS.split()
    }
    commands["git and make"] = ("sh", "-c", BUILD, SOURCE_ROOT)
    ours.mkdir()
    stock.mkdir()
    stop = threading.Event()
    mover = threading.Thread(target=Model().churn, args=(ours, stop))
    mover.start()
    results = {}
    for name, command in commands.items():
        results[name] = outcome(ours, command), outcome(stock, command)
        print(
            f"{name}: exit status {results[name][0]}, and {results[name][1]} on stock", flush=True
        )
    stop.set()
    mover.join()
    return (
        all(a == b for a, b in results.values())
        and results["git and make"][0] == 0
        and subprocess.call(("spillway", "fsck")) == 0
    )
