"""What differs between two machines. Type numbers are left out, as the kernel deals them anew at each boot."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from pmuscan.abi.cpulist import format_cpus
from pmuscan.abi.terms import WORDS, parameters
from pmuscan.machine import Machine
from pmuscan.resolve.verdicts import Definition
from pmuscan.spec.event import Refusal
from pmuscan.sysfs.pmu import Pmu

_Facts = Mapping[str, str | None]
_Difference = tuple[str, str, str | None, str | None]  # kind, name, before, after


class Change(NamedTuple):
    """Use the fields by name; their order may change."""

    kind: str  # "machine", "pmu", "format", "cap" or "event"
    change: Literal["added", "removed", "changed"]
    pmus: tuple[str, ...]  # the siblings that differ in the same way
    name: str  # empty for a whole PMU
    before: str | None
    after: str | None


def diff(before: Machine, after: Machine) -> list[Change]:
    """Empty when the two can count the same things in the same way."""
    of_machines = _compare("machine", _machine_facts(before), _machine_facts(after))
    found: dict[tuple[str, _Difference], list[str]] = {("", difference): [] for difference in of_machines}
    shared_stems = {pmu.stem for name, pmu in before.pmus.items() if name in after.pmus}
    compared: dict[object, list[_Difference]] = {}  # siblings have the same events
    for name, pmu in {**before.pmus, **after.pmus}.items():
        old, new = before.pmus.get(name), after.pmus.get(name)
        if old and new:
            differences = _compare("pmu", _pmu_facts(before, old), _pmu_facts(after, new))
            differences += _compare("format", _formats(old), _formats(new)) + _compare("cap", old.caps, new.caps)
        else:
            differences = [("pmu", "", old.kind if old else None, new.kind if new else None)]
        # One more instance of a known unit brings no new event.
        if (old and new) or pmu.stem not in shared_stems:
            sides = (before, old), (after, new)
            key = tuple(own and (side.index.sibling_key(own), *own.formats.items()) for side, own in sides)
            if key not in compared:
                compared[key] = _compare("event", _events(before, old), _events(after, new))
            differences += compared[key]
        stem = pmu.stem
        for difference in differences:
            found.setdefault((stem, difference), []).append(name)
    return [
        Change(kind, "added" if old is None else "removed" if new is None else "changed", tuple(pmus), name, old, new)
        for (_, (kind, name, old, new)), pmus in found.items()
    ]


def _compare(kind: str, old: _Facts, new: _Facts) -> list[_Difference]:
    names = sorted(old.keys() | new.keys())
    return [(kind, name, old.get(name), new.get(name)) for name in names if old.get(name) != new.get(name)]


def _formats(pmu: Pmu) -> _Facts:
    """By their bits, however the files spell them."""
    return {
        name: f"{WORDS[field.word]}:{format_cpus(bit for bit in range(64) if field.mask >> bit & 1)}"
        for name, field in pmu.formats.items()
    }


def _machine_facts(machine: Machine) -> _Facts:
    return {"arch": machine.arch, "cpuid": machine.cpuid, "online CPUs": format_cpus(machine.online_cpus or ()) or None}


def _pmu_facts(machine: Machine, pmu: Pmu) -> _Facts:
    cpus = None if pmu.cpus is None else format_cpus(pmu.cpus) or "none online"
    cpuid = machine.cpuid_of(pmu) if pmu.kind == "core" else None
    own_cpuid = None if cpuid == machine.cpuid else cpuid
    return {"kind": pmu.kind, "CPUs": cpus, "alias": pmu.alias, "identifier": pmu.identifier, "cpuid": own_cpuid}


def _events(machine: Machine, pmu: Pmu | None) -> _Facts:
    return {one.name.lower(): _encoding(machine, pmu, one) for one in machine.index.definitions(pmu)} if pmu else {}


def _encoding(machine: Machine, pmu: Pmu, definition: Definition) -> str:
    """The bits, so that the order and spelling of terms do not count."""
    try:
        number, words, _ = machine.encoder.builder.selection(pmu, definition)
    except Refusal:
        return f"cannot be encoded ({definition.terms})"
    if number != pmu.type:
        return definition.terms
    parts = [f"{word}={bits:#x}" for word, bits in zip(WORDS, words, strict=True) if bits or word == "config"]
    scale, unit = definition.scale_and_unit
    scaled = [f"scale={scale:.6g}{unit}"] if (scale, unit) != (1, "") else []
    return ",".join([*parts, *(f"{name}=?" for name in sorted(parameters(definition.terms))), *scaled])
