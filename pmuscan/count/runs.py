"""Counts while a command runs, or until a signal comes or the target ends: once, in intervals, or repeatedly."""

import contextlib
import math
import signal
from collections.abc import Collection, Generator, Iterator, Sequence

from pmuscan.count.meter import Meter
from pmuscan.count.request import Request
from pmuscan.count.schedule import Schedule
from pmuscan.count.targets import Workload
from pmuscan.errors import CountError
from pmuscan.live import syscall
from pmuscan.metrics.bindings import Metrics
from pmuscan.report.readings import Measurement, mean_measurement
from pmuscan.report.reports import Report, with_spread

_LOOK_EVERY = 0.05  # seconds between two looks at the target and the online CPUs


class Runs:
    """Whatever cannot be counted is refused when this is made, or else before the command is released."""

    def __init__(self, index: Metrics, request: Request, command: Sequence[str]) -> None:
        _check(request, command)
        self._request, self._command = request, command
        self._file_limits = syscall.kernel.file_limits()
        self._schedule = Schedule(index, request)
        self._target = self._schedule.target
        self._counts_command = bool(command) and not request.has_target
        self._was_interrupted = False
        self.warnings = self._schedule.warnings
        self.status = 0  # the command's: the first that was not 0

    def reports(self) -> Generator[Report, None, None]:
        """One for each interval, or one for the whole."""
        with syscall.kernel.holding_signals() as mask:
            if self._request.interval:
                elapsed = 0.0
                for measurement in self._run(0, mask):
                    elapsed += measurement.duration or 0
                    yield self._schedule.report(measurement._replace(time=elapsed))
            else:
                yield self._whole(mask)

    def _whole(self, mask: Collection[int]) -> Report:
        rounds: list[Measurement] = []
        while len(rounds) < self._request.repeats and not self._was_interrupted:
            runs: list[Measurement] = []
            for number in range(self._schedule.runs):
                if not self._was_interrupted:
                    runs += self._run(number, mask)
            if not (self._was_interrupted and rounds):  # a run that was cut short would drag the mean down
                rounds.append(mean_measurement(runs))
        report = self._schedule.report(mean_measurement(rounds))
        if self._request.repeats > 1:
            report = with_spread(report, [self._schedule.report(measurement) for measurement in rounds])
        warnings = list(report.warnings)
        if len(rounds) < self._request.repeats:
            warnings.append(f"interrupted after {len(rounds)} of the runs")
        if self._request.exact and any(0 < count.running < 1 for count in report.counts):
            warnings.append("some counts are scaled all the same, as another program took turns on the counters")
        return report._replace(warnings=tuple(warnings))

    def _run(self, number: int, mask: Collection[int]) -> Iterator[Measurement]:
        with contextlib.ExitStack() as stack:
            workload = None
            if self._command:
                workload = stack.enter_context(contextlib.closing(Workload(self._command, mask, self._file_limits)))
            meter = self._schedule.open(workload if workload and self._counts_command else self._target, number)
            stack.callback(meter.opened.close)
            meter.start_clock()
            meter.opened.enable()
            if workload:
                workload.release()
            since = meter.zero
            for _ in self._intervals(meter, workload):
                totals = meter.totals()
                yield meter.measure(totals, since)
                since = totals
            meter.stop_clock()  # it was started before the groups too, so its span is as long as each of theirs
            meter.opened.disable()
            if workload:
                self.status = self.status or workload.status or 0
            yield meter.measure(meter.totals(), since)

    def _intervals(self, meter: Meter, workload: Workload | None) -> Iterator[None]:
        """Waits for the end, and yields whenever an interval is over before that."""
        kernel, interval = syscall.kernel, self._request.interval or math.inf
        start = kernel.now()
        due = start + interval
        while not (workload or self._target).has_ended():
            if kernel.now() >= due:
                yield
                due = start + (math.floor((kernel.now() - start) / interval) + 1) * interval
            received = kernel.await_signal(max(min(due - kernel.now(), _LOOK_EVERY), 0))
            if received and received.number != signal.SIGCHLD:
                self._was_interrupted = True
                if not workload:
                    return
                workload.pass_on(received)
            meter.watch()
        if workload and workload.status == 128 + signal.SIGINT:  # Ctrl-C may reach it before it reaches us
            self._was_interrupted = True


def _check(request: Request, command: Sequence[str]) -> None:
    for option, is_given in (("-r", request.repeats > 1), ("--no-multiplex", request.exact)):
        if is_given and not command:
            raise CountError(f"{option} runs a command several times, and there is none", "give one after --")
        if is_given and request.interval:
            raise CountError(f"-I cannot be used with {option}, as the intervals of several runs do not add up")
