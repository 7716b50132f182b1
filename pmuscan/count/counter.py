"""machine.count(): counting from Python, in `with` blocks that stay right under threads, forks and Ctrl-C."""

from __future__ import annotations

import functools
import mmap
import os
import threading
import weakref
from collections.abc import Callable, Mapping
from typing import ParamSpec, TypeVar

from pmuscan.count.meter import Meter, Totals
from pmuscan.count.request import Request
from pmuscan.count.schedule import Schedule
from pmuscan.count.targets import CallingThread, Cgroups, Target
from pmuscan.errors import CountError
from pmuscan.metrics.bindings import Metrics
from pmuscan.report.readings import Count
from pmuscan.report.reports import Report, Row
from pmuscan.wording import some_of

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Own = TypeVar("Own", bound="Region")

_EMPTY_BLOCKS = 9  # the first few are slower, until Python has adapted their code
_coming = threading.local()  # the block whose `with` statement has looked up __exit__, and calls __enter__ next
_everyone: weakref.WeakSet[Blocks] = weakref.WeakSet()


class _Block:
    __slots__ = ("guard", "region", "thread")

    def __init__(self, region: str | None) -> None:
        self.region, self.thread = region, threading.get_ident()
        self.guard: Callable[[], object] | None = None  # alive for as long as its `with` statement lasts


class Blocks:
    """The groups are on while any block is open. Each step may be cut short by Ctrl-C, and is then done again."""

    def __init__(self, meter: Meter, target: Target) -> None:
        self.meter, self.lock, self._outsiders = meter, threading.RLock(), target.outsiders
        self.open: list[_Block] = []
        self.overlapping: dict[str, None] = {}  # regions that were open beside a block of another thread
        self.close = weakref.finalize(self, meter.close)
        self._regions: Mapping[str, Totals] = {}  # up to the mark
        self._running: set[str] = set()
        self._mark = Totals()
        self._is_forked = False
        self._is_on = mmap.mmap(-1, 1)  # a forked child sees it too
        _everyone.add(self)

    def check_open(self) -> None:
        if not self.close.alive:
            raise CountError("the counter is closed")

    def totals(self) -> dict[str | None, Totals]:
        """Of all blocks, and of each region."""
        with self.lock:
            self.check_open()
            now = self.meter.totals()
            return {None: now, **self._regions_at(now)}  # type: ignore[dict-item]

    def prepare_exit(self, region: str | None) -> Callable[[object, object, object], None]:
        """A `with` statement's own __exit__.

        Ctrl-C can strike as __exit__ begins, before any `try` in it. But the statement drops this object however it
        ends, and the block is then ended for it.
        """
        block = _coming.block = _Block(region)
        leave = functools.partial(Blocks.leave, self, block)
        block.guard = weakref.ref(leave, lambda _: self._end(block))
        return leave

    def enter(self, region: str | None) -> bool:
        """Whether the groups are now to be enabled. The caller does that, and holds the lock meanwhile."""
        block = vars(_coming).pop("block", None)
        if not (block and block.guard and block.guard()):  # __enter__ is called by hand, or by an ExitStack
            block = _Block(region)
        self.check_open()
        if self._is_forked:  # a child shares its parent's events, so only the parent switches them
            if region is None and self._is_on[0]:
                return False
            cause = f"a forked process cannot begin a {'block' if region is None else 'region'} of its parent's counter"
            raise CountError(cause, "put one block around all the work in the parent, or make a counter in the child")
        if self._outsiders and threading.get_native_id() in self._outsiders:
            cause = "this thread already ran when the counter was made in another, so it would not be counted"
            raise CountError(cause, "make the counter in this thread, or pass pids=[os.getpid()]")
        self.meter.watch()
        self.open.append(block)
        self._follow_regions()
        if self.meter.opened.is_on:
            return False
        self._is_on[0] = True
        self.meter.start_clock()
        return True

    def leave(self, block: _Block, kind: object, error: object, traceback: object) -> None:
        with self.lock:
            if len(self.open) == 1:  # first of all, as whatever comes before it is counted
                self.meter.opened.disable()
            self._end(block if block in self.open else self._entered_by_hand(block.region))
            block.guard = None

    def _entered_by_hand(self, region: str | None) -> _Block | None:
        return next((block for block in reversed(self.open) if block.region == region and not block.guard), None)

    def _end(self, block: _Block | None) -> None:
        with self.lock:
            self.open = [other for other in self.open if other is not block]
            if self._is_forked:
                return
            if not self.open and self.meter.opened.is_on:
                self.meter.opened.disable()
                self._is_on[0] = False
                self.meter.stop_clock()
            self._follow_regions()

    def _follow_regions(self) -> None:
        running = {block.region for block in self.open if block.region is not None}
        if running and len({block.thread for block in self.open}) > 1:
            self.overlapping |= dict.fromkeys(sorted(running))
        if running != self._running and self.close.alive:
            now = self.meter.totals()
            regions = self._regions_at(now) | {name: now.minus(now) for name in running.difference(self._regions)}
            self._regions, self._running, self._mark = regions, running, now

    def _regions_at(self, now: Totals) -> dict[str, Totals]:
        return {**self._regions, **{name: now.minus(self._mark).plus(self._regions[name]) for name in self._running}}


def _after_fork() -> None:
    for blocks in _everyone:
        blocks.lock, blocks.open, blocks._is_forked = threading.RLock(), [], True


os.register_at_fork(after_in_child=_after_fork)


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
        target = self._schedule.target if request.has_target else CallingThread()
        self._meter = self._schedule.open(target)
        super().__init__(Blocks(self._meter, target), None)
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
        spans = {name: own.minus(since.get(name, Totals())) for name, own in totals.items()}
        reports = {name: self._schedule.report(self._meter.measure(span, time)) for name, span in spans.items()}
        warnings = [warning for report in reports.values() for warning in report.warnings]
        if names := self._blocks.overlapping:
            warnings.append(f"another thread was in a block during {some_of(names)}, so its work is in that region too")
        return reports[None]._replace(
            counts=tuple(_in_region(row, name) for name, report in reports.items() for row in report.counts),
            metrics=tuple(_in_region(row, name) for name, report in reports.items() for row in report.metrics),
            warnings=tuple(dict.fromkeys(warnings)),
        )


def _in_region(row: Row, region: str | None) -> Row:
    if region is None:
        return row
    if isinstance(row, Count):
        row = row._replace(parts=tuple(_in_region(part, region) for part in row.parts))
    return row._replace(place=f"{row.place} {region}" if row.place else region)
