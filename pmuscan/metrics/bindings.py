"""Which metrics a machine has, which events each needs or lacks, and those that some patterns ask for."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from pmuscan.abi.pmunames import is_glob, natural_key
from pmuscan.catalog.builtin import LABEL
from pmuscan.catalog.entry import ANY_CORE, MetricEntry, is_any_core, listed_unit, split_scale_unit, unit_stem
from pmuscan.catalog.locations import std_tables
from pmuscan.catalog.tableset import midr_matches
from pmuscan.errors import SpecError
from pmuscan.metrics.formulas import Formulas, Key, is_standard
from pmuscan.metrics.literals import SYSTEM_WIDE
from pmuscan.resolve.selectors import Search
from pmuscan.resolve.support import SUPPORTED, UNSUPPORTED, UNVERIFIED, Support, worst
from pmuscan.resolve.verdicts import Layer, Origin
from pmuscan.spec.encoder import Encoder
from pmuscan.spec.event import support_of

HOW_TO_ADD = "`pmuscan catalog fetch` or `pmuscan catalog add SOURCE` adds the vendor's metrics"
# Events that count both threads of a core, and Intel's estimate of each from one thread's counts.
_PER_THREAD = {
    "cpu_clk_unhalted.thread_any": (
        "cpu_clk_unhalted.thread * (1 + cpu_clk_unhalted.one_thread_active / cpu_clk_unhalted.ref_xclk)"
    ),
    "int_misc.recovery_cycles_any": "2 * int_misc.recovery_cycles",
}
_BOTH_THREADS = re.compile(rf"(?<![\w.@])({'|'.join(map(re.escape, _PER_THREAD))})(?![\w.:@\\])", re.I | re.A)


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
    reason: str = ""  # why it is unavailable, or will have no value though its events can be counted
    support: Support = Support(SUPPORTED, "it needs no events")  # of its least certain event, or of its `reason`
    threshold: str = ""
    constraint: str = ""
    latencies: tuple[str, ...] = ()  # each NAME:R, for which the table's mean stands
    formula: str = ""  # `expr` for people: only the branches that apply here, with events as specs
    over_if: str = ""  # `threshold` likewise, with each limit in its metric's unit
    uses: tuple[str, ...] = ()  # the other metrics that those two name


class Metrics:
    def __init__(self, encoder: Encoder) -> None:
        self.hardware = encoder.hardware
        self.encoder = encoder
        self._judge = encoder.index.judge

    def named(self, name: str) -> list[Metric]:
        return [self.metric(key) for key in sorted(self.entries) if key[0] == name.lower()]

    def names(self) -> list[str]:
        return [entry.name for entry in self.entries.values()]

    def with_hint(self, error: SpecError) -> SpecError:
        """The same error, unless the name that it points at is a metric's."""
        word = re.match(r"[\w.\-]+", error.spec[error.column - 1 :])
        if error.kind not in ("unknown-event", "no-core-pmu") or not word:
            return error
        names = {name.lower(): name for name in self.names()}
        name = names.get(word[0].lower()) or names.get(f"std.{word[0].lower()}")
        if name is None:
            return error
        cause = f"{name} is a metric, not an event; `pmuscan stat -M {name}` counts it, and `explain` shows its events"
        return SpecError(error.spec, error.column, cause, (), error.kind)

    def has_vendor_metrics(self) -> bool:
        """Whether a catalog has given any, beside the std ones."""
        return not all(map(is_standard, self.entries))

    def metric(self, key: Key) -> Metric:
        entry, needs = self.entries[key], self.formulas.needs(key, SYSTEM_WIDE)
        scale, unit = split_scale_unit(entry.scale_unit)
        formula, in_formula = self.formulas.for_people(key, self.formulas.entries[key].expr)
        over_if, in_threshold = self.formulas.for_people(key, entry.threshold, in_units=True)
        metric = Metric(
            entry.name, key[1], groups_of(entry), entry.expr, needs.available, needs.events, needs.missing,
            entry.description, scale, unit, needs.error, needs.problem, threshold=entry.threshold,
            constraint=entry.constraint, latencies=needs.latencies, formula=formula, over_if=over_if,
            uses=tuple(dict.fromkeys(in_formula + in_threshold)),
        )  # fmt: skip
        if not (needs.available and needs.is_computable) or None in map(self.formulas.mean_latency, needs.latencies):
            return metric._replace(support=Support(UNSUPPORTED, needs.problem))
        supports = {spec: support_of(self.formulas.events_of(spec)) for spec in needs.events}
        named = [Support(status, f"{spec}: {reason}") for spec, (status, reason) in supports.items()]
        if needs.problem:  # a literal that these files do not tell, though the machine itself may
            named.insert(0, Support(UNVERIFIED, needs.problem))
        return metric._replace(support=worst(named)) if named else metric

    @cached_property
    def formulas(self) -> Formulas:
        entries = {key: _with_estimates(entry) for key, entry in self.entries.items()}
        return Formulas(Encoder(self.encoder.builder, suggest=False), entries)

    @cached_property
    def _common_layers(self) -> list[Layer]:
        tables = ((catalog, table) for catalog in self._judge.catalogs for table in catalog.common_tables())
        return [Layer(catalog, table, "it is for every CPU", False) for catalog, table in tables]

    @cached_property
    def entries(self) -> dict[Key, MetricEntry]:
        entries: dict[Key, MetricEntry] = {}
        cpuids = dict.fromkeys([self.hardware.cpuid, *map(self.hardware.cpuid_of, self.hardware.pmus.values())])
        for cpuid in cpuids:
            for layer in self.layers(cpuid):
                for scope, named in layer.table.contents.metrics.items():
                    for owner in dict.fromkeys(self._owners(Origin(layer, scope), cpuid)):
                        entries |= {(name, owner): entry for name, entry in named.items()}
        return entries

    @cached_property
    def groups(self) -> dict[Key, list[str]]:
        """Those of each metric, in lower case."""
        return {key: list(map(str.lower, groups_of(entry))) for key, entry in self.entries.items()}

    def layers(self, cpuid: str | None) -> list[Layer]:
        """Lowest precedence first."""
        standard = [
            Layer(catalog, table, "it holds the std metrics", False)
            for catalog in self._judge.catalogs[:1]
            if catalog.label == LABEL
            for table in std_tables(self.hardware.arch_family, cpuid)
        ]
        has_identifiers = any(pmu.identifier for pmu in self.hardware.pmus.values())
        return [*standard, *self._common_layers, *self._judge.layers(cpuid, has_identifiers)]

    def _owners(self, origin: Origin, cpuid: str | None) -> Iterator[str]:
        """The `pmu` of each row that a scope's metrics get."""
        hardware, scope = self.hardware, origin.scope
        pmus = [pmu for pmu in hardware.pmus.values() if self._judge.applies(origin, pmu)]
        for pmu in pmus:
            if hardware.cpuid_of(pmu) == cpuid:
                yield pmu.name if pmu.kind == "core" else listed_unit(scope.unit, pmu.name)
        # This CPU's metrics are listed even where their PMU is absent, so that their missing events can be told.
        is_this_cpu = not origin.layer.compat_only and (not scope.midr or midr_matches(scope.midr, cpuid or ""))
        if not pmus and not scope.compat and is_this_cpu:
            yield ANY_CORE if is_any_core(scope.unit) else unit_stem(scope.unit)


