"""The fields of a recorded perf_event_attr that decide how its samples are read (include/uapi/linux/perf_event.h)."""

from __future__ import annotations

import struct
from typing import NamedTuple

from pmuscan.perfdata.layout import SMALLEST_ATTR, ByteOrder, struct_prefix

_HARDWARE, _HW_CACHE = 0, 3
_BRANCH_SAMPLE_TYPE = 72
_BRANCH_HW_INDEX = 1 << 17
_BRANCH_COUNTERS = 1 << 19

ATTR_BYTES_USED = _BRANCH_SAMPLE_TYPE + 8


class Attr(NamedTuple):
    type: int
    size: int
    config: int
    sample_type: int
    read_format: int
    branch_sample_type: int

    @property
    def pmu_type(self) -> int | None:
        """None for a generic event that leaves the choice of core PMU to the kernel."""
        return (self.config >> 32 or None) if self.type in (_HARDWARE, _HW_CACHE) else self.type

    @property
    def has_hw_index(self) -> bool:
        return bool(self.branch_sample_type & _BRANCH_HW_INDEX)

    @property
    def asks_for_counters(self) -> bool:
        return bool(self.branch_sample_type & _BRANCH_COUNTERS)


def parse_attr(data: bytes, order: ByteOrder) -> Attr:
    """`data` holds at least the smallest attr."""
    kind, size, config, sample_type, read_format = struct.unpack_from(struct_prefix(order) + "IIQ8xQQ", data)
    size = size or SMALLEST_ATTR
    branch_sample_type = data[_BRANCH_SAMPLE_TYPE:ATTR_BYTES_USED] if size >= ATTR_BYTES_USED else b""
    return Attr(kind, size, config, sample_type, read_format, int.from_bytes(branch_sample_type, order))
