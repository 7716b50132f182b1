"""Whom to count: this thread, running processes or threads, whole CPUs, or a command."""

import errno
import os
import signal
from collections.abc import Collection, Iterable, Sequence

from pmuscan import limits
from pmuscan.abi.cpulist import format_cpus, parse_cpus
from pmuscan.errors import CountError, PmuscanError
from pmuscan.live import syscall
from pmuscan.live.syscall import Signal, Times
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


class WholeCpus(Target):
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


_NOT_RUNNABLE, _NOT_FOUND, _SIGNALLED = 126, 127, 128  # as shells give them


class CommandError(PmuscanError):
    """A command that could not be started."""

    def __init__(self, name: str, number: int) -> None:
        is_absent = number in (errno.ENOENT, errno.ENOTDIR)
        cause = "command not found" if is_absent and "/" not in name else os.strerror(number)
        super().__init__(f"cannot run '{name}': {cause}")
        self.status = _NOT_FOUND if is_absent else _NOT_RUNNABLE


class Workload(Target):
    """A command. It is forked first and held, so that counting can start exactly at its exec."""

    starts_at_exec = True

    def __init__(self, command: Sequence[str], mask: Collection[int], file_limits: tuple[int, int]) -> None:
        self._name = command[0]
        self._kernel = syscall.kernel
        try:
            self._child = self._kernel.fork(command, mask, file_limits)
        except OSError as error:
            raise CommandError(self._name, error.errno or errno.EAGAIN) from None
        self._is_held = True
        self._was_signalled = False
        self._times = Times()
        self.status: int | None = None

    def tasks(self) -> Sequence[int]:
        return (self._child.pid,)

    def times(self) -> Times:
        if self._is_held or self.status is not None:
            return self._times
        return self._kernel.process_times(self._child.pid) or self._times

    def has_ended(self) -> bool:
        return self._reap(wait=False)

    def release(self) -> None:
        self._is_held = False
        if number := self._kernel.release(self._child, run=True):
            self._reap(wait=True)
            raise CommandError(self._name, number)

    def pass_on(self, received: Signal) -> None:
        """Gives the command a signal that only we got. One that outlives its first signal gets SIGTERM."""
        if self._was_signalled:
            self._kernel.kill(self._child.pid, signal.SIGTERM)
        elif not received.from_terminal:
            self._kernel.kill(self._child.pid, received.number)
        self._was_signalled = True

    def close(self) -> None:
        """A command that was never released does not run. One that still runs is asked to end."""
        if self._is_held:
            self._is_held = False
            self._kernel.release(self._child, run=False)
            self._reap(wait=True)
        elif not self.has_ended():
            self._kernel.kill(self._child.pid, signal.SIGTERM)

    def _reap(self, wait: bool) -> bool:
        if self.status is None and (ended := self._kernel.reap(self._child.pid, wait)):
            code, self._times = ended
            self.status = code if code >= 0 else _SIGNALLED - code
        return self.status is not None
