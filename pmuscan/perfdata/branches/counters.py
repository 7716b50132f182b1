"""Splits the word of branch counters that goes with a branch entry."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pmuscan.errors import PmuscanError
from pmuscan.sysfs.pmu import BranchCounters

CAPS = ("branch_counter_nr", "branch_counter_width")


class BranchCount(NamedTuple):
    event: str
    value: int
    saturated: bool  # the field is all ones, so the event occurred at least `value` times


def split_counters(
    word: int, layout: BranchCounters | tuple[int, int] | None, events: Sequence[str] | None = None
) -> tuple[BranchCount, ...]:
    """The fields from the low bits up, given a PMU's (nr, width).

    `events` are the group's members that asked for counters, in order. Without them every field is given, by number.
    """
    if layout is None:
        raise PmuscanError(f"a counter word cannot be split without the PMU's caps {' and '.join(CAPS)}")
    nr, width = layout
    if cause := layout_fault(nr, width, len(events or ())):
        raise PmuscanError(cause)
    if word >> 64:
        raise PmuscanError(f"the counter word {word:#x} is not an unsigned 64-bit number")
    full = (1 << width) - 1
    names = [str(field) for field in range(nr)] if events is None else events
    values = (word >> field * width & full for field in range(nr))
    return tuple(BranchCount(name, value, value == full) for name, value in zip(names, values, strict=False))


def layout_fault(nr: int, width: int, events: int) -> str | None:
    if nr < 1 or width < 1 or nr * width > 64:
        return f"{nr} branch counters of {width} bits do not make a 64-bit word"
    if events > nr:
        return f"{events} events ask for branch counters, but the PMU has {nr}"
    return None


def recorded_layout(caps: Mapping[str, str]) -> BranchCounters | None:
    texts = [caps.get(name, "") for name in CAPS]
    if not all(text.isascii() and text.isdigit() and len(text) < 10 and int(text) for text in texts):
        return None
    return BranchCounters(*map(int, texts))
