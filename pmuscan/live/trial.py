"""Tries groups on the kernel before they count: whether they open, whether they run, and which fit at once."""

from __future__ import annotations

import contextlib
import errno
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pmuscan.abi.attr import HARDWARE, Attr
from pmuscan.errors import CountError
from pmuscan.live import syscall
from pmuscan.live.groups import (
    ANY,
    KernelGroup,
    MemberRefused,
    Sample,
    Spot,
    close_group,
    open_group,
    read_group,
    reserve_files,
    too_few_files,
)
from pmuscan.live.refusals import explained
from pmuscan.spec.event import Event, is_topdown_metric
from pmuscan.sysfs.hardware import Hardware

_PATIENCE = 0.03  # seconds: several turns of the kernel's rotation, in case another user's events are ahead


class Fitting(NamedTuple):
    """What became of one group."""

    parts: list[KernelGroup]
    refused: dict[Spot, CountError]


class Trial:
    """Groups that follow tasks are tried on this thread, and the others on their first CPU."""

    def __init__(self, hardware: Hardware, groups: Sequence[KernelGroup]) -> None:
        self._hardware = hardware
        self._pinned = [group for group in groups if group.events[0].attr.pinned and group.cpus != ()]
        self._needed = reserve_files(sum(len(group.events) for group in groups if _takes_counters(group)))

    def fit(self, group: KernelGroup) -> Fitting:
        """The group whole, or in the fewest parts that run, without the members that the kernel refuses."""
        if group.cpus == ():
            nowhere = CountError("none of the CPUs that can count it is online and chosen", "see `pmuscan pmus`")
            return Fitting([], dict.fromkeys(group.spots, nowhere))
        group = self._permitted(group)
        if self._works(group) or (not self._refusal(group) and not self._runs(group.only([0]))):
            return Fitting([group], {})  # where even the leader gets no counter, splitting gains nothing
        parts: list[list[int]] = []
        refused = {}
        # Top-down events take no counter, and work only behind their leader.
        for member in sorted(range(len(group.events)), key=lambda at: at and not is_topdown_metric(group.events[at])):
            alone = _alone(group, member)
            if parts and self._works(group.only([*parts[-1], member])):
                parts[-1].append(member)
            elif refusal := self._refusal(alone):
                refused[group.spots[member]] = explained(self._hardware, alone, refusal)
            else:
                parts.append([member])
        return Fitting([group.only(part) for part in parts], refused)

    def run_at_once(self, groups: Sequence[KernelGroup]) -> bool:
        """Whether these groups of one PMU all keep their counters, with no multiplexing."""
        try:
            with self._counting(groups) as opened:
                if opened is None:  # we cannot get onto their CPUs, so the kernel's test of one large group must do
                    merged = groups[0]._replace(events=tuple(event for group in groups for event in group.events))
                    return not self._refusal(merged)
                first, second = _read_all(opened), _read_all(opened)
        except MemberRefused:
            return False
        return all(a[1] > 0 and b[0] - a[0] == b[1] - a[1] for a, b in zip(first, second, strict=True))

    def into_runs(self, groups: Sequence[KernelGroup]) -> list[KernelGroup]:
        """Gives each group the first run of the command in which it has its counters all the time."""
        runs: dict[object, list[list[KernelGroup]]] = {}
        numbered = []
        for group in groups:
            number = 0
            if _takes_counters(group):
                others = runs.setdefault(group.pmu, [])
                fitting = (at for at, run in enumerate(others) if self.run_at_once([*run, group]))
                if (number := next(fitting, len(others))) == len(others):
                    others.append([])
                others[number].append(group)
            numbered.append(group._replace(run=number))
        return numbered

    def _permitted(self, group: KernelGroup) -> KernelGroup:
        """In user mode alone, where that is all that the kernel allows."""
        if group.follows_tasks:
            narrowed = group._replace(user_only=True)
            for member, event in enumerate(group.events):
                if narrowed.is_narrowed(event) and _is_denial(self._refusal(_alone(group, member))):
                    return group if _is_denial(self._refusal(_alone(narrowed, member))) else narrowed
        return group

    def _works(self, group: KernelGroup) -> bool:
        return not self._refusal(group) and (len(group.events) == 1 or self._runs(group))

    def _refusal(self, group: KernelGroup) -> MemberRefused | None:
        try:
            close_group(self._open(group))
        except MemberRefused as refusal:
            return refusal
        return None

    def _runs(self, group: KernelGroup) -> bool:
        """The kernel tests a group against an empty PMU, so one that opens may still never get its counters."""
        if not _takes_counters(group):
            return True
        pinned = [other for other in self._pinned if other.pmu is group.pmu and other.spots[0][0] != group.spots[0][0]]
        deadline = syscall.kernel.thread_time() + _PATIENCE
        try:
            with self._counting([*map(self._permitted, pinned), group]) as opened:
                while opened and not _read_all(opened[-1:])[0][1]:
                    if syscall.kernel.thread_time() > deadline:
                        return False
        except MemberRefused:  # a pinned group, which has a trial of its own
            pass
        return True

    @contextlib.contextmanager
    def _counting(self, groups: Sequence[KernelGroup]) -> Iterator[list[list[int]] | None]:
        """The groups' descriptors, enabled; None if this thread cannot run where they count."""
        kernel, last = syscall.kernel, groups[-1]
        with contextlib.ExitStack() as undo:
            if last.follows_tasks and last.cpus is not None:
                try:
                    undo.callback(kernel.move_to, kernel.move_to(last.cpus))
                except OSError:
                    groups = ()
            opened = []
            for group in groups:
                opened.append(self._open(group))
                undo.callback(close_group, opened[-1])
            kernel.switch([descriptors[0] for descriptors in opened], True)()
            yield opened or None

    def _open(self, group: KernelGroup) -> list[int]:
        task, cpu = (0, ANY) if group.follows_tasks else (ANY, (group.cpus or (0,))[0])
        try:
            # Arm's test of a group passes over a disabled leader, unless exec will enable it.
            return open_group(group.attrs(at_exec=True), task, cpu)
        except MemberRefused as refusal:
            if refusal.number == errno.EMFILE:
                raise too_few_files(self._needed) from None
            raise


