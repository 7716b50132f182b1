"""Every system call that counting makes. Tests put a scripted Kernel in place of the real one."""

import contextlib
import ctypes
import errno
import functools
import glob
import os
import resource
import select
import signal
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

# By the start of `uname -m`: the call's number for a 64-bit process, and for a 32-bit one.
_NUMBERS = (
    (("x86_64", "i386", "i486", "i586", "i686"), 298, 336),
    (("aarch64", "arm"), 241, 364),
    (("ppc",), 319, 319),
    (("s390",), 331, 331),
    (("riscv", "loongarch"), 241, 241),
)
_PID_CGROUP, _FD_CLOEXEC = 1 << 2, 1 << 3
_ENABLE, _DISABLE = 0x2400, 0x2401  # _IO('$', 0) and _IO('$', 1)
_POWER_IO = 1 << 29  # POWER gives "no argument" a direction bit of its own
_SI_KERNEL = 0x80
_SCHEDULER_CLOCK, _THREAD_CLOCK = 2, 4  # CPUCLOCK_SCHED and CPUCLOCK_PERTHREAD_MASK
_AWAITED = (signal.SIGINT, signal.SIGTERM, signal.SIGCHLD)


class Times(NamedTuple):
    """Seconds on a CPU."""

    user: float = 0.0
    system: float = 0.0


class Child(NamedTuple):
    """A process that waits to be released before it runs its command."""

    pid: int
    gate: int
    failure: int


class Signal(NamedTuple):
    number: int
    from_terminal: bool  # then the whole foreground group has it too


