"""Counts while a command runs, or until a signal comes or the target ends: once, in intervals, or repeatedly."""

import contextlib
import math
import os
import re
import select
import signal
import stat
from collections.abc import Collection, Generator, Iterator, Sequence
from io import FileIO

from pmuscan.count.meter import Meter, Totals
from pmuscan.count.request import Request
from pmuscan.count.schedule import Schedule
from pmuscan.count.targets import Workload
from pmuscan.errors import CountError
from pmuscan.fileio.files import cause_of
from pmuscan.live import syscall
from pmuscan.metrics.bindings import Metrics
from pmuscan.report.readings import Measurement, mean_measurement
from pmuscan.report.reports import Report, mean_of

_LOOK_EVERY = 0.05  # seconds between two looks at the target and the online CPUs
_ACK = b"ack\n\0"  # perf sends the NUL too, and programs read five bytes
_FORMS = "fifo:CTL[,ACK] or fd:N[,M]"


class Control:
    """`--control`: a pipe through which a program turns counting on and off, by the protocol of perf-stat(1)."""

    def __init__(self, text: str) -> None:
        kind, _, rest = text.partition(":")
        names = rest.split(",")
        if kind not in ("fifo", "fd") or len(names) > 2 or not all(names):
            raise CountError(f"--control takes {_FORMS}, not '{text}'")
        self._files = [_open(kind, name, mode) for name, mode in zip(names, ("rb", "wb"), strict=False)]
        self.pipe: int | None = self._files[0].fileno()  # None once its writers are gone
        self._unfinished = b""

    def commands(self) -> Iterator[str]:
        """Those that have come in whole, with no waiting. Each is acknowledged once the caller has dealt with it."""
        if self.pipe is None:
            return
        waiting = select.poll()
        waiting.register(self.pipe, select.POLLIN)
        if not waiting.poll(0):
            return
        if not (data := os.read(self.pipe, 4096)):
            self.pipe, data = None, b"\n"
        *lines, self._unfinished = re.split(rb"[\n\0]", self._unfinished + data)
        for line in filter(None, map(bytes.strip, lines)):
            yield line.decode(errors="replace")
            for ack in self._files[1:]:
                with contextlib.suppress(BrokenPipeError):  # nobody waits for it any more
                    ack.write(_ACK)

    def close(self) -> None:
        for file in self._files:
            file.close()


def _open(kind: str, name: str, mode: str) -> FileIO:
    try:
        if kind == "fd":
            if not name.isdecimal() or len(name) > 9:
                raise CountError(f"--control takes {_FORMS}, and '{name}' is no descriptor's number")
            return FileIO(int(name), mode, closefd=False)
        if not stat.S_ISFIFO(os.stat(name).st_mode):
            raise CountError(f"--control: {name} is not a FIFO", "make it with mkfifo")
        # With both ends held, opening does not wait, and the pipe outlasts each of the program's own opens.
        return FileIO(os.open(name, os.O_RDWR | os.O_NONBLOCK), mode)
    except OSError as error:
        remedy = "make it with mkfifo" if kind == "fifo" else "open it first, as with the shell's `exec 9<>FILE`"
        raise CountError(f"--control: {kind} {name}: {cause_of(error)}", remedy) from None


