"""Usage: bad_address.py FILE. Prints the results of writes whose buffers end in unmapped memory."""

import ctypes
import mmap
import os
import sys

GOOD = 1 << 20

libc = ctypes.CDLL(None, use_errno=True)
memory = mmap.mmap(-1, 2 * GOOD)
memory[:] = b"a" * len(memory)
start = ctypes.addressof(ctypes.c_char.from_buffer(memory))
assert libc.mprotect(ctypes.c_void_p(start + GOOD), GOOD, 0) == 0

for skipped in (0, 100):
    for bad in (1, 200, 5000, GOOD // 2):
        fd = os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        count = libc.write(fd, ctypes.c_void_p(start + skipped), GOOD - skipped + bad)
        error = ctypes.get_errno() if count < 0 else 0
        print(skipped, bad, count, error, os.lseek(fd, 0, os.SEEK_CUR), os.fstat(fd).st_size)
        os.close(fd)
