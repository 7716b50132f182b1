"""A check file: machines, and what each must meet."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import NamedTuple, cast

from pmuscan import limits
from pmuscan.catalog.compat import CompatSyntax
from pmuscan.errors import InputError
from pmuscan.fileio.files import cause_of, read_file
from pmuscan.fileio.schema import Value, load_document
from pmuscan.machine import Machine, Path, modeller, open_catalogs
from pmuscan.roots.root import Root, RootSource, open_root
from pmuscan.roots.stored import relative_to
from pmuscan.testing.expectations import KEYS, Expectation, read_expectations
from pmuscan.testing.folding import fold_machines
from pmuscan.testing.machinelist import read_machines, select_machines
from pmuscan.testing.results import CheckReport, CheckResult

FORMAT = 1
_KEYS = ("version", "machines", "catalogs", "builtin", "compat_syntax", "checks")
_SYNTAXES = ("auto", "glob", "regex")
_LOCAL = "local"
_NAMES_IN_A_WARNING = 4


class _Check(NamedTuple):
    title: str
    machines: set[str]
    expectations: list[Expectation]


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
    return CheckFile(path, root, cpuid=cpuid, catalogs=catalogs, builtin=builtin, compat_syntax=compat_syntax).run()


class CheckFile:
    def __init__(
        self,
        path: Path,
        root: RootSource | None,
        *,
        cpuid: str | None,
        catalogs: Iterable[Path],
        builtin: bool,
        compat_syntax: CompatSyntax,
    ) -> None:
        self._document = document = _load(os.fspath(path))
        fields = document.fields(_KEYS)
        own = fields["catalogs"].items() if "catalogs" in fields else []
        self.catalogs = [relative_to(item.text(), document.path) for item in own]
        self.catalogs += (os.fspath(given) for given in catalogs)
        self.inputs = [document.path]  # run() adds the files of the machines
        builtin = builtin and ("builtin" not in fields or fields["builtin"].flag())
        self._tables = open_catalogs(self.catalogs, builtin=builtin, user_catalogs=False)
        self._root, self._cpuid = root, cpuid
        self._syntax = _syntax(fields, compat_syntax)
        self._listed = list(read_machines(fields["machines"], self._tables)) if "machines" in fields else []
        sources = {listed.name: listed.source for listed in self._listed}
        if root is not None and _LOCAL in sources:
            fields["machines"].refuse(f"one is named {_LOCAL}, which is the name of the --root machine; rename it")
        sources |= {} if root is None else {_LOCAL: None}
        if not sources:
            fields.get("machines", document).refuse("names no machine, so it tests nothing; give `machines`")
        if "checks" not in fields or not fields["checks"].raw:
            fields.get("checks", document).refuse("has no `checks`, so it tests nothing")
        self._checks = [_read_check(item, sources) for item in fields["checks"].items()]

    def run(self) -> CheckReport:
        report = CheckReport(self._document.path, [], [], list(self._document.warnings))
        warned: dict[str, list[str]] = {}  # the machines that gave each warning
        model = modeller(self._tables)
        local = None if self._root is None else open_root(self._root, model)
        for listed in self._listed:
            self._try_machine(listed.name, listed.open(model), report, warned)
        if local:
            self._try_machine(_LOCAL, local, report, warned)
        report.warnings.extend(f"{fold_machines(names, _NAMES_IN_A_WARNING)}: {text}" for text, names in warned.items())
        return report

    def _try_machine(self, name: str, root: Root, report: CheckReport, warned: dict[str, list[str]]) -> None:
        machine = Machine(root, self._tables, self._cpuid, self._syntax)
        own = [(check.title, one) for check in self._checks if name in check.machines for one in check.expectations]
        for title, one in own:
            reason = one.failure(machine)
            report.results.append(CheckResult(name, one.kind, one.subject, not reason, reason or "", title, one.line))
        for warning in machine.warnings if own else [*machine.warnings, "no check is for it"]:
            warned.setdefault(warning, []).append(name)
        report.machines.append(name)
        self.inputs += root.sources


def _load(path: str) -> Value:
    try:
        document = load_document(read_file(path, limits.YAML_BYTES), path, InputError)
    except OSError as error:
        raise InputError(path, cause_of(error)) from None
    document.check_version(FORMAT)
    return document


def _syntax(fields: dict[str, Value], given: CompatSyntax) -> CompatSyntax:
    if "compat_syntax" not in fields or given != "auto":
        return given
    if (text := fields["compat_syntax"].text().lower()) not in _SYNTAXES:
        fields["compat_syntax"].refuse(f"expected one of {', '.join(_SYNTAXES)}")
    return cast(CompatSyntax, text)


def _read_check(item: Value, sources: Mapping[str, str | None]) -> _Check:
    fields = item.fields(("name", "machines", "except", *KEYS))
    chosen = select_machines(fields["machines"], sources) if "machines" in fields else set(sources)
    chosen -= select_machines(fields["except"], sources) if "except" in fields else set()
    if not chosen:
        item.refuse("no machine is left, so it tests nothing")
    return _Check(fields["name"].text() if "name" in fields else "", chosen, read_expectations(item, fields))
