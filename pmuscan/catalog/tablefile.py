"""One table file, of any dialect, into entries."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from pmuscan.catalog.dialects import Record, records_of
from pmuscan.catalog.entry import Contents, Entry, MetricEntry, Scope, split_scale_unit
from pmuscan.catalog.fields import (
    ENCODING_FIELDS,
    FIXED_COUNTERS,
    KNOWN_FIELDS,
    SPELLINGS,
    VITAL_FIELDS,
    FieldError,
    Fields,
    canonical,
    number,
    terms_of,
    text,
)
from pmuscan.errors import CatalogError, near_names
from pmuscan.fileio.documents import parse_document
from pmuscan.fileio.located import line_of

Standard = Callable[[], Mapping[str, Fields]]  # the architecture's standard entries, read only if needed


class Read(NamedTuple):
    """What one record defines. It may be neither an event nor a metric, as in counter.json."""

    scope: Scope
    event: Entry | None
    metric: MetricEntry | None


def read_table(contents: Contents, data: bytes, file: str, where: str, standard: Standard, unit: str = "") -> None:
    """Adds a file's entries. `file` is its path inside the catalog, and `where` how an error names it."""
    unknown: dict[str, str] = {}
    warnings: list[str] = []
    for index, record in enumerate(records_of(parse_document(data, where, CatalogError), where, warnings), 1):
        try:
            read = read_record(record, file, standard, unit)
        except FieldError as error:
            raise entry_error(where, index, record.raw, error) from None
        if read.event:
            contents.add_event(read.scope, read.event)
        if read.metric:
            contents.add_metric(read.scope, read.metric)
        for key in record.fields.keys() - KNOWN_FIELDS:
            unknown.setdefault(key, entry_label(index, record.raw))
    for key, label in sorted(unknown.items()):
        if (meant := meant_field(key)) in VITAL_FIELDS and key.strip().lower() not in SPELLINGS:
            warnings.append(f"{label}: the unknown field {key} is ignored; did you mean {meant}?")
    contents.warnings += [(file, warning) for warning in warnings]


def read_record(record: Record, file: str, standard: Standard, unit: str = "") -> Read:
    fields = canonical(record.fields)
    if "ArchStdEvent" in fields:
        fields = _inherit(fields, standard())
    scope = Scope(text(fields, "Unit") or unit, text(fields, "Compat"), record.midr)
    if "Compat" in fields and not scope.compat:
        raise FieldError("Compat", "is empty")
    scale_unit = text(fields, "ScaleUnit")
    if scale_unit and not 0 < split_scale_unit(scale_unit)[0] < float("inf"):
        raise FieldError("ScaleUnit", f"expected a positive number and a unit, not '{scale_unit[:40]}'")
    brief, full = text(fields, "BriefDescription"), text(fields, "PublicDescription")
    event = metric = None
    if name := text(fields, "EventName").lower():
        terms = record.terms or terms_of(fields)
        errata = text(fields, "Errata")
        event = Entry(
            name,
            terms if record.terms else FIXED_COUNTERS.get(name, terms),
            text(fields, "Topic") or topic_of(file),
            scale_unit,
            bool(number(fields, "Deprecated")),
            bool(number(fields, "PerPkg")),
            not brief,
            f"{brief} (errata: {errata})" if brief and errata else brief,
            "" if full == brief else full,
            file,
        )
    if name := text(fields, "MetricName"):
        if not text(fields, "MetricExpr"):
            raise FieldError("MetricExpr", "is missing")
        per_core = text(fields, "AggregationMode").lower() != "perchip"
        expr, groups = text(fields, "MetricExpr"), text(fields, "MetricGroup")
        metric = MetricEntry(name, expr, groups, brief or full, scale_unit, per_core, file)
    if not event and not metric and not any(key.startswith("CountersNum") for key in fields):
        raise FieldError("EventName", "is missing; an entry needs an EventName, a MetricName or an ArchStdEvent")
    return Read(scope, event, metric)


def standard_entries(documents: Iterable[Any]) -> dict[str, dict[str, Any]]:
    """What ArchStdEvent can name, from the parsed files beside a mapfile."""
    known: dict[str, dict[str, Any]] = {}
    for document in documents:
        for raw in document if isinstance(document, list) else ():
            items = raw.items() if isinstance(raw, dict) else ()
            fields = {SPELLINGS.get(key.lower(), str(key)): value for key, value in items}
            if "ArchStdEvent" not in fields and (name := fields.get("EventName") or fields.get("MetricName")):
                known[str(name).strip().lower()] = fields
    return known


def _inherit(fields: Fields, standard: Mapping[str, Fields]) -> Fields:
    name = text(fields, "ArchStdEvent")
    if not standard:
        raise FieldError(
            "ArchStdEvent", f"{name} needs the architecture's standard events; load the file in its pmu-events tree"
        )
    if name.lower() not in standard:
        near = "".join(f"; did you mean {found.upper()}?" for found in near_names(name, standard, 1, 0.8))
        raise FieldError("ArchStdEvent", f"the architecture has no standard event {name}{near}")
    # As in perf, the encoding is always the standard one.
    own = {key: value for key, value in fields.items() if value and key not in ENCODING_FIELDS}
    return {**standard[name.lower()], **own}


@functools.lru_cache(maxsize=256)
def topic_of(file: str) -> str:
    stem = file.rpartition("/")[2].rpartition(".")[0]
    return "metrics" if stem.endswith("metrics") else stem.replace("-", " ")


@functools.lru_cache(maxsize=256)
def meant_field(key: str) -> str | None:
    return next(iter(near_names(key, KNOWN_FIELDS, 1, 0.75)), None)


def entry_label(index: int, raw: Fields) -> str:
    names = (raw[key] for key in raw if key.lower() in ("eventname", "metricname", "archstdevent", "name"))
    name = next(names, None)
    return f"entry {index} ({str(name)[:80]})" if name else f"entry {index}"


def entry_error(where: str, index: int, raw: Fields, error: FieldError) -> CatalogError:
    key = next((key for key in raw if key.lower() == error.field.lower()), None)
    return CatalogError(where, f"{entry_label(index, raw)}: {error}", line_of(raw, key))
