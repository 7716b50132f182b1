"""The rows of `list`."""

from collections.abc import Iterable, Iterator
from typing import Annotated, TypedDict

from pmuscan.abi.cpulist import format_cpus
from pmuscan.resolve.listing import EventInfo
from pmuscan.resolve.support import SUPPORTED, Status
from pmuscan.views.forms import CpuList, Note, format_scale


class _Named(TypedDict):
    Unit: str
    EventName: str
    EventType: str


class EventRow(_Named, total=False):
    """A row of `perf list -j`."""

    Topic: str
    ScaleUnit: str
    Deprecated: str
    BriefDescription: str
    PublicDescription: str
    Encoding: str
    Support: Annotated[Status, Note("Absent where the event is supported.")]
    SupportReason: str
    Cpus: Annotated[CpuList, Note("Where only some of the PMU's core types have the event.")]


def each_list_row(infos: Iterable[EventInfo]) -> Iterator[EventRow]:
    """As `perf list -j` has them: one row for a table's Unit, else one for each PMU."""
    for info in infos:
        kind = "Tracepoint event" if info.source == "tracefs" else "Kernel PMU event"
        for pmu in info.pmus if info.qualified or not info.table_unit else info.pmus[:1]:
            unit, name = info.table_unit or pmu, info.spec(pmu) if info.qualified else info.name
            row: EventRow = {"Unit": unit, "EventName": name, "EventType": kind}
            if info.topic:
                row["Topic"] = info.topic
            if info.scale != 1 or info.unit:
                row["ScaleUnit"] = format_scale(info.scale) + info.unit
            if info.deprecated:
                row["Deprecated"] = "1"
            if info.description:
                row["BriefDescription"] = info.description
            if info.long_description:
                row["PublicDescription"] = info.long_description
            if info.terms:
                row["Encoding"] = f"{unit}/{info.terms}/"
            if info.support.status != SUPPORTED:
                row["Support"], row["SupportReason"] = info.support
            if info.cpus:
                row["Cpus"] = format_cpus(info.cpus)
            yield row
