"""The CPUs that the tables know, and each as a `cpu:` root: the core PMUs that Linux's driver would show for it."""

import functools
import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from pmuscan import hardware
from pmuscan.abi.cpuids import arch_family, arch_of_cpuid, format_midr
from pmuscan.abi.terms import parse_number
from pmuscan.catalog.entry import Scope
from pmuscan.catalog.knowncpus import known_cpus
from pmuscan.catalog.locations import builtin_catalog
from pmuscan.catalog.table import Table
from pmuscan.catalog.tableset import ROLE_UNITS, Catalog, Warn
from pmuscan.errors import RootError
from pmuscan.fileio.documents import load_document
from pmuscan.hardware.arm import ARM_CPUS, ArmCpu, arm_cpu
from pmuscan.hardware.cpus import ARCH_MODELS, ASSUMED_MODELS, CPU_MODELS, Core, CpuModel, model_with_id
from pmuscan.hardware.drivers import core_driver
from pmuscan.wording import did_you_mean, near_names

_ARM_PMU = "armv8_pmuv3_0"
_CPUS_PER_PMU = 4


class Cpu(NamedTuple):
    """A CPU that `cpu:NAME` can model. Use the fields by name; their order may change."""

    name: str
    arch: str  # as `uname -m` spells it
    cpuid: str  # one id that selects its table
    table: str


def list_cpus(catalogs: Sequence[Catalog], pattern: str = "*") -> list[Cpu]:
    """Those whose name or table matches a glob, by architecture and name."""
    cpus: dict[str, Cpu] = {}
    for known in known_cpus(catalogs):
        table, arch = short_name(known.tables[0].name), arch_of_cpuid(known.cpuid)
        if arch is None:  # nds32, which Linux no longer runs on
            continue
        cores = {_root_name(core): format_midr(core.midr) for core in ARM_CPUS if core.table == table}
        for name, cpuid in (cores or {table: known.cpuid}).items():
            cpus.setdefault(name, Cpu(name, arch, cpuid, table))
    glob = pattern.strip().lower()
    return sorted(
        (cpu for cpu in cpus.values() if fnmatchcase(cpu.name, glob) or fnmatchcase(cpu.table, glob)),
        key=lambda cpu: (cpu.arch != "x86_64", cpu.arch, cpu.name),
    )


def short_name(table: str) -> str:
    """arm/neoverse-n1 is neoverse-n1, and intel/perfmon's ADL/events/alderlake_gracemont_core.json is alderlake."""
    name = table.lower().rpartition("/")[2]
    return name.partition("_")[0] if name.endswith(".json") else name


def find_cpu(catalogs: Sequence[Catalog], wanted: str, label: str) -> Cpu:
    """By a CPU id, a table's name or an Arm core's name. Raises RootError, which names `label`."""
    if cpuid := _as_cpuid(wanted):
        return _cpu_with_id(catalogs, cpuid, label)
    cpus, letters = list_cpus(catalogs), _letters(short_name(wanted))
    named = [cpu for cpu in cpus if _letters(cpu.name) == letters]
    if found := named or [cpu for cpu in cpus if _letters(cpu.table) == letters]:
        return min(found, key=lambda cpu: cpu.cpuid)
    if "*" in wanted or "?" in wanted:
        raise RootError(label, "a root is one CPU; a glob works in a check file and in `pmuscan cpus`")
    near = did_you_mean(near_names(wanted, (cpu.name for cpu in cpus), 6))
    raise RootError(label, f"no CPU has this name or id (`pmuscan cpus` lists them){near}")


def _letters(name: str) -> str:
    return re.sub(r"[\s_\-]", "", name)


def _as_cpuid(text: str) -> str | None:
    """Also as perf.data writes an x86 id, in decimal: GenuineIntel,6,143,8."""
    if found := re.fullmatch(r"([A-Za-z]+),([0-9]{1,3}),([0-9]{1,3}),([0-9]{1,2})", text):
        return f"{found[1]}-{found[2]}-{int(found[3]):X}-{int(found[4]):X}"
    text = "0x" + text[2:] if text.startswith("0X") else text
    return text if arch_of_cpuid(text) else None


def _cpu_with_id(catalogs: Sequence[Catalog], cpuid: str, label: str) -> Cpu:
    arch = arch_of_cpuid(cpuid) or ""
    if tables := _tables(cpuid, catalogs):
        table, core = short_name(tables[0].name), arm_cpu(cpuid)
        return Cpu(_root_name(core) if core and core.table == table else table, arch, cpuid, table)
    stepping = "; some models need the stepping too" if arch == "x86_64" and cpuid.count("-") == 2 else ""
    raise RootError(label, f"no event table is for this CPU id (`pmuscan cpus` lists them){stepping}")


