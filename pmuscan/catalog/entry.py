"""What every dialect is read into."""

import functools
import itertools
from collections.abc import Callable, Iterator, KeysView, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from pmuscan.catalog.units import is_any_core, unit_stem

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
