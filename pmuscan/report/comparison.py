"""Two reports side by side: which rows belong together, and what makes the comparison weak."""

import io
import os
import statistics
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from pmuscan import limits
from pmuscan.errors import InputError, PmuscanError
from pmuscan.fileio.documents import parse_document
from pmuscan.fileio.files import blaming, decode_text, read_file
from pmuscan.report.comparison_text import markdown_of, print_comparison
from pmuscan.report.difference import Difference, difference_of, known_values, rows_above
from pmuscan.report.readings import Count, MetricValue
from pmuscan.report.reports import Report, keyed_rows
from pmuscan.wording import some_of

ELAPSED = "elapsed"
_SIDES = ("before", "after")
_FAR_DEVIATIONS, _FAR_SHARE = 5, 0.2  # a first run is far from the rest if it is past both
_FEW = 100  # in a count below this, one event more or less is a large share
_LARGE_PERCENT = 10
_STARTUP_SHARE = 0.25
_BRIEF_SECONDS = 0.005  # starting a command takes about a millisecond

Row = Count | MetricValue
ReportSource = Report | str | os.PathLike[str]


class Comparison(NamedTuple):
    """Use the fields by name; their order may change."""

    before: Report
    after: Report
    rows: tuple[Difference, ...]
    warnings: tuple[str, ...]

    def above(self, name: str, percent: float) -> list[Difference]:
        """The rows of this name that fail the gate. Raises PmuscanError if none has two values."""
        return rows_above(self.rows, name, percent)

    def to_dict(self) -> dict[str, Any]:
        """What `compare --json` prints."""
        return {"rows": [row._asdict() for row in self.rows], "warnings": list(self.warnings)}

    def markdown(self) -> str:
        """What `compare --markdown` prints."""
        return markdown_of(self.before, self.after, self.rows, self.warnings)

    def __str__(self) -> str:
        print_comparison(self.before, self.after, self.rows, text := io.StringIO())
        return text.getvalue().rstrip("\n")


def compare(before: ReportSource, after: ReportSource, *, startup: Report | None = None) -> Comparison:
    """Each is a report, or the path of a saved one. `startup` is that of a command that does nothing."""
    reports = old, new = [one if isinstance(one, Report) else read_report(os.fspath(one)) for one in (before, after)]
    sides = [_rows_of(report) for report in reports]
    rows, warnings = [], list(_about_reports(old, new))
    doubts: dict[str, list[str]] = {}  # the rows that each is about
    for key, named in (sides[0] | sides[1]).items():
        first, second = (side.get(key) for side in sides)
        was, now = (side.value if side else None for side in (first, second))
        row = Difference(named.name, named.pmu, named.place, named.unit, was, now)
        if first and second:
            row = difference_of(row, first, second, (old.runs, new.runs))
        rows.append(row)
        for doubt in (*_about_row(first, second), *_about_noise(row)):
            doubts.setdefault(doubt, []).append(row.label)
    warnings += (f"{some_of(labels)}: {doubt}" for doubt, labels in doubts.items())
    return Comparison(old, new, tuple(rows), (*warnings, *_about_startup(reports, rows, startup)))


def read_report(path: str) -> Report:
    """`stat` prints its JSON on stderr, so a saved one may stand among warnings and the command's own lines."""
    with blaming(path):
        data = read_file(path, limits.DOCUMENT_BYTES)
    text = decode_text(data, path, InputError)
    lines = [line for line in text.splitlines() if line.startswith("{") and '"counts":' in line]
    if len(lines) > 1:
        raise InputError(path, f"holds {len(lines)} reports, as -I or --append writes; a comparison takes one")
    if not lines and not text.lstrip().startswith("{"):
        raise InputError(path, "holds no report; `pmuscan stat --json -o FILE` saves one")
    document = parse_document(lines[0].encode() if lines else data, path, InputError, located=False)
    try:
        return Report.from_dict(document)
    except PmuscanError as error:
        raise InputError(path, str(error)) from None


