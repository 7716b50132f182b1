"""The document of `metrics`."""

from __future__ import annotations

from typing import Annotated

from pmuscan.metrics.bindings import Metric
from pmuscan.views.forms import Document

MetricDocument = Annotated[Document, Metric]


def metric_document(metric: Metric) -> MetricDocument:
    return metric._asdict()
