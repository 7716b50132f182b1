"""Why can't I count? Checks of the machine, then of each spec, or of every listed event."""

import errno
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from pmuscan.abi.cpulist import format_cpus
from pmuscan.abi.pmunames import folded
from pmuscan.errors import PmuscanError, SpecError
from pmuscan.live.groups import ANY, user_mode
from pmuscan.live.refusals import (
    ADMIN_REMEDY,
    PRIVILEGE_REMEDY,
    SECCOMP_REMEDY,
    Rights,
    errno_name,
    meaning,
    read_rights,
)
from pmuscan.live.trial import Trial, refusal_of
from pmuscan.resolve.index import EventIndex
from pmuscan.resolve.listing import EventInfo, list_events
from pmuscan.resolve.support import UNSUPPORTED
from pmuscan.spec.encoder import Encoder
from pmuscan.spec.event import TRIAL_PERIOD, Event, support_of
from pmuscan.spec.groups import groups_of
from pmuscan.sysfs.hardware import Hardware
from pmuscan.wording import did_you_mean, some_of

NO_REMEDY = "none needed"


class Finding(NamedTuple):
    """Use the fields by name; their order may change."""

    check: str  # a stable key, such as "paranoid"
    status: Literal["ok", "note", "warning", "error"]
    cause: str
    remedy: str = NO_REMEDY
    spec: str | None = None
    errno: str | None = None
    events: tuple[str, ...] = ()  # the specs that a summary stands for


# What each level of perf_event_paranoid adds (Documentation/admin-guide/perf-security.rst).
_FORBIDDEN = ("raw tracepoint data", "counting a whole CPU, and so uncore events", "counting in the kernel")


def diagnose(encoder: Encoder, specs: Sequence[str], *, all_events: bool = False) -> list[Finding]:
    hardware = encoder.hardware
    if all_events and not hardware.root.live:
        raise PmuscanError(f"only the running machine can open every event, and {hardware.root.label} is not that")
    rights = read_rights(hardware)
    findings = [
        core_pmu_finding(hardware),
        *_permissions(rights, hardware.root.live),
        *_watchdog(encoder),
        *_cpus(encoder.index, rights),
    ]
    if not specs and hardware.root.live:
        specs = ["task-clock:u", *(["cycles:u"] if hardware.core_pmus else [])]
    for spec in specs:
        findings += _spec(encoder, spec, rights, findings[0])
    return [*findings, *_survey(encoder, rights)] if all_events else findings


def core_pmu_finding(hardware: Hardware) -> Finding:
    if hardware.core_pmus:
        guest = "; this is a guest, so the hypervisor may hide some features" if hardware.is_guest else ""
        return Finding("core-pmu", "ok", f"core PMUs: {', '.join(pmu.name for pmu in hardware.core_pmus)}{guest}")
    meanwhile = "software events such as cpu-clock work without one"
    if "microsoft" in (hardware.kernel_release or "").lower():
        cause = "this is WSL, and Windows gives its virtual machine no PMU"
        remedy = (
            "run `wsl --update` on Windows 11, set hardwarePerformanceCounters=true under [wsl2] in .wslconfig, and "
            "run `wsl --shutdown`; WSL does not pass on every CPU's PMU, so some machines must boot Linux itself"
        )
    elif hardware.is_guest:
        cause = "this is a virtual machine, and its hypervisor gives it no PMU"
        remedy = "have the host pass the PMU through (QEMU: -cpu host,pmu=on), or use an instance type that does"
    else:
        cause = "the kernel has registered no core PMU: it lacks the driver, or firmware or a hypervisor hides the PMU"
        remedy = "see `dmesg | grep -i -e pmu -e 'performance events'`, and try a newer kernel"
    return Finding("core-pmu", "error", cause, f"{remedy}; {meanwhile}")


def _permissions(rights: Rights, live: bool) -> Iterator[Finding]:
    level = rights.paranoid
    setting = f"perf_event_paranoid is {level}"
    if level is not None and level > 2:
        setting += " (levels above 2 come from distribution patches)"
    if level is None:
        cause = "perf_event_paranoid cannot be read: /proc is absent, or the kernel has no perf events"
        yield Finding("paranoid", "note", cause, "mount /proc, or use a kernel with CONFIG_PERF_EVENTS")
    elif rights.is_locked_down:
        cause = f"{setting}: with such a patch, a process without CAP_SYS_ADMIN can count nothing"
        # On the running machine, opening an event tells whether the patch is there.
        yield Finding("paranoid", "warning" if live else "error", cause, ADMIN_REMEDY)
    elif rights.privileged:
        held = "CAP_SYS_ADMIN" if rights.sys_admin else "CAP_PERFMON"
        yield Finding("paranoid", "ok", f"{setting}, but this process has {held}")
    elif level > 0:
        cause = f"{setting}: without CAP_PERFMON, that forbids {'; '.join(reversed(_FORBIDDEN[: level + 1]))}"
        remedy = f"add :u to events; or {PRIVILEGE_REMEDY}" if level == 2 else PRIVILEGE_REMEDY
        yield Finding("paranoid", "warning", cause, remedy)
    else:
        yield Finding("paranoid", "ok", f"{setting}, which lets any user count")
    if rights.seccomp:
        cause = "a seccomp filter is active, and container runtimes' filters often block perf_event_open"
        yield Finding("seccomp", "warning", cause, SECCOMP_REMEDY)


