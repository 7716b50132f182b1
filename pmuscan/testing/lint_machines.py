"""Lint with machines: tables against them, by the verdicts that `list` uses, and a machine's own files."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pmuscan.abi.formats import parse_format
from pmuscan.abi.pmunames import folded
from pmuscan.abi.terms import EVENT_DETAILS, clean_terms, parse_number, parse_scale, term_names
from pmuscan.catalog.compat import respects_case
from pmuscan.catalog.entry import Scope, unit_stem
from pmuscan.catalog.table import Table
from pmuscan.catalog.tableset import Catalog, LooseCatalog
from pmuscan.errors import InputError
from pmuscan.machine import Machine
from pmuscan.resolve.selectors import near_pmus
from pmuscan.resolve.verdicts import Definition, Layer, Origin, Verdict
from pmuscan.roots.paths import DEVICES
from pmuscan.spec.builder import TermPacker, TooWide
from pmuscan.spec.event import Refusal
from pmuscan.sysfs.hardware import Hardware
from pmuscan.sysfs.pmu import Pmu
from pmuscan.sysfs.reader import Reader
from pmuscan.testing.lint_tables import Item
from pmuscan.testing.results import Check, Problems, Severity
from pmuscan.wording import did_you_mean, near_names

Judged = list[tuple[Machine, Pmu, Verdict]]


def lint_against(
    catalog: Catalog, tables: Mapping[Table, list[Item]], machines: Sequence[Machine], problems: Problems
) -> None:
    """A Unit or Compat is faulted only if it fits none of the machines."""
    judged: dict[tuple[Table, Scope], Judged] = {}
    items: dict[tuple[Table, Scope], list[Item]] = {}
    for table, own in tables.items():
        for item in own:
            if item.read.event or item.read.metric:
                items.setdefault((table, item.read.scope), []).append(item)
    system_tables = set()
    for machine in machines:
        for layer, pmus in _layers(catalog, machine, problems).items():
            system_tables |= {layer.table} if layer.compat_only else set()
            for table, scope in items:
                if table is layer.table:
                    verdicts = [(machine, pmu, machine.index.judge.verdict(Origin(layer, scope), pmu)) for pmu in pmus]
                    judged.setdefault((table, scope), []).extend(verdicts)
    served = {(table, pmu) for (table, _), found in judged.items() for _, pmu, verdict in found if verdict.matched}
    for (table, scope), found in judged.items():
        if matched := [(machine, pmu) for machine, pmu, verdict in found if verdict.matched]:
            _lint_terms(items[table, scope], matched, problems)
            _lint_compat_case(items[table, scope], found, problems)
            continue
        fitting = [row for row in found if row[2].unit.matched]
        # A kernel's tree holds every SoC's tables; those of the others are not at fault.
        is_for_others = not fitting or any(pmu is served_pmu for _, pmu, _ in fitting for _, served_pmu in served)
        if found and not (table in system_tables and is_for_others and all(other is not table for other, _ in served)):
            _report_miss(items[table, scope], fitting, found[0][0], problems)


def _layers(catalog: Catalog, machine: Machine, problems: Problems) -> dict[Layer, list[Pmu]]:
    index = machine.index
    layers: dict[Layer, list[Pmu]] = {}
    chosen = {}
    for pmu in machine.pmus.values():
        cpuid = machine.cpuid_of(pmu)
        if cpuid not in chosen:
            chosen[cpuid] = catalog.for_cpu(index.hardware.arch_family, cpuid, lambda _: None)
        for choice in chosen[cpuid]:
            layers.setdefault(Layer(catalog, choice.table, "", False), []).append(pmu)
    for cpuid in [cpuid for cpuid, choices in chosen.items() if not choices]:
        message = f"no mapfile row is for the CPU {cpuid or '(id unknown)'} of {machine.hardware.root.label}"
        problems.add(catalog.label, 1, "warning", "no-row", message)
    for table in () if isinstance(catalog, LooseCatalog) else catalog.system_tables(index.hardware.arch_family):
        layers[Layer(catalog, table, "", True)] = list(machine.pmus.values())
    return layers


def _report_miss(items: list[Item], fitting: Judged, machine: Machine, problems: Problems) -> None:
    scope = items[0].read.scope
    check: Check
    if fitting:
        reasons = [
            f"{pmu.identifier} ({'; '.join(dict.fromkeys(token.reason for token in verdict.tokens))})"
            if verdict.tokens
            else verdict.obstacle
            for _, pmu, verdict in fitting
        ]
        what = f"the Compat '{scope.compat}' matches no identifier" if scope.compat else "the entry applies nowhere"
        field, check, message = "Compat", "compat-no-match", f"{what}: {', '.join(dict.fromkeys(reasons))}"
    elif scope.unit:
        hint = did_you_mean(near_pmus(machine.hardware, unit_stem(scope.unit))[:1])
        field, check, message = "Unit", "unit-no-pmu", f"the Unit {scope.unit} matches no PMU{hint}"
    else:
        field, check, message = "EventName", "unit-no-pmu", "an entry with no Unit needs a core PMU, and there is none"
    for item in items:
        problems.add(item.file, item.line(field), "warning", check, message)


def _lint_compat_case(items: list[Item], found: Judged, problems: Problems) -> None:
    for _, pmu, verdict in found:
        matched = [token for token in verdict.tokens if token.matched]
        if matched and not any(respects_case(token, pmu.identifier or "") for token in matched):
            message = (
                f"the Compat '{matched[0].token}' matches the identifier {pmu.identifier} only by ignoring case, "
                "which upstream perf does not do, so it would lose the entry"
            )
            for item in items:
                problems.add(item.file, item.line("Compat"), "warning", "compat-case", message)


def _lint_terms(items: list[Item], matched: list[tuple[Machine, Pmu]], problems: Problems) -> None:
    distinct = {(pmu.kind, *pmu.formats.items()): (machine, pmu) for machine, pmu in reversed(matched)}
    for machine, pmu in distinct.values():
        builder = machine.encoder.builder
        packer = builder.packer(pmu)
        for item in items:
            if not (event := item.read.event):
                continue
            try:
                number, words, _ = builder.selection(pmu, Definition(event, None))
            except Refusal as refusal:
                check: Check = "too-wide" if isinstance(refusal, TooWide) else "unknown-term"
                lacking = [name for name in term_names(event.terms) if name != "period" and not packer.field(name)]
                same = f"{pmu.name} {lacking[0]}" if lacking and check == "unknown-term" else ""
                problems.add(item.file, item.line("EventName"), "error", check, refusal.cause, same)
                continue
            for word, bits in packer.stray_bits(words).items() if number == pmu.type else ():
                message = f"{event.name} sets the bits {bits:#x} of {word}, which are outside every field of {pmu.name}"
                problems.add(item.file, item.line("EventName"), "warning", "stray-bits", message, word)


class _Fault(NamedTuple):
    file: str  # inside the PMU's folder
    check: Check
    message: str
    severity: Severity = "error"
    term: str = ""  # the one at fault, where a file has several


def lint_sysfs(machine: Machine, problems: Problems) -> None:
    """A fault that sibling PMUs share is reported once."""
    root = machine.hardware.root
    hardware = Hardware(root)  # its own, so that its warnings are those of the reads below
    shared: dict[object, tuple[_Fault, list[str]]] = {}
    owners: dict[int, Pmu] = {}
    for pmu in hardware.pmus.values():
        if pmu.type is not None and (owner := owners.setdefault(pmu.type, pmu)) is not pmu:
            file = root.files.where(f"{DEVICES}/{pmu.name}/type")
            problems.add(file, 1, "error", "duplicate-type", f"{owner.name} has the type {pmu.type} too")
        for fault in _faults(pmu, hardware.reader):
            text = hardware.reader.text(f"{DEVICES}/{pmu.name}/{fault.file}")
            key = pmu.stem, *pmu.formats.items(), fault.file, text, fault.check, fault.term
            shared.setdefault(key, (fault, []))[1].append(pmu.name)
    reported = set()
    for fault, (first, *others) in shared.values():
        paths = [root.files.where(f"{DEVICES}/{name}/{fault.file}") for name in (first, *others)]
        message = fault.message + (f" (also on {folded(others)})" if others else "")
        problems.add(paths[0], 1, fault.severity, fault.check, message)
        reported.update(paths)
    for path, cause in hardware.reader.bad_files.items():
        if (file := root.files.where(path)) not in reported:
            problems.add(file, 1, "error", "bad-file", cause)
    for warning in root.warnings:
        if isinstance(warning, InputError):
            problems.add(warning.path, warning.line, "warning", "description", warning.cause)
        else:
            problems.add(root.label, 1, "warning", "description", warning)


def _faults(pmu: Pmu, reader: Reader) -> Iterator[_Fault]:
    def unusable(file: str, check: Check, parse: Callable[[str], object]) -> Iterator[_Fault]:
        if reader.value(path := f"{DEVICES}/{pmu.name}/{file}", parse) is None and path in reader.bad_files:
            yield _Fault(file, check, reader.bad_files[path])

    _ = pmu.cpus, pmu.identifier, pmu.caps  # a bad one becomes a warning
    for name in pmu.format_names:
        yield from unusable(f"format/{name}", "bad-format", parse_format)
    names = sorted(reader.names(f"{DEVICES}/{pmu.name}/events"))
    packer, spellings = TermPacker(pmu), dict[str, str]()
    for name in names:
        file = f"events/{name}"
        if name.endswith(EVENT_DETAILS):
            if (event := name.rpartition(".")[0]) not in names:
                hint = did_you_mean(near_names(event, pmu.event_names.values(), 1))
                yield _Fault(file, "orphan-file", f"there is no event {event} for it to describe{hint}", "warning")
            elif name.endswith(".scale"):
                yield from unusable(file, "bad-event", parse_scale)
            continue
        if (first := spellings.setdefault(name.lower(), name)) != name:
            yield _Fault(file, "duplicate", f"{name} and {first} differ only in letter case, so one hides the other")
        yield from unusable(file, "bad-event", clean_terms)
        if terms := reader.value(f"{DEVICES}/{pmu.name}/{file}", clean_terms):
            yield from _term_faults(packer, name, terms)


def _term_faults(packer: TermPacker, event: str, terms: str) -> Iterator[_Fault]:
    fault = functools.partial(_Fault, f"events/{event}")
    refused = False
    for term in terms.split(","):
        try:
            packer.pack(term.replace("=?", "=0"), event)
        except Refusal as refusal:
            refused = True
            yield fault("too-wide" if isinstance(refusal, TooWide) else "unknown-term", refusal.cause, term=term)
    if refused:
        return
    words, _ = packer.pack(terms, event)
    for name, _, value in (term.partition("=") for term in terms.split(",")):
        field = None if value == "?" or name.startswith("config") else packer.field(name)
        if field and (found := field.unpack(words[field.word])) != parse_number(value or "1"):
            message = f"{event} gives {name}={value or 1}, but its other terms make that {found:#x}"
            yield fault("term-clash", message, term=name)
