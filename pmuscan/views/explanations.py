"""The document of `explain`."""

from __future__ import annotations

from typing import Annotated, TypedDict

from pmuscan.explain import Candidate, CpuTables, Explanation, Outcome
from pmuscan.views.encodings import EventDocument, event_document
from pmuscan.views.forms import Document, Hex
from pmuscan.views.metrics import MetricDocument, metric_document


class FieldValue(TypedDict):
    term: str
    value: Hex
    format: str


class OutcomeDocument(TypedDict):
    pmus: list[str]
    event: EventDocument
    terms: str
    fields: list[FieldValue]


class OtherTable(TypedDict):
    table: str
    cpuids: str


class ExplanationDocument(TypedDict):
    name: str
    found: bool
    reason: str
    cpus: list[Annotated[Document, CpuTables]]
    candidates: list[Annotated[Document, Candidate]]
    outcomes: list[OutcomeDocument]
    metrics: list[MetricDocument]
    elsewhere: list[OtherTable]
    near: list[str]


def explain_document(explanation: Explanation) -> ExplanationDocument:
    return {
        "name": explanation.name,
        "found": explanation.found,
        "reason": explanation.reason,
        "cpus": [cpu._asdict() for cpu in explanation.cpus],
        "candidates": [
            candidate._asdict() | {"tokens": [token._asdict() for token in candidate.tokens]}
            for candidate in explanation.candidates
        ],
        "outcomes": [_outcome_document(outcome) for outcome in explanation.outcomes],
        "metrics": [metric_document(metric) for metric in explanation.metrics],
        "elsewhere": [{"table": table, "cpuids": cpuids} for table, cpuids in explanation.elsewhere],
        "near": explanation.near,
    }


def _outcome_document(outcome: Outcome) -> OutcomeDocument:
    return {
        "pmus": list(outcome.pmus),
        "event": event_document(outcome.event),
        "terms": outcome.terms,
        "fields": [{"term": field.term, "value": hex(field.value), "format": field.format} for field in outcome.fields],
    }
