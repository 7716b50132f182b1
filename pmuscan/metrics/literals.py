"""The #literals of metric expressions, from the machine's own files."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import NamedTuple

from pmuscan.abi.terms import parse_number
from pmuscan.metrics.places import whole_dies
from pmuscan.roots.paths import CPUS, DEVICES, NFIT, TOPOLOGY_LEVELS
from pmuscan.sysfs.hardware import Hardware
from pmuscan.sysfs.pmu import Pmu

_TOPOLOGY = {"num_packages": TOPOLOGY_LEVELS[:1], "num_dies": TOPOLOGY_LEVELS[:2], "num_cores": TOPOLOGY_LEVELS}
TSC = "system_tsc_freq"
SIZES = (*_TOPOLOGY, "num_cpus", "num_cpus_online")
KNOWN_LITERALS = (*SIZES, TSC, "core_wide", "target_cpu", "has_pmem", "slots", "smt_on")


class Target(NamedTuple):
    """What formulas ask about the way of counting. Each field is the literal of that name."""

    target_cpu: bool  # CPUs are counted, not tasks
    core_wide: bool  # of each core, all threads or none


SYSTEM_WIDE, SOME_THREADS, TASK = Target(True, True), Target(True, False), Target(False, False)


def target_of(hardware: Hardware, cpus: Collection[int] | None) -> Target:
    """For counting on these CPUs; None is a task."""
    if cpus is None:
        return TASK
    others = _units(hardware, "num_cores", set(hardware.online_cpus or ()).difference(cpus))
    return SOME_THREADS if others & _units(hardware, "num_cores", cpus) else SYSTEM_WIDE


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
        active = hardware.reader.value(f"{CPUS}/smt/active", parse_number)
        cores = literal_value(hardware, "num_cores", pmu) if active is None else None
        return int(cores < len(cpus.online or ())) if cores else active
    if name == TSC:
        # Intel's TSC runs at the rated speed, which the names of older models end with.
        rated = re.search(r"Intel.*@ (\d+\.\d+)GHz", cpus.info.get("model name", ""))
        return float(rated[1]) * 1e9 if rated else None
    if name in _TOPOLOGY:
        # Formulas divide uncore counts by these, and an uncore count covers its whole die.
        return len(_units(hardware, name, whole_dies(hardware, place) if place else cpus.online or ())) or None
    return None


def _units(hardware: Hardware, name: str, cpus: Collection[int]) -> set[tuple[str | None, ...]]:
    """The packages, dies or cores that these CPUs are in; none where the tree does not tell."""
    units = {tuple(hardware.cpus.topology(cpu, level) for level in _TOPOLOGY[name]) for cpu in cpus}
    needed = -1 if name == "num_cores" else 0  # only some architectures have dies and clusters
    return set() if any(unit[needed] is None for unit in units) else units


def runtime_parameter_count(hardware: Hardware, per_core: bool) -> int:
    """How many values the '?' of a POWER hv_24x7 metric runs through."""
    path = f"{DEVICES}/hv_24x7/interface/{'coresperchip' if per_core else 'sockets'}"
    return min(hardware.reader.value(path, parse_number) or 1, 4096)
