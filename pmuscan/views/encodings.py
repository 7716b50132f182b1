"""The documents of `encode`."""

from typing import Annotated, TypedDict, cast

from pmuscan.errors import SpecError
from pmuscan.machine import Machine
from pmuscan.resolve.support import Status
from pmuscan.spec.event import Event
from pmuscan.views.forms import CpuList, Hex, Note, Wide, cpu_list


class _Flags(TypedDict):
    pinned: bool
    exclusive: bool
    exclude_user: bool
    exclude_kernel: bool
    exclude_hv: bool
    exclude_idle: bool
    exclude_host: bool
    exclude_guest: bool


FLAGS = tuple(_Flags.__annotations__)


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


def encode_document(machine: Machine, spec: str) -> Encoded | Refused:
    try:
        return {"spec": spec, "events": [event_document(event) for event in machine.encode(spec)]}
    except SpecError as error:
        return refusal_document(error)


def refusal_document(error: SpecError) -> Refused:
    return {"spec": error.spec, "error": str(error), "column": error.column, "suggestions": list(error.suggestions)}


def event_document(event: Event) -> EventDocument:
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
        **cast(_Flags, {flag: getattr(attr, flag) for flag in FLAGS}),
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
