"""Readings into metric values, for each place, with their thresholds, and the reason for each value that is missing."""

from __future__ import annotations

import math
from collections import ChainMap
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pmuscan.metrics.bindings import Metrics
from pmuscan.metrics.choice import TSC_EVENT, ChosenMetric
from pmuscan.metrics.expressions import ExpressionError, Function, Input, Unknown
from pmuscan.metrics.formulas import UNTOLD_LATENCY, UNTOLD_LITERAL, Evaluation, Key, Variant, with_parameter
from pmuscan.metrics.literals import SYSTEM_WIDE, TSC
from pmuscan.metrics.tallies import Tallies, Tally
from pmuscan.report.readings import Measurement, MetricValue, Place, Reading
from pmuscan.report.topdown import checked_shares, is_share
from pmuscan.resolve.generic import TIME_EVENTS
from pmuscan.resolve.support import HIDDEN_SLOT_EVENT, UNSUPPORTED
from pmuscan.spec.event import SLOTS, CountKey, is_slots, is_topdown_metric
from pmuscan.sysfs.pmu import Pmu
from pmuscan.wording import some_of

_ALWAYS = 0.9999  # perf prints a share to two decimals of a percent
_APART = "the events of {} were counted at different times, which skews a value if the program's behaviour changes"
_PERHAPS_APART = (
    "the events of {} shared counters, and may have been counted at different times; perf's -x and -j forms tell"
)
_MEAN_LATENCY = "a retirement latency (NAME:R) in {} is the table's mean, and was not measured on this program"
_UNSUPPORTED = "an event of {} is not supported here, so the value may mean nothing; `pmuscan metrics -v` says why"
_FILTERED = "the events of {} were counted with {}, so the value leaves that part out"
_UNCORRECTED = "there is no count of {}, so its correction is left out of {}"
_ASSUMED_SMT = "the root does not tell whether SMT was on, and the events of {} are those for SMT {}"
_PER_THREAD = (
    "the values of {} are per-thread estimates: counting a core's other thread (`any`) needs privilege, "
    "and no virtual machine allows it"
)
_LEVEL_1_CONFIGS = (0x8000, 0x8100, 0x8200, 0x8300)  # the four shares in Intel's metrics register
_UNTOLD_TSC = f"#{TSC} is not known; count {TSC_EVENT} too with perf's -x or -j, or give `evaluate --tsc-hz`"


class _Binding(NamedTuple):
    """A metric at the places of one tally, with all that is the same for each of them in each interval."""

    metric: ChosenMetric
    inputs: _Inputs
    threshold: Function | None
    operands: list[list[int]]  # the positions of each event's readings
    warnings: list[str]


