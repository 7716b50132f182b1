"""Why a machine's PMUs are not as a check file expects. Each function gives None where they are."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase

from pmuscan.abi.pmunames import folded_in_full
from pmuscan.abi.terms import parse_number
from pmuscan.errors import did_you_mean, near_names
from pmuscan.machine import Machine
from pmuscan.resolve.selectors import near_pmus
from pmuscan.sysfs.pmu import Pmu


def slip_of(name: str, known: Iterable[str]) -> str | None:
    """A known name that is a slip of the pen away. One that differs only in digits is another thing's."""
    near = near_names(name, (other for other in known if abs(len(other) - len(name)) < 2), 20, 0.8)
    return next((other for other in near if _letters(other) != _letters(name)), None)


def _letters(name: str) -> str:
    return "".join(char for char in name.lower() if not char.isdigit())


def cap_failure(pattern: str, cap: str, wanted: str | None, machine: Machine) -> str | None:
    # With null, a list, a glob or a path that was taken for one name would always pass.
    globs = [name.removeprefix("caps/") for name in cap.lower().replace(",", " ").split()]
    if wanted is not None and len(globs) > 1:
        globs = []

    def fault(pmu: Pmu) -> str | None:
        found = {name: text for name, text in pmu.caps.items() if any(fnmatchcase(name.lower(), g) for g in globs)}
        if found:
            return ", ".join(f"{name}={text}" for name, text in found.items() if not _is_same(text, wanted)) or None
        if wanted is not None:
            return f"no {cap}{did_you_mean(near_names(cap, pmu.caps, 1))}"
        if near := slip_of(cap, pmu.caps):
            machine.hardware.warn(f"{pmu.name} has no {cap}, as expected, but it has {near}; is that one meant?")
        return None

    return _faults(machine, pattern, fault)


def _is_same(found: str, wanted: str | None) -> bool:
    try:
        return found == wanted or parse_number(found) == parse_number(wanted or "")
    except ValueError:
        return False


def identifier_failure(pattern: str, wanted: list[str], machine: Machine) -> str | None:
    def fault(pmu: Pmu) -> str | None:
        if pmu.identifier is None:
            return "no identifier" if wanted else None
        is_wanted = any(pmu.identifier == text or fnmatchcase(pmu.identifier, text) for text in wanted)
        return None if is_wanted else f"the identifier {pmu.identifier}"

    return _faults(machine, pattern, fault)


def _faults(machine: Machine, pattern: str, fault: Callable[[Pmu], str | None]) -> str | None:
    """What the matching PMUs have instead, with siblings folded."""
    pmus = machine.find_pmus(pattern)
    if not pmus:
        return _no_pmu(machine, pattern)
    wrong: dict[str, list[str]] = {}
    for pmu in pmus:
        if found := fault(pmu):
            wrong.setdefault(found, []).append(pmu.name)
    return "; ".join(f"{folded_in_full(names)} has {found}" for found, names in wrong.items()) or None


def _no_pmu(machine: Machine, pattern: str) -> str:
    return f"no PMU matches {pattern}{did_you_mean(near_pmus(machine.hardware, pattern))}"


def instances_failure(pattern: str, wanted: range, machine: Machine) -> str | None:
    names = [pmu.name for pmu in machine.find_pmus(pattern)]
    if len(names) not in wanted:
        return f"the machine has {len(names)}: {folded_in_full(names)}" if names else _no_pmu(machine, pattern)
    if not names and (near := slip_of(pattern, {pmu.stem.rstrip("_") for pmu in machine.pmus.values()})):
        machine.hardware.warn(f"no PMU matches {pattern}, as expected, but there is {near}; is that one meant?")
    return None
