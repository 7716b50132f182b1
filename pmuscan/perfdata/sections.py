"""The start of a perf.data, and where a file-mode recording keeps its parts."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from pmuscan.abi.attr import SIZES, Attr, unpack_attr
from pmuscan.perfdata import bounds, layout
from pmuscan.perfdata.cursor import Cursor
from pmuscan.perfdata.errors import PerfDataError
from pmuscan.perfdata.inputs import Source
from pmuscan.perfdata.layout import SECTION_BYTES, ByteOrder

_PACKED = {b"\x1f\x8b": "gzip", b"\xfd7zXZ": "xz", b"\x28\xb5\x2f\xfd": "zstd", b"BZh": "bzip2"}


class Section(NamedTuple):
    offset: int
    size: int

    @property
    def end(self) -> int:
        return self.offset + self.size

    def overlaps(self, other: Section) -> bool:
        return max(self.offset, other.offset) < min(self.end, other.end)


class FileHeader(NamedTuple):
    order: ByteOrder
    size: int
    attr_entry_bytes: int
    attrs: Section
    data: Section
    event_types: Section
    feature_bits: list[int]
    bitmap_word_bytes: int

    @property
    def feature_table(self) -> Section:
        return Section(self.data.end, SECTION_BYTES * len(self.feature_bits))


class AttrEntry(NamedTuple):
    attr: Attr
    ids: Section
    ids_field: int  # the offset at which `ids` is stored


def identify(path: str, start: bytes) -> tuple[ByteOrder, int]:
    """The byte order and the header's size, from the first 16 bytes."""
    magic, size_field = start[:8], start[8:]
    if not any(known.startswith(magic) for known in (layout.MAGIC, layout.MAGIC[::-1], layout.OLD_MAGIC)):
        packer = next((name for mark, name in _PACKED.items() if start.startswith(mark)), None)
        cause = f"packed with {packer}; unpack it first" if packer else f"it starts with {magic!r}, not PERFILE2"
        raise PerfDataError(path, f"not a perf.data: {cause}", "header", 0)
    if len(start) < layout.PIPE_HEADER_BYTES:
        raise PerfDataError(path, "the file ends here" if start else "the file is empty", "header", len(start))
    big = magic == layout.MAGIC[::-1] or (magic == layout.OLD_MAGIC and not any(size_field[:4]))
    order: ByteOrder = "big" if big else "little"
    size = int.from_bytes(size_field, order)
    if size not in (layout.PIPE_HEADER_BYTES, layout.BITMAP_FIELD) and size < layout.FILE_HEADER_BYTES:
        raise PerfDataError(path, f"no perf writes a header of {size} bytes", "header", 8)
    return order, size


def read_file_header(source: Source, order: ByteOrder, size: int) -> FileHeader:
    cursor = Cursor(source.name, "header", order, 0, size, source.read_at)
    cursor.skip(layout.PIPE_HEADER_BYTES)
    attr_entry_bytes = cursor.u64()
    attrs, data, event_types = _section(cursor), _section(cursor), _section(cursor)
    bits, word_bytes = layout.unpack_bitmap(order, cursor.take(layout.FEATURE_BITS // 8)) if cursor.left else ([], 8)
    if data.offset < size:
        cause = f"the data section starts at {data.offset:#x}, inside the header of {size} bytes"
        raise PerfDataError(source.name, cause, "header", layout.ATTRS_FIELD + SECTION_BYTES)
    return FileHeader(order, size, attr_entry_bytes, attrs, data, event_types, bits, word_bytes)


def section_cursor(source: Source, header: FileHeader, name: str, section: Section) -> Cursor:
    """Refuses a section that is not wholly in the file, or that lies in another part of it."""
    cursor = Cursor(source.name, name, header.order, section.offset, section.size, source.read_at)
    if section.size and section.end > source.size:
        raise cursor.error(f"its {section.size} bytes run past the end of the file, at {source.size:#x}")
    if section.overlaps(Section(0, header.size)) or section.overlaps(header.data):
        raise cursor.error("it overlaps the header or the data section")
    return cursor


def read_attr_entries(source: Source, header: FileHeader) -> Iterator[AttrEntry]:
    cursor = section_cursor(source, header, "attrs", header.attrs)
    attr_bytes = header.attr_entry_bytes - SECTION_BYTES
    if attr_bytes < layout.SMALLEST_ATTR or cursor.left % header.attr_entry_bytes:
        raise cursor.error(f"{cursor.left} bytes do not hold whole attrs of {header.attr_entry_bytes} bytes each")
    if (count := cursor.left // header.attr_entry_bytes) > bounds.EVENTS:
        raise cursor.error(f"{count} events are past the limit of {bounds.EVENTS}")
    used = min(attr_bytes, SIZES[-1])
    for _ in range(count):
        attr = unpack_attr(cursor.take(used), header.order)
        cursor.skip(attr_bytes - used)
        yield AttrEntry(attr, _section(cursor), cursor.offset - SECTION_BYTES)


def read_feature_table(source: Source, header: FileHeader) -> dict[int, Section]:
    cursor = section_cursor(source, header, "feature table", header.feature_table)
    return {bit: _section(cursor) for bit in header.feature_bits}


def _section(cursor: Cursor) -> Section:
    return Section(cursor.u64(), cursor.u64())
