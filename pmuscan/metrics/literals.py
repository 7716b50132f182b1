"""The #literals of metric expressions, from the machine's own files. Counting is taken to be system-wide."""

from __future__ import annotations

from pmuscan.abi.terms import parse_number
from pmuscan.roots.paths import CPUS, DEVICES, NFIT
from pmuscan.sysfs.hardware import Hardware
from pmuscan.sysfs.pmu import Pmu

_TOPOLOGY = {
    "num_packages": ("physical_package_id",),
    "num_dies": ("physical_package_id", "die_id"),
    "num_cores": ("physical_package_id", "die_id", "cluster_id", "core_id"),
}
KNOWN_LITERALS = (
    *_TOPOLOGY, "core_wide", "target_cpu", "has_pmem", "num_cpus", "num_cpus_online", "slots", "smt_on",
    "system_tsc_freq",
)  # fmt: skip


def literal_value(hardware: Hardware, name: str, pmu: Pmu | None) -> int | None:
    """None where the tree does not tell."""
    cpus = hardware.cpus
    if name in ("core_wide", "target_cpu"):
        return 1
    if name == "has_pmem":
        folder, _, table = NFIT.rpartition("/")
        return int(table in hardware.reader.names(folder))
    if name == "num_cpus":
        return cpus.present[-1] + 1 if cpus.present else None
    if name == "num_cpus_online":
        return len(cpus.online) if cpus.online else None
    if name == "slots":
        owner = pmu if pmu and pmu.kind == "core" else next(iter(hardware.core_pmus), None)
        return (owner.number_cap("slots") if owner else None) or None
    if name == "smt_on":
        active = hardware.reader.value(f"{CPUS}/smt/active", parse_number)
        cores = literal_value(hardware, "num_cores", pmu) if active is None else None
        return int(cores < len(cpus.online or ())) if cores else active
    if name in _TOPOLOGY and cpus.online:
        places = {tuple(cpus.topology(cpu, level) for level in _TOPOLOGY[name]) for cpu in cpus.online}
        needed = -1 if name == "num_cores" else 0  # only some architectures have dies and clusters
        return None if any(place[needed] is None for place in places) else len(places)
    return None


def runtime_parameter_count(hardware: Hardware, per_core: bool) -> int:
    """How many values the '?' of a POWER hv_24x7 metric runs through."""
    path = f"{DEVICES}/hv_24x7/interface/{'coresperchip' if per_core else 'sockets'}"
    return min(hardware.reader.value(path, parse_number) or 1, 4096)
