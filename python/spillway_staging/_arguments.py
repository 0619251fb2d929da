"""Python's values as the library takes them. ctypes alone would wrap what is out of range."""

from __future__ import annotations

import errno
import math
import operator
from collections.abc import Sequence
from typing import Any, SupportsIndex, Union

import numpy as np
import numpy.typing as npt

from ._library import MAX_DIMENSIONS, MAX_INDEX, TYPES, CBox, Indexes, InvalidError

# For each dimension a slice or (start, stop), as in np.s_[0:4, 8:16].
Box = Union[slice, Sequence[Union[slice, Sequence[int]]]]  # noqa: UP007 - Python 3.9 evaluates it

DTYPES = tuple(np.dtype(name) for name in TYPES)


def invalid(message: str) -> InvalidError:
    return InvalidError(errno.EINVAL, message)


def text(value: str) -> bytes:
    if "\0" in value:
        raise invalid("a name cannot have a NUL in it")
    return value.encode(errors="surrogateescape")


def index(value: SupportsIndex, what: str) -> int:
    number = operator.index(value)
    if number < 0:
        raise invalid(f"{what} cannot be negative, as {number} is")
    if number > MAX_INDEX:
        raise InvalidError(errno.EOVERFLOW, f"{what} overflows: {number} is past 2^62")
    return number


def milliseconds(seconds: float) -> int:
    return math.ceil(max(seconds, 0) * 1000)


def type_number(dtype: npt.DTypeLike) -> int:
    native = np.dtype(dtype).newbyteorder("=")
    if native not in DTYPES:
        raise invalid(f"the type {np.dtype(dtype)} cannot be staged: only booleans and numbers can")
    return DTYPES.index(native) + 1


def c_box(ranges: Sequence[Sequence[Any]]) -> CBox:
    if not 1 <= len(ranges) <= MAX_DIMENSIONS:
        raise invalid(f"a box has 1 to {MAX_DIMENSIONS} dimensions, not {len(ranges)}")
    lower, upper = ([index(ends[side], "an index") for ends in ranges] for side in (0, 1))
    return CBox(len(ranges), Indexes(*lower), Indexes(*upper))


def box_at(origin: Sequence[int] | None, shape: Sequence[int]) -> CBox:
    starts = [0] * len(shape) if origin is None else [operator.index(start) for start in origin]
    if len(starts) != len(shape):
        raise invalid(f"the array has {len(shape)} dimensions, but the origin has {len(starts)}")
    return c_box([(start, start + int(shape[d])) for d, start in enumerate(starts)])


def ranges_of(box: Box) -> list[tuple[Any, Any]]:
    """An end that is left out is None."""
    ranges = []
    for item in [box] if isinstance(box, slice) else box:
        if isinstance(item, slice) and item.step in (None, 1):
            ranges.append((item.start, item.stop))
        elif not isinstance(item, slice) and np.shape(item) == (2,):
            ranges.append((item[0], item[1]))
        else:
            raise invalid(
                f"each dimension takes a slice without a step, or (start, stop): not {item!r}"
            )
    return ranges


def shape_of(box: CBox) -> tuple[int, ...]:
    return tuple(max(box.upper[d] - box.lower[d], 0) for d in range(box.dimensions))