class Calculator:
    """Made once for a run, and asked for each interval. Without `has_times`, groups and times are only guesses."""

    def __init__(
        self,
        index: Metrics,
        metrics: Sequence[ChosenMetric],
        tallies: Tallies | None = None,
        *,
        tsc_hz: float | None = None,
        has_times: bool = True,
    ) -> None:
        self.formulas, self.tsc_hz, self.has_times = index.formulas, tsc_hz, has_times
        self._metrics = [(metric, self._threshold(metric), self._warnings(metric)) for metric in metrics]
        self._tallies = tallies or Tallies(index.encoder.index)
        self._bindings: dict[Tally, list[_Binding]] = {}
        self._reads_register = any(is_topdown_metric(event) for metric in metrics for event in metric.events)
        self._has_shares = any(metric.level or is_share(metric.name, metric.unit) for metric in metrics)
        self._is_zen = bool(self.formulas.events_of("de_no_dispatch_per_slot.smt_contention"))
        self.measurement, self.place = Measurement((), None), Place(None, ())  # that are being worked on
        self.latencies: Mapping[CountKey, float] = {}

    def values(
        self, measurement: Measurement, latencies: Mapping[CountKey, float] | None = None
    ) -> tuple[list[MetricValue], list[str]]:
        """The values, place by place, and warnings. `latencies` are sampled ones, for where a table has no mean."""
        self.measurement, self.latencies = measurement, latencies or {}
        places, bound = self._tallies.of(measurement) if self._metrics else (), self._bindings
        self._bindings = {own: bound[own] if own in bound else self._bind(own) for own in {own for _, own in places}}
        rows: list[MetricValue] = []
        noted: dict[str, dict[str, None]] = {}
        for place, tally in places:
            self.place, readings, bindings = place, place.readings, self._bindings[tally]
            took_turns = any(reading.running < _ALWAYS or reading.run for reading in readings)
            broken = _broken_registers(readings) if self._reads_register else {}
            for binding, number in zip(bindings, _numbers(bindings), strict=True):
                metric, inputs, threshold, operands, warnings = binding
                value, is_over, reason = number * metric.scale, None, ""
                if broken and (events := [e for e in metric.events if e.pmu in broken and is_topdown_metric(e)]):
                    reason, warnings = broken[events[0].pmu], []
                elif not math.isfinite(value):
                    reason, warnings = metric.problem or inputs.reason(number), []
                else:
                    if threshold and not math.isnan(verdict := threshold(inputs)):
                        is_over = bool(verdict)
                    if took_turns:
                        warnings = self._timing([[readings[at] for at in own] for own in operands]) + warnings
                    if metric.needs.corrections and (lacking := inputs.lacking(metric.needs.corrections)):
                        warnings = [*warnings, _UNCORRECTED.format(" or ".join(lacking), "{}")]
                for warning in warnings:
                    noted.setdefault(warning, {})[metric.name] = None
                rows.append(
                    MetricValue(
                        metric.name, metric.pmu, place.name, None if reason else value, metric.unit, is_over, reason,
                        level=metric.level, parent=metric.parent,
                    )
                )  # fmt: skip
        rows, doubts = checked_shares(rows, lacks_smt_share=self._is_zen) if self._has_shares else (rows, [])
        return rows, [*(warning.format(some_of(names)) for warning, names in noted.items()), *doubts]

    def _bind(self, tally: Tally) -> list[_Binding]:
        shared: dict[object, _Inputs] = {}
        bindings = []
        for metric, threshold, warnings in self._metrics:
            keys = [key for spec in metric.needs.events for key in self.formulas.count_keys(spec, metric.variant)]
            if not self._applies(metric, keys, tally):
                continue
            view = metric.variant, tally.best_groups(keys)
            inputs = shared.setdefault(view, _Inputs(self, tally, *view))
            operands = [found for found in map(inputs.expect, metric.needs.events) if not isinstance(found, str)]
            if any(tally.place.readings[own[0]].events[0].support.status == UNSUPPORTED for own in operands):
                warnings = [*warnings, _UNSUPPORTED]
            bindings.append(_Binding(metric, inputs, threshold, operands, warnings))
        return bindings

    def _applies(self, metric: ChosenMetric, keys: list[CountKey], tally: Tally) -> bool:
        """A core type's metric has no row for the other type's CPUs, nor an uncore one for a CPU that reads none."""
        cores = {pmu.name: pmu for pmu in self.formulas.hardware.core_pmus}
        if metric.pmu in cores and len(cores) > 1 and tally.excludes(cores[metric.pmu].cpus):
            return False
        own = [key for key in keys if key.pmu in cores] or keys
        return not own or tally.place.name is None or not all(map(tally.is_elsewhere, own))

    def _threshold(self, metric: ChosenMetric) -> Function | None:
        key, entries = metric.key, self.formulas.entries
        standard = f"std.{key[0]}", key[1]
        # Only Intel's tables have thresholds, so in other vendors' trees level 1 takes those of its std namesakes.
        if metric.level == 1 and not entries[key].threshold and standard in entries:
            borrowed = self.formulas.threshold(standard)
            to_fraction = metric.scale / 100 if metric.unit else metric.scale
            return borrowed and (lambda inputs: borrowed(ChainMap({standard: inputs[key] * to_fraction}, inputs)))
        return self.formulas.threshold(key)

    def _warnings(self, metric: ChosenMetric) -> list[str]:
        """Those that go with every value of the metric. Each has a gap for the names of the metrics."""
        warnings = []
        if any(self.formulas.mean_latency(spec) is not None for spec in metric.needs.latencies):
            warnings.append(_MEAN_LATENCY)
        if metric.variant.filters:
            warnings.append(_FILTERED.format("{}", " and ".join(metric.variant.filters)))
        coverage = metric.variant.coverage
        allowed = coverage if self.formulas.varying("any_thread", coverage) else coverage._replace(any_thread=True)
        if allowed != coverage and self.formulas.needs(metric.key, allowed).events != metric.needs.events:
            warnings.append(_PER_THREAD)
        if (smt_on := coverage.smt_on) is not None:
            warnings.append(_ASSUMED_SMT.format("{}", "on" if smt_on else "off"))
        return warnings

    def _timing(self, operands: list[list[Reading]]) -> list[str]:
        every = [reading for readings in operands for reading in readings]
        if len(operands) < 2:
            return []
        if len({reading.run for reading in every}) > 1:
            return [_APART]
        if all(reading.running >= _ALWAYS for reading in every):
            return []
        groups = {frozenset(reading.group for reading in readings) for readings in operands}
        if len(groups) > 1 or any(reading.group is None for reading in every):
            return [_APART]
        return [] if self.has_times else [_PERHAPS_APART]


def _numbers(bindings: list[_Binding]) -> list[float]:
    """The formulas' values at one place, before their scales."""
    views = {id(binding.inputs): binding.inputs for binding in bindings}.values()
    for inputs in views:
        inputs.refill()
    numbers = [one.inputs[one.metric.key] if one.metric.needs.is_computable else math.nan for one in bindings]
    # A threshold reads the values that are shown, whichever copies of the events they came from.
    for inputs in views if len(views) > 1 else ():
        shown = zip(bindings, numbers, strict=True)
        inputs.update((one.metric.key, number) for one, number in shown if one.metric.variant == inputs.variant)
    return numbers


