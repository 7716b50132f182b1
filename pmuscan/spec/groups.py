"""Arranges a spec's events into groups that the kernel will accept."""

from __future__ import annotations

from collections.abc import Sequence

from pmuscan.abi.pmunames import folded
from pmuscan.light import NamedTuple
from pmuscan.spec.event import SLOTS, Event, is_slots, is_topdown_metric, warned
from pmuscan.sysfs.pmu import Pmu

# These count in the kernel's software context, so they can join any PMU's group.
_SOFTWARE_PMUS = ("software", "tracepoint", "breakpoint", "kprobe", "uprobe", "msr")


class Run(NamedTuple):
    """Events that stand together in the result."""

    events: list[Event]
    is_group: bool


def split_group(members: Sequence[Sequence[Event]]) -> list[Run]:
    """One group for each PMU, as a group cannot span two. Each member is the events of one name."""
    events = [event for member in members for event in member]
    owners = [event.pmu for event in events if _needs_own_group(event)]
    if not owners or (events[0].pmu and events[0].pmu.is_trace):  # a trace leads events of other PMUs
        return [Run(events, True)]
    groups: dict[Pmu | None, list[Event]] = {}
    for event in events:
        groups.setdefault(event.pmu if _needs_own_group(event) else owners[0], []).append(event)
    if any(len(group) < len(members) for group in groups.values()):
        pmus = folded(pmu.name for pmu in groups if pmu)
        message = f"a group cannot span PMUs; it is split over {pmus}, and not every part has every member"
        groups = {pmu: [warned(event, message) for event in group] for pmu, group in groups.items()}
    return [Run(group, True) for group in groups.values()]


def _needs_own_group(event: Event) -> bool:
    return event.pmu is not None and event.pmu.name not in _SOFTWARE_PMUS


def arrange(runs: list[Run]) -> list[Event]:
    """The final order, with group numbers."""
    if any(is_topdown_metric(event) for run in runs for event in run.events):
        runs = _lead_with_slots(runs)
    events: list[Event] = []
    number = 0
    for run in runs:
        if not run.is_group:
            events += run.events
            continue
        for position, event in enumerate(run.events):
            if position and (event.attr.pinned or event.attr.exclusive):
                event = warned(event, "only a group's leader can be pinned or exclusive; the kernel will refuse this")
            events.append(event._replace(group=number))
        number += 1
    return events


def _lead_with_slots(runs: list[Run]) -> list[Run]:
    """Topdown events outside any group, and a lone `slots`, join the first group that has one of either."""

    def belongs(event: Event) -> bool:
        return is_topdown_metric(event) or is_slots(event)

    loose = [event for run in runs if not run.is_group for event in run.events if belongs(event)]
    home = next((run for run in runs if run.is_group and any(map(belongs, run.events))), None)
    arranged = []
    for run in runs:
        if run.is_group:
            arranged.append(Run(run.events + loose, True) if run is home else run)
            continue
        arranged.append(Run([event for event in run.events if not belongs(event)], False))
        if home is None and any(map(belongs, run.events)):
            home = Run(loose, True)
            arranged.append(home)
    return [Run(_slots_first(run.events), True) if run.is_group else run for run in arranged]


def _slots_first(events: list[Event]) -> list[Event]:
    metric = next(filter(is_topdown_metric, events), None)
    if metric is None:
        return events
    position = next((at for at, event in enumerate(events) if is_slots(event)), None)
    if position is None:
        # A topdown event cannot sample, so the leader takes only its filters.
        attr = metric.attr._replace(config=SLOTS, sample_period=0, sample_freq=0)
        leader, members = Event("slots", metric.pmu, metric.cpus, attr, implied=True), events
    else:
        leader, members = events[position], events[:position] + events[position + 1 :]
    # Only the leader may carry these.
    pinned, exclusive = (any(getattr(event.attr, flag) for event in events) for flag in ("pinned", "exclusive"))
    leader = leader._replace(attr=leader.attr._replace(pinned=pinned, exclusive=exclusive))
    return [leader, *(event._replace(attr=event.attr._replace(pinned=False, exclusive=False)) for event in members)]
