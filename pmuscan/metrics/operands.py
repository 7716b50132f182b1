"""A formula's inputs at one place, taken from a measurement, and the reason for each that is not there."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from pmuscan.metrics.bindings import Metrics
from pmuscan.metrics.choice import TSC_EVENT, ChosenMetric, Variant
from pmuscan.metrics.evaluation import Input, Value
from pmuscan.metrics.formulas import untold_latency, untold_literal, with_parameter
from pmuscan.metrics.literals import SIZES, SYSTEM_WIDE, TSC, Coverage
from pmuscan.metrics.tallies import PlaceTally, Sum
from pmuscan.report.reports import Measurement, Reading
from pmuscan.resolve.generic import TIME_EVENTS
from pmuscan.resolve.support import UNSUPPORTED
from pmuscan.spec.event import CountKey, Event, count_key

_UNTOLD_TSC = f"#{TSC} is not known; count {TSC_EVENT} too with perf's -x or -j, or give `evaluate --tsc-hz`"


class Operands:
    """What stays the same from one place and interval to the next."""

    def __init__(self, index: Metrics, tsc_hz: float | None = None, has_times: bool = True) -> None:
        self.formulas = index.formulas
        self.tsc_hz = tsc_hz
        self.has_times = has_times
        self._identities: dict[tuple[str, Variant], tuple[CountKey, ...]] = {}

    def of(self, spec: str, variant: Variant) -> tuple[CountKey, ...]:
        if (spec, variant) not in self._identities:
            events = self.formulas.events_of(with_parameter(spec, variant.parameter))
            online = (_filtered(event, variant.filters) for event in events if event.cpus != ())
            self._identities[spec, variant] = tuple(map(count_key, online))
        return self._identities[spec, variant]

    def of_metric(self, metric: ChosenMetric) -> list[CountKey]:
        return [identity for spec in metric.needs.events for identity in self.of(spec, metric.variant)]


def _filtered(event: Event, filters: tuple[str, ...]) -> Event:
    if not filters or (event.pmu and event.pmu.kind != "core" and event.pmu.name != "software"):
        return event
    return event._replace(attr=event.attr._replace(**dict.fromkeys(filters, True)))  # type: ignore[arg-type]


def seconds_of(measurement: Measurement, clock: str) -> float | None:
    times = measurement.duration, measurement.user_time, measurement.system_time
    return times[TIME_EVENTS.index(clock)]


class _Known(NamedTuple):
    number: float | None
    reason: str = ""  # used only where there is no number


class Inputs:
    """`groups` are the ones to read from first, where an event was counted in several."""

    def __init__(
        self,
        operands: Operands,
        measurement: Measurement,
        tally: PlaceTally,
        latencies: Mapping[CountKey, float],
        variant: Variant,
        groups: tuple[int, ...],
    ) -> None:
        self._operands = operands
        self._formulas = operands.formulas
        self._measurement = measurement
        self._tally = tally
        self._latencies = latencies
        self._variant = variant
        self._groups = groups
        self._sums: dict[str, Sum] = {}

    def value(self, wanted: Input) -> Value:
        number = self._lookup(wanted).number
        return Value(None, (wanted,)) if number is None else Value(number)

    def reason(self, value: Value) -> str:
        """Why a formula has no value."""
        if value.inputs:
            return self._lookup(value.inputs[0]).reason
        return "its formula divides by zero" if value.number is None else "it is too large for a number"

    def sum_of(self, spec: str) -> Sum:
        if spec not in self._sums:
            self._sums[spec] = self._tally.sum_of(self._operands.of(spec, self._variant), self._groups)
        return self._sums[spec]

    def _lookup(self, wanted: Input) -> _Known:
        kind, text = wanted
        if kind == "literal":
            return self._literal(text)
        if kind == "clock":
            seconds = seconds_of(self._measurement, text)
            remedy = f"count it too with `-e {text}`" + (", or give --duration" if text == "duration_time" else "")
            return _Known(seconds, f"{text} is not known; {remedy}")
        if kind == "latency":
            mean = self._formulas.mean_latency(text)
            sampled = next(filter(None, map(self._latencies.get, self._operands.of(text, self._variant))), None)
            return _Known(sampled if mean is None else mean, untold_latency(text))
        readings, lack = self.sum_of(text)
        if lack := lack or next(filter(None, map(_why_no_count, readings)), ""):
            return _Known(None, f"{with_parameter(text, self._variant.parameter)} {lack}")
        if kind == "source_count":
            return _Known(sum(len(reading.events) for reading in readings))
        return _Known(sum(reading.sources if kind == "aggr_nr" else reading.count or 0 for reading in readings))

    def _literal(self, name: str) -> _Known:
        if name in Coverage._fields:
            return _Known(getattr(self._variant.coverage, name))
        if name == TSC:
            return _Known(self._operands.tsc_hz or self._formulas.literal(TSC) or self._counted_tsc(), _UNTOLD_TSC)
        place = self._tally.place
        size = self._formulas.literal(name, "", place.cpus if place.name else None) if name in SIZES else None
        return _Known(size, untold_literal(name))

    def _counted_tsc(self) -> float | None:
        readings = self._tally.sum_of(self._operands.of(TSC_EVENT, Variant(SYSTEM_WIDE))).readings
        if readings and self._operands.has_times and readings[0].count and readings[0].enabled:
            return readings[0].count / readings[0].enabled
        return None


def _why_no_count(reading: Reading) -> str:
    if reading.count is None:
        return f"has no count: {reading.reason}" if reading.reason else "has no count"
    support = reading.events[0].support
    # Arm opens any event, and one that the core lacks reads 0.
    return (
        f"read 0, and is not supported: {support.reason}" if not reading.count and support.status == UNSUPPORTED else ""
    )
