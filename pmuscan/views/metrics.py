"""The documents of `metrics`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypedDict, cast

from pmuscan.metrics.bindings import Metric
from pmuscan.metrics.metriclist import metric_groups
from pmuscan.resolve.support import Status


class MetricDocument(TypedDict):
    name: str
    pmu: str
    groups: tuple[str, ...]
    expr: str
    available: bool
    events: tuple[str, ...]
    missing: tuple[str, ...]
    description: str
    scale: float
    unit: str
    error: str | None
    reason: str
    support: Status
    support_reason: str
    threshold: str
    constraint: str
    latencies: tuple[str, ...]


class MetricGroupDocument(TypedDict):
    name: str
    metrics: list[str]


def metric_document(metric: Metric) -> MetricDocument:
    fields = metric._asdict() | {"support": metric.support.status, "support_reason": metric.support.reason}
    return cast(MetricDocument, fields)


def metric_group_documents(metrics: Iterable[Metric]) -> list[MetricGroupDocument]:
    return [{"name": name, "metrics": members} for name, members in metric_groups(metrics).items()]
