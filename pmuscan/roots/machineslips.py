"""Slips of the pen in a YAML machine. Files that have them have always opened, so each costs only a warning."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

from pmuscan.abi.cpulist import format_cpus, parse_cpus
from pmuscan.errors import did_you_mean, near_names
from pmuscan.fileio.schema import Value


def cpu_list(value: Value) -> tuple[int, ...]:
    """As the kernel writes it, 0-3,8, or as a list, [0-3, 8]."""
    return tuple(sorted({cpu for item in value.items() for cpu in item.parsed(parse_cpus)}))


def near_hint(name: str, known: Iterable[str], *, closely: bool = False) -> str:
    """`closely` is for a name that may well be a new one."""
    return did_you_mean(near_names(name, known, 1, 0.9 if closely else 0.7))


def warn_if_blank(removal: Value) -> None:
    """A key whose lines were all commented out reads as null."""
    if removal.is_blank:
        removal.warn("is empty, which removes it; write null if that is meant")


def warn_of_commas(value: Value) -> None:
    if re.fullmatch(r"[0-9]{1,3}(,[0-9]{3})+", value.text()):
        value.warn(f"'{value.text()[:40]}' is not a number; write it without commas")


def warn_of_unknown_cpus(value: Value, named: Iterable[int], present: Collection[int], subject: str = "") -> None:
    """A machine that lists no CPUs may have any."""
    if present and (unknown := [cpu for cpu in named if cpu not in present]):
        value.warn(f"{subject}names CPUs {format_cpus(unknown)}, but the machine has only {format_cpus(present)}")
