"""Events and metrics into a plan: which events share a group, and when the kernel will count each group."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence

from pmuscan.abi.pmunames import folded
from pmuscan.errors import CatalogError, PmuscanError
from pmuscan.hardware.drivers import X86_CORES
from pmuscan.metrics.bindings import Metrics
from pmuscan.metrics.choice import ChosenMetric
from pmuscan.plan.assignment import LOOK_BACK, NOTHING, Demand, Packer, assign, members
from pmuscan.plan.counters import PmuCounters
from pmuscan.plan.models import MachineCounters, group_label
from pmuscan.plan.plans import Plan, PlannedGroup, Spot
from pmuscan.plan.selection import Selection, select
from pmuscan.resolve.support import UNSUPPORTED
from pmuscan.spec.encoder import Encoder
from pmuscan.spec.event import AttrKey, Event, attr_key, is_slots, is_topdown_metric, support_of
from pmuscan.spec.groups import arrange, groups_of
from pmuscan.sysfs.pmu import Pmu
from pmuscan.wording import some_of

_CROWDED_OUT = "a pinned event or the NMI watchdog holds a counter that it needs"


class _Pool:
    """The events of one PMU that may share a group, and the sets of them that must."""

    def __init__(self, pmu: Pmu) -> None:
        self.pmu = pmu
        self.events: list[Event] = []
        self.sets: list[int] = []
        self._numbers: dict[AttrKey, int] = {}

    def mask(self, events: Iterable[Event]) -> int:
        mask = 0
        for event in events:
            number = self._numbers.setdefault(attr_key(event), len(self.events))
            if number == len(self.events):
                self.events.append(event)
            elif self.events[number].implied and not event.implied:
                self.events[number] = event
            mask |= 1 << number
        return mask


def plan_for(
    index: Metrics,
    specs: Sequence[str],
    metrics: Sequence[str],
    topdown: int | None,
    counters: int | Mapping[str, int] | None,
    watchdog: bool | None,
) -> Plan:
    if not specs and not metrics and topdown is None:
        raise PmuscanError("there is nothing to plan; name events, metrics or a top-down level")
    return plan_with_warnings(index.encoder, select(index, specs, metrics, topdown), counters, watchdog)


def plan_with_warnings(
    encoder: Encoder, selection: Selection, counters: int | Mapping[str, int] | None, watchdog: bool | None = None
) -> Plan:
    """A plan to be read rather than run: it has every warning that the events and the metrics have."""
    selection = selection._replace(metrics=[_unless_refused(encoder, metric) for metric in selection.metrics])
    if not selection.specs and selection.metrics and all(metric.problem for metric in selection.metrics):
        first = selection.metrics[0]
        raise PmuscanError(f"there is nothing to plan, as {first.name} is unavailable: {first.problem}")
    plan = make_plan(encoder, selection, counters, watchdog)
    of_events = [f"{e.name}: {warning}" for events in selection.specs for e in events for warning in e.warnings]
    of_metrics = [f"{m.name} is left out on {m.pmu}: {m.problem}" for m in selection.metrics if m.problem]
    if selection.metrics and not plan.groups and not selection.times:
        needless = some_of(metric.name for metric in selection.metrics if not metric.problem)
        of_metrics.append(f"there is nothing to count: on this machine, no event is needed for {needless}")
    plan.warnings = tuple(dict.fromkeys([*of_events, *selection.warnings, *of_metrics, *plan.warnings]))
    return plan


def why_lacking(index: Metrics, specs: Sequence[str] = (), metrics: Sequence[str] = ()) -> str | None:
    """Why a name of these specs, or every one of these metrics, would have no value on this machine."""
    from pmuscan.plan.record import only_samples

    try:
        selection = select(index, specs, metrics)
    except CatalogError:
        raise
    except PmuscanError as error:
        return str(error)
    for support in (support_of(events) for _, events in selection.asked if events):
        if support.status == UNSUPPORTED:
            return support.reason
    if any(only_samples(event) for events in selection.specs for event in events):
        return "it is for sampling, which `stat` does not do; it needs a `perf record` line"
    problems = [_unless_refused(index.encoder, metric).problem for metric in selection.metrics]
    return problems[0] if problems and all(problems) else None


def _unless_refused(encoder: Encoder, metric: ChosenMetric) -> ChosenMetric:
    """An x86 core refuses an unsupported event, and with it the group that other metrics share."""
    for event in metric.events:
        if event.support.status == UNSUPPORTED and event.pmu and encoder.evidence.driver(event.pmu).name in X86_CORES:
            return metric._replace(events=(), problem=f"{event.name}: {event.support.reason}")
    return metric


def make_plan(
    encoder: Encoder,
    selection: Selection,
    counters: int | Mapping[str, int] | None = None,
    watchdog: bool | None = None,
) -> Plan:
    """Its warnings are only the planner's own: of each group that will never be counted, or may count wrongly."""
    models = MachineCounters(encoder.index, counters, watchdog)
    planner = _Planner(models)
    written = [group.events for events in selection.specs for group in groups_of(events)]
    kept = [planner.keep(events) for events in written]
    for events, number in zip(written, kept, strict=True):
        if number is None:
            planner.want(events, together=True)
    # Whether each MetricConstraint now keeps a metric's events from being one group. A threshold adds no event.
    apart = {"NO_GROUP_EVENTS": True, "NO_GROUP_EVENTS_SMT": encoder.hardware.topology.smt}
    apart |= dict.fromkeys(("NO_GROUP_EVENTS_NMI", "NO_NMI_WATCHDOG"), models.watchdog)
    for metric in selection.metrics:
        planner.want(metric.events, together=not apart.get(metric.entry.constraint))
    planner.pack()

    found: dict[int, Spot] = {}  # by identity, as a user may put equal events into several groups
    for events, number in zip(written, kept, strict=True):
        found |= zip(map(id, events), planner.spots(events, number), strict=True)
    spots = tuple(tuple(found[id(event)] for event in asked.events) for asked in selection.asked)
    metric_spots = {(metric.name, metric.pmu): planner.spots(metric.events) for metric in selection.metrics}
    readers: dict[int, dict[str, None]] = {}
    for (name, _), own in metric_spots.items():
        for spot in own:
            readers.setdefault(spot.group, {})[name] = None
    planned = tuple(planner.finish(readers))
    warnings = tuple(f"{what} on {folded(pmus)}: {why}" for (what, why), pmus in planner.complaints.items())
    used = tuple(models.of(pmu).describe() for pmu in dict.fromkeys(group.pmu for group in planned) if pmu)
    return Plan(planned, used, warnings, spots, metric_spots, encoder, selection.times)


