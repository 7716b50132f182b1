"""Runs the requests' jobs on one thread, in the order they came, so that the event loop stays free."""

from __future__ import annotations

import asyncio
import fnmatch
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
LOCK = threading.Lock()  # held by whoever uses a machine: machines and their shared tables are not thread-safe
_THREAD = ThreadPoolExecutor(1, "pmuscan-work")
_KEPT_GLOBS = 512


async def run_job(job: Callable[[], T]) -> T:
    def run() -> T:
        with LOCK:
            _forget_globs()
            return job()

    return await asyncio.wrap_future(_THREAD.submit(run))


def _forget_globs() -> None:
    """fnmatch keeps 32,768 compiled globs, which clients would choose, and has no public way to drop them."""
    cache = getattr(fnmatch, "_compile_pattern", None)
    if cache and cache.cache_info().currsize > _KEPT_GLOBS:
        cache.cache_clear()
