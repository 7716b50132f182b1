"""Streams the samples that have a branch stack, and sums the counters of each branch.

The layout of a PERF_RECORD_SAMPLE is that of include/uapi/linux/perf_event.h.
"""

import functools
import itertools
import struct
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from pmuscan.abi.attr import BRANCH_HW_INDEX, Attr
from pmuscan.perfdata import layout
from pmuscan.perfdata.branch_counters import BranchCount, Split, group_of, splitter
from pmuscan.perfdata.header import document_of
from pmuscan.perfdata.inputs import Input
from pmuscan.perfdata.layout import PerfDataError, struct_prefix
from pmuscan.perfdata.recording import Record, Recording, open_recording


class BranchEntry(NamedTuple):
    source: int
    target: int
    counters: tuple[BranchCount, ...]


class BranchSample(NamedTuple):
    """A field is None where the event did not record it."""

    event: str
    entries: tuple[BranchEntry, ...]  # the latest branch first
    ip: int | None = None
    pid: int | None = None
    tid: int | None = None
    cpu: int | None = None
    time: int | None = None


def sample_document(sample: BranchSample) -> dict[str, Any]:
    """A line of `meta branches --json`."""
    entries = [
        {
            "from": hex(entry.source),
            "to": hex(entry.target),
            "counters": {counter.event: counter.value for counter in entry.counters},
            "saturated": [counter.event for counter in entry.counters if counter.saturated],
        }
        for entry in sample.entries
    ]
    fields = {"event": sample.event, "ip": sample.ip, "pid": sample.pid, "tid": sample.tid, "cpu": sample.cpu}
    return document_of(fields | {"time": sample.time, "entries": entries})


def branch_samples(source: Input, *, warn: Callable[[str], None] | None = None) -> Iterator[BranchSample]:
    """Each sample that has a branch stack, even an empty one, in file order.

    Damage that costs samples goes to `warn`, or else is a RuntimeWarning. Counters that cannot be split raise.
    """

    def report(problem: PerfDataError) -> None:
        if warn is None:
            warnings.warn(str(problem), RuntimeWarning, stacklevel=1)
        else:
            warn(str(problem))

    with open_recording(source, report, with_ids=True) as recording:
        decoder = _Decoder(recording)
        if recording.mode != "pipe" and not decoder.survey_events():
            return
        for record in recording.records(unpack=True):
            if record.kind == layout.SAMPLE:
                if sample := decoder.decode(record):
                    yield sample
            elif record.kind in recording.header_records:
                decoder.forget()


class _Decoder:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._surveyed = 0
        self._has_stacks = False
        self._id_offsets: set[int | None] = set()
        self._splitter = functools.cache(functools.partial(splitter, recording))
        self._readers: dict[int, StackReader] = {}

    def forget(self) -> None:
        """A pipe may describe events at any point."""
        self._readers.clear()
        self._splitter.cache_clear()

    def survey_events(self) -> bool:
        """Whether any event so far records branch stacks."""
        recording = self._recording
        if lost := recording.lost.get("attrs"):
            cause = f"samples cannot be read without their events: {lost.cause}"
            raise PerfDataError(lost.path, cause, lost.section, lost.offset)
        for attr in recording.attrs[self._surveyed :]:
            self._has_stacks |= bool(attr.sample_type & BRANCH_STACK)
            self._id_offsets.add(id_offset(attr))
        self._surveyed = len(recording.attrs)
        return self._has_stacks

    def decode(self, record: Record) -> BranchSample | None:
        recording = self._recording
        number = self._event_number(record)
        if number is None or not recording.attrs[number].sample_type & BRANCH_STACK:
            return None
        if number not in self._readers:
            self._readers[number] = StackReader(recording, number, self._splitter(group_of(recording, number)))
        try:
            return self._readers[number].read(record.body)
        except ValueError as error:
            recording.warn(record.error(f"a sample of {recording.event_name(number)} is left out: {error}"))
            return None

    def _event_number(self, record: Record) -> int | None:
        recording = self._recording
        if not self.survey_events():
            if not recording.attrs:
                raise record.error("a sample comes before any event is described")
            return None
        if len(recording.attrs) == 1:
            return 0
        offset, *others = self._id_offsets
        if offset is None or others:
            raise record.error("a sample's event cannot be told: the events do not all have an id, in the same place")
        if offset + 8 > len(record.body):
            recording.warn(record.error("a sample is left out: it ends before its id"))
            return None
        sample_id = int.from_bytes(record.body[offset : offset + 8], recording.order)
        # A sample that perf made itself has the id 0, and belongs to the first event.
        number = recording.event_of_id.get(sample_id, None if sample_id else 0)
        if number is None:
            recording.warn(record.error(f"a sample is left out: no event has its id, {sample_id}"))
        return number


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


