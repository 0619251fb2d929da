"""One actor works in the volume and another on the PFS, which fails now and then.

No version that either has synced may be lost, unless its own side replaced it.
"""

import contextlib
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
from dataclasses import dataclass
from pathlib import Path

from benchmarks.lab import place, run

DIRECTORIES = (".", "a", "b")
NAMES = tuple(f"{parent}/f{number}" for parent in DIRECTORIES for number in range(16))
SIZES = (10, 10, 3000, 3000, 70_000, 200_000)
LARGE = (8 << 20) + 5000  # a stub of this size is changed in an overlay, and not recalled
LIMITED_USER = 1234
PFS_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EIO)
BALLAST = Path("/run/lab/pfs-device/ballast")
LOG = Path("/run/lab/log/spillwayd.log")


@dataclass(eq=False)
class File:
    """One of the volume's. Its content is None once the other actor may have overwritten it."""

    content: bytes | None
    gfid: str


def digest(data: bytes) -> bytes:
    return hashlib.sha1(data).digest()


def write(path: Path, flags: int, offset: int, data: bytes) -> int:
    """Returns the inode's number."""
    descriptor = os.open(path, os.O_WRONLY | flags, 0o666)
    try:
        while data:
            count = os.pwrite(descriptor, data, offset)
            data, offset = data[count:], offset + count
        os.fsync(descriptor)
        return os.fstat(descriptor).st_ino
    finally:
        os.close(descriptor)


def gfid_of_copy(inode: int) -> str:
    """Empty for a PFS file that is no copy of the volume's."""
    link = place("PFS") / f".spillway/fingerprints/{inode % 251:02x}/{inode:x}"
    return os.readlink(link).split()[1] if link.is_symlink() else ""


def files_in(root: Path) -> Iterator[Path]:
    return (Path(parent, name) for parent, _, names in os.walk(root) for name in names)


