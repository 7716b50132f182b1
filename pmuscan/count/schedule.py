"""The groups that this kernel will run for a request, and the report of what they measured.

The planner proposes the groups, and the kernel decides.
"""

import time
from collections.abc import Iterator, Mapping, Sequence

from pmuscan.abi.cpulist import format_cpus
from pmuscan.abi.pmunames import folded
from pmuscan.count.meter import Meter
from pmuscan.count.request import Request, selection_of, target_of
from pmuscan.count.targets import Target
from pmuscan.errors import CountError
from pmuscan.live.groups import KernelGroup, placed
from pmuscan.live.refusals import PRIVILEGE_REMEDY, explained, of_event, read_rights
from pmuscan.live.trial import Trial
from pmuscan.metrics.bindings import Metrics
from pmuscan.metrics.values import Calculator, seconds_of
from pmuscan.plan.models import group_label
from pmuscan.plan.planner import make_plan
from pmuscan.plan.plans import Spot
from pmuscan.plan.selection import with_modifiers
from pmuscan.report.readings import Count, Measurement, Reading, count_of
from pmuscan.report.reports import Report
from pmuscan.wording import some_of

_NO_CPU = CountError("none of the CPUs that can count it is online and chosen", "see `pmuscan pmus`")


class Schedule:
    """Raises CountError where counting is of no use."""

    def __init__(self, index: Metrics, request: Request) -> None:
        self._index, self._hardware, self._request = index, index.hardware, request
        self.target = target_of(index.hardware, request)
        self._started = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        selection, self._skipped = selection_of(index, request, self.target)
        self._selection = selection
        self._groups: list[KernelGroup] = []
        self._try_plan(None)
        # Where the kernel shows fewer counters than the model has, a new plan can keep more metrics whole.
        if selection.metrics and (fewer := self._counters_shown()):
            self._try_plan(fewer)
            if self._counters_shown():
                self._try_plan(None)
        if request.exact:
            self._groups = self._trial.into_runs(self._groups)
        self.runs = 1 + max((group.run for group in self._groups), default=0)
        # Where the kernel has each planned event.
        self._homes = {Spot(g.planned, member): (g, at) for g in self._groups for at, member in enumerate(g.members)}
        narrowed = {spot for spot, (group, at) in self._homes.items() if group.is_narrowed(group.events[at])}
        self._rows = [
            (with_modifiers(name, "u") if narrowed.intersection(spots) else name, events, spots)
            for (name, events), spots in zip(selection.asked, self._plan.spots, strict=True)
        ]
        self._refusals = [
            Reading((self._plan.groups[group].events[member],), None, 0.0, reason=error.cause, enabled=0.0)
            for (group, member), error in self._refused.items()
        ]
        self._calculator = Calculator(index, selection.metrics)
        of_events = (f"{name}: {text}" for name, events, _ in self._rows for e in events for text in e.warnings)
        checks = self._refusal_warnings(), self._metric_warnings(), self._split_warnings(), self._scope_warnings()
        self.warnings = tuple(dict.fromkeys([*selection.warnings, *of_events, *(w for own in checks for w in own)]))

    def open(self, target: Target, run: int = 0, *, with_times: bool = False) -> Meter:
        """One run's groups, on the request's target or on what stands for it. Times cost a look at each task."""
        groups = [group for group in self._groups if group.run == run]
        needs_times = with_times or bool(target.outsiders) or any(t != "duration_time" for t in self._selection.times)
        needs_times &= not self._request.cgroups  # the CPUs' times are not theirs
        return Meter(self._hardware, groups, target, self._request.per, self._needs_clocks(groups), needs_times)

    def report(self, measurement: Measurement, *, is_mean: bool = False) -> Report:
        warnings = [*self.warnings, *measurement.warnings]
        counts = list(self._counts(measurement, warnings, is_mean))
        places = [place._replace(readings=[*place.readings, *self._refusals]) for place in measurement.places]
        metrics, doubts = self._calculator.values(measurement._replace(places=places))
        # Beside threads or cgroups, the place with no name holds only what cannot follow them.
        elsewhere = {(row.name, row.pmu) for row in metrics if row.place is not None}
        metrics = [row for row in metrics if row.place is not None or (row.name, row.pmu) not in elsewhere]
        request, hardware = self._request, self._hardware
        return Report(
            measurement.duration, tuple(counts), tuple(metrics), tuple(dict.fromkeys([*warnings, *doubts])),
            measurement.time, user_time=measurement.user_time, system_time=measurement.system_time,
            target=self.target.label, per=request.per, by_cgroup=bool(request.cgroups), started=self._started,
            cpuid=hardware.cpuid, kernel=hardware.kernel_release,
        )  # fmt: skip

    def _try_plan(self, counters: Mapping[str, int] | None) -> None:
        self._plan = plan = make_plan(self._index.encoder, self._selection, counters)
        whole = [placed(self._hardware, group.events, at, self.target.cpus) for at, group in enumerate(plan.groups)]
        whole = [group._replace(mode=self._request.mode, inherits=self._request.inherits) for group in whole]
        self._trial = Trial(self._hardware, whole)
        self._parts: list[list[KernelGroup]] = []  # of each planned group
        self._refused: dict[Spot, CountError] = {}
        for group in whole:
            parts, refused = ([], []) if group.cpus == () else self._trial.fit(group)
            self._parts.append(parts)
            for member in group.members if group.cpus == () else ():
                self._refused[Spot(group.planned, member)] = _NO_CPU
            for alone, refusal in refused:
                self._refused[Spot(group.planned, alone.members[-1])] = explained(self._hardware, alone, refusal)
        self._groups = [part._replace(number=at) for at, part in enumerate(p for own in self._parts for p in own)]

    def _counters_shown(self) -> dict[str, int]:
        """For each PMU on which a group of the planner's had to be split, the general counters of its fullest part."""
        held = {found.pmu: found.watchdog in found.names[: found.general] for found in self._plan.counters}
        shown: dict[str, int] = {}
        for group, parts in zip(self._plan.groups, self._parts, strict=True):
            if group.pmu and not group.asked and len(parts) > 1:
                taken = [sum((group.counters[at] or "").isdecimal() for at in part.members) for part in parts]
                shown[group.pmu.name] = max(*taken, 1, shown.get(group.pmu.name, 0))
        return {pmu.name: shown[pmu.name] + is_held for pmu, is_held in held.items() if pmu.name in shown}

    def _needs_clocks(self, groups: Sequence[KernelGroup]) -> bool:
        """Whether it takes a clock on each CPU to tell multiplexing from a task's time on other CPUs.

        It does not if the groups' CPUs divide the machine and none is multiplexed: their own times then tell.
        """
        by_cpus: dict[tuple[int, ...], list[KernelGroup]] = {}
        for group in groups:
            if group.follows_tasks and group.cpus:
                by_cpus.setdefault(group.cpus, []).append(group)
        if by_cpus and sorted(cpu for cpus in by_cpus for cpu in cpus) != list(self._hardware.online_cpus or ()):
            return True
        return not all(len(same) == 1 or self._trial.run_at_once(same) for same in by_cpus.values())

    def _counts(self, measurement: Measurement, warnings: list[str], is_mean: bool) -> Iterator[Count]:
        places = [(place.name, {(r.group, r.member): r for r in place.readings}) for place in measurement.places]
        for name, events, spots in self._rows:
            if not events:
                if (seconds := seconds_of(measurement, name)) is None:
                    yield Count(name, None, None, "ns", 0.0, "it is not measured for cgroups, as cpu-clock is")
                else:
                    yield Count(name, None, round(seconds * 1e9), "ns")
                continue
            if name in self._skipped or all(spot in self._refused for spot in spots):
                name, cause = self._skipped.get(name) or (name, self._refused[spots[0]].cause)
                for place, _ in places:
                    yield Count(name, place, None, events[0].unit, 0.0, cause, supported=False)
                continue
            homes = [(self._homes[spot], e) for spot, e in zip(spots, events, strict=True) if spot in self._homes]
            sources = [((group.number, at), event) for (group, at), event in homes]
            is_counted = False
            for place, found in places:
                # Two names for one event share a counter, and each keeps its own scale and unit.
                if readings := [found[key]._replace(events=(event,)) for key, event in sources if key in found]:
                    count = count_of(name, place, readings, by_pmu=self._request.by_pmu, is_mean=is_mean)
                    is_counted = True
                    if count.value is not None and any(reading.reason and reading.enabled for reading in readings):
                        warnings.append(f"{name} is too low: on some of its CPUs, PMUs or threads it was not counted")
                    yield count
            if not is_counted and measurement.places and not self._request.cgroups:
                yield Count(name, None, None, events[0].unit, 0.0, "the command was interrupted before its run")

    def _refusal_warnings(self) -> Iterator[str]:
        """A named event must be counted on one PMU at least. Lack of permission is never skipped."""
        for name, events, spots in self._rows:
            errors = [(e, self._refused[spot]) for spot, e in zip(spots, events, strict=True) if spot in self._refused]
            by_kernel = [(event, error) for event, error in errors if error.errno]
            if errors and len(errors) == len(events):
                if not self._may_skip(error := (by_kernel or errors)[0][1]):
                    raise of_event(name, error)
            elif by_kernel:
                pmus = folded(event.pmu.name for event, _ in by_kernel if event.pmu)
                yield f"{name} is left out on {pmus}: {by_kernel[0][1]}"

    def _metric_warnings(self) -> Iterator[str]:
        """One metric at least must have all of its events, unless there are events to count for their own sake."""
        metrics, usable = self._selection.metrics, 0
        lost: dict[str, tuple[CountError, list[str]]] = {}
        for metric in metrics:
            refusals = map(self._refused.get, self._plan.metric_spots[metric.name, metric.pmu])
            error = next((error for error in refusals if error and error.errno), None)
            if error:
                lost.setdefault(str(error), (error, []))[1].append(metric.name)
            usable += not error and not metric.problem
        errors = [of_event(some_of(names), error) for error, names in lost.values()]
        if metrics and not usable and not self._rows and not self._may_skip(*errors):
            raise errors[0] if errors else of_event(metrics[0].name, CountError(metrics[0].problem))
        yield from map(str, errors)

    def _may_skip(self, *errors: CountError) -> bool:
        return self._request.skips_unsupported and all(error.errno not in ("EACCES", "EPERM") for error in errors)

    def _split_warnings(self) -> Iterator[str]:
        for group, parts in zip(self._plan.groups, self._parts, strict=True):
            if group.asked and len(parts) > 1:
                yield (
                    f"the group {group_label(group.events)} does not fit the counters that are free, so it is split "
                    f"in {len(parts)}, and its parts are counted at different times"
                )

    def _scope_warnings(self) -> Iterator[str]:
        cpus = self.target.cpus
        if any(group.user_only for group in self._groups):
            level = read_rights(self._hardware).paranoid
            setting = "perf_event_paranoid" if level is None else f"perf_event_paranoid is {level}, which"
            effect = "forbids counting in the kernel, so only user mode is counted (:u)"
            yield f"{setting} {effect}. Remedy: {PRIVILEGE_REMEDY}"
        if uncore := folded({group.pmu.name for group in self._groups if group.pmu and group.pmu.kind == "uncore"}):
            if cpus is None or self._request.cgroups:
                whom = "task" if cpus is None else "cgroup"
                yield f"{uncore} cannot follow a {whom}, so all that the machine does meanwhile is counted there"
            elif cpus != self._hardware.online_cpus:
                yield f"{uncore} may count for more than the CPUs {format_cpus(cpus)}, such as their socket"
