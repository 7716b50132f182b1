"""The `perf record` line that finds where in the code something happens. docs/recording.md gives each goal's line."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from pmuscan.abi.attr import HARDWARE, HW_CACHE
from pmuscan.abi.cpulist import format_cpus
from pmuscan.errors import PmuscanError, SpecError
from pmuscan.metrics.bindings import Metrics
from pmuscan.plan.models import MachineCounters
from pmuscan.plan.plans import modifiers_of, plain_terms
from pmuscan.resolve import generic
from pmuscan.resolve.listing import EventInfo
from pmuscan.resolve.support import UNSUPPORTED
from pmuscan.resolve.tablefacts import facts_of
from pmuscan.spec.encoder import Encoder
from pmuscan.spec.event import TRIAL_PERIOD, Event, attr_key, is_topdown_metric
from pmuscan.spec.modifiers import is_setting
from pmuscan.spec.syntax import GroupNode, Term, parse_spec
from pmuscan.sysfs.pmu import Pmu
from pmuscan.wording import some_of

_LOAD_LATENCY = 30  # in cycles, as `perf mem` has it
_SPE_PERIOD = 65536  # in operations; at the shortest period, which is perf's default, a core writes many MB a second
_BETWEEN_BRANCHES = ("branch-misses", "cache-misses")  # rare enough for a counter of two bits
_IBS_FOLLOWS_TASKS = (6, 2)
# Intel's metrics register cannot sample. These events count the same slots; the first that a core has is taken.
_TOPDOWN_EVENTS = {
    "frontend_bound": ("idq_bubbles.core", "idq_uops_not_delivered.core"),
    "bad_speculation": ("topdown.bad_spec_slots", "br_misp_retired.all_branches"),
    "backend_bound": ("topdown.backend_bound_slots",),
    "memory_bound": ("topdown.memory_bound_slots",),
    "retiring": ("uops_retired.slots",),
}


class RecordLine(NamedTuple):
    summary: str  # a sentence on what is recorded
    perf_args: tuple[str, ...]  # the words after `perf record`
    perf_command: str  # quoted for a shell; the command to record goes after it
    read_command: str
    warnings: tuple[str, ...]


class CannotRecord(SpecError):
    """A goal that is understood, but that this machine cannot sample."""

    def __str__(self) -> str:
        return f"cannot record {self.spec[:200]}: {self.cause}"


def plan_recording(index: Metrics, goal: str, between_branches: Sequence[str] = ()) -> RecordLine:
    """For cycles, loads, branches, a metric or a spec. Raises SpecError where the machine cannot record it."""
    goal, line = goal.strip(), _Line(index.encoder, goal.strip())
    if goal.lower() == "branches":
        return _branches(line, between_branches)
    if between_branches:
        raise PmuscanError("with --record, -e chooses the events to count between branches, so the goal is `branches`")
    if goal.lower() in ("cycles", "loads"):
        return _cycles(line) if goal.lower() == "cycles" else _loads(line)
    try:
        index.encoder.encode(goal)
    except SpecError as error:
        if name := next(filter(index.named, (goal, f"std.{goal}")), None):
            return _metric(line, index, name)
        if any(goal.lower() in groups for groups in index.groups.values()):
            raise line.refusal(f"it is a group of metrics; choose one from `pmuscan metrics {goal}`") from None
        raise index.with_hint(error) from None
    return _spec(line, goal)


def only_samples(event: Event) -> bool:
    """Whether `perf stat` would be refused it, or would read 0."""
    pmu = event.pmu
    return event.needs_period or bool(pmu and (pmu.is_trace or "ldlat=" in plain_terms(pmu, event)))


def precise_events(encoder: Encoder, infos: Iterable[EventInfo]) -> Iterator[EventInfo]:
    """Those whose samples can point at the very instruction, on the PMUs where they can."""

    def is_precise(info: EventInfo, pmu: Pmu) -> bool:
        if pmu.kind != "core" or info.parameters:
            return pmu.is_spe
        event, *_ = encoder.builder.on_each(info.name, [(pmu, encoder.index.lookup(pmu, info.name.lower()))], ())
        return _most_precise(encoder, event) > 0 and _can_sample(encoder, event)

    for info in infos:
        pmus = filter(None, map(encoder.hardware.pmus.get, info.pmus))
        if precise := tuple(pmu.name for pmu in pmus if is_precise(info, pmu)):
            yield info._replace(pmus=precise)


def _most_precise(encoder: Encoder, event: Event) -> int:
    """Before Ice Lake, Intel's driver opens any event precisely, but only those that a table marks give samples."""
    pmu, evidence = event.pmu, encoder.evidence
    if pmu and evidence.driver(pmu).name == "intel" and evidence.intel_core(pmu).other_pebs is not None:
        is_marked = event.entry and facts_of(encoder.index, pmu, event.entry.name).pebs
        if not is_marked and event.attr.config not in (0, 0x3C) and "mem-" not in event.name:  # cycles, or mem-loads
            return 0
    return encoder.rules.most_precise(event) or 0