class _Planner:
    def __init__(self, models: MachineCounters) -> None:
        self._counters = models
        self._groups: list[PlannedGroup] = []
        self._kept: dict[tuple[AttrKey, ...], int] = {}
        self._holders: dict[AttrKey, dict[int, int]] = {}  # the groups that hold an event, and its place in each
        self._pinned: dict[Pmu, list[Event]] = {}
        self._pools: dict[Hashable, _Pool] = {}
        self.complaints: dict[tuple[str, str], list[str]] = defaultdict(list)  # the PMUs of each what and why

    def keep(self, events: tuple[Event, ...]) -> int | None:
        """Takes a group that the user wrote as it is, and gives its number. None for any other events."""
        is_topdown = all(is_slots(event) or is_topdown_metric(event) for event in events)
        if events[0].group is None or (is_topdown and not any(map(self._stands_alone, events))):
            return None
        keys = tuple(map(attr_key, events))
        if keys not in self._kept:
            pmu, reason = self._counters.owner(events), None
            if pmu:
                counters, label = self._counters.of(pmu), f"the group {group_label(events)}"
                is_refused = not counters.driver.takes_groups and sum(event.pmu is pmu for event in events) > 1
                if reason := "its driver takes one event to a group" if is_refused else counters.misfit(events):
                    self.complaints[f"{label} will never be counted", reason].append(pmu.name)
                elif caveat := counters.caveat(events):
                    self.complaints[label, caveat].append(pmu.name)
            self._kept[keys] = self._add(pmu, events, asked=True, fits=not reason)
        return self._kept[keys]

    def want(self, events: Sequence[Event], *, together: bool) -> None:
        by_pool: dict[Hashable, list[Event]] = {}
        for event in events:
            if event.pmu and not self._stands_alone(event):
                key: Hashable = event.pmu, event.cpus, event.attr.inherit
                self._pools.setdefault(key, _Pool(event.pmu))
                by_pool.setdefault(key, []).append(event)
            elif attr_key(event) not in self._holders:
                self._add(event.pmu, _with_leader(event))
        for key, own in by_pool.items():
            parts = [_with_leader(event) for event in own]
            whole = list({attr_key(event): event for part in parts for event in part}.values())
            pool = self._pools[key]
            if together and len(parts) > 1 and self._fits(pool.pmu, whole):
                parts = [[event for part in parts for event in part]]
            pool.sets += [pool.mask(part) for part in parts if not self._is_held(part)]

    def pack(self) -> None:
        solved: dict[Hashable, list[int]] = {}  # sibling PMUs pose the same problem
        for pool in self._pools.values():
            counters = self._counters.of(pool.pmu)
            demands = tuple(counters.demands(pool.events))
            residents = self._residents(pool.pmu)
            problem = demands, tuple(residents), tuple(pool.sets)
            if problem not in solved:
                solved[problem] = Packer(demands, residents).pack(pool.sets)
            for numbers in sorted(list(members(group)) for group in solved[problem]):
                events = (pool.events[number] for number in numbers)
                self._add(pool.pmu, sorted(events, key=lambda one: (not is_slots(one), not is_topdown_metric(one))))

    def spots(self, events: Sequence[Event], group: int | None = None) -> list[Spot]:
        """Where to read some events: in the user's own group, or in as few groups as can be."""
        if group is not None:
            return [Spot(group, member) for member in range(len(events))]
        holders = [self._holders[attr_key(event)] for event in events]
        held: dict[int, list[int]] = {}
        for at, groups in enumerate(holders):
            for number in groups:
                held.setdefault(number, []).append(at)
        found: dict[int, Spot] = {}
        for number in sorted(held, key=lambda number: (-len(held[number]), number)):
            for at in held[number]:
                found.setdefault(at, Spot(number, holders[at][number]))
        return [found[at] for at in range(len(events))]

    def finish(self, readers: dict[int, dict[str, None]]) -> Iterator[PlannedGroup]:
        by_pmu: dict[Pmu, list[int]] = {}
        for number, group in enumerate(self._groups):
            if group.share and group.pmu and self._counters.of(group.pmu).general:
                by_pmu.setdefault(group.pmu, []).append(number)
        timed: dict[int, PlannedGroup] = {}
        for pmu, numbers in by_pmu.items():
            timed |= zip(numbers, _in_turns(self._counters.of(pmu), [self._groups[at] for at in numbers]), strict=True)
        for number, untimed in enumerate(self._groups):
            group = timed.get(number, untimed)
            if group.pmu and untimed.share and not group.share:
                reason = self._counters.of(group.pmu).misfit(group.events) or _CROWDED_OUT
                self.complaints[f"{group_label(group.events)} will never be counted", reason].append(group.pmu.name)
            numbered = tuple(event._replace(group=number if len(group.events) > 1 else None) for event in group.events)
            yield group._replace(events=numbered, metrics=tuple(readers.get(number, ())))

    def _residents(self, pmu: Pmu) -> list[Demand]:
        """Who holds a counter all the time: the NMI watchdog, and the pinned groups."""
        counters = self._counters.of(pmu)
        return [*counters.residents, *counters.demands(self._pinned.get(pmu, ()))]

    def _fits(self, pmu: Pmu, events: Sequence[Event]) -> bool:
        return assign([*self._residents(pmu), *self._counters.of(pmu).demands(events)]) is not None

    def _stands_alone(self, event: Event) -> bool:
        """Whether a place in a group would change its meaning, or gain nothing."""
        attr = event.attr
        if attr.pinned or attr.exclusive or attr.sample_period or attr.sample_freq or attr.precise_ip:
            return True
        counters = self._counters.of(event.pmu) if event.pmu else None
        return not counters or not counters.driver.takes_groups or counters.demands([event]) == [NOTHING]

    def _is_held(self, events: Sequence[Event]) -> bool:
        """Whether one of the user's groups has them all."""
        return bool(set.intersection(*(set(self._holders.get(attr_key(event), ())) for event in events)))

    def _add(self, pmu: Pmu | None, events: Sequence[Event], *, asked: bool = False, fits: bool = True) -> int:
        number = len(self._groups)
        if pmu and events[0].attr.pinned and self._fits(pmu, events):
            self._pinned.setdefault(pmu, []).extend(events)
        self._groups.append(PlannedGroup(pmu, tuple(events), (None,) * len(events), float(fits), 0, (), asked))
        for member, event in enumerate(events if fits else ()):
            self._holders.setdefault(attr_key(event), {}).setdefault(number, member)
        return number


