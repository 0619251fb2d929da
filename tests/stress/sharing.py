"""One actor works in the volume and another on the PFS, which fails now and then.

Neither waits for the other side to follow. No version that either has synced may be lost, unless
an actor had that very version before it when it replaced or removed the file. Versions are random
bytes, so their content tells them apart.
"""

import contextlib
import ctypes
import errno
import hashlib
import itertools
import os
import random
import shlex
import shutil
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from bench.lab import place, run

from .model import refresh

DIRECTORIES = (".", "a", "b")
NAMES = tuple(f"{parent}/f{number}" for parent in DIRECTORIES for number in range(16))
SIZES = (10, 10, 3000, 3000, 70_000, 200_000)
LARGE = (8 << 20) + 5000  # a stub of this size is changed in an overlay, and not recalled
LIMITED_USER = 1234
PFS_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EIO)
BALLAST = Path("/run/lab/pfs-device/ballast")
HELD = Path("/run/lab/pfs/held")
LOG = Path("/run/lab/log/spillwayd.log")

AT_FDCWD, RENAME_NOREPLACE, RENAME_EXCHANGE = -100, 1, 2
LIBC = ctypes.CDLL(None, use_errno=True)


def digest(data: bytes) -> bytes:
    return hashlib.sha1(data).digest()


def write(path: Path, flags: int, offset: int, data: bytes) -> None:
    descriptor = os.open(path, os.O_WRONLY | flags, 0o666)
    try:
        while data:
            count = os.pwrite(descriptor, data, offset)
            data, offset = data[count:], offset + count
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def rename(old: Path, new: Path, flags: int) -> None:
    if LIBC.renameat2(AT_FDCWD, bytes(old), AT_FDCWD, bytes(new), flags) != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), str(old))


def files_in(root: Path) -> Iterator[Path]:
    return (Path(parent, name) for parent, _, names in os.walk(root) for name in names)


