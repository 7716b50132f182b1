"""The report that `stat`, `evaluate` and a counter give, with its JSON and its text."""

from __future__ import annotations

import collections
import io
import math
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TextIO, TypeVar

from pmuscan.errors import PmuscanError
from pmuscan.report import text
from pmuscan.report.readings import Count, MetricValue
from pmuscan.report.topdown import Branch, Tree, bottleneck_of, meaning_of, trees_of
from pmuscan.terminal import BOLD, DIM, emit, emit_wrapped, terminal_width
from pmuscan.wording import did_you_mean, near_names, some_of

FORMAT_VERSION = 1  # a report with no version has some of the keys of version 1

_PART_KEYS = ("pmu", "value", "running", "reason", "spread", "values", "runtime", "cpus")
_COUNT_KEYS = ("name", "place", "unit", *_PART_KEYS[1:], "supported")
# What each key of the JSON holds, by itself or in a list.
_KINDS: dict[str, Any] = {
    key: kinds
    for keys, kinds in {
        "name unit warnings command": str,
        "place pmu reason parent target per started cpuid kernel": str | None,
        "value values spread runtime cpus level time duration durations user_time system_time": float | int | None,
        "running": float | int,
        "runs": int,
        "over_threshold supported by_cgroup plausible": bool | None,
        "counts metrics parts": dict,
    }.items()
    for key in keys.split()
}
_LISTS = ("counts", "metrics", "parts", "warnings", "command", "values", "durations")

Row = TypeVar("Row", Count, MetricValue)


class Report(NamedTuple):
    """Use the fields by name; their order may change."""

    duration: float | None  # seconds; None only where perf's output does not tell
    counts: tuple[Count, ...] = ()
    metrics: tuple[MetricValue, ...] = ()
    warnings: tuple[str, ...] = ()
    time: float | None = None  # for an interval, its end in seconds since the start
    runs: int = 1  # with more, the values are means
    spread: float | None = None  # of the duration
    durations: tuple[float | None, ...] = ()  # over repeated runs: that of each
    user_time: float | None = None  # seconds, where they were measured
    system_time: float | None = None
    command: tuple[str, ...] | None = None
    target: str | None = None  # who was counted, if not the command or the calling thread
    per: str | None = None  # the kind of its places
    by_cgroup: bool = False  # each place then ends with a cgroup's path
    started: str | None = None  # in UTC, as ISO 8601 writes it
    cpuid: str | None = None
    kernel: str | None = None  # its release

    def __str__(self) -> str:
        """The text that `stat` prints, with the warnings below it."""
        stream = io.StringIO()
        TextReports(stream).print(self)
        for warning in self.warnings:
            emit_wrapped(warning, 2, "warning: ", stream=stream)
        return stream.getvalue().strip("\n")

    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        """What IPython and notebooks show."""
        printer.text(str(self))

    def value(self, name: str, place: str | None = None, *, pmu: str | None = None) -> float | None:
        """That of a count or a metric. `pmu` chooses among core types. Raises PmuscanError if there is no such row."""
        rows: list[Count | MetricValue] = [*self.counts, *self.metrics]
        rows += (part for count in self.counts for part in count.parts if pmu)
        # Without privilege, a name gains a u.
        spellings = (name.lower(), f"{name.lower()}:u", f"{name.lower()}u")
        named = next(filter(None, ([row for row in rows if row.name.lower() == one] for one in spellings)), None)
        if named is None:
            hint = did_you_mean(near_names(name, (row.name for row in rows)))
            raise PmuscanError(f"the report has no row '{name}'{hint}")
        if not (found := [row for row in named if row.place == place and pmu in (None, row.pmu)]):
            places = some_of(f"{row.place} on {row.pmu}" if pmu else str(row.place) for row in named)
            raise PmuscanError(f"the report has no row of {name} at the place {place}; it has {places}")
        if len(known := {row.pmu: row.value for row in found if row.value is not None}) > 1:
            raise PmuscanError(f"{name} has a value on each of {some_of(map(str, known))}; choose one with pmu=")
        return next((row.value for row in found if row.value is not None), None)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "version": FORMAT_VERSION,
            **{key: list(value) if isinstance(value, tuple) else value for key, value in self._asdict().items()},
            "counts": [
                _entries(count, _COUNT_KEYS, parts=[_entries(part, _PART_KEYS) for part in count.parts])
                for count in self.counts
            ],
            "metrics": [_entries(metric, metric._fields) for metric in self.metrics],
            "bottlenecks": [_bottleneck_row(tree) for tree in trees_of(self.metrics)],
        }

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Report:
        """The reverse of to_dict(), for the JSON of any release so far. Raises PmuscanError."""
        fields = _checked(document, cls._fields, ("duration", "counts", "metrics"), "a report")
        if (version := document.get("version", FORMAT_VERSION)) != FORMAT_VERSION:
            raise PmuscanError(f"the report's format is version {version}, and this release reads {FORMAT_VERSION}")
        needed = ("name", "pmu", "place", "value")
        metrics = (MetricValue(**_checked(row, MetricValue._fields, needed, "a metric")) for row in fields["metrics"])
        return cls(**fields)._replace(counts=tuple(map(_count_from, fields["counts"])), metrics=tuple(metrics))


