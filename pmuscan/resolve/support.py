"""Whether the kernel counts an event that has a spelling, and how we know. Every command shows these verdicts."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

from pmuscan.abi import BREAKPOINT, HARDWARE, HW_CACHE, SOFTWARE, TRACEPOINT
from pmuscan.abi.terms import term_value
from pmuscan.hardware.drivers import UNKNOWN_DRIVER, X86_CORES, Driver, core_driver, driver_named_by
from pmuscan.resolve import generic
from pmuscan.resolve.verdicts import Definition
from pmuscan.roots.paths import PRESET
from pmuscan.sysfs.hardware import Hardware
from pmuscan.sysfs.pmu import Pmu

if TYPE_CHECKING:
    from pmuscan.abi.attr import Attr
    from pmuscan.hardware.cpus import Core

Status = Literal["supported", "unsupported", "unverified"]
SUPPORTED: Status = "supported"
UNSUPPORTED: Status = "unsupported"
UNVERIFIED: Status = "unverified"
_RANKS = {UNSUPPORTED: 0, UNVERIFIED: 1, SUPPORTED: 2}

# Opens a generic event by type and config. Gives 0, the errno that refuses that very event, or None if it cannot tell.
Probe = Callable[[int, int], int | None]

EXTENDED_TYPES_ON_ARM = (6, 6)  # from then on, the high half of a generic config may name the PMU
_ARM_CHAIN, _FIXED_COUNTER = 0x1E, 0xFF
_ARM_SLOT_EVENTS = 0x3D, 0x3E, 0x3F
_LATER_FIXED_UMASKS = range(4, 17)  # with event 0, the umask N is the fixed counter N - 1


class Support(NamedTuple):
    """`unsupported` means that the kernel refuses the event, or opens it and counts nothing."""

    status: Status
    reason: str


RAW_NUMBER = Support(UNVERIFIED, "it is given by number, and the driver does not know which numbers count anything")
IN_EVERY_KERNEL = Support(SUPPORTED, "the kernel counts it without a hardware counter")
# A problem and its remedy. A table's event may have the term, or a spec may add it and so break a rule.
ANY_THREAD_IN_GUEST = "a virtual machine cannot count a core's other thread", "use the event without any=1"
_NO_FIXED_COUNTER = Support(
    UNSUPPORTED,
    "the kernel will refuse it: this virtual machine lacks its fixed counter; "
    "use its twin for the general counters, such as topdown.slots_p",
)
HIDDEN_SLOT_EVENT = Support(UNVERIFIED, "KVM hides the slot events of this core, which probably count all the same")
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


class Evidence:
    """What a machine's files show, and on the running machine what its kernel says."""

    def __init__(self, hardware: Hardware, probe: Probe | None = None) -> None:
        self.hardware = hardware
        self._probe = probe
        self._drivers: dict[Pmu, Driver] = {}
        self._cores: dict[Pmu, Core] = {}
        self._usual: dict[Pmu, Support | None] = {}
        self._listed: dict[Pmu, set[int | None]] = {}
        self._generics: dict[tuple[Pmu, int, int], Support] = {}

    @cached_property
    def is_proof(self) -> bool:
        """Whether a kernel wrote the files. A preset under another CPU id stands for a machine that we never saw."""
        hardware = self.hardware
        return hardware.origin == "kernel" and not (hardware.cpus.override and hardware.root.label.startswith(PRESET))

    def driver(self, pmu: Pmu) -> Driver:
        if pmu not in self._drivers:
            hardware = self.hardware
            other = core_driver(hardware.arch_family, hardware.cpuid) if pmu.kind == "core" else UNKNOWN_DRIVER
            self._drivers[pmu] = driver_named_by(pmu.name) or other
        return self._drivers[pmu]

    def intel_core(self, pmu: Pmu) -> "Core":
        if pmu not in self._cores:
            from pmuscan.hardware.cpus import intel_core

            pmu_name = None if self.hardware.cpus.override else pmu.caps.get("pmu_name")
            self._cores[pmu] = intel_core(pmu.name, pmu_name, self.hardware.cpuid)
        return self._cores[pmu]

    def is_before(self, release: tuple[int, int]) -> bool:
        """A machine that does not tell its kernel is taken to have the newest."""
        return (self.hardware.kernel_version or release) < release

    def of_definition(self, pmu: Pmu, definition: Definition) -> Support:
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
        if doubt := self._in_guest(pmu, lambda term: term_value(terms, term)) or self._doubt(pmu):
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

        if pmu.is_trace or self.driver(pmu).name == "ibs":
            return self.of_trace()
        if pmu.name.startswith("uncore_cbox_") and (verdict := _of_cbox(pmu, attr.config)):
            return verdict
        return self._in_guest(pmu, value) or self._doubt(pmu) or self._of_value(pmu, value) or RAW_NUMBER

    def of_trace(self) -> Support:
        return _TRACE if self.is_proof else _DESCRIBED

    def of_any_table_event(self, pmu: Pmu) -> Support | None:
        """What of_definition() gives for each event that only a table has, where that is one verdict."""
        if pmu not in self._usual:
            differs = self.driver(pmu).lists or pmu.name.startswith(("software", "uncore_cbox_"))
            self._usual[pmu] = None if differs or self._is_intel_guest(pmu) else self._doubt(pmu) or _TABLED
        return self._usual[pmu]

    def raw_config(self, pmu: Pmu, name: str) -> int | None:
        """The config that a core's driver takes for a generic event, by its usual name. None where nothing tells.

        On Arm it is the one that the driver would take, even if the core lacks that event.
        """
        driver = self.driver(pmu)
        if driver.name == "pmuv3":
            from pmuscan.hardware.arm import COMMON_EVENTS, own_event

            common, own = COMMON_EVENTS.get(name, {}), own_event(pmu.name, name)
            present = next((code for code in common if code in self._values(pmu, "event")), None)
            return present or (own if self.is_proof else None) or next(reversed(common), own)
        if not (event := pmu.event(name)):
            return driver.generics.get(name)
        config = 0
        for term in event.terms.split(","):
            key, _, value = term.partition("=")
            field, number = pmu.format(key), term_value(term, key) if value else 1
            if field is None or field.word or number is None or number > field.maximum:
                return None
            config |= field.pack(number)
        return config

    @cached_property
    def _shows_events(self) -> bool:
        return any(pmu.event_names for pmu in self.hardware.pmus.values())

    def _doubt(self, pmu: Pmu) -> Support | None:
        # A model of an x86 core has its driver's whole events/.
        if not self.is_proof and not (self.hardware.origin == "model" and self.driver(pmu).name in X86_CORES):
            return _DESCRIBED
        return None if (pmu.event_names if pmu.kind == "core" else self._shows_events) else _NO_EVENTS

    def _is_intel_guest(self, pmu: Pmu) -> bool:
        return self.driver(pmu).name == "intel" and self.hardware.is_guest

    def _in_guest(self, pmu: Pmu, value_of: Callable[[str], int | None]) -> Support | None:
        """KVM shows version 2 of Intel's PMU, with three fixed counters. Where there are more, events/ has `slots`.

        On Arm it shows caps/slots as 0, and leaves the slot events out of events/.
        """
        if self.driver(pmu).name == "pmuv3" and (value := value_of("event")) in _ARM_SLOT_EVENTS:
            from pmuscan.hardware.arm import arm_cpu

            core = arm_cpu(self.hardware.cpuid_of(pmu))
            if core and core.slots and not pmu.number_cap("slots") and value not in self._values(pmu, "event"):
                return HIDDEN_SLOT_EVENT
        if not self._is_intel_guest(pmu):
            return None
        if value_of("any"):
            return Support(UNSUPPORTED, "the kernel will refuse it: " + "; ".join(ANY_THREAD_IN_GUEST))
        is_later_fixed = not value_of("event") and value_of("umask") in _LATER_FIXED_UMASKS
        return _NO_FIXED_COUNTER if is_later_fixed and pmu.event_names and "slots" not in pmu.event_names else None

    def _values(self, pmu: Pmu, term: str) -> set[int | None]:
        if pmu not in self._listed:
            self._listed[pmu] = {term_value(event.terms, term) for event in pmu.events.values()}
        return self._listed[pmu]

    def _of_value(self, pmu: Pmu, value_of: Callable[[str], int | None]) -> Support | None:
        driver = self.driver(pmu)
        if not driver.lists or not (pmu.event_names or driver.name == "rapl"):  # a guest's RAPL often has no event
            return None
        term, listable, absence = driver.lists
        value = value_of(term)
        if value is None or value not in listable:
            return None
        if value in self._values(pmu, term):
            return _NAMED
        if driver.name == "pmuv3":
            from pmuscan.hardware.arm import NAMED_SINCE

            if value == _ARM_CHAIN:
                return Support(UNSUPPORTED, "chain counts nothing alone, and newer kernels refuse it; add long instead")
            if not any(value in codes and not self.is_before(since) for since, codes in NAMED_SINCE):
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
            if self.driver(pmu).name in ("pmuv3", "apple") and self.is_before(EXTENDED_TYPES_ON_ARM):
                return None
            config |= (pmu.type or 0) << 32
        refusal = self._probe(number, config) if self._probe and pmu.cpus != () else None
        if refusal is None:
            return None
        if not refusal:
            return Support(SUPPORTED, "the running kernel opens it")
        return Support(UNSUPPORTED, f"the running kernel refuses this generic event on {pmu.name}; {_remedy(pmu)}")

    def _generic_by_files(self, pmu: Pmu, number: int, config: int) -> Support:
        name, driver = generic.name_of(number, config), self.driver(pmu).name
        if doubt := self._doubt(pmu):
            return doubt
        if name in pmu.event_names:
            return _NAMED
        if driver in X86_CORES:
            return _lacks(pmu) if number == HARDWARE else _ASK_THE_KERNEL
        if driver not in ("pmuv3", "apple"):
            return _ASK_THE_KERNEL
        from pmuscan.hardware.arm import COMMON_EVENTS

        common, code = COMMON_EVENTS.get(name, {}) if driver == "pmuv3" else {}, self.raw_config(pmu, name)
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