class Episode:
    def __init__(self, seed: int) -> None:
        self.chance = random.Random(seed)
        self.volume = place("MOUNT") / f"sharing.{os.getpid()}.{seed}"
        self.pfs = place("PFS") / self.volume.name
        self.ours: dict[str, File] = {}
        self.theirs: dict[int, bytes] = {}  # by inode
        self.edited: dict[int, str] = {}  # the gfids of the volume's copies among those
        self.done: Counter[str] = Counter()
        for directory in DIRECTORIES:
            (self.volume / directory).mkdir(exist_ok=True)
        run("spillway", "drain", "--json")

    def data(self) -> bytes:
        return self.chance.randbytes(self.chance.choice(SIZES))

    def name(self) -> str:
        return self.chance.choice(NAMES)

    @contextlib.contextmanager
    def changing(self, name: str, offset: int, length: int) -> Iterator[None]:
        """A change that the PFS makes fail may leave any bytes in its own range, and only there."""
        file = self.ours[name]
        try:
            yield
        except OSError as error:
            if error.errno not in PFS_ERRORS:
                raise
            self.done["refused"] += 1
            self.mend_pfs()
            if file.content is not None:
                found, before = (self.volume / name).read_bytes(), file.content
                end = offset + length
                if (found[:offset], found[end:]) != (before[:offset], before[end:]):
                    raise AssertionError(f"a failed write has damaged {name}") from error
                file.content = found

    def read(self, path: Path, file: File) -> bytes:
        """A failure carries what the logs say of the file, since they end with the lab."""
        try:
            return path.read_bytes()
        except OSError as error:
            error.add_note(f"{path} is {file.gfid}; edited on the PFS: {file.content is None}")
            error.add_note(subprocess.getoutput(shlex.join(("spillway", "where", str(path)))))
            for log in (LOG, *Path("/var/log/glusterfs/bricks").glob("*.log")):
                for line in log.read_text(errors="replace").splitlines():
                    if file.gfid in line:
                        error.add_note(line)
            raise

    def save(self, name: str) -> None:
        data = self.data().ljust(LARGE if self.chance.random() < 0.004 else 0, b"x")
        write(self.volume / name, os.O_CREAT | os.O_TRUNC, 0, b"")
        gfid = os.getxattr(self.volume / name, "glusterfs.gfid.string").rstrip(b"\0").decode()
        file = self.ours[name] = File(b"", gfid)
        if self.chance.random() < 0.2:
            os.chown(self.volume / name, LIMITED_USER, 0)
        with self.changing(name, 0, len(data)):
            write(self.volume / name, 0, 0, data)
            file.content = data

    def volume_save(self) -> None:
        self.save(self.name())

    def volume_save_by_rename(self) -> None:
        self.save(f"{(name := self.name())}.tmp")
        (self.volume / f"{name}.tmp").rename(self.volume / name)
        self.ours[name] = self.ours.pop(f"{name}.tmp")

    def volume_write(self) -> None:
        file = self.ours.get(name := self.name())
        if file and (before := file.content) is not None:
            data = self.data()
            offset = self.chance.choice((len(before), self.chance.randint(0, len(before))))
            with self.changing(name, offset, len(data)):
                write(self.volume / name, 0, offset, data)
                file.content = before[:offset] + data + before[offset + len(data) :]

    def volume_read(self) -> None:
        file = self.ours.get(name := self.name())
        if file and (wanted := file.content) is not None:
            found = self.read(self.volume / name, file)
            if found != wanted:
                raise AssertionError(f"{name} ({file.gfid}) has {len(found)} wrong bytes")

    def volume_rename(self) -> None:
        if (old := self.name()) in self.ours and (new := self.name()) != old:
            (self.volume / old).rename(self.volume / new)
            self.ours[new] = self.ours.pop(old)

    def volume_remove(self) -> None:
        if self.ours.pop(name := self.name(), None):
            (self.volume / name).unlink()

    def command(self) -> None:
        verb = self.chance.choice(("drain", "evict", "evict", "recall"))
        path = self.volume / self.chance.choice(DIRECTORIES)
        subprocess.run(("spillway", verb, path), capture_output=True, check=False)

    @contextlib.contextmanager
    def replacing(self, path: Path) -> Iterator[None]:
        """Spillway leaves this actor's files alone, so only it changes which one is there."""
        inode = path.stat().st_ino if path.exists() else 0
        yield
        self.theirs.pop(inode, None)

    def pfs_create(self) -> None:
        path, data = self.pfs / self.name(), self.data()
        inode = write(self.pfs / "new", os.O_CREAT | os.O_TRUNC, 0, data)
        with self.replacing(path):
            (self.pfs / "new").rename(path)
        self.theirs[inode] = data
        self.edited.pop(inode, None)

    def pfs_edit(self) -> None:
        """In place. If that is the only copy of a stub, the actor has replaced those bytes."""
        with (self.pfs / self.name()).open("r+b", buffering=0) as file:
            inode = os.fstat(file.fileno()).st_ino
            gfid = gfid_of_copy(inode)
            for ours in self.ours.values():
                ours.content = None if ours.gfid == gfid else ours.content
            self.theirs.pop(inode, None)
            data = self.data()
            data = data[: file.write(data)]  # a full PFS takes only part
            file.truncate()
            os.fsync(file.fileno())
            if os.stat(file.name).st_ino == inode:
                self.theirs[inode], self.edited[inode] = data, gfid

    def pfs_rename(self) -> None:
        if (old := self.pfs / self.name()) != (new := self.pfs / self.name()):
            with self.replacing(new):
                old.rename(new)

    def pfs_remove(self) -> None:
        with self.replacing(path := self.pfs / self.name()):
            path.unlink()

    def break_pfs(self) -> None:
        fault = self.chance.choice(("full", "quota", "bad-sync"))
        self.done[fault] += 1
        if fault != "full":
            run("lab", "set", fault, str(LIMITED_USER if fault == "quota" else 1))
            return
        with BALLAST.open("ab") as file:
            for size in (1 << 26, 1 << 20, 1 << 12):
                with contextlib.suppress(OSError):
                    while True:
                        os.posix_fallocate(file.fileno(), BALLAST.stat().st_size, size)

    def mend_pfs(self) -> None:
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
        try:
            operation()
        except OSError as error:
            if not operation.__name__.startswith("pfs_") or error.errno not in (
                errno.ENOENT,
                errno.ENOSPC,
            ):
                raise
        self.done[operation.__name__] += 1

    def check(self) -> None:
        self.mend_pfs()
        run("spillway", "drain", "--json")
        subprocess.run(("spillway", "fsck", "--repair"), capture_output=True, check=False)
        run("spillway", "drain", "--json")
        shown = {digest(path.read_bytes()) for path in files_in(self.pfs)}
        followed = LOG.read_text(errors="replace")
        for inode, data in self.theirs.items():
            # The volume has taken such an edit for its own version, and may have replaced it since.
            is_ours = self.edited.get(inode) and f"{self.edited[inode]} was edited" in followed
            if digest(data) not in shown and not is_ours:
                raise AssertionError(f"the PFS has lost what was written to its inode {inode}")
        for name, file in self.ours.items():
            found = self.read(place("MOUNT2") / self.volume.name / name, file)
            if file.content is not None and found != file.content:
                raise AssertionError(f"the volume has other bytes in {name}")
            if digest(found) not in shown:
                raise AssertionError(f"the PFS does not show the volume's {name}")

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
        finally:
            episode.mend_pfs()
        episode.clear()
        done += episode.done
        print(f"{count * length} operations in {time.monotonic() - start:.0f} s", flush=True)
        if count * length >= operations:
            break
    print(", ".join(f"{name} {count}" for name, count in done.most_common()))
    return subprocess.call(("spillway", "fsck")) == 0
