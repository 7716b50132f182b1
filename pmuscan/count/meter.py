"""Open groups together with the clocks around them, and what they measured between two moments.

Each open group is scaled by its own times, and only then added to the others.
"""

from __future__ import annotations

import collections
import itertools
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from pmuscan.abi.attr import SOFTWARE
from pmuscan.abi.cpulist import format_cpus
from pmuscan.count.opened import OpenGroups
from pmuscan.count.targets import EveryThread, Target
from pmuscan.errors import CountError
from pmuscan.live import syscall
from pmuscan.live.groups import KernelGroup, OpenGroup, Sample, dummy_event
from pmuscan.report.readings import Measurement, Place, Reading
from pmuscan.resolve.support import UNSUPPORTED
from pmuscan.sysfs.hardware import Hardware
from pmuscan.wording import some_of

_NO_TURN = "it never got a counter, as other events held them all"
_ONLY_IN_KERNEL = (3, 4, 11)  # context-switches, cpu-migrations, cgroup-switches
_ALL_THE_TIME = 0.999  # groups are switched one after another, so the times of two never quite agree
_NOTABLE_WORK = 0.02  # of the duration; idle threads wake now and then
_CPU_CLOCK, _TASK_CLOCK = -1, -2  # in place of a group's number


class Totals(NamedTuple):
    """Everything that only grows. The difference of two is what happened between them."""

    samples: Mapping[OpenGroup, Sample] = {}  # a group that is not among them has counted nothing
    seconds: tuple[float, ...] = ()  # the duration, and then the target's times
    outages: collections.Counter[int] = collections.Counter()  # noqa: RUF012

    def minus(self, other: Totals) -> Totals:
        return self._with(other, operator.sub)

    def plus(self, other: Totals) -> Totals:
        return self._with(other, operator.add)

    def _with(self, other: Totals, apply: Callable[[Any, Any], Any]) -> Totals:
        zeros = itertools.repeat(0)
        samples = {key: tuple(map(apply, own, other.samples.get(key, zeros))) for key, own in self.samples.items()}
        seconds = tuple(map(apply, self.seconds, other.seconds or zeros))
        return Totals(samples, seconds, apply(self.outages, other.outages))


class _Part(NamedTuple):
    """What one group counted on one CPU, or for one task."""

    one: OpenGroup
    due: float  # nanoseconds in which it should have counted
    running: int
    counts: Sequence[int]
    total: Sample  # since it was opened

    def scaled(self, member: int) -> float:
        return self.counts[member] if self.running >= self.due else self.counts[member] * self.due / self.running


