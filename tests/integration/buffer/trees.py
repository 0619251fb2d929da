"""Usage: trees.py SEED DIRECTORY

Fills a directory with a random tree, or changes the one that is there.
"""

import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

NAMES = [
    "a",
    "b",
    ".hidden",
    "with space",
    "é",
    "-rf",
    "*",
    "new\nline",
    "x" * 250,
    "$(c)",
    "\udcff",
]
SIZES = [0, 1, 4095, 4096, 70_000, 1 << 20, (1 << 20) + 1, 3_000_000]
chance = random.Random(int(sys.argv[1]))
root = Path(sys.argv[2])


def walk():
    return [root, *sorted(root.rglob("*"))]


def pick(test):
    paths = [path for path in walk() if not path.is_symlink() and test(path)]
    return chance.choice(paths) if paths else None


def vacant_name():
    """Whatever has the name makes way, unless it is a directory that has entries."""
    path = pick(Path.is_dir) / chance.choice(NAMES)
    if path.is_dir() and not path.is_symlink():
        if any(path.iterdir()):
            return vacant_name()
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
    return path


def make_file():
    vacant_name().write_bytes(chance.randbytes(chance.choice(SIZES)))


def make_sparse_file():
    with vacant_name().open("wb") as file:
        for _ in range(chance.randrange(3)):
            file.seek(chance.randrange(40 << 20))
            file.write(chance.randbytes(5000))
        file.truncate(chance.choice([file.tell(), 41 << 20]))


def make_directory():
    vacant_name().mkdir()


def make_symbolic_link():
    vacant_name().symlink_to(chance.choice(["a", "../b", "/nowhere", "."]))


def make_hard_link():
    name = vacant_name()
    name.hardlink_to(path) if (path := pick(Path.is_file)) else name.touch()


def make_pipe():
    os.mkfifo(vacant_name())


def rewrite():
    if path := pick(Path.is_file):
        with path.open("r+b") as file:
            file.write(chance.randbytes(10))


def set_attribute():
    path = pick(lambda path: path != root and (path.is_file() or path.is_dir()))
    if path and (names := [name for name in os.listxattr(path) if name.startswith("user.")]):
        os.removexattr(path, names[0])
    elif path:
        os.setxattr(path, f"user.{chance.randrange(3)}", chance.randbytes(chance.randrange(1, 200)))


def set_acl():
    if path := pick(lambda path: path != root and (path.is_file() or path.is_dir())):
        prefix = chance.choice(["", "d:"]) if path.is_dir() else ""
        change = chance.choice([["-m", f"{prefix}u:{chance.randrange(2000, 2003)}:rx"], ["-b"]])
        subprocess.run(["setfacl", *change, "--", path], check=True)


def set_mode():
    if path := pick(lambda path: path != root):
        path.chmod(
            chance.choice([0o500, 0o750, 0o2775] if path.is_dir() else [0o400, 0o664, 0o755])
        )


def set_time():
    seconds = chance.randrange(1, 1_500_000_000)
    os.utime(chance.choice(walk()), ns=(0, seconds * 10**9 + 7), follow_symlinks=False)


changes = [make_file] * 4 + [make_directory] * 2 + [make_sparse_file, make_symbolic_link]
changes += [make_hard_link, make_pipe, rewrite, set_attribute, set_acl, set_mode, set_time] * 1
root.mkdir(exist_ok=True)
for _ in range(120):
    chance.choice(changes)()
for _ in range(10):
    set_time()
for path in walk():
    mode = path.lstat().st_mode
    os.chown(path, 1234, 1234, follow_symlinks=False)
    if not path.is_symlink():
        path.chmod(mode)
