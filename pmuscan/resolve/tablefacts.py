"""What the tables say of one PMU's counters, and of the counters that each of its events can use."""

from collections.abc import Iterator, Mapping
from functools import cached_property

from pmuscan.abi.terms import parse_number
from pmuscan.catalog.entry import CounterCount, Entry, judge_unit
from pmuscan.catalog.facts import Facts, parse_facts
from pmuscan.catalog.fields import selection_of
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


def counter_count(index: EventIndex, pmu: Pmu) -> CounterCount | None:
    """The PMU's row of counter.json. Linux adds a row for the one box whose fixed counter its driver offers."""
    for layer in reversed(_layers(index, pmu)):
        rows = () if layer.compat_only else layer.table.contents.counters.items()
        units = (("" if unit.lower() == "core" else unit, count) for unit, count in rows)
        if found := [n for unit, n in units if judge_unit(unit, pmu.name, pmu.alias, core=pmu.kind == "core").matched]:
            return CounterCount(max(count.general for count in found), max(count.fixed for count in found))
    return None


def _layers(index: EventIndex, pmu: Pmu) -> list[Layer]:
    return index.judge.layers(index.hardware.cpuid_of(pmu), pmu.identifier is not None)


def _named_for(index: EventIndex, pmu: Pmu, name: str | None = None) -> Iterator[Mapping[str, Entry]]:
    for layer in _layers(index, pmu):
        for scope, named in layer.table.contents.events.items():
            if (name is None or name in named) and index.judge.applies(Origin(layer, scope), pmu):
                yield named


Code = tuple[int, int]  # event and umask, by which the drivers restrict events


class TableLimits:
    """What the tables say of an Intel PMU's counters, for named and for raw events."""

    def __init__(self, index: EventIndex, pmu: Pmu) -> None:
        self._index = index
        self._pmu = pmu

    @cached_property
    def general(self) -> int:
        """The number of general counters; 0 where the tables do not tell."""
        if (row := counter_count(self._index, self._pmu)) and row.general:
            return row.general
        return 1 + max((max(entry.facts.counters, default=-1) for entry in self._entries), default=-1)

    @cached_property
    def fixed(self) -> int:
        """One more than the number of the last fixed counter."""
        return 1 + max((fixed for entry in self._entries if (fixed := entry.facts.fixed) is not None), default=-1)

    def facts(self, entry: Entry | None, code: Code) -> Facts | None:
        """Those of the event's own entry, or else of the most generous one with its code or its event number."""
        if entry and code_of(entry.terms) == code:
            own = facts_of(self._index, self._pmu, entry.name)
            if own.counters or own.fixed is not None or own.free_running:
                return own
        same = [(known, facts) for known, facts in self._by_code if known and known[0] == code[0]]
        exact = [facts for known, facts in same if known == code]
        found = max(exact or (facts for _, facts in same), key=lambda facts: len(facts.counters), default=None)
        return found and found._replace(taken_alone=False, registers=found.registers if exact else ())

    @cached_property
    def _entries(self) -> list[Entry]:
        """With those that a later catalog overrides."""
        return [entry for named in _named_for(self._index, self._pmu) for entry in named.values() if entry.fact_text]

    @cached_property
    def _by_code(self) -> list[tuple[Code | None, Facts]]:
        return [(code_of(entry.terms), entry.facts) for entry in self._entries if entry.facts.counters]


def code_of(terms: str) -> Code | None:
    values = dict(term.partition("=")[::2] for term in terms.split(","))
    try:
        return parse_number(values["event"]), parse_number(values.get("umask", "0"))
    except (KeyError, ValueError):
        return None
