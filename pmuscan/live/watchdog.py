"""Whether the NMI watchdog holds a counter. The sysctl does not tell: the buddy detector needs none."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Sequence

from pmuscan.live import syscall
from pmuscan.spec.event import Event

_TOTAL_TIME_RUNNING = 1 << 1
_MOST_COUNTERS = 64


def holds_counter(cycles: Sequence[Event]) -> bool | None:
    """From `cycles:u` on each core PMU. None where no trial tells.

    The kernel checks a group against an empty PMU. So the largest group of cycles that opens needs every counter that
    the watchdog could have, and it runs only if the watchdog has none.
    """
    for event in cycles:
        with contextlib.suppress(OSError), contextlib.ExitStack() as undo:
            if event.cpus is not None:
                undo.callback(syscall.kernel.move_to, syscall.kernel.move_to(event.cpus))
            size, ran = _try_group(event, _MOST_COUNTERS)
            if ran or (size > 1 and _try_group(event, size - 1)[1]):
                return not ran
    return None


def _try_group(event: Event, most: int) -> tuple[int, bool]:
    """How many copies opened as one group, and whether that group then ran."""
    attr = event.attr._replace(read_format=_TOTAL_TIME_RUNNING)
    with contextlib.ExitStack() as undo:
        leader = syscall.perf_event_open(bytes(attr._replace(disabled=True, enable_on_exec=True)))
        undo.callback(syscall.close, leader)
        size = 1
        with contextlib.suppress(OSError):
            while size < most:
                undo.callback(syscall.close, syscall.perf_event_open(bytes(attr), 0, -1, leader))
                size += 1
        syscall.kernel.switch([leader], True)()
        return size, int.from_bytes(syscall.kernel.read(leader, 16)[8:], sys.byteorder) > 0
