"""The counters of Intel's cores and uncore boxes. The facts are from arch/x86/events/intel and the event tables."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from pmuscan.abi import attr as abi
from pmuscan.catalog.facts import Facts
from pmuscan.hardware.cpus import MEMORY_EVENTS, Core
from pmuscan.plan.assignment import NOTHING, UNSEEN, Demand, Register, singles
from pmuscan.plan.counters import (
    CYCLES,
    INSTRUCTIONS,
    MAIN_FILTER,
    NO_COUNTERS,
    REF_CYCLES,
    PmuCounters,
    Size,
    fixed,
    generic_id,
)
from pmuscan.resolve.tablefacts import Code, TableLimits, code_of
from pmuscan.spec.event import Event, is_topdown_metric

_ANY_THREAD, _CHECKPOINTED = 1 << 21, 1 << 33
_GENERIC_CODES = {CYCLES: 0x3C, INSTRUCTIONS: 0xC0, REF_CYCLES: 0x300}
_FIXED_OR_GENERAL = {0xC0: 0, 0x3C: 1}
_REFERENCE_EVENT = 0x13C
_CACHE_LAST_LEVEL, _CACHE_BRANCHES, _CACHE_NODE = 2, 5, 6  # of enum perf_hw_cache_id
_ALL_LOADS = (0xD0, 0x81)
_REGISTER_TERMS = {0x3F6: "ldlat", 0x3F7: "frontend"}
_OFFCORE = (0x1A6, 0x1A7)
# The registers of an event number that no table has.
_USUAL_REGISTERS = {0xCD: (0x3F6,), 0xC6: (0x3F7,)} | dict.fromkeys((0xB7, 0xBB, 0x2A, 0x2B), _OFFCORE)
_FIXED_EVENT, _FIRST_FREE_RUNNING_UMASK = 0xFF, 0x10
_LOOKUP, _QUEUE_EVENTS = 0x34, (0x35, 0x36)


class IntelCore(PmuCounters):
    def own_size(self) -> Size:
        if self._has_both_halves:
            # Only the firmware's switch hands a thread the other half; Linux's own leaves it idle.
            is_assumed = not self.hardware.topology.smt_is_off_in_firmware
            size = 8, is_assumed, "twice the table's, if SMT is off in the firmware"
        elif self._table.general:
            size = self._table.general, False, "from the event table"
        else:
            return 8 if self._has_slots else 4, True, "no event table tells"
        return (size[0], True, "the CPU's own; a hypervisor may offer fewer") if self.hardware.is_guest else size

    def fixed_names(self) -> Mapping[int, str]:
        numbers = [0, 1, 2, *([3] if self._has_slots else []), *range(4, self._table.fixed)]
        return {number: f"fixed{number}" for number in numbers}

    def watchdog_demand(self) -> Demand:
        return Demand((fixed(1), *self.anywhere))

    def demand(self, event: Event) -> Demand:
        config, generic = event.attr.config, generic_id(event)
        if event.attr.type == abi.HW_CACHE:
            return self._cache_demand(config & 0xFFFFFF)
        if generic is not None and generic not in _GENERIC_CODES:
            return Demand(self.anywhere)
        if is_topdown_metric(event):  # a byte of the PERF_METRICS register
            return Demand((1 << UNSEEN + (config >> 8 & 7),))
        plain = config & ~_ANY_THREAD if generic is None else _GENERIC_CODES[generic]
        if plain in _FIXED_OR_GENERAL:
            return Demand((fixed(_FIXED_OR_GENERAL[plain]), *self.anywhere))
        if (plain == _REFERENCE_EVENT or generic == REF_CYCLES) and self._counts_reference_anywhere:
            return Demand((fixed(2), *self.anywhere))
        if plain in range(0x100, 0x1001, 0x100):  # event 0 with the umask N is the fixed counter N - 1
            return Demand((fixed((plain >> 8) - 1),))
        code = self.term(event, "event"), self.term(event, "umask")
        return self._general_demand(event, code, self._table.facts(event.entry, code))

    def _general_demand(self, event: Event, code: Code, facts: Facts | None) -> Demand:
        counters = self._counters(code, facts)
        if event.attr.config & _CHECKPOINTED and self.pmu.format("in_tx_cp"):
            counters = [counter for counter in counters if counter == 2]
        value = event.attr.config1
        numbers = (facts.registers if facts else ()) or (_USUAL_REGISTERS.get(code[0], ()) if value else ())
        demand = Demand(singles(counters), (_register(numbers, value),) if numbers else ())
        if facts and facts.taken_alone:
            return demand._replace(most_in_use=1, why_so_few="must have the general counters alone (TakenAlone)")
        if code[0] in MEMORY_EVENTS and self._core.leaks and self.hardware.topology.smt:
            reason = "halves the usable counters of this CPU while SMT is on, to work around an erratum"
            return demand._replace(most_in_use=self.general // 2, why_so_few=reason)
        return demand

    def _counters(self, code: Code, facts: Facts | None) -> list[int]:
        counters: Sequence[int] = facts.counters if facts else ()
        if facts and self._has_both_halves and facts.counters_smt_off:
            counters = facts.counters_smt_off
        elif not counters or len(counters) == self._table.general:
            counters = range(self.general)
        limits = self._core.limits
        mask = limits.get(code[1] << 8 | code[0]) or limits.get(code[0], -1)
        allowed = [counter for counter in range(self.general) if mask >> counter & 1]
        return [counter for counter in allowed if counter in counters] or (allowed if mask > 0 else [])

    def _cache_demand(self, config: int) -> Demand:
        """The driver chooses the code. Those of the caches and TLBs are restricted as the load events are, or less."""
        cache = config & 0xFF
        if cache == _CACHE_BRANCHES:
            return Demand(self.anywhere)
        is_offcore = cache in (_CACHE_LAST_LEVEL, _CACHE_NODE)
        registers = (_register(_OFFCORE, ("generic", config)),) if is_offcore else ()
        return Demand(singles(self._counters(_ALL_LOADS, self._table.by_code(_ALL_LOADS))), registers)

    @cached_property
    def _table(self) -> TableLimits:
        return TableLimits(self.index, self.pmu)

    @cached_property
    def _core(self) -> Core:
        return self.index.evidence.intel_core(self.pmu)

    @property
    def _counts_reference_anywhere(self) -> bool:
        """On newer cores, newer kernels give ref-cycles a code that the general counters take too."""
        event = self.pmu.event("ref-cycles")
        return event is not None and code_of(event.terms) == (_REFERENCE_EVENT & 0xFF, _REFERENCE_EVENT >> 8)

    @property
    def _has_slots(self) -> bool:
        return "slots" in self.pmu.event_names

    @property
    def _has_both_halves(self) -> bool:
        return self._core.divides_counters and self.hardware.topology.smt is False


class IntelUncore(PmuCounters):
    def own_size(self) -> Size:
        is_client_imc = self.pmu.name == "uncore_imc" and "data_reads" in self.pmu.event_names  # before Tiger Lake
        if is_client_imc or self.driver.counters == 0:
            return NO_COUNTERS
        return (self._table.general, False, "from the event table") if self._table.general else super().own_size()

    def fixed_names(self) -> Mapping[int, str]:
        return {0: "fixed"} if self.general and self._has_fixed else {}

    def demand(self, event: Event) -> Demand:
        code = self._code(event)
        if not self.general or (code[0] == _FIXED_EVENT and code[1] >= _FIRST_FREE_RUNNING_UMASK):
            return NOTHING
        if event.attr.config == _FIXED_EVENT:
            return Demand((fixed(0),))
        facts = self._table.facts(event.entry, code)
        if not facts or len(facts.counters) in (0, self._table.general):
            return super().demand(event)
        counters = singles(counter for counter in facts.counters if counter < self.general)
        return Demand(counters, self.filters(event))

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

    @cached_property
    def _table(self) -> TableLimits:
        return TableLimits(self.index, self.pmu)

    @cached_property
    def _has_fixed(self) -> bool:
        clock = self.pmu.event("clockticks")
        return self._table.fixed > 0 or (clock is not None and clock.terms.startswith("event=0xff"))


def _register(numbers: Sequence[int], value: object) -> Register:
    return Register(_REGISTER_TERMS.get(numbers[0], "offcore_rsp"), value, len(numbers))
