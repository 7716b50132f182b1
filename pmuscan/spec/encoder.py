"""An event spec into perf_event_attrs. It is one name, or in perf's syntax, or else in libpfm4's or Intel's.

Most specs are one name, so the parser and the other spellings are imported only when a spec needs them.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from pmuscan.errors import SpecError
from pmuscan.spec.builder import Builder
from pmuscan.spec.event import Event, Refusal, is_topdown_metric, warned
from pmuscan.spec.rules import DriverRules

if TYPE_CHECKING:
    from pmuscan.spec.spellings import Translation


class Encoder:
    """`suggest=False` spares the search for near names, where only yes or no matters."""

    def __init__(self, builder: Builder, *, suggest: bool = True) -> None:
        self.builder = builder
        self.index = builder.index
        self.hardware = builder.hardware
        self.evidence = builder.evidence
        self.rules = DriverRules(self.evidence)
        self._suggest = suggest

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

    def _encode_perfs(self, spec: str) -> tuple[list[Event], list[tuple[int, str]]]:
        try:
            if "/" not in spec and (found := self.index.find(spec.lower())):
                events = self.builder.from_tables(spec, found) or self.builder.on_each(spec, found, ())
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
