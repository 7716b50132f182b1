"""Reads the fields of one section or record, and never past its end."""

from __future__ import annotations

from collections.abc import Callable

from pmuscan.perfdata import bounds
from pmuscan.perfdata.errors import PerfDataError
from pmuscan.perfdata.layout import ByteOrder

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
        if self._items > bounds.SECTION_ITEMS:
            raise self.error(f"{count} {what} take it past the limit of {bounds.SECTION_ITEMS} items", field_bytes)
        return count

    def string(self) -> str:
        size = self.u32()
        if not 0 < size <= self.left:
            raise self.error(f"a string has the length {size}, with {self.left} bytes left", 4)
        self._string_bytes += size
        if self._string_bytes > bounds.SECTION_STRING_BYTES:
            raise self.error(f"the strings are past the limit of {bounds.SECTION_STRING_BYTES >> 20} MiB", 4)
        data = self.take(size)
        length = data.find(0)
        if length < 0:
            raise self.error("a string has no closing NUL", 4 + size)
        self._text_bytes += length
        if self._text_bytes > bounds.SECTION_TEXT_BYTES:
            raise self.error(f"the text is past the limit of {bounds.SECTION_TEXT_BYTES >> 10} KiB", 4 + size)
        return data[:length].decode(errors="replace")
