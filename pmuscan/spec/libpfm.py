"""What libpfm4's names mean here: events and unit masks, PMU prefixes, the kernel's events, and PAPI's presets."""

import functools
import operator
import os
import re
from collections.abc import Iterator, Sequence

from pmuscan.abi.cpuids import arch_family
from pmuscan.abi.terms import parse_number
from pmuscan.catalog.locations import builtin_catalog
from pmuscan.resolve import generic
from pmuscan.resolve.index import EventIndex
from pmuscan.resolve.selectors import near_pmus, pmus_named
from pmuscan.spec.event import Refusal
from pmuscan.sysfs.hardware import Hardware
from pmuscan.sysfs.pmu import Pmu
from pmuscan.wording import near_names

# Intel's architectural events, which libpfm4 has on every Intel core.
ARCHITECTURAL = {
    "unhalted_core_cycles": "cpu-cycles", "unhalted_reference_cycles": "ref-cycles",
    "instruction_retired": "instructions", "instructions_retired": "instructions",
    "llc_references": "cache-references", "last_level_cache_references": "cache-references",
    "llc_misses": "cache-misses", "last_level_cache_misses": "cache-misses",
    "branch_instructions_retired": "branch-instructions", "mispredicted_branch_retired": "branch-misses",
}  # fmt: skip
# libpfm4 has shorter names for some of Skylake's uncore boxes.
_BOX_NAMES = {"unc_c_": "unc_cha_", "unc_io_": "unc_iio_", "unc_m2_": "unc_m2m_", "unc_m3_": "unc_m3upi_"}
_DIFFERENCES = os.path.join(os.path.dirname(os.path.abspath(__file__)), "libpfm.tsv")


@functools.cache
def _differences(section: str) -> dict[str, str]:
    """Where libpfm4 departs from one table. The keys are its names, in lower case and with a dot before the mask."""
    with open(_DIFFERENCES, encoding="utf-8") as file:
        rows = file.read().partition(f"\n[{section}]\n")[2].partition("\n[")[0]
    return dict(line.split("\t") for line in rows.splitlines())


def disputed_codes(section: str) -> dict[str, str]:
    """libpfm4's code, where the table has the name with another."""
    return {name: other for name, other in _differences(section).items() if other.startswith("config=")}


