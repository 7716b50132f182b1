"""From a file of `perf stat` output to reports: the metrics that its counts suffice for, and the events' rows."""

import io
import json
import math
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from pmuscan import limits
from pmuscan.errors import CountError, InputError, PmuscanError, SpecError
from pmuscan.fileio.files import cause_of, is_archive
from pmuscan.metrics.bindings import Metrics
from pmuscan.metrics.choice import ChosenMetric, bind, split_names, without_twins
from pmuscan.metrics.literals import SOME_THREADS, SYSTEM_WIDE, TASK, TSC, Coverage, coverage_of
from pmuscan.metrics.tallies import tallies_of
from pmuscan.metrics.values import Calculator, seconds_of
from pmuscan.perfstat.matching import Matched, Matcher
from pmuscan.perfstat.printouts import Printout, read_printouts
from pmuscan.plan.selection import Selection, select
from pmuscan.report.readings import Count, Measurement, Reading, count_of
from pmuscan.report.reports import Report
from pmuscan.resolve.generic import TIME_EVENTS
from pmuscan.spec.event import CountKey, Event, count_key

Output = str | os.PathLike[str] | io.BufferedReader
_NO_COUNTS = (
    "no counts of `perf stat` are in it; perf prints them to stderr or to `-o FILE`, and not with --metric-only"
)


def evaluate_output(
    index: Metrics,
    output: Output,
    specs: Sequence[str] = (),
    metrics: Iterable[str] = (),
    topdown: int | None = None,
    *,
    tsc_hz: float | None = None,
    duration: float | None = None,
) -> Iterator[Report]:
    """A report for each run or interval, as soon as it is read. `output` is the text, a path, or standard input."""
    if not isinstance(output, str | os.PathLike) and not hasattr(output, "peek"):
        raise TypeError(f"perf's output is given as a str or a pathlib.Path, not as a {type(output).__name__}")
    for what, number in (("the TSC's rate", tsc_hz), ("the duration", duration)):
        if number is not None and not 0 < number < math.inf:
            raise PmuscanError(f"{what} must be a number above 0, not {number:g}")
    try:
        replay = Replay(index, select(index, specs, split_names(metrics), topdown), tsc_hz, duration)
    except SpecError as error:
        if error.kind not in ("no-core-pmu", "no-tracefs"):
            raise
        raise CountError(str(error), "name the machine that counted it with --root") from None
    label = _label(output)
    failure: str | None = _NO_COUNTS
    for printout in read_printouts(_lines(output, label)):
        matched = replay.match(printout)
        if matched.measurement.places:
            failure = None
            yield replay.report(printout, matched)
        elif failure and matched.measurement.warnings:
            failure = f"no count in it can be used: {matched.measurement.warnings[-1]}"
            failure += "; --root names the machine that counted them" if printout.rows else ""
    if failure:
        is_path = isinstance(output, str) and "\n" not in output
        raise InputError(label, f"{failure}; give a file as a pathlib.Path" if is_path else failure)


def _label(output: Output) -> str:
    if isinstance(output, os.PathLike):
        return os.fspath(output)
    return "the text" if isinstance(output, str) else "standard input"


def _lines(output: Output, label: str) -> Iterator[str]:
    try:
        if isinstance(output, str):
            yield from io.StringIO(output, newline=None)
        elif isinstance(output, os.PathLike):
            with open(output, "rb") as stream:
                yield from _decoded(stream, label)
        else:
            yield from _decoded(output, label)
    except OSError as error:
        raise InputError(label, cause_of(error)) from None


def _decoded(stream: io.BufferedReader, label: str) -> Iterator[str]:
    head = stream.peek(512)[:512]
    if head.startswith((b"PERFILE2", b"2ELIFREP")):
        raise InputError(label, "a perf.data file; `perf stat report -i FILE` prints its counts")
    if is_archive(head):
        raise InputError(label, "compressed or an archive; unpack it first")
    # A locale's digit separator may be in any encoding, and reads as well when it is replaced.
    text = io.TextIOWrapper(stream, json.detect_encoding(head), errors="replace")
    try:
        while line := text.readline(limits.STAT_LINE_CHARS):
            if len(line) == limits.STAT_LINE_CHARS and not line.endswith("\n"):
                raise InputError(label, f"a line is longer than the limit of {limits.STAT_LINE_CHARS} characters")
            yield line
    finally:
        text.detach()


