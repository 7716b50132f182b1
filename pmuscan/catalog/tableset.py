"""A catalog: a set of tables, and the mapfile.csv or other rule that picks among them for a CPU id."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from pmuscan.abi.cpuids import MIDR_RELEASE, arch_of_cpuid
from pmuscan.catalog.table import Source, Table, is_table_file, read_source
from pmuscan.errors import CatalogError
from pmuscan.fileio.files import Files, blaming, cause_of, decode_text, is_safe_path, join

MAPFILE = "mapfile.csv"
FAMILIES = ("x86", "arm64", "powerpc", "s390", "riscv", "nds32")
ROLE_UNITS = {"core": "cpu_core", "atom": "cpu_atom", "lowpower_atom": "cpu_lowpower"}

Warn = Callable[[str], None]


class MapfileRow(NamedTuple):
    pattern: str
    version: str
    path: str
    kind: str
    role: str  # intel/perfmon's core type on a hybrid CPU
    line: int


def parse_mapfile(text: str, path: str) -> list[MapfileRow]:
    rows = []
    for number, line in enumerate(text.splitlines(), 1):
        line = line.strip()
        if not line.strip(",") or line.startswith("#") or line.lower().lstrip('"').startswith("family-model"):
            continue
        cells = list(map(str.strip, _cells(line)))
        if len(cells) < 3 or not cells[0] or not cells[2]:
            raise CatalogError(
                path, f"expected CPU id,version,folder,type with commas between, but found '{line[:60]}'", number
            )
        cells += [""] * 4
        rows.append(MapfileRow(cells[0], cells[1], cells[2], cells[3].lower(), cells[6], number))
    return rows


def _cells(line: str) -> list[str]:
    if '"' not in line:
        return line.split(",")
    import csv

    return next(csv.reader([line[:10_000]]))


def cpuid_matches(pattern: str, cpuid: str, family: str | None) -> bool:
    """Raises PatternError, a ValueError, for an invalid pattern."""
    if family == "arm64":
        return midr_matches(pattern, cpuid)
    ids = [cpuid, cpuid.rpartition("-")[0]] if family == "x86" and cpuid.count("-") == 3 else [cpuid]
    if (spelt := _spelt_out(pattern.lower())) is not None:
        return any(one.lower() in spelt for one in ids)
    from pmuscan.catalog.patterns import matches

    return any(matches(pattern, one, ignore_case=True) for one in ids)


def why_no_cpu(pattern: str, family: str | None) -> str | None:
    """Why a row is for no CPU at all, where its form shows that."""
    if family == "arm64":
        is_midr = re.fullmatch(r"(?i)(0x)?0*[1-9a-f][0-9a-f]{6,7}", pattern)
        return None if is_midr else "on arm64 it is a whole MIDR in hex, such as 0x00000000410fd0c0"
    ids = _spelt_out(pattern) if family in (None, "x86") else None
    if ids and not any(map(_may_exist, ids)):
        return "on x86 it has the family in decimal and the model in hex, such as GenuineIntel-6-8F"
    return None


def _may_exist(cpuid: str) -> bool:
    arch = arch_of_cpuid(cpuid)
    return bool(re.fullmatch(r"\w+-[1-9]\d*-(?!0\w)\w\w?(-\w)?", cpuid)) if arch == "x86_64" else arch is not None


def midr_matches(pattern: str, cpuid: str) -> bool:
    """The same part, at the row's variant and revision or later."""
    try:
        row, midr = int(pattern, 16), int(cpuid, 16)
    except ValueError:
        return False
    return row & ~MIDR_RELEASE == midr & ~MIDR_RELEASE and midr >= row


def corrected_cpuid(cpuid: str) -> str | None:
    """The id that stands for an Arm core which Linux's mapfile lacks."""
    return next((same for own, same, *_ in _corrections() if midr_matches(own, cpuid)), None)


@cache
def _corrections() -> list[list[str]]:
    with open(os.path.join(os.path.dirname(__file__), "mapfile-corrections.csv"), encoding="utf-8") as file:
        return [line.split(",") for line in file if not line.startswith("#")]


