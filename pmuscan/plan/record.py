"""The `perf record` line that finds where in the code something happens. docs/recording.md gives each goal's line."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from pmuscan.abi.attr import HARDWARE, HW_CACHE, RAW, SOFTWARE
from pmuscan.abi.cpulist import format_cpus
from pmuscan.errors import PmuscanError, SpecError
from pmuscan.metrics.bindings import Metrics, groups_of
from pmuscan.plan.models import MachineCounters
from pmuscan.plan.plans import modifiers_of, plain_terms
from pmuscan.resolve import generic
from pmuscan.resolve.listing import EventInfo
from pmuscan.resolve.support import UNSUPPORTED
from pmuscan.resolve.tablefacts import Code, code_of, entries_with_facts
from pmuscan.spec.encoder import Encoder
from pmuscan.spec.event import Event, attr_key, is_topdown_metric
from pmuscan.spec.modifiers import is_setting
from pmuscan.spec.syntax import EventNode, members_of, parse_spec
from pmuscan.sysfs.pmu import Pmu
from pmuscan.wording import some_of

_TRIAL_PERIOD = 1 << 20  # stands for perf's default frequency while an event is held to the drivers' rules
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


class Recording(NamedTuple):
    summary: str  # a sentence on what is recorded
    perf_args: tuple[str, ...]  # the words after `perf record`
    read_command: str
    warnings: tuple[str, ...]

    @property
    def perf_command(self) -> str:
        """Quoted for a shell. The command to record goes after it."""
        return shlex.join(["perf", "record", *self.perf_args])


class CannotRecord(SpecError):
    """A goal that is understood, but that this machine cannot sample."""

    def __str__(self) -> str:
        return f"cannot record {self.spec[:200]}: {self.cause}"


def plan_recording(index: Metrics, goal: str, between_branches: Sequence[str] = ()) -> Recording:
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
        if any(goal.lower() in map(str.lower, groups_of(entry)) for entry in index.entries.values()):
            raise line.refusal(f"it is a group of metrics; choose one from `pmuscan metrics {goal}`") from None
        raise index.with_hint(error) from None
    return _spec(line, goal)


def only_samples(event: Event) -> bool:
    """Whether `perf stat` would be refused it, or would read 0."""
    pmu = event.pmu
    return event.needs_period or bool(pmu and (pmu.is_trace or "ldlat=" in plain_terms(pmu, event)))


def precise_events(encoder: Encoder, infos: Iterable[EventInfo]) -> Iterator[EventInfo]:
    """Those whose samples can point at the very instruction, on the PMUs where they can."""
    line = _Line(encoder, "")

    def is_precise(info: EventInfo, pmu: Pmu) -> bool:
        if pmu.kind != "core" or info.parameters:
            return pmu.is_spe
        event, *_ = encoder.builder.on_each(info.name, [(pmu, encoder.index.lookup(pmu, info.name.lower()))], ())
        return bool(line.most_precise(event)) and _can_sample(encoder, event)

    for info in infos:
        pmus = filter(None, map(encoder.hardware.pmus.get, info.pmus))
        if precise := tuple(pmu.name for pmu in pmus if is_precise(info, pmu)):
            yield info._replace(pmus=precise)


class _Line:
    """Spells events for perf, and holds each to the drivers' rules."""

    def __init__(self, encoder: Encoder, goal: str) -> None:
        self.encoder = encoder
        self.hardware = encoder.hardware
        self.goal = goal
        self.warnings: list[str] = []
        self.events: list[Event] = []
        self._pebs: dict[Pmu, set[Code | None]] = {}

    def refusal(self, cause: str) -> SpecError:
        return CannotRecord(self.goal, 1, cause)

    def cores(self) -> list[Pmu]:
        if cores := [pmu for pmu in self.hardware.core_pmus if self.encoder.builder.cpus(pmu) != ()]:
            return cores
        raise self.refusal(f"{self.encoder.builder.no_core_pmu().cause}. `--record cpu-clock` samples by a timer")

    def on(self, pmu: Pmu, name: str) -> list[Event]:
        """The event of this name, if the PMU can count it."""
        if not re.fullmatch(r"[\w.\-]+", name) or not self.encoder.index.lookup(pmu, name):
            return []
        return [event for event in self.encoder.encode(f"{pmu.name}/{name}/") if event.support.status != UNSUPPORTED]

    def sampled(self, event: Event, *settings: str, modifiers: str = "", precision: int = 3) -> str:
        """With its table's period and as precise as it can be, unless the settings and modifiers say otherwise."""
        has_rate = any(setting.lower().startswith(("period=", "freq=")) for setting in settings)
        if event.default_period and not has_rate:
            settings, has_rate = (*settings, f"period={event.default_period}"), True
        trial = settings if has_rate else (*settings, f"period={_TRIAL_PERIOD}")
        if "p" not in modifiers and precision:
            modifiers = modifiers.replace("P", "")
            *_, tried = self.encoder.encode(self.spelt(event, *trial, modifiers=modifiers))
            modifiers += "p" * min(self.most_precise(tried), precision)
        self.check(self.encoder.encode(self.spelt(event, *trial, modifiers=modifiers)))
        if event.pmu and event.cpus != self.encoder.builder.cpus(event.pmu) and "cpu=" not in "".join(settings):
            cpus = format_cpus(event.cpus or ())
            self.warnings.append(f"{event.name} has this code only on the CPUs {cpus}; add -C {cpus}, or use taskset")
        return self.spelt(event, *settings, modifiers=modifiers)

    def most_precise(self, event: Event) -> int:
        """Before Ice Lake, Intel's driver opens any event precisely, but only those that a table marks give samples."""
        pmu, attr, evidence = event.pmu, event.attr, self.encoder.evidence
        if pmu and evidence.driver(pmu).name == "intel" and evidence.intel_core(pmu).other_pebs is not None:
            if pmu not in self._pebs:
                marked = [entry.terms for entry in entries_with_facts(self.encoder.index, pmu) if entry.facts.pebs]
                marked += [
                    known.terms for known in pmu.events.values() if known.name.startswith(("mem-", "cpu-cycles"))
                ]
                self._pebs[pmu] = set(map(code_of, marked))
            is_cycles = (attr.type, attr.config) == (HARDWARE, 0)
            if not is_cycles and (
                attr.type != RAW or (attr.config & 0xFF, attr.config >> 8 & 0xFF) not in self._pebs[pmu]
            ):
                return 0
        return self.encoder.rules.most_precise(event) or 0

    def spelt(self, event: Event, *settings: str, modifiers: str = "") -> str:
        """By name where every perf knows the name, and otherwise as terms with the name as their label."""
        assert event.pmu
        pmu, is_hybrid = event.pmu, len(self.hardware.core_pmus) > 1
        name = _short(event)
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
                settings = (*settings, f"name={pmu.name}.{name}" if is_hybrid else f"name={name}")
            name = plain_terms(pmu, event)
        return f"{pmu.name}/{','.join((name, *settings))}/{modifiers}"

    def check(self, events: Sequence[Event]) -> None:
        for event in events:
            if event.support.status == UNSUPPORTED:
                raise self.refusal(event.support.reason)
        self.events += events
        self.warnings += [warning for event in events if not event.needs_period for warning in event.warnings]

    def leaves_out(self, cpus: Iterable[int], lack: str) -> None:
        if left := set(self.hardware.online_cpus or ()).difference(cpus):
            self.warnings.append(f"the CPUs {format_cpus(left)} have no {lack}, so nothing is recorded there")

    def done(self, summary: str, specs: Iterable[str], *options: str, reader: str = "perf report") -> Recording:
        fit = MachineCounters(self.encoder.index, watchdog=False).fit(self.events)
        if not fit.fits:
            self.warnings.append(f"the events take turns on the counters, so each misses some of the run: {fit.reason}")
        evidence = self.encoder.evidence
        drivers = {evidence.driver(event.pmu).name: event for event in self.events if event.pmu}
        uses_ibs = "ibs" in drivers or ("amd" in drivers and drivers["amd"].attr.precise_ip)
        if uses_ibs and evidence.is_before(_IBS_FOLLOWS_TASKS):
            options = (*options, "-a")
            self.warnings.append("before Linux 6.2 IBS cannot follow one command, so the line records every CPU")
        args = (*(word for spec in dict.fromkeys(specs) for word in ("-e", spec)), *options)
        return Recording(summary, args, reader, tuple(dict.fromkeys(self.warnings)))


