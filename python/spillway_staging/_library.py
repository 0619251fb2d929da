"""libspillway-staging, as spillway-staging.h declares it."""

from __future__ import annotations

import ctypes
import errno
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_uint, c_uint32, c_uint64, c_void_p
from functools import cache
from typing import Any

MAX_DIMENSIONS = 8
MAX_INDEX = 1 << 62
ALL_VERSIONS = (1 << 64) - 1
TOKEN_SIZE = 128

# In the order of enum spillway_type, which begins at 1.
TYPES = ("?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16")

Indexes = c_uint64 * MAX_DIMENSIONS


class StagingError(OSError):
    """The service has refused or failed. `errno` is as spillway-staging.h lists them."""


class MissingError(StagingError, LookupError):
    """Not all of it has been put, once the time limit has passed. The message names the region."""


class InvalidError(StagingError, ValueError):
    """A bad box, type, name or version."""


class CBox(ctypes.Structure):
    _fields_ = (("dimensions", c_uint64), ("lower", Indexes), ("upper", Indexes))


class CView(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("strides", Indexes), ("is_copy", c_uint64))


class CEntry(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char * 88),
        ("version", c_uint64),
        ("type", c_uint32),
        ("owner", c_uint32),
        ("bounds", CBox),
        ("pieces", c_uint64),
        ("bytes", c_uint64),
        ("durable_bytes", c_uint64),
    )


OUT = c_void_p  # any pointer to a result
PIECE = (c_void_p, c_char_p, c_uint64, c_int, POINTER(CBox))
RETURNING_ERRNO: dict[str, tuple[Any, ...]] = {
    "attach": (c_char_p, OUT),
    "join": (c_char_p, OUT),
    "put": (*PIECE, c_void_p, c_uint),
    "reserve": (*PIECE, OUT, OUT),
    "commit_and_keep": (c_void_p,),
    "get": (*PIECE, c_void_p, c_int64),
    "view": (*PIECE, c_int64, OUT),
    "subscribe": (c_void_p, c_char_p, POINTER(CBox), c_uint64, OUT),
    "next": (c_void_p, c_int64, OUT),
    "describe": (c_void_p, c_char_p, c_int64, OUT, OUT),
    "list": (c_void_p, c_char_p, c_uint64, OUT, POINTER(c_size_t)),
    "delete": (c_void_p, c_char_p, c_uint64),
    "retain": (c_void_p, c_char_p, c_uint64),
    "protect": (c_void_p, c_char_p, c_char_p),
    "persist": (c_void_p, c_char_p, c_uint64, OUT),
}
RETURNING_VOID: dict[str, tuple[Any, ...]] = {
    "token": (c_void_p, c_char_p),
    **dict.fromkeys(("detach", "cancel", "release", "unsubscribe"), (c_void_p,)),
}


@cache
def load() -> ctypes.CDLL:
    library = ctypes.CDLL("libspillway-staging.so.1")
    library.spillway_staging_error.restype = c_char_p
    for name, arguments in {**RETURNING_ERRNO, **RETURNING_VOID}.items():
        function = getattr(library, f"spillway_staging_{name}")
        function.argtypes = arguments
        function.restype = c_int if name in RETURNING_ERRNO else None
    return library


def call(name: str, *arguments: object) -> None:
    result = getattr(load(), f"spillway_staging_{name}")(*arguments)
    if result:
        kinds = {
            errno.ENOENT: MissingError,
            errno.EINVAL: InvalidError,
            errno.EOVERFLOW: InvalidError,
        }
        message = load().spillway_staging_error().decode(errors="replace")
        raise kinds.get(-result, StagingError)(-result, message)


def free(pointer: object) -> None:
    ctypes.CDLL(None).free(pointer)
