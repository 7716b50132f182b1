"""The rows that perf printed, as readings of this machine's events."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from pmuscan.abi.cpulist import parse_cpus
from pmuscan.metrics.formulas import CLOCKS, Formulas, is_latency, tool_name
from pmuscan.metrics.literals import TSC
from pmuscan.metrics.places import cpus_of_place
from pmuscan.metrics.printouts import Printout, Row
from pmuscan.metrics.report import Measurement, Place, Reading
from pmuscan.metrics.tallies import Identity, identity_of
from pmuscan.metrics.wording import some_of
from pmuscan.spec.event import Event

_SECONDS = {"": 1e-9, "ns": 1e-9, "msec": 1e-3}  # the units in which perf has printed times


class Matched(NamedTuple):
    measurement: Measurement
    named: dict[tuple[str, str | None], Reading]  # by the printed name and the place; the best, where it has several
    latencies: dict[Identity, float]  # what `perf stat --record-tpebs` sampled
    tsc_hz: float | None


class Matcher:
    """`renamed` are events that perf would print under the name that a `name=` term gave them."""

    def __init__(self, formulas: Formulas, renamed: Iterable[Event] = ()) -> None:
        self._formulas = formulas
        self._hardware = formulas.hardware
        self._renamed: dict[str, dict[Identity, Event]] = {}
        for event in renamed:
            self._renamed.setdefault(event.name, {})[identity_of(event)] = event
        self._cpus: dict[str, tuple[int, ...] | None] = {}

    def match(self, printout: Printout) -> Matched:
        readings: dict[str | None, list[Reading]] = {}
        named: dict[tuple[str, str | None], Reading] = {}
        latencies: dict[Identity, float] = {}
        tools: dict[str, float] = {}
        groups: dict[object, int] = {}
        left_out: dict[str, str] = {}
        for row in printout.rows:
            if tool := tool_name(row.event):
                if row.value:  # only one place has it, and the others show 0
                    tools[tool] = max(
                        tools.get(tool, 0), row.value * (_SECONDS.get(row.unit, 0) if tool in CLOCKS else 1)
                    )
                continue
            events = self._events(row, printout)
            if isinstance(events, str):
                left_out.setdefault(row.event, f"line {row.line}: {events}")
            elif is_latency(row.event):
                latencies |= dict.fromkeys(map(identity_of, events), row.value) if row.value else {}
            elif events:
                # A group's events run for the same number of nanoseconds, and different groups hardly ever do.
                times = row.place, events[0].pmu, row.running if row.runtime is None else row.runtime
                reading = self._reading(row, events, groups.setdefault(times, len(groups)))
                readings.setdefault(row.place, []).append(reading)
                name = f"{row.event} [{row.pmu}]" if row.pmu else row.event
                if (name, row.place) not in named or reading.running > named[name, row.place].running:
                    named[name, row.place] = reading
        warnings = [f"line {line} is cut short, and is left out" for line in printout.cut_lines[:3]]
        if left_out:
            warnings.append(f"counts of {some_of(left_out)} are left out ({next(iter(left_out.values()))})")
        places = [Place(name, found, self._cpus_at(name, printout)) for name, found in readings.items()]
        clocks = printout.clocks | {name: seconds for name, seconds in tools.items() if seconds}
        duration, user, system = map(clocks.get, CLOCKS)
        measurement = Measurement(places, duration, user, system, printout.time, tuple(warnings))
        return Matched(measurement, named, latencies, tools.get(TSC))

    def _events(self, row: Row, printout: Printout) -> tuple[Event, ...] | str:
        """What a row is the sum of, or why that cannot be told."""
        spec = _current_spelling(row.event)
        events = tuple(self._renamed.get(row.event, {}).values()) or self._formulas.events_of(spec)
        if not events:
            return self._formulas.why_missing(spec) or ""
        if len({event.name for event in events}) > 1:
            return "it names several events"
        if row.unit not in ("", "ns", events[0].unit):
            return f"its unit is {row.unit}, which is not this machine's"
        if row.pmu and not (events := tuple(event for event in events if event.pmu and event.pmu.name == row.pmu)):
            return f"the PMU {row.pmu} has no such event here"
        cpus = self._cpus_at(row.place, printout) if row.place else None
        # A place holds only some of the core types, and of the PMUs that each serve one socket.
        here = tuple(
            event for event in events if not cpus or event.cpus is None or not set(cpus).isdisjoint(event.cpus)
        )
        is_other_type = row.value is None and all(event.pmu and event.pmu.kind == "core" for event in events)
        return here or (() if is_other_type else tuple(event for event in events if event.cpus != ()))

    def _reading(self, row: Row, events: tuple[Event, ...], group: int) -> Reading:
        # Formulas take raw counts. Without the event's unit beside it, the number was not scaled.
        scale = events[0].scale if row.unit == events[0].unit and events[0].scale else 1
        cpus = self._cpus.get(row.place or "")
        sources = sum(len(set(event.cpus or ()).intersection(cpus or event.cpus or ())) or 1 for event in events)
        if row.value is None:
            reason = "perf printed <not counted>" if row.is_supported else "perf printed <not supported>"
            return Reading(events, None, 0.0, group, sources, reason)
        enabled = row.runtime / row.running if row.runtime and row.running else 1.0
        return Reading(events, row.value / scale, row.running, group, sources, enabled=enabled)

    def _cpus_at(self, place: str | None, printout: Printout) -> tuple[int, ...] | None:
        if place is None:
            try:
                return parse_cpus(printout.cpu_list) if printout.cpu_list else None
            except ValueError:
                return None
        if place not in self._cpus:
            self._cpus[place] = cpus_of_place(self._hardware, place)
        return self._cpus[place]


def _current_spelling(name: str) -> str:
    """Older perfs print cpu_core/cycles/u as cpu_core/cycles:u/."""
    start, colon, modifiers = name.rpartition(":")
    return f"{start}/{modifiers[:-1]}" if colon and "/" in start and modifiers.endswith("/") else name