def _cycles(line: _Line) -> Recording:
    specs = [line.sampled(event) for pmu in line.cores() for event in line.encoder.encode(f"{pmu.name}/cycles/")]
    return line.done(f"Samples where the cycles go{_precision(line)}.", specs)


def _precision(line: _Line) -> str:
    precise = [event.attr.precise_ip > 0 for event in line.events if event.pmu and event.pmu.kind == "core"]
    if all(precise):
        return ", precisely" if precise else ""
    return f"; {'some samples' if any(precise) else 'a sample'} may point a few instructions past the cause"


def _loads(line: _Line) -> Recording:
    pmus, facts = line.hardware.pmus, "with address, latency and data source"
    if spes := [pmu for pmu in pmus.values() if pmu.is_spe and line.encoder.builder.cpus(pmu) != ()]:
        period = max(_SPE_PERIOD, *(pmu.number_cap("min_interval") or 0 for pmu in spes))
        specs = [f"{pmu.name}/load_filter=1,ts_enable=1,jitter=1,period={period}/" for pmu in spes]
        line.check(line.encoder.encode(",".join(specs)))
        line.leaves_out((cpu for pmu in spes for cpu in pmu.cpus or line.hardware.online_cpus or ()), "SPE")
        summary = f"SPE follows one operation in {period:,}, and keeps the loads among them, {facts}."
    elif "ibs_op" in pmus:
        specs = ["ibs_op//"]
        line.check(line.encoder.encode(specs[0]))
        summary = f"IBS follows operations of every kind; the loads among them come {facts}."
    else:
        cores = [pmu for pmu in line.cores() if "mem-loads" in pmu.event_names]
        if not cores:
            raise line.refusal(f"the machine has none of mem-loads, AMD's IBS and Arm's SPE{_in_a_guest(line)}")
        specs = [_mem_loads(line, pmu) for pmu in cores]
        line.leaves_out((cpu for pmu in cores for cpu in pmu.cpus or line.hardware.online_cpus or ()), "mem-loads")
        slow = f" that take more than about {_LOAD_LATENCY} cycles" if cores[0].format("ldlat") else ""
        summary = f"Samples loads{slow}, {facts}."
    return line.done(summary, specs, "-d", "-W", reader="perf mem report")


