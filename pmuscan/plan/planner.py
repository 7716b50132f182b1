"""Events and metrics into a plan."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pmuscan.abi.pmunames import folded
from pmuscan.errors import PmuscanError
from pmuscan.metrics.bindings import Metrics
from pmuscan.plan.assignment import Demand, seat
from pmuscan.plan.counters import Conditions
from pmuscan.plan.models import Banks, group_label
from pmuscan.plan.packing import Packer, members
from pmuscan.plan.perfline import perf_arguments
from pmuscan.plan.plans import Plan, PlannedGroup, Spot
from pmuscan.plan.selection import Selection, select
from pmuscan.plan.turns import Turn, turns_of
from pmuscan.spec.encoder import Encoder
from pmuscan.spec.event import AttrKey, Event, attr_key, is_slots, is_topdown_metric
from pmuscan.spec.groups import arrange, groups_of
from pmuscan.sysfs.pmu import Pmu

_CROWDED_OUT = "a pinned event or the NMI watchdog holds a counter that it needs"


class _Draft(NamedTuple):
    events: tuple[Event, ...]
    pmu: Pmu | None
    asked: bool = False
    runs: bool = True  # False for a user's group that does not fit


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
    if not selection.specs and selection.metrics and all(metric.problem for metric in selection.metrics):
        first = selection.metrics[0]
        raise PmuscanError(f"there is nothing to plan, as {first.name} is unavailable: {first.problem}")
    plan = make_plan(encoder, selection, counters, watchdog)
    of_events = [f"{e.name}: {warning}" for events in selection.specs for e in events for warning in e.warnings]
    of_metrics = [f"{m.name} is left out on {m.pmu}: {m.problem}" for m in selection.metrics if m.problem]
    plan.warnings = tuple(dict.fromkeys([*of_events, *selection.warnings, *of_metrics, *plan.warnings]))
    return plan


def make_plan(
    encoder: Encoder,
    selection: Selection,
    counters: int | Mapping[str, int] | None = None,
    watchdog: bool | None = None,
) -> Plan:
    """Its warnings are only the planner's own: of each group that will never be counted."""
    banks = Banks(encoder.index, counters, watchdog)
    planner = _Planner(banks)
    written = [group.events for events in selection.specs for group in groups_of(events)]
    kept = [planner.keep(events) for events in written]
    for events, number in zip(written, kept, strict=True):
        if number is None:
            planner.want(events, together=True)
    for metric in selection.metrics:
        planner.want(metric.events, together=may_group(metric.constraint, banks.conditions))
    planner.pack()

    found: dict[int, Spot] = {}  # by identity, as a user may put equal events into several groups
    for events, number in zip(written, kept, strict=True):
        found |= zip(map(id, events), planner.spots(events, number), strict=True)
    spots = tuple(tuple(found[id(event)] for event in asked.events) for asked in selection.asked)
    metric_spots = {
        (metric.name, metric.pmu): dict(zip(map(attr_key, metric.events), planner.spots(metric.events), strict=True))
        for metric in selection.metrics
    }
    readers: dict[int, dict[str, None]] = {}
    for (name, _), places in metric_spots.items():
        for spot in places.values():
            readers.setdefault(spot.group, {})[name] = None
    planned = tuple(planner.finish(readers))
    used = tuple(banks.of(pmu).describe() for pmu in dict.fromkeys(group.pmu for group in planned) if pmu)
    spell = functools.partial(perf_arguments, encoder, selection.times)
    return Plan(planned, used, planner.warnings, spots, metric_spots, spell)


def may_group(constraint: str, conditions: Conditions) -> bool:
    """Whether a MetricConstraint lets the metric's events be one group. A threshold adds no event to a plan."""
    if constraint in ("NO_GROUP_EVENTS_NMI", "NO_NMI_WATCHDOG"):
        return not conditions.watchdog
    if constraint == "NO_GROUP_EVENTS_SMT":
        return not conditions.smt
    return constraint != "NO_GROUP_EVENTS"


