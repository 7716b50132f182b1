"""Which PMUs a name in a spec or an option means, and which events and metrics a pattern does."""

from __future__ import annotations

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from pmuscan.abi.pmunames import is_glob
from pmuscan.catalog.entry import judge_unit, short_names
from pmuscan.sysfs.hardware import Hardware
from pmuscan.sysfs.pmu import Pmu
from pmuscan.wording import did_you_mean, near_names

if TYPE_CHECKING:
    from pmuscan.resolve.listing import EventInfo


def pmus_named(hardware: Hardware, pattern: str) -> list[Pmu]:
    """By name or alias, with or without `uncore_` and the number, by glob, or folded as `list` prints them."""
    if pattern in hardware.pmus:
        return [hardware.pmus[pattern]]
    pmus = list(hardware.pmus.values())
    if folded := re.fullmatch(r"(.+)\{([^{}]+)\}", pattern.lower()):
        return [pmu for pmu in pmus if _is_among(pmu.name.lower(), folded[1], folded[2].split(","))]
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


def _is_among(name: str, stem: str, numbers: list[str]) -> bool:
    """For uncore_iio_{0..3,5}, where `uncore_` may be left out."""
    name, stem = name.removeprefix("uncore_"), stem.removeprefix("uncore_")
    if not name.startswith(stem):
        return False
    number = name[len(stem) :]
    ranges = filter(None, (re.fullmatch(r"([0-9]{1,9})\.\.([0-9]{1,9})", item) for item in numbers))
    return number in numbers or (number.isdecimal() and any(int(r[1]) <= int(number) <= int(r[2]) for r in ranges))


def near_pmus(hardware: Hardware, name: str) -> list[str]:
    """For a name that matched none."""
    return near_names(name.lower().removeprefix("uncore_"), (pmu.stem.rstrip("_") for pmu in hardware.pmus.values()))


def no_such_pmu(hardware: Hardware, pattern: str) -> str:
    return f"no PMU matches '{pattern}'{did_you_mean(near_pmus(hardware, pattern))}"


class Search:
    """A name must match one of the globs, if there are any. Every word must be in the name or a description."""

    def __init__(self, patterns: Sequence[str]) -> None:
        words = [word for pattern in patterns for word in pattern.lower().split()]
        self._globs = [word for word in words if is_glob(word)]
        self._words = [word for word in words if not is_glob(word)]

    def matches(self, names: Sequence[str], *descriptions: str) -> bool:
        if self._globs and not any(fnmatchcase(name.lower(), glob) for glob in self._globs for name in names):
            return False
        text = "\n".join((*names, *descriptions)).lower()
        return all(word in text for word in self._words)

    def matches_event(self, info: EventInfo) -> bool:
        specs = [info.spec(pmu) for pmu in info.pmus] if info.qualified else []
        return self.matches([info.name, *specs], info.description, info.long_description)
