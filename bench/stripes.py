"""One file that four ranks write, on all bricks and on one."""

import json
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from .figure import Figure, against, interleave
from .lab import MIB, break_in_devices, bricks, drop_caches, fio, place, preloading, run

RANKS = 4
RECORD = 47_008  # that of IOR's hard test in the IO500
BYTES_PER_BRICK = 768 * MIB
TARGET = 3.4
Writer = Callable[[Path, int], object]


def stripe_bytes() -> int:
    return int(os.environ["LAB_STRIPE_SIZE"])


def written_to(path: Path) -> int:
    """The device's own count."""
    run("sync", "--file-system", path)
    device = path.stat().st_dev
    counters = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}/stat").read_text()
    return int(counters.split()[6]) * 512


def with_fio(path: Path, options: Callable[[int], tuple[str, ...]], preload: bool = False) -> None:
    """Two ranks on each of the two clients."""
    jobs: list[str] = []
    for rank in range(RANKS):
        mount = path.parent if rank % 2 or path.parent != place("MOUNT") else place("MOUNT2")
        jobs += (f"--name=rank{rank}", f"--filename={mount / path.name}", *options(rank))
    shared = ("--end_fsync=1", "--fallocate=none", "--create_on_open=1", "--invalidate=0")
    fio(*shared, *jobs, preload=preload)


def write_segments(path: Path, size: int, preload: bool = False) -> None:
    share = size // RANKS
    options = ("--rw=write", "--bs=1M", f"--size={share}")
    with_fio(path, lambda rank: (*options, f"--offset={rank * share}"), preload)


def write_records(path: Path, size: int) -> None:
    count = size // RECORD // RANKS
    options = (
        f"--rw=write:{(RANKS - 1) * RECORD}",
        f"--bs={RECORD}",
        f"--size={count * RANKS * RECORD}",
        f"--number_ios={count}",
    )
    with_fio(path, lambda rank: (*options, f"--offset={rank * RECORD}"))


def write_with_ior(path: Path, size: int) -> None:
    sizes = ("-t", str(RECORD), "-b", str(RECORD), "-s", str(size // RECORD // RANKS))
    launcher = ("mpiexec.mpich", "-n", str(RANKS), *preloading(False))
    command = (*launcher, "ior", "-w", "-e", "-k", "-E", *sizes, "-o", str(path))
    subprocess.run(command, capture_output=True, check=True)


def write_and_demote(write: Writer, is_striped: bool) -> tuple[float, float]:
    """MiB/s of each. A file that is appended to past its first stripe stays on one brick."""
    path = place("MOUNT") / "shared"
    size = BYTES_PER_BRICK * (len(bricks()) if is_striped else 1)
    with path.open("ab") as file:
        file.write(b"" if is_striped else bytes(stripe_bytes() + 1))
        os.fsync(file.fileno())
    time.sleep(1.1)  # for the other client's caches to lapse
    start = time.perf_counter()
    write(path, size)
    written = time.perf_counter() - start
    shown = json.loads(run("spillway", "where", "--json", path))
    if ("stripes" in shown) != is_striped:
        raise AssertionError(f"the file is not what was to be measured: {shown}")
    size = path.stat().st_size
    drop_caches(*bricks())
    start = time.perf_counter()
    run("spillway", "drain", "--json", path)
    demoted = time.perf_counter() - start
    path.unlink()
    run("spillway", "drain", "--json")
    return size / MIB / written, size / MIB / demoted


def speed(rounds: int) -> Iterator[Figure]:
    break_in_devices()
    writers: dict[str, Writer] = {"segments": write_segments, "47,008-byte records": write_records}
    writers |= {"segments, preloaded": partial(write_segments, preload=True)}
    if shutil.which("ior"):
        writers["IOR's records"] = write_with_ior
    for name, write in writers.items():
        results = interleave(
            rounds,
            {
                "striped": partial(write_and_demote, write, True),
                "one brick": partial(write_and_demote, write, False),
            },
            warm_up=False,
        )
        for index, what in enumerate((name, f"demotion of {name}")):
            samples = {side: [pair[index] for pair in pairs] for side, pairs in results.items()}
            yield against(what, samples, "one brick", TARGET, "MiB/s")


def stock(rounds: int) -> Iterator[Figure]:
    """The size that each translator gives a file whose records two clients write."""
    size = 2000 * RECORD
    other = place("STOCK_MOUNT").with_name("stock-mount2")
    other.mkdir()
    run("glusterfs", "--volfile-server", os.uname().nodename, "--volfile-id", "stock", other)
    for name, mounts in (
        ("stripe", (place("MOUNT"), place("MOUNT2"))),
        ("Gluster's shard", (place("STOCK_MOUNT"), other)),
    ):
        ratios = []
        for number in range(rounds):
            paths = [mount / f"shared{number}" for mount in mounts]
            paths[0].touch()
            options = (f"--rw=write:{(RANKS - 1) * RECORD}", f"--bs={RECORD}", f"--size={size}")
            jobs = (
                (f"--name={rank}", f"--filename={paths[rank % 2]}", f"--offset={rank * RECORD}")
                for rank in range(RANKS)
            )
            shared = ("--fallocate=none", "--create_on_open=1", "--number_ios=500", *options)
            fio(*shared, *(word for job in jobs for word in job))
            time.sleep(2.1)  # for the caches to lapse
            ratios.append(paths[0].stat().st_size / size)
            paths[0].unlink()
        bound = 1 if name == "stripe" else None
        yield Figure(f"size over the true one, with {name}", ratios, bound, bound)


def pfs_bytes(rounds: int) -> Iterator[Figure]:
    """What reaches the PFS's device, over the data."""

    def cost(change: Callable[[], object], data_bytes: int) -> float:
        before = written_to(place("PFS"))
        change()
        run("spillway", "drain", "--json")
        return (written_to(place("PFS")) - before) / data_bytes

    def write_files(directory: Path, count: int, size: int) -> None:
        directory.mkdir()
        for number in range(count):
            (directory / str(number)).write_bytes(os.urandom(size))

    def rewrite_stripe(path: Path) -> None:
        with path.open("r+b") as file:
            os.pwrite(file.fileno(), os.urandom(stripe_bytes()), 5 * stripe_bytes())

    size, path, files = 256 * MIB, place("MOUNT") / "shared", place("MOUNT") / "files"
    costs: dict[str, list[float]] = {}
    for _ in range(rounds):
        for name, change, data_bytes in (
            ("a shared file", partial(write_segments, path, size), size),
            ("one stripe of it again", partial(rewrite_stripe, path), stripe_bytes()),
            ("files of 2 MiB", partial(write_files, files, size // (2 * MIB), 2 * MIB), size),
        ):
            costs.setdefault(name, []).append(cost(change, data_bytes))
        path.unlink()
        shutil.rmtree(files)
        run("spillway", "drain", "--json")
    for name, ratios in costs.items():
        yield Figure(name, ratios, high=None if "again" in name else 1.05)


BENCHMARKS = (speed, stock, pfs_bytes)