def _sampling(event: Event, precise_ip: int = 0) -> Event:
    """As `perf record` opens it, and with no warnings yet."""
    period = event.attr.sample_period or (0 if event.attr.sample_freq else event.default_period or TRIAL_PERIOD)
    attr = event.attr._replace(sample_period=period, precise_ip=event.attr.precise_ip or precise_ip)
    return event._replace(attr=attr, needs_period=False, warnings=() if event.needs_period else event.warnings)


def _can_sample(encoder: Encoder, event: Event) -> bool:
    return encoder.rules.checked([_sampling(event)])[0].support.status != UNSUPPORTED


def _short(event: Event) -> str:
    """Its name without the PMU and the modifiers."""
    found = re.fullmatch(r"(?:\w+/(?=.+/))?([\w.\-]+)(?:[/:][A-Za-z]*)?", event.name)
    return found[1].lower() if found else event.name


class _Line:
    """Spells events for perf, and holds each to the drivers' rules."""

    def __init__(self, encoder: Encoder, goal: str) -> None:
        self.encoder, self.hardware, self._goal = encoder, encoder.hardware, goal
        self.warnings: list[str] = []
        self._events: list[Event] = []

    def refusal(self, cause: str) -> SpecError:
        return CannotRecord(self._goal, 1, cause)

    def able(self, pmus: Iterable[Pmu], feature: str) -> list[Pmu]:
        """Those of the PMUs with a feature that have a CPU online. There must be one."""
        online = self.hardware.online_cpus or ()
        if not (able := [pmu for pmu in pmus if self.encoder.builder.cpus(pmu) != ()]):
            if not self.hardware.core_pmus:
                raise self.refusal(f"{self.encoder.builder.no_core_pmu().cause}. `--record cpu-clock` uses a timer")
            guest = "; a virtual machine gets that only from its hypervisor" if self.hardware.is_guest else ""
            raise self.refusal(f"this machine has no {feature}{guest}")
        if left := set(online).difference(*(pmu.cpus or online for pmu in able)):
            self.warnings.append(f"the CPUs {format_cpus(left)} have no {feature}, so nothing is recorded there")
        return able

    def on(self, pmu: Pmu, name: str) -> list[Event]:
        """The event of this name, if the PMU can count it."""
        is_known = re.fullmatch(r"[\w.\-]+", name) and self.encoder.index.lookup(pmu, name)
        events = self.encoder.encode(f"{pmu.name}/{name}/") if is_known else []
        return [event for event in events if event.support.status != UNSUPPORTED]

    def sampled(self, event: Event, *settings: str, modifiers: str = "", precision: int = 3) -> str:
        """With its table's period and as precise as it can be, unless the settings and modifiers say otherwise."""
        if event.default_period and not (event.attr.sample_period or event.attr.sample_freq):
            settings += (f"period={event.default_period}",)
        level = 0 if event.attr.precise_ip else min(_most_precise(self.encoder, _sampling(event)), precision)
        self.check(self.encoder.rules.checked([_sampling(event, level)]))
        if event.pmu and event.cpus != self.encoder.builder.cpus(event.pmu) and "cpu=" not in "".join(settings):
            self.warnings.append(f"{event.name} has this code only on the CPUs {format_cpus(event.cpus or ())}")
        return self.spelt(event, *settings, modifiers=modifiers + "p" * level)

    def spelt(self, event: Event, *settings: str, modifiers: str = "") -> str:
        """By name where every perf knows the name, and otherwise as terms with the name as their label."""
        assert event.pmu
        pmu, name, is_hybrid = event.pmu, _short(event), len(self.hardware.core_pmus) > 1
        if not any(other.attr.words == event.attr.words for other in self.on(pmu, name)):  # terms have changed it
            name = ""
        if event.attr.type in (HARDWARE, HW_CACHE):
            name = name or generic.name_of(event.attr.type, event.attr.config & 0xFFFFFFFF)
            settings += tuple(f"config{at}={bits:#x}" for at, bits in enumerate(event.attr.words) if at and bits)
            # perf looks for a bare name on uncore PMUs too.
            if not is_hybrid and set(self.encoder.index.in_sysfs.get(name, ())) <= {pmu}:
                return f"{name}/{','.join(settings)}/{modifiers}" if settings else f"{name}:{modifiers}".rstrip(":")
        elif name not in pmu.event_names:
            if name and not any(setting.startswith("name=") for setting in settings):
                settings += (f"name={pmu.name}.{name}" if is_hybrid else f"name={name}",)
            name = plain_terms(pmu, event)
        return f"{pmu.name}/{','.join((name, *settings))}/{modifiers}"

    def as_written(self, spec: str) -> str:
        self.check(self.encoder.encode(spec))
        return spec

    def check(self, events: Sequence[Event]) -> None:
        if refused := [event for event in events if event.support.status == UNSUPPORTED]:
            raise self.refusal(refused[0].support.reason)
        self._events += events
        self.warnings += [warning for event in events if not event.needs_period for warning in event.warnings]

    @property
    def skid(self) -> str:
        """The end of a summary."""
        is_precise = all(event.attr.precise_ip for event in filter(_is_cores, self._events))
        return "." if is_precise else "; a sample may point a few instructions past its cause."

    def done(self, summary: str, specs: Iterable[str], *options: str, reader: str = "perf report") -> RecordLine:
        evidence, ibs = self.encoder.evidence, self.hardware.pmus.get("ibs_op")
        if reason := MachineCounters(self.encoder.index, watchdog=False).misfit(self._events)[0]:
            self.warnings.append(f"the events take turns on the counters, so each misses some of the run: {reason}")
        uses_ibs = ibs and any(event.pmu is ibs or event.attr.precise_ip for event in self._events)
        if uses_ibs and evidence.is_before(_IBS_FOLLOWS_TASKS):
            options += ("-a",)
            self.warnings.append("before Linux 6.2 IBS cannot follow one command, so the line records every CPU")
        args = (*(word for spec in dict.fromkeys(specs) for word in ("-e", spec)), *options)
        command = shlex.join(["perf", "record", *args])
        return RecordLine(summary, args, command, reader, tuple(dict.fromkeys(self.warnings)))


