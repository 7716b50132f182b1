"""Finds the mistakes in event tables, mapfiles and a machine's own files, each with its file and line."""

import os
import random
from collections.abc import Iterable, Iterator, Sequence

from pmuscan import limits
from pmuscan.abi.cpuids import arch_family, arch_of_cpuid
from pmuscan.catalog.dialects import looks_like_table
from pmuscan.catalog.knowncpus import sample
from pmuscan.catalog.locations import open_catalog
from pmuscan.catalog.patterns import PatternError, matches
from pmuscan.catalog.table import Table, is_table_file
from pmuscan.catalog.tableset import (
    MAPFILE,
    Catalog,
    MapfileRow,
    MappedCatalog,
    MappedFolder,
    cpuid_matches,
    table_files,
    walk,
    why_no_cpu,
)
from pmuscan.errors import CatalogError, PmuscanError, RootError
from pmuscan.fileio.files import is_archive, read_head
from pmuscan.machine import Machine, Path
from pmuscan.roots.paths import open_folder
from pmuscan.testing.lint_machines import lint_against, lint_sysfs
from pmuscan.testing.lint_tables import Item, TableLint
from pmuscan.testing.results import CHECKS, Problem, Problems
from pmuscan.wording import did_you_mean, near_names


def lint(path: Path | None = None, machines: Iterable[Machine] = (), *, ignore: Iterable[str] = ()) -> list[Problem]:
    """The problems of a file, folder or archive of tables, and how it fits the machines; with no path, their own.

    `ignore` names the checks to leave out. Each may be a list with commas.
    """
    machines, problems = list(machines), Problems()
    lists = [ignore] if isinstance(ignore, str) else ignore
    ignored = {name.strip().lower() for text in lists for name in text.split(",")}
    for name in sorted(ignored.difference(CHECKS, [""])):
        hint = did_you_mean(near_names(name, CHECKS)) or f"; the checks are {', '.join(CHECKS)}"
        raise PmuscanError(f"lint has no check '{name}'{hint}")
    if path is not None:
        _lint_catalog(open_catalog(os.fspath(path)), machines, problems)
    elif not machines:
        raise PmuscanError("nothing to lint: give a table, a machine, or both")
    else:
        for machine in machines:
            lint_sysfs(machine, problems)
    return [problem for problem in problems.sorted() if problem.check not in ignored]


def is_catalog(path: str) -> bool:
    """Whether something that may be either is tables, as opposed to a machine."""
    try:
        if os.path.isdir(path):
            open_folder(path)
            return False
        data = read_head(path, limits.YAML_BYTES)
    except RootError:
        return True
    except OSError:  # a preset, or nothing at all
        return path.lower().endswith(".json")
    return os.path.basename(path) == MAPFILE or is_archive(data) or looks_like_table(data)


def _lint_catalog(catalog: Catalog, machines: list[Machine], problems: Problems) -> None:
    table_lint = TableLint(catalog, machines, problems)
    tables: dict[Table, list[Item]] = {}
    for table, is_system in _tables(catalog, problems):
        if table not in tables:
            tables[table] = table_lint.lint(table, is_system=is_system)
    try:
        lint_against(catalog, tables, machines, problems)
    except CatalogError as error:
        problems.add(error.path, error.line, "error", "unreadable", error.cause)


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


_SAMPLES = 2000


def lint_mapfile(folder: MappedFolder, problems: Problems) -> None:
    file = folder.files.where(folder.mapfile)
    if not folder.rows and not folder.system_tables:
        problems.add(file, 1, "error", "no-row", "has no rows, so none of its tables is used")
    valid: list[MapfileRow] = []
    for row in folder.event_rows:
        try:
            matches(row.pattern, "")
        except PatternError as error:
            problems.add(file, row.line, "error", "bad-cpuid", f"the CPU id '{row.pattern}' cannot be used: {error}")
            continue
        if cause := why_no_cpu(row.pattern, folder.family):
            problems.add(file, row.line, "error", "bad-cpuid", f"no CPU has the id '{row.pattern}'; {cause}")
            continue
        if folder.table(row) is None:
            # A copy of intel/perfmon often has only some of the files.
            same = "perfmon" if folder.is_perfmon else ""
            problems.add(file, row.line, "error", "no-table", folder.problem(row), same)
        if not folder.is_perfmon and (lines := _shadowing(row, valid, folder.family)):
            message = f"{row.pattern} is shadowed, and never chosen: line {', '.join(map(str, lines))} matches first"
            problems.add(file, row.line, "error", "shadowed-row", message)
        valid.append(row)


def _shadowing(row: MapfileRow, earlier: Sequence[MapfileRow], family: str | None) -> list[int]:
    """The lines that take every CPU id this row matches. The ids are sampled, with a fixed seed."""
    lines, seen = set(), set()
    chance = random.Random(0)
    for _ in range(_SAMPLES if earlier else 0):
        cpuid = sample(row.pattern, chance)
        own_family = family or arch_family(arch_of_cpuid(cpuid))
        if own_family == "x86" and cpuid.count("-") == 2:
            cpuid += f"-{chance.randrange(16):X}"
        if cpuid not in seen:
            seen.add(cpuid)
            try:
                lines.add(next(other.line for other in earlier if cpuid_matches(other.pattern, cpuid, own_family)))
            except (StopIteration, PatternError):
                return []
    return sorted(lines)