def _spelt_out(pattern: str) -> list[str] | None:
    """Every id of a pattern that is text, text(this|that) or text[chars]. Most rows are, and need no regex."""
    if pattern.endswith("]"):
        start, _, group = pattern[:-1].partition("[")
        choices = list(group)
    elif pattern.endswith(")"):
        start, _, group = pattern[:-1].partition("(")
        choices = group.split("|")
    else:
        start, choices = pattern[:-1], [pattern[-1:]]
    is_plain = start.replace("-", "").isalnum() and "".join(choices).isalnum()
    return [start + choice for choice in choices] if is_plain else None


class ChosenTable(NamedTuple):
    table: Table
    reason: str
    cpus: str = ""  # the CPU ids that it is for, where it says


class LooseCatalog:
    """Files with no mapfile. They are for any machine, unless they are bound to CPU ids."""

    def __init__(self, label: str, table: Table, bound: Sequence[str] | None = None) -> None:
        self.label = label
        self.table = table
        self.bound = bound

    def for_cpu(self, family: str | None, cpuid: str | None, warn: Warn) -> list[ChosenTable]:
        if self.bound is None:
            return [ChosenTable(self.table, "it has no mapfile, so it applies to this machine")]
        if cpuid and any(_is_same_cpu(bound, cpuid) for bound in self.bound):
            return [ChosenTable(self.table, f"it was added for {cpuid}")]
        return []

    def system_tables(self, family: str | None) -> list[Table]:
        return [self.table]

    def common_tables(self) -> list[Table]:
        return []

    def every_table(self) -> Iterator[ChosenTable]:
        yield ChosenTable(self.table, "no mapfile", ", ".join(self.bound or ()))


def _is_same_cpu(bound: str, cpuid: str) -> bool:
    try:
        return int(bound, 16) == int(cpuid, 16)
    except ValueError:
        without_stepping = cpuid.rpartition("-")[0] if cpuid.count("-") == 3 else cpuid
        return bound.lower() in (cpuid.lower(), without_stepping.lower())


class MappedFolder:
    """A folder with a mapfile: one architecture of perf's tables, or intel/perfmon."""

    def __init__(self, files: Files, folder: str) -> None:
        self.files = files
        self.folder = folder
        self.mapfile = join(folder, MAPFILE)
        name = folder.rpartition("/")[2]
        self.family = name if name in FAMILIES else None
        self.sample_ids: dict[str, str | None] = {}  # by table name, as known_cpus() finds them
        self._tables: dict[tuple[str, str], Table | None] = {}

    @cached_property
    def rows(self) -> list[MapfileRow]:
        where = self.files.where(self.mapfile)
        return parse_mapfile(decode_text(read_source(self.files, self.mapfile), where, CatalogError), where)

    @cached_property
    def fault(self) -> CatalogError | None:
        """Why its mapfile cannot be read."""
        try:
            _ = self.rows
        except CatalogError as error:
            return error
        return None

    @cached_property
    def is_perfmon(self) -> bool:
        """Its rows name files, and all that match count. perf's name folders, and the first match counts."""
        return any(row.path.lower().endswith(".json") for row in self.rows)

    @cached_property
    def event_rows(self) -> list[MapfileRow]:
        kinds = ("core", "hybridcore", "uncore", "uncore experimental")
        return [row for row in self.rows if not self.is_perfmon or row.kind in kinds]

    @cached_property
    def standard(self) -> list[Source]:
        return [(self.files, path) for path in table_files(self.files, self.folder)]

    def choose(self, family: str | None, cpuid: str, warn: Warn) -> Iterator[ChosenTable]:
        where = self.files.where(self.mapfile)
        for row in self.event_rows:
            place = f"{where}:{row.line}"
            try:
                if not cpuid_matches(row.pattern, cpuid, family):
                    continue
            except ValueError as error:
                warn(f"{place}: the CPU id '{row.pattern}' cannot be used: {error}")
                continue
            if table := self.table(row):
                yield ChosenTable(table, f"{place}: {row.pattern},{row.version},{row.path}", row.pattern)
            else:
                warn(f"{place}: {self.problem(row)}")
            if not self.is_perfmon:
                return

    def warn_of_idle_rows(self, warn: Warn) -> None:
        """For a CPU that no row matches, as one of these may have been meant for it."""
        where = self.files.where(self.mapfile)
        if not self.rows and not self.system_tables:
            warn(f"{where}: has no rows, so none of its tables is used")
        for row in self.event_rows:
            if cause := why_no_cpu(row.pattern, self.family):
                warn(f"{where}:{row.line}: no CPU has the id '{row.pattern}'; {cause}")

    def problem(self, row: MapfileRow) -> str:
        """Why a row has no table."""
        if row.role and row.role.lower() not in ROLE_UNITS:
            return f"{row.path} is left out: no PMU is known for the core role {row.role}"
        return f"{row.path} is not in the catalog, or holds no table"

    def table(self, row: MapfileRow) -> Table | None:
        inside = row.path.strip("/").removeprefix("./")
        role = row.role.lower() if self.is_perfmon else ""
        if not is_safe_path(inside) or (role and role not in ROLE_UNITS):
            return None
        return self._table(join(self.folder, inside), ROLE_UNITS.get(role, ""))

    @cached_property
    def system_tables(self) -> list[Table]:
        if self.is_perfmon:
            return []
        paths = walk(self.files, self.folder)
        folders = dict.fromkeys(path.rpartition("/")[0] for path in paths if "/sys/" in f"/{path}")
        tables = (self._table(folder, "") for folder in folders if folder.rpartition("/")[2] == "sys")
        return [table for table in tables if table]

    def _table(self, path: str, unit: str) -> Table | None:
        if (path, unit) not in self._tables:
            self._tables[path, unit] = self._open(path, unit)
        return self._tables[path, unit]

    def _open(self, path: str, unit: str) -> Table | None:
        if self.is_perfmon:
            exists = path in table_files(self.files, path.rpartition("/")[0])
            return Table(self.files, path, [path], unit=unit) if exists else None
        paths = table_files(self.files, path)
        return Table(self.files, path, paths, self.standard) if paths else None


