"""Open counters together with the clocks around them, and what they measured between two moments."""

from __future__ import annotations

import collections
import functools
import operator
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pmuscan.abi.attr import SOFTWARE
from pmuscan.abi.cpulist import format_cpus
from pmuscan.count.opened import Counters
from pmuscan.count.targets import Target
from pmuscan.errors import CountError
from pmuscan.live import syscall
from pmuscan.live.groups import KernelGroup, Sample, Spot, dummy_event
from pmuscan.live.trial import Trial
from pmuscan.report.reports import Reading
from pmuscan.resolve.support import UNSUPPORTED
from pmuscan.spec.event import Event
from pmuscan.sysfs.hardware import Hardware


class Seconds(NamedTuple):
    duration: float = 0.0
    user: float = 0.0
    system: float = 0.0

    def plus(self, other: Seconds) -> Seconds:
        return Seconds(*map(operator.add, self, other))

    def minus(self, other: Seconds) -> Seconds:
        return Seconds(*map(operator.sub, self, other))


class Totals(NamedTuple):
    """Everything that only grows. The difference of two is what happened between them."""

    samples: Sequence[Sample]
    seconds: Seconds
    outages: collections.Counter[int]

    def minus(self, other: Totals) -> Totals:
        pairs = zip(self.samples, other.samples, strict=True)
        samples = [tuple(map(operator.sub, own, others)) for own, others in pairs]
        return Totals(samples, self.seconds.minus(other.seconds), self.outages - other.outages)


class Tally(NamedTuple):
    readings: dict[str | None, dict[Spot, Reading]]  # by place
    seconds: Seconds
    warnings: tuple[str, ...] = ()


class Layout(NamedTuple):
    """What one run opens."""

    groups: Sequence[KernelGroup]
    needs_clocks: bool
    per: str | None
    needs_times: bool  # user and system time


def needs_clocks(hardware: Hardware, groups: Sequence[KernelGroup], trial: Trial) -> bool:
    """Whether it takes a clock on each CPU to tell multiplexing from a task's time on other CPUs.

    It does not if the groups' CPUs divide the machine and none is multiplexed: their own times then tell.
    """
    by_cpus: dict[Cpus, list[KernelGroup]] = {}
    for group in groups:
        if group.follows_tasks and group.cpus:
            by_cpus.setdefault(group.cpus, []).append(group)
    if not by_cpus:
        return False
    if sorted(cpu for cpus in by_cpus for cpu in cpus) != list(hardware.online_cpus or ()):
        return True
    return not all(len(same) == 1 or trial.run_at_once(same) for same in by_cpus.values())


def place_names(hardware: Hardware, cpus: Iterable[int], per: str | None) -> dict[int, str | None]:
    try:
        places = hardware.topology.places(cpus, per) if per else None
    except ValueError as error:
        raise CountError(str(error), "count by CPU, or the whole machine") from None
    return dict.fromkeys(cpus) if places is None else {cpu: name for name, own in places.items() for cpu in own}