class _Planner:
    def __init__(self, banks: Banks) -> None:
        self._banks = banks
        self._drafts: list[_Draft] = []
        self._kept: dict[tuple[AttrKey, ...], int] = {}
        self._holders: dict[AttrKey, dict[int, int]] = {}  # the groups that hold an event, and its place in each
        self._pinned: dict[Pmu, list[Event]] = {}
        self._pools: dict[Hashable, _Pool] = {}
        self._complaints: dict[tuple[str, str], list[str]] = {}  # the PMUs of each, as siblings have the same

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(f"{what} on {folded(pmus)}: {why}" for (what, why), pmus in self._complaints.items())

    def keep(self, events: tuple[Event, ...]) -> int | None:
        """Takes a group that the user wrote as it is, and gives its number. None for any other events."""
        is_topdown = all(is_slots(event) or is_topdown_metric(event) for event in events)
        if events[0].group is None or (is_topdown and not any(map(self._stands_alone, events))):
            return None
        keys = tuple(map(attr_key, events))
        if keys not in self._kept:
            pmu = self._banks.owner(events)
            reason = self._banks.of(pmu).group_misfit(events) if pmu else None
            if pmu and reason:
                self._complain(f"the group {group_label(events)} will never be counted", pmu, reason)
            self._kept[keys] = self._add(_Draft(events, pmu, asked=True, runs=not reason))
        return self._kept[keys]

    def want(self, events: Sequence[Event], *, together: bool) -> None:
        by_pool: dict[Hashable, list[Event]] = {}
        for event in events:
            if event.pmu and not self._stands_alone(event):
                key: Hashable = event.pmu, event.cpus, event.attr.inherit
                self._pools.setdefault(key, _Pool(event.pmu))
                by_pool.setdefault(key, []).append(event)
            elif attr_key(event) not in self._holders:
                self._add(_Draft(tuple(_with_leader(event)), event.pmu))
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
            bank = self._banks.of(pool.pmu)
            demands = tuple(bank.demands(pool.events))
            residents = self._residents(pool.pmu)
            problem = demands, tuple(residents), tuple(pool.sets)
            if problem not in solved:
                solved[problem] = Packer(demands, residents).pack(pool.sets)
            for numbers in sorted(list(members(group)) for group in solved[problem]):
                events = sorted((pool.events[number] for number in numbers), key=_rank_in_group)
                self._add(_Draft(tuple(events), pool.pmu))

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
        turns = self._turns()
        for number, (events, pmu, asked, runs) in enumerate(self._drafts):
            turn = turns.get(number) or Turn((None,) * len(events), float(runs), 0)
            if pmu and runs and not turn.share:
                reason = self._banks.of(pmu).misfit(events) or _CROWDED_OUT
                self._complain(f"{group_label(events)} will never be counted", pmu, reason)
            numbered = tuple(event._replace(group=number if len(events) > 1 else None) for event in events)
            yield PlannedGroup(pmu, numbered, *turn, tuple(readers.get(number, ())), asked)

    def _turns(self) -> dict[int, Turn]:
        """Of each group that needs counters and fits them."""
        by_pmu: dict[Pmu, list[int]] = {}
        for number, draft in enumerate(self._drafts):
            if draft.runs and draft.pmu and self._banks.of(draft.pmu).general:
                by_pmu.setdefault(draft.pmu, []).append(number)
        turns: dict[int, Turn] = {}
        for pmu, numbers in by_pmu.items():
            groups = [self._drafts[number].events for number in numbers]
            turns |= zip(numbers, turns_of(self._banks.of(pmu), groups), strict=True)
        return turns

    def _residents(self, pmu: Pmu) -> list[Demand]:
        """Who holds a counter all the time: the NMI watchdog, and the pinned groups."""
        bank = self._banks.of(pmu)
        return [*bank.residents, *bank.demands(self._pinned.get(pmu, ()))]

    def _fits(self, pmu: Pmu, events: Sequence[Event]) -> bool:
        return seat([*self._residents(pmu), *self._banks.of(pmu).demands(events)]) is not None

    def _stands_alone(self, event: Event) -> bool:
        """Whether a place in a group would change its meaning, or gain nothing."""
        attr = event.attr
        if attr.pinned or attr.exclusive or attr.sample_period or attr.sample_freq or attr.precise_ip:
            return True
        return event.pmu is None or not self._banks.of(event.pmu).packs(event)

    def _is_held(self, events: Sequence[Event]) -> bool:
        """Whether one of the user's groups has them all."""
        return bool(set.intersection(*(set(self._holders.get(attr_key(event), ())) for event in events)))

    def _add(self, draft: _Draft) -> int:
        number = len(self._drafts)
        if draft.pmu and draft.events[0].attr.pinned and self._fits(draft.pmu, draft.events):
            self._pinned.setdefault(draft.pmu, []).extend(draft.events)
        self._drafts.append(draft)
        for member, event in enumerate(draft.events if draft.runs else ()):
            self._holders.setdefault(attr_key(event), {}).setdefault(number, member)
        return number

    def _complain(self, what: str, pmu: Pmu, why: str) -> None:
        self._complaints.setdefault((what, why), []).append(pmu.name)


def _with_leader(event: Event) -> list[Event]:
    """A top-down event counts only behind `slots`."""
    return arrange([event._replace(group=None)]) if is_topdown_metric(event) else [event]


def _rank_in_group(event: Event) -> tuple[bool, bool]:
    return not is_slots(event), not is_topdown_metric(event)
