"""A crash before each step of each change: all that was fsynced reads back, and nothing leaks."""

import contextlib
import itertools
import json
import os
import random
import shutil
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench.lab import bricks, place, run, wait_until

from .changes import BY_FEATURES, Action, Fixture, spillway
from .fault_injector import Fault, FaultInjector

FEATURES = set(os.environ["LAB_FEATURES"].split(","))
FEATURES |= {"striped"} if os.environ["LAB_STRIPED"] == "1" else set()
CHANGES = {
    change.__name__: change
    for needs, changes in BY_FEATURES.items()
    if needs <= FEATURES
    for change in changes
}
FAULTS = (
    Fault.KILL,
    Fault.POWER,
    Fault.KILL_COORDINATOR if "recovery" in FEATURES else Fault.POWER_WITH_PFS,
)
IN_GLUSTER_TOO = (
    "rename",
    "move_directory",
    "remove",
    "patch",
    "truncate_stripes",
    "remove_stripes",
)
SAMPLED_STEPS = 12
CLEANING_SECONDS = 60  # a mover that has not yet reached a restarted brick tries again later


def files_in(root: Path) -> set[str]:
    return {str(path.relative_to(root)) for path in root.rglob("*") if path.is_file()}


def check_promises(fixture: Fixture, root: Path) -> set[str]:
    # Gluster lists a directory that one brick has lost only once a lookup has healed it.
    for name in itertools.chain.from_iterable(promise.names for promise in fixture.promises):
        (root / name).exists()
    found = files_in(root)
    for promise in fixture.promises:
        present = [name for name in promise.names if name in found]
        if not present and not promise.may_be_gone:
            raise AssertionError(f"{root} has lost {promise.names}")
        for name in present:
            if not promise.allows((root / name).read_bytes()):
                raise AssertionError(
                    f"{root / name} has bytes that were never there, or lacks some"
                )
    return found


def leftovers() -> list[Path]:
    homes = [brick / ".glusterfs/spillway" for brick in bricks()]
    stores = [home / name for home in homes for name in ("maps", "shards", "layouts")]
    stores += [brick / ".shard" for brick in bricks()] if "striped" in FEATURES else []
    found = (path for store in (*stores, place("PFS")) for path in store.rglob("*"))
    return [path for path in found if path.is_file() and path.name != "lock"]


def drains_all() -> bool:
    """Drain passes over a file that self-heal has open for writing."""
    open_files: int = json.loads(run("spillway", "drain", "--json"))["open_files"]
    return open_files == 0


def has_nothing_to_heal() -> bool:
    command = ("gluster", "volume", "heal", os.environ["SPILLWAY_VOLUME"])
    subprocess.run(command, capture_output=True, check=False)
    return run(*command, "info").count("entries: 0\n") == len(bricks())


def check_after_crash(fixture: Fixture) -> None:
    for brick in bricks():
        (brick.parent / "ballast").unlink(missing_ok=True)
    if int(os.environ["LAB_REPLICAS"]) > 1:  # until then, Gluster may not know the stale replica
        wait_until(has_nothing_to_heal)
    names = check_promises(fixture, place("MOUNT2") / fixture.name)
    if "burst" in FEATURES:
        wait_until(drains_all)
        if (shown := check_promises(fixture, place("PFS") / fixture.name)) != names:
            raise AssertionError(f"the PFS shows {shown}, and the volume {names}")
    if int(os.environ["LAB_REPLICAS"]) > 1:
        wait_until(has_nothing_to_heal)
    if "burst" in FEATURES:
        spillway("fsck")
    shutil.rmtree(place("MOUNT2") / fixture.name)
    (place("SOURCE") / fixture.name).unlink(missing_ok=True)
    deadline = time.monotonic() + CLEANING_SECONDS
    while True:
        if "burst" in FEATURES:
            spillway("drain")
        if "resilience" in FEATURES and leftovers():
            spillway("scrub")
        if not leftovers():
            break
        if time.monotonic() > deadline:
            raise AssertionError(f"these have leaked: {leftovers()}")


class Crashes:
    def __init__(self, seed: int, site: str) -> None:
        self.seed = seed
        self.injector = FaultInjector(site)
        self.counts: Counter[str] = Counter()
        self.sites: set[str] = set()

    def inject(self, action: Action, step: int, fault: Fault, counts_gluster: bool) -> bool:
        """Returns whether the action had that many steps."""

        def act() -> None:
            with contextlib.suppress(OSError, subprocess.CalledProcessError):
                action()

        actor = threading.Thread(target=act)
        self.injector.arm(step, fault, counts_gluster)
        actor.start()
        while actor.is_alive() and not self.injector.site:
            actor.join(0.01)
        if not self.injector.disarm():
            return False
        wait_until(lambda: self.injector.site)
        if fault == Fault.KILL:
            actor.join(2)  # so that what survives can show how it copes
        elif fault != Fault.KILL_COORDINATOR:
            run("lab", "cut", "power", *(["pfs"] if fault == Fault.POWER_WITH_PFS else []))
        run("lab", "unmount")
        actor.join()
        run("lab", "restart")
        return True

    def crash(self, change: Callable[[Fixture], Action], step: int, fault: Fault) -> bool:
        name = f"{change.__name__}.{step}.{fault.name}"
        fixture = Fixture(f"{name}.{self.counts.total()}", random.Random(f"{self.seed} {name}"))
        fixture.directory.mkdir()
        action = change(fixture)
        injected = self.inject(action, step, fault, change.__name__ in IN_GLUSTER_TOO)
        site = self.injector.site or "no such step"
        print(f"{self.counts.total() + injected} seed {self.seed}, {name}: {site}", flush=True)
        try:
            check_after_crash(fixture)
        except subprocess.CalledProcessError as error:
            error.add_note(f"{error.stdout!r} {error.stderr!r}")
            raise
        self.counts[change.__name__] += injected
        self.sites.add(self.injector.site)
        return injected


def main(
    seed: int, sample: int, names: list[str], fault_names: list[str], site: str, stride: int
) -> bool:
    """Every step with every fault, or a sample of the early steps."""
    set_options = partial(run, "gluster", "volume", "set", os.environ["SPILLWAY_VOLUME"])
    if "burst" in FEATURES:
        set_options("user.xlator.tier.hold-time", "100ms")
    # Without a quorum, Gluster calls an fsync done that only one replica finished before both died.
    if os.environ["LAB_REPLICAS"] == "2":
        set_options("cluster.quorum-type", "fixed", "cluster.quorum-count", "1")
    crashes, chance = Crashes(seed, site), random.Random(seed)
    changes = [CHANGES[name] for name in names or CHANGES]
    faults = [Fault[name.upper()] for name in fault_names] or FAULTS
    for change in chance.sample(changes, min(sample, len(changes))):
        crashes.crash(change, chance.randint(1, SAMPLED_STEPS), chance.choice(faults))
    for change, fault in itertools.product(changes if not sample else (), faults):
        for step in itertools.count(chance.randint(1, stride), stride):
            if not crashes.crash(change, step, fault):
                break
    places = len(crashes.sites - {""})
    print(f"{crashes.counts.total()} crashes, at {places} places: {dict(crashes.counts)}")
    return crashes.counts.total() > 0
