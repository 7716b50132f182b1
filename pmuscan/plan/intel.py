"""The counters of Intel's cores and uncore boxes. The facts are from arch/x86/events/intel and the event tables."""

from collections.abc import Mapping, Sequence

from pmuscan.abi import attr as abi
from pmuscan.hardware.cpus import FIXED, GENERAL, MEMORY_EVENTS, Core, fixed, model_with_id
from pmuscan.plan.assignment import NOTHING, UNSEEN, Demand, Register, choices_in
from pmuscan.plan.counters import MAIN_FILTER, NO_COUNTERS, PmuCounters, Size
from pmuscan.resolve.tablefacts import Code
from pmuscan.spec.event import Event, is_topdown_metric
from pmuscan.spec.opencall import OpenCall, intel_config, intel_counters

_CACHE_LAST_LEVEL, _CACHE_NODE = 2, 6  # of enum perf_hw_cache_id
_REGISTER_TERMS = {0x3F6: "ldlat", 0x3F7: "frontend"}
_OFFCORE = (0x1A6, 0x1A7)
# The registers of an event number, where no table tells them.
_USUAL_REGISTERS = {
    **dict.fromkeys((0x0B, 0xCD, 0xD0), (0x3F6,)),
    **dict.fromkeys((0xAD, 0xC2, 0xC6), (0x3F7,)),
    **dict.fromkeys((0x2A, 0x2B, 0xB7, 0xBB), _OFFCORE),
}
_FIXED_EVENT, _FIRST_FREE_RUNNING_UMASK = 0xFF, 0x10
_LOOKUP, _QUEUE_EVENTS = 0x34, (0x35, 0x36)


