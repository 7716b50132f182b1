"""From what a user asks for to a plan for one machine."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from pmuscan.errors import PmuscanError, SpecError
from pmuscan.plan.models import Banks, Fit
from pmuscan.spec.event import Event

if TYPE_CHECKING:
    from pmuscan.machine import Machine
    from pmuscan.metrics.choice import ChosenMetric
    from pmuscan.metrics.literals import Target
    from pmuscan.plan.plans import Plan


class Selection(NamedTuple):
    """What -e, -M and --topdown choose."""

    specs: tuple[str, ...] = ()
    events: tuple[tuple[Event, ...], ...] = ()  # of each spec
    metrics: tuple[ChosenMetric, ...] = ()
    topdown: int | None = None
    warnings: tuple[str, ...] = ()
    clocks: tuple[str, ...] = ()  # duration_time and its like, where the specs name them


def encode_spec(machine: Machine, spec: str) -> tuple[list[Event], list[tuple[int, str]]]:
    """Its events, and its times such as duration_time, each with its column."""
    if not isinstance(spec, str):  # a list, most likely, as `metrics` takes one
        raise TypeError(f"each spec is a str and an argument of its own, not a {type(spec).__name__}")
    try:
        return machine.encoder.encode_with_tools(spec)
    except SpecError as error:
        from pmuscan.metrics.hints import with_metric_hint

        raise with_metric_hint(error, machine.metric_index) from None


def select(
    machine: Machine,
    specs: Sequence[str] = (),
    metrics: Sequence[str] = (),
    topdown: int | None = None,
    target: Target | None = None,
) -> Selection:
    """`target` is what the metrics will count, by default the whole machine. Raises SpecError and PmuscanError."""
    encoded = [encode_spec(machine, spec) for spec in specs]
    clocks = tuple(name for _, tools in encoded for _, name in tools)
    selection = Selection(tuple(specs), tuple(tuple(events) for events, _ in encoded), topdown=topdown, clocks=clocks)
    if not metrics and topdown is None:
        return selection
    from pmuscan.metrics.choice import choose
    from pmuscan.metrics.literals import SYSTEM_WIDE

    choice = choose(machine.metric_index, metrics, topdown, target or SYSTEM_WIDE)
    return selection._replace(metrics=choice.metrics, warnings=choice.warnings)


def plan_selection(
    machine: Machine,
    selection: Selection,
    *,
    counters: int | Mapping[str, int] | None = None,
    watchdog: bool | None = None,
) -> Plan:
    """Its warnings are only those of the planner: of each group that will never be counted."""
    from pmuscan.plan.planner import make_plan
    from pmuscan.plan.plans import Need

    needs = [Need(m.name, m.pmu, m.events, m.constraint, m.clocks) for m in selection.metrics]
    banks = Banks(machine.index, counters, watchdog)
    return make_plan(machine.encoder, banks, selection.events, needs, selection.clocks)


def plan_for(
    machine: Machine,
    specs: Sequence[str],
    metrics: Sequence[str],
    topdown: int | None,
    counters: int | Mapping[str, int] | None,
    watchdog: bool | None,
) -> Plan:
    """A plan to be read rather than run: it has every warning that the events and the metrics have."""
    if not specs and not metrics and topdown is None:
        raise PmuscanError("there is nothing to plan; name events, metrics or a top-down level")
    selection = select(machine, specs, metrics, topdown)
    if not specs and selection.metrics and all(metric.problem for metric in selection.metrics):
        first = selection.metrics[0]
        raise PmuscanError(f"there is nothing to plan, as {first.name} is unavailable: {first.problem}")
    plan = plan_selection(machine, selection, counters=counters, watchdog=watchdog)
    of_events = [f"{e.name}: {warning}" for events in selection.events for e in events for warning in e.warnings]
    of_metrics = [f"{m.name} is left out on {m.pmu}: {m.problem}" for m in selection.metrics if m.problem]
    plan.warnings = tuple(dict.fromkeys([*of_events, *selection.warnings, *of_metrics, *plan.warnings]))
    return plan


def group_warnings(machine: Machine, events: list[Event]) -> list[Event]:
    """One spec's events, with a warning on the members of each group that does not fit the counters."""
    return Banks(machine.index).with_warnings(events)


def fit(machine: Machine, events: Iterable[Event]) -> Fit:
    """Whether these events can all be on the counters at once."""
    return Banks(machine.index).fit(events)
