"""The parts of a report's text: its tables, with the name last so that a long one moves nothing, and its trees."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TextIO

from pmuscan.report.readings import Count, MetricValue
from pmuscan.report.topdown import Branch, Tree
from pmuscan.terminal import BOLD, DIM, RED, YELLOW, emit, emit_wrapped, printable, terminal_width

TITLES = ("time", "place", "value", "unit", "spread", "ran", "name")
_LEFT_ALIGNED = ("place", "unit")
_INTERVAL_WIDTHS = {"time": 8, "value": 13}  # so that later intervals seldom need more
_BAR = 25  # columns for 100%
_OVER = "over threshold"
_ESTIMATE, _HIGH = "~", "*"
_LEGEND = {_ESTIMATE: "an estimate, as the event took turns on the counters", _HIGH: _OVER}


class TextRow(NamedTuple):
    cells: Sequence[str]
    reason: str = ""
    style: str = ""  # of the last cell


class TextTable:
    """A column with nothing in it is left out. The header is printed again only when the columns have had to change."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._widths: dict[tuple[int, str], int] = {}

    def widths(self, titles: Sequence[str], rows: Sequence[TextRow]) -> dict[tuple[int, str], int]:
        """By each column's position and title. The last column needs none."""
        widths, least = {}, _INTERVAL_WIDTHS if rows[0].cells[0] else {}
        for column, cells in zip(enumerate(titles[:-1]), zip(*(row.cells for row in rows), strict=True), strict=False):
            if (needed := max(map(len, cells))) or column in self._widths:
                widths[column] = max(needed, len(column[1]), least.get(column[1], 0), self._widths.get(column, 0))
        return widths

    def print(self, titles: Sequence[str], rows: Sequence[TextRow]) -> None:
        widths, stream, room = self.widths(titles, rows), self._stream, terminal_width(self._stream)
        form = "".join(f"{{{at}:{'<' if title in _LEFT_ALIGNED else '>'}{n}}}  " for (at, title), n in widths.items())
        if widths != self._widths:
            self._widths = widths
            emit(stream=stream)
            emit((BOLD, (form.format(*titles) + titles[-1]).rstrip()), stream=stream)
        for cells, reason, style in rows:
            start, name = form.format(*cells), cells[-1]
            if name and len(start) + len(name) > room > len(name) + 4:
                emit(start, stream=stream)
                start = " " * (room - len(name))
            if style:
                emit(start, (style, name), stream=stream)
            else:  # a long log has millions of rows, and their cells are printable already
                stream.write((start + name).rstrip(" ") + "\n")
            if reason:
                emit_wrapped(reason, min(len(start) + 2, room // 2), style=DIM, stream=stream)


def value_rows(counts: Sequence[Count], metrics: Sequence[MetricValue], time: str, comma: str) -> Iterator[TextRow]:
    """A row for each value, under TITLES."""

    def cells(row: Count | MetricValue, name: str, ran: str = "") -> tuple[str, ...]:
        place, value, spread = row.place or "", _number(row.value, comma), spread_text(row.spread, row.value)
        return time, printable(place), value, printable(row.unit), spread, ran, printable(name)

    for count in counts:
        yield TextRow(cells(count, count.name, _percent(count.running)), count.reason)
        for part in count.parts:
            yield TextRow(cells(part, f"  {part.pmu}", _percent(part.running)), "" if count.reason else part.reason)
    several = _core_types(metrics)
    for metric in metrics:
        name = f"{metric.name} on {metric.pmu}" if metric.pmu in several else metric.name
        is_over = bool(metric.over_threshold)
        yield TextRow(cells(metric, name + f" ({_OVER})" * is_over), metric.reason, YELLOW * is_over)


def interval_rows(
    counts: Sequence[Count], metrics: Sequence[MetricValue], time: str, comma: str
) -> tuple[list[str], list[TextRow], list[str]]:
    """A row for each place, with a column for each name, as vmstat prints. Gives the titles, the rows and notes."""
    columns: dict[tuple[str, int], int] = {}
    lines: dict[str, dict[tuple[str, int], str]] = {}
    notes: dict[str, None] = {}

    def put(row: Count | MetricValue, place: str, name: str, mark: str, least: int = 0) -> None:
        line, title = lines.setdefault(printable(place), {}), printable(f"{name} ({row.unit})" if row.unit else name)
        column = title, sum(title == other for other, _ in line)  # an event may be asked for twice
        columns[column] = least
        line[column] = "-" if row.value is None else mark + _number(row.value, comma)
        if row.value is None or mark:
            notes[f"- {name}: {row.reason}" if row.value is None else f"{mark} {_LEGEND[mark]}"] = None

    for count in counts:
        put(count, count.place or "", count.name, _ESTIMATE * (count.running < 1), _INTERVAL_WIDTHS["value"])
    several = _core_types(metrics)
    for metric in metrics:
        place, name, share = metric.place or "", metric.name, Branch(metric, ())
        if metric.level:
            metric, name = metric._replace(value=share.percent, unit=""), f"{share.label}%"
        if metric.pmu in several:  # a core type gets a row of its own, unless that would part it from the counts
            place, name = (place, f"{name} on {metric.pmu}") if counts else (f"{place} {metric.pmu}".lstrip(), name)
        put(metric, place, name, _HIGH * bool(metric.over_threshold))
    rows = [
        TextRow((time, place, *(line.get(column, "").rjust(least) for column, least in columns.items()), ""))
        for place, line in lines.items()
    ]
    return ["time", "place", *(title for title, _ in columns), ""], rows, list(notes)


def idle_core_types(counts: Sequence[Count], metrics: Sequence[MetricValue]) -> dict[str | None, str]:
    """Those that gave no value at all beside one that did, each with the first reason."""
    several = _core_types(metrics)
    rows: list[Count | MetricValue] = [part for count in counts for part in count.parts]
    rows += (metric for metric in metrics if metric.pmu in several)
    busy = {row.pmu for row in rows if row.value is not None}
    return {row.pmu: row.reason for row in reversed(rows) if busy and row.pmu not in busy}


def _core_types(metrics: Iterable[MetricValue]) -> set[str]:
    """The PMUs that must be named, as a metric has a row for each."""
    pmus: dict[str, set[str]] = {}
    for metric in metrics:
        pmus.setdefault(metric.name, set()).add(metric.pmu)
    return {pmu for several in pmus.values() if len(several) > 1 for pmu in several}


def _number(value: float | None, comma: str) -> str:
    if value is None:
        return "no value"
    if isinstance(value, int):
        return format(value, comma)
    return f"{value:.3g}" if 0 < abs(value) < 0.1 else f"{value:{comma}.2f}"


def _percent(share: float) -> str:
    """Only a count that was never scaled shows 100%."""
    return f"{share:.0%}" if share in (0, 1) else f"{min(max(share, 0.001), 0.999):.1%}"


def spread_text(spread: float | None, value: float | None) -> str:
    if spread is None or value is None:
        return ""
    return f"+-{spread / abs(value) if value else 0:.2%}"


def print_tree(tree: Tree, bottleneck: str, time: str, stream: TextIO) -> None:
    emit(stream=stream)
    rows = list(tree_rows(tree.branches, 1))
    title = f"{'Stalled cycles' if tree.is_of_cycles else 'Top-down'} on {tree.pmu}"
    title += (f", {tree.place}" if tree.place else "") + (f", in the interval that ended at {time} s" if time else "")
    if all(branch.percent is None for _, branch in rows):
        emit_wrapped(f"no value: {rows[0][1].metric.reason}", 2, (BOLD, f"{title}: "), stream=stream)
        return
    width = max(len(label) for label, _ in rows)
    digits = max(5, *(len(f"{branch.percent or 0:.1f}") for _, branch in rows))
    margin = width + digits + len(" %  ")
    bar_width = max(min(_BAR, terminal_width(stream) - margin - len(_OVER) - 2), 5)
    emit((BOLD, title), stream=stream)
    for label, branch in rows:
        if (percent := branch.percent) is None:
            start = label.ljust(width) + "-".rjust(digits + 2)
            emit_wrapped(f"no value: {branch.metric.reason}", margin, start, DIM, stream)
            continue
        bar = bar_text(percent, bar_width)
        mark = (RED, f"{bar}  {_OVER}") if branch.metric.over_threshold and branch.metric.plausible else bar
        emit(label.ljust(width), f" {round(percent, 1) + 0.0:{digits}.1f}%  ", mark, stream=stream)
    emit_wrapped(bottleneck, 2, (BOLD, "Bottleneck: "), stream=stream)


def bar_text(percent: float, width: int) -> str:
    return ("#" * round(min(max(percent, 0), 100) * width / 100)).ljust(width, ".")


def tree_rows(branches: Sequence[Branch], depth: int) -> Iterator[tuple[str, Branch]]:
    for branch in branches:
        # Indented by its level, one without a parent would seem to belong to the row above it.
        is_stray = depth == 1 and branch.metric.level != 1
        yield "  " * depth + branch.label + (f" (level {branch.metric.level})" if is_stray else ""), branch
        yield from tree_rows(branch.children, depth + 1)