class Names:
    """The names of a machine, or of some of its PMUs."""

    def __init__(self, index: EventIndex, section: str, pmus: Sequence[Pmu] = ()) -> None:
        self._index = index
        self._pmus = pmus
        is_intel = (index.hardware.cpuid or "").startswith("GenuineIntel")
        renamed = {name: other for name, other in _differences(section).items() if not other.startswith("config=")}
        self.renamed = (ARCHITECTURAL if is_intel else {}) | renamed  # to the table's name for the same code

    def terms(self, name: str) -> dict[Pmu, str]:
        """What a lower-case name stands for on each PMU that has it."""
        if self._pmus:
            return {pmu: found.terms for pmu in self._pmus if (found := self._index.lookup(pmu, name))}
        return {pmu: found.terms for pmu, found in self._index.find(name)}

    def resolve(self, event: str, masks: Sequence[str]) -> str:
        """Raises Refusal."""
        if event == "offcore_response_1":  # the kernel takes whichever of the two registers is free
            event = "offcore_response_0"
        if name := self._whole(".".join((event, *masks))):
            return name
        if len(masks) > 1:
            names = [self._whole(f"{event}.{mask}") for mask in masks]
            if name := self._reordered(event, masks) or self._combined(names):
                return name
            if all(names):
                cause = "no event of the tables combines these unit masks; count each, or give the umask in perf's form"
                raise Refusal(cause, 0, [name for name in names if name])
        raise self._unknown(event, masks)

    def family(self, event: str) -> list[str]:
        """The names that are this event with a unit mask."""
        start = event + "."
        return [name for name in self._all if name.startswith(start)]

    @functools.cached_property
    def _all(self) -> list[str]:
        own = (found.name.lower() for pmu in self._pmus[:1] for found in self._index.definitions(pmu))
        return [*(own if self._pmus else self._index.names()), *self.renamed]

    def _spellings(self, name: str) -> Iterator[str]:
        longer = [long + name.removeprefix(short) for short, long in _BOX_NAMES.items() if name.startswith(short)]
        return filter(None, (*longer, name, self.renamed.get(name)))

    def _whole(self, name: str) -> str | None:
        return next(filter(self.terms, self._spellings(name)), None)

    def _reordered(self, event: str, masks: Sequence[str]) -> str | None:
        """Unit masks have no order, but the parts of offcore_response.demand_rfo.l3_miss do."""
        parts = sorted(".".join(masks).split("."))
        found = [name for name in self.family(event) if sorted(name[len(event) + 1 :].split(".")) == parts]
        return self._whole(found[0]) if len(found) == 1 else None

    def _combined(self, names: Sequence[str | None]) -> str | None:
        """The event whose umask is just these together. Masks that share bits are codes, and do not add up."""
        parts = [self._selection(name) if name else None for name in names]
        if not names[0] or not all(parts) or len({part[0] for part in parts if part}) > 1:
            return None
        rest, umasks = next(part[0] for part in parts if part), [part[1] for part in parts if part]
        if not all(umasks) or sum(umasks) != functools.reduce(operator.or_, umasks):
            return None
        family = self.family(names[0].partition(".")[0])
        return next((name for name in sorted(family, key=len) if self._selection(name) == (rest, sum(umasks))), None)

    def _selection(self, name: str) -> tuple[frozenset[tuple[str, int]], int] | None:
        """All but the umask, and the umask; None where the PMUs disagree."""
        readings = {frozenset(numbers_of(terms).items()) for terms in self.terms(name).values()}
        if len(readings) != 1:
            return None
        fields = dict(readings.pop())
        umask = fields.pop("umask", 0)
        return frozenset(fields.items()), umask

    def _unknown(self, event: str, masks: Sequence[str]) -> Refusal:
        wanted, family = ".".join((event, *masks)), self.family(event)
        if family and not masks:
            return Refusal(f"{event.upper()} needs a unit mask", 0, self._usable(sorted(family, key=len)[:6]))
        for name in self._spellings(wanted) if not self._pmus else ():
            if absence := self._index.absence(name):
                return Refusal(f"no event {name} on this machine: {absence}", kind="unknown-event")
        where = self._pmus[0].name if self._pmus else "this machine"
        near = near_names(wanted, family or self._all) or family[:3]
        cause = f"{event.upper()} has no unit mask {':'.join(masks).upper()}" if family else f"no event {wanted}"
        return Refusal(f"{cause} in the tables for {where}", 0, self._usable(near), "unknown-event")

    def _usable(self, names: Sequence[str]) -> Iterator[str]:
        return iter(dict.fromkeys(filter(None, map(self._whole, names))))


def numbers_of(terms: str) -> dict[str, int]:
    """The fields that a definition sets, without its suggested period."""
    pairs = (term.partition("=") for term in terms.split(","))
    numbers = {name: parse_number(value or "1") for name, _, value in pairs if value != "?" and name != "period"}
    return {name: number for name, number in numbers.items() if number or name == "event"}


# The tables of the CPUs on which libpfm4 has each core PMU.
CORE_PREFIXES = {
    "nhm": "nehalemep", "nhm_ex": "nehalemex", "wsm": "westmereep-sp", "wsm_dp": "westmereep-dp westmereex",
    "snb": "sandybridge", "snb_ep": "jaketown", "ivb": "ivybridge", "ivb_ep": "ivytown", "hsw": "haswell",
    "hsw_ep": "haswellx", "bdw": "broadwell", "bdw_ep": "broadwellx broadwellde", "skl": "skylake", "skx": "skylakex",
    "clx": "cascadelakex", "icl": "icelake tigerlake rocketlake", "icx": "icelakex",
    "emr": "emeraldrapids", "spr": "sapphirerapids emeraldrapids", "gnr": "graniterapids", "adl_glc": "alderlake",
    "adl_grt": "alderlake alderlaken", "atom": "bonnell", "slm": "silvermont", "glm": "goldmont",
    "tmt": "snowridgex elkhartlake", "knl": "knightslanding", "knm": "knightslanding",
    "amd64_fam17h_zen1": "amdzen1", "amd64_fam17h": "amdzen1", "amd64_fam17h_zen2": "amdzen2",
    "amd64_fam19h_zen3": "amdzen3", "amd64_fam19h_zen4": "amdzen4", "amd64_fam1ah_zen5": "amdzen5",
    "arm_ac53": "cortex-a53", "arm_ac55": "cortex-a55", "arm_ac57": "cortex-a57-a72", "arm_ac72": "cortex-a57-a72",
    "arm_ac76": "cortex-a76", "arm_n1": "neoverse-n1", "arm_n2": "neoverse-n2-v2", "arm_n3": "neoverse-n3",
    "arm_v1": "neoverse-v1", "arm_v2": "neoverse-n2-v2", "arm_v3": "neoverse-v3", "arm_a64fx": "a64fx",
    "arm_monaka": "monaka", "arm_thunderx2": "thunderx2", "arm_kunpeng": "hip08", "arm_xgene": "emag",
    "power8": "power8", "power9": "power9", "power10": "power10",
}  # fmt: skip
_CORE_TYPES = {"adl_glc": ("cpu_core", "cpu"), "adl_grt": ("cpu_atom", "cpu")}
# Where the start of an uncore prefix is not the core's prefix, or is for more CPUs.
_UNCORE_PREFIXES = {
    "snbep": "jaketown", "ivbep": "ivytown", "hswep": "haswellx", "bdx": "broadwellx broadwellde",
    "skx": "skylakex cascadelakex",
}  # fmt: skip
_BOXES = {"cbo": "cbox", "sbo": "sbox", "ubo": "ubox"}
_UNCORE = re.compile(r"([a-z]+)_unc_(\w*?[a-z])([0-9]{0,4})")


