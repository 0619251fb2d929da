"""Apply each operation to a file in the given state and to a plain file; compare at every stage."""

import contextlib
import ctypes
import errno
import json
import mmap
import os
import random
import subprocess
import sys
from pathlib import Path

MIB = 1 << 20
M, M2, P, REF = (Path(os.environ[name]) for name in ("M", "M2", "P", "REF"))
LIBC = ctypes.CDLL(None, use_errno=True)
KEEP_SIZE, PUNCH_HOLE = 1, 2
HOLD_TIME = "user.xlator.tier.hold-time"
BALLAST = Path(os.environ["SPILLWAY_BRICKS"].split()[0]).parent / "ballast"


def noise(seed, length):
    return random.Random(seed).randbytes(length)


@contextlib.contextmanager
def opened(path, flags=os.O_RDWR):
    fd = os.open(path, flags)
    try:
        yield fd
    finally:
        os.close(fd)


def fallocate(fd, mode, offset, length):
    if LIBC.fallocate(fd, mode, ctypes.c_int64(offset), ctypes.c_int64(length)):
        raise OSError(ctypes.get_errno(), "fallocate")


def write(path, offset, length, flags=0):
    with opened(path, os.O_WRONLY | flags) as fd:
        assert os.pwrite(fd, noise(offset, length), offset) == length


def allocate(path, *arguments):
    with opened(path) as fd:
        try:
            fallocate(fd, *arguments)
        except OSError as error:  # a range that has data cannot be told from one to be zeroed
            if error.errno != errno.EOPNOTSUPP or arguments[0] & PUNCH_HOLE:
                raise
            if arguments[0] == 0:
                os.posix_fallocate(fd, *arguments[1:])


def shrink_and_grow(path, size):
    os.truncate(path, 70001)
    os.truncate(path, size + 5)


