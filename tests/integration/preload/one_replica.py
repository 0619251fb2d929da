"""Usage: one_replica.py DIRECTORY. Checks the rules, writes to one replica alone, and dies."""

import errno
import os
import sys
from pathlib import Path

from holder import AGREE, BEGIN, GATHER, GRANT, VERIFY, Lease, refusal_of

os.chdir(sys.argv[1])
Path("file").write_bytes(bytes(8192))
assert refusal_of(Lease, os.O_RDWR, writes=False) == errno.EBUSY
assert refusal_of(Lease, os.O_WRONLY | os.O_APPEND) == errno.EOPNOTSUPP


def begun(fd):
    """The bricks count a descriptor for a moment after it has been closed."""
    while True:
        lease = Lease(fd)
        if lease.ask(0, 4096, BEGIN) == 0:
            return lease
        lease.socket.close()


def is_disturbed(lease):
    lease.send(VERIFY, 0, 0)
    return lease.receive(24)[5]


fd = os.open("file", os.O_RDWR)
assert Lease(fd).write(0, b"evil") == errno.ENOTCONN
assert Lease(fd).ask(operation=GATHER) == errno.ENOTCONN
assert Lease(fd).ask(operation=GRANT) == errno.EOPNOTSUPP

lease = begun(fd)
os.ftruncate(fd, 8192)
assert is_disturbed(lease)
lease.send(AGREE, 0, 0)
second = os.open("file", os.O_RDONLY)
assert lease.ask(0, 4096, BEGIN) == errno.EBUSY
os.close(second)
lease.socket.close()

lease = begun(fd)
assert lease.write(0, b"half") == 0
