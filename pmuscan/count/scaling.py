"""From what the kernel read to readings: each copy is scaled by its own times, and only then added up. Pure."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pmuscan.abi.attr import SOFTWARE
from pmuscan.abi.cpulist import format_cpus
from pmuscan.live.groups import KernelGroup, Sample
from pmuscan.report.reports import Reading
from pmuscan.resolve.support import UNSUPPORTED
from pmuscan.spec.event import Event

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
