"""A report's rows for people: aligned columns, with the name last so that a long one moves nothing, and the tree."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TextIO

from pmuscan.report.readings import Count, MetricValue
from pmuscan.report.topdown import Branch, Tree, bottleneck_of, trees_of
from pmuscan.terminal import BOLD, DIM, RED, YELLOW, emit, emit_wrapped, printable, terminal_width, wrap

_BAR = 25  # columns for 100%
_OVER = "over threshold"
_NO_VALUE = "no value"
_LEFT_ALIGNED = ("place", "unit")
_INTERVAL_WIDTHS = {"time": 8, "value": 15}  # so that later intervals seldom need more


class TextRow(NamedTuple):
    cells: dict[str, str]
    name: str
    reason: str = ""
    style: str = ""


class TextTable:
    """Its header is printed again only when its columns have had to change."""

    def __init__(self, stream: TextIO, last_title: str) -> None:
        self._stream, self._last_title = stream, last_title
        self._widths: dict[str, int] = {}

    def print(self, rows: Sequence[TextRow], *, with_header: bool) -> None:
        widths = {}
        for title in rows[0].cells:
            needed = max(len(printable(row.cells[title])) for row in rows)
            if needed or title in self._widths:
                least = _INTERVAL_WIDTHS.get(title, 0) if rows[0].cells["time"] else 0
                widths[title] = max(needed, len(title), least, self._widths.get(title, 0))
        if with_header or widths != self._widths:
            self._widths = widths
            emit((BOLD, self._line({title: title for title in widths}) + self._last_title), stream=self._stream)
        for row in rows:
            self._print_row(row)

    def _print_row(self, row: TextRow) -> None:
        line = self._line(row.cells)
        width = terminal_width(self._stream)
        if len(line) + len(row.name) > width > len(row.name) + 4:
            emit(line, stream=self._stream)
            emit(" " * (width - len(row.name)), (row.style, row.name) if row.style else row.name, stream=self._stream)
        else:
            emit(line, (row.style, row.name) if row.style else row.name, stream=self._stream)
        if row.reason:
            emit_wrapped(row.reason, min(len(line) + 2, width // 2), style=DIM, stream=self._stream)

    def _line(self, cells: dict[str, str]) -> str:
        def padded(title: str, width: int) -> str:
            text = printable(cells[title])
            return text.ljust(width) if title in _LEFT_ALIGNED else text.rjust(width)

        return "".join(padded(title, width) + "  " for title, width in self._widths.items())


def count_rows(counts: Sequence[Count], time: str) -> Iterator[TextRow]:
    def row(count: Count, name: str, reason: str) -> TextRow:
        cells = _cells(count, time, _number(count.value))
        return TextRow(cells | {"ran": _percent(count.running)}, name, reason)

    for count in counts:
        yield row(count, count.name, count.reason)
        for part in count.parts:
            yield row(part, f"  {part.pmu}", "" if count.reason else part.reason)


def metric_rows(metrics: Sequence[MetricValue], time: str) -> Iterator[TextRow]:
    pmus: dict[str, set[str]] = {}
    for metric in metrics:
        pmus.setdefault(metric.name, set()).add(metric.pmu)
    core_types = {pmu for several in pmus.values() if len(several) > 1 for pmu in several}
    for metric in metrics:
        name = f"{metric.name} on {metric.pmu}" if metric.pmu in core_types else metric.name
        cells = _cells(metric, time, _number(None if metric.value is None else float(metric.value)))
        if metric.over_threshold:
            yield TextRow(cells, f"{name} (over threshold)", style=YELLOW)
        else:
            yield TextRow(cells, name, metric.reason)


def _cells(row: Count | MetricValue, time: str, value: str) -> dict[str, str]:
    spread = spread_text(row.spread, row.value)
    return {"time": time, "place": row.place or "", "value": value, "unit": row.unit, "spread": spread}


def _number(value: float | None) -> str:
    if value is None:
        return _NO_VALUE
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:.3g}" if 0 < abs(value) < 0.1 else f"{value:,.2f}"


def _percent(share: float) -> str:
    """Only a count that was never scaled shows 100%."""
    return f"{share:.0%}" if share in (0, 1) else f"{min(max(share, 0.001), 0.999):.1%}"


def spread_text(spread: float | None, value: float | None) -> str:
    if spread is None or value is None:
        return ""
    return f"+-{spread / abs(value) if value else 0:.2%}"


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
