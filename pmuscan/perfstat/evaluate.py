"""From a file of `perf stat` output to reports: the metrics that its counts suffice for, and the events' rows."""

import functools
import io
import itertools
import json
import math
import numbers
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence

from pmuscan import limits
from pmuscan.errors import CountError, InputError, PmuscanError, SpecError
from pmuscan.fileio.files import blaming, is_archive
from pmuscan.metrics.bindings import Metrics
from pmuscan.metrics.choice import ChosenMetric, bind, without_twins
from pmuscan.metrics.literals import SOME_THREADS, SYSTEM_WIDE, TASK, TSC, Coverage, coverage_of
from pmuscan.metrics.tallies import Tallies, Tally
from pmuscan.metrics.values import Calculator, seconds_of
from pmuscan.perfstat.matching import Matched, Matcher
from pmuscan.perfstat.printouts import PrintedRow, Printout, read_printouts
from pmuscan.plan.selection import AskedEvent, Selection, select
from pmuscan.report.readings import Count, Measurement, Place, Reading, count_of
from pmuscan.report.reports import Report
from pmuscan.resolve.generic import TIME_EVENTS
from pmuscan.spec.event import CountKey, Event, count_key

Output = str | os.PathLike[str] | io.BufferedReader | Mapping[str, float | None]
_NO_COUNTS = (
    "no counts of `perf stat` are in it; perf prints them to stderr or to `-o FILE`, and not with --metric-only"
)


def evaluate_output(
    index: Metrics,
    output: Output,
    specs: Sequence[str] = (),
    metrics: Sequence[str] = (),
    topdown: int | None = None,
    *,
    tsc_hz: float | None = None,
    duration: float | None = None,
    lists_counts: bool = True,
) -> Iterator[Report]:
    """A report for each run or interval, as soon as it is read. `output` is the text, a path, a stream or a dict."""
    if not isinstance(output, str | os.PathLike | Mapping) and not hasattr(output, "peek"):
        raise TypeError(f"counts are given as a dict, a str or a pathlib.Path, not as a {type(output).__name__}")
    for what, number in (("the TSC's rate", tsc_hz), ("the duration", duration)):
        if number is not None and not 0 < number < math.inf:
            raise PmuscanError(f"{what} must be a number above 0, not {number:g}")
    try:
        replay = Replay(index, select(index, specs, metrics, topdown), tsc_hz, duration, lists_counts)
    except SpecError as error:
        if error.kind not in ("no-core-pmu", "no-tracefs"):
            raise
        raise CountError(str(error), "name the machine that counted it with --root") from None
    label = "the text" if isinstance(output, str) else "the dict" if isinstance(output, Mapping) else "standard input"
    label = os.fspath(output) if isinstance(output, os.PathLike) else label
    printouts = [_printout_of(output)] if isinstance(output, Mapping) else read_printouts(_lines(output, label))
    held: dict[str, None] | None = {}  # the warnings of what came before the first usable count
    failure = _NO_COUNTS
    for printout in (run for whole in printouts for run in replay.matcher.runs(whole)):
        matched = replay.matcher.match(printout)
        if held is None or matched.measurement.places or not matched.measurement.warnings:
            report = replay.report(printout, matched)
            yield report._replace(warnings=tuple(held | dict.fromkeys(report.warnings))) if held else report
            held = None
        else:
            held |= dict.fromkeys(matched.measurement.warnings)
            failure = f"no count in it can be used: {matched.measurement.warnings[-1]}"
            failure += "; --root names the machine that counted them" if printout.rows else ""
    if held is not None:
        is_path = isinstance(output, str) and "\n" not in output
        raise InputError(label, f"{failure}; give a file as a pathlib.Path" if is_path else failure)


def _printout_of(counts: Mapping[str, float | None]) -> Printout:
    """Each value is in its event's unit, as in a report. NaN is how pandas writes None."""
    rows = []
    for name, value in counts.items():
        if not isinstance(name, str) or not (value is None or isinstance(value, numbers.Real)):
            raise TypeError(f"counts map each event's name to a number or None, not {name!r} to {value!r}")
        if value is not None and (value < 0 or value >= 2**64):
            raise InputError("the dict", f"{name} is {value}, which is no count")
        number = None if value is None or math.isnan(value) else float(value)
        rows.append(PrintedRow(name, None, None, None, None, number, float(number is not None)))
    if not rows:
        raise InputError("the dict", "it is empty")
    return Printout(rows, is_task=False)  # its core types' counts are true ones, which add up as they are


