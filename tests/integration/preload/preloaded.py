"""Usage: preloaded.py DIRECTORY. Mixes large calls with what the preload library leaves alone."""

import ctypes
import mmap
import os
import random
import signal
import sys

os.chdir(sys.argv[1])
A, B, C = (random.Random(seed).randbytes(1_500_000) for seed in range(3))


def create(name, flags=0):
    return os.open(name, os.O_RDWR | os.O_CREAT | flags, 0o644)


fd = create("mixed")
for offset in range(0, 2_000_000, 100_001):
    os.pwrite(fd, b"small", offset + 7)
    os.pwrite(fd, A[offset % 999 :], offset)
    assert os.pread(fd, 9, offset + 5) == A[offset % 999 + 5 :][:9]
    os.pwrite(fd, b"later", offset + 7)
    assert os.pread(fd, 200_000, offset + 7)[:5] == b"later"
    assert os.fstat(fd).st_size >= offset + len(A) - 999
os.lseek(fd, -10, os.SEEK_END)
assert len(os.read(fd, len(A))) == 10
assert os.read(fd, len(A)) == b""
os.write(fd, B)

fd = create("paged")
choices = random.Random(3)
for _ in range(60):
    unit = choices.choice((1, 4096))
    offset, length = (choices.randrange(unit, len(A), unit) for _ in range(2))
    data = choices.choice((A, B, C))[:length]
    os.pwrite(fd, data, offset)
    assert os.pread(fd, 5000, offset)[:length] == data[:5000]

fd = create("mapped")
os.write(fd, A)
with mmap.mmap(fd, len(A)) as view:
    assert view[:] == A
    os.pwrite(fd, B, 0)
    assert view[:] == B
    view[:3] = b"map"
    assert os.pread(fd, len(A), 0) == b"map" + B[3:]

fd = create("inherited")
os.write(fd, A)
if os.fork() == 0:
    os.write(fd, B)
    os.dup2(fd, 1)
    os.execlp("echo", "echo", "child")
os.wait()
os.write(fd, C)

os.closerange(3, 1000)
fd = create("appended", os.O_APPEND)
os.write(fd, A)
os.pwrite(fd, B, 0)

libc = ctypes.CDLL(None)
libc.fopen.restype = ctypes.c_void_p
stream = ctypes.c_void_p(libc.fopen(b"streamed", b"w"))
for piece in (b"head", A, b"middle", B, b"tail"):
    assert libc.fwrite(piece, 1, len(piece), stream) == len(piece)
assert libc.fclose(stream) == 0

os.write(create("killed"), C)
os.kill(os.getpid(), signal.SIGKILL)