def _count_from(row: object) -> Count:
    count = Count(**_checked(row, Count._fields, ("name", "place", "value"), "a count"))
    parts = (_checked(part, _PART_KEYS, ("pmu", "value"), "a part") for part in count.parts)
    return count._replace(parts=tuple(Count(count.name, count.place, unit=count.unit, **part) for part in parts))


def _entries(row: Count | MetricValue, keys: Iterable[str], **more: object) -> dict[str, Any]:
    return dict({key: getattr(row, key) for key in keys}, reason=row.reason or None, values=list(row.values), **more)


def _checked(row: object, keys: Iterable[str], needed: Iterable[str], what: str) -> dict[str, Any]:
    """A row of the JSON as fields. Keys that a later release may add are passed over."""
    if not isinstance(row, Mapping):
        raise PmuscanError(f"expected {what}, not {repr(row)[:60]}")
    if missing := [key for key in needed if key not in row]:
        raise PmuscanError(f"expected {what}, which has the key '{missing[0]}'")
    fields = {key: row[key] for key in keys if key in row}
    for key in ("reason", "command"):
        if fields.get(key, "") is None:
            del fields[key]
    for key, value in fields.items():
        items = value if isinstance(value, list) else [value]
        is_finite = all(math.isfinite(item) for item in items if isinstance(item, float))
        is_right = is_finite and all(isinstance(item, _KINDS[key]) for item in items)
        if not is_right or isinstance(value, list) != (key in _LISTS):
            raise PmuscanError(f"the '{key}' of {what} cannot be {repr(value)[:60]}")
    return {key: tuple(value) if key in _LISTS else value for key, value in fields.items()}


def _bottleneck_row(tree: Tree) -> dict[str, Any]:
    path, words = bottleneck_of(tree)
    return {"pmu": tree.pmu, "place": tree.place, "path": [step.metric.name for step in path], "text": words}


def mean_of(runs: Sequence[Report], mean: Report | None = None) -> Report:
    """Repeated runs as one report, with each run's values. `mean` is the report of their mean readings, if known."""
    durations = tuple(run.duration for run in runs)
    first = mean or runs[0]._replace(duration=_mean(durations), time=None, user_time=None, system_time=None)
    counts = _over_runs(first.counts, [run.counts for run in runs], is_known=mean is not None)
    metrics = _over_runs(first.metrics, [run.metrics for run in runs], is_known=mean is not None)
    warnings = tuple(dict.fromkeys(warning for run in (first, *runs) for warning in run.warnings))
    return first._replace(
        counts=counts, metrics=metrics, warnings=warnings, runs=len(runs), durations=durations,
        spread=_deviation(durations),
    )  # fmt: skip


def _over_runs(rows: Sequence[Row], runs: Sequence[Sequence[Row]], *, is_known: bool) -> tuple[Row, ...]:
    result, keyed = [], [keyed_rows(run) for run in runs]
    for key, row in keyed_rows(rows).items():
        same = [run.get(key) for run in keyed]
        values = tuple(one.value if one else None for one in same)
        row = row._replace(values=values, spread=_deviation(values), value=row.value if is_known else _mean(values))
        if isinstance(row, Count):
            parts = [one.parts if one else () for one in same]
            row = row._replace(parts=_over_runs(row.parts, parts, is_known=is_known))
        result.append(row)
    return tuple(result)


def keyed_rows(rows: Iterable[Row]) -> dict[tuple[str, str | None, str | None, int], Row]:
    """By name, PMU and place, and by how often those have come before."""
    seen: collections.Counter[object] = collections.Counter()
    keyed: dict[tuple[str, str | None, str | None, int], Row] = {}
    for row in rows:
        keyed[row.name, row.pmu, row.place, seen[row.name, row.pmu, row.place]] = row
        seen[row.name, row.pmu, row.place] += 1
    return keyed


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if known else None


def _deviation(values: Iterable[float | None]) -> float | None:
    import statistics

    known = [value for value in values if value is not None]
    return statistics.stdev(known) if len(known) > 1 else None


