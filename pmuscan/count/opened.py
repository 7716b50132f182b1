"""Groups that are open on a target: turned on and off, read, and reopened on a CPU that was offline."""

from __future__ import annotations

import collections
import errno
import operator
from collections.abc import Sequence

from pmuscan.abi.cpulist import parse_cpus
from pmuscan.count.targets import RunningTasks, Target
from pmuscan.errors import CountError
from pmuscan.live import syscall
from pmuscan.live.groups import (
    ANY,
    KernelGroup,
    MemberRefused,
    Sample,
    close_group,
    open_group,
    read_group,
    reserve_files,
    too_few_files,
)
from pmuscan.live.refusals import explained, of_event
from pmuscan.roots.paths import CPUS
from pmuscan.sysfs.hardware import Hardware

_ATTACH_TRIES = 5
_DEVICE_CHANGES = "sys/kernel/uevent_seqnum"  # it also moves when a CPU leaves and returns between two looks


class Copy:
    """One group on one task and CPU."""

    __slots__ = ("attrs", "cpu", "descriptors", "earlier", "group", "is_evicted", "latest", "task")

    def __init__(self, group: KernelGroup, attrs: list[bytes], task: int, cpu: int) -> None:
        self.group, self.attrs, self.task, self.cpu = group, attrs, task, cpu
        self.descriptors: list[int] = []
        self.earlier: Sample | None = None  # what it had counted before it was last reopened
        self.latest: Sample = (0,) * (2 + len(attrs))  # with the earlier counts
        self.is_evicted = False  # pinned, and without its counters

    def read(self) -> bool:
        """False if the group has dissolved, as it does when its CPU goes offline."""
        sample = read_group(self.descriptors[0], len(self.descriptors))
        self.is_evicted = sample is None
        if sample is None:
            return True
        is_whole = len(sample) == len(self.latest)
        if not is_whole:
            sample += tuple((read_group(member, 1) or (0,))[-1] for member in self.descriptors[1:])
        self.latest = tuple(map(operator.add, self.earlier, sample)) if self.earlier else sample
        return is_whole

    def close(self) -> None:
        descriptors, self.descriptors, self.earlier = self.descriptors, [], self.latest
        close_group(descriptors)