def table_of(hardware: Hardware, pmu: Pmu | None = None) -> str:
    """The name of the built-in table for a PMU's CPU, such as skylakex; empty if there is none."""
    cpuid = hardware.cpuid_of(pmu) if pmu else hardware.cpuid
    choices = builtin_catalog().for_cpu(arch_family(hardware.arch), cpuid, lambda warning: None)
    return choices[0].table.name.rpartition("/")[2] if choices else ""


def section_of(hardware: Hardware, chosen: Sequence[Pmu] = ()) -> str:
    """The part of libpfm.tsv for the PMUs that a prefix chose. A hybrid CPU has one for each core type."""
    is_one_type = len(chosen) == 1 and chosen[0].kind == "core" and len(hardware.core_pmus) > 1
    return f"{table_of(hardware)}/{chosen[0].name}" if is_one_type else table_of(hardware)


def pmus_of_prefix(hardware: Hardware, prefix: str) -> list[Pmu]:
    """Raises Refusal where the prefix is unknown, or names another CPU's PMU. Empty with no core PMU."""
    if prefix in CORE_PREFIXES:
        return _cores(hardware, prefix)
    if prefix == "ix86arch" and (hardware.cpuid or "").startswith("GenuineIntel"):
        return list(hardware.core_pmus)
    if prefix.endswith("_l3") and (tables := CORE_PREFIXES.get(prefix.removesuffix("_l3"))):
        return _uncore(hardware, prefix, tables, "amd_l3")
    found = _UNCORE.fullmatch(prefix)
    if found and (tables := _UNCORE_PREFIXES.get(found[1]) or CORE_PREFIXES.get(found[1])):
        box, number = _BOXES.get(found[2], found[2]), f"_{found[3]}" if found[3] else ""
        return _uncore(hardware, prefix, tables, f"uncore_{box}{number}")
    if prefix in hardware.pmus:  # such as s390's cpum_cf::
        return [hardware.pmus[prefix]]
    raise Refusal(f"{prefix}:: is no libpfm4 prefix of a CPU that the tables know", 0, own_prefixes(hardware))


def own_prefixes(hardware: Hardware) -> list[str]:
    tables = {table_of(hardware, pmu) for pmu in hardware.core_pmus} or {table_of(hardware)}
    return [f"{prefix}::" for prefix, names in CORE_PREFIXES.items() if tables.intersection(names.split())]


def _cores(hardware: Hardware, prefix: str) -> list[Pmu]:
    tables = CORE_PREFIXES[prefix].split()
    cores = [
        pmu
        for pmu in hardware.core_pmus
        if table_of(hardware, pmu) in tables and pmu.name in _CORE_TYPES.get(prefix, (pmu.name,))
    ]
    if not cores and (hardware.core_pmus or table_of(hardware) not in tables):
        raise _other_cpu(hardware, prefix, tables)
    return cores


def _uncore(hardware: Hardware, prefix: str, tables: str, name: str) -> list[Pmu]:
    if table_of(hardware) not in tables.split():
        raise _other_cpu(hardware, prefix, tables.split())
    if pmus := pmus_named(hardware, name):
        return pmus
    if name.endswith("_0") and name[:-2] in hardware.pmus:  # the driver numbers only what it has several of
        return [hardware.pmus[name[:-2]]]
    raise Refusal(f"{prefix}:: is the PMU {name}, which this machine lacks", 0, near_pmus(hardware, name))


