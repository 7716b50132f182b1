"""From what a meter tallied to the report: a row for each named event and place, and the metrics' values."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from pmuscan.count.meter import Tally, place_names
from pmuscan.count.schedule import Row, Schedule
from pmuscan.report.reports import Count, Measurement, MetricValue, Place, Reading, Report, count_of
from pmuscan.resolve.generic import TIME_EVENTS

if TYPE_CHECKING:
    from pmuscan.machine import Machine


class Reporter:
    def __init__(self, machine: Machine, schedule: Schedule) -> None:
        self._schedule = schedule
        self._refused = [
            Reading((event,), None, 0.0, reason=cause, enabled=0.0) for event, cause in schedule.refused.values()
        ]
        self._cpus: dict[str | None, tuple[int, ...]] = {}
        for cpu, place in place_names(machine.hardware, schedule.cpus or (), schedule.layouts[0].per).items():
            self._cpus[place] = (*self._cpus.get(place, ()), cpu)
        self._calculator = None
        if schedule.metrics:
            from pmuscan.metrics.values import Calculator

            self._calculator = Calculator(machine.metric_index, schedule.metrics)

    def report(self, tally: Tally, time: float | None = None) -> Report:
        warnings = [*self._schedule.warnings, *tally.warnings]
        counts = tuple(count for row in self._schedule.rows for count in self._counts(row, tally, warnings))
        metrics: Sequence[MetricValue] = ()
        if self._calculator:
            places = [
                Place(name, [*readings.values(), *self._refused], self._cpus.get(name))
                for name, readings in tally.readings.items()
            ]
            metrics, doubts = self._calculator.values(Measurement(places, *tally.seconds, time))
            warnings += doubts
        return Report(tally.seconds.duration, counts, tuple(metrics), tuple(dict.fromkeys(warnings)), time)

    def with_spread(self, mean: Report, tallies: Sequence[Tally]) -> Report:
        """The report of the mean of these tallies, with how far they stray from it."""
        reports = [self.report(tally) for tally in tallies]
        counts = tuple(_with_spread(count, [r.counts[at] for r in reports]) for at, count in enumerate(mean.counts))
        metrics = tuple(
            metric._replace(spread=_deviation(report.metrics[at].value for report in reports))
            for at, metric in enumerate(mean.metrics)
        )
        spread = _deviation(report.duration for report in reports)
        return mean._replace(counts=counts, metrics=metrics, runs=len(reports), spread=spread)

    def _counts(self, row: Row, tally: Tally, warnings: list[str]) -> Iterator[Count]:
        if not row.sources:
            seconds = dict(zip(TIME_EVENTS, tally.seconds, strict=True))
            yield Count(row.name, None, round(seconds[row.name] * 1e9), "ns")
            return
        is_counted = False
        for place, found in tally.readings.items():
            # Two names for one event share a counter, and each keeps its own scale and unit.
            if readings := [found[spot]._replace(events=(event,)) for spot, event in row.sources if spot in found]:
                count, is_counted = count_of(row.name, place, readings), True
                if count.value is not None and any(reading.reason and reading.enabled for reading in readings):
                    warnings.append(f"{row.name} is too low: on some of its CPUs, PMUs or threads it was not counted")
                yield count
        if not is_counted:
            yield Count(row.name, None, None, row.sources[0][1].unit, 0.0, "the command was interrupted before its run")


def _with_spread(mean: Count, runs: Sequence[Count]) -> Count:
    parts = tuple(_with_spread(part, [run.parts[at] for run in runs]) for at, part in enumerate(mean.parts))
    return mean._replace(spread=_deviation(run.value for run in runs), parts=parts)


def _deviation(values: Iterable[float | None]) -> float | None:
    import statistics

    known = [value for value in values if value is not None]
    return statistics.stdev(known) if len(known) > 1 else None
