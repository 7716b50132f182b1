"""What each kernel driver refuses or needs, a row a rule, from the drivers of Linux 7.3. docs/drivers.md sums them up.

Which events a driver has at all is in resolve/support.py, and how many fit its counters is in plan/.
"""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from pmuscan.abi.attr import BRANCH_COUNTERS, SAMPLE_CALLCHAIN, SAMPLE_READ, SAMPLE_TID, SOFTWARE, Attr
from pmuscan.abi.terms import WORDS
from pmuscan.hardware.drivers import X86_CORES
from pmuscan.resolve.support import (
    ANY_THREAD_IN_GUEST,
    EXTENDED_TYPES_ON_ARM,
    UNSUPPORTED,
    UNVERIFIED,
    Evidence,
    Support,
    worst,
)
from pmuscan.spec import opencall as tests
from pmuscan.spec.event import Event, warned
from pmuscan.spec.opencall import OpenCall, Test, above_cap, above_sysctl, intel_counters, outside
from pmuscan.sysfs.pmu import Pmu


class Rule(NamedTuple):
    """A rule is broken by an attr that sets one of `fields`, if it names any, and passes `test`."""

    drivers: str  # as hardware/drivers.py names them, or "core", "uncore" or "all"
    fields: str
    problem: str  # {pmu} is the PMU, and {} is what the test gave
    remedy: str
    source: str
    test: Test = lambda call: True
    since: tuple[int, int] | None = None  # the first release with the rule
    until: tuple[int, int] | None = None  # the first without it
    is_uncertain: bool = False  # stable updates have dropped it from some of those releases
    repair: Callable[[OpenCall], Attr | None] | None = None  # an attr that counts the same and opens, if there is one
    needs_period: bool = False  # the event is fine once it samples
    for_members: bool = False  # it is only for the events after a group's leader
    term: str = ""  # it is only for a PMU that has this format field


_MODES = "exclude_user exclude_kernel exclude_hv"
_OTHER_MODES = "exclude_host exclude_guest exclude_idle"
_PERIOD = "sample_period sample_freq"
_BRANCHES = "branch_sample_type"
_X86 = "intel amd x86"
_IBS_ROUNDS_PERIODS = (6, 15)  # and has a shortest one
_NOT_WITH_CALL_STACK = 0b111_1111_1000  # any to cond
_NOT_IN_AMD_BRANCHES = 0b1100_1011_1000_0000  # abort_tx, in_tx, no_tx, stack, no_flags and no_cycles

_CORE, _BREAKPOINT = "kernel/events/core.c", "arch/*/kernel/hw_breakpoint.c"
_X86_CORE, _INTEL, _PT = "arch/x86/events/core.c", "arch/x86/events/intel/core.c", "arch/x86/events/intel/pt.c"
_LBR, _AMD, _IBS = "arch/x86/events/intel/lbr.c", "arch/x86/events/amd/core.c", "arch/x86/events/amd/ibs.c"
_UNCORES = "arch/x86/events/{msr,rapl,intel/cstate,intel/uncore,amd/uncore,amd/iommu}.c, drivers/perf/"
_ARM, _PMUV3, _SPE = "drivers/perf/arm_pmu.c", "drivers/perf/arm_pmuv3.c", "drivers/perf/arm_spe_pmu.c"
_APPLE = "drivers/perf/apple_m1_cpu_pmu.c"

