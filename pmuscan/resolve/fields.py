"""Which format field of a PMU a term means."""

from __future__ import annotations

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


def can_hold(pmu: Pmu, term: str) -> bool:
    """Whether the PMU has a field that takes one of an event's own terms, such as umask=0x20."""
    name, _, value = term.partition("=")
    if name == "period" or name.startswith("legacy-"):
        return name == "period" or pmu.kind == "core"
    field = field_of(pmu, name)
    if field is None or value == "?":
        return field is not None
    return parse_number(value) <= field.maximum if value else field.width == 1
