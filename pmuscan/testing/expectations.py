"""The `checks` of a check file, read into what each asks of a machine. docs/checks.md has the keys."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple, NoReturn

from pmuscan import limits
from pmuscan.abi.terms import WORDS, parse_number, parse_scale
from pmuscan.errors import SpecError
from pmuscan.fileio.schema import Value
from pmuscan.machine import Machine
from pmuscan.testing import absence_checks, event_checks, pmu_checks
from pmuscan.testing.event_checks import Reach

_NUMBERS = ("type", *WORDS, "precise_ip", "sample_period")
_FLAGS = ("exclude_user", "exclude_kernel", "exclude_hv", "exclude_idle", "exclude_host", "exclude_guest")
# The keys that each switch makes stricter.
_SWITCHES = {"every_core": ("events", "metrics", "any_of"), "every_instance": ("events", "encodings", "any_of")}


class Expectation(NamedTuple):
    kind: str
    subject: str
    line: int | None
    failure: Callable[[Machine], str | None]  # why a machine does not meet it


def read_expectations(check: Value, fields: dict[str, Value], inherited: Reach | None = None) -> list[Expectation]:
    switches = {key: fields[key].flag() for key in _SWITCHES if key in fields}
    for key, is_on in switches.items():
        if is_on and not fields.keys() & _SWITCHES[key]:
            fields[key].refuse(f"tests nothing without one of {', '.join(_SWITCHES[key])}")
    reach = (inherited or Reach())._replace(**switches)
    found: list[Expectation] = []
    for key, read in _READERS.items():
        if key in fields:
            found += list(read(fields[key], reach)) or _refuse_empty(fields[key])
    return found or check.refuse(f"tests nothing; give one of {', '.join(_READERS)}")


def _refuse_empty(value: Value) -> NoReturn:
    value.refuse("is empty, so it tests nothing")


def _spec(spec: str, value: Value) -> str:
    """A spec that no machine could take would always pass as absent."""
    try:
        event_checks.member_texts(spec)
    except SpecError as error:
        hint = "; inside [ ], quote a spec that has a comma" if "/" in spec or "=" in spec else ""
        value.refuse(f"{SpecError(spec, error.column, error.cause, error.suggestions)}{hint}")
    return spec


def _events(section: Value, reach: Reach, *, briefly: bool = False) -> Iterator[Expectation]:
    for item in section.items():
        spec = _spec(item.text(), item)
        yield Expectation("event", spec, item.line, partial(event_checks.event_failure, spec, reach, briefly=briefly))


def _absent(section: Value, reach: Reach) -> Iterator[Expectation]:
    for item in section.items():
        spec = _spec(item.text(), item)
        yield Expectation("absent", spec, item.line, partial(absence_checks.absence_failure, spec))


def _metrics(section: Value, reach: Reach) -> Iterator[Expectation]:
    for item in section.items():
        yield Expectation("metric", item.text(), item.line, partial(event_checks.metric_failure, item.text(), reach))


def _fits(section: Value, reach: Reach) -> Iterator[Expectation]:
    if specs := [_spec(item.text(), item) for item in section.items()]:
        yield Expectation("fits", ", ".join(specs), section.line, partial(event_checks.fit_failure, specs))


def _encodings(section: Value, reach: Reach) -> Iterator[Expectation]:
    for spec, value in section.entries():
        for item in value.items() or _refuse_empty(value):
            fields = item.fields(("pmu", *_NUMBERS, *_FLAGS, "scale", "unit"))
            pmu = fields.pop("pmu").text() if "pmu" in fields else None
            if not fields:
                item.refuse("tests nothing; give config, or another field of the attr")
            wanted = {key: _encoding_field(key, field) for key, field in fields.items()}
            words = [spec, *([f"on {pmu}"] if pmu else []), *(f"{key}={field.text()}" for key, field in fields.items())]
            failure = partial(event_checks.encoding_failure, _spec(spec, value), pmu, wanted, reach)
            yield Expectation("encoding", " ".join(words), item.line, failure)


def _encoding_field(key: str, value: Value) -> float | str:
    if key == "unit":
        return value.text()
    return value.flag() if key in _FLAGS else value.parsed(parse_scale if key == "scale" else parse_number)


def _caps(section: Value, reach: Reach) -> Iterator[Expectation]:
    for pmu, caps in section.entries():
        for cap, value in list(caps.entries()) or _refuse_empty(caps):
            wanted = None if _is_null(value) else value.text()
            subject = f"{pmu} has no {cap}" if wanted is None else f"{pmu} {cap}={wanted}"
            yield Expectation("cap", subject, value.line, partial(pmu_checks.cap_failure, pmu, cap, wanted))


def _identifiers(section: Value, reach: Reach) -> Iterator[Expectation]:
    for pmu, value in section.entries():
        items = [] if _is_null(value) else value.items() or _refuse_empty(value)
        wanted = [item.text(numbers=False) for item in items]
        subject = f"{pmu} is {' or '.join(wanted)}" if wanted else f"{pmu} has none"
        yield Expectation("identifier", subject, value.line, partial(pmu_checks.identifier_failure, pmu, wanted))


def _is_null(value: Value) -> bool:
    if value.is_blank:
        value.warn("is empty, which demands that the PMU has none; write null if that is meant")
    return value.raw is None


def _instances(section: Value, reach: Reach) -> Iterator[Expectation]:
    for pmu, value in section.entries():
        found = re.fullmatch(r"([0-9]{1,9})(?:\s*-\s*([0-9]{1,9}))?", value.text())
        wanted = range(int(found[1]), int(found[2] or found[1]) + 1) if found else None
        if not wanted:
            value.refuse(f"expected a number, or a rising range such as 2-8, not '{value.text()[:40]}'")
        if 0 in wanted and limits.PMUS in wanted:
            value.refuse("every machine has that many, so it tests nothing")
        if 0 in wanted and re.search(r"[\s/:;]", pmu):
            value.refuse("no PMU can have this name, so it tests nothing; give each PMU a key of its own")
        failure = partial(pmu_checks.instances_failure, pmu, wanted)
        yield Expectation("instances", f"{pmu}: {value.text()}", value.line, failure)


def _any_of(section: Value, reach: Reach) -> Iterator[Expectation]:
    """Each alternative is a spec, or a mapping of expectations that must all hold."""
    if not isinstance(section.raw, list):
        section.refuse("expected a list of alternatives, such as [l2_rqsts.miss, l2d_cache_refill]")
    choices = [
        read_expectations(item, item.fields(KEYS), reach)
        if isinstance(item.raw, Mapping)
        else [*_events(item, reach, briefly=True)]
        for item in section.items()
    ]
    if any(isinstance(item.raw, list) for item in section.items()):
        section.refuse("an alternative is one spec or a mapping; for several events, write {events: [a, b]}")
    if choices:
        subject = " | ".join(" and ".join(label(one.kind, one.subject) for one in choice) for choice in choices)
        yield Expectation("any_of", subject, section.line, partial(_every_choice_fails, choices))


def _every_choice_fails(choices: list[list[Expectation]], machine: Machine) -> str | None:
    reasons = []
    for choice in choices:
        failed = (f"{label(one.kind, one.subject)}: {reason}" for one in choice if (reason := one.failure(machine)))
        if (first := next(failed, None)) is None:
            return None
        reasons.append(first)
    return " | ".join(reasons)


def label(kind: str, subject: str) -> str:
    """An expectation in a few words."""
    return {"event": "", "absent": "no ", "any_of": "any of "}.get(kind, kind + " ") + subject


_READERS = {
    "events": _events,
    "absent": _absent,
    "encodings": _encodings,
    "caps": _caps,
    "metrics": _metrics,
    "identifiers": _identifiers,
    "instances": _instances,
    "any_of": _any_of,
    "fits": _fits,
}
KEYS = (*_SWITCHES, *_READERS)
