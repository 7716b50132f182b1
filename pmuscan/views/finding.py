"""The documents of `decode` and `explain`."""

from typing import Annotated, TypedDict

from pmuscan.catalog.facts import Facts
from pmuscan.errors import SpecError
from pmuscan.explain import Explanation, FieldValue, Outcome
from pmuscan.machine import Machine
from pmuscan.resolve.support import Status
from pmuscan.spec.decoder import Match, PmuTerms
from pmuscan.views import Document, Hex, Note, record_document
from pmuscan.views.events import EventDocument, Refused, event_document, refusal_document
from pmuscan.views.metrics import MetricDocument, metric_document


class Decoded(TypedDict):
    spec: str
    matches: list[Annotated[Document, Match]]
    readings: list[Annotated[Document, PmuTerms, ("unknown_bits", dict[str, Hex])]]


class Undecoded(Decoded, Refused):
    """A refused spec has no matches and no readings."""


def decode_document(machine: Machine, spec: str) -> Decoded | Undecoded:
    try:
        matches, readings = machine.decode(spec)
    except SpecError as error:
        return Undecoded(**refusal_document(error), matches=[], readings=[])
    return {"spec": spec, "matches": list(map(record_document, matches)), "readings": list(map(_reading, readings))}


def _reading(terms: PmuTerms) -> Document:
    return record_document(terms, unknown_bits={word: hex(bits) for word, bits in terms.unknown_bits.items()})


class OtherTable(TypedDict):
    table: str
    cpuids: str


_Pebs = Annotated[int, Note("1 if it can be sampled precisely, 2 if only so.")]
_Facts = Annotated[Document, Facts, ("pebs", _Pebs), ("registers", list[Hex]), ("sentences", list[str])]
_Field = Annotated[Document, FieldValue, ("value", Hex)]
_Outcome = Annotated[Document, Outcome, ("event", EventDocument), ("fields", list[_Field]), ("facts", _Facts)]
ExplanationDocument = Annotated[
    Document,
    Explanation,
    ("outcomes", list[_Outcome]),
    ("metrics", list[MetricDocument]),
    ("elsewhere", list[OtherTable]),
    ("support", Status),
    ("support_reason", str),
]


def explain_document(explanation: Explanation) -> ExplanationDocument:
    return record_document(
        explanation,
        outcomes=list(map(_outcome, explanation.outcomes)),
        metrics=list(map(metric_document, explanation.metrics)),
        elsewhere=[OtherTable(table=table, cpuids=cpuids) for table, cpuids in explanation.elsewhere],
        support=explanation.support.status,
        support_reason=explanation.support.reason,
    )


def _outcome(outcome: Outcome) -> _Outcome:
    registers = list(map(hex, outcome.facts.registers))
    facts = record_document(outcome.facts, registers=registers, sentences=outcome.facts.sentences())
    fields = [record_document(field, value=hex(field.value)) for field in outcome.fields]
    return record_document(outcome, event=event_document(outcome.event), fields=fields, facts=facts)
