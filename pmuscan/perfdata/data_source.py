"""Decodes the data source of an SPE load or store for the CPU that it ran on. A new CPU is one row.

The bits are those of `union perf_mem_data_src` in include/uapi/linux/perf_event.h, set as perf 7.3 reports them. The
part numbers are those of Linux's arch/arm64/include/asm/cputype.h; the encodings are those that perf 7.3 applies.
"""

from typing import Literal, NamedTuple

from pmuscan.abi.cpuids import arch_family
from pmuscan.errors import PmuscanError
from pmuscan.hardware.arm import arm_cpu
from pmuscan.perfdata.header import Header
from pmuscan.perfdata.spe import parse_midr

OPERATIONS = {"load": 0x2, "store": 0x4}

# The kernel has an old field of level flags and a newer level number, and perf fills both.
_FLAGS, _NUMBER = 5, 33
_HIT = 0x2 << _FLAGS
_NO_LEVEL = 0x1 << _FLAGS | 0xF << _NUMBER
_L1 = _HIT | 0x8 << _FLAGS | 0x1 << _NUMBER
_L2 = _HIT | 0x20 << _FLAGS | 0x2 << _NUMBER
_L3 = _HIT | 0x40 << _FLAGS | 0x3 << _NUMBER
_L3_ONE_HOP = _HIT | 0x400 << _FLAGS | 0x3 << _NUMBER
_CACHE_TWO_HOPS = 0x800 << _FLAGS | 0xB << _NUMBER
_RAM = _HIT | 0x80 << _FLAGS | 0xD << _NUMBER
_RAM_ONE_HOP = _HIT | 0x100 << _FLAGS | 0xD << _NUMBER
_IO = _HIT | 0x1000 << _FLAGS | 0xA << _NUMBER

_SNOOP_UNKNOWN, _NO_SNOOP, _SNOOP_HIT, _SNOOP_MODIFIED = (flag << 19 for flag in (0x1, 0x2, 0x4, 0x10))
_REMOTE = 1 << 37
_PEER = 0x2 << 38


# A level is its bits and its text.
_OWN_L1 = (_L1 | _NO_SNOOP, "L1 hit")
_OWN_L2 = (_L2 | _NO_SNOOP, "L2 hit")
_PEER_CORE = (_L2 | _PEER | _SNOOP_UNKNOWN, "L2 hit, peer core")
_SYSTEM_CACHE = (_L3 | _SNOOP_HIT, "L3 hit, system cache")
_OTHER_CHIP = (_NO_LEVEL | _REMOTE | _PEER | _SNOOP_UNKNOWN, "remote socket, level unknown")
_LOCAL_RAM = (_RAM | _NO_SNOOP, "RAM hit")

_COMMON = {
    0x0: _OWN_L1,
    0x8: _OWN_L2,
    0x9: _PEER_CORE,
    0xA: (_L3 | _PEER | _SNOOP_UNKNOWN, "L3 hit, local cluster"),
    0xB: _SYSTEM_CACHE,
    0xC: (_L3 | _PEER | _SNOOP_UNKNOWN, "L3 hit, peer cluster"),
    0xD: _OTHER_CHIP,
    0xE: _LOCAL_RAM,
}

_AMPEREONE = {0x0: _PEER_CORE, 0x3: _SYSTEM_CACHE, 0x5: _OTHER_CHIP, 0x7: _LOCAL_RAM, 0x8: _OWN_L1, 0x9: _OWN_L2}

