"""What each kernel driver refuses or needs, a row a rule, from the drivers of Linux 7.3. docs/drivers.md sums them up.

Which events a driver has at all is in resolve/support.py, and how many fit its counters is in plan/.
"""

from collections.abc import Callable
from typing import NamedTuple

from pmuscan.abi.attr import BRANCH_COUNTERS, SAMPLE_CALLCHAIN, SAMPLE_READ, SAMPLE_TID, SOFTWARE, Attr
from pmuscan.resolve.support import EXTENDED_TYPES_ON_ARM
from pmuscan.spec import cases
from pmuscan.spec.cases import Case, Test, above_cap, above_sysctl, not_offered, outside, without_cap


class Rule(NamedTuple):
    """A rule is broken by an attr that sets one of `fields`, if it names any, and passes `test`."""

    drivers: str  # as resolve/drivers.py names them, or "core", "uncore" or "all"
    fields: str
    problem: str  # {pmu} is the PMU, and {} is what the test gave
    remedy: str
    source: str
    test: Test = cases.always
    since: tuple[int, int] | None = None  # the first release with the rule
    until: tuple[int, int] | None = None  # the first without it
    repair: Callable[[Case], Attr | None] | None = None  # an attr that counts the same and opens, if there is one
    needs_period: bool = False  # the event is fine once it samples
    for_members: bool = False  # it is only for the events after a group's leader


_MODES = "exclude_user exclude_kernel exclude_hv"
_OTHER_MODES = "exclude_host exclude_guest exclude_idle"
_PERIOD = "sample_period sample_freq"
_BRANCHES = "branch_sample_type"
_X86 = "intel amd x86"
_NOT_IN_AMD_BRANCHES = 0b1100_1011_1000_0000  # abort_tx, in_tx, no_tx, stack, no_flags and no_cycles

_CORE, _BREAKPOINT = "kernel/events/core.c", "arch/*/kernel/hw_breakpoint.c"
_X86_CORE, _INTEL, _PT = "arch/x86/events/core.c", "arch/x86/events/intel/core.c", "arch/x86/events/intel/pt.c"
_AMD, _IBS = "arch/x86/events/amd/core.c", "arch/x86/events/amd/ibs.c"
_UNCORES = "arch/x86/events/{msr,rapl,intel/cstate,intel/uncore,amd/uncore,amd/iommu}.c, drivers/perf/"
_ARM, _PMUV3, _SPE = "drivers/perf/arm_pmu.c", "drivers/perf/arm_pmuv3.c", "drivers/perf/arm_spe_pmu.c"
_APPLE = "drivers/perf/apple_m1_cpu_pmu.c"

