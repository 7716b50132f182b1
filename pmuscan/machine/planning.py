"""From what a user asks for to a plan for one machine."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from pmuscan.errors import PmuscanError
from pmuscan.plan.banks import Banks, Fit
from pmuscan.spec.event import Event

if TYPE_CHECKING:
    from pmuscan.machine import Machine
    from pmuscan.metrics.choice import ChosenMetric, Target
    from pmuscan.plan.plans import Plan


class Selection(NamedTuple):
    """What -e, -M and --topdown choose."""

    specs: tuple[str, ...] = ()
    events: tuple[tuple[Event, ...], ...] = ()  # of each spec
    metrics: tuple[ChosenMetric, ...] = ()
    topdown: int | None = None
    warnings: tuple[str, ...] = ()


def select(
    machine: Machine,
    specs: Sequence[str] = (),
    metrics: Sequence[str] = (),
    topdown: int | None = None,
    target: Target | None = None,
) -> Selection:
    """`target` is what the metrics will count, by default the whole machine. Raises SpecError and PmuscanError."""
    # Not machine.encode(), as a plan has its own word on a group that does not fit.
    selection = Selection(tuple(specs), tuple(tuple(machine.encoder.encode(spec)) for spec in specs), (), topdown)
    if not metrics and topdown is None:
        return selection
    from pmuscan.metrics.choice import SYSTEM_WIDE, choose

    choice = choose(machine.metric_index, metrics, topdown, target or SYSTEM_WIDE)
    return selection._replace(metrics=choice.metrics, warnings=choice.warnings)


def plan_selection(
    machine: Machine,
    selection: Selection,
    *,
    counters: int | Mapping[str, int] | None = None,
    watchdog: bool | None = None,
    split: bool = False,
) -> Plan:
    """With `split`, a user's group that does not fit is taken apart; without, it stays and is warned of."""
    from pmuscan.plan.planner import make_plan
    from pmuscan.plan.plans import Need

    needs = [Need(m.name, m.pmu, m.events, m.constraint, m.clocks) for m in selection.metrics]
    return make_plan(machine.encoder, Banks(machine.index, counters, watchdog), selection.events, needs, split=split)


def plan_for(
    machine: Machine,
    specs: Sequence[str],
    metrics: Sequence[str],
    topdown: int | None,
    counters: int | Mapping[str, int] | None,
    watchdog: bool | None,
) -> Plan:
    """A plan to be read rather than run: it has every warning that the events and the metrics have."""
    import dataclasses

    if not specs and not metrics and topdown is None:
        raise PmuscanError("there is nothing to plan; name events, metrics or a top-down level")
    selection = select(machine, specs, metrics, topdown)
    plan = plan_selection(machine, selection, counters=counters, watchdog=watchdog)
    of_events = [f"{e.name}: {warning}" for events in selection.events for e in events for warning in e.warnings]
    of_metrics = [f"{m.name} is left out on {m.pmu}: {m.problem}" for m in selection.metrics if m.problem]
    warnings = dict.fromkeys([*of_events, *selection.warnings, *of_metrics, *plan.warnings])
    return dataclasses.replace(plan, warnings=tuple(warnings))


def group_warnings(machine: Machine, events: list[Event]) -> list[Event]:
    """One spec's events, with a warning on the members of each group that does not fit the counters."""
    return Banks(machine.index).with_warnings(events)


def fit(machine: Machine, events: Iterable[Event]) -> Fit:
    """Whether these events can all be on the counters at once."""
    return Banks(machine.index).fit(events)
