"""machine.count(): counting from Python."""

from __future__ import annotations

import functools
import threading
import weakref
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from pmuscan.count.request import Request
from pmuscan.count.schedule import Schedule
from pmuscan.errors import CountError
from pmuscan.metrics.bindings import Metrics
from pmuscan.report.reports import Report

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_EMPTY_BLOCKS = 9  # the first few are slower, until Python has adapted their code


class Counter:
    """Counts only inside `with counter:`, or in a function that it decorates. The blocks' counts add up."""

    def __init__(self, index: Metrics, request: Request) -> None:
        self._schedule = Schedule(index, request)
        self._meter = self._schedule.open(self._schedule.target)
        self._counters = self._meter.opened
        self._close = weakref.finalize(self, self._counters.close)
        self._start = self._last_interval = self._meter.zero
        self._depth = 0
        others = () if request.has_target else threading.enumerate()
        self._uncounted = weakref.WeakSet(thread for thread in others if thread is not threading.current_thread())

    def __enter__(self) -> Counter:
        self._check_open()
        if self._uncounted and threading.current_thread() in self._uncounted:
            cause = "this thread already ran when the counter was made in another, so it would not be counted"
            raise CountError(cause, "make the counter in this thread, or pass pids=[os.getpid()]")
        self._meter.watch()
        self._depth += 1
        if self._depth == 1:
            self._meter.start_clock()
            self._counters.enable()
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self._depth -= 1
        if not self._depth:
            self._counters.disable()
            self._meter.stop_clock()

    def __call__(self, function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        import inspect

        kinds = (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
        if any(is_kind(function) for is_kind in kinds):
            raise CountError("a coroutine or generator does its work after the call", "use `with counter:` inside it")

        @functools.wraps(function)
        def counted(*args: Arguments.args, **keywords: Arguments.kwargs) -> Result:
            with self:
                return function(*args, **keywords)

        return counted

    def read(self) -> Report:
        """All that has been counted so far. It may be called inside a block."""
        self._check_open()
        return self._schedule.report(self._meter.measure(self._meter.totals(), self._start))

    def interval(self) -> Report:
        """What has been counted since the last call of this method."""
        self._check_open()
        since, self._last_interval = self._last_interval, self._meter.totals()
        time = self._last_interval.seconds[0] - self._start.seconds[0]
        return self._schedule.report(self._meter.measure(self._last_interval, since, time))

    def overhead(self) -> Report:
        """What one empty block counts: the least of several, which read() and interval() leave out."""
        self._check_open()
        if self._depth:
            raise CountError("the overhead cannot be measured inside a block")
        first = before = self._meter.totals()
        reports = []
        for _ in range(_EMPTY_BLOCKS):
            with self:
                pass
            since, before = before, self._meter.totals()
            reports.append(self._schedule.report(self._meter.measure(before, since)))
        self._start = before.minus(first.minus(self._start))
        self._last_interval = before.minus(first.minus(self._last_interval))
        columns = zip(*(report.counts for report in reports), strict=True)
        least = tuple(min(counts, key=lambda count: (count.value is None, count.value or 0)) for counts in columns)
        return Report(min(report.duration or 0.0 for report in reports), least)

    def close(self) -> None:
        """Gives the descriptors back. Read the report first."""
        self._close()

    def _check_open(self) -> None:
        if not self._close.alive:
            raise CountError("the counter is closed")
