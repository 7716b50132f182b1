"""The events of a machine, each once with the PMUs that have it."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

from pmuscan.abi.attr import Attr
from pmuscan.abi.terms import parameters
from pmuscan.catalog.entry import Entry
from pmuscan.catalog.units import listed_unit
from pmuscan.resolve import generic
from pmuscan.resolve.fields import can_hold
from pmuscan.resolve.index import Definition, EventIndex
from pmuscan.resolve.support import IN_EVERY_KERNEL, UNSUPPORTED, Support
from pmuscan.sysfs.pmu import Pmu

_NO_ENTRY = Entry("", "", qualified=True)


class EventInfo(NamedTuple):
    """One definition of a name. Use the fields by name; their order may change."""

    name: str  # empty for a trace PMU's own row, intel_pt//
    pmus: tuple[str, ...]
    terms: str = ""
    topic: str = ""
    description: str = ""
    long_description: str = ""
    scale: float = 1.0
    unit: str = ""
    per_pkg: bool = False
    snapshot: bool = False
    deprecated: bool = False
    source: str = "sysfs"  # or "table", "generic", "tracefs"
    qualified: bool = False  # listed as pmu/name/
    table_unit: str = ""  # the one Unit that perf lists it under, if it does not list each PMU
    support: Support = IN_EVERY_KERNEL
    cpus: tuple[int, ...] | None = None  # where only some of a PMU's core types have it

    @property
    def parameters(self) -> tuple[str, ...]:
        return parameters(self.terms)

    def spec(self, pmu: str) -> str:
        """How perf's listing writes it for one of its PMUs."""
        if not self.qualified:
            return self.name
        return f"{pmu}/{self.name}{''.join(f',{name}=?' for name in self.parameters)}/"


def list_events(index: EventIndex, pmus: Sequence[Pmu], deprecated: bool, unsupported: bool = False) -> list[EventInfo]:
    """Sorted by topic and name, with sysfs events first as in perf. `unsupported` keeps such generic events."""
    found: dict[object, EventInfo] = {}
    evidence = index.evidence
    for group in index.sibling_groups(pmu for pmu in pmus if pmu.type is not None):
        pmu, names = group[0], tuple(pmu.name for pmu in group)
        stem = pmu.stem
        holds = functools.cache(functools.partial(can_hold, pmu))
        for definition in index.definitions(pmu):
            entry, sysfs, scope, _ = definition
            is_hidden = entry and entry.deprecated and not sysfs and not deprecated
            if is_hidden or not all(map(holds, filter(None, definition.terms.split(",")))):
                continue
            info = _info(definition, names, pmu, evidence.of_definition(pmu, definition))
            if info.source == "generic" and info.support.status == UNSUPPORTED and not unsupported:
                continue
            # Siblings that differ in something else still share this event.
            where = entry.file if entry else stem, scope, info.table_unit, info.qualified
            key = info.name, info.terms, sysfs, where, info.support, info.cpus
            if (earlier := found.setdefault(key, info)) is not info:
                found[key] = info._replace(pmus=earlier.pmus + names)
    traces = [
        EventInfo("", (pmu.name,), qualified=True, support=evidence.of_attr(pmu, Attr(pmu.type)))
        for pmu in pmus
        if pmu.is_trace and pmu.type is not None
    ]
    return sorted([*found.values(), *traces], key=_order)


def _info(definition: Definition, names: tuple[str, ...], pmu: Pmu, support: Support) -> EventInfo:
    table, sysfs, scope, cpus = definition
    entry = table or _NO_ENTRY
    name, deprecated, table_unit = entry.name, entry.deprecated, ""
    is_core = pmu.kind == "core"
    # perf lists an entry under its table's Unit, unless it only overrides a sysfs event and has no Compat.
    if scope and not is_core and (scope.compat or not sysfs):
        table_unit = listed_unit(scope.unit, pmu.name)
    elif sysfs:
        name, deprecated = sysfs.name, False
    source = "sysfs" if table is None else "generic" if entry.file == generic.SOURCE else "table"
    return EventInfo(
        name, names, definition.terms, entry.topic, entry.description, entry.long_description,
        *definition.scale_and_unit, definition.per_pkg, definition.snapshot, deprecated, source,
        entry.qualified and not is_core, table_unit, support, cpus,
    )  # fmt: skip


def _order(info: EventInfo) -> str:
    """As text, which sorts faster than a tuple."""
    return f"{info.topic}\0{info.pmus[0] if info.qualified and not info.topic else ''}\0{info.name.lower()}"
