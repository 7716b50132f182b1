"""The `with` blocks of a Counter, which stay right under threads, forks and Ctrl-C."""

from __future__ import annotations

import functools
import mmap
import os
import threading
import weakref
from collections.abc import Callable, Mapping

from pmuscan.count.meter import Meter, Totals
from pmuscan.errors import CountError

_coming = threading.local()  # the block whose `with` statement has looked up __exit__, and calls __enter__ next
_everyone: weakref.WeakSet[Blocks] = weakref.WeakSet()


class _Block:
    __slots__ = ("guard", "region", "thread")

    def __init__(self, region: str | None) -> None:
        self.region, self.thread = region, threading.get_ident()
        self.guard: Callable[[], object] | None = None  # alive for as long as its `with` statement lasts


class Blocks:
    """The groups are on while any block is open. Each step may be cut short by Ctrl-C, and is then done again."""

    def __init__(self, meter: Meter, uncounted: weakref.WeakSet[threading.Thread]) -> None:
        self.meter, self.lock, self._uncounted = meter, threading.RLock(), uncounted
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
        if self._uncounted and threading.current_thread() in self._uncounted:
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
