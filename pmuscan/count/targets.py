"""Whom to count: this thread, running processes or threads, whole CPUs, cgroups, or a command."""

import contextlib
import errno
import os
import signal
import threading
import weakref
from collections.abc import Collection, Iterable, Mapping, Sequence

from pmuscan import limits
from pmuscan.abi.cpulist import format_cpus, parse_cpus
from pmuscan.catalog.patterns import PatternError, matches
from pmuscan.errors import CountError, PmuscanError
from pmuscan.live import syscall
from pmuscan.live.groups import ANY, reserve_files
from pmuscan.live.syscall import Signal, Times
from pmuscan.sysfs.hardware import Hardware
from pmuscan.wording import did_you_mean, near_names

_NOT_RUNNABLE, _NOT_FOUND, _SIGNALLED = 126, 127, 128  # as shells give them
_ENDED_TASK_SECONDS = 1e6  # more than any share of a block
_CGROUPS = "sys/fs/cgroup"
_REGEX_SIGNS = frozenset("{}[]()|*+?^$")


class Target:
    """The calling thread. The other targets differ from it in these few answers."""

    cpus: tuple[int, ...] | None = None  # None where tasks are counted
    starts_at_exec = False
    may_end = False  # and take its times along
    label: str | None = None  # as a report names it
    outsiders: Mapping[int, str] = {}  # by id, the names of tasks that a user may take for a part of it

    def tasks(self) -> Sequence[int]:
        """The threads to open events on, which pass them on to those that they start; or the cgroups' folders."""
        return (0,)

    def place_of(self, task: int) -> str | None:
        """Where each task has rows of its own."""
        return None

    def times(self) -> Sequence[float]:
        """The user and the system time so far, and then the CPU time of each outsider."""
        return syscall.kernel.own_times()

    def has_ended(self) -> bool:
        return False

    def close(self) -> None:
        pass


class CallingThread(Target):
    """Its outsiders are the threads and child processes that began before the events were there to be inherited."""

    def __init__(self) -> None:
        kernel, pid = syscall.kernel, os.getpid()
        names = {thread.native_id: thread.name for thread in threading.enumerate()}
        threads = [tid for tid in kernel.threads(pid) if tid != threading.get_native_id()]
        self._clocks = dict.fromkeys(threads, True) | dict.fromkeys(kernel.descendants(pid), False)
        self._seen = dict.fromkeys(self._clocks, 0.0)
        self.outsiders = {
            task: f"{'thread' if is_thread else 'process'} {task} ({names.get(task) or kernel.task_name(task)})"
            for task, is_thread in self._clocks.items()
        }

    def times(self) -> Sequence[float]:
        for task, is_thread in list(self._clocks.items()):
            spent = syscall.kernel.task_time(task, is_own_thread=is_thread)
            if spent is None:  # it took its time along, so all that is known is that it ran
                del self._clocks[task]
            self._seen[task] = self._seen[task] + _ENDED_TASK_SECONDS if spent is None else spent
        return *super().times(), *self._seen.values()


class RunningTasks(Target):
    may_end = True

    def __init__(self, pids: Iterable[int], tids: Iterable[int], *, by_thread: bool = False) -> None:
        self._pids, self._tids = list(dict.fromkeys(pids)), list(dict.fromkeys(tids))
        self._by_thread = by_thread
        self._times: dict[int, Times] = {}  # an ended task keeps its last
        named = (("process", self._pids), ("thread", self._tids))
        self.label = " and ".join(f"{kind} {','.join(map(str, ids))}" for kind, ids in named if ids)
        for kind, ids in named:
            for number in ids:
                if not 0 < number <= limits.TASK_ID or not syscall.kernel.is_running(number):
                    raise CountError(f"no {kind} {number} is running", errno="ESRCH")

    def tasks(self) -> Sequence[int]:
        kernel = syscall.kernel
        whole = {tid for pid in self._pids for tid in kernel.threads(pid)}
        return sorted(whole.union(filter(kernel.is_running, self._tids)))

    def place_of(self, task: int) -> str | None:
        return f"{syscall.kernel.task_name(task)}-{task}" if self._by_thread else None

    def times(self) -> Times:
        kernel = syscall.kernel
        self._times |= {pid: spent for pid in self._pids if (spent := kernel.process_times(pid))}
        self._times |= {tid: spent for tid in self._tids if (spent := kernel.threads(tid).get(tid))}
        return _sum(self._times.values())

    def has_ended(self) -> bool:
        return not any(map(syscall.kernel.is_running, [*self._pids, *self._tids]))


