"""libpfm4's names for what Linux itself defines: `perf::CYCLES`, `PERF_COUNT_SW_TASK_CLOCK`, `RAPL_ENERGY_PKG`."""

from __future__ import annotations

from collections.abc import Sequence

from pmuscan.errors import near_names
from pmuscan.resolve import generic
from pmuscan.spec.event import Refusal

PREFIXES = ("perf", "perf_raw", "rapl", "amd64_rapl")
STARTS = ("perf_count_", "rapl_energy_")

_RENAMED = {"ref-cpu-cycles": "ref-cycles", "page-faults-min": "minor-faults", "page-faults-maj": "major-faults"}
_CACHES = {
    "l1d": "l1-dcache", "l1i": "l1-icache", "ll": "llc", "dtlb": "dtlb", "itlb": "itlb", "bpu": "branch",
    "node": "node",
}  # fmt: skip
_OPERATIONS = {"read": ("loads", "load"), "write": ("stores", "store"), "prefetch": ("prefetches", "prefetch")}
_DOMAINS = {"dram": "ram"}


def kernel_name(event: str, masks: Sequence[str]) -> str:
    """perf's name, from lower-case parts. Raises Refusal."""
    if cache := _CACHES.get(event.removeprefix("perf_count_hw_cache_")) if event.startswith(STARTS) else None:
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
