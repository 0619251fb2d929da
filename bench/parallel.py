"""Programs of many processes: what each pays for the preload library, IOR, mdtest and DLIO."""

import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from pathlib import Path

from .figure import Figure, against, interleave
from .lab import MIB, place, preloading, run
from .speed import WRITER_BYTES, WRITERS, prepare_volumes

RANKS = 64
DLIO_BYTES = 96 * MIB

# When told to, it times its first write, and prints that and its resident memory. It then stays.
RANK = """
import os, sys, time
data, fd = bytes(1 << 20), os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT)
print(flush=True), input()
start = time.perf_counter()
os.write(fd, data)
seconds = time.perf_counter() - start
os.write(fd, data), os.write(fd, data)
print(seconds, open("/proc/self/statm").read().split()[1], flush=True), sys.stdin.read()
"""


def ask(rank: subprocess.Popen[str]) -> list[float]:
    print(file=rank.stdin, flush=True)
    return read_numbers(rank)


def read_numbers(rank: subprocess.Popen[str]) -> list[float]:
    return [float(word) for word in rank.stdout.readline().split()] if rank.stdout else []


def costs(preload: bool) -> tuple[float, float]:
    """A rank's mean ms to start and, if preloaded, to make its first write; and its mean MiB."""
    directory = place("MOUNT") / "ranks"
    directory.mkdir()
    started, seconds = [], []
    for number in range(RANKS):
        command = (*preloading(preload), sys.executable, "-c", RANK, f"{directory}/{number}")
        start = time.perf_counter()
        rank = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        read_numbers(rank)
        seconds.append(time.perf_counter() - start)
        started.append(rank)
    writes, pages = zip(*map(ask, started), strict=True)
    for rank in started:
        rank.communicate()
    shutil.rmtree(directory)
    return 1000 * (sum(seconds) + preload * sum(writes)) / RANKS, statistics.mean(
        pages
    ) * 4096 / MIB


def ranks(rounds: int) -> Iterator[Figure]:
    """They take turns, so that the time is each one's own and not that of a queue for two cores."""
    samples = interleave(rounds, {"with": partial(costs, True), "without": partial(costs, False)})
    for index, (name, most) in enumerate((("ms", 50), ("MiB", 16))):
        added = [ours[index] - base[index] for ours, base in zip(*samples.values(), strict=True)]
        yield Figure(f"{name} added to each of {RANKS} ranks", added, high=most)


def launch(preload: bool, *command: str | Path) -> str:
    """What the program logs is shown only if it fails."""
    line = ("mpiexec.mpich", "-n", str(WRITERS), *preloading(preload), *command)
    result = subprocess.run(line, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(result.stderr)
    run("spillway", "drain")
    return result.stdout


def run_ior(root: Path, *options: str, preload: bool = False) -> float:
    """MiB/s of the second of two runs."""
    output = launch(
        preload,
        *("ior", "-o", root / "ior", "-b", str(WRITER_BYTES), "-t", "1m", "-w", "-e"),
        *("-i", "2", "-O", "summaryFormat=JSON", *options),
    )
    results = json.loads(output[output.index("{") :])["tests"][0]["Results"]
    return float(results[-1]["bwMiB"])


def ior(rounds: int) -> Iterator[Figure]:
    device = prepare_volumes()
    for name, options in (("file per process", ("-F",)), ("shared file", ())):
        samples = interleave(
            rounds,
            {
                "preload": partial(run_ior, place("MOUNT"), *options, preload=True),
                "device": partial(run_ior, device, *options, "--posix.odirect"),
                "stock": partial(run_ior, place("STOCK_MOUNT"), *options),
            },
            warm_up=False,
        )
        for other in ("device", "stock"):
            yield against(f"{name}, over {other}", samples, other, None, "MiB/s")


def run_mdtest(root: Path, preload: bool = False) -> dict[str, float]:
    output = launch(preload, "mdtest", "-d", root / "mdtest", "-F", "-u", "-n", "500", "-w", "3901")
    rates = re.findall(r"^ *File (creation|stat|removal)[ :]+([\d.]+)", output, re.MULTILINE)
    return {phase: float(rate) for phase, rate in rates}


def mdtest(rounds: int) -> Iterator[Figure]:
    prepare_volumes()
    results = interleave(
        rounds,
        {
            "preload": partial(run_mdtest, place("MOUNT"), preload=True),
            "stock": partial(run_mdtest, place("STOCK_MOUNT")),
        },
        warm_up=False,
    )
    for phase in ("creation", "stat", "removal"):
        samples = {who: [one[phase] for one in runs] for who, runs in results.items()}
        yield against(f"{phase}, over stock", samples, "stock", None, "files/s")


def run_dlio(root: Path, preload: bool = False) -> float:
    """MiB/s of the second of two checkpoints, as DLIO times it: on rank 0, and with no fsync."""
    with tempfile.TemporaryDirectory() as scratch:
        settings = {
            "workflow": "{generate_data:true,checkpoint:true,evaluation:false}",
            "dataset": f"{{data_folder:{scratch}/data,num_files_train:16}}",
            "reader": "{read_threads:0}",
            "train": "{epochs:2,computation_time:0}",
            "checkpoint": f"{{checkpoint_folder:{root}/dlio,type:all_ranks,num_layers:0,"
            f"model_size:{DLIO_BYTES},optimization_groups:[],epochs_between_checkpoints:1}}",
        }
        overrides = [f"++workload.{key}={value}" for key, value in settings.items()]
        launch(preload, "dlio_benchmark", f"hydra.run.dir={scratch}", *overrides)
        times = json.loads(Path(scratch, "per_epoch_stats.json").read_text())["2"]["ckpt1"]
    shutil.rmtree(root / "dlio")
    elapsed = datetime.fromisoformat(times["end"]) - datetime.fromisoformat(times["start"])
    return WRITERS * DLIO_BYTES / MIB / elapsed.total_seconds()


def dlio(rounds: int) -> Iterator[Figure]:
    """PyTorch's own checkpoints. The device gets them through its page cache."""
    device = prepare_volumes()
    samples = interleave(
        rounds,
        {
            "preload": partial(run_dlio, place("MOUNT"), preload=True),
            "device": partial(run_dlio, device),
            "stock": partial(run_dlio, place("STOCK_MOUNT")),
        },
        warm_up=False,
    )
    for other in ("device", "stock"):
        yield against(f"checkpoints, over {other}", samples, other, None, "MiB/s")


BENCHMARKS = (ranks, ior, mdtest, dlio)
