"""What `lint` reports."""

from __future__ import annotations

from typing import Literal, NamedTuple, get_args

Severity = Literal["error", "warning"]
Check = Literal[
    "unreadable", "bad-field", "left-out", "unknown-field", "field-case", "duplicate-field", "ignored-field",
    "empty-field", "duplicate", "dangling-standard", "bad-cpuid", "no-table", "shadowed-row", "unused-table",
    "invalid-compat", "no-compat", "perf-compat", "bad-expression", "unknown-literal", "unknown-event", "no-row",
    "unit-no-pmu", "compat-no-match", "compat-case", "unknown-term", "too-wide", "stray-bits", "bad-file", "bad-format",
    "bad-event", "term-clash", "orphan-file", "duplicate-type", "description",
]  # fmt: skip
CHECKS: tuple[Check, ...] = get_args(Check)


class Problem(NamedTuple):
    """Use the fields by name; their order may change."""

    file: str
    line: int
    severity: Severity
    check: str  # a stable key, such as "unknown-field"
    message: str
    also: tuple[int, ...] = ()  # the file's other lines with the same problem


class Problems:
    """A mistake that a file repeats is one problem with many lines, so that it does not bury the others."""

    def __init__(self) -> None:
        self._found: dict[tuple[str, str, str], Problem] = {}
        self._lines: dict[tuple[str, str, str], set[int]] = {}

    def add(self, file: str, line: int | None, severity: Severity, check: Check, message: str, same: str = "") -> None:
        """`same` tells repeats apart where the message names each entry."""
        key = file, check, same or message
        self._found.setdefault(key, Problem(file, line or 1, severity, check, message))
        self._lines.setdefault(key, set()).add(line or 1)

    def sorted(self) -> list[Problem]:
        return sorted(
            problem._replace(also=tuple(sorted(self._lines[key] - {problem.line})))
            for key, problem in self._found.items()
        )
