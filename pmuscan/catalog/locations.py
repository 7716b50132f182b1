"""Where catalogs are: the built-in ones, and what a user names (a file, a folder, a checkout, an archive or a URL)."""

import functools
import os
import re
from collections.abc import Sequence

from pmuscan.catalog import builtin
from pmuscan.catalog.entry import Contents
from pmuscan.catalog.table import Source, Table, is_table_file, read_source
from pmuscan.catalog.tableset import (
    FAMILIES,
    MAPFILE,
    Catalog,
    LooseCatalog,
    MappedCatalog,
    MappedFolder,
    names_in,
    walk,
)
from pmuscan.errors import CatalogError
from pmuscan.fileio.files import DiskFiles, Files, MemoryFiles, blaming, is_archive, join, read_head

# Where a checkout, or a part of one, keeps the architectures.
_USUAL_PLACES = ("tools/perf/pmu-events/arch", "perf/pmu-events/arch", "pmu-events/arch", "arch", "")
_STD_FILES = DiskFiles(os.path.join(os.path.dirname(os.path.abspath(__file__)), "std"))
_DEFINITIONS, _CHOICES = "definitions.yaml", "choices.csv"
# People paste passwords that hold '@', '/' or '#' unescaped. After a ':' that starts no port, all up to an '@' is
# therefore a password. The credentials end at the last '@' before the next '/', so that a path may hold one too.
_CREDENTIALS = r"(?:[^/@:\[]*:(?!\d+/)[^@]*)?[^/]*@"


@functools.cache
def builtin_catalog() -> MappedCatalog:
    """Shared by every machine of the process."""
    return MappedCatalog(builtin.LABEL, [_BuiltinFolder(builtin.FILES, family) for family in FAMILIES])


class _BuiltinFolder(MappedFolder):
    def _open(self, path: str, unit: str) -> Table:
        return _BuiltinTable(self.files, path, [path + ".tsv"])

    @functools.cached_property
    def system_tables(self) -> list[Table]:
        exists = builtin.SYSTEM_TABLE + ".tsv" in self.files.names(self.folder)
        return [self._open(join(self.folder, builtin.SYSTEM_TABLE), "")] if exists else []


class _BuiltinTable(Table):
    @functools.cached_property
    def contents(self) -> Contents:
        return builtin.read_builtin(self.paths[0])


def std_tables(family: str | None, cpuid: str | None) -> list[Table]:
    """The formulas of the group `std` for one CPU: ordinary tables, in the folder std. Later ones win."""
    from fnmatch import fnmatchcase

    # The formulas use the built-in table's event names, so that table's name is what chooses them.
    chosen = builtin_catalog().for_cpu(family, cpuid, warn=lambda message: None)
    name = chosen[0].table.name if chosen else f"{family}/"
    return [
        _std_table(file, unit)
        for file, unit, patterns in _std_choices()
        if any(fnmatchcase(name, pattern) for pattern in patterns.split())
    ]


@functools.cache
def _std_choices() -> list[list[str]]:
    lines = read_source(_STD_FILES, _CHOICES).decode().splitlines()
    return [line.split(",") for line in lines if line and not line.startswith("#")]


@functools.cache
def _std_table(file: str, unit: str) -> Table:
    return Table(_STD_FILES, f"std/{file}", [file], [(_STD_FILES, _DEFINITIONS)], unit)


def open_catalog(path: str) -> Catalog:
    if os.path.isdir(path):
        return catalog_in(DiskFiles(path), path, standard=_surroundings(path)[0])
    if "://" in path and not os.path.exists(path):
        raise CatalogError(without_credentials(path), "is a URL; `pmuscan catalog add` downloads and stores one")
    with blaming(path, CatalogError):
        if is_archive(read_head(path, 512)):
            from pmuscan.catalog.archive import unpack_tables

            with open(path, "rb") as stream:
                return catalog_in(MemoryFiles(path, unpack_tables(stream, path)), path)
    folder, name = os.path.split(path)
    files = DiskFiles(folder)
    if name == MAPFILE:
        return MappedCatalog(path, [MappedFolder(files, "")])
    return LooseCatalog(path, Table(files, name, [name], *_surroundings(path)))


def catalog_in(files: Files, label: str, standard: Sequence[Source] = ()) -> Catalog:
    folders = _usual_folders(files)
    paths = [] if folders else walk(files, "")
    folders = folders or [path.rpartition("/")[0] for path in paths if path.rpartition("/")[2] == MAPFILE]
    if folders:
        return MappedCatalog(label, [MappedFolder(files, folder) for folder in folders])
    tables = [path for path in paths if is_table_file(path)]
    if not tables:
        raise CatalogError(label, f"holds no event tables: expected a {MAPFILE}, or .json or .yaml files")
    return LooseCatalog(label, Table(files, "", tables, standard or [(files, path) for path in tables]))


def _usual_folders(files: Files) -> list[str]:
    if MAPFILE in names_in(files, ""):
        return [""]
    for place in _USUAL_PLACES:
        children = [join(place, name) for name in names_in(files, place)]
        if folders := [child for child in children if MAPFILE in names_in(files, child)]:
            return folders
    return []


def _surroundings(path: str) -> tuple[list[Source], str]:
    """A file taken from inside a tree still needs that tree's standard events, and the Unit of its core role."""
    folder = os.path.abspath(path)
    for _ in range(4):  # as deep as arm64/vendor/soc/sys/file.json
        folder = os.path.dirname(folder)
        if os.path.isfile(os.path.join(folder, MAPFILE)):
            mapped, inside = MappedFolder(DiskFiles(folder), ""), os.path.relpath(path, folder)
            rows = [row for row in mapped.rows if row.path.strip("/") == inside] if os.path.isfile(path) else []
            units = {table.unit for row in rows if (table := mapped.table(row))}
            return mapped.standard, units.pop() if len(units) == 1 else ""
    return [], ""


def parse_address(url: str) -> tuple[str, str, str]:
    """The URL without its user name and password, and those two, which are sent to its server and shown nowhere."""
    from urllib.parse import unquote

    scheme = found[0] if (found := re.match(r"[\w+.-]+://", url)) else ""
    found = re.match(_CREDENTIALS, url[len(scheme) :])
    if not found or not (scheme or ":" in found[0]):  # git@host:path has no secret
        return url, "", ""
    user, _, password = found[0][:-1].partition(":")
    return scheme + url[len(scheme) + found.end() :], unquote(user), unquote(password)


def without_credentials(url: str) -> str:
    return parse_address(url)[0]