def _alone(group: KernelGroup, member: int) -> KernelGroup:
    """One member by itself; a top-down event keeps its leader."""
    return group.only([0, member] if member and is_topdown_metric(group.events[member]) else [member])


def _takes_counters(group: KernelGroup) -> bool:
    return group.pmu is not None and group.pmu.kind != "other"


def _is_denial(refusal: MemberRefused | None) -> bool:
    return refusal is not None and refusal.number in (errno.EACCES, errno.EPERM)


def _read_all(opened: Sequence[Sequence[int]]) -> list[Sample]:
    return [read_group(descriptors[0], len(descriptors)) or (0, 0) for descriptors in opened]


# User space alone needs the least privilege, Apple's cores may want guests excluded, and some PMUs exclude nothing.
_MODES = (
    Attr(HARDWARE, disabled=True, exclude_kernel=True, exclude_hv=True),
    Attr(HARDWARE, disabled=True, exclude_kernel=True, exclude_hv=True, exclude_guest=True),
    Attr(HARDWARE, disabled=True),
)


def try_generic(number: int, config: int) -> int | None:
    """0 if it opens, or the errno that refuses this very event. None if something else is in the way."""
    for mode in _MODES:
        refusal = _errno(mode._replace(type=number, config=config))
        if refusal in (0, errno.ENOENT):
            return refusal
        # These may be for the mode. They are for the event if the same PMU's cycles open in that mode.
        is_vague = refusal in (errno.EINVAL, errno.EOPNOTSUPP, errno.ENXIO)
        if is_vague and not _errno(mode._replace(config=config & ~0xFFFFFFFF)):
            return refusal
    return None


def _errno(attr: Attr) -> int:
    from pmuscan.live import syscall

    try:
        syscall.close(syscall.perf_event_open(bytes(attr._replace(byte_order=sys.byteorder))))
    except OSError as error:
        return error.errno or errno.EIO
    return 0


_TOTAL_TIME_RUNNING = 1 << 1
_MOST_COUNTERS = 64


def holds_counter(cycles: Sequence[Event]) -> bool | None:
    """From `cycles:u` on each core PMU. None where no trial tells.

    The kernel checks a group against an empty PMU. So the largest group of cycles that opens needs every counter that
    the watchdog could have, and it runs only if the watchdog has none.
    """
    for event in cycles:
        with contextlib.suppress(OSError), contextlib.ExitStack() as undo:
            if event.cpus is not None:
                undo.callback(syscall.kernel.move_to, syscall.kernel.move_to(event.cpus))
            size, ran = _try_group(event, _MOST_COUNTERS)
            if ran or (size > 1 and _try_group(event, size - 1)[1]):
                return not ran
    return None


def _try_group(event: Event, most: int) -> tuple[int, bool]:
    """How many copies opened as one group, and whether that group then ran."""
    attr = event.attr._replace(read_format=_TOTAL_TIME_RUNNING)
    with contextlib.ExitStack() as undo:
        leader = syscall.perf_event_open(bytes(attr._replace(disabled=True, enable_on_exec=True)))
        undo.callback(syscall.close, leader)
        size = 1
        with contextlib.suppress(OSError):
            while size < most:
                undo.callback(syscall.close, syscall.perf_event_open(bytes(attr), 0, -1, leader))
                size += 1
        syscall.kernel.switch([leader], True)()
        return size, int.from_bytes(syscall.kernel.read(leader, 16)[8:], sys.byteorder) > 0
