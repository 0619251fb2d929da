"""The changes of state that a crash can cut short. Each prepares files, and returns an action."""

import os
import random
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from bench.lab import MIB, bricks, place, run

PAGE = 4096
Action = Callable[[], object]


def spillway(*words: str | Path) -> None:
    subprocess.run(("spillway", *words), capture_output=True, check=True)


def in_turn(*actions: Action) -> Action:
    return lambda: [action() for action in actions]


def try_to_start(part: str) -> Action:
    return lambda: subprocess.run(("lab", "start", part), capture_output=True, check=False)


def sync_bricks() -> None:
    run("sync", "--file-system", *bricks())


def store(path: Path, data: bytes, offset: int = 0, flags: int = 0) -> None:
    fd = os.open(path, os.O_WRONLY | os.O_CREAT | flags, 0o644)
    try:
        if os.pwrite(fd, data, offset) != len(data):
            raise OSError(f"{path}: a short write")
        os.fsync(fd)
    finally:
        os.close(fd)


@dataclass
class Promise:
    """What a file may be after a crash. Until a change is acknowledged, that is several things."""

    names: list[str]
    contents: list[bytes]
    may_be_gone: bool = False
    is_exact: bool = False  # it is one of the contents, and no mixture of their pages

    def allows(self, data: bytes) -> bool:
        if self.is_exact:
            return data in self.contents
        sizes = [len(content) for content in self.contents]
        return min(sizes) <= len(data) <= max(sizes) and all(
            any(
                page == content[at : at + len(page)].ljust(len(page), b"\0")
                for content in self.contents
            )
            for at in range(0, len(data), PAGE)
            for page in (data[at : at + PAGE],)
        )


@dataclass
class Fixture:
    name: str
    chance: random.Random
    promises: list[Promise] = field(default_factory=list)

    @property
    def directory(self) -> Path:
        return place("MOUNT") / self.name

    def file(self, size: int, *commands: str, name: str = "f") -> Promise:
        promise = Promise([name], [self.chance.randbytes(size)])
        store(self.directory / name, promise.contents[0])
        self.promises.append(promise)
        for command in commands:
            spillway(*command.split(), self.directory / name)
        return promise

    def foreign_file(self, size: int, is_imported: bool = True) -> Promise:
        """In a directory of its own, which the volume lacks too."""
        promise = Promise(["d/f"], [self.chance.randbytes(size)])
        path = place("PFS") / self.name / promise.names[0]
        spillway("drain")
        path.parent.mkdir()
        store(path, promise.contents[0])
        run("sync", "--file-system", path)
        self.promises.append(promise)
        if is_imported:
            (self.directory / promise.names[0]).stat()
        return promise

    def write(self, promise: Promise, offset: int, length: int, empty_first: bool = False) -> None:
        data = self.chance.randbytes(length)
        old = b"" if empty_first else promise.contents[0]
        new = old[:offset].ljust(offset, b"\0") + data + old[offset + length :]
        promise.contents += [old, new]
        store(self.directory / promise.names[0], data, offset, os.O_TRUNC if empty_first else 0)
        promise.contents = [new]

    def command(self, *words: str) -> Action:
        return lambda: spillway(*words, self.directory)

    def then_drain(self, *actions: Action) -> Action:
        return in_turn(*actions, lambda: spillway("drain"))


def demote(fixture: Fixture) -> Action:
    (fixture.directory / "d").mkdir()
    fixture.file(1200_000, name="d/f")
    return fixture.command("drain")


def demote_again(fixture: Fixture) -> Action:
    promise = fixture.file(200_000, "drain")
    return fixture.then_drain(lambda: fixture.write(promise, 8192, PAGE))


def write_stream(fixture: Fixture, write_bytes: int) -> Action:
    """Two synced parts of a new file. With the preload library, the writer has it to itself."""
    data, half = fixture.chance.randbytes(5 * MIB), 5 * MIB // 2
    promise = fixture.file(0)
    promise.contents.append(data)

    def action() -> None:
        with (fixture.directory / "f").open("r+b", buffering=0) as file:
            for end in half, len(data):
                while file.tell() < end:
                    file.write(data[file.tell() : min(file.tell() + write_bytes, end)])
                os.fsync(file.fileno())
                promise.contents[0] = data[:end]

    return fixture.then_drain(action)


def large_writes(fixture: Fixture) -> Action:
    return write_stream(fixture, MIB)