def _watchdog(encoder: Encoder) -> Iterator[Finding]:
    hardware = encoder.hardware
    if not hardware.nmi_watchdog or not any(pmu.type is not None for pmu in hardware.core_pmus):
        return
    # The sysctl does not tell, as the buddy detector needs no counter.
    trials = map(Trial(hardware).is_counter_held, encoder.encode("cycles:u")) if hardware.root.live else ()
    holds = next((held for held in trials if held is not None), None)
    if holds is False:
        yield Finding("nmi-watchdog", "ok", "the NMI watchdog is on, but holds no counter")
    elif holds or hardware.arch_family == "x86":  # elsewhere the usual detectors need none
        verb = "holds" if holds else "may hold"
        cause = f"the NMI watchdog {verb} a counter, so a group that needs them all never runs"
        yield Finding("nmi-watchdog", "warning", cause, "sysctl kernel.nmi_watchdog=0 while you count")


def _cpus(index: EventIndex, rights: Rights) -> Iterator[Finding]:
    hardware = index.hardware
    online = set(hardware.online_cpus or hardware.cpus.present or ())
    bring_back = "write 1 to /sys/devices/system/cpu/cpuN/online"
    if offline := set(hardware.cpus.present or ()) - online:
        yield Finding("offline-cpus", "warning", f"the CPUs {format_cpus(offline)} are offline", bring_back)
    for pmu in hardware.core_pmus:
        if pmu.cpus is None:
            continue
        cpus = set(pmu.cpus) & online if online else set(pmu.cpus)
        if not cpus:
            cause = f"all CPUs of {pmu.name} are offline, so it counts nothing"
            yield Finding("offline-cpus", "warning", cause, bring_back)
        elif rights.allowed_cpus and not cpus.intersection(rights.allowed_cpus):
            cause = (
                f"the cpuset or affinity allows only the CPUs {format_cpus(rights.allowed_cpus)}, "
                f"so this process never runs on {pmu.name} ({format_cpus(cpus)}) and its events count nothing"
            )
            yield Finding("cpuset", "warning", cause, "widen it with taskset, or in the cgroup's cpuset.cpus")
    for cpuid in index.judge.unknown_cpuids():
        cause = f"no event table is for the CPU {cpuid}" if cpuid else "the CPU id cannot be told"
        remedy = "`pmuscan catalog fetch` brings newer tables; --catalog loads a vendor's; --cpuid gives the id"
        yield Finding("unknown-cpu", "warning", f"{cause}, so only sysfs and generic events have names", remedy)


def _spec(encoder: Encoder, spec: str, rights: Rights, core_pmu: Finding) -> list[Finding]:
    try:
        events = encoder.encode(spec)
    except SpecError as error:
        if error.kind == "no-core-pmu":
            return [Finding("spec", "error", f"it needs a core PMU, but {core_pmu.cause}", core_pmu.remedy, spec)]
        remedy = f"`pmuscan explain` and `pmuscan list` tell more{did_you_mean(error.suggestions)}"
        if error.kind == "no-tracefs":
            remedy = "mount -t tracefs nodev /sys/kernel/tracing, and run as a user who may read it"
        return [Finding("spec", "error", f"column {error.column}: {error.cause}", remedy, spec)]
    warnings = dict.fromkeys(warning for event in events for warning in event.warnings)
    findings = [
        Finding("spec", "warning", warning, "follow the warning, or go on if it is meant", spec) for warning in warnings
    ]
    if encoder.hardware.root.live:
        opened = probe(spec, events, rights)
        if (support := support_of(events)).status == UNSUPPORTED and all(finding.status == "ok" for finding in opened):
            remedy = "`pmuscan search` finds others like it"
            return [Finding("spec", "error", support.reason, remedy, spec)]
        return findings + opened
    cause = "it encodes; it was not opened, as the root is not the running machine"
    return [*findings, Finding("spec", "note", cause, "run `pmuscan doctor` on that machine to open it", spec)]


def probe(spec: str, events: Sequence[Event], rights: Rights) -> list[Finding]:
    """Opens a spec's events. One finding for each distinct outcome."""
    how = ", given a period," if any(event.needs_period for event in events) else ""
    outcomes: dict[tuple[int, str, str], list[str]] = {}
    for group in groups_of(events):
        number, event = _try_group(group.events)
        cause, remedy = meaning(number, event, rights, per_cpu=_is_per_cpu(event)) if number else ("", "")
        outcomes.setdefault((number, cause, remedy), []).append(event.pmu.name if event.pmu else "the kernel")
    return [
        Finding("spec", "error", f"{folded(pmus)}: {cause}", remedy, spec, errno_name(number))
        if number
        else Finding("spec", "ok", f"perf_event_open accepted it{how} on {folded(pmus)}", spec=spec)
        for (number, cause, remedy), pmus in outcomes.items()
    ]


