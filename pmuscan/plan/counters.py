"""The model of one PMU's counters, which each driver refines."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from pmuscan.abi import attr as abi
from pmuscan.abi.cpulist import format_cpus
from pmuscan.plan.assignment import (
    FIXED,
    GENERAL,
    NOTHING,
    Demand,
    crowded_counters,
    overfull_register,
    seat,
    singles,
)
from pmuscan.plan.plans import CounterSet
from pmuscan.resolve.index import EventIndex
from pmuscan.spec.event import Event
from pmuscan.sysfs.pmu import Pmu

CYCLES, INSTRUCTIONS, REF_CYCLES = 0, 1, 9  # of enum perf_hw_id
_NAMES_SHOWN = 6


class Size(NamedTuple):
    general: int
    assumed: bool
    source: str


class Conditions(NamedTuple):
    """What holds for the whole machine."""

    smt: bool | None
    watchdog: bool


class Bank:
    """A PMU whose every counter takes any event. With no counters, its events never wait for one."""

    def __init__(self, index: EventIndex, pmu: Pmu, conditions: Conditions, given: int | None = None) -> None:
        self.index = index
        self.hardware = index.hardware
        self.pmu = pmu
        self.conditions = conditions
        self._given = given
        self._demands: dict[Hashable, Demand] = {}

    def own_size(self) -> Size:
        return Size(0, False, "its events never wait for a counter")

    def demand(self, event: Event) -> Demand:
        return Demand(self.anywhere) if self.general else NOTHING

    def fixed_names(self) -> Mapping[int, str]:
        """By their number, which counts from 0."""
        return {}

    def watchdog_demand(self) -> Demand | None:
        """What the NMI watchdog's cycles event needs, on a PMU that it uses."""
        return None

    @property
    def takes_groups(self) -> bool:
        return True

    @cached_property
    def size(self) -> Size:
        own = self.own_size()
        return Size(self._given, False, "as given") if self._given and own.general else own

    @property
    def general(self) -> int:
        return self.size.general

    @cached_property
    def anywhere(self) -> tuple[int, ...]:
        return singles(range(self.general))

    @cached_property
    def residents(self) -> list[Demand]:
        """Who holds a counter before any group does."""
        demand = self.watchdog_demand() if self.conditions.watchdog else None
        return [demand] if demand else []

    def term(self, event: Event, name: str) -> int:
        """The value of a format field in an event; 0 where the PMU has no such field."""
        field = self.pmu.format(name)
        return field.unpack(event.attr.words[field.word]) if field else 0

    def describe(self) -> CounterSet:
        names = (*map(str, range(self.general)), *self.fixed_names().values())
        watchdog = self.name_of(self.residents[0].choices[0]) if self.residents else None
        return CounterSet(self.pmu, names, *self.size, watchdog)

    def name_of(self, counters: int) -> str | None:
        """Of a pair, the first."""
        number = (counters & -counters).bit_length() - 1
        return str(number) if 0 <= number < FIXED else self.fixed_names().get(number - FIXED)

    def demands(self, events: Sequence[Event]) -> list[Demand]:
        """A software event in this PMU's group needs nothing of it."""
        for event in events:
            if (key := (event.attr, event.entry)) not in self._demands:
                self._demands[key] = self.demand(event) if event.pmu is self.pmu else NOTHING
        return [self._demands[event.attr, event.entry] for event in events]

    def packs(self, event: Event) -> bool:
        """Whether the event is put into groups with others."""
        return self.takes_groups and self.demands([event]) != [NOTHING]

    def fits(self, events: Sequence[Event]) -> bool:
        return seat([*self.residents, *self.demands(events)]) is not None

    def group_misfit(self, events: Sequence[Event]) -> str | None:
        """Why these events cannot be one group, or None."""
        if not self.takes_groups and sum(event.pmu is self.pmu for event in events) > 1:
            return "its driver takes one event to a group"
        return self.misfit(events)

    def misfit(self, events: Sequence[Event]) -> str | None:
        """Why these events cannot be counted at once, or None."""
        if self.fits(events):
            return None
        demands = self.demands(events)
        if seat(demands) is None:
            reason = self._obstacle(events, demands)
        else:
            reason = "the NMI watchdog holds a counter that they need; sysctl kernel.nmi_watchdog=0 frees it"
        return reason + (f" (assuming {self.general} general counters)" if self.size.assumed else "")

    def _obstacle(self, events: Sequence[Event], demands: Sequence[Demand]) -> str:
        if crowded := crowded_counters(demands):
            counters, inside = crowded
            names = _listed([events[at].name for at in inside])
            if not counters:
                return f"no counter of {self.pmu.name} takes {names}"
            return f"{len(inside)} events ({names}) can use only {self._spelt(counters)}"
        if overfull := overfull_register(demands):
            name, values, copies = overfull
            return f"they need {values} different values of {name}, and the PMU holds {copies} at a time"
        event, strictest = min(zip(events, demands, strict=True), key=lambda pair: pair[1].company)
        if strictest.company_reason:
            return f"{event.name} {strictest.company_reason}"
        return "the driver finds no counter for each of them"

    def _spelt(self, counters: int) -> str:
        numbers = [number for number in range(self.general) if counters >> number & 1]
        names = [format_cpus(numbers)] if counters & GENERAL else []
        names += [name for number, name in self.fixed_names().items() if counters >> FIXED + number & 1]
        if not names:
            return "one place between them"
        many = f"the {counters.bit_count()} counters" if counters.bit_count() > 1 else "the counter"
        return f"{many} {', '.join(names)}"


def fixed(number: int) -> int:
    return 1 << FIXED + number


def generic_id(event: Event) -> int | None:
    """Which generic hardware event it is, if any. The high half of the config only names the PMU."""
    return event.attr.config & 0xFFFFFFFF if event.attr.type == abi.HARDWARE else None


def is_generic(event: Event) -> bool:
    return event.attr.type in (abi.HARDWARE, abi.HW_CACHE)


def _listed(names: Sequence[str]) -> str:
    return ", ".join([*names[:_NAMES_SHOWN], *(["..."] if len(names) > _NAMES_SHOWN else [])])