def id_offset(attr: Attr) -> int | None:
    """Where a sample's body has its id."""
    if attr.sample_type & _IDENTIFIER:
        return 0
    return 8 * (attr.sample_type & (_IP | _TID | _TIME | _ADDR)).bit_count() if attr.sample_type & _ID else None


class StackReader:
    """For the samples of one event that records branch stacks."""

    def __init__(self, recording: Recording, number: int, split: Split | None) -> None:
        self._event = recording.event_name(number)
        self._attr = attr = recording.attrs[number]
        self._order = recording.order
        self._prefix = struct_prefix(recording.order)
        self._split = split
        opening = [row for row in _OPENING if attr.sample_type & row[0]]
        self._opening = struct.Struct(self._prefix + "".join(code for _, code, _ in opening))
        self._names = [name for _, _, names in opening for name in names]

    def read(self, body: bytes) -> BranchSample:
        """Raises ValueError where the sample is shorter than its own counts say."""
        at = self._skip_to_stack(body)
        count = self._number(body, at, "branch stack")
        at += 16 if self._attr.branch_sample_type & BRANCH_HW_INDEX else 8
        counters_at = at + _ENTRY_BYTES * count
        if counters_at + (8 * count if self._split else 0) > len(body):
            raise ValueError(f"{count} branches{' and their counters' if self._split else ''} cannot fit in it")
        entries = struct.unpack_from(f"{self._prefix}{3 * count}Q", body, at)
        counters: Iterator[tuple[BranchCount, ...]] = itertools.repeat(())
        if self._split and count:
            counters = self._split(struct.unpack_from(f"{self._prefix}{count}Q", body, counters_at))
        fields = dict(zip(self._names, self._opening.unpack_from(body), strict=True))
        return BranchSample(self._event, tuple(map(BranchEntry, entries[0::3], entries[1::3], counters)), **fields)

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


class EventTotals:
    """The branches in the samples of one event, whose group has these counters."""

    def __init__(self, event: str, counters: tuple[str, ...]) -> None:
        self.event = event
        self.counters = counters
        self.samples = 0
        self.left_out = 0
        # By both addresses in one number: times taken, a bit for each saturated counter, then the sums.
        self.rows: dict[int, list[int]] = {}

    def most_taken(self, count: int | None = None) -> Iterator[tuple[int, int, int, list[tuple[int, bool]]]]:
        """Each branch's source, target and times taken, and its sums, with whether each is only a lower bound."""
        for key in sorted(sorted(self.rows), key=lambda key: self.rows[key][0], reverse=True)[:count]:
            taken, saturated, *sums = self.rows[key]
            yield *divmod(key, 1 << 64), taken, [(total, bool(saturated >> i & 1)) for i, total in enumerate(sums)]


def sum_branches(samples: Iterable[BranchSample]) -> list[EventTotals]:
    """Once the limit of branches is reached, the known ones are still summed and new ones are only counted."""
    tables: dict[tuple[str, tuple[str, ...]], EventTotals] = {}
    empty: dict[str, int] = {}
    room = layout.MOST_BRANCHES_SUMMED
    for sample in samples:
        if not sample.entries:
            empty[sample.event] = empty.get(sample.event, 0) + 1
            continue
        # Two groups may have leaders of one name.
        group = sample.event, tuple(counter.event for counter in sample.entries[0].counters)
        table = tables.get(group) or tables.setdefault(group, EventTotals(*group))
        table.samples += 1
        for source, target, counters in sample.entries:
            row = table.rows.get(key := source << 64 | target)
            if row is None:
                if room <= 0:
                    table.left_out += 1
                    continue
                room -= 1 + len(counters) // 8  # wide rows take more memory
                row = table.rows[key] = [0] * (2 + len(counters))
            row[0] += 1
            for field, (_, value, saturated) in enumerate(counters):
                row[1] |= saturated << field
                row[2 + field] += value
    first_tables = {table.event: table for table in reversed(tables.values())}
    for event, count in empty.items():
        table = first_tables.get(event) or tables.setdefault((event, ()), EventTotals(event, ()))
        table.samples += count
    return list(tables.values())
