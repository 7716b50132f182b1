"""Walks the records of a data section, a pipe or a thread's file, and unpacks those of `perf record -z`."""

import struct
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from pmuscan.perfdata import layout
from pmuscan.perfdata.inputs import Source
from pmuscan.perfdata.layout import RECORD_HEADER_BYTES, ByteOrder, PerfDataError, struct_prefix

# These records are followed by a payload that their own size leaves out. Their first field, this wide, counts it.
_PAYLOAD_FIELD_BYTES = {layout.HEADER_TRACING_DATA: 4, layout.AUXTRACE: 8}
_COMPRESSED = (layout.COMPRESSED, layout.COMPRESSED2)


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


# zstandard has no bound on one call's output. Four bytes can stand for 128 KiB, so a slice gives at most 4 MiB.
_SLICE_BYTES = 128


class MissingZstd(PerfDataError):
    """Not damage, so never just a warning."""


def expand(records: Iterable[Record], order: ByteOrder) -> Iterator[Record]:
    """The records of one file, with each compressed one replaced by those inside it.

    Each file is one zstd stream, cut anywhere into records.
    """
    unpack = struct.Struct(struct_prefix(order) + "I2xH").unpack_from
    chunks, pending = None, b""  # the start of a record that the next chunk completes
    for record in records:
        if record.kind not in _COMPRESSED:
            yield record
            continue
        outer, chunks = record, chunks or _decompressor(record.path, order)
        for chunk in chunks(outer):
            data, start = pending + chunk, 0
            while start + RECORD_HEADER_BYTES <= len(data):
                kind, size = unpack(data, start)
                if size < RECORD_HEADER_BYTES:
                    raise outer.error(f"a compressed record holds a record of the impossible size {size}")
                if kind in _COMPRESSED:
                    raise outer.error("a compressed record holds another")
                if start + size > len(data):
                    break
                yield Record(kind, data[start + RECORD_HEADER_BYTES : start + size], outer.path, outer.offset)
                start += size
            pending = data[start:]
    if pending:
        raise outer.error("the compressed data ends inside a record")


def _decompressor(path: str, order: ByteOrder) -> Callable[[Record], Iterator[bytes]]:
    try:
        import zstandard
    except ImportError:
        cause = "its samples are compressed, and reading them needs zstandard: pip install 'pmuscan[zstd]'"
        raise MissingZstd(path, cause) from None
    bounded = zstandard.ZstdDecompressor(max_window_size=layout.MOST_ZSTD_WINDOW_BYTES)
    stream = bounded.decompressobj(read_across_frames=True)

    def chunks(outer: Record) -> Iterator[bytes]:
        packed = outer.body
        if outer.kind == layout.COMPRESSED2:  # padded, so it gives its length
            size = int.from_bytes(packed[:8], order)
            if 8 + size > len(packed):
                raise outer.error(f"{size} bytes of compressed data cannot fit in their record")
            packed = packed[8 : 8 + size]
        try:
            for start in range(0, len(packed), _SLICE_BYTES):
                if chunk := stream.decompress(packed[start : start + _SLICE_BYTES]):
                    yield chunk
        except zstandard.ZstdError as error:
            raise outer.error(f"cannot be unpacked: {error}") from None

    return chunks
