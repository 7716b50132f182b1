"""Why a name that a check file lists as `absent` is not. A wrong name is always absent, so this looks for those too."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence

from pmuscan.abi.pmunames import folded, is_glob
from pmuscan.catalog.builtin import builtin_encodings
from pmuscan.errors import SpecError
from pmuscan.machine import Machine
from pmuscan.metrics.bindings import groups_of
from pmuscan.resolve.support import UNSUPPORTED
from pmuscan.spec.encoder import Encoder
from pmuscan.testing.event_checks import NAMES_SHOWN, member_texts, usable
from pmuscan.testing.pmu_checks import slip_of
from pmuscan.wording import some_of


def absence_failure(spec: str, machine: Machine) -> str | None:
    """Every member of a list or group must be absent, or one misspelt name would vouch for the rest."""
    members = member_texts(spec)
    found = ((member, reason) for member in members if (reason := _presence(machine, member)))
    return (
        "; ".join(f"{member if len(members) > 1 else 'it'} must not resolve, but {why}" for member, why in found)
        or None
    )


def _presence(machine: Machine, member: str) -> str | None:
    encoder = Encoder(machine.encoder.builder, suggest=False)  # a search for near names would take most of the time
    try:
        return machine.explain(member).reason if usable(encoder.encode(member)) else None
    except SpecError as error:
        refusal = error
    if refusal.kind == "missing-parameters":
        return f"it is there: {refusal.cause}"
    if other := _other_meaning(machine, member):
        return other
    name, colon, _ = member.partition(":")
    if colon and "/" not in name and not is_glob(name) and _resolves(encoder, name):
        return f"{name} does, and only what follows it is refused: {refusal.cause}"
    if refusal.kind == "no-tracefs":
        machine.hardware.warn(f"{member} is absent only because the machine shows no tracepoints at all")
    for near in _meant_names(machine, member):
        machine.hardware.warn(f"{member} is absent, as expected, but {near} is there; is that one meant?")
    return None


def _resolves(encoder: Encoder, name: str) -> bool:
    try:
        return bool(usable(encoder.encode(name)))
    except SpecError:
        return False


def _other_meaning(machine: Machine, member: str) -> str | None:
    """What the machine has by this name, though it is no event."""
    index = machine.metric_index
    if any(metric.available for metric in index.named(member)):
        return machine.explain(member).reason
    if matches := list(_glob_matches(machine, member)):
        return f"it matches {some_of(matches, NAMES_SHOWN)}"
    grouped = (key for key, entry in index.entries.items() if member.lower() in map(str.lower, groups_of(entry)))
    if metrics := [metric.name for metric in map(index.metric, grouped) if metric.available]:
        return f"it is a metric group, with {some_of(metrics, NAMES_SHOWN)}"
    # A name that a table has is that event's, even where a PMU is called the same.
    pmus = [] if is_glob(member) else machine.find_pmus(member)
    if pmus and not _is_in_a_table(machine, member):
        return f"it names the PMU {folded(pmu.name for pmu in pmus)}; `instances` tests PMUs"
    return None


def _glob_matches(machine: Machine, member: str) -> Iterator[str]:
    """No spec takes a glob for an event's name, but `absent` does: NAME or PMU/NAME/."""
    pmu, glob = member.split("/")[:2] if "/" in member else (None, member.partition(":")[0])
    if is_glob(glob):
        listed = machine.events(glob, pmu=pmu, deprecated=True)
        yield from (info.name for info in listed if info.support.status != UNSUPPORTED)
        yield from (metric.name for metric in (machine.metrics(glob) if pmu is None else ()))


def _meant_names(machine: Machine, member: str) -> Iterator[str]:
    """What is there, for each word of the spec that looks like a slip and that no table has."""
    if _is_built_in(machine.hardware.arch_family, member.lower()):
        return
    known = _suggestions(machine, member) if "/" in member else machine.index.names()
    for word in member.lower().replace(",", "/").split("/"):
        name = word.partition("=")[0]
        family = (f"{name}.*" for other in known if other.startswith(f"{name}."))
        if (near := slip_of(name, known) or next(family, None)) and not _is_in_a_table(machine, name):
            yield near


@functools.lru_cache(maxsize=1024)
def _is_built_in(family: str | None, name: str) -> bool:
    """Most absent names are another CPU's, which needs finding out only once for a fleet."""
    return bool(family and builtin_encodings(family, name))


def _suggestions(machine: Machine, member: str) -> Sequence[str]:
    try:
        machine.encode(member)
    except SpecError as refusal:
        return refusal.suggestions
    return ()


def _is_in_a_table(machine: Machine, name: str) -> bool:
    explanation = machine.explain(name)
    return bool(explanation.elsewhere or explanation.candidates)
