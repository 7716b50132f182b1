"""Arranges a spec's events into groups that the kernel will accept."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pmuscan.abi.pmunames import folded
from pmuscan.hardware.drivers import driver_named_by
from pmuscan.spec.event import SLOTS, Event, is_slots, is_topdown_metric, warned
from pmuscan.sysfs.pmu import Pmu


class Group(NamedTuple):
    """Events that the kernel schedules together, the leader first."""

    events: tuple[Event, ...]

    @property
    def pmu(self) -> Pmu | None:
        """The PMU whose counters it needs."""
        return next(filter(_needs_own_group, self.events), self.events[0]).pmu


def groups_of(events: Sequence[Event]) -> list[Group]:
    """The groups of one encoded spec. An event outside any group is a group of one."""
    members: dict[int, list[Event]] = {}
    for position, event in enumerate(events):
        members.setdefault(-1 - position if event.group is None else event.group, []).append(event)
    return [Group(tuple(group)) for group in members.values()]


def split_group(members: Sequence[Sequence[Event]]) -> list[Group]:
    """One group for each PMU, as a group cannot span two. Each member is the events of one name."""
    events = [event for member in members for event in member]
    owners = [event.pmu for event in events if _needs_own_group(event)]
    if not owners or (events[0].pmu and events[0].pmu.is_trace):  # a trace leads events of other PMUs
        return [Group(tuple(events))]
    groups: dict[Pmu | None, list[Event]] = {}
    for event in events:
        groups.setdefault(event.pmu if _needs_own_group(event) else owners[0], []).append(event)
    if any(len(group) < len(members) for group in groups.values()):
        pmus = folded(pmu.name for pmu in groups if pmu)
        message = f"a group cannot span PMUs; it is split over {pmus}, and not every part has every member"
        groups = {pmu: [warned(event, message) for event in group] for pmu, group in groups.items()}
    return [Group(tuple(group)) for group in groups.values()]


def split_by_core_type(group: Group, types: Iterable[tuple[int, ...]]) -> list[Group]:
    """On one PMU over several core types, a group counts only on the CPUs that have all of its members."""
    places: dict[tuple[int, ...], list[int]] = {}
    for cpus in types:
        there = (at for at, event in enumerate(group.events) if event.cpus is None or set(event.cpus) & set(cpus))
        places.setdefault(tuple(there), []).extend(cpus)
    if len(places) < 2:
        return [group]
    names = len({event.column for event in group.events})
    parts = {there: cpus for there, cpus in places.items() if len({group.events[at].column for at in there}) == names}
    warnings = [] if parts else ["no core type has every member of the group, so it is split over the core types"]

    def narrowed(event: Event, cpus: list[int]) -> Event:
        return warned(event._replace(cpus=tuple(sorted(set(cpus).intersection(event.cpus or cpus)))), *warnings)

    parts = parts or {there: cpus for there, cpus in places.items() if there}
    return [Group(tuple(narrowed(group.events[at], cpus) for at in there)) for there, cpus in parts.items()]


def _needs_own_group(event: Event) -> bool:
    return event.pmu is not None and not ((driver := driver_named_by(event.pmu.name)) and driver.joins_groups)


def arrange(items: Sequence[Event | Group]) -> list[Event]:
    """The final order, with group numbers."""
    if any(any(map(is_topdown_metric, i.events)) if isinstance(i, Group) else is_topdown_metric(i) for i in items):
        items = _lead_with_slots(items)
    events: list[Event] = []
    number = 0
    for item in items:
        if isinstance(item, Event):
            events.append(item)
            continue
        events += [event._replace(group=number) for event in item.events]
        number += 1
    return events


def _lead_with_slots(items: Sequence[Event | Group]) -> list[Event | Group]:
    """Topdown events outside any group, and a lone `slots`, join the first group that has one of either."""

    def belongs(item: Event | Group) -> bool:
        return any(map(belongs, item.events)) if isinstance(item, Group) else is_topdown_metric(item) or is_slots(item)

    loose = tuple(item for item in items if isinstance(item, Event) and belongs(item))
    home = next((item for item in items if isinstance(item, Group) and belongs(item)), None) or loose[0]
    arranged: list[Event | Group] = []
    for item in items:
        if isinstance(item, Group):
            arranged.append(Group(_slots_first(item.events + loose if item is home else item.events)))
        elif item is home or not belongs(item):
            arranged.append(Group(_slots_first(loose)) if item is home else item)
    return arranged


def _slots_first(events: tuple[Event, ...]) -> tuple[Event, ...]:
    metric = next(filter(is_topdown_metric, events), None)
    if metric is None:
        return events
    position = next((at for at, event in enumerate(events) if is_slots(event)), None)
    if position is None:
        # A topdown event cannot sample, so the leader takes only its filters.
        attr = metric.attr._replace(config=SLOTS, sample_period=0, sample_freq=0, precise_ip=0)
        leader, members = Event("slots", metric.pmu, metric.cpus, attr, implied=True), events
        leader = leader._replace(support=metric.support, column=metric.column)
    else:
        leader, members = events[position], events[:position] + events[position + 1 :]
    # Only the leader may carry these.
    pinned, exclusive = (any(getattr(event.attr, flag) for event in events) for flag in ("pinned", "exclusive"))
    leader = leader._replace(attr=leader.attr._replace(pinned=pinned, exclusive=exclusive))
    return leader, *(event._replace(attr=event.attr._replace(pinned=False, exclusive=False)) for event in members)
