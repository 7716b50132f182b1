"""Opens a recording, be it a file, a directory, a pipe or a caller's stream, and reads the fields of its parts."""

from __future__ import annotations

import contextlib
import os
import re
import select
import stat
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import BinaryIO

from pmuscan.fileio.files import blaming, cause_of
from pmuscan.perfdata import layout
from pmuscan.perfdata.layout import ByteOrder, PerfDataError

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
        with blaming(self.name, PerfDataError, f"cannot be read at offset {self.position:#x}: "):
            self._stream.seek(0, os.SEEK_END)
            end = self._stream.tell()
        self.seek(self.position)
        return end - self._start

    def seek(self, offset: int) -> None:
        self._stream.seek(self._start + offset)
        self.position = offset

    def read(self, size: int) -> bytes:
        """Fewer bytes only at the end."""
        try:
            data = self._stream.read(size) or b""
            while 0 < len(data) < size and (more := self._stream.read(size - len(data))):
                data += more
        except OSError as error:
            raise PerfDataError(self.name, f"cannot be read at offset {self.position:#x}: {cause_of(error)}") from None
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
    with blaming(path, PerfDataError):
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
    mode = os.fstat(descriptor).st_mode
    if fifo and stat.S_ISFIFO(mode):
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
    with blaming(folder, PerfDataError):
        names = [name for name in os.listdir(folder) if re.fullmatch(rf"{HEADER_FILE}\.[0-9]+", name)]
    return [os.path.join(folder, name) for name in sorted(names, key=lambda name: (len(name), name))]


@contextlib.contextmanager
def spooled(source: Source, start: bytes) -> Iterator[Source]:
    """A seekable copy of a pipe from which `start` was already read."""
    import tempfile

    failed = "a file-mode recording in a pipe needs a temporary copy, which failed: "
    with contextlib.ExitStack() as stack:
        with blaming(source.name, PerfDataError, failed):
            copy = stack.enter_context(tempfile.TemporaryFile())
            copy.write(start)
            while chunk := source.read(CHUNK_BYTES):
                copy.write(chunk)
            copy.seek(0)
        yield Source(source.name, copy)


SMALLEST_STRING = 5  # its length and a NUL


class Cursor:
    """Offsets are those of the file. Only what is asked for is read, so a section may be of any size."""

    def __init__(
        self, path: str, section: str, order: ByteOrder, offset: int, size: int, read_at: Callable[[int, int], bytes]
    ) -> None:
        self.offset = offset
        self.order: ByteOrder = order
        self._path = path
        self._section = section
        self._end = offset + size
        self._read_at = read_at
        self._items = self._string_bytes = self._text_bytes = 0

    @classmethod
    def over(cls, path: str, section: str, order: ByteOrder, offset: int, data: bytes) -> Cursor:
        return cls(path, section, order, offset, len(data), lambda at, size: data[at - offset : at - offset + size])

    @property
    def left(self) -> int:
        return self._end - self.offset

    def error(self, cause: str, back: int = 0) -> PerfDataError:
        """`back` is the distance to the start of the field at fault."""
        return PerfDataError(self._path, cause, self._section, self.offset - back)

    def skip(self, size: int) -> None:
        if size > self.left:
            raise self.error(f"{size} bytes are needed, but {self.left} are left")
        self.offset += size

    def take(self, size: int) -> bytes:
        self.skip(size)
        data = self._read_at(self.offset - size, size)
        if len(data) < size:
            raise self.error("the file ends here", size - len(data))
        return data

    def u32(self) -> int:
        return int.from_bytes(self.take(4), self.order)

    def u64(self) -> int:
        return int.from_bytes(self.take(8), self.order)

    def count(self, what: str, item_bytes: int, field_bytes: int = 4) -> int:
        """A count of items that each take at least `item_bytes`."""
        count = int.from_bytes(self.take(field_bytes), self.order)
        if count * item_bytes > self.left:
            raise self.error(f"{count} {what} cannot fit in the {self.left} bytes that are left", field_bytes)
        self._items += count
        if self._items > layout.MOST_SECTION_ITEMS:
            raise self.error(f"{count} {what} take it past the limit of {layout.MOST_SECTION_ITEMS} items", field_bytes)
        return count

    def string(self) -> str:
        size = self.u32()
        if not 0 < size <= self.left:
            raise self.error(f"a string has the length {size}, with {self.left} bytes left", 4)
        self._string_bytes += size
        if self._string_bytes > layout.MOST_SECTION_STRING_BYTES:
            raise self.error(f"the strings are past the limit of {layout.MOST_SECTION_STRING_BYTES >> 20} MiB", 4)
        data = self.take(size)
        length = data.find(0)
        if length < 0:
            raise self.error("a string has no closing NUL", 4 + size)
        self._text_bytes += length
        if self._text_bytes > layout.MOST_SECTION_TEXT_BYTES:
            raise self.error(f"the text is past the limit of {layout.MOST_SECTION_TEXT_BYTES >> 10} KiB", 4 + size)
        return data[:length].decode(errors="replace")
