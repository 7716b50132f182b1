"""The document of `plan`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, TypedDict

from pmuscan.views.encodings import EventDocument, event_document
from pmuscan.views.forms import Note

if TYPE_CHECKING:
    from pmuscan.plan.plans import CounterSet, Plan, PlannedGroup


class SeatedEvent(EventDocument):
    counter: Annotated[str | None, Note("One of its PMU's counter names; null where it takes none.")]


class GroupDocument(TypedDict):
    """Events that are counted over the same time, the leader first."""

    pmu: str | None
    events: list[SeatedEvent]
    share: Annotated[float, Note("The share of the time that it is counted, from 0 to 1.")]
    run: Annotated[int, Note("The groups of one run fit the counters at once. It counts from 0.")]
    metrics: list[str]
    asked: Annotated[bool, Note("It is a group that the spec wrote in braces.")]


class CountersDocument(TypedDict):
    """One PMU's counters."""

    pmu: str
    names: list[str]
    general: Annotated[int, Note("0 for a PMU whose events never wait for a counter.")]
    assumed: bool
    source: str
    watchdog: Annotated[str | None, Note("The counter that the NMI watchdog takes.")]


class PlanDocument(TypedDict):
    groups: list[GroupDocument]
    counters: list[CountersDocument]
    runs: int
    perf_args: list[str]
    perf_command: str
    warnings: list[str]


def plan_document(plan: Plan) -> PlanDocument:
    return {
        "groups": list(map(_group_document, plan.groups)),
        "counters": list(map(_counters_document, plan.counters)),
        "runs": plan.runs,
        "perf_args": list(plan.perf_args),
        "perf_command": plan.perf_command,
        "warnings": list(plan.warnings),
    }


def _group_document(group: PlannedGroup) -> GroupDocument:
    seated = zip(group.events, group.counters, strict=True)
    return {
        "pmu": group.pmu.name if group.pmu else None,
        "events": [{**event_document(event), "counter": counter} for event, counter in seated],
        "share": group.share,
        "run": group.run,
        "metrics": list(group.metrics),
        "asked": group.asked,
    }


def _counters_document(counters: CounterSet) -> CountersDocument:
    return {
        "pmu": counters.pmu.name,
        "names": list(counters.names),
        "general": counters.general,
        "assumed": counters.assumed,
        "source": counters.source,
        "watchdog": counters.watchdog,
    }
