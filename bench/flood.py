"""One user's checkpoint, while another writes without end."""

import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from .figure import Figure, interleave, paired
from .lab import MIB, place, run, status, wait_until

FLOODER, VICTIM = 1001, 1002
CHECKPOINT_MIB = 48
FLOOD = "while dd if=/dev/zero of=$((n += 1)) bs=1M count=32 conv=fsync status=none; do :; done"
BURST_GAP_SECONDS = 1.2  # so that the next round is a new burst


def as_user(uid: int) -> tuple[str, ...]:
    return ("setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups")


def directory_of(uid: int) -> Path:
    directory = place("MOUNT") / str(uid)
    directory.mkdir(exist_ok=True)
    shutil.chown(directory, uid, uid)
    return directory


def checkpoint() -> float:
    path = directory_of(VICTIM) / "checkpoint"
    options = ("bs=1M", f"count={CHECKPOINT_MIB}", "conv=fsync", "status=none")
    start = time.monotonic()
    run(*as_user(VICTIM), "dd", "if=/dev/zero", f"of={path}", *options)
    seconds = time.monotonic() - start
    path.unlink()
    time.sleep(BURST_GAP_SECONDS)
    return seconds


def checkpoint_in_flood() -> float:
    """It begins once the other user has written more than the buffer holds."""
    directory, before = directory_of(FLOODER), status()
    enough = before["total_written_bytes"] + before["capacity_bytes"] + 32 * MIB
    with subprocess.Popen((*as_user(FLOODER), "bash", "-c", FLOOD), cwd=directory) as flooder:
        try:
            wait_until(lambda: status()["total_written_bytes"] > enough)
            seconds = checkpoint()
        finally:
            flooder.kill()
    wait_until(lambda: subprocess.call(("pgrep", "-U", str(FLOODER)), stdout=subprocess.DEVNULL))
    shutil.rmtree(directory)
    run("spillway", "drain", "--json")
    return seconds


def flood(rounds: int) -> Iterator[Figure]:
    checkpoint()
    times = interleave(
        rounds, {"in the flood": checkpoint_in_flood, "alone": checkpoint}, warm_up=False
    )
    yield Figure("checkpoint time", paired(*times.values()), high=2.2, unit="s", samples=times)