def small_writes(fixture: Fixture) -> Action:
    return write_stream(fixture, PAGE // 2)


def evict(fixture: Fixture) -> Action:
    fixture.file(300_000, "drain")
    return fixture.command("evict")


def recall(fixture: Fixture) -> Action:
    fixture.file(9 * MIB, "evict")
    return fixture.command("recall")


def write_small_stub(fixture: Fixture) -> Action:
    promise = fixture.file(300_000, "evict")
    return lambda: fixture.write(promise, 65536, 2 * PAGE)


def write_large_stub(fixture: Fixture) -> Action:
    promise = fixture.file(9 * MIB, "evict")
    return fixture.then_drain(lambda: fixture.write(promise, 9 * MIB - PAGE, 3 * PAGE))


def append_to_large_stub(fixture: Fixture) -> Action:
    promise = fixture.file(9 * MIB + PAGE, "evict")
    return fixture.then_drain(lambda: fixture.write(promise, 9 * MIB + PAGE, 20 * PAGE))


def rewrite_stub(fixture: Fixture) -> Action:
    promise = fixture.file(300_000, "evict")
    return fixture.then_drain(lambda: fixture.write(promise, 0, 100_000, empty_first=True))


def spill(fixture: Fixture) -> Action:
    """The second write needs room below the boundary, which therefore moves."""
    promise = fixture.file(PAGE)
    fixture.write(promise, MIB, 16 * PAGE)
    for brick in bricks():
        free = os.statvfs(brick)
        run(
            "fallocate",
            "-l",
            str(free.f_bavail * free.f_frsize - 8 * MIB),
            brick.parent / "ballast",
        )
    run("spillway", "status")  # which has the bricks measure their room
    return fixture.then_drain(
        lambda: fixture.write(promise, 2 * MIB, 32 * PAGE),
        lambda: fixture.write(promise, 65536, PAGE),
    )


def rename(fixture: Fixture) -> Action:
    promise = fixture.file(100_000, "evict")

    def action() -> None:
        promise.names.append("g")
        (fixture.directory / "f").rename(fixture.directory / "g")

    return fixture.then_drain(action)


def rename_directory(fixture: Fixture) -> Action:
    """From when the volume has it: stock Gluster does not survive a crash within its own part."""
    (fixture.directory / "d").mkdir()
    promise = fixture.file(100_000, "evict", name="d/f")
    run("lab", "kill", "daemon")
    (fixture.directory / "d").rename(fixture.directory / "e")
    sync_bricks()
    promise.names = ["e/f"]
    return fixture.then_drain(try_to_start("daemon"))


def move_directory(fixture: Fixture) -> Action:
    """Gluster's own part too, which it survives if there is only one brick."""
    (fixture.directory / "d").mkdir()
    promise = fixture.file(100_000, "evict", name="d/f")

    def action() -> None:
        promise.names.append("e/f")
        (fixture.directory / "d").rename(fixture.directory / "e")

    return fixture.then_drain(action)


def remove(fixture: Fixture) -> Action:
    promise = fixture.file(100_000, "evict")
    promise.may_be_gone = True
    return fixture.then_drain((fixture.directory / "f").unlink)


def import_tree(fixture: Fixture) -> Action:
    fixture.foreign_file(300_000, is_imported=False)
    return fixture.command("recall")


def write_imported(fixture: Fixture) -> Action:
    promise = fixture.foreign_file(300_000)
    return fixture.then_drain(lambda: fixture.write(promise, 65536, 2 * PAGE))


def write_large_imported(fixture: Fixture) -> Action:
    promise = fixture.foreign_file(9 * MIB)
    return fixture.then_drain(lambda: fixture.write(promise, 9 * MIB - PAGE, 3 * PAGE))


def rename_imported(fixture: Fixture) -> Action:
    promise = fixture.foreign_file(100_000)

    def action() -> None:
        promise.names.append("g")
        (fixture.directory / "d/f").rename(fixture.directory / "g")

    return fixture.then_drain(action)


def remove_imported(fixture: Fixture) -> Action:
    fixture.foreign_file(100_000).may_be_gone = True
    return fixture.then_drain((fixture.directory / "d/f").unlink)


def follow_edit(fixture: Fixture) -> Action:
    promise = fixture.file(100_000, "evict")
    promise.contents = [fixture.chance.randbytes(120_000)]
    store(place("PFS") / fixture.name / "f", promise.contents[0])
    return fixture.then_drain((fixture.directory / "f").read_bytes)


def release(fixture: Fixture) -> Action:
    (fixture.directory / "d").mkdir()
    fixture.file(100_000, "drain", name="d/f")
    return lambda: spillway("release", fixture.directory / "d")


def arrange(fixture: Fixture) -> Action:
    promise = fixture.file(2 * MIB)
    with (fixture.directory / "f").open("rb", buffering=0) as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        for offset in range(65536, 2 * MIB, 65536):
            os.pread(file.fileno(), PAGE, offset)
    return in_turn(fixture.command("layout", "build"), lambda: fixture.write(promise, 65536, PAGE))


def encode(fixture: Fixture) -> Action:
    fixture.file(600_000)
    return fixture.command("protect", "--encode-now")


def write_coded(fixture: Fixture) -> Action:
    promise = fixture.file(600_000, "protect --encode-now")
    return lambda: fixture.write(promise, 8192, 2 * PAGE)


def evict_coded(fixture: Fixture) -> Action:
    fixture.file(600_000, "protect --encode-now")
    return fixture.command("evict")


def patch(fixture: Fixture) -> Action:
    source = place("SOURCE") / fixture.name
    source.write_bytes(fixture.chance.randbytes(6 * MIB))
    fixture.promises.append(Promise(["f"], [source.read_bytes()]))
    spillway("stage-in", source, fixture.directory / "f")
    sync_bricks()
    victim = fixture.chance.choice(
        [n for n, brick in enumerate(bricks()) if any(brick.glob(".shard/*"))]
    )
    run("lab", "kill", "recoverd")
    run("lab", "wipe", "brick", str(victim))
    run("lab", "start", "bricks")
    sync_bricks()
    return in_turn(try_to_start("recoverd"), fixture.command("recover"))


def write_shared(fixture: Fixture) -> Action:
    """Two clients write alternate pages of one file, and then both sync."""
    data = fixture.chance.randbytes(3 * MIB + PAGE)
    promise = fixture.file(0)
    promise.contents.append(data)

    def write_share(rank: int) -> None:
        path = place(("MOUNT", "MOUNT2")[rank]) / fixture.name / "f"
        with path.open("r+b", buffering=0) as file:
            for at in range(rank * 64 * PAGE, len(data), 128 * PAGE):
                os.pwrite(file.fileno(), data[at : at + 64 * PAGE], at)
            os.fsync(file.fileno())

    def action() -> None:
        with ThreadPoolExecutor(2) as ranks:
            list(ranks.map(write_share, range(2)))
        promise.contents = [data]

    return fixture.then_drain(action)


def write_one_stripe(fixture: Fixture) -> Action:
    promise = fixture.file(4 * MIB, "evict")
    return fixture.then_drain(lambda: fixture.write(promise, 2 * MIB + PAGE, PAGE))


def rewrite_stripes(fixture: Fixture) -> Action:
    promise = fixture.file(4 * MIB, "evict")
    return fixture.then_drain(lambda: fixture.write(promise, 0, 3 * MIB, empty_first=True))


def truncate_stripes(fixture: Fixture) -> Action:
    """The size is the old one or the new one, and never the old one over zeros."""
    promise = fixture.file(4 * MIB, "drain")
    promise.is_exact = True
    short = promise.contents[0][: MIB + 5000]

    def action() -> None:
        promise.contents.append(short)
        with (fixture.directory / "f").open("r+b", buffering=0) as file:
            file.truncate(len(short))
            os.fsync(file.fileno())
        promise.contents = [short]

    return fixture.then_drain(action)


def evict_stripes(fixture: Fixture) -> Action:
    fixture.file(3 * MIB).is_exact = True
    return fixture.command("evict")


def remove_stripes(fixture: Fixture) -> Action:
    promise = fixture.file(3 * MIB, "evict")
    promise.may_be_gone = True
    return fixture.then_drain((fixture.directory / "f").unlink)


BY_FEATURES: dict[frozenset[str], tuple[Callable[[Fixture], Action], ...]] = {
    frozenset({"burst"}): (
        demote,
        demote_again,
        large_writes,
        small_writes,
        evict,
        recall,
        write_small_stub,
        write_large_stub,
        append_to_large_stub,
        rewrite_stub,
        spill,
        rename,
        rename_directory,
        *([move_directory] if len(bricks()) == 1 else []),
        remove,
        import_tree,
        write_imported,
        write_large_imported,
        rename_imported,
        remove_imported,
        follow_edit,
        release,
    ),
    frozenset({"striped"}): (
        write_shared,
        write_one_stripe,
        rewrite_stripes,
        truncate_stripes,
        evict_stripes,
        remove_stripes,
    ),
    frozenset({"layout"}): (arrange,),
    frozenset({"resilience"}): (encode, write_coded),
    frozenset({"burst", "resilience"}): (evict_coded,),
    frozenset({"recovery"}): (patch,),
}
