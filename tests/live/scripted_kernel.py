"""A kernel for tests: counters that multiplex, a task that moves between CPUs, hotplug, limits and a clock."""

import contextlib
import errno
import itertools
import json
import os
import select
import signal
import struct
import sys
from dataclasses import dataclass, field
from pathlib import Path

from support import run, running_on

import pmuscan
from pmuscan.abi.attr import HARDWARE, HW_CACHE, RAW, Attr, unpack_attr
from pmuscan.abi.cpulist import format_cpus
from pmuscan.live import syscall
from pmuscan.live.syscall import Child, Signal, Times

MS = 1_000_000
CHILD = 4000


@dataclass(eq=False)
class Opened:
    attr: Attr
    task: int
    cpu: int
    pmu: pmuscan.Pmu | None
    leader: "Opened | None" = None
    members: list = field(default_factory=list)  # of a leader, with itself
    is_on: bool = False
    is_frozen: bool = False
    is_evicted: bool = False
    cgroup: str | None = None
    unread: int = 0  # of a top-down event: what it has counted since the metrics register was reset
    share: int = 0  # and what has been added to its count for that
    count: int = 0
    enabled: int = 0
    running: int = 0

    @property
    def is_share(self):
        return self.attr.type == RAW and self.attr.config in range(0x8000, 0x8800, 0x100)

    @property
    def needs(self):
        return sum(one.pmu is not None and one.pmu.kind != "other" and not one.is_share for one in self.members)


def _refusal(number):
    return OSError(number, os.strerror(number))


