"""The events and metrics that a count is about: those that were named, or the defaults that this machine has."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from pmuscan.count.request import CountRequest
from pmuscan.errors import CountError, SpecError
from pmuscan.live.refusals import of_event
from pmuscan.metrics.literals import coverage_of
from pmuscan.plan.selection import Selection, select
from pmuscan.resolve.support import UNSUPPORTED
from pmuscan.spec.event import Event

if TYPE_CHECKING:
    from pmuscan.machine import Machine

_SOFTWARE = ("context-switches", "cpu-migrations", "page-faults")
_HARDWARE = ("cycles", "instructions", "branches", "branch-misses")
_CHEAP_METRICS = "std_default"


def subject_of(
    machine: Machine, request: CountRequest, cpus: tuple[int, ...] | None, refusal: Callable[[Event], CountError | None]
) -> Selection:
    """`refusal` asks the kernel, which decides among the defaults."""
    if request.specs or request.metrics or request.topdown is not None:
        return with_specs(
            machine,
            select(machine.metric_index, (), request.metrics, request.topdown, coverage_of(machine.hardware, cpus)),
            request.specs,
        )
    software = ("task-clock" if cpus is None else "cpu-clock", *_SOFTWARE)
    if not machine.hardware.core_pmus:
        warning = f"only software events are counted: {_why_no_core_pmu(machine)}; `pmuscan doctor` has remedies"
        return with_specs(machine, Selection(warnings=(warning,)), software)

    def can_count(event: Event) -> bool:
        return event.support.status != UNSUPPORTED and refusal(event) is None

    hardware = [name for name in _HARDWARE if any(map(can_count, machine.encoder.encode(name)))]
    cheap = [metric.name for metric in machine.metrics(_CHEAP_METRICS) if _CHEAP_METRICS in metric.groups]
    chosen = select(machine.metric_index, (), cheap, None, coverage_of(machine.hardware, cpus)).metrics
    selection = Selection(metrics=tuple(m for m in chosen if not m.problem and all(map(can_count, m.events))))
    if not hardware:
        cycles = machine.encoder.encode(_HARDWARE[0])[0]
        why = refusal(cycles) or cycles.support.reason
        selection = selection._replace(warnings=(f"only software events are counted; as for cycles: {why}",))
    return with_specs(machine, selection, (*software, *hardware))


def with_specs(machine: Machine, selection: Selection, specs: Sequence[str]) -> Selection:
    try:
        return select(machine.metric_index, specs)._replace(metrics=selection.metrics, warnings=selection.warnings)
    except SpecError as error:
        if error.kind not in ("no-core-pmu", "no-tracefs"):
            raise
        finding = machine.doctor(error.spec)[-1]
        raise of_event(error.spec[:200], CountError(finding.cause, finding.remedy)) from None


def _why_no_core_pmu(machine: Machine) -> str:
    from pmuscan.live.conditions import read_conditions
    from pmuscan.live.doctor import core_pmu_finding

    return core_pmu_finding(machine.hardware, read_conditions(machine.hardware)).cause
