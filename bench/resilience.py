"""CoREC's five workloads: four writers, each with a file, for twenty steps."""

import os
import shutil
import socket
import statistics
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from .figure import Figure, Samples, interleave, paired
from .lab import MIB, bricks, fio_jobs, is_healed, path_on_brick, place, run, status, wait_until

FILES = 4
FILE_BYTES = 64 * MIB
QUARTER = FILE_BYTES // 4
HOT_BYTES = 12 * MIB  # a 67% bound lets 23% be hot
STEPS = 20
COMPUTE_SECONDS = 1.0

VOLUMES = {
    "spillway": ("MOUNT", "brick"),
    "replicated": ("STOCK_MOUNT", "stock-brick"),
    "dispersed": ("DISPERSED_MOUNT", "dispersed-brick"),
}

# What each writer does in a step.
WORKLOADS: dict[str, Callable[[int], list[str]]] = {
    "whole domain": lambda _: ["--rw=write", f"--size={FILE_BYTES}"],
    "rotating subdomains": lambda step: [
        "--rw=write",
        f"--offset={step % 4 * QUARTER}",
        f"--size={QUARTER}",
    ],
    "hot spot": lambda _: ["--rw=write", f"--size={HOT_BYTES}"],
    "random": lambda step: [
        "--rw=randwrite",
        f"--size={FILE_BYTES}",
        f"--io_size={QUARTER}",
        f"--randseed={step}",
        "--randrepeat=0",
    ],
}
READ_ALL = ["--rw=read", f"--size={FILE_BYTES}"]


def step_seconds(files: list[Path], options: list[str]) -> float:
    """Until the slowest has its data on the bricks. fio drops the client's cache first."""
    jobs = [part for path in files for part in ("--name=rank", f"--filename={path}")]
    common = (
        "--bs=1M",
        "--fallocate=none",
        "--create_on_open=1",
        "--end_fsync=1",
        "--scramble_buffers=1",
    )
    return max(float(job["job_runtime"]) for job in fio_jobs(*common, *options, *jobs)) / 1000


def used_bytes(volume: str) -> int:
    devices = [os.statvfs(path) for path in place("MOUNT").parent.glob(f"{VOLUMES[volume][1]}?")]
    return sum((device.f_blocks - device.f_bfree) * device.f_frsize for device in devices)


def is_at_rest() -> bool:
    figures = status()["resilience"]
    return bool(
        figures["pending_chunks"] == 0
        and (figures["efficiency_percent"] or 100) >= figures["bound_percent"]
    )


class Domain:
    """A volume's files, half of them on each replica set."""

    def __init__(self, volume: str) -> None:
        self.volume = volume
        self.directory = place(VOLUMES[volume][0]) / "domain"
        self.directory.mkdir()
        self.empty_bytes = used_bytes(volume)
        self.files = []
        for rank in range(FILES):
            home = self.directory / str(rank)
            home.mkdir()
            brick = rank % 2 * (len(bricks()) - 1)
            self.files.append(
                home / "rank" if volume == "dispersed" else path_on_brick(home, brick)
            )
        step_seconds(self.files, WORKLOADS["whole domain"](0))
        self.settle()

    def efficiency(self) -> float:
        return 100 * FILES * FILE_BYTES / (used_bytes(self.volume) - self.empty_bytes)

    def settle(self) -> None:
        time.sleep(COMPUTE_SECONDS)
        wait_until(is_at_rest)
        time.sleep(COMPUTE_SECONDS)

    def remove(self) -> None:
        shutil.rmtree(self.directory)
        wait_until(lambda: used_bytes(self.volume) < self.empty_bytes + 4 * MIB)


@dataclass
class Outcome:
    seconds: float = 0
    efficiencies: list[float] = field(default_factory=list)
    settled: float = 0


def write_steps(volume: str, workload: str) -> Outcome:
    domain, outcome, done = Domain(volume), Outcome(), threading.Event()

    def sample() -> None:
        while not done.wait(0.05):
            outcome.efficiencies.append(domain.efficiency())

    sampler = threading.Thread(target=sample, daemon=True)
    sampler.start()
    for step in range(STEPS):
        outcome.seconds += step_seconds(domain.files, WORKLOADS[workload](step))
        time.sleep(COMPUTE_SECONDS)
    done.set()
    sampler.join()
    domain.settle()
    outcome.settled = domain.efficiency()
    domain.remove()
    return outcome