class Counters:
    """They start disabled. `clocks` are turned on before the groups and off after them."""

    def __init__(
        self, hardware: Hardware, groups: Sequence[KernelGroup], target: Target, clocks: Sequence[KernelGroup] = ()
    ) -> None:
        self._hardware, self._target, self._clocks = hardware, target, clocks
        self.copies: list[Copy] = []
        self.outages: collections.Counter[int] = collections.Counter()  # by CPU: the reads that found it offline
        self.arrivals: set[int] = set()  # CPUs that were offline at the start
        self.warnings: list[str] = []
        self.is_on = False
        self._watches_cpus = any(not group.follows_tasks for group in groups)
        self._seen = self._cpu_state() if self._watches_cpus else None
        try:
            self._attach([*clocks, *groups])
        except BaseException:
            self.close()
            raise
        self._make_switches()

    def read(self) -> list[Sample]:
        """Each copy's totals so far, by one read of each."""
        dissolved = [copy for copy in self.copies if copy.descriptors and not copy.read()]
        if self._watches_cpus:
            self._follow_cpus(dissolved)
        return [copy.latest for copy in self.copies]

    def watch(self) -> None:
        """Call it often: it reads the counters only when a CPU may have left or returned."""
        if self._watches_cpus and self._cpu_state() != self._seen:
            self.read()

    def close(self) -> None:
        for copy in self.copies:
            copy.close()
        self._make_switches()  # their descriptors' numbers may soon be other files'

    def _attach(self, groups: Sequence[KernelGroup]) -> None:
        """A thread that starts meanwhile may have inherited all groups, some or none, so then we start over."""
        tries = _ATTACH_TRIES if isinstance(self._target, RunningTasks) else 1
        for left in reversed(range(tries)):
            self.close()
            tasks = self._target.tasks()
            self.copies = self._copies(groups, tasks)
            if self._open_all(may_retry=left > 0) and (tries == 1 or self._has_settled(tasks)):
                return
        self.warnings.append("threads kept starting while the events were opened, so some may not be counted")

    def _has_settled(self, tasks: Sequence[int]) -> bool:
        try:
            self.read()
        except CountError:  # a new child process has only part of a group
            return False
        return set(self._target.tasks()).issubset(tasks)

    def _copies(self, groups: Sequence[KernelGroup], tasks: Sequence[int]) -> list[Copy]:
        # Only a group of two or more shows that its CPU has been offline, so each CPU gets one.
        witnessed = {cpu for g in groups if _is_tied_to_cpu(g) and len(g.events) > 1 for cpu in g.cpus or ()}
        copies = []
        for group in groups:
            attrs = group.attrs(at_exec=group.follows_tasks and self._target.starts_at_exec)
            cpus = (group.cpus or ()) if group.on_each_cpu else (ANY,)
            new = [Copy(group, attrs, task, cpu) for task in (tasks if group.follows_tasks else (ANY,)) for cpu in cpus]
            if _is_tied_to_cpu(group) and not witnessed.issuperset(cpus):
                with_witness = group.attrs(at_exec=False, witness=True)
                new = [copy if copy.cpu in witnessed else Copy(group, with_witness, ANY, copy.cpu) for copy in new]
                witnessed.update(cpus)
            copies += new
        return copies

    def _open_all(self, may_retry: bool) -> bool:
        needed = reserve_files(sum(len(copy.attrs) for copy in self.copies))
        for copy in self.copies:
            try:
                copy.descriptors = open_group(copy.attrs, copy.task, copy.cpu)
            except MemberRefused as refusal:
                if refusal.number == errno.EMFILE:
                    raise too_few_files(needed) from None
                if refusal.number == errno.EINVAL and may_retry:  # the task forked between two members
                    return False
                is_gone = refusal.number == errno.ESRCH or (copy.cpu != ANY and copy.cpu not in self._online())
                if not is_gone:
                    raise self._explained(copy, refusal) from None
        return True

    def _explained(self, copy: Copy, refusal: MemberRefused) -> CountError:
        events = copy.group.events
        error = explained(self._hardware, copy.group, refusal, copy.task)
        return of_event(events[min(refusal.member, len(events) - 1)].name, error)

    def _make_switches(self) -> None:
        def leaders(copies: Sequence[Copy]) -> list[int]:
            return [copy.descriptors[0] for copy in copies if copy.descriptors]

        first = sum(copy.group in self._clocks for copy in self.copies) if self._clocks else 0
        by_hand = [copy for copy in self.copies if not (copy.group.follows_tasks and self._target.starts_at_exec)]
        self.enable = syscall.kernel.switch(leaders(by_hand), True)
        self.disable = syscall.kernel.switch(leaders(self.copies[first:] + self.copies[:first]), False)

    def _cpu_state(self) -> tuple[str | None, str | None]:
        return self._hardware.reader.text(f"{CPUS}/online"), self._hardware.reader.text(_DEVICE_CHANGES)

    def _online(self) -> set[int]:
        return set(self._hardware.reader.value(f"{CPUS}/online", parse_cpus) or self._hardware.online_cpus or ())

    def _follow_cpus(self, dissolved: Sequence[Copy]) -> None:
        """An offline CPU's events freeze, and stay so when it returns. The kernel moves uncore events by itself."""
        self._seen, online = self._cpu_state(), self._online()
        if self._target.cpus == self._hardware.online_cpus:
            self.arrivals |= online.difference(self._target.cpus or ())
        left = set(self._target.cpus or ()).difference(online).union(copy.cpu for copy in dissolved)
        for copy in self.copies if left else ():
            if copy.descriptors and copy.cpu in left and (_is_tied_to_cpu(copy.group) or copy in dissolved):
                copy.read()
                copy.close()
        if closed := [copy for copy in self.copies if not copy.descriptors and copy.task == ANY]:
            self.outages.update({copy.cpu for copy in closed})
            self._reopen([copy for copy in closed if copy.cpu in online])

    def _reopen(self, copies: Sequence[Copy]) -> None:
        for copy in copies:
            try:
                copy.descriptors = open_group(copy.attrs, copy.task, copy.cpu)
            except MemberRefused:  # a CPU is listed as online a moment before it takes events
                self._seen = None
        if self.is_on:
            syscall.kernel.switch([copy.descriptors[0] for copy in copies if copy.descriptors], True)()
        self._make_switches()


def _is_tied_to_cpu(group: KernelGroup) -> bool:
    return not group.follows_tasks and not (group.pmu and group.pmu.kind == "uncore")
