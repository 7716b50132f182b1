"""Sums the counters of each branch over a recording."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from pmuscan.perfdata import bounds
from pmuscan.perfdata.branches.stream import BranchSample


class BranchTotal(NamedTuple):
    source: int
    target: int
    taken: int
    sums: list[int]
    saturated: list[bool]  # the sum is a lower bound


class EventTotals:
    """The branches in the samples of one event, whose group has these counters."""

    def __init__(self, event: str, counters: tuple[str, ...]) -> None:
        self.event = event
        self.counters = counters
        self.samples = 0
        self.left_out = 0
        # By both addresses in one number: times taken, a bit for each saturated counter, then the sums.
        self.rows: dict[int, list[int]] = {}

    def most_taken(self, count: int | None = None) -> Iterable[BranchTotal]:
        for key in sorted(sorted(self.rows), key=lambda key: self.rows[key][0], reverse=True)[:count]:
            taken, saturated, *sums = self.rows[key]
            source, target = divmod(key, 1 << 64)
            yield BranchTotal(source, target, taken, sums, [bool(saturated >> i & 1) for i in range(len(sums))])


def sum_branches(samples: Iterable[BranchSample]) -> list[EventTotals]:
    """Once the limit of branches is reached, the known ones are still summed and new ones are only counted."""
    tables: dict[tuple[str, tuple[str, ...]], EventTotals] = {}
    empty: dict[str, int] = {}
    room = bounds.BRANCHES_SUMMED
    for sample in samples:
        if not sample.entries:
            empty[sample.event] = empty.get(sample.event, 0) + 1
            continue
        # Two groups may have leaders of one name.
        group = sample.event, tuple(counter.event for counter in sample.entries[0].counters)
        table = tables.get(group) or tables.setdefault(group, EventTotals(*group))
        table.samples += 1
        for source, target, counters in sample.entries:
            row = table.rows.get(key := source << 64 | target)
            if row is None:
                if room <= 0:
                    table.left_out += 1
                    continue
                room -= 1 + len(counters) // 8  # wide rows take more memory
                row = table.rows[key] = [0] * (2 + len(counters))
            row[0] += 1
            for field, (_, value, saturated) in enumerate(counters):
                row[1] |= saturated << field
                row[2 + field] += value
    first_tables = {table.event: table for table in reversed(tables.values())}
    for event, count in empty.items():
        table = first_tables.get(event) or tables.setdefault((event, ()), EventTotals(event, ()))
        table.samples += count
    return list(tables.values())
