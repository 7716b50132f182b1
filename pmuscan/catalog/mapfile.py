"""mapfile.csv: which table is for which CPU id."""

import re
from typing import NamedTuple

from pmuscan.abi.cpuids import arch_of_cpuid
from pmuscan.catalog.patterns import matches
from pmuscan.errors import CatalogError

_VARIANT_AND_REVISION = 0x00F0000F


class Row(NamedTuple):
    pattern: str
    version: str
    path: str
    kind: str
    role: str  # intel/perfmon's core type on a hybrid CPU
    line: int


def parse_mapfile(text: str, path: str) -> list[Row]:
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
        rows.append(Row(cells[0], cells[1], cells[2], cells[3].lower(), cells[6], number))
    return rows


def _cells(line: str) -> list[str]:
    if '"' not in line:
        return line.split(",")
    import csv

    return next(csv.reader([line[:10_000].replace("\0", "")]))


def cpuid_matches(pattern: str, cpuid: str, family: str | None) -> bool:
    """Raises PatternError for an invalid pattern."""
    if family == "arm64":
        return midr_matches(pattern, cpuid)
    ids = [cpuid, cpuid.rpartition("-")[0]] if family == "x86" and cpuid.count("-") == 3 else [cpuid]
    if (spelt := _spelt_out(pattern.lower())) is not None:
        return any(one.lower() in spelt for one in ids)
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
    return row & ~_VARIANT_AND_REVISION == midr & ~_VARIANT_AND_REVISION and midr >= row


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
