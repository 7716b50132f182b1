"""Many machines' names in little room."""

from __future__ import annotations

import re
from collections.abc import Sequence

from pmuscan.abi.cpulist import runs

_NUMBERED = re.compile(r"(.*?)([0-9]{1,9})([^0-9]*)", re.DOTALL)
_FEWEST_FOLDED = 3


def fold_machines(names: Sequence[str], most: int | None = None) -> str:
    """web-{001..200}.lab, db1, db2. Past `most` parts, the rest are counted."""
    families: dict[tuple[str, ...], list[str]] = {}
    for name in names:
        found = _NUMBERED.fullmatch(name)
        families.setdefault((found[1], found[3]) if found else (name,), []).append(name)
    parts = [part for key, members in families.items() for part in _parts(key, members)]
    left = sum(count for _, count in parts[most:]) if most else 0
    shown = ", ".join(text for text, _ in parts[:most])
    return f"{shown} and {left} more" if left else shown


def _parts(key: tuple[str, ...], members: list[str]) -> list[tuple[str, int]]:
    """Each text, and how many machines it stands for."""
    if len(members) >= _FEWEST_FOLDED:
        start, end = key
        digits = {int(text): text for text in (name.removeprefix(start).removesuffix(end) for name in members)}
        if len(digits) == len(members):  # else 01 and 1 would be taken for one
            spans = [
                digits[first] if first == last else f"{digits[first]}..{digits[last]}" for first, last in runs(digits)
            ]
            return [(f"{start}{{{','.join(spans)}}}{end}", len(members))]
    return [(name, 1) for name in members]
