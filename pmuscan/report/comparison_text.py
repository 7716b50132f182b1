"""A comparison for people: a table with its intervals drawn, the top-down trees side by side, and Markdown."""

import re
import shlex
import statistics
from collections.abc import Sequence
from typing import TextIO

from pmuscan.report.difference import Difference
from pmuscan.report.reports import Report
from pmuscan.report.text import bar_text, tree_rows
from pmuscan.report.topdown import Tree, bottleneck_of, trees_of
from pmuscan.terminal import BOLD, CYAN, DIM, YELLOW, emit, emit_wrapped, printable, terminal_width
from pmuscan.wording import counted

_TITLES = ("before", "after", "change", "95%")
_STYLES = {"more": YELLOW, "less": CYAN, "same": DIM, "unknown": ""}  # whether more is worse depends on the row
_HALF_AXIS = 7  # columns on each side of 0
_SCALES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100)  # percent at the end of the axis
_BAR = 14  # columns for 100% in a tree


def print_comparison(before: Report, after: Report, rows: Sequence[Difference], stream: TextIO) -> None:
    for side, report in ("before", before), ("after", after):
        emit_wrapped(_subject(report), 8, (BOLD, side), stream=stream)
    others = {(tree.pmu, tree.place): tree for tree in trees_of(after.metrics)}
    pairs = [(tree, other) for tree in trees_of(before.metrics) if (other := others.get((tree.pmu, tree.place)))]
    in_trees = {branch.metric.name for pair in pairs for tree in pair for _, branch in tree_rows(tree.branches, 1)}
    emit(stream=stream)
    print_rows([row for row in rows if row.name not in in_trees], stream)
    for old, new in pairs:
        emit(stream=stream)
        _print_trees(old, new, rows, stream)


def _subject(report: Report) -> str:
    runs, what = counted(report.runs, "run"), shlex.join(report.command) if report.command else report.target
    return f"{what} ({runs})" if what else runs


def print_rows(rows: Sequence[Difference], stream: TextIO) -> None:
    """As in a report, the name is last, so that a long one moves nothing."""
    cells = [_cells(row) for row in rows]
    widths = [max(map(len, column)) for column in zip(_TITLES, *cells, strict=True)]
    # The axis fits the rows that changed; where none did, half of the rows, as a small count can stray very far.
    changed = [_reach(row) for row in rows if row.has_changed]
    reach = max(changed, default=0) or statistics.median_high([_reach(row) for row in rows if _reach(row)] or [0])
    scale = next((scale for scale in _SCALES if scale >= reach > 0), _SCALES[-1])
    axis = f"-{scale:g}%".ljust(_HALF_AXIS) + "0" + f"+{scale:g}%".rjust(_HALF_AXIS)

    def start(texts: Sequence[str]) -> str:
        return "".join(text.rjust(size) + "  " for text, size in zip(texts, widths, strict=True))

    emit((BOLD, start(_TITLES) + axis), stream=stream)
    marks = max((len(row.verdict) for row in rows), default=0)
    for row, texts, name in zip(rows, cells, _names(rows), strict=True):
        mark = "" if row.verdict == "same" else row.verdict
        line = f"{start(texts)}{_drawing(row, scale)}  {mark:{marks}}  "
        if len(line) + len(name) > (room := terminal_width(stream)):
            emit((_STYLES[row.verdict], line.rstrip()), stream=stream)
            line = " " * (room - len(name))
        emit((_STYLES[row.verdict], line + name), stream=stream)


def _reach(row: Difference) -> float:
    return max(abs(end or 0) for end in (row.low, row.change, row.high))


def _names(rows: Sequence[Difference]) -> list[str]:
    """A metric's PMU is named only where there are several core types."""
    is_hybrid = len({(row.name, row.pmu) for row in rows}) > len({row.name for row in rows})
    labels = ((row if is_hybrid else row._replace(pmu=None)).label for row in rows)
    return [f"{label} ({row.unit})" if row.unit else label for row, label in zip(rows, labels, strict=True)]


def _cells(row: Difference) -> tuple[str, str, str, str]:
    if row.low is None or row.high is None:
        margin = ""
    else:
        margin = "exact" if row.low == row.high else "+-" + _percent((row.high - row.low) / 2).lstrip("+")
    return _number(row.before), _number(row.after), _percent(row.change), margin


