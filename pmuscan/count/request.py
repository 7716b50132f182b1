"""What a user asks to have counted, on whom and how; and the events that are counted where none is named."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, get_args

from pmuscan.count.targets import RunningTasks, Target, WholeCpus
from pmuscan.errors import CountError, SpecError
from pmuscan.live.groups import placed
from pmuscan.live.refusals import explained, of_event
from pmuscan.live.trial import Trial
from pmuscan.metrics.bindings import Metrics
from pmuscan.metrics.literals import coverage_of
from pmuscan.plan.selection import Selection, select
from pmuscan.resolve.support import UNSUPPORTED
from pmuscan.spec.event import Event
from pmuscan.sysfs.hardware import Hardware

Per = Literal["socket", "core", "cpu"]

_SOFTWARE = ("context-switches", "cpu-migrations", "page-faults")
_HARDWARE = ("cycles", "instructions", "branches", "branch-misses")
_CHEAP_METRICS = "std_default"


class Request(NamedTuple):
    specs: Sequence[str] = ()
    metrics: Sequence[str] = ()
    topdown: int | None = None
    pids: Sequence[int] = ()
    tids: Sequence[int] = ()
    cpus: str | Iterable[int] | None = None
    per: Per | None = None
    assume_live: bool = False
    interval: float | None = None  # seconds
    repeats: int = 1
    exact: bool = False  # as many runs of the command as it takes to multiplex nothing

    @property
    def has_target(self) -> bool:
        """Without one, the command is counted, or else the calling thread."""
        return bool(self.pids or self.tids) or self.cpus is not None


def target_of(hardware: Hardware, request: Request) -> Target:
    """Raises CountError unless the machine is this one and the target exists."""
    if not hardware.root.live and not request.assume_live:
        cause = f"events are opened only on the running machine, and the root is {hardware.root.label}"
        raise CountError(cause, "drop --root and SYSFS_PATH, or pass --assume-live if that root is this machine")
    if request.per is not None and request.per not in get_args(Per):
        raise CountError(f"per is socket, core or cpu, not {request.per!r}")
    if request.cpus is not None:
        if request.pids or request.tids:
            raise CountError("either CPUs are counted (-a, -C) or tasks (-p, -t), not both")
        return WholeCpus(hardware, request.cpus)
    if request.per:
        raise CountError(f"rows for each {request.per} need CPUs to be counted, not tasks", "add -a or -C")
    return RunningTasks(request.pids, request.tids) if request.has_target else Target()


def selection_of(index: Metrics, request: Request, cpus: tuple[int, ...] | None) -> Selection:
    """`cpus` is None for tasks."""
    if not (request.specs or request.metrics or request.topdown is not None):
        return _defaults(index, cpus)
    try:
        return select(index, request.specs, request.metrics, request.topdown, coverage_of(index.hardware, cpus))
    except SpecError as error:
        if error.kind not in ("no-core-pmu", "no-tracefs"):
            raise
        from pmuscan.live.doctor import diagnose

        finding = diagnose(index.encoder, [error.spec])[-1]
        raise of_event(error.spec[:200], CountError(finding.cause, finding.remedy)) from None


def _defaults(index: Metrics, cpus: tuple[int, ...] | None) -> Selection:
    """The kernel decides among them."""
    hardware, software = index.hardware, ("task-clock" if cpus is None else "cpu-clock", *_SOFTWARE)
    if not hardware.core_pmus:
        from pmuscan.live.doctor import core_pmu_finding

        warning = f"only software events are counted: {core_pmu_finding(hardware).cause}; `pmuscan doctor` has remedies"
        return select(index, software)._replace(warnings=[warning])

    def obstacle(event: Event) -> str:
        group = placed(hardware, [event], 0, cpus)
        if group.cpus == ():
            return "none of the CPUs that can count it is online and chosen"
        if refused := Trial(hardware).fit(group)[1]:
            return str(explained(hardware, *refused[0]))
        return event.support.reason if event.support.status == UNSUPPORTED else ""

    counted = [name for name in _HARDWARE if not all(map(obstacle, index.encoder.encode(name)))]
    cheap = [_CHEAP_METRICS] if any(_CHEAP_METRICS in entry.groups for entry in index.entries.values()) else []
    selection = select(index, [*software, *counted], cheap, None, coverage_of(hardware, cpus))
    usable = [metric for metric in selection.metrics if not metric.problem and not any(map(obstacle, metric.events))]
    why = "" if counted else obstacle(index.encoder.encode("cycles")[0])
    warnings = [f"only software events are counted; as for cycles: {why}"] if why else []
    return selection._replace(metrics=sorted(usable, key=lambda metric: metric.key), warnings=warnings)
