"""The events of a machine, each once with the PMUs that have it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pmuscan.abi.terms import parameters
from pmuscan.catalog.entry import Entry, Scope
from pmuscan.catalog.units import listed_unit
from pmuscan.resolve import generic
from pmuscan.resolve.index import Definition, EventIndex
from pmuscan.sysfs.pmu import Pmu, SysfsEvent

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

    @property
    def parameters(self) -> tuple[str, ...]:
        return parameters(self.terms)

    def spec(self, pmu: str) -> str:
        """How perf's listing writes it for one of its PMUs."""
        if not self.qualified:
            return self.name
        return f"{pmu}/{self.name}{''.join(f',{name}=?' for name in self.parameters)}/"


def list_events(index: EventIndex, pmus: Sequence[Pmu], deprecated: bool) -> list[EventInfo]:
    """Sorted by topic and name, with sysfs events first as in perf."""
    found: dict[object, EventInfo] = {}
    for group in index.sibling_groups(pmus):
        pmu, names = group[0], tuple(pmu.name for pmu in group)
        stem = pmu.stem
        for entry, sysfs, scope in index.definitions(pmu):
            if entry and entry.deprecated and not sysfs and not deprecated:
                continue
            info = _info(entry, sysfs, scope, names, pmu)
            # Siblings that differ in something else still share this event.
            key = info.name, info.terms, entry.file if entry else stem, scope, sysfs, info.table_unit, info.qualified
            if (earlier := found.setdefault(key, info)) is not info:
                found[key] = info._replace(pmus=earlier.pmus + names)
    traces = [EventInfo("", (pmu.name,), qualified=True) for pmu in pmus if pmu.is_trace]
    return sorted([*found.values(), *traces], key=_order)


def _info(
    entry: Entry | None, sysfs: SysfsEvent | None, scope: Scope | None, names: tuple[str, ...], pmu: Pmu
) -> EventInfo:
    name, terms, topic, scale_unit, deprecated, per_pkg, qualified, brief, long, file = entry or _NO_ENTRY
    scale, unit, snapshot, table_unit = 1.0, "", False, ""
    if sysfs or scale_unit:
        definition = Definition(entry, sysfs)
        (scale, unit), terms = definition.scale_and_unit, definition.terms
        per_pkg, snapshot = definition.per_pkg, definition.snapshot
    is_core = pmu.kind == "core"
    # perf lists an entry under its table's Unit, unless it only overrides a sysfs event and has no Compat.
    if scope and not is_core and (scope.compat or not sysfs):
        table_unit = listed_unit(scope.unit, pmu.name)
    elif sysfs:
        name, deprecated = sysfs.name, False
    source = "sysfs" if entry is None else "generic" if file == generic.SOURCE else "table"
    qualified = qualified and not is_core
    return EventInfo(
        name,
        names,
        terms,
        topic,
        brief,
        long,
        scale,
        unit,
        per_pkg,
        snapshot,
        deprecated,
        source,
        qualified,
        table_unit,
    )


def _order(info: EventInfo) -> str:
    """As text, which sorts faster than a tuple."""
    return f"{info.topic}\0{info.pmus[0] if info.qualified and not info.topic else ''}\0{info.name.lower()}"
