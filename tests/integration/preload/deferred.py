"""Usage: deferred.py DIRECTORY. After writes that left the mount out, each call must see them."""

import ctypes
import fcntl
import mmap
import os
import random
import subprocess
import sys
from pathlib import Path

from holder import kernel_size

RECORD = (1 << 20) + 1000
DATA = random.Random(0).randbytes(5 * RECORD)
LAST = len(DATA) - 100

libc = ctypes.CDLL(None)
libc.mmap.restype = ctypes.c_void_p
libc.mmap.argtypes = (ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long)


def map_file(fd):
    """Unlike Python's, this makes no stat."""
    return libc.mmap(None, len(DATA), mmap.PROT_READ, mmap.MAP_SHARED, fd, 0)


def fill(fd):
    for start in range(0, len(DATA), RECORD):
        assert os.write(fd, DATA[start : start + RECORD]) == RECORD


def stat_between_writes(fd):
    for count in range(1, 4):
        os.write(fd, DATA[:RECORD])
        assert os.fstat(fd).st_size == len(DATA) + count * RECORD
    os.ftruncate(fd, len(DATA))


def seek_to_end(fd):
    assert os.lseek(fd, 0, os.SEEK_END) == len(DATA)


def read(fd):
    assert os.pread(fd, 200, LAST) == DATA[LAST:]


def map_afterwards(fd):
    assert ctypes.string_at(map_file(fd) + LAST, 100) == DATA[LAST:]


def send(fd):
    reader, writer = os.pipe()
    assert os.sendfile(writer, fd, LAST, 200) == 100
    assert os.read(reader, 200) == DATA[LAST:]


def splice(fd):
    assert os.splice(fd, os.pipe()[1], 200, offset_src=LAST) == 100


def copy_range(fd):
    assert os.copy_file_range(fd, os.open("copy", os.O_WRONLY | os.O_CREAT), 200, LAST) == 100


def switch_to_append(fd):
    fcntl.fcntl(fd, fcntl.F_SETFL, os.O_APPEND)
    libc.dprintf(fd, b"end")
    return b"end"


def append_once(fd):
    os.pwritev(fd, [b"end"], 0, os.RWF_APPEND)
    return b"end"


def append_by_second_descriptor(_):
    second = os.open("append_by_second_descriptor", os.O_WRONLY | os.O_APPEND)
    os.writev(second, [b"end"])
    assert os.lseek(second, 0, os.SEEK_CUR) == len(DATA) + 3
    return b"end"


def read_by_another_program(_):
    assert subprocess.check_output(["cat", "read_by_another_program"], env={}) == DATA


def append_by_another_program(_):
    subprocess.run(["sh", "-c", "printf end >>append_by_another_program"], env={}, check=True)
    return b"end"


def open_again(_):
    """An open is not interposed, so this is what a process without the library gets."""
    assert kernel_size(os.open("open_again", os.O_RDONLY)) == len(DATA)


def set_times(fd):
    os.utime(fd, (1000, 1000))
    os.fsync(fd)
    assert os.fstat(fd).st_mtime == 1000


def overwrite_small_write(fd):
    os.ftruncate(fd, 2 * len(DATA))
    os.write(fd, DATA[:RECORD])
    os.pwrite(fd, b"small", len(DATA) + RECORD + 50_000)
    os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
    os.write(fd, DATA[RECORD:])
    return DATA


def map_beforehand():
    fd = os.open("mapped", os.O_RDWR | os.O_CREAT)
    address = map_file(fd)
    fill(fd)
    assert ctypes.string_at(address + LAST, 100) == DATA[LAST:]


os.chdir(sys.argv[1])
map_beforehand()
for check in (
    *(stat_between_writes, seek_to_end, read, map_afterwards, send, splice, copy_range),
    *(switch_to_append, append_once, append_by_second_descriptor, read_by_another_program),
    *(append_by_another_program, open_again, set_times, overwrite_small_write),
):
    descriptor = os.open(check.__name__, os.O_RDWR | os.O_CREAT)
    fill(descriptor)
    assert kernel_size(descriptor) < len(DATA), "nothing was deferred, so nothing is tested"
    added = check(descriptor) or b""
    os.close(descriptor)
    assert Path(check.__name__).read_bytes() == DATA + added, check.__name__
    Path(check.__name__).unlink()
