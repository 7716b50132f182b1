"""The shortest spec for each event of a listing."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from pmuscan.resolve import generic
from pmuscan.resolve.listing import EventInfo
from pmuscan.sysfs.pmu import Pmu


class NamedEvent(NamedTuple):
    spec: str
    family: str  # the name that its PMUs share; empty for core PMUs and the kernel's software events
    infos: list[EventInfo]


def named_events(infos: Iterable[EventInfo], pmus: Mapping[str, Pmu]) -> list[NamedEvent]:
    """Each name once for the core PMUs, and once for each other kind of PMU that has it."""
    named: dict[str, dict[str, list[EventInfo]]] = {}
    for info in infos:
        name, first = info.name.lower(), pmus[info.pmus[0]]
        is_own = first.kind == "core" or (first.name == "software" and name in generic.SOFTWARE_EVENTS)
        named.setdefault(name, {}).setdefault("" if is_own else first.stem.rstrip("_"), []).append(info)
    return [
        NamedEvent(_spec(same[0], family, shared=len(families) > 1), family, same)
        for families in named.values()
        for family, same in families.items()
    ]


def _spec(info: EventInfo, family: str, *, shared: bool) -> str:
    """Alone, a name would bring other PMUs' events of that name too, and a generic name only the core's."""
    is_generic = info.name.lower() in generic.CORE_EVENTS or info.name.lower() in generic.SOFTWARE_EVENTS
    if family and (shared or is_generic or not info.name or info.parameters):
        return info._replace(qualified=True).spec(family)
    return info.name