def _cycles(line: _Line) -> RecordLine:
    cores = line.able(line.hardware.core_pmus, "cycles")
    specs = [line.sampled(event) for pmu in cores for event in line.encoder.encode(f"{pmu.name}/cycles/")]
    return line.done(f"Samples where the cycles go{line.skid}", specs)


def _loads(line: _Line) -> RecordLine:
    pmus, facts = line.hardware.pmus, "with address, latency and data source."
    if spes := [pmu for pmu in pmus.values() if pmu.is_spe]:
        period = max(_SPE_PERIOD, *(pmu.number_cap("min_interval") or 0 for pmu in spes))
        terms = f"load_filter=1,ts_enable=1,jitter=1,period={period}"
        specs = [line.as_written(f"{pmu.name}/{terms}/") for pmu in line.able(spes, "SPE")]
        summary = f"SPE follows one operation in {period:,}, and keeps the loads among them, {facts}"
    elif "ibs_op" in pmus:
        specs = [line.as_written("ibs_op//")]
        summary = f"IBS follows operations of every kind; the loads among them come {facts}"
    else:
        cores = line.able((pmu for pmu in pmus.values() if "mem-loads" in pmu.event_names), "mem-loads, IBS or SPE")
        specs = []
        for pmu in cores:
            settings = [f"ldlat={_LOAD_LATENCY}"] if pmu.format("ldlat") else []
            spec = line.sampled(line.encoder.encode(f"{pmu.name}/mem-loads/")[0], *settings, precision=2)
            # Where a core names this event, its driver gives the data source only in a group that the event leads.
            specs.append(f"{{{pmu.name}/mem-loads-aux/,{spec}}}" if "mem-loads-aux" in pmu.event_names else spec)
        slow = f" that take more than about {_LOAD_LATENCY} cycles" if cores[0].format("ldlat") else ""
        summary = f"Samples loads{slow}, {facts}"
    return line.done(summary, specs, "-d", "-W", reader="perf mem report")


