"""The counters of a whole machine: the model for each of its PMUs, and whether some events fit them."""

from collections.abc import Iterable, Mapping, Sequence

from pmuscan.abi.pmunames import folded
from pmuscan.errors import PmuscanError
from pmuscan.hardware.cpus import FIXED
from pmuscan.plan.counters import AmdCore, ArmCore, PmuCounters, PowerCore, RiscvCore
from pmuscan.plan.intel import IntelCore, IntelUncore
from pmuscan.resolve.index import EventIndex
from pmuscan.resolve.selectors import pmus_named
from pmuscan.spec.event import Event, warned
from pmuscan.spec.groups import groups_of
from pmuscan.sysfs.pmu import Pmu
from pmuscan.wording import did_you_mean, near_names

_CORES = {"x86": IntelCore, "arm64": ArmCore, "powerpc": PowerCore, "riscv": RiscvCore}


class MachineCounters:
    """`counters` overrides the number of general counters: of the core PMUs, or by PMU name or glob."""

    def __init__(
        self, index: EventIndex, counters: int | Mapping[str, int] | None = None, watchdog: bool | None = None
    ) -> None:
        self._index = index
        self._hardware = hardware = index.hardware
        self.watchdog = hardware.nmi_watchdog if watchdog is None else watchdog
        self._counters: dict[Pmu, PmuCounters] = {}
        self._given: dict[Pmu, int] = {}
        wanted = {pmu.name: counters for pmu in hardware.core_pmus} if isinstance(counters, int) else counters
        for name, number in (wanted or {}).items():
            if not 1 <= number <= FIXED:
                raise PmuscanError(f"a PMU has 1 to {FIXED} general counters, not {number}")
            if not (pmus := pmus_named(hardware, name)):
                near = did_you_mean(near_names(name, hardware.pmus))
                raise PmuscanError(f"a number of counters is given for '{name}', which is no PMU of this machine{near}")
            self._given |= dict.fromkeys(pmus, number)

    def of(self, pmu: Pmu) -> PmuCounters:
        if pmu not in self._counters:
            family, model = self._hardware.arch_family or "", PmuCounters
            if pmu.kind == "core":
                model = AmdCore if self._index.evidence.driver(pmu).name == "amd" else _CORES.get(family, PmuCounters)
            elif pmu.kind == "uncore" and family == "x86" and pmu.name.startswith("uncore_"):
                model = IntelUncore
            self._counters[pmu] = model(self._index, pmu, self.watchdog, self._given.get(pmu))
        return self._counters[pmu]

    def owner(self, events: Sequence[Event]) -> Pmu | None:
        """The PMU whose counters a group takes. Software events can join any group."""
        pmus = [event.pmu for event in events if event.pmu]
        return next((pmu for pmu in pmus if self.of(pmu).general), events[0].pmu)

    def misfit(self, events: Iterable[Event]) -> tuple[str, bool]:
        """Why the events cannot all be on the counters at once, if so; and whether that rests on an assumed size."""
        by_pmu: dict[Pmu, list[Event]] = {}
        for event in events:
            if event.pmu:
                by_pmu.setdefault(event.pmu, []).append(event)
        for pmu, own in by_pmu.items():
            if reason := self.of(pmu).misfit(own):
                return f"on {pmu.name}, {reason}", self.of(pmu).assumed
        return "", any(self.of(pmu).assumed and len(own) > 1 for pmu, own in by_pmu.items())

    def with_warnings(self, events: Sequence[Event]) -> list[Event]:
        """One spec's events, with a warning on the members of each group that does not fit the counters."""
        found: dict[tuple[str, str], list[tuple[Pmu, int | None]]] = {}  # siblings fail alike
        for group in groups_of(events):
            if len(group.events) < 2 or not (pmu := self.owner(group.events)):
                continue
            label, counters = f"the group {group_label(group.events)}", self.of(pmu)
            if reason := counters.misfit(group.events):
                found.setdefault((f"{label} does not fit", reason), []).append((pmu, group.events[0].group))
            # A core's table adds only the limits of precise sampling, which its driver enforces where they matter.
            elif pmu.kind != "core" and (caveat := counters.caveat(group.events)):
                found.setdefault((label, caveat), []).append((pmu, group.events[0].group))
        messages = {
            number: f"{what} on {folded(pmu.name for pmu, _ in groups)}: {why}"
            for (what, why), groups in found.items()
            for _, number in groups
        }
        return [warned(event, messages[event.group]) if event.group in messages else event for event in events]


def group_label(events: Sequence[Event]) -> str:
    """Enough of a group for its writer to know it."""
    names = [event.name for event in events if not event.implied]
    return names[0] if len(names) == 1 else f"{{{names[0]},{names[1] if len(names) == 2 else '...'}}}"
