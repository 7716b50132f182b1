"""Which events each PMU has. Everything that names an event asks here."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property

from pmuscan.abi.formats import WHOLE_WORDS, Format
from pmuscan.abi.pmunames import folded
from pmuscan.catalog.entry import Entry, is_any_core, unit_stem
from pmuscan.catalog.tableset import midr_matches
from pmuscan.resolve import generic
from pmuscan.resolve.support import Evidence, Probe
from pmuscan.resolve.verdicts import Definition, Judge, Layer, Origin
from pmuscan.sysfs.pmu import Pmu

_RENAMED = {"offcore_rsp": "offmodule_rsp"}  # Nova Lake's driver has the second name, and its table the first


def field_of(pmu: Pmu, name: str) -> Format | None:
    """A format field or a whole word, in any letter case."""
    lower = name.lower()
    if found := WHOLE_WORDS.get(lower) or pmu.format(name):
        return found
    spellings = {known.lower(): known for known in pmu.format_names}
    spelling = spellings.get(lower) or spellings.get(_RENAMED.get(lower, ""))
    return pmu.format(spelling) if spelling else None


def generic_entry(pmu: Pmu, name: str) -> Entry | None:
    """What the kernel's ABI means by a lower-case name on this PMU."""
    if pmu.kind == "core":
        return generic.core_event(name)
    return generic.SOFTWARE_EVENTS.get(name) if pmu.name == "software" else None


