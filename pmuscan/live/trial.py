"""Tries events on the running kernel: whether they open, whether they run, and which fit at once."""

import contextlib
import errno
import sys
from collections.abc import Iterator, Sequence

from pmuscan.abi.attr import HARDWARE, Attr
from pmuscan.live import syscall
from pmuscan.live.groups import (
    ANY,
    KernelGroup,
    MemberRefused,
    Sample,
    close_group,
    open_group,
    placed,
    read_group,
    reserve_files,
    too_few_files,
    user_mode,
)
from pmuscan.spec.event import Event, is_topdown_metric
from pmuscan.sysfs.hardware import Hardware

_PATIENCE = 0.03  # seconds: several turns of the kernel's rotation, in case another user's events are ahead
_MOST_COUNTERS = 64


def refusal_of(attrs: Sequence[Attr], task: int = 0, cpu: int = ANY) -> MemberRefused | None:
    """Opens these as one group, by default on this thread, and closes them again."""
    try:
        close_group(open_group([bytes(attr) for attr in attrs], task, cpu))
    except MemberRefused as refusal:
        return refusal
    return None


def try_generic(number: int, config: int) -> int | None:
    """0 if it opens, or the errno that refuses this very event. None if something else is in the way."""
    plain = Attr(HARDWARE, disabled=True, byte_order=sys.byteorder)
    # User space alone needs the least privilege, Apple's cores may want guests excluded, and some PMUs exclude nothing.
    for mode in (user_mode(plain), user_mode(plain)._replace(exclude_guest=True), plain):
        refusal = refusal_of([mode._replace(type=number, config=config)])
        if refusal is None or refusal.number == errno.ENOENT:
            return refusal.number if refusal else 0
        # These may be for the mode. They are for the event if the same PMU's cycles open in that mode.
        is_vague = refusal.number in (errno.EINVAL, errno.EOPNOTSUPP, errno.ENXIO)
        if is_vague and not refusal_of([mode._replace(config=config & ~0xFFFFFFFF)]):
            return refusal.number
    return None


class Trial:
    """Groups that follow tasks are tried on this thread, and the others on their first CPU."""

    def __init__(self, hardware: Hardware, groups: Sequence[KernelGroup] = ()) -> None:
        self._hardware = hardware
        self._pinned = [group for group in groups if group.events[0].attr.pinned and group.cpus != ()]
        self._needed = reserve_files(sum(len(group.events) for group in groups if group.takes_counters))

    def fit(self, group: KernelGroup) -> tuple[list[KernelGroup], list[tuple[KernelGroup, MemberRefused]]]:
        """The group whole, or in the fewest parts that run; and each member that the kernel refuses, by itself."""
        group = self._permitted(group)
        if self._works(group) or (not self._refusal(group) and self._runs(group.only([0])) is False):
            return [group], []  # where even the leader gets no counter, splitting gains nothing
        parts: list[list[int]] = []
        refused = []
        # Top-down events take no counter, and work only behind their leader.
        for member in sorted(range(len(group.events)), key=lambda at: at and not is_topdown_metric(group.events[at])):
            alone = _alone(group, member)
            if parts and self._works(group.only([*parts[-1], member])):
                parts[-1].append(member)
            elif refusal := self._refusal(alone):
                refused.append((alone, refusal))
            else:
                parts.append([member])
        return [group.only(part) for part in parts], refused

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
            if group.takes_counters:
                others = runs.setdefault(group.pmu, [])
                fitting = (at for at, run in enumerate(others) if self.run_at_once([*run, group]))
                if (number := next(fitting, len(others))) == len(others):
                    others.append([])
                others[number].append(group)
            numbered.append(group._replace(run=number))
        return numbered

    def is_counter_held(self, cycles: Event) -> bool | None:
        """Whether another, such as the NMI watchdog, holds a counter for cycles on this PMU. None if no trial tells.

        The largest group of cycles that opens needs every such counter, so it runs only if none is held.
        """
        most = placed(self._hardware, [cycles] * _MOST_COUNTERS, 0, None)
        size = refusal.member if (refusal := self._refusal(most)) else _MOST_COUNTERS
        if size and self._runs(most.only(range(size))):
            return False
        return (size > 1 and self._runs(most.only(range(size - 1)))) or None

    def _permitted(self, group: KernelGroup) -> KernelGroup:
        """In user mode alone, where that is all that the kernel allows."""
        if group.follows_tasks:
            narrowed = group._replace(user_only=True)
            for member, event in enumerate(group.events):
                if narrowed.is_narrowed(event) and _is_denial(self._refusal(_alone(group, member))):
                    return group if _is_denial(self._refusal(_alone(narrowed, member))) else narrowed
        return group

    def _works(self, group: KernelGroup) -> bool:
        return not self._refusal(group) and (len(group.events) == 1 or self._runs(group) is not False)

    def _refusal(self, group: KernelGroup) -> MemberRefused | None:
        try:
            close_group(self._open(group))
        except MemberRefused as refusal:
            return refusal
        return None

    def _runs(self, group: KernelGroup) -> bool | None:
        """The kernel tests a group against an empty PMU, so one that opens may still never get its counters.

        None where this thread cannot run on the group's CPUs.
        """
        if not group.takes_counters:
            return True
        pinned = [other for other in self._pinned if other.pmu is group.pmu and other.planned != group.planned]
        deadline = syscall.kernel.thread_time() + _PATIENCE
        try:
            with self._counting([*map(self._permitted, pinned), group]) as opened:
                if opened is None:
                    return None
                while not _read_all(opened[-1:])[0][1]:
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


def _is_denial(refusal: MemberRefused | None) -> bool:
    return refusal is not None and refusal.number in (errno.EACCES, errno.EPERM)


def _read_all(opened: Sequence[Sequence[int]]) -> list[Sample]:
    return [read_group(descriptors[0], len(descriptors)) or (0, 0) for descriptors in opened]
