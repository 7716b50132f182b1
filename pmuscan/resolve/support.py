"""Whether the kernel counts an event that has a spelling, and how we know. Every command shows these verdicts."""

from collections.abc import Callable, Container, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

from pmuscan.abi import BREAKPOINT, HARDWARE, HW_CACHE, SOFTWARE, TRACEPOINT
from pmuscan.abi.terms import term_value
from pmuscan.resolve import generic
from pmuscan.resolve.drivers import X86_CORES, driver_of
from pmuscan.roots.paths import PRESET
from pmuscan.sysfs.hardware import Hardware
from pmuscan.sysfs.pmu import Pmu

if TYPE_CHECKING:
    from pmuscan.abi.attr import Attr
    from pmuscan.resolve.index import Definition

Status = Literal["supported", "unsupported", "unverified"]
SUPPORTED: Status = "supported"
UNSUPPORTED: Status = "unsupported"
UNVERIFIED: Status = "unverified"
_RANKS = {UNSUPPORTED: 0, UNVERIFIED: 1, SUPPORTED: 2}

# Opens a generic event by type and config. Gives 0, the errno that refuses that very event, or None if it cannot tell.
Probe = Callable[[int, int], int | None]

EXTENDED_TYPES_ON_ARM = (6, 6)  # from then on, the high half of a generic config may name the PMU
_ARM_CHAIN, _FIXED_COUNTER = 0x1E, 0xFF


class Support(NamedTuple):
    """`unsupported` means that the kernel refuses the event, or opens it and counts nothing."""

    status: Status
    reason: str


RAW_NUMBER = Support(UNVERIFIED, "it is given by number, and the driver does not know which numbers count anything")
IN_EVERY_KERNEL = Support(SUPPORTED, "the kernel counts it without a hardware counter")
_NAMED = Support(SUPPORTED, "the driver names it in the PMU's events/")
_TABLED = Support(SUPPORTED, "a table lists it for this hardware")
_TRACE = Support(SUPPORTED, "the PMU needs no event")
_DESCRIBED = Support(UNVERIFIED, "the machine is only a description, which proves nothing of a kernel")
_NO_EVENTS = Support(UNVERIFIED, "the machine's files have no events/ to check it against")
_ASK_THE_KERNEL = Support(UNVERIFIED, "the files do not show whether the driver maps it; only opening it can tell")


def best(supports: Iterable[Support]) -> Support:
    """For one name on several PMUs."""
    return max(supports, key=lambda support: _RANKS[support.status], default=IN_EVERY_KERNEL)


def worst(supports: Iterable[Support]) -> Support:
    """For events that are all needed."""
    return min(supports, key=lambda support: _RANKS[support.status], default=IN_EVERY_KERNEL)


_READS_ZERO = "{pmu} does not implement the event {:#x}, as its events/ shows; it would open and count nothing"
_REFUSED = "the kernel will refuse the event {:#x}, as {pmu} takes only those in its events/"
_NO_NODE = "the kernel will refuse it, as events/ shows no node of the type {:#x} in this mesh"
_ANY = range(1 << 64)
# Of these values of a term, a driver has in events/ just those that the hardware has. Last is what an absence means.
_LISTINGS: dict[str, tuple[str, Container[int], str]] = {
    "pmuv3": ("event", frozenset((*range(0x40), *range(0x4000, 0x4040))), _READS_ZERO),
    "dsu": ("event", {0x11, 0x19, 0x1A, 0x1D, 0x29, 0x2A, 0x2B, 0x2C}, _READS_ZERO),
    "smmu": ("event", range(8), _REFUSED),
    "cmn": ("type", {0x1, 0x4, 0x5, 0x7, 0xA, 0x10, 0x103, 0x104, 0x105, 0x200}, _NO_NODE),
    "msr": ("event", _ANY, _REFUSED),
    "rapl": ("event", _ANY, _REFUSED),
    "cstate": ("event", _ANY, _REFUSED),
}
# The release from which the PMUv3 driver names a common event. It hides the rest, such as sw_incr (0).
_NAMED_SINCE = (
    ((0, 0), range(1, 0x31)),
    ((5, 0), (*range(0x31, 0x39), *range(0x4000, 0x4004))),
    ((5, 10), (*range(0x39, 0x40), 0x4004, 0x4005, 0x4006, 0x4009, 0x400A, 0x400B)),
    ((5, 10), (0x4020, 0x4021, 0x4022, 0x4024, 0x4025, 0x4026)),
    ((5, 18), (0x400C, 0x400E, *range(0x4010, 0x4014), *range(0x4018, 0x401C))),
)


