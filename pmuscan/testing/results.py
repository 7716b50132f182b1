"""What a check file found."""

from __future__ import annotations

import re
from typing import NamedTuple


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
        from xml.etree import ElementTree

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
