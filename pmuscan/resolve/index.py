"""Which events each PMU has. Everything that names an event asks here, so no two commands can disagree."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence

from pmuscan.catalog.catalogs import Catalog, Choice, MappedCatalog
from pmuscan.catalog.compat import CompatSyntax, TokenVerdict, judge_compat
from pmuscan.catalog.entry import Entry, Scope, split_scale_unit
from pmuscan.catalog.mapfile import midr_matches
from pmuscan.catalog.table import Table
from pmuscan.catalog.units import UnitVerdict, is_any_core, judge_unit, unit_stem
from pmuscan.cpuids import arch_family
from pmuscan.light import NamedTuple, cached_property
from pmuscan.resolve import generic
from pmuscan.sysfs.hardware import Hardware
from pmuscan.sysfs.pmu import Pmu, SysfsEvent


class Layer(NamedTuple):
    """A table that may speak of a PMU."""

    catalog: Catalog
    table: Table
    reason: str
    compat_only: bool  # it is not for this CPU, so only entries with a Compat count


class Verdict(NamedTuple):
    matched: bool
    unit: UnitVerdict
    tokens: tuple[TokenVerdict, ...] = ()
    obstacle: str = ""  # what else keeps the entry from this PMU


class Origin(NamedTuple):
    layer: Layer
    scope: Scope


class Definition(NamedTuple):
    """What a name means on a PMU: a table entry, a sysfs event, or the first over the second."""

    entry: Entry | None
    sysfs: SysfsEvent | None
    scope: Scope | None = None  # of a table entry, in a listing

    @property
    def name(self) -> str:
        return self.sysfs.name if self.sysfs else self.entry.name if self.entry else ""

    @property
    def terms(self) -> str:
        return self.entry.terms if self.entry else self.sysfs.terms if self.sysfs else ""

    @property
    def scale_and_unit(self) -> tuple[float, str]:
        if self.entry and self.entry.scale_unit:
            return split_scale_unit(self.entry.scale_unit)
        return (self.sysfs.scale, self.sysfs.unit) if self.sysfs else (1.0, "")

    @property
    def per_pkg(self) -> bool:
        return bool(self.entry and self.entry.per_pkg) or bool(self.sysfs and self.sysfs.per_pkg)

    @property
    def snapshot(self) -> bool:
        return bool(self.sysfs and self.sysfs.snapshot)


class EventIndex:
    def __init__(self, hardware: Hardware, catalogs: Sequence[Catalog], compat_syntax: CompatSyntax) -> None:
        self.hardware = hardware
        self.catalogs = catalogs
        self.compat_syntax: CompatSyntax = compat_syntax
        self.warn = hardware.reader.warn
        self.arch_family = arch_family(hardware.arch)
        self._choices: dict[str | None, list[tuple[Catalog, Choice]]] = {}
        self._layers: dict[tuple[str | None, bool], list[Layer]] = {}
        self._members_of: dict[int, dict[Pmu, None]] = {}

    def choices(self, cpuid: str | None) -> list[tuple[Catalog, Choice]]:
        """The tables for a CPU, lowest precedence first."""
        if cpuid not in self._choices:
            self._choices[cpuid] = [
                (catalog, choice)
                for catalog in self.catalogs
                for choice in catalog.for_cpu(self.arch_family, cpuid, self.warn)
            ]
        return self._choices[cpuid]

    def layers(self, cpuid: str | None, with_system: bool) -> list[Layer]:
        if (cpuid, with_system) not in self._layers:
            layers = []
            for catalog in self.catalogs:
                chosen = {choice.table: choice.reason for owner, choice in self.choices(cpuid) if owner is catalog}
                layers += [Layer(catalog, table, reason, False) for table, reason in chosen.items()]
                for table in catalog.system_tables(self.arch_family) if with_system else ():
                    if table not in chosen:
                        layers.append(Layer(catalog, table, "its entries are chosen by Compat", True))
            for layer in layers:
                for file, cause in layer.table.contents.warnings:
                    self.warn(f"{layer.table.files.where(file)}: {cause}")
            self._layers[cpuid, with_system] = layers
        return self._layers[cpuid, with_system]

    def judge(self, origin: Origin, pmu: Pmu) -> Verdict:
        """Whether the entries of one scope in one table are for this PMU, and why."""
        layer, scope = origin
        unit = judge_unit(scope.unit, pmu.name, pmu.alias, core=pmu.kind == "core")
        if not unit.matched:
            return Verdict(False, unit)
        if scope.midr and not midr_matches(scope.midr, self.hardware.cpuid_of(pmu) or ""):
            return Verdict(False, unit, obstacle=f"the file is for the CPU {scope.midr}")
        if not scope.compat:
            obstacle = "the entry has no Compat, and its table is not this CPU's" if layer.compat_only else ""
            return Verdict(not obstacle, unit, obstacle=obstacle)
        if pmu.identifier is None:
            return Verdict(False, unit, obstacle=f"the entry has the Compat {scope.compat}, but the PMU no identifier")
        tokens = judge_compat(scope.compat, pmu.identifier, self.compat_syntax)
        return Verdict(any(token.matched for token in tokens), unit, tokens)

    def applies(self, origin: Origin, pmu: Pmu) -> bool:
        """The verdict of judge(), with a warning for a Compat that cannot be used."""
        verdict = self.judge(origin, pmu)
        for token in verdict.tokens:
            if token.invalid:
                where = origin.layer.table.files.where(_first_file(origin))
                self.warn(f"{where}: the Compat '{token.token[:80]}' matches nothing; it {token.reason}")
        return verdict.matched

    def lookup(self, pmu: Pmu, name: str) -> Definition | None:
        """What a lower-case name means on one PMU."""
        return self._define(pmu, name, self._table_entries(name).get(pmu))

    def find(self, name: str) -> list[tuple[Pmu, Definition]]:
        """What a bare lower-case name means on each PMU that has it, in the machine's order."""
        entries = self._table_entries(name)
        pmus: Iterable[Pmu]
        if name in generic.CORE_EVENTS:  # unlike perf, which adds every uncore PMU with an event named `cycles`
            pmus = self.hardware.core_pmus
        elif name in generic.SOFTWARE_EVENTS:
            pmus = filter(None, [self.hardware.pmus.get("software")])
        elif name in self.in_sysfs or generic.core_event(name):
            pmus = sorted({*entries, *self.in_sysfs.get(name, ()), *self.hardware.core_pmus}, key=self._position)
        else:  # most names are only in tables
            ordered = sorted(entries, key=self._position) if len(entries) > 1 else entries
            return [(pmu, Definition(entries[pmu], None)) for pmu in ordered]
        return [(pmu, found) for pmu in pmus if (found := self._define(pmu, name, entries.get(pmu)))]

    def _table_entries(self, name: str) -> dict[Pmu, Entry]:
        entries: dict[Pmu, Entry] = {}
        for position in self._holders.get(name, ()):
            members = self._members(position)
            if not entries or not members.keys() <= entries.keys():  # else a later table has overridden it
                entries = dict.fromkeys(members, self._scopes[position][1][name]) | entries
        return entries

    def _define(self, pmu: Pmu, name: str, entry: Entry | None) -> Definition | None:
        sysfs = pmu.event(name) if name in pmu.event_names else None
        if entry is None and sysfs is None:
            if pmu.kind == "core":
                entry = generic.core_event(name)
            elif pmu.name == "software":
                entry = generic.SOFTWARE_EVENTS.get(name)
            if entry is None:
                return None
        return Definition(entry, sysfs)

    def definitions(self, pmu: Pmu) -> list[Definition]:
        """Every event of a PMU. A single name is quicker through lookup()."""
        sysfs = {name.lower(): event for name, event in pmu.events.items()}
        found: dict[str, Definition] = {}
        for position in reversed(self._positions[pmu]):
            (_, scope), named = self._scopes[position]
            found |= {name: Definition(named[name], sysfs.get(name), scope) for name in named if name not in found}
        found |= {name: Definition(None, event) for name, event in sysfs.items() if name not in found}
        generics = (
            generic.CORE_EVENTS if pmu.kind == "core" else generic.SOFTWARE_EVENTS if pmu.name == "software" else {}
        )
        return [*found.values(), *(Definition(entry, None) for name, entry in generics.items() if name not in found)]

    def sibling_groups(self, pmus: Iterable[Pmu]) -> list[list[Pmu]]:
        """PMUs with the same definitions, so that work on those is done once."""
        groups: dict[object, list[Pmu]] = {}
        for pmu in pmus:
            groups.setdefault(self.sibling_key(pmu), []).append(pmu)
        return list(groups.values())

    def sibling_key(self, pmu: Pmu) -> object:
        return tuple(self._positions[pmu]), tuple(pmu.events.values()), pmu.kind, pmu.name == "software"

    def names(self) -> list[str]:
        """Every bare name, in lower case."""
        tabled = (name for name, positions in self._holders.items() if any(map(self._members, positions)))
        generics = [*generic.SOFTWARE_EVENTS, *(generic.CORE_EVENTS if self.hardware.core_pmus else ())]
        return list(dict.fromkeys([*tabled, *self.in_sysfs, *generics]))

    def unknown_cpuids(self) -> list[str | None]:
        """The machine's CPU ids for which no catalog has a table, if any catalog chooses by CPU id."""
        hardware = self.hardware
        if not any(isinstance(catalog, MappedCatalog) for catalog in self.catalogs):
            return []
        cpuids = [hardware.cpuid_of(pmu) for pmu in hardware.core_pmus if pmu.cpus != ()] or [hardware.cpuid]
        return [cpuid for cpuid in dict.fromkeys(cpuids) if not self._is_known(cpuid)]

    @cached_property
    def in_sysfs(self) -> dict[str, list[Pmu]]:
        """The PMUs whose drivers name an event, by that name."""
        holders: dict[str, list[Pmu]] = {}
        for pmu in self.hardware.pmus.values():
            for name in pmu.event_names:
                holders.setdefault(name, []).append(pmu)
        return holders

    @cached_property
    def _position(self) -> Callable[[Pmu], int]:
        return {pmu: position for position, pmu in enumerate(self.hardware.pmus.values())}.__getitem__

    @cached_property
    def _audiences(self) -> dict[Layer, list[Pmu]]:
        """The PMUs that each table may speak of, lowest precedence first."""
        audiences: dict[Layer, list[Pmu]] = {}
        groups: dict[tuple[str | None, bool], list[Pmu]] = {}
        for pmu in self.hardware.pmus.values():
            groups.setdefault((self.hardware.cpuid_of(pmu), pmu.identifier is not None), []).append(pmu)
        for (cpuid, has_identifier), pmus in groups.items():
            for layer in self.layers(cpuid, has_identifier):
                audiences.setdefault(layer, []).extend(pmus)
        self._warn_of_unfit_tables()
        order = sorted(audiences, key=lambda layer: (self.catalogs.index(layer.catalog), layer.compat_only))
        return {layer: audiences[layer] for layer in order}

    @cached_property
    def _scopes(self) -> list[tuple[Origin, Mapping[str, Entry]]]:
        scopes = ((layer, layer.table.contents.events) for layer in self._audiences)
        return [(Origin(layer, scope), named) for layer, events in scopes for scope, named in events.items()]

    @cached_property
    def _holders(self) -> dict[str, tuple[int, ...]]:
        """The scopes that have each name, by their places in `_scopes`, the last first."""
        holders: dict[str, tuple[int, ...]] = {}
        for position, (_, named) in enumerate(self._scopes):
            again = {name: (position, *holders[name]) for name in holders.keys() & named.keys()}
            holders |= dict.fromkeys(named.keys(), (position,))
            holders |= again
        return holders

    @cached_property
    def _positions(self) -> dict[Pmu, list[int]]:
        """Each PMU's scopes, by their places in `_scopes`."""
        positions: dict[Pmu, list[int]] = {pmu: [] for pmu in self.hardware.pmus.values()}
        for position in range(len(self._scopes)):
            for pmu in self._members(position):
                positions[pmu].append(position)
        return positions

    @cached_property
    def _spellings(self) -> dict[Pmu, str]:
        return {pmu: f"{pmu.name} {pmu.alias}".lower() for pmu in self.hardware.pmus.values()}

    def _members(self, position: int) -> dict[Pmu, None]:
        """The PMUs that a scope's entries are for. Each scope is judged when a name in it is first wanted."""
        members = self._members_of.get(position)
        if members is None:
            origin = self._scopes[position][0]
            pmus, unit = self._audiences[origin.layer], origin.scope.unit
            if is_any_core(unit):
                pmus = [pmu for pmu in pmus if pmu.kind == "core"]
            else:  # a cheap test that every match passes, to spare most verdicts
                start, spellings = unit_stem(unit).partition(",")[0], self._spellings
                pmus = [pmu for pmu in pmus if start in spellings[pmu]]
            members = self._members_of[position] = dict.fromkeys(pmu for pmu in pmus if self.applies(origin, pmu))
        return members

    def _is_known(self, cpuid: str | None) -> bool:
        return any(
            not scope.compat and (not scope.midr or midr_matches(scope.midr, cpuid or ""))
            for _, choice in self.choices(cpuid)
            for scope in choice.table.contents.events
        )

    def _warn_of_unfit_tables(self) -> None:
        unknown, cores = self.unknown_cpuids(), self.hardware.core_pmus
        rest = "so only sysfs, generic and Compat events are known"
        if any(unknown):
            self.warn(f"no event table is for the CPU {', '.join(filter(None, unknown))}, {rest}")
        elif unknown and cores:
            self.warn(f"the CPU id cannot be told from {self.hardware.root.label}, {rest}; --cpuid gives it")
        cpuids = [self.hardware.cpuid_of(pmu) for pmu in cores]
        uses = [found for cpuid in cpuids for found in self.choices(cpuid) if not found[1].cpus]
        for catalog, choice in uses:
            scopes = choice.table.contents.events
            if scopes and all(s.midr and not any(midr_matches(s.midr, c or "") for c in cpuids) for s in scopes):
                self.warn(f"{catalog.label} is not used: it is for the CPU {next(iter(scopes)).midr}")
            if Scope() in scopes and sum(other.table is choice.table for _, other in uses) > 1:
                self.warn(f"{catalog.label}: its entries with no Unit apply to every core type, whose codes may differ")


def _first_file(origin: Origin) -> str:
    contents = origin.layer.table.contents
    files = [entry.file for entry in contents.events.get(origin.scope, {}).values()]
    return (files or [metric.file for metric in contents.metrics[origin.scope].values()])[0]
