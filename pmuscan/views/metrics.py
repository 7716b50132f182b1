"""The documents of `metrics` and `plan`."""

from typing import Annotated, TypedDict

from pmuscan.metrics.bindings import Metric
from pmuscan.plan.plans import CounterSet, Plan, PlannedGroup
from pmuscan.resolve.support import Status
from pmuscan.views import Document, Note, record_document
from pmuscan.views.events import EventDocument, event_document

MetricDocument = Annotated[Document, Metric, ("support", Status), ("support_reason", str)]


def metric_document(metric: Metric) -> MetricDocument:
    return metric._asdict() | {"support": metric.support.status, "support_reason": metric.support.reason}


class PlannedEvent(EventDocument):
    counter: Annotated[str | None, Note("One of its PMU's counter names; null where it takes none.")]


class GroupDocument(TypedDict):
    """Events that are counted over the same time, the leader first."""

    pmu: str | None
    events: list[PlannedEvent]
    share: Annotated[float, Note("The share of the time that it is counted, from 0 to 1.")]
    run: Annotated[int, Note("The groups of one run fit the counters at once. It counts from 0.")]
    metrics: list[str]
    asked: Annotated[bool, Note("It is a group that the spec wrote in braces.")]


_General = Annotated[int, Note("0 for a PMU whose events never wait for a counter.")]
_Watchdog = Annotated[str | None, Note("The counter that the NMI watchdog takes.")]
CountersDocument = Annotated[Document, CounterSet, ("pmu", str), ("general", _General), ("watchdog", _Watchdog)]


class PlanDocument(TypedDict):
    groups: list[GroupDocument]
    counters: list[CountersDocument]
    runs: int
    perf_args: list[str]
    perf_command: str
    warnings: list[str]


class SelectionDocument(TypedDict):
    """What one machine makes of events and metrics that may have been chosen for another."""

    lacking_events: Annotated[dict[str, str], Note("Each spec that cannot be counted here, with the reason.")]
    lacking_metrics: dict[str, str]
    plan: Annotated[PlanDocument | None, Note("Of the others. It is null if none is left, or there is an error.")]
    error: Annotated[str | None, Note("Why the others have no plan.")]


def plan_document(plan: Plan) -> PlanDocument:
    return {
        "groups": list(map(_group_document, plan.groups)),
        "counters": [record_document(counters, pmu=counters.pmu.name) for counters in plan.counters],
        "runs": plan.runs,
        "perf_args": list(plan.perf_args),
        "perf_command": plan.perf_command,
        "warnings": list(plan.warnings),
    }


def _group_document(group: PlannedGroup) -> GroupDocument:
    assigned = zip(group.events, group.counters, strict=True)
    return {
        "pmu": group.pmu.name if group.pmu else None,
        "events": [{**event_document(event), "counter": counter} for event, counter in assigned],
        "share": group.share,
        "run": group.run,
        "metrics": list(group.metrics),
        "asked": group.asked,
    }
