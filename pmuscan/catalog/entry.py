"""The entry that every dialect is read into, and its Unit, which says which PMUs it is for."""

import functools
import itertools
import re
from collections.abc import Callable, Iterator, KeysView, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from pmuscan.abi.pmunames import is_instance

if TYPE_CHECKING:
    from pmuscan.catalog.facts import Facts


class Scope(NamedTuple):
    """Which PMUs an entry is for."""

    unit: str = ""  # as the table spells it; empty for any core PMU
    compat: str = ""
    midr: str = ""  # for a file that names its own CPU

    def normal(self) -> "Scope":
        """Equal for two scopes that only spell their Unit differently."""
        return self._replace(unit="" if is_any_core(self.unit) else unit_stem(self.unit))


class Entry(NamedTuple):
    name: str  # lower case
    terms: str
    topic: str = ""
    scale_unit: str = ""
    deprecated: bool = False
    per_pkg: bool = False
    qualified: bool = False  # perf lists an uncore event that has no description as pmu/name/
    description: str = ""
    long_description: str = ""
    file: str = ""
    fact_text: str = ""  # left unparsed, as a listing has no use for it

    @property
    def facts(self) -> "Facts":
        from pmuscan.catalog.facts import parse_facts

        return parse_facts(self.fact_text)

    @property
    def flags(self) -> str:
        return "".join(itertools.compress("dpq", (self.deprecated, self.per_pkg, self.qualified)))


class MetricEntry(NamedTuple):
    name: str
    expr: str
    groups: str = ""
    description: str = ""
    scale_unit: str = ""
    per_core: bool = False  # what '?' counts in a POWER metric: cores, not chips
    file: str = ""
    threshold: str = ""  # an expression
    constraint: str = ""  # upper case
    unavailable: str = ""  # the reason to give where it cannot be counted; `expr` may then be empty
    sample_with: str = ""  # the events whose samples show where it is high, with spaces between


class CounterCount(NamedTuple):
    general: int
    fixed: int


class LazyEntries(Mapping[str, Entry]):
    """Entries left unparsed until they are asked for; most runs want a few of thousands."""

    def __init__(self, rows: dict[str, Any], parse: Callable[[str, Any], Entry]) -> None:
        self._rows = rows
        self._parse = parse

    def __getitem__(self, name: str) -> Entry:
        return self._parse(name, self._rows[name])

    def __contains__(self, name: object) -> bool:
        return name in self._rows

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def keys(self) -> KeysView[str]:
        return self._rows.keys()


class Contents:
    """The entries of some files. Of two events with one name and scope, the later wins."""

    def __init__(self) -> None:
        self.events: dict[Scope, Mapping[str, Entry]] = {}
        self.metrics: dict[Scope, dict[str, MetricEntry]] = {}
        self.counters: dict[str, CounterCount] = {}  # by Unit
        self.warnings: list[tuple[str, str]] = []  # file and cause
        self.passed_over: list[str] = []  # the files that are no tables
        self._spellings: dict[Scope, dict[Scope, dict[str, Entry]]] = {}  # the events again, by normal scope

    def add_event(self, scope: Scope, entry: Entry) -> None:
        alike = self._spellings.setdefault(scope.normal(), {})
        self.events[scope] = own = alike.setdefault(scope, {})
        for named in alike.values():
            earlier = named.get(entry.name) if named is own else named.pop(entry.name, None)
            if earlier and earlier.terms != entry.terms:
                cause = f"{entry.name} is defined twice: {entry.terms} replaces {earlier.terms} of {earlier.file}"
                self.warnings.append((entry.file, cause))
        own[entry.name] = entry

    def add_metric(self, scope: Scope, metric: MetricEntry) -> None:
        """As in perf, the first stays."""
        first = self.metrics.setdefault(scope, {}).setdefault(metric.name.lower(), metric)
        # Every machine with an identifier loads every SoC's table, so a repeat there is left to `lint`.
        if first.expr != metric.expr and not scope.compat:
            self.warnings.append((metric.file, f"{metric.name} is defined twice; the first, in {first.file}, counts"))


@functools.lru_cache(maxsize=256)
def split_scale_unit(text: str) -> tuple[float, str]:
    """'6.1e-5MiB' is the scale 6.1e-5 and the unit MiB."""
    text = text.strip()
    # The longest start that is a number: in '1events' the e belongs to the unit.
    for end in range(min(len(text) - len(text.lstrip("0123456789.eE+-")), 64), 0, -1):
        if text[end - 1] not in "eE+-":
            try:
                return float(text[:end]), text[end:].strip()
            except ValueError:
                continue
    return 1.0, text


ANY_CORE = "default_core"

# Vendors' names for the units whose drivers call them something else.
_DRIVER_NAMES = {
    "cbo": "uncore_cbox", "sbo": "uncore_sbox", "qpi ll": "uncore_qpi", "upi ll": "uncore_upi",
    "imph-u": "uncore_arb", "l3pmc": "amd_l3", "dfpmc": "amd_df", "umcpmc": "amd_umc",
    "cpu-m-cf": "cpum_cf", "cpu-m-sf": "cpum_sf", "pai-crypto": "pai_crypto", "pai-ext": "pai_ext",
}  # fmt: skip


class UnitVerdict(NamedTuple):
    matched: bool
    reason: str


@functools.lru_cache(maxsize=1024)
def unit_stem(unit: str) -> str:
    """The name of the unit's PMUs, without `uncore_` and instance numbers."""
    lower = unit.lower()
    return _DRIVER_NAMES.get(lower, lower).removeprefix("uncore_")


def is_any_core(unit: str) -> bool:
    return not unit or unit.lower() == ANY_CORE


@functools.lru_cache(maxsize=1024)
def listed_unit(unit: str, pmu_name: str) -> str:
    """The Unit of a listing row, for an entry that matched this PMU."""
    return "uncore_" + unit_stem(unit) if pmu_name.startswith("uncore_") else unit_stem(unit)


def short_names(name: str, alias: str | None) -> list[str]:
    """What a PMU answers to, for comparing with unit_stem()."""
    return [known.lower().removeprefix("uncore_") for known in (name, alias) if known]


def judge_unit(unit: str, name: str, alias: str | None, *, core: bool) -> UnitVerdict:
    if is_any_core(unit):
        return UnitVerdict(core, "no Unit means any core PMU" if core else "no Unit means a core PMU, and this is none")
    stem = unit_stem(unit)
    for known, role in ((name, "name"), (alias, "alias")):
        short = known.lower().removeprefix("uncore_") if known else "/"
        if short == stem:
            return UnitVerdict(True, f"Unit {unit} is the PMU's {role}")
        if is_instance(short, stem, core=core) or ("," in stem and _comma_pattern(stem).fullmatch(short)):
            return UnitVerdict(True, f"Unit {unit} is the PMU's {role} without its instance number")
    return UnitVerdict(False, f"Unit {unit} names other PMUs")


@functools.lru_cache(maxsize=64)
def _comma_pattern(stem: str) -> re.Pattern[str]:
    """hisi_sccl,ddrc stands for hisi_sccl1_ddrc0."""
    parts = [re.escape(part.strip()) for part in stem.split(",") if part.strip()]
    return re.compile(r"\d*_".join(parts) + r"\d*")
