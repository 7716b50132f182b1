"""Streams the samples that have a branch stack, splits each branch's word of counters among its events, and sums them.

The layout of a PERF_RECORD_SAMPLE is that of include/uapi/linux/perf_event.h.
"""

import bisect
import functools
import itertools
import struct
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from pmuscan.abi.attr import BRANCH_COUNTERS, BRANCH_HW_INDEX, RAW
from pmuscan.errors import PmuscanError
from pmuscan.perfdata import layout
from pmuscan.perfdata.header import CAPS, document_of, recorded_layout
from pmuscan.perfdata.inputs import Input
from pmuscan.perfdata.layout import Feature, PerfDataError, struct_prefix
from pmuscan.perfdata.recording import Record, Recording, open_recording
from pmuscan.sysfs.pmu import BranchCounters


class BranchCount(NamedTuple):
    event: str
    value: int
    saturated: bool  # the field is all ones, so the event occurred at least `value` times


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
        self._id_offsets: set[int | None] = set()  # where a sample's body has its id
        self._owners = functools.cache(functools.partial(_owners, recording))
        self._readers: dict[int, StackReader] = {}

    def forget(self) -> None:
        """A pipe may describe events at any point."""
        self._readers.clear()
        self._owners.cache_clear()

    def survey_events(self) -> bool:
        """Whether any event so far records branch stacks."""
        recording = self._recording
        if lost := recording.lost.get("attrs"):
            cause = f"samples cannot be read without their events: {lost.cause}"
            raise PerfDataError(lost.path, cause, lost.section, lost.offset)
        for attr in recording.attrs[self._surveyed :]:
            self._has_stacks |= bool(attr.sample_type & BRANCH_STACK)
            place = 8 * (attr.sample_type & (_IP | _TID | _TIME | _ADDR)).bit_count()
            self._id_offsets.add(0 if attr.sample_type & _IDENTIFIER else place if attr.sample_type & _ID else None)
        self._surveyed = len(recording.attrs)
        return self._has_stacks

    def decode(self, record: Record) -> BranchSample | None:
        recording = self._recording
        number = self._event_number(record)
        if number is None or not recording.attrs[number].sample_type & BRANCH_STACK:
            return None
        if number not in self._readers:
            self._readers[number] = StackReader(recording, number, self._owners(_group_of(recording, number)))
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


class StackReader:
    """For the samples of one event that records branch stacks."""

    def __init__(self, recording: Recording, number: int, owners: list[int]) -> None:
        self._recording, self._owners = recording, owners
        self._event = recording.event_name(number)
        self._attr = attr = recording.attrs[number]
        self._prefix = struct_prefix(recording.order)
        opening = [row for row in _OPENING if attr.sample_type & row[0]]
        self._opening = struct.Struct(self._prefix + "".join(code for _, code, _ in opening))
        self._names = [name for _, _, names in opening for name in names]

    def read(self, body: bytes) -> BranchSample:
        """Raises ValueError where the sample is shorter than its own counts say."""
        at = self._skip_to_stack(body)
        count = self._number(body, at, "branch stack")
        at += 16 if self._attr.branch_sample_type & BRANCH_HW_INDEX else 8
        counters_at = at + _ENTRY_BYTES * count
        if counters_at + (8 * count if self._owners else 0) > len(body):
            raise ValueError(f"{count} branches{' and their counters' if self._owners else ''} cannot fit in it")
        entries = struct.unpack_from(f"{self._prefix}{3 * count}Q", body, at)
        counters: Iterator[tuple[BranchCount, ...]] = itertools.repeat(())
        if self._owners and count:
            counters = map(self._split, struct.unpack_from(f"{self._prefix}{count}Q", body, counters_at))
        fields = dict(zip(self._names, self._opening.unpack_from(body), strict=True))
        return BranchSample(self._event, tuple(map(BranchEntry, entries[0::3], entries[1::3], counters)), **fields)

    @functools.cached_property
    def _split(self) -> Callable[[int], tuple[BranchCount, ...]]:
        """Made for the first word, since a group that has no samples needs no caps."""
        recording, owners = self._recording, self._owners
        # Unlike perf, which takes one width for the whole recording, each group has that of its own PMU.
        own, *others = {_layout(recording, number) for number in owners}
        cause = "the members are on PMUs with different counters" if others else _layout_fault(*own, len(owners))
        if cause:
            raise PerfDataError(recording.path, f"in the group of {recording.event_name(owners[0])}, {cause}")
        # A group may hold one event twice. Each field needs its own name, so the second is `name#2`.
        names = [recording.event_name(number) for number in owners]
        repeats = (names[: at + 1].count(name) for at, name in enumerate(names))
        distinct = tuple(name if nth == 1 else f"{name}#{nth}" for name, nth in zip(names, repeats, strict=True))
        return functools.partial(_split_once, layout=own, events=distinct)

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
        return int.from_bytes(body[at : at + size], self._recording.order)


