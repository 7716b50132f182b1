"""The document of `decode`."""

from __future__ import annotations

from typing import Annotated, TypedDict

from pmuscan.errors import SpecError
from pmuscan.machine import Machine
from pmuscan.spec.decoder import Match
from pmuscan.views.encodings import Refused, refusal_document
from pmuscan.views.forms import Document, Hex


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
