"""Phrases that several messages about metrics share."""

from __future__ import annotations

from collections.abc import Iterable

NO_CORE_PMU = "this machine has no core PMU; `pmuscan doctor` says why"
HOW_TO_ADD = "`pmuscan catalog fetch` or `pmuscan catalog add SOURCE` adds the vendor's metrics"


def some_of(names: Iterable[str], most: int = 4) -> str:
    """`a, b, c, d and 12 more`"""
    distinct = list(dict.fromkeys(names))
    listed = ", ".join(distinct[:most])
    return f"{listed} and {len(distinct) - most} more" if len(distinct) > most else listed
