"""The kernel's PMU drivers, a row each, from Linux 7.3. sysfs does not name a PMU's driver, but its name tells."""

import functools
from collections.abc import Container, Mapping
from typing import NamedTuple

_READS_ZERO = "{pmu} does not implement the event {:#x}, as its events/ shows; it would open and count nothing"
_REFUSED = "the kernel will refuse the event {:#x}, as {pmu} takes only those in its events/"
_NO_NODE = "the kernel will refuse it, as events/ shows no node of the type {:#x} in this mesh"
_EVERY_EVENT = "event", range(1 << 64), _REFUSED


class Driver(NamedTuple):
    name: str  # our own, as the rows of spec/rules.py spell it
    prefixes: tuple[str, ...] = ()  # its PMUs' names start with one of these,
    infix: str = ""  # and hold this
    counters: int | None = None  # of an uncore PMU, where they are known; 0 if its events never wait for one
    counters_vary: bool = False  # `counters` is only the usual number
    takes_groups: bool = True  # or else one event to a group
    joins_groups: bool = False  # it counts in the kernel's software context, so in any PMU's group
    ignores_modes: bool = False  # outside the cores, it accepts the exclude flags
    has_associated_cpus: bool = False  # and opens on no others
    keeps_to_its_socket: bool = False  # an instance opens only on the CPUs of its own
    # A term, the values of it that events/ holds just where the hardware has them, and what an absence means.
    lists: tuple[str, Container[int], str] | None = None
    generics: Mapping[str, int] = {}  # the config behind a generic event on all of its cores; events/ has the rest


# fmt: off
# The first row that matches counts.
DRIVERS = (
    Driver("software", ("software", "tracepoint", "kprobe", "uprobe"), joins_groups=True),
    Driver("breakpoint", ("breakpoint",), joins_groups=True),

    # arch/x86/events
    Driver("msr", ("msr",), joins_groups=True, lists=_EVERY_EVENT),
    Driver("rapl", ("power",), counters=0, lists=_EVERY_EVENT),
    Driver("cstate", ("cstate_",), counters=0, lists=_EVERY_EVENT),
    Driver("pt", ("intel_pt",)),
    Driver("free_running", ("",), "_free_running", counters=0),
    Driver("small_box", ("uncore_arb", "uncore_irp", "uncore_ubox"), counters=2, counters_vary=True),
    Driver("ibs", ("ibs_op", "ibs_fetch"), takes_groups=False),
    Driver("amd_l3", ("amd_l3",), counters=6),
    Driver("amd_umc", ("amd_umc",), keeps_to_its_socket=True),
    Driver("amd_l2_nb", ("amd_l2", "amd_nb"), counters=4),

    # drivers/perf
    Driver("pmuv3", ("armv8_", "armv9_"), lists=("event", {*range(0x40), *range(0x4000, 0x4040)}, _READS_ZERO)),
    Driver("apple", ("apple_",),
           generics={"cpu-cycles": 0x02, "instructions": 0x8C, "branch-instructions": 0x8D, "branch-misses": 0xCB}),
    Driver("spe", ("arm_spe_",)),
    Driver("dsu", ("arm_dsu",), counters=6, counters_vary=True, has_associated_cpus=True,
           lists=("event", {0x11, 0x19, 0x1A, 0x1D, 0x29, 0x2A, 0x2B, 0x2C}, _READS_ZERO)),
    Driver("cmn", ("arm_cmn",), lists=("type", {0x1, 0x4, 0x5, 0x7, 0xA, 0x10, 0x103, 0x104, 0x105, 0x200}, _NO_NODE)),
    Driver("dmc620", ("arm_dmc620",), counters=8, counters_vary=True, takes_groups=False),
    Driver("cspmu", ("arm_cspmu", "ampere_", "nvidia_"), has_associated_cpus=True),
    Driver("smmu", ("smmuv3_pmcg",), lists=("event", range(8), _REFUSED)),
    Driver("ali_drw", ("ali_drw",), counters=16, takes_groups=False),
    Driver("dwc_pcie", ("dwc_rootport",), counters=1, counters_vary=True),
    Driver("hisi_ddrc", ("hisi_",), "_ddrc", counters=8),
    Driver("hisi_l3c", ("hisi_",), "_l3c", counters=8),
    Driver("hisi", ("hisi_",), counters=8, counters_vary=True),
    Driver("imx8_ddr", ("imx8_ddr",), counters=3, counters_vary=True),
    Driver("starlink", ("starfive_",), ignores_modes=True),

    # Elsewhere
    Driver("etm", ("cs_etm",)),
    Driver("gpu", ("i915", "xe_"), counters=0, ignores_modes=True),
    Driver("power_imc", ("core_imc", "thread_imc", "trace_imc", "nest_"), counters=0),
    Driver("power_hv", ("hv_24x7", "hv_gpci"), counters=0),
)

# A core PMU with no row above is known by its CPU's vendor, or else by its architecture.
_AMD = Driver("amd", generics={"cpu-cycles": 0x76, "instructions": 0xC0, "branch-instructions": 0xC2,
                               "branch-misses": 0xC3})
_INTEL = Driver("intel", generics={"cpu-cycles": 0x3C, "instructions": 0xC0, "ref-cycles": 0x300, "bus-cycles": 0x13C,
                                   "branch-instructions": 0xC4, "branch-misses": 0xC5, "cache-references": 0x4F2E,
                                   "cache-misses": 0x412E})
# fmt: on
CORE_DRIVERS = {
    ("x86", "GenuineIntel"): _INTEL,
    ("x86", "AuthenticAMD"): _AMD,
    ("x86", "HygonGenuine"): _AMD,
    ("x86", ""): Driver("x86"),
    ("riscv", ""): Driver("riscv"),
}
X86_CORES = ("intel", "amd", "x86")
UNKNOWN_DRIVER = Driver("")


@functools.lru_cache(maxsize=1024)
def driver_named_by(pmu_name: str) -> Driver | None:
    return next((row for row in DRIVERS if pmu_name.startswith(row.prefixes) and row.infix in pmu_name), None)


def core_driver(family: str | None, cpuid: str | None) -> Driver:
    vendor = (cpuid or "").partition("-")[0]
    return CORE_DRIVERS.get((family or "", vendor)) or CORE_DRIVERS.get((family or "", ""), UNKNOWN_DRIVER)
