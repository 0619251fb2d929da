"""A crash before each step of each change: all that was fsynced reads back, and nothing leaks."""

import contextlib
import itertools
import json
import os
import random
import shutil
import subprocess
import threading
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from bench.lab import bricks, is_healed, place, run, wait_until

from .changes import BY_FEATURES, Action, Scene, spillway
from .tripwire import Blow, Tripwire

FEATURES = set(os.environ["LAB_FEATURES"].split(","))
CHANGES = {
    change.__name__: change
    for needs, changes in BY_FEATURES.items()
    if needs <= FEATURES
    for change in changes
}
BLOWS = (
    Blow.KILL,
    Blow.POWER,
    Blow.KILL_COORDINATOR if "recovery" in FEATURES else Blow.POWER_WITH_PFS,
)
IN_GLUSTER_TOO = ("rename", "move_directory", "remove", "patch")
SAMPLED_STEPS = 12


def files_in(root: Path) -> set[str]:
    return {str(path.relative_to(root)) for path in root.rglob("*") if path.is_file()}


def check_promises(scene: Scene, root: Path) -> set[str]:
    # Gluster lists a directory that one brick has lost only once a lookup has healed it.
    for name in itertools.chain.from_iterable(promise.names for promise in scene.promises):
        (root / name).exists()
    found = files_in(root)
    for promise in scene.promises:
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
    found = (path for store in (*stores, place("PFS")) for path in store.rglob("*"))
    return [path for path in found if path.is_file() and path.name != "lock"]


def drains_all() -> bool:
    """Drain passes over a file that self-heal has open for writing."""
    open_files: int = json.loads(run("spillway", "drain", "--json"))["open_files"]
    return open_files == 0


def check_aftermath(scene: Scene) -> None:
    for brick in bricks():
        (brick.parent / "ballast").unlink(missing_ok=True)
    if "resilience" in FEATURES:
        wait_until(is_healed)
    names = check_promises(scene, place("MOUNT2") / scene.name)
    if "burst" in FEATURES:
        wait_until(drains_all)
        if (shown := check_promises(scene, place("PFS") / scene.name)) != names:
            raise AssertionError(f"the PFS shows {shown}, and the volume {names}")
        spillway("fsck")
    shutil.rmtree(place("MOUNT2") / scene.name)
    (place("SOURCE") / scene.name).unlink(missing_ok=True)
    for attempt in itertools.count():
        if "burst" in FEATURES:
            spillway("drain")
        if "resilience" in FEATURES and leftovers():
            spillway("scrub")
        if not leftovers():
            break
        if attempt == 20:
            raise AssertionError(f"these have leaked: {leftovers()}")


class Crashes:
    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.wire = Tripwire()
        self.counts: Counter[str] = Counter()
        self.sites: set[str] = set()

    def strike(self, action: Action, step: int, blow: Blow, counts_gluster: bool) -> bool:
        """Returns whether the action had that many steps."""

        def act() -> None:
            with contextlib.suppress(OSError, subprocess.CalledProcessError):
                action()

        actor = threading.Thread(target=act)
        self.wire.arm(step, blow, counts_gluster)
        actor.start()
        while actor.is_alive() and not self.wire.site:
            actor.join(0.01)
        if not self.wire.disarm():
            return False
        wait_until(lambda: self.wire.site)
        if blow == Blow.KILL:
            actor.join(2)  # so that what survives can show how it copes
        elif blow != Blow.KILL_COORDINATOR:
            run("lab", "cut", "power", *(["pfs"] if blow == Blow.POWER_WITH_PFS else []))
        run("lab", "unmount")
        actor.join()
        run("lab", "restart")
        return True

    def crash(self, change: Callable[[Scene], Action], step: int, blow: Blow) -> bool:
        name = f"{change.__name__}.{step}.{blow.name}"
        scene = Scene(f"{name}.{self.counts.total()}", random.Random(f"{self.seed} {name}"))
        scene.directory.mkdir()
        action = change(scene)
        struck = self.strike(action, step, blow, change.__name__ in IN_GLUSTER_TOO)
        site = self.wire.site or "no such step"
        print(f"{self.counts.total() + struck} seed {self.seed}, {name}: {site}", flush=True)
        try:
            check_aftermath(scene)
        except subprocess.CalledProcessError as error:
            error.add_note((error.stdout + error.stderr).decode())
            raise
        self.counts[change.__name__] += struck
        self.sites.add(self.wire.site)
        return struck


def main(seed: int, sample: int, names: list[str], blow_names: list[str]) -> bool:
    """Every step with every blow, or a sample of the early steps."""
    if "burst" in FEATURES:
        run(
            "gluster",
            "volume",
            "set",
            os.environ["SPILLWAY_VOLUME"],
            "user.xlator.tier.hold-time",
            "100ms",
        )
    crashes, chance = Crashes(seed), random.Random(seed)
    changes = [CHANGES[name] for name in names or CHANGES]
    blows = [Blow[name.upper()] for name in blow_names] or BLOWS
    for change in chance.sample(changes, min(sample, len(changes))):
        crashes.crash(change, chance.randint(1, SAMPLED_STEPS), chance.choice(blows))
    for change, blow in itertools.product(changes if not sample else (), blows):
        for step in itertools.count(1):
            if not crashes.crash(change, step, blow):
                break
    places = len(crashes.sites - {""})
    print(f"{crashes.counts.total()} crashes, at {places} places: {dict(crashes.counts)}")
    return crashes.counts.total() > 0
