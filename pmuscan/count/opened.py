"""Groups that are open on a target: turned on and off, read, and reopened on a CPU that was offline."""

import collections
import errno
import functools
from collections.abc import Callable, Sequence

from pmuscan.abi.cpulist import parse_cpus
from pmuscan.count.targets import Cgroups, RunningTasks, Target
from pmuscan.errors import CountError
from pmuscan.live import syscall
from pmuscan.live.groups import ANY, KernelGroup, MemberRefused, OpenGroup, read_group, reserve_files, too_few_files
from pmuscan.live.refusals import explained, of_event
from pmuscan.roots.paths import CPUS
from pmuscan.spec.event import is_topdown_metric
from pmuscan.sysfs.hardware import Hardware

_ATTACH_TRIES = 5
_DEVICE_CHANGES = "sys/kernel/uevent_seqnum"  # it also moves when a CPU leaves and returns between two looks


class OpenGroups:
    """They start disabled. `clocks` are turned on before the groups and off after them."""

    def __init__(
        self, hardware: Hardware, groups: Sequence[KernelGroup], target: Target, clocks: Sequence[KernelGroup] = ()
    ) -> None:
        self._hardware, self._groups, self._target, self._clocks = hardware, groups, target, clocks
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

    def follow_cgroups(self, cgroups: Cgroups) -> list[str]:
        """Closes the groups of cgroups that are gone, and opens those of new ones. Gives warnings."""
        self._drop(cgroups, set(filter(cgroups.is_gone, cgroups.tasks())))
        warnings = []
        for folder in cgroups.open_new():
            new = self._to_open(list(filter(_is_tied_to_cpu, self._groups)), [folder])
            self.all += new
            try:
                self._open_all(new, may_retry=False)
            except CountError as error:
                warnings.append(f"the cgroup {cgroups.place_of(folder)} is left out: {error}")
                self._drop(cgroups, {folder})
            if self.is_on:
                _switch(new, True)()
        self._make_switches()
        return warnings

    def _drop(self, cgroups: Cgroups, folders: set[int]) -> None:
        for one in self.all:
            if one.task in folders:
                one.close()
        self.all = [one for one in self.all if one.task not in folders]
        for folder in folders:
            cgroups.forget(folder)

    def close(self) -> None:
        for one in self.all:
            one.close()
        self._make_switches()  # their descriptors' numbers may soon be other files'

    def _attach(self, groups: Sequence[KernelGroup]) -> None:
        """A thread that starts meanwhile may have inherited all groups, some or none, so then we start over."""
        tries = _ATTACH_TRIES if isinstance(self._target, RunningTasks) and self._groups else 1
        for left in reversed(range(tries)):
            self.close()
            tasks = self._target.tasks()
            self.all = self._to_open(groups, tasks)
            if self._open_all(self.all, may_retry=left > 0) and (tries == 1 or self._has_settled(tasks)):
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
        places = {task: self._target.place_of(task) for task in tasks}
        some = []
        for group in groups:
            attrs = group.attrs(at_exec=group.follows_tasks and self._target.starts_at_exec)
            with_witness = group.attrs(at_exec=False, witness=True)
            for task in tasks if group.follows_tasks or _is_tied_to_cpu(group) else (ANY,):
                for cpu in (group.cpus or ()) if group.on_each_cpu else (ANY,):
                    is_witness = _is_tied_to_cpu(group) and cpu not in witnessed
                    some.append(OpenGroup(group, with_witness if is_witness else attrs, task, cpu, places.get(task)))
                    witnessed.update([cpu] if is_witness else ())
        return some

    def _open_all(self, some: Sequence[OpenGroup], may_retry: bool) -> bool:
        needed = reserve_files(sum(len(one.attrs) for one in some))
        # Cgroups' events are slow to open and to close, so the kernel is not left to find the limit.
        if isinstance(self._target, Cgroups) and needed > syscall.kernel.file_limits()[1]:
            raise too_few_files(needed)
        for one in some:
            try:
                one.open()
            except MemberRefused as refusal:
                if refusal.number == errno.EMFILE:
                    raise too_few_files(needed) from None
                if refusal.number == errno.EINVAL and may_retry:  # the task forked between two members
                    return False
                if refusal.number != errno.ESRCH and not self._is_gone(one):
                    raise self._explained(one, refusal) from None
        return True

    def _is_gone(self, one: OpenGroup) -> bool:
        if one.is_in_cgroup and isinstance(self._target, Cgroups) and self._target.is_gone(one.task):
            return True
        return one.cpu != ANY and one.cpu not in self._online()

    def _explained(self, one: OpenGroup, refusal: MemberRefused) -> CountError:
        if one.is_in_cgroup and refusal.number == errno.ENOENT:  # the event itself has passed its trial
            cause = f"the kernel keeps no perf_event state for the cgroup {one.place}"
            remedy = "turn on any controller, as by writing +pids to the top cgroup's cgroup.subtree_control"
            return CountError(cause, f"{remedy}; perf_event must not be mounted as a cgroup v1 controller", "ENOENT")
        events = one.group.events
        error = explained(self._hardware, one.group, refusal, one.task if one.group.follows_tasks else 0)
        return of_event(events[min(refusal.member, len(events) - 1)].name, error)

    def _make_switches(self) -> None:
        first = sum(one.group in self._clocks for one in self.all) if self._clocks else 0
        by_hand = [one for one in self.all if not (one.group.follows_tasks and self._target.starts_at_exec)]
        self.enable, self.enable_before_exec = _switch(self.all, True), _switch(by_hand, True)
        self.disable = _switch(self.all[first:] + self.all[:first], False)
        if sharing := [one for one in self.all if one.descriptors and any(map(is_topdown_metric, one.group.events))]:
            self.disable = functools.partial(_read_and_disable, sharing, self.disable)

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
        lost = (one for one in self.all if not one.descriptors and not one.group.follows_tasks)
        if closed := [one for one in lost if one.cpu not in online or not self._is_gone(one)]:
            self.outages.update({one.cpu for one in closed})
            back = [one for one in closed if one.cpu in online]
            for one in back:
                try:
                    one.open()
                except MemberRefused:  # a CPU is listed as online a moment before it takes events
                    self._seen = None
            if self.is_on:
                _switch(back, True)()
            self._make_switches()


def _switch(some: Sequence[OpenGroup], on: bool) -> Callable[[], object]:
    return syscall.kernel.switch([one.descriptors[0] for one in some if one.descriptors], on)


def _read_and_disable(sharing: Sequence[OpenGroup], disable: Callable[[], object]) -> None:
    """Intel's metrics register holds 8-bit shares of all slots since it was reset, which only a read while on does."""
    for one in sharing:
        read_group(one.descriptors[0], len(one.descriptors))
    disable()


def _is_tied_to_cpu(group: KernelGroup) -> bool:
    return not group.follows_tasks and not (group.pmu and group.pmu.kind == "uncore")
