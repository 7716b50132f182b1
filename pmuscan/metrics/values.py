"""Readings into metric values, for each place, with their thresholds."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pmuscan.metrics.bindings import Metrics
from pmuscan.metrics.choice import ChosenMetric, Variant
from pmuscan.metrics.evaluation import Value
from pmuscan.metrics.expressions import ExpressionError
from pmuscan.metrics.formulas import Evaluation, Key
from pmuscan.metrics.operands import Inputs, Operands
from pmuscan.metrics.tallies import PlaceTally, tallies_of
from pmuscan.metrics.wording import some_of
from pmuscan.report.reports import Measurement, MetricValue, Reading
from pmuscan.resolve.support import UNSUPPORTED
from pmuscan.spec.event import CountKey

_ALWAYS = 0.9999  # perf prints a share to two decimals of a percent
_APART = "the events of {} were counted at different times, which skews a value if the program's behaviour changes"
_PERHAPS_APART = (
    "the events of {} shared counters, and may have been counted at different times; perf's -x and -j forms tell"
)
_MEAN_LATENCY = "a retirement latency (NAME:R) in {} is the table's mean, and was not measured on this program"
_UNSUPPORTED = "an event of {} is not supported here, so the value may mean nothing; `pmuscan metrics -v` says why"
_FILTERED = "the events of {} were counted with {}, so the value leaves that part out"


class _Result(NamedTuple):
    metric: ChosenMetric
    inputs: Inputs
    value: Value


class Calculator:
    """Made once for a run, and asked for each interval. Without `has_times`, groups and times are only guesses."""

    def __init__(
        self, index: Metrics, metrics: Sequence[ChosenMetric], *, tsc_hz: float | None = None, has_times: bool = True
    ) -> None:
        self._index = index
        self._metrics = metrics
        self._has_times = has_times
        self._operands = Operands(index, tsc_hz, has_times)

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
    ) -> list[_Result]:
        shared: dict[object, tuple[Inputs, Evaluation]] = {}
        results = []
        for metric in self._metrics:
            identities = self._operands.of_metric(metric)
            if not self._applies(metric, identities, tally):
                continue
            view = metric.variant, tally.best_groups(identities)
            if view not in shared:
                inputs = Inputs(self._operands, measurement, tally, latencies, *view)
                shared[view] = inputs, Evaluation(self._index.formulas, inputs.value)
            inputs, evaluation = shared[view]
            results.append(_Result(metric, inputs, _value(evaluation, metric)))
        return results

    def _applies(self, metric: ChosenMetric, identities: list[CountKey], tally: PlaceTally) -> bool:
        """A core type's metric has no row for the other type's CPUs, nor an uncore one for a CPU that reads none."""
        cores = {pmu.name: pmu for pmu in self._index.hardware.core_pmus}
        if metric.pmu in cores and len(cores) > 1 and tally.excludes(cores[metric.pmu].cpus):
            return False
        own = [identity for identity in identities if identity.pmu in cores] or identities
        return not own or tally.place.name is None or not all(map(tally.is_elsewhere, own))

    def _thresholds(self, results: list[_Result]) -> dict[Variant, Evaluation]:
        """A threshold reads the values that are shown, and works out the other metrics that it names if it can."""
        shown: dict[Variant, dict[Key, Value]] = {}
        for metric, _, value in results:
            shown.setdefault(metric.variant, {})[metric.key] = value
        sources = {metric.variant: inputs.value for metric, inputs, _ in results}
        return {variant: Evaluation(self._index.formulas, sources[variant], shown[variant]) for variant in sources}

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
        operands = [readings for spec in metric.needs.events if (readings := inputs.sum_of(spec).readings)]
        warnings = [warning] if (warning := self._timing(operands)) else []
        if any(self._index.formulas.mean_latency(spec) is not None for spec in metric.needs.latencies):
            warnings.append(_MEAN_LATENCY)
        if any(readings[0].events[0].support.status == UNSUPPORTED for readings in operands):
            warnings.append(_UNSUPPORTED)
        if metric.variant.filters:
            warnings.append(_FILTERED.format("{}", " and ".join(metric.variant.filters)))
        return warnings

    def _timing(self, operands: list[tuple[Reading, ...]]) -> str | None:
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
        return None if self._has_times else _PERHAPS_APART


def _value(evaluation: Evaluation, metric: ChosenMetric) -> Value:
    try:
        return evaluation.metric(metric.key) if metric.needs.is_computable else Value(None)
    except ExpressionError:  # the metric's problem tells of it
        return Value(None)
