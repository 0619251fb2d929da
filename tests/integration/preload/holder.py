"""A lease's holder that need not keep to the rules: see lib/buffer/lease/protocol.h."""

import contextlib
import ctypes
import errno
import mmap
import os
import signal
import socket
import struct
import sys
from pathlib import Path

READ, WRITE, FALLOCATE = 22, 23, 17
FIXED_FILE, ASYNC = 1, 16
SYS_IO_URING_SETUP, SYS_IO_URING_ENTER = 425, 426
DISABLED = 64
AT_EMPTY_PATH, AT_STATX_DONT_SYNC = 0x1000, 0x4000
GRANT, MOVE, MOVE_IN_WINDOW, GATHER, OPEN_WINDOW, CLOSE = range(6)
BEGIN, VERIFY, AGREE, APPEND, LOCATE, CHECK = range(6, 12)

libc = ctypes.CDLL(None)


def stop(pid):
    os.kill(pid, signal.SIGSTOP)
    while True:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # a thread has ended
            if all(") T" in path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/stat")):
                return


def kernel_size(fd):
    status = ctypes.create_string_buffer(256)
    assert libc.statx(fd, b"", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, status) == 0
    return int.from_bytes(status[40:48], sys.byteorder)


def refusal_of(kind, flags, **options):
    """The errno with which a lease of that class on ./file is refused, or 0."""
    fd = os.open("file", flags)
    try:
        kind(fd, **options)
    except OSError as error:
        return error.errno
    finally:
        os.close(fd)
    return 0


class Ticket:
    def __init__(self, fd):
        value = os.getxattr(fd, "glusterfs.spillway.lease")
        _, self.id, self.offset, self.answer, self.key, name, address = struct.unpack_from(
            "QQQ24s32s40s28s", value
        )
        self.name = (b"\0" + name[1:]).ljust(108, b"\0")
        self.address = socket.inet_ntoa(address[4:8]), int.from_bytes(address[2:4], "big")

    def connect(self, remote=False):
        connection = socket.socket(socket.AF_INET if remote else socket.AF_UNIX)
        connection.connect(self.address if remote else self.name)
        return connection


class Lease:
    """Has no ring."""

    def __init__(self, fd, writes=True, proves=True, version=2, remote=False, ring_fd=-1):
        self.ticket = Ticket(fd)
        self.socket = self.ticket.connect(remote)
        self.socket.send(struct.pack("QQ", version, self.ticket.id))
        if self.receive(24) != self.ticket.answer:
            raise OSError(errno.EPROTO, "no answer")
        with contextlib.suppress(OSError):
            os.lseek(fd, self.ticket.offset ^ (not proves), os.SEEK_DATA)
        self.socket.send(struct.pack("Ii", writes, ring_fd))
        reply, self.fds, *_ = socket.recv_fds(self.socket, 8, 1)
        error, self.has_ring = struct.unpack("iI", reply)
        if error:
            raise OSError(-error, os.strerror(-error))

    def receive(self, length):
        with contextlib.suppress(ConnectionResetError):
            return self.socket.recv(length, socket.MSG_WAITALL)
        return b""

    def send(self, operation, offset, length, payload=b"", buffer=0, followed=False):
        request = struct.pack("BBBxIQ", operation, buffer, followed, length, offset)
        with contextlib.suppress(ConnectionError):
            self.socket.sendall(request + payload)

    def ask(self, offset=0, length=4096, operation=GRANT, **rest):
        """The errno, or 0. ENOTCONN if the brick has ended the lease."""
        self.send(operation, offset, length, **rest)
        reply = self.receive(24)
        return -struct.unpack_from("i", reply)[0] if reply else errno.ENOTCONN

    def write(self, offset, data):
        return self.ask(offset, len(data), MOVE, payload=data)


class Holder(Lease):
    def __init__(self, fd, setup=DISABLED, **options):
        parameters = (ctypes.c_uint32 * 30)(0, 0, setup)
        self.ring_fd = libc.syscall(SYS_IO_URING_SETUP, 1, parameters)
        super().__init__(fd, ring_fd=self.ring_fd, **options)
        [self.page_fd] = self.fds
        self.page = mmap.mmap(self.page_fd, 0)
        self.queues = memoryview(mmap.mmap(self.ring_fd, mmap.PAGESIZE))
        self.request = mmap.mmap(self.ring_fd, 64, offset=0x10000000)
        self.sq_tail, self.cq_head, self.results = parameters[11], parameters[20], parameters[25]

    @property
    def is_granted(self):
        return self.page[16]

    def advance(self, counter):
        [value] = struct.unpack_from("I", self.queues, counter)
        struct.pack_into("I", self.queues, counter, value + 1)
        return value

    def submit(self, operation=WRITE, offset=0, flags=FIXED_FILE | ASYNC):
        """Moves four bytes, and returns the kernel's result."""
        data = ctypes.create_string_buffer(b"late")
        fields = (operation, flags, 0, 0, offset, ctypes.addressof(data), 4)
        self.request[:] = struct.pack("BBHiQQI", *fields).ljust(64, b"\0")
        self.advance(self.sq_tail)
        assert libc.syscall(SYS_IO_URING_ENTER, self.ring_fd, 1, 1, 1, None, None) == 1
        [result] = struct.unpack_from(
            "i", self.queues, self.results + self.advance(self.cq_head) % 2 * 16 + 8
        )
        return result

    def submit_granted(self, **request):
        """On a busy machine, a grant can end before it is used."""
        while True:
            assert self.ask() == 0
            result = self.submit(**request)
            if self.is_granted:
                return result
