"""What a program that runs inside a lab can see and do."""

import itertools
import json
import os
import shutil
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

MIB = 1 << 20
SOURCE_ROOT = Path(__file__).resolve().parents[1]
BUILD = SOURCE_ROOT / "build/release"
DAEMONS = "spillwayd|spillway-mover|spillway-import|redis-server"
BRICK = "glusterfsd"


def place(name: str) -> Path:
    """One of the lab's paths, such as MOUNT, STOCK_MOUNT or PFS."""
    return Path(os.environ[f"SPILLWAY_{name}"])


def run(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def status() -> dict[str, Any]:
    result: dict[str, Any] = json.loads(run("spillway", "status", "--json"))
    return result


def simulate(scenario: Path) -> list[dict[str, Any]]:
    runs: list[dict[str, Any]] = json.loads(
        run(BUILD / "spillway", "simulate", "--json", scenario)
    )["runs"]
    return runs


def bricks() -> list[Path]:
    return [Path(brick) for brick in os.environ["SPILLWAY_BRICKS"].split()]


def path_on_brick(directory: Path, brick: int) -> Path:
    """A new name in the directory, of a file that Gluster would put on that brick."""
    for number in itertools.count():
        path = directory / f"rank{brick}.{number}"
        path.touch()
        where = os.getxattr(path, "trusted.glusterfs.pathinfo")
        path.unlink()
        if f"brick{brick}/".encode() in where:
            break
    return path


def preloading(preload: bool) -> tuple[str, ...]:
    return ("env", f"LD_PRELOAD={place('PRELOAD')}") if preload else ()


def fio_jobs(*arguments: str | Path, preload: bool = False) -> list[dict[str, Any]]:
    """Runs fio, which fails on any I/O or verification error."""
    result = subprocess.run(
        (*preloading(preload), "fio", "--output-format=json", *arguments),
        capture_output=True,
        text=True,
        check=False,
    )
    if result.returncode:
        raise OSError(result.stderr.strip() or f"fio exited with {result.returncode}")
    output = result.stdout
    jobs: list[dict[str, Any]] = json.loads(output[output.index("{") :])["jobs"]
    return jobs


def fio(*arguments: str | Path, preload: bool = False) -> dict[str, Any]:
    """Its jobs, reported as one."""
    return fio_jobs("--group_reporting", *arguments, preload=preload)[0]


def drop_caches(*directories: Path) -> None:
    """Drops files' cached pages one by one: the host's other caches are not ours to drop."""
    for directory in directories:
        for path in directory.rglob("*"):
            if ".glusterfs" not in path.relative_to(directory).parts and path.is_file():
                with path.open("rb") as file:
                    os.fsync(file.fileno())
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def break_in_devices() -> None:
    """Writes each device in full once: the memory behind it is slow when first touched."""
    for device in (path for path in place("MOUNT").parent.iterdir() if is_device(path)):
        filler = device / "filler"
        options = ("bs=4M", "oflag=direct", f"count={shutil.disk_usage(device).free >> 22}")
        subprocess.run(
            ("dd", "if=/dev/zero", f"of={filler}", *options), capture_output=True, check=False
        )
        filler.unlink()


def is_device(path: Path) -> bool:
    return path.is_mount() and ("brick" in path.name or path.name == "pfs-device")


def backing_directories(name: str) -> list[Path]:
    """Where a top-level directory is stored: on either volume's bricks, and on the PFS."""
    return [*place("MOUNT").parent.glob(f"*brick*/data/{name}"), place("PFS") / name]


def bytes_read_from(path: Path) -> int:
    """The device's own count."""
    device = path.stat().st_dev
    counters = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}/stat").read_text()
    return int(counters.split()[2]) * 512


def processor_seconds(commands: str = f"{DAEMONS}|{BRICK}") -> float:
    """Of those whose command line matches. A busy host disturbs that less than the clock."""
    pids = run("pgrep", "--full", f"^[^ ]*({commands})").split()
    ticks = (
        Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13] for pid in pids
    )
    return sum(int(value) for pair in ticks for value in pair) / os.sysconf("SC_CLK_TCK")


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 300
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"the lab did not get there in five minutes: {status()}")
        time.sleep(0.1)


def is_healed() -> bool:
    if all(brick["healed"] for brick in status()["resilience"]["bricks"]):
        return True
    subprocess.run(
        ("gluster", "volume", "heal", os.environ["SPILLWAY_VOLUME"]),
        capture_output=True,
        check=False,
    )
    return False