class Meter:
    """With `needs_clocks`, a clock on each CPU tells where a task ran. `needs_times` is for the target's times."""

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
        cpus = {cpu for group in groups if not group.follows_tasks for cpu in group.cpus or ()}
        try:
            self._areas = hardware.topology.places(cpus.union(target.cpus), per) if per and target.cpus else {}
        except ValueError as error:
            raise CountError(str(error), "count by CPU, or the whole machine") from None
        self._area_of = {cpu: name for name, own in self._areas.items() for cpu in own}
        # An offline CPU shows no topology, so it is read now.
        by_die = [group for group in groups if any(event.per_pkg for event in group.events)]
        self._dies = {cpu: hardware.topology.position(cpu, "die") for group in by_die for cpu in group.cpus or ()}
        self._spent = self._started = (0.0,) * (3 + len(target.outsiders))
        clocks = []
        if needs_clocks:
            clock = KernelGroup((dummy_event(),), -1, (0,), None, None, True, False, inherits=groups[0].inherits)
            clocks = [clock._replace(cpus=hardware.online_cpus, on_each_cpu=True, number=_CPU_CLOCK)]
            groups = [clock._replace(number=_TASK_CLOCK), *groups]  # switched among them, so its time is theirs
        self.opened = OpenGroups(hardware, groups, target, clocks)

    def start_clock(self) -> None:
        """The caller enables the groups next. It does so itself, as a return from here would be counted."""
        self._started, self.opened.is_on = self._now(), True

    def stop_clock(self) -> None:
        self._spent, self.opened.is_on = self._seconds(), False

    def close(self) -> None:
        self.opened.close()
        self._target.close()

    def watch(self) -> None:
        self.opened.watch()
        if self._needs_times and self._target.may_end:
            self._target.times()  # a task's times go with it, so the last that were seen must be recent

    def totals(self) -> Totals:
        seconds = self._seconds()
        self.opened.read()
        return Totals({one: one.latest for one in self.opened.all}, seconds, self.opened.outages.copy())

    def measure(self, span: Totals, time: float | None = None) -> Measurement:
        """`span` is the difference of the latest totals and earlier ones, or a sum of such differences."""
        is_divided = any(one.place for one in self.opened.all)  # tasks or cgroups have places of their own
        parts: dict[str | None, dict[int, list[_Part]]] = {name: {} for name in self._areas if not is_divided}
        cpus: dict[str | None, tuple[int, ...] | None] = dict(self._areas.items())
        for part in self._parts(span):
            area = None if part.one.group.follows_tasks else self._area_of.get(part.one.cpu)
            place = f"{area} {part.one.place}" if area and part.one.place else area or part.one.place
            parts.setdefault(place, {}).setdefault(part.one.group.number, []).append(part)
            cpus[place] = self._areas[area] if area else self._target.cpus
        places = []
        for name, here in parts.items() or [(None, {})]:
            has_run = any(part.total[1] for own in here.values() for part in own)
            if has_run or not isinstance(self._target, EveryThread):
                groups = (group for group in self._groups if group.number in here)
                readings = [r for group in groups for r in self._readings(group, here[group.number], has_run, span)]
                places.append(Place(name, readings, cpus.get(name)))
        duration, user, system = (max(seconds, 0.0) for seconds in span.seconds[:3])
        measurement = Measurement(places, duration, time=time, warnings=self._warnings(span))
        return measurement._replace(user_time=user, system_time=system) if self._needs_times else measurement

    def _now(self) -> tuple[float, ...]:
        return syscall.kernel.now(), *(self._target.times() if self._needs_times else (0.0, 0.0))

    def _seconds(self) -> tuple[float, ...]:
        if not self.opened.is_on:
            return self._spent
        return tuple(map(operator.add, self._spent, map(operator.sub, self._now(), self._started)))

    def _parts(self, span: Totals) -> list[_Part]:
        """A task's time on other CPUs, such as the other core type, is no multiplexing, so it is not due there."""
        parts: list[_Part] = []
        of_tasks: dict[tuple[int, int], list[OpenGroup]] = {}
        for one, sample in span.samples.items():
            if one.group.follows_tasks:
                of_tasks.setdefault((one.group.number, one.task), []).append(one)
            else:
                parts.append(_Part(one, sample[0], sample[1], sample[2:], one.latest))
        tasks = []
        # Where a task's group is open on each of several CPUs, all are enabled whenever the task runs, anywhere.
        for own in of_tasks.values():
            enabled, running, *counts = zip(*(span.samples[one] for one in own), strict=True)
            total = tuple(map(sum, zip(*(one.latest for one in own), strict=True)))
            tasks.append(_Part(own[0], max(enabled), sum(running), list(map(sum, counts)), total))
        ran: dict[int, dict[tuple[int, ...], int]] = collections.defaultdict(dict)  # by task: where, and how long
        whole = {part.one.task: part.due for part in tasks if part.one.group.number == _TASK_CLOCK}
        for one, sample in span.samples.items():
            if one.group.number == _CPU_CLOCK:
                ran[one.task][one.cpu,] = sample[1]
        for part in () if whole else tasks:  # with no clocks, the groups' CPUs divide the machine, and none takes turns
            if cpus := part.one.group.cpus:
                ran[part.one.task][cpus] = max(part.running, ran[part.one.task].get(cpus, 0))
        for at, part in enumerate(tasks):
            cpus, times = part.one.group.cpus, ran[part.one.task]
            if cpus and any(times.values()):
                share = sum(time for some, time in times.items() if some[0] in cpus) / sum(times.values())
                # A group's own enabled time leaves out some of the time on other CPUs, but not all of it.
                due = min(whole.get(part.one.task, part.due) * share, part.due)
                tasks[at] = part._replace(due=part.running if part.running >= due * _ALL_THE_TIME else due)
        return tasks + parts

    def _readings(self, group: KernelGroup, parts: Sequence[_Part], has_run: bool, span: Totals) -> Iterator[Reading]:
        """One for each member, from the group's parts at one place. `has_run` is of any group there, at any time."""
        for member, event in enumerate(group.events):
            counted = self._once_per_die(parts) if event.per_pkg and not group.follows_tasks else parts
            ran = [part for part in counted if part.running]
            due = sum(part.due for part in counted)
            reason = _NO_TURN if any(part.due and not part.running for part in counted) else ""
            count: float | None = None
            if event.attr.type == SOFTWARE and event.attr.config in _ONLY_IN_KERNEL and group.is_narrowed(event):
                reason = "it happens only in the kernel, which this user may not count"
            elif not ran:
                reason = reason or self._idle_reason(group, parts, has_run, span)
                count = None if reason else 0
            elif event.snapshot:
                count = sum(part.total[2 + member] for part in ran)
            else:
                count = sum(part.scaled(member) for part in ran)
            if count == 0 and event.support.status == UNSUPPORTED:  # Arm opens any event, and one that it lacks reads 0
                count, reason = None, event.support.reason
            running = min(sum(part.running for part in ran) / due, 1.0) if due else float(count is not None)
            yield Reading((event,), count, running, group.number, len(counted), reason, due / 1e9, group.run, member)

    def _once_per_die(self, parts: Sequence[_Part]) -> list[_Part]:
        """Every CPU of a die reads the same counter, so the one that read it longest stands for all."""
        longest_last = sorted(parts, key=lambda part: (part.running, -part.one.cpu))
        return list({self._dies[part.one.cpu]: part for part in longest_last}.values())

    def _idle_reason(self, group: KernelGroup, parts: Sequence[_Part], has_run: bool, span: Totals) -> str:
        """Why a group that was never due has no count. Where its tasks merely slept, it has one: 0."""
        if any(part.one.is_evicted for part in parts):
            return "it is pinned, and the counters had no room for it"
        if not group.follows_tasks and any(part.one.cpu in span.outages for part in parts):
            return "its CPU was offline"
        if not span.seconds[0]:
            return "counting was off" if has_run else "nothing has been counted yet"
        if not group.follows_tasks and not parts[0].one.is_in_cgroup:
            return "no time was counted"
        if group.cpus and has_run and not any(part.total[1] for part in parts):
            whom = "task" if group.follows_tasks else "cgroup"
            return f"the {whom} did not run on the CPUs {format_cpus(group.cpus)}"
        return ""

    def _warnings(self, span: Totals) -> tuple[str, ...]:
        warnings = list(self.opened.warnings)
        for name in dict.fromkeys(one.group.events[0].name for one in self.opened.all if one.is_evicted):
            warnings.append(f"{name} is pinned but lost its counter, and what it counted there cannot be read")
        if span.outages:
            cpus = format_cpus(span.outages)
            warnings.append(f"CPU {cpus} went offline; nothing is counted there until it returns and is reopened")
        if self.opened.arrivals:
            warnings.append(f"CPU {format_cpus(self.opened.arrivals)} was offline at the start, and is not counted")
        others = zip(self._target.outsiders.values(), span.seconds[3:], strict=True)
        if busy := [name for name, seconds in others if seconds > span.seconds[0] * _NOTABLE_WORK]:
            warnings.append(
                f"the work of {some_of(busy)} is not counted, as only tasks that begin after the counter are; make the "
                "counter first, or name the processes with pids=, such as pids=[os.getpid()] for all threads"
            )
        return tuple(warnings)
