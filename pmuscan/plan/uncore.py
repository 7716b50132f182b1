"""The counters outside the cores. The facts are from arch/x86/events, drivers/perf and the event tables."""

from __future__ import annotations

import fnmatch
from collections.abc import Iterator, Mapping
from functools import cached_property

from pmuscan.plan.assignment import NOTHING, Demand, Register, singles
from pmuscan.plan.counters import Bank, Size, fixed
from pmuscan.plan.tablelimits import Code, TableLimits
from pmuscan.spec.event import Event
from pmuscan.sysfs.pmu import Pmu

# PMUs that only read registers which count all the time.
_ALWAYS_COUNTING = (
    "power", "power_core", "cstate_*", "*_free_running*", "i915*", "xe_*", "hv_24x7", "hv_gpci", "*_imc", "nest_*",
)  # fmt: skip
# By the PMU's name; the first match counts. True where the driver fixes the number.
_KNOWN_SIZES = {
    "amd_l3": (6, True), "amd_l2": (4, True), "amd_nb": (4, True), "ali_drw_*": (16, True),
    "hisi_*_ddrc*": (8, True), "hisi_*_l3c*": (8, True), "hisi_*": (8, False), "arm_dmc620_*": (8, False),
    "arm_dsu_*": (6, False), "imx8_ddr*": (3, False), "dwc_rootport_*": (1, False),
    "uncore_arb*": (2, False), "uncore_irp*": (2, False), "uncore_ubox*": (2, False),
}  # fmt: skip
_USUAL_SIZE = 4
_NO_GROUPS = ("ali_drw_", "arm_dmc620_")
_ZEN4_FABRIC_COUNTERS, _ZEN4_FABRIC_UMASK_BITS = 16, 12
_FIXED_EVENT, _FIRST_FREE_RUNNING_UMASK = 0xFF, 0x10

_FILTER_PREFIXES = ("filter_", "match", "mask", "axi_")
# Each of these is a filter by itself. A PMU's other filter fields make one filter together.
_SEPARATE_FILTERS = ("filter_tid", "filter_link", "filter_state", "filter_nid", "filter_band")
_MAIN_FILTER = "the filter"
_LOOKUP, _QUEUE_EVENTS = 0x34, (0x35, 0x36)


def always_counts(pmu: Pmu) -> bool:
    if pmu.name == "uncore_imc":  # on a client CPU before Tiger Lake
        return "data_reads" in pmu.event_names
    return any(fnmatch.fnmatchcase(pmu.name, pattern) for pattern in _ALWAYS_COUNTING)


class Uncore(Bank):
    """Counters that take any event, and one set of filter registers for them all."""

    def own_size(self) -> Size:
        umask = self.pmu.format("umask")
        if self.pmu.name == "amd_df" and umask and umask.width >= _ZEN4_FABRIC_UMASK_BITS:
            return Size(_ZEN4_FABRIC_COUNTERS, True, "the usual number since Zen 4; only CPUID tells")
        for pattern, (general, is_certain) in _KNOWN_SIZES.items():
            if fnmatch.fnmatchcase(self.pmu.name, pattern):
                return Size(general, not is_certain, "from the driver" if is_certain else "the usual number")
        return Size(_USUAL_SIZE, True, "neither sysfs nor a table tells")

    def demand(self, event: Event) -> Demand:
        return Demand(self.anywhere, tuple(self.filters(event)))

    @property
    def takes_groups(self) -> bool:
        return not self.pmu.name.startswith(_NO_GROUPS)

    def obeys(self, event: Event, name: str, is_set: bool) -> bool:
        """Whether this filter bears on the event."""
        return is_set

    def filters(self, event: Event) -> Iterator[Register]:
        for name, fields in self._filter_fields.items():
            values = tuple(self.term(event, field) for field in fields)
            if self.obeys(event, name, any(values)):
                yield Register(name, values)

    @cached_property
    def _filter_fields(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in self.pmu.format_names:
            if name.startswith(_FILTER_PREFIXES) and (field := self.pmu.format(name)) and field.word:
                found.setdefault(name if name.startswith(_SEPARATE_FILTERS) else _MAIN_FILTER, []).append(name)
        return found


class IntelUncore(Uncore):
    def own_size(self) -> Size:
        return Size(self._table.general, False, "from the event table") if self._table.general else super().own_size()

    def fixed_names(self) -> Mapping[int, str]:
        return {0: "fixed"} if self._has_fixed else {}

    def demand(self, event: Event) -> Demand:
        code = self._code(event)
        if event.attr.config == _FIXED_EVENT:
            return Demand((fixed(0),))
        if code[0] == _FIXED_EVENT and code[1] >= _FIRST_FREE_RUNNING_UMASK:
            return NOTHING
        facts = self._table.facts(event, code)
        if not facts or len(facts.counters) in (0, self._table.general):
            return super().demand(event)
        counters = singles(counter for counter in facts.counters if counter < self.general)
        return Demand(counters, tuple(self.filters(event)))

    def obeys(self, event: Event, name: str, is_set: bool) -> bool:
        number, umask = self._code(event)
        if name == "filter_tid":
            return bool(self.term(event, "tid_en"))
        if name == "filter_state":
            return number == _LOOKUP
        # A CHA matches opcodes in every event of its request queue, and a CBox in those whose umask says so.
        matches_opcodes = "filter_opc0" in self.pmu.format_names or umask & 0xF in (1, 3)
        return is_set or (name == _MAIN_FILTER and number in _QUEUE_EVENTS and matches_opcodes)

    def _code(self, event: Event) -> Code:
        return self.term(event, "event"), self.term(event, "umask")

    @cached_property
    def _table(self) -> TableLimits:
        return TableLimits(self.index, self.pmu)

    @cached_property
    def _has_fixed(self) -> bool:
        clock = self.pmu.event("clockticks")
        return self._table.fixed > 0 or (clock is not None and clock.terms.startswith("event=0xff"))
