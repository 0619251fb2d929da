"""Usage: remote_rights.py DIRECTORY. Checks what a holder on another host can do."""

import contextlib
import errno
import functools
import os
import random
import sys
from pathlib import Path

from holder import (
    APPEND,
    BEGIN,
    CHECK,
    GATHER,
    GRANT,
    MOVE,
    MOVE_IN_WINDOW,
    Lease,
    Ticket,
    refusal_of,
)

MIB = 1 << 20

refusal = functools.partial(refusal_of, Lease, remote=True)


def check_descriptor_decides(fd):
    assert refusal(os.O_RDONLY) == errno.EBADF
    assert refusal(os.O_WRONLY, writes=False) == errno.EBADF
    assert refusal(os.O_RDWR, proves=False) == errno.EACCES
    assert refusal(os.O_RDWR, version=1) == errno.EPROTO
    assert Ticket(fd).key != Ticket(fd).key

    assert Lease(fd, remote=True).write(0, b"good") == 0
    reader = Lease(fd, remote=True, writes=False)
    assert reader.write(0, b"evil") == 0
    assert reader.receive(4) == b"good"


def check_bad_messages(fd):
    for operation in (GRANT, GATHER):
        assert Lease(fd, remote=True).ask(operation=operation) == errno.EOPNOTSUPP
    assert Lease(fd, remote=True).ask(operation=APPEND) == errno.EBUSY
    assert Lease(fd, remote=True, writes=False).ask(length=65536, operation=CHECK) == errno.EINVAL
    for request in (
        {"operation": MOVE, "offset": 1, "length": MIB},
        {"operation": MOVE, "buffer": 2},
        {"operation": MOVE, "offset": 1 << 63},
        {"operation": MOVE_IN_WINDOW},
        {"operation": BEGIN},
        {"operation": APPEND, "length": 33 * MIB},
        {"operation": 99},
    ):
        assert Lease(fd, remote=True).ask(**request) == errno.ENOTCONN, request
    choices = random.Random(1)
    for _ in range(100):
        lease = Lease(fd, remote=True, writes=False)
        with Ticket(fd).connect(remote=True) as unproved, lease.socket:
            unproved.send(choices.randbytes(choices.randrange(1, 64)))
            for _ in range(4):
                offset, length = (choices.getrandbits(choices.randrange(bits)) for bits in (64, 22))
                lease.send(choices.randrange(12), offset, length, buffer=choices.randrange(3))


def check_set_id_file(fd):
    lease = Lease(fd, remote=True)
    os.fchmod(fd, 0o4755)
    assert lease.write(0, b"evil") == errno.EBUSY
    os.fchmod(fd, 0o644)


def check_fence(fd):
    lease = Lease(fd, remote=True)
    lease.send(MOVE, 0, 4, b"ev")
    with contextlib.suppress(OSError):
        os.lseek(fd, lease.ticket.offset, os.SEEK_DATA)
        raise AssertionError("the seek has moved the position")
    with contextlib.suppress(ConnectionError):
        lease.socket.send(b"il")
    assert lease.receive(1) == b""


def check_closed_descriptor(fd):
    lease = Lease(fd, remote=True)
    os.close(fd)
    assert lease.write(0, b"evil") == errno.ENOTCONN


os.chdir(sys.argv[1])
Path("file").touch()
descriptor = os.open("file", os.O_RDWR)
for check in (
    *(check_descriptor_decides, check_bad_messages, check_set_id_file, check_fence),
    check_closed_descriptor,
):
    check(descriptor)
    assert Path("file").read_bytes() == b"good", check.__name__
