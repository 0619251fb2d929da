"""POSIX operations that can be drawn from a seed, and applied to any tree.

Every list of them is a valid program, so a failing one can be shrunk by leaving steps out.
"""

import ctypes
import errno
import hashlib
import os
import random
import stat
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

DIRECTORIES = ("a", "b", "a/a", "a/b", "b/a")
FILES = tuple(f"{parent}/{name}" for parent in (".", *DIRECTORIES) for name in "xy")
HANDLES = 3
RANKS = 4
KEEP_SIZE, PUNCH = 1, 3
NOISE = random.Random(0).randbytes(1 << 20)
LIBC = ctypes.CDLL(None, use_errno=True)
ALIASES = {errno.EEXIST: errno.ENOTEMPTY, errno.ESTALE: errno.ENOENT}

Step = tuple[Any, ...]  # the name of one of Tree's methods, and its arguments


def digest(data: bytes) -> tuple[int, str]:
    return len(data), hashlib.sha1(data).hexdigest()


def is_on_lustre(status: os.stat_result) -> bool:
    return (
        os.environ["LAB_PFS_TYPE"] == "lustre"
        and status.st_dev == Path(os.environ["SPILLWAY_PFS"]).stat().st_dev
    )


def facts(status: os.stat_result) -> tuple[object, ...]:
    of_file = () if stat.S_ISDIR(status.st_mode) else (status.st_size,)
    return oct(status.st_mode), status.st_uid, status.st_gid, *of_file


def user_attributes(path: Path) -> dict[str, bytes]:
    names = os.listxattr(path, follow_symlinks=False)
    return {name: os.getxattr(path, name) for name in names if name.startswith("user.")}


def snapshot(root: Path) -> dict[str, object]:
    """All that two trees must have in common."""
    found: dict[str, object] = {}
    for parent, directories, files in os.walk(root):
        for path in (Path(parent, name) for name in directories + files):
            status = path.lstat()
            content = (
                os.readlink(path)
                if stat.S_ISLNK(status.st_mode)
                else stat.S_ISREG(status.st_mode) and digest(path.read_bytes())
            )
            found[str(path.relative_to(root))] = (*facts(status), user_attributes(path), content)
    return found


