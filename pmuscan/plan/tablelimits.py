"""What the event tables say about the counters of an Intel PMU, for named and for raw events."""

from __future__ import annotations

from functools import cached_property

from pmuscan.abi.terms import parse_number
from pmuscan.catalog.facts import Facts
from pmuscan.resolve.index import EventIndex
from pmuscan.resolve.tablefacts import counter_count, entries_with_facts, facts_of
from pmuscan.spec.event import Event
from pmuscan.sysfs.pmu import Pmu

Code = tuple[int, int]  # event and umask, by which the drivers restrict events


class TableLimits:
    def __init__(self, index: EventIndex, pmu: Pmu) -> None:
        self._index = index
        self._pmu = pmu

    @cached_property
    def general(self) -> int:
        """The number of general counters; 0 where the tables do not tell."""
        if (row := counter_count(self._index, self._pmu)) and row.general:
            return row.general
        return 1 + max((max(facts.counters, default=-1) for _, facts in self._known), default=-1)

    @cached_property
    def fixed(self) -> int:
        """One more than the number of the last fixed counter."""
        return 1 + max((facts.fixed for _, facts in self._known if facts.fixed is not None), default=-1)

    def facts(self, event: Event, code: Code) -> Facts | None:
        """Those of the event's own entry. For a raw or changed event, those of the entries with its code."""
        if event.entry and code_of(event.entry.terms) == code:
            own = facts_of(self._index, self._pmu, event.entry.name)
            if own.counters or own.fixed is not None or own.free_running:
                return own
        return self.by_code(code)

    def by_code(self, code: Code) -> Facts | None:
        """The most generous entry of that code, or else of that event number."""
        if same := self._by_event.get(code[0]):
            exact = [facts for umask, facts in same if umask == code[1]]
            found = max(exact or (facts for _, facts in same), key=lambda facts: len(facts.counters))
            return found._replace(taken_alone=False, registers=found.registers if exact else ())
        return None

    @cached_property
    def _known(self) -> list[tuple[str, Facts]]:
        return [(entry.terms, entry.facts) for entry in entries_with_facts(self._index, self._pmu)]

    @cached_property
    def _by_event(self) -> dict[int, list[tuple[int, Facts]]]:
        found: dict[int, list[tuple[int, Facts]]] = {}
        for terms, facts in self._known:
            if facts.counters and (code := code_of(terms)):
                found.setdefault(code[0], []).append((code[1], facts))
        return found


def code_of(terms: str) -> Code | None:
    values = dict(term.partition("=")[::2] for term in terms.split(","))
    try:
        return parse_number(values["event"]), parse_number(values.get("umask", "0"))
    except (KeyError, ValueError):
        return None
