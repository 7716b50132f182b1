"""A group of events as the kernel gets it: where it is opened, with which attrs, and how it is read."""

from __future__ import annotations

import errno
import operator
import struct
import sys
from collections.abc import Sequence
from typing import NamedTuple

from pmuscan.abi.attr import BREAKPOINT, DUMMY, SOFTWARE, Attr
from pmuscan.errors import CountError
from pmuscan.live import syscall
from pmuscan.spec.event import Event
from pmuscan.sysfs.hardware import Hardware
from pmuscan.sysfs.pmu import Pmu

ANY = -1  # any CPU, or any task
_READ_FORMAT = 1 | 2 | 8  # PERF_FORMAT_TOTAL_TIME_ENABLED, _TOTAL_TIME_RUNNING and _GROUP
_SPARE_FILES = 64  # for the rest of the program
_READ_TRIES = 200

Sample = tuple[int, ...]  # nanoseconds enabled, nanoseconds running, then each member's count


class KernelGroup(NamedTuple):
    events: tuple[Event, ...]  # as planned, leader first
    planned: int  # the number of the planned group that it is, or is a part of
    members: tuple[int, ...]  # where each event stands in that group
    pmu: Pmu | None  # the one whose counters it takes
    cpus: tuple[int, ...] | None  # where it counts; None for wherever its tasks run
    follows_tasks: bool
    on_each_cpu: bool  # False where the kernel itself keeps it to its CPUs
    user_only: bool = False  # the kernel allows no more
    mode: str = ""  # "u" or "k", for the members that name no mode themselves
    inherits: bool = True
    number: int = 0  # no other group has it, in any run
    run: int = 0  # which run of the command counts it

    @property
    def takes_counters(self) -> bool:
        return self.pmu is not None and self.pmu.kind != "other"

    def only(self, positions: Sequence[int]) -> KernelGroup:
        events, members = zip(*((self.events[at], self.members[at]) for at in positions), strict=True)
        return self._replace(events=events, members=members)

    def is_narrowed(self, event: Event) -> bool:
        """Whether this member counts only user mode, though the user asked for no one mode."""
        return self.user_only and not self.mode and _names_no_mode(event.attr)

    def attrs(self, *, at_exec: bool, witness: bool = False) -> list[bytes]:
        """Only the leader is disabled: the kernel passes over a disabled member."""
        attrs = [self._in_mode(event) for event in self.events]
        if witness:
            attrs.append(dummy_event().attr)
        inherits = self.follows_tasks and self.inherits
        shared = [attr._replace(read_format=_READ_FORMAT, inherit=inherits) for attr in attrs]
        return [bytes(shared[0]._replace(disabled=True, enable_on_exec=at_exec)), *map(bytes, shared[1:])]

    def _in_mode(self, event: Event) -> Attr:
        # Nobody reads the samples, and the kernel stops counting an event whose interrupts come too fast.
        attr = event.attr._replace(sample_type=0, branch_sample_type=0, aux_output=False)
        if _is_plain(event) and not attr.precise_ip:  # PEBS and IBS open only with a period
            attr = attr._replace(sample_period=0, sample_freq=0, freq=False)
        if self.is_narrowed(event):
            return user_mode(attr)
        if self.mode and _names_no_mode(attr) and _is_plain(event):  # other PMUs know no modes
            return attr._replace(exclude_user=self.mode == "k", exclude_kernel=self.mode == "u", exclude_hv=True)
        return attr


def _names_no_mode(attr: Attr) -> bool:
    return not (attr.exclude_user or attr.exclude_kernel or attr.exclude_hv)


def _is_plain(event: Event) -> bool:
    """Whether it is an event of a core, or of the kernel itself."""
    return event.attr.type <= BREAKPOINT or (event.pmu is not None and event.pmu.kind == "core")


def user_mode(attr: Attr) -> Attr:
    return attr._replace(exclude_kernel=True, exclude_hv=True)


def dummy_event() -> Event:
    """It counts nothing and takes no counter, but it has times."""
    return Event("dummy", None, None, user_mode(Attr(SOFTWARE, DUMMY, byte_order=sys.byteorder)))


