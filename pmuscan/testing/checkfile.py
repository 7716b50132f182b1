"""A check file: machines, and what each must meet.

Each machine is opened only when its turn comes, so that a fleet is never all in memory.
"""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import cast, get_args

from pmuscan import limits
from pmuscan.abi.pmunames import is_glob
from pmuscan.catalog.compat import CompatSyntax
from pmuscan.catalog.locations import builtin_catalog
from pmuscan.catalog.tableset import Catalog
from pmuscan.errors import InputError, RootError
from pmuscan.fileio.documents import load_document
from pmuscan.fileio.files import blaming, read_file
from pmuscan.fileio.located import DocValue
from pmuscan.machine import Machine, Path, modeller, open_catalogs
from pmuscan.resolve.cpumodel import list_cpus
from pmuscan.roots.paths import MODEL, PRESET, Modeller
from pmuscan.roots.root import Root, RootSource, open_described, open_root
from pmuscan.roots.stored import preset_names, relative_to
from pmuscan.testing.event_checks import Reach
from pmuscan.testing.expectations import KEYS, Expectation, read_expectations
from pmuscan.testing.results import CheckReport, CheckResult, fold_machines
from pmuscan.wording import did_you_mean, near_names

FORMAT = 1
_KEYS = ("version", "machines", "catalogs", "builtin", "compat_syntax", "checks")
_LOCAL = "local"
_NAMES_IN_A_WARNING = 4

# By name: the root, or None where the value describes the machine, and where the check file gives it.
Listing = dict[str, tuple[str | None, DocValue]]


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
    with blaming(file := os.fspath(path)):
        document = load_document(read_file(file, limits.YAML_BYTES), file, InputError)
    document.check_version(FORMAT)
    fields = document.fields(_KEYS)
    paths = [relative_to(item.text(), file) for item in fields["catalogs"].items()] if "catalogs" in fields else []
    paths += (os.fspath(given) for given in catalogs)
    builtin = builtin and ("builtin" not in fields or fields["builtin"].flag())
    tables, syntax = open_catalogs(paths, builtin=builtin, user_catalogs=False), _syntax(fields, compat_syntax)
    listing = _read_machines(fields["machines"], tables) if "machines" in fields else {}
    checks = _read_checks(document, fields, listing, has_local=root is not None)
    report = CheckReport(file, [], [], list(map(str, document.warnings)), [file], paths)
    warned: dict[str, list[str]] = {}  # the machines that gave each warning
    for name, opened in _each_root(listing, root, modeller(tables)):
        machine = Machine(opened, tables, cpuid, syntax)
        own = [(title, one) for title, names, expectations in checks if name in names for one in expectations]
        for title, one in own:
            reason = one.failure(machine)
            report.results.append(CheckResult(name, one.kind, one.subject, not reason, reason or "", title, one.line))
        for warning in machine.warnings if own else [*machine.warnings, "no check is for it"]:
            warned.setdefault(warning, []).append(name)
        report.machines.append(name)
        report.inputs.extend(opened.sources)
    report.warnings.extend(f"{fold_machines(names, _NAMES_IN_A_WARNING)}: {text}" for text, names in warned.items())
    return report


def _syntax(fields: dict[str, DocValue], given: CompatSyntax) -> CompatSyntax:
    if "compat_syntax" not in fields or given != "auto":
        return given
    if (text := fields["compat_syntax"].text().lower()) not in get_args(CompatSyntax):
        fields["compat_syntax"].refuse(f"expected one of {', '.join(get_args(CompatSyntax))}")
    return cast(CompatSyntax, text)


def _read_checks(
    document: DocValue, fields: dict[str, DocValue], listing: Listing, *, has_local: bool
) -> list[tuple[str, set[str], list[Expectation]]]:
    """The title, machines and expectations of each."""
    if has_local and _LOCAL in listing:
        fields["machines"].refuse(f"one is named {_LOCAL}, which is the name of the --root machine; rename it")
    sources = {name: source for name, (source, _) in listing.items()} | ({_LOCAL: None} if has_local else {})
    if not sources:
        fields.get("machines", document).refuse("names no machine, so it tests nothing; give `machines`")
    if "checks" not in fields or not fields["checks"].raw:
        fields.get("checks", document).refuse("has no `checks`, so it tests nothing")
    checks = []
    for item in fields["checks"].items():
        own = item.fields(("name", "machines", "except", *KEYS))
        chosen = _select_machines(own["machines"], sources) if "machines" in own else set(sources)
        chosen -= _select_machines(own["except"], sources) if "except" in own else set()
        if not chosen:
            item.refuse("no machine is left, so it tests nothing")
        checks.append((own["name"].text() if "name" in own else "", chosen, read_expectations(item, own, Reach())))
    return checks


def _each_root(listing: Listing, local: RootSource | None, model: Modeller) -> Iterator[tuple[str, Root]]:
    last = [] if local is None else [(_LOCAL, open_root(local, model))]  # opened now, so that a bad one fails early
    for name, (source, value) in listing.items():
        if source is None:
            yield name, open_described(value, name, model)
            continue
        try:
            yield name, open_root(source, model)
        except RootError as error:
            value.refuse(str(error))
    yield from last


def _read_machines(section: DocValue, catalogs: Sequence[Catalog]) -> Listing:
    """A mapping gives names. In a list, which may hold globs, a machine is named after its file."""
    listing: Listing = {}
    if isinstance(section.raw, Mapping):
        for name, value in section.entries():
            listing[name] = None if isinstance(value.raw, Mapping) else relative_to(value.text(), value.path), value
        return listing
    for item in section.items():
        for source in _expand(item, catalogs):
            file = os.path.basename(source.removeprefix(PRESET).removeprefix(MODEL).rstrip("/"))
            name = re.sub(r"\.(ya?ml|json|snap(shot)?|txt)$", "", file)
            if listing.setdefault(name, (source, item))[0] != source:
                item.refuse(f"two machines would be named {name}; use a mapping to name them")
    return listing


def _expand(item: DocValue, catalogs: Sequence[Catalog]) -> list[str]:
    text = item.text()
    if not is_glob(text):
        return [relative_to(text, item.path)]
    if text.startswith(PRESET):
        found = [PRESET + name for name in preset_names() if fnmatchcase(PRESET + name, text.lower())]
    elif text.startswith(MODEL):
        found = [MODEL + cpu.name for cpu in list_cpus([builtin_catalog(), *catalogs], text.removeprefix(MODEL))]
    else:
        names = glob.glob(os.path.expanduser(text), root_dir=os.path.dirname(item.path) or ".")
        found = [relative_to(name, item.path) for name in sorted(names)]
    return found or item.refuse(f"{text} matches no machine")


def _select_machines(patterns: DocValue, sources: Mapping[str, str | None]) -> set[str]:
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
