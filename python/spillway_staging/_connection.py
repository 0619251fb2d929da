"""The library's handle, and the lifetime of the memory that arrays refer to."""

from __future__ import annotations

import errno
import math
import os
import threading
import time
import weakref
from collections.abc import Sequence
from ctypes import byref, c_void_p
from dataclasses import dataclass, field

from ._arguments import milliseconds, text
from ._library import MissingError, StagingError, call

SLICE_SECONDS = 0.25  # a wait is cut into slices, so that Ctrl-C and other threads can run


class _Child:
    """A forked process and its descendants. They hold a pipe open until they exit or exec."""

    def __init__(self) -> None:
        self.read_fd, self.write_fd = os.pipe()
        os.set_blocking(self.read_fd, False)
        weakref.finalize(self, os.close, self.read_fd)

    def is_alive(self) -> bool:
        try:
            return os.read(self.read_fd, 1) != b""
        except BlockingIOError:
            return True


@dataclass(eq=False)
class _Resource:
    """A view, buffer or subscription, and the library's function that ends it."""

    function: str
    pointer: object
    children: list[_Child] = field(default_factory=list)  # that have inherited its array


_resources: set[_Resource] = set()  # that arrays refer to
_forking = threading.local()


def _before_fork() -> None:
    resources = list(_resources)
    _forking.child = None
    if resources:
        _forking.child = _Child()
    for resource in resources:
        living = [child for child in resource.children if child.is_alive()]
        resource.children = [*living, _forking.child]


def _after_fork_in_parent() -> None:
    if _forking.child:
        os.close(_forking.child.write_fd)
    _forking.child = None


os.register_at_fork(before=_before_fork, after_in_parent=_after_fork_in_parent)


class Connection:
    """Lasts as long as the handle is open, or any array refers to its memory.

    A forked child shares the socket, so it must not send on it. The parent delays releasing the
    arrays that a child has inherited. If the parent exits first, the child's copy of the socket
    keeps the session, and so that memory, alive.
    """

    def __init__(self, function: str, argument: str) -> None:
        self.handle = c_void_p()
        self._pid = os.getpid()
        self._lock = threading.RLock()
        self._is_busy = False
        self._unused: list[_Resource] = []
        call(function, text(argument), byref(self.handle))
        weakref.finalize(self, call, "detach", self.handle).atexit = False  # type: ignore[misc]

    def call(self, name: str, *arguments: object) -> None:
        if os.getpid() != self._pid:
            raise StagingError(errno.ENOTCONN, "a handle does not survive fork: attach again")
        with self._lock:
            self._is_busy = True
            try:
                call(name, *arguments)
            finally:
                self._is_busy = False
                self._end_unused()

    def wait(
        self, timeout: float | None, name: str, before: Sequence[object], *after: object
    ) -> None:
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while True:
            left = deadline - time.monotonic()
            try:
                return self.call(name, *before, milliseconds(min(left, SLICE_SECONDS)), *after)
            except MissingError:
                if left <= SLICE_SECONDS:
                    raise

    def end(self, function: str, pointer: object) -> None:
        """Calls the function as soon as the handle is free."""
        self._drop(_Resource(function, pointer))

    def end_with(self, owner: object, function: str, pointer: object) -> None:
        """The same, once the owner has been collected."""
        resource = _Resource(function, pointer)
        _resources.add(resource)
        weakref.finalize(owner, self._drop, resource).atexit = False  # type: ignore[misc]

    def _drop(self, resource: _Resource) -> None:
        """The garbage collector can call this in any thread, also in the middle of a call."""
        _resources.discard(resource)
        if os.getpid() != self._pid:
            return
        self._unused.append(resource)
        if self._lock.acquire(blocking=False):
            try:
                if not self._is_busy:
                    self._end_unused()
            finally:
                self._lock.release()

    def _end_unused(self) -> None:
        inherited = []
        self._is_busy = True
        try:
            while self._unused:
                resource = self._unused.pop()
                if any(child.is_alive() for child in resource.children):
                    inherited.append(resource)
                else:
                    call(resource.function, resource.pointer)
        finally:
            self._unused.extend(inherited)
            self._is_busy = False
