"""Usage: lease_rights.py DIRECTORY. Checks what a holder can do, during a grant and after it."""

import errno
import functools
import os
import random
import subprocess
import sys
from pathlib import Path

from holder import FALLOCATE, FIXED_FILE, READ, Holder, Ticket, refusal_of

refusal = functools.partial(refusal_of, Holder)


def check_descriptor_decides():
    assert refusal(os.O_RDONLY) == errno.EBADF
    assert refusal(os.O_WRONLY, writes=False) == errno.EBADF
    assert refusal(os.O_WRONLY | os.O_DSYNC) == errno.EOPNOTSUPP
    assert refusal(os.O_RDWR, proves=False) == errno.EACCES
    assert refusal(os.O_RDWR, version=1) == errno.EPROTO
    assert refusal(os.O_RDONLY, writes=False) == 0


def check_recovery_is_not_bypassed():
    stored = Path(os.environ["SPILLWAY_BRICKS"], Path.cwd().name, "file")
    for mark, readers in (
        ("trusted.spillway.unfinished", errno.EBUSY),
        ("user.spillway.source", 0),
    ):
        os.setxattr(stored, mark, b"1")
        assert refusal(os.O_RDWR) == errno.EBUSY
        assert refusal(os.O_RDWR, writes=False) == readers
        os.removexattr(stored, mark)


def check_ring_does_one_thing(fd):
    assert Holder(fd, setup=0).ask() == errno.EOPNOTSUPP, "a ring in use cannot be restricted"
    writer, reader = Holder(fd), Holder(fd, writes=False)
    assert writer.submit() == -errno.EBADF, "it has had no grant"
    assert writer.submit_granted() == 4
    assert reader.submit_granted(operation=READ) == 4
    for request in ({"operation": READ}, {"operation": FALLOCATE}, {"flags": FIXED_FILE}):
        assert writer.submit_granted(**request) == -errno.EACCES
    assert reader.submit_granted() == -errno.EACCES
    try:
        os.ftruncate(writer.page_fd, 0)
    except PermissionError:
        return
    raise AssertionError("the page can be truncated")


def check_bad_messages(fd):
    holder = Holder(fd)
    for need in ((0, 0), (0, 1 << 30), (1 << 63, 4096)):
        assert Holder(fd).ask(*need) == errno.ENOTCONN
    choices = random.Random(1)
    for _ in range(100):
        with Ticket(fd).connect() as unproved, Holder(fd).socket as proved:
            unproved.send(choices.randbytes(choices.randrange(1, 64)))
            proved.send(choices.randbytes(choices.randrange(1, 64)))
    assert holder.submit_granted() == 4


def check_stale_holder(fd):
    holder = Holder(fd)
    assert holder.submit_granted(offset=4) == 4
    os.fsync(fd)
    for command in ("drain", "evict"):
        subprocess.run(["spillway", command, "file"], check=True)
        assert holder.submit(offset=8) == -errno.EBADF
        holder = Holder(fd)
        assert holder.ask(offset=8) == errno.EBUSY, "it could overwrite what the PFS has"
    os.close(fd)
    assert holder.socket.recv(1) == b"", "the lease outlives its descriptor"


os.chdir(sys.argv[1])
Path("file").touch()
check_descriptor_decides()
check_recovery_is_not_bypassed()
descriptor = os.open("file", os.O_RDWR)
for check in (check_ring_does_one_thing, check_bad_messages, check_stale_holder):
    check(descriptor)
