"""What was counted: the readings that `stat` and `evaluate` gather, and the rows of a report that come of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pmuscan.spec.event import Event


class Reading(NamedTuple):
    """One event's count at one place, over one span of time."""

    events: tuple[Event, ...]  # one, or the sibling PMUs' events where perf printed only their sum
    # Scaled for multiplexing, but not by the event's scale; None if it never ran. It hides tuple.count.
    count: float | None  # type: ignore[assignment]
    running: float = 1.0  # the share of its time in which it had a counter; time on another core type is not its time
    group: int | None = None  # readings with the same number were counted at the same times; None if not known
    sources: int = 1  # the CPUs or PMU instances that were added up
    reason: str = ""  # why it has no count, or why some of its sources gave none
    enabled: float = 1.0  # seconds in which it should have counted, summed over its sources
    run: int = 0  # which run of the command counted it
    member: int = 0  # its position in its group


class Place(NamedTuple):
    """A socket, core or CPU, or the whole target, with what was read there."""

    name: str | None  # as perf spells it: S0, S0-D0-C3, CPU3; None for the whole
    readings: Sequence[Reading]
    cpus: tuple[int, ...] | None = None  # None where tasks were counted, or the CPUs are not known


class Measurement(NamedTuple):
    """A whole run, or one interval. Times are in seconds, and None where they are not known."""

    places: Sequence[Place]
    duration: float | None
    user_time: float | None = None
    system_time: float | None = None
    time: float | None = None  # for an interval, its end since the start
    warnings: tuple[str, ...] = ()


class Count(NamedTuple):
    """One event at one place. Use the fields by name; their order may change."""

    name: str
    place: str | None
    value: float | None  # summed over PMUs, scaled for multiplexing and by the event's scale; None if it never ran
    unit: str = ""
    running: float = 1.0
    reason: str = ""  # why it has no value
    pmu: str | None = None  # of a part
    parts: tuple[Count, ...] = ()  # by core type, where there are several, or by PMU instance
    spread: float | None = None  # over repeated runs: the standard deviation, in the value's unit
    values: tuple[float | None, ...] = ()  # over repeated runs: that of each
    runtime: float | None = None  # seconds on a counter, summed over CPUs, tasks and PMUs
    cpus: int | None = None  # how many CPUs, tasks or PMU instances were added up
    supported: bool = True  # False where the machine cannot count it at all


class MetricValue(NamedTuple):
    """One metric at one place, on one PMU. Use the fields by name; their order may change."""

    name: str
    pmu: str
    place: str | None
    value: float | None  # after its scale; None if it cannot be computed
    unit: str = ""
    over_threshold: bool | None = None
    reason: str = ""  # why it has no value
    spread: float | None = None  # as in Count
    level: int | None = None  # in the top-down tree
    parent: str | None = None
    values: tuple[float | None, ...] = ()  # as in Count
    plausible: bool = True  # False for a share that cannot be right; a warning says why


def count_of(
    name: str, place: str | None, readings: Sequence[Reading], *, by_pmu: bool = False, is_mean: bool = False
) -> Count:
    """The row of one named event, from its readings on every PMU that has it. Only a mean keeps its fraction."""
    total = _total(name, place, readings, is_mean)
    owned = [(pmu, reading) for reading in readings if (pmu := reading.events[0].pmu)]
    cores = {pmu for pmu, _ in owned if pmu.kind == "core"}
    shown = {pmu for pmu, _ in owned if by_pmu and pmu.kind == "uncore"} | (cores if len(cores) > 1 else set())
    parts = (_total(name, place, [reading], is_mean)._replace(pmu=pmu.name) for pmu, reading in owned if pmu in shown)
    return total._replace(parts=tuple(parts)) if shown else total


def _total(name: str, place: str | None, readings: Sequence[Reading], is_mean: bool) -> Count:
    unit, sources = readings[0].events[0].unit, sum(reading.sources for reading in readings)
    scaled = [(reading.count, reading.events[0].scale) for reading in readings if reading.count is not None]
    if not scaled:
        reason = max(readings, key=lambda reading: reading.enabled).reason
        return Count(name, place, None, unit, 0.0, reason, runtime=0.0, cpus=sources)
    value = sum(count * scale if scale != 1 or (is_mean and count % 1) else round(count) for count, scale in scaled)
    enabled = sum(reading.enabled for reading in readings)
    runtime = sum(reading.running * reading.enabled for reading in readings)
    running = round(runtime / enabled, 12) if enabled else 1.0
    return Count(name, place, value, unit, running, runtime=runtime, cpus=sources)


def mean_measurement(runs: Sequence[Measurement]) -> Measurement:
    """Several runs of a command as one. Each event has the mean of the runs that counted it."""
    if len(runs) == 1:
        return runs[0]
    found: dict[Place, dict[tuple[int | None, int], list[Reading]]] = {}
    for place in (place for run in runs for place in run.places):
        own = found.setdefault(place._replace(readings=()), {})
        for reading in place.readings:
            own.setdefault((reading.group, reading.member), []).append(reading)
    places = [place._replace(readings=list(map(_mean_reading, own.values()))) for place, own in found.items()]
    times = zip(*((run.duration, run.user_time, run.system_time) for run in runs), strict=True)
    duration, user, system = (None if None in column else sum(column) / len(runs) for column in times)
    warnings = tuple(dict.fromkeys(warning for run in runs for warning in run.warnings))
    return Measurement(places, duration, user, system, None, warnings)


def _mean_reading(readings: Sequence[Reading]) -> Reading:
    """A run in which the event got no turn tells nothing. One spent on another core type adds 0 to this type."""
    counts = [reading.count or 0 for reading in readings if reading.count is not None or not reading.enabled]
    enabled = sum(reading.enabled for reading in readings)
    running = sum(reading.running * reading.enabled for reading in readings) / enabled if enabled else 0.0
    counted = next((reading for reading in readings if reading.count is not None), None)
    if counted is None:
        return max(readings, key=lambda reading: reading.enabled)
    return counted._replace(count=sum(counts) / len(counts), running=running, enabled=enabled / len(readings))
