"""Usage: differential.py DIRECTORY SEED STEPS COMMAND...

Has three processes make seeded calls on two files, one call at a time, and prints each result. They
inherit a descriptor of one file, and open others themselves. COMMAND... is put before each one's
command line. Two runs must print the same, whatever is preloaded.
"""

import ctypes
import fcntl
import mmap
import os
import random
import resource
import subprocess
import sys
import zlib
from pathlib import Path

NAMES = ("inherited", "opened")
PAGE = mmap.PAGESIZE
BYTES = random.Random(0).randbytes(3 << 20)
WEIGHTS = {
    **dict.fromkeys(("write", "pwrite", "fwrite"), 10),
    **dict.fromkeys(("read", "pread", "uncache", "reopen"), 5),
    **dict.fromkeys(("seek", "truncate", "store", "load", "map", "unmap", "restream"), 2),
    **dict.fromkeys(("append", "dup", "sync", "limit", "setuid", "bad_address", "touch"), 1),
    **dict.fromkeys(("fread", "fseek", "fflush"), 1),
    **dict.fromkeys(("writev", "readv"), 3),
}
READING = ("read", "readv", "pread", "fread", "fseek", "load", "store", "bad_address")

libc = ctypes.CDLL(None, use_errno=True)
libc.fdopen.restype = ctypes.c_void_p
libc.ftell.restype = libc.write.restype = libc.read.restype = ctypes.c_long


def summary(data):
    return len(data), zlib.crc32(data)


