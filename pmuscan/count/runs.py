"""Counts while a command runs, or until a signal comes or the target ends: once, in intervals, or repeatedly."""

from __future__ import annotations

import contextlib
import math
import signal
from collections.abc import Collection, Generator, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from pmuscan.count.meter import Layout, Meter, Seconds, Tally
from pmuscan.count.request import CountRequest, target_of
from pmuscan.count.schedule import Reporter, schedule_for
from pmuscan.count.targets import Workload
from pmuscan.errors import CountError
from pmuscan.live import syscall
from pmuscan.live.groups import Spot
from pmuscan.report.reports import Reading, Report

if TYPE_CHECKING:
    from pmuscan.machine import Machine


_LOOK_EVERY = 0.05  # seconds between two looks at the target and the online CPUs


class Timing(NamedTuple):
    interval: float | None = None  # seconds
    repeats: int = 1
    exact: bool = False  # as many runs as it takes to multiplex nothing


class Runs:
    """Whatever cannot be counted is refused when this is made, or else before the command is released."""

    def __init__(self, machine: Machine, request: CountRequest, command: Sequence[str], timing: Timing) -> None:
        _check(timing, command)
        self._hardware, self._command, self._timing = machine.hardware, command, timing
        self._file_limits = syscall.kernel.file_limits()
        self._target = target_of(machine, request)
        self._counts_command = bool(command) and not request.has_target
        self._schedule = schedule_for(machine, request, self._target.cpus, exact=timing.exact)
        self._reporter = Reporter(machine, self._schedule)
        self._was_interrupted = False
        self.warnings = self._schedule.warnings
        self.status = 0  # the command's: the first that was not 0

    def reports(self) -> Generator[Report, None, None]:
        """One for each interval, or one for the whole."""
        with syscall.kernel.holding_signals() as mask:
            if self._timing.interval:
                elapsed = 0.0
                for tally in self._run(self._schedule.layouts[0], mask):
                    elapsed += tally.seconds.duration
                    yield self._reporter.report(tally, time=elapsed)
            else:
                yield self._whole(mask)

    def _whole(self, mask: Collection[int]) -> Report:
        rounds: list[Tally] = []
        while len(rounds) < self._timing.repeats and not self._was_interrupted:
            tallies: list[Tally] = []
            for layout in self._schedule.layouts:
                if not self._was_interrupted:
                    tallies += self._run(layout, mask)
            if not (self._was_interrupted and rounds):  # a run that was cut short would drag the mean down
                rounds.append(joined(tallies))
        report = self._reporter.report(mean_of(rounds))
        if self._timing.repeats > 1:
            report = self._reporter.with_spread(report, rounds)
        warnings = list(report.warnings)
        if len(rounds) < self._timing.repeats:
            warnings.append(f"interrupted after {len(rounds)} of the runs")
        if self._timing.exact and any(0 < count.running < 1 for count in report.counts):
            warnings.append("some counts are scaled all the same, as another program took turns on the counters")
        return report._replace(warnings=tuple(warnings))

    def _run(self, layout: Layout, mask: Collection[int]) -> Iterator[Tally]:
        with contextlib.ExitStack() as stack:
            workload = None
            if self._command:
                workload = stack.enter_context(contextlib.closing(Workload(self._command, mask, self._file_limits)))
            meter = Meter(self._hardware, layout, workload if workload and self._counts_command else self._target)
            stack.callback(meter.counters.close)
            meter.start_clock()
            meter.counters.enable()
            if workload:
                workload.release()
            since = meter.zero
            for _ in self._intervals(meter, workload):
                totals = meter.totals()
                yield meter.tally(totals, since)
                since = totals
            meter.stop_clock()  # it was started before the groups too, so its span is as long as each of theirs
            meter.counters.disable()
            if workload:
                self.status = self.status or workload.status or 0
            yield meter.tally(meter.totals(), since)

    def _intervals(self, meter: Meter, workload: Workload | None) -> Iterator[None]:
        """Waits for the end, and yields whenever an interval is over before that."""
        kernel, interval = syscall.kernel, self._timing.interval or math.inf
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


def _check(timing: Timing, command: Sequence[str]) -> None:
    for option, is_given in (("-r", timing.repeats > 1), ("--no-multiplex", timing.exact)):
        if is_given and not command:
            raise CountError(f"{option} runs a command several times, and there is none", "give one after --")
        if is_given and timing.interval:
            raise CountError(f"-I cannot be used with {option}, as the intervals of several runs do not add up")


def joined(tallies: Sequence[Tally]) -> Tally:
    """Runs that each counted other events."""
    readings: dict[str | None, dict[Spot, Reading]] = {}
    for tally in tallies:
        for place, found in tally.readings.items():
            readings.setdefault(place, {}).update(found)
    return _with_mean_times(readings, tallies)


def mean_of(tallies: Sequence[Tally]) -> Tally:
    """Runs that each counted the same events."""
    if len(tallies) == 1:
        return tallies[0]
    readings = {
        place: {spot: _mean([tally.readings[place][spot] for tally in tallies]) for spot in found}
        for place, found in tallies[0].readings.items()
    }
    return _with_mean_times(readings, tallies)


def _with_mean_times(readings: dict[str | None, dict[Spot, Reading]], tallies: Sequence[Tally]) -> Tally:
    seconds = Seconds(*(sum(column) / len(tallies) for column in zip(*(t.seconds for t in tallies), strict=True)))
    return Tally(readings, seconds, tuple(dict.fromkeys(warning for tally in tallies for warning in tally.warnings)))


def _mean(readings: Sequence[Reading]) -> Reading:
    """A run in which the event got no turn tells nothing. One spent on another core type adds 0 to this type."""
    counts = [reading.count or 0 for reading in readings if reading.count is not None or not reading.enabled]
    enabled = sum(reading.enabled for reading in readings)
    running = sum(reading.running * reading.enabled for reading in readings) / enabled if enabled else 0.0
    counted = next((reading for reading in readings if reading.count is not None), None)
    if counted is None:
        return max(readings, key=lambda reading: reading.enabled)
    return counted._replace(count=sum(counts) / len(counts), running=running, enabled=enabled / len(readings))
