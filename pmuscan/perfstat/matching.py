"""The rows that perf printed, as readings of this machine's events."""

import collections
import dataclasses
import functools
import itertools
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pmuscan.abi.cpulist import format_cpus, parse_cpus
from pmuscan.metrics.formulas import Formulas, is_latency, tool_name
from pmuscan.metrics.literals import TSC
from pmuscan.perfstat.printouts import NOT_COUNTED, NOT_SUPPORTED, PrintedRow, Printout
from pmuscan.report.readings import Count, Measurement, Place, Reading
from pmuscan.resolve.generic import TIME_EVENTS
from pmuscan.spec.event import CountKey, Event, count_key
from pmuscan.wording import some_of

_SECONDS = {"msec": 1e-3}  # a time with any other unit, or none, is in nanoseconds
_MOST_NAMED = 50
_CUT = "the log seems to begin in the middle of a run, so the length of its first interval is not known"
_MEANS = "with -r, perf 7.3 prints only the first PMU's part of {}; count without -r"
_UNLABELLED = "perf does not say which core type each row of {} is from; they are taken in the order of the PMUs' names"
_UNEVEN = "the rows of {} are not one for each of this machine's PMUs that have it; is --root the machine that counted?"


class Matched(NamedTuple):
    measurement: Measurement
    counts: Iterable[Count]  # the rows themselves, made only if they are wanted
    latencies: dict[CountKey, float]  # what `perf stat --record-tpebs` sampled
    tsc_hz: float | None


class _Meaning(NamedTuple):
    """What the rows of one label are. The row of a time or a latency is no reading, and has no sources."""

    place: str | None
    events: tuple[Event, ...] = ()  # that it is the sum of
    unit: str = ""
    scale: float = 1.0  # that the printed number has had applied
    sources: int = 0
    problem: str = ""
    is_elsewhere: bool = False  # perf shows a core type's event as not counted on the other type's CPUs
    may_be_unmerged: bool = False  # perf may print a row for each of the events, all under this label
    pmu: str | None = None  # that such a row is taken to be of


_Pair = tuple[PrintedRow, _Meaning]


