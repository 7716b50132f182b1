"""What -e, -M and --topdown choose on one machine. `stat`, `plan` and `evaluate` all start from it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from pmuscan.errors import SpecError
from pmuscan.metrics.bindings import Metrics
from pmuscan.metrics.choice import ChosenMetric, choose
from pmuscan.metrics.literals import SYSTEM_WIDE, Coverage
from pmuscan.plan.plans import modifiers_of
from pmuscan.spec.event import Event
from pmuscan.spec.syntax import MODIFIERS

_MODIFIERS = re.compile(rf"(?:/|:(?=.))([{MODIFIERS}]*)$")


class AskedEvent(NamedTuple):
    """One name of a spec, on every PMU that has it: a row of the report. A time such as duration_time has no events."""

    name: str
    events: tuple[Event, ...]


class Selection(NamedTuple):
    specs: Sequence[Sequence[Event]] = ()  # the events of each, with the leaders that were added
    asked: Sequence[AskedEvent] = ()  # the same events by name, in the order asked
    metrics: Sequence[ChosenMetric] = ()
    warnings: Sequence[str] = ()

    @property
    def times(self) -> list[str]:
        """duration_time and its like, which take no counter."""
        named = (name for name, events in self.asked if not events)
        return list(dict.fromkeys([*named, *(clock for metric in self.metrics for clock in metric.needs.clocks)]))


def select(
    index: Metrics,
    specs: Sequence[str] = (),
    metrics: Sequence[str] = (),
    topdown: int | None = None,
    coverage: Coverage = SYSTEM_WIDE,
) -> Selection:
    """Raises SpecError for a spec, and PmuscanError for a metric or a level."""
    encoded, asked = [], []
    for spec in specs:
        if not isinstance(spec, str):  # a list, most likely, as `metrics` takes one
            raise TypeError(f"each spec is a str and an argument of its own, not a {type(spec).__name__}")
        try:
            events, times = index.encoder.encode_with_tools(spec)
        except SpecError as error:
            raise index.with_hint(error) from None
        named: dict[tuple[int, str], list[Event]] = {time: [] for time in times}
        for event in events:
            if not event.implied:
                named.setdefault((event.column, _full_name(spec, event)), []).append(event)
        asked += [AskedEvent(key[1], tuple(named[key])) for key in sorted(named, key=lambda key: key[0])]
        encoded.append(events)
    return Selection(encoded, asked, *choose(index, metrics, topdown, coverage))


def _full_name(spec: str, event: Event) -> str:
    """With the modes that its group gives it, unless the user has chosen its name."""
    if event.group is None or not spec.startswith(event.name, event.column - 1):
        return event.name
    modes = "".join(letter for letter in modifiers_of(event.attr) if letter in "ukh")
    return with_modifiers(event.name, modes) if modes else event.name


def with_modifiers(name: str, letters: str) -> str:
    written = _MODIFIERS.search(name)
    if not written:
        return f"{name}:{letters}"
    return name + "".join(letter for letter in letters if letter not in written[1])
