"""Slips of the pen in a YAML machine. Files that have them have always opened, so each costs only a warning."""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection, Iterable

from pmuscan.abi.cpulist import format_cpus, parse_cpus
from pmuscan.errors import did_you_mean, near_names
from pmuscan.fileio.schema import Value


def cpu_list(value: Value) -> tuple[int, ...]:
    """As the kernel writes it, 0-3,8, or as a list, [0-3, 8]."""
    return tuple(sorted({cpu for item in value.items() for cpu in item.parsed(parse_cpus)}))


def warn_of_thousands(cpus: Value) -> None:
    """0-1,023 is a valid list, of three CPUs."""
    if isinstance(cpus.raw, str) and re.search(r"(?<![0-9])[1-9][0-9]?,0[0-9]{2}(?![0-9])", cpus.raw):
        cpus.warn(f"'{cpus.raw[:40]}' is read as the CPUs {format_cpus(cpu_list(cpus))}; write a number without commas")


def near_hint(name: str, known: Iterable[str], *, closely: bool = False) -> str:
    """`closely` is for a name that may well be a new one."""
    return did_you_mean(near_names(name, known, 1, 0.9 if closely else 0.7))


def typo_hint(name: str, known: Iterable[str]) -> str:
    """For a new name that is a known one with other separators, or with a letter lost, added or swapped.

    One letter for another is no typo here, as it often makes a real name: cmask and umask.
    """
    own = _letters(name)
    return did_you_mean(itertools.islice((other for other in known if _is_typo(own, _letters(other))), 1))


def _letters(name: str) -> str:
    return re.sub(r"(?<![0-9])[\s_.-]|[\s_.-](?![0-9])", "", name.lower())  # 1_11 is not 11_1


def _is_typo(one: str, other: str) -> bool:
    short, long = sorted((one, other), key=len)
    at = next((at for at, char in enumerate(short) if char != long[at]), len(short))
    if short == long or len(long) < 5 or not long[at].isalpha():
        return short == long
    is_swap = short[at : at + 2] == long[at : at + 2][::-1] and short[at + 2 :] == long[at + 2 :]
    return is_swap or short[at:] == long[at + 1 :]


def warn_if_blank(removal: Value) -> None:
    """A key whose lines were all commented out reads as null."""
    if removal.is_blank:
        removal.warn("is empty, which removes it; write null if that is meant")


def warn_unless_number(value: Value, *, must_be: bool) -> None:
    """Where text is allowed too, only a number with commas is a slip."""
    text = value.text().strip()
    if re.fullmatch(r"[0-9]{1,3}(,[0-9]{3})+", text):
        value.warn(f"'{text[:40]}' is not a number; write it without commas")
    elif must_be and not re.fullmatch(r"-?[0-9]+|0[xX][0-9a-fA-F]+", text):
        value.warn(f"'{text[:40]}' is not a number, but the kernel writes one here")


def warn_of_unknown_cpus(value: Value, named: Iterable[int], present: Collection[int], subject: str = "") -> None:
    """A machine that lists no CPUs may have any."""
    if present and (unknown := [cpu for cpu in named if cpu not in present]):
        value.warn(f"{subject}names CPUs {format_cpus(unknown)}, but the machine has only {format_cpus(present)}")
