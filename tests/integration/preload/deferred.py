"""Usage: deferred.py DIRECTORY. After writes that left the mount out, each call must see them."""

import ctypes
import fcntl
import mmap
import os
import random
import socket
import subprocess
import sys
from pathlib import Path

from holder import kernel_size

HERE = Path(__file__).absolute().parent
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


def send_by_socket(fd):
    ends = socket.socketpair()
    socket.send_fds(ends[0], [b"x"], [0, fd])
    assert kernel_size(fd) == len(DATA)
    fill(fd)
    assert kernel_size(fd) == 2 * len(DATA)
    return DATA


def size_check(fd):
    """A shell command that lacks the library."""
    os.set_inheritable(fd, True)
    code = f"import holder; assert holder.kernel_size({fd}) == {len(DATA)}"
    return f"exec env -i PYTHONPATH='{HERE}' {sys.executable} -B -c '{code}'"


def give_to_system(fd):
    assert os.system(size_check(fd)) == 0


def give_to_spawned(fd):
    pid = os.posix_spawnp("sh", ["sh", "-c", size_check(fd)], {})
    assert os.waitpid(pid, 0)[1] == 0


def give_to_child_of_vfork(fd):
    subprocess.run(size_check(fd), shell=True, pass_fds=[fd], check=True)


def give_by_exec(name, *environment):
    pid = os.fork()
    if pid == 0:
        fd = os.open(name, os.O_RDWR | os.O_CREAT)
        fill(fd)
        assert kernel_size(fd) < len(DATA)
        getattr(libc, name)(b"/bin/sh", b"sh", b"-c", size_check(fd).encode(), None, *environment)
        os._exit(1)
    assert os.waitpid(pid, 0)[1] == 0, name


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
give_by_exec("execl")
give_by_exec("execlp")
give_by_exec("execle", (ctypes.c_char_p * 1)())
for check in (
    *(stat_between_writes, seek_to_end, read, map_afterwards, send, splice, copy_range),
    *(switch_to_append, append_once, append_by_second_descriptor, read_by_another_program),
    *(append_by_another_program, open_again, set_times, overwrite_small_write),
    *(send_by_socket, give_to_system, give_to_spawned, give_to_child_of_vfork),
):
    descriptor = os.open(check.__name__, os.O_RDWR | os.O_CREAT)
    fill(descriptor)
    assert kernel_size(descriptor) < len(DATA), "nothing was deferred, so nothing is tested"
    added = check(descriptor) or b""
    os.close(descriptor)
    assert Path(check.__name__).read_bytes() == DATA + added, check.__name__
    Path(check.__name__).unlink()
