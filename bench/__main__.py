"""The program behind scripts/bench: starts a lab for each benchmark, and reports."""

import argparse
import json
import shutil
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

from .figure import Figure
from .lab import SOURCE_ROOT, run
from .plots import draw_all

PAIRED = "--stock-twin --bricks 1 --brick-size 1G"
# A trim would free the memory that stands for a device, which a stock volume keeps.
RESTING = "--set quiet-time=1d --set demote-above=100% --set trim-rate=off"
FAST = f"--stock-twin --bricks 1 --brick-size 1G --pfs-size 1G {RESTING}"
IDLE = f"--stock-twin --brick-size 384M --pfs-size 64M {RESTING}"
DISTANT = f"--bricks 1 --brick-size 1536M --pfs-size 3G --pfs-latency 5ms {RESTING}"
STRIPED = f"--striped --bricks 4 --brick-size 1280M --pfs-size 4G {RESTING}"
COPYING = f"--stock-twin --bricks 1 --brick-size 2560M --pfs-size 4608M {RESTING}"
COLLIDING = "--stock-twin --brick-size 1G --set quiet-time=1d"
RECOVERING = "--features recovery --brick-size 1G"
CODING = "--features resilience --brick-size 1G"
ARRANGING = "--features layout --stock-twin --brick-size 2G"
DISKS = f"{ARRANGING} --brick-iops 150 --brick-bandwidth 150M"
STAGING = "--features staging --brick-size 3G --pfs-size 4G --set staging-memory=8G"
OPTIONAL_TOOLS = {"ior": "ior", "mdtest": "mdtest", "dlio": "dlio_benchmark"}

# Throttled devices show what a job sees when the device is the limit. Bare ones show the CPU's
# cost, and vary so much from run to run that they need many rounds. No options means no lab.
LABS = (
    ("idle", "distributed", 5, f"{IDLE} --bricks 1 --features burst,recovery,layout"),
    ("idle", "replicated", 5, f"{IDLE} --features burst,resilience,layout"),
    ("checkpoints", "brick in memory", 5, FAST),
    ("checkpoints", "500 MiB/s brick", 3, f"{FAST} --brick-bandwidth 500M"),
    ("checkpoints", "remote brick in memory", 5, f"{FAST} --remote-clients"),
    ("small", "brick in memory", 5, FAST),
    ("appends", "brick in memory", 5, FAST),
    ("replicas", "two bricks in memory", 5, f"{FAST} --bricks 2 --replicas 2"),
    ("stubs", "remote brick in memory", 5, f"{FAST} --pfs-size 2G --remote-clients"),
    ("restarts", "brick in memory", 9, FAST),
    ("restarts", "remote brick in memory", 5, f"{FAST} --remote-clients"),
    ("ranks", "brick in memory", 3, FAST),
    ("ranks", "remote brick in memory", 3, f"{FAST} --remote-clients"),
    ("ior", "brick in memory", 3, FAST),
    ("ior", "remote brick in memory", 3, f"{FAST} --remote-clients"),
    ("rank-files", "two bricks in memory", 3, COLLIDING),
    ("mdtest", "brick in memory", 3, FAST),
    ("dlio", "brick in memory", 3, FAST),
    ("dlio", "remote brick in memory", 3, f"{FAST} --remote-clients"),
    (
        "peers",
        "100 MiB/s SSD, 45 MiB/s PFS",
        3,
        "--stock-twin --bricks 1 --brick-size 256M --brick-bandwidth 100M --pfs-bandwidth 45M",
    ),
    ("demotion", "devices in memory", 5, f"--bricks 1 --brick-size 1536M --pfs-size 3G {RESTING}"),
    ("demotion", "5 ms PFS", 3, DISTANT),
    *(
        ("scaling", f"{count} bricks", 3, f"--stock-twin --bricks {count} --set quiet-time=0")
        for count in (1, 8)
    ),
    *(
        ("servers", f"{count} servers", 2, f"--servers {count} --set quiet-time=0")
        for count in (4, 16)
    ),
    ("thousand-servers", "simulated bricks, real Redis", 1, "--features none --bricks 1"),
    (
        "flood",
        "100 MiB/s brick, 45 MiB/s PFS",
        3,
        "--bricks 1 --brick-size 256M --brick-bandwidth 100M --pfs-bandwidth 45M",
    ),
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
    ("cache-imports", "a million files on the PFS", 9, "--pfs-size 4G"),
    (
        "cache-reads",
        "100 MiB/s PFS",
        9,
        f"--bricks 1 --brick-size 1G --pfs-bandwidth 100M {RESTING}",
    ),
    ("cache-latency", "5 ms PFS", 5, DISTANT),
    ("cache-latency", "5 ms and 400 MiB/s PFS", 3, f"{DISTANT} --pfs-bandwidth 400M"),
    ("stripes-speed", "four 100 MiB/s bricks", 3, f"{STRIPED} --brick-bandwidth 100M"),
    ("stripes-stock", "four bricks in memory", 5, f"{STRIPED} --stock-twin"),
    ("stripes-pfs-bytes", "two copies", 3, f"{STRIPED} --replicas 2"),
    ("copier-small", "devices in memory", 1, COPYING),
    ("copier-large", "devices in memory", 3, COPYING),
    ("collisions", "one 100 MiB/s brick", 5, f"{COLLIDING} --bricks 1 --brick-bandwidth 100M"),
    (
        "collisions",
        "one remote 100 MiB/s brick",
        3,
        f"{COLLIDING} --bricks 1 --brick-bandwidth 100M --remote-clients",
    ),
    ("collisions", "two 50 MiB/s bricks", 3, f"{COLLIDING} --bricks 2 --brick-bandwidth 50M"),
    (
        "loads",
        "100 MiB/s brick, 45 MiB/s PFS",
        2,
        "--bricks 1 --brick-size 256M --brick-bandwidth 100M --pfs-bandwidth 45M",
    ),
    ("input-reading", "four bricks, 1 MiB stripes", 1, RECOVERING),
    ("input-computing", "four bricks, 1 MiB stripes", 3, RECOVERING),
    ("input-detection", "four bricks, 1 MiB stripes", 3, RECOVERING),
    ("input-load", "four bricks of 5 MiB/s", 3, f"{RECOVERING} --brick-bandwidth 5M"),
    ("input-blast", "four bricks, 1 MiB stripes", 1, RECOVERING),
    ("input-undisturbed", "four bricks, 1 MiB stripes", 61, f"{RECOVERING} --stock-twin"),
    ("coded-writes", "two copies, RS(4,3)", 3, f"{CODING} --stock-twin --dispersed-twin"),
    ("coded-reads", "two copies, RS(4,3)", 3, f"{CODING} --stock-twin --dispersed-twin"),
    (
        "coded-reads",
        "three copies, RS(6,4)",
        3,
        f"{CODING} --replicas 3 --stock-twin --dispersed-twin",
    ),
    ("coded-encoding", "no volume", 9, ""),
    ("coded-wipes", "two copies, RS(4,3)", 1, CODING),
    ("coded-wipes", "three copies, RS(6,4)", 1, f"{CODING} --replicas 3"),
    ("coded-kills", "two copies, RS(4,3)", 200, CODING),
    ("staging-memory", "one node", 3, STAGING),
    ("staging-exchange", "bricks and PFS in memory", 3, STAGING),
    ("staging-lookup", "one node, and another", 3, STAGING),
    ("layout-reads", "150 IOPS and 150 MiB/s", 2, DISKS),
    ("layout-tuned", "150 IOPS and 150 MiB/s, with 2 MiB of read-ahead", 3, DISKS),
    ("layout-reads", "bricks in memory", 3, ARRANGING),
    ("layout-preloaded", "bricks in memory", 7, ARRANGING),
    ("layout-tracing", "bricks in memory", 41, ARRANGING),
    ("layout-lookup", "the index alone", 5, ""),
    ("placement", "the index alone", 5, ""),
    ("simulated", "the files in scenarios/", 1, ""),
)


