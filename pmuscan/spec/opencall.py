"""An event as perf_event_open hands it to a driver, and the tests and repairs that rules.py is made of."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from pmuscan.abi import attr as abi
from pmuscan.abi.attr import Attr
from pmuscan.abi.terms import parse_number
from pmuscan.hardware.drivers import Driver
from pmuscan.resolve import generic
from pmuscan.resolve.support import Evidence
from pmuscan.roots.paths import SYSCTL
from pmuscan.spec.event import SLOTS, Event, is_topdown_metric
from pmuscan.sysfs.pmu import Pmu

if TYPE_CHECKING:
    from pmuscan.hardware.cpus import Core

_EXECUTE = 4  # in bp_type
_CODE = 0xFFFF  # x86's event and umask
_BRANCHES, _ALL_LOADS = 0xC4, 0x81D0
_BRANCH_CACHE = 5  # of enum perf_hw_cache_id
_BRANCH_LEVELS, _ANY_BRANCH, CALL_STACK = 0b111, 1 << 3, 1 << 11  # in branch_sample_type
# Intel Processor Trace: the terms that need each cap, and the cap that lists each term's values.
_TRACE_FEATURES = {
    "psb_cyc": "cyc cyc_thresh psb_period", "mtc": "mtc mtc_period", "ptwrite": "ptw fup_on_ptw",
    "power_event_trace": "pwr_evt", "event_trace": "event", "tnt_disable": "notnt",
}  # fmt: skip
_TRACE_CHOICES = {"psb_period": "psb_periods", "cyc_thresh": "cycle_thresholds", "mtc_period": "mtc_periods"}
_IBS_CONFIGS = {(abi.HARDWARE, 0): 0, (abi.RAW, 0x76): 0, (abi.RAW, 0xC1): 1 << 19}  # cycles, or micro-ops


class OpenCall(NamedTuple):
    pmu: Pmu
    attr: Attr
    earlier: Sequence[Event]  # the members of its group before it, the leader first
    evidence: Evidence

    @property
    def samples(self) -> bool:
        return bool(self.attr.sample_period or self.attr.sample_freq)

    @property
    def is_generic(self) -> bool:
        return self.attr.type in (abi.HARDWARE, abi.HW_CACHE)

    @property
    def driver(self) -> Driver:
        return self.evidence.driver(self.pmu)

    @property
    def intel_core(self) -> "Core":
        return self.evidence.intel_core(self.pmu)

    def term(self, name: str) -> int:
        return term_of(self.pmu, self.attr, name)

    def lacks_cap(self, name: str) -> bool:
        """Only a kernel that shows caps proves that one is missing."""
        known = self.pmu.number_cap(name)
        return known == 0 or (known is None and self.evidence.is_proof and bool(self.pmu.caps))


Test = Callable[[OpenCall], object]  # anything true breaks the rule, and stands for {} in its message


def term_of(pmu: Pmu, attr: Attr, name: str) -> int:
    """A format field's value; 0 if the PMU lacks it, or if it is in a generic event's config."""
    field = pmu.format(name)
    if field is None or (attr.type in (abi.HARDWARE, abi.HW_CACHE) and not field.word):
        return 0
    return field.unpack(attr.words[field.word])


def shares_pmu_in_group(call: OpenCall) -> bool:
    return any(event.pmu is call.pmu or forwarded_to_ibs(event, call.evidence)[0] is call.pmu for event in call.earlier)


def follows_another_core(call: OpenCall) -> bool:
    return any(event.pmu and event.pmu.kind == "core" and event.pmu is not call.pmu for event in call.earlier)


def has_no_trace_leader(call: OpenCall) -> bool:
    return not (call.earlier and call.earlier[0].pmu and call.earlier[0].pmu.is_trace)


def above_cap(call: OpenCall, wanted: int, cap: str) -> str:
    most = call.pmu.number_cap(cap) if wanted else None
    return f"{wanted} is above the PMU's {cap}={most}" if most is not None and wanted > most else ""


def above_sysctl(call: OpenCall, wanted: int, name: str) -> str:
    most = call.evidence.hardware.reader.value(f"{SYSCTL}/{name}", parse_number)
    return f"kernel.{name}={most}" if most is not None and wanted > most else ""


def outside(term: str, least: int, most: int) -> Test:
    return lambda call: call.term(term) and not least <= call.term(term) <= most


def missing_trace_features(call: OpenCall) -> str:
    lacked = (term for cap, terms in _TRACE_FEATURES.items() if call.pmu.number_cap(cap) == 0 for term in terms.split())
    return ", ".join(filter(call.term, lacked))


def trace_value_not_offered(call: OpenCall) -> str:
    """Each set bit of a cap offers one value of its term. 0 needs no offer, but for mtc_period with mtc."""
    for term, cap in _TRACE_CHOICES.items():
        value, offered = call.term(term), call.pmu.number_cap(cap)
        if offered and (value or (term == "mtc_period" and call.term("mtc"))) and not offered >> value & 1:
            choices = ", ".join(str(bit) for bit in range(offered.bit_length()) if offered >> bit & 1)
            return f"{term}={value}; the CPU offers {choices}"
    return ""


def unknown_word(word: int) -> Test:
    """A format that uses the word shows that the kernel has it, whatever its release."""
    return lambda call: all(field.word != word for field in call.pmu.formats.values())


def has_stray_bits(call: OpenCall) -> bool:
    stray = call.attr.config
    for field in call.pmu.formats.values():
        stray &= -1 if field.word else ~field.mask
    return call.evidence.is_proof and stray != 0


def is_metric(call: OpenCall) -> bool:
    return is_topdown_metric(Event("", call.pmu, None, call.attr))


def has_topdown_filter(call: OpenCall) -> bool:
    attr, code = call.attr, call.attr.config & _CODE
    if (code != SLOTS and code & ~0x0700 != 0x8000) or call.is_generic or "slots" not in call.pmu.event_names:
        return False
    clears = 1 if code == SLOTS and call.pmu.format("metrics_clear") else 0
    return bool(attr.config & ~_CODE or attr.config1 & ~clears or attr.config2)


def reserved_register_bits(call: OpenCall) -> str:
    attr = call.attr
    if not attr.config1 or call.is_generic:
        return ""
    bits = attr.config1 & ~call.intel_core.extra_registers.get(attr.config & _CODE, -1)
    return f"{bits:#x}" if bits else ""


def is_branch_trace(call: OpenCall) -> bool:
    """Intel's driver hands every branch, at a period of 1, to the Branch Trace Store."""
    is_branches = call.attr.type != abi.HW_CACHE and intel_config(call) & _CODE == _BRANCHES
    return is_branches and call.attr.sample_period == 1 and not call.attr.exclude_host