class Runs:
    """Whatever cannot be counted is refused when this is made, or else before the command is released."""

    def __init__(self, index: Metrics, request: Request, command: Sequence[str]) -> None:
        _check(request, command)
        self._request, self._command = request, tuple(command)
        self._file_limits = syscall.kernel.file_limits()
        self._schedule = Schedule(index, request)
        self._rounds: list[Measurement] = []
        self._notes: dict[str, None] = {}
        self._mask: Collection[int] = ()  # of signals, for the command
        self._control: Control | None = None
        self.was_interrupted = False
        self.warnings = self._schedule.warnings
        self.status = 0  # the command's: the first that was not 0

    def reports(self) -> Generator[Report, None, None]:
        """One for each interval, or one for the whole."""
        with self._listening():
            if self._request.interval:
                with self._between_hooks():
                    yield from map(self._report, self._run(0, None))
                return
            while len(self._rounds) < self._request.repeats and not self.was_interrupted:
                self._round(None, keep=True)
            if self._rounds:
                yield self.report()

    def once(self, output: int | None = None, *, keep: bool = True) -> None:
        """One more of the repeats, with the command's streams sent to `output`. One not kept only warms up."""
        with self._listening():
            self._round(output, keep=keep)

    def report(self) -> Report:
        """The mean of the repeats so far."""
        report = self._report(mean_measurement(self._rounds), is_mean=len(self._rounds) > 1)
        if self._request.repeats > 1 or len(self._rounds) > 1:
            report = mean_of(list(map(self._report, self._rounds)), report)
        warnings = list(report.warnings)
        if len(self._rounds) < self._request.repeats:
            warnings.append(f"interrupted after {len(self._rounds)} of the runs")
        if self._request.exact and any(0 < count.running < 1 for count in report.counts):
            warnings.append("some counts are scaled all the same, as another program took turns on the counters")
        return report._replace(warnings=tuple(warnings))

    def _report(self, measurement: Measurement, is_mean: bool = False) -> Report:
        report = self._schedule.report(measurement, is_mean=is_mean)
        return report._replace(command=self._command or None, warnings=(*report.warnings, *self._notes))

    @contextlib.contextmanager
    def _listening(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            self._mask = stack.enter_context(syscall.kernel.holding_signals())
            if self._request.control:
                self._control = stack.enter_context(contextlib.closing(Control(self._request.control)))
            yield

    def _round(self, output: int | None, *, keep: bool) -> None:
        runs: list[Measurement] = []
        for number in range(self._schedule.runs):
            if not self.was_interrupted:
                with self._between_hooks():
                    runs += self._run(number, output)
        if runs and keep and not (self.was_interrupted and self._rounds):  # a run cut short would drag the mean down
            self._rounds.append(mean_measurement(runs))

    @contextlib.contextmanager
    def _between_hooks(self) -> Iterator[None]:
        if status := self._shell(self._request.pre):
            raise CountError(f"the --pre command ended with the status {status}, so the run was not started")
        yield
        if status := self._shell(self._request.post):
            self._notes[f"the --post command ended with the status {status}"] = None
            self.status = self.status or status

    def _shell(self, line: str | None) -> int | None:
        if line is None:
            return None
        with contextlib.closing(Workload(["/bin/sh", "-c", line], self._mask, self._file_limits)) as shell:
            shell.release()
            self._await_end(shell)
            return shell.status

    def _run(self, number: int, output: int | None) -> Iterator[Measurement]:
        request, target = self._request, self._schedule.target
        with contextlib.ExitStack() as stack:
            workload = None
            if self._command:
                workload = Workload(self._command, self._mask, self._file_limits, output)
                stack.callback(workload.close)
                workload.starts_at_exec = not request.delay
            counted = workload if workload and not request.has_target else target
            meter = self._schedule.open(counted, number, with_times=not request.interval)
            stack.callback(meter.opened.close)
            if request.delay:
                counted.times()  # the first look loads psutil, which must not lengthen the delay
            else:
                meter.start_clock()
                meter.opened.enable_before_exec()
            start = syscall.kernel.now() + max(request.delay, 0)
            if workload:
                workload.release()
            since = Totals()
            for nth, (time, is_last) in enumerate(self._moments(meter, workload, start), 1):
                if is_last := is_last or nth == request.interval_count:
                    _turn(meter, on=False)
                totals = meter.totals()
                yield meter.measure(totals.minus(since), time if request.interval else None)
                since = totals
                if is_last:
                    break
            if workload:
                self._finish(workload)

    def _moments(self, meter: Meter, workload: Workload | None, start: float) -> Iterator[tuple[float, bool]]:
        """Waits, and yields at the end of each interval and at the very end: the time, and whether it is the last."""
        kernel, request = syscall.kernel, self._request
        is_delayed, interval = request.delay > 0, request.interval or math.inf
        due, end = start + interval, start + (request.timeout or math.inf)
        while not (workload or self._schedule.target).has_ended() and (now := kernel.now()) < end:
            if is_delayed and now >= start:
                is_delayed = False
                _turn(meter, on=True)
            if now >= due:
                yield now - start, False
                due = start + (math.floor((kernel.now() - start) / interval) + 1) * interval
            wait = min(start if is_delayed else due, end) - kernel.now()
            if self._await_signal(max(min(wait, _LOOK_EVERY), 0), workload) and not workload:
                break
            self._obey(meter)
            meter.watch()
        if is_delayed:
            self._notes["the run ended before its delay did, so nothing was counted"] = None
        yield max(kernel.now() - start, 0), True

    def _obey(self, meter: Meter | None) -> None:
        """Once counting is over there is no meter, but the program still waits for its answers."""
        for command in self._control.commands() if self._control else ():
            if command not in ("enable", "disable", "ping"):
                self._notes[f"--control takes enable, disable and ping, so '{command[:40]}' did nothing"] = None
            elif meter and command != "ping":
                _turn(meter, on=command == "enable")

    def _finish(self, workload: Workload) -> None:
        """As in perf, a command outlives --interval-count. One that --timeout ends has not failed."""
        is_timed_out = bool(self._request.timeout) and not workload.has_ended()
        if is_timed_out:
            workload.terminate()
        self._await_end(workload)
        if not (is_timed_out and workload.killed_by == signal.SIGTERM):
            self.status = self.status or workload.status or 0

    def _await_end(self, workload: Workload) -> None:
        while not workload.has_ended():
            self._await_signal(_LOOK_EVERY, workload)
            self._obey(None)
        self._await_signal(0, None)  # a Ctrl-C that ended the command may reach us only now
        self.was_interrupted |= workload.killed_by == signal.SIGINT

    def _await_signal(self, seconds: float, workload: Workload | None) -> bool:
        """Whether we were told to stop. The command decides for itself whether it does."""
        received = syscall.kernel.await_signal(seconds, self._control.pipe if self._control else None)
        if not received or received.number == signal.SIGCHLD:
            return False
        self.was_interrupted = True
        if workload:
            workload.pass_on(received)
        return True


def _turn(meter: Meter, *, on: bool) -> None:
    """The clock goes first both ways, so that its span is as long as each group's."""
    if on and not meter.opened.is_on:
        meter.start_clock()
        meter.opened.enable()
    elif not on:
        meter.stop_clock()
        meter.opened.disable()


def _check(request: Request, command: Sequence[str]) -> None:
    for option, is_given in (("-r", request.repeats > 1), ("--no-multiplex", request.exact)):
        if is_given and not command:
            raise CountError(f"{option} runs a command several times, and there is none", "give one after --")
        if is_given and request.interval:
            raise CountError(f"-I cannot be used with {option}, as the intervals of several runs do not add up")
    if request.interval_count and not request.interval:
        raise CountError("--interval-count counts the intervals of -I, which is not given")
    if request.delay < 0 and not request.control:
        raise CountError("with -D -1, nothing would ever turn counting on", "add --control")
