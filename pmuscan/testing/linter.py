"""Finds the mistakes in event tables, each with its file and line."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterable, Iterator

from pmuscan.catalog.builtin import builtin_catalog
from pmuscan.catalog.locations import open_catalog
from pmuscan.catalog.table import Table, is_table_file
from pmuscan.catalog.tableset import Catalog, LooseCatalog, MappedCatalog, MappedFolder, table_files, walk
from pmuscan.errors import CatalogError
from pmuscan.machine import Machine, Path
from pmuscan.testing.lint_machines import lint_against
from pmuscan.testing.lint_mapfile import lint_mapfile
from pmuscan.testing.lint_tables import Item, TableLint
from pmuscan.testing.problems import Problem, Problems


def lint(path: Path, machines: Iterable[Machine] = ()) -> list[Problem]:
    """The problems of a file, folder or archive of tables. With machines, also how the tables fit them."""
    catalog, machines, problems = open_catalog(os.fspath(path)), list(machines), Problems()

    @functools.cache
    def is_known_elsewhere(table: Table, name: str) -> bool:
        if any(name in pmu.event_names for machine in machines for pmu in machine.pmus.values()):
            return True
        # A file by itself may build on the events of the CPU that it is for.
        is_partial = isinstance(catalog, LooseCatalog) or table.name.endswith("/sys")
        return is_partial and any(choice.table.may_define(name) for choice in builtin_catalog().every_table())

    table_lint = TableLint(problems, is_known_elsewhere, is_tree=isinstance(catalog, MappedCatalog))
    tables: dict[Table, list[Item]] = {}
    for table, is_system in _tables(catalog, problems):
        if table not in tables:
            tables[table] = table_lint.lint(table, is_system=is_system)
    try:
        lint_against(catalog, tables, machines, problems)
    except CatalogError as error:
        problems.add(error.path, error.line, "error", "unreadable", error.cause)
    return problems.sorted()


def _tables(catalog: Catalog, problems: Problems) -> Iterator[tuple[Table, bool]]:
    if not isinstance(catalog, MappedCatalog):
        yield from ((choice.table, False) for choice in catalog.every_table())
        return
    yield from ((table, False) for table in catalog.common_tables())
    for folder in catalog.folders:
        try:
            lint_mapfile(folder, problems)
            yield from _folder_tables(folder, problems)
        except CatalogError as error:
            problems.add(error.path, error.line, "error", "unreadable", error.cause)


def _folder_tables(folder: MappedFolder, problems: Problems) -> Iterator[tuple[Table, bool]]:
    mapped = [table for row in folder.event_rows if (table := folder.table(row))]
    yield from ((table, False) for table in mapped)
    if folder.is_perfmon:
        return
    files = folder.files
    yield from ((table, True) for table in folder.system_tables)
    yield Table(files, folder.folder, table_files(files, folder.folder), folder.standard), False
    named = {folder.folder, *(table.name for table in (*mapped, *folder.system_tables))}
    for path in dict.fromkeys(path.rpartition("/")[0] for path in walk(files, folder.folder) if is_table_file(path)):
        if path not in named:
            problems.add(files.where(folder.mapfile), 1, "warning", "unused-table", f"no row names the folder {path}")
            yield Table(files, path, table_files(files, path), folder.standard), False