def _mem_loads(line: _Line, pmu: Pmu) -> str:
    (event,) = line.encoder.encode(f"{pmu.name}/mem-loads/")
    settings = [f"ldlat={_LOAD_LATENCY}"] if pmu.format("ldlat") else []
    spec = line.sampled(event, *settings, precision=2)
    if pmu.number_cap("max_precise") == 0:
        raise line.refusal(f"{pmu.name} has no precise sampling{_in_a_guest(line)}")
    # Where a core names this event, its driver gives the data source only in a group that the event leads.
    return f"{{{pmu.name}/mem-loads-aux/,{spec}}}" if "mem-loads-aux" in pmu.event_names else spec


def _in_a_guest(line: _Line) -> str:
    return "; a virtual machine has that only if its hypervisor passes it on" if line.hardware.is_guest else ""


def _branches(line: _Line, chosen: Sequence[str]) -> Recording:
    is_power = line.hardware.arch_family == "powerpc"  # its cores all record branches, and show no cap for it
    cores = [pmu for pmu in line.cores() if pmu.number_cap("branches") or is_power]
    if not cores:
        raise line.refusal(f"no core PMU has caps/branches, and so LBR or BRBE{_in_a_guest(line)}")
    line.leaves_out((cpu for pmu in cores for cpu in pmu.cpus or line.hardware.online_cpus or ()), "branch records")
    wanted = [event for spec in chosen for event in line.encoder.encode(spec)]
    if wanted and not any(pmu.branch_counters for pmu in cores):
        raise line.refusal("no core PMU has caps/branch_counter_nr, so none counts events between branches; drop -e")
    logged = {pmu: _logged(line, pmu, wanted) for pmu in cores if pmu.branch_counters}
    for event in wanted:
        if not any(other.column == event.column and other.name == event.name for on in logged.values() for other in on):
            raise line.refusal(f"{event.name} is no event of {' or '.join(pmu.name for pmu in logged)}")
    specs = [_with_branches(line, pmu, logged.get(pmu, [])) for pmu in cores]
    summary = "Samples the last branches that were taken"
    if names := dict.fromkeys(_short(event) for events in logged.values() for event in events):
        summary += f", and between each two of them the counts of {', '.join(names)}"
    return line.done(summary + ".", specs, reader="pmuscan meta branches perf.data" if names else "perf report")


def _logged(line: _Line, pmu: Pmu, wanted: Sequence[Event]) -> list[Event]:
    most = pmu.number_cap("branch_counter_nr") or 0
    if not wanted:
        return [event for name in _BETWEEN_BRANCHES for event in line.on(pmu, name)][:most]
    own = [event for event in wanted if event.pmu is pmu]
    if len(own) > most:
        raise line.refusal(f"{pmu.name} counts at most {most} events between branches, not {len(own)}")
    return own


def _with_branches(line: _Line, pmu: Pmu, logged: Sequence[Event]) -> str:
    if "branch-brs" in pmu.event_names:  # Zen 3 records branches for this event alone, and at no frequency
        return line.sampled(line.on(pmu, "branch-brs")[0], "branch_type=any", "period=1000003", precision=0)
    (cycles,) = line.encoder.encode(f"{pmu.name}/cycles/")
    leader = line.sampled(cycles, "branch_type=any", precision=0)
    if not logged:
        return leader
    # With no period a member only counts. perf's :S does that too, but it stops the recording of children.
    members = [
        line.spelt(event, "branch_type=counter", "period=0", modifiers=modifiers_of(event.attr)) for event in logged
    ]
    group = "{" + ",".join((leader, *members)) + "}"
    line.check(line.encoder.encode(group)[1:])
    return group


