"""The perf.data format's numbers, our bounds on it, and the error that says where a recording is at fault.

The numbers are those of Linux's tools/perf/util/header.h and tools/lib/perf/include/perf/event.h.
"""

import enum
import struct
from collections.abc import Iterable

from pmuscan.abi.attr import ByteOrder as ByteOrder
from pmuscan.errors import InputError

MAGIC = b"PERFILE2"  # a 64-bit number, so a big-endian file has it backwards
OLD_MAGIC = b"PERFFILE"  # text, the same in both byte orders
PIPE_HEADER_BYTES = 16
ATTRS_FIELD = 24
EVENT_TYPES_FIELD = 56
BITMAP_FIELD = 72  # the oldest files' header ends here
FILE_HEADER_BYTES = 104
SECTION_BYTES = 16  # an offset and a size
FEATURE_BITS = 256
SMALLEST_ATTR = 64
STRING_ALIGNMENT = 64

RECORD_HEADER_BYTES = 8
LARGEST_RECORD = 0xFFFF

SAMPLE = 9
HEADER_ATTR = 64
HEADER_TRACING_DATA = 66
FINISHED_ROUND = 68
AUXTRACE_INFO = 70
AUXTRACE = 71
EVENT_UPDATE = 78
HEADER_FEATURE = 80
COMPRESSED = 81
COMPRESSED2 = 83


class Feature(enum.IntEnum):
    """The header features that pmuscan reads or writes, by their bit."""

    HOSTNAME = 3
    ARCH = 6
    NRCPUS = 7
    CPUID = 9
    EVENT_DESC = 12
    PMU_MAPPINGS = 16
    GROUP_DESC = 17
    DIR_FORMAT = 24
    CPU_PMU_CAPS = 28
    HYBRID_TOPOLOGY = 30
    PMU_CAPS = 31


def feature_name(bit: int) -> str:
    return next((feature.name for feature in Feature if feature == bit), f"feature {bit}")


def struct_prefix(order: ByteOrder) -> str:
    return "<" if order == "little" else ">"


def pack(order: ByteOrder, shape: str, *values: int) -> bytes:
    return struct.pack(struct_prefix(order) + shape, *values)


def pack_string(order: ByteOrder, text: str) -> bytes:
    data = text.encode(errors="backslashreplace")
    size = (len(data) // STRING_ALIGNMENT + 1) * STRING_ALIGNMENT  # always room for a NUL
    return pack(order, "I", size) + data.ljust(size, b"\0")


def pack_record(order: ByteOrder, kind: int, body: bytes = b"") -> bytes:
    return pack(order, "IHH", kind, 0, RECORD_HEADER_BYTES + len(body)) + body


def pack_bitmap(order: ByteOrder, word_bytes: int, bits: Iterable[int]) -> bytes:
    """The feature bitmap is an array of the recorder's `unsigned long`."""
    data = sum(1 << bit for bit in bits).to_bytes(FEATURE_BITS // 8, "little")
    return data if order == "little" else _reverse_words(data, word_bytes)


def unpack_bitmap(order: ByteOrder, data: bytes) -> tuple[list[int], int]:
    """The bits that are set, and the size of the words that hold them."""
    word_bytes = 8
    if order == "big":
        # No field gives the word size, but nearly all features are among the first 32, so the fuller half is the low.
        if int.from_bytes(data[:4], order).bit_count() > int.from_bytes(data[4:8], order).bit_count():
            word_bytes = 4
        data = _reverse_words(data, word_bytes)
    bitmap = int.from_bytes(data, "little")
    return [bit for bit in range(FEATURE_BITS) if bitmap >> bit & 1], word_bytes


def _reverse_words(data: bytes, word_bytes: int) -> bytes:
    return b"".join(data[start : start + word_bytes][::-1] for start in range(0, len(data), word_bytes))


# Bounds, each far above any real recording. docs/perfdata.md lists them.
MOST_EVENTS = 16_384
MOST_SAMPLE_IDS = 1 << 22
MOST_SECTION_ITEMS = 16_384  # the PMUs, caps or names of one section
MOST_SECTION_STRING_BYTES = 16 << 20  # with their padding
MOST_SECTION_TEXT_BYTES = 512 << 10  # without
MOST_RECORDS_SEARCHED = 10_000  # for the SPE record, in a recording that has no SPE event
MOST_ZSTD_WINDOW_BYTES = 128 << 20  # what `perf record -z22` uses
MOST_BRANCHES_SUMMED = 1_000_000
MOST_WARNINGS = 20


class PerfDataError(InputError):
    """A recording that cannot be used. `section` and `offset` are None where no one place is at fault."""

    def __init__(self, path: str, cause: str, section: str | None = None, offset: int | None = None) -> None:
        super().__init__(path, cause)
        self.args = (path, cause, section, offset)
        self.section = section
        self.offset = offset

    def __str__(self) -> str:
        if self.section is None or self.offset is None:
            return super().__str__()
        return f"{self.path}: {self.section}, offset {self.offset:#x}: {self.cause}"
