"""The #literals of metric expressions, from the machine's own files."""

import re
from collections.abc import Collection
from typing import NamedTuple

from pmuscan.abi.terms import parse_number
from pmuscan.hardware.arm import arm_cpu
from pmuscan.roots.paths import DEVICES, NFIT
from pmuscan.sysfs.hardware import Hardware
from pmuscan.sysfs.pmu import Pmu
from pmuscan.sysfs.topology import Level

_TOPOLOGY: dict[str, Level] = {"num_packages": "socket", "num_dies": "die", "num_cores": "core"}
_HIDES_ABSENT_REGISTER = (6, 11)  # earlier kernels name its events in a virtual machine too, and refuse them
TSC = "system_tsc_freq"
SIZES = (*_TOPOLOGY, "num_cpus", "num_cpus_online")


class Coverage(NamedTuple):
    """What formulas ask about the way of counting. Each field is the literal of that name."""

    target_cpu: bool  # CPUs are counted, not tasks
    core_wide: bool  # of each core, all threads or none
    # These are None where they are as the machine's files say.
    smt_on: bool | None = None
    any_thread: bool | None = None  # the kernel takes Intel's `any`, which counts a core's other thread too
    metrics_register: bool | None = None  # the core has Intel's register of top-down shares


KNOWN_LITERALS = (*SIZES, TSC, "has_pmem", "slots", *Coverage._fields)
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
        model = arm_cpu(hardware.cpuid_of(owner)) if owner else None  # KVM shows the cap as 0
        return (owner.number_cap("slots") if owner else None) or (model.slots if model else None) or None
    if name == "any_thread":
        return int(not hardware.is_guest)
    if name == "metrics_register":
        is_doubtful = hardware.is_guest and (hardware.kernel_version or _HIDES_ABSENT_REGISTER) < _HIDES_ABSENT_REGISTER
        return int(not is_doubtful and any("slots" in core.event_names for core in hardware.core_pmus))
    if name == "smt_on":
        return None if hardware.topology.smt is None else int(hardware.topology.smt)
    if name == TSC:
        return _tsc_rate(hardware)
    if name in _TOPOLOGY:
        # Formulas divide uncore counts by these, and an uncore count covers its whole die.
        covered = hardware.topology.whole("die", place) if place else cpus.online or ()
        return len(hardware.topology.units(_TOPOLOGY[name], covered)) or None
    return None


def _tsc_rate(hardware: Hardware) -> float | None:
    info = hardware.cpus.info
    # Intel's TSC runs at the rated speed, which the names of older models end with.
    if rated := re.search(r"Intel.*@ (\d+\.\d+)GHz", info.get("model name", "")):
        return float(rated[1]) * 1e9
    # On x86 the first CPU's BogoMIPS are not measured, but set to twice the TSC's MHz.
    if "tsc" in hardware.cpus.flags and re.fullmatch(r"\d+\.\d+", info.get("bogomips", "")):
        return float(info["bogomips"]) * 1e6 / 2 or None
    return None


def runtime_parameter_count(hardware: Hardware, per_core: bool) -> int:
    """How many values the '?' of a POWER hv_24x7 metric runs through."""
    path = f"{DEVICES}/hv_24x7/interface/{'coresperchip' if per_core else 'sockets'}"
    return min(hardware.reader.value(path, parse_number) or 1, 4096)
