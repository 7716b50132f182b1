"""Arm's cores, a row each by MIDR, and the events behind the generic ones on them (drivers/perf/arm_pmuv3.c).

The part numbers are those of arch/arm64/include/asm/cputype.h and Arm's manuals, and the SPE encodings those that
perf 7.3 applies.
"""

from typing import NamedTuple

_ARCHITECTURE = 0xF  # in the MIDR of every 64-bit CPU


class ArmCpu(NamedTuple):
    implementer: int
    part: int
    name: str
    spe_encoding: str = ""  # of its data sources, in perfdata/spe
    slots: int = 0  # the pipeline's width, as caps/slots has it outside a guest
    table: str = ""  # where it shares its event table, and so needs a `cpu:` name of its own
    uses_cycle_counter: bool = True  # the driver shuns one that goes on counting while the core waits
    first: tuple[int, int] = (0, 0)  # variant and revision: r1p2 is (1, 2)
    last: tuple[int, int] = (15, 15)

    @property
    def midr(self) -> int:
        """Of its first revision."""
        return self.implementer << 24 | self.first[0] << 20 | _ARCHITECTURE << 16 | self.part << 4 | self.first[1]

    def covers(self, midr: int) -> bool:
        model = midr >> 24 & 0xFF, midr >> 16 & 0xF, midr >> 4 & 0xFFF
        release = midr >> 20 & 0xF, midr & 0xF
        return model == (self.implementer, _ARCHITECTURE, self.part) and self.first <= release <= self.last


ARM_CPUS = (
    ArmCpu(0x41, 0xD03, "Cortex-A53"),
    ArmCpu(0x41, 0xD04, "Cortex-A35"),
    ArmCpu(0x41, 0xD05, "Cortex-A55"),
    ArmCpu(0x41, 0xD06, "Cortex-A65", table="cortex-a65-e1"),
    ArmCpu(0x41, 0xD07, "Cortex-A57", table="cortex-a57-a72"),
    ArmCpu(0x41, 0xD08, "Cortex-A72", table="cortex-a57-a72"),
    ArmCpu(0x41, 0xD09, "Cortex-A73"),
    ArmCpu(0x41, 0xD0A, "Cortex-A75"),
    ArmCpu(0x41, 0xD0B, "Cortex-A76"),
    ArmCpu(0x41, 0xD0C, "Neoverse N1", "common"),
    ArmCpu(0x41, 0xD0D, "Cortex-A77"),
    ArmCpu(0x41, 0xD0E, "Cortex-A76AE"),
    ArmCpu(0x41, 0xD40, "Neoverse V1", "common", slots=8),
    ArmCpu(0x41, 0xD41, "Cortex-A78", table="cortex-a78"),
    ArmCpu(0x41, 0xD42, "Cortex-A78AE"),
    ArmCpu(0x41, 0xD44, "Cortex-X1", "common", table="cortex-x1"),
    ArmCpu(0x41, 0xD46, "Cortex-A510"),
    ArmCpu(0x41, 0xD47, "Cortex-A710"),
    ArmCpu(0x41, 0xD48, "Cortex-X2"),
    ArmCpu(0x41, 0xD49, "Neoverse N2", "common", slots=5, table="neoverse-n2-v2"),
    ArmCpu(0x41, 0xD4A, "Neoverse E1", table="cortex-a65-e1"),
    ArmCpu(0x41, 0xD4B, "Cortex-A78C", "common", table="cortex-a78"),
    ArmCpu(0x41, 0xD4C, "Cortex-X1C", "common", table="cortex-x1"),
    ArmCpu(0x41, 0xD4D, "Cortex-A715", "common"),
    ArmCpu(0x41, 0xD4E, "Cortex-X3", "common"),
    ArmCpu(0x41, 0xD4F, "Neoverse V2", "common", slots=8, table="neoverse-n2-v2"),
    ArmCpu(0x41, 0xD80, "Cortex-A520"),
    ArmCpu(0x41, 0xD81, "Cortex-A720", "common"),
    ArmCpu(0x41, 0xD82, "Cortex-X4", "common"),
    ArmCpu(0x41, 0xD83, "Neoverse V3AE", slots=10, table="neoverse-v3"),
    ArmCpu(0x41, 0xD84, "Neoverse V3", "common", slots=10, table="neoverse-v3"),
    ArmCpu(0x41, 0xD85, "Cortex-X925", "common"),
    ArmCpu(0x41, 0xD87, "Cortex-A725", "common"),
    ArmCpu(0x41, 0xD89, "Cortex-A720AE", "common"),
    ArmCpu(0x41, 0xD8E, "Neoverse N3", slots=5),
    ArmCpu(0x43, 0x0A1, "ThunderX"),
    ArmCpu(0x43, 0x0AF, "ThunderX2"),
    ArmCpu(0x46, 0x001, "A64FX"),
    ArmCpu(0x48, 0xD01, "HiSilicon TSV110"),
    ArmCpu(0x48, 0xD02, "HiSilicon HIP09"),
    ArmCpu(0x48, 0xD06, "HiSilicon HIP12", "hisilicon"),
    ArmCpu(0x4E, 0x003, "NVIDIA Denver"),
    ArmCpu(0x4E, 0x004, "NVIDIA Carmel"),
    ArmCpu(0x4E, 0x010, "NVIDIA Olympus", "common", uses_cycle_counter=False),
    ArmCpu(0x51, 0x001, "Oryon X1"),
    ArmCpu(0x51, 0xC00, "Qualcomm Falkor"),
    ArmCpu(0x6D, 0xD49, "Azure Cobalt 100", slots=5, table="neoverse-n2-v2"),
    ArmCpu(0xC0, 0xAC3, "AmpereOne", slots=4),
    ArmCpu(0xC0, 0xAC4, "AmpereOne 1A", "ampereone", slots=4),
)

