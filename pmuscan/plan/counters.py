"""The counters of one PMU: the plain model, and those of the cores that are not Intel's.

The facts are from arch/x86/events and drivers/perf, as only Intel's tables say anything of counters.
"""

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from pmuscan.abi import attr as abi
from pmuscan.abi.cpulist import format_cpus
from pmuscan.hardware.arm import arm_cpu
from pmuscan.hardware.cpus import FIXED, GENERAL, fixed
from pmuscan.plan.assignment import NOTHING, Demand, Register, assign, crowded, overfull_register, pairs, singles
from pmuscan.resolve.index import EventIndex
from pmuscan.resolve.tablefacts import TableLimits
from pmuscan.spec.event import Event
from pmuscan.spec.opencall import term_of
from pmuscan.sysfs.pmu import Pmu
from pmuscan.wording import some_of

CYCLES, INSTRUCTIONS = 0, 1  # of enum perf_hw_id
_NAMES_SHOWN = 6
_USUAL_UNCORE_SIZE = 4
_ZEN4_FABRIC_COUNTERS, _ZEN4_FABRIC_UMASK_BITS = 16, 12
_FILTER_PREFIXES = ("filter_", "match", "mask", "axi_")
# Each of these is a filter by itself. A PMU's other filter fields make one filter together.
_SEPARATE_FILTERS = ("filter_tid", "filter_link", "filter_state", "filter_nid", "filter_band")
MAIN_FILTER = "the filter"
_ZEN, _BULLDOZER = 0x17, 0x15
_AMD_PAIRED_EVENT = 0x003
_ARM_CYCLES = 0x11
_POWER_GENERIC = {INSTRUCTIONS: 0, CYCLES: 1}

Size = tuple[int, bool, str]  # the number of general counters, whether it is assumed, and where it comes from
NO_COUNTERS = 0, False, "its events never wait for a counter"


class CounterSet(NamedTuple):
    """One PMU's counters. Use the fields by name; their order may change."""

    pmu: Pmu
    names: tuple[str, ...]
    general: int  # 0 for a PMU whose events never wait for a counter
    assumed: bool
    source: str  # where the number comes from
    watchdog: str | None = None  # the counter that the NMI watchdog takes


