"""Which metrics a machine has, which events each needs, and which of those are missing."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, cached_property, partial
from typing import NamedTuple

from pmuscan import limits
from pmuscan.catalog.entry import MetricEntry, split_scale_unit
from pmuscan.catalog.mapfile import cpuid_matches, midr_matches
from pmuscan.catalog.patterns import PatternError
from pmuscan.catalog.units import ANY_CORE, is_any_core, listed_unit, unit_stem
from pmuscan.errors import SpecError
from pmuscan.metrics.evaluation import Value, evaluate
from pmuscan.metrics.expressions import ExpressionError, Node, parse_expression
from pmuscan.metrics.literals import literal_value, runtime_parameter_count
from pmuscan.resolve import generic
from pmuscan.resolve.verdicts import Layer, Origin
from pmuscan.spec.encoder import Encoder


class Metric(NamedTuple):
    """Use the fields by name; their order may change."""

    name: str
    pmu: str
    groups: tuple[str, ...]
    expr: str
    available: bool
    events: tuple[str, ...]  # ready for encode()
    missing: tuple[str, ...]
    description: str = ""
    scale: float = 1.0
    unit: str = ""
    error: str | None = None  # why the expression cannot be used


class Metrics:
    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._index = encoder.index
        self._hardware = encoder.hardware
        self._values: dict[tuple[str, str], Value] = {}
        self._pending: list[tuple[str, str]] = []
        self._literal = cache(partial(literal_value, self._hardware))
        self.why_missing = cache(self._why_missing)

    def all(self) -> list[Metric]:
        return [self._metric(key) for key in sorted(self._entries)]

    def named(self, name: str) -> list[Metric]:
        return [self._metric(key) for key in sorted(self._entries) if key[0] == name.lower()]

    def names(self) -> list[str]:
        return [entry.name for entry in self._entries.values()]

    def _layers(self, cpuid: str | None) -> list[Layer]:
        return [*self.common_layers, *self._index.judge.layers(cpuid, self._has_identifiers)]

    @cached_property
    def _has_identifiers(self) -> bool:
        return any(pmu.identifier for pmu in self._hardware.pmus.values())

    @cached_property
    def common_layers(self) -> list[Layer]:
        tables = ((catalog, table) for catalog in self._index.judge.catalogs for table in catalog.common_tables())
        return [Layer(catalog, table, "it is for every CPU", False) for catalog, table in tables]

    @cached_property
    def _entries(self) -> dict[tuple[str, str], MetricEntry]:
        """By lower-case name and PMU."""
        entries: dict[tuple[str, str], MetricEntry] = {}
        cpuids = dict.fromkeys([self._hardware.cpuid, *map(self._hardware.cpuid_of, self._hardware.pmus.values())])
        for cpuid in cpuids:
            for layer in self._layers(cpuid):
                for scope, named in layer.table.contents.metrics.items():
                    for owner in dict.fromkeys(self._owners(Origin(layer, scope), cpuid)):
                        entries |= {(name, owner): entry for name, entry in named.items()}
        return entries

    def _owners(self, origin: Origin, cpuid: str | None) -> Iterator[str]:
        """The `pmu` of each row that a scope's metrics get."""
        hardware, scope = self._hardware, origin.scope
        pmus = [pmu for pmu in hardware.pmus.values() if self._index.judge.applies(origin, pmu)]
        for pmu in pmus:
            if hardware.cpuid_of(pmu) == cpuid:
                yield pmu.name if pmu.kind == "core" else listed_unit(scope.unit, pmu.name)
        # This CPU's metrics are listed even where their PMU is absent, so that their missing events can be told.
        is_this_cpu = not origin.layer.compat_only and (not scope.midr or midr_matches(scope.midr, cpuid or ""))
        if not pmus and not scope.compat and is_this_cpu:
            yield ANY_CORE if is_any_core(scope.unit) else unit_stem(scope.unit)

    def _metric(self, key: tuple[str, str]) -> Metric:
        entry, error = self._entries[key], None
        try:
            events = self._value_of(key).events
        except ExpressionError as problem:
            events, error = (), str(problem)
        except RecursionError:
            events, error = (), f"nested deeper than the limit of {limits.NESTING}"
        if error:
            self._hardware.warn(f"{entry.file}: the MetricExpr of {entry.name} cannot be used: {error}")
        missing = tuple(spec for spec in events if self.why_missing(spec))
        groups = tuple(group.strip() for group in entry.groups.split(";") if group.strip())
        scale, unit = split_scale_unit(entry.scale_unit)
        available = not missing and not error
        return Metric(
            entry.name, key[1], groups, entry.expr, available, events, missing, entry.description, scale, unit, error
        )

    def _why_missing(self, spec: str) -> str | None:
        try:
            events = self._encoder.encode(spec)
        except SpecError as error:
            return error.cause
        return "all of its PMU's CPUs are offline" if all(event.cpus == () for event in events) else None

    def _value_of(self, key: tuple[str, str]) -> Value:
        if key not in self._values:
            if key in self._pending:
                raise ExpressionError("it depends on itself: " + " > ".join(name for name, _ in (*self._pending, key)))
            self._pending.append(key)
            try:
                self._values[key] = evaluate(parse_expression(self._entries[key].expr), partial(self._leaf, key))
            finally:
                self._pending.pop()
        return self._values[key]

    def _leaf(self, key: tuple[str, str], node: Node) -> Value:
        if node.kind == "literal":
            return Value(self._literal(node.text, self._hardware.pmus.get(key[1])))
        if node.kind == "name":
            return self._name(node.text, key)
        if node.text == "has_event":
            return Value(not any(map(self.why_missing, self._specs(node.children[0].text, key))))
        if node.text == "strcmp_cpuid_str":
            return Value(self._is_cpu(node.children[0].text, key[1]))
        return Value(None, evaluate(node.children[0], partial(self._leaf, key)).events)  # source_count and aggr_nr

    def _name(self, name: str, key: tuple[str, str]) -> Value:
        for owner in (key[1], ANY_CORE, *(pmu.name for pmu in self._hardware.core_pmus[:1] if self._is_uncore(key[1]))):
            other = name.lower(), owner
            # A metric may have the name of the event that it scales.
            if other in self._entries and (other != key or self.why_missing(name)):
                return self._value_of(other)
        return Value(None, self._specs(name, key))

    def _is_uncore(self, owner: str) -> bool:
        pmu = self._hardware.pmus.get(owner)
        return pmu.kind != "core" if pmu else not owner.startswith("cpu_")

    def _specs(self, name: str, key: tuple[str, str]) -> tuple[str, ...]:
        if name.lower().removeprefix("tool/").rstrip("/") in generic.TOOL_EVENTS:
            return ()
        if "=?" in name:
            count = runtime_parameter_count(self._hardware, self._entries[key].per_core)
            return tuple(name.replace("=?", f"={value}") for value in range(count))
        return (self._on_own_pmu(name, key[1]),)

    def _on_own_pmu(self, spec: str, owner: str) -> str:
        """A core event in the metric of one core type is that type's."""
        if self._is_uncore(owner) or [pmu.name for pmu in self._hardware.core_pmus] == [owner]:
            return spec
        if "/" in spec:
            name, terms, modifiers = [*spec.split("/"), ""][:3]
        else:
            name, terms, modifiers = spec.partition(":")[0], "", spec.partition(":")[2]
        if not any(pmu.kind == "core" for pmu, _ in self._index.find(name.lower())):
            return spec
        return f"{owner}/{name}{',' if terms else ''}{terms}/{modifiers}"

    def _is_cpu(self, pattern: str, owner: str) -> bool | None:
        pmu = self._hardware.pmus.get(owner)
        cpuid = self._hardware.cpuid_of(pmu) if pmu else self._hardware.cpuid
        try:
            return cpuid_matches(pattern, cpuid, self._hardware.arch_family) if cpuid else None
        except PatternError as error:
            raise ExpressionError(f"strcmp_cpuid_str({pattern}): {error}") from None