def intel_config(call: OpenCall) -> int:
    """What the driver programs. Its cache events are limited as the loads are, or less, so those stand for them."""
    attr = call.attr
    if attr.type == abi.HW_CACHE:
        return _BRANCHES if attr.config & 0xFF == _BRANCH_CACHE else _ALL_LOADS
    if attr.type == abi.HARDWARE:
        return call.evidence.raw_config(call.pmu, generic.name_of(attr.type, attr.config & 0xFFFFFFFF)) or 0
    return attr.config


def intel_counters(call: OpenCall, precise_ip: int) -> int:
    """The mask of counters that the driver allows the event. Only the first few can be logged with each branch."""
    logged = call.pmu.branch_counters if call.attr.branch_sample_type & abi.BRANCH_COUNTERS else None
    return call.intel_core.counters(intel_config(call), precise_ip, (1 << logged.nr) - 1 if logged else -1)


def logs_without_branches(call: OpenCall) -> bool:
    """The leader records no branches if it only logs, or only counts for another member's samples."""
    leader = call.earlier[0].attr if call.earlier else call.attr
    is_only_read = leader.sample_type & abi.SAMPLE_READ and not (leader.sample_period or leader.sample_freq)
    records = leader.branch_sample_type & ~(abi.BRANCH_COUNTERS | _BRANCH_LEVELS) and not is_only_read
    return logs_with_branches(call) and not records


def logs_with_branches(call: OpenCall) -> bool:
    return bool(call.attr.branch_sample_type & abi.BRANCH_COUNTERS) and not call.lacks_cap("branch_counter_nr")


def logs_beside_call_stack(call: OpenCall) -> bool:
    attrs = call.attr, *(event.attr for event in call.earlier)
    return logs_with_branches(call) and any(attr.branch_sample_type & CALL_STACK for attr in attrs)


