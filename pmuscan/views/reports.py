"""The JSON of `stat` and `evaluate`."""

from __future__ import annotations

from typing import TypedDict

from pmuscan.report.reports import Count, MetricValue, Report
from pmuscan.views.topdown import BottleneckRow, bottleneck_rows


class PartRow(TypedDict):
    pmu: str | None
    value: float | None
    running: float
    reason: str | None
    spread: float | None


class CountRow(TypedDict):
    name: str
    place: str | None
    value: float | None
    unit: str
    running: float
    reason: str | None
    spread: float | None
    parts: list[PartRow]


class MetricRow(TypedDict):
    name: str
    pmu: str
    place: str | None
    value: float | None
    unit: str
    over_threshold: bool | None
    reason: str | None
    spread: float | None
    level: int | None
    parent: str | None


class ReportDocument(TypedDict):
    duration: float | None
    time: float | None
    runs: int
    spread: float | None
    counts: list[CountRow]
    metrics: list[MetricRow]
    bottlenecks: list[BottleneckRow]
    warnings: list[str]


def report_document(report: Report) -> ReportDocument:
    return ReportDocument(
        duration=report.duration,
        time=report.time,
        runs=report.runs,
        spread=report.spread,
        counts=[_count_row(count) for count in report.counts],
        metrics=[_metric_row(metric) for metric in report.metrics],
        bottlenecks=bottleneck_rows(report.metrics),
        warnings=list(report.warnings),
    )


def _count_row(count: Count) -> CountRow:
    parts = [
        PartRow(pmu=part.pmu, value=part.value, running=part.running, reason=part.reason or None, spread=part.spread)
        for part in count.parts
    ]
    return CountRow(
        name=count.name,
        place=count.place,
        value=count.value,
        unit=count.unit,
        running=count.running,
        reason=count.reason or None,
        spread=count.spread,
        parts=parts,
    )


def _metric_row(metric: MetricValue) -> MetricRow:
    return MetricRow(
        name=metric.name,
        pmu=metric.pmu,
        place=metric.place,
        value=metric.value,
        unit=metric.unit,
        over_threshold=metric.over_threshold,
        reason=metric.reason or None,
        spread=metric.spread,
        level=metric.level,
        parent=metric.parent,
    )
