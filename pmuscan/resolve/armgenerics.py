"""The event numbers behind the generic events on Arm cores (drivers/perf/arm_pmuv3.c and apple_m1_cpu_pmu.c)."""

from __future__ import annotations

# Common events, by preference. The driver takes one only if the core implements it.
_COMMON = {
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
    (("apple_",), {"cpu-cycles": 0x02, "instructions": 0x8C, "branch-instructions": 0x8D, "branch-misses": 0xCB}),
)


def common_events(pmu_name: str, generic: str) -> dict[int, str]:
    """The numbers and names of the common events that can stand for a generic one."""
    return {} if pmu_name.startswith("apple_") else _COMMON.get(generic, {})


def own_event(pmu_name: str, generic: str) -> int | None:
    """The number of this core's own event for a generic one."""
    return next((codes.get(generic) for prefixes, codes in _OWN if pmu_name.startswith(prefixes)), None)
