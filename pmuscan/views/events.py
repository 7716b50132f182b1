"""The documents of `list` and `encode`. Neither command may load what only the other needs."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Annotated, TypedDict, cast

from pmuscan.abi.cpulist import format_cpus
from pmuscan.abi.terms import format_scale
from pmuscan.errors import SpecError
from pmuscan.resolve.support import SUPPORTED, Status
from pmuscan.views import CpuList, Hex, Note, Wide, cpu_list

if TYPE_CHECKING:
    from pmuscan.machine import Machine
    from pmuscan.resolve.listing import EventInfo
    from pmuscan.spec.event import Event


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


def each_list_row(infos: Iterable["EventInfo"]) -> Iterator[EventRow]:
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


class _Flags(TypedDict):
    pinned: bool
    exclusive: bool
    exclude_user: bool
    exclude_kernel: bool
    exclude_hv: bool
    exclude_idle: bool
    exclude_host: bool
    exclude_guest: bool


class EventDocument(_Flags):
    """One perf_event_attr, and where to open it."""

    name: str
    pmu: str | None
    cpus: CpuList | None
    type: Wide
    config: Hex
    config1: Hex
    config2: Hex
    config3: Hex
    config4: Hex
    bp_type: int
    sample_period: Wide
    sample_freq: Wide
    default_period: Wide | None
    precise_ip: int
    scale: float
    unit: str
    per_pkg: bool
    snapshot: bool
    group: Annotated[int | None, Note("Shared by a group's members within the spec; the leader is first.")]
    implied: Annotated[bool, Note("A leader that was added, such as slots.")]
    attr: Annotated[str, Note("The struct, in the machine's byte order.", pattern="^([0-9a-f]{2})+$")]
    warnings: list[str]
    support: Status
    support_reason: str
    needs_period: Annotated[bool, Note("The kernel opens it only once it has a period.")]


class Encoded(TypedDict):
    spec: str
    events: list[EventDocument]


class Refused(TypedDict):
    spec: str
    error: str
    column: int
    suggestions: list[str]


def encode_document(machine: "Machine", spec: str) -> Encoded | Refused:
    try:
        return {"spec": spec, "events": [event_document(event) for event in machine.encode(spec)]}
    except SpecError as error:
        return refusal_document(error)


def refusal_document(error: SpecError) -> Refused:
    return {"spec": error.spec, "error": str(error), "column": error.column, "suggestions": list(error.suggestions)}


def event_document(event: "Event") -> EventDocument:
    attr = event.attr
    config, config1, config2, config3, config4 = map(hex, attr.words)
    return {
        "name": event.name,
        "pmu": event.pmu.name if event.pmu else None,
        "cpus": cpu_list(event.cpus),
        "type": attr.type,
        "config": config,
        "config1": config1,
        "config2": config2,
        "config3": config3,
        "config4": config4,
        "bp_type": attr.bp_type,
        "sample_period": attr.sample_period,
        "sample_freq": attr.sample_freq,
        "default_period": event.default_period,
        **cast(_Flags, {flag: getattr(attr, flag) for flag in _Flags.__annotations__}),
        "precise_ip": attr.precise_ip,
        "scale": event.scale,
        "unit": event.unit,
        "per_pkg": event.per_pkg,
        "snapshot": event.snapshot,
        "group": event.group,
        "implied": event.implied,
        "attr": bytes(attr).hex(),
        "warnings": list(event.warnings),
        "support": event.support.status,
        "support_reason": event.support.reason,
        "needs_period": event.needs_period,
    }