def empty_and_grow(path, size):
    with opened(path, os.O_WRONLY | os.O_TRUNC) as fd:
        os.pwrite(fd, b"end", size // 2)


def through_mmap(path, size):
    with opened(path) as fd, mmap.mmap(fd, size) as mapped:
        mapped[100:200] = mapped[size - 100 :]
        mapped.flush()


def through_direct_io(path, _size):
    with opened(path, os.O_RDWR | os.O_DIRECT) as fd, mmap.mmap(-1, 8192) as page:
        assert os.preadv(fd, [page], 4096) == 8192
        assert os.pwritev(fd, [page], 61440) == 8192


def extents(path):
    found, offset = [], 0
    with opened(path, os.O_RDONLY) as fd:
        while True:
            try:
                offset = os.lseek(fd, offset, os.SEEK_DATA)
            except OSError as error:
                assert error.errno == errno.ENXIO
                return found
            found.append((offset, offset := os.lseek(fd, offset, os.SEEK_HOLE)))


def unlinked_while_open(path, size, remove):
    with opened(path) as fd:
        os.pread(fd, 1, 0)
        remove(path)
        if M in path.parents and not BALLAST.exists() and (P.parent / ".spillway").exists():
            spillway("drain", M / "nothing")  # gives the daemon its chance to collect the copy
        os.pwrite(fd, b"after the name has gone", size - 5)
        os.fsync(fd)
        os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
        return os.pread(fd, size + 100, 0)


def replace(path):
    other = path.with_suffix(".new")
    other.touch()
    other.rename(path)


def linked(path, size):
    second = path.with_suffix(".link")
    os.link(path, second)
    write(second, size - 3, 10)


def copied(path, size):
    with opened(path) as source, open(path.with_suffix(".copy"), "wb") as target:
        done = 0
        while done < size:
            done += os.copy_file_range(source, target.fileno(), size - done)


class Gfapi:
    """zerofill and anonymous descriptors cannot be reached through FUSE."""

    def __init__(self):
        self.api = ctypes.CDLL("libgfapi.so.0", use_errno=True)
        self.api.glfs_new.restype = self.api.glfs_open.restype = ctypes.c_void_p
        self.api.glfs_h_lookupat.restype = ctypes.c_void_p
        self.fs = ctypes.c_void_p(self.api.glfs_new(os.environb[b"SPILLWAY_VOLUME"]))
        self.api.glfs_set_volfile_server(self.fs, b"tcp", os.uname().nodename.encode(), 24007)
        self.api.glfs_set_logging(self.fs, b"/dev/null", 0)
        assert self.api.glfs_init(self.fs) == 0

    @staticmethod
    def inside(path):
        return b"/" + bytes(path.relative_to(M.parent))

    def zerofill(self, path, offset, length):
        fd = ctypes.c_void_p(self.api.glfs_open(self.fs, self.inside(path), os.O_RDWR))
        assert self.api.glfs_zerofill(fd, ctypes.c_int64(offset), ctypes.c_int64(length)) == 0
        assert self.api.glfs_close(fd) == 0

    def read_anonymously(self, path, size):
        handle = self.api.glfs_h_lookupat(self.fs, None, self.inside(path), None, 0)
        buffer = ctypes.create_string_buffer(size)
        count = self.api.glfs_h_anonymous_read(
            self.fs, ctypes.c_void_p(handle), buffer, ctypes.c_size_t(size), ctypes.c_int64(0)
        )
        return buffer.raw[:count]


def zerofill(path, size):
    if M in path.parents:
        GFAPI.zerofill(path, size - 70000, 100000)
    else:
        with opened(path) as fd:
            os.pwrite(fd, bytes(100000), size - 70000)


def read_anonymously(path, _size):
    return GFAPI.read_anonymously(path, 100000) if M in path.parents else path.read_bytes()[:100000]


OPERATIONS = {
    "nothing": lambda path, size: None,
    "overwrite": lambda path, size: write(path, 65000, 140000),
    "fill-hole": lambda path, size: write(path, MIB + 17, 300000),
    "across-all": lambda path, size: write(path, 100, size),
    "past-end": lambda path, size: write(path, size + 200000, 10, os.O_SYNC),
    "append": lambda path, size: write(path, size, 70000, os.O_APPEND),
    "shrink-grow": shrink_and_grow,
    "empty": lambda path, size: os.truncate(path, 0),
    "empty-grow": empty_and_grow,
    "allocate": lambda path, size: allocate(path, 0, size - 10, 500000),
    "allocate-keep": lambda path, size: allocate(path, KEEP_SIZE, MIB, size),
    "punch": lambda path, size: allocate(path, PUNCH_HOLE | KEEP_SIZE, 1001, size - 5000),
    "seek": lambda path, size: extents(path),
    "mmap": through_mmap,
    "direct-io": through_direct_io,
    "unlink-open": lambda path, size: unlinked_while_open(path, size, os.unlink),
    "replace-open": lambda path, size: unlinked_while_open(path, size, replace),
    "link": linked,
    "rename": lambda path, size: path.rename(path.with_suffix(".moved")).name,
    "copy": copied,
    "zerofill": zerofill,
    "anonymous": read_anonymously,
}


def spillway(*arguments):
    return subprocess.check_output(["spillway", *arguments], text=True)


def states(*paths):
    return [json.loads(line)["state"] for line in spillway("where", "--json", *paths).splitlines()]


def both(action, *arguments):
    for name in OPERATIONS:
        action(M / name, *arguments)
        action(REF / name, *arguments)


def fill_buffer():
    """Beside the brick, where it can be neither demoted nor evicted."""
    space = os.statvfs(BALLAST.parent)
    with BALLAST.open("ab") as file:
        if (extra := space.f_bavail * space.f_frsize - 8 * MIB) > 0:
            os.posix_fallocate(file.fileno(), file.tell(), extra)


def prepare(state):
    """Data, a hole from 1 MiB on, then data that ends inside a block. Returns the size."""
    tail = (3 if state in ("dirty", "clean", "small-stub") else 9) * MIB
    both(Path.touch)
    both(write, 0, MIB)
    if state == "spilled":
        both(write, 2 * MIB, MIB)
        subprocess.run(["lab", "kill", "daemon"], check=True)
        subprocess.run(["gluster", "volume", "set", "burst", HOLD_TIME, "50ms"], check=True)
        for name in OPERATIONS:
            fill_buffer()
            # Until the brick has noticed. `where` would wait for the daemon each time.
            while b"direct" not in os.getxattr(M / name, "glusterfs.spillway.state"):
                os.truncate(M / name, 3 * MIB)
                write(M / name, tail, 1)
    both(write, tail, 300007)
    if state == "clean":
        spillway("drain")
    elif state not in ("dirty", "spilled"):
        spillway("evict", M)
    if state == "direct":
        both(write, 5, 5)

    expected = {"spilled": "direct"}.get(state, state.split("-")[-1])
    assert states(*(M / name for name in OPERATIONS)) == [expected] * len(OPERATIONS)
    return tail + 300007


def prepare_coded(state):
    """A chunk of data, a chunk of hole, then data that ends inside a page. Returns the size."""
    both(Path.touch)
    both(write, 0, 4 * MIB)
    both(write, 8 * MIB, MIB + 300007)
    for line in spillway("protect", "--encode-now", "--json", M).splitlines()[1:]:
        assert json.loads(line)["coded_bytes"] == 5 * MIB + 300007
    if state == "mixed":
        both(write, 61441, 5000)
        both(write, 8 * MIB, 8192)
    if state == "coded-clean":
        spillway("drain")
    return 9 * MIB + 300007


def compare(directory, stage):
    assert sorted(os.listdir(directory)) == sorted(os.listdir(REF)), stage
    for path in REF.iterdir():
        same = (directory / path.name).read_bytes() == path.read_bytes()
        assert same, f"{path.name} differs {stage}"


def main(state):
    is_coded = state in ("coded", "mixed", "coded-clean")
    size = (prepare_coded if is_coded else prepare)(state)
    for name, operation in OPERATIONS.items():
        if state == "spilled":
            fill_buffer()
        # Through the first client, so drop what its kernel remembers.
        with opened(M / name, os.O_RDONLY) as fd:
            os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
        same = operation(M / name, size) == operation(REF / name, size)
        assert same, f"{name} answers differently"
    compare(M2, "after the operation")

    if is_coded:
        for replica in "01":
            mount = subprocess.check_output(["lab", "replica", replica], text=True).strip()
            compare(Path(mount, M.name), f"on replica {replica}")
    if state in ("coded", "mixed"):
        spillway("protect", "--encode-now", M)
        subprocess.run(["lab", "remount"], check=True)
        compare(M, "after coding again")
        return

    BALLAST.unlink(missing_ok=True)
    subprocess.run(["lab", "start", "daemon"], check=True)
    spillway("evict", M)
    compare(P, "on the PFS")
    subprocess.run(["lab", "remount"], check=True)
    compare(M, "after eviction")


GFAPI = Gfapi()
main(sys.argv[1])
sys.stdout.flush()
os._exit(0)  # libgfapi's threads do not survive the interpreter's shutdown
