"""What `check` and `lint` find: results, their JUnit XML, many machines' names in little room, and problems."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args
from xml.etree import ElementTree

from pmuscan.abi.cpulist import runs
from pmuscan.wording import and_more


class CheckResult(NamedTuple):
    """Use the fields by name; their order may change."""

    machine: str
    kind: str  # "event", "absent", "encoding", "cap", "metric", "identifier", "instances", "any_of" or "fits"
    subject: str
    passed: bool
    reason: str  # empty where it passed
    check: str
    line: int | None


class CheckReport(NamedTuple):
    path: str
    machines: list[str]
    results: list[CheckResult]
    warnings: list[str]
    inputs: list[str]  # the files that the check file and its machines were read from
    catalogs: list[str]

    @property
    def failures(self) -> list[CheckResult]:
        return [result for result in self.results if not result.passed]

    @property
    def passed(self) -> bool:
        return not self.failures

    @property
    def passing(self) -> list[str]:
        """The machines that have an expectation, and meet every one."""
        return [name for name, own in results_by_machine(self).items() if own and all(one.passed for one in own)]

    def junit(self) -> str:
        """JUnit XML, with a test suite for each machine."""

        def add(parent: ElementTree.Element, tag: str, **attributes: object) -> ElementTree.Element:
            return ElementTree.SubElement(parent, tag, {key: _xml_text(str(text)) for key, text in attributes.items()})

        top = ElementTree.Element("testsuites", tests=str(len(self.results)), failures=str(len(self.failures)))
        for machine, results in results_by_machine(self).items():
            suite = add(top, "testsuite", name=machine, tests=len(results), failures=sum(not r.passed for r in results))
            for result in results:
                case = add(suite, "testcase", classname=machine, name=f"{result.kind} {result.subject}")
                if not result.passed:
                    failure = add(case, "failure", message=result.reason)
                    failure.text = _xml_text(f"{self.path}:{result.line}: {result.reason}")
        ElementTree.indent(top)
        return '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(top, "unicode") + "\n"


def results_by_machine(report: CheckReport) -> dict[str, list[CheckResult]]:
    found: dict[str, list[CheckResult]] = {name: [] for name in report.machines}
    for result in report.results:
        found[result.machine].append(result)
    return found


def _xml_text(text: str) -> str:
    """XML 1.0 has no way to write most control characters."""
    return re.sub("[^\t\n -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]", "\ufffd", text)


_NUMBERED = re.compile(r"(.*?)([0-9]{1,9})([^0-9]*)", re.DOTALL)
_FEWEST_FOLDED = 3


def fold_machines(names: Sequence[str], most: int | None = None) -> str:
    """web-{001..200}.lab, db1, db2. Past `most` parts, the rest are counted."""
    families: dict[tuple[str, ...], list[str]] = {}
    for name in names:
        found = _NUMBERED.fullmatch(name)
        families.setdefault((found[1], found[3]) if found else (name,), []).append(name)
    parts = [part for key, members in families.items() for part in _parts(key, members)]
    left = sum(count for _, count in parts[most:]) if most else 0
    return ", ".join(text for text, _ in parts[:most]) + and_more(left)


def _parts(key: tuple[str, ...], members: list[str]) -> list[tuple[str, int]]:
    """Each text, and how many machines it stands for."""
    if len(members) >= _FEWEST_FOLDED:
        start, end = key
        digits = {int(text): text for text in (name.removeprefix(start).removesuffix(end) for name in members)}
        if len(digits) == len(members):  # else 01 and 1 would be taken for one
            spans = [
                digits[first] if first == last else f"{digits[first]}..{digits[last]}" for first, last in runs(digits)
            ]
            return [(f"{start}{{{','.join(spans)}}}{end}", len(members))]
    return [(name, 1) for name in members]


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
