"""A job that checks all it does, until a file named `stop` appears. Any error ends it.

Usage: steady_job.py DIRECTORY REFERENCE-DIRECTORY

It does the same in both, and notes its rounds in the reference's file `rounds`.
"""

import fcntl
import itertools
import os
import random
import sys
from pathlib import Path

volume, reference = map(Path, sys.argv[1:])
roots = volume / "job", reference / "job"
chance = random.Random(1)
for root in roots:
    root.mkdir()
logs = [os.open(root / "log", os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o644) for root in roots]
fcntl.flock(logs[0], fcntl.LOCK_EX)

for number in itertools.count():
    data = chance.randbytes(chance.randrange(1, 1 << 20))
    for root, log in zip(roots, logs, strict=True):
        step = root / f"step{number}"
        step.mkdir()
        with open(step / "part", "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        (step / "part").rename(step / "data")
        step.chmod(0o750)
        assert (step / "data").read_bytes() == data
        os.write(log, b"%d\n" % number)
        if number >= 5:
            (root / f"step{number - 5}" / "data").unlink()
            (root / f"step{number - 5}").rmdir()
        assert len(os.listdir(root)) == min(number + 1, 5) + 1
    with open(reference / "rounds", "a") as rounds:
        rounds.write(".")
    if (reference / "stop").exists():
        break
for log in logs:
    os.close(log)