# fmt: off
RULES = (
    # Every PMU
    Rule("all", "pinned exclusive", "only a group's leader can be pinned or exclusive",
         "put D or e on the group", _CORE, for_members=True),
    Rule("all", "", "a group's members must agree on inherit", "give all of them the term, or none", _CORE,
         lambda case: case.earlier[0].attr.inherit != case.attr.inherit, for_members=True),
    Rule("all", "aux_output aux_sample_size aux_pause aux_resume", "it needs a group that a trace PMU leads",
         "put the trace first in a group with it", _CORE, cases.has_no_trace_leader),
    Rule("all", "aux_output", "aux-output goes with neither aux-sample-size nor aux-action", "drop one of them", _CORE,
         lambda case: case.attr.aux_sample_size or case.attr.aux_pause or case.attr.aux_resume),
    Rule("all", "aux_start_paused", "only intel_pt and cs_etm can be paused", "put that aux-action on the trace",
         _CORE, lambda case: case.evidence.driver(case.pmu) not in ("pt", "etm")),
    Rule("all", "inherit", "S does not go with inherit on this kernel", "drop one of them", _CORE,
         lambda case: case.attr.sample_type & SAMPLE_READ, until=(6, 12)),
    Rule("all", "inherit", "S with inherit needs the thread in each sample", "set PERF_SAMPLE_TID", _CORE,
         lambda case: case.attr.sample_type & (SAMPLE_READ | SAMPLE_TID) == SAMPLE_READ, since=(6, 12),
         repair=lambda case: case.attr._replace(sample_type=case.attr.sample_type | SAMPLE_TID)),
    Rule("core", "", "a group cannot span core PMUs, even behind a trace", "name one of them, as in {pmu}/NAME/",
         f"{_X86_CORE}, {_ARM}", cases.follows_another_core, for_members=True),
    Rule("all", "sample_freq", "the frequency is above {}", "lower it, or raise the sysctl", _CORE,
         above_sysctl("sample_freq", "perf_event_max_sample_rate")),
    Rule("all", "sample_max_stack", "max-stack is above {}", "lower it, or raise the sysctl",
         "kernel/events/callchain.c", lambda case: case.attr.sample_type & SAMPLE_CALLCHAIN
         and above_sysctl("sample_max_stack", "perf_event_max_stack")(case)),
    Rule("all", "config3", "this kernel's attr has no config3", "drop the term", _CORE, cases.unknown_word(3),
         until=(6, 3)),
    Rule("all", "config4", "this kernel's attr has no config4", "drop the term", _CORE, cases.unknown_word(4),
         until=(6, 19)),

    # Software events and breakpoints
    Rule("software breakpoint ibs dsu riscv apple", _BRANCHES, "{pmu} records no branches", "drop branch_type",
         f"{_CORE}, {_IBS}, {_ARM}, drivers/perf/{{arm_dsu_pmu,riscv_pmu}}.c"),
    Rule("software", "", "the software events end at 11", "use one's name", _CORE,
         lambda case: case.attr.type == SOFTWARE and case.attr.config > 11),
    Rule("breakpoint", "exclude_kernel", "the address is the kernel's", "drop u", "kernel/events/hw_breakpoint.c",
         lambda case: case.attr.config1 >> 56 == 0xFF),
    Rule("breakpoint", "", "a breakpoint cannot take x together with r or w", "use two breakpoints",
         _BREAKPOINT, lambda case: case.attr.bp_type > 4),
    Rule("breakpoint", "", "x86 cannot watch reads alone", "write :rw", _BREAKPOINT,
         lambda case: case.attr.bp_type == 1 and cases.is_on_x86(case)),
    Rule("breakpoint", "", "the CPU cannot watch that length", "leave it out, or give 1, 2, 4 or 8", _BREAKPOINT,
         cases.has_odd_length),
    Rule("breakpoint", "", "the address is not aligned for that length", "give a shorter length", _BREAKPOINT,
         cases.is_misaligned),

    # Uncore PMUs, and msr
    Rule("uncore msr", f"{_MODES} {_OTHER_MODES}", "{pmu} cannot filter by mode",
         "drop u, k, h, G, H and I", _UNCORES, lambda case: case.evidence.driver(case.pmu) != "unfiltered"),
    Rule("uncore msr", _PERIOD, "{pmu} cannot sample", "drop period and freq", _UNCORES,
         lambda case: not case.pmu.is_trace),
    Rule("ibs dmc620 ali_drw", "", "a group can hold only one event of {pmu}", "take it out of the group",
         f"{_IBS}, drivers/perf/{{arm_dmc620_pmu,alibaba_uncore_drw_pmu}}.c", cases.shares_pmu_in_group,
         for_members=True),
    Rule("rapl pt", "", "the config has bits that the driver does not know", "use only the PMU's terms",
         f"arch/x86/events/rapl.c, {_PT}", cases.has_stray_bits),
    Rule("free_running", "", "a free-running counter is event=0xff with a umask from 0x10", "use a named event",
         "arch/x86/events/intel/uncore.h", lambda case: case.term("event") != 0xFF or case.term("umask") < 0x10),
    Rule("cmn", "", "a watchpoint's eventid is 0 or 2", "use watchpoint_up or watchpoint_down",
         "drivers/perf/arm-cmn.c", lambda case: case.term("type") == 0x7770 and case.term("eventid") not in (0, 2)),
    Rule("dwc_pcie", "", "the type is 0 for time-based events or 1 for lane events", "start from a named event",
         "drivers/perf/dwc_pcie_pmu.c", lambda case: case.term("type") > 1),

    # x86 cores
    Rule(_X86, "precise_ip", "{}", "use fewer p, or P for the most that it has", _X86_CORE,
         lambda case: not cases.has_ibs(case) and above_cap(lambda c: c.attr.precise_ip, "max_precise")(case)),
    Rule(_X86, "precise_ip", "x86 opens a precise event only with a period", "add period=N or freq=N, or drop p",
         _X86_CORE, lambda case: not case.samples and not cases.has_ibs(case), since=(4, 10), needs_period=True),
    Rule(_X86, _BRANCHES, "{pmu} has no branch records here", "drop branch_type",
         f"{_AMD}, arch/x86/events/intel/lbr.c", lambda case: case.lacks_cap("branches")),

    # Intel cores
    Rule("intel", _BRANCHES, "{pmu} has no branch counters", "drop counter from branch_type", _INTEL,
         lambda case: case.attr.branch_sample_type & BRANCH_COUNTERS and case.lacks_cap("branch_counter_nr")),
    Rule("intel", _BRANCHES, "a branch counter takes only event and umask", "drop the other terms", _INTEL,
         lambda case: case.attr.branch_sample_type & BRANCH_COUNTERS and case.attr.config >> 16
         and not case.is_generic),
    Rule("intel", "", "the bits {} of config1 are reserved in the event's extra register", "clear them",
         f"{_X86_CORE}, {_INTEL}", cases.reserved_register_bits),
    Rule("intel", "sample_period", "the shortest period for this event is {}", "raise it", _INTEL,
         cases.below_intel_period),
    Rule("intel", "sample_period", "a period of 1 on branches uses BTS, which is for user space and not precise",
         "add u and drop p, or raise the period", _INTEL,
         lambda case: cases.is_branch_trace(case) and (case.attr.precise_ip or not case.attr.exclude_kernel)),
    Rule("intel", "aux_output", "aux-output needs a precise event", "add p", _INTEL,
         lambda case: not case.attr.precise_ip),
    Rule("intel", "", "in_tx and in_tx_cp go with neither p nor any", "drop one or the other", _INTEL,
         lambda case: case.attr.config >> 32 & 3 and (case.term("in_tx") or case.term("in_tx_cp"))
         and (case.attr.precise_ip or case.term("any"))),
    Rule("intel", _PERIOD, "in_tx_cp samples only with a period of 0x7fffffff or more", "raise it, or drop in_tx_cp",
         _INTEL, lambda case: case.term("in_tx_cp") and case.attr.sample_period < 0x7FFFFFFF),
    Rule("intel", "sample_freq", "acr_mask needs a period, not a frequency", "write period=N", _INTEL,
         lambda case: case.term("acr_mask")),
    Rule("intel", "precise_ip", "acr_mask does not go with ppp", "write pp", _INTEL,
         lambda case: case.attr.precise_ip == 3 and case.term("acr_mask")),

    # Top-down
    Rule("intel", "", "slots and the topdown events take no filter such as cmask, inv or edge", "drop the term", _INTEL,
         cases.has_topdown_filter),
    Rule("intel", f"{_PERIOD} precise_ip", "a topdown event cannot sample",
         "sample another member, as in {{slots,cycles/period=N/,topdown-retiring}}:S", _INTEL, cases.is_metric),
    Rule("intel", "", "slots cannot sample while it leads topdown events",
         "sample another member, as in {{slots,cycles/period=N/,topdown-retiring}}:S", _INTEL,
         lambda case: cases.is_metric(case) and case._replace(attr=case.earlier[0].attr).samples, for_members=True),

    # AMD cores, whose precise cycles and micro-ops go on to IBS
    Rule("amd", "precise_ip", "only cycles, r76 and rc1 can be precise on AMD, and at most pp",
         "use one of those, or ibs_op//", _IBS, cases.has_ibs),
    Rule("amd", _BRANCHES, "AMD's branch records have no call stack, transactions, no_flags or no_cycles",
         "drop that from branch_type", "arch/x86/events/amd/lbr.c",
         lambda case: case.attr.branch_sample_type & _NOT_IN_AMD_BRANCHES),
    Rule("amd", _BRANCHES, "Zen 3 records branches only for branch-brs, with a period above 16",
         "write cpu/branch-brs,period=N,branch_type=any/", "arch/x86/events/amd/brs.c",
         lambda case: "branch-brs" in case.pmu.event_names
         and (case.term("event") != 0xC4 or case.attr.sample_period <= 16)),
    Rule("ibs", "", "IBS only samples, so it opens only with a period", "add period=N or freq=N", _IBS,
         lambda case: not case.samples and not cases.ibs_period(case), needs_period=True),
    Rule("ibs", "", "the shortest period of {pmu} is {}", "raise it", _IBS, cases.below_ibs_period,
         since=cases.IBS_ROUNDS_PERIODS),
    Rule("ibs", "sample_period", "IBS takes only a multiple of 16 on this kernel", "write period={}", _IBS,
         lambda case: case.attr.sample_period % 16 and (case.attr.sample_period | 15) + 1,
         until=cases.IBS_ROUNDS_PERIODS),
    Rule("ibs", _PERIOD, "the low 16 bits of config already hold a period", "give it in one place", _IBS,
         lambda case: case.attr.config & 0xFFFF),
    Rule("ibs", _MODES, "IBS cannot exclude a mode in hardware",
         "write {pmu}/{}/ with the modifier, so that the kernel filters the samples", _IBS,
         lambda case: cases.cannot_filter_ibs(case) and case.pmu.format("swfilt")
         and ("cnt_ctl=1,swfilt=1" if case.term("cnt_ctl") else "swfilt=1")),
    Rule("ibs", _MODES, "IBS cannot exclude a mode", "drop u, k and h", _IBS,
         lambda case: cases.cannot_filter_ibs(case) and not case.pmu.format("swfilt")),
    Rule("ibs", _OTHER_MODES, "IBS cannot exclude guests, the host or idle time", "drop G, H and I", _IBS),
    Rule("ibs", "", "ldlat is 0, or from 128 to 2048", "give such a value", _IBS, outside("ldlat", 128, 2048)),
    Rule("ibs", "", "fetchlat is 0, or from 128 to 1920", "give such a value", _IBS, outside("fetchlat", 128, 1920)),

    # Intel Processor Trace
    Rule("pt", "", "the CPU's trace lacks {}", "drop the term", _PT,
         without_cap("cyc cyc_thresh psb_period", "psb_cyc")),
    Rule("pt", "", "the CPU's trace lacks {}", "drop the term", _PT, without_cap("mtc mtc_period", "mtc")),
    Rule("pt", "", "the CPU's trace lacks {}", "drop the term", _PT, without_cap("ptw fup_on_ptw", "ptwrite")),
    Rule("pt", "", "the CPU's trace lacks {}", "drop the term", _PT, without_cap("pwr_evt", "power_event_trace")),
    Rule("pt", "", "the CPU's trace lacks {}", "drop the term", _PT, without_cap("event", "event_trace")),
    Rule("pt", "", "the CPU's trace lacks {}", "drop the term", _PT, without_cap("notnt", "tnt_disable")),
    Rule("pt", "", "the trace cannot take {}", "choose one of those", _PT,
         not_offered("psb_period", "psb_periods")),
    Rule("pt", "", "the trace cannot take {}", "choose one of those", _PT,
         not_offered("cyc_thresh", "cycle_thresholds")),
    Rule("pt", "", "the trace cannot take {}", "choose one of those", _PT,
         not_offered("mtc_period", "mtc_periods", "mtc")),
    Rule("pt", "", "fup_on_ptw needs ptw", "add ptw", _PT,
         lambda case: case.term("fup_on_ptw") and not case.term("ptw")),
    Rule("pt", "", "branch=1 needs pt=1", "drop pt=0", _PT,
         lambda case: case.term("branch") and case.pmu.format("pt") and not case.term("pt")),
    Rule("pt", "", "Broadwell cannot trace without branches", "drop branch=0", _PT,
         lambda case: case.term("pt") and not case.term("branch")
         and any(core.caps.get("pmu_name") == "broadwell" for core in case.evidence.hardware.core_pmus)),

    # Arm cores
    Rule("pmuv3 apple", "", "a generic event cannot name its PMU on this kernel", "use the core's own event", _ARM,
         cases.names_its_pmu, until=EXTENDED_TYPES_ON_ARM, repair=cases.as_arm_code),
    Rule("pmuv3 spe", "exclude_idle", "{pmu} cannot exclude idle time", "drop I", f"{_PMUV3}, {_SPE}"),
    Rule("pmuv3", "", "threshold={}", "lower it; 0 means that the core has no thresholds", _PMUV3,
         lambda case: case.attr.config1 and above_cap(lambda c: c.term("threshold"), "threshold_max")(case)),
    Rule("pmuv3", _BRANCHES, "{pmu} has no branch records (BRBE)", "drop branch_type", _ARM,
         lambda case: case.lacks_cap("branches")),
    Rule("pmuv3", _BRANCHES, "BRBE cannot record only guests, or only the hypervisor", "drop G or h",
         "drivers/perf/arm_brbe.c",
         lambda case: case.attr.exclude_host or (case.attr.exclude_user and case.attr.exclude_kernel)),
    Rule("apple", "", "Apple's cores cannot count in guests on this kernel", "drop G", _APPLE,
         lambda case: not case.attr.exclude_guest, until=(6, 15), repair=cases.without_guests),

    # Arm's Statistical Profiling Extension
    Rule("spe", "sample_freq", "SPE takes a period, not a frequency", "write period=N", _SPE),
    Rule("spe", "", "SPE cannot filter on the event bits {}", "keep to the bits of caps/event_filter", _SPE,
         cases.unknown_spe_events),
)
# fmt: on
