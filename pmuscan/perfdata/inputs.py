"""Opens a recording, whether it is a file, a directory, a pipe or a stream that the caller holds."""

from __future__ import annotations

import contextlib
import os
import re
import stat
from collections.abc import Iterator
from functools import cached_property
from typing import BinaryIO

from pmuscan.fileio.files import cause_of
from pmuscan.perfdata.errors import PerfDataError

Input = str | os.PathLike[str] | BinaryIO

CHUNK_BYTES = 1 << 20
HEADER_FILE = "data"  # in a directory
_FIFO_WAIT_MS = 2000


class Source:
    """Bytes by offset, counted from where the stream stood. Only a seekable one can go back."""

    def __init__(self, name: str, stream: BinaryIO, folder: str | None = None) -> None:
        self.name = name
        self.folder = folder  # where the files of a --threads recording would be
        self.position = 0
        self._stream = stream
        self.seekable: bool = getattr(stream, "seekable", bool)()
        self._start = stream.tell() if self.seekable else 0

    @cached_property
    def size(self) -> int:
        try:
            self._stream.seek(0, os.SEEK_END)
            end = self._stream.tell()
        except OSError as error:
            raise self._unreadable(error) from None
        self.seek(self.position)
        return end - self._start

    def seek(self, offset: int) -> None:
        try:
            self._stream.seek(self._start + offset)
        except OSError as error:
            raise self._unreadable(error) from None
        self.position = offset

    def read(self, size: int) -> bytes:
        """Fewer bytes only at the end."""
        try:
            data = self._stream.read(size) or b""
            while 0 < len(data) < size and (more := self._stream.read(size - len(data))):
                data += more
        except OSError as error:
            raise self._unreadable(error) from None
        self.position += len(data)
        return data

    def read_at(self, offset: int, size: int) -> bytes:
        if offset >= self.size:
            return b""
        self.seek(offset)
        return self.read(size)

    def skip(self, size: int) -> bool:
        """Whether that many bytes were there."""
        end = self.position + size
        if self.seekable:
            self.seek(min(end, self.size))
        while self.position < end and self.read(min(end - self.position, CHUNK_BYTES)):
            pass
        return self.position == end

    def _unreadable(self, error: OSError) -> PerfDataError:
        return PerfDataError(self.name, f"cannot be read at offset {self.position:#x}: {cause_of(error)}")


@contextlib.contextmanager
def open_source(given: Input) -> Iterator[Source]:
    """A caller's stream is left open."""
    if not isinstance(given, str | os.PathLike):
        name = getattr(given, "name", None)
        yield Source("standard input" if name == "<stdin>" else name if isinstance(name, str) else "stream", given)
        return
    path = os.fspath(given)
    in_folder = os.path.isdir(path)
    if in_folder:
        folder, path = path, os.path.join(path, HEADER_FILE)
        if not os.path.lexists(path):
            raise PerfDataError(folder, f"is a directory with no file named '{HEADER_FILE}', so not a recording")
    folder, name = os.path.split(path)
    with open_file(path, fifo=not in_folder) as stream:
        yield Source(path, stream, (folder or ".") if name == HEADER_FILE else None)


def open_file(path: str, *, fifo: bool = False) -> BinaryIO:
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
    except OSError as error:
        raise PerfDataError(path, cause_of(error)) from None
    mode = os.fstat(descriptor).st_mode
    if fifo and stat.S_ISFIFO(mode):
        import select

        # A writer gets a moment to appear. Without one the FIFO reads as empty, where a plain open would hang.
        waiting = select.poll()
        waiting.register(descriptor, select.POLLIN)
        waiting.poll(_FIFO_WAIT_MS)
    elif not stat.S_ISREG(mode):
        os.close(descriptor)
        raise PerfDataError(path, "not a regular file")
    os.set_blocking(descriptor, True)
    return open(descriptor, "rb")


def thread_files(folder: str) -> list[str]:
    """data.0, data.1 and so on, in the order of their numbers."""
    try:
        names = [name for name in os.listdir(folder) if re.fullmatch(rf"{HEADER_FILE}\.[0-9]+", name)]
    except OSError as error:
        raise PerfDataError(folder, cause_of(error)) from None
    return [os.path.join(folder, name) for name in sorted(names, key=lambda name: (len(name), name))]


@contextlib.contextmanager
def spooled(source: Source, start: bytes) -> Iterator[Source]:
    """A seekable copy of a pipe from which `start` was already read."""
    import tempfile

    with contextlib.ExitStack() as stack:
        try:
            copy = stack.enter_context(tempfile.TemporaryFile())
            copy.write(start)
            while chunk := source.read(CHUNK_BYTES):
                copy.write(chunk)
            copy.seek(0)
        except OSError as error:
            cause = f"a file-mode recording in a pipe needs a temporary copy, which failed: {cause_of(error)}"
            raise PerfDataError(source.name, cause) from None
        yield Source(source.name, copy)