class IntelCore(PmuCounters):
    has_watchdog = True

    def own_size(self) -> Size:
        if self._has_both_halves:
            # Only the firmware's switch hands a thread the other half; Linux's own leaves it idle.
            is_assumed = not self.hardware.topology.smt_is_off_in_firmware
            size = 8, is_assumed, "twice the table's, if SMT is off in the firmware"
        elif self.table.general:
            size = self.table.general, False, "from the event table"
        else:
            return 8 if "slots" in self.pmu.event_names else 4, True, "no event table tells"
        return (size[0], True, "the CPU's own; a hypervisor may offer fewer") if self.hardware.is_guest else size

    def fixed_names(self) -> Mapping[int, str]:
        # KVM shows no fixed counter after the third.
        count = 0 if self.hardware.is_guest else max(self.table.fixed, 1 + max(self._core.fixed_codes.values()))
        numbers = [0, 1, 2, *([3] if "slots" in self.pmu.event_names else []), *range(4, count)]
        return {number: f"fixed{number}" for number in numbers}

    def demand(self, event: Event) -> Demand:
        attr = event.attr
        if is_topdown_metric(event):  # a byte of the PERF_METRICS register
            return Demand((1 << UNSEEN + (attr.config >> 8 & 7),))
        present = sum((*self.anywhere, *map(fixed, self.fixed_names())))
        mask = intel_counters(OpenCall(self.pmu, attr, (), self.index.evidence), attr.precise_ip) & present
        if self.term(event, "in_tx_cp"):
            mask &= 1 << 2
        demand = Demand(choices_in(mask), self._registers(event))
        if self.term(event, "event") in MEMORY_EVENTS and self._core.leaks and self.hardware.topology.smt:
            reason = "halves the usable counters of this CPU while SMT is on, to work around an erratum"
            demand = demand._replace(most_in_use=self.general // 2, why_so_few=reason)
        return demand if self._core.parts else self.by_table(event, demand)  # an unknown driver may be as strict

    def by_table(self, event: Event, demand: Demand) -> Demand:
        facts = None if demand.reach >> FIXED else self.table.facts(event.entry, self._code(event))
        if facts is None:
            return demand
        if facts.taken_alone:
            demand = demand._replace(most_in_use=1, why_so_few="must have the general counters alone (TakenAlone)")
        if self._has_both_halves and facts.counters_smt_off:
            return _narrowed(demand, facts.counters_smt_off)
        return demand if len(facts.counters) == self.table.general else _narrowed(demand, facts.counters)

    def _registers(self, event: Event) -> tuple[Register, ...]:
        attr = event.attr
        if attr.type == abi.HW_CACHE:
            is_offcore = attr.config & 0xFF in (_CACHE_LAST_LEVEL, _CACHE_NODE)
            return (_register(_OFFCORE, ("generic", attr.config & 0xFFFFFF)),) if is_offcore else ()
        number, umask = self._code(event)
        takes_one = attr.config1 or umask << 8 | number in self._core.extra_registers  # even for the value 0
        usual = _USUAL_REGISTERS.get(number, ()) if takes_one else ()
        facts = self.table.facts(event.entry, (number, umask))
        numbers = (facts.registers if facts else ()) or usual
        return (_register(numbers, attr.config1),) if numbers else ()

    def _code(self, event: Event) -> Code:
        config = intel_config(OpenCall(self.pmu, event.attr, (), self.index.evidence))
        return config & 0xFF, config >> 8 & 0xFF | config >> 32 & 0xFF00  # a umask's high byte is in bits 40 to 47

    @property
    def _core(self) -> Core:
        return self.index.evidence.intel_core(self.pmu)

    @property
    def _has_both_halves(self) -> bool:
        return self._core.divides_counters and self.hardware.topology.smt is False and not self.hardware.is_guest


class IntelUncore(PmuCounters):
    def own_size(self) -> Size:
        is_client_imc = self.pmu.name == "uncore_imc" and "data_reads" in self.pmu.event_names  # before Tiger Lake
        if is_client_imc or self.driver.counters == 0:
            return NO_COUNTERS
        return (self.table.general, False, "from the event table") if self.table.general else super().own_size()

    def fixed_names(self) -> Mapping[int, str]:
        clock = self.pmu.event("clockticks")
        has_one = self.table.fixed > 0 or (clock is not None and clock.terms.startswith("event=0xff"))
        return {0: "fixed"} if self.general and has_one else {}

    def demand(self, event: Event) -> Demand:
        code = self._code(event)
        if not self.general or (code[0] == _FIXED_EVENT and code[1] >= _FIRST_FREE_RUNNING_UMASK):
            return NOTHING
        if event.attr.config == _FIXED_EVENT:
            return Demand((fixed(0),))
        model = model_with_id(self.hardware.cpuid)
        if model is None or model.uncore_limits is None:
            return self.by_table(event, super().demand(event))
        limits = model.uncore_limits.get(self.pmu.stem.removeprefix("uncore_").rstrip("_"), {})
        return Demand(choices_in(limits.get(code[0], GENERAL) & sum(self.anywhere)), self.filters(event))

    def by_table(self, event: Event, demand: Demand) -> Demand:
        facts = self.table.facts(event.entry, self._code(event))
        return _narrowed(demand, facts.counters) if facts and len(facts.counters) != self.table.general else demand

    def obeys(self, event: Event, name: str, is_set: bool) -> bool:
        number, umask = self._code(event)
        if name == "filter_tid":
            return bool(self.term(event, "tid_en"))
        if name == "filter_state":
            return number == _LOOKUP
        # A CHA matches opcodes in every event of its request queue, and a CBox in those whose umask says so.
        matches_opcodes = "filter_opc0" in self.pmu.format_names or umask & 0xF in (1, 3)
        return is_set or (name == MAIN_FILTER and number in _QUEUE_EVENTS and matches_opcodes)

    def _code(self, event: Event) -> Code:
        return self.term(event, "event"), self.term(event, "umask")


def _narrowed(demand: Demand, counters: Sequence[int]) -> Demand:
    """Where the table and the driver have no counter in common, the driver decides."""
    common = tuple(choice for choice in demand.choices if choice.bit_length() - 1 in counters)
    return demand._replace(choices=common or demand.choices)


def _register(numbers: Sequence[int], value: object) -> Register:
    return Register(_REGISTER_TERMS.get(numbers[0], "offcore_rsp"), value, len(numbers))