def hides_branches_from_pebs(call: OpenCall) -> bool:
    """The records must then be of every branch, in the very modes that the event counts."""
    attr = call.attr
    if attr.precise_ip < 2 or not call.intel_core.pebs_needs_branches:
        return False
    modes, levels = (not attr.exclude_user) | (not attr.exclude_kernel) << 1, attr.branch_sample_type & _BRANCH_LEVELS
    return not attr.branch_sample_type & _ANY_BRANCH or (levels != 0 and levels & 0b11 != modes)


def below_intel_period(call: OpenCall) -> int:
    """The shortest period, if the event's is shorter."""
    attr, core = call.attr, call.intel_core
    periods = {} if call.evidence.is_before(core.shortest_periods_since) else core.shortest_periods
    least = periods.get(None if call.is_generic else attr.config & _CODE) or periods.get(None, 0)
    if attr.precise_ip == 3:
        least = max(least, core.shortest_ppp_period)
    return least if attr.sample_period < least else 0


def ibs_of(event: Event, evidence: Evidence) -> Pmu | None:
    """The PMU that takes the precise events of this event's core."""
    is_amd = event.pmu is not None and evidence.driver(event.pmu).name == "amd"
    return evidence.hardware.pmus.get("ibs_op") if is_amd else None


def forwarded_to_ibs(event: Event, evidence: Evidence) -> tuple[Pmu | None, Attr]:
    """Where an event ends up, and as what (forward_event_to_ibs in arch/x86/events/amd/ibs.c)."""
    attr = event.attr
    if attr.precise_ip in (1, 2) and (ibs := ibs_of(event, evidence)) and (attr.type, attr.config) in _IBS_CONFIGS:
        return ibs, attr._replace(type=ibs.type or 0, config=_IBS_CONFIGS[attr.type, attr.config])
    return event.pmu, attr


def has_ibs(call: OpenCall) -> bool:
    return "ibs_op" in call.evidence.hardware.pmus


def ibs_period(call: OpenCall) -> int:
    """IBS also takes its period, in sixteens, from the low bits of config."""
    return call.attr.sample_period or (call.attr.config & 0xFFFF) << 4


def below_ibs_period(call: OpenCall) -> int:
    least = 0x90 if call.pmu.name == "ibs_op" else 0x10
    return least if 0 < ibs_period(call) < least else 0


def cannot_filter_ibs(call: OpenCall) -> bool:
    """Zen 6 filters modes in hardware. sysfs does not say so, but has these caps from the same generation."""
    return not call.term("swfilt") and not call.pmu.caps.keys() & {"fetchlat", "strmst", "rmtsocket"}


def unknown_spe_events(call: OpenCall) -> str:
    known = call.pmu.number_cap("event_filter")
    bits = (call.term("event_filter") | call.term("inv_event_filter")) & ~(-1 if known is None else known)
    return f"{bits:#x}" if bits else ""


def is_misaligned(call: OpenCall) -> bool:
    """x86 needs a multiple of the length, and arm64 a stretch within one aligned eight bytes."""
    address, length = call.attr.config1, call.attr.config2
    if not 0 < call.attr.bp_type < _EXECUTE or not length:
        return False
    if is_on_x86(call):
        return address % length != 0
    return call.evidence.hardware.arch == "aarch64" and length <= 8 < address % 8 + length


def has_odd_length(call: OpenCall) -> bool:
    """On x86, x takes the size of a long. AMD's cores also watch ranges, of a power of two."""
    length, hardware = call.attr.config2, call.evidence.hardware
    if not is_on_x86(call):
        return hardware.arch == "aarch64" and length > 8
    if call.attr.bp_type == _EXECUTE:
        return length != (8 if hardware.arch == "x86_64" else 4)
    return length.bit_count() != 1 or (length > 8 and (hardware.cpuid or "").startswith("GenuineIntel"))


def is_on_x86(call: OpenCall) -> bool:
    return call.evidence.hardware.arch_family == "x86"


def as_arm_code(call: OpenCall) -> Attr | None:
    name = generic.name_of(call.attr.type, call.attr.config & 0xFFFFFFFF)
    code = call.evidence.raw_config(call.pmu, name)
    return None if code is None or call.pmu.type is None else call.attr._replace(type=call.pmu.type, config=code)
