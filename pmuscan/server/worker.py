"""Runs one job at a time, as machines are not thread-safe. Long jobs take turns with short ones."""

from __future__ import annotations

import asyncio
import fnmatch
import threading
import time
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from pmuscan.server import bounds
from pmuscan.server.errors import RequestError

_TURN_SECONDS = 0.005
_LONG_JOBS = 4  # each holds a growing answer
_PAUSE_FACTOR = 10  # so slow turns hold the event loop for a tenth of the time at most
_KEPT_GLOBS = 512


class Answer(NamedTuple):
    body: bytes
    total: int | None = None  # the rows before paging


Job = Generator[None, None, Answer]  # it yields wherever another job may have a turn


class _Turns:
    def __init__(self, job: Job) -> None:
        self._job = job
        self.spent = 0.0

    def take(self) -> Answer | None:
        if self.spent > bounds.WORK_SECONDS:
            cause = f"the request takes more than the limit of {bounds.WORK_SECONDS:g} s of work; send fewer specs"
            raise RequestError("too_large", cause)
        start = time.thread_time()
        try:
            while time.thread_time() - start < _TURN_SECONDS:
                next(self._job)
        except StopIteration as end:
            answer: Answer = end.value
            return answer
        finally:
            self.spent += time.thread_time() - start
            _forget_globs()
        return None


class Worker:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "pmuscan-work")
        self._machines = threading.Lock()
        self._long_jobs = asyncio.Semaphore(_LONG_JOBS)
        self._in_place_after = 0.0

    async def run(self, job: Job, *, short: bool = False) -> Answer:
        """A job that should be short has its first turn at once, however many long ones wait."""
        turns = _Turns(job)
        answer = await self._first_turn(turns) if short else None
        if answer is None:
            async with self._long_jobs:
                while answer is None:
                    answer = await self._turn_in_thread(turns)
        return answer

    async def _first_turn(self, turns: _Turns) -> Answer | None:
        """In the event loop while such turns prove short, as the trip to the thread costs more than an encode."""
        if time.monotonic() < self._in_place_after or not self._machines.acquire(blocking=False):
            return await self._turn_in_thread(turns)
        try:
            return turns.take()
        finally:
            self._machines.release()
            if turns.spent > _TURN_SECONDS:
                self._in_place_after = time.monotonic() + _PAUSE_FACTOR * turns.spent

    async def _turn_in_thread(self, turns: _Turns) -> Answer | None:
        def take() -> Answer | None:
            with self._machines:
                return turns.take()

        return await asyncio.get_running_loop().run_in_executor(self._thread, take)


def _forget_globs() -> None:
    """fnmatch keeps 32,768 compiled globs, which clients would choose, and has no public way to drop them."""
    cache = getattr(fnmatch, "_compile_pattern", None)
    if cache and cache.cache_info().currsize > _KEPT_GLOBS:
        cache.cache_clear()
