"""The built-in tables: facts only, one event a line. events/README.md describes the format."""

from __future__ import annotations

import functools
import os
from functools import cached_property

from pmuscan.catalog.catalogs import FAMILIES, MappedCatalog, MappedFolder
from pmuscan.catalog.entry import Contents, Entry, Scope
from pmuscan.catalog.table import Table, read_source
from pmuscan.errors import CatalogError
from pmuscan.files import DiskFiles, join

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
        lines = read_source(self.files, path).decode().splitlines()
        if lines[:1] != [FORMAT_LINE]:
            raise CatalogError(self.files.where(path), "is damaged; install pmuscan again")
        contents = Contents()
        named: dict[str, Entry] = {}
        topic = ""
        for line in lines:
            if line.startswith("["):
                topic, unit, compat = (part.partition("=")[2] for part in line[1:-1].split("\t"))
                named = contents.events.setdefault(Scope(unit, compat), {})
            elif not line.startswith("#"):
                name, terms, flags, scale = (*line.split("\t"), "", "")[:4]
                named[name] = Entry(name, terms, topic, scale, "d" in flags, "p" in flags, "q" in flags, "", "", path)
        return contents


def table_text(contents: Contents, heading: str) -> str:
    """The inverse of _BuiltinTable. Descriptions and metrics are left out."""
    lines = [FORMAT_LINE, f"# {heading}"]
    for scope, named in sorted(contents.events.items()):
        topic = None
        for entry in sorted(named.values(), key=lambda entry: (entry.topic, entry.name)):
            if entry.topic != topic:
                topic = entry.topic
                lines.append(f"[topic={topic}\tunit={scope.unit}\tcompat={scope.compat}]")
            flags = "d" * entry.deprecated + "p" * entry.per_pkg + "q" * entry.qualified
            lines.append("\t".join((entry.name, entry.terms, flags, entry.scale_unit)).rstrip("\t"))
    return "\n".join(lines) + "\n"