class Meter:
    def __init__(self, hardware: Hardware, layout: Layout, target: Target) -> None:
        self._layout, self._target = layout, target
        self._clock = KernelGroup((dummy_event(),), (), None, hardware.online_cpus, True, True)
        cpus = {cpu for group in layout.groups if not group.follows_tasks for cpu in group.cpus or ()}
        self._places = place_names(hardware, cpus.union(target.cpus or ()), layout.per)
        # An offline CPU shows no topology, so it is read now.
        by_die = [group for group in layout.groups if any(event.per_pkg for event in group.events)]
        self._dies = {cpu: hardware.topology.position(cpu, "die") for group in by_die for cpu in group.cpus or ()}
        self._spent, self._started = Seconds(), Seconds()
        self.counters = Counters(hardware, layout.groups, target, [self._clock] if layout.needs_clocks else [])
        self.zero = Totals([copy.latest for copy in self.counters.copies], Seconds(), collections.Counter())

    def start_clock(self) -> None:
        """The caller enables the counters next. It does so itself, as a return from here would be counted."""
        self._started = self._now()
        self.counters.is_on = True

    def stop_clock(self) -> None:
        self._spent = self._spent.plus(self._now().minus(self._started))
        self.counters.is_on = False

    def watch(self) -> None:
        self.counters.watch()
        if self._layout.needs_times and not self._target.starts_at_exec:
            self._target.times()  # a task's times go with it, so the last that were seen must be recent

    def totals(self) -> Totals:
        seconds = self._spent.plus(self._now().minus(self._started)) if self.counters.is_on else self._spent
        return Totals(self.counters.read(), seconds, self.counters.outages.copy())

    def tally(self, totals: Totals, since: Totals) -> Tally:
        span = totals.minus(since)
        parts = [
            [part_of(owner, [span.samples[at] for at in ats], [totals.samples[at] for at in ats]) for owner, ats in own]
            for own in self._owners
        ]
        time_on = self._time_on(parts, span)
        readings: dict[str | None, dict[Spot, Reading]] = {place: {} for place in self._places.values() or [None]}
        for group, own in zip(self._layout.groups, parts, strict=True):
            if group.follows_tasks and group.cpus:
                own = [while_on(part, share_on(group.cpus, time_on[part.owner])) for part in own]
            by_place: dict[str | None, list[Part]] = {None: []} if group.follows_tasks else {}
            for part in own:
                by_place.setdefault(None if group.follows_tasks else self._places[part.owner], []).append(part)
            for place, here in by_place.items():
                reason = self._idle_reason(group, here, span)
                found = readings_of(group, here, reason, self._dies.get)
                readings[place].update(zip(group.spots, found, strict=True))
        return Tally(readings, Seconds(*(max(time, 0.0) for time in span.seconds)), self._warnings(span))

    def _now(self) -> Seconds:
        times = self._target.times() if self._layout.needs_times else ()
        return Seconds(syscall.kernel.now(), *times)

    @functools.cached_property
    def _owners(self) -> list[list[tuple[int, list[int]]]]:
        """For each group: its tasks or CPUs, each with the positions of its copies."""
        found: dict[tuple[Spot, ...], dict[int, list[int]]] = collections.defaultdict(dict)
        for at, copy in enumerate(self.counters.copies):
            found[copy.group.spots].setdefault(copy.task if copy.group.follows_tasks else copy.cpu, []).append(at)
        return [list(found[group.spots].items()) for group in self._layout.groups]

    def _time_on(self, parts: Sequence[Sequence[Part]], span: Totals) -> dict[int, dict[Cpus, int]]:
        """For each task, where it ran: by the clocks, or else by the groups' own times."""
        found: dict[int, dict[Cpus, int]] = collections.defaultdict(dict)
        if self._layout.needs_clocks:
            for copy, sample in zip(self.counters.copies, span.samples, strict=True):
                if copy.group is self._clock:
                    found[copy.task][copy.cpu,] = sample[1]
            return found
        for group, own in zip(self._layout.groups, parts, strict=True):
            if group.follows_tasks and group.cpus:
                for part in own:
                    found[part.owner][group.cpus] = max(part.running, found[part.owner].get(group.cpus, 0))
        return found

    def _idle_reason(self, group: KernelGroup, parts: Sequence[Part], span: Totals) -> str:
        if group.events[0].attr.pinned and group.spots in self._evicted():
            return "it is pinned, and the counters had no room for it"
        if not group.follows_tasks and any(part.owner in span.outages for part in parts):
            return "its CPU was offline"
        return idle_reason(group) if span.seconds.duration else "nothing has been counted yet"

    def _evicted(self) -> dict[tuple[Spot, ...], str]:
        return {copy.group.spots: copy.group.events[0].name for copy in self.counters.copies if copy.is_evicted}

    def _warnings(self, span: Totals) -> tuple[str, ...]:
        warnings = list(self.counters.warnings)
        for name in dict.fromkeys(self._evicted().values()):
            warnings.append(f"{name} is pinned but lost its counter, and what it counted there cannot be read")
        if span.outages:
            cpus = format_cpus(span.outages)
            warnings.append(f"CPU {cpus} went offline; nothing is counted there until it returns and is reopened")
        if self.counters.arrivals:
            warnings.append(f"CPU {format_cpus(self.counters.arrivals)} was offline at the start, and is not counted")
        return tuple(warnings)


