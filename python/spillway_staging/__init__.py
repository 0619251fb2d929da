"""Exchange NumPy arrays between applications through Spillway's staging service.

    with spillway_staging.attach("analysis") as staging:
        staging.put("pressure", 7, tile, origin=(128, 0))
        corner = staging.get("pressure", 7, np.s_[0:64, 0:64], timeout=30)

Time limits are in seconds; None waits for ever. Threads may share a handle, one call at a time.
"""

from __future__ import annotations

import contextlib
import ctypes
import errno
import time
from collections.abc import Iterator, Sequence
from ctypes import POINTER, byref, c_void_p
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from ._arguments import (
    DTYPES,
    Box,
    box_at,
    c_box,
    index,
    invalid,
    ranges_of,
    shape_of,
    text,
    type_number,
)
from ._connection import Connection
from ._library import (
    ALL_VERSIONS,
    TOKEN_SIZE,
    CBox,
    CEntry,
    CView,
    InvalidError,
    MissingError,
    StagingError,
    free,
)

__all__ = [
    "Box",
    "Entry",
    "InvalidError",
    "MissingError",
    "Staging",
    "StagingError",
    "attach",
    "join",
]

Array = npt.NDArray[Any]


@dataclass(frozen=True)
class Entry:
    """One version of a variable. Its box is the bounding box of its pieces."""

    name: str
    version: int
    dtype: np.dtype[Any]
    box: tuple[slice, ...]
    owner: int
    pieces: int
    bytes: int
    durable_bytes: int


class _Memory:
    """The base of an array that the library owns."""

    def __init__(
        self,
        connection: Connection,
        address: int | None,
        dtype: np.dtype[Any],
        box: CBox,
        strides: tuple[int, ...] | None,
    ) -> None:
        self.connection = connection
        is_view = strides is not None
        self.__array_interface__ = {
            "version": 3,
            "data": (address, is_view),
            "typestr": dtype.str,
            "shape": shape_of(box),
            "strides": strides,
        }


