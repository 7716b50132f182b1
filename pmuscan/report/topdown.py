"""Top-down values as a tree for each place and core type, whether they can be right, and the bottleneck.

The method is A. Yasin's, "A Top-Down method for performance analysis and counters architecture" (ISPASS 2014).
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pmuscan.report.readings import MetricValue
from pmuscan.wording import some_of

_NOTABLE = 20  # percent, for a stall of level 1 that has no threshold, such as AMD's smt_contention
_TOLERANCE = 10  # percent; the vendors' corrections and multiplexing put a share off by a few
_LEVEL_1 = ("frontend_bound", "bad_speculation", "backend_bound", "retiring")
_SMT_SHARE = "smt_contention"
# What a stall of level 1 means, by a word of its name.
_MEANINGS = {
    "frontend": "The core ran short of instructions to execute. Smaller hot code, a profile-guided layout and huge "
    "pages for code usually help.",
    "speculation": "The core threw work away, mostly after branches that it guessed wrong. Sorted data, branch-free "
    "code and profile-guided optimisation usually help.",
    "backend": "The core had instructions, but waited for data or for busy execution units. Compact data, sequential "
    "access and shorter chains of dependent operations usually help.",
    "retir": "The core was kept busy, so it takes less work to go faster. A better algorithm, vector instructions and "
    "fewer microcoded ones usually help.",
    "smt": "The core's other thread took the slots. Giving the program whole cores, with taskset or SMT off, helps.",
}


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

    @property
    def is_of_cycles(self) -> bool:
        """A core with no slot events has only its stalled cycles to show."""
        return all(branch.label.endswith("_stalled_cycles") for branch in self.branches)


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
        stages = (at for at, word in enumerate(_MEANINGS) if word in row.name)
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
    if not all(branch.metric.plausible for branch in top):
        return Bottleneck((), "cannot be told, as these shares cannot be right")
    # Retiring is the useful work. It is followed only where no stall stands out, as its parts may show waste.
    step = _worst(stalls, _NOTABLE) or _worst([branch for branch in work if branch.metric.over_threshold])
    path = []
    while step:
        path.append(step)
        step = _worst([child for child in step.children if child.metric.plausible])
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


def meaning_of(stall: MetricValue) -> str:
    """What a share of level 1 says of the program, and what usually helps."""
    return next((text for word, text in _MEANINGS.items() if word in stall.name), "")


def is_share(name: str, unit: str) -> bool:
    return unit.startswith(("%", "percent")) or name in _LEVEL_1


def checked_shares(rows: list[MetricValue], *, lacks_smt_share: bool) -> tuple[list[MetricValue], list[str]]:
    """Marks the shares that cannot be right, and warns of them. On Zen, the other thread's slots may be in no row."""
    outside: dict[int, str] = {}
    tops: dict[tuple[str, str | None, bool], dict[str, tuple[int, float]]] = {}
    for at, row in enumerate(rows):
        if row.value is None or not (row.level or is_share(row.name, row.unit)):
            continue
        branch = Branch(row, ())
        percent = branch.percent or 0
        if not -_TOLERANCE <= percent <= 100 + _TOLERANCE:
            outside[at] = f"{row.name} ({percent:,.1f}%{_where(row)})"
        if branch.label in (*_LEVEL_1, _SMT_SHARE):
            tops.setdefault((row.pmu, row.place, row.name.startswith("std.")), {})[branch.label] = at, percent
    unbalanced: dict[int, str] = {}
    for top in tops.values():
        total = sum(percent for _, percent in top.values())
        is_whole = top.keys() >= set(_LEVEL_1) and (_SMT_SHARE in top or not lacks_smt_share)
        if total > 100 + _TOLERANCE or (is_whole and total < 100 - _TOLERANCE):
            unbalanced |= {at: f"{total:,.1f}%{_where(rows[at])}" for at, _ in top.values() if len(top) > 1}
    causes = "the events may have taken turns, or may not count what the formula expects"
    warnings = [f"far outside 0 to 100%: {some_of(outside.values())}; {causes}"] if outside else []
    if unbalanced:
        warnings.append(f"top-down level 1 adds up to {some_of(unbalanced.values())}, not 100%; {causes}")
    wrong = outside | unbalanced
    return [row._replace(plausible=False) if at in wrong else row for at, row in enumerate(rows)], warnings


def _where(row: MetricValue) -> str:
    return f" at {row.place}" if row.place else ""