# Common events, by preference. The driver takes one only if the core implements it.
COMMON_EVENTS = {
    "cpu-cycles": {0x11: "cpu_cycles"},
    "instructions": {0x08: "inst_retired"},
    "cache-references": {0x04: "l1d_cache"},
    "cache-misses": {0x03: "l1d_cache_refill"},
    "branch-instructions": {0x21: "br_retired", 0x0C: "pc_write_retired"},
    "branch-misses": {0x10: "br_mis_pred"},
    "bus-cycles": {0x1D: "bus_cycles"},
    "stalled-cycles-frontend": {0x23: "stall_frontend"},
    "stalled-cycles-backend": {0x24: "stall_backend"},
    "l1-dcache-loads": {0x04: "l1d_cache"},
    "l1-dcache-load-misses": {0x03: "l1d_cache_refill"},
    "l1-icache-loads": {0x14: "l1i_cache"},
    "l1-icache-load-misses": {0x01: "l1i_cache_refill"},
    "llc-loads": {0x36: "ll_cache_rd"},
    "llc-load-misses": {0x37: "ll_cache_miss_rd"},
    "dtlb-loads": {0x25: "l1d_tlb"},
    "dtlb-load-misses": {0x05: "l1d_tlb_refill"},
    "itlb-loads": {0x26: "l1i_tlb"},
    "itlb-load-misses": {0x02: "l1i_tlb_refill"},
    "branch-loads": {0x12: "br_pred"},
    "branch-load-misses": {0x10: "br_mis_pred"},
}
_L1D = {"l1-dcache-loads": 0x40, "l1-dcache-stores": 0x41}
_L1D_MISSES = {"l1-dcache-load-misses": 0x42, "l1-dcache-store-misses": 0x43}
_DTLB = {"dtlb-loads": 0x4E, "dtlb-stores": 0x4F}
_DTLB_MISSES = {"dtlb-load-misses": 0x4C, "dtlb-store-misses": 0x4D}
_NODE = {"node-loads": 0x60, "node-stores": 0x61}
_THUNDER = {
    "l1-dcache-store-misses": 0xE9, "l1-dcache-prefetches": 0xEA, "l1-dcache-prefetch-misses": 0xEB,
    "l1-icache-prefetches": 0xEC, "l1-icache-prefetch-misses": 0xED,
}  # fmt: skip
# What the driver falls back on for a core that the device tree names, by the start of the PMU's name.
_OWN = (
    (("armv8_cortex_a35", "armv8_cortex_a53"), _NODE | {"l1-dcache-prefetch-misses": 0xC2}),
    (("armv8_cortex_a57", "armv8_cortex_a72"), _L1D | _L1D_MISSES | _DTLB_MISSES | _NODE),
    (("armv8_cortex_a73",), _L1D),
    (("armv8_cavium_thunder",), _L1D | _L1D_MISSES | _DTLB | _DTLB_MISSES | _THUNDER),
    (("armv8_brcm_vulcan",), _L1D | _L1D_MISSES | _DTLB | _DTLB_MISSES | _NODE),
)
# The release from which the driver names a common event in events/. It hides the rest, such as sw_incr (0).
NAMED_SINCE = (
    ((0, 0), range(1, 0x31)),
    ((5, 0), (*range(0x31, 0x39), *range(0x4000, 0x4004))),
    ((5, 10), (*range(0x39, 0x40), 0x4004, 0x4005, 0x4006, 0x4009, 0x400A, 0x400B)),
    ((5, 10), (0x4020, 0x4021, 0x4022, 0x4024, 0x4025, 0x4026)),
    ((5, 18), (0x400C, 0x400E, *range(0x4010, 0x4014), *range(0x4018, 0x401C))),
)


def arm_cpu(midr: int | str | None) -> ArmCpu | None:
    """By a MIDR, which may be a CPU id as it stands."""
    try:
        number = int(midr, 16) if isinstance(midr, str) else midr or 0
    except ValueError:  # another architecture's id
        return None
    return next((row for row in ARM_CPUS if row.covers(number)), None)


def cpu_name(midr: int) -> str | None:
    return core.name if (core := arm_cpu(midr)) else None


def own_event(pmu_name: str, generic: str) -> int | None:
    """The number of this core's own event for a generic one."""
    return next((codes.get(generic) for prefixes, codes in _OWN if pmu_name.startswith(prefixes)), None)
