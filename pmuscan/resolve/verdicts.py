"""Which tables and definitions are for which PMU, and why. `list`, `explain` and `lint` all ask here."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from pmuscan.catalog.entry import Entry, Scope, UnitVerdict, judge_unit, split_scale_unit
from pmuscan.catalog.table import Table
from pmuscan.catalog.tableset import Catalog, ChosenTable, MappedCatalog, midr_matches
from pmuscan.sysfs.hardware import Hardware
from pmuscan.sysfs.pmu import Pmu, SysfsEvent

if TYPE_CHECKING:
    from pmuscan.catalog.compat import CompatSyntax, TokenVerdict


class Definition(NamedTuple):
    """What a name means on a PMU: a table entry, a sysfs event, or the first over the second."""

    entry: Entry | None
    sysfs: SysfsEvent | None
    scope: Scope | None = None  # of a table entry, in a listing
    cpus: tuple[int, ...] | None = None  # where only some of the PMU's core types have it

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


class Layer(NamedTuple):
    """A table that may speak of a PMU."""

    catalog: Catalog
    table: Table
    reason: str
    compat_only: bool  # it is not for this CPU, so only entries with a Compat count


class Verdict(NamedTuple):
    matched: bool
    unit: UnitVerdict
    tokens: tuple["TokenVerdict", ...] = ()
    obstacle: str = ""  # what else keeps the entry from this PMU


class Origin(NamedTuple):
    layer: Layer
    scope: Scope


class Judge:
    def __init__(self, hardware: Hardware, catalogs: Sequence[Catalog], compat_syntax: "CompatSyntax") -> None:
        self.hardware = hardware
        self.catalogs = catalogs
        self.compat_syntax: CompatSyntax = compat_syntax
        self.warn = hardware.warn
        self._cpuids: dict[Pmu, list[str | None]] = {}
        self._choices: dict[str | None, list[tuple[Catalog, ChosenTable]]] = {}
        self._layers: dict[tuple[str | None, bool], list[Layer]] = {}

    def cpuids_of(self, pmu: Pmu) -> list[str | None]:
        """The ids that choose a PMU's tables: one, unless an Arm core PMU spans several core types."""
        if pmu not in self._cpuids:
            types = self.hardware.core_types(pmu) if pmu.kind == "core" else ()
            self._cpuids[pmu] = [*types] or [self.hardware.cpuid_of(pmu)]
        return self._cpuids[pmu]

    def choices(self, cpuid: str | None) -> list[tuple[Catalog, ChosenTable]]:
        """The tables for a CPU, lowest precedence first."""
        if cpuid not in self._choices:
            self._choices[cpuid] = [
                (catalog, choice)
                for catalog in self.catalogs
                for choice in catalog.for_cpu(self.hardware.arch_family, cpuid, self.warn)
            ]
        return self._choices[cpuid]

    def layers(self, cpuid: str | None, with_system: bool) -> list[Layer]:
        if (cpuid, with_system) not in self._layers:
            layers = []
            for catalog in self.catalogs:
                chosen = {choice.table: choice.reason for owner, choice in self.choices(cpuid) if owner is catalog}
                layers += [Layer(catalog, table, reason, False) for table, reason in chosen.items()]
                for table in catalog.system_tables(self.hardware.arch_family) if with_system else ():
                    if table not in chosen:
                        layers.append(Layer(catalog, table, "its entries are chosen by Compat", True))
            for layer in layers:
                for file, cause in layer.table.contents.warnings:
                    self.warn(f"{layer.table.files.where(file)}: {cause}")
            self._layers[cpuid, with_system] = layers
        return self._layers[cpuid, with_system]

    def verdict(self, origin: Origin, pmu: Pmu) -> Verdict:
        """Whether the entries of one scope in one table are for this PMU, and why."""
        layer, scope = origin
        unit = judge_unit(scope.unit, pmu.name, pmu.alias, core=pmu.kind == "core")
        if not unit.matched:
            return Verdict(False, unit)
        if scope.midr and not any(midr_matches(scope.midr, cpuid or "") for cpuid in self.cpuids_of(pmu)):
            return Verdict(False, unit, obstacle=f"the file is for the CPU {scope.midr}")
        if not scope.compat:
            obstacle = "the entry has no Compat, and its table is not this CPU's" if layer.compat_only else ""
            return Verdict(not obstacle, unit, obstacle=obstacle)
        if pmu.identifier is None:
            return Verdict(False, unit, obstacle=f"the entry has the Compat {scope.compat}, but the PMU no identifier")
        from pmuscan.catalog.compat import judge_compat

        tokens = judge_compat(scope.compat, pmu.identifier, self.compat_syntax)
        return Verdict(any(token.matched for token in tokens), unit, tokens)

    def applies(self, origin: Origin, pmu: Pmu) -> bool:
        """Whether verdict() matches, with a warning for a Compat that cannot be used."""
        verdict = self.verdict(origin, pmu)
        for token in verdict.tokens:
            if token.invalid:
                where = origin.layer.table.files.where(_first_file(origin))
                self.warn(f"{where}: the Compat '{token.token[:80]}' matches nothing; it {token.reason}")
        return verdict.matched

    def unknown_cpuids(self) -> list[str | None]:
        """The machine's CPU ids for which no catalog has a table, if any catalog chooses by CPU id."""
        hardware = self.hardware
        if not any(isinstance(catalog, MappedCatalog) for catalog in self.catalogs):
            return []
        cores = [pmu for pmu in hardware.core_pmus if pmu.cpus != ()]
        cpuids = [cpuid for pmu in cores for cpuid in self.cpuids_of(pmu)] or [hardware.cpuid]
        return [cpuid for cpuid in dict.fromkeys(cpuids) if not self._is_known(cpuid)]

    def _is_known(self, cpuid: str | None) -> bool:
        return any(
            not scope.compat and (not scope.midr or midr_matches(scope.midr, cpuid or ""))
            for _, choice in self.choices(cpuid)
            for scope in choice.table.contents.events
        )

    def warn_of_unfit_tables(self) -> None:
        unknown, cores = self.unknown_cpuids(), self.hardware.core_pmus
        rest = "so only sysfs, generic and Compat events are known"
        if any(unknown):
            self.warn(f"no event table is for the CPU {', '.join(filter(None, unknown))}, {rest}")
        elif unknown and cores:
            self.warn(f"the CPU id cannot be told from {self.hardware.root.label}, {rest}; --cpuid gives it")
        cpuids = [cpuid for pmu in cores for cpuid in self.cpuids_of(pmu)]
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