class Staging:
    """A process's handle, from `attach` or `join`."""

    def __init__(self, connection: Connection) -> None:
        self._open: Connection | None = connection

    def __enter__(self) -> Staging:
        return self

    def __exit__(self, *_: object) -> None:
        self.detach()

    def detach(self) -> None:
        """What it has put stays, and its views remain valid."""
        self._open = None

    @property
    def _connection(self) -> Connection:
        if self._open is None:
            raise StagingError(errno.ENOTCONN, "the handle has been detached")
        return self._open

    def _named(self, name: str, *version: int) -> tuple[object, ...]:
        return (
            self._connection.handle,
            text(name),
            *(index(each, "a version") for each in version),
        )

    @property
    def token(self) -> str:
        """For the application's other processes to `join` with."""
        buffer = ctypes.create_string_buffer(TOKEN_SIZE)
        self._connection.call("token", self._connection.handle, buffer)
        return buffer.value.decode(errors="surrogateescape")

    def put(
        self,
        name: str,
        version: int,
        array: npt.ArrayLike,
        origin: Sequence[int] | None = None,
        *,
        durable: bool = False,
    ) -> None:
        """Adds a piece. With `durable` it goes straight to the volume."""
        given = np.asarray(array)
        number, box = type_number(given.dtype), box_at(origin, given.shape)
        dense = np.ascontiguousarray(given, DTYPES[number - 1])
        self._connection.call(
            "put", *self._named(name, version), number, box, dense.ctypes.data, durable
        )

    @contextlib.contextmanager
    def reserve(
        self,
        name: str,
        version: int,
        shape: Sequence[int],
        dtype: npt.DTypeLike,
        origin: Sequence[int] | None = None,
    ) -> Iterator[Array]:
        """An array to fill in place. It is put unless the block raises an exception.

        Afterwards it is read-only, and keeps its elements and its memory for as long as it lives.
        """
        connection, buffer, data = self._connection, c_void_p(), c_void_p()
        number, box = type_number(dtype), box_at(origin, shape)
        connection.call(
            "reserve", *self._named(name, version), number, box, byref(buffer), byref(data)
        )
        memory = _Memory(connection, data.value, DTYPES[number - 1], box, None)
        connection.end_with(memory, "cancel", buffer)
        array = np.asarray(memory)
        try:
            yield array
        finally:
            array.flags.writeable = False
        connection.call("commit_and_keep", buffer)

    def describe(self, name: str, timeout: float | None = 0) -> tuple[np.dtype[Any], int]:
        """The variable's type, and its number of dimensions."""
        number, dimensions = ctypes.c_int(), ctypes.c_uint()
        self._connection.wait(
            timeout, "describe", self._named(name), byref(number), byref(dimensions)
        )
        return DTYPES[number.value - 1], dimensions.value

    def _box(self, name: str, version: int, box: Box | None, timeout: float | None) -> CBox:
        ranges = [] if box is None else ranges_of(box)
        if box is not None and not any(None in ends for ends in ranges):
            return c_box(ranges)

        next(self.subscribe(name, first=version, timeout=timeout))
        entries = self.entries(name, version)
        if not entries:
            raise MissingError(errno.ENOENT, f"{name} has no version {version}")
        bounds = entries[0].box
        if len(ranges) not in (0, len(bounds)):
            raise invalid(f"{name} has {len(bounds)} dimensions, not {len(ranges)}")
        return c_box(
            [
                (
                    bounds[d].start if start is None else start,
                    bounds[d].stop if stop is None else stop,
                )
                for d, (start, stop) in enumerate(ranges or [(None, None)] * len(bounds))
            ]
        )

    def _request(
        self, name: str, version: int, box: Box | None, dtype: npt.DTypeLike, timeout: float | None
    ) -> tuple[int, CBox, float | None]:
        """The type and the box, and the time that is left after waiting to learn them."""
        start = time.monotonic()

        def left() -> float | None:
            return None if timeout is None else timeout - (time.monotonic() - start)

        found = self._box(name, version, box, timeout)
        return (
            type_number(self.describe(name, left())[0] if dtype is None else dtype),
            found,
            left(),
        )

    def get(
        self,
        name: str,
        version: int,
        box: Box | None = None,
        *,
        dtype: npt.DTypeLike = None,
        timeout: float | None = 0,
        out: Array | None = None,
    ) -> Array:
        """A copy of the box, in `out` if that is given. A type is checked, never converted to.

        A box or an end that is left out is taken from the bounds of what has been put so far.
        """
        number, found, timeout = self._request(
            name, version, box, dtype if out is None else out.dtype, timeout
        )
        if out is None:
            try:
                out = np.empty(shape_of(found), DTYPES[number - 1])
            except (ValueError, MemoryError) as error:
                raise InvalidError(errno.EOVERFLOW, f"the box overflows: {error}") from None
        if out.shape != shape_of(found) or not (
            out.flags.c_contiguous and out.flags.writeable and out.dtype.isnative
        ):
            raise invalid(
                f"out must be a writable, native, C-contiguous array of shape {shape_of(found)}"
            )
        self._connection.wait(
            timeout, "get", (*self._named(name, version), number, found, out.ctypes.data)
        )
        return out

    def view(
        self,
        name: str,
        version: int,
        box: Box | None = None,
        *,
        dtype: npt.DTypeLike = None,
        timeout: float | None = 0,
    ) -> Array:
        """Like `get`, but read-only, and with no copy if one piece on this node has all of it."""
        number, found, timeout = self._request(name, version, box, dtype, timeout)
        connection, view = self._connection, POINTER(CView)()
        connection.wait(timeout, "view", (*self._named(name, version), number, found), byref(view))
        memory = _Memory(
            connection,
            view.contents.data,
            DTYPES[number - 1],
            found,
            tuple(view.contents.strides[: found.dimensions]),
        )
        connection.end_with(memory, "release", view)
        return np.asarray(memory)

    def subscribe(
        self, name: str, box: Box | None = None, *, first: int = 0, timeout: float | None = None
    ) -> Iterator[int]:
        """Versions in order, each once its box is whole. MissingError if none comes in time."""
        connection, subscription, version = self._connection, c_void_p(), ctypes.c_uint64()
        ranges = None if box is None else ranges_of(box)
        if ranges and any(None in ends for ends in ranges):
            raise invalid("a subscription's box must have all its ends")
        connection.call(
            "subscribe",
            *self._named(name),
            None if ranges is None else c_box(ranges),
            index(first, "a version"),
            byref(subscription),
        )
        try:
            while True:
                connection.wait(timeout, "next", (subscription,), byref(version))
                yield version.value
        finally:
            connection.end("unsubscribe", subscription)

    def entries(self, name: str | None = None, version: int | None = None) -> list[Entry]:
        """What the group has staged, by name and version."""
        found, count = POINTER(CEntry)(), ctypes.c_size_t()
        wanted = ALL_VERSIONS if version is None else index(version, "a version")
        self._connection.call(
            "list",
            self._connection.handle,
            None if name is None else text(name),
            wanted,
            byref(found),
            byref(count),
        )
        try:
            return [
                Entry(
                    entry.name.decode(errors="surrogateescape"),
                    entry.version,
                    DTYPES[entry.type - 1],
                    tuple(
                        slice(entry.bounds.lower[d], entry.bounds.upper[d])
                        for d in range(entry.bounds.dimensions)
                    ),
                    entry.owner,
                    entry.pieces,
                    entry.bytes,
                    entry.durable_bytes,
                )
                for entry in found[: count.value]
            ]
        finally:
            free(found)

    def delete(self, name: str, version: int | None = None) -> None:
        """Without a version, the whole variable."""
        self._connection.call(
            "delete",
            *self._named(name),
            ALL_VERSIONS if version is None else index(version, "a version"),
        )

    def retain(self, name: str, versions: int) -> None:
        """Keeps only the newest versions from now on; 0 keeps all."""
        self._connection.call("retain", *self._named(name), index(versions, "a number of versions"))

    def protect(self, name: str, redundancy: str) -> None:
        """Sets the redundancy class of what goes to the volume, such as "RS(6,4)"."""
        self._connection.call("protect", *self._named(name), text(redundancy))

    def persist(self, name: str, version: int) -> Path:
        """Makes the version durable, and one .npy file in the volume."""
        path = ctypes.c_char_p()
        self._connection.call("persist", *self._named(name, version), byref(path))
        try:
            return Path((path.value or b"").decode(errors="surrogateescape"))
        finally:
            free(path)


def attach(application: str) -> Staging:
    """Registers an application, and attaches this process."""
    return Staging(Connection("attach", application))


def join(token: str) -> Staging:
    """Attaches another process of the application that `token` is from."""
    return Staging(Connection("join", token))