def _in_turns(counters: PmuCounters, groups: Sequence[PlannedGroup]) -> list[PlannedGroup]:
    """One PMU's groups, each with its counters, its share of the time, and the first run that has room for it."""
    demands = [counters.demands(g.events, by_table=not (g.asked and counters.caveat(g.events))) for g in groups]
    leaders = [group.events[0] for group in groups]

    def assigned(numbers: Sequence[int]) -> list[list[int]]:
        """The counters of each of these groups; empty if they do not fit at once."""
        if any(leaders[at].attr.exclusive for at in numbers) and (len(numbers) > 1 or counters.residents):
            return []
        masks = assign([*counters.residents, *(demand for at in numbers for demand in demands[at])])
        rest = iter((masks or ())[len(counters.residents) :])
        return [] if masks is None else [[next(rest) for _ in demands[at]] for at in numbers]

    timed = list(groups)
    # Groups on different CPUs of a core PMU do not compete. Each is judged on its first CPU.
    places = [leader.cpus if counters.pmu.kind == "core" else None for leader in leaders]
    for own in dict.fromkeys(places):
        rivals = [at for at, other in enumerate(places) if not own or not other or own[0] in other]
        ticks = _rotation({at: leaders[at].attr.pinned for at in rivals}, assigned)
        for at in (at for at in rivals if places[at] == own):
            turns = [tick[at] for tick in ticks if at in tick]
            names = tuple(map(counters.name_of, turns[0])) if turns else groups[at].counters
            timed[at] = groups[at]._replace(counters=names, share=len(turns) / len(ticks))
    runs: list[list[int]] = []
    for at, group in enumerate(timed):
        run = next((run for run in range(len(runs))[-LOOK_BACK:] if assigned([*runs[run], at])), len(runs))
        if run == len(runs):
            runs.append([])
        runs[run].append(at)
        timed[at] = group._replace(run=run)
    return timed


def _rotation(
    is_pinned: Mapping[int, bool], assigned: Callable[[Sequence[int]], list[list[int]]]
) -> list[dict[int, list[int]]]:
    """For each tick of one round, the groups that are counted, with their counters.

    Pinned groups are placed first, for good. Of the others the kernel takes one after another until one does not fit,
    and at each tick the queue moves on by one.
    """
    pinned: list[int] = []
    for at in is_pinned:
        if is_pinned[at] and assigned([*pinned, at]):
            pinned.append(at)
    waiting = [at for at in is_pinned if not is_pinned[at] and assigned([*pinned, at])]
    ticks = []
    for tick in range(max(len(waiting), 1)):
        running = list(pinned)
        for at in waiting[tick:] + waiting[:tick]:
            if not assigned([*running, at]):
                break
            running.append(at)
        ticks.append(dict(zip(running, assigned(running), strict=True)))
    return ticks


def _with_leader(event: Event) -> list[Event]:
    """A top-down event counts only behind `slots`."""
    return arrange([event._replace(group=None)]) if is_topdown_metric(event) else [event]