class Matcher:
    """`renamed` are events that perf would print under the name that a `name=` term gave them."""

    def __init__(self, formulas: Formulas, renamed: Iterable[Event] = ()) -> None:
        self._formulas = formulas
        self._renamed: dict[str, dict[CountKey, Event]] = {}
        for event in renamed:
            self._renamed.setdefault(event.name, {})[count_key(event)] = event
        self._meanings: dict[tuple[object, ...], _Meaning] = {}
        self._events = functools.cache(self._find_events)
        self._cpus_at = functools.lru_cache(maxsize=8192)(formulas.hardware.topology.cpus_at)

    def runs(self, printout: Printout) -> list[Printout]:
        """-x and -j put nothing between runs that were appended to one file, but each has the same rows."""
        rows = printout.rows
        if printout.time is not None or not rows or rows[0].runtime is None:
            return [printout]
        labels = [row[:5] for row in rows]
        unmerged = self._unmerged(self._with_meanings(rows))
        for runs in range(len(rows), 1, -1):
            size, rest = divmod(len(rows), runs)
            is_whole = not rest and all(len(own) % (runs * len(meaning.events)) == 0 for meaning, own in unmerged)
            if is_whole and labels[size:] == labels[:-size]:
                others = (Printout(rows[at : at + size]) for at in range(size, len(rows), size))
                return [dataclasses.replace(printout, rows=rows[:size]), *others]
        return [printout]

    def match(self, printout: Printout) -> Matched:
        if len(self._meanings) > 2 * len(printout.rows) + 1000:  # threads and cgroups come and go
            self._meanings = {}
        noted: dict[str, dict[str, None]] = collections.defaultdict(dict)
        listed = self._with_meanings(printout.rows)
        for meaning, positions in self._unmerged(listed):
            pmus, row = [event.pmu.name for event in meaning.events if event.pmu], listed[positions[0]][0]
            if len(positions) % len(pmus) or any(event.pmu and event.pmu.kind == "core" for event in meaning.events):
                noted[_UNEVEN if len(positions) % len(pmus) else _UNLABELLED][row.event] = None
            own = [self._meaning(row._replace(pmu=pmu))._replace(pmu=pmu) for pmu in pmus]
            for at, meaning_of_pmu in zip(positions, itertools.cycle(own)):
                listed[at] = listed[at][0], meaning_of_pmu
        latencies: dict[CountKey, float] = {}
        left_out: dict[str, str] = {}
        tools = dict(printout.clocks)
        for row, meaning in [pair for pair in listed if not pair[1].sources]:
            if meaning.problem:
                left_out.setdefault(row.event, meaning.problem)
            elif row.value and (tool := tool_name(row.event)):  # one place has it, and the others show 0
                tools[tool] = row.value * _SECONDS.get(meaning.unit, 1e-9) if tool in TIME_EVENTS else row.value
            elif row.value:
                latencies |= dict.fromkeys(map(count_key, meaning.events), row.value)
        rows = [pair for pair in listed if pair[1].sources]
        places: dict[str | None, Place] = {}
        readings: dict[str | None, list[Reading]] = {}
        for (row, meaning), group in zip(rows, _groups(rows), strict=True):
            if meaning.place not in places:
                cpus = self._cpus_at(row.place) if row.place else _cpus_of(printout)
                places[meaning.place] = Place(meaning.place, readings.setdefault(meaning.place, []), cpus)
            readings[meaning.place].append(_reading(row, meaning, group))
            if not row.place and (row.is_mean or printout.is_mean) and len(meaning.events) > 1:
                noted[_MEANS][row.event] = None
        duration, user, system = map(tools.get, TIME_EVENTS)
        warnings = [f"{_lines(numbers)}: {what}" for what, numbers in printout.doubts.items()]
        warnings += [_CUT] if printout.time is not None and duration is None else []
        warnings += [warning.format(some_of(names)) for warning, names in noted.items()]
        if left_out:
            warnings.append(
                f"counts of {some_of(left_out, _MOST_NAMED)} are left out ({next(iter(left_out.values()))})"
            )
        measurement = Measurement(list(places.values()), duration, user, system, printout.time, tuple(warnings))
        counts = (_count(row, meaning) for row, meaning in listed if not meaning.problem)
        return Matched(measurement, counts, latencies, tools.get(TSC))

    def _with_meanings(self, rows: Sequence[PrintedRow]) -> list[_Pair]:
        known = self._meanings
        meanings = [known.get(row[:5]) or known.setdefault(row[:5], self._meaning(row)) for row in rows]
        return [
            pair for pair in zip(rows, meanings, strict=True) if not pair[1].is_elsewhere or pair[0].value is not None
        ]

    def _meaning(self, row: PrintedRow) -> _Meaning:
        place = " ".join(filter(None, (row.place, row.cgroup))) or None
        if tool := tool_name(row.event):
            return _Meaning(place, unit=row.unit or ("ns" if tool in TIME_EVENTS else ""))
        if isinstance(found := self._events(*row[:3]), str):
            return _Meaning(place, problem=f"line {row.line}: {found}" if row.line else found)
        if is_latency(row.event):
            return _Meaning(place, tuple(event for event, _ in found))
        # A place holds only some of the core types, and of the PMUs that each serve one socket.
        cpus = self._cpus_at(row.place or "")
        sizes = [len(own.intersection(cpus) if own and cpus else own or cpus or (0,)) for _, own in found]
        events = tuple(event for (event, _), size in zip(found, sizes, strict=True) if size or not any(sizes))
        first, is_core = events[0], bool(events[0].pmu and events[0].pmu.kind == "core")
        # Without the event's unit beside it, the number was not scaled.
        scale = first.scale if row.unit in (None, first.unit) and first.scale else 1.0
        is_apart = is_core or row.event in self._renamed or (row.place or "").startswith("CPU")
        may_be_unmerged = is_apart and first.pmu is not events[-1].pmu
        is_elsewhere = is_core and not any(sizes)
        return _Meaning(place, events, first.unit, scale, sum(sizes) or 1, "", is_elsewhere, may_be_unmerged)

    def _find_events(self, name: str, unit: str | None, pmu: str | None) -> list[tuple[Event, frozenset[int]]] | str:
        """Those that a row's name stands for, each with its CPUs, or why that cannot be told."""
        spec = _current_spelling(name)
        if (part := re.fullmatch(r"(\w+)/([^/]+)/", spec)) and part[2] in self._renamed:
            pmu, spec = part.groups()
        events = tuple(self._renamed.get(spec, {}).values()) or self._formulas.events_of(spec)
        if len({event.name for event in events}) > 1:
            return "it names several events"
        if events and unit not in (None, "", "ns", events[0].unit):
            return f"its unit is {unit}, which is not this machine's"
        if events and pmu and not (events := tuple(event for event in events if event.pmu and event.pmu.name == pmu)):
            return f"the PMU {pmu} has no such event here"
        online = [(event, frozenset(event.cpus or ())) for event in events if event.cpus != ()]
        return online or self._formulas.why_missing(spec) or "its PMU's CPUs are offline"

    def _unmerged(self, rows: Sequence[_Pair]) -> list[tuple[_Meaning, list[int]]]:
        """The positions of the rows that perf printed under one label, for one PMU after another."""
        found = collections.defaultdict(list)
        for at in [at for at, (_, meaning) in enumerate(rows) if meaning.may_be_unmerged]:
            found[rows[at][0][:5]].append(at)
        return [(rows[positions[0]][1], positions) for positions in found.values() if len(positions) > 1]