NO_TURN = "it never got a counter, as other events held them all"
_ONLY_IN_KERNEL = (3, 4, 11)  # context-switches, cpu-migrations, cgroup-switches
_ALL_THE_TIME = 0.999  # groups are switched one after another, so the times of two never quite agree

Cpus = tuple[int, ...]


class Part(NamedTuple):
    """What one group counted on one CPU, or for one task."""

    owner: int  # the CPU or the task
    due: float  # nanoseconds in which it should have counted
    running: int
    counts: Sequence[int]
    levels: Sequence[int]  # the counters as they stand, for events that are levels


def part_of(owner: int, spans: Sequence[Sample], latest: Sequence[Sample]) -> Part:
    """Several copies are one task's, each on another CPU: all are enabled whenever the task runs, anywhere."""
    if len(spans) == 1:
        return Part(owner, spans[0][0], spans[0][1], spans[0][2:], latest[0][2:])
    _, running, *counts = map(sum, zip(*spans, strict=True))
    levels = [sum(column) for column in zip(*latest, strict=True)][2:]
    return Part(owner, max(span[0] for span in spans), running, counts, levels)


def share_on(cpus: Cpus, time_on: Mapping[Cpus, int]) -> float:
    """The share of a task's time that it spent on these CPUs. `time_on` divides the machine among its keys."""
    whole = sum(time_on.values())
    return sum(time for some, time in time_on.items() if some[0] in cpus) / whole if whole else 1.0


def while_on(part: Part, share: float) -> Part:
    """A task's time on other CPUs, such as the other core type, is no multiplexing."""
    due = part.due * share
    return part._replace(due=part.running if part.running >= due * _ALL_THE_TIME else due)


def readings_of(
    group: KernelGroup, parts: Sequence[Part], idle_reason: str, die_of: Callable[[int], Hashable]
) -> Iterator[Reading]:
    """One for each member, from the group's parts at one place. `idle_reason` is for a group that was never due."""
    for member, event in enumerate(group.events):
        counted = _once_per_die(parts, die_of) if event.per_pkg and not group.follows_tasks else parts
        ran = [part for part in counted if part.running]
        due = sum(part.due for part in counted)
        reason = NO_TURN if any(part.due and not part.running for part in counted) else ""
        count: float | None = None
        if _is_hidden(group, event):
            reason = "it happens only in the kernel, which this user may not count"
        elif not ran:
            reason = reason or idle_reason
        elif event.snapshot:
            count = sum(part.levels[member] for part in ran)
        else:
            count = sum(_scaled(part.counts[member], part) for part in ran)
        if count == 0 and event.support.status == UNSUPPORTED:  # Arm opens any event, and one that it lacks reads 0
            count, reason = None, event.support.reason
        running = min(sum(part.running for part in ran) / due, 1.0) if due else 0.0
        yield Reading((event,), count, running, group.number, len(counted), reason, due / 1e9, group.run)


def idle_reason(group: KernelGroup) -> str:
    if not group.follows_tasks:
        return "no time was counted"
    return "the task did not run" + (f" on the CPUs {format_cpus(group.cpus)}" if group.cpus else "")


def _scaled(count: int, part: Part) -> float:
    return count if part.running >= part.due else count * part.due / part.running


def _once_per_die(parts: Sequence[Part], die_of: Callable[[int], Hashable]) -> list[Part]:
    """Every CPU of a die reads the same counter, so the one that read it longest stands for all."""
    longest_last = sorted(parts, key=lambda part: (part.running, -part.owner))
    return list({die_of(part.owner): part for part in longest_last}.values())


def _is_hidden(group: KernelGroup, event: Event) -> bool:
    return event.attr.type == SOFTWARE and event.attr.config in _ONLY_IN_KERNEL and group.is_narrowed(event)
