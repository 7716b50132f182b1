"""From a request to the groups that this kernel will run. The planner proposes, and the kernel decides."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from pmuscan.abi.cpulist import format_cpus
from pmuscan.abi.pmunames import folded
from pmuscan.count.meter import Layout, Tally, needs_clocks, place_names
from pmuscan.count.request import CountRequest, subject_of
from pmuscan.errors import CountError
from pmuscan.live.groups import KernelGroup, Spot, placed
from pmuscan.live.refusals import of_event
from pmuscan.live.trial import Fitting, Trial
from pmuscan.plan.models import group_label
from pmuscan.plan.planner import make_plan
from pmuscan.plan.plans import Plan
from pmuscan.plan.selection import Selection, with_modifiers
from pmuscan.report.reports import Count, Measurement, MetricValue, Place, Reading, Report, count_of
from pmuscan.resolve.generic import TIME_EVENTS
from pmuscan.spec.event import Event
from pmuscan.sysfs.hardware import Hardware

if TYPE_CHECKING:
    from pmuscan.machine import Machine
    from pmuscan.metrics.choice import ChosenMetric


class Row(NamedTuple):
    """A named event, and where it is read on each PMU. A time such as duration_time is read nowhere."""

    name: str
    sources: Sequence[tuple[Spot, Event]]


class Schedule(NamedTuple):
    layouts: Sequence[Layout]  # one for each run of the command
    rows: Sequence[Row]
    metrics: Sequence[ChosenMetric]
    refused: Mapping[Spot, tuple[Event, str]]  # with the cause
    cpus: tuple[int, ...] | None
    warnings: tuple[str, ...]


class _Tried(NamedTuple):
    plan: Plan
    trial: Trial
    fittings: list[Fitting]  # of each planned group


def schedule_for(machine: Machine, request: CountRequest, cpus: tuple[int, ...] | None, *, exact: bool) -> Schedule:
    """`cpus` is None for tasks. With `exact`, no run multiplexes. Raises CountError where counting is of no use."""
    hardware = machine.hardware

    def refusal(event: Event) -> CountError | None:
        return next(iter(Trial(hardware, ()).fit(placed(hardware, [event], 0, cpus)).refused.values()), None)

    selection = subject_of(machine, request, cpus, refusal)
    plan, trial, fittings = tried = _best_tried(machine, selection, cpus)
    groups = [part._replace(number=at) for at, part in enumerate(p for fitting in fittings for p in fitting.parts)]
    refused = {spot: error for fitting in fittings for spot, error in fitting.refused.items()}
    rows = _rows(selection, plan, groups)
    warnings = [
        *selection.warnings,
        *(f"{row.name}: {warning}" for row in rows for _, event in row.sources for warning in event.warnings),
        *_refusal_warnings(rows, refused),
        *_metric_warnings(selection.metrics, plan, refused, has_rows=bool(rows)),
        *_split_warnings(tried),
        *_scope_warnings(hardware, groups, cpus),
    ]
    if exact:
        groups = trial.into_runs(groups)
    times = {row.name for row in rows if not row.sources}.union(*(metric.clocks for metric in selection.metrics))
    layouts = []
    for run in range(1 + max((group.run for group in groups), default=0)):
        own = [group for group in groups if group.run == run]
        layouts.append(Layout(own, needs_clocks(hardware, own, trial), request.per, bool(times - {"duration_time"})))
    causes = {(at, member): (plan.groups[at].events[member], error.cause) for (at, member), error in refused.items()}
    return Schedule(layouts, rows, selection.metrics, causes, cpus, tuple(dict.fromkeys(warnings)))


def _best_tried(machine: Machine, selection: Selection, cpus: tuple[int, ...] | None) -> _Tried:
    """Where the kernel shows fewer counters than the model has, a new plan can keep more metrics whole."""
    first = _try(machine, selection, cpus, None)
    if not selection.metrics or not (fewer := _counters_shown(first)):
        return first
    second = _try(machine, selection, cpus, fewer)
    return first if _counters_shown(second) else second


def _try(
    machine: Machine, selection: Selection, cpus: tuple[int, ...] | None, counters: Mapping[str, int] | None
) -> _Tried:
    plan = make_plan(machine.encoder, selection, counters)
    groups = [placed(machine.hardware, group.events, number, cpus) for number, group in enumerate(plan.groups)]
    trial = Trial(machine.hardware, groups)
    return _Tried(plan, trial, [trial.fit(group) for group in groups])


def _counters_shown(tried: _Tried) -> dict[str, int]:
    """For each PMU on which a group of the planner's had to be split, the general counters of its fullest part."""
    held = {found.pmu: found.watchdog in found.names[: found.general] for found in tried.plan.counters}
    shown: dict[str, int] = {}
    for group, fitting in zip(tried.plan.groups, tried.fittings, strict=True):
        if group.pmu and not group.asked and len(fitting.parts) > 1:
            taken = [sum((group.counters[at] or "").isdecimal() for _, at in part.spots) for part in fitting.parts]
            shown[group.pmu.name] = max(*taken, 1, shown.get(group.pmu.name, 0))
    return {pmu.name: shown[pmu.name] + is_held for pmu, is_held in held.items() if pmu.name in shown}


