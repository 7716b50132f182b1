"""Entries with no code. Linux's Intel tables leave out an EventCode of zero; anywhere else it was forgotten."""

from __future__ import annotations

from pmuscan.catalog.builtin import builtin_encodings
from pmuscan.catalog.fields import FIXED_COUNTERS, Fields, flag, number, selection_of, text


def means_event_zero(name: str, fields: Fields, terms: str) -> bool:
    if name in FIXED_COUNTERS:
        return True
    if str(fields.get("Counter")).lower().startswith("fixed") and number(fields, "UMask"):
        return True
    is_intel_uncore = name.startswith(("unc_", "qpi_")) and bool(text(fields, "Unit") and flag(fields, "PerPkg"))
    if is_intel_uncore and "clockticks" in name:
        return True
    known = builtin_encodings("x86", name)
    return selection_of(terms) in map(selection_of, known) if known else is_intel_uncore