class Process:
    """Each public method without arguments is a call in WEIGHTS."""

    def __init__(self, inherited, seed):
        self.random = random.Random(seed)
        self.fds = [inherited, *(os.open(NAMES[1], os.O_RDWR) for _ in range(2))]
        self.slot = 0
        self.view = self.stream = None
        self.open_stream()

    @property
    def fd(self):
        return self.fds[self.slot]

    def amount(self, most=400_000):
        most = self.random.choice((100, most, most, most, most, 4 * most))
        return self.random.randrange(0, most, self.random.choice((1, PAGE)))

    def data(self):
        return BYTES[self.random.randrange(999) :][: self.amount()]

    def open_stream(self):
        fd = os.dup(self.fd)
        mode = {os.O_RDONLY: b"r", os.O_WRONLY: b"w", os.O_RDWR: b"r+"}
        access = fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_ACCMODE
        self.stream = ctypes.c_void_p(libc.fdopen(fd, mode[access]))
        self.stream_fd = fd

    def stream_state(self):
        asked = (libc.ftell, libc.ferror, libc.feof, libc["__fpending"])
        return [ask(self.stream) for ask in asked], libc.fwide(self.stream, 0)

    def write(self):
        return os.write(self.fd, self.data())

    def pwrite(self):
        return os.pwrite(self.fd, self.data(), self.amount())

    def read(self):
        return summary(os.read(self.fd, self.amount()))

    def pread(self):
        return summary(os.pread(self.fd, self.amount(), self.amount()))

    def writev(self):
        parts = [self.data() for _ in range(self.random.randrange(4))]
        return os.writev(self.fd, parts), os.pwritev(self.fd, parts, self.amount())

    def readv(self):
        parts = [bytearray(self.amount()) for _ in range(self.random.randrange(4))]
        return os.readv(self.fd, parts), summary(b"".join(parts))

    def seek(self):
        return os.lseek(self.fd, self.amount(), os.SEEK_SET)

    def truncate(self):
        os.ftruncate(self.fd, self.amount())

    def uncache(self):
        os.posix_fadvise(self.fd, 0, 0, os.POSIX_FADV_DONTNEED)

    def sync(self):
        os.fsync(self.fd)

    def reopen(self):
        access = self.random.choice((os.O_RDONLY, os.O_WRONLY, os.O_RDWR, os.O_RDWR, os.O_RDWR))
        self.slot = self.slot or 1
        os.close(self.fd)
        self.fds[self.slot] = os.open(self.random.choice((*NAMES, NAMES[1])), access)

    def dup(self):
        os.dup2(self.fd, self.fds[2])

    def append(self):
        fcntl.fcntl(self.fd, fcntl.F_SETFL, os.O_APPEND)
        try:
            return self.write(), self.pwrite()
        finally:
            fcntl.fcntl(self.fd, fcntl.F_SETFL, 0)

    def limit(self):
        resource.setrlimit(resource.RLIMIT_FSIZE, (self.amount(), resource.RLIM_INFINITY))
        try:
            return self.fwrite(), self.pwrite()
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)

    def setuid(self):
        os.fchmod(self.fd, 0o6755)
        return self.pwrite()

    def touch(self):
        os.fsync(self.fd)
        os.utime(self.fd, (1000, 1000))
        return self.pwrite() and os.fstat(self.fd).st_mtime > 1000

    def bad_address(self):
        call = self.random.choice((libc.write, libc.read))
        ctypes.set_errno(0)
        return call(self.fd, ctypes.c_void_p(PAGE), self.amount()), ctypes.get_errno()

    def map(self):
        self.unmap()
        if os.fstat(self.fd).st_size > 0:
            self.view = mmap.mmap(self.fd, 0)

    def unmap(self):
        if self.view:
            self.view.close()
        self.view = None

    def mapped_range(self):
        end = min(self.amount(), len(self.view), self.view.size())
        return slice(max(end - self.amount(50_000), 0), end)

    def store(self):
        if self.view:
            part = self.mapped_range()
            self.view[part] = BYTES[: part.stop - part.start]

    def load(self):
        return self.view and summary(self.view[self.mapped_range()])

    def restream(self):
        closed = libc.fclose(self.stream)
        self.open_stream()
        kind = self.random.choice(("full", "full", "full", "line", "none", "odd", "wide"))
        if kind == "wide":
            libc.fwide(self.stream, 1)
        elif kind == "odd":
            self.buffer = ctypes.create_string_buffer(10_007)
            libc.setvbuf(self.stream, self.buffer, 0, len(self.buffer))
        elif kind != "full":
            libc.setvbuf(self.stream, None, 1 if kind == "line" else 2, 0)
        return closed, kind

    def fwrite(self):
        data, size = self.data(), self.random.choice((1, 8, 1000))
        return libc.fwrite(data, size, len(data) // size, self.stream), self.stream_state()

    def fread(self):
        if libc.fwide(self.stream, 0) > 0:
            return None
        buffer = ctypes.create_string_buffer(self.amount())
        count = libc.fread(buffer, 1, len(buffer), self.stream)
        state = self.stream_state(), os.lseek(self.stream_fd, 0, os.SEEK_CUR)
        return summary(buffer.raw[:count]), state, libc.fseek(self.stream, 0, os.SEEK_CUR)

    def fseek(self):
        return libc.fseek(self.stream, self.amount(), os.SEEK_SET), self.stream_state()

    def fflush(self):
        return libc.fflush(self.stream), self.stream_state()

    def step(self):
        self.slot = self.random.randrange(len(self.fds))
        [name] = self.random.choices(list(WEIGHTS), list(WEIGHTS.values()))
        # If a read overtakes a write that it holds back, stock Gluster caches the old size.
        if name in ("fread", "fseek"):
            libc.fflush(self.stream)
        if name in READING:
            for path in NAMES:
                os.stat(path)
        try:
            result = getattr(self, name)()
        except OSError as error:
            result = error.strerror
        positions = [os.lseek(fd, 0, os.SEEK_CUR) for fd in (*self.fds, self.stream_fd)]
        # Not always, because a stat makes the mount send the writes that it holds back.
        status = os.fstat(self.fd) if self.random.random() < 0.5 else None
        return name, result, positions, status and (status.st_size, oct(status.st_mode))


def obey(inherited, seed):
    process = Process(inherited, seed)
    for _ in sys.stdin:
        print(*process.step(), flush=True)
    libc.fclose(process.stream)


def direct(directory, seed, steps, prefix):
    program = Path(__file__).read_text()  # which the user may be unable to reach
    os.chdir(directory)
    fds = [os.open(name, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o644) for name in NAMES]
    for fd in fds:
        os.fchown(fd, 1234, 1234)
    user = ("setpriv", "--reuid=1234", "--regid=1234", "--clear-groups")
    processes = [
        subprocess.Popen(
            [*user, *prefix, sys.executable, "-c", program, str(fds[0]), f"{seed}.{number}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=fds[:1],
            text=True,
        )
        for number in range(3)
    ]
    for number in random.Random(seed).choices(range(len(processes)), k=steps):
        print(file=processes[number].stdin, flush=True)
        print(number, processes[number].stdout.readline(), end="")
    for process in processes:
        process.communicate()
        assert process.returncode == 0
    for name, fd in zip(NAMES, fds, strict=True):
        os.fsync(fd)
        print(name, *summary(Path(name).read_bytes()))


if sys.argv[0] == "-c":
    obey(int(sys.argv[1]), sys.argv[2])
else:
    direct(sys.argv[1], sys.argv[2], int(sys.argv[3]), sys.argv[4:])