class PmuCounters:
    """Counters that each take any event, and one set of filter registers for them all. A PMU may need none."""

    has_watchdog = False  # the NMI watchdog, where it is on, counts cycles on this PMU

    def __init__(self, index: EventIndex, pmu: Pmu, watchdog: bool, given: int | None = None) -> None:
        self.index = index
        self.hardware = index.hardware
        self.pmu = pmu
        self.driver = index.evidence.driver(pmu)
        self.table = TableLimits(index, pmu)  # read only if it is asked
        self._demands: dict[Hashable, tuple[Demand, Demand]] = {}
        self._filters: dict[str, list[str]] = {}  # the fields of each
        for name in pmu.format_names:
            if name.startswith(_FILTER_PREFIXES) and (field := pmu.format(name)) and field.word:
                self._filters.setdefault(name if name.startswith(_SEPARATE_FILTERS) else MAIN_FILTER, []).append(name)
        own = self.own_size()
        self.general, self.assumed, self._source = (given, False, "as given") if given and own[0] else own
        self.anywhere = singles(range(self.general))
        # Who holds a counter before any group does.
        cycles = Event("cycles", pmu, None, abi.Attr(abi.HARDWARE, CYCLES))
        self.residents = [self.demand(cycles)] if watchdog and self.has_watchdog else []

    def own_size(self) -> Size:
        known, umask = self.driver.counters, self.pmu.format("umask") if self.pmu.name == "amd_df" else None
        if self.pmu.kind == "core" and self.hardware.arch_family != "s390":  # which has a counter for every event
            return 4, True, "nothing is known of this PMU"
        if self.pmu.kind != "uncore" or self.pmu.is_trace or known == 0:
            return NO_COUNTERS
        if umask and umask.width >= _ZEN4_FABRIC_UMASK_BITS:
            return _ZEN4_FABRIC_COUNTERS, True, "the usual number since Zen 4; only CPUID tells"
        if known is None:
            return _USUAL_UNCORE_SIZE, True, "neither sysfs nor a table tells"
        return (known, True, "the usual number") if self.driver.counters_vary else (known, False, "from the driver")

    def demand(self, event: Event) -> Demand:
        """What the driver asks for the event."""
        return Demand(self.anywhere, self.filters(event)) if self.general else NOTHING

    def by_table(self, event: Event, demand: Demand) -> Demand:
        """The driver's demand, narrowed by what the event's table says and the driver does not enforce."""
        return demand

    def fixed_names(self) -> Mapping[int, str]:
        """By their number, which counts from 0."""
        return {}

    def obeys(self, event: Event, name: str, is_set: bool) -> bool:
        """Whether this filter bears on the event."""
        return is_set

    def filters(self, event: Event) -> tuple[Register, ...]:
        values = {name: tuple(self.term(event, field) for field in fields) for name, fields in self._filters.items()}
        return tuple(Register(name, own) for name, own in values.items() if self.obeys(event, name, any(own)))

    def term(self, event: Event, name: str) -> int:
        return term_of(self.pmu, event.attr, name)

    def describe(self) -> CounterSet:
        names = (*map(str, range(self.general)), *self.fixed_names().values())
        watchdog = self.name_of(self.residents[0].choices[0]) if self.residents else None
        return CounterSet(self.pmu, names, self.general, self.assumed, self._source, watchdog)

    def name_of(self, counters: int) -> str | None:
        """Of a pair, the first."""
        number = (counters & -counters).bit_length() - 1
        return str(number) if 0 <= number < FIXED else self.fixed_names().get(number - FIXED)

    def demands(self, events: Sequence[Event], *, by_table: bool = True) -> list[Demand]:
        """A software event in this PMU's group needs nothing of it."""
        for event in events:
            if (key := (event.attr, event.entry)) not in self._demands:
                own = self.demand(event) if event.pmu is self.pmu else NOTHING
                self._demands[key] = own, self.by_table(event, own) if own.reach else own
        return [self._demands[event.attr, event.entry][by_table] for event in events]

    def misfit(self, events: Sequence[Event], *, by_table: bool = False) -> str | None:
        """Why the kernel cannot count these events at once, or with `by_table` why their table forbids it."""
        demands = self.demands(events, by_table=by_table)
        if any(assign([*self.residents, *wanted]) is not None for wanted in (demands, self.demands(events))):
            return None
        if assign(demands) is None:
            reason = self._obstacle(events, demands)
        else:
            reason = "the NMI watchdog holds a counter that they need; sysctl kernel.nmi_watchdog=0 frees it"
        return reason + (f" (assuming {self.general} general counters)" if self.assumed else "")

    def caveat(self, events: Sequence[Event]) -> str | None:
        """For events that the kernel counts at once."""
        reason = self.misfit(events, by_table=True)
        return reason and f"the kernel will run it, but by Intel's table {reason}, so a count may be wrong"

    def _obstacle(self, events: Sequence[Event], demands: Sequence[Demand]) -> str:
        if found := crowded(demands):
            counters, inside = found
            names = some_of((events[at].name for at in inside), _NAMES_SHOWN)
            if not counters:
                return f"no counter of {self.pmu.name} takes {names}"
            return f"{len(inside)} events ({names}) can use only {self._spelt(counters)}"
        if overfull := overfull_register(demands):
            name, values, copies = overfull
            return f"they need {values} different values of {name}, and the PMU holds {copies} at a time"
        event, strictest = min(zip(events, demands, strict=True), key=lambda pair: pair[1].most_in_use)
        if strictest.why_so_few:
            return f"{event.name} {strictest.why_so_few}"
        return "the driver finds no counter for each of them"

    def _spelt(self, counters: int) -> str:
        numbers = [number for number in range(self.general) if counters >> number & 1]
        names = [format_cpus(numbers)] if counters & GENERAL else []
        names += [name for number, name in self.fixed_names().items() if counters >> FIXED + number & 1]
        if not names:
            return "one place between them"
        many = f"the {counters.bit_count()} counters" if counters.bit_count() > 1 else "the counter"
        return f"{many} {', '.join(names)}"


