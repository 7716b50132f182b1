"""The CPUs that the tables know, and each as a `cpu:` root: the core PMUs that Linux's driver would show for it."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Sequence
from typing import Any

from pmuscan import hardware
from pmuscan.abi.cpuids import arch_family
from pmuscan.abi.terms import parse_number
from pmuscan.catalog.entry import Scope
from pmuscan.catalog.locations import builtin_catalog
from pmuscan.catalog.table import Table
from pmuscan.catalog.tableset import ROLE_UNITS, Catalog, Warn
from pmuscan.errors import RootError
from pmuscan.fileio.documents import load_document
from pmuscan.hardware.arm import arm_cpu
from pmuscan.hardware.cpus import ARCH_MODELS, ASSUMED_MODELS, CPU_MODELS, Core, CpuModel, model_with_id
from pmuscan.hardware.drivers import core_driver
from pmuscan.resolve.cpunames import Cpu, find_cpu

_ARM_PMU = "armv8_pmuv3_0"
_CPUS_PER_PMU = 4


def describe_cpu(wanted: str, catalogs: Sequence[Catalog], warn: Warn) -> dict[str, Any]:
    """In the form of a YAML machine. The built-in tables name the CPUs even where `catalogs` leaves them out."""
    catalogs = [builtin_catalog(), *catalogs]
    cpu = find_cpu(catalogs, wanted.strip(), f"cpu:{wanted}")
    model = _arm_model(cpu) if arch_family(cpu.arch) == "arm64" else _model(cpu, catalogs, warn)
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
    by_table = (row for row in CPU_MODELS if cpu.table in row.tables.split())
    if model := model_with_id(cpu.cpuid) or next(by_table, None) or ARCH_MODELS.get(cpu.arch):
        return model
    model = ASSUMED_MODELS.get(core_driver(arch_family(cpu.arch), cpu.cpuid).name) or ASSUMED_MODELS.get(cpu.arch)
    if model is None:
        raise RootError(f"cpu:{cpu.name}", f"pmuscan does not know the driver of any {cpu.arch} CPU")
    warn(f"pmuscan does not know the driver of {cpu.name}, so it assumes that of {model.tables}")
    hybrid = _hybrid_units(cpu, catalogs)
    return model._replace(pmus=dict.fromkeys(hybrid, model.pmus["cpu"])) if len(hybrid) > 1 else model


def _arm_model(cpu: Cpu) -> CpuModel:
    return CpuModel(cpu.table, "", "", 1, {_ARM_PMU: Core(f"arm {cpu.table}" if cpu.table in _parts() else "arm")})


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


def _tables(cpu: Cpu, catalogs: Sequence[Catalog]) -> list[Table]:
    choices = (catalog.for_cpu(arch_family(cpu.arch), cpu.cpuid, lambda warning: None) for catalog in catalogs)
    return [choice.table for found in choices for choice in found if choice.cpus]


def _hybrid_units(cpu: Cpu, catalogs: Sequence[Catalog]) -> list[str]:
    units = {scope.unit for table in _tables(cpu, catalogs) for scope in table.contents.events}
    return [unit for unit in ROLE_UNITS.values() if unit in units]


def _common_arm_events(cpu: Cpu, catalogs: Sequence[Catalog]) -> dict[str, str]:
    """The driver names the common events that the core says it has, and the core's table tells which those are."""
    events = {}
    for table in _tables(cpu, catalogs):
        for name, entry in table.contents.events.get(Scope(), {}).items():
            found = re.fullmatch(r"event=(\w+)", entry.terms)
            code = parse_number(found[1]) if found else 0
            if (0 < code < 0x40 or 0x4000 <= code < 0x4040) and name != "chain":
                events[name] = f"event={code:#06x}"
    return events