class EveryThread(RunningTasks):
    """`-a --per-thread`. It is the one target whose idle places get no rows."""

    may_end = False

    def __init__(self) -> None:
        super().__init__((), (), by_thread=True)
        self.label = "every thread"

    def tasks(self) -> Sequence[int]:
        return sorted(tid for pid in syscall.kernel.processes() for tid in syscall.kernel.threads(pid))

    def times(self) -> Times:
        return _sum(syscall.kernel.cpu_times().values())

    def has_ended(self) -> bool:
        return False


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
        self.label = "every CPU" if self.cpus == online else f"CPU {format_cpus(self.cpus)}"
        self._times: dict[int, Times] = {}  # an offline CPU keeps its last

    def tasks(self) -> Sequence[int]:
        return (ANY,)

    def times(self) -> Times:
        self._times |= syscall.kernel.cpu_times()
        return _sum(self._times.get(cpu, Times()) for cpu in self.cpus)


class Cgroups(WholeCpus):
    """Cgroups on some CPUs. As in perf, where one name has a sign of a regex, all are regexes to search paths for."""

    def __init__(self, hardware: Hardware, cpus: str | Iterable[int], wanted: Sequence[str], must_exist: bool) -> None:
        super().__init__(hardware, cpus)
        self._top, self._wanted = _cgroup_top(hardware), wanted
        self._are_patterns = not _REGEX_SIGNS.isdisjoint("".join(wanted))
        self._folders: dict[int, str] = {}  # by descriptor
        self._close = weakref.finalize(self, _close_folders, self._folders)
        self.label = f"cgroup {','.join(wanted)} on {self.label}"
        for name in wanted if must_exist else ():
            if not self._paths(name):
                hint = "" if self._are_patterns else did_you_mean(near_names(name, self._all()))
                verb = "matches" if self._are_patterns else "is"
                raise CountError(f"no cgroup below {self._top} {verb} '{name}'{hint}")
        self.open_new()

    def open_new(self) -> list[int]:
        """Gives the folders of the cgroups that were not known yet."""
        known = set(self._folders.values())
        new = dict.fromkeys(path for name in self._wanted for path in self._paths(name) if path not in known)
        reserve_files(len(new))
        for path in new:
            with contextlib.suppress(FileNotFoundError):
                self._folders[os.open(f"{self._top}/{path}", os.O_RDONLY | os.O_DIRECTORY)] = path
        return [folder for folder, path in self._folders.items() if path in new]

    def is_gone(self, folder: int) -> bool:
        """One that was made anew under its name is another cgroup."""
        try:
            return not os.path.samestat(os.fstat(folder), os.stat(f"{self._top}/{self._folders[folder]}"))
        except OSError:
            return True

    def forget(self, folder: int) -> None:
        del self._folders[folder]
        os.close(folder)

    def tasks(self) -> Sequence[int]:
        return list(self._folders)

    def place_of(self, task: int) -> str | None:
        return self._folders.get(task)

    def close(self) -> None:
        self._close()

    def _paths(self, name: str) -> list[str]:
        if self._are_patterns and name:
            try:
                return [path for path in self._all() if matches(name, path, how="search")]
            except PatternError as error:
                raise CountError(f"the cgroup pattern '{name}' cannot be used: {error}") from None
        path = os.path.normpath("/" + name.removeprefix(self._top + "/").strip("/"))[1:] or "/"
        return [path] if os.path.isdir(f"{self._top}/{path}") else []

    def _all(self) -> list[str]:
        return sorted(folder[len(self._top) + 1 :] or "/" for folder, _, _ in os.walk(self._top))


