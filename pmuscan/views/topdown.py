"""The bottlenecks in a report."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypedDict

from pmuscan.report.reports import MetricValue
from pmuscan.report.topdown import bottleneck_of, trees_of


class BottleneckRow(TypedDict):
    pmu: str
    place: str | None
    path: list[str]
    text: str


def bottleneck_rows(metrics: Iterable[MetricValue]) -> list[BottleneckRow]:
    rows: list[BottleneckRow] = []
    for tree in trees_of(metrics):
        path, text = bottleneck_of(tree)
        rows.append({"pmu": tree.pmu, "place": tree.place, "path": [step.metric.name for step in path], "text": text})
    return rows