class _Shape(NamedTuple):
    """What decides the metrics. The intervals of a run share it."""

    counted: frozenset[CountKey]
    coverage: Coverage
    clocks: tuple[str, ...]
    has_times: bool
    tsc_hz: float | None
    has_latencies: bool


class Replay:
    """Where no metric is selected, it gives every metric that the counts suffice for."""

    def __init__(self, index: Metrics, selection: Selection, tsc_hz: float | None, duration: float | None) -> None:
        self._index = index
        self._selection = selection
        self._asked = selection.asked
        self._tsc_hz = tsc_hz
        self._duration = duration
        self._calculators: dict[_Shape, Calculator] = {}

    def match(self, printout: Printout) -> Matched:
        matched = self._matcher.match(printout)
        if self._duration and printout.time is None:
            return matched._replace(measurement=matched.measurement._replace(duration=self._duration))
        return matched

    def report(self, printout: Printout, matched: Matched) -> Report:
        measurement = matched.measurement
        readings = [reading for place in measurement.places for reading in place.readings]
        cpus = measurement.places[0].cpus if printout.cpu_list else None
        shape = _Shape(
            frozenset(count_key(event) for reading in readings for event in reading.events),
            TASK if printout.is_task else coverage_of(self._index.hardware, cpus) if cpus else SYSTEM_WIDE,
            tuple(name for name in TIME_EVENTS if seconds_of(measurement, name) is not None),
            printout.rows[0].runtime is not None,
            self._tsc_hz or matched.tsc_hz,
            bool(matched.latencies),
        )
        if shape not in self._calculators:
            metrics = list(self._metrics(shape))
            self._calculators[shape] = Calculator(self._index, metrics, tsc_hz=shape.tsc_hz, has_times=shape.has_times)
        values, warnings = self._calculators[shape].values(measurement, matched.latencies)
        counts = self._asked_counts(measurement, printout) if self._asked else _printed_counts(matched)
        notes = *measurement.warnings, *self._selection.warnings, *warnings
        return Report(measurement.duration, tuple(counts), tuple(values), notes, measurement.time)

    @cached_property
    def _candidates(self) -> Sequence[ChosenMetric]:
        if self._selection.metrics:
            return self._selection.metrics
        bound = (metric for key in sorted(self._index.entries) for metric in bind(self._index, key, SYSTEM_WIDE))
        return list(without_twins(self._index, bound))

    @cached_property
    def _matcher(self) -> Matcher:
        specs = [spec for metric in self._candidates for spec in metric.needs.events if "name=" in spec]
        of_metrics = [event for spec in specs for event in self._index.formulas.events_of(spec)]
        events = [*of_metrics, *(event for asked in self._asked for event in asked.events)]
        return Matcher(self._index.formulas, (e for e in events if not self._index.formulas.events_of(e.name)))

    def _metrics(self, shape: _Shape) -> Iterator[ChosenMetric]:
        filters = sorted({key.filters for key in shape.counted if key.filters})
        for metric in self._candidates:
            variants = list(self._variants(metric, shape.coverage, filters))
            fitting = next((one for one in variants if self._is_counted(one, shape.counted)), None)
            if self._selection.metrics:
                yield fitting or variants[0]
            elif fitting and self._has_the_rest(fitting, shape):
                yield fitting

    def _variants(
        self, metric: ChosenMetric, coverage: Coverage, filters: list[tuple[str, ...]]
    ) -> Iterator[ChosenMetric]:
        """Only the text form tells what was counted, so the events that are there decide the formula's branch."""
        for other in dict.fromkeys((coverage, SYSTEM_WIDE, SOME_THREADS, TASK)):
            same = (one for one in bind(self._index, metric.key, other) if one.name == metric.name)
            variant = next(same, metric)._replace(pmu=metric.pmu, level=metric.level, parent=metric.parent)
            yield variant
            # Without privilege perf adds :u to every event. A formula that sets modes apart cannot be read so.
            if filters and not any(key.filters for keys in self._operands(variant) for key in keys):
                yield from (variant._replace(variant=variant.variant._replace(filters=flags)) for flags in filters)

    def _operands(self, metric: ChosenMetric) -> list[tuple[CountKey, ...]]:
        return [self._index.formulas.count_keys(spec, metric.variant) for spec in metric.needs.events]

    def _is_counted(self, metric: ChosenMetric, counted: Collection[CountKey]) -> bool:
        """Some PMU's count of each event is there. Whether all are is told place by place."""
        operands = self._operands(metric)
        return bool(operands) and all(any(key in counted for key in operand) for operand in operands)

    def _has_the_rest(self, metric: ChosenMetric, shape: _Shape) -> bool:
        has_tsc_event = shape.has_times and any(key.pmu == "msr" for key in shape.counted)
        knows_tsc = shape.tsc_hz or self._index.formulas.literal(TSC) or has_tsc_event
        is_computable = not metric.problem or (shape.has_latencies and metric.needs.is_computable)
        return is_computable and set(metric.clocks) <= set(shape.clocks) and bool(knows_tsc or not metric.needs.has_tsc)

    def _asked_counts(self, measurement: Measurement, printout: Printout) -> Iterator[Count]:
        tallies = tallies_of(measurement)
        for name, events in self._asked:
            if not events:
                seconds = seconds_of(measurement, name)
                reason = "it is not among the counts" if seconds is None else ""
                yield Count(name, None, None if seconds is None else round(seconds * 1e9), "ns", reason=reason)
            keys = [count_key(event) for event in events if event.cpus != ()]
            # perf leaves a group's modifiers out of its members' names.
            printed = self._index.formulas.events_of(events[0].name) if events and events[0].group is not None else ()
            for tally in tallies if events else ():
                if tally.place.name and all(map(tally.is_elsewhere, keys)):
                    continue
                readings = tally.sum_of(keys)
                if isinstance(readings, str) and printed:
                    readings = tally.sum_of([count_key(event) for event in printed])
                if isinstance(readings, str):
                    yield Count(name, tally.place.name, None, events[0].unit, 0.0, f"it {readings}")
                    continue
                own = [_as_spelt(reading, events[0]) for reading in readings]
                yield count_of(name, tally.place.name, _of_one_task(own) if _is_task(printout, readings) else own)


