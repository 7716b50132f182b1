"""The model of each of a machine's PMUs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from pmuscan.abi.pmunames import folded
from pmuscan.errors import PmuscanError, did_you_mean, near_names
from pmuscan.metrics.literals import literal_value
from pmuscan.plan.assignment import FIXED
from pmuscan.plan.cores import AmdCore, ArmCore, PowerCore, RiscvCore, UnknownCore
from pmuscan.plan.counters import Bank, Conditions
from pmuscan.plan.intel import IntelCore
from pmuscan.plan.uncore import IntelUncore, Uncore, always_counts
from pmuscan.resolve.drivers import driver_of
from pmuscan.resolve.index import EventIndex
from pmuscan.resolve.selectors import pmus_named
from pmuscan.roots.paths import SYSCTL
from pmuscan.spec.event import Event, warned
from pmuscan.spec.groups import groups_of
from pmuscan.sysfs.pmu import Pmu

# An s390 core has a counter for every event.
_CORES: Mapping[str | None, type[Bank]] = {"arm64": ArmCore, "powerpc": PowerCore, "riscv": RiscvCore, "s390": Bank}


class Fit(NamedTuple):
    fits: bool
    reason: str  # why not
    assumed: bool  # the answer rests on a number of counters that the machine does not tell


class Banks:
    """`counters` overrides the number of general counters: of the core PMUs, or by PMU name or glob."""

    def __init__(
        self, index: EventIndex, counters: int | Mapping[str, int] | None = None, watchdog: bool | None = None
    ) -> None:
        self._index = index
        self._hardware = index.hardware
        self._watchdog = watchdog
        self._given = self._by_pmu(counters)
        self._banks: dict[Pmu, Bank] = {}

    @cached_property
    def conditions(self) -> Conditions:
        smt = literal_value(self._hardware, "smt_on", None)
        watchdog = self._watchdog
        if watchdog is None:
            watchdog = self._hardware.reader.text(f"{SYSCTL}/nmi_watchdog") == "1"
        return Conditions(None if smt is None else bool(smt), watchdog)

    def of(self, pmu: Pmu) -> Bank:
        if pmu not in self._banks:
            self._banks[pmu] = self._model_of(pmu)(self._index, pmu, self.conditions, self._given.get(pmu))
        return self._banks[pmu]

    def owner(self, events: Sequence[Event]) -> Pmu | None:
        """The PMU whose counters a group takes. Software events can join any group."""
        pmus = [event.pmu for event in events if event.pmu]
        return next((pmu for pmu in pmus if self.of(pmu).general), events[0].pmu)

    def fit(self, events: Iterable[Event]) -> Fit:
        """Whether the events can all be on the counters at once."""
        by_pmu: dict[Pmu, list[Event]] = {}
        for event in events:
            if event.pmu:
                by_pmu.setdefault(event.pmu, []).append(event)
        for pmu, own in by_pmu.items():
            if reason := self.of(pmu).misfit(own):
                return Fit(False, f"on {pmu.name}, {reason}", self.of(pmu).size.assumed)
        return Fit(True, "", any(self.of(pmu).size.assumed and len(own) > 1 for pmu, own in by_pmu.items()))

    def with_warnings(self, events: Sequence[Event]) -> list[Event]:
        """One spec's events, with a warning on the members of each group that does not fit the counters."""
        failing: dict[tuple[str, str], list[tuple[Pmu, int | None]]] = {}  # siblings fail alike
        for group in groups_of(events):
            pmu = self.owner(group.events) if len(group.events) > 1 else None
            if pmu and (reason := self.of(pmu).misfit(group.events)):
                failing.setdefault((group_label(group.events), reason), []).append((pmu, group.events[0].group))
        messages = {
            number: f"the group {label} does not fit on {folded(pmu.name for pmu, _ in groups)}: {reason}"
            for (label, reason), groups in failing.items()
            for _, number in groups
        }
        return [warned(event, messages[event.group]) if event.group in messages else event for event in events]

    def _model_of(self, pmu: Pmu) -> type[Bank]:
        if pmu.kind == "other" or pmu.is_trace or always_counts(pmu):
            return Bank
        family = self._hardware.arch_family
        if pmu.kind == "uncore":
            return IntelUncore if family == "x86" and pmu.name.startswith("uncore_") else Uncore
        if family != "x86":
            return _CORES.get(family, UnknownCore)
        return AmdCore if driver_of(self._hardware, pmu) == "amd" else IntelCore

    def _by_pmu(self, counters: int | Mapping[str, int] | None) -> dict[Pmu, int]:
        if isinstance(counters, int):
            _check_number(counters)
            return dict.fromkeys(self._hardware.core_pmus, counters)
        given: dict[Pmu, int] = {}
        for name, number in (counters or {}).items():
            _check_number(number)
            if not (pmus := pmus_named(self._hardware, name)):
                near = did_you_mean(near_names(name, self._hardware.pmus))
                raise PmuscanError(f"a number of counters is given for '{name}', which is no PMU of this machine{near}")
            given |= dict.fromkeys(pmus, number)
        return given


def group_label(events: Sequence[Event]) -> str:
    """Enough of a group for its writer to know it."""
    names = [event.name for event in events if not event.implied]
    return names[0] if len(names) == 1 else f"{{{names[0]},{names[1] if len(names) == 2 else '...'}}}"


def _check_number(number: int) -> None:
    if not 1 <= number <= FIXED:
        raise PmuscanError(f"a PMU has 1 to {FIXED} general counters, not {number}")
