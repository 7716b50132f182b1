"""Groups that are open on a target: turned on and off, read, and reopened on a CPU that was offline."""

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


class OpenGroup:
    """One group, open on one task and CPU."""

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


class OpenGroups:
    """They start disabled. `clocks` are turned on before the groups and off after them."""

    def __init__(
        self, hardware: Hardware, groups: Sequence[KernelGroup], target: Target, clocks: Sequence[KernelGroup] = ()
    ) -> None:
        self._hardware, self._target, self._clocks = hardware, target, clocks
        self.all: list[OpenGroup] = []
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

    def read(self) -> None:
        """Brings each one's totals up to date, by one read of each."""
        dissolved = [one for one in self.all if one.descriptors and not one.read()]
        if self._watches_cpus:
            self._follow_cpus(dissolved)

    def watch(self) -> None:
        """Call it often: it reads the counters only when a CPU may have left or returned."""
        if self._watches_cpus and self._cpu_state() != self._seen:
            self.read()

    def close(self) -> None:
        for one in self.all:
            one.close()
        self._make_switches()  # their descriptors' numbers may soon be other files'

    def _attach(self, groups: Sequence[KernelGroup]) -> None:
        """A thread that starts meanwhile may have inherited all groups, some or none, so then we start over."""
        tries = _ATTACH_TRIES if isinstance(self._target, RunningTasks) else 1
        for left in reversed(range(tries)):
            self.close()
            tasks = self._target.tasks()
            self.all = self._to_open(groups, tasks)
            if self._open_all(may_retry=left > 0) and (tries == 1 or self._has_settled(tasks)):
                return
        self.warnings.append("threads kept starting while the events were opened, so some may not be counted")

    def _has_settled(self, tasks: Sequence[int]) -> bool:
        try:
            self.read()
        except CountError:  # a new child process has only part of a group
            return False
        return set(self._target.tasks()).issubset(tasks)

    def _to_open(self, groups: Sequence[KernelGroup], tasks: Sequence[int]) -> list[OpenGroup]:
        # Only a group of two or more shows that its CPU has been offline, so each CPU gets one.
        witnessed = {cpu for g in groups if _is_tied_to_cpu(g) and len(g.events) > 1 for cpu in g.cpus or ()}
        some = []
        for group in groups:
            attrs = group.attrs(at_exec=group.follows_tasks and self._target.starts_at_exec)
            cpus = (group.cpus or ()) if group.on_each_cpu else (ANY,)
            new = [
                OpenGroup(group, attrs, task, cpu)
                for task in (tasks if group.follows_tasks else (ANY,))
                for cpu in cpus
            ]
            if _is_tied_to_cpu(group) and not witnessed.issuperset(cpus):
                with_witness = group.attrs(at_exec=False, witness=True)
                new = [one if one.cpu in witnessed else OpenGroup(group, with_witness, ANY, one.cpu) for one in new]
                witnessed.update(cpus)
            some += new
        return some

    def _open_all(self, may_retry: bool) -> bool:
        needed = reserve_files(sum(len(one.attrs) for one in self.all))
        for one in self.all:
            try:
                one.descriptors = open_group(one.attrs, one.task, one.cpu)
            except MemberRefused as refusal:
                if refusal.number == errno.EMFILE:
                    raise too_few_files(needed) from None
                if refusal.number == errno.EINVAL and may_retry:  # the task forked between two members
                    return False
                is_gone = refusal.number == errno.ESRCH or (one.cpu != ANY and one.cpu not in self._online())
                if not is_gone:
                    raise self._explained(one, refusal) from None
        return True

    def _explained(self, one: OpenGroup, refusal: MemberRefused) -> CountError:
        events = one.group.events
        error = explained(self._hardware, one.group, refusal, one.task)
        return of_event(events[min(refusal.member, len(events) - 1)].name, error)

    def _make_switches(self) -> None:
        def leaders(some: Sequence[OpenGroup]) -> list[int]:
            return [one.descriptors[0] for one in some if one.descriptors]

        first = sum(one.group in self._clocks for one in self.all) if self._clocks else 0
        by_hand = [one for one in self.all if not (one.group.follows_tasks and self._target.starts_at_exec)]
        self.enable = syscall.kernel.switch(leaders(by_hand), True)
        self.disable = syscall.kernel.switch(leaders(self.all[first:] + self.all[:first]), False)

    def _cpu_state(self) -> tuple[str | None, str | None]:
        return self._hardware.reader.text(f"{CPUS}/online"), self._hardware.reader.text(_DEVICE_CHANGES)

    def _online(self) -> set[int]:
        return set(self._hardware.reader.value(f"{CPUS}/online", parse_cpus) or self._hardware.online_cpus or ())

    def _follow_cpus(self, dissolved: Sequence[OpenGroup]) -> None:
        """An offline CPU's events freeze, and stay so when it returns. The kernel moves uncore events by itself."""
        self._seen, online = self._cpu_state(), self._online()
        if self._target.cpus == self._hardware.online_cpus:
            self.arrivals |= online.difference(self._target.cpus or ())
        left = set(self._target.cpus or ()).difference(online).union(one.cpu for one in dissolved)
        for one in self.all if left else ():
            if one.descriptors and one.cpu in left and (_is_tied_to_cpu(one.group) or one in dissolved):
                one.read()
                one.close()
        if closed := [one for one in self.all if not one.descriptors and one.task == ANY]:
            self.outages.update({one.cpu for one in closed})
            self._reopen([one for one in closed if one.cpu in online])

    def _reopen(self, some: Sequence[OpenGroup]) -> None:
        for one in some:
            try:
                one.descriptors = open_group(one.attrs, one.task, one.cpu)
            except MemberRefused:  # a CPU is listed as online a moment before it takes events
                self._seen = None
        if self.is_on:
            syscall.kernel.switch([one.descriptors[0] for one in some if one.descriptors], True)()
        self._make_switches()


def _is_tied_to_cpu(group: KernelGroup) -> bool:
    return not group.follows_tasks and not (group.pmu and group.pmu.kind == "uncore")
