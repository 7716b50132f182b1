"""The CPUs that the tables know, under the names that `cpu:NAME` takes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from pmuscan.abi.cpuids import arch_family, arch_of_cpuid, format_midr
from pmuscan.catalog.knowncpus import known_cpus
from pmuscan.catalog.tableset import Catalog
from pmuscan.errors import RootError
from pmuscan.hardware.arm import ARM_CPUS, ArmCpu, arm_cpu
from pmuscan.wording import did_you_mean, near_names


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
        return found[0]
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
    for catalog in catalogs:
        for choice in catalog.for_cpu(arch_family(arch), cpuid, lambda warning: None):
            if choice.cpus:
                table = short_name(choice.table.name)
                core = arm_cpu(cpuid)
                return Cpu(_root_name(core) if core and core.table == table else table, arch, cpuid, table)
    stepping = "; some models need the stepping too" if arch == "x86_64" and cpuid.count("-") == 2 else ""
    raise RootError(label, f"no event table is for this CPU id (`pmuscan cpus` lists them){stepping}")


def _root_name(core: ArmCpu) -> str:
    return core.name.lower().replace(" ", "-")