# fmt: off
RULES = (
    # Every PMU
    Rule("all", "pinned exclusive", "only a group's leader can be pinned or exclusive",
         "put D or e on the group", _CORE, for_members=True),
    Rule("all", "", "a group's members must agree on inherit", "give all of them the term, or none", _CORE,
         lambda call: call.earlier[0].attr.inherit != call.attr.inherit, for_members=True),
    Rule("all", "aux_output aux_sample_size aux_pause aux_resume", "it needs a group that a trace PMU leads",
         "put the trace first in a group with it", _CORE, tests.has_no_trace_leader),
    Rule("all", "aux_output", "aux-output goes with neither aux-sample-size nor aux-action", "drop one of them", _CORE,
         lambda call: call.attr.aux_sample_size or call.attr.aux_pause or call.attr.aux_resume),
    Rule("all", "aux_start_paused", "only intel_pt and cs_etm can be paused", "put that aux-action on the trace",
         _CORE, lambda call: call.driver.name not in ("pt", "etm")),
    Rule("all", "inherit", "S does not go with inherit on this kernel", "drop one of them", _CORE,
         lambda call: call.attr.sample_type & SAMPLE_READ, until=(6, 12)),
    Rule("all", "inherit", "S with inherit needs the thread in each sample", "set PERF_SAMPLE_TID", _CORE,
         lambda call: call.attr.sample_type & (SAMPLE_READ | SAMPLE_TID) == SAMPLE_READ, since=(6, 12),
         repair=lambda call: call.attr._replace(sample_type=call.attr.sample_type | SAMPLE_TID)),
    Rule("core", "", "a group cannot span core PMUs, even behind a trace", "name one of them, as in {pmu}/NAME/",
         f"{_X86_CORE}, {_ARM}", tests.follows_another_core, for_members=True),
    Rule("all", "sample_freq", "the frequency is above {}", "lower it, or raise the sysctl", _CORE,
         lambda call: above_sysctl(call, call.attr.sample_freq, "perf_event_max_sample_rate")),
    Rule("all", "sample_max_stack", "max-stack is above {}", "lower it, or raise the sysctl",
         "kernel/events/callchain.c", lambda call: call.attr.sample_type & SAMPLE_CALLCHAIN
         and above_sysctl(call, call.attr.sample_max_stack, "perf_event_max_stack")),
    Rule("all", "config3", "this kernel's attr has no config3", "drop the term", _CORE, tests.unknown_word(3),
         until=(6, 3)),
    Rule("all", "config4", "this kernel's attr has no config4", "drop the term", _CORE, tests.unknown_word(4),
         until=(6, 19)),

    # Software events and breakpoints
    Rule("software breakpoint ibs dsu riscv apple", _BRANCHES, "{pmu} records no branches", "drop branch_type",
         f"{_CORE}, {_IBS}, {_ARM}, drivers/perf/{{arm_dsu_pmu,riscv_pmu}}.c"),
    Rule("software", "", "the software events end at 11", "use one's name", _CORE,
         lambda call: call.attr.type == SOFTWARE and call.attr.config > 11),
    Rule("breakpoint", "exclude_kernel", "the address is the kernel's", "drop u", "kernel/events/hw_breakpoint.c",
         lambda call: call.attr.config1 >> 56 == 0xFF),
    Rule("breakpoint", "", "a breakpoint cannot take x together with r or w", "use two breakpoints",
         _BREAKPOINT, lambda call: call.attr.bp_type > 4),
    Rule("breakpoint", "", "x86 cannot watch reads alone", "write :rw", _BREAKPOINT,
         lambda call: call.attr.bp_type == 1 and tests.is_on_x86(call)),
    Rule("breakpoint", "", "the CPU cannot watch that length", "leave it out, or give 1, 2, 4 or 8", _BREAKPOINT,
         tests.has_odd_length),
    Rule("breakpoint", "", "the address is not aligned for that length", "give a shorter length", _BREAKPOINT,
         tests.is_misaligned),

    # Uncore PMUs, and msr
    Rule("uncore msr", f"{_MODES} {_OTHER_MODES}", "{pmu} cannot filter by mode",
         "drop u, k, h, G, H and I", _UNCORES, lambda call: not call.driver.ignores_modes),
    Rule("uncore msr", _PERIOD, "{pmu} cannot sample", "drop period and freq", _UNCORES,
         lambda call: not call.pmu.is_trace),
    Rule("all", "", "a group can hold only one event of {pmu}", "take it out of the group",
         f"{_IBS}, drivers/perf/{{arm_dmc620_pmu,alibaba_uncore_drw_pmu}}.c",
         lambda call: not call.driver.takes_groups and tests.shares_pmu_in_group(call), for_members=True),
    Rule("rapl pt", "", "the config has bits that the driver does not know", "use only the PMU's terms",
         f"arch/x86/events/rapl.c, {_PT}", tests.has_stray_bits),
    Rule("free_running", "", "a free-running counter is event=0xff with a umask from 0x10", "use a named event",
         "arch/x86/events/intel/uncore.h", lambda call: call.term("event") != 0xFF or call.term("umask") < 0x10),
    Rule("cmn", "", "a watchpoint's eventid is 0 or 2", "use watchpoint_up or watchpoint_down",
         "drivers/perf/arm-cmn.c", lambda call: call.term("type") == 0x7770 and call.term("eventid") not in (0, 2)),
    Rule("dwc_pcie", "", "the type is 0 for time-based events or 1 for lane events", "start from a named event",
         "drivers/perf/dwc_pcie_pmu.c", lambda call: call.term("type") > 1),

    # x86 cores
    Rule(_X86, "precise_ip", "{}", "use fewer p, or P for the most that it has", _X86_CORE,
         lambda call: not tests.has_ibs(call) and above_cap(call, call.attr.precise_ip, "max_precise")),
    Rule(_X86, "precise_ip", "x86 opens a precise event only with a period", "add period=N or freq=N, or drop p",
         _X86_CORE, lambda call: not call.samples and not tests.has_ibs(call), since=(4, 10), needs_period=True),
    Rule(_X86, _BRANCHES, "{pmu} has no branch records here", "drop branch_type",
         f"{_AMD}, {_LBR}", lambda call: call.lacks_cap("branches")),

    # Intel cores
    Rule("intel", _BRANCHES, "{pmu} has no branch counters", "drop counter from branch_type", _INTEL,
         lambda call: call.attr.branch_sample_type & BRANCH_COUNTERS and call.lacks_cap("branch_counter_nr")),
    Rule("intel", _BRANCHES, "a branch counter takes only event and umask", "drop the other terms", _INTEL,
         lambda call: call.attr.branch_sample_type & BRANCH_COUNTERS and call.attr.config >> 16
         and not call.is_generic),
    Rule("intel", _BRANCHES, "a branch counter needs a group whose leader records branches",
         "write {{{pmu}/cycles,period=100003,branch_type=any/,{pmu}/branch-misses,branch_type=counter/}}", _INTEL,
         tests.logs_without_branches),
    Rule("intel", _BRANCHES, "a branch counter cannot be in a group that records call stacks",
         "write branch_type=any for branch_type=stack", _INTEL, tests.logs_beside_call_stack),
    Rule("intel", _BRANCHES, "only the first general counters can be branch counters, and none takes this event",
         "use its twin for the general counters, if it has one such as topdown.slots_p", _INTEL,
         lambda call: tests.logs_with_branches(call) and not intel_counters(call, 0)),
    Rule("intel", _BRANCHES, "this core's branch records have no call stacks", "drop stack from branch_type", _LBR,
         lambda call: call.attr.branch_sample_type & tests.CALL_STACK and not call.intel_core.has_call_stacks),
    Rule("intel", _BRANCHES, "a call stack goes with no other kind of branch", "write branch_type=stack", _LBR,
         lambda call: call.attr.branch_sample_type & tests.CALL_STACK
         and call.attr.branch_sample_type & _NOT_WITH_CALL_STACK),
    Rule("intel", _BRANCHES, "pp on this core needs the records of all branches in the event's own modes",
         "write branch_type=any, or p", _X86_CORE, tests.hides_branches_from_pebs),
    Rule("intel", "precise_ip", "PEBS on this core cannot take this event, or not with cmask, inv, edge or any",
         "drop p", "arch/x86/events/intel/ds.c", lambda call: intel_counters(call, 0) and not intel_counters(call, 1)),
    Rule("intel", "precise_ip", "none of the counters that can do ppp takes this event",
         "write pp, or P for the most that opens", _INTEL,
         lambda call: call.attr.precise_ip == 3 and intel_counters(call, 2) and not intel_counters(call, 3)),
    Rule("intel", "", *ANY_THREAD_IN_GUEST, _INTEL,
         lambda call: call.evidence.hardware.is_guest and call.term("any"), term="any"),
    Rule("intel", "", "the bits {} of config1 are reserved in the event's extra register", "clear them",
         f"{_X86_CORE}, {_INTEL}", tests.reserved_register_bits),
    Rule("intel", "sample_period", "the shortest period for this event is {}", "raise it", _INTEL,
         tests.below_intel_period),
    Rule("intel", "sample_period", "a period of 1 on branches uses BTS, which is for user space and not precise",
         "add u and drop p, or raise the period", _INTEL,
         lambda call: tests.is_branch_trace(call) and (call.attr.precise_ip or not call.attr.exclude_kernel)),
    Rule("intel", "aux_output", "aux-output needs a precise event", "add p", _INTEL,
         lambda call: not call.attr.precise_ip),
    Rule("intel", "", "in_tx and in_tx_cp go with neither p nor any", "drop one or the other", _INTEL,
         lambda call: call.attr.config >> 32 & 3 and not call.is_generic and (call.attr.precise_ip or call.term("any")),
         term="in_tx"),
    Rule("intel", _PERIOD, "in_tx_cp samples only with a period of 0x7fffffff or more", "raise it, or drop in_tx_cp",
         _INTEL, lambda call: call.term("in_tx_cp") and call.attr.sample_period < 0x7FFFFFFF),
    Rule("intel", "sample_freq", "acr_mask needs a period, not a frequency", "write period=N", _INTEL,
         lambda call: call.term("acr_mask")),
    Rule("intel", "precise_ip", "acr_mask does not go with ppp", "write pp", _INTEL,
         lambda call: call.attr.precise_ip == 3 and call.term("acr_mask")),

    # Top-down
    Rule("intel", "", "slots and the topdown events take no filter such as cmask, inv or edge", "drop the term", _INTEL,
         tests.has_topdown_filter),
    Rule("intel", f"{_PERIOD} precise_ip", "a topdown event cannot sample",
         "sample another member, as in {{slots,cycles/period=N/,topdown-retiring}}:S", _INTEL, tests.is_metric),
    Rule("intel", "", "slots cannot sample while it leads topdown events",
         "sample another member, as in {{slots,cycles/period=N/,topdown-retiring}}:S", _INTEL,
         lambda call: tests.is_metric(call) and call._replace(attr=call.earlier[0].attr).samples, for_members=True),

    # AMD cores, whose precise cycles and micro-ops go on to IBS
    Rule("amd", "precise_ip", "only cycles, r76 and rc1 can be precise on AMD, and at most pp",
         "use one of those, or ibs_op//", _IBS, tests.has_ibs),
    Rule("amd", _BRANCHES, "AMD's branch records have no call stack, transactions, no_flags or no_cycles",
         "drop that from branch_type", "arch/x86/events/amd/lbr.c",
         lambda call: call.attr.branch_sample_type & _NOT_IN_AMD_BRANCHES),
    Rule("amd", _BRANCHES, "Zen 3 records branches only for branch-brs, with a period above 16",
         "write cpu/branch-brs,period=N,branch_type=any/", "arch/x86/events/amd/brs.c",
         lambda call: "branch-brs" in call.pmu.event_names
         and (call.term("event") != 0xC4 or call.attr.sample_period <= 16)),
    Rule("ibs", "", "IBS only samples, so it opens only with a period", "add period=N or freq=N", _IBS,
         lambda call: not call.samples and not tests.ibs_period(call), needs_period=True),
    Rule("ibs", "", "the shortest period of {pmu} is {}", "raise it", _IBS, tests.below_ibs_period,
         since=_IBS_ROUNDS_PERIODS),
    Rule("ibs", "sample_period", "before Linux 6.15 and its stable backports, IBS takes only a multiple of 16",
         "write period={}", _IBS,
         lambda call: call.attr.sample_period % 16 and (call.attr.sample_period | 15) + 1,
         until=_IBS_ROUNDS_PERIODS, is_uncertain=True),
    Rule("ibs", _PERIOD, "the low 16 bits of config already hold a period", "give it in one place", _IBS,
         lambda call: call.attr.config & 0xFFFF),
    Rule("ibs", _MODES, "IBS cannot exclude a mode in hardware",
         "write {pmu}/{}/ with the modifier, so that the kernel filters the samples", _IBS,
         lambda call: tests.cannot_filter_ibs(call) and call.pmu.format("swfilt")
         and ("cnt_ctl=1,swfilt=1" if call.term("cnt_ctl") else "swfilt=1")),
    Rule("ibs", _MODES, "IBS cannot exclude a mode", "drop u, k and h", _IBS,
         lambda call: tests.cannot_filter_ibs(call) and not call.pmu.format("swfilt")),
    Rule("ibs", _OTHER_MODES, "IBS cannot exclude guests, the host or idle time", "drop G, H and I", _IBS),
    Rule("ibs", "", "ldlat is 0, or from 128 to 2048", "give such a value", _IBS, outside("ldlat", 128, 2048)),
    Rule("ibs", "", "fetchlat is 0, or from 128 to 1920", "give such a value", _IBS, outside("fetchlat", 128, 1920)),

    # Intel Processor Trace
    Rule("pt", "", "the CPU's trace lacks {}", "drop the term", _PT, tests.missing_trace_features),
    Rule("pt", "", "the trace cannot take {}", "choose one of those", _PT, tests.trace_value_not_offered),
    Rule("pt", "", "fup_on_ptw needs ptw", "add ptw", _PT,
         lambda call: call.term("fup_on_ptw") and not call.term("ptw")),
    Rule("pt", "", "branch=1 needs pt=1", "drop pt=0", _PT,
         lambda call: call.term("branch") and call.pmu.format("pt") and not call.term("pt")),
    Rule("pt", "", "Broadwell cannot trace without branches", "drop branch=0", _PT,
         lambda call: call.term("pt") and not call.term("branch")
         and any(core.caps.get("pmu_name") == "broadwell" for core in call.evidence.hardware.core_pmus)),

    # Arm cores
    Rule("pmuv3 apple", "", "a generic event cannot name its PMU on this kernel", "use the core's own event", _ARM,
         lambda call: call.is_generic and call.attr.config >> 32, until=EXTENDED_TYPES_ON_ARM,
         repair=tests.as_arm_code),
    Rule("pmuv3 spe", "exclude_idle", "{pmu} cannot exclude idle time", "drop I", f"{_PMUV3}, {_SPE}"),
    Rule("pmuv3", "", "threshold={}", "lower it; 0 means that the core has no thresholds", _PMUV3,
         lambda call: call.attr.config1 and above_cap(call, call.term("threshold"), "threshold_max")),
    Rule("pmuv3", _BRANCHES, "{pmu} has no branch records (BRBE)", "drop branch_type", _ARM,
         lambda call: call.lacks_cap("branches")),
    Rule("pmuv3", _BRANCHES, "BRBE cannot record only guests, or only the hypervisor", "drop G or h",
         "drivers/perf/arm_brbe.c",
         lambda call: call.attr.exclude_host or (call.attr.exclude_user and call.attr.exclude_kernel)),
    Rule("apple", "", "Apple's cores cannot count in guests on this kernel", "drop G", _APPLE,
         lambda call: not call.attr.exclude_guest, until=(6, 15),
         repair=lambda call: None if call.attr.exclude_host else call.attr._replace(exclude_guest=True)),

    # Arm's Statistical Profiling Extension
    Rule("spe", "sample_freq", "SPE takes a period, not a frequency", "write period=N", _SPE),
    Rule("spe", "", "SPE cannot filter on the event bits {}", "keep to the bits of caps/event_filter", _SPE,
         tests.unknown_spe_events),
)
# fmt: on