class EventIndex:
    def __init__(self, judge: Judge, probe: Probe | None = None) -> None:
        self.judge = judge
        self.hardware = judge.hardware
        self.evidence = Evidence(judge.hardware, probe)
        self._members_of: dict[int, dict[Pmu, None]] = {}
        self._sources_of: dict[tuple[int, ...], list[tuple[Pmu, Mapping[str, Entry]]]] = {}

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
            return [(pmu, Definition(entry, None)) for pmu, entry in entries.items()]
        return [(pmu, found) for pmu in pmus if (found := self._define(pmu, name, entries.get(pmu)))]

    def variants(self, pmu: Pmu, definition: Definition) -> list[Definition]:
        """On a PMU over several core types, a table's name has a definition for each set of CPUs that agree on it."""
        types = self._mixed.get(pmu)
        if not types or definition.sysfs or not definition.entry or definition.entry.file == generic.SOURCE:
            return [definition]
        from pmuscan.catalog.fields import selection_of

        name = definition.entry.name
        found: dict[object, Definition] = {}
        for cpuid, cpus in types.items():
            for position in self._holders.get(name, ()):
                (layer, scope), named = self._scopes[position]
                is_for_cpu = layer in self.judge.layers(cpuid, False) and (
                    not scope.midr or midr_matches(scope.midr, cpuid)
                )
                if is_for_cpu and pmu in self._members(position):
                    key = selection_of(named[name].terms)
                    variant = found.get(key, Definition(named[name], None, scope))
                    found[key] = variant._replace(cpus=tuple(sorted((*(variant.cpus or ()), *cpus))))
                    break
        everywhere = sum(map(len, types.values()))
        variants = [each._replace(cpus=None) if len(each.cpus or ()) == everywhere else each for each in found.values()]
        return variants or [definition]

    def absence(self, name: str) -> str:
        """Why no PMU has a lower-case name that a table for this machine defines; "" if none does."""
        cpuids = dict.fromkeys([self.hardware.cpuid, *(cpuid for types in self._mixed.values() for cpuid in types)])
        layers = dict.fromkeys(
            [*self._audiences, *(each for cpuid in cpuids for each in self.judge.layers(cpuid, True))]
        )
        tables = ((layer, layer.table.contents) for layer in layers)
        origins = [
            Origin(layer, scope)
            for layer, contents in tables
            for scope, named in (*contents.events.items(), *contents.metrics.items())
            if name in named
        ]
        for origin in origins:
            verdicts = {pmu: self.judge.verdict(origin, pmu) for pmu in self.hardware.pmus.values()}
            if failed := [(pmu, verdict) for pmu, verdict in verdicts.items() if verdict.unit.matched]:
                first, verdict = failed[0]
                if verdict.matched:  # a metric
                    return ""
                pmus = folded(pmu.name for pmu, other in failed if other == verdict)
                tokens = "; ".join(f"the {token.dialect} '{token.token}' {token.reason}" for token in verdict.tokens)
                if not tokens:
                    return f"a table has it, but not for {pmus}: {verdict.obstacle}"
                return f"the identifier {first.identifier} of {pmus} fails the Compat: {tokens}"
        units = ", ".join(dict.fromkeys(origin.scope.unit or "(a core PMU)" for origin in origins))
        pmus = ", ".join(dict.fromkeys(self._pmu_name(origin.scope.unit) for origin in origins))
        return units and f"a table has it for the Unit {units}, and this machine has no such PMU ({pmus})"

    def _pmu_name(self, unit: str) -> str:
        """As the driver would name a Unit's PMU."""
        stem = "cpu" if is_any_core(unit) else unit_stem(unit)
        is_intel_uncore = (self.hardware.cpuid or "").startswith("GenuineIntel") and not stem.startswith("cpu")
        return "uncore_" + stem if is_intel_uncore else stem

    def _table_entries(self, name: str) -> dict[Pmu, Entry]:
        """In the machine's order."""
        entries: dict[Pmu, Entry] = {}
        source = None
        for pmu, named in self._sources(self._holders.get(name, ())):
            if named is not source:  # siblings share one entry
                source, entry = named, named[name]
            entries[pmu] = entry
        return entries

    def _sources(self, positions: tuple[int, ...]) -> list[tuple[Pmu, Mapping[str, Entry]]]:
        """Each PMU of these scopes, with the entries of the first that is for it. Most names share a few scopes."""
        if positions not in self._sources_of:
            sources = {pmu: self._scopes[at][1] for at in reversed(positions) for pmu in self._members(at)}
            self._sources_of[positions] = [(pmu, sources[pmu]) for pmu in sorted(sources, key=self._position)]
        return self._sources_of[positions]

    def _define(self, pmu: Pmu, name: str, entry: Entry | None) -> Definition | None:
        sysfs = pmu.event(name) if name in pmu.event_names else None
        if entry is None and sysfs is None:
            entry = generic_entry(pmu, name)
        return Definition(entry, sysfs) if entry or sysfs else None

    def definitions(self, pmu: Pmu) -> list[Definition]:
        """Every event of a PMU. A single name is quicker through lookup()."""
        sysfs = {name.lower(): event for name, event in pmu.events.items()}
        found: dict[str, Definition] = {}
        for position in reversed(self._scopes_of[pmu]):
            (_, scope), named = self._scopes[position]
            found |= {name: Definition(named[name], sysfs.get(name), scope) for name in named if name not in found}
        found |= {name: Definition(None, event) for name, event in sysfs.items() if name not in found}
        generics = (
            generic.CORE_EVENTS if pmu.kind == "core" else generic.SOFTWARE_EVENTS if pmu.name == "software" else {}
        )
        own = list(found.values())
        if pmu in self._mixed:
            own = [variant for definition in own for variant in self.variants(pmu, definition)]
        return [*own, *(Definition(entry, None) for name, entry in generics.items() if name not in found)]

    def sibling_groups(self, pmus: Iterable[Pmu]) -> list[list[Pmu]]:
        """PMUs with the same definitions, so that work on those is done once."""
        groups: dict[object, list[Pmu]] = {}
        for pmu in pmus:
            groups.setdefault(self.sibling_key(pmu), []).append(pmu)
        return list(groups.values())

    def sibling_key(self, pmu: Pmu) -> object:
        """Core PMUs have no siblings, as their generic events differ; nor has the C-box with the fixed counter."""
        alone = pmu.name if pmu.kind == "core" or pmu.name in ("software", "uncore_cbox_0") else pmu.kind
        return tuple(self._scopes_of[pmu]), tuple(pmu.events.values()), tuple(pmu.format_names), alone

    def names(self) -> list[str]:
        """Every bare name, in lower case."""
        tabled = (name for name, positions in self._holders.items() if any(map(self._members, positions)))
        generics = [*generic.SOFTWARE_EVENTS, *(generic.CORE_EVENTS if self.hardware.core_pmus else ())]
        return list(dict.fromkeys([*tabled, *self.in_sysfs, *generics]))

    @cached_property
    def in_sysfs(self) -> dict[str, list[Pmu]]:
        """The PMUs whose drivers name an event, by that name."""
        holders: dict[str, list[Pmu]] = {}
        for pmu in self.hardware.pmus.values():
            for name in pmu.event_names:
                holders.setdefault(name, []).append(pmu)
        return holders

    @cached_property
    def _mixed(self) -> dict[Pmu, dict[str, tuple[int, ...]]]:
        cores = (pmu for pmu in self.hardware.core_pmus if len(self.judge.cpuids_of(pmu)) > 1)
        return {pmu: self.hardware.core_types(pmu) for pmu in cores}

    @cached_property
    def _position(self) -> Callable[[Pmu], int]:
        return {pmu: position for position, pmu in enumerate(self.hardware.pmus.values())}.__getitem__

    @cached_property
    def _audiences(self) -> dict[Layer, list[Pmu]]:
        """The PMUs that each table may speak of, lowest precedence first."""
        audiences: dict[Layer, dict[Pmu, None]] = {}
        groups: dict[tuple[str | None, bool], list[Pmu]] = {}
        for pmu in self.hardware.pmus.values():
            for cpuid in self.judge.cpuids_of(pmu):
                groups.setdefault((cpuid, pmu.identifier is not None), []).append(pmu)
        for (cpuid, has_identifier), pmus in groups.items():
            for layer in self.judge.layers(cpuid, has_identifier):
                audiences.setdefault(layer, {}).update(dict.fromkeys(pmus))
        self.judge.warn_of_unfit_tables()
        order = sorted(audiences, key=lambda layer: (self.judge.catalogs.index(layer.catalog), layer.compat_only))
        return {layer: list(audiences[layer]) for layer in order}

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
    def _scopes_of(self) -> dict[Pmu, list[int]]:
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
            members = self._members_of[position] = dict.fromkeys(pmu for pmu in pmus if self.judge.applies(origin, pmu))
        return members