class Evidence:
    """What a machine's files show, and on the running machine what its kernel says."""

    def __init__(self, hardware: Hardware, probe: Probe | None = None) -> None:
        self.hardware = hardware
        self._probe = probe
        self._drivers: dict[Pmu, str] = {}
        self._usual: dict[Pmu, Support | None] = {}
        self._listed: dict[Pmu, set[int | None]] = {}
        self._generics: dict[tuple[Pmu, int, int], Support] = {}

    @cached_property
    def is_proof(self) -> bool:
        """Whether a kernel wrote the files. A preset under another CPU id stands for a machine that we never saw."""
        hardware = self.hardware
        return hardware.origin == "kernel" and not (hardware.cpus.override and hardware.root.label.startswith(PRESET))

    def driver(self, pmu: Pmu) -> str:
        if pmu not in self._drivers:
            self._drivers[pmu] = driver_of(self.hardware, pmu)
        return self._drivers[pmu]

    def is_before(self, release: tuple[int, int]) -> bool:
        """A machine that does not tell its kernel is taken to have the newest."""
        return (self.hardware.kernel_version or release) < release

    def of_definition(self, pmu: Pmu, definition: "Definition") -> Support:
        terms = definition.terms
        if terms.startswith("legacy-"):
            term = terms.partition("=")[0]
            return self._of_generic(pmu, generic.TYPES.get(term, HARDWARE), term_value(terms, term) or 0)
        if not definition.sysfs and (usual := self.of_any_table_event(pmu)):
            return usual
        if pmu.name == "software":
            return IN_EVERY_KERNEL
        if pmu.name.startswith("uncore_cbox_") and (verdict := _of_cbox(pmu, term_value(terms, "event"))):
            return verdict
        if doubt := self._doubt(pmu):
            return doubt
        if definition.sysfs:
            return _NAMED
        return self._of_value(pmu, lambda term: term_value(terms, term)) or _TABLED

    def of_attr(self, pmu: Pmu | None, attr: "Attr") -> Support:
        """For an event that the user gave by number."""
        if attr.type in (SOFTWARE, TRACEPOINT, BREAKPOINT):
            return IN_EVERY_KERNEL
        if pmu is None:
            return RAW_NUMBER
        if attr.type in (HARDWARE, HW_CACHE):
            return self._of_generic(pmu, attr.type, attr.config & 0xFFFFFFFF)

        def value(term: str) -> int | None:
            field = pmu.format(term)
            return field.unpack(attr.words[field.word]) if field else None

        if pmu.is_trace or self.driver(pmu) == "ibs":
            return self.of_trace()
        if pmu.name.startswith("uncore_cbox_") and (verdict := _of_cbox(pmu, attr.config)):
            return verdict
        return self._doubt(pmu) or self._of_value(pmu, value) or RAW_NUMBER

    def of_trace(self) -> Support:
        return _TRACE if self.is_proof else _DESCRIBED

    def of_any_table_event(self, pmu: Pmu) -> Support | None:
        """What of_definition() gives for each event that only a table has, where that is one verdict."""
        if pmu not in self._usual:
            differs = self.driver(pmu) in _LISTINGS or pmu.name.startswith(("software", "uncore_cbox_"))
            self._usual[pmu] = None if differs else self._doubt(pmu) or _TABLED
        return self._usual[pmu]

    def arm_code(self, pmu: Pmu, name: str) -> int | None:
        """The event that an Arm core's driver takes for a generic one, or would take if the core had it."""
        from pmuscan.resolve import armgenerics

        common, own = armgenerics.common_events(pmu.name, name), armgenerics.own_event(pmu.name, name)
        present = next((code for code in common if code in self._values(pmu, "event")), None)
        return present or (own if self.is_proof else None) or next(reversed(common), own)

    @cached_property
    def _shows_events(self) -> bool:
        return any(pmu.event_names for pmu in self.hardware.pmus.values())

    def _doubt(self, pmu: Pmu) -> Support | None:
        # A model of an x86 core has its driver's whole events/.
        if not self.is_proof and not (self.hardware.origin == "model" and self.driver(pmu) in X86_CORES):
            return _DESCRIBED
        return None if (pmu.event_names if pmu.kind == "core" else self._shows_events) else _NO_EVENTS

    def _values(self, pmu: Pmu, term: str) -> set[int | None]:
        if pmu not in self._listed:
            self._listed[pmu] = {term_value(event.terms, term) for event in pmu.events.values()}
        return self._listed[pmu]

    def _of_value(self, pmu: Pmu, value_of: Callable[[str], int | None]) -> Support | None:
        driver = self.driver(pmu)
        if driver not in _LISTINGS or not (pmu.event_names or driver == "rapl"):  # a guest's RAPL often has no event
            return None
        term, listable, absence = _LISTINGS[driver]
        value = value_of(term)
        if value is None or value not in listable:
            return None
        if value in self._values(pmu, term):
            return _NAMED
        if driver == "pmuv3":
            if value == _ARM_CHAIN:
                return Support(UNSUPPORTED, "chain counts nothing alone, and newer kernels refuse it; add long instead")
            if not any(value in codes and not self.is_before(since) for since, codes in _NAMED_SINCE):
                return Support(UNVERIFIED, "the driver leaves this common event out of events/ even if the core has it")
            if len(self.hardware.core_types(pmu)) > 1:
                return Support(UNVERIFIED, "events/ lacks it, but shows only one of the PMU's core types")
        return Support(UNSUPPORTED, absence.format(value, pmu=pmu.stem.rstrip("_")))

    def _of_generic(self, pmu: Pmu, number: int, config: int) -> Support:
        key = pmu, number, config
        if key not in self._generics:
            self._generics[key] = self._probed(pmu, number, config) or self._generic_by_files(pmu, number, config)
        return self._generics[key]

    def _probed(self, pmu: Pmu, number: int, config: int) -> Support | None:
        if len(self.hardware.core_pmus) > 1:
            if self.driver(pmu) in ("pmuv3", "apple") and self.is_before(EXTENDED_TYPES_ON_ARM):
                return None
            config |= (pmu.type or 0) << 32
        refusal = self._probe(number, config) if self._probe and pmu.cpus != () else None
        if refusal is None:
            return None
        if not refusal:
            return Support(SUPPORTED, "the running kernel opens it")
        return Support(UNSUPPORTED, f"the running kernel refuses this generic event on {pmu.name}; {_remedy(pmu)}")

    def _generic_by_files(self, pmu: Pmu, number: int, config: int) -> Support:
        name, driver = generic.name_of(number, config), self.driver(pmu)
        if doubt := self._doubt(pmu):
            return doubt
        if name in pmu.event_names:
            return _NAMED
        if driver in X86_CORES:
            return _lacks(pmu) if number == HARDWARE else _ASK_THE_KERNEL
        if driver not in ("pmuv3", "apple"):
            return _ASK_THE_KERNEL
        from pmuscan.resolve import armgenerics

        common, code = armgenerics.common_events(pmu.name, name), self.arm_code(pmu, name)
        if code is None:
            return _lacks(pmu)
        listed = code in self._values(pmu, "event")
        if code in common and not listed:
            needs = " or ".join(common.values())
            return Support(UNSUPPORTED, f"the kernel will refuse it, as {pmu.name} does not implement {needs}")
        # Apple's branch events, and br_retired for `branches`, came late; vendors' older kernels may have them.
        if (driver == "apple" and not listed and self.is_before((6, 15))) or (code == 0x21 and self.is_before((6, 4))):
            return _ASK_THE_KERNEL
        return Support(SUPPORTED, f"the driver maps it to {common.get(code, f'the event {code:#x}')}")


def _lacks(pmu: Pmu) -> Support:
    return Support(UNSUPPORTED, f"the driver of {pmu.name} has no event for this generic one; {_remedy(pmu)}")


def _remedy(pmu: Pmu) -> str:
    return f"`pmuscan list --pmu {pmu.name}` shows the core's own events"


def _of_cbox(pmu: Pmu, code: int | None) -> Support | None:
    """On client CPUs each C-box names `clockticks`, but they share one counter (arch/x86/events/intel/uncore.c)."""
    if code != _FIXED_COUNTER or pmu.name == "uncore_cbox_0":
        return None
    return Support(UNSUPPORTED, "the kernel will refuse it, as only uncore_cbox_0 has the fixed counter")