class TextReports:
    """Prints the reports of a run as they come. What one has said of the run, later ones do not repeat."""

    def __init__(self, stream: TextIO, advice: Callable[[Branch], tuple[str, str]] | None = None) -> None:
        """For a bottleneck, `advice` gives what to do next and the command for it."""
        self._stream, self._advice, self._table = stream, advice, text.TextTable(stream)
        self._said: set[object] = set()
        self.draws_trees = self.groups_digits = True
        self.is_side_by_side = True  # the values of an interval, for as long as they fit a line

    def print(self, report: Report) -> None:
        time, comma = "" if report.time is None else f"{report.time:.3f}", "," * self.groups_digits
        if (heading := _heading(report)) and self._is_new(heading):
            emit(stream=self._stream)
            emit((BOLD, heading), stream=self._stream)
        has_trees = self.draws_trees and any(metric.level for metric in report.metrics)
        if time and self.is_side_by_side and not has_trees and (report.counts or report.metrics):
            titles, rows, notes = text.interval_rows(report.counts, report.metrics, time, comma)
            widths = self._table.widths(titles, rows).values()
            if sum(widths) + 2 * (len(widths) - 1) <= terminal_width(self._stream):
                self._table.print(titles, rows)
                for note in filter(self._is_new, notes):
                    emit_wrapped(f"({note})", 2, style=DIM, stream=self._stream)
                return
            self.is_side_by_side = False
        if has_trees or not time:  # or else the intervals run on beneath one header
            self._table = text.TextTable(self._stream)
        idle = text.idle_core_types(report.counts, report.metrics)
        counts = [_without_parts(count, idle) for count in report.counts] if idle else report.counts
        metrics = [metric for metric in report.metrics if metric.pmu not in idle]
        if rows := list(text.value_rows(counts, [m for m in metrics if not (has_trees and m.level)], time, comma)):
            self._table.print(text.TITLES, rows)
        for tree in trees_of(metrics) if has_trees else ():
            bottleneck = bottleneck_of(tree)
            text.print_tree(tree, bottleneck.text, time, self._stream)
            self._advise(bottleneck.path)
        remarks = [f"Nothing on {pmu}: {why}" for pmu, why in idle.items() if not time or self._is_new(why)]
        if not time and report.duration is not None:
            remarks.append(_times(report, report.duration))
        for remark in remarks:
            emit(stream=self._stream)
            emit_wrapped(remark, stream=self._stream)

    def _advise(self, path: Sequence[Branch]) -> None:
        if path and (meaning := meaning_of(path[0].metric)) and self._is_new(meaning):
            emit_wrapped(meaning, 2, stream=self._stream)
        is_first = path and self._is_new((path[-1].metric.name, path[-1].metric.pmu))  # advice takes long to work out
        if is_first and self._advice and self._is_new(advice := self._advice(path[-1])):
            emit((BOLD, "Next, "), f"{advice[0]}:", stream=self._stream)
            emit("  ", advice[1], stream=self._stream)  # unwrapped, so that it can be pasted

    def _is_new(self, remark: object) -> bool:
        is_new = remark not in self._said
        self._said.add(remark)
        return is_new


def _heading(report: Report) -> str:
    who = f" on {report.target}" if report.target else ""
    runs = f", as the mean of {report.runs} runs" if report.runs > 1 else ""
    command = f"{' during' if who else ' for'}: {shlex.join(report.command)}" if report.command else ""
    return f"Counted{who}{runs}{',' if runs and command else ''}{command}" if who or runs or command else ""


def _without_parts(count: Count, idle: Mapping[str | None, str]) -> Count:
    """The only part that is left would repeat the whole."""
    parts = tuple(part for part in count.parts if part.pmu not in idle)
    return count._replace(parts=parts if len(parts) > 1 or parts == count.parts else ())


def _times(report: Report, duration: float) -> str:
    parts = [f"{duration:,.6f} s elapsed {text.spread_text(report.spread, duration)}".rstrip()]
    busy = None
    if report.user_time is not None and report.system_time is not None:
        parts += [f"{report.user_time:,.3f} s user", f"{report.system_time:,.3f} s system"]
        busy = report.user_time + report.system_time
    # The task's own clock is the finer, where it was counted.
    clocks = (row for row in report.counts if row.name.partition(":")[0] == "task-clock" and row.unit == "msec")
    busy = next((row.value / 1000 for row in clocks if row.value is not None and row.place is None), busy)
    return ", ".join(parts + ([f"{busy / duration:,.2f} CPUs utilised"] if busy is not None and duration else []))