def _broken_registers(readings: Sequence[Reading]) -> dict[Pmu | None, str]:
    """Why, for each PMU whose four top-down events are more than a quarter off its slots, as on some cloud guests."""
    counts: dict[Pmu | None, dict[int, float]] = {}
    for reading in readings:
        event = reading.events[0]
        if reading.count is not None and (is_slots(event) or is_topdown_metric(event)):
            counts.setdefault(event.pmu, {}).setdefault(event.attr.config, reading.count)
    whole = {pmu: own for pmu, own in counts.items() if own.get(SLOTS) and own.keys() >= set(_LEVEL_1_CONFIGS)}
    shares = {pmu: sum(own[config] for config in _LEVEL_1_CONFIGS) / own[SLOTS] for pmu, own in whole.items()}
    fault = "the metrics register is broken, as on some virtual machines: its four shares add up to {:.0%} of `slots`"
    return {pmu: fault.format(share) for pmu, share in shares.items() if abs(share - 1) > 0.25}


def seconds_of(measurement: Measurement, clock: str) -> float | None:
    times = measurement.duration, measurement.user_time, measurement.system_time
    return times[TIME_EVENTS.index(clock)]


class _Inputs(Evaluation):
    """Those of the place in hand. `groups` are the ones to read first, where an event was counted in several."""

    def __init__(self, calculator: Calculator, tally: Tally, variant: Variant, groups: tuple[int, ...]) -> None:
        super().__init__(calculator.formulas, self._lookup)
        self._calculator, self._tally, self.variant, self._groups = calculator, tally, variant, groups
        self._expected: dict[Input, int] = {}

    def expect(self, spec: str) -> list[int] | str:
        """Finds an event's readings. If it has just one, every interval starts with its count."""
        found = self._find(spec)
        if not isinstance(found, str) and len(found) == 1:
            self._expected[Input("event", spec)] = found[0]
        return found

    def refill(self) -> None:
        self.clear()
        readings = self._calculator.place.readings
        for wanted, at in self._expected.items():
            if count := readings[at].count:
                self[wanted] = float(count)

    def __missing__(self, wanted: Input | Key) -> float:
        try:
            return super().__missing__(wanted)
        except ExpressionError:  # in a metric that only a threshold names
            return Unknown()

    def lacking(self, specs: Sequence[str]) -> list[str]:
        return [spec for spec in specs if math.isnan(self[Input("event", spec)])]

    def reason(self, number: float) -> str:
        """Why a formula's number gives no value."""
        if not isinstance(number, Unknown):
            return "it is too large for a number"
        return str(self._lookup(number.inputs[0])) if number.inputs else "its formula divides by zero"

    def _find(self, spec: str) -> list[int] | str:
        return self._tally.find(self._formulas.count_keys(spec, self.variant), self._groups)

    def _lookup(self, wanted: Input) -> float | str:
        """The number, or why it is not known."""
        kind, text = wanted
        if kind == "literal":
            return self._literal(text)
        if kind == "correction":
            return 0 if self.lacking([text]) else self[Input("event", text)]
        if kind == "clock":
            seconds = seconds_of(self._calculator.measurement, text)
            remedy = f"count it too with `-e {text}`" + (", or give --duration" if text == "duration_time" else "")
            return f"{text} is not known; {remedy}" if seconds is None else seconds
        if kind == "latency":
            mean = self._formulas.mean_latency(text)
            sampled = map(self._calculator.latencies.get, self._formulas.count_keys(text, self.variant))
            return next(filter(None, sampled), UNTOLD_LATENCY.format(text)) if mean is None else mean
        found, name = self._find(text), with_parameter(text, self.variant.parameter)
        if isinstance(found, str):
            return f"{name} {found}"
        readings = [self._calculator.place.readings[at] for at in found]
        if lack := next(filter(None, map(_why_no_count, readings)), ""):
            return f"{name} {lack}"
        if kind == "source_count":
            return sum(len(reading.events) for reading in readings)
        return sum(reading.sources if kind == "aggr_nr" else reading.count or 0 for reading in readings)

    def _literal(self, name: str) -> float | str:
        if name == TSC:
            return self._calculator.tsc_hz or self._formulas.literal(TSC) or self._counted_tsc() or _UNTOLD_TSC
        place = self._calculator.place
        number = self._formulas.varying(name, self.variant.coverage, place.cpus if place.name else None)
        return UNTOLD_LITERAL.format(name) if number is None else number

    def _counted_tsc(self) -> float | None:
        found = self._tally.find(self._formulas.count_keys(TSC_EVENT, Variant(SYSTEM_WIDE)))
        if isinstance(found, str) or not self._calculator.has_times:
            return None
        reading = self._calculator.place.readings[found[0]]
        return reading.count / reading.enabled if reading.count and reading.enabled else None


def _why_no_count(reading: Reading) -> str:
    if reading.count is None:
        return f"has no count: {reading.reason}" if reading.reason else "has no count"
    if reading.count:
        return ""
    # Arm opens any event, and one that the core lacks reads 0.
    if (support := reading.events[0].support) == HIDDEN_SLOT_EVENT:
        return "read 0: this virtual machine does not let the slot events count; `-M std_stalls` gives stalled cycles"
    return f"read 0, and is not supported: {support.reason}" if support.status == UNSUPPORTED else ""
