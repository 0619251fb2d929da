"""Usage: coded_read_only.py VOLUME PATH

Tries each change through read-only libgfapi descriptors, and fails unless all are refused.
"""

import ctypes
import errno
import os
import socket
import sys


def main() -> None:
    api = ctypes.CDLL("libgfapi.so.0", use_errno=True)
    api.glfs_new.restype = api.glfs_open.restype = ctypes.c_void_p
    volume = ctypes.c_void_p(api.glfs_new(sys.argv[1].encode()))
    api.glfs_set_volfile_server(volume, b"tcp", socket.gethostname().encode(), 24007)
    api.glfs_set_logging(volume, b"/dev/null", 0)
    assert api.glfs_init(volume) == 0
    offset, length = ctypes.c_long(5000), ctypes.c_long(100)
    calls = {
        "ftruncate": (offset, None, None),
        "pwrite": (b"x" * 100, length, offset, 0, None, None),
        "discard": (offset, length),
        "zerofill": (offset, length),
        "fallocate": (0, ctypes.c_long(1 << 30), length),
    }
    status = 0
    for flags in (os.O_RDONLY | os.O_SYNC, os.O_RDONLY | os.O_SYNC | os.O_APPEND):
        for name, arguments in calls.items():
            fd = ctypes.c_void_p(api.glfs_open(volume, sys.argv[2].encode(), flags))
            assert fd.value
            result = getattr(api, f"glfs_{name}")(fd, *arguments)
            if result >= 0 or ctypes.get_errno() not in (errno.EBADF, errno.EINVAL):
                print(name, flags, result, os.strerror(ctypes.get_errno()), flush=True)
                status = 1
            api.glfs_close(fd)
    os._exit(status)  # the library's threads are still running


main()