def split_counters(
    word: int, layout: BranchCounters | tuple[int, int] | None, events: Sequence[str] | None = None
) -> tuple[BranchCount, ...]:
    """The fields from the low bits up, given a PMU's (nr, width).

    `events` are the group's members that asked for counters, in order. Without them every field is given, by number.
    """
    if layout is None:
        raise PmuscanError(f"a counter word cannot be split without the PMU's caps {' and '.join(CAPS)}")
    nr, width = layout
    if cause := _layout_fault(nr, width, len(events or ())):
        raise PmuscanError(cause)
    if word >> 64:
        raise PmuscanError(f"the counter word {word:#x} is not an unsigned 64-bit number")
    full = (1 << width) - 1
    names = [str(field) for field in range(nr)] if events is None else events
    values = (word >> field * width & full for field in range(nr))
    return tuple(BranchCount(name, value, value == full) for name, value in zip(names, values, strict=False))


_split_once = functools.lru_cache(maxsize=4096)(split_counters)  # real words have few values


def _layout_fault(nr: int, width: int, events: int) -> str | None:
    if nr < 1 or width < 1 or nr * width > 64:
        return f"{nr} branch counters of {width} bits do not make a 64-bit word"
    if events > nr:
        return f"{events} events ask for branch counters, but the PMU has {nr}"
    return None


def _group_of(recording: Recording, number: int) -> range:
    groups = recording.facts.groups
    place = bisect.bisect_right(groups, number, key=lambda group: group.start)
    if not place or number not in groups[place - 1]:
        return range(number, number + 1)
    group = groups[place - 1]
    if group.stop > len(recording.attrs):
        cause = f"GROUP_DESC has a group that ends at event {group.stop}, of {len(recording.attrs)} events"
        raise PerfDataError(recording.path, cause)
    return group


def _owners(recording: Recording, group: range) -> list[int]:
    """The members that asked for counters. If one did, every member's samples have the words."""
    lost = recording.lost.get(Feature.GROUP_DESC.name) or recording.lost.get("features")
    if lost and any(attr.branch_sample_type & BRANCH_COUNTERS for attr in recording.attrs):
        cause = f"branch counters cannot be read without the event groups: {lost.cause}"
        raise PerfDataError(lost.path, cause, lost.section, lost.offset)
    return [number for number in group if recording.attrs[number].branch_sample_type & BRANCH_COUNTERS]


def _layout(recording: Recording, number: int) -> BranchCounters:
    event, caps = recording.event_name(number), recording.facts.pmu_caps or {}
    layouts = set()
    for pmu in _possible_pmus(recording, number):
        if (found := recorded_layout(caps.get(pmu, {}))) is None:
            raise PerfDataError(
                recording.path,
                f"{event} has branch counters, but the header has no usable {' and '.join(CAPS)} for the PMU {pmu}; "
                "on the machine that recorded it, `pmuscan meta inject` adds missing caps",
            )
        layouts.add(found)
    if len(layouts) != 1:
        raise PerfDataError(recording.path, f"{event} has branch counters, but the header does not tell its PMU")
    return layouts.pop()


def _possible_pmus(recording: Recording, number: int) -> list[str]:
    facts, pmu_type = recording.facts, recording.attrs[number].pmu_type
    if pmu_type in facts.pmu_names:
        return [facts.pmu_names[pmu_type]]
    known = {*(facts.pmu_mappings or ()), *(facts.pmu_caps or ())}
    prefix, slash, _ = recording.event_name(number).partition("/")
    if slash and prefix in known:
        return [prefix]
    # On a hybrid machine `cpu` is a copy of one core PMU's caps, which need not be this event's.
    hybrid = list(facts.hybrid_topology or sorted(name for name in known if name.startswith("cpu_")))
    return ["cpu"] if not hybrid and pmu_type in (None, RAW) else hybrid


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