def _as_spelt(reading: Reading, asked: Event) -> Reading:
    """perf may have printed the event under another spelling, which has another scale and unit."""
    return reading._replace(events=(reading.events[0]._replace(scale=asked.scale, unit=asked.unit),))


def _printed_counts(matched: Matched) -> Iterator[Count]:
    return (count_of(name, place, [reading]) for (name, place), reading in matched.named.items())


def _is_task(printout: Printout, readings: Sequence[Reading]) -> bool:
    """Whether these are one task's counts on several core types."""
    pmus = [pmu for reading in readings if (pmu := reading.events[0].pmu) and pmu.kind == "core"]
    if len(pmus) < 2:
        return False
    if printout.is_task is not None:
        return printout.is_task
    # A task's events are all enabled for its own time, and a CPU's for a time that grows with the number of CPUs.
    times = [reading.enabled for reading in readings if reading.count is not None]
    is_same_time = bool(times) and math.isclose(min(times), max(times), rel_tol=0.05)
    has_even_sizes = len({len(pmu.cpus or ()) for pmu in pmus}) == 1
    has_even_shares = len({round(reading.running, 1) for reading in readings}) == 1
    fits_one_task = sum(reading.running for reading in readings) < 1.001
    return is_same_time and fits_one_task and not (has_even_sizes and has_even_shares)


def _of_one_task(readings: Sequence[Reading]) -> list[Reading]:
    """perf scales each core type's count up to the task's whole time, so that their sum is too large. Undo that."""
    share = min(sum(reading.running for reading in readings), 1.0)
    return [
        reading._replace(count=reading.count * reading.running / share, running=share, enabled=reading.running)
        if reading.count is not None and share
        else reading._replace(enabled=0.0)
        for reading in readings
    ]
