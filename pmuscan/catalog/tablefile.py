"""One table file, of any dialect, into entries, and the typos in those that can still be read.

Loading warns of the typos that matter, and `lint` reports them all.
"""

import collections
import functools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

from pmuscan.catalog.builtin import builtin_encodings
from pmuscan.catalog.dialects import RawEntry, records_of, table_document
from pmuscan.catalog.entry import Contents, CounterCount, Entry, MetricEntry, Scope, split_scale_unit
from pmuscan.catalog.facts import fact_text_of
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
    LeftOut,
    canonical,
    flag,
    has_separators,
    number,
    selection_of,
    terms_of,
    text,
    usual_name,
)
from pmuscan.errors import CatalogError
from pmuscan.fileio.located import Located, line_of
from pmuscan.wording import did_you_mean, one_typo_away, some_of

Standard = Callable[[], Mapping[str, Fields]]  # the architecture's standard entries, read only if needed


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


class Typo(NamedTuple):
    check: Literal["bad-field", "duplicate-field", "empty-field", "field-case", "ignored-field", "unknown-field"]
    field: str
    cause: str
    matters: bool = True  # whether it may change what is counted, or how


class Read(NamedTuple):
    """What one record defines."""

    scope: Scope
    event: Entry | None
    metric: MetricEntry | None
    counters: CounterCount | None
    typos: list[Typo]


def read_table(contents: Contents, data: bytes, file: str, where: str, standard: Standard, unit: str = "") -> None:
    """Adds a file's entries. `file` is its path inside the catalog, and `where` how an error names it."""
    warnings: list[str] = []
    with_typo: dict[str, list[str]] = collections.defaultdict(list)  # the entries that have each typo
    for index, record in enumerate(records_of(table_document(data, where), where, warnings), 1):
        causes = [typo.cause for typo in spelling_typos(record) if typo.matters]
        try:
            read = read_record(record, file, standard, unit)
        except FieldError as error:
            if not isinstance(error, LeftOut) and not any(map(has_separators, record.fields)):
                cause = f"{entry_label(index, record.raw)}: {'; '.join([str(error), *causes])}"
                raise CatalogError(where, cause, field_line(record.raw, error.field)) from None
            causes.append(f"{error}; the entry is left out")
        else:
            causes += [typo.cause for typo in read.typos]
            if read.event:
                contents.add_event(read.scope, read.event)
            if read.metric:
                contents.add_metric(read.scope, read.metric)
            if read.counters:
                contents.counters[read.scope.unit] = read.counters
        for cause in causes:
            with_typo[cause].append(entry_label(index, record.raw))
    for cause, labels in with_typo.items():
        warnings.append(f"{some_of(labels, 3)}: {cause}")
    contents.warnings += [(file, warning) for warning in warnings]


def read_record(record: RawEntry, file: str, standard: Standard, unit: str = "") -> Read:
    """Raises LeftOut for a fault that costs only this entry, and FieldError for one that refuses its table."""
    own = canonical(record.fields)
    fields = _inherit(own, standard()) if "ArchStdEvent" in own else own
    scope = Scope(text(fields, "Unit") or unit, text(fields, "Compat"), record.midr)
    if "Compat" in fields and not scope.compat:
        raise FieldError("Compat", "is empty")
    typos: list[Typo] = []
    event = _event(fields, record.terms, file, typos) if text(fields, "EventName") else None
    metric = _metric(fields, file, typos) if text(fields, "MetricName") else None
    counters = None
    if not event and not metric:
        if not any(key.startswith("CountersNum") for key in fields):
            raise FieldError("EventName", "is missing; an entry needs an EventName, a MetricName or an ArchStdEvent")
        counters = _counter_count(fields)
    if record.is_perfs:
        typos += _value_typos(own, event.terms if event else "")
    return Read(scope, event, metric, counters, typos)


def _event(fields: Fields, ready_terms: str, file: str, typos: list[Typo]) -> Entry:
    name, terms = text(fields, "EventName").lower(), ready_terms
    if not terms:
        terms = terms_of(fields)
        if fields.keys().isdisjoint(CODE_FIELDS):
            terms = _terms_without_code(name, fields, terms)
        terms = FIXED_COUNTERS.get(name, terms)
    brief, full, errata = text(fields, "BriefDescription"), text(fields, "PublicDescription"), text(fields, "Errata")
    return Entry(
        name,
        terms,
        text(fields, "Topic") or topic_of(file),
        _scale_unit(fields),
        bool(flag(fields, "Deprecated")),
        bool(flag(fields, "PerPkg")),
        not brief,
        f"{brief} (errata: {errata})" if brief and errata else brief,
        "" if full == brief else full,
        file,
        fact_text_of(name, fields, lambda error: typos.append(_ignored_field(error))),
    )


