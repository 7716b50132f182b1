"""Which format field of a PMU a term means."""

from __future__ import annotations

from collections.abc import Iterable

from pmuscan.abi.formats import WHOLE_WORDS, Format
from pmuscan.abi.terms import parse_number
from pmuscan.sysfs.pmu import Pmu

_RENAMED = {"offcore_rsp": "offmodule_rsp"}  # Nova Lake's driver has the second name, and its table the first


def field_of(pmu: Pmu, name: str) -> Format | None:
    """A format field or a whole word, in any letter case."""
    lower = name.lower()
    if found := WHOLE_WORDS.get(lower) or pmu.format(name):
        return found
    spellings = {known.lower(): known for known in pmu.format_names}
    spelling = spellings.get(lower) or spellings.get(_RENAMED.get(lower, ""))
    return pmu.format(spelling) if spelling else None


def unfit_terms(pmu: Pmu, term_lists: Iterable[str]) -> set[str]:
    """Among some events' own terms, such as umask=0x20, those that the PMU has no field for, or none so wide."""
    unfit = set()
    largest: dict[str, int] = {}
    for term in set(",".join(term_lists).split(",")):
        name, _, value = term.partition("=")
        if name in ("", "period") or (name.startswith("legacy-") and pmu.kind == "core"):
            continue
        if name not in largest:
            field = field_of(pmu, name)
            largest[name] = field.maximum if field else -1
        is_too_wide = largest[name] < (0 if value == "?" else parse_number(value or "1"))
        if is_too_wide or (not value and largest[name] > 1):  # only a flag may come without a value
            unfit.add(term)
    return unfit
