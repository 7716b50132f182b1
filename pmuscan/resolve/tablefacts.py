"""What the tables say of one PMU's counters."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from pmuscan.catalog.entry import CounterCount, Entry
from pmuscan.catalog.facts import Facts, parse_facts
from pmuscan.catalog.fields import selection_of
from pmuscan.catalog.units import judge_unit
from pmuscan.resolve.index import EventIndex
from pmuscan.resolve.verdicts import Layer, Origin
from pmuscan.sysfs.pmu import Pmu


def facts_of(index: EventIndex, pmu: Pmu, name: str) -> Facts:
    """Of a lower-case name. What its entry does not say comes from the entries that it overrides with the same code."""
    entries = [named[name] for named in _named_for(index, pmu, name)]
    same = (entry for entry in entries if selection_of(entry.terms) == selection_of(entries[-1].terms))
    words = {word.partition("=")[0]: word for entry in same for word in entry.fact_text.split()}
    facts = parse_facts(" ".join(words.values()))
    own = entries[-1].facts if entries else facts
    return facts._replace(counters=own.counters, fixed=own.fixed) if own.counters or own.fixed is not None else facts


def entries_with_facts(index: EventIndex, pmu: Pmu) -> list[Entry]:
    """Lowest precedence first, with those that a later catalog overrides."""
    return [entry for named in _named_for(index, pmu) for entry in named.values() if entry.fact_text]


def counter_count(index: EventIndex, pmu: Pmu) -> CounterCount | None:
    """The PMU's row of counter.json. Linux adds a row for the one box whose fixed counter its driver offers."""
    for layer in reversed(_layers(index, pmu)):
        rows = () if layer.compat_only else layer.table.contents.counters.items()
        if found := [count for unit, count in rows if _is_for(unit, pmu)]:
            return CounterCount(max(count.general for count in found), max(count.fixed for count in found))
    return None


def _is_for(unit: str, pmu: Pmu) -> bool:
    return judge_unit("" if unit.lower() == "core" else unit, pmu.name, pmu.alias, core=pmu.kind == "core").matched


def _layers(index: EventIndex, pmu: Pmu) -> list[Layer]:
    return index.judge.layers(index.hardware.cpuid_of(pmu), pmu.identifier is not None)


def _named_for(index: EventIndex, pmu: Pmu, name: str | None = None) -> Iterator[Mapping[str, Entry]]:
    for layer in _layers(index, pmu):
        for scope, named in layer.table.contents.events.items():
            if (name is None or name in named) and index.judge.applies(Origin(layer, scope), pmu):
                yield named