def _other_cpu(hardware: Hardware, prefix: str, tables: list[str]) -> Refusal:
    tabled = dict.fromkeys(table_of(hardware, pmu) for pmu in hardware.core_pmus)
    this = " and ".join(filter(None, tabled)) or table_of(hardware) or hardware.cpuid or "unknown"
    cause = f"{prefix}:: names a PMU of {' or '.join(tables)}, but this CPU is {this}, whose codes may differ"
    return Refusal(cause, 0, own_prefixes(hardware))


KERNEL_PREFIXES = ("perf", "perf_raw", "rapl", "amd64_rapl")
KERNEL_STARTS = ("perf_count_", "rapl_energy_")

_RENAMED = {"ref-cpu-cycles": "ref-cycles", "page-faults-min": "minor-faults", "page-faults-maj": "major-faults"}
_CACHES = {
    "l1d": "l1-dcache", "l1i": "l1-icache", "ll": "llc", "dtlb": "dtlb", "itlb": "itlb", "bpu": "branch",
    "node": "node",
}  # fmt: skip
_OPERATIONS = {"read": ("loads", "load"), "write": ("stores", "store"), "prefetch": ("prefetches", "prefetch")}
_DOMAINS = {"dram": "ram"}


def kernel_name(event: str, masks: Sequence[str]) -> str:
    """perf's name for one such as PERF_COUNT_SW_TASK_CLOCK, from lower-case parts. Raises Refusal."""
    if cache := _CACHES.get(event.removeprefix("perf_count_hw_cache_")) if event.startswith(KERNEL_STARTS) else None:
        return _cache_name(cache, masks)
    if masks:
        raise Refusal(f"{event.upper()} takes no unit mask, and {masks[0].upper()} is no modifier")
    if event.startswith("rapl_energy_"):
        domain = event.removeprefix("rapl_energy_")
        return f"energy-{_DOMAINS.get(domain, domain)}"
    name = event.removeprefix("perf_count_hw_").removeprefix("perf_count_sw_").replace("_", "-")
    name = _RENAMED.get(name, name)
    if generic.core_event(name) or name in generic.SOFTWARE_EVENTS:
        return name
    near = near_names(name, [*generic.CORE_EVENTS, *generic.SOFTWARE_EVENTS])
    raise Refusal(f"{event.upper()} is none of the kernel's generic events", 0, near, "unknown-event")


def _cache_name(cache: str, masks: Sequence[str]) -> str:
    for operation, (many, one) in _OPERATIONS.items():
        for result, ending in (("access", many), ("miss", f"{one}-misses")):
            if sorted(masks) == sorted((operation, result)) and generic.core_event(f"{cache}-{ending}"):
                return f"{cache}-{ending}"
    near = [name for name in generic.CORE_EVENTS if name.startswith(cache + "-")]
    raise Refusal("a cache event takes an operation that its cache has and a result, as in :READ:MISS", 0, near)


_PRESET_WORDS = {
    "tot": "", "cyc": "cycles", "ins": "instructions", "br": "branch", "msp": "mispredict", "tkn": "taken",
    "cn": "conditional", "ld": "load", "sr": "store", "stl": "stall", "res": "", "dm": "data miss",
    "im": "instruction miss", "tl": "miss", "ldm": "load miss", "stm": "store miss", "vec": "vector",
    "dp": "double", "sp": "single", "ops": "flops", "lst": "load store",
}  # fmt: skip
_CACHE_KINDS = {"d": "data", "i": "instruction", "t": ""}
_CACHE_RESULTS = {"m": "miss", "h": "hit", "a": "access", "r": "read", "w": "write"}


def preset_refusal(event: str) -> Refusal:
    """A preset such as PAPI_L2_DCM is a formula of PAPI's own, so it leads to `search`."""
    words = " ".join(_preset_words(event.lower().split("_")[1:]))
    cause = f"{event} is a preset that PAPI derives from events; look for them with `pmuscan search {words or 'WORDS'}`"
    return Refusal(cause, kind="unknown-event")


def _preset_words(parts: list[str]) -> Iterator[str]:
    """PAPI_L2_DCM is l2 data miss."""
    for part in parts:
        if cache := re.fullmatch(r"([dit])c([mharw])", part):
            yield from filter(None, (_CACHE_KINDS[cache[1]], _CACHE_RESULTS[cache[2]]))
        elif word := _PRESET_WORDS.get(part, part):
            yield word
