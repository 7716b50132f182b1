"""Lint of a mapfile: rows that are invalid, name no table, or can never be chosen."""

from __future__ import annotations

import random
from collections.abc import Sequence

from pmuscan.abi.cpuids import arch_family, arch_of_cpuid
from pmuscan.catalog.knowncpus import sample
from pmuscan.catalog.patterns import PatternError, matches
from pmuscan.catalog.tableset import MapfileRow, MappedFolder, cpuid_matches, why_no_cpu
from pmuscan.testing.problems import Problems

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
            problems.add(
                file, row.line, "error", "no-table", folder.problem(row), "perfmon" if folder.is_perfmon else ""
            )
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