def _rows_of(report: Report) -> dict[object, Row]:
    elapsed = Count(ELAPSED, None, report.duration, "seconds", spread=report.spread, values=report.durations)
    counts = [*report.counts] if report.duration is None else [elapsed, *report.counts]
    rows: list[tuple[object, Row]] = [*keyed_rows(counts).items(), *keyed_rows(report.metrics).items()]
    return {(key, row.unit): row for key, row in rows}  # values in two units are not compared


def _about_reports(before: Report, after: Report) -> Iterator[str]:
    for warning in dict.fromkeys((*before.warnings, *after.warnings)):
        has = [side for side, report in zip(_SIDES, (before, after), strict=True) if warning in report.warnings]
        yield f"{has[0]}: {warning}" if len(has) == 1 else warning
    for what, old, new in ("CPUs", before.cpuid, after.cpuid), ("kernels", before.kernel, after.kernel):
        if old and new and old != new:
            yield f"the reports are from different {what}, {old} and {new}, which may be all that changed"
    if before.started and after.started and before.target != after.target:
        old, new = (report.target or "a command" for report in (before, after))
        yield f"the reports count different things, {old} and {new}"
    if single := [side for side, report in zip(_SIDES, (before, after), strict=True) if report.runs < 2]:
        yield f"one run {' and '.join(single)} cannot tell a change from noise; count with -r 5 or more"


def _about_row(before: Row | None, after: Row | None) -> Iterator[str]:
    for side, row in zip(_SIDES, (before, after), strict=True):
        if row is None:
            yield f"not counted {side}, so there is nothing to compare"
        elif row.value is None:
            yield f"no value {side}" + (f", as {row.reason}" if row.reason else "")
        elif isinstance(row.value, int) and row.spread and not row.values and row.value < _FEW:
            yield f"the report {side} is of an older release, which rounded its means, so a small change may be false"
        elif isinstance(row, Count) and _starts_far_off(known_values(row), row.unit):
            yield f"the first run {side} is far from the rest, as with cold caches; warm up first, as --warmup does"
    if any(isinstance(row, Count) and 0 < row.running < 1 for row in (before, after)):
        yield "multiplexed, so these are estimates; count fewer events at a time"


def _about_noise(row: Difference) -> Iterator[str]:
    if row.verdict == "same" and abs(row.change or 0) > _LARGE_PERCENT and (row.unit or (row.before or 0) >= _FEW):
        yield f"changed by over {_LARGE_PERCENT}%, but the runs vary too much to tell that from noise; count more runs"


def _starts_far_off(values: list[float], unit: str) -> bool:
    if len(values) < 3 or (not unit and max(values) < _FEW):
        return False
    first, *rest = values
    mean = statistics.fmean(rest)
    return abs(first - mean) > max(_FAR_DEVIATIONS * statistics.stdev(rest), _FAR_SHARE * abs(mean))


def _about_startup(reports: Sequence[Report], rows: Sequence[Difference], startup: Report | None) -> Iterator[str]:
    advice = "a change in the work itself looks smaller than it is, so give the command more to do"
    if startup is None:
        if any(report.command and (report.duration or 1) < _BRIEF_SECONDS for report in reports):
            yield f"a run takes under {_BRIEF_SECONDS * 1000:g} ms, much of which is starting the command; {advice}"
        return
    costs = {ELAPSED: startup.duration} | {count.name: count.value for count in startup.counts}
    shares = [
        f"{row.name} ({min(cost / least, 1):.0%})"
        for row in rows
        if (cost := costs.get(row.name)) and (row.unit or cost >= _FEW)
        if (least := min(row.before or 0, row.after or 0)) and cost > _STARTUP_SHARE * least
    ]
    if shares:
        yield f"starting a command that does nothing takes much of {some_of(shares)}; {advice}"
