"""A lease's holder that need not keep to the rules: see lib/buffer/lease_protocol.h."""

import contextlib
import ctypes
import mmap
import os
import socket
import struct

READ, WRITE, FALLOCATE = 22, 23, 17
FIXED_FILE, ASYNC = 1, 16
SYS_IO_URING_SETUP, SYS_IO_URING_ENTER = 425, 426
DISABLED = 64

libc = ctypes.CDLL(None)


def connect(fd):
    """Returns the socket and the challenge."""
    name = os.getxattr(fd, "glusterfs.spillway.lease").rstrip(b"\0")
    connection = socket.socket(socket.AF_UNIX)
    connection.connect((b"\0" + name[1:]).ljust(108, b"\0"))
    return connection, struct.unpack("QQ", connection.recv(16))[1]


class Holder:
    def __init__(self, fd, writes=True, proves=True, version=1, setup=DISABLED):
        parameters = (ctypes.c_uint32 * 30)(0, 0, setup)
        self.ring_fd = libc.syscall(SYS_IO_URING_SETUP, 1, parameters)
        self.socket, challenge = connect(fd)
        with contextlib.suppress(OSError):
            os.lseek(fd, challenge if proves else challenge ^ 1, os.SEEK_DATA)
        self.socket.send(struct.pack("QIi", version, writes, self.ring_fd))
        reply, fds, *_ = socket.recv_fds(self.socket, 8, 1)
        [error] = struct.unpack("q", reply)
        if error:
            raise OSError(-error, os.strerror(-error))
        [self.page_fd] = fds
        self.page = mmap.mmap(self.page_fd, 0)
        self.queues = memoryview(mmap.mmap(self.ring_fd, mmap.PAGESIZE))
        self.request = mmap.mmap(self.ring_fd, 64, offset=0x10000000)
        self.sq_tail, self.cq_head, self.results = parameters[11], parameters[20], parameters[25]

    @property
    def is_granted(self):
        return self.page[16]

    def ask(self, offset=0, length=4096):
        """The errno, or 0."""
        self.socket.send(struct.pack("QQ", offset, length))
        return -struct.unpack("iIQ", self.socket.recv(16))[0]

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
