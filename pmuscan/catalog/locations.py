"""From what a user names as a catalog (a file, a folder, a checkout or an archive) to its tables."""

from __future__ import annotations

import os
from collections.abc import Sequence

from pmuscan.catalog.table import Source, Table, is_table_file
from pmuscan.catalog.tableset import (
    MAPFILE,
    Catalog,
    LooseCatalog,
    MappedCatalog,
    MappedFolder,
    names_in,
    table_files,
    walk,
)
from pmuscan.errors import CatalogError
from pmuscan.fileio.files import DiskFiles, Files, MemoryFiles, cause_of, is_archive, join, read_head

# Where a checkout, or a part of one, keeps the architectures.
_USUAL_PLACES = ("tools/perf/pmu-events/arch", "perf/pmu-events/arch", "pmu-events/arch", "arch", "")


def open_catalog(path: str) -> Catalog:
    if os.path.isdir(path):
        return catalog_in(DiskFiles(path), path, standard=_standard_above(path))
    if "://" in path and not os.path.exists(path):
        from pmuscan.catalog.addresses import without_credentials

        raise CatalogError(without_credentials(path), "is a URL; `pmuscan catalog add` downloads and stores one")
    try:
        if is_archive(read_head(path, 512)):
            from pmuscan.catalog.archive import unpack_tables

            with open(path, "rb") as stream:
                return catalog_in(MemoryFiles(path, unpack_tables(stream, path)), path)
    except OSError as error:
        raise CatalogError(path, cause_of(error)) from None
    folder, name = os.path.split(path)
    files = DiskFiles(folder)
    if name == MAPFILE:
        return MappedCatalog(path, [MappedFolder(files, "")])
    return LooseCatalog(path, Table(files, name, [name], _standard_above(path), _role_above(path)))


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


def _mapped_folder_above(path: str) -> str | None:
    """A file taken from inside a tree still needs that tree's standard events and core roles."""
    folder = os.path.abspath(path)
    for _ in range(4):  # as deep as arm64/vendor/soc/sys/file.json
        folder = os.path.dirname(folder)
        if os.path.isfile(os.path.join(folder, MAPFILE)):
            return folder
    return None


def _standard_above(path: str) -> list[Source]:
    folder = _mapped_folder_above(path)
    files = DiskFiles(folder or "")
    return [(files, name) for name in table_files(files, "")] if folder else []


def _role_above(path: str) -> str:
    folder = _mapped_folder_above(path)
    if folder is None:
        return ""
    mapped, inside = MappedFolder(DiskFiles(folder), ""), os.path.relpath(path, folder)
    units = {table.unit for row in mapped.rows if row.path.strip("/") == inside and (table := mapped.table(row))}
    return units.pop() if len(units) == 1 else ""