def _rows(selection: Selection, plan: Plan, groups: Sequence[KernelGroup]) -> list[Row]:
    narrowed = {spot for g in groups for spot, event in zip(g.spots, g.events, strict=True) if g.is_narrowed(event)}
    rows = []
    for (name, events), spots in zip(selection.asked, plan.spots, strict=True):
        sources = list(zip(spots, events, strict=True))
        is_narrowed = any(spot in narrowed for spot, _ in sources)
        rows.append(Row(with_modifiers(name, "u") if is_narrowed else name, sources))
    return rows


def _refusal_warnings(rows: Sequence[Row], refused: Mapping[Spot, CountError]) -> Iterator[str]:
    """A named event must be counted on one PMU at least."""
    for name, sources in rows:
        errors = [(event, refused[spot]) for spot, event in sources if spot in refused]
        by_kernel = [(event, error) for event, error in errors if error.errno]
        if errors and len(errors) == len(sources):
            raise of_event(name, (by_kernel or errors)[0][1])
        if by_kernel:
            pmus = folded(event.pmu.name for event, _ in by_kernel if event.pmu)
            yield f"{name} is left out on {pmus}: {by_kernel[0][1]}"


def _metric_warnings(
    metrics: Sequence[ChosenMetric], plan: Plan, refused: Mapping[Spot, CountError], *, has_rows: bool
) -> Iterator[str]:
    """One metric at least must have all of its events, unless there are events to count for their own sake."""
    lost: dict[str, tuple[CountError, list[str]]] = {}
    usable = 0
    for metric in metrics:
        errors = [refused[spot] for spot in plan.spots_of(metric.name, metric.pmu).values() if spot in refused]
        error = next((error for error in errors if error.errno), None)
        if error:
            lost.setdefault(str(error), (error, []))[1].append(metric.name)
        usable += not error and not metric.problem
    errors = [of_event(", ".join(list(dict.fromkeys(names))[:5]), error) for error, names in lost.values()]
    if metrics and not usable and not has_rows:
        raise errors[0] if errors else of_event(metrics[0].name, CountError(metrics[0].problem))
    yield from map(str, errors)


def _split_warnings(tried: _Tried) -> Iterator[str]:
    for group, fitting in zip(tried.plan.groups, tried.fittings, strict=True):
        if group.asked and len(fitting.parts) > 1:
            yield (
                f"the group {group_label(group.events)} does not fit the counters that are free, so it is split in "
                f"{len(fitting.parts)}, and its parts are counted at different times"
            )


def _scope_warnings(hardware: Hardware, groups: Sequence[KernelGroup], cpus: Sequence[int] | None) -> Iterator[str]:
    if any(group.user_only for group in groups):
        from pmuscan.live.refusals import PRIVILEGE_REMEDY, read_conditions

        level = read_conditions(hardware).paranoid
        setting = "perf_event_paranoid" if level is None else f"perf_event_paranoid is {level}, which"
        yield f"{setting} forbids counting in the kernel, so only user mode is counted (:u). Remedy: {PRIVILEGE_REMEDY}"
    if uncore := [group.pmu.name for group in groups if group.pmu and group.pmu.kind == "uncore"]:
        if cpus is None:
            yield f"{folded(set(uncore))} cannot follow a task, so all that the machine does meanwhile is counted there"
        elif tuple(cpus) != hardware.online_cpus:
            yield f"{folded(set(uncore))} may count for more than the CPUs {format_cpus(cpus)}, such as their socket"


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
