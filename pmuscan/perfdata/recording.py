"""An open recording, and the walk through its records, with those that `perf record -z` packed.

File mode has its events and features in sections; pipe mode has them among its records.
"""

import contextlib
import struct
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

from pmuscan.abi.attr import Attr, stated_size, unpack_attr
from pmuscan.perfdata import layout, sections
from pmuscan.perfdata.inputs import CHUNK_BYTES, Cursor, Input, Source, open_file, open_source, spooled, thread_files
from pmuscan.perfdata.layout import RECORD_HEADER_BYTES, ByteOrder, Feature, PerfDataError, struct_prefix
from pmuscan.perfdata.sections import FileHeader, HeaderFeatures, Section
from pmuscan.wording import and_more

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
        width = _PAYLOAD_FIELD_BYTES.get(kind, 0)
        if len(record.body) < width:
            raise record.error(f"a record of type {kind} is too short to give its payload's size")
        payload = width and int.from_bytes(record.body[:width], order)
        if end is not None and source.position + payload > end:
            raise record.error(f"a record of {size + payload} bytes runs past the section's end, at {end:#x}")
        yield record
        if payload and not source.skip(payload):
            raise record.error(f"the file ends inside a payload of {payload} bytes")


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


Mode = Literal["file", "pipe", "directory"]
Warn = Callable[[PerfDataError], None]

_UPDATE_NAME = 2
_LONGEST_NAME = 256


