"""The controls of lab/tripwire.c."""

import enum
import mmap
import struct
from pathlib import Path

NUMBERS = struct.Struct("7q")
COUNTDOWN = 24


class Blow(enum.IntEnum):
    KILL = 0
    POWER = 1
    POWER_WITH_PFS = 2
    KILL_COORDINATOR = 3


class Tripwire:
    def __init__(self) -> None:
        with open("/run/lab/tripwire", "r+b") as file:
            self._wire = mmap.mmap(file.fileno(), 0)

    def arm(self, step: int, blow: Blow, counts_gluster: bool) -> None:
        other = Path("/run/lab/recoverd.pid").read_text() if blow == Blow.KILL_COORDINATOR else 0
        self._wire[:] = NUMBERS.pack(0, 0, 0, 0, blow, int(other), counts_gluster).ljust(
            len(self._wire), b"\0"
        )
        struct.pack_into("q", self._wire, COUNTDOWN, step)

    def disarm(self) -> bool:
        """Returns whether it was too late."""
        left: int = struct.unpack_from("q", self._wire, COUNTDOWN)[0]
        struct.pack_into("q", self._wire, COUNTDOWN, 0)
        return left <= 0

    @property
    def site(self) -> str:
        """Empty until it has fired."""
        return self._wire[NUMBERS.size :].rstrip(b"\0").decode()
