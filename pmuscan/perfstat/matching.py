"""The rows that perf printed, as readings of this machine's events."""

from collections.abc import Iterable
from typing import NamedTuple

from pmuscan.abi.cpulist import parse_cpus
from pmuscan.metrics.formulas import Formulas, is_latency, tool_name
from pmuscan.metrics.literals import TSC
from pmuscan.perfstat.printouts import PrintedRow, Printout
from pmuscan.report.readings import Measurement, Place, Reading
from pmuscan.resolve.generic import TIME_EVENTS
from pmuscan.spec.event import CountKey, Event, count_key
from pmuscan.wording import some_of

_SECONDS = {"msec": 1e-3}  # a time with any other unit, or none, is in nanoseconds


class Matched(NamedTuple):
    measurement: Measurement
    named: dict[tuple[str, str | None], Reading]  # by the printed name and the place; the best, where it has several
    latencies: dict[CountKey, float]  # what `perf stat --record-tpebs` sampled
    tsc_hz: float | None


class Matcher:
    """`renamed` are events that perf would print under the name that a `name=` term gave them."""

    def __init__(self, formulas: Formulas, renamed: Iterable[Event] = ()) -> None:
        self._formulas = formulas
        self._hardware = formulas.hardware
        self._renamed: dict[str, dict[CountKey, Event]] = {}
        for event in renamed:
            self._renamed.setdefault(event.name, {})[count_key(event)] = event
        self._meanings: dict[object, tuple[Event, ...] | str] = {}
        self._cpus: dict[str, tuple[int, ...] | None] = {}

    def match(self, printout: Printout) -> Matched:
        readings: dict[str | None, list[Reading]] = {}
        named: dict[tuple[str, str | None], Reading] = {}
        latencies: dict[CountKey, float] = {}
        groups: dict[object, int] = {}
        left_out: dict[str, str] = {}
        doubted = []
        for row in printout.rows:
            events = () if tool_name(row.event) else self._events(row)
            if isinstance(events, str):
                left_out.setdefault(row.event, f"line {row.line}: {events}")
            elif is_latency(row.event):
                latencies |= dict.fromkeys(map(count_key, events), row.value) if row.value else {}
            elif events:
                # A group's events run for the same number of nanoseconds, and different groups hardly ever do.
                times = row.place, events[0].pmu, row.running if row.runtime is None else row.runtime
                reading = self._reading(row, events, groups.setdefault(times, len(groups)))
                readings.setdefault(row.place, []).append(reading)
                name = f"{row.event} [{row.pmu}]" if row.pmu else row.event
                if (name, row.place) not in named or reading.running > named[name, row.place].running:
                    named[name, row.place] = reading
                if len(events) > 1 and not row.place and (row.is_mean or printout.is_mean):
                    doubted.append(row.event)
        warnings = [f"line {line} is not as perf writes it, and is left out" for line in printout.damaged_lines[:3]]
        if left_out:
            warnings.append(f"counts of {some_of(left_out)} are left out ({next(iter(left_out.values()))})")
        if doubted:
            warnings.append(
                f"with -r, perf 7.3 prints only the first PMU's part of {some_of(doubted)}; count without -r"
            )
        places = [
            Place(name, found, self._cpus_at(name) if name else _cpus_of(printout)) for name, found in readings.items()
        ]
        tools = printout.clocks | _tool_values(printout.rows)
        duration, user, system = map(tools.get, TIME_EVENTS)
        measurement = Measurement(places, duration, user, system, printout.time, tuple(warnings))
        return Matched(measurement, named, latencies, tools.get(TSC))

    def _events(self, row: PrintedRow) -> tuple[Event, ...] | str:
        """What a row is the sum of, or why that cannot be told."""
        asked = row.event, row.unit, row.pmu, row.place
        if asked not in self._meanings:
            self._meanings[asked] = self._meaning(*asked)
        found = self._meanings[asked]
        # perf shows a core type's event as not counted on the other type's CPUs.
        if row.value is None and not isinstance(found, str) and not _on(found, self._cpus_at(row.place)):
            return () if all(event.pmu and event.pmu.kind == "core" for event in found) else found
        return found

    def _meaning(self, name: str, unit: str, pmu: str | None, place: str | None) -> tuple[Event, ...] | str:
        spec = _current_spelling(name)
        events = tuple(self._renamed.get(name, {}).values()) or self._formulas.events_of(spec)
        if not events:
            return self._formulas.why_missing(spec) or ""
        if len({event.name for event in events}) > 1:
            return "it names several events"
        if unit not in ("", "ns", events[0].unit):
            return f"its unit is {unit}, which is not this machine's"
        if pmu and not (events := tuple(event for event in events if event.pmu and event.pmu.name == pmu)):
            return f"the PMU {pmu} has no such event here"
        # A place holds only some of the core types, and of the PMUs that each serve one socket.
        online = tuple(event for event in events if event.cpus != ())
        return _on(online, self._cpus_at(place)) or online

    def _reading(self, row: PrintedRow, events: tuple[Event, ...], group: int) -> Reading:
        cpus = self._cpus_at(row.place)
        sources = sum(len(set(cpus).intersection(e.cpus or cpus) if cpus else e.cpus or ()) or 1 for e in events)
        if row.value is None:
            reason = "perf printed <not counted>" if row.is_supported else "perf printed <not supported>"
            return Reading(events, None, 0.0, group, sources, reason)
        # Formulas take raw counts. Without the event's unit beside it, the number was not scaled.
        scale = events[0].scale if row.unit == events[0].unit and events[0].scale else 1
        enabled = row.runtime / row.running if row.runtime and row.running else 1.0
        return Reading(events, row.value / scale, row.running, group, sources, enabled=enabled)

    def _cpus_at(self, place: str | None) -> tuple[int, ...] | None:
        if place and place not in self._cpus:
            self._cpus[place] = self._hardware.topology.cpus_at(place.partition(" ")[0])  # a cgroup may follow
        return self._cpus[place] if place else None


def _on(events: tuple[Event, ...], cpus: tuple[int, ...] | None) -> tuple[Event, ...]:
    return tuple(event for event in events if not cpus or not event.cpus or not set(cpus).isdisjoint(event.cpus))


def _cpus_of(printout: Printout) -> tuple[int, ...] | None:
    try:
        return parse_cpus(printout.cpu_list) if printout.cpu_list else None
    except ValueError:
        return None


def _tool_values(rows: Iterable[PrintedRow]) -> dict[str, float]:
    """What perf worked out itself, with times in seconds. One place has each, and the others show 0."""
    tools = ((tool, row.value, row.unit) for row in rows if row.value and (tool := tool_name(row.event)))
    return {tool: value * _SECONDS.get(unit, 1e-9) if tool in TIME_EVENTS else value for tool, value, unit in tools}


def _current_spelling(name: str) -> str:
    """Older perfs print cpu_core/cycles/u as cpu_core/cycles:u/."""
    start, colon, modifiers = name.rpartition(":")
    return f"{start}/{modifiers[:-1]}" if colon and "/" in start and modifiers.endswith("/") else name