def _with_estimates(entry: MetricEntry) -> MetricEntry:
    """Any table's formula, so that it works where the kernel refuses `any`."""
    expr = _BOTH_THREADS.sub(lambda e: f"({e[0]} if #any_thread else {_PER_THREAD[e[0].lower()]})", entry.expr)
    return entry._replace(expr=expr)


def groups_of(entry: MetricEntry) -> tuple[str, ...]:
    return tuple(group.strip() for group in entry.groups.split(";") if group.strip())


def list_metrics(index: Metrics, patterns: Sequence[str], *, unavailable: bool = False) -> list[Metric]:
    metrics = map(index.metric, sorted(_matching(index, patterns)))
    return [metric for metric in metrics if unavailable or metric.available]


def _matching(index: Metrics, patterns: Sequence[str]) -> set[Key]:
    """Several names, groups and globs each add their metrics, while other words narrow the choice."""
    names = {key: [key[0], *groups] for key, groups in index.groups.items()}

    def found(words: Sequence[str]) -> set[Key]:
        search = Search(words)
        return {key for key, entry in index.entries.items() if search.matches(names[key], entry.description)}

    words = [word for pattern in patterns for word in pattern.lower().replace(",", " ").split()]
    exact = {name for own in names.values() for name in own}.intersection(words)
    globs = [word for word in words if is_glob(word)]
    if exact and len(exact) + len(globs) > 1:
        chosen = {key for key in names if exact.intersection(names[key])} | (found(globs) if globs else set())
        return chosen & found([word for word in words if word not in exact and word not in globs])
    if together := found(words):
        return together
    each = [found([word]) for word in words]
    return set().union(*each) if all(each) else set()


def metric_groups(metrics: Iterable[Metric]) -> dict[str, list[str]]:
    """The names in each group. As in -M, a group's letter case does not matter."""
    spellings: dict[str, str] = {}
    groups: dict[str, dict[str, None]] = {}
    for metric in metrics:
        for group in metric.groups:
            groups.setdefault(spellings.setdefault(group.lower(), group), {})[metric.name] = None
    return {name: list(groups[name]) for name in sorted(groups, key=lambda name: natural_key(name.lower()))}
