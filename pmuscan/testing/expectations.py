"""The `checks` of a check file: what each asks, and whether a machine meets it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from pmuscan.abi.pmunames import folded
from pmuscan.abi.terms import WORDS, parse_number
from pmuscan.errors import SpecError
from pmuscan.fileio.schema import Value
from pmuscan.machine import Machine
from pmuscan.spec.event import Event
from pmuscan.spec.syntax import parse_spec

KINDS = ("events", "absent", "encodings", "caps", "metrics")
_NUMBERS = ("type", *WORDS, "precise_ip", "sample_period")
_FLAGS = ("exclude_user", "exclude_kernel", "exclude_hv", "exclude_idle", "exclude_host", "exclude_guest")


class Expectation(NamedTuple):
    kind: str
    subject: str
    line: int | None
    failure: Callable[[Machine], str | None]  # why a machine does not meet it


def read_expectations(check: Value, fields: dict[str, Value]) -> list[Expectation]:
    every_core = "every_core" in fields and fields["every_core"].flag()
    if every_core and not fields.keys() & {"events", "metrics"}:
        fields["every_core"].refuse("tests nothing without `events` or `metrics`")
    found: list[Expectation] = []
    for kind in KINDS:
        if kind in fields:
            found += list(_read(kind, fields[kind], every_core)) or fields[kind].refuse("is empty, so it tests nothing")
    return found or check.refuse(f"tests nothing; give one of {', '.join(KINDS)}")


def _read(kind: str, section: Value, every_core: bool) -> Iterator[Expectation]:
    if kind == "encodings":
        for spec, value in section.entries():
            for item in value.items() or value.refuse("is empty, so it tests nothing"):
                yield _read_encoding(_spec(spec, value), item)
    elif kind == "caps":
        for pmu, caps in section.entries():
            for cap, value in list(caps.entries()) or caps.refuse("is empty, so it tests nothing"):
                wanted = None if value.raw is None else value.text()
                subject = f"{pmu} has no {cap}" if wanted is None else f"{pmu} {cap}={wanted}"
                yield Expectation("cap", subject, value.line, partial(_cap, pmu, cap, wanted))
    else:
        for item in section.items():
            if kind == "metrics":
                yield Expectation("metric", item.text(), item.line, partial(_metric, item.text(), every_core))
            elif kind == "absent":
                yield Expectation("absent", item.text(), item.line, partial(_absent, _spec(item.text(), item)))
            else:
                yield Expectation(
                    "event", item.text(), item.line, partial(_event, _spec(item.text(), item), every_core)
                )


def _spec(spec: str, value: Value) -> str:
    """A spec that no machine could take would always pass as absent."""
    try:
        parse_spec(spec)
    except SpecError as error:
        hint = "; inside [ ], quote a spec that has a comma" if "/" in spec or "=" in spec else ""
        value.refuse(f"{error}{hint}")
    return spec


def _read_encoding(spec: str, value: Value) -> Expectation:
    fields = value.fields(("pmu", *_NUMBERS, *_FLAGS))
    pmu = fields.pop("pmu").text() if "pmu" in fields else None
    if not fields:
        value.refuse("tests nothing; give config, or another field of the attr")
    wanted = {key: item.flag() if key in _FLAGS else item.parsed(parse_number) for key, item in fields.items()}
    subject = " ".join(
        [spec, *([f"on {pmu}"] if pmu else []), *(f"{key}={item.text()}" for key, item in fields.items())]
    )
    return Expectation("encoding", subject, value.line, partial(_encoding, spec, pmu, wanted))


def _encode(machine: Machine, spec: str) -> list[Event] | str:
    """The events, or `explain`'s reason for their absence."""
    try:
        return [event for event in machine.encode(spec) if not event.implied]
    except SpecError as error:
        explanation = machine.explain(spec)
        near = f"; near names: {', '.join(explanation.near)}" if explanation.near else ""
        return error.cause if explanation.found else explanation.reason + near


def _cores_without(machine: Machine, having: set[str]) -> list[str]:
    return [pmu.name for pmu in machine.core_pmus if pmu.name not in having]


def _event(spec: str, every_core: bool, machine: Machine) -> str | None:
    events = _encode(machine, spec)
    if isinstance(events, str):
        return events
    if not every_core:
        return None
    if not machine.core_pmus:
        return "the machine has no core PMU"
    for name in dict.fromkeys(event.name for event in events):
        having = {event.pmu.name for event in events if event.pmu and event.name == name}
        if lacking := _cores_without(machine, having):
            why = _encode(machine, f"{lacking[0]}/{name.partition(':')[0]}/") if "/" not in name else []
            reason = f": {why}" if isinstance(why, str) else ""
            return f"{name} resolves on {folded(sorted(having))}, but not on {', '.join(lacking)}{reason}"
    return None


def _absent(spec: str, machine: Machine) -> str | None:
    try:
        machine.encode(spec)
    except SpecError:
        # An event that only lacks its parameters is there all the same, and so is a metric.
        if not machine.index.find(spec.lower()) and not any(m.available for m in machine.metric_index.named(spec)):
            return None
    explanation = machine.explain(spec)
    return f"it must not resolve, but {explanation.reason}" if explanation.found else None


def _encoding(spec: str, pmu: str | None, wanted: dict[str, int], machine: Machine) -> str | None:
    events = _encode(machine, spec)
    if isinstance(events, str):
        return events
    if pmu is not None:
        chosen = set(machine.find_pmus(pmu))
        if not (events := [event for event in events if event.pmu in chosen]):
            return f"it does not resolve on {pmu}"
    wrong: dict[str, list[str]] = {}
    for event in events:
        for key, value in wanted.items():
            if (found := getattr(event.attr, key)) != value:
                show = hex if key in WORDS else str
                wrong.setdefault(f"{key} is {show(found)}, not {show(value)}", []).append(
                    event.pmu.name if event.pmu else "-"
                )
    if not wrong:
        return None
    winners = [c for c in machine.explain(spec).candidates if c.matched and not c.overridden_by]
    sources = "".join(f"; {candidate.source} gives {candidate.definition}" for candidate in winners)
    return "; ".join(f"on {folded(pmus)} {what}" for what, pmus in wrong.items()) + sources


def _cap(pattern: str, cap: str, wanted: str | None, machine: Machine) -> str | None:
    pmus = machine.find_pmus(pattern)
    if not pmus:
        return f"no PMU matches {pattern}"
    wrong: dict[str | None, list[str]] = {}
    for pmu in pmus:
        if not _is_same(pmu.caps.get(cap), wanted):
            wrong.setdefault(pmu.caps.get(cap), []).append(pmu.name)
    told = (
        f"{folded(names)} has {f'no {cap}' if found is None else f'{cap}={found}'}" for found, names in wrong.items()
    )
    return "; ".join(told) or None


def _is_same(found: str | None, wanted: str | None) -> bool:
    try:
        return found == wanted or parse_number(found or "") == parse_number(wanted or "")
    except ValueError:
        return False


def _metric(name: str, every_core: bool, machine: Machine) -> str | None:
    metrics = machine.metric_index.named(name)
    having = {metric.pmu for metric in metrics if metric.available}
    lacking = _cores_without(machine, having) if every_core else []
    if having and not lacking:
        return None
    if not machine.metric_index.names():
        return "no metrics are loaded for this machine; the built-in tables have none, so name a catalog in `catalogs`"
    explanation = machine.explain(name)
    if having:
        return f"it is not available on {', '.join(lacking)}; {explanation.reason}"
    return "it is an event here, not a metric" if explanation.outcomes and not metrics else explanation.reason
