"""Open groups together with the clocks around them, and what they measured between two moments.

Each open group is scaled by its own times, and only then added to the others.
"""

from __future__ import annotations

import collections
import operator
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pmuscan.abi.attr import SOFTWARE
from pmuscan.abi.cpulist import format_cpus
from pmuscan.count.opened import OpenGroup, OpenGroups
from pmuscan.count.targets import Target
from pmuscan.errors import CountError
from pmuscan.live import syscall
from pmuscan.live.groups import KernelGroup, Sample, dummy_event
from pmuscan.report.readings import Measurement, Place, Reading
from pmuscan.resolve.support import UNSUPPORTED
from pmuscan.spec.event import Event
from pmuscan.sysfs.hardware import Hardware

NO_TURN = "it never got a counter, as other events held them all"
_ONLY_IN_KERNEL = (3, 4, 11)  # context-switches, cpu-migrations, cgroup-switches
_ALL_THE_TIME = 0.999  # groups are switched one after another, so the times of two never quite agree

Cpus = tuple[int, ...]
Seconds = tuple[float, ...]  # the duration, the user time and the system time


class Totals(NamedTuple):
    """Everything that only grows. The difference of two is what happened between them."""

    samples: Mapping[OpenGroup, Sample]
    seconds: Seconds
    outages: collections.Counter[int]

    def minus(self, other: Totals) -> Totals:
        samples = {key: tuple(map(operator.sub, own, other.samples[key])) for key, own in self.samples.items()}
        return Totals(samples, tuple(map(operator.sub, self.seconds, other.seconds)), self.outages - other.outages)


class Meter:
    def __init__(
        self,
        hardware: Hardware,
        groups: Sequence[KernelGroup],
        target: Target,
        per: str | None,
        needs_clocks: bool,
        needs_times: bool,
    ) -> None:
        self._groups, self._target, self._needs_times = groups, target, needs_times
        self._clock = KernelGroup((dummy_event(),), -1, (0,), None, hardware.online_cpus, True, True, number=-1)
        cpus = {cpu for group in groups if not group.follows_tasks for cpu in group.cpus or ()}
        try:
            places = hardware.topology.places(cpus.union(target.cpus or ()), per) if per else {}
        except ValueError as error:
            raise CountError(str(error), "count by CPU, or the whole machine") from None
        self._places: dict[str | None, Cpus | None] = dict(places.items()) or {None: target.cpus}
        self._place_of = {cpu: name for name, own in places.items() for cpu in own}
        # An offline CPU shows no topology, so it is read now.
        by_die = [group for group in groups if any(event.per_pkg for event in group.events)]
        self._dies = {cpu: hardware.topology.position(cpu, "die") for group in by_die for cpu in group.cpus or ()}
        self._spent = self._started = (0.0, 0.0, 0.0)
        self.opened = OpenGroups(hardware, groups, target, [self._clock] if needs_clocks else [])
        self.zero = Totals({one: one.latest for one in self.opened.all}, self._spent, collections.Counter())

    def start_clock(self) -> None:
        """The caller enables the groups next. It does so itself, as a return from here would be counted."""
        self._started = self._now()
        self.opened.is_on = True

    def stop_clock(self) -> None:
        self._spent, self.opened.is_on = self._seconds(), False

    def watch(self) -> None:
        self.opened.watch()
        if self._needs_times and not self._target.starts_at_exec:
            self._target.times()  # a task's times go with it, so the last that were seen must be recent

    def totals(self) -> Totals:
        seconds = self._seconds()
        self.opened.read()
        return Totals({one: one.latest for one in self.opened.all}, seconds, self.opened.outages.copy())

    def measure(self, totals: Totals, since: Totals, time: float | None = None) -> Measurement:
        span = totals.minus(since)
        owned: dict[int, dict[int, list[OpenGroup]]] = collections.defaultdict(dict)  # by group, then by task or CPU
        for one in span.samples:
            owned[one.group.number].setdefault(one.task if one.group.follows_tasks else one.cpu, []).append(one)
        parts = {
            number: [
                part_of(owner, [span.samples[one] for one in own], [totals.samples[one] for one in own])
                for owner, own in by_owner.items()
            ]
            for number, by_owner in owned.items()
        }
        time_on = self._time_on(parts, span)
        readings: dict[str | None, list[Reading]] = {place: [] for place in self._places}
        for group in self._groups:
            by_place: dict[str | None, list[_Part]] = {None: []} if group.follows_tasks else {}
            for part in parts.get(group.number, ()):
                if group.follows_tasks and group.cpus:
                    part = while_on(part, share_on(group.cpus, time_on[part.owner]))
                by_place.setdefault(None if group.follows_tasks else self._place_of.get(part.owner), []).append(part)
            for place, here in by_place.items():
                readings[place] += readings_of(group, here, self._idle_reason(group, here, span), self._dies.get)
        places = [Place(name, readings[name], cpus) for name, cpus in self._places.items()]
        duration, user, system = (max(seconds, 0.0) for seconds in span.seconds)
        return Measurement(places, duration, user, system, time, self._warnings(span))

    def _now(self) -> tuple[float, float, float]:
        return syscall.kernel.now(), *(self._target.times() if self._needs_times else (0.0, 0.0))

    def _seconds(self) -> tuple[float, float, float]:
        if not self.opened.is_on:
            return self._spent
        columns = zip(self._spent, self._now(), self._started, strict=True)
        duration, user, system = (spent + (now - started) for spent, now, started in columns)
        return duration, user, system

    def _time_on(self, parts: Mapping[int, Sequence[_Part]], span: Totals) -> dict[int, dict[Cpus, int]]:
        """For each task, where it ran: by the clocks, or else by the groups' own times."""
        found: dict[int, dict[Cpus, int]] = collections.defaultdict(dict)
        for one, sample in span.samples.items():
            if one.group is self._clock:
                found[one.task][one.cpu,] = sample[1]
        for group in () if found else self._groups:
            if group.follows_tasks and group.cpus:
                for part in parts.get(group.number, ()):
                    found[part.owner][group.cpus] = max(part.running, found[part.owner].get(group.cpus, 0))
        return found

    def _idle_reason(self, group: KernelGroup, parts: Sequence[_Part], span: Totals) -> str:
        if group.events[0].attr.pinned and group.number in self._evicted():
            return "it is pinned, and the counters had no room for it"
        if not group.follows_tasks and any(part.owner in span.outages for part in parts):
            return "its CPU was offline"
        return idle_reason(group) if span.seconds[0] else "nothing has been counted yet"

    def _evicted(self) -> dict[int, str]:
        return {one.group.number: one.group.events[0].name for one in self.opened.all if one.is_evicted}

    def _warnings(self, span: Totals) -> tuple[str, ...]:
        warnings = list(self.opened.warnings)
        for name in dict.fromkeys(self._evicted().values()):
            warnings.append(f"{name} is pinned but lost its counter, and what it counted there cannot be read")
        if span.outages:
            cpus = format_cpus(span.outages)
            warnings.append(f"CPU {cpus} went offline; nothing is counted there until it returns and is reopened")
        if self.opened.arrivals:
            warnings.append(f"CPU {format_cpus(self.opened.arrivals)} was offline at the start, and is not counted")
        return tuple(warnings)


