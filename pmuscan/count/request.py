"""What a user asks to have counted, and on whom."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

from pmuscan.count.targets import Cpus, RunningTasks, Target
from pmuscan.errors import CountError, SpecError
from pmuscan.live.refusals import of_event
from pmuscan.metrics.literals import coverage_of
from pmuscan.plan.selection import Selection, select
from pmuscan.resolve.support import UNSUPPORTED
from pmuscan.spec.event import Event

if TYPE_CHECKING:
    from pmuscan.machine import Machine


Per = Literal["socket", "core", "cpu"]


class CountRequest(NamedTuple):
    specs: Sequence[str] = ()
    metrics: Sequence[str] = ()
    topdown: int | None = None
    pids: Sequence[int] = ()
    tids: Sequence[int] = ()
    cpus: str | Iterable[int] | None = None
    per: Per | None = None
    assume_live: bool = False

    @property
    def has_target(self) -> bool:
        """Without one, the command is counted, or else the calling thread."""
        return bool(self.pids or self.tids) or self.cpus is not None


def target_of(machine: Machine, request: CountRequest) -> Target:
    """Raises CountError unless the machine is this one and the target exists."""
    root = machine.hardware.root
    if not root.live and not request.assume_live:
        cause = f"events are opened only on the running machine, and the root is {root.label}"
        raise CountError(cause, "drop --root and SYSFS_PATH, or pass --assume-live if that root is this machine")
    if request.per is not None and request.per not in get_args(Per):
        raise CountError(f"per is socket, core or cpu, not {request.per!r}")
    if request.cpus is not None:
        if request.pids or request.tids:
            raise CountError("either CPUs are counted (-a, -C) or tasks (-p, -t), not both")
        return Cpus(machine.hardware, request.cpus)
    if request.per:
        raise CountError(f"rows for each {request.per} need CPUs to be counted, not tasks", "add -a or -C")
    return RunningTasks(request.pids, request.tids) if request.has_target else Target()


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
    from pmuscan.live.doctor import core_pmu_finding
    from pmuscan.live.refusals import read_conditions

    return core_pmu_finding(machine.hardware, read_conditions(machine.hardware)).cause
