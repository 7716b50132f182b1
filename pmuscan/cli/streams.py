"""Standard streams that outlast their readers, so that a command ends with its own status."""

from __future__ import annotations

import errno
import io
import os
import sys
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, WriteableBuffer


class _Outlet(io.FileIO):
    """Discards what it is given, once a write has failed. That one raises, unless its error is `forgiven`."""

    def __init__(self, descriptor: int, label: str, forgiven: type[OSError]) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self._label = label
        self._forgiven = forgiven
        self.is_lost = False

    def write(self, data: ReadableBuffer) -> int:
        try:
            if not self.is_lost:
                return super().write(data)
        except OSError as error:
            self.is_lost = True
            if not isinstance(error, self._forgiven):
                raise OSError(error.errno, error.strerror, self._label) from None
        return memoryview(data).nbytes


class _ClosedInput(io.RawIOBase):
    name = "standard input"

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: WriteableBuffer) -> int:
        raise OSError(errno.EBADF, "is closed", self.name)


def guard_streams() -> None:
    """Replaces sys.stdin, sys.stdout and sys.stderr. Python sets one to None if it was closed at the start."""
    for stream in (sys.__stdin__, sys.__stdout__, sys.__stderr__):
        if stream is None:  # each takes the lowest free number, which a file of ours would otherwise get
            os.open(os.devnull, os.O_RDWR)
    if sys.__stdin__ is None:
        sys.stdin = io.TextIOWrapper(io.BufferedReader(_ClosedInput()))
    sys.stdout = _guarded(sys.__stdout__, _Outlet(1, "standard output", BrokenPipeError))
    sys.stderr = _guarded(sys.__stderr__, _Outlet(2, "standard error", OSError))  # no place is left to tell of it


def _guarded(original: io.TextIOWrapper | None, outlet: _Outlet) -> TextIO:
    outlet.is_lost = original is None
    return io.TextIOWrapper(
        io.BufferedWriter(outlet),
        encoding=original.encoding if original else "utf-8",
        errors="backslashreplace",
        line_buffering=original is not None and (original.line_buffering or original.write_through),
    )


def reader_left(stream: TextIO) -> bool:
    """Whether what was last flushed went nowhere. A command whose output has no end stops then."""
    outlet = getattr(getattr(stream, "buffer", None), "raw", None)
    return isinstance(outlet, _Outlet) and outlet.is_lost
