"""The #literals of metric expressions, from the machine's own files."""

import re
from collections.abc import Collection
from typing import NamedTuple

from pmuscan.abi.terms import parse_number
from pmuscan.roots.paths import DEVICES, NFIT
from pmuscan.sysfs.hardware import Hardware
from pmuscan.sysfs.pmu import Pmu
from pmuscan.sysfs.topology import Level

_TOPOLOGY: dict[str, Level] = {"num_packages": "socket", "num_dies": "die", "num_cores": "core"}
TSC = "system_tsc_freq"
SIZES = (*_TOPOLOGY, "num_cpus", "num_cpus_online")
KNOWN_LITERALS = (*SIZES, TSC, "core_wide", "target_cpu", "has_pmem", "slots", "smt_on")


class Coverage(NamedTuple):
    """What formulas ask about the way of counting. Each field is the literal of that name."""

    target_cpu: bool  # CPUs are counted, not tasks
    core_wide: bool  # of each core, all threads or none


SYSTEM_WIDE, SOME_THREADS, TASK = Coverage(True, True), Coverage(True, False), Coverage(False, False)


def coverage_of(hardware: Hardware, cpus: Collection[int] | None) -> Coverage:
    """For counting on these CPUs; None is a task."""
    if cpus is None:
        return TASK
    topology, others = hardware.topology, set(hardware.online_cpus or ()).difference(cpus)
    return SOME_THREADS if topology.units("core", others) & topology.units("core", cpus) else SYSTEM_WIDE


def literal_value(hardware: Hardware, name: str, pmu: Pmu | None, place: tuple[int, ...] | None = None) -> float | None:
    """None where the tree does not tell. Sizes are those of `place`, some CPUs, if it is given."""
    cpus = hardware.cpus
    if name == "has_pmem":
        folder, _, table = NFIT.rpartition("/")
        return int(table in hardware.reader.names(folder))
    if name in ("num_cpus", "num_cpus_online") and place:
        return len(place)
    if name == "num_cpus":
        return cpus.present[-1] + 1 if cpus.present else None
    if name == "num_cpus_online":
        return len(cpus.online) if cpus.online else None
    if name == "slots":
        owner = pmu if pmu and pmu.kind == "core" else next(iter(hardware.core_pmus), None)
        return (owner.number_cap("slots") if owner else None) or None
    if name == "smt_on":
        return None if hardware.topology.smt is None else int(hardware.topology.smt)
    if name == TSC:
        # Intel's TSC runs at the rated speed, which the names of older models end with.
        rated = re.search(r"Intel.*@ (\d+\.\d+)GHz", cpus.info.get("model name", ""))
        return float(rated[1]) * 1e9 if rated else None
    if name in _TOPOLOGY:
        # Formulas divide uncore counts by these, and an uncore count covers its whole die.
        covered = hardware.topology.whole("die", place) if place else cpus.online or ()
        return len(hardware.topology.units(_TOPOLOGY[name], covered)) or None
    return None


def runtime_parameter_count(hardware: Hardware, per_core: bool) -> int:
    """How many values the '?' of a POWER hv_24x7 metric runs through."""
    path = f"{DEVICES}/hv_24x7/interface/{'coresperchip' if per_core else 'sockets'}"
    return min(hardware.reader.value(path, parse_number) or 1, 4096)
