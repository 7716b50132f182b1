"""The report that `stat`, `evaluate` and a counter give, with its JSON and its text."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TextIO

from pmuscan.report.readings import Count, MetricValue
from pmuscan.report.text import TextRow, TextTable, count_rows, metric_rows, print_topdown, spread_text
from pmuscan.report.topdown import Tree, bottleneck_of, trees_of
from pmuscan.terminal import BOLD, emit

_COUNT_KEYS = ("name", "place", "value", "unit", "running", "reason", "spread")
_PART_KEYS = ("pmu", "value", "running", "reason", "spread")


class Report(NamedTuple):
    """Use the fields by name; their order may change."""

    duration: float | None  # seconds; None only where perf's output does not tell
    counts: tuple[Count, ...] = ()
    metrics: tuple[MetricValue, ...] = ()
    warnings: tuple[str, ...] = ()
    time: float | None = None  # for an interval, its end in seconds since the start
    runs: int = 1  # with more, the values are means
    spread: float | None = None  # of the duration

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "duration": self.duration,
            "time": self.time,
            "runs": self.runs,
            "spread": self.spread,
            "counts": [
                _row(count, _COUNT_KEYS) | {"parts": [_row(part, _PART_KEYS) for part in count.parts]}
                for count in self.counts
            ],
            "metrics": [_row(metric, metric._fields) for metric in self.metrics],
            "bottlenecks": [_bottleneck_row(tree) for tree in trees_of(self.metrics)],
            "warnings": list(self.warnings),
        }


def _row(row: Count | MetricValue, keys: Iterable[str]) -> dict[str, Any]:
    return {key: getattr(row, key) for key in keys} | {"reason": row.reason or None}


def _bottleneck_row(tree: Tree) -> dict[str, Any]:
    path, text = bottleneck_of(tree)
    return {"pmu": tree.pmu, "place": tree.place, "path": [step.metric.name for step in path], "text": text}


def with_spread(mean: Report, runs: Sequence[Report]) -> Report:
    """The report of a mean, with how far the runs stray from it."""
    counts = tuple(_with_spread(count, [run.counts[at] for run in runs]) for at, count in enumerate(mean.counts))
    metrics = tuple(
        metric._replace(spread=_deviation(run.metrics[at].value for run in runs))
        for at, metric in enumerate(mean.metrics)
    )
    return mean._replace(counts=counts, metrics=metrics, runs=len(runs), spread=_deviation(r.duration for r in runs))


def _with_spread(mean: Count, runs: Sequence[Count]) -> Count:
    parts = tuple(_with_spread(part, [run.parts[at] for run in runs]) for at, part in enumerate(mean.parts))
    return mean._replace(spread=_deviation(run.value for run in runs), parts=parts)


def _deviation(values: Iterable[float | None]) -> float | None:
    import statistics

    known = [value for value in values if value is not None]
    return statistics.stdev(known) if len(known) > 1 else None


class TextReports:
    def __init__(self, stream: TextIO, *, as_tree: bool) -> None:
        self._stream, self._as_tree = stream, as_tree
        self._counts, self._metrics = TextTable(stream, "event"), TextTable(stream, "metric")

    def print(self, report: Report) -> None:
        time = "" if report.time is None else f"{report.time:.3f}"
        # Intervals of one table run on beneath one header; anything else is set apart.
        runs_on = bool(time) and not self._as_tree and not (report.counts and report.metrics)
        if report.counts:
            self._print_table(self._counts, list(count_rows(report.counts, time)), runs_on)
        if metrics := [metric for metric in report.metrics if not self._as_tree or metric.level is None]:
            self._print_table(self._metrics, list(metric_rows(metrics, time)), runs_on)
        if not time and report.duration is not None:
            runs = f" {spread_text(report.spread, report.duration)}, the mean of {report.runs} runs"
            emit(stream=self._stream)
            emit(f"{report.duration:,.6f} seconds", runs if report.runs > 1 else "", stream=self._stream)
        if self._as_tree:  # last, so that the report ends with the bottleneck
            emit(stream=self._stream)
            if time:
                emit((BOLD, f"the interval that ended at {time} s"), stream=self._stream)
            print_topdown(report.metrics, self._stream)

    def _print_table(self, table: TextTable, rows: Sequence[TextRow], runs_on: bool) -> None:
        if not runs_on:
            emit(stream=self._stream)
        table.print(rows, with_header=not runs_on)
