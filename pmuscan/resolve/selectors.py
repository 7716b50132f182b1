"""Which PMUs a name in a spec or an option means."""

from __future__ import annotations

from fnmatch import fnmatchcase

from pmuscan.abi.pmunames import is_glob
from pmuscan.catalog.units import judge_unit, short_names
from pmuscan.errors import near_names
from pmuscan.sysfs.hardware import Hardware
from pmuscan.sysfs.pmu import Pmu


def pmus_named(hardware: Hardware, pattern: str) -> list[Pmu]:
    """By name or alias, with or without `uncore_` and the instance number, or by glob."""
    if pattern in hardware.pmus:
        return [hardware.pmus[pattern]]
    pmus = list(hardware.pmus.values())
    if not is_glob(pattern):
        return [pmu for pmu in pmus if pattern and judge_unit(pattern, pmu.name, pmu.alias, core=pmu.kind == "core")[0]]
    glob = pattern.lower().replace("[^", "[!")
    return [
        pmu
        for pmu in pmus
        if any(
            fnmatchcase(name, glob) for name in (pmu.name.lower(), pmu.alias or "/", *short_names(pmu.name, pmu.alias))
        )
    ]


def near_pmus(hardware: Hardware, name: str) -> list[str]:
    """For a name that matched none: the PMUs that start with it, or else look like it."""
    stems = {pmu.stem.rstrip("_"): None for pmu in hardware.pmus.values()}
    start = name.lower().removeprefix("uncore_")
    longer = [stem for stem in stems if stem.removeprefix("uncore_").startswith(start)]
    return sorted(longer, key=len)[:3] or near_names(name, stems)
