"""The program that scripts/demo runs in its lab."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

from .checkpoints import Workload
from .lab import MIB, place, run, status

BAR_WIDTH = 40
SAMPLE_SECONDS = 2


def print_fill(seconds: float, now: dict[str, Any]) -> None:
    capacity = now["capacity_bytes"]
    used = round(BAR_WIDTH * now["used_bytes"] / capacity)
    dirty = min(used, round(BAR_WIDTH * now["dirty_bytes"] / capacity))
    bar = ("#" * dirty + "=" * (used - dirty)).ljust(BAR_WIDTH)
    print(
        f"{seconds:4.0f} s |{bar}| {now['used_bytes'] / capacity:4.0%}"
        f" {now['total_written_bytes'] / MIB:8.0f} {now['total_demoted_bytes'] / MIB:8.0f}",
        flush=True,
    )


def checkpoint_and_drain(workload: Workload) -> list[list[float]]:
    seconds = workload.write(place("MOUNT"))
    run("spillway", "drain", "--json")
    return seconds


def main() -> None:
    workload = Workload(jobs=4, versions=6, checkpoint_bytes=96 * MIB, compute_seconds=3)
    capacity = status()["capacity_bytes"]
    print(
        f"{workload.jobs} jobs write {workload.versions} checkpoints of"
        f" {workload.checkpoint_bytes // MIB} MiB each: {workload.total_bytes / capacity:.1f} times"
        f" the buffer's {capacity // MIB} MiB.\n"
    )

    print(
        f"  time  {'fill: # undrained, = also on the PFS':{BAR_WIDTH}}       written  demoted (MiB)"
    )
    start = time.monotonic()
    with ThreadPoolExecutor(1) as pool:
        jobs = pool.submit(checkpoint_and_drain, workload)
        while not jobs.done():
            wait([jobs], timeout=SAMPLE_SECONDS)
            print_fill(time.monotonic() - start, status())

    print("\nSeconds for each checkpoint, with its fsync:")
    for job, seconds in enumerate(jobs.result()):
        each = " ".join(f"{value:5.2f}" for value in seconds)
        print(f"  job {job}: {each}   mean {statistics.mean(seconds):5.2f}")
    end = status()
    print(
        f"\nNo job saw an error. {end['total_held_writes']} writes waited for room, and"
        f" {end['total_direct_bytes'] // MIB} MiB spilled straight to the PFS."
        f"\n{end['clean_files']} checkpoints are still on the SSD; {end['stub_files']} are stubs.\n"
    )

    run("lab", "remount")
    for name, where in (("MOUNT", "through a new mount"), ("PFS", "directly on the PFS")):
        print(f"Verifying {workload.total_bytes // MIB} MiB {where}: ", end="", flush=True)
        workload.verify(place(name))
        print("every byte is right.")


if __name__ == "__main__":
    main()