class Tree:
    """Several roots stand for clients. One is used at a time, as close-to-open consistency asks."""

    def __init__(self, *roots: Path) -> None:
        self.roots = list(roots)
        self.handles: dict[int, int] = {}
        self.former_parents: dict[int, set[int]] = {}  # of directories, by inode number

    def apply(self, step: Step) -> object:
        try:
            return getattr(self, step[0])(*step[1:])
        except OSError as error:
            return errno.errorcode[ALIASES.get(error.errno or 0, error.errno or 0)]

    def at(self, name: str) -> Path:
        return self.roots[0] / name

    def inverts(self, old: Path, new: Path) -> bool:
        """Whether a directory would go below one that was once below it.

        Stock Gluster's other clients remember the old name, see a cycle, and fail its lookups.
        """
        if not old.is_dir() or not new.parent.is_dir():
            return False
        moved = old.stat().st_ino
        above = {
            parent.stat().st_ino for parent in new.parents if parent.is_relative_to(self.roots[0])
        }
        if moved in above:
            return False  # which fails anyway
        for path in self.roots[0].rglob("*/"):
            self.former_parents.setdefault(path.stat().st_ino, set()).add(path.parent.stat().st_ino)
        while more := {up for each in above for up in self.former_parents.get(each, ())} - above:
            above |= more
        return moved in above

    def can(self, step: Step) -> bool:
        if step[0] == "rename":
            return not self.inverts(self.at(step[1]), self.at(step[2]))
        return step[0] not in ON_HANDLE or step[1] in self.handles

    def switch(self) -> None:
        for handle in list(self.handles):
            self.close(handle)
        self.roots.reverse()

    def open(self, handle: int, name: str, flags: int) -> None:
        """Stock Gluster's write-behind learns the size only from the second lookup of a name.

        With an outdated one, a read of a new hole can overtake the write behind it, and be short.
        """
        if handle in self.handles:
            self.close(handle)
        self.handles[handle] = os.open(self.at(name), os.O_RDWR | os.O_NOFOLLOW | flags, 0o644)
        self.at(name).lstat()

    def close(self, handle: int) -> None:
        os.close(self.handles.pop(handle))

    def write(self, handle: int, offset: int, length: int, start: int) -> int:
        return os.pwrite(self.handles[handle], NOISE[start : start + length], offset)

    def write_together(self, name: str, offset: int, record: int, count: int, start: int) -> object:
        """Ranks on all the clients write their interleaved records of one file, all at once."""
        self.switch()
        os.close(os.open(self.at(name), os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o644))

        def write_records(rank: int) -> None:
            descriptor = os.open(self.roots[rank % len(self.roots)] / name, os.O_WRONLY)
            try:
                for number in range(rank, count, RANKS):
                    data = NOISE[start + number : start + number + record]
                    os.pwrite(descriptor, data, offset + number * record)
            finally:
                os.close(descriptor)

        with ThreadPoolExecutor(RANKS) as ranks:
            list(ranks.map(write_records, range(RANKS)))
        return facts(self.at(name).stat())

    def append(self, name: str, length: int, start: int) -> int:
        descriptor = os.open(self.at(name), os.O_WRONLY | os.O_APPEND | os.O_NOFOLLOW)
        try:
            return os.write(descriptor, NOISE[start : start + length])
        finally:
            os.close(descriptor)

    def read(self, handle: int, offset: int, length: int) -> object:
        os.posix_fadvise(self.handles[handle], 0, 0, os.POSIX_FADV_DONTNEED)
        return digest(os.pread(self.handles[handle], length, offset))

    def column(self, handle: int, offset: int) -> object:
        os.posix_fadvise(self.handles[handle], 0, 0, os.POSIX_FADV_DONTNEED)
        return digest(
            b"".join(os.pread(self.handles[handle], 4096, offset + (i << 16)) for i in range(18))
        )

    def ftruncate(self, handle: int, size: int) -> None:
        os.ftruncate(self.handles[handle], size)

    def fallocate(self, handle: int, mode: int, offset: int, length: int) -> None:
        """A volume refuses to allocate a range that has data. Lustre on ZFS cannot punch either."""
        descriptor = self.handles[handle]
        if not LIBC.fallocate(descriptor, mode, ctypes.c_int64(offset), ctypes.c_int64(length)):
            return
        error, status = ctypes.get_errno(), os.fstat(descriptor)
        if error != errno.EOPNOTSUPP or (mode == PUNCH and not is_on_lustre(status)):
            raise OSError(error, "fallocate")
        if mode == PUNCH:
            os.pwrite(descriptor, bytes(max(min(length, status.st_size - offset), 0)), offset)
        elif mode != KEEP_SIZE and offset + length > status.st_size:
            os.ftruncate(descriptor, offset + length)

    def fsync(self, handle: int) -> None:
        os.fsync(self.handles[handle])

    def fstat(self, handle: int) -> object:
        return facts(os.fstat(self.handles[handle]))

    def stat(self, name: str) -> object:
        return facts(self.at(name).lstat())

    def listdir(self, name: str) -> object:
        return sorted(os.listdir(self.at(name)))

    def truncate(self, name: str, size: int) -> None:
        os.truncate(self.at(name), size)

    def mkdir(self, name: str) -> None:
        self.at(name).mkdir()

    def rmdir(self, name: str) -> None:
        self.at(name).rmdir()

    def unlink(self, name: str) -> None:
        self.at(name).unlink()

    def rename(self, old: str, new: str) -> None:
        """Within rename, the kernel cannot follow a directory that another client has moved."""
        for name in (old, new):
            os.path.lexists(self.at(name))
        self.at(old).rename(self.at(new))

    def link(self, old: str, new: str) -> None:
        """Stock Gluster will not link a file to a name that a rename once took from it."""
        target = new if os.path.lexists(self.at(new)) else f"{new}.new"
        os.link(self.at(old), self.at(target), follow_symlinks=False)
        self.at(target).rename(self.at(new))

    def symlink(self, name: str) -> None:
        self.at(name).symlink_to("nowhere")

    def chmod(self, name: str, mode: int) -> None:
        self.at(name).chmod(mode)

    def chown(self, name: str, owner: int) -> None:
        os.lchown(self.at(name), owner, owner + 1)

    def setxattr(self, name: str, value: int) -> object:
        os.setxattr(self.at(name), "user.model", b"%d" % value)
        return user_attributes(self.at(name))


