"""ratio-to-prev: sampling on the ratio of two events of a group, by Intel's auto counter reload (intel-acr.txt)."""

from __future__ import annotations

from collections.abc import Sequence

from pmuscan.spec.event import Event, Refusal, warned
from pmuscan.spec.syntax import EventNode, Term

TERM = "ratio-to-prev"


def with_ratios(nodes: Sequence[EventNode], members: list[list[Event]]) -> list[list[Event]]:
    """`members` has the events of each node. An event outside a group is a group of one."""
    for at, node in enumerate(nodes):
        for term in node.terms or ():
            if term.name.lower() == TERM:
                members[at] = [_paired(event, _ratio(term), members[:at]) for event in members[at]]
    return members


def _ratio(term: Term) -> float:
    try:
        ratio = float(term.written)
    except ValueError:
        ratio = 0
    if not 0 < ratio < float("inf"):
        raise Refusal(f"{TERM} takes a positive number such as 0.5", term.value_column)
    return ratio


def _paired(event: Event, ratio: float, earlier: list[list[Event]]) -> Event:
    """Also changes the event before it, in `earlier`. Each reloads the other's counter, and this one its own too."""
    before = earlier[-1] if earlier else []
    at = next((at for at, other in enumerate(before) if other.pmu is event.pmu), None)
    field = event.pmu.format("acr_mask") if event.pmu else None
    if at is None:
        return warned(event, f"{TERM} is left out: it needs an event of the same PMU just before it in a group")
    if field is None or field.word != 2:
        return warned(event, f"{TERM} is left out: the PMU has no acr_mask, so it cannot reload its counters")
    previous = before[at].attr
    if previous.config2:
        return warned(event, f"{TERM} is left out: the event before it has an acr_mask already")
    first = previous.sample_period or event.attr.sample_period / ratio
    second = previous.sample_period * ratio or event.attr.sample_period
    if not 1 <= min(first, second) <= max(first, second) < 1 << 63:
        return warned(
            event, f"{TERM} is left out: one of the two events needs a period, and the ratio must give the other one"
        )
    own_bit = 1 << sum(any(other.pmu is event.pmu for other in member) for member in earlier)
    if own_bit > field.maximum:
        return warned(event, f"{TERM} is left out: the event is too far down its group for acr_mask")
    before[at] = before[at]._replace(attr=previous._replace(sample_period=int(first), sample_freq=0, config2=own_bit))
    return event._replace(
        attr=event.attr._replace(sample_period=int(second), sample_freq=0, config2=own_bit | own_bit >> 1)
    )
