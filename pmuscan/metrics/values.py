"""Readings into metric values, for each place, with their thresholds."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from pmuscan.metrics.bindings import Metrics
from pmuscan.metrics.choice import TSC_EVENT, ChosenMetric
from pmuscan.metrics.expressions import ExpressionError, Input, Value
from pmuscan.metrics.formulas import Evaluation, Key, Variant, untold_latency, untold_literal, with_parameter
from pmuscan.metrics.literals import SIZES, SYSTEM_WIDE, TSC, Coverage
from pmuscan.metrics.tallies import PlaceTally, tallies_of
from pmuscan.report.readings import Measurement, MetricValue, Reading
from pmuscan.resolve.generic import TIME_EVENTS
from pmuscan.resolve.support import UNSUPPORTED
from pmuscan.spec.event import CountKey
from pmuscan.wording import some_of

_ALWAYS = 0.9999  # perf prints a share to two decimals of a percent
_APART = "the events of {} were counted at different times, which skews a value if the program's behaviour changes"
_PERHAPS_APART = (
    "the events of {} shared counters, and may have been counted at different times; perf's -x and -j forms tell"
)
_MEAN_LATENCY = "a retirement latency (NAME:R) in {} is the table's mean, and was not measured on this program"
_UNSUPPORTED = "an event of {} is not supported here, so the value may mean nothing; `pmuscan metrics -v` says why"
_FILTERED = "the events of {} were counted with {}, so the value leaves that part out"
_UNTOLD_TSC = f"#{TSC} is not known; count {TSC_EVENT} too with perf's -x or -j, or give `evaluate --tsc-hz`"


class Calculator:
    """Made once for a run, and asked for each interval. Without `has_times`, groups and times are only guesses."""

    def __init__(
        self, index: Metrics, metrics: Sequence[ChosenMetric], *, tsc_hz: float | None = None, has_times: bool = True
    ) -> None:
        self._index = index
        self._metrics = metrics
        self.formulas = index.formulas
        self.tsc_hz = tsc_hz
        self.has_times = has_times

    def values(
        self, measurement: Measurement, latencies: Mapping[CountKey, float] | None = None
    ) -> tuple[list[MetricValue], list[str]]:
        """The values, place by place, and warnings. `latencies` are sampled ones, for where a table has no mean."""
        rows: list[MetricValue] = []
        noted: dict[str, list[str]] = {}
        for tally in tallies_of(measurement) if self._metrics else ():
            results = self._results(measurement, tally, latencies or {})
            thresholds = self._thresholds(results)
            for metric, inputs, value in results:
                number = None if value.number is None else value.number * metric.scale
                row = MetricValue(metric.name, metric.pmu, tally.place.name, None, metric.unit)
                row = row._replace(level=metric.level, parent=metric.parent)
                if number is None or not math.isfinite(number):
                    rows.append(row._replace(reason=metric.problem or inputs.reason(value)))
                    continue
                is_over = self._is_over(metric, number, thresholds[metric.variant])
                rows.append(row._replace(value=number, over_threshold=is_over))
                for warning in self._warnings(metric, inputs):
                    noted.setdefault(warning, []).append(metric.name)
        return rows, [warning.format(some_of(names)) for warning, names in noted.items()]

    def _results(
        self, measurement: Measurement, tally: PlaceTally, latencies: Mapping[CountKey, float]
    ) -> list[tuple[ChosenMetric, Inputs, Value]]:
        shared: dict[object, tuple[Inputs, Evaluation]] = {}
        results = []
        for metric in self._metrics:
            keys = [key for spec in metric.needs.events for key in self.formulas.count_keys(spec, metric.variant)]
            if not self._applies(metric, keys, tally):
                continue
            view = metric.variant, tally.best_groups(keys)
            if view not in shared:
                inputs = Inputs(self, measurement, tally, latencies, *view)
                shared[view] = inputs, Evaluation(self.formulas, inputs.value)
            inputs, evaluation = shared[view]
            results.append((metric, inputs, _value(evaluation, metric)))
        return results

    def _applies(self, metric: ChosenMetric, keys: list[CountKey], tally: PlaceTally) -> bool:
        """A core type's metric has no row for the other type's CPUs, nor an uncore one for a CPU that reads none."""
        cores = {pmu.name: pmu for pmu in self._index.hardware.core_pmus}
        if metric.pmu in cores and len(cores) > 1 and tally.excludes(cores[metric.pmu].cpus):
            return False
        own = [key for key in keys if key.pmu in cores] or keys
        return not own or tally.place.name is None or not all(map(tally.is_elsewhere, own))

    def _thresholds(self, results: list[tuple[ChosenMetric, Inputs, Value]]) -> dict[Variant, Evaluation]:
        """A threshold reads the values that are shown, and works out the other metrics that it names if it can."""
        shown: dict[Variant, dict[Key, Value]] = {}
        for metric, _, value in results:
            shown.setdefault(metric.variant, {})[metric.key] = value
        sources = {metric.variant: inputs.value for metric, inputs, _ in results}
        return {variant: Evaluation(self.formulas, sources[variant], shown[variant]) for variant in sources}

    def _is_over(self, metric: ChosenMetric, number: float, evaluation: Evaluation) -> bool | None:
        key, entries = metric.key, self._index.entries
        standard = f"std.{key[0]}", key[1]
        # Only Intel's tables have thresholds, so in other vendors' trees level 1 takes those of its std namesakes.
        if metric.level == 1 and not entries[key].threshold and standard in entries:
            fraction = Value(number / 100 if metric.unit else number)
            key, evaluation = standard, evaluation.assuming({standard: fraction})
        entry = entries[key]
        try:
            is_over = evaluation.expression(entry.threshold, key).number if entry.threshold else None
        except ExpressionError as error:
            self._index.hardware.warn(f"{entry.file}: the MetricThreshold of {entry.name} cannot be used: {error}")
            return None
        return None if is_over is None else bool(is_over)

    def _warnings(self, metric: ChosenMetric, inputs: Inputs) -> list[str]:
        operands = [readings for readings in map(inputs.sum_of, metric.needs.events) if not isinstance(readings, str)]
        warnings = [warning] if (warning := self._timing(operands)) else []
        if any(self.formulas.mean_latency(spec) is not None for spec in metric.needs.latencies):
            warnings.append(_MEAN_LATENCY)
        if any(readings[0].events[0].support.status == UNSUPPORTED for readings in operands):
            warnings.append(_UNSUPPORTED)
        if metric.variant.filters:
            warnings.append(_FILTERED.format("{}", " and ".join(metric.variant.filters)))
        return warnings

    def _timing(self, operands: list[list[Reading]]) -> str | None:
        every = [reading for readings in operands for reading in readings]
        if len(operands) < 2:
            return None
        if len({reading.run for reading in every}) > 1:
            return _APART
        if all(reading.running >= _ALWAYS for reading in every):
            return None
        groups = {frozenset(reading.group for reading in readings) for readings in operands}
        if len(groups) > 1 or any(reading.group is None for reading in every):
            return _APART
        return None if self.has_times else _PERHAPS_APART


def _value(evaluation: Evaluation, metric: ChosenMetric) -> Value:
    try:
        return evaluation.metric(metric.key) if metric.needs.is_computable else Value(None)
    except ExpressionError:  # the metric's problem tells of it
        return Value(None)


def seconds_of(measurement: Measurement, clock: str) -> float | None:
    times = measurement.duration, measurement.user_time, measurement.system_time
    return times[TIME_EVENTS.index(clock)]


class Inputs:
    """A formula's inputs at one place. `groups` are the ones to read first, where an event was counted in several."""

    def __init__(
        self,
        calculator: Calculator,
        measurement: Measurement,
        tally: PlaceTally,
        latencies: Mapping[CountKey, float],
        variant: Variant,
        groups: tuple[int, ...],
    ) -> None:
        self._calculator = calculator
        self._formulas = calculator.formulas
        self._measurement = measurement
        self._tally = tally
        self._latencies = latencies
        self._variant = variant
        self._groups = groups
        self._sums: dict[str, list[Reading] | str] = {}

    def value(self, wanted: Input) -> Value:
        number = self._lookup(wanted)
        return Value(None, (wanted,)) if isinstance(number, str) else Value(number)

    def reason(self, value: Value) -> str:
        """Why a formula has no value."""
        if value.inputs:
            return str(self._lookup(value.inputs[0]))
        return "its formula divides by zero" if value.number is None else "it is too large for a number"

    def sum_of(self, spec: str) -> list[Reading] | str:
        if spec not in self._sums:
            self._sums[spec] = self._tally.sum_of(self._formulas.count_keys(spec, self._variant), self._groups)
        return self._sums[spec]

    def _lookup(self, wanted: Input) -> float | str:
        """The number, or why it is not known."""
        kind, text = wanted
        if kind == "literal":
            return self._literal(text)
        if kind == "clock":
            seconds = seconds_of(self._measurement, text)
            remedy = f"count it too with `-e {text}`" + (", or give --duration" if text == "duration_time" else "")
            return f"{text} is not known; {remedy}" if seconds is None else seconds
        if kind == "latency":
            mean = self._formulas.mean_latency(text)
            sampled = filter(None, map(self._latencies.get, self._formulas.count_keys(text, self._variant)))
            return next(sampled, untold_latency(text)) if mean is None else mean
        readings, name = self.sum_of(text), with_parameter(text, self._variant.parameter)
        if isinstance(readings, str):
            return f"{name} {readings}"
        if lack := next(filter(None, map(_why_no_count, readings)), ""):
            return f"{name} {lack}"
        if kind == "source_count":
            return sum(len(reading.events) for reading in readings)
        return sum(reading.sources if kind == "aggr_nr" else reading.count or 0 for reading in readings)

    def _literal(self, name: str) -> float | str:
        if name in Coverage._fields:
            return float(getattr(self._variant.coverage, name))
        if name == TSC:
            return self._calculator.tsc_hz or self._formulas.literal(TSC) or self._counted_tsc() or _UNTOLD_TSC
        place = self._tally.place
        size = self._formulas.literal(name, "", place.cpus if place.name else None) if name in SIZES else None
        return untold_literal(name) if size is None else size

    def _counted_tsc(self) -> float | None:
        readings = self._tally.sum_of(self._formulas.count_keys(TSC_EVENT, Variant(SYSTEM_WIDE)))
        if not isinstance(readings, str) and self._calculator.has_times and readings[0].count and readings[0].enabled:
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
