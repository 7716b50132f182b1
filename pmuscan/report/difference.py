"""One row of a comparison: the change between two sets of runs, its confidence interval, and the gates on it.

The interval is B. L. Welch's, "The generalization of Student's problem when several different population variances are
involved" (Biometrika, 1947). It lets the two sides differ in their number of runs and in their spread.
"""

import math
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from pmuscan.errors import PmuscanError
from pmuscan.report.readings import Count, MetricValue
from pmuscan.wording import did_you_mean, near_names, some_of

CONFIDENCE = 0.95
_SLICES = 200  # of Simpson's rule; enough for six digits
_ROUNDING = 1e-12  # values this close, as a share, differ only by the order in which they were added


class Difference(NamedTuple):
    """Use the fields by name; their order may change."""

    name: str
    pmu: str | None  # of a metric; an event is its sum over the PMUs
    place: str | None
    unit: str
    before: float | None  # the mean of the runs
    after: float | None
    change: float | None = None  # in percent of `before`; None if that is 0
    low: float | None = None  # the ends of the change's interval; None with one run
    high: float | None = None
    verdict: Literal["more", "less", "same", "unknown"] = "unknown"

    @property
    def label(self) -> str:
        return (f"{self.place}: " if self.place else "") + self.name + (f" on {self.pmu}" if self.pmu else "")

    @property
    def has_changed(self) -> bool:
        return self.verdict in ("more", "less")


def difference_of(
    row: Difference, before: Count | MetricValue, after: Count | MetricValue, runs: Sequence[int]
) -> Difference:
    """Fills in the change. `runs` are those of the two reports, for rows that do not have each run's value."""
    if row.before is None or row.after is None:
        return row
    delta = 0.0 if math.isclose(row.after, row.before, rel_tol=_ROUNDING) else row.after - row.before
    samples = [
        (side.spread or 0.0, len(known_values(side)) if side.values else 1 if side.spread is None else count)
        for side, count in zip((before, after), runs, strict=True)
    ]
    if row.before:
        row = row._replace(change=100 * delta / abs(row.before))
    if any(size < 2 for _, size in samples):
        return row
    margin = _margin(samples)
    if row.before:
        row = row._replace(low=100 * (delta - margin) / abs(row.before), high=100 * (delta + margin) / abs(row.before))
    return row._replace(verdict="same" if abs(delta) <= margin else "more" if delta > 0 else "less")


def known_values(row: Count | MetricValue) -> list[float]:
    return [value for value in row.values if value is not None]


def _margin(samples: Sequence[tuple[float, int]]) -> float:
    """Half the interval's width, from each sample's standard deviation and size."""
    errors = [deviation / math.sqrt(size) for deviation, size in samples]
    total = math.hypot(*errors)
    if not total:
        return 0.0
    freedom = 1 / sum((error / total) ** 4 / (size - 1) for error, (_, size) in zip(errors, samples, strict=True))
    return t_quantile(freedom) * total


def t_quantile(freedom: float) -> float:
    """The bound that Student's t stays within, either way, with the probability CONFIDENCE.

    With t = sqrt(freedom) * tan(angle), the density is a constant times cos(angle) ** (freedom - 1). That falls as the
    angle grows, so Newton's method, started at 0, climbs to the answer and never passes it.
    """
    constant = 2 * math.exp(math.lgamma((freedom + 1) / 2) - math.lgamma(freedom / 2)) / math.sqrt(math.pi)
    angle, lacking = 0.0, CONFIDENCE
    while lacking > 1e-10:
        angle += lacking / (constant * math.cos(angle) ** (freedom - 1))
        heights = [math.cos(angle * at / _SLICES) ** (freedom - 1) for at in range(_SLICES + 1)]
        area = (heights[0] + 4 * sum(heights[1::2]) + 2 * sum(heights[2:-1:2]) + heights[-1]) * angle / _SLICES / 3
        lacking = CONFIDENCE - constant * area
    return math.sqrt(freedom) * math.tan(angle)


def parse_gate(text: str) -> tuple[str, float]:
    """NAME=2%, as the name and the percentage. The name may hold a = of its own."""
    found = re.fullmatch(r"\s*(.*\S)\s*=\s*([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))\s*%\s*", text)
    if not found:
        raise PmuscanError(f"a gate is a row's name and a percentage, such as instructions:u=2.5%, not '{text[:80]}'")
    return found[1], float(found[2])


def rows_above(rows: Sequence[Difference], name: str, percent: float) -> list[Difference]:
    """The rows that fail a gate. Raises PmuscanError if there is none to judge, as a gate must not pass so."""
    named = [row for row in rows if row.name.lower() == name.lower()]
    if not named:
        names = [row.name for row in rows]
        hint = did_you_mean(near_names(name, names)) or f"; the rows are {some_of(names, 8)}"
        raise PmuscanError(f"the gate on {name} names no row{hint}")
    if not (known := [row for row in named if row.before is not None and row.after is not None]):
        side = "before" if all(row.before is None for row in named) else "after"
        raise PmuscanError(f"the gate on {name} cannot be judged, as that row has no value {side}")
    return [
        row
        for row in known
        # Any rise from 0 is above every percentage.
        if row.verdict != "same" and ((row.after or 0) > 0 if row.change is None else row.change > percent)
    ]
