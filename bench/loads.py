"""Periodic checkpoints at three loads and three degrees of congestion, under each policy."""

import os
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from .figure import Figure
from .lab import MIB, fio_jobs, place, run, simulate, status

PERIOD_SECONDS = 10
JOBS = 8
LOADS = (130, 160, 190)
SPREADS = {"low": 100, "medium": 50, "high": 10}
BASELINES = ("static", "maxbw", "maxeff", "dedicated")
POLICIES = ("adaptive", "patterns", *BASELINES)


@dataclass(frozen=True)
class Cell:
    """Its first period, in which nothing is known of the jobs, is not measured."""

    name: str
    checkpoint_bytes: int
    spread_percent: int
    periods: int

    def fio(self, versions: range, *, verify: bool) -> list[float]:
        arguments = [
            f"--size={self.checkpoint_bytes}",
            "--rw=write",
            "--bs=1M",
            "--fallocate=none",
            "--create_on_open=1",
            "--create_serialize=0",
            "--end_fsync=1",
            "--verify=crc32c",
            "--verify_state_save=0",
            "--verify_only" if verify else "--do_verify=0",
        ]
        for version in versions:
            for job in range(JOBS):
                start = PERIOD_SECONDS * (version + self.spread_percent / 100 * job / JOBS)
                arguments += [
                    f"--name={job}.{version}",
                    f"--filename={place('MOUNT')}/job{job}/step{version}",
                    f"--startdelay={0 if verify else round(start * 1000)}ms",
                ]
        return [result["job_runtime"] / 1000 for result in fio_jobs(*arguments)]

    def simulate(self, policy: str) -> float:
        (brick,) = status()["bricks"]
        settings = {
            **brick["control"]["device"],
            "capacity": brick["capacity_bytes"] - brick["used_bytes"],
            "period": PERIOD_SECONDS,
            "warm-up": 1,
            "periods": self.periods,
            "jobs": JOBS,
            "checkpoint": self.checkpoint_bytes,
            "spread": self.spread_percent,
            "quiet-time": 0,
            "demotion-policy": policy,
            "scheduler": "off" if policy == "dedicated" else "on",
        }
        with tempfile.NamedTemporaryFile("w") as file:
            print(
                *(f"{key} = {value}" for key, value in settings.items()),
                sep="\n",
                file=file,
                flush=True,
            )
            return float(simulate(Path(file.name))[0]["latency_seconds"])


@dataclass(frozen=True)
class Latency:
    """Means over checkpoints, in seconds."""

    total: float
    wait: float
    stall: float
    direct_share: float
    simulated: float

    def __str__(self) -> str:
        return (
            f"{self.total:.2f} s = {self.wait:.2f} wait + {self.stall:.2f} stall"
            f" + {self.total - self.wait - self.stall:.2f} transfer;"
            f" {self.direct_share:.0%} direct; simulated {self.simulated:.2f} s"
        )


def restart_with(policy: str) -> None:
    """A new daemon, which remembers no load and no job."""
    config = Path(os.environ["SPILLWAY_CONFIG"])
    settings = {"demotion-policy": policy, "period": str(PERIOD_SECONDS), "quiet-time": "0"}
    kept = [
        line for line in config.read_text().splitlines() if not line.startswith(tuple(settings))
    ]
    config.write_text("\n".join([*kept, *map(" = ".join, settings.items()), ""]))
    queues = "off" if policy == "dedicated" else "on"
    run(
        "gluster",
        "volume",
        "set",
        os.environ["SPILLWAY_VOLUME"],
        "user.xlator.scheduler.queues",
        queues,
    )
    run("lab", "kill", "daemon")
    run("lab", "start", "daemon")
    run("spillway", "drain", "--json")


def measure(cell: Cell, policy: str) -> Latency:
    """Any error, or a wrong byte in the last period's checkpoints, ends the benchmark."""
    restart_with(policy)
    simulated = cell.simulate(policy)
    directories = [place("MOUNT") / f"job{job}" for job in range(JOBS)]
    for directory in directories:
        directory.mkdir()
        run(
            "spillway",
            "job",
            "add",
            directory.name,
            f"--dir={directory}",
            f"--period={PERIOD_SECONDS}",
        )
    if policy not in BASELINES:  # the daemon's periods begin at multiples of their length
        time.sleep(-time.time() % PERIOD_SECONDS)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(cell.fio, range(1 + cell.periods), verify=False)
        time.sleep(PERIOD_SECONDS)
        before = status()
        seconds = running.result()[JOBS:]
    after = status()
    cell.fio(range(cell.periods, cell.periods + 1), verify=True)
    for directory in directories:
        shutil.rmtree(directory)

    def grown(key: str) -> float:
        return float(after[f"total_{key}"] - before[f"total_{key}"])

    latency = Latency(
        statistics.mean(seconds),
        grown("queue_wait_ms") / 1000 / len(seconds),
        grown("stall_ms") / 1000 / len(seconds),
        grown("direct_bytes") / grown("written_bytes"),
        simulated,
    )
    print(f"    {cell.name}, {policy}: {latency}", file=sys.stderr, flush=True)
    return latency


def against_best_baseline(name: str, seconds: dict[str, float], high: float) -> Figure:
    return Figure(
        name,
        [seconds["adaptive"] / min(seconds[policy] for policy in BASELINES)],
        high=high,
        unit="s",
        samples={policy: [each] for policy, each in seconds.items()},
        plot="Mean checkpoint latency",
    )


def loads(periods: int) -> Iterator[Figure]:
    print(run("spillway", "calibrate"), file=sys.stderr)
    capacity = status()["capacity_bytes"]
    results = []
    for load in LOADS:
        for congestion, spread in SPREADS.items():
            size = round(capacity * load / 100 / JOBS / MIB) * MIB
            cell = Cell(f"{load}% {congestion}", size, spread, periods)
            latencies = {policy: measure(cell, policy) for policy in POLICIES}
            results.append(latencies)
            totals = {policy: latency.total for policy, latency in latencies.items()}
            figure = against_best_baseline(cell.name, totals, 1.05)
            figure.note = "\n".join(f"{policy}: {latency}" for policy, latency in latencies.items())
            yield figure

    means = {policy: statistics.mean(cell[policy].total for cell in results) for policy in POLICIES}
    yield against_best_baseline("all nine", means, 0.85)
    for policy in POLICIES:
        pairs = {
            "simulated": [cell[policy].simulated for cell in results],
            "live": [cell[policy].total for cell in results],
        }
        ratios = [cell[policy].simulated / cell[policy].total for cell in results]
        yield Figure(f"simulated over live, {policy}", ratios, unit="s", samples=pairs)
