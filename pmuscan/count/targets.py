"""Whom to count: this thread, running processes or threads, or CPUs. A command is in workload.py."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from pmuscan import limits
from pmuscan.abi.cpulist import format_cpus, parse_cpus
from pmuscan.errors import CountError
from pmuscan.live import syscall
from pmuscan.live.syscall import Times
from pmuscan.sysfs.hardware import Hardware


class Target:
    """The calling thread. The other targets differ from it in these few answers."""

    cpus: tuple[int, ...] | None = None  # None where tasks are counted
    starts_at_exec = False

    def tasks(self) -> Sequence[int]:
        """The threads to open events on. Those that they start later inherit them."""
        return (0,)

    def times(self) -> Times:
        """User and system time so far."""
        return syscall.kernel.own_times()

    def has_ended(self) -> bool:
        return False


class RunningTasks(Target):
    def __init__(self, pids: Iterable[int], tids: Iterable[int]) -> None:
        self._pids, self._tids = list(dict.fromkeys(pids)), list(dict.fromkeys(tids))
        self._times: dict[int, Times] = {}  # an ended task keeps its last
        for kind, ids in (("process", self._pids), ("thread", self._tids)):
            for number in ids:
                if not 0 < number <= limits.TASK_ID or not syscall.kernel.is_running(number):
                    raise CountError(f"no {kind} {number} is running", errno="ESRCH")

    def tasks(self) -> Sequence[int]:
        kernel = syscall.kernel
        whole = {tid for pid in self._pids for tid in kernel.threads(pid)}
        return sorted(whole.union(filter(kernel.is_running, self._tids)))

    def times(self) -> Times:
        kernel = syscall.kernel
        self._times |= {pid: spent for pid in self._pids if (spent := kernel.process_times(pid))}
        self._times |= {tid: spent for tid in self._tids if (spent := kernel.threads(tid).get(tid))}
        return _sum(self._times.values())

    def has_ended(self) -> bool:
        return not any(map(syscall.kernel.is_running, [*self._pids, *self._tids]))


class Cpus(Target):
    cpus: tuple[int, ...]

    def __init__(self, hardware: Hardware, wanted: str | Iterable[int]) -> None:
        """`wanted` is "all", a list such as "0-3,8", or numbers."""
        online = hardware.online_cpus
        if not online:
            raise CountError("sysfs does not tell which CPUs are online", "mount /sys, or count a command")
        try:
            listed = wanted if isinstance(wanted, str) else ",".join(map(str, wanted))
            self.cpus = online if listed.strip().lower() == "all" else parse_cpus(listed)
        except ValueError as error:
            raise CountError(str(error)) from None
        if not self.cpus:
            raise CountError("the list of CPUs is empty")
        if missing := set(self.cpus) - set(online):
            cause = f"CPU {format_cpus(missing)} is offline or absent"
            raise CountError(cause, f"choose from the online CPUs, {format_cpus(online)}")
        self._times: dict[int, Times] = {}  # an offline CPU keeps its last

    def tasks(self) -> Sequence[int]:
        return ()

    def times(self) -> Times:
        self._times |= syscall.kernel.cpu_times()
        return _sum(self._times.get(cpu, Times()) for cpu in self.cpus)


def _sum(times: Iterable[Times]) -> Times:
    return Times(*map(sum, zip(*times, strict=True)))
