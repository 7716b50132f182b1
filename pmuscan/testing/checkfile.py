"""A check file: machines, and what each must meet.

Each machine is opened only when its turn comes, so that a fleet is never all in memory.
"""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple, cast

from pmuscan import limits
from pmuscan.abi.pmunames import is_glob
from pmuscan.catalog.compat import CompatSyntax
from pmuscan.catalog.tableset import Catalog
from pmuscan.errors import InputError, RootError
from pmuscan.fileio.documents import load_document
from pmuscan.fileio.files import cause_of, read_file
from pmuscan.fileio.located import DocValue
from pmuscan.machine import Machine, Path, modeller, open_catalogs
from pmuscan.roots.paths import MODEL, PRESET, Modeller
from pmuscan.roots.root import Root, RootSource, open_described, open_root
from pmuscan.roots.stored import preset_names, relative_to
from pmuscan.testing.expectations import KEYS, Expectation, read_expectations
from pmuscan.testing.results import CheckReport, CheckResult, fold_machines
from pmuscan.wording import did_you_mean, near_names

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
        report = CheckReport(self._document.path, [], [], list(map(str, self._document.warnings)))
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


def _load(path: str) -> DocValue:
    try:
        document = load_document(read_file(path, limits.YAML_BYTES), path, InputError)
    except OSError as error:
        raise InputError(path, cause_of(error)) from None
    document.check_version(FORMAT)
    return document


def _syntax(fields: dict[str, DocValue], given: CompatSyntax) -> CompatSyntax:
    if "compat_syntax" not in fields or given != "auto":
        return given
    if (text := fields["compat_syntax"].text().lower()) not in _SYNTAXES:
        fields["compat_syntax"].refuse(f"expected one of {', '.join(_SYNTAXES)}")
    return cast(CompatSyntax, text)


def _read_check(item: DocValue, sources: Mapping[str, str | None]) -> _Check:
    fields = item.fields(("name", "machines", "except", *KEYS))
    chosen = select_machines(fields["machines"], sources) if "machines" in fields else set(sources)
    chosen -= select_machines(fields["except"], sources) if "except" in fields else set()
    if not chosen:
        item.refuse("no machine is left, so it tests nothing")
    return _Check(fields["name"].text() if "name" in fields else "", chosen, read_expectations(item, fields))


class Listed(NamedTuple):
    name: str
    source: str | None  # None where `value` describes the machine
    value: DocValue

    def open(self, model: Modeller) -> Root:
        if self.source is None:
            return open_described(self.value, self.name, model)
        try:
            return open_root(self.source, model)
        except RootError as error:
            self.value.refuse(str(error))


def read_machines(section: DocValue, catalogs: Sequence[Catalog]) -> Iterator[Listed]:
    """A mapping gives names. In a list, which may hold globs, a machine is named after its file."""
    if isinstance(section.raw, Mapping):
        for name, value in section.entries():
            yield Listed(name, None if isinstance(value.raw, Mapping) else relative_to(value.text(), value.path), value)
        return
    sources: dict[str, str] = {}
    for item in section.items():
        for source in _expand(item, catalogs):
            if (name := _name_of(source)) not in sources:
                yield Listed(name, source, item)
            if sources.setdefault(name, source) != source:
                item.refuse(f"two machines would be named {name}; use a mapping to name them")


def _name_of(source: str) -> str:
    file = os.path.basename(source.removeprefix(PRESET).removeprefix(MODEL).rstrip("/"))
    return re.sub(r"\.(ya?ml|json|snap(shot)?|txt)$", "", file)


def _expand(item: DocValue, catalogs: Sequence[Catalog]) -> list[str]:
    text = item.text()
    if not is_glob(text):
        return [relative_to(text, item.path)]
    if text.startswith(PRESET):
        found = [PRESET + name for name in preset_names() if fnmatchcase(PRESET + name, text.lower())]
    elif text.startswith(MODEL):
        from pmuscan.catalog.locations import builtin_catalog
        from pmuscan.resolve.cpumodel import list_cpus

        found = [MODEL + cpu.name for cpu in list_cpus([builtin_catalog(), *catalogs], text.removeprefix(MODEL))]
    else:
        names = glob.glob(os.path.expanduser(text), root_dir=os.path.dirname(item.path) or ".")
        found = [relative_to(name, item.path) for name in sorted(names)]
    return found or item.refuse(f"{text} matches no machine")


def select_machines(patterns: DocValue, sources: Mapping[str, str | None]) -> set[str]:
    """By name or glob. A preset or a model also answers to the text that lists it, such as cpu:amdzen*."""
    chosen: set[str] = set()
    for pattern in patterns.items():
        text = pattern.text()
        spellings = sources if text.startswith((PRESET, MODEL)) else {}
        found = [
            name
            for name in sources
            if name == text or fnmatchcase(name, text) or fnmatchcase(spellings.get(name) or name, text)
        ]
        hint = "" if found else did_you_mean(near_names(text, sources, 1))
        chosen.update(found or pattern.refuse(f"'{text}' matches no machine, so it tests nothing{hint}"))
    return chosen
