"""The events of a machine, each once with the PMUs that have it, and the shortest spec for each."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from pmuscan.abi.pmunames import is_glob
from pmuscan.abi.terms import parameters, parse_number
from pmuscan.catalog.entry import Entry, listed_unit
from pmuscan.resolve import generic
from pmuscan.resolve.index import EventIndex, field_of
from pmuscan.resolve.support import IN_EVERY_KERNEL, UNSUPPORTED, Support
from pmuscan.resolve.verdicts import Definition
from pmuscan.sysfs.pmu import Pmu

if TYPE_CHECKING:
    from pmuscan.sysfs.tracefs import Tracefs


TRACEPOINT = "tracepoint"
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
    for group in index.sibling_groups(pmu for pmu in pmus if pmu.has_type):
        pmu, names = group[0], tuple(pmu.name for pmu in group)
        stem, usual = pmu.stem, evidence.of_any_table_event(pmu)
        for definition in _listed(pmu, index.definitions(pmu), deprecated):
            entry, sysfs, scope, cpus = definition
            is_usual = entry and scope and not sysfs and not entry.terms.startswith("legacy-")
            support = usual if usual and is_usual else evidence.of_definition(pmu, definition)
            if not scope and not sysfs and support.status == UNSUPPORTED and not unsupported:  # a generic event
                continue
            info = _info(definition, names, pmu, support)
            # Siblings that differ in something else still share this event.
            home = entry.file if entry else stem
            key = info.name, info.terms, home, scope, sysfs, info.table_unit, info.qualified, support, cpus
            if (earlier := found.setdefault(key, info)) is not info:
                found[key] = info._replace(pmus=earlier.pmus + names)
    traces = [
        EventInfo("", (pmu.name,), qualified=True, support=evidence.of_trace())
        for pmu in pmus
        if pmu.is_trace and pmu.type is not None
    ]
    return sorted([*found.values(), *traces], key=_order)


def list_tracepoints(tracefs: "Tracefs", patterns: Sequence[str]) -> Iterator[EventInfo]:
    """Those that the patterns with a ':' could match, or all."""
    found: dict[str, int] = {}
    for pattern in [pattern for pattern in patterns if ":" in pattern] or ["*:*"]:
        system, _, event = pattern.partition(":")
        found |= tracefs.find(system, event) if is_glob(pattern) else tracefs.find(f"*{system}", f"{event}*")
    for name, number in sorted(found.items()):
        yield EventInfo(name, (TRACEPOINT,), f"config={number:#x}", source="tracefs")


def _listed(pmu: Pmu, definitions: list[Definition], deprecated: bool) -> list[Definition]:
    """Less those that `encode` would refuse."""
    if not deprecated:
        definitions = [each for each in definitions if each.sysfs or not (each.entry and each.entry.deprecated)]
    if unfit := _unfit_terms(pmu, [each.entry.terms if each.entry else each.terms for each in definitions]):
        return [each for each in definitions if unfit.isdisjoint(each.terms.split(","))]
    return definitions


def _unfit_terms(pmu: Pmu, term_lists: Iterable[str]) -> set[str]:
    """Among some events' own terms, such as umask=0x20, those that the PMU has no field for, or none so wide."""
    unfit = set()
    largest: dict[str, int] = {}
    for term in set(",".join(term_lists).split(",")):
        name, _, value = term.partition("=")
        if name in ("", "period") or (name.startswith("legacy-") and pmu.kind == "core"):
            continue
        if name not in largest:
            field = field_of(pmu, name)
            largest[name] = field.maximum if field else -1
        is_too_wide = largest[name] < (0 if value == "?" else parse_number(value or "1"))
        if is_too_wide or (not value and largest[name] > 1):  # only a flag may come without a value
            unfit.add(term)
    return unfit


def _info(definition: Definition, names: tuple[str, ...], pmu: Pmu, support: Support) -> EventInfo:
    entry, sysfs, scope, cpus = definition
    name, terms, topic, scale_unit, deprecated, per_pkg, qualified, brief, long, _, _ = entry or _NO_ENTRY
    scale, unit, snapshot, table_unit = 1.0, "", False, ""
    if sysfs or scale_unit:
        (scale, unit), terms = definition.scale_and_unit, definition.terms
        per_pkg, snapshot = definition.per_pkg, definition.snapshot
    is_core = pmu.kind == "core"
    # perf lists an entry under its table's Unit, unless it only overrides a sysfs event and has no Compat.
    if scope and not is_core and (scope.compat or not sysfs):
        table_unit = listed_unit(scope.unit, pmu.name)
    elif sysfs:
        name, deprecated = sysfs.name, False
    source = "table" if scope else "generic" if entry else "sysfs"
    return EventInfo(
        name, names, terms, topic, brief, long, scale, unit, per_pkg, snapshot, deprecated, source,
        qualified and not is_core, table_unit, support, cpus,
    )  # fmt: skip


def _order(info: EventInfo) -> str:
    """As text, which sorts faster than a tuple."""
    return f"{info.topic}\0{info.pmus[0] if info.qualified and not info.topic else ''}\0{info.name.lower()}"


def named_events(infos: Iterable[EventInfo], pmus: Mapping[str, Pmu]) -> list[tuple[str, str, list[EventInfo]]]:
    """Each name once for the core PMUs, and once for each other kind of PMU that has it.

    With it come its shortest spec, and the name that its PMUs share, which is empty for core and software events.
    """
    named: dict[str, dict[str, list[EventInfo]]] = {}
    for info in infos:
        name, first = info.name.lower(), pmus[info.pmus[0]]
        is_own = first.kind == "core" or (first.name == "software" and name in generic.SOFTWARE_EVENTS)
        named.setdefault(name, {}).setdefault("" if is_own else first.stem.rstrip("_"), []).append(info)
    return [
        (_spec(same[0], family, shared=len(families) > 1), family, same)
        for families in named.values()
        for family, same in families.items()
    ]


def _spec(info: EventInfo, family: str, *, shared: bool) -> str:
    """Alone, a name would bring other PMUs' events of that name too, and a generic name only the core's."""
    is_generic = info.name.lower() in generic.CORE_EVENTS or info.name.lower() in generic.SOFTWARE_EVENTS
    if family and (shared or is_generic or not info.name or info.parameters):
        return info._replace(qualified=True).spec(family)
    return info.name
