"""Walks the records of a data section, a pipe or a thread's file."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import NamedTuple

from pmuscan.perfdata.errors import PerfDataError
from pmuscan.perfdata.inputs import Source
from pmuscan.perfdata.layout import AUXTRACE, HEADER_TRACING_DATA, RECORD_HEADER_BYTES, ByteOrder, struct_prefix

# These records are followed by a payload that their own size leaves out. Their first field, this wide, counts it.
_PAYLOAD_FIELD_BYTES = {HEADER_TRACING_DATA: 4, AUXTRACE: 8}


class Record(NamedTuple):
    kind: int
    body: bytes  # after the record's header
    path: str
    offset: int  # of the record, or of the compressed record that holds it

    def error(self, cause: str) -> PerfDataError:
        return PerfDataError(self.path, cause, "data", self.offset)


def read_records(source: Source, order: ByteOrder, end: int | None = None) -> Iterator[Record]:
    """From where the source stands to `end`, or to its own end. Damage raises, since no later record can be found."""
    unpack = struct.Struct(struct_prefix(order) + "I2xH").unpack
    path = source.name
    while end is None or source.position < end:
        offset = source.position
        start = source.read(RECORD_HEADER_BYTES)
        if not start and end is None:
            return
        if len(start) < RECORD_HEADER_BYTES:
            raise PerfDataError(path, "the file ends inside a record's header", "data", offset)
        kind, size = unpack(start)
        if size < RECORD_HEADER_BYTES:
            raise PerfDataError(path, f"a record has the impossible size {size}", "data", offset)
        record = Record(kind, source.read(size - RECORD_HEADER_BYTES), path, offset)
        if source.position < offset + size:
            raise record.error(f"the file ends inside a record of {size} bytes")
        payload = _payload_bytes(record, order) if kind in _PAYLOAD_FIELD_BYTES else 0
        if end is not None and source.position + payload > end:
            raise record.error(f"a record of {size + payload} bytes runs past the section's end, at {end:#x}")
        yield record
        if payload and not source.skip(payload):
            raise record.error(f"the file ends inside a payload of {payload} bytes")


def _payload_bytes(record: Record, order: ByteOrder) -> int:
    width = _PAYLOAD_FIELD_BYTES[record.kind]
    if len(record.body) < width:
        raise record.error(f"a record of type {record.kind} is too short to give its payload's size")
    return int.from_bytes(record.body[:width], order)
