"""Lint of a mapfile: rows that are invalid, name no table, or can never be chosen."""

from __future__ import annotations

import random
import re
from collections.abc import Iterator, Sequence

from pmuscan.abi.cpuids import arch_family, arch_of_cpuid
from pmuscan.catalog.mapfile import Row, cpuid_matches
from pmuscan.catalog.patterns import PatternError, bracket_end, matches
from pmuscan.catalog.tableset import MappedFolder
from pmuscan.testing.problems import Problems

_SAMPLES = 2000
_ALPHABET = "0123456789ABCDEFabcdefxGHIJKLMNOPQRSTUVWXYZ,.-"
_QUANTIFIER = re.compile(r"[*+?]|\{(\d*)(,?)(\d*)\}")


def lint_mapfile(folder: MappedFolder, problems: Problems) -> None:
    file = folder.files.where(folder.mapfile)
    valid: list[Row] = []
    for row in folder.event_rows:
        try:
            matches(row.pattern, "")
        except PatternError as error:
            problems.add(file, row.line, "error", "bad-cpuid", f"the CPU id '{row.pattern}' cannot be used: {error}")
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


def _shadowing(row: Row, earlier: Sequence[Row], family: str | None) -> list[int]:
    """The lines that take every CPU id this row matches. The ids are sampled, with a fixed seed."""
    lines, seen = set(), set()
    chance = random.Random(0)
    for _ in range(_SAMPLES if earlier else 0):
        cpuid = _sample(row.pattern, chance)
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


def _sample(pattern: str, chance: random.Random) -> str:
    """Some text that a valid POSIX regex matches."""
    branches: list[list[tuple[str, int]]] = [[]]
    for atom, low, high in _atoms(pattern):
        if atom == "|":
            branches.append([])
        else:
            branches[-1].append((atom, chance.randint(low, high)))
    text = ""
    for atom, count in chance.choice(branches):
        for _ in range(count if len(text) < 100 else 0):
            if atom.startswith("("):
                text += _sample(atom[1:-1], chance)
            elif atom == "." or atom.startswith("["):
                text += chance.choice([char for char in _ALPHABET if matches(atom, char)] or "?")
            elif atom not in "^$":
                text += atom[-1]
    return text


def _atoms(pattern: str) -> Iterator[tuple[str, int, int]]:
    """Each top-level atom, with how often it may repeat."""
    start = at = depth = 0
    while at < len(pattern):
        char = pattern[at]
        depth += (char == "(") - (char == ")")
        at = bracket_end(pattern, at) if char == "[" else at + 1 + (char == "\\")
        if depth:
            continue
        atom, low, high = pattern[start:at], 1, 1
        while found := _QUANTIFIER.match(pattern, at):
            low = {"*": 0, "?": 0, "+": 1}[found[0]] if len(found[0]) == 1 else int(found[1] or 0)
            high = 1 if found[0] == "?" else max(int(found[3]), low) if found[3] else low + 2 * (found[2] != "")
            at = found.end()
        yield atom, low, high
        start = at