class DriverRules:
    """Holds encoded events to the rules: repairs an attr where that keeps its meaning, and otherwise warns."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._chosen: dict[tuple[Pmu, bool, bool], list[Rule]] = {}

    def __reduce__(self) -> tuple[object, ...]:
        return DriverRules, (self._evidence,)  # a machine can be pickled, and a rule's test cannot

    def checked(self, events: Sequence[Event], *, only_words: bool = False) -> list[Event]:
        """`only_words` promises that the attrs hold just a type and config words, which spares most rules."""
        done = []
        groups: dict[int, list[Event]] = {}
        for event in events:
            earlier = [] if event.group is None else groups.setdefault(event.group, [])
            done.append(self._checked(event, earlier, only_words))
            earlier.append(event)
        return done

    def most_precise(self, event: Event) -> int | None:
        """The highest precise_ip for which the event breaks no more rules, or None where the PMU does not tell."""
        if event.pmu is None:
            return None
        # AMD's max_precise is 0, as the core counters themselves are never precise.
        most = 2 if tests.ibs_of(event, self._evidence) else event.pmu.number_cap("max_precise")
        if most is None:  # the other drivers pay precise_ip no heed
            return None if self._evidence.driver(event.pmu).name in ("", *X86_CORES) else 0

        def refusing(level: int) -> set[Rule]:
            broken = self._broken(event._replace(attr=event.attr._replace(precise_ip=level)), (), only_words=False)
            return {rule for rule, *_ in broken if not (rule.needs_period or rule.is_uncertain)}

        return next((level for level in range(min(most, 3), 0, -1) if refusing(level) <= refusing(0)), 0)

    def _checked(self, event: Event, earlier: Sequence[Event], only_words: bool) -> Event:
        if event.support.status == UNSUPPORTED:
            event = warned(event, event.support.reason)
        for rule, call, detail in self._broken(event, earlier, only_words):
            if rule.repair and (repaired := rule.repair(call._replace(attr=event.attr))):
                event = event._replace(attr=repaired)
                continue
            advice = f"{rule.problem}; {rule.remedy}".format(detail, pmu=call.pmu.stem.rstrip("_"))
            if rule.needs_period:
                event = warned(event._replace(needs_period=True), advice)
            elif rule.is_uncertain:
                doubt = Support(UNVERIFIED, f"the kernel may refuse it: {advice}")
                event = warned(event._replace(support=worst([event.support, doubt])), doubt.reason)
            else:
                used = ", ".join(field for field in rule.fields.split() if getattr(call.attr, field))
                refusal = Support(UNSUPPORTED, f"the kernel will refuse {used or 'it'}: {advice}")
                if refusal != event.support:
                    event = warned(event._replace(support=worst([event.support, refusal])), refusal.reason)
        return event

    def _broken(self, event: Event, earlier: Sequence[Event], only_words: bool) -> list[tuple[Rule, OpenCall, object]]:
        """Each with what its test gave."""
        pmu, attr = tests.forwarded_to_ibs(event, self._evidence)
        if pmu is None or not (rules := self._rules(pmu, only_words, bool(earlier))):
            return []
        call = OpenCall(pmu, attr, earlier, self._evidence)
        broken = []
        for rule in rules:
            is_used = not rule.fields or any(getattr(attr, field) for field in rule.fields.split())
            if is_used and (detail := rule.test(call)):
                broken.append((rule, call, detail))
        return broken

    def _rules(self, pmu: Pmu, only_words: bool, is_member: bool) -> list[Rule]:
        key = pmu, only_words, is_member
        if key not in self._chosen:
            evidence = self._evidence
            self._chosen[key] = [
                rule
                for rule in _rules_of(evidence.driver(pmu).name, pmu.kind)
                if (not only_words or rule.fields in ("", *WORDS))
                and (is_member or not rule.for_members)
                and (not rule.term or rule.term in pmu.format_names)
                and not (rule.since and evidence.is_before(rule.since))
                and (not rule.until or evidence.is_before(rule.until))
            ]
        return self._chosen[key]


@functools.cache  # a server has hundreds of PMUs, and few drivers
def _rules_of(driver: str, kind: str) -> list[Rule]:
    return [rule for rule in RULES if not {"all", driver, kind}.isdisjoint(rule.drivers.split())]
