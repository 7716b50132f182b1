"""Streams the samples that have a branch stack."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Callable, Iterator
from typing import NamedTuple

from pmuscan.perfdata import layout
from pmuscan.perfdata.branches.counters import BranchCount
from pmuscan.perfdata.branches.owners import Split, counter_owners, group_of, splitter
from pmuscan.perfdata.branches.samples import BRANCH_STACK, StackReader, id_offset
from pmuscan.perfdata.errors import PerfDataError
from pmuscan.perfdata.inputs import Input
from pmuscan.perfdata.recording import Recording, open_recording
from pmuscan.perfdata.records import Record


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


class _Group:
    def __init__(self, recording: Recording, members: range) -> None:
        self.owners = counter_owners(recording, members)
        self.split: Split | None = None  # made for the first word, since a group that has no samples needs no caps


class _Decoder:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._surveyed = 0
        self._has_stacks = False
        self._id_offsets: set[int | None] = set()
        self._events: dict[int, tuple[str, StackReader, _Group]] = {}
        self._groups: dict[range, _Group] = {}

    def forget(self) -> None:
        """A pipe may describe events at any point."""
        self._events.clear()
        self._groups.clear()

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
        name, reader, group = self._events.get(number) or self._prepare(number)
        try:
            stack = reader.read(record.body)
        except ValueError as error:
            recording.warn(record.error(f"a sample of {name} is left out: {error}"))
            return None
        counters: Iterator[tuple[BranchCount, ...]] = itertools.repeat(())
        if stack.words:
            group.split = group.split or splitter(recording, group.owners)
            counters = map(group.split, stack.words)
        return BranchSample(name, tuple(map(BranchEntry, stack.sources, stack.targets, counters)), **stack.fields)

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

    def _prepare(self, number: int) -> tuple[str, StackReader, _Group]:
        recording = self._recording
        members = group_of(recording, number)
        group = self._groups[members] = self._groups.get(members) or _Group(recording, members)
        reader = StackReader(recording.attrs[number], recording.order, bool(group.owners))
        self._events[number] = recording.event_name(number), reader, group
        return self._events[number]