def _try_group(group: Sequence[Event]) -> tuple[int, Event]:
    """The errno and the event that got it, or 0 and the leader. An event that only samples is given a period."""
    if offline := next((event for event in group if event.cpus == ()), None):
        return errno.ENODEV, offline
    per_cpu = next(filter(_is_per_cpu, group), None)
    attrs = [event.attr._replace(sample_period=TRIAL_PERIOD) if event.needs_period else event.attr for event in group]
    refusal = refusal_of(attrs, ANY, (per_cpu.cpus or (0,))[0]) if per_cpu else refusal_of(attrs)
    return (refusal.number, group[refusal.member]) if refusal else (0, group[0])


def _is_per_cpu(event: Event) -> bool:
    return event.pmu is not None and event.pmu.kind == "uncore"


_SURVEY = "all-events"
_REPORT = "if `pmuscan explain` calls one of these supported, please report it with this output and a snapshot"
_OPENED = Finding(_SURVEY, "ok", "opened")
_OPENED_IN_USER_MODE = Finding(_SURVEY, "ok", "in user mode alone, where no more is allowed")
_EXPLAIN = "`pmuscan explain` gives the reason for each"
_IDLE = Finding(_SURVEY, "note", "opened, but marked unsupported, so they should read 0", _EXPLAIN)


def _survey(encoder: Encoder, rights: Rights) -> Iterator[Finding]:
    """One finding for each cause, the commonest first, and then the totals. Each PMU's copy of an event counts."""
    outcomes: dict[Finding, list[tuple[str, str]]] = {}
    for info in list_events(encoder.index, list(encoder.hardware.pmus.values()), False, False):
        for pmu in info.pmus:
            for outcome in _outcomes(encoder, info, f"{pmu}/{info.name}/", rights):
                outcomes.setdefault(outcome, []).append((pmu, info.name))
    for outcome, found in sorted(outcomes.items(), key=lambda item: -len(item[1])):
        if outcome.status != "ok":
            count = f"{len(found):,} events" if len(found) > 1 else "1 event"
            pmus, names = dict.fromkeys(pmu for pmu, _ in found), (name or f"{pmu}//" for pmu, name in found)
            cause = f"{count} of {folded(pmus)} ({some_of(names, 3)}): {outcome.cause}"
            yield outcome._replace(cause=cause, events=tuple(f"{pmu}/{name}/" for pmu, name in found))
    opened = sum(len(found) for outcome, found in outcomes.items() if outcome.status == "ok" or outcome == _IDLE)
    modes = f" ({_OPENED_IN_USER_MODE.cause})" if _OPENED_IN_USER_MODE in outcomes else ""
    yield Finding(_SURVEY, "ok", f"{opened:,} of the {sum(map(len, outcomes.values())):,} listed events opened{modes}")


def _outcomes(encoder: Encoder, info: EventInfo, spec: str, rights: Rights) -> Iterator[Finding]:
    if info.parameters:
        remedy = "give one with its values to `pmuscan doctor`"
        yield Finding(_SURVEY, "note", "not tried, for want of parameters", remedy)
        return
    try:
        groups = groups_of(encoder.encode(spec))
    except SpecError:
        yield Finding(_SURVEY, "error", "listed, but refused by `pmuscan encode`", _REPORT)
        return
    for group in groups:
        number, event = _try_group(group.events)
        narrowed = number == errno.EACCES and not _is_per_cpu(event)
        if narrowed:
            number, narrow = _try_group([one._replace(attr=user_mode(one.attr)) for one in group.events])
            # A PMU that can exclude no mode refuses the second try for that, which is not the cause.
            knows_no_mode = number == errno.EINVAL and narrow.pmu and narrow.pmu.kind == "other"
            number, event = (errno.EACCES, event) if knows_no_mode else (number, narrow)
        is_foretold = group.events[-1].support.status == UNSUPPORTED
        if not number and is_foretold:
            yield _IDLE
        elif not number:
            yield _OPENED_IN_USER_MODE if narrowed else _OPENED
        elif is_foretold:
            cause = "refused, as `pmuscan list` foretells by marking them unsupported"
            yield Finding(_SURVEY, "note", cause, _EXPLAIN, errno=errno_name(number))
        else:
            cause, remedy = meaning(number, event, rights, per_cpu=_is_per_cpu(event))
            is_denial = number in (errno.EACCES, errno.EPERM)
            yield Finding(_SURVEY, "error", cause, remedy if is_denial else _REPORT, errno=errno_name(number))