_HISILICON = {
    0: _PEER_CORE,
    1: (_L2 | _PEER | _SNOOP_MODIFIED, "L2 hit, peer core, modified"),
    2: (_L3 | _SNOOP_HIT, "L3 hit"),
    3: (_L3 | _SNOOP_MODIFIED, "L3 hit, modified"),
    4: (_L3_ONE_HOP | _PEER | _SNOOP_UNKNOWN, "L3 hit, peer cluster"),
    5: (_L3_ONE_HOP | _PEER | _SNOOP_MODIFIED, "L3 hit, peer cluster, modified"),
    6: (_CACHE_TWO_HOPS | _REMOTE | _PEER | _SNOOP_UNKNOWN, "remote socket's cache"),
    7: (_CACHE_TWO_HOPS | _REMOTE | _PEER | _SNOOP_MODIFIED, "remote socket's cache, modified"),
    8: _LOCAL_RAM,
    9: (_RAM_ONE_HOP | _REMOTE | _SNOOP_UNKNOWN, "RAM hit, remote socket"),
    13: (_IO | _NO_SNOOP, "I/O hit"),
    16: _OWN_L2,
    17: (_L2 | _SNOOP_MODIFIED, "L2 hit, modified"),
    18: _OWN_L1,
}


Operation = Literal["load", "store"]

_CORE_PMUS = ("armv8_", "armv9_", "apple_")
_ENCODINGS = {
    "common": ("common Arm", _COMMON),
    "ampereone": ("AmpereOne", _AMPEREONE),
    "hisilicon": ("HiSilicon", _HISILICON),
}


class DataSource(NamedTuple):
    source: int
    data_src: int  # union perf_mem_data_src
    text: str
    reason: str | None = None  # why it is "not available"


def decode_data_source(midr: int, source: int, op: Operation = "load") -> DataSource:
    if midr >> 64:
        raise PmuscanError(f"the MIDR {midr:#x} is not an unsigned 64-bit number")
    model = arm_cpu(midr)
    if model is None or not model.spe_encoding:
        cpu = f"{model.name} (MIDR {midr:#x})" if model else f"MIDR {midr:#x}"
        return _not_available(source, op, f"no data source encoding is known for {cpu}")
    if op != "load":
        return _not_available(source, op, "SPE gives no data source for a store")
    name, loads = _ENCODINGS[model.spe_encoding]
    if source not in loads:
        return _not_available(source, op, f"not a value of the {name} encoding")
    bits, text = loads[source]
    return DataSource(source, OPERATIONS[op] | bits, text)


def recorded_data_source(header: Header, cpu: int | None, source: int, op: Operation = "load") -> DataSource:
    """With the MIDR that a recording gives that CPU. Without a CPU number (None or -1), all CPUs must be alike."""
    midr = recorded_midr(header, cpu)
    return _not_available(source, op, midr) if isinstance(midr, str) else decode_data_source(midr, source, op)


def recorded_midr(header: Header, cpu: int | None) -> int | str:
    """The MIDR, or why the recording does not tell it."""
    cpu = None if cpu == -1 else cpu
    if header.arm_spe and header.arm_spe.cpus:
        midrs = {entry.midr for entry in header.arm_spe.cpus if cpu is None or cpu == entry.cpu}
        if len(midrs) == 1:
            return midrs.pop()
        return "the recording's CPUs differ, so a CPU number is needed" if midrs else f"the SPE record has no CPU {cpu}"
    midr = parse_midr(header.cpuid or "") if arch_family(header.arch) in ("arm64", None) else None
    if midr is None:
        return "the recording has no MIDR"
    if cpu is not None and not 0 <= cpu < (header.nr_cpus_available or cpu + 1):
        return f"the recording has no CPU {cpu}"
    # Unlike perf, which then decodes every CPU as the first.
    if len(header.hybrid_topology or [name for name in header.pmu_mappings or () if name.startswith(_CORE_PMUS)]) > 1:
        return "the recording's CPUs differ, and it has the MIDR of only one"
    return midr


def _not_available(source: int, op: str, reason: str) -> DataSource:
    if op not in OPERATIONS:
        raise PmuscanError(f"expected the operation load or store, not '{op}'")
    if not 0 <= source <= 0xFFFF:
        raise PmuscanError(f"the data source {source:#x} does not fit in the packet's 16 bits")
    return DataSource(source, OPERATIONS[op] | _NO_LEVEL | _SNOOP_UNKNOWN, "not available", reason)