def _root_name(core: ArmCpu) -> str:
    return core.name.lower().replace(" ", "-")


def describe_cpu(wanted: str, catalogs: Sequence[Catalog], warn: Warn) -> dict[str, Any]:
    """In the form of a YAML machine. The built-in tables name the CPUs even where `catalogs` leaves them out."""
    catalogs = [builtin_catalog(), *catalogs]
    cpu = find_cpu(catalogs, wanted.strip(), f"cpu:{wanted}")
    model = _model(cpu, catalogs, warn)
    pmus = {name: _merged(core.parts) for name, core in model.pmus.items()}
    for position, pmu in enumerate(pmus.values()):
        if model.pmu_name:
            pmu["caps"]["pmu_name"] = model.pmu_name
        if len(pmus) > 1 or _ARM_PMU in pmus:
            pmu["cpus"] = f"{position * _CPUS_PER_PMU}-{(position + 1) * _CPUS_PER_PMU - 1}"
    if _ARM_PMU in pmus:
        pmus[_ARM_PMU]["events"] |= _common_arm_events(cpu, catalogs)
        if (core := arm_cpu(cpu.cpuid)) and core.slots:
            pmus[_ARM_PMU]["caps"]["slots"] = f"{core.slots:#010x}"
    cpus = f"0-{len(pmus) * _CPUS_PER_PMU - 1}"
    if model.ibs:
        pmus["ibs_op"] = _merged(model.ibs)
    return {"version": "1", "cpuid": cpu.cpuid, "cpus": cpus, "threads": str(model.threads), "pmus": pmus}


def _model(cpu: Cpu, catalogs: Sequence[Catalog], warn: Warn) -> CpuModel:
    if arch_family(cpu.arch) == "arm64":
        return CpuModel(cpu.table, "", "", 1, {_ARM_PMU: Core(f"arm {cpu.table}" if cpu.table in _parts() else "arm")})
    by_table = (row for row in CPU_MODELS if cpu.table in row.tables.split())
    if model := model_with_id(cpu.cpuid) or next(by_table, None) or ARCH_MODELS.get(cpu.arch):
        return model
    model = ASSUMED_MODELS.get(core_driver(arch_family(cpu.arch), cpu.cpuid).name) or ASSUMED_MODELS.get(cpu.arch)
    if model is None:
        raise RootError(f"cpu:{cpu.name}", f"pmuscan does not know the driver of any {cpu.arch} CPU")
    warn(f"pmuscan does not know the driver of {cpu.name}, so it assumes that of {model.tables}")
    units = {scope.unit for table in _tables(cpu.cpuid, catalogs) for scope in table.contents.events}
    hybrid = [unit for unit in ROLE_UNITS.values() if unit in units]
    return model._replace(pmus=dict.fromkeys(hybrid, model.pmus["cpu"])) if len(hybrid) > 1 else model


@functools.cache
def _parts() -> Any:
    path = os.path.join(os.path.dirname(hardware.__file__), "sysfs.yaml")
    with open(path, "rb") as file:
        return load_document(file.read(), path, RootError).raw


def _merged(parts: str) -> dict[str, Any]:
    pmu: dict[str, Any] = {"caps": {}, "formats": {}, "events": {}}
    for part in parts.split():
        for key, values in _parts()[part].items():
            pmu[key] |= values
    return pmu


def _tables(cpuid: str, catalogs: Sequence[Catalog]) -> list[Table]:
    choices = (catalog.for_cpu(arch_family(arch_of_cpuid(cpuid)), cpuid, lambda warning: None) for catalog in catalogs)
    return [choice.table for found in choices for choice in found if choice.cpus]


def _common_arm_events(cpu: Cpu, catalogs: Sequence[Catalog]) -> dict[str, str]:
    """The driver names the common events that the core says it has, and the core's table tells which those are."""
    events = {}
    for table in _tables(cpu.cpuid, catalogs):
        for name, entry in table.contents.events.get(Scope(), {}).items():
            found = re.fullmatch(r"event=(\w+)", entry.terms)
            code = parse_number(found[1]) if found else 0
            if (0 < code < 0x40 or 0x4000 <= code < 0x4040) and name != "chain":
                events[name] = f"event={code:#06x}"
    return events
