"""What `lint` reports."""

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
        self._found: dict[tuple[str, str, str], tuple[Problem, set[int]]] = {}

    def add(self, file: str, line: int | None, severity: Severity, check: Check, message: str, same: str = "") -> None:
        """`same` tells repeats apart where the message names each entry."""
        problem = Problem(file, line or 1, severity, check, message)
        self._found.setdefault((file, check, same or message), (problem, set()))[1].add(problem.line)

    def sorted(self) -> list[Problem]:
        return sorted(first._replace(also=tuple(sorted(lines - {first.line}))) for first, lines in self._found.values())
