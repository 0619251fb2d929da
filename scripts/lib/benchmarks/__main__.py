"""The program behind scripts/bench: starts a lab for each benchmark, and reports."""

import argparse
import json
import statistics
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

from .lab import SOURCE_ROOT, run
from .measure import Figure

PAIRED = "--stock-twin --bricks 1 --brick-size 1G"

# Throttled devices show what a job sees when the device is the limit. Bare ones show the CPU's
# cost, and vary so much from run to run that they need many rounds.
LABS = (
    ("overhead", "150 MiB/s bricks", 9, f"{PAIRED} --brick-bandwidth 150M"),
    ("overhead", "bricks in memory", 31, PAIRED),
    ("throttle", "brick in memory", 3, "--bricks 1 --brick-size 2G --set quiet-time=1d"),
    (
        "capacity",
        "150 MiB/s bricks, 80 MiB/s PFS",
        1,
        "--stock-twin --brick-bandwidth 150M --pfs-bandwidth 80M",
    ),
    ("evicted", "100 MiB/s PFS", 5, f"{PAIRED} --pfs-bandwidth 100M"),
    ("evicted", "PFS in memory", 31, PAIRED),
)


def is_met(figure: Figure) -> bool:
    ratio = statistics.median(figure.ratios)
    return ratio >= figure.low and (figure.high is None or ratio <= figure.high)


def describe(figure: Figure) -> str:
    target = f"{figure.low} to {figure.high}" if figure.high else f"at least {figure.low}"
    medians = ", ".join(f"{name} {statistics.median(v):.1f}" for name, v in figure.samples.items())
    return (
        f"  {figure.name:36} {statistics.median(figure.ratios):.2f}x"
        f" ({min(figure.ratios):.2f} to {max(figure.ratios):.2f}), target {target}:"
        f" {'met' if is_met(figure) else 'MISSED'}\n  {'':36} {medians} {figure.unit}"
    )


def main() -> int:
    names = list(dict.fromkeys(lab[0] for lab in LABS))
    parser = argparse.ArgumentParser(prog="scripts/bench")
    parser.add_argument("names", nargs="*")
    parser.add_argument("--rounds", type=int)
    parser.add_argument("--json", type=Path)
    arguments = parser.parse_args()
    if not set(arguments.names) <= set(names) or arguments.rounds not in (None, *range(1, 1001)):
        parser.error(f"the benchmarks are {', '.join(names)}, with 1 to 1000 rounds")

    results = []
    for name, setting, rounds, options in LABS:
        if arguments.names and name not in arguments.names:
            continue
        print(f"{name}, {setting}", flush=True)
        body = (
            sys.executable,
            "-B",
            "-m",
            "benchmarks.measure",
            name,
            str(arguments.rounds or rounds),
        )
        try:
            output = run(SOURCE_ROOT / "scripts/lab", *options.split(), "--", *body)
        except subprocess.CalledProcessError:
            print(f"bench: {name} failed", file=sys.stderr)
            return 1
        for figure in (Figure(**fields) for fields in json.loads(output)):
            print(describe(figure), flush=True)
            results.append({**asdict(figure), "lab": options, "met": is_met(figure)})
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=1) + "\n")
    return 0 if all(result["met"] for result in results) else 1


sys.exit(main())
