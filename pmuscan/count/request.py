"""What a user asks to have counted, on whom and how; and the events that are counted where none is named."""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple, get_args

from pmuscan.count.targets import Cgroups, EveryThread, RunningTasks, Target, WholeCpus
from pmuscan.errors import CountError, SpecError
from pmuscan.live.groups import placed
from pmuscan.live.refusals import explained, of_event
from pmuscan.live.trial import Trial
from pmuscan.metrics.bindings import Metrics
from pmuscan.metrics.choice import ChosenMetric
from pmuscan.metrics.literals import coverage_of
from pmuscan.plan.selection import Selection, select
from pmuscan.resolve.selectors import pmus_named
from pmuscan.resolve.support import UNSUPPORTED
from pmuscan.spec.event import Event
from pmuscan.spec.syntax import members_of, parse_spec
from pmuscan.sysfs.hardware import Hardware
from pmuscan.wording import some_of

Per = Literal["socket", "die", "core", "cpu", "node", "thread"]

_SOFTWARE = ("context-switches", "cpu-migrations", "page-faults")
_HARDWARE = ("cycles", "instructions", "branches", "branch-misses")
_ARM_BRANCHES = ("br_retired", "br_mis_pred_retired")
_BOTH_THREADS = "cpu_clk_unhalted.thread_any"
_CHEAP_METRICS = "std_default"
_DETAILS = (  # what each -d adds
    ("L1-dcache-loads", "L1-dcache-load-misses", "LLC-loads", "LLC-load-misses"),
    ("L1-icache-loads", "L1-icache-load-misses", "dTLB-loads", "dTLB-load-misses", "iTLB-loads", "iTLB-load-misses"),
    ("L1-dcache-prefetches", "L1-dcache-prefetch-misses"),
)


class Request(NamedTuple):
    specs: Sequence[str] = ()
    metrics: Sequence[str] = ()
    topdown: int | None = None
    pids: Sequence[int] = ()
    tids: Sequence[int] = ()
    cpus: str | Iterable[int] | None = None
    per: Per | None = None
    assume_live: bool = False
    cgroups: Sequence[str] = ()
    follows_cgroups: bool = False  # they may come and go between a Counter's intervals
    detail: int = 0
    is_null: bool = False  # no events, only the times
    cputype: str | None = None
    mode: str = ""  # "u" or "k", for the events that name none
    inherits: bool = True
    by_pmu: bool = False  # a part for each PMU instance
    skips_unsupported: bool = False
    # The rest is for Runs. Times are in seconds.
    interval: float | None = None
    interval_count: int | None = None
    repeats: int = 1
    exact: bool = False  # as many runs of the command as it takes to multiplex nothing
    delay: float = 0  # below 0, counting starts off
    timeout: float | None = None
    control: str | None = None
    pre: str | None = None
    post: str | None = None

    @property
    def has_target(self) -> bool:
        """Without one, the command is counted, or else the calling thread."""
        return bool(self.pids or self.tids or self.cgroups) or self.cpus is not None


def target_of(hardware: Hardware, request: Request) -> Target:
    """Raises CountError unless the machine is this one and the target exists."""
    if not hardware.root.live and not request.assume_live:
        cause = f"events are opened only on the running machine, and the root is {hardware.root.label}"
        raise CountError(cause, "drop --root and SYSFS_PATH, or pass --assume-live if that root is this machine")
    if request.per is not None and request.per not in get_args(Per):
        raise CountError(f"per is one of {', '.join(get_args(Per))}, not {request.per!r}")
    has_tasks = bool(request.pids or request.tids)
    if has_tasks and (request.cpus is not None or request.cgroups):
        raise CountError("either CPUs or cgroups are counted (-a, -C, -G) or tasks (-p, -t), not both")
    if request.per == "thread":
        if not has_tasks and (request.cpus != "all" or request.cgroups):
            raise CountError("rows for each thread need threads that already run", "add -p or -t, or -a alone")
        return RunningTasks(request.pids, request.tids, by_thread=True) if has_tasks else EveryThread()
    if request.cgroups:
        cpus = "all" if request.cpus is None else request.cpus
        return Cgroups(hardware, cpus, request.cgroups, must_exist=not request.follows_cgroups)
    if request.cpus is not None:
        return WholeCpus(hardware, request.cpus)
    if request.per:
        raise CountError(f"rows for each {request.per} need CPUs to be counted, not tasks", "add -a or -C")
    return RunningTasks(request.pids, request.tids) if has_tasks else Target()