def _number(value: float | None) -> str:
    """Few digits, as the change beside it has the rest."""
    if value is None:
        return "-"
    for suffix, size in ("T", 1e12), ("G", 1e9), ("M", 1e6):
        if abs(value) >= size:
            return f"{value / size:#.4g}".rstrip(".") + suffix
    return f"{value:,.0f}" if abs(value) >= 1000 or value == int(value) else f"{value:#.4g}"


def _percent(change: float | None) -> str:
    if not change:
        return "" if change is None else "0%"
    return f"{change:+.2g}%" if abs(change) < 1 else f"{change:+.1f}%" if abs(change) < 100 else f"{change:+,.0f}%"


def _drawing(row: Difference, scale: float) -> str:
    """The change as a star, inside its interval. An arrow shows that it goes on past the axis."""

    def column(percent: float) -> int:
        return _HALF_AXIS + round(_HALF_AXIS * max(min(percent / scale, 1), -1))

    marks = list(f"{'|':^{2 * _HALF_AXIS + 1}}")
    if row.change is not None:
        low, high = (row.change if end is None else end for end in (row.low, row.high))
        marks[column(low) : column(high) + 1] = "-" * (column(high) + 1 - column(low))
        marks[_HALF_AXIS] = "+" if low < 0 < high else "|"
        marks[column(row.change)] = "*"
        marks[0], marks[-1] = "<" if low < -scale else marks[0], ">" if high > scale else marks[-1]
    return "".join(marks)


def _print_trees(before: Tree, after: Tree, rows: Sequence[Difference], stream: TextIO) -> None:
    """A share of the slots changes by points; a percentage of it would make the smallest share look the largest."""
    old, new = ({b.metric.name: (label, b.percent) for label, b in tree_rows(t.branches, 1)} for t in (before, after))
    own = {row.name: row for row in rows if row.place == before.place and row.pmu == before.pmu}
    labels = {name: label for name, (label, _) in ((old | new) if len(old) > len(new) else (new | old)).items()}
    width = max(map(len, labels.values()))
    bar = max(min(_BAR, (terminal_width(stream) - width - 2 * len("  100.0% ") - len("  +100.0  more")) // 2), 3)
    emit((BOLD, f"Top-down on {before.pmu}" + (f", {before.place}" if before.place else "")), stream=stream)
    emit((BOLD, f"{'':{width}}  {'before':{bar + 7}}  {' after':{bar + 7}}  points"), stream=stream)
    for name, label in labels.items():
        first, second = (side[name][1] if name in side else None for side in (old, new))
        shares = ("-".rjust(6) if one is None else f"{one:5.1f}% {bar_text(one, bar)}" for one in (first, second))
        points = "" if first is None or second is None else f"{round(second - first, 1) + 0.0:+6.1f}"
        mark = own[name].verdict if own[name].has_changed else ""
        line = f"{label:{width}}  {''.join(share.ljust(bar + 9) for share in shares)}{points}  {mark}"
        emit((_STYLES[own[name].verdict], line.rstrip()), stream=stream)
    for side, tree in ("before", before), ("after", after):
        emit_wrapped(bottleneck_of(tree).text, len("Bottleneck before: "), (BOLD, f"Bottleneck {side}:"), stream=stream)


def failure_text(row: Difference, percent: float) -> str:
    """Why a row fails a gate."""
    change = f"rose from 0 to {_number(row.after)}" if row.change is None else f"changed by {row.change:+.4g}%"
    return f"{row.label} {change}, which is above the gate of {percent:g}%"


def markdown_of(before: Report, after: Report, rows: Sequence[Difference], warnings: Sequence[str]) -> str:
    lines = [f"Before: {_escaped(_subject(before))}. After: {_escaped(_subject(after))}.", ""]
    lines += ["| | Before | After | Change | 95% interval | Verdict |", "|---|--:|--:|--:|--:|---|"]
    for row, name in zip(rows, _names(rows), strict=True):
        old, new, change, margin = _cells(row)
        interval = margin if row.low == row.high else f"{_percent(row.low)} to {_percent(row.high)}"
        change, verdict = (f"**{text}**" if text and row.has_changed else text for text in (change, row.verdict))
        lines.append(f"| {_escaped(name)} | {old} | {new} | {change} | {interval} | {verdict} |")
    return "\n".join([*lines, "", *(f"- Warning: {_escaped(warning)}" for warning in warnings)]).rstrip() + "\n"


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", printable(text))
