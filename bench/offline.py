"""The benchmarks that need no cluster: the simulator's experiments, and the cost of placement."""

import statistics
from collections.abc import Iterator
from itertools import groupby

from .figure import Figure, paired
from .lab import BUILD, SOURCE_ROOT, run, simulate


def placement(rounds: int) -> Iterator[Figure]:
    """If the cost is logarithmic, each tenfold of files adds the same: a ratio of 1, not 10."""
    comparisons = []
    for files in (10_000, 100_000, 1_000_000):
        rows = [run(BUILD / "placement", str(files)).split() for _ in range(rounds)]
        counts = [float(row[1]) for row in rows]
        comparisons.append(statistics.median(counts))
        yield Figure(
            f"{files:,} files",
            [count / comparisons[0] for count in counts],
            unit="comparisons",
            samples={"decision": counts},
            plot="The cost of a placement decision",
            note=f"{statistics.median(float(row[0]) for row in rows):.0f} ns",
        )
    steps = {
        "second": [comparisons[2] - comparisons[1]],
        "first": [comparisons[1] - comparisons[0]],
    }
    yield Figure(
        "added by each tenfold", paired(*steps.values()), high=2, unit="comparisons", samples=steps
    )


def encoding(rounds: int) -> Iterator[Figure]:
    """One chunk's buffers, over and over, on one processor."""
    for code in ("RS(4,3)", "RS(6,4)", "RS(6,5)"):
        rows = [run(BUILD / "encoding", code).split() for _ in range(rounds)]
        samples = {
            name: [float(row[i]) for row in rows]
            for i, name in enumerate(("spillway", "ISA-L", "with checksums"))
        }
        yield Figure(code, paired(samples["spillway"], samples["ISA-L"]), 0.9, samples=samples)


def compare(scenario: str, member: str, unit: str, scale: float, plot: str) -> Iterator[Figure]:
    """One figure for each run of the scenario's last list: its first value over its last."""
    runs = simulate(SOURCE_ROOT / f"scenarios/{scenario}.scenario")
    for name, group in groupby(
        runs, lambda result: " ".join(list(result["settings"].values())[:-1])
    ):
        samples = {
            list(result["settings"].values())[-1]: [result[member] * scale] for result in group
        }
        first, *_, last = (values[0] for values in samples.values())
        yield Figure(
            name or scenario,
            [first / last if last else 0],
            unit=unit,
            samples=samples,
            plot=f"Simulated: {plot}",
        )


def near_optimum() -> Iterator[Figure]:
    runs = simulate(SOURCE_ROOT / "scenarios/restarts.scenario")
    by_risk = [result for result in runs if result["settings"]["placement-policy"] == "risk"]
    for known, low in (("rates", 0.95), ("failures", None)):
        ratios = [result["hit_ratio"] / result[f"hit_ratio_knowing_{known}"] for result in by_risk]
        yield Figure(f"restart hits over the optimum that knows the {known}", ratios, low)


def simulated(_rounds: int) -> Iterator[Figure]:
    yield from compare("burst", "stalled_checkpoints", "stalled checkpoints", 1, "one burst")
    yield from compare("sustained", "latency_seconds", "s", 1, "sustained load")
    yield from compare("latency", "latency_seconds", "s", 1, "latency by load and spread")
    yield from compare("restarts", "hit_ratio", "% of restarts from SSD", 100, "placement")
    yield from near_optimum()
    yield from compare("versions", "hit_ratio", "% of restarts from SSD", 100, "versions")
    yield from compare("large", "latency_seconds", "s", 1, "10,000 jobs")
