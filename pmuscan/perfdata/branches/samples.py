"""Finds the branch stack in a PERF_RECORD_SAMPLE, by the layout in include/uapi/linux/perf_event.h."""

from __future__ import annotations

import struct
from typing import NamedTuple

from pmuscan.abi.attr import BRANCH_HW_INDEX, Attr
from pmuscan.perfdata.layout import ByteOrder, struct_prefix

_IP, _TID, _TIME, _ADDR, _READ, _CALLCHAIN, _ID, _CPU, _PERIOD, _STREAM_ID, _RAW, BRANCH_STACK = (
    1 << bit for bit in range(12)
)
_IDENTIFIER = 1 << 16
_TIME_ENABLED, _TIME_RUNNING, _READ_ID, _READ_GROUP, _READ_LOST = (1 << bit for bit in range(5))

# The words that open a sample, in their order: the bit, its struct code, and the values that are kept.
_OPENING = (
    (_IDENTIFIER, "8x", ()),
    (_IP, "Q", ("ip",)),
    (_TID, "ii", ("pid", "tid")),
    (_TIME, "Q", ("time",)),
    (_ADDR, "8x", ()),
    (_ID, "8x", ()),
    (_STREAM_ID, "8x", ()),
    (_CPU, "i4x", ("cpu",)),
    (_PERIOD, "8x", ()),
)
_ENTRY_BYTES = 24  # from, to, flags


class Stack(NamedTuple):
    fields: dict[str, int]
    sources: tuple[int, ...]
    targets: tuple[int, ...]
    words: tuple[int, ...]  # of counters: one for each branch, or none


def id_offset(attr: Attr) -> int | None:
    """Where a sample's body has its id."""
    if attr.sample_type & _IDENTIFIER:
        return 0
    return 8 * (attr.sample_type & (_IP | _TID | _TIME | _ADDR)).bit_count() if attr.sample_type & _ID else None


class StackReader:
    """For the samples of one event that records branch stacks."""

    def __init__(self, attr: Attr, order: ByteOrder, has_counters: bool) -> None:
        self._attr = attr
        self._order: ByteOrder = order
        self._prefix = struct_prefix(order)
        self._has_counters = has_counters
        opening = [row for row in _OPENING if attr.sample_type & row[0]]
        self._opening = struct.Struct(self._prefix + "".join(code for _, code, _ in opening))
        self._names = [name for _, _, names in opening for name in names]

    def read(self, body: bytes) -> Stack:
        """Raises ValueError where the sample is shorter than its own counts say."""
        at = self._skip_to_stack(body)
        count = self._number(body, at, "branch stack")
        at += 16 if self._attr.branch_sample_type & BRANCH_HW_INDEX else 8
        counters_at = at + _ENTRY_BYTES * count
        if counters_at + (8 * count if self._has_counters else 0) > len(body):
            raise ValueError(f"{count} branches{' and their counters' if self._has_counters else ''} cannot fit in it")
        entries = struct.unpack_from(f"{self._prefix}{3 * count}Q", body, at)
        words = struct.unpack_from(f"{self._prefix}{count}Q", body, counters_at) if self._has_counters else ()
        fields = dict(zip(self._names, self._opening.unpack_from(body), strict=True))
        return Stack(fields, entries[0::3], entries[1::3], words)

    def _skip_to_stack(self, body: bytes) -> int:
        at, sample_type, read_format = self._opening.size, self._attr.sample_type, self._attr.read_format
        if sample_type & _READ:
            times = (read_format & (_TIME_ENABLED | _TIME_RUNNING)).bit_count()
            per_value = 1 + (read_format & (_READ_ID | _READ_LOST)).bit_count()
            if read_format & _READ_GROUP:
                at += 8 * (1 + times + per_value * self._number(body, at, "read values"))
            else:
                at += 8 * (times + per_value)
        if sample_type & _CALLCHAIN:
            at += 8 * (1 + self._number(body, at, "call chain"))
        if sample_type & _RAW:
            at += 4 + self._number(body, at, "raw data", 4)
        return at

    def _number(self, body: bytes, at: int, what: str, size: int = 8) -> int:
        if at + size > len(body):
            raise ValueError(f"it ends before its {what}")
        return int.from_bytes(body[at : at + size], self._order)