class Recording:
    def __init__(self, source: Source, order: ByteOrder, header: FileHeader | None, warn: Warn, with_ids: bool) -> None:
        self.source = source
        self.path = source.name
        self.order: ByteOrder = order
        self.file_header = header
        self.mode: Mode = "pipe"
        self.facts = HeaderFeatures()
        self.feature_bits: set[int] = set()
        self.attrs: list[Attr] = []
        self.event_of_id: dict[int, int] = {}
        self.id_sections: dict[int, Section] = {}  # by their fields' offsets; file mode only, like the next
        self.feature_sections: dict[int, Section] = {}
        self.lost: dict[str, PerfDataError] = {}  # why a part that the recording has could not be read
        # `perf inject` turns a pipe into a file with the features still among its records.
        self.header_records: tuple[int, ...] = (layout.HEADER_FEATURE,)
        self._warn = warn
        self._warnings = 0
        self._with_ids = with_ids
        self._id_count = 0
        self._updated_names: dict[int, str] = {}
        if header:
            self.mode = "directory" if Feature.DIR_FORMAT in header.feature_bits else "file"
            self._read_attrs(header)
            self._read_features(header)
        else:
            self.header_records += (layout.HEADER_ATTR, layout.EVENT_UPDATE)

    def warn(self, problem: PerfDataError) -> None:
        self._warnings += 1
        if self._warnings <= layout.MOST_WARNINGS:
            self._warn(problem)
        elif self._warnings == layout.MOST_WARNINGS + 1:
            self._warn(PerfDataError(self.path, f"has more than {layout.MOST_WARNINGS} faults; the rest are not shown"))

    def event_name(self, number: int) -> str:
        names = self.facts.event_names
        if name := self._updated_names.get(number) or (names[number] if number < len(names) else ""):
            return name
        attr = self.attrs[number]
        return f"{self.facts.pmu_names.get(attr.type, f'type{attr.type}')[:_LONGEST_NAME]}/config={attr.config:#x}/"

    def records(self, *, unpack: bool = False) -> Iterator[Record]:
        """In file order, a directory's header file first. Damage ends one file's records, with a warning."""
        header, source = self.file_header, self.source
        if header is None:
            yield from self._records_of(source, None, unpack)
            return
        if header.data.offset < source.size:
            source.seek(header.data.offset)
            # An unfinished or cut file, already warned of, is read to its end.
            whole = header.data.size and header.data.end <= source.size
            yield from self._records_of(source, header.data.end if whole else None, unpack)
        if self.mode == "directory":
            yield from self._thread_records(unpack)

    def _thread_records(self, unpack: bool) -> Iterator[Record]:
        if self.source.folder is None:
            self.warn(PerfDataError(self.path, "is one file of a directory recording; name the directory for the rest"))
            return
        paths = thread_files(self.source.folder)
        absent = next((number for number, path in enumerate(paths) if not path.endswith(f".{number}")), None)
        if absent is not None or not paths:
            self.warn(PerfDataError(self.source.folder, f"has no data.{absent or 0}, so samples may be missing"))
        for path in paths:
            with self._salvaging("data"), open_file(path) as stream:
                yield from self._records_of(Source(path, stream), None, unpack)

    def _records_of(self, source: Source, end: int | None, unpack: bool) -> Iterator[Record]:
        with self._salvaging("data"):
            records = read_records(source, self.order, end)
            for record in expand(records, self.order) if unpack else records:
                if record.kind in self.header_records:
                    self._take_header_record(record)
                yield record

    @contextlib.contextmanager
    def _salvaging(self, part: str) -> Iterator[None]:
        """Damage costs one part and a warning."""
        try:
            yield
        except MissingZstd:
            raise
        except PerfDataError as problem:
            self.lost.setdefault(part, problem)
            self.warn(problem)

    def _read_attrs(self, header: FileHeader) -> None:
        with self._salvaging("attrs"):
            entries = list(sections.read_attr_entries(self.source, header))
            self.attrs = [attr for attr, _, _ in entries]
            for number, (_, field, section) in enumerate(entries):
                self.id_sections[field] = section
                ids = sections.section_cursor(self.source, header, "sample ids", section)
                if self._with_ids:
                    self._add_ids(number, ids)

    def _add_ids(self, number: int, ids: Cursor) -> None:
        if ids.left % 8:
            raise ids.error(f"{ids.left} bytes are not a whole number of sample ids")
        self._id_count += ids.left // 8
        if self._id_count > layout.MOST_SAMPLE_IDS:
            raise ids.error(f"the sample ids are past the limit of {layout.MOST_SAMPLE_IDS}")
        while ids.left:
            words = struct.iter_unpack(layout.struct_prefix(self.order) + "Q", ids.take(min(ids.left, CHUNK_BYTES)))
            self.event_of_id.update((word, number) for (word,) in words)

    def _read_features(self, header: FileHeader) -> None:
        source, data = self.source, header.data
        with self._salvaging("features"):
            if not data.size:
                cause = "its size is 0: perf did not finish this recording, so it has no header features"
                raise PerfDataError(self.path, cause, "data", data.offset)
            if data.end > source.size:
                cause = f"the file is cut short of the section's end at {data.end:#x}, so its header features are lost"
                raise PerfDataError(self.path, cause, "data", source.size)
            table = sections.section_cursor(source, header, "feature table", header.feature_table)
            self.feature_sections = {bit: Section.read(table) for bit in header.feature_bits}
        self.feature_bits = set(self.feature_sections)
        cut = {bit: part for bit, part in self.feature_sections.items() if part.size and part.end > source.size}
        if cut:  # one cause, so one warning
            first, *others = names = [layout.feature_name(bit) for bit in cut]
            cause = f"the file ends at {source.size:#x}, before the end of this feature{and_more(len(others))}"
            problem = PerfDataError(self.path, cause, first, next(iter(cut.values())).offset)
            self.lost |= dict.fromkeys(names, problem)
            self.warn(problem)
        for bit, section in self.feature_sections.items():
            if bit not in cut:
                with self._salvaging(name := layout.feature_name(bit)):
                    self.facts.read(bit, sections.section_cursor(source, header, name, section))
        if self.attrs and (named := len(self.facts.event_names)) not in (0, len(self.attrs)):
            cause = f"it names {named} events, but the file has {len(self.attrs)}, so the names may be wrong"
            self.warn(PerfDataError(self.path, cause, "EVENT_DESC", self.feature_sections[Feature.EVENT_DESC].offset))

    def _take_header_record(self, record: Record) -> None:
        def cursor(section: str, start: int = 0) -> Cursor:
            offset = record.offset + layout.RECORD_HEADER_BYTES + start
            return Cursor.over(record.path, section, self.order, offset, record.body[start:])

        if record.kind == layout.HEADER_ATTR:
            with self._salvaging("attrs"):
                self._take_attr(record.body, cursor("attrs"))
        elif record.kind == layout.EVENT_UPDATE:
            with self._salvaging("event update"):
                self._take_event_name(cursor("event update"))
        elif len(record.body) != 8:  # an empty feature ends the list, under a number that later perfs gave a meaning
            with self._salvaging("features"):
                bit = cursor("feature record").u64()
                if bit < layout.FEATURE_BITS and bit not in self.feature_sections:
                    self.feature_bits.add(bit)
                    with self._salvaging(name := layout.feature_name(bit)):
                        self.facts.read(bit, cursor(name, 8))

    def _take_attr(self, body: bytes, cursor: Cursor) -> None:
        if len(self.attrs) == layout.MOST_EVENTS:
            raise cursor.error(f"the events are past the limit of {layout.MOST_EVENTS}")
        attr, size = unpack_attr(body, self.order), stated_size(body, self.order)
        if not layout.SMALLEST_ATTR <= size <= len(body):
            raise cursor.error(f"an attr has the size {size}, in a record that holds {len(body)} bytes")
        cursor.skip(size)
        self.attrs.append(attr)
        if self._with_ids:
            self._add_ids(len(self.attrs) - 1, cursor)
        elif cursor.left >= 8:  # an update finds its event by the first id
            self.event_of_id[cursor.u64()] = len(self.attrs) - 1

    def _take_event_name(self, cursor: Cursor) -> None:
        update, number = cursor.u64(), self.event_of_id.get(cursor.u64())
        if update == _UPDATE_NAME and number is not None:
            name = cursor.take(cursor.left).partition(b"\0")[0]
            # A longer name is in EVENT_DESC too, where the text of all events together has a bound.
            if len(name) <= _LONGEST_NAME:
                self._updated_names[number] = name.decode(errors="replace")


@contextlib.contextmanager
def open_recording(given: Input, warn: Warn, *, with_ids: bool = False) -> Iterator[Recording]:
    """Sample ids can be many, so they are read only on request."""
    with contextlib.ExitStack() as stack:
        source = stack.enter_context(open_source(given))
        start = source.read(layout.PIPE_HEADER_BYTES)
        order, size = sections.identify(source.name, start)
        header = None
        if size != layout.PIPE_HEADER_BYTES:
            if not source.seekable:
                source = stack.enter_context(spooled(source, start))
            header = sections.read_file_header(source, order, size)
        yield Recording(source, order, header, warn, with_ids)
