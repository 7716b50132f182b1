"""The tree that --topdown prints."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TextIO

from pmuscan.cli.output import BOLD, DIM, RED, emit, terminal_width, wrap
from pmuscan.report.reports import MetricValue
from pmuscan.report.topdown import Branch, Tree, bottleneck_of, trees_of

_BAR = 25  # columns for 100%
_OVER = "over threshold"


def print_topdown(metrics: Sequence[MetricValue], stream: TextIO) -> None:
    for number, tree in enumerate(trees_of(metrics)):
        if number:
            emit(stream=stream)
        _print_tree(tree, stream)


def _print_tree(tree: Tree, stream: TextIO) -> None:
    rows = list(_rows(tree.branches, 1))
    width = max(len(label) for label, _ in rows)
    room = terminal_width(stream) - width - len(" 100.0%  ")
    bar_width = max(min(_BAR, room - len(_OVER) - 2), 5)
    emit((BOLD, f"Top-down on {tree.pmu}" + (f", {tree.place}" if tree.place else "")), stream=stream)
    for label, branch in rows:
        percent = branch.percent
        if percent is None:
            first, *rest = wrap(f"no value: {branch.metric.reason}", max(room, 20))
            emit(label.ljust(width), "      -  ", (DIM, first), stream=stream)
            for line in rest:
                emit(" " * (width + len(" 100.0%  ")), (DIM, line), stream=stream)
            continue
        filled = round(min(max(percent, 0), 100) * bar_width / 100)
        bar = ("#" * filled).ljust(bar_width, ".")
        mark = (RED, f"{bar}  {_OVER}") if branch.metric.over_threshold else bar
        emit(label.ljust(width), f" {round(percent, 1) + 0.0:5.1f}%  ", mark, stream=stream)
    emit((BOLD, "Bottleneck: "), bottleneck_of(tree).text, stream=stream)


def _rows(branches: Sequence[Branch], depth: int) -> Iterator[tuple[str, Branch]]:
    for branch in branches:
        # Indented by its level, one without a parent would seem to belong to the row above it.
        is_stray = depth == 1 and branch.metric.level != 1
        yield "  " * depth + branch.label + (f" (level {branch.metric.level})" if is_stray else ""), branch
        yield from _rows(branch.children, depth + 1)
