"""Which of a source's tables and files are stored. Reading them all now spares each later command a broken one."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

from pmuscan.abi.cpuids import arch_family, arch_of_cpuid
from pmuscan.catalog.table import Table, read_source
from pmuscan.catalog.tableset import Catalog, MappedCatalog
from pmuscan.errors import CatalogError

_STANDARD = ".standard"


class Layout(NamedTuple):
    """A manifest's account of its files."""

    mapped: list[str]
    tables: list[str]
    standard: list[str]
    unit: str


def readable_tables(catalog: Catalog, cpuids: Callable[[], Sequence[str]]) -> tuple[list[Table], list[str]]:
    """With warnings for the rest. A broken table is refused only if it is for one of these CPUs, or stands alone."""
    folders = catalog.folders if isinstance(catalog, MappedCatalog) else []
    faults = [folder.fault for folder in folders if folder.fault]
    tables, warnings = [], []
    for table in dict.fromkeys([*(choice.table for choice in catalog.every_table()), *catalog.common_tables()]):
        try:
            warnings += [f"{table.files.where(file)}: {cause}" for file, cause in table.contents.warnings]
            tables.append(table)
        except CatalogError as error:
            faults.append(error)
    if faults and not tables:
        raise faults[0]
    for cpuid in cpuids() if faults else ():
        for choice in catalog.for_cpu(arch_family(arch_of_cpuid(cpuid)), cpuid, warnings.append):
            _ = choice.table.contents  # raises for a broken one
    left_out = [f"{fault}; the tables that need this file are left out" for fault in faults]
    return tables, list(dict.fromkeys([*left_out, *warnings]))


def files_to_keep(catalog: Catalog, tables: Sequence[Table]) -> tuple[dict[str, bytes], Layout]:
    """By their paths in the store."""
    strangers = {(table.files, path) for table in tables for path in table.contents.passed_over}
    own = [(table.files, path) for table in tables for path in table.paths]
    files = {path: read_source(source, path) for source, path in own if (source, path) not in strangers}
    if isinstance(catalog, MappedCatalog):
        folders = [folder for folder in catalog.folders if not folder.fault]
        for folder in folders:
            for path in (folder.mapfile, *(path for _, path in folder.standard if not folder.is_perfmon)):
                with contextlib.suppress(CatalogError):  # the tables that need it are left out already
                    files[path] = read_source(folder.files, path)
        return files, Layout([folder.folder for folder in folders], [], [], "")
    (table,) = tables
    standard = {
        path if source is table.files else f"{_STANDARD}/{path}": read_source(source, path)
        for source, path in table.standard
        if (source, path) not in strangers
    }
    return files | standard, Layout([], list(files), list(standard), table.unit)