def describe_space(volume: str, outcomes: list[Outcome]) -> str:
    lowest = min(min(outcome.efficiencies) for outcome in outcomes)
    mean = statistics.mean(statistics.mean(outcome.efficiencies) for outcome in outcomes)
    settled = statistics.median(outcome.settled for outcome in outcomes)
    return f"{volume}: efficiency lowest {lowest:.1f}%, mean {mean:.1f}%, settled {settled:.1f}%"


def writes(rounds: int) -> Iterator[Figure]:
    for workload in WORKLOADS:
        outcomes = interleave(
            rounds,
            {volume: partial(write_steps, volume, workload) for volume in VOLUMES},
            warm_up=False,
        )
        seconds = {
            volume: [outcome.seconds for outcome in each] for volume, each in outcomes.items()
        }
        note = "\n".join(describe_space(volume, each) for volume, each in outcomes.items())
        yield Figure(
            f"{workload}, over dispersed",
            paired(seconds["spillway"], seconds["dispersed"]),
            high=0.85,
            unit="s",
            samples=seconds,
            plot="Write time",
            note=note,
        )
        yield Figure(
            f"{workload}, over replicated",
            paired(seconds["spillway"], seconds["replicated"]),
            high=1.04 if workload == "hot spot" else None,
            unit="s",
            samples=seconds,
        )


def read_steps(domain: Domain) -> list[float]:
    return [step_seconds(domain.files, READ_ALL) for _ in range(STEPS)]


def recode(domain: Domain) -> None:
    wait_until(is_healed)
    wait_until(lambda: status()["healthy"])
    run("spillway", "protect", "--encode-now", domain.directory)


def read_through_failures(domain: Domain, victims: list[str], samples: Samples) -> None:
    """The bricks are wiped, and then come back empty: the reading is what repairs them."""
    samples["whole"].append(statistics.mean(read_steps(domain)))
    for victim in victims:
        run("lab", "wipe", "brick", victim)
    samples["degraded"].append(statistics.mean(read_steps(domain)))
    run("lab", "start", "bricks")
    steps = read_steps(domain)
    samples["recovering"].append(statistics.mean(steps))
    samples["first step of recovery"].append(steps[0])
    recode(domain)


def loopback_seconds(count: int) -> float:
    """The processor time of sending so many bytes by TCP, with nothing else done to them."""
    block, received = bytes(MIB // 2), bytearray(MIB // 2)
    blocks = count // len(block)
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(server.getsockname()) as sender,
        server.accept()[0] as receiver,
    ):

        def send() -> None:
            for _ in range(blocks):
                sender.sendall(block)

        sending = threading.Thread(target=send)
        start = time.process_time()
        sending.start()
        for _ in range(blocks):
            receiver.recv_into(received, 0, socket.MSG_WAITALL)
        sending.join()
        return time.process_time() - start


def reads(rounds: int) -> Iterator[Figure]:
    domains = {volume: Domain(volume) for volume in VOLUMES}
    ours = domains["spillway"]
    recode(ours)
    seconds = interleave(
        rounds * STEPS // 3,
        {
            volume: partial(step_seconds, domain.files, READ_ALL)
            for volume, domain in domains.items()
        },
    )
    for other in ("replicated", "dispersed"):
        yield Figure(
            f"read-all, all coded, over {other}",
            paired(seconds["spillway"], seconds[other]),
            high=1.1 if other == "replicated" else None,
            unit="s",
            samples=seconds,
        )
    remote_bytes = FILES * FILE_BYTES * (len(bricks()) - 1) // len(bricks())
    cores = len(os.sched_getaffinity(0))
    yield Figure(
        "the same with only a bare pipe's work added, over replicated",
        [1 + loopback_seconds(remote_bytes) / cores / each for each in seconds["replicated"]],
    )

    paper = {"degraded": (1.08, 1.22), "recovering": (1.03, 1.14)}
    for failures in range(1, status()["resilience"]["replicas"]):
        samples: Samples = {name: [] for name in ("whole", *paper, "first step of recovery")}
        for _ in range(rounds):
            read_through_failures(ours, ["0", str(len(bricks()) - 1)][:failures], samples)
        for name in list(samples)[1:]:
            yield Figure(
                f"{failures} lost, {name}",
                paired(samples[name], samples["whole"]),
                high=paper[name][failures - 1] if name in paper else None,
                unit="s",
                samples={key: samples[key] for key in (name, "whole")},
            )


BENCHMARKS = (writes, reads)