def _branches(line: _Line, chosen: Sequence[str]) -> RecordLine:
    is_power = line.hardware.arch_family == "powerpc"  # its cores all record branches, and show no cap for it
    recorders = (pmu for pmu in line.hardware.core_pmus if pmu.number_cap("branches") or is_power)
    specs, counted = [], dict[str, None]()
    wanted = [event for spec in chosen for event in line.encoder.encode(spec)]
    for pmu in line.able(recorders, "branch records (LBR or BRBE)"):
        most = pmu.number_cap("branch_counter_nr") or 0
        usual = [event for name in _BETWEEN_BRANCHES for event in line.on(pmu, name)][:most]
        logged = [event for event in wanted if event.pmu is pmu and most] if wanted else usual
        if len(logged) > most:
            raise line.refusal(f"{pmu.name} counts at most {most} events between branches, not {len(logged)}")
        # Zen 3 records branches for one event alone, and at no frequency.
        brs = line.on(pmu, "branch-brs")
        event, *_ = brs or line.encoder.encode(f"{pmu.name}/cycles/")
        group = [line.spelt(event, "branch_type=any", *(["period=1000003"] if brs else []))]
        # With no period a member only counts. perf's :S does that too, but it stops the recording of children.
        group += [line.spelt(e, "branch_type=counter", "period=0", modifiers=modifiers_of(e.attr)) for e in logged]
        specs.append(line.as_written("{" + ",".join(group) + "}" if logged else group[0]))
        counted |= dict.fromkeys(map(_short, logged))
    if missing := [event.name for event in wanted if _short(event) not in counted]:
        raise line.refusal(f"only a core PMU with caps/branch_counter_nr can count {missing[0]} between branches")
    if not counted:
        return line.done("Samples the last branches that were taken.", specs)
    summary = f"Samples the last branches that were taken, with the counts of {', '.join(counted)} between each two."
    return line.done(summary, specs, reader="pmuscan meta branches perf.data")


def _metric(line: _Line, index: Metrics, name: str) -> RecordLine:
    """A metric has a formula for each core type, and each of them may name events to sample."""
    metrics, chosen = index.named(name), dict[object, Event]()
    for metric in metrics:
        own = [event for spec in metric.events for event in index.formulas.events_of(spec)]
        advised = index.entries[name.lower(), metric.pmu].sample_with.lower().split()
        # Intel's tables add _PS to a name to mean its precise form.
        choices: list[Sequence[str]] = [(word, word.removesuffix("_ps")) for word in advised]
        if not choices and any(map(is_topdown_metric, own)):
            choices = [_TOPDOWN_EVENTS.get(name.lower().removeprefix("std.").removeprefix("tma_"), ())]
        found: list[Event] = []
        for names in choices if (pmu := line.hardware.pmus.get(metric.pmu)) else ():
            found += next(filter(None, (line.on(pmu, name) for name in names if pmu)), [])
        if not found:
            found = [event for event in own if _can_sample(line.encoder, event)]
            if unfit := [_short(event) for event in own if event not in found]:
                line.warnings.append(f"left out, as they cannot be sampled: {some_of(unfit)}")
        chosen |= {attr_key(event): event for event in found}
    if not (events := chosen.values()):
        raise line.refusal(metrics[0].reason or f"none of its events can be sampled; `stat -M {name}` counts them")
    # Few counters can do ppp, so several such events would take turns.
    precision = 3 if len({event.pmu for event in events}) == len(events) else 2
    specs = [
        line.sampled(event, modifiers=modifiers_of(event.attr), precision=precision) if _is_cores(event) else event.name
        for event in events
    ]
    return line.done(f"For {metrics[0].name}, samples {some_of(map(_short, events), 8)}{line.skid}", specs)


def _is_cores(event: Event) -> bool:
    return event.pmu is not None and event.pmu.kind == "core"


def _spec(line: _Line, spec: str) -> RecordLine:
    """A core's event outside a group is completed. All else goes to perf as it was written."""
    specs = []
    for item in parse_spec(line.encoder.perf_spelling(spec)):
        if isinstance(item, GroupNode):
            members = ",".join(node.text for node in item.members)
            specs.append(line.as_written(f"{{{members}}}:{item.modifiers}".rstrip(":")))
            continue
        events = [event for event in line.encoder.encode(item.text) if not event.implied]
        if any(event.support.status != UNSUPPORTED and not _can_sample(line.encoder, event) for event in events):
            raise line.refusal(f"{item.text} counts, but cannot sample; `pmuscan stat -e` counts it")
        if all(map(_is_cores, events)):
            settings = [_text(term) for term in item.terms or () if is_setting(term)]
            specs += [line.sampled(event, *settings, modifiers=item.modifiers) for event in events]
        else:
            specs.append(line.as_written(item.text))
    return line.done(f"Records {spec}{line.skid}", specs)


def _text(term: Term) -> str:
    value = term.written if re.fullmatch(r"[\w.\-]*", term.written) else f"'{term.written}'"
    return f"{term.name}={value}".rstrip("=")