def _terms_without_code(name: str, fields: Fields, terms: str) -> str:
    if re.search(r"(^|,)\s*(event|eventid|config)\s*=", text(fields, "Filter")):
        return terms.removeprefix("event=0,")
    if not _means_event_zero(name, fields, terms):
        raise LeftOut("EventCode", 'is missing (for event 0, write "0")')
    return terms


def _means_event_zero(name: str, fields: Fields, terms: str) -> bool:
    """Linux's Intel tables leave out an EventCode of zero; anywhere else it was forgotten."""
    if name in FIXED_COUNTERS:
        return True
    if str(fields.get("Counter")).lower().startswith("fixed") and number(fields, "UMask"):
        return True
    is_intel_uncore = name.startswith(("unc_", "qpi_")) and bool(text(fields, "Unit") and flag(fields, "PerPkg"))
    if is_intel_uncore and "clockticks" in name:
        return True
    known = builtin_encodings("x86", name)
    return selection_of(terms) in map(selection_of, known) if known else is_intel_uncore


def _metric(fields: Fields, file: str, typos: list[Typo]) -> MetricEntry:
    def optional(field: str) -> str:
        try:
            return text(fields, field)
        except FieldError as error:
            typos.append(_ignored_field(error))
            return ""

    expr, unavailable = text(fields, "MetricExpr"), optional("MetricUnavailable")
    if not expr and not unavailable:
        raise FieldError("MetricExpr", "is missing")
    prose = f"{optional('PublicDescription')} {text(fields, 'BriefDescription')}"
    advice = re.search(r"Sample with: ([\w.;]*\w)", prose)
    return MetricEntry(
        text(fields, "MetricName"),
        expr,
        text(fields, "MetricGroup"),
        text(fields, "BriefDescription") or text(fields, "PublicDescription"),
        _scale_unit(fields),
        text(fields, "AggregationMode").lower() != "perchip",
        file,
        optional("MetricThreshold"),
        optional("MetricConstraint").upper(),
        unavailable,
        advice[1].replace(";", " ") if advice else "",
    )


def _scale_unit(fields: Fields) -> str:
    written = text(fields, "ScaleUnit")
    scale, unit = split_scale_unit(written)
    cause = f"expected a positive number and a unit, such as 6.1e-5MiB, not '{written[:40]}'"
    if not 0 < scale < float("inf"):
        raise FieldError("ScaleUnit", cause)
    # 1,024Bytes would be the scale 1 and the unit ',024Bytes'.
    if unit and re.match(r"[,._'/*]\s*\d|\d{3}(?!\d)", unit):
        raise LeftOut("ScaleUnit", cause)
    return written


def _counter_count(fields: Fields) -> CounterCount:
    try:
        if "CountersNumGeneric" not in fields:
            raise FieldError("CountersNumGeneric", "is missing")
        return CounterCount(number(fields, "CountersNumGeneric"), number(fields, "CountersNumFixed"))
    except FieldError as error:
        raise LeftOut(error.field, error.cause) from None


def standard_entries(documents: Iterable[Any]) -> dict[str, Fields]:
    """What ArchStdEvent can name, from the parsed files beside a mapfile."""
    known: dict[str, Fields] = {}
    for document in documents:
        for raw in document if isinstance(document, list) else ():
            items = raw.items() if isinstance(raw, dict) else ()
            fields = {usual_name(key) or key: value for key, value in items}
            if "ArchStdEvent" not in fields and (name := fields.get("EventName") or fields.get("MetricName")):
                known[str(name).strip().lower()] = fields
    return known


def _inherit(fields: Fields, standard: Mapping[str, Fields]) -> Fields:
    name = text(fields, "ArchStdEvent")
    if name.lower() not in standard:
        hint = did_you_mean(found.upper() for found in one_typo_away(name, standard))
        if not any("MetricName" in known for known in standard.values()):
            hint = hint or "; a standard metric needs the pmu-events tree that defines it"
        raise FieldError("ArchStdEvent", f"the architecture has no standard event {name}{hint}")
    # As in perf, the encoding is always the standard one.
    own = {key: value for key, value in fields.items() if value and key not in ENCODING_FIELDS}
    return {**standard[name.lower()], **own}


@functools.lru_cache(maxsize=256)
def topic_of(file: str) -> str:
    stem = file.rpartition("/")[2].rpartition(".")[0]
    return "metrics" if stem.endswith("metrics") else stem.replace("-", " ")


def entry_label(index: int, raw: Fields) -> str:
    names = (raw[key] for key in raw if key.lower() in ("eventname", "metricname", "archstdevent", "name"))
    name = next(names, None)
    return f"entry {index} ({str(name)[:80]})" if name else f"entry {index}"


