"""Opens files through one client while another removes them. No descriptor may give EIO."""

import errno
import os
import random
import subprocess
import sys
import threading
import time
from pathlib import Path

here, there = map(Path, sys.argv[1:])
NAMES = [str(number) for number in range(300)]
FLAGS = (os.O_RDONLY, os.O_RDWR, os.O_RDWR)
together = threading.Barrier(len(FLAGS) + 1, timeout=60)
outcomes = []


def read(flags):
    for name in NAMES:
        (here / name).stat()
        together.wait()
        try:
            descriptor = os.open(here / name, flags)
            try:
                together.wait()
                outcomes.append(os.pread(descriptor, 70000, 0) in (name.encode() * 20000, b""))
            finally:
                os.close(descriptor)
        except OSError as error:
            outcomes.append(error.errno in (errno.ENOENT, errno.ESTALE))
            if error.filename:
                together.wait()


for name in NAMES:
    (here / name).write_bytes(name.encode() * 20000)
for command in ("kill brick 0", "kill brick 1", "unmount", "restart"):  # the bricks forget them
    subprocess.run(("lab", *command.split()), check=True)
readers = [threading.Thread(target=read, args=(flags,)) for flags in FLAGS]
for reader in readers:
    reader.start()
chance = random.Random(1)
for name in NAMES:
    (there / name).stat()
    together.wait()
    start = time.perf_counter() + chance.random() * 0.0005
    while time.perf_counter() < start:
        os.sched_yield()
    (there / name).unlink()
    together.wait()
for reader in readers:
    reader.join()
assert len(outcomes) >= len(NAMES) * len(FLAGS) and all(outcomes), outcomes.count(False)
