"""Usage: gathered.py FILE BRICKS_FILE REFERENCE BRICK_PID

Makes small writes to FILE and REFERENCE, until it has stopped the brick while some are gathered and
not yet in BRICKS_FILE. Then prints a line, reads one, syncs FILE and prints the errno, or 0.
"""

import os
import random
import signal
import sys
from pathlib import Path

from holder import kernel_size, stop

path, stored, reference, brick = sys.argv[1:]
fd, size, source = os.open(path, os.O_WRONLY | os.O_CREAT), 0, random.Random(1)
with Path(reference).open("wb", buffering=0) as copy:
    while True:
        for _ in range(10 if size else 1000):
            data = source.randbytes(3000)
            size += os.write(fd, data)
            copy.write(data)
        stop(int(brick))
        if kernel_size(fd) <= Path(stored).stat().st_size < size:
            break
        os.kill(int(brick), signal.SIGCONT)
        assert size < 50 << 20, "nothing is gathered"
print(flush=True)
input()
try:
    os.fsync(fd)
    print(0)
except OSError as error:
    print(error.errno)