def field_line(raw: Fields, field: str) -> int | None:
    """Of the field as the file spells it, or else of the entry."""
    return line_of(raw, field if field in raw else next((key for key in raw if usual_name(key) == field), None))


def _ignored_field(error: FieldError) -> Typo:
    return Typo("bad-field", error.field, f"{error}; it is ignored")


def spelling_typos(record: RawEntry) -> Iterator[Typo]:
    """Doubled, misspelt and unknown fields."""
    raw = record.raw
    for key in raw.repeated if isinstance(raw, Located) else ():
        cause = f"the field {key} is given twice; the last counts"
        yield Typo("duplicate-field", key, cause, usual_name(key) not in PROSE_FIELDS)
    for key in sorted(record.fields.keys() - KNOWN_FIELDS):
        usual = usual_name(key)
        if usual and usual not in record.fields:
            yield Typo("field-case", key, f"perf ignores {key}; it knows only {usual}", matters=False)
            continue
        meant = _meant_field(key)
        if not record.is_perfs:  # other dialects have many fields of their own
            matters = meant in VITAL_FIELDS
        else:
            matters = meant not in PROSE_FIELDS if meant else _may_be_bits(record.fields[key])
        if matters or record.is_perfs:
            cause = f"the unknown field {key} is ignored{did_you_mean([meant] if meant else [])}"
            yield Typo("unknown-field", key, cause, matters)


def _value_typos(own: Fields, terms: str) -> Iterator[Typo]:
    """`own` are the fields of an entry in perf's dialect, and `terms` what its event came to."""
    for field, outcome in _WHEN_EMPTY.items():
        if field in own and not str("" if own[field] is None else own[field]).strip():
            yield Typo("empty-field", field, f"the field {field} is empty, so {outcome}")
    for field, shape in _SHAPES.items():
        if isinstance(name := own.get(field), str) and name.strip() and not re.fullmatch(shape, name.strip(), re.ASCII):
            yield Typo("bad-field", field, f"field {field}: {name[:80]!a} has a character that such a name cannot have")
    for field, choices in _CHOICES.items():
        if own.get(field) and str(own[field]).strip().lower() not in map(str.lower, choices):
            yield _ignored_field(FieldError(field, f"expected {' or '.join(choices)}, not '{str(own[field])[:40]}'"))
    for name, field in _NAMED_BY.items():
        if own.get(field) and not own.get(name) and "ArchStdEvent" not in own:
            yield Typo("ignored-field", field, f"{field} is ignored, as the entry has no {name}")
    if terms and "Filter" in own:
        yield from _doubled_terms(terms)
    if terms and "ArchStdEvent" not in own and text(own, "EventName").lower() in FIXED_COUNTERS:
        if number(own, "EventCode") not in _FIXED_CODES:
            yield Typo("ignored-field", "EventCode", f"EventCode is ignored, as in perf this name is always {terms}")
    elif terms and "ArchStdEvent" in own:
        yield from _overruled_by_standard(own, terms)
    elif len(codes := [field for field in CODE_FIELDS if field in own]) > 1:
        yield Typo("ignored-field", codes[1], f"{codes[1]} is ignored, as {codes[0]} gives the code")


def _doubled_terms(terms: str) -> Iterator[Typo]:
    """Values are ORed, which does no harm where the later has all the bits of the earlier, as in Linux's tables."""
    earlier: dict[str, int] = {}
    for name, value in (pair for term in terms.split(",") for pair in selection_of(term)):
        if isinstance(value, int) and earlier.setdefault(name, value) & ~value:
            yield Typo("duplicate-field", "Filter", f"Filter gives {name} a second value, and both are ORed: {terms}")


def _overruled_by_standard(own: Fields, terms: str) -> Iterator[Typo]:
    given = [field for field in ENCODING_FIELDS if field in own]
    try:
        agrees = not given or set(terms_of(own).split(",")) - {"event=0"} <= set(terms.split(","))
    except FieldError:
        agrees = False
    if not agrees:
        yield Typo("ignored-field", given[0], f"{', '.join(given)} is ignored, as ArchStdEvent gives {terms}")


@functools.lru_cache(maxsize=256)
def _meant_field(key: str) -> str | None:
    known = usual_name(key) or _OTHER_NAMES.get(key.strip().lower())
    return known or next(iter(one_typo_away(key, KNOWN_FIELDS)), None)


def _may_be_bits(value: object) -> bool:
    """A number, a flag or terms, as opposed to somebody's note."""
    return bool(re.fullmatch(r"(?i)\d+|0x[\da-f]+|true|yes|on|\w+=\w\S*", str(value).strip()))
