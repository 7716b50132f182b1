"""The events that the kernel's ABI itself defines (include/uapi/linux/perf_event.h), under perf's names."""

import functools

from pmuscan.abi import HARDWARE, HW_CACHE
from pmuscan.abi.terms import parse_number
from pmuscan.catalog.entry import Entry

HARDWARE_TERM, CACHE_TERM = "legacy-hardware-config", "legacy-cache-config"
TYPES = {HARDWARE_TERM: HARDWARE, CACHE_TERM: HW_CACHE}
SOURCE = "generic"

# In the order of their config values.
_HARDWARE = (
    ("cpu-cycles cycles", "Core clock cycles, which follow frequency scaling"),
    ("instructions", "Instructions that ran to completion"),
    ("cache-references", "Cache accesses, on most CPUs to the last level"),
    ("cache-misses", "Cache misses, on most CPUs in the last level"),
    ("branch-instructions branches", "Branches that ran to completion"),
    ("branch-misses", "Branches that were predicted wrongly"),
    ("bus-cycles", "Cycles of the bus clock"),
    ("stalled-cycles-frontend idle-cycles-frontend", "Cycles in which fetch and decode delivered nothing"),
    ("stalled-cycles-backend idle-cycles-backend", "Cycles in which execution could take no more work"),
    ("ref-cycles", "Cycles at a fixed rate, whatever the core's frequency"),
)
_SOFTWARE = (
    ("cpu-clock", "Time passed on a CPU's clock"),
    ("task-clock", "Time that the task spent running"),
    ("page-faults faults", "Page faults of any kind"),
    ("context-switches cs", "Switches from one task to another"),
    ("cpu-migrations migrations", "Moves of a task to another CPU"),
    ("minor-faults", "Page faults served from memory"),
    ("major-faults", "Page faults that waited for I/O"),
    ("alignment-faults", "Unaligned accesses that the kernel fixed up"),
    ("emulation-faults", "Instructions that the kernel emulated"),
    ("dummy", "Counts nothing; carries side-band records such as mmap"),
    ("bpf-output", "Data that a BPF program writes to the ring buffer"),
    ("cgroup-switches", "Switches to a task in another cgroup"),
)
# Spellings (the usual one first), the operations that it has, and what it is.
_CACHES = (
    ("l1-dcache l1-d l1d l1-data", (0, 1, 2), "the level 1 data cache"),
    ("l1-icache l1-i l1i l1-instruction", (0, 2), "the level 1 instruction cache"),
    ("llc l2", (0, 1, 2), "the last-level cache"),
    ("dtlb d-tlb data-tlb", (0, 1, 2), "the data TLB"),
    ("itlb i-tlb instruction-tlb", (0,), "the instruction TLB"),
    ("branch branches bpu btb bpc", (0,), "the branch predictor"),
    ("node", (0, 1, 2), "the local memory node"),
)
_OPERATIONS = ("load loads read", "store stores write", "prefetch prefetches speculative-read speculative-load")
_RESULTS = ("refs reference ops access", "misses miss")

# perf computes these itself; no kernel counts them.
TIME_EVENTS = ("duration_time", "user_time", "system_time")
TOOL_EVENTS = frozenset((
    *TIME_EVENTS, "has_pmem", "num_cores", "num_cpus", "num_cpus_online", "num_dies",
    "num_packages", "smt_on", "system_tsc_freq", "core_wide", "target_cpu",
))  # fmt: skip


def _entry(name: str, terms: str, topic: str, description: str, scale_unit: str = "") -> Entry:
    return Entry(name, terms, topic, scale_unit, description=description, file=SOURCE)


def _cache_entry(name: str, cache: int, operation: int, result: int) -> Entry:
    doing = ("Reads", "Writes", "Prefetches")[operation]
    description = f"{doing} that {'miss' if result else 'go to'} {_CACHES[cache][2]}"
    return _entry(name, f"{CACHE_TERM}={cache | operation << 8 | result << 16:#x}", "legacy cache", description)


def _core_events() -> dict[str, Entry]:
    events = {
        name: _entry(name, f"{HARDWARE_TERM}={config}", "legacy hardware", description)
        for config, (names, description) in enumerate(_HARDWARE)
        for name in names.split()
    }
    for cache, (spellings, operations, _) in enumerate(_CACHES):
        for operation in operations:
            one, many = _OPERATIONS[operation].split()[:2]
            for result, ending in enumerate((many, f"{one}-misses")):
                name = f"{spellings.split()[0]}-{ending}"
                events[name] = _cache_entry(name, cache, operation, result)
    return events


CORE_EVENTS = _core_events()
SOFTWARE_EVENTS = {
    name: _entry(name, f"config={config}", "software", description, "1e-6msec" if name.endswith("clock") else "")
    for config, (names, description) in enumerate(_SOFTWARE)
    for name in names.split()
}


def names_of(number: int, config: int) -> list[str]:
    """The names of a generic event, the usual one first. `config` is without a PMU's type."""
    return _names().get((number, config), [])


def name_of(number: int, config: int) -> str:
    return next(iter(names_of(number, config)), "")


@functools.cache
def _names() -> dict[tuple[int, int], list[str]]:
    names: dict[tuple[int, int], list[str]] = {}
    for name, entry in CORE_EVENTS.items():
        term, _, value = entry.terms.partition("=")
        names.setdefault((TYPES[term], parse_number(value)), []).append(name)
    return names


def core_event(name: str) -> Entry | None:
    """A generic hardware or cache event, also under the older spellings that perf accepts (l1d-read-miss)."""
    if name in CORE_EVENTS:
        return CORE_EVENTS[name]
    if "." in name or "_" in name:  # as in most tables' names
        return None
    for cache, (spellings, _, _) in enumerate(_CACHES):
        for spelling in spellings.split():
            if name.startswith(spelling) and (found := _cache_endings(cache).get(name[len(spelling) :])):
                return _cache_entry(name, cache, *found)
    return None


@functools.cache
def _cache_endings(cache: int) -> dict[str, tuple[int, int]]:
    operations = {"": 0} | {f"-{word}": op for op in _CACHES[cache][1] for word in _OPERATIONS[op].split()}
    results = {"": 0} | {f"-{word}": result for result, words in enumerate(_RESULTS) for word in words.split()}
    return {first + last: (op, result) for first, op in operations.items() for last, result in results.items()}
