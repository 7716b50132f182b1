"""Lint of a table by itself: fields, numbers, duplicates, Compat values and metric expressions."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from pmuscan.catalog import fields as table_fields
from pmuscan.catalog.compat import compat_tokens, judge_compat
from pmuscan.catalog.dialects import Record, dialect_of, records_of
from pmuscan.catalog.entry import Scope
from pmuscan.catalog.fields import ENCODING_FIELDS, KNOWN_FIELDS, SPELLINGS, VITAL_FIELDS, FieldError, Fields
from pmuscan.catalog.patterns import glob_to_regex
from pmuscan.catalog.table import Table, read_source
from pmuscan.catalog.tablefile import Read, Standard, entry_label, meant_field, read_record, standard_entries
from pmuscan.catalog.units import is_any_core, unit_stem
from pmuscan.errors import CatalogError, did_you_mean, near_names
from pmuscan.fileio.documents import parse_document
from pmuscan.fileio.located import Located, line_of
from pmuscan.metrics.expressions import ExpressionError, literals_in, names_in, parse_expression
from pmuscan.metrics.literals import KNOWN_LITERALS
from pmuscan.resolve import generic
from pmuscan.testing.problems import Problems

# Events that x86 drivers name in sysfs, where no table shows them.
_SYSFS_NAMES = ("topdown-", "slots", "tsc", "aperf", "mperf", "cycles-", "tx-", "el-", "mem-loads", "mem-stores")


class Item(NamedTuple):
    """A record that could be read, and where it stands."""

    file: str
    raw: Fields
    read: Read

    def line(self, field: str = "") -> int | None:
        return _line(self.raw, field)


def _line(raw: Fields, field: str) -> int | None:
    return line_of(raw, next((key for key in raw if key.lower() == field.lower()), None))


class TableLint:
    def __init__(self, problems: Problems, is_known_elsewhere: Callable[[Table, str], bool]) -> None:
        self._problems = problems
        self._is_known_elsewhere = is_known_elsewhere
        self._standard = functools.cache(self._read_standard)

    def lint(self, table: Table, *, is_system: bool = False) -> list[Item]:
        standard = functools.partial(self._standard, tuple(table.standard))
        items = [item for path in table.paths for item in self._file(table, path, standard)]
        self._duplicates(items)
        for item in items:
            if item.read.scope.compat:
                self._compat(item)
            elif is_system and (item.read.event or item.read.metric):
                message = "an entry of a sys/ table has no Compat, so it applies to no PMU"
                self._problems.add(item.file, item.line(), "error", "no-compat", message)
        self._metrics(table, items, standard)
        return items

    @staticmethod
    def _read_standard(sources: tuple[Any, ...]) -> dict[str, dict[str, Any]]:
        documents = []
        for files, path in sources:
            try:
                documents.append(parse_document(read_source(files, path), path, CatalogError))
            except CatalogError:  # reported when that file has its turn
                continue
        return standard_entries(documents)

    def _file(self, table: Table, path: str, standard: Standard) -> Iterator[Item]:
        file, add = table.files.where(path), self._problems.add
        left_out: list[str] = []
        try:
            document = parse_document(read_source(table.files, path), file, CatalogError, located=True)
            records = records_of(document, file, left_out)
        except CatalogError as error:
            add(file, error.line, "error", "unreadable", error.cause)
            return
        for cause in left_out:
            add(file, 1, "warning", "left-out", cause)
        is_perfs = dialect_of(document) == "perf"
        for index, record in enumerate(records, 1):
            if is_perfs:
                self._field_names(file, record.raw)
            errors = list(_number_errors(record))
            try:
                item = Item(file, record.raw, read_record(record, path, standard, table.unit))
                self._ignored_encoding(item, record)
                yield item
            except FieldError as error:
                errors.append(error)
            for problem in errors:
                check = "dangling-standard" if problem.field == "ArchStdEvent" else "bad-field"
                add(
                    file,
                    _line(record.raw, problem.field),
                    "error",
                    check,
                    f"{entry_label(index, record.raw)}: {problem}",
                )

    def _field_names(self, file: str, raw: Fields) -> None:
        add = self._problems.add
        for key in raw.repeated if isinstance(raw, Located) else ():
            add(file, line_of(raw, key), "error", "duplicate-field", f"the field {key} is given twice; the last counts")
        for key in raw.keys() - KNOWN_FIELDS:
            if usual := SPELLINGS.get(key.strip().lower()):
                add(file, line_of(raw, key), "warning", "field-case", f"perf ignores {key}; it knows only {usual}")
            else:
                meant = meant_field(key)
                message = f"unknown field {key}{did_you_mean([meant] if meant else [])}"
                add(file, line_of(raw, key), "error" if meant in VITAL_FIELDS else "warning", "unknown-field", message)

    def _ignored_encoding(self, item: Item, record: Record) -> None:
        fields = table_fields.canonical(record.fields)
        event = item.read.event
        if event and "ArchStdEvent" in fields and (own := [name for name in ENCODING_FIELDS if name in fields]):
            given = set(table_fields.terms_of(fields).split(",")) - {"event=0"}
            if not given <= set(event.terms.split(",")):
                message = f"{event.name}: {', '.join(own)} is ignored, as ArchStdEvent gives {event.terms}"
                self._problems.add(item.file, item.line(own[0]), "warning", "ignored-field", message)

    def _duplicates(self, items: list[Item]) -> None:
        seen: dict[tuple[str, str, Scope], tuple[Item, str]] = {}
        for item in items:
            scope, event, metric = item.read
            scope = scope._replace(unit="" if is_any_core(scope.unit) else unit_stem(scope.unit))
            defined = [("EventName", event.name, event.terms)] if event else []
            for field, name, meaning in defined + ([("MetricName", metric.name, metric.expr)] if metric else []):
                first, earlier = seen.setdefault((field, name.lower(), scope), (item, meaning))
                if first is not item:
                    place = f"{first.file.rpartition('/')[2]}:{first.line(field)}"
                    how = "" if earlier == meaning else ", differently"
                    message = f"duplicate: {name} is already defined at {place}{how}"
                    self._problems.add(
                        item.file, item.line(field), "error" if earlier != meaning else "warning", "duplicate", message
                    )

    def _compat(self, item: Item) -> None:
        compat, line = item.read.scope.compat, item.line("Compat")
        invalid = [token for token in judge_compat(compat, "", "auto") if token.invalid]
        for token in invalid:
            message = f"invalid Compat: '{token.token}' {token.reason}"
            self._problems.add(item.file, line, "error", "invalid-compat", message)
        tokens = compat_tokens(compat, "auto")
        if not invalid and tokens not in ([(compat, "regex")], [(compat, "either")]):
            regex = "|".join(glob_to_regex(token) if dialect == "glob" else token for token, dialect in tokens)
            message = (
                f"upstream perf reads the Compat '{compat}' as one regex, which matches other identifiers; "
                f"the equivalent regex, letter case apart, is {regex}"
            )
            self._problems.add(item.file, line, "warning", "perf-compat", message)

    def _metrics(self, table: Table, items: list[Item], standard: Standard) -> None:
        known = {entry.name.lower() for item in items for entry in item.read[1:] if entry}
        units = {unit_stem(item.read.scope.unit) for item in items if item.read.event}
        for item in items:
            if not (metric := item.read.metric):
                continue
            add = functools.partial(self._problems.add, item.file, item.line("MetricExpr"))
            try:
                tree = parse_expression(metric.expr)
            except ExpressionError as error:
                add("error", "bad-expression", f"the MetricExpr of {metric.name}: {error}")
                continue
            for literal in set(literals_in(tree)).difference(KNOWN_LITERALS):
                add("warning", "unknown-literal", f"{metric.name} uses the unknown literal #{literal}", literal)
            for name in dict.fromkeys(filter(None, (_event_in(spec, units) for spec in names_in(tree)))):
                key = name.lower()
                if not (key in known or _is_built_in(key) or key in standard() or self._is_known_elsewhere(table, key)):
                    hint = did_you_mean(near_names(key, known, 1, 0.85))
                    add(
                        "warning",
                        "unknown-event",
                        f"{metric.name} names {name}, which is no known event or metric{hint}",
                        key,
                    )


def _number_errors(record: Record) -> Iterator[FieldError]:
    """Every bad number of an entry; reading stops at the first."""
    for key, value in record.fields.items():
        name = SPELLINGS.get(key.lower())
        if name in ENCODING_FIELDS and name != "Filter":
            try:
                table_fields.number({name: value}, name)
            except FieldError as error:
                yield error


def _event_in(spec: str, units: set[str]) -> str | None:
    """The name in a metric's event that a table should define. Another PMU's events come from its driver."""
    head, slash, rest = spec.partition("/")
    if not slash:
        return head.partition(":")[0]
    first = rest.partition("/")[0].partition(",")[0]
    is_own_pmu = head.lower() in ("cpu", "cpu_core", "cpu_atom", "cpu_lowpower") or unit_stem(head) in units
    if is_own_pmu:
        return first if first and "=" not in first else None
    return head if "." in head else None  # NAME@term\=value@


def _is_built_in(name: str) -> bool:
    is_generic = name in generic.SOFTWARE_EVENTS or name in generic.TOOL_EVENTS or generic.core_event(name) is not None
    return is_generic or name.startswith(_SYSFS_NAMES)
