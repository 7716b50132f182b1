"""The group `std`: metrics whose names mean the same on every CPU. They are ordinary tables, in the folder std."""

from __future__ import annotations

import csv
import functools
import os
from fnmatch import fnmatchcase

from pmuscan.catalog.builtin import builtin_catalog
from pmuscan.catalog.table import Table, read_source
from pmuscan.fileio.files import DiskFiles

_FILES = DiskFiles(os.path.join(os.path.dirname(os.path.abspath(__file__)), "std"))
_DEFINITIONS, _CHOICES = "definitions.yaml", "choices.csv"


def std_tables(family: str | None, cpuid: str | None) -> list[Table]:
    """The formulas for one CPU. Later ones win."""
    # The formulas use the built-in table's event names, so that table's name is what chooses them.
    chosen = builtin_catalog().for_cpu(family, cpuid, warn=lambda message: None)
    name = chosen[0].table.name if chosen else f"{family}/"
    return [
        _table(file, unit)
        for file, unit, patterns in _choices()
        if any(fnmatchcase(name, pattern) for pattern in patterns.split())
    ]


@functools.cache
def _choices() -> list[list[str]]:
    lines = read_source(_FILES, _CHOICES).decode().splitlines()
    return list(csv.reader(line for line in lines if line and not line.startswith("#")))


@functools.cache
def _table(file: str, unit: str) -> Table:
    return Table(_FILES, f"std/{file}", [file], [(_FILES, _DEFINITIONS)], unit)
