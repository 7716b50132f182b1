"""The documents of `decode`, `explain`, `search` and `cpus`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Literal, TypedDict

from pmuscan.catalog.entry import CounterCount
from pmuscan.catalog.facts import Facts, Latency
from pmuscan.errors import SpecError
from pmuscan.explain import Candidate, CpuTables, Explanation, Outcome
from pmuscan.machine import Machine
from pmuscan.resolve.support import Status
from pmuscan.spec.decoder import Match
from pmuscan.views import Document, Hex, Note
from pmuscan.views.events import EventDocument, Refused, event_document, refusal_document
from pmuscan.views.metrics import MetricDocument, metric_document

if TYPE_CHECKING:
    from pmuscan.resolve.cpumodel import Cpu
    from pmuscan.search.ranking import Hit


class ReadingDocument(TypedDict):
    pmu: str
    terms: str
    unknown_bits: dict[str, Hex]


class Decoded(TypedDict):
    spec: str
    matches: list[Annotated[Document, Match]]
    readings: list[ReadingDocument]


class Undecoded(Decoded, Refused):
    """A refused spec has no matches and no readings."""


def decode_document(machine: Machine, spec: str) -> Decoded | Undecoded:
    try:
        matches, readings = machine.decode(spec)
    except SpecError as error:
        return Undecoded(**refusal_document(error), matches=[], readings=[])
    return {
        "spec": spec,
        "matches": [match._asdict() for match in matches],
        "readings": [
            {"pmu": pmu, "terms": terms, "unknown_bits": {word: hex(bits) for word, bits in unknown.items()}}
            for pmu, terms, unknown in readings
        ],
    }


class FieldValue(TypedDict):
    term: str
    value: Hex
    format: str


class FactsDocument(TypedDict):
    """What the table says of the event besides its encoding. A key is empty where it is silent."""

    counters: list[int]
    counters_smt_off: list[int]
    fixed: int | None
    free_running: bool
    pebs: Annotated[int, Note("1 if it can be sampled precisely, 2 if only so.")]
    taken_alone: bool
    registers: list[Hex]
    latency: Annotated[Document, Latency] | None
    sentences: list[str]


class OutcomeDocument(TypedDict):
    pmus: list[str]
    event: EventDocument
    terms: str
    fields: list[FieldValue]
    facts: FactsDocument
    counters: Annotated[Document, CounterCount] | None


class OtherTable(TypedDict):
    table: str
    cpuids: str


class ExplanationDocument(TypedDict):
    name: str
    found: bool
    reason: str
    support: Status
    support_reason: str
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
        "support": explanation.support.status,
        "support_reason": explanation.support.reason,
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
        "facts": _facts_document(outcome.facts),
        "counters": outcome.counters._asdict() if outcome.counters else None,
    }


def _facts_document(facts: Facts) -> FactsDocument:
    return {
        "counters": list(facts.counters),
        "counters_smt_off": list(facts.counters_smt_off),
        "fixed": facts.fixed,
        "free_running": facts.free_running,
        "pebs": facts.pebs,
        "taken_alone": facts.taken_alone,
        "registers": [hex(register) for register in facts.registers],
        "latency": facts.latency._asdict() if facts.latency else None,
        "sentences": facts.sentences(),
    }


class HitRow(TypedDict):
    kind: Literal["event", "metric"]
    name: str
    pmus: list[str]
    description: str


def search_document(hits: Iterable[Hit]) -> list[HitRow]:
    return [HitRow(kind=hit.kind, name=hit.name, pmus=list(hit.pmus), description=hit.description) for hit in hits]


def cpus_document(cpus: Iterable[Cpu]) -> list[Document]:
    return [{"name": cpu.name, "arch": cpu.arch, "cpuid": cpu.cpuid, "table": cpu.table} for cpu in cpus]
