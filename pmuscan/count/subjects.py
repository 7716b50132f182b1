"""The events and metrics that a count is about: those that were named, or the defaults that this machine has."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from pmuscan.count.request import CountRequest
from pmuscan.errors import CountError, SpecError
from pmuscan.live.refusals import of_event
from pmuscan.metrics.literals import target_of
from pmuscan.plan.selection import Selection, encode_spec, select
from pmuscan.resolve.support import UNSUPPORTED
from pmuscan.spec.event import Event
from pmuscan.spec.syntax import MODIFIERS

if TYPE_CHECKING:
    from pmuscan.machine import Machine

_SOFTWARE = ("context-switches", "cpu-migrations", "page-faults")
_HARDWARE = ("cycles", "instructions", "branches", "branch-misses")
_CHEAP_METRICS = "std_default"
_MODIFIERS = re.compile(rf"(?:/|:(?=.))([{MODIFIERS}]*)$")


class Named(NamedTuple):
    """One name of a spec: a row of the report."""

    name: str
    spec: int
    positions: tuple[int, ...]  # among that spec's events; none for duration_time, user_time and system_time


class Subject(NamedTuple):
    selection: Selection
    named: Sequence[Named]


def subject_of(
    machine: Machine, request: CountRequest, cpus: tuple[int, ...] | None, refusal: Callable[[Event], CountError | None]
) -> Subject:
    """`refusal` asks the kernel, which decides among the defaults."""
    if request.specs or request.metrics or request.topdown is not None:
        selection = select(machine, (), request.metrics, request.topdown, target_of(machine.hardware, cpus))
        return with_specs(machine, selection, request.specs)
    software = ("task-clock" if cpus is None else "cpu-clock", *_SOFTWARE)
    if not machine.hardware.core_pmus:
        warning = f"only software events are counted: {_why_no_core_pmu(machine)}; `pmuscan doctor` has remedies"
        return with_specs(machine, Selection(warnings=(warning,)), software)

    def can_count(event: Event) -> bool:
        return event.support.status != UNSUPPORTED and refusal(event) is None

    hardware = [name for name in _HARDWARE if any(map(can_count, machine.encoder.encode(name)))]
    cheap = [metric.name for metric in machine.metrics(_CHEAP_METRICS) if _CHEAP_METRICS in metric.groups]
    chosen = select(machine, (), cheap, None, target_of(machine.hardware, cpus)).metrics
    selection = Selection(metrics=tuple(m for m in chosen if not m.problem and all(map(can_count, m.events))))
    if not hardware:
        cycles = machine.encoder.encode(_HARDWARE[0])[0]
        why = refusal(cycles) or cycles.support.reason
        selection = selection._replace(warnings=(f"only software events are counted; as for cycles: {why}",))
    return with_specs(machine, selection, (*software, *hardware))


def with_specs(machine: Machine, selection: Selection, specs: Sequence[str]) -> Subject:
    """The selection with these specs' events, and their names in the order asked."""
    encoded, named = [], []
    for number, spec in enumerate(specs):
        events, times = _encode(machine, spec)
        positions: dict[tuple[int, str], list[int]] = {time: [] for time in times}
        for at, event in enumerate(events):
            if not event.implied:
                positions.setdefault((event.column, _full_name(spec, event)), []).append(at)
        in_order = sorted(positions.items(), key=lambda item: item[0][0])
        named += [Named(name, number, tuple(found)) for (_, name), found in in_order]
        encoded.append(tuple(events))
    return Subject(selection._replace(specs=tuple(specs), events=tuple(encoded)), named)


def _encode(machine: Machine, spec: str) -> tuple[list[Event], list[tuple[int, str]]]:
    try:
        return encode_spec(machine, spec)
    except SpecError as error:
        if error.kind not in ("no-core-pmu", "no-tracefs"):
            raise
        finding = machine.doctor(spec)[-1]
        raise of_event(spec[:200], CountError(finding.cause, finding.remedy)) from None


def _why_no_core_pmu(machine: Machine) -> str:
    from pmuscan.live.conditions import read_conditions
    from pmuscan.live.doctor import core_pmu_finding

    return core_pmu_finding(machine.hardware, read_conditions(machine.hardware)).cause


def _full_name(spec: str, event: Event) -> str:
    """With the modes that its group gives it, unless the user has chosen its name."""
    attr = event.attr
    if event.group is None or not spec.startswith(event.name, event.column - 1):
        return event.name
    modes = {"u": attr.exclude_user, "k": attr.exclude_kernel, "h": attr.exclude_hv}
    counted = "".join(letter for letter, is_excluded in modes.items() if not is_excluded)
    return with_modifiers(event.name, counted) if any(modes.values()) else event.name


def with_modifiers(name: str, letters: str) -> str:
    written = _MODIFIERS.search(name)
    if not written:
        return f"{name}:{letters}"
    return name + "".join(letter for letter in letters if letter not in written[1])
