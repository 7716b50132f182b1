"""Runs the requests' jobs on one thread, in the order they came, so that the event loop stays free."""

from __future__ import annotations

import asyncio
import fnmatch
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, TypeVar

from pmuscan.server.errors import RequestError

if TYPE_CHECKING:
    from fastapi import Request

T = TypeVar("T")
LOCK = threading.Lock()  # held by whoever uses a machine: machines and their shared tables are not thread-safe
_THREAD = ThreadPoolExecutor(1, "pmuscan-work")
_KEPT_GLOBS = 512
_LOOK_SECONDS = 0.1


async def run_job(request: Request, job: Callable[[], T], *, is_brief: bool = False) -> T:
    """A job whose client leaves while it waits is dropped, as the page abandons a search at each keystroke."""
    if is_brief and LOCK.acquire(blocking=False):  # the trip to the thread would cost more than the job
        try:
            return job()
        finally:
            LOCK.release()

    def run() -> T:
        with LOCK:
            _forget_globs()
            return job()

    work = asyncio.wrap_future(_THREAD.submit(run))
    try:
        while not work.done():
            await asyncio.wait([work], timeout=_LOOK_SECONDS)
            if not work.done() and await request.is_disconnected():
                raise RequestError("timeout", "the client has left")
        return work.result()
    finally:
        work.cancel()


def _forget_globs() -> None:
    """fnmatch keeps 32,768 compiled globs, which clients would choose, and has no public way to drop them."""
    cache = getattr(fnmatch, "_compile_pattern", None)
    if cache and cache.cache_info().currsize > _KEPT_GLOBS:
        cache.cache_clear()
