"""The counters of Intel's cores. The facts are from arch/x86/events/intel/core.c and the event tables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property

from pmuscan.abi import attr as abi
from pmuscan.catalog.facts import Facts
from pmuscan.plan.assignment import UNSEEN, Demand, Register, singles
from pmuscan.plan.counters import CYCLES, INSTRUCTIONS, REF_CYCLES, Bank, Size, fixed, generic_id
from pmuscan.plan.tablelimits import Code, TableLimits, code_of
from pmuscan.roots.paths import CPUS
from pmuscan.spec.event import Event, is_topdown_metric

_SANDY_BRIDGE, _IVY_BRIDGE = ("6-2A", "6-2D"), ("6-3A", "6-3E")
_HASWELL, _BROADWELL = ("6-3C", "6-3F", "6-45", "6-46"), ("6-3D", "6-47", "6-4F", "6-56")
_SKYLAKE = ("6-4E", "6-55", "6-5E", "6-8E", "6-9E", "6-A5", "6-A6")
_NOVA_LAKE = ("18-1", "18-3")
# A core of these has eight counters, which its two threads divide.
_DIVIDED = (*_SANDY_BRIDGE, *_IVY_BRIDGE, *_HASWELL, *_BROADWELL, *_SKYLAKE)
_LOW_FOUR = range(4)
_MEMORY_EVENTS = (0xD0, 0xD1, 0xD2, 0xD3)
# With SMT on, these cores' memory events corrupt the other thread's counts, so the driver uses half the counters.
_LEAKING = (*_SANDY_BRIDGE, *_IVY_BRIDGE, *_HASWELL)
# The events that stay on the low four counters when SMT is off.
_NEVER_HIGH = {
    _SANDY_BRIDGE: (*_MEMORY_EVENTS, 0xA3),
    _IVY_BRIDGE: (*_MEMORY_EVENTS, 0xA3, 0x79, 0x9C),
    _HASWELL: (*_MEMORY_EVENTS, 0xA3),
    _BROADWELL: (0xD0, 0xD1, 0xD2, 0xCD),
    _SKYLAKE: (0xD0, 0xD1, 0xD2, 0xCD, 0xC6),
}
# Where the driver allows fewer counters than Linux's tables do: CPUs, PMU, event, umask (None for any), counters.
_STRICTER: Sequence[tuple[tuple[str, ...], str, int, int | None, Sequence[int]]] = (
    (_SANDY_BRIDGE, "cpu", 0x48, None, (2,)),
    (_SKYLAKE, "cpu", 0xC0, 0x01, (1,)),
    *((_NOVA_LAKE, "cpu_core", event, None, _LOW_FOUR) for event in (0x79, 0xB2, 0xD0, 0xDF)),
    (_NOVA_LAKE, "cpu_core", 0x76, 0x01, _LOW_FOUR),
    (_NOVA_LAKE, "cpu_atom", 0x75, 0x01, (0,)),
    (_NOVA_LAKE, "cpu_atom", 0x75, 0x02, (1,)),
)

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


class IntelCore(Bank):
    def own_size(self) -> Size:
        if self._has_both_halves:
            # Only the firmware's switch hands a thread the other half; Linux's own leaves it idle.
            control = self.hardware.reader.text(f"{CPUS}/smt/control")
            size = Size(8, control != "notsupported", "twice the table's, if SMT is off in the firmware")
        elif self._table.general:
            size = Size(self._table.general, False, "from the event table")
        else:
            return Size(8 if self._has_slots else 4, True, "no event table tells")
        if "hypervisor" in self.hardware.cpus.info.get("flags", "").split():
            return Size(size.general, True, "the CPU's own; a hypervisor may offer fewer")
        return size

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
        return self._general_demand(event, code, self._table.facts(event, code))

    def _general_demand(self, event: Event, code: Code, facts: Facts | None) -> Demand:
        counters = self._counters(code, facts)
        if event.attr.config & _CHECKPOINTED and self.pmu.format("in_tx_cp"):
            counters = [counter for counter in counters if counter == 2]
        value = event.attr.config1
        numbers = (facts.registers if facts else ()) or (_USUAL_REGISTERS.get(code[0], ()) if value else ())
        demand = Demand(singles(counters), (_register(numbers, value),) if numbers else ())
        if facts and facts.taken_alone:
            return demand._replace(company=1, company_reason="must have the general counters alone (TakenAlone)")
        if code[0] in _MEMORY_EVENTS and self._model in _LEAKING and self.conditions.smt:
            reason = "halves the usable counters of this CPU while SMT is on, to work around an erratum"
            return demand._replace(company=self.general // 2, company_reason=reason)
        return demand

    def _counters(self, code: Code, facts: Facts | None) -> list[int]:
        counters: Sequence[int] = facts.counters if facts else ()
        if facts and self._has_both_halves and facts.counters_smt_off:
            counters = facts.counters_smt_off
        elif not counters or len(counters) == self._table.general:
            is_low = any(self._model in models and code[0] in events for models, events in _NEVER_HIGH.items())
            counters = _LOW_FOUR if is_low else range(self.general)
        for models, pmu, number, umask, allowed in _STRICTER:
            if number == code[0] and umask in (None, code[1]) and self._model in models and pmu == self.pmu.name:
                counters = allowed
        return [counter for counter in counters if counter < self.general]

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
    def _model(self) -> str:
        """Family and model, as in 6-8F."""
        return "-".join((self.hardware.cpuid or "").upper().split("-")[1:3])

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
        return self._model in _DIVIDED and self.conditions.smt is False


def _register(numbers: Sequence[int], value: object) -> Register:
    return Register(_REGISTER_TERMS.get(numbers[0], "offcore_rsp"), value, len(numbers))