def _short(event: Event) -> str:
    """Without its PMU and modifiers."""
    found = re.fullmatch(r"(?:\w+/(?=.+/))?([\w.\-]+)(?:[/:][A-Za-z]*)?", event.name)
    return found[1].lower() if found else event.name


def _metric(line: _Line, index: Metrics, name: str) -> Recording:
    """A metric has a formula for each core type, and each of them may name events to sample."""
    chosen: list[Event] = []
    source = "that its table names for finding"
    for key in (key for key in sorted(index.entries) if key[0] == name.lower()):
        entry, metric = index.entries[key], index.metric(key)
        name, pmus = entry.name, [pmu for pmu in line.hardware.core_pmus if pmu.name == metric.pmu]
        own = [event for spec in metric.events for event in index.formulas.events_of(spec) if not event.implied]
        # Intel's tables add _PS to a name to mean its precise form.
        advised = (word.lower() for word in entry.sample_with.split())
        found = [
            e for word in advised for pmu in pmus for e in line.on(pmu, word) or line.on(pmu, word.removesuffix("_ps"))
        ]
        if not found and any(map(is_topdown_metric, own)):
            twins = _TOPDOWN_EVENTS.get(key[0].removeprefix("std.").removeprefix("tma_"), ())
            found, source = [e for twin in twins for pmu in pmus for e in line.on(pmu, twin)][:1], "that stand for"
        if not found:
            found, source = [event for event in own if _can_sample(line.encoder, event)], "behind"
            if unfit := dict.fromkeys(_short(event) for event in own if event not in found):
                line.warnings.append(f"left out, as they cannot be sampled: {some_of(unfit)}")
        chosen += found
    if not chosen:
        reason = next((metric.reason for metric in index.named(name) if metric.reason), "")
        raise line.refusal(reason or f"none of its events can be sampled; `pmuscan stat -M {name}` counts them")
    # Few counters can do ppp, so several such events would take turns.
    precision = 3 if len({event.pmu for event in chosen}) == len(chosen) else 2
    specs = [
        line.sampled(event, modifiers=modifiers_of(event.attr), precision=precision) if _is_cores(event) else event.name
        for event in {attr_key(event): event for event in chosen}.values()
    ]
    names = ", ".join(dict.fromkeys(map(_short, chosen)))
    return line.done(f"Samples the events {source} {name} ({names}){_precision(line)}.", specs)


def _is_cores(event: Event) -> bool:
    return event.pmu is not None and event.pmu.kind == "core"


def _can_sample(encoder: Encoder, event: Event) -> bool:
    trial = event._replace(attr=event.attr._replace(sample_period=_TRIAL_PERIOD, sample_freq=0))
    return encoder.rules.checked([trial])[0].support.status != UNSUPPORTED


def _spec(line: _Line, spec: str) -> Recording:
    """A core's event outside a group is completed. All else goes to perf as it was written."""
    specs = []
    is_one_name = bool(line.encoder.index.find(spec.lower()))  # which may hold signs that the parser would take
    for item in [EventNode("name", spec, 1, spec)] if is_one_name else parse_spec(line.encoder.perf_spelling(spec)):
        text = ",".join(node.text for node in members_of(item))
        text = text if isinstance(item, EventNode) else f"{{{text}}}:{item.modifiers}".rstrip(":")
        events = [event for event in line.encoder.encode(text) if not event.implied]
        if isinstance(item, EventNode) and (
            unfit := [event for event in events if not _can_sample(line.encoder, event)]
        ):
            line.check(unfit)
            raise line.refusal(f"{item.text} counts, but cannot sample; `pmuscan stat -e` counts it")
        if isinstance(item, EventNode) and all(_is_cores(event) and event.attr.type != SOFTWARE for event in events):
            terms = [term for term in item.terms or () if is_setting(term)]
            settings = [term.name if term.value is None else f"{term.name}={_quoted(term.written)}" for term in terms]
            specs += [line.sampled(event, *settings, modifiers=item.modifiers) for event in events]
        else:
            line.check(events)
            specs.append(text)
    is_trace = any(event.pmu and event.pmu.is_trace for event in line.events)
    return line.done(f"{'Records' if is_trace else 'Samples'} {spec}{_precision(line)}.", specs)


def _quoted(value: str) -> str:
    return value if re.fullmatch(r"[\w.\-]+", value) else f"'{value}'"
