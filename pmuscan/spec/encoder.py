"""An event spec into perf_event_attrs. It is one name, or in perf's syntax, or else in libpfm4's or Intel's.

Most specs are one name, so the parser, the other spellings and the rules are imported only when a spec needs them.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from pmuscan.errors import SpecError
from pmuscan.resolve.support import UNSUPPORTED
from pmuscan.spec.builder import Builder
from pmuscan.spec.event import Event, Refusal, is_topdown_metric, warned

if TYPE_CHECKING:
    from pmuscan.spec.rules import DriverRules
    from pmuscan.spec.spellings import Translation

_ANY_THREAD = 1 << 21


class Encoder:
    """`suggest=False` spares the search for near names, where only yes or no matters."""

    def __init__(self, builder: Builder, *, suggest: bool = True) -> None:
        self.builder = builder
        self.index = builder.index
        self.hardware = builder.hardware
        self.evidence = builder.evidence
        self._suggest = suggest

    @functools.cached_property
    def rules(self) -> DriverRules:
        from pmuscan.spec.rules import DriverRules

        return DriverRules(self.evidence)

    def encode(self, spec: str) -> list[Event]:
        """Leaves out the times that perf measures itself, so that a list from a perf command line works."""
        events, times = self.encode_with_tools(spec)
        if not times:
            return events
        if not events:
            cause = f"{times[0][1]} is a quantity that perf computes, not an event that the kernel counts"
            raise SpecError(spec, times[0][0], cause + "; `pmuscan stat` measures it")
        names = ", ".join(dict.fromkeys(name for _, name in times))
        warning = f"left out: {names}, which no kernel counts; `pmuscan stat` measures it"
        return [warned(events[0], warning), *events[1:]]

    def encode_with_tools(self, spec: str) -> tuple[list[Event], list[tuple[int, str]]]:
        """The events, and apart from them the column and name of each duration_time, user_time and system_time."""
        try:
            return self._encode_perfs(spec)
        except SpecError:
            text, translations = self._respelled(spec)
            if not translations:
                raise
        from pmuscan.spec.spellings import column_before

        try:
            events, times = self._encode_perfs(text)
        except SpecError as error:
            column = column_before(error.column, translations)
            raise SpecError(spec, column, error.cause, error.suggestions, error.kind) from None
        doubts = {found.text: found.doubt for found in translations if found.doubt}
        return [warned(event, doubts[event.name]) if event.name in doubts else event for event in events], times

    def perf_spelling(self, spec: str) -> str:
        """The spec with each event of another tool respelt. Raises SpecError for one that cannot be."""
        return self._respelled(spec)[0]

    def is_plain(self, event: Event) -> bool:
        """Whether a bare name's event is an ordinary code of a common core, as most are. No rule concerns those."""
        attr, pmu = event.attr, event.pmu
        if pmu is None or attr.type != pmu.type or event.support.status == UNSUPPORTED:
            return False
        is_special = any(attr.words[1:]) or attr.config & _ANY_THREAD or not attr.config & 0xFF  # 0 is for top-down
        return not is_special and self.evidence.driver(pmu).name in ("intel", "amd", "pmuv3")

    def _encode_perfs(self, spec: str) -> tuple[list[Event], list[tuple[int, str]]]:
        try:
            if "/" not in spec and (found := self.index.find(spec.lower())):
                events = self.builder.from_tables(spec, found) or self.builder.on_each(spec, found, ())
                if all(map(self.is_plain, events)):
                    return events, []
                if not any(map(is_topdown_metric, events)):  # those need a leader
                    return self.rules.checked(events, only_words=True), []
            from pmuscan.spec.parsed import encode_parsed

            events, times = encode_parsed(self.builder, spec, self._suggest)
        except Refusal as refusal:
            raise self._error(spec, refusal) from None
        return self.rules.checked(events), times

    def _respelled(self, spec: str) -> tuple[str, list[Translation]]:
        from pmuscan.spec.spellings import respelled

        try:
            return respelled(self.builder, spec, self._is_perfs)
        except Refusal as refusal:
            raise self._error(spec, refusal) from None

    def _is_perfs(self, word: str) -> bool:
        try:
            self._encode_perfs(word)
        except SpecError:
            return False
        return True

    def _error(self, spec: str, refusal: Refusal) -> SpecError:
        suggestions = refusal.suggestions if self._suggest else ()
        return SpecError(spec, refusal.column or 1, refusal.cause, suggestions, refusal.kind)
