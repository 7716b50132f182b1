"""libpfm4's PMU prefixes, such as `skx::` and `skx_unc_imc0::`, as PMUs of this machine."""

from __future__ import annotations

import re
from collections.abc import Sequence

from pmuscan.abi.cpuids import arch_family
from pmuscan.catalog.builtin import builtin_catalog
from pmuscan.errors import near_names
from pmuscan.resolve.selectors import near_pmus, pmus_named
from pmuscan.spec.event import Refusal
from pmuscan.sysfs.hardware import Hardware
from pmuscan.sysfs.pmu import Pmu

# The tables of the CPUs on which libpfm4 has each core PMU.
CORE_PREFIXES = {
    "nhm": "nehalemep", "nhm_ex": "nehalemex", "wsm": "westmereep-sp", "wsm_dp": "westmereep-dp westmereex",
    "snb": "sandybridge", "snb_ep": "jaketown", "ivb": "ivybridge", "ivb_ep": "ivytown", "hsw": "haswell",
    "hsw_ep": "haswellx", "bdw": "broadwell", "bdw_ep": "broadwellx broadwellde", "skl": "skylake", "skx": "skylakex",
    "clx": "cascadelakex", "icl": "icelake tigerlake rocketlake", "icx": "icelakex",
    "emr": "emeraldrapids", "spr": "sapphirerapids emeraldrapids", "gnr": "graniterapids", "adl_glc": "alderlake",
    "adl_grt": "alderlake alderlaken", "atom": "bonnell", "slm": "silvermont", "glm": "goldmont",
    "tmt": "snowridgex elkhartlake", "knl": "knightslanding", "knm": "knightslanding",
    "amd64_fam17h_zen1": "amdzen1", "amd64_fam17h": "amdzen1", "amd64_fam17h_zen2": "amdzen2",
    "amd64_fam19h_zen3": "amdzen3", "amd64_fam19h_zen4": "amdzen4", "amd64_fam1ah_zen5": "amdzen5",
    "arm_ac53": "cortex-a53", "arm_ac55": "cortex-a55", "arm_ac57": "cortex-a57-a72", "arm_ac72": "cortex-a57-a72",
    "arm_ac76": "cortex-a76", "arm_n1": "neoverse-n1", "arm_n2": "neoverse-n2-v2", "arm_n3": "neoverse-n3",
    "arm_v1": "neoverse-v1", "arm_v2": "neoverse-n2-v2", "arm_v3": "neoverse-v3", "arm_a64fx": "a64fx",
    "arm_monaka": "monaka", "arm_thunderx2": "thunderx2", "arm_kunpeng": "hip08", "arm_xgene": "emag",
    "power8": "power8", "power9": "power9", "power10": "power10",
}  # fmt: skip
_CORE_TYPES = {"adl_glc": ("cpu_core", "cpu"), "adl_grt": ("cpu_atom", "cpu")}
# Where the start of an uncore prefix is not the core's prefix, or is for more CPUs.
_UNCORE_PREFIXES = {
    "snbep": "jaketown", "ivbep": "ivytown", "hswep": "haswellx", "bdx": "broadwellx broadwellde",
    "skx": "skylakex cascadelakex",
}  # fmt: skip
_BOXES = {"cbo": "cbox", "sbo": "sbox", "ubo": "ubox"}
_UNCORE = re.compile(r"([a-z]+)_unc_(\w*?[a-z])([0-9]{0,4})")


def table_of(hardware: Hardware, pmu: Pmu | None = None) -> str:
    """The name of the built-in table for a PMU's CPU, such as skylakex; empty if there is none."""
    cpuid = hardware.cpuid_of(pmu) if pmu else hardware.cpuid
    choices = builtin_catalog().for_cpu(arch_family(hardware.arch), cpuid, lambda warning: None)
    return choices[0].table.name.rpartition("/")[2] if choices else ""


def section_of(hardware: Hardware, chosen: Sequence[Pmu] = ()) -> str:
    """The part of libpfm.tsv for the PMUs that a prefix chose. A hybrid CPU has one for each core type."""
    is_one_type = len(chosen) == 1 and chosen[0].kind == "core" and len(hardware.core_pmus) > 1
    return f"{table_of(hardware)}/{chosen[0].name}" if is_one_type else table_of(hardware)


def pmus_of_prefix(hardware: Hardware, prefix: str) -> list[Pmu]:
    """Raises Refusal where the prefix is unknown, or names another CPU's PMU. Empty with no core PMU."""
    if prefix in CORE_PREFIXES:
        return _cores(hardware, prefix)
    if prefix == "ix86arch" and (hardware.cpuid or "").startswith("GenuineIntel"):
        return list(hardware.core_pmus)
    if prefix.endswith("_l3") and (tables := CORE_PREFIXES.get(prefix.removesuffix("_l3"))):
        return _uncore(hardware, prefix, tables, "amd_l3")
    found = _UNCORE.fullmatch(prefix)
    if found and (tables := _UNCORE_PREFIXES.get(found[1]) or CORE_PREFIXES.get(found[1])):
        box, number = _BOXES.get(found[2], found[2]), f"_{found[3]}" if found[3] else ""
        return _uncore(hardware, prefix, tables, f"uncore_{box}{number}")
    if prefix in hardware.pmus:  # such as s390's cpum_cf::
        return [hardware.pmus[prefix]]
    near = near_names(f"{prefix}::", own_prefixes(hardware), cutoff=0)
    raise Refusal(f"{prefix}:: is no libpfm4 prefix of a CPU that the tables know", 0, near)


def own_prefixes(hardware: Hardware) -> list[str]:
    tables = {table_of(hardware, pmu) for pmu in hardware.core_pmus} or {table_of(hardware)}
    return [f"{prefix}::" for prefix, names in CORE_PREFIXES.items() if tables.intersection(names.split())]


def _cores(hardware: Hardware, prefix: str) -> list[Pmu]:
    tables = CORE_PREFIXES[prefix].split()
    cores = [
        pmu
        for pmu in hardware.core_pmus
        if table_of(hardware, pmu) in tables and pmu.name in _CORE_TYPES.get(prefix, (pmu.name,))
    ]
    if not cores and (hardware.core_pmus or table_of(hardware) not in tables):
        raise _other_cpu(hardware, prefix, tables)
    return cores


def _uncore(hardware: Hardware, prefix: str, tables: str, name: str) -> list[Pmu]:
    if table_of(hardware) not in tables.split():
        raise _other_cpu(hardware, prefix, tables.split())
    if pmus := pmus_named(hardware, name):
        return pmus
    if name.endswith("_0") and name[:-2] in hardware.pmus:  # the driver numbers only what it has several of
        return [hardware.pmus[name[:-2]]]
    raise Refusal(f"{prefix}:: is the PMU {name}, which this machine lacks", 0, near_pmus(hardware, name))


def _other_cpu(hardware: Hardware, prefix: str, tables: list[str]) -> Refusal:
    tabled = dict.fromkeys(table_of(hardware, pmu) for pmu in hardware.core_pmus)
    this = " and ".join(filter(None, tabled)) or table_of(hardware) or hardware.cpuid or "unknown"
    cause = f"{prefix}:: names a PMU of {' or '.join(tables)}, but this CPU is {this}, whose codes may differ"
    return Refusal(cause, 0, own_prefixes(hardware))