def _lines(output: str | os.PathLike[str] | io.BufferedReader, label: str) -> Iterator[str]:
    with blaming(label):
        if isinstance(output, str):
            yield from io.StringIO(output, newline=None)
        elif isinstance(output, os.PathLike):
            with open(output, "rb") as stream:
                yield from _decoded(stream, label)
        else:
            yield from _decoded(output, label)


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


class Replay:
    """Where no metric is selected, it gives every metric that the counts suffice for."""

    def __init__(
        self, index: Metrics, selection: Selection, tsc_hz: float | None, duration: float | None, lists_counts: bool
    ) -> None:
        self._index, self._formulas, self._selection = index, index.formulas, selection
        self._tsc_hz, self._duration, self._lists_counts = tsc_hz, duration, lists_counts
        self._tallies = Tallies(index.encoder.index)
        self._calculator = functools.lru_cache(maxsize=16)(self._new_calculator)  # a run's intervals share one
        every = (metric for key in sorted(index.entries) for metric in bind(index, key, SYSTEM_WIDE))
        self._candidates = selection.metrics or list(without_twins(every))
        specs = [spec for metric in self._candidates for spec in metric.needs.events if "name=" in spec]
        named = (*map(self._formulas.events_of, specs), *(asked.events for asked in selection.asked))
        renamed = (event for events in named for event in events if not self._formulas.events_of(event.name))
        self.matcher = Matcher(self._formulas, renamed)

    def report(self, printout: Printout, matched: Matched) -> Report:
        measurement = matched.measurement
        if self._duration and (printout.time is None or measurement.duration is None):
            measurement = measurement._replace(duration=self._duration)
        tallies = self._tallies.of(measurement)
        cpus = measurement.places[0].cpus if printout.cpu_list and tallies else None
        calculator = self._calculator(
            self._tallies.counted,
            TASK if printout.is_task else coverage_of(self._index.hardware, cpus) if cpus else SYSTEM_WIDE,
            frozenset(name for name in TIME_EVENTS if seconds_of(measurement, name) is not None),
            any(row.runtime is not None for row in printout.rows),
            self._tsc_hz or matched.tsc_hz,
            bool(matched.latencies),
        )
        values, warnings = calculator.values(measurement, matched.latencies)
        asked = (self._counts(asked, tallies, measurement, printout) for asked in self._selection.asked)
        counts = itertools.chain(*asked) if self._selection.asked else matched.counts if self._lists_counts else ()
        notes = *measurement.warnings, *self._selection.warnings, *warnings
        return Report(
            measurement.duration, tuple(counts), tuple(values), notes, measurement.time,
            user_time=measurement.user_time, system_time=measurement.system_time, per=printout.per,
            by_cgroup=any(row.cgroup for row in printout.rows),
        )  # fmt: skip

    def _new_calculator(
        self,
        counted: frozenset[CountKey],
        coverage: Coverage,
        clocks: frozenset[str],
        has_times: bool,
        tsc_hz: float | None,
        has_latencies: bool,
    ) -> Calculator:
        filters = sorted({key.filters for key in counted if key.filters})
        knows_tsc = tsc_hz or self._formulas.literal(TSC) or (has_times and any(key.pmu == "msr" for key in counted))
        metrics = []
        for candidate in self._candidates:
            metric, is_counted = self._nearest(self._variants(candidate, coverage, filters))
            is_computable = not metric.problem or (has_latencies and metric.needs.is_computable)
            has_the_rest = clocks.issuperset(metric.needs.clocks) and (knows_tsc or not metric.needs.has_tsc)
            if self._selection.metrics or (is_counted and is_computable and has_the_rest):
                metrics.append(metric)
        return Calculator(self._index, metrics, self._tallies, tsc_hz=tsc_hz, has_times=has_times)

    def _variants(
        self, metric: ChosenMetric, coverage: Coverage, filters: list[tuple[str, ...]]
    ) -> Iterator[ChosenMetric]:
        """Only the text form tells what was counted, so the events that are there decide the formula's branch."""
        coverages = [coverage, SYSTEM_WIDE, SOME_THREADS, TASK]
        coverages += [one._replace(any_thread=False, metrics_register=False) for one in (SYSTEM_WIDE, TASK)]  # guests
        hardware = self._index.hardware
        if hardware.origin == "model":
            coverages.append(SYSTEM_WIDE._replace(smt_on=not hardware.topology.smt))
        for other in self._formulas.distinct(metric.key, coverages):
            same = (one for one in bind(self._index, metric.key, other) if one.name == metric.name)
            variant = next(same, metric)._replace(pmu=metric.pmu, level=metric.level, parent=metric.parent)
            yield variant
            # Without privilege perf adds :u to every event. A formula that sets modes apart cannot be read so.
            if filters and not any(key.filters for keys in self._operands(variant) for key in keys):
                yield from (variant._replace(variant=variant.variant._replace(filters=flags)) for flags in filters)

    def _nearest(self, variants: Iterable[ChosenMetric]) -> tuple[ChosenMetric, bool]:
        """The first whose events were all counted. Failing that, the one that can tell which is really missing."""
        tried, tallies = [], self._tallies
        for variant in variants:
            # Some PMU's count of each event will do here. Whether all are there is told place by place.
            found = [any(map(tallies.has, keys)) for keys in self._operands(variant)]
            if found and all(found):
                return variant, True
            tried.append((sum(found), variant))
        return max(tried, key=lambda pair: pair[0])[1], False

    def _operands(self, metric: ChosenMetric) -> list[tuple[CountKey, ...]]:
        needed = (spec for spec in metric.needs.events if spec not in metric.needs.corrections)
        return [self._formulas.count_keys(spec, metric.variant) for spec in needed]

    def _counts(
        self, asked: AskedEvent, tallies: Sequence[tuple[Place, Tally]], measurement: Measurement, printout: Printout
    ) -> Iterator[Count]:
        name, events = asked
        if not events:
            seconds = seconds_of(measurement, name)
            reason = "it is not among the counts" if seconds is None else ""
            yield Count(name, None, None if seconds is None else round(seconds * 1e9), "ns", reason=reason)
            return
        keys = tuple(count_key(event) for event in events if event.cpus != ())
        # perf leaves a group's modifiers out of its members' names.
        printed = () if events[0].group is None else tuple(map(count_key, self._formulas.events_of(events[0].name)))
        for place, tally in tallies:
            found = tally.find(keys)
            if isinstance(found, str) and place.name and all(map(tally.is_elsewhere, keys)):
                continue
            if isinstance(found := tally.find(printed) if printed and isinstance(found, str) else found, str):
                yield Count(name, place.name, None, events[0].unit, 0.0, f"it {found}")
            else:
                readings = [_as_spelt(place.readings[at], events[0]) for at in found]
                yield count_of(name, place.name, _without_task_scaling(printout, readings))