def _cgroup_top(hardware: Hardware) -> str:
    """A host's /sys, mounted into a container, shows more cgroups than the container's own mount does."""
    if hardware.reader.text(f"{_CGROUPS}/cgroup.controllers") is not None:
        return hardware.root.files.where(_CGROUPS)
    if mount := syscall.kernel.cgroup_mount():
        return mount
    remedy = "mount -t cgroup2 none /sys/fs/cgroup/unified, or boot with systemd.unified_cgroup_hierarchy=1"
    raise CountError("counting cgroups needs cgroup v2, which is not mounted here", remedy)


def _close_folders(folders: dict[int, str]) -> None:
    while folders:
        os.close(folders.popitem()[0])


def _sum(times: Iterable[Times]) -> Times:
    return Times(*map(sum, zip(*times, strict=True)))


class CommandError(PmuscanError):
    """A command that could not be started."""

    def __init__(self, name: str, number: int) -> None:
        is_absent = number in (errno.ENOENT, errno.ENOTDIR)
        cause = "command not found" if is_absent and "/" not in name else os.strerror(number)
        super().__init__(f"cannot run '{name}': {cause}")
        self.status = _NOT_FOUND if is_absent else _NOT_RUNNABLE


class Workload(Target):
    """A command. It is forked first and held, so that counting can start exactly at its exec."""

    def __init__(
        self, command: Sequence[str], mask: Collection[int], file_limits: tuple[int, int], output: int | None = None
    ) -> None:
        self._name = command[0]
        self._kernel = syscall.kernel
        try:
            self._child = self._kernel.fork(command, mask, file_limits, output)
        except OSError as error:
            raise CommandError(self._name, error.errno or errno.EAGAIN) from None
        self._is_held = True
        self._was_signalled = False
        self._times, self._held_seconds = Times(), 0.0
        self.status: int | None = None
        self.killed_by = 0  # a signal's number

    def tasks(self) -> Sequence[int]:
        return (self._child.pid,)

    def times(self) -> Times:
        if self.status is None and not (self._is_held and self.starts_at_exec):
            self._add_up(self._kernel.process_times(self._child.pid))
        return self._times

    def has_ended(self) -> bool:
        return self._reap(wait=False)

    def release(self) -> None:
        self._is_held = False
        if self.starts_at_exec:  # the fork's own time is ours, not the command's
            self._held_seconds = self._kernel.task_time(self._child.pid, is_own_thread=False) or 0.0
        if number := self._kernel.release(self._child, run=True):
            self._reap(wait=True)
            raise CommandError(self._name, number)

    def pass_on(self, received: Signal) -> None:
        """Gives the command a signal that only we got. One that outlives the first of those gets SIGTERM."""
        if not received.from_terminal:
            self._kernel.kill(self._child.pid, signal.SIGTERM if self._was_signalled else received.number)
            self._was_signalled = True

    def terminate(self) -> None:
        if not self.has_ended():
            self._kernel.kill(self._child.pid, signal.SIGTERM)

    def close(self) -> None:
        """A command that was never released does not run. One that still runs is asked to end."""
        if self._is_held:
            self._is_held = False
            self._kernel.release(self._child, run=False)
            self._reap(wait=True)
        self.terminate()

    def _reap(self, wait: bool) -> bool:
        if self.status is None and (ended := self._kernel.reap(self._child.pid, wait)):
            code, spent = ended
            self._add_up(spent)
            self.status, self.killed_by = (code, 0) if code >= 0 else (_SIGNALLED - code, -code)
        return self.status is not None

    def _add_up(self, spent: Times | None) -> None:
        """A descendant that loses its parent takes its time along, but what has been seen of it stays."""
        if spent and sum(spent):
            share = 1 - self._held_seconds / sum(spent)
            self._times = Times(*map(max, self._times, (seconds * share for seconds in spent)))
