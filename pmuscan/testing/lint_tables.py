"""Lint of a table by itself: fields, numbers, duplicates, Compat values and metric expressions."""

import contextlib
import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pmuscan.catalog.builtin import builtin_standard
from pmuscan.catalog.compat import compat_tokens, judge_compat
from pmuscan.catalog.dialects import RawEntry, records_of, table_document
from pmuscan.catalog.entry import Scope, unit_stem
from pmuscan.catalog.fields import ENCODING_FIELDS, FieldError, Fields, canonical, value_of
from pmuscan.catalog.locations import builtin_catalog
from pmuscan.catalog.patterns import glob_to_regex
from pmuscan.catalog.table import Source, Table, read_source
from pmuscan.catalog.tablefile import (
    Read,
    Standard,
    Typo,
    entry_label,
    field_line,
    read_record,
    spelling_typos,
    standard_entries,
)
from pmuscan.catalog.tableset import Catalog, MappedCatalog
from pmuscan.errors import CatalogError
from pmuscan.machine import Machine
from pmuscan.metrics.expressions import ExpressionError, names_in, nodes_in, parse_expression
from pmuscan.metrics.literals import KNOWN_LITERALS
from pmuscan.resolve import generic
from pmuscan.testing.results import Check, Problems
from pmuscan.wording import did_you_mean, one_typo_away

# Events that x86 drivers name in sysfs, where no table shows them.
_SYSFS_NAMES = ("topdown-", "slots", "tsc", "aperf", "mperf", "cycles-", "tx-", "el-", "mem-loads", "mem-stores")


class Item(NamedTuple):
    """A record that could be read, and where it stands."""

    file: str
    raw: Fields
    read: Read

    def line(self, field: str = "") -> int | None:
        return field_line(self.raw, field)


class TableLint:
    def __init__(self, catalog: Catalog, machines: Sequence[Machine], problems: Problems) -> None:
        self._problems = problems
        self._is_tree = isinstance(catalog, MappedCatalog)
        self._in_sysfs = {name for machine in machines for pmu in machine.pmus.values() for name in pmu.event_names}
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

    def _read_standard(self, sources: tuple[Source, ...]) -> Mapping[str, Fields]:
        documents = []
        for files, path in sources:
            with contextlib.suppress(CatalogError):  # reported when that file has its turn
                documents.append(table_document(read_source(files, path), path))
        # perf's build knows only a tree's own standard events.
        return ({} if self._is_tree and sources else builtin_standard()) | standard_entries(documents)

    def _file(self, table: Table, path: str, standard: Standard) -> Iterator[Item]:
        file, add = table.files.where(path), self._problems.add
        left_out: list[str] = []
        try:
            records = records_of(table_document(read_source(table.files, path), file, located=True), file, left_out)
        except CatalogError as error:
            add(file, error.line, "error", "unreadable", error.cause)
            return
        for cause in left_out:
            add(file, 1, "warning", "left-out", cause)
        for index, record in enumerate(records, 1):
            self._typos(file, record, spelling_typos(record))
            errors = list(_number_errors(record))
            try:
                read = read_record(record, path, standard, table.unit)
                self._typos(file, record, read.typos)
                yield Item(file, record.raw, read)
            except FieldError as error:
                errors.append(error)
            for problem in errors:
                check: Check = "dangling-standard" if problem.field == "ArchStdEvent" else "bad-field"
                message = f"{entry_label(index, record.raw)}: {problem}"
                add(file, field_line(record.raw, problem.field), "error", check, message)

    def _typos(self, file: str, record: RawEntry, typos: Iterable[Typo]) -> None:
        for typo in typos:
            is_error = typo.matters and typo.check not in ("ignored-field", "empty-field")
            line = field_line(record.raw, typo.field)
            self._problems.add(file, line, "error" if is_error else "warning", typo.check, typo.cause)

    def _duplicates(self, items: list[Item]) -> None:
        seen: dict[tuple[str, str, Scope], tuple[Item, str]] = {}
        for item in items:
            scope, event, metric = item.read.scope.normal(), item.read.event, item.read.metric
            defined = [("EventName", event.name, event.terms)] if event else []
            for field, name, meaning in defined + ([("MetricName", metric.name, metric.expr)] if metric else []):
                first, earlier = seen.setdefault((field, name.lower(), scope), (item, meaning))
                if first is not item:
                    place = f"{first.file.rpartition('/')[2]}:{first.line(field)}"
                    how = "" if earlier == meaning else ", differently"
                    message = f"duplicate: {name} is already defined at {place}{how}"
                    self._problems.add(item.file, item.line(field), "error" if how else "warning", "duplicate", message)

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
        known = {entry.name.lower() for item in items for entry in (item.read.event, item.read.metric) if entry}
        units = {unit_stem(item.read.scope.unit) for item in items if item.read.event}

        # A file by itself may build on the events of the CPU that it is for.
        is_partial = not self._is_tree or table.name.endswith("/sys")

        @functools.cache
        def is_known(key: str) -> bool:
            if key in generic.SOFTWARE_EVENTS or key in generic.TOOL_EVENTS or generic.core_event(key) is not None:
                return True
            if key in known or key.startswith(_SYSFS_NAMES) or key in standard() or key in self._in_sysfs:
                return True
            return is_partial and any(choice.table.may_define(key) for choice in builtin_catalog().every_table())

        for item in items:
            if not (metric := item.read.metric):
                continue
            for field, expression in (("MetricExpr", metric.expr), ("MetricThreshold", metric.threshold)):
                add = functools.partial(self._problems.add, item.file, item.line(field))
                if not expression:
                    continue
                try:
                    tree = parse_expression(expression)
                except ExpressionError as error:
                    add("error", "bad-expression", f"the {field} of {metric.name}: {error}")
                    continue
                for literal in {node.text for node in nodes_in(tree) if node.kind == "literal"} - set(KNOWN_LITERALS):
                    add("warning", "unknown-literal", f"{metric.name} uses the unknown literal #{literal}", literal)
                for name in dict.fromkeys(filter(None, (_event_in(spec, units) for spec in names_in(tree)))):
                    if not is_known(key := name.lower()):
                        hint = did_you_mean(one_typo_away(key, known))
                        message = f"{metric.name} names {name}, which is no known event or metric{hint}"
                        add("warning", "unknown-event", message, key)


def _number_errors(record: RawEntry) -> Iterator[FieldError]:
    """Every bad number of an entry; reading stops at the first."""
    try:
        fields = canonical(record.fields)
    except FieldError:
        return
    for name in fields:
        if name in ENCODING_FIELDS and name != "Filter":
            try:
                value_of(fields, name)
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