def _as_spelt(reading: Reading, asked: Event) -> Reading:
    """perf may have printed the event under another spelling, which has another scale and unit."""
    return reading._replace(events=(reading.events[0]._replace(scale=asked.scale, unit=asked.unit),))


def _without_task_scaling(printout: Printout, readings: list[Reading]) -> list[Reading]:
    """perf scales each core type's count of a task up to its whole time, so that their sum is too large. Undo that."""
    pmus = [pmu for reading in readings if (pmu := reading.events[0].pmu) and pmu.kind == "core"]
    share = sum(reading.running for reading in readings)
    if len(pmus) < 2 or printout.is_task is False:
        return readings
    if printout.is_task is None:
        # A task's events are all enabled for its own time, and a CPU's for a time that grows with the number of CPUs.
        times = [reading.enabled for reading in readings if reading.count is not None]
        is_same_time = bool(times) and math.isclose(min(times), max(times), rel_tol=0.05)
        has_even_sizes = len({len(pmu.cpus or ()) for pmu in pmus}) == 1
        has_even_shares = len({round(reading.running, 1) for reading in readings}) == 1
        if not is_same_time or share > 1.001 or (has_even_sizes and has_even_shares):
            return readings
    share = min(share, 1.0)
    return [
        reading._replace(count=reading.count * reading.running / share, running=share, enabled=reading.running)
        if reading.count is not None and share
        else reading._replace(enabled=0.0)
        for reading in readings
    ]
