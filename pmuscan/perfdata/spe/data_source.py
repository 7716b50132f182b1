"""Decodes the data source of an SPE load or store for the CPU that it ran on."""

from __future__ import annotations

from typing import Literal, NamedTuple

from pmuscan.abi.cpuids import arch_family
from pmuscan.errors import PmuscanError
from pmuscan.hardware.arm import arm_cpu
from pmuscan.perfdata.cpuid import parse_midr
from pmuscan.perfdata.header import Header
from pmuscan.perfdata.spe.memory_levels import AMPEREONE, COMMON, HISILICON, NOT_AVAILABLE, OPERATIONS

Operation = Literal["load", "store"]

_CORE_PMUS = ("armv8_", "armv9_", "apple_")
_ENCODINGS = {"common": COMMON, "ampereone": AMPEREONE, "hisilicon": HISILICON}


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
    encoding = _ENCODINGS[model.spe_encoding]
    if (level := encoding.loads.get(source)) is None:
        return _not_available(source, op, f"not a value of the {encoding.name} encoding")
    return DataSource(source, OPERATIONS[op] | level.bits, level.text)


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
    return DataSource(source, OPERATIONS[op] | NOT_AVAILABLE.bits, NOT_AVAILABLE.text, reason)