def placed(hardware: Hardware, events: Sequence[Event], number: int, chosen: Sequence[int] | None) -> KernelGroup:
    """A planned group on the chosen CPUs, or on tasks where there are none. It may be left with no CPU."""
    owner = next((event for event in events if event.pmu and event.pmu.kind != "other"), events[0])
    pmu, cpus = owner.pmu, owner.cpus
    for event in events:
        if event.cpus is not None and event.cpus != cpus:
            cpus = event.cpus if cpus is None else tuple(sorted(set(cpus).intersection(event.cpus)))
    members = tuple(range(len(events)))
    group = KernelGroup(tuple(events), number, members, pmu, cpus, follows_tasks=False, on_each_cpu=True)
    if pmu and pmu.kind == "uncore":
        return group._replace(cpus=(cpus or ()) if chosen is None else hardware.topology.readers(cpus or (), chosen))
    if chosen is not None:
        return group._replace(cpus=tuple(chosen if cpus is None else sorted(set(cpus).intersection(chosen))))
    online = set(hardware.online_cpus or ())
    if cpus is None or (cpus and online.issubset(cpus)):
        return group._replace(cpus=None, follows_tasks=True, on_each_cpu=False)
    is_whole_pmu = pmu is not None and pmu.kind == "core" and online.intersection(pmu.cpus or ()).issubset(cpus)
    return group._replace(follows_tasks=True, on_each_cpu=not is_whole_pmu)


class MemberRefused(Exception):
    def __init__(self, number: int, member: int) -> None:
        self.number = number
        self.member = member


def open_group(attrs: Sequence[bytes], task: int, cpu: int, *, is_cgroup: bool = False) -> list[int]:
    """All of the members' descriptors, or none of them and MemberRefused."""
    open_event = syscall.kernel.open_in_cgroup if is_cgroup else syscall.kernel.open
    descriptors: list[int] = []
    try:
        for attr in attrs:
            descriptors.append(open_event(attr, task, cpu, descriptors[0] if descriptors else -1))
    except BaseException as error:
        close_group(descriptors)
        if isinstance(error, OSError):
            raise MemberRefused(error.errno or errno.EINVAL, len(descriptors)) from None
        raise
    return descriptors


def close_group(descriptors: Sequence[int]) -> None:
    for descriptor in reversed(descriptors):  # the leader last, or its members would go on alone
        syscall.kernel.close(descriptor)


def read_group(leader: int, members: int) -> Sample | None:
    """None from a pinned group that has lost its counters. A dissolved group gives only its leader's count."""
    for _ in range(_READ_TRIES):
        try:
            data = syscall.kernel.read(leader, 8 * (3 + members))
        except ChildProcessError:  # a child's copy of the group is being taken apart as it exits
            syscall.kernel.sleep(0.001)
        else:
            return struct.unpack(f"{len(data) // 8}Q", data)[1:] or None
    raise CountError("a thread has inherited only part of a group", "try again, or count the events ungrouped")


class OpenGroup:
    """One group, open on one task or cgroup, and on one CPU."""

    __slots__ = ("attrs", "cpu", "descriptors", "earlier", "group", "is_evicted", "latest", "place", "task")

    def __init__(self, group: KernelGroup, attrs: list[bytes], task: int, cpu: int, place: str | None) -> None:
        self.group, self.attrs, self.task, self.cpu = group, attrs, task, cpu
        self.place = place  # of its task or cgroup
        self.descriptors: list[int] = []
        self.earlier: Sample | None = None  # what it had counted before it was last reopened
        self.latest: Sample = (0,) * (2 + len(attrs))  # with the earlier counts
        self.is_evicted = False  # pinned, and without its counters

    @property
    def is_in_cgroup(self) -> bool:
        return not self.group.follows_tasks and self.task != ANY

    def open(self) -> None:
        self.descriptors = open_group(self.attrs, self.task, self.cpu, is_cgroup=self.is_in_cgroup)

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


def reserve_files(count: int) -> int:
    """Raises the soft limit on descriptors if `count` more would not fit. Gives how many are needed in all."""
    kernel = syscall.kernel
    (soft, hard), needed = kernel.file_limits(), kernel.open_files() + count
    if needed + _SPARE_FILES > soft:
        kernel.set_file_limits(min(needed + _SPARE_FILES, hard), hard)
    return needed


def too_few_files(needed: int) -> CountError:
    hard = syscall.kernel.file_limits()[1]
    cause = f"counting this needs {needed} file descriptors, and the hard limit is {hard}"
    return CountError(cause, "raise it (ulimit -Hn, as root), or count fewer events, CPUs, cgroups or tasks", "EMFILE")
