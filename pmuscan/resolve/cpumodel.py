"""A `cpu:ID` root: the core PMUs that Linux's driver would show for a CPU. drivers.yaml has the facts."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

from pmuscan.abi.cpuids import arch_family
from pmuscan.abi.terms import parse_number
from pmuscan.catalog.entry import Scope
from pmuscan.catalog.locations import builtin_catalog
from pmuscan.catalog.table import Table
from pmuscan.catalog.tableset import ROLE_UNITS, Catalog, Warn
from pmuscan.errors import RootError
from pmuscan.fileio.schema import load_document
from pmuscan.resolve.cpunames import Cpu, find_cpu

_DRIVERS = os.path.join(os.path.dirname(os.path.abspath(__file__)), "drivers.yaml")
_CPUS_PER_PMU = 4


def describe_cpu(wanted: str, catalogs: Sequence[Catalog], warn: Warn) -> dict[str, Any]:
    """In the form of a YAML machine. The built-in tables name the CPUs even where `catalogs` leaves them out."""
    catalogs = [builtin_catalog(), *catalogs]
    cpu = find_cpu(catalogs, wanted.strip(), f"cpu:{wanted}")
    if assumed := _driver(cpu).get("assumed"):
        warn(f"pmuscan does not know the driver of {cpu.name}, so it assumes that of {assumed}")
    return _description(cpu, catalogs)


@functools.cache
def _drivers() -> Any:
    with open(_DRIVERS, "rb") as file:
        return load_document(file.read(), _DRIVERS, RootError).raw


def _driver(cpu: Cpu) -> Any:
    keys = (cpu.cpuid.lower(), cpu.name, cpu.table, cpu.arch)
    return next(row for row in _drivers()["cpus"] if any(fnmatchcase(key, glob) for glob in row["for"] for key in keys))


def _description(cpu: Cpu, catalogs: Sequence[Catalog]) -> dict[str, Any]:
    driver, family = _driver(cpu), arch_family(cpu.arch)
    pmus = {name: _merged(parts) for name, parts in driver["pmus"].items()}
    if "assumed" in driver and len(hybrid := _hybrid_units(cpu, catalogs)) > 1:
        pmus = {name: _merged(driver["pmus"]["cpu"]) for name in hybrid}
    for position, pmu in enumerate(pmus.values()):
        pmu["caps"] |= driver.get("caps", {})
        if len(pmus) > 1 or family == "arm64":
            pmu["cpus"] = f"{position * _CPUS_PER_PMU}-{(position + 1) * _CPUS_PER_PMU - 1}"
        if family == "arm64":
            pmu["events"] |= _common_arm_events(cpu, catalogs)
    cpus = f"0-{len(pmus) * _CPUS_PER_PMU - 1}"
    pmus |= {name: _merged(parts) for name, parts in driver.get("beside", {}).items()}
    return {"version": "1", "cpuid": cpu.cpuid, "cpus": cpus, "threads": driver.get("threads", "1"), "pmus": pmus}


def _merged(parts: Sequence[str]) -> dict[str, Any]:
    pmu: dict[str, Any] = {"caps": {}, "formats": {}, "events": {}}
    for part in parts:
        for key, values in _drivers()["parts"][part].items():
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
