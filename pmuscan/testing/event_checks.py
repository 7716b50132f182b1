"""Why a machine's events and metrics are not as a check file expects. Each function gives None where they are.

A misspelt name is always absent, so the check for `absent` looks for typos too.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from pmuscan.abi.cpulist import format_cpus
from pmuscan.abi.pmunames import folded, folded_in_full, is_glob
from pmuscan.abi.terms import WORDS
from pmuscan.catalog.builtin import builtin_encodings
from pmuscan.errors import SpecError
from pmuscan.explain import SYSFS
from pmuscan.machine import Machine
from pmuscan.plan.models import MachineCounters
from pmuscan.resolve.support import UNSUPPORTED
from pmuscan.spec.encoder import Encoder
from pmuscan.spec.event import Event, support_of
from pmuscan.spec.groups import groups_of
from pmuscan.spec.spellings import without_foreign_syntax
from pmuscan.spec.syntax import members_of, parse_spec
from pmuscan.sysfs.pmu import Pmu
from pmuscan.wording import one_typo_away, some_of

_SCALE_TOLERANCE = 1e-5  # six digits are enough to type
NAMES_SHOWN = 5


class Reach(NamedTuple):
    """Where an event must be. By default one PMU is enough."""

    every_core: bool = False
    every_instance: bool = False


def member_texts(spec: str) -> list[str]:
    """The events of a list or group. Raises SpecError for a spec that no machine could take."""
    nodes = [node for item in parse_spec(without_foreign_syntax(spec)) for node in members_of(item)]
    return [spec[node.column - 1 :][: len(node.text)] for node in nodes]


def _encode(machine: Machine, spec: str, *, briefly: bool = False) -> list[Event] | str:
    """The events, or why the machine lacks them or its kernel will refuse them."""
    try:
        events = machine.encode(spec)
    except SpecError as error:
        return error.cause if briefly else _explained(machine, error)
    support = support_of(events)
    return support.reason if support.status == UNSUPPORTED else _refused_group(machine, spec, events) or events


def _refused_group(machine: Machine, spec: str, events: list[Event]) -> str | None:
    """The kernel refuses a group that would not fit even an idle PMU. perf then takes a weak one (:W) apart."""
    if all(event.group is None for event in events):
        return None
    if any("W" in item.modifiers for item in parse_spec(without_foreign_syntax(spec))):
        return None
    counters = MachineCounters(machine.index, watchdog=False)
    misfits = (counters.misfit(group.events) for group in groups_of(events) if len(group.events) > 1)
    return next((f"the kernel will refuse the group: {why}" for why, assumed in misfits if why and not assumed), None)


def _explained(machine: Machine, refusal: SpecError) -> str:
    explanation = machine.explain(refusal.spec)
    if explanation.found:
        return refusal.cause
    reason = explanation.reason
    if explanation.elsewhere and not explanation.candidates:  # without the CPU's id, so that machines fold
        tables = some_of([table for table, _ in explanation.elsewhere], NAMES_SHOWN)
        reason = f"no table for this machine's CPU has it; these do: {tables}"
    return f"{reason}; near names: {', '.join(explanation.near)}" if explanation.near else reason


def usable(events: Iterable[Event]) -> list[Event]:
    return [event for event in events if event.support.status != UNSUPPORTED and not event.implied]


def _pass_on_warnings(machine: Machine, spec: str, events: list[Event]) -> None:
    for event in events:
        for warning in event.warnings:
            machine.hardware.warn(f"{spec}: {warning}")


def event_failure(spec: str, reach: Reach, machine: Machine, *, briefly: bool = False) -> str | None:
    events = _encode(machine, spec, briefly=briefly)
    if isinstance(events, str):
        return events
    for member in member_texts(spec) if reach.every_core or reach.every_instance else ():
        if reason := _reach_failure(machine, member, reach):
            return reason
    _pass_on_warnings(machine, spec, events)
    return None


def _reach_failure(machine: Machine, member: str, reach: Reach) -> str | None:
    if reach.every_core and not machine.core_pmus:
        return "the machine has no core PMU"
    events = _encode(machine, member)
    if isinstance(events, str):
        return events
    wanted = dict.fromkeys(machine.core_pmus if reach.every_core else (), "")
    if reach.every_instance:
        wanted |= _instances(machine, member, usable(events))
    lacking: dict[str, list[str]] = {}
    for pmu, obstacle in wanted.items():
        own = [event for event in events if event.pmu is pmu and not event.implied]
        types, covered = machine.hardware.core_types(pmu), {cpu for event in usable(own) for cpu in event.cpus or ()}
        if not usable(own):
            why = own[0].support.reason if own else obstacle or _why_not_on(machine, pmu, events[-1].name)
            lacking.setdefault(why, []).append(pmu.name)
        elif len(types) > 1 and (left := format_cpus(set().union(*types.values()) - covered)):
            lacking.setdefault("the core type there has no such event", []).append(f"CPUs {left} of {pmu.name}")
    if not lacking:
        return None
    having = folded(dict.fromkeys(event.pmu.name for event in usable(events) if event.pmu))
    told = (f"not on {folded_in_full(names)}{f': {why}' if why else ''}" for why, names in lacking.items())
    return f"{member} resolves on {having or 'no PMU of its own'}, but {'; '.join(told)}"


def _instances(machine: Machine, member: str, events: list[Event]) -> dict[Pmu, str]:
    """The PMUs that should have an event, each with what keeps a table's entry from it."""
    wanted: dict[Pmu, str] = {}
    for candidate in machine.explain(events[0].name).candidates:
        if candidate.kind == "event" and candidate.unit_matched and candidate.source != SYSFS:
            is_compat = not candidate.matched and candidate.tokens
            obstacle = f"its identifier {candidate.identifier} fails the Compat {candidate.compat}" if is_compat else ""
            for name in candidate.pmus:
                why = "" if candidate.matched else obstacle or candidate.reason
                wanted[machine.pmus[name]] = wanted.get(machine.pmus[name]) or why
    # An event that the driver names has no Unit, so it is due on that PMU's siblings.
    stems = {event.pmu.stem for event in events if event.pmu and not event.entry}
    wanted |= {pmu: "" for pmu in machine.pmus.values() if pmu.stem in stems and pmu not in wanted}
    named = machine.find_pmus(member.partition("/")[0]) if "/" in member else []
    return {pmu: wanted.get(pmu, "") for pmu in named} or wanted


