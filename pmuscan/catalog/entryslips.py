"""Slips in an entry that can still be read. Loading warns of those that matter, and `lint` reports them all."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from pmuscan.catalog.dialects import Record
from pmuscan.catalog.fields import (
    CODE_FIELDS,
    ENCODING_FIELDS,
    FIXED_COUNTERS,
    KNOWN_FIELDS,
    PROSE_FIELDS,
    VALUE_TERMS,
    VITAL_FIELDS,
    FieldError,
    Fields,
    number,
    selection_of,
    terms_of,
    text,
    usual_name,
)
from pmuscan.errors import did_you_mean, near_names
from pmuscan.fileio.located import Located

# What people write who know an event from its terms, or from a manual.
_OTHER_NAMES = {term: field for field, term in VALUE_TERMS.items()} | {
    "code": "EventCode", "event": "EventCode", "eventselect": "EventCode", "config": "ConfigCode",
    "eventid": "EventidCode", "mask": "UMask", "unitmask": "UMask", "pmu": "Unit", "identifier": "Compat",
    "compatible": "Compat", "scale": "ScaleUnit", "terms": "Filter", "encoding": "Filter", "name": "EventName",
    "threshold": "MetricThreshold", "constraint": "MetricConstraint", "group": "MetricGroup", "groups": "MetricGroup",
    "description": "BriefDescription", "desc": "BriefDescription",
    "offcore_rsp": "MSRValue", "ldlat": "MSRValue", "frontend": "MSRValue",
}  # fmt: skip
_WHEN_EMPTY = {
    "Unit": "the entry is for the core PMUs",
    "Filter": "the event has no filter",
    "ScaleUnit": "counts are not scaled",
    "Counter": "any counter may take the event",
}
# What a spec can name, and what a PMU can be called. A pasted name often brings a character that does not show.
_SHAPES = {"EventName": r"[\w.:=+-]+", "Unit": r"\w([\w ,.-]*\w)?"}
_NAMED_BY = {"EventName": "EventCode", "MetricName": "MetricExpr"}
_FIXED_CODES = (0, 0xA, 0x3C, 0xC0)  # what Intel's tables give the names in FIXED_COUNTERS
_CHOICES = {
    "MetricConstraint": (
        "NO_GROUP_EVENTS", "NO_GROUP_EVENTS_NMI", "NO_GROUP_EVENTS_SMT", "NO_NMI_WATCHDOG", "NO_THRESHOLD_AND_NMI",
    ),
    "AggregationMode": ("PerChip", "PerCore"),
}  # fmt: skip


class Slip(NamedTuple):
    check: Literal["bad-field", "duplicate-field", "empty-field", "field-case", "ignored-field", "unknown-field"]
    field: str
    cause: str
    matters: bool = True  # whether it may change what is counted, or how


def ignored_field(error: FieldError) -> Slip:
    return Slip("bad-field", error.field, f"{error}; it is ignored")


def spelling_slips(record: Record) -> Iterator[Slip]:
    """Doubled, misspelt and unknown fields."""
    raw = record.raw
    for key in raw.repeated if isinstance(raw, Located) else ():
        cause = f"the field {key} is given twice; the last counts"
        yield Slip("duplicate-field", key, cause, usual_name(key) not in PROSE_FIELDS)
    for key in sorted(record.fields.keys() - KNOWN_FIELDS):
        usual = usual_name(key)
        if usual and usual not in record.fields:
            yield Slip("field-case", key, f"perf ignores {key}; it knows only {usual}", matters=False)
            continue
        meant = _meant_field(key)
        if not record.is_perfs:  # other dialects have many fields of their own
            matters = meant in VITAL_FIELDS
        else:
            matters = meant not in PROSE_FIELDS if meant else _may_be_bits(record.fields[key])
        if matters or record.is_perfs:
            cause = f"the unknown field {key} is ignored{did_you_mean([meant] if meant else [])}"
            yield Slip("unknown-field", key, cause, matters)


def value_slips(own: Fields, terms: str) -> Iterator[Slip]:
    """`own` are the fields of an entry in perf's dialect, and `terms` what its event came to."""
    for field, outcome in _WHEN_EMPTY.items():
        if field in own and not str("" if own[field] is None else own[field]).strip():
            yield Slip("empty-field", field, f"the field {field} is empty, so {outcome}")
    for field, shape in _SHAPES.items():
        if isinstance(name := own.get(field), str) and name.strip() and not re.fullmatch(shape, name.strip(), re.ASCII):
            yield Slip("bad-field", field, f"field {field}: {name[:80]!a} has a character that such a name cannot have")
    for field, choices in _CHOICES.items():
        if own.get(field) and str(own[field]).strip().lower() not in map(str.lower, choices):
            yield ignored_field(FieldError(field, f"expected {' or '.join(choices)}, not '{str(own[field])[:40]}'"))
    for name, field in _NAMED_BY.items():
        if own.get(field) and not own.get(name) and "ArchStdEvent" not in own:
            yield Slip("ignored-field", field, f"{field} is ignored, as the entry has no {name}")
    if terms and "Filter" in own:
        yield from _doubled_terms(terms)
    if terms and "ArchStdEvent" not in own and text(own, "EventName").lower() in FIXED_COUNTERS:
        if number(own, "EventCode") not in _FIXED_CODES:
            yield Slip("ignored-field", "EventCode", f"EventCode is ignored, as in perf this name is always {terms}")
    elif terms and "ArchStdEvent" in own:
        yield from _overruled_by_standard(own, terms)
    elif len(codes := [field for field in CODE_FIELDS if field in own]) > 1:
        yield Slip("ignored-field", codes[1], f"{codes[1]} is ignored, as {codes[0]} gives the code")


def _doubled_terms(terms: str) -> Iterator[Slip]:
    """Values are ORed, which does no harm where the later has all the bits of the earlier, as in Linux's tables."""
    earlier: dict[str, int] = {}
    for name, value in (pair for term in terms.split(",") for pair in selection_of(term)):
        if isinstance(value, int) and earlier.setdefault(name, value) & ~value:
            yield Slip("duplicate-field", "Filter", f"Filter gives {name} a second value, and both are ORed: {terms}")


def _overruled_by_standard(own: Fields, terms: str) -> Iterator[Slip]:
    given = [field for field in ENCODING_FIELDS if field in own]
    try:
        agrees = not given or set(terms_of(own).split(",")) - {"event=0"} <= set(terms.split(","))
    except FieldError:
        agrees = False
    if not agrees:
        yield Slip("ignored-field", given[0], f"{', '.join(given)} is ignored, as ArchStdEvent gives {terms}")


@functools.lru_cache(maxsize=256)
def _meant_field(key: str) -> str | None:
    known = usual_name(key) or _OTHER_NAMES.get(key.strip().lower())
    return known or next(iter(near_names(key, KNOWN_FIELDS, 1, 0.75)), None)


def _may_be_bits(value: object) -> bool:
    """A number, a flag or terms, as opposed to somebody's note."""
    return bool(re.fullmatch(r"(?i)\d+|0x[\da-f]+|true|yes|on|\w+=\w\S*", str(value).strip()))
