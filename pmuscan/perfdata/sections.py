"""The start of a perf.data, where a file-mode recording keeps its parts, and what its header features say.

Bytes after a feature's last known field are ignored, so a section may grow.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from pmuscan.abi.attr import SIZES, Attr, unpack_attr
from pmuscan.perfdata import layout
from pmuscan.perfdata.inputs import SMALLEST_STRING, Cursor, Source
from pmuscan.perfdata.layout import SECTION_BYTES, ByteOrder, Feature, PerfDataError

_PACKED = {b"\x1f\x8b": "gzip", b"\xfd7zXZ": "xz", b"\x28\xb5\x2f\xfd": "zstd", b"BZh": "bzip2"}


class Section(NamedTuple):
    offset: int
    size: int

    @classmethod
    def read(cls, cursor: Cursor) -> Section:
        return cls(cursor.u64(), cursor.u64())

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
    attrs, data, event_types = Section.read(cursor), Section.read(cursor), Section.read(cursor)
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


def read_attr_entries(source: Source, header: FileHeader) -> Iterator[tuple[Attr, int, Section]]:
    """Each attr, the offset of the field that tells where its sample ids are, and that section."""
    cursor = section_cursor(source, header, "attrs", header.attrs)
    attr_bytes = header.attr_entry_bytes - SECTION_BYTES
    if attr_bytes < layout.SMALLEST_ATTR or cursor.left % header.attr_entry_bytes:
        raise cursor.error(f"{cursor.left} bytes do not hold whole attrs of {header.attr_entry_bytes} bytes each")
    if (count := cursor.left // header.attr_entry_bytes) > layout.MOST_EVENTS:
        raise cursor.error(f"{count} events are past the limit of {layout.MOST_EVENTS}")
    used = min(attr_bytes, SIZES[-1])
    for _ in range(count):
        attr = unpack_attr(cursor.take(used), header.order)
        cursor.skip(attr_bytes - used)
        yield attr, cursor.offset, Section.read(cursor)


Caps = dict[str, str]


class HeaderFeatures:
    """None is a feature that the recording lacks. A feature is taken whole or not at all."""

    def __init__(self) -> None:
        self.arch: str | None = None
        self.cpuid: str | None = None
        self.nr_cpus_available: int | None = None
        self.nr_cpus_online: int | None = None
        self.pmu_mappings: dict[str, int] | None = None
        self.pmu_names: dict[int, str] = {}
        self.hybrid_topology: dict[str, str] | None = None
        self.event_names: list[str] = []
        self.groups: list[range] = []  # of event numbers
        self._cpu_caps: Caps | None = None
        self._named_caps: dict[str, Caps] | None = None

    @property
    def pmu_caps(self) -> dict[str, Caps] | None:
        """CPU_PMU_CAPS names no PMU; like perf, this calls it `cpu`."""
        return self._named_caps if self._cpu_caps is None else {"cpu": self._cpu_caps, **(self._named_caps or {})}

    def read(self, bit: int, cursor: Cursor) -> None:
        if bit == Feature.ARCH:
            self.arch = cursor.string()
        elif bit == Feature.CPUID:
            self.cpuid = cursor.string()
        elif bit == Feature.NRCPUS:
            available, online = cursor.u32(), cursor.u32()
            if online > available:
                raise cursor.error(f"{online} CPUs are online, of {available} available", 8)
            self.nr_cpus_available, self.nr_cpus_online = available, online
        elif bit == Feature.PMU_MAPPINGS:
            pairs = [(cursor.u32(), cursor.string()) for _ in range(cursor.count("PMUs", 4 + SMALLEST_STRING))]
            self.pmu_names = dict(pairs)
            self.pmu_mappings = {name: number for number, name in pairs}
        elif bit == Feature.HYBRID_TOPOLOGY:
            self.hybrid_topology = _string_pairs(cursor, "PMUs")
        elif bit == Feature.CPU_PMU_CAPS:
            self._cpu_caps = _string_pairs(cursor, "caps")
        elif bit == Feature.PMU_CAPS:
            count = cursor.count("PMUs", 4 + SMALLEST_STRING)
            named = ((_string_pairs(cursor, "caps"), cursor.string()) for _ in range(count))
            self._named_caps = {name: caps for caps, name in named}
        elif bit == Feature.EVENT_DESC:
            self.event_names = _event_names(cursor)
        elif bit == Feature.GROUP_DESC:
            self.groups = _groups(cursor)


def _string_pairs(cursor: Cursor, what: str) -> dict[str, str]:
    return {cursor.string(): cursor.string() for _ in range(cursor.count(what, 2 * SMALLEST_STRING))}


def _event_names(cursor: Cursor) -> list[str]:
    count = cursor.count("events", 4 + SMALLEST_STRING)
    attr_bytes = cursor.u32()
    names = []
    for _ in range(count):
        cursor.skip(attr_bytes)
        id_count = cursor.u32()
        names.append(cursor.string())
        cursor.skip(8 * id_count)
    return names


def _groups(cursor: Cursor) -> list[range]:
    groups: list[range] = []
    for _ in range(cursor.count("groups", SMALLEST_STRING + 8)):
        cursor.string()
        leader, members = cursor.u32(), cursor.u32()
        if not members or (groups and leader < groups[-1].stop):
            raise cursor.error(f"the group led by event {leader} is empty, or overlaps the one before", 8)
        groups.append(range(leader, leader + members))
    return groups
