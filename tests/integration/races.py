"""Seeded random operations on the volume and a plain directory, while files are moved about."""

import os
import random
import subprocess
import sys
import threading
from pathlib import Path

M, P, REF = (Path(os.environ[name]) for name in ("M", "P", "REF"))
DIRECTORIES = ["a", "b", "a/a", "a/b", "b/a"]
FILES = [f"{parent}/{name}" for parent in (".", *DIRECTORIES) for name in "xy"]


def write(path, offset, data):
    fd = os.open(path, os.O_WRONLY | os.O_CREAT, 0o644)
    try:
        os.pwrite(fd, data, offset)
    finally:
        os.close(fd)


def read(path):
    with open(path, "rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        return file.read()


def choose(rng):
    """Returns a description, and a function of the root to work in."""
    file, other = rng.sample(FILES, 2)
    directory, second = rng.sample(DIRECTORIES, 2)
    offset = rng.randrange(rng.choice([1000, 300000, 10 << 20]))
    data = rng.randbytes(rng.choice([10, 5000, 200000]))
    mode = rng.choice([0o700, 0o755, 0o750])
    choices = {
        "write": (8, lambda root: write(root / file, offset, data)),
        "read": (5, lambda root: read(root / file)),
        "rewrite": (1, lambda root: (root / file).write_bytes(data)),
        "truncate": (2, lambda root: os.truncate(root / file, offset)),
        "rename": (3, lambda root: os.rename(root / file, root / other)),
        "link": (1, lambda root: os.link(root / file, root / other)),
        "unlink": (4, lambda root: os.unlink(root / file)),
        "chmod": (1, lambda root: os.chmod(root / file, mode)),
        "mkdir": (2, lambda root: os.mkdir(root / directory, mode)),
        "rmdir": (1, lambda root: os.rmdir(root / directory)),
        "move": (2, lambda root: os.rename(root / directory, root / second)),
        "purge": (0.3, lambda root: subprocess.call(["rm", "-rf", root / directory])),
    }
    name = rng.choices(list(choices), [weight for weight, _ in choices.values()])[0]
    return f"{name} {file} {other} {directory} {second} {offset}", choices[name][1]


def snapshot(root):
    return {
        str(path.relative_to(root)): (path.stat().st_mode, path.is_file() and hash(read(path)))
        for path in root.rglob("*")
    }


def churn(stop):
    # These may refuse a file that is being written, which is not what is tested.
    while not stop.is_set():
        for command in ("evict", "drain", "recall"):
            subprocess.run(["spillway", command, M], capture_output=True, check=False)


def main(seed, count):
    rng = random.Random(seed)
    stop = threading.Event()
    mover = threading.Thread(target=churn, args=(stop,))
    mover.start()
    try:
        for step in range(count):
            description, action = choose(rng)
            try:
                expected = action(REF)
            except OSError:
                continue
            same = action(M) == expected
            assert same, f"seed {seed}, step {step}: {description}"
    finally:
        stop.set()
        mover.join()

    subprocess.run(["spillway", "drain"], check=True)
    subprocess.run(["lab", "remount"], check=True)
    expected = snapshot(REF)
    assert expected
    for root in (M, P):
        differences = snapshot(root).items() ^ expected.items()
        assert not differences, f"seed {seed}: {root} differs in {sorted(differences)}"


main(int(sys.argv[1]), int(sys.argv[2]))
