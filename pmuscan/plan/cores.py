"""The counters of the cores that are not Intel's. Their tables say nothing of counters, so these are the drivers'."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

from pmuscan.catalog.tableset import midr_matches
from pmuscan.plan.assignment import NOTHING, Demand, pairs, singles
from pmuscan.plan.counters import CYCLES, INSTRUCTIONS, Bank, Size, fixed, generic_id, is_generic
from pmuscan.spec.event import Event

_ZEN, _BULLDOZER = 0x17, 0x15
_AMD_PAIRED_EVENT = 0x003
_ARM_CYCLES = 0x11
_OLYMPUS = "0x4e0f0100"
_POWER_GENERIC = {INSTRUCTIONS: 0, CYCLES: 1}


class UnknownCore(Bank):
    def own_size(self) -> Size:
        return Size(4, True, "nothing is known of this PMU")


class AmdCore(Bank):
    """arch/x86/events/amd/core.c"""

    def own_size(self) -> Size:
        flags = self.hardware.cpus.info.get("flags", "").split()
        if "hypervisor" in flags:
            return Size(6 if "perfctr_core" in flags else 4, True, "a hypervisor may offer fewer")
        if self._family >= _ZEN:
            return Size(6, False, "as on every Zen")
        return Size(6 if self._family == _BULLDOZER else 4, True, "the usual number before Zen")

    def watchdog_demand(self) -> Demand:
        return Demand(self.anywhere)

    def demand(self, event: Event) -> Demand:
        is_paired = self._family >= _ZEN and not is_generic(event) and self.term(event, "event") == _AMD_PAIRED_EVENT
        return Demand(pairs(self.general) if is_paired else self.anywhere)

    @cached_property
    def _family(self) -> int:
        family = (self.hardware.cpuid or "").partition("-")[2].partition("-")[0]
        return int(family) if family.isdecimal() else 0


class ArmCore(Bank):
    """drivers/perf/arm_pmuv3.c"""

    def own_size(self) -> Size:
        usual = 4 if self.pmu.name.startswith("armv7") else 6
        return Size(usual, True, "the usual number; only the kernel's boot log tells")

    def fixed_names(self) -> Mapping[int, str]:
        # The driver shuns Olympus's cycle counter, which goes on counting while the core waits.
        return {} if midr_matches(_OLYMPUS, self.hardware.cpuid_of(self.pmu) or "") else {0: "cycles"}

    def watchdog_demand(self) -> Demand:
        return Demand((*self._cycle_counter, *self.anywhere))

    def demand(self, event: Event) -> Demand:
        is_cycles = generic_id(event) == CYCLES if is_generic(event) else self.term(event, "event") == _ARM_CYCLES
        own = self._cycle_counter if is_cycles and not self.term(event, "threshold") else ()
        # Before PMUv3.5 a 64-bit count chains two counters, and sysfs does not tell the version.
        is_chained = self.term(event, "long") and not self.term(event, "rdpmc")
        return Demand((*own, *(pairs(self.general) if is_chained else self.anywhere)))

    @cached_property
    def _cycle_counter(self) -> tuple[int, ...]:
        return tuple(map(fixed, self.fixed_names()))


class PowerCore(Bank):
    """PMC1 to PMC4 are programmable, and PMC5 and PMC6 count instructions and cycles. An event's code may name one."""

    def own_size(self) -> Size:
        return Size(4, True, "PMC1 to PMC4; the driver has further rules for events that share a unit")

    def fixed_names(self) -> Mapping[int, str]:
        return {0: "pmc5", 1: "pmc6"}

    def demand(self, event: Event) -> Demand:
        generic = generic_id(event)
        if generic in _POWER_GENERIC:
            return Demand((fixed(_POWER_GENERIC[generic]), *self.anywhere))
        pmc = 0 if is_generic(event) else self.term(event, "pmc")
        if pmc in (5, 6):
            return Demand((fixed(pmc - 5),))
        return Demand(singles([pmc - 1]) if 0 < pmc <= self.general else self.anywhere)


class RiscvCore(Bank):
    """drivers/perf/riscv_pmu_sbi.c. The firmware has counters of its own for its events."""

    def own_size(self) -> Size:
        return Size(2, True, "the fewest in common use; only the firmware knows")

    def fixed_names(self) -> Mapping[int, str]:
        return {CYCLES: "cycle", INSTRUCTIONS: "instret"}

    def demand(self, event: Event) -> Demand:
        generic = generic_id(event)
        if generic in (CYCLES, INSTRUCTIONS):
            return Demand((fixed(generic), *self.anywhere))
        return NOTHING if not is_generic(event) and self.term(event, "firmware") else Demand(self.anywhere)
