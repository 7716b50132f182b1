"""The built-in tables: facts only, one event a line. events/README.md describes the format."""

from __future__ import annotations

import functools
import os
import re
from functools import cached_property
from typing import TYPE_CHECKING

from pmuscan.catalog.entry import Contents, CounterCount, Entry, LazyEntries, Scope
from pmuscan.catalog.table import Table, read_source
from pmuscan.catalog.tableset import FAMILIES, MappedCatalog, MappedFolder
from pmuscan.errors import CatalogError
from pmuscan.fileio.files import DiskFiles, join

if TYPE_CHECKING:
    from pmuscan.catalog.fields import Fields

LABEL = "built-in"
FORMAT_LINE = "# pmuscan event table, format 2"
SYSTEM_TABLE = "sys"
STANDARD_TABLE = "standard"
_COUNTERS = "# counters\t"


@functools.cache
def builtin_catalog() -> MappedCatalog:
    """Shared by every machine of the process."""
    return MappedCatalog(LABEL, [_BuiltinFolder(_files(), family) for family in FAMILIES])


@functools.cache
def builtin_standard() -> dict[str, Fields]:
    """The events that ArchStdEvent can name, on any architecture."""
    entries: dict[str, Fields] = {}
    for family in FAMILIES:
        if STANDARD_TABLE + ".tsv" in _files().names(family):
            table = _BuiltinTable(_files(), STANDARD_TABLE, [f"{family}/{STANDARD_TABLE}.tsv"])
            for name, entry in table.contents.events[Scope()].items():
                term, _, code = entry.terms.partition("=")
                entries[name] = {"EventName": name, "ConfigCode" if term == "config" else "EventCode": code}
    return entries


def builtin_encodings(family: str, name: str) -> list[str]:
    """The terms that a lower-case name has in any table of an architecture."""
    return re.findall(rf"\n{re.escape(name)}\t(\S+)", _all_tables(family))


@functools.lru_cache(maxsize=1)
def _all_tables(family: str) -> str:
    return b"".join(read_source(_files(), path) for path in _files().walk(family)).decode()


@functools.cache
def _files() -> DiskFiles:
    package = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    installed = os.path.join(package, "events")
    return DiskFiles(installed if os.path.isdir(installed) else os.path.join(os.path.dirname(package), "events"))


class _BuiltinFolder(MappedFolder):
    def _open(self, path: str, unit: str) -> Table:
        return _BuiltinTable(self.files, path, [path + ".tsv"])

    @cached_property
    def system_tables(self) -> list[Table]:
        exists = SYSTEM_TABLE + ".tsv" in self.files.names(self.folder)
        return [self._open(join(self.folder, SYSTEM_TABLE), "")] if exists else []


class _BuiltinTable(Table):
    @cached_property
    def contents(self) -> Contents:
        path = self.paths[0]
        heading, *sections = read_source(self.files, path).decode().replace("\r", "").rstrip().split("\n[")
        if not heading.startswith(FORMAT_LINE + "\n"):
            raise CatalogError(self.files.where(path), "is damaged; install pmuscan again")
        scopes: dict[Scope, dict[str, str]] = {}
        topics: dict[Scope, dict[str, str]] = {}
        for section in sections:
            title, *lines = section.split("\n")
            topic, unit, compat = (part.partition("=")[2] for part in title[:-1].split("\t"))
            rows = dict([line.split("\t", 1) for line in lines])
            scopes.setdefault(Scope(unit, compat), {}).update(rows)
            topics.setdefault(Scope(unit, compat), {}).update(dict.fromkeys(rows, topic))
        contents = Contents()
        for line in heading.split("\n" + _COUNTERS)[1:]:
            unit, general, fixed = line.split("\t")
            contents.counters[unit] = CounterCount(int(general), int(fixed))
        for scope, rows in scopes.items():
            contents.events[scope] = LazyEntries(rows, functools.partial(_entry, path, topics[scope]))
        return contents


def _entry(path: str, topics: dict[str, str], name: str, row: str) -> Entry:
    terms, flags, facts, scale = f"{row}\t\t\t".split("\t")[:4]
    return Entry(name, terms, topics[name], scale, "d" in flags, "p" in flags, "q" in flags, "", "", path, facts)


def table_text(contents: Contents, heading: str) -> str:
    """The inverse of _BuiltinTable. Descriptions and metrics are left out."""
    lines = [FORMAT_LINE, f"# {heading}"]
    lines += [f"{_COUNTERS}{unit}\t{count.general}\t{count.fixed}" for unit, count in contents.counters.items()]
    for scope, named in sorted(contents.events.items()):
        topic = None
        for entry in sorted(named.values(), key=lambda entry: (entry.topic, entry.name)):
            if entry.topic != topic:
                topic = entry.topic
                lines.append(f"[topic={topic}\tunit={scope.unit}\tcompat={scope.compat}]")
            columns = entry.name, entry.terms, entry.flags, entry.fact_text, entry.scale_unit
            lines.append("\t".join(columns).rstrip("\t"))
    return "\n".join(lines) + "\n"
