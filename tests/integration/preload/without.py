"""Usage: without.py CALL COMMAND... Runs it as on a kernel that lacks that system call."""

import ctypes
import errno
import os
import struct
import sys

CALLS = {"cachestat": 451, "io_uring_setup": 425}
LOAD_NUMBER, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
FAIL, ALLOW = 0x00050000, 0x7FFF0000
PR_SET_SECCOMP, MODE_FILTER = 22, 2
STEPS = (
    (LOAD_NUMBER, 0, 0, 0),
    (JUMP_IF_EQUAL, 0, 1, CALLS[sys.argv[1]]),
    (RETURN, 0, 0, FAIL | errno.ENOSYS),
    (RETURN, 0, 0, ALLOW),
)

code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in STEPS))
program = struct.pack("HP", len(STEPS), ctypes.addressof(code))
assert ctypes.CDLL(None).prctl(PR_SET_SECCOMP, MODE_FILTER, program) == 0
os.execvp(sys.argv[2], sys.argv[2:])
