"""machine.count(): counting from Python."""

from __future__ import annotations

import functools
import threading
import weakref
from collections.abc import Callable, Mapping
from typing import ParamSpec, TypeVar

from pmuscan.count.blocks import Blocks
from pmuscan.count.meter import Totals
from pmuscan.count.request import Request
from pmuscan.count.schedule import Schedule
from pmuscan.count.targets import CallingThread, Cgroups
from pmuscan.errors import CountError
from pmuscan.metrics.bindings import Metrics
from pmuscan.report.reports import Report
from pmuscan.wording import some_of

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Own = TypeVar("Own", bound="Region")

_EMPTY_BLOCKS = 9  # the first few are slower, until Python has adapted their code


class _Exit:
    """Gives each `with` statement an __exit__ of its own. Blocks.prepare_exit() says why."""

    def __get__(self, region: Region | None, kind: object = None) -> Callable[..., None]:
        if region is None:  # as an ExitStack asks for it
            return lambda region, *exception: region.__exit__(*exception)
        return region._blocks.prepare_exit(region._name)


class Region:
    """Counts inside `with`, or in a function that it decorates. Made by Counter.region()."""

    def __init__(self, blocks: Blocks, name: str | None) -> None:
        self._blocks, self._name = blocks, name

    def __enter__(self: Own) -> Own:
        with self._blocks.lock:
            if self._blocks.enter(self._name):
                self._blocks.meter.opened.enable()  # last of all, as whatever follows is counted
        return self

    __exit__ = _Exit()

    def __call__(self, function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        import inspect

        kinds = (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
        if any(is_kind(function) for is_kind in kinds):
            cause = "a coroutine or generator does its work after the call"
            raise CountError(cause, "use `with counter:` inside it, around code that neither awaits nor yields")

        @functools.wraps(function)
        def counted(*args: Arguments.args, **keywords: Arguments.kwargs) -> Result:
            with self:
                return function(*args, **keywords)

        return counted


class Counter(Region):
    """Counts only inside `with counter:`, or in a function that it decorates. The blocks' counts add up."""

    def __init__(self, index: Metrics, request: Request) -> None:
        self._schedule = Schedule(index, request)
        self._follows_cgroups = request.follows_cgroups
        self._meter = self._schedule.open(self._schedule.target if request.has_target else CallingThread())
        others = () if request.has_target else threading.enumerate()
        uncounted = weakref.WeakSet(thread for thread in others if thread is not threading.current_thread())
        super().__init__(Blocks(self._meter, uncounted), None)
        self._start = Totals()
        self._last_interval: dict[str | None, Totals] = {}

    def region(self, name: str) -> Region:
        """A block that also adds to the rows whose place is this name. Regions may nest and repeat."""
        if not isinstance(name, str) or not name:
            raise CountError(f"a region's name is some text, not {name!r}")
        return Region(self._blocks, name)

    def read(self) -> Report:
        """All that has been counted so far. It may be called inside a block."""
        return self._report(self._blocks.totals(), {None: self._start}, None)

    def interval(self) -> Report:
        """What has been counted since the last call of this method."""
        with self._blocks.lock:
            since, self._last_interval = self._last_interval, self._blocks.totals()
            report = self._report(self._last_interval, since, self._last_interval[None].minus(self._start).seconds[0])
            if self._follows_cgroups and isinstance(cgroups := self._schedule.target, Cgroups):
                return report._replace(warnings=(*report.warnings, *self._meter.opened.follow_cgroups(cgroups)))
            return report

    def overhead(self) -> Report:
        """What one empty block counts: the least of several, which read() and interval() leave out.

        A decorated function counts this too, and besides it the cost of calling the function with its arguments.
        """
        with self._blocks.lock:
            if self._blocks.open:
                raise CountError("the overhead cannot be measured inside a block")
            first = before = self._blocks.totals()[None]
            reports = []
            for _ in range(_EMPTY_BLOCKS):
                with self:
                    pass
                since, before = before, self._meter.totals()
                reports.append(self._schedule.report(self._meter.measure(before.minus(since))))
            self._start = before.minus(first).plus(self._start)
            self._last_interval[None] = before.minus(first).plus(self._last_interval.get(None, Totals()))
        columns = zip(*(report.counts for report in reports), strict=True)
        least = tuple(min(counts, key=lambda count: (count.value is None, count.value or 0)) for counts in columns)
        return Report(min(report.duration or 0.0 for report in reports), least)

    def close(self) -> None:
        """Gives the descriptors back. Read the report first."""
        with self._blocks.lock:
            self._blocks.close()

    def _report(
        self, totals: Mapping[str | None, Totals], since: Mapping[str | None, Totals], time: float | None
    ) -> Report:
        """Each region has a duration of its own, and so a report, whose rows follow those of the whole."""
        whole, *regions = (
            self._schedule.report(self._meter.measure(own.minus(since.get(name, Totals())), time), name)
            for name, own in totals.items()
        )
        warnings = [warning for report in (whole, *regions) for warning in report.warnings]
        if names := self._blocks.overlapping:
            warnings.append(f"another thread was in a block during {some_of(names)}, so its work is in that region too")
        return whole._replace(
            counts=tuple(row for report in (whole, *regions) for row in report.counts),
            metrics=tuple(row for report in (whole, *regions) for row in report.metrics),
            warnings=tuple(dict.fromkeys(warnings)),
        )