class _Part(NamedTuple):
    """What one group counted on one CPU, or for one task."""

    owner: int  # the CPU or the task
    due: float  # nanoseconds in which it should have counted
    running: int
    counts: Sequence[int]
    levels: Sequence[int]  # the counters as they stand, for events that are levels


def part_of(owner: int, spans: Sequence[Sample], latest: Sequence[Sample]) -> _Part:
    """Several spans are one task's, each on another CPU: all are enabled whenever the task runs, anywhere."""
    if len(spans) == 1:
        return _Part(owner, spans[0][0], spans[0][1], spans[0][2:], latest[0][2:])
    _, running, *counts = map(sum, zip(*spans, strict=True))
    levels = [sum(column) for column in zip(*latest, strict=True)][2:]
    return _Part(owner, max(span[0] for span in spans), running, counts, levels)


def share_on(cpus: Cpus, time_on: Mapping[Cpus, int]) -> float:
    """The share of a task's time that it spent on these CPUs. `time_on` divides the machine among its keys."""
    whole = sum(time_on.values())
    return sum(time for some, time in time_on.items() if some[0] in cpus) / whole if whole else 1.0


def while_on(part: _Part, share: float) -> _Part:
    """A task's time on other CPUs, such as the other core type, is no multiplexing."""
    due = part.due * share
    return part._replace(due=part.running if part.running >= due * _ALL_THE_TIME else due)


def readings_of(
    group: KernelGroup, parts: Sequence[_Part], idle_reason: str, die_of: Callable[[int], Hashable]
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
        yield Reading((event,), count, running, group.number, len(counted), reason, due / 1e9, group.run, member)


def idle_reason(group: KernelGroup) -> str:
    if not group.follows_tasks:
        return "no time was counted"
    return "the task did not run" + (f" on the CPUs {format_cpus(group.cpus)}" if group.cpus else "")


def _scaled(count: int, part: _Part) -> float:
    return count if part.running >= part.due else count * part.due / part.running


def _once_per_die(parts: Sequence[_Part], die_of: Callable[[int], Hashable]) -> list[_Part]:
    """Every CPU of a die reads the same counter, so the one that read it longest stands for all."""
    longest_last = sorted(parts, key=lambda part: (part.running, -part.owner))
    return list({die_of(part.owner): part for part in longest_last}.values())


def _is_hidden(group: KernelGroup, event: Event) -> bool:
    return event.attr.type == SOFTWARE and event.attr.config in _ONLY_IN_KERNEL and group.is_narrowed(event)
