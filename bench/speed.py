"""What the data path costs: checkpoints, restarts and demotion."""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from .figure import Figure, Samples, against, interleave
from .lab import BUILD, MIB, break_in_devices, bricks, drop_caches, fio, place, preloading, run

WRITERS = 4
WRITER_BYTES = 128 * MIB
LARGE_FILE_BYTES = 1024 * MIB
SERVER_ADDRESS = "203.0.113.1"
ALIGNED = "--iomem_align=4096"  # fio aligns its buffers only for direct I/O


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def checkpoint(root: Path, shared: bool, *options: str, preload: bool = False) -> float:
    """MiB/s, from the first open to the last fsync. A shared file has a region for each writer."""
    directory = root / "work"
    directory.mkdir()
    if shared:
        with (directory / "all").open("wb") as file:
            file.truncate(WRITERS * WRITER_BYTES)
    job = fio(
        *("--name=rank", f"--directory={directory}", f"--numjobs={WRITERS}", "--rw=write"),
        *(f"--size={WRITER_BYTES}", "--bs=1M", "--fallocate=none", "--create_on_open=1"),
        *("--end_fsync=1", "--zero_buffers", *options),
        *(("--filename=all", f"--offset_increment={WRITER_BYTES}") if shared else ()),
        preload=preload,
    )
    shutil.rmtree(directory)
    run("spillway", "drain")
    return float(job["write"]["bw_bytes"]) / MIB


def repeated(root: Path, shared: bool, *options: str, preload: bool = False) -> float:
    """The second of two. A virtual machine hands idle pages back, and is slow to get them again."""
    checkpoint(root, shared, *options, preload=preload)
    return checkpoint(root, shared, *options, preload=preload)


def aligned_over_device(name: str, samples: Samples, target: float | None) -> Figure:
    pair = {contender: samples[contender] for contender in ("aligned", "device")}
    return against(f"{name}, aligned, over device", pair, "device", target, "MiB/s")