def _why_not_on(machine: Machine, pmu: Pmu, name: str) -> str:
    if pmu.kind != "core" or "/" in name:
        return ""
    why = _encode(machine, f"{pmu.name}/{name.partition(':')[0]}/")
    return why if isinstance(why, str) else ""


def encoding_failure(
    spec: str, pmu: str | None, wanted: Mapping[str, float | str], reach: Reach, machine: Machine
) -> str | None:
    encoded = _encode(machine, spec)
    if isinstance(encoded, str):
        return encoded
    events = [event for event in encoded if not event.implied]
    if pmu is not None:
        chosen = set(machine.find_pmus(pmu))
        if not (events := [event for event in events if event.pmu in chosen]):
            return f"it does not resolve on {pmu}"
        if not usable(events):
            return events[0].support.reason
    wrong: dict[str, list[str]] = {}
    for event in events:
        for difference in _differences(event, wanted):
            wrong.setdefault(difference, []).append(event.pmu.name if event.pmu else "-")
    if not wrong:
        return event_failure(spec, Reach(every_instance=reach.every_instance), machine)
    winners = [c for c in machine.explain(spec).candidates if c.matched and not c.overridden_by]
    sources = "".join(f"; {candidate.source} gives {candidate.definition}" for candidate in winners)
    return "; ".join(f"on {folded_in_full(pmus)} {what}" for what, pmus in wrong.items()) + sources


def _differences(event: Event, wanted: Mapping[str, float | str]) -> Iterator[str]:
    for key, value in wanted.items():
        if key == "scale":
            if not math.isclose(event.scale, float(value), rel_tol=_SCALE_TOLERANCE):
                yield f"scale is {event.scale:g}, not {value:g}"
        elif key == "unit":
            if event.unit != value:
                yield f"unit is '{event.unit}', not '{value}'"
        elif (found := getattr(event.attr, key)) != value:
            yield f"{key} is {found:#x}, not {value:#x}" if key in WORDS else f"{key} is {found}, not {value}"