class ScriptedKernel(syscall.Kernel):
    """Each event counts `rate(attr, cpu)` a millisecond. The command runs for `lasts` ms, on the CPU `cpu`."""

    def __init__(self, root, **settings):
        self.root = root
        self.machine = pmuscan.scan(root)
        self.counters = 4  # of each PMU
        self.held = 0  # of those, by someone else
        self.held_seconds = 0.0  # of CPU time that the command's process has spent before it is released
        self.rotates = True
        self.paranoid = -1
        self.refuse = lambda attr, task, cpu: 0
        self.rate = lambda attr, cpu: 1000
        self.limits = (1024, 4096)
        self.lasts, self.exit_code, self.exec_error = 100, 0, 0
        self.cpu = 0  # None while the task sleeps
        self.cgroups = {}  # the CPUs on which each one runs
        self.tasks = {}  # the threads of each running process
        self.at = {}  # what happens at a millisecond
        self.switch_ms = 0
        self.__dict__.update(settings)
        self.files, self.log, self.signals, self.killed, self.commands = {}, [], [], [], []
        self.ms, self.reads, self.spent, self.drift, self.ends_at = 0, 0, 0.0, 0.0, None
        self.online = set(self.machine.online_cpus)
        self._numbers = itertools.count(1000)

    def stat(self, *args, command=("work",)):
        with running_on(self):
            result = run("stat", "--root", self.root, "--assume-live", *args, "--", *command)
        assert not self.files, "descriptors were left open"
        return result

    def reports(self, *args, **settings):
        result = self.stat("--json", "-o", "-", *args, **settings)
        assert result.out, result.err
        return [json.loads(line) for line in result.out.splitlines()]

    def counts(self, *args, **settings):
        (report,) = self.reports(*args, **settings)
        return report["counts"]

    def values(self, *args, **settings):
        return [row["value"] for row in self.counts(*args, **settings)]

    def lack(self, spec):
        lacking = {(event.attr.type, event.attr.config) for event in self.machine.encode(spec)}
        self.refuse = lambda attr, task, cpu: (attr.type, attr.config) in lacking and errno.ENOENT

    def pass_time(self, ms):
        for _ in range(ms):
            self._tick(self._leaders())
            self.ms += 1
            self.at.pop(self.ms, lambda: None)()

    def set_online(self, cpu, is_online):
        """It writes to the root, which must be a copy."""
        self.online = self.online | {cpu} if is_online else self.online - {cpu}
        Path(self.root, "sys/devices/system/cpu/online").write_text(format_cpus(self.online))
        changes = Path(self.root, "sys/kernel/uevent_seqnum")
        changes.parent.mkdir(exist_ok=True)
        changes.write_text(str(next(self._numbers)))
        for event in self.files.values():
            if not is_online and event.cpu == cpu and event.task == -1:
                event.is_frozen, event.leader, event.members = True, event, [event]

    def _leaders(self):
        return [e for e in self.files.values() if e.leader is e and e.is_on and not e.is_frozen and not e.is_evicted]

    def _tick(self, leaders):
        rivals = {}
        for leader in leaders:
            cpu = leader.cpu if leader.task == -1 else self.cpu
            if cpu is None or (leader.cgroup and cpu not in self.cgroups.get(leader.cgroup, ())):
                continue  # the clocks of a task or cgroup stand still while it does not run
            is_other_type = leader.pmu and leader.pmu.kind == "core" and cpu not in leader.pmu.cpus
            # Linux leaves out most of the time that a command's children spend on the other core type.
            leader.enabled += MS // 16 if is_other_type and leader.task == CHILD else MS
            if leader.cpu in (-1, cpu) and not is_other_type:
                rivals.setdefault((leader.pmu, cpu, leader.task), []).append(leader)
        for (_, cpu, _), groups in rivals.items():
            turn, free = self.ms % len(groups) if self.rotates else 0, self.counters - self.held
            for leader in sorted(groups[turn:] + groups[:turn], key=lambda group: not group.attr.pinned):
                if leader.needs > free:
                    leader.is_evicted = leader.attr.pinned
                    continue
                free -= leader.needs
                leader.running += MS
                for member in leader.members:
                    if member.is_share:
                        member.unread += self.rate(member.attr, cpu)
                    else:
                        member.count += self.rate(member.attr, cpu)
                leader.unread += self.rate(leader.attr, cpu)

    def _update_shares(self, leader, resets):
        """Intel's metrics register holds each top-down event as a share of the slots, in 255ths."""
        for member in leader.members:
            if member.is_share and leader.unread:
                share = round(255 * member.unread / leader.unread) * leader.unread // 255
                member.count += max(share - member.share, 0)
                member.share = share
        for member in leader.members if resets else ():
            member.unread = member.share = 0

    def _pmu_of(self, attr):
        if attr.type in (HARDWARE, HW_CACHE):
            return next(pmu for pmu in self.machine.core_pmus if attr.config >> 32 in (0, pmu.type))
        return next((pmu for pmu in self.machine.pmus.values() if pmu.type == attr.type), None)

    def open(self, attr, pid, cpu, group):
        attr = unpack_attr(attr, sys.byteorder)
        if self.paranoid > 2 or (self.paranoid == 2 and not attr.exclude_kernel) or (self.paranoid > 0 and pid == -1):
            raise _refusal(errno.EACCES)
        if self.open_files() >= self.limits[0]:
            raise _refusal(errno.EMFILE)
        if number := self.refuse(attr, pid, cpu) or (cpu not in {-1, *self.online} and errno.ENODEV):
            raise _refusal(number)
        event = Opened(attr, pid, cpu, self._pmu_of(attr), is_on=not attr.disabled)
        if event.pmu and event.pmu.name == "msr" and (attr.exclude_kernel or attr.exclude_user):
            raise _refusal(errno.EINVAL)
        leader = event.leader = self.files[group] if group >= 0 else event
        leader.members.append(event)
        is_mismatch = leader is not event and (attr.disabled or attr.inherit != leader.attr.inherit)
        if leader.needs > self.counters or is_mismatch or (event.pmu and event.pmu.kind == "uncore" and pid != -1):
            leader.members.pop()
            raise _refusal(errno.EINVAL)
        self.files[descriptor := next(self._numbers)] = event
        self.log.append(event)
        return descriptor

    def open_in_cgroup(self, attr, folder, cpu, group):
        descriptor = self.open(attr, -1, cpu, group)
        self.files[descriptor].cgroup = os.readlink(f"/proc/self/fd/{folder}").partition("sys/fs/cgroup/")[2] or "/"
        return descriptor

    def cgroup_mount(self):
        return None

    def switch(self, leaders, on):
        def call():
            for leader in leaders:
                self.files[leader].is_on = on
                self._update_shares(self.files[leader], resets=False)
            self.pass_time(self.switch_ms if on else 0)

        return call

    def read(self, descriptor, size):
        leader = self.files[descriptor].leader
        if leader.attr.enable_on_exec and leader.task <= 0:  # a trial, in which no time passes for the script
            self._tick(self._leaders())
        else:
            self.reads += 1
            self._update_shares(leader, resets=leader.is_on)
        words = (len(leader.members), leader.enabled, leader.running, *(member.count for member in leader.members))
        assert size >= 8 * len(words)
        return b"" if leader.is_evicted else struct.pack(f"{len(words)}Q", *words)

    def close(self, descriptor):
        event = self.files.pop(descriptor)
        event.leader.members = [member for member in event.leader.members if member is not event]

    def open_files(self):
        return 3 + len(self.files)

    def file_limits(self):
        return self.limits

    def set_file_limits(self, soft, hard):
        assert soft <= hard <= self.limits[1]
        self.limits = soft, hard

    def move_to(self, cpus):
        before, self.cpu = self.cpu, min(cpus)
        return [before]

    def now(self):
        return self.ms / 1000 + self.drift

    def thread_time(self):
        self.spent += 0.01
        return self.spent

    def sleep(self, seconds):
        pass

    def is_running(self, task):
        return any(task in tids for tids in self.tasks.values())

    def threads(self, task):
        found = next((tids for tids in self.tasks.values() if task in tids), ())
        return dict.fromkeys(found, self.own_times())

    def processes(self):
        return list(self.tasks)

    def descendants(self, pid):
        return []

    def task_name(self, task):
        return f"worker {task % 10}"

    def process_times(self, pid):
        return self.own_times()

    def task_time(self, task, *, is_own_thread):
        return self.held_seconds if task == CHILD else super().task_time(task, is_own_thread=is_own_thread)

    def own_times(self):
        return Times(self.now() * 0.75, self.now() * 0.25)

    def cpu_times(self):
        return dict.fromkeys(self.online, self.own_times())

    def holding_signals(self):
        return contextlib.nullcontext(())

    def await_signal(self, seconds, pipe=None):
        self.drift += 1e-15  # a wait that only rounding left over must end too
        for _ in range(round(seconds * 1000)):
            if self.signals:
                return self.signals.pop(0)
            if self.ends_at is not None and self.ms >= self.ends_at:
                return Signal(signal.SIGCHLD, False)
            if pipe is not None and select.select([pipe], [], [], 0)[0]:
                break
            self.pass_time(1)
        return None

    def fork(self, command, mask, file_limits, output=None):
        self.forked = command, file_limits
        return Child(CHILD, -1, -1)

    def release(self, child, run):
        self.began = self.ends_at = self.ms
        if run and not self.exec_error:
            self.commands.append(self.forked)
            self.ends_at += self.lasts
            for event in self.files.values():
                event.is_on |= event.task == CHILD and event.attr.enable_on_exec
        return self.exec_error if run else 0

    def reap(self, pid, wait):
        if self.ms < self.ends_at:
            assert not wait
            return None
        seconds = (self.ms - self.began) / 1000 + self.held_seconds
        return self.exit_code, Times(seconds * 0.75, seconds * 0.25)

    def kill(self, pid, number):
        self.killed.append(number)
        self.ends_at, self.exit_code = self.ms, -number
