"""Top-down values as a tree for each place and core type, and the bottleneck that each shows.

The method is A. Yasin's, "A Top-Down method for performance analysis and counters architecture" (ISPASS 2014).
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pmuscan.report.readings import MetricValue

_NOTABLE = 20  # percent, for a stall of level 1 that has no threshold, such as AMD's smt_contention


class Branch(NamedTuple):
    metric: MetricValue
    children: tuple[Branch, ...]

    @property
    def percent(self) -> float | None:
        """HiSilicon's tables give fractions with no unit, and the others percent."""
        value = self.metric.value
        return value if value is None or self.metric.unit else value * 100

    @property
    def label(self) -> str:
        return self.metric.name.removeprefix("tma_").removeprefix("std.")


class Tree(NamedTuple):
    pmu: str
    place: str | None
    branches: tuple[Branch, ...]  # level 1, then any deeper ones whose parents the table does not tell


class Bottleneck(NamedTuple):
    path: tuple[Branch, ...]  # from level 1 down; empty where there is none, or it cannot be told
    text: str


def trees_of(metrics: Iterable[MetricValue]) -> list[Tree]:
    found: dict[tuple[str, str | None], list[MetricValue]] = {}
    for metric in metrics:
        if metric.level is not None:
            found.setdefault((metric.pmu, metric.place), []).append(metric)
    return [Tree(pmu, place, _branches(rows, None)) for (pmu, place), rows in found.items()]


def _branches(rows: list[MetricValue], parent: str | None) -> tuple[Branch, ...]:
    """In the pipeline's order at level 1 and by name below it, so that places and intervals can be compared."""

    def order(row: MetricValue) -> tuple[int, int, str]:
        stages = (at for at, word in enumerate(("frontend", "speculation", "backend", "retir")) if word in row.name)
        return row.level or 0, next(stages, 4) if row.level == 1 else 0, row.name

    own = sorted((row for row in rows if row.parent == parent), key=order)
    return tuple(Branch(row, _branches(rows, row.name)) for row in own)


def bottleneck_of(tree: Tree) -> Bottleneck:
    """From the worst stall at level 1, down through the worst child of each, for as long as there is one."""
    top = [branch for branch in tree.branches if branch.metric.level == 1]
    work = [branch for branch in top if "retir" in branch.metric.name]
    stalls = [branch for branch in top if branch not in work]
    if unknown := [branch for branch in stalls if branch.percent is None]:
        return Bottleneck((), f"cannot be told, as {unknown[0].label} has no value")
    # Retiring is the useful work. It is followed only where no stall stands out, as its parts may show waste.
    step = _worst(stalls, _NOTABLE) or _worst([branch for branch in work if branch.metric.over_threshold])
    path = []
    while step:
        path.append(step)
        step = _worst(step.children)
    if not path or (len(path) == 1 and path[0] in work):
        useful = "".join(f"; {branch.percent:.1f}% is useful work" for branch in work if branch.percent is not None)
        return Bottleneck((), f"none, as no stall is over its threshold{useful}")
    return Bottleneck(tuple(path), " > ".join(f"{branch.label} ({branch.percent:.1f}%)" for branch in path))


def _worst(siblings: Sequence[Branch], least: float = 0) -> Branch | None:
    """The largest that is over its threshold. One that has none counts if it is above `least` and all of the others."""
    percents = [math.inf if branch.percent is None else branch.percent for branch in siblings]

    def stands_out(branch: Branch) -> bool:
        if branch.metric.over_threshold is None:
            return branch.percent == max(percents) > least
        return branch.metric.over_threshold

    return max(filter(stands_out, siblings), key=lambda branch: branch.percent or 0, default=None)