def _generic_id(event: Event) -> int | None:
    """Which generic hardware event it is, if any. The high half of the config only names the PMU."""
    return event.attr.config & 0xFFFFFFFF if event.attr.type == abi.HARDWARE else None


class AmdCore(PmuCounters):
    """arch/x86/events/amd/core.c"""

    has_watchdog = True

    def own_size(self) -> Size:
        if self.hardware.is_guest:
            has_six = "perfctr_core" in self.hardware.cpus.info.get("flags", "").split()
            return 6 if has_six else 4, True, "a hypervisor may offer fewer"
        if self._family >= _ZEN:
            return 6, False, "as on every Zen"
        return 6 if self._family == _BULLDOZER else 4, True, "the usual number before Zen"

    def demand(self, event: Event) -> Demand:
        is_paired = self._family >= _ZEN and self.term(event, "event") == _AMD_PAIRED_EVENT
        return Demand(pairs(self.general) if is_paired else self.anywhere)

    @cached_property
    def _family(self) -> int:
        family = (self.hardware.cpuid or "").partition("-")[2].partition("-")[0]
        return int(family) if family.isdecimal() else 0


class ArmCore(PmuCounters):
    """drivers/perf/arm_pmuv3.c"""

    has_watchdog = True

    def own_size(self) -> Size:
        usual = 4 if self.pmu.name.startswith("armv7") else 6
        return usual, True, "the usual number; only the kernel's boot log tells"

    def fixed_names(self) -> Mapping[int, str]:
        core = arm_cpu(self.hardware.cpuid_of(self.pmu))
        return {} if core and not core.uses_cycle_counter else {0: "cycles"}

    def demand(self, event: Event) -> Demand:
        is_cycles = _generic_id(event) == CYCLES or self.term(event, "event") == _ARM_CYCLES
        own = map(fixed, self.fixed_names()) if is_cycles and not self.term(event, "threshold") else ()
        # Before PMUv3.5 a 64-bit count chains two counters, and sysfs does not tell the version.
        is_chained = self.term(event, "long") and not self.term(event, "rdpmc")
        return Demand((*own, *(pairs(self.general) if is_chained else self.anywhere)))


class PowerCore(PmuCounters):
    """PMC1 to PMC4 are programmable, and PMC5 and PMC6 count instructions and cycles. An event's code may name one."""

    def own_size(self) -> Size:
        return 4, True, "PMC1 to PMC4; the driver has further rules for events that share a unit"

    def fixed_names(self) -> Mapping[int, str]:
        return {0: "pmc5", 1: "pmc6"}

    def demand(self, event: Event) -> Demand:
        generic = _generic_id(event)
        if generic in _POWER_GENERIC:
            return Demand((fixed(_POWER_GENERIC[generic]), *self.anywhere))
        pmc = self.term(event, "pmc")
        if pmc in (5, 6):
            return Demand((fixed(pmc - 5),))
        return Demand(singles([pmc - 1]) if 0 < pmc <= self.general else self.anywhere)


class RiscvCore(PmuCounters):
    """drivers/perf/riscv_pmu_sbi.c. The firmware has counters of its own for its events."""

    def own_size(self) -> Size:
        return 2, True, "the fewest in common use; only the firmware knows"

    def fixed_names(self) -> Mapping[int, str]:
        return {CYCLES: "cycle", INSTRUCTIONS: "instret"}

    def demand(self, event: Event) -> Demand:
        generic = _generic_id(event)
        if generic in (CYCLES, INSTRUCTIONS):
            return Demand((fixed(generic), *self.anywhere))
        return NOTHING if self.term(event, "firmware") else Demand(self.anywhere)