class MappedCatalog:
    def __init__(self, label: str, folders: Sequence[MappedFolder]) -> None:
        self.label = label
        self.folders = folders

    def for_cpu(self, family: str | None, cpuid: str | None, warn: Warn) -> list[ChosenTable]:
        """The tables for this CPU. Later ones win."""
        if not cpuid:
            return []
        folders = self._folders_of(family)
        choices = [choice for folder in folders for choice in folder.choose(family, cpuid, warn)]
        if not choices and (same := corrected_cpuid(cpuid)):
            return self.for_cpu(family, same, warn)
        for folder in () if choices else folders:
            folder.warn_of_idle_rows(warn)
        return choices

    def system_tables(self, family: str | None) -> list[Table]:
        """Tables whose entries with a Compat apply whatever the CPU."""
        return [table for folder in self._folders_of(family) for table in folder.system_tables]

    def common_tables(self) -> list[Table]:
        """Tables whose metrics apply to every CPU. Their events are the generic ones, which pmuscan defines itself."""
        files, folder = self.folders[0].files, join(self.folders[0].folder.rpartition("/")[0], "common/common")
        paths = [path for path in table_files(files, folder) if path.endswith("metrics.json")]
        return [Table(files, folder, paths)] if paths else []

    def every_table(self) -> Iterator[ChosenTable]:
        """A folder whose mapfile is broken has none; for_cpu() tells the machines that need it."""
        for folder in self.folders:
            if folder.fault:
                continue
            patterns: dict[Table, list[str]] = {}
            for row in folder.event_rows:
                if table := folder.table(row):
                    patterns.setdefault(table, []).append(row.pattern)
            yield from (ChosenTable(table, "mapfile", ", ".join(found)) for table, found in patterns.items())
            yield from (ChosenTable(table, "system table") for table in folder.system_tables)

    def _folders_of(self, family: str | None) -> list[MappedFolder]:
        return [folder for folder in self.folders if family is None or folder.family in (None, family)]


Catalog = LooseCatalog | MappedCatalog


def names_in(files: Files, folder: str) -> list[str]:
    with blaming(files.where(folder), CatalogError), contextlib.suppress(NotADirectoryError):
        return sorted(name for name in files.names(folder) if not name.startswith("."))
    return []


def table_files(files: Files, folder: str) -> list[str]:
    return [join(folder, name) for name in names_in(files, folder) if is_table_file(name)]


def walk(files: Files, folder: str) -> list[str]:
    try:
        return list(files.walk(folder))
    except OSError as error:
        raise CatalogError(error.filename or files.where(folder), cause_of(error)) from None