def selection_of(index: Metrics, request: Request, target: Target) -> tuple[Selection, dict[str, tuple[str, str]]]:
    """With the events that are skipped for want of a core PMU: under each one's stand-in, its name and the cause."""
    if request.is_null:
        return Selection(), {}
    hardware = index.hardware
    # A cgroup shares its cores with others, as a task does.
    coverage = coverage_of(hardware, None if isinstance(target, Cgroups) else target.cpus)

    def obstacle(event: Event) -> str:
        """The kernel decides among the events that the user did not name."""
        group = placed(hardware, [event], 0, target.cpus)._replace(mode=request.mode)
        if group.cpus == ():
            return "none of the CPUs that can count it is online and chosen"
        if refused := Trial(hardware).fit(group)[1]:
            return str(explained(hardware, *refused[0]))
        return event.support.reason if event.support.status == UNSUPPORTED else ""

    def countable(names: Iterable[str]) -> list[str]:
        return [name for name in names if not all(map(obstacle, index.formulas.events_of(name)))]

    # Formulas have an estimate for where the kernel refuses to count a core's other thread.
    if (request.metrics or request.topdown) and any(map(obstacle, index.formulas.events_of(_BOTH_THREADS))):
        coverage = coverage._replace(any_thread=False)
    wanted = [name for names in _DETAILS[: request.detail] for name in names]
    details, skipped = countable(wanted), dict[str, tuple[str, str]]()
    if request.specs or request.metrics or request.topdown is not None:
        specs = [_encodable(index, spec, skipped if request.skips_unsupported else None) for spec in request.specs]
        selection = select(index, [*specs, *details], request.metrics, request.topdown, coverage)
    else:
        cheap = [_CHEAP_METRICS] if any(_CHEAP_METRICS in entry.groups for entry in index.entries.values()) else []
        chosen = sorted(select(index, (), cheap, None, coverage).metrics, key=lambda metric: metric.key)
        metrics = [metric for metric in chosen if not metric.problem and not any(map(obstacle, metric.events))]
        names = countable(_hardware_defaults(metrics))
        specs = ["task-clock" if target.cpus is None else "cpu-clock", *_SOFTWARE, *names, *details]
        selection = select(index, specs)._replace(metrics=metrics)
        if not names:
            selection = selection._replace(warnings=[f"only software events are counted{_no_cycles(index, obstacle)}"])
    if lacking := [name for name in wanted if name not in details]:
        selection = selection._replace(warnings=[*selection.warnings, f"-d: this machine lacks {some_of(lacking)}"])
    return _on_core_type(hardware, selection, request.cputype) if request.cputype else selection, skipped


def _hardware_defaults(metrics: Sequence[ChosenMetric]) -> list[str]:
    """The rows must give the miss rate that is printed below them, and Arm's generic misses are speculative ones."""
    of_rates = [[event.name for event in metric.events] for metric in metrics if metric.name == "std.branch_miss_rate"]
    is_retired = bool(of_rates) and all(_ARM_BRANCHES[1] in "".join(names) for names in of_rates)
    return [*_HARDWARE[:2], *(_ARM_BRANCHES if is_retired else _HARDWARE[2:])]


def _no_cycles(index: Metrics, obstacle: Callable[[Event], str]) -> str:
    if index.hardware.core_pmus:
        return f"; as for cycles: {obstacle(index.encoder.encode('cycles')[0])}"
    from pmuscan.live.doctor import core_pmu_finding

    return f": {core_pmu_finding(index.hardware).cause}; `pmuscan doctor` has remedies"


def _encodable(index: Metrics, spec: str, skipped: dict[str, tuple[str, str]] | None) -> str:
    """The spec, unless the machine lacks what it needs. Given `skipped`, a dummy event stands in for such a name."""
    try:
        select(index, [spec])
    except SpecError as error:
        if error.kind not in ("no-core-pmu", "no-tracefs"):
            raise
        from pmuscan.live.doctor import diagnose

        finding = diagnose(index.encoder, [spec])[-1]
        if skipped is None or error.kind != "no-core-pmu":
            raise of_event(spec[:200], CountError(finding.cause, finding.remedy)) from None
        nodes = (node for item in parse_spec(spec) for node in members_of(item))
        node = max((node for node in nodes if node.column <= error.column), key=lambda node: node.column)
        stand_in, start = f"skipped.{len(skipped)}", node.column - 1
        skipped[stand_in] = node.text, finding.cause
        return _encodable(index, f"{spec[:start]}dummy/name={stand_in}/u{spec[start + len(node.text) :]}", skipped)
    return spec


def _on_core_type(hardware: Hardware, selection: Selection, cputype: str) -> Selection:
    """An event that only another core type has, or that names that type, stays there."""
    chosen = pmus_named(hardware, cputype) or pmus_named(hardware, f"cpu_{cputype}")
    others = {pmu.name for pmu in hardware.core_pmus if pmu not in chosen}
    if len(others) == len(hardware.core_pmus):
        known = ", ".join(pmu.name for pmu in hardware.core_pmus) or "none"
        raise CountError(f"--cputype {cputype} names no core PMU; this machine has {known}")

    def own(events: Sequence[Event]) -> tuple[Event, ...]:
        return tuple(event for event in events if not event.pmu or event.pmu.name not in others) or tuple(events)

    asked = [row._replace(events=own(row.events)) for row in selection.asked]
    kept = {id(event) for row in asked for event in row.events}
    specs = []
    for events in selection.specs:
        groups = {event.group for event in events if id(event) in kept}
        specs.append([event for event in events if id(event) in kept or (event.implied and event.group in groups)])
    return Selection(specs, asked, [m for m in selection.metrics if m.pmu not in others], selection.warnings)