def bare_pipe(device: Path) -> float:
    """Over the lab's link, and likewise the second of two."""
    command = (BUILD / "pipe", device, SERVER_ADDRESS, "/proc/1/ns/net", str(WRITERS))
    return [float(run(*command, str(WRITER_BYTES // MIB))) for _ in range(2)][1]


def prepare_volumes() -> Path:
    """The stock volume is reset to Gluster's defaults. Returns the device: its brick's."""
    run("gluster", "--mode=script", "volume", "reset", "stock")
    run("spillway", "enable", "--profile", "checkpoint")
    run("lab", "remount")
    break_in_devices()
    return place("MOUNT").with_name("stock-brick0")


def checkpoints(rounds: int) -> Iterator[Figure]:
    device, is_remote = prepare_volumes(), os.environ["LAB_REMOTE"] == "1"
    targets = {0: {"stock": 1.5, "mount": 1.3, "device": 0.85}, 500 * MIB: {"device": 0.9}}.get(
        int(os.environ["LAB_BRICK_BANDWIDTH"]), {}
    )
    if is_remote:
        targets = {"stock": 4, "mount": 1.3, "pipe": 0.8}
    for shared, name in ((False, "file per process"), (True, "shared file")):
        contenders = {
            "preload": partial(repeated, place("MOUNT"), shared, preload=True),
            "device": partial(repeated, device, shared, "--direct=1"),
            "mount": partial(repeated, place("MOUNT"), shared),
            "stock": partial(repeated, place("STOCK_MOUNT"), shared),
        }
        if is_remote:
            contenders["pipe"] = partial(bare_pipe, device)
        else:
            contenders["aligned"] = partial(repeated, place("MOUNT"), shared, ALIGNED, preload=True)
        samples = interleave(rounds, contenders, warm_up=False)
        for other in ("stock", "mount", "pipe" if is_remote else "device"):
            yield against(f"{name}, over {other}", samples, other, targets.get(other), "MiB/s")
        if not is_remote:
            yield aligned_over_device(name, samples, targets.get("device"))


def small(rounds: int) -> Iterator[Figure]:
    """Streams of 4 KiB writes. The device gets them through its page cache, as from any program."""
    device = prepare_volumes()
    samples = interleave(
        rounds,
        {
            "preload": partial(repeated, place("MOUNT"), False, "--bs=4k", preload=True),
            "device": partial(repeated, device, False, "--bs=4k"),
            "device, 1 MiB": partial(repeated, device, False, "--direct=1"),
            "mount": partial(checkpoint, place("MOUNT"), False, "--bs=4k", "--size=16M"),
        },
        warm_up=False,
    )
    for other, target in (("device", 0.5), ("device, 1 MiB", None), ("mount", None)):
        yield against(f"4 KiB writes, over {other}", samples, other, target, "MiB/s")


def over_mount(rounds: int, name: str, write: Callable[..., float]) -> Iterator[Figure]:
    prepare_volumes()
    samples = interleave(
        rounds,
        {
            "preload": partial(write, place("MOUNT"), preload=True),
            "mount": partial(write, place("MOUNT")),
            "stock": partial(write, place("STOCK_MOUNT")),
        },
        warm_up=False,
    )
    for other in ("mount", "stock"):
        yield against(f"{name}, over {other}", samples, other, None, "MiB/s")


def append(root: Path, preload: bool = False) -> float:
    """MiB/s of the second of two runs, with dd, since fio cannot open with O_APPEND."""
    paths = [root / f"appended.{number}" for number in range(WRITERS)]
    options = ("if=/dev/zero", "bs=1M", f"count={WRITER_BYTES // MIB}", "status=none")
    command = (*preloading(preload), "dd", *options, "oflag=append", "conv=notrunc,fsync")

    def write_all() -> None:
        with ThreadPoolExecutor(WRITERS) as pool:
            list(pool.map(lambda path: run(*command, f"of={path}"), paths))

    for _ in range(2):
        seconds = timed(write_all)
        for path in paths:
            path.unlink()
        run("spillway", "drain")
    return WRITERS * WRITER_BYTES / MIB / seconds


def appends(rounds: int) -> Iterator[Figure]:
    return over_mount(rounds, "appends", append)


def replicas(rounds: int) -> Iterator[Figure]:
    return over_mount(rounds, "file per process", partial(repeated, shared=False))


def restart(root: Path, *options: str, preload: bool = False) -> float:
    """MiB/s, of files that no page cache has."""
    directory = root / "restart"
    arguments = (
        *("--name=rank", f"--directory={directory}", f"--numjobs={WRITERS}"),
        *(f"--size={WRITER_BYTES}", "--bs=1M"),
    )
    if not directory.exists():
        directory.mkdir()
        fio(*arguments, "--rw=write", "--end_fsync=1")
        run("spillway", "drain")
    for cached in (directory, *(brick / "restart" for brick in bricks())):
        drop_caches(cached)
    job = fio(*arguments, "--rw=read", *options, preload=preload)
    return float(job["read"]["bw_bytes"]) / MIB


def restarts(rounds: int) -> Iterator[Figure]:
    break_in_devices()
    samples = interleave(
        rounds,
        {
            "preload": partial(restart, place("MOUNT"), preload=True),
            "aligned": partial(restart, place("MOUNT"), ALIGNED, preload=True),
            "mount": partial(restart, place("MOUNT")),
            "device": partial(restart, place("MOUNT").with_name("stock-brick0"), "--direct=1"),
        },
    )
    of_device = None if os.environ["LAB_REMOTE"] == "1" else 0.85
    for other, target in (("mount", None), ("device", of_device)):
        yield against(f"file per process, over {other}", samples, other, target, "MiB/s")
    yield aligned_over_device("file per process", samples, of_device)


def restart_from_stubs(preload: bool = False) -> float:
    """MiB/s, of files that have just been evicted, and that no page cache has."""
    directory = place("MOUNT") / "stubs"
    arguments = ("--name=rank", f"--directory={directory}", f"--numjobs={WRITERS}", "--bs=1M")
    directory.mkdir()
    fio(*arguments, f"--size={WRITER_BYTES}", "--rw=write", "--end_fsync=1", preload=True)
    run("spillway", "evict", directory)
    for cached in (directory, place("PFS") / "stubs"):
        drop_caches(cached)
    job = fio(*arguments, f"--size={WRITER_BYTES}", "--rw=read", preload=preload)
    shutil.rmtree(directory)
    run("spillway", "drain")
    return float(job["read"]["bw_bytes"]) / MIB


def stubs(rounds: int) -> Iterator[Figure]:
    break_in_devices()
    samples = interleave(
        rounds,
        {
            "preload": partial(restart_from_stubs, preload=True),
            "mount": partial(restart_from_stubs, preload=False),
            "PFS": partial(restart, place("PFS").with_name("pfs-device")),
        },
    )
    for other in ("mount", "PFS"):
        yield against(f"evicted files, over {other}", samples, other, None, "MiB/s")


def demotion(rounds: int) -> Iterator[Figure]:
    """The other tool copies the brick's files to the same device, and syncs them."""
    break_in_devices()
    directory, source = place("MOUNT") / "work", bricks()[0] / "work"
    copy = place("PFS").with_name("pfs-device") / "copy"

    def drain() -> None:
        run("spillway", "drain", "--json")

    def direct_copy() -> None:
        options = ("bs=1M", "iflag=direct", "oflag=direct", "conv=fsync", "status=none")
        run("dd", f"if={source}/0", f"of={copy}/0", *options)

    def rsync() -> None:
        run("rsync", "--archive", "--fsync", f"{source}/", copy)

    def rsync_then_sync() -> None:
        run("rsync", "--archive", f"{source}/", copy)
        run("sync", "--file-system", copy)

    def once(files: int, size: int, other: Callable[[], None], order: list[int]) -> list[float]:
        directory.mkdir()
        copy.mkdir()
        block = os.urandom(min(size, MIB))
        for number in range(files):
            with (directory / str(number)).open("wb") as file:
                for _ in range(size // len(block)):
                    file.write(block)
        seconds = [0.0, 0.0]
        order.reverse()
        for index in order:
            drop_caches(source)
            seconds[index] = timed((drain, other)[index])
        shutil.rmtree(directory)
        shutil.rmtree(copy)
        drain()
        return seconds

    for name, files, size, other, amount, low, unit in (
        ("a large file", 1, LARGE_FILE_BYTES, direct_copy, LARGE_FILE_BYTES / MIB, 0.9, "MiB/s"),
        ("4 KiB files", 2000, 4096, rsync, 2000, 1, "files/s"),
        ("4 KiB files, one sync", 2000, 4096, rsync_then_sync, 2000, None, "files/s"),
    ):
        if other is rsync and os.environ["LAB_PFS_LATENCY"] != "0":
            continue  # it would wait for each file in turn
        pairs = interleave(rounds, {"": partial(once, files, size, other, [0, 1])})[""]
        samples = {
            contender: [amount / pair[index] for pair in pairs]
            for index, contender in enumerate(("spillway", other.__name__))
        }
        yield against(name, samples, other.__name__, low, unit)


BENCHMARKS = (checkpoints, small, appends, replicas, restarts, stubs, demotion)
