"""An event and its unit masks, as libpfm4 names them, into the one name that the tables have."""

from __future__ import annotations

import functools
import operator
import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pmuscan.abi.terms import parse_number
from pmuscan.errors import near_names
from pmuscan.resolve.index import EventIndex
from pmuscan.spec.event import Refusal
from pmuscan.sysfs.pmu import Pmu

# Intel's architectural events, which libpfm4 has on every Intel core.
ARCHITECTURAL = {
    "unhalted_core_cycles": "cpu-cycles", "unhalted_reference_cycles": "ref-cycles",
    "instruction_retired": "instructions", "instructions_retired": "instructions",
    "llc_references": "cache-references", "last_level_cache_references": "cache-references",
    "llc_misses": "cache-misses", "last_level_cache_misses": "cache-misses",
    "branch_instructions_retired": "branch-instructions", "mispredicted_branch_retired": "branch-misses",
}  # fmt: skip
# libpfm4 has shorter names for some of Skylake's uncore boxes.
_BOX_NAMES = {"unc_c_": "unc_cha_", "unc_io_": "unc_iio_", "unc_m2_": "unc_m2m_", "unc_m3_": "unc_m3upi_"}
_DIFFERENCES = os.path.join(os.path.dirname(os.path.abspath(__file__)), "libpfm.tsv")


class Differences(NamedTuple):
    """Where libpfm4 departs from one table. The keys are its names, in lower case and with a dot before the mask."""

    renamed: dict[str, str]  # the table's name for the same code
    disputed: dict[str, str]  # libpfm4's code, where the table has the name with another


@functools.cache
def differences(section: str) -> Differences:
    found = Differences({}, {})
    with open(_DIFFERENCES, encoding="utf-8") as file:
        rows = file.read().partition(f"\n[{section}]\n")[2].partition("\n[")[0]
    for line in rows.splitlines():
        name, other = line.split("\t")
        (found.disputed if other.startswith("config=") else found.renamed)[name] = other
    return found


class Names:
    """The names of a machine, or of some of its PMUs."""

    def __init__(self, index: EventIndex, section: str, pmus: Sequence[Pmu] = ()) -> None:
        self._index = index
        self._pmus = pmus
        is_intel = (index.hardware.cpuid or "").startswith("GenuineIntel")
        self.renamed = (ARCHITECTURAL if is_intel else {}) | differences(section).renamed

    def terms(self, name: str) -> dict[Pmu, str]:
        """What a lower-case name stands for on each PMU that has it."""
        if self._pmus:
            return {pmu: found.terms for pmu in self._pmus if (found := self._index.lookup(pmu, name))}
        return {pmu: found.terms for pmu, found in self._index.find(name)}

    def resolve(self, event: str, masks: Sequence[str]) -> str:
        """Raises Refusal."""
        if event == "offcore_response_1":  # the kernel takes whichever of the two registers is free
            event = "offcore_response_0"
        if name := self._whole(".".join((event, *masks))):
            return name
        if len(masks) > 1:
            names = [self._whole(f"{event}.{mask}") for mask in masks]
            if name := self._reordered(event, masks) or self._combined(names):
                return name
            if all(names):
                cause = "no event of the tables combines these unit masks; count each, or give the umask in perf's form"
                raise Refusal(cause, 0, [name for name in names if name])
        raise self._unknown(event, masks)

    def family(self, event: str) -> list[str]:
        """The names that are this event with a unit mask."""
        start = event + "."
        return [name for name in self._all if name.startswith(start)]

    @functools.cached_property
    def _all(self) -> list[str]:
        own = (found.name.lower() for pmu in self._pmus[:1] for found in self._index.definitions(pmu))
        return [*(own if self._pmus else self._index.names()), *self.renamed]

    def _spellings(self, name: str) -> Iterator[str]:
        longer = [long + name.removeprefix(short) for short, long in _BOX_NAMES.items() if name.startswith(short)]
        return filter(None, (*longer, name, self.renamed.get(name)))

    def _whole(self, name: str) -> str | None:
        return next(filter(self.terms, self._spellings(name)), None)

    def _reordered(self, event: str, masks: Sequence[str]) -> str | None:
        """Unit masks have no order, but the parts of offcore_response.demand_rfo.l3_miss do."""
        parts = sorted(".".join(masks).split("."))
        found = [name for name in self.family(event) if sorted(name[len(event) + 1 :].split(".")) == parts]
        return self._whole(found[0]) if len(found) == 1 else None

    def _combined(self, names: Sequence[str | None]) -> str | None:
        """The event whose umask is just these together. Masks that share bits are codes, and do not add up."""
        parts = [self._selection(name) if name else None for name in names]
        if not names[0] or not all(parts) or len({part[0] for part in parts if part}) > 1:
            return None
        rest, umasks = next(part[0] for part in parts if part), [part[1] for part in parts if part]
        if not all(umasks) or sum(umasks) != functools.reduce(operator.or_, umasks):
            return None
        family = self.family(names[0].partition(".")[0])
        return next((name for name in sorted(family, key=len) if self._selection(name) == (rest, sum(umasks))), None)

    def _selection(self, name: str) -> tuple[frozenset[tuple[str, int]], int] | None:
        """All but the umask, and the umask; None where the PMUs disagree."""
        readings = {frozenset(numbers_of(terms).items()) for terms in self.terms(name).values()}
        if len(readings) != 1:
            return None
        fields = dict(readings.pop())
        umask = fields.pop("umask", 0)
        return frozenset(fields.items()), umask

    def _unknown(self, event: str, masks: Sequence[str]) -> Refusal:
        wanted, family = ".".join((event, *masks)), self.family(event)
        if family and not masks:
            return Refusal(f"{event.upper()} needs a unit mask", 0, self._usable(sorted(family, key=len)[:6]))
        for name in self._spellings(wanted) if not self._pmus else ():
            if absence := self._index.absence(name):
                return Refusal(f"no event {name} on this machine: {absence}", kind="unknown-event")
        where = self._pmus[0].name if self._pmus else "this machine"
        near = near_names(wanted, family, cutoff=0) if family else near_names(wanted, self._all)
        cause = f"{event.upper()} has no unit mask {':'.join(masks).upper()}" if family else f"no event {wanted}"
        return Refusal(f"{cause} in the tables for {where}", 0, self._usable(near), "unknown-event")

    def _usable(self, names: Sequence[str]) -> Iterator[str]:
        return iter(dict.fromkeys(filter(None, map(self._whole, names))))


def numbers_of(terms: str) -> dict[str, int]:
    """The fields that a definition sets, without its suggested period."""
    pairs = (term.partition("=") for term in terms.split(","))
    numbers = {name: parse_number(value or "1") for name, _, value in pairs if value != "?" and name != "period"}
    return {name: number for name, number in numbers.items() if number or name == "event"}