ON_HANDLE = {"close", "write", "read", "column", "ftruncate", "fallocate", "fsync", "fstat"}


def draw(
    chance: random.Random, count: int, shared: bool = False, striped: bool = False
) -> list[Step]:
    """Sizes cluster around limits: a checksum's block, a coded chunk, a stub that is recalled."""

    def handle() -> int:
        return chance.randrange(HANDLES)

    def file() -> str:
        return chance.choice(FILES[: chance.choice((2, 6, len(FILES)))])

    def directory() -> str:
        return chance.choice(DIRECTORIES)

    def name() -> str:
        return chance.choice((file, file, directory))()

    def offset() -> int:
        near = chance.choice((0, 0, 1 << 16, 1 << 20, 4 << 20, 8 << 20))
        return max(
            near + chance.randint(-1, 1) * chance.choice((0, 4096, chance.randrange(300_000))), 0
        )

    def length() -> int:
        return chance.choice((1, 4096, chance.randint(1, 9000), chance.randint(1, 200_000)))

    flags = (
        0,
        os.O_CREAT,
        os.O_CREAT,
        os.O_CREAT,
        os.O_CREAT,
        os.O_CREAT | os.O_EXCL,
        os.O_CREAT | os.O_TRUNC,
    )
    makers: list[tuple[float, Callable[[], Step]]] = [
        (26, lambda: ("write", handle(), offset(), length(), chance.randrange(1 << 19))),
        (34, lambda: ("read", handle(), offset(), length())),
        (1, lambda: ("column", handle(), chance.choice((0, 8192)))),
        (2, lambda: ("ftruncate", handle(), offset())),
        (
            3,
            lambda: (
                "fallocate",
                handle(),
                chance.choice((0, KEEP_SIZE, PUNCH)),
                offset(),
                length(),
            ),
        ),
        (2, lambda: ("fsync", handle())),
        (6, lambda: ("fstat", handle())),
        (1, lambda: ("close", handle())),
        (7, lambda: ("open", handle(), file(), chance.choice(flags))),
        (1, lambda: ("switch",)),
        (2, lambda: ("stat", name())),
        (0.5, lambda: ("listdir", directory())),
        (0.5, lambda: ("truncate", file(), offset())),
        (1, lambda: ("mkdir", directory())),
        (0.5, lambda: ("rmdir", directory())),
        (1, lambda: ("unlink", file())),
        (1, lambda: ("rename", file(), file())),
        (0.5, lambda: ("rename", directory(), directory())),
        # A link that is made on one side is a file of its own on the other.
        (0 if shared else 0.3, lambda: ("link", file(), file())),
        (0.1, lambda: ("symlink", file())),
        (0.5, lambda: ("chmod", name(), chance.choice((0o700, 0o750, 0o755)))),
        (0.3, lambda: ("chown", name(), chance.choice((0, 1234)))),
        (0.3, lambda: ("setxattr", name(), chance.randrange(1000))),
        (0.15, lambda: ("spillway", chance.randrange(60))),
    ]
    if striped:
        makers += [
            (
                1.5,
                lambda: (
                    "write_together",
                    file(),
                    offset(),
                    chance.choice((47_008, length())),
                    chance.randint(2, 32),
                    chance.randrange(1 << 19),
                ),
            ),
            (1, lambda: ("append", file(), length(), chance.randrange(1 << 19))),
        ]
    if shared:
        makers.append((0.7, lambda: ("change_side",)))
    return [make() for _, make in chance.choices(makers, [weight for weight, _ in makers], k=count)]