def _reading(row: PrintedRow, meaning: _Meaning, group: int) -> Reading:
    if row.value is None:
        return Reading(meaning.events, None, 0.0, group, meaning.sources, _why_no_value(row))
    enabled = row.runtime / row.running if row.runtime and row.running else 1.0
    return Reading(meaning.events, row.value / meaning.scale, row.running, group, meaning.sources, "", enabled)


def _count(row: PrintedRow, meaning: _Meaning) -> Count:
    value, reason = row.value, ""
    if value is None:
        reason = _why_no_value(row)
    elif meaning.sources and meaning.events[0].scale != 1:
        value *= meaning.events[0].scale / meaning.scale
    elif not value % 1:
        value = int(value)
    return Count(
        f"{row.event} [{row.pmu}]" if row.pmu else row.event, meaning.place, value, meaning.unit, row.running, reason,
        meaning.pmu, runtime=row.runtime, cpus=meaning.sources or None, supported=row.is_supported,
    )  # fmt: skip


def _why_no_value(row: PrintedRow) -> str:
    return f"perf printed {NOT_COUNTED if row.is_supported else NOT_SUPPORTED}" if row.line else "it was given as None"


def _groups(rows: Sequence[_Pair]) -> list[int]:
    """For each row, the position of the first of its group.

    A group's events run for the same time, which different groups hardly ever do, though the text form rounds it.
    """
    leaders: dict[object, int] = {}
    times = [(own.place, own.events[0].pmu, row.running if row.runtime is None else row.runtime) for row, own in rows]
    groups = [leaders.setdefault(time, at) for at, time in enumerate(times)]
    if len(leaders) == len(rows) or len({id(meaning) for _, meaning in rows}) == len(rows):
        return groups
    # No group holds an event twice. perf prints a metric beside the first of its events, so the next may begin there.
    current: dict[object, list[int]] = collections.defaultdict(list)
    for at, (_, meaning) in enumerate(rows):
        members = current[times[at]]
        copy = next((other for other in members if rows[other][1] is meaning), at)
        members.append(at)
        if copy != at:
            first = max((other for other in members if other > copy and rows[other][0].has_metric), default=at)
            del members[: members.index(first)]
        for other in members if copy != at else (at,):
            groups[other] = members[0]
    return groups


def _lines(numbers: Sequence[int]) -> str:
    return f"line{'s' * (len(numbers) > 1)} {some_of(format_cpus(numbers).split(','), _MOST_NAMED)}"


def _cpus_of(printout: Printout) -> tuple[int, ...] | None:
    try:
        return parse_cpus(printout.cpu_list) if printout.cpu_list else None
    except ValueError:
        return None


def _current_spelling(name: str) -> str:
    """Older perfs print cpu_core/cycles/u as cpu_core/cycles:u/."""
    start, colon, modifiers = name.rpartition(":")
    return f"{start}/{modifiers[:-1]}" if colon and "/" in start and modifiers.endswith("/") else name
