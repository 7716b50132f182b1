"""A check file: a matrix of machines and expectations."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple, cast

from pmuscan import limits
from pmuscan.abi.pmunames import is_glob
from pmuscan.catalog.compat import CompatSyntax
from pmuscan.errors import InputError, RootError, did_you_mean, near_names
from pmuscan.fileio.files import cause_of, read_file
from pmuscan.fileio.schema import Value, load_document
from pmuscan.machine import Machine, Path, open_catalogs
from pmuscan.roots.paths import PRESET
from pmuscan.roots.root import Root, RootSource, open_described, open_root
from pmuscan.roots.stored import preset_names, relative_to
from pmuscan.testing.expectations import KINDS, Expectation, read_expectations

FORMAT = 1
_KEYS = ("version", "machines", "catalogs", "builtin", "compat_syntax", "checks")
_CHECK_KEYS = ("name", "machines", "except", "every_core", *KINDS)
_SYNTAXES = ("auto", "glob", "regex")


class CheckResult(NamedTuple):
    """Use the fields by name; their order may change."""

    machine: str
    kind: str  # "event", "absent", "encoding", "cap" or "metric"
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

    def junit(self) -> str:
        """JUnit XML, with a test suite for each machine."""
        from xml.etree import ElementTree

        def add(parent: ElementTree.Element, tag: str, **attributes: object) -> ElementTree.Element:
            return ElementTree.SubElement(parent, tag, {key: _xml_text(str(text)) for key, text in attributes.items()})

        top = ElementTree.Element("testsuites", tests=str(len(self.results)), failures=str(len(self.failures)))
        for machine in self.machines:
            results = [result for result in self.results if result.machine == machine]
            suite = add(top, "testsuite", name=machine, tests=len(results), failures=sum(not r.passed for r in results))
            for result in results:
                case = add(suite, "testcase", classname=machine, name=f"{result.kind} {result.subject}")
                if not result.passed:
                    failure = add(case, "failure", message=result.reason)
                    failure.text = _xml_text(f"{self.path}:{result.line}: {result.reason}")
        ElementTree.indent(top)
        return '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(top, "unicode") + "\n"


def check(
    path: Path,
    *,
    root: RootSource | None = None,
    cpuid: str | None = None,
    catalogs: Iterable[Path] = (),
    builtin: bool = True,
    compat_syntax: CompatSyntax = "auto",
) -> CheckReport:
    """Runs a check file. The user's added catalogs and environment are ignored, so that a laptop and CI agree.

    `root` is a further machine, named `local`.
    """
    path = os.fspath(path)
    document = _load(path)
    fields = document.fields(_KEYS)
    roots = dict(_roots(fields["machines"])) if "machines" in fields else {}
    if root is not None:
        roots["local"] = open_root(root)
    if not roots:
        fields.get("machines", document).refuse("names no machine, so it tests nothing; give `machines`")
    if "checks" not in fields or not fields["checks"].raw:
        fields.get("checks", document).refuse("has no `checks`, so it tests nothing")
    plan = [_read_check(item, list(roots)) for item in fields["checks"].items()]
    if "compat_syntax" in fields and compat_syntax == "auto":
        if fields["compat_syntax"].text().lower() not in _SYNTAXES:
            fields["compat_syntax"].refuse(f"expected one of {', '.join(_SYNTAXES)}")
        compat_syntax = cast(CompatSyntax, fields["compat_syntax"].text().lower())
    own = [relative_to(item.text(), path) for item in fields["catalogs"].items()] if "catalogs" in fields else []
    builtin = builtin and ("builtin" not in fields or fields["builtin"].flag())
    tables = open_catalogs([*own, *catalogs], builtin=builtin, user_catalogs=False)
    results, warnings = [], []
    for name, found in roots.items():
        machine = Machine(found, tables, cpuid, compat_syntax)
        applicable = [(title, one) for title, chosen, expectations in plan if name in chosen for one in expectations]
        for title, one in applicable:
            reason = one.failure(machine)
            results.append(CheckResult(name, one.kind, one.subject, reason is None, reason or "", title, one.line))
        warnings += [f"{name}: {warning}" for warning in machine.warnings or ["no check is for it"] * (not applicable)]
    return CheckReport(path, list(roots), results, warnings)


def _load(path: str) -> Value:
    try:
        document = load_document(read_file(path, limits.YAML_BYTES), path, InputError)
    except OSError as error:
        raise InputError(path, cause_of(error)) from None
    document.check_version(FORMAT)
    return document


def _roots(section: Value) -> Iterator[tuple[str, Root]]:
    """A mapping gives names. In a list, which may hold globs, a machine is named after its file."""
    if isinstance(section.raw, Mapping):
        for name, value in section.entries():
            is_inline = isinstance(value.raw, Mapping)
            yield (
                name,
                open_described(value, name) if is_inline else _open(relative_to(value.text(), value.path), value),
            )
        return
    names = set()
    for item in section.items():
        for source in _expand(item):
            name = re.sub(
                r"\.(ya?ml|json|snap(shot)?|txt)$", "", os.path.basename(source.removeprefix(PRESET).rstrip("/"))
            )
            if name in names:
                item.refuse(f"two machines would be named {name}; use a mapping to name them")
            names.add(name)
            yield name, _open(source, item)


def _expand(item: Value) -> list[str]:
    text = item.text()
    if not is_glob(text):
        return [relative_to(text, item.path)]
    import glob

    if text.startswith(PRESET):
        found = [PRESET + name for name in preset_names() if fnmatchcase(PRESET + name, text)]
    else:
        found = [
            relative_to(name, item.path) for name in sorted(glob.glob(text, root_dir=os.path.dirname(item.path) or "."))
        ]
    return found or item.refuse(f"{text} matches no machine")


def _open(source: str, value: Value) -> Root:
    try:
        return open_root(source)
    except RootError as error:
        value.refuse(str(error))


def _read_check(item: Value, machines: list[str]) -> tuple[str, set[str], list[Expectation]]:
    fields = item.fields(_CHECK_KEYS)
    chosen = _select(fields["machines"], machines) if "machines" in fields else set(machines)
    chosen -= _select(fields["except"], machines) if "except" in fields else set()
    if not chosen:
        item.refuse("no machine is left, so it tests nothing")
    return fields["name"].text() if "name" in fields else "", chosen, read_expectations(item, fields)


def _select(patterns: Value, machines: list[str]) -> set[str]:
    chosen: set[str] = set()
    for pattern in patterns.items():
        text = pattern.text()
        found = [name for name in machines if name == text or fnmatchcase(name, text)]
        hint = "" if found else did_you_mean(near_names(text, machines, 1))
        chosen.update(found or pattern.refuse(f"'{text}' matches no machine, so it tests nothing{hint}"))
    return chosen


def _xml_text(text: str) -> str:
    """XML 1.0 has no way to write most control characters."""
    return re.sub("[^\t\n -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]", "\ufffd", text)