def fit_failure(specs: list[str], machine: Machine) -> str | None:
    events: list[Event] = []
    for spec in specs:
        encoded = _encode(machine, spec)
        if isinstance(encoded, str):
            return f"{spec}: {encoded}"
        events += [event for event in encoded if event.support.status != UNSUPPORTED]
        _pass_on_warnings(machine, spec, encoded)
    reason, is_assumed = MachineCounters(machine.index).misfit(events)
    if is_assumed and not reason:
        machine.hardware.warn(f"{', '.join(specs)}: they fit, but the number of counters is assumed, not known")
    return reason or None


def metric_failure(name: str, reach: Reach, machine: Machine) -> str | None:
    metrics = machine.metric_index.named(name)
    available = [metric for metric in metrics if metric.available]
    having = {metric.pmu for metric in available if metric.support.status != UNSUPPORTED}
    lacking = [pmu.name for pmu in machine.core_pmus if pmu.name not in having] if reach.every_core else []
    if having and not lacking:
        return None
    if refused := [metric for metric in available if metric.pmu not in having]:
        cause = "it cannot be computed" if refused[0].reason else "one of its events is unsupported"
        return f"on {refused[0].pmu}, {cause}: {refused[0].support.reason}"
    explanation = machine.explain(name)
    if having:
        return f"it is not available on {', '.join(lacking)}; {explanation.reason}"
    if metrics:
        return explanation.reason
    if explanation.outcomes:
        return "it is an event here, not a metric"
    near = f"; near names: {', '.join(explanation.near)}" if explanation.near else ""
    return f"no table for this machine has the metric{near}; only std.* are built in, and `catalogs` names others"


def absence_failure(spec: str, machine: Machine) -> str | None:
    """Every member of a list or group must be absent, or one misspelt name would vouch for the rest."""
    members = member_texts(spec)
    found = ((member if len(members) > 1 else "it", _presence(machine, member)) for member in members)
    return "; ".join(f"{what} must not resolve, but {why}" for what, why in found if why) or None


def _presence(machine: Machine, member: str) -> str | None:
    # A search among all names for near ones would take most of the time.
    encoder = machine.encoder if "/" in member else Encoder(machine.encoder.builder, suggest=False)
    try:
        return machine.explain(member).reason if usable(encoder.encode(member)) else None
    except SpecError as error:
        refusal = error
    if refusal.kind == "missing-parameters":
        return f"it is there: {refusal.cause}"
    if other := _other_meaning(machine, member):
        return other
    name, colon, _ = member.partition(":")
    if colon and "/" not in name and not is_glob(name) and usable(machine.metric_index.formulas.events_of(name)):
        return f"{name} does, and only what follows it is refused: {refusal.cause}"
    if refusal.kind == "no-tracefs":
        machine.hardware.warn(f"{member} is absent only because the machine shows no tracepoints at all")
    for near in _meant_names(machine, member, refusal):
        machine.hardware.warn(f"{member} is absent, as expected, but {near} is there; is that one meant?")
    return None


def _other_meaning(machine: Machine, member: str) -> str | None:
    """What the machine has by this name, though it is no event."""
    index = machine.metric_index
    if any(metric.available for metric in index.named(member)):
        return machine.explain(member).reason
    if matches := list(_glob_matches(machine, member)):
        return f"it matches {some_of(matches, NAMES_SHOWN)}"
    grouped = (key for key, groups in index.groups.items() if member.lower() in groups)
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


def _meant_names(machine: Machine, member: str, refusal: SpecError) -> Iterator[str]:
    """What is there, for each word of the spec that looks like a typo and that no table has."""
    if machine.hardware.arch_family and builtin_encodings(machine.hardware.arch_family, member.lower()):
        return  # most absent names are another CPU's
    known = refusal.suggestions if "/" in member else machine.index.names()
    for word in member.lower().replace(",", "/").split("/"):
        name = word.partition("=")[0]
        family = (f"{name}.*" for other in known if other.startswith(f"{name}."))
        if (near := one_typo_away(name, known) or list(family)) and not _is_in_a_table(machine, name):
            yield near[0]


def _is_in_a_table(machine: Machine, name: str) -> bool:
    explanation = machine.explain(name)
    return bool(explanation.elsewhere or explanation.candidates)
