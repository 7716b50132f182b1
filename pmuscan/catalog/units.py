"""Unit values: which PMUs a table entry is for."""

import functools
import re
from typing import NamedTuple

from pmuscan.abi.pmunames import is_instance

ANY_CORE = "default_core"

# Vendors' names for the units whose drivers call them something else.
_DRIVER_NAMES = {
    "cbo": "uncore_cbox", "sbo": "uncore_sbox", "qpi ll": "uncore_qpi", "upi ll": "uncore_upi",
    "imph-u": "uncore_arb", "l3pmc": "amd_l3", "dfpmc": "amd_df", "umcpmc": "amd_umc",
    "cpu-m-cf": "cpum_cf", "cpu-m-sf": "cpum_sf", "pai-crypto": "pai_crypto", "pai-ext": "pai_ext",
}  # fmt: skip


class UnitVerdict(NamedTuple):
    matched: bool
    reason: str


@functools.lru_cache(maxsize=1024)
def unit_stem(unit: str) -> str:
    """The name of the unit's PMUs, without `uncore_` and instance numbers."""
    lower = unit.lower()
    return _DRIVER_NAMES.get(lower, lower).removeprefix("uncore_")


def is_any_core(unit: str) -> bool:
    return not unit or unit.lower() == ANY_CORE


@functools.lru_cache(maxsize=1024)
def listed_unit(unit: str, pmu_name: str) -> str:
    """The Unit of a listing row, for an entry that matched this PMU."""
    return "uncore_" + unit_stem(unit) if pmu_name.startswith("uncore_") else unit_stem(unit)


def short_names(name: str, alias: str | None) -> list[str]:
    """What a PMU answers to, for comparing with unit_stem()."""
    return [known.lower().removeprefix("uncore_") for known in (name, alias) if known]


def judge_unit(unit: str, name: str, alias: str | None, *, core: bool) -> UnitVerdict:
    if is_any_core(unit):
        return UnitVerdict(core, "no Unit means any core PMU" if core else "no Unit means a core PMU, and this is none")
    stem = unit_stem(unit)
    for known, role in ((name, "name"), (alias, "alias")):
        short = known.lower().removeprefix("uncore_") if known else "/"
        if short == stem:
            return UnitVerdict(True, f"Unit {unit} is the PMU's {role}")
        if is_instance(short, stem, core=core) or ("," in stem and _comma_pattern(stem).fullmatch(short)):
            return UnitVerdict(True, f"Unit {unit} is the PMU's {role} without its instance number")
    return UnitVerdict(False, f"Unit {unit} names other PMUs")


@functools.lru_cache(maxsize=64)
def _comma_pattern(stem: str) -> re.Pattern[str]:
    """hisi_sccl,ddrc stands for hisi_sccl1_ddrc0."""
    parts = [re.escape(part.strip()) for part in stem.split(",") if part.strip()]
    return re.compile(r"\d*_".join(parts) + r"\d*")
