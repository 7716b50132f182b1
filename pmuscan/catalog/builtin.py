"""The built-in tables: facts only, one event a line. events/README.md describes the format."""

from __future__ import annotations

import functools
import os
from functools import cached_property

from pmuscan.catalog.entry import Contents, Entry, LazyEntries, Scope
from pmuscan.catalog.table import Table, read_source
from pmuscan.catalog.tableset import FAMILIES, MappedCatalog, MappedFolder
from pmuscan.errors import CatalogError
from pmuscan.fileio.files import DiskFiles, join

LABEL = "built-in"
FORMAT_LINE = "# pmuscan event table, format 1"
SYSTEM_TABLE = "sys"


@functools.cache
def builtin_catalog() -> MappedCatalog:
    """Shared by every machine of the process."""
    package = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    installed = os.path.join(package, "events")
    files = DiskFiles(installed if os.path.isdir(installed) else os.path.join(os.path.dirname(package), "events"))
    return MappedCatalog(LABEL, [_BuiltinFolder(files, family) for family in FAMILIES])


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
        for scope, rows in scopes.items():
            contents.events[scope] = LazyEntries(rows, functools.partial(_entry, path, topics[scope]))
        return contents


def _entry(path: str, topics: dict[str, str], name: str, row: str) -> Entry:
    terms, flags, scale = f"{row}\t\t".split("\t")[:3]
    return Entry(name, terms, topics[name], scale, "d" in flags, "p" in flags, "q" in flags, "", "", path)


def table_text(contents: Contents, heading: str) -> str:
    """The inverse of _BuiltinTable. Descriptions and metrics are left out."""
    lines = [FORMAT_LINE, f"# {heading}"]
    for scope, named in sorted(contents.events.items()):
        topic = None
        for entry in sorted(named.values(), key=lambda entry: (entry.topic, entry.name)):
            if entry.topic != topic:
                topic = entry.topic
                lines.append(f"[topic={topic}\tunit={scope.unit}\tcompat={scope.compat}]")
            lines.append("\t".join((entry.name, entry.terms, entry.flags, entry.scale_unit)).rstrip("\t"))
    return "\n".join(lines) + "\n"