def content_of(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None


class Episode:
    def __init__(self, seed: int) -> None:
        self.chance = random.Random(seed)
        self.volume = place("MOUNT") / f"sharing.{os.getpid()}.{seed}"
        self.pfs = place("PFS") / self.volume.name
        self.ours: dict[str, bytes] = {}  # written in the volume, and not yet touched on the PFS
        self.kept: dict[bytes, str] = {}  # the digests of what must not be lost, and its origin
        self.written = {digest(b"")}  # those of all versions
        self.has_edited_large = False
        self.is_broken = False
        self.history: list[str] = []
        self.done: Counter[str] = Counter()
        for directory in DIRECTORIES:
            (self.volume / directory).mkdir(exist_ok=True)
        run("spillway", "drain", "--json")

    def data(self) -> bytes:
        return self.chance.randbytes(self.chance.choice(SIZES))

    def name(self) -> str:
        self.history[-1] += f" {(name := self.chance.choice(NAMES))}"
        return name

    def add(self, data: bytes, name: str | None = None) -> None:
        self.written.add(digest(data))
        if data:
            self.kept[digest(data)] = self.history[-1]
        if name and data:
            self.ours[name] = data

    def disown(self, data: bytes | None) -> None:
        self.ours = {name: own for name, own in self.ours.items() if own != data}

    def retire(self, data: bytes | None) -> None:
        self.disown(data)
        self.kept.pop(digest(data or b""), None)

    def read(self, name: str, root: Path | None = None) -> bytes | None:
        found = content_of((root or self.volume) / name)
        if name in self.ours and found != self.ours[name]:
            raise AssertionError(f"the volume has lost its own version of {name}")
        # An overlay over an edited base has bytes of both, as the guide says.
        may_mix = self.has_edited_large and len(found or b"") >= LARGE
        if found is not None and digest(found) not in self.written and not may_mix:
            raise AssertionError(f"nobody wrote the {len(found)} bytes that {name} has")
        return found

    def replace(self, name: str) -> None:
        """Unless it shows its own version, the volume may follow the PFS just before the change."""
        found = self.read(name)
        if name not in self.ours:
            self.retire(content_of(self.pfs / name))
        self.retire(found)

    def change(self, name: str, before: bytes, offset: int, data: bytes) -> None:
        """A change that the PFS makes fail may leave any bytes in its own range, and only there."""
        end = offset + len(data)
        self.retire(before)
        try:
            write(self.volume / name, 0, offset, data)
            self.add(before[:offset] + data + before[end:], name)
        except OSError as error:
            if error.errno not in PFS_ERRORS:
                raise
            self.done["refused"] += 1
            self.mend_pfs()
            found = (self.volume / name).read_bytes()
            if (found[:offset], found[end:]) != (before[:offset], before[end:]):
                raise AssertionError(f"a failed write has damaged {name}") from error
            self.add(found)

    def save(self, name: str) -> None:
        data = self.data().ljust(LARGE if self.chance.random() < 0.004 else 0, b"x")
        self.replace(name)
        with (self.volume / name).open("wb"):
            if self.chance.random() < 0.2:
                os.chown(self.volume / name, LIMITED_USER, 0)
            self.change(name, b"", 0, data)

    def move(self, old: str, new: str) -> None:
        self.replace(new)
        (self.volume / old).rename(self.volume / new)
        if old in self.ours:
            self.ours[new] = self.ours.pop(old)

    def volume_save(self) -> None:
        self.save(self.name())

    def volume_save_by_rename(self) -> None:
        self.save(f"{(name := self.name())}.tmp")
        self.move(f"{name}.tmp", name)

    def volume_write(self) -> None:
        """While it is open for writing, the volume does not exchange it for the PFS's."""
        with (self.volume / (name := self.name())).open("r+b"):
            before, data = self.read(name) or b"", self.data()
            offset = self.chance.choice((len(before), self.chance.randint(0, len(before))))
            self.change(name, before, offset, data)

    def volume_read(self) -> None:
        self.read(self.name())

    def volume_rename(self) -> None:
        if self.read(old := self.name()) is not None and (new := self.name()) != old:
            self.move(old, new)

    def volume_remove(self) -> None:
        self.replace(name := self.name())
        (self.volume / name).unlink()

    def command(self) -> None:
        verb = self.chance.choice(("drain", "evict", "evict", "recall"))
        path = self.volume / self.chance.choice(DIRECTORIES)
        subprocess.run(("spillway", verb, path), capture_output=True, check=False)

    def take(self, name: str) -> None:
        """Moves it out of the episode's tree, so that the actor knows which version it got."""
        (self.pfs / name).rename(HELD)
        self.disown(HELD.read_bytes())

    def put(self, name: str) -> None:
        while True:
            with contextlib.suppress(FileExistsError):
                rename(HELD, self.pfs / name, RENAME_NOREPLACE)
                return
            with contextlib.suppress(FileNotFoundError):
                rename(HELD, self.pfs / name, RENAME_EXCHANGE)
                return

    def pfs_create(self) -> None:
        write(HELD, os.O_CREAT, 0, data := self.data())
        self.add(data)
        self.put(self.name())

    def pfs_edit(self) -> None:
        """In place. If that is the only copy of a stub, the actor has replaced those bytes."""
        with (self.pfs / self.name()).open("r+b", buffering=0) as file:
            self.retire(before := file.read())
            if len(before) >= LARGE:
                self.has_edited_large = True
                for data in [data for data in self.ours.values() if len(data) >= LARGE]:
                    self.retire(data)
            try:
                file.truncate(os.pwrite(file.fileno(), self.data(), 0))  # a full PFS takes part
                os.fsync(file.fileno())
            finally:
                file.seek(0)
                self.written.add(digest(data := file.read()))
            if os.path.samestat(os.stat(file.name), os.fstat(file.fileno())):
                self.add(data)

    def pfs_rename(self) -> None:
        self.take(self.name())
        self.put(self.name())

    def pfs_remove(self) -> None:
        self.take(self.name())

    def break_pfs(self) -> None:
        fault = self.chance.choice(("full", "quota", "bad-sync"))
        self.done[fault] += 1
        self.is_broken = True
        if fault != "full":
            run("lab", "set", fault, str(LIMITED_USER if fault == "quota" else 1))
            return
        with BALLAST.open("ab") as file:
            for size in (1 << 26, 1 << 20, 1 << 12):
                with contextlib.suppress(OSError):
                    while True:
                        os.posix_fallocate(file.fileno(), BALLAST.stat().st_size, size)

    def mend_pfs(self) -> None:
        self.is_broken = False
        BALLAST.unlink(missing_ok=True)
        run("lab", "set", "quota", "0")
        run("lab", "set", "bad-sync", "0")

    def step(self) -> None:
        weights: dict[Callable[[], None], float] = {
            self.volume_save: 10,
            self.volume_save_by_rename: 5,
            self.volume_write: 12,
            self.volume_read: 20,
            self.volume_rename: 5,
            self.volume_remove: 5,
            self.command: 1.5,
            self.pfs_create: 5,
            self.pfs_edit: 5,
            self.pfs_rename: 5,
            self.pfs_remove: 15,
            self.break_pfs: 0.3,
            self.mend_pfs: 1,
        }
        (operation,) = self.chance.choices(list(weights), list(weights.values()))
        self.history.append(f"{len(self.history)} {operation.__name__}")
        try:
            operation()
        except OSError as error:
            self.history[-1] += f": {error.strerror}"
            if error.errno != errno.ENOENT and not (self.is_broken and error.errno in PFS_ERRORS):
                raise
        self.retire(content_of(HELD))
        HELD.unlink(missing_ok=True)
        self.done[operation.__name__] += 1

    def check(self) -> None:
        self.mend_pfs()
        run("spillway", "drain", "--json")
        refresh()
        other = place("MOUNT2") / self.volume.name
        names = {*self.ours, *NAMES, *(str(path.relative_to(other)) for path in files_in(other))}
        for name in map(os.path.normpath, names):
            found = self.read(name if "/" in name else f"./{name}", other)
            conflicts = (self.pfs / name).parent.glob(f"{Path(name).name}.spillway-conflict-*")
            if found not in map(content_of, (self.pfs / name, *conflicts)):
                raise AssertionError(f"the volume and the PFS differ in {name}")
        shown = {digest(path.read_bytes()) for path in files_in(self.pfs)}
        for version, origin in self.kept.items():
            if version not in shown:
                raise AssertionError(f"the PFS has lost what step {origin} wrote")

    def explain(self) -> str:
        """The logs end with the lab."""
        logs = shlex.join(map(str, (LOG, *Path("/var/log/glusterfs/bricks").glob("*.log"))))
        tails = subprocess.getoutput(
            f"grep -hE 'warning|[CEW] .*-tier:' {logs} | sort | tail -n 20"
        )
        return "\n".join((*self.history, tails))

    def clear(self) -> None:
        shutil.rmtree(self.volume)
        run("spillway", "drain", "--json")
        shutil.rmtree(self.pfs, ignore_errors=True)


def main(first_seed: int, operations: int, length: int) -> bool:
    """Bricks keep fewer inodes than there are names, and so keep forgetting files."""
    run("gluster", "volume", "set", os.environ["SPILLWAY_VOLUME"], "network.inode-lru-limit", "8")
    run("lab", "uncache")
    done: Counter[str] = Counter()
    start = time.monotonic()
    for count, seed in enumerate(itertools.count(first_seed), 1):
        print(f"seed {seed}: ", end="", flush=True)
        episode = Episode(seed)
        try:
            for _ in range(length):
                episode.step()
            episode.check()
        except (AssertionError, OSError) as error:
            error.add_note(episode.explain())
            raise
        finally:
            episode.mend_pfs()
        episode.clear()
        done += episode.done
        print(f"{count * length} operations in {time.monotonic() - start:.0f} s", flush=True)
        if count * length >= operations:
            break
    print(", ".join(f"{name} {count}" for name, count in done.most_common()))
    return subprocess.call(("spillway", "fsck")) == 0
