"""Lint of a machine by itself: what its drivers publish, and their events against their formats."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from pmuscan.abi.formats import parse_format
from pmuscan.abi.pmunames import folded
from pmuscan.abi.terms import EVENT_DETAILS, clean_terms, parse_number, parse_scale
from pmuscan.errors import did_you_mean, near_names
from pmuscan.machine import Machine
from pmuscan.roots.paths import DEVICES
from pmuscan.spec.builder import TermPacker, TooWide
from pmuscan.spec.event import Refusal
from pmuscan.sysfs.hardware import Hardware
from pmuscan.sysfs.pmu import Pmu
from pmuscan.sysfs.reader import Reader
from pmuscan.testing.problems import Check, Problems, Severity


class _Fault(NamedTuple):
    file: str  # inside the PMU's folder
    check: Check
    message: str
    severity: Severity = "error"


def lint_sysfs(machine: Machine, problems: Problems) -> None:
    """A fault that sibling PMUs share is reported once."""
    root = machine.hardware.root
    hardware = Hardware(root)  # its own, so that its warnings are those of the reads below
    shared: dict[tuple[str, _Fault], list[str]] = {}
    for pmu in hardware.pmus.values():
        for fault in _faults(pmu, hardware.reader):
            same = fault._replace(message=fault.message.replace(pmu.name, "\0"))
            shared.setdefault((pmu.stem, same), []).append(pmu.name)
    reported = set()
    for (_, fault), (first, *others) in shared.items():
        paths = [root.files.where(f"{DEVICES}/{name}/{fault.file}") for name in (first, *others)]
        message = fault.message.replace("\0", first) + (f" (also on {folded(others)})" if others else "")
        problems.add(paths[0], 1, fault.severity, fault.check, message)
        reported.update(paths)
    _lint_types(hardware, problems)
    for warning in hardware.reader.warnings:
        found = re.fullmatch(r"(?s)(.+?)(?::(\d+))?: (.*)", warning)
        file, line, cause = found.groups() if found else (root.label, None, warning)
        if warning in root.warnings:
            problems.add(file, int(line or 1), "warning", "description", cause)
        elif file not in reported and file != root.label:  # the latter is a remark, as that it is a model
            problems.add(file, 1, "error", "bad-file", cause)


def _lint_types(hardware: Hardware, problems: Problems) -> None:
    owners: dict[int, Pmu] = {}
    for pmu in hardware.pmus.values():
        if pmu.type is not None and (owner := owners.setdefault(pmu.type, pmu)) is not pmu:
            file = hardware.root.files.where(f"{DEVICES}/{pmu.name}/type")
            problems.add(file, 1, "error", "duplicate-type", f"{owner.name} has the type {pmu.type} too")


def _faults(pmu: Pmu, reader: Reader) -> Iterator[_Fault]:
    def text(file: str) -> str | None:
        return reader.text(f"{DEVICES}/{pmu.name}/{file}")

    _ = pmu.cpus, pmu.identifier, pmu.caps  # a bad one becomes a warning
    for name in pmu.format_names:
        yield from _unparsable(f"format/{name}", "bad-format", text, parse_format)
    names = sorted(reader.names(f"{DEVICES}/{pmu.name}/events"))
    packer, spellings = TermPacker(pmu), dict[str, str]()
    for name in names:
        file = f"events/{name}"
        if name.endswith(EVENT_DETAILS):
            if (event := name.rpartition(".")[0]) not in names:
                hint = did_you_mean(near_names(event, pmu.event_names.values(), 1))
                yield _Fault(file, "orphan-file", f"there is no event {event} for it to describe{hint}", "warning")
            elif name.endswith(".scale"):
                yield from _unparsable(file, "bad-event", text, parse_scale)
            continue
        if (first := spellings.setdefault(name.lower(), name)) != name:
            yield _Fault(file, "duplicate", f"{name} and {first} differ only in letter case, so one hides the other")
        unparsable = list(_unparsable(file, "bad-event", text, clean_terms))
        yield from unparsable
        if not unparsable and (terms := text(file)):
            yield from _term_faults(packer, name, clean_terms(terms))


def _unparsable(
    file: str, check: Check, text: Callable[[str], str | None], parse: Callable[[str], object]
) -> Iterator[_Fault]:
    try:
        if (written := text(file)) is not None:
            parse(written)
    except ValueError as error:
        yield _Fault(file, check, str(error))


def _term_faults(packer: TermPacker, event: str, terms: str) -> Iterator[_Fault]:
    fault = functools.partial(_Fault, f"events/{event}")
    refused = False
    for term in terms.split(","):
        try:
            packer.pack(term.replace("=?", "=0"), event)
        except Refusal as refusal:
            refused = True
            yield fault("too-wide" if isinstance(refusal, TooWide) else "unknown-term", refusal.cause)
    if refused:
        return
    words, _ = packer.pack(terms, event)
    for name, _, value in (term.partition("=") for term in terms.split(",")):
        field = None if value == "?" or name.startswith("config") else packer.field(name)
        if field and (found := field.unpack(words[field.word])) != parse_number(value or "1"):
            yield fault("term-clash", f"{event} gives {name}={value or 1}, but its other terms make that {found:#x}")