def measure(name: str, rounds: int, options: str) -> list[Figure]:
    lab = [f"{SOURCE_ROOT}/scripts/lab", *options.split(), "--"] if options else []
    output = run(*lab, sys.executable, "-B", "-m", "bench.measure", name, str(rounds))
    return [Figure(**fields) for fields in json.loads(output)]


def main() -> int:
    names = list(dict.fromkeys(lab[0] for lab in LABS))
    parser = argparse.ArgumentParser(prog="scripts/bench")
    parser.add_argument("names", nargs="*")
    parser.add_argument("--rounds", type=int)
    parser.add_argument("--json", type=Path)
    parser.add_argument("--plots", type=Path, default=SOURCE_ROOT / "build/plots")
    arguments = parser.parse_args()
    if not set(arguments.names) <= set(names) or arguments.rounds not in (None, *range(1, 1001)):
        parser.error(f"the benchmarks are {', '.join(names)}, with 1 to 1000 rounds")

    results = []
    for name, setting, rounds, options in LABS:
        if arguments.names and name not in arguments.names:
            continue
        if name in OPTIONAL_TOOLS and not shutil.which(OPTIONAL_TOOLS[name]):
            print(f"{name}, {setting}: skipped, because {OPTIONAL_TOOLS[name]} is not on the PATH")
            continue
        print(f"{name}, {setting}", flush=True)
        try:
            figures = measure(name, arguments.rounds or rounds, options)
        except subprocess.CalledProcessError:
            print(f"bench: {name} failed", file=sys.stderr)
            return 1
        for figure in figures:
            print(figure.describe(), flush=True)
            results.append({**asdict(figure), "lab": options, "met": figure.is_met})
        if arguments.json:
            arguments.json.write_text(json.dumps(results, indent=1) + "\n")
        draw_all(figures, arguments.plots)
    return 0 if all(result["met"] for result in results) else 1


sys.exit(main())
