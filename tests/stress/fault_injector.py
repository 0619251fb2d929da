"""The controls of tests/lab/fault_injector.c."""

import enum
import mmap
import struct
from pathlib import Path

SETTINGS = struct.Struct("7q63sx")
COUNTDOWN = 24


class Fault(enum.IntEnum):
    KILL = 0
    POWER = 1
    POWER_WITH_PFS = 2
    KILL_COORDINATOR = 3


class FaultInjector:
    def __init__(self, counted: str = "") -> None:
        """Only the sites that begin with `counted` are steps."""
        self._counted = counted.encode()
        with open("/run/lab/fault-control", "r+b") as file:
            self._control = mmap.mmap(file.fileno(), 0)

    def arm(self, step: int, fault: Fault, counts_gluster: bool) -> None:
        other = Path("/run/lab/recoverd.pid").read_text() if fault == Fault.KILL_COORDINATOR else 0
        settings = SETTINGS.pack(0, 0, 0, 0, fault, int(other), counts_gluster, self._counted)
        self._control[:] = settings.ljust(len(self._control), b"\0")
        struct.pack_into("q", self._control, COUNTDOWN, step)

    def disarm(self) -> bool:
        """Returns whether it was too late."""
        left: int = struct.unpack_from("q", self._control, COUNTDOWN)[0]
        struct.pack_into("q", self._control, COUNTDOWN, 0)
        return left <= 0

    @property
    def site(self) -> str:
        """Empty until it has fired."""
        return self._control[SETTINGS.size :].rstrip(b"\0").decode()