class Kernel:
    """The running kernel. Each method raises OSError as its system call does."""

    read = staticmethod(os.read)
    close = staticmethod(os.close)
    kill = staticmethod(os.kill)
    now = staticmethod(time.monotonic)
    thread_time = staticmethod(time.thread_time)
    sleep = staticmethod(time.sleep)

    def open(self, attr: bytes, pid: int, cpu: int, group: int, flags: int = 0) -> int:
        # On E2BIG the kernel writes its own size into the struct, so it gets a copy.
        descriptor = self._perf_event_open(ctypes.create_string_buffer(attr), pid, cpu, group, flags | _FD_CLOEXEC)
        if descriptor < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        return descriptor

    def open_in_cgroup(self, attr: bytes, folder: int, cpu: int, group: int) -> int:
        """`folder` is a descriptor of the cgroup's."""
        return self.open(attr, folder, cpu, group, _PID_CGROUP)

    @functools.cached_property
    def _perf_event_open(self) -> Callable[..., int]:
        machine, is_64_bit = os.uname().machine, ctypes.sizeof(ctypes.c_void_p) == 8
        for names, wide, narrow in _NUMBERS:
            if machine.startswith(names):
                call = ctypes.CDLL(None, use_errno=True).syscall
                call.restype, call.argtypes = ctypes.c_long, (ctypes.c_long, ctypes.c_char_p, *[ctypes.c_long] * 4)
                return functools.partial(call, wide if is_64_bit else narrow)
        raise OSError(errno.ENOSYS, f"the system call's number on {machine} is not known")

    def switch(self, leaders: Sequence[int], on: bool) -> Callable[[], object]:
        """A call that turns these groups on or off. What it executes is counted, so all else is done beforehand."""
        request = (_ENABLE if on else _DISABLE) | (_POWER_IO if os.uname().machine.startswith("ppc") else 0)
        calls = [functools.partial(self._ioctl, leader, request, None) for leader in leaders]
        if len(calls) == 1:
            return calls[0]

        def switch_all() -> None:
            for call in calls:
                call()

        return switch_all

    @functools.cached_property
    def _ioctl(self) -> Callable[..., object]:
        # A third of the instructions of fcntl.ioctl. PyDLL also keeps the GIL, so no other thread gets in between.
        ioctl = ctypes.PyDLL(None).ioctl
        ioctl.restype = None
        return ioctl

    def open_files(self) -> int:
        return len(os.listdir("/proc/self/fd"))

    def file_limits(self) -> tuple[int, int]:
        return resource.getrlimit(resource.RLIMIT_NOFILE)

    def set_file_limits(self, soft: int, hard: int) -> None:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))

    def move_to(self, cpus: Collection[int]) -> Collection[int]:
        """Lets this thread run only on these CPUs, and gives those that it had."""
        before = os.sched_getaffinity(0)
        os.sched_setaffinity(0, cpus)
        return before

    def is_running(self, task: int) -> bool:
        """Unlike threads(), it costs the same for any number of threads. A process may outlive its first thread."""
        import psutil

        with _looking_at(task):
            process = psutil.Process(task)
            return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
        return False

    def threads(self, task: int) -> dict[int, Times]:
        """All threads of the process that has this thread; none once it has ended."""
        import psutil

        with _looking_at(task):
            threads = psutil.Process(task).threads() if self.is_running(task) else ()
            return {thread.id: Times(thread.user_time, thread.system_time) for thread in threads}
        return {}

    def processes(self) -> list[int]:
        import psutil

        return psutil.pids()

    def descendants(self, pid: int) -> list[int]:
        """Parents before their children (proc_tid_children(5)). psutil would read every process of the machine."""
        children = [int(word) for path in glob.glob(f"/proc/{pid}/task/*/children") for word in _text(path).split()]
        return [found for child in children for found in (child, *self.descendants(child))]

    def task_name(self, task: int) -> str:
        return _text(f"/proc/{task}/task/{task}/comm").removesuffix("\n")

    def task_time(self, task: int, *, is_own_thread: bool) -> float | None:
        """The exact CPU time of a process, or of a thread of ours, as by clock_getcpuclockid(3). None once it ends."""
        try:
            return time.clock_gettime(~task << 3 | _SCHEDULER_CLOCK | (_THREAD_CLOCK if is_own_thread else 0))
        except OSError:
            return None

    def process_times(self, pid: int) -> Times | None:
        """With those of its descendants, both running and waited for. None once it is gone."""
        import psutil

        user = system = 0.0
        for task in (pid, *self.descendants(pid)):
            try:
                spent = psutil.Process(task).cpu_times()
            except psutil.Error:
                if task == pid:
                    return None
            else:
                user, system = user + spent.user + spent.children_user, system + spent.system + spent.children_system
        return Times(user, system)

    def cgroup_mount(self) -> str | None:
        import psutil

        return next((mount.mountpoint for mount in psutil.disk_partitions(all=True) if mount.fstype == "cgroup2"), None)

    def own_times(self) -> Times:
        own, children = resource.getrusage(resource.RUSAGE_SELF), resource.getrusage(resource.RUSAGE_CHILDREN)
        return Times(own.ru_utime + children.ru_utime, own.ru_stime + children.ru_stime)

    def cpu_times(self) -> dict[int, Times]:
        """By online CPU (proc_stat(5)). psutil drops the CPUs' numbers."""
        tick = os.sysconf("SC_CLK_TCK")
        with open("/proc/stat") as lines:
            rows = [line.split() for line in lines if line.startswith("cpu") and line[3].isdigit()]
        return {int(row[0][3:]): Times((int(row[1]) + int(row[2])) / tick, int(row[3]) / tick) for row in rows}

    @contextlib.contextmanager
    def holding_signals(self) -> Iterator[Collection[int]]:
        """Inside, Ctrl-C, SIGTERM and a child's end come only through await_signal(). Gives the mask from before."""
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)
        if signal.getsignal(signal.SIGCHLD) == signal.SIG_IGN:  # the kernel would drop the command's status
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        try:
            yield mask
        finally:
            while signal.sigtimedwait(_AWAITED, 0):
                pass
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def await_signal(self, seconds: float, pipe: int | None = None) -> Signal | None:
        """The wait also ends when there is something to read in `pipe`."""
        if pipe is not None:
            waiting = select.poll()
            waiting.register(pipe, select.POLLIN)
            waiting.register(self._signals, select.POLLIN)
            waiting.poll(seconds * 1000)
            seconds = 0
        found = signal.sigtimedwait(_AWAITED, seconds)
        return Signal(found.si_signo, found.si_code == _SI_KERNEL) if found else None

    @functools.cached_property
    def _signals(self) -> int:
        """A descriptor that is readable while an awaited signal is pending (signalfd(2))."""
        mask = (ctypes.c_ulong * 32)(sum(1 << number - 1 for number in _AWAITED))
        return int(ctypes.CDLL(None).signalfd(-1, mask, os.O_CLOEXEC))

    def fork(
        self, command: Sequence[str], mask: Collection[int], file_limits: tuple[int, int], output: int | None = None
    ) -> Child:
        """A child that will run the command, with this signal mask and these limits on descriptors.

        Given `output`, it writes both of its streams there, and reads nothing.
        """
        words = (ctypes.c_char_p * (len(command) + 1))(*map(os.fsencode, command))
        execvp = ctypes.CDLL(None, use_errno=True).execvp  # unlike os.execvp, it runs a script that has no #! line
        (waiting, gate), (failure, failing) = os.pipe(), os.pipe()
        if pid := os.fork():
            os.close(waiting)
            os.close(failing)
            return Child(pid, gate, failure)
        try:
            os.close(gate)
            if output is not None:
                for stream, file in enumerate((os.open(os.devnull, os.O_RDONLY), output, output)):
                    os.dup2(file, stream)
            self.set_file_limits(*file_limits)
            _restore_locale()
            handled = [number for number in _AWAITED if callable(signal.getsignal(number))]
            for number in (signal.SIGPIPE, signal.SIGXFSZ, *handled):  # Python ignores the first two
                signal.signal(number, signal.SIG_DFL)
            if os.read(waiting, 1):
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)
                execvp(words[0], words)
                os.write(failing, bytes([ctypes.get_errno()]))
        finally:
            os._exit(127)

    def release(self, child: Child, run: bool) -> int:
        """Lets the child run its command, or end without. Gives the errno of its exec, or 0."""
        try:
            if run:
                os.write(child.gate, b"x")
        finally:
            os.close(child.gate)
        with open(child.failure, "rb") as failure:
            return int.from_bytes(failure.read(), "little")

    def reap(self, pid: int, wait: bool) -> tuple[int, Times] | None:
        """A child's exit code (-N after signal N) and times, or None while it runs."""
        found, status, usage = os.wait4(pid, 0 if wait else os.WNOHANG)
        return (os.waitstatus_to_exitcode(status), Times(usage.ru_utime, usage.ru_stime)) if found else None


@contextlib.contextmanager
def _looking_at(task: int) -> Iterator[None]:
    """The block is left early if the task is gone."""
    import psutil

    try:
        yield
    except psutil.NoSuchProcess:
        pass
    except psutil.AccessDenied:
        raise OSError(errno.EACCES, os.strerror(errno.EACCES), f"/proc/{task}") from None


def _text(path: str) -> str:
    """A file of a task; empty once the task is gone."""
    with contextlib.suppress(OSError), open(path, errors="replace") as file:
        return file.read()
    return ""


def _restore_locale() -> None:
    """In the C locale Python sets LC_CTYPE for itself (PEP 538), and that would slow down a grep or a sort."""
    with contextlib.suppress(OSError), open("/proc/self/environ", "rb") as file:
        given = dict(entry.partition(b"=")[::2] for entry in file.read().split(b"\0"))
        os.unsetenv("LC_CTYPE")
        if b"LC_CTYPE" in given:
            os.putenv(b"LC_CTYPE", given[b"LC_CTYPE"])


kernel = Kernel()
