"""The `checks` of a check file, read into what each asks of a machine, and those that ask of its PMUs.

docs/checks.md has the keys. A function that gives a failure gives None where the machine is as expected.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from fnmatch import fnmatchcase
from functools import partial
from typing import NamedTuple, NoReturn

from pmuscan import limits
from pmuscan.abi.attr import FILTERS
from pmuscan.abi.pmunames import folded_in_full
from pmuscan.abi.terms import WORDS, parse_number, parse_scale
from pmuscan.errors import SpecError
from pmuscan.fileio.located import DocValue
from pmuscan.machine import Machine
from pmuscan.resolve.selectors import near_pmus
from pmuscan.sysfs.pmu import Pmu
from pmuscan.testing import event_checks
from pmuscan.testing.event_checks import Reach
from pmuscan.wording import did_you_mean, near_names, one_typo_away

_NUMBERS = ("type", *WORDS, "precise_ip", "sample_period")
# The keys that each switch makes stricter.
_SWITCHES = {"every_core": ("events", "metrics", "any_of"), "every_instance": ("events", "encodings", "any_of")}


class Expectation(NamedTuple):
    kind: str
    subject: str
    line: int | None
    failure: Callable[[Machine], str | None]  # why a machine does not meet it


def read_expectations(check: DocValue, fields: dict[str, DocValue], inherited: Reach) -> list[Expectation]:
    switches = {key: fields[key].flag() for key in _SWITCHES if key in fields}
    for key, is_on in switches.items():
        if is_on and not fields.keys() & _SWITCHES[key]:
            fields[key].refuse(f"tests nothing without one of {', '.join(_SWITCHES[key])}")
    reach = inherited._replace(**switches)
    found: list[Expectation] = []
    for key, read in _READERS.items():
        if key in fields:
            found += list(read(fields[key], reach)) or _refuse_empty(fields[key])
    return found or check.refuse(f"tests nothing; give one of {', '.join(_READERS)}")


def _refuse_empty(value: DocValue) -> NoReturn:
    value.refuse("is empty, so it tests nothing")


def _spec(spec: str, value: DocValue) -> str:
    """A spec that no machine could take would always pass as absent."""
    try:
        event_checks.member_texts(spec)
    except SpecError as error:
        hint = "; inside [ ], quote a spec that has a comma" if "/" in spec or "=" in spec else ""
        value.refuse(f"{SpecError(spec, error.column, error.cause, error.suggestions)}{hint}")
    return spec


def _events(section: DocValue, reach: Reach, *, briefly: bool = False) -> Iterator[Expectation]:
    for item in section.items():
        spec = _spec(item.text(), item)
        yield Expectation("event", spec, item.line, partial(event_checks.event_failure, spec, reach, briefly=briefly))


def _absent(section: DocValue, reach: Reach) -> Iterator[Expectation]:
    for item in section.items():
        spec = _spec(item.text(), item)
        yield Expectation("absent", spec, item.line, partial(event_checks.absence_failure, spec))


def _metrics(section: DocValue, reach: Reach) -> Iterator[Expectation]:
    for item in section.items():
        yield Expectation("metric", item.text(), item.line, partial(event_checks.metric_failure, item.text(), reach))


def _fits(section: DocValue, reach: Reach) -> Iterator[Expectation]:
    if specs := [_spec(item.text(), item) for item in section.items()]:
        yield Expectation("fits", ", ".join(specs), section.line, partial(event_checks.fit_failure, specs))


def _encodings(section: DocValue, reach: Reach) -> Iterator[Expectation]:
    for spec, value in section.entries():
        for item in value.items() or _refuse_empty(value):
            fields = item.fields(("pmu", *_NUMBERS, *FILTERS, "scale", "unit"))
            pmu = fields.pop("pmu").text() if "pmu" in fields else None
            if not fields:
                item.refuse("tests nothing; give config, or another field of the attr")
            wanted = {key: _encoding_field(key, field) for key, field in fields.items()}
            words = [spec, *([f"on {pmu}"] if pmu else []), *(f"{key}={field.text()}" for key, field in fields.items())]
            failure = partial(event_checks.encoding_failure, _spec(spec, value), pmu, wanted, reach)
            yield Expectation("encoding", " ".join(words), item.line, failure)


def _encoding_field(key: str, value: DocValue) -> float | str:
    if key == "unit":
        return value.text()
    return value.flag() if key in FILTERS else value.parsed(parse_scale if key == "scale" else parse_number)


def _caps(section: DocValue, reach: Reach) -> Iterator[Expectation]:
    for pmu, caps in section.entries():
        for cap, value in list(caps.entries()) or _refuse_empty(caps):
            wanted = None if _is_null(value) else value.text()
            subject = f"{pmu} has no {cap}" if wanted is None else f"{pmu} {cap}={wanted}"
            yield Expectation("cap", subject, value.line, partial(_faults, pmu, partial(_cap_fault, cap, wanted)))


def _identifiers(section: DocValue, reach: Reach) -> Iterator[Expectation]:
    for pmu, value in section.entries():
        items = [] if _is_null(value) else value.items() or _refuse_empty(value)
        wanted = [item.text(numbers=False) for item in items]
        subject = f"{pmu} is {' or '.join(wanted)}" if wanted else f"{pmu} has none"
        yield Expectation("identifier", subject, value.line, partial(_faults, pmu, partial(_identifier_fault, wanted)))


def _is_null(value: DocValue) -> bool:
    if value.is_blank:
        value.warn("is empty, which demands that the PMU has none; write null if that is meant")
    return value.raw is None


def _instances(section: DocValue, reach: Reach) -> Iterator[Expectation]:
    for pmu, value in section.entries():
        found = re.fullmatch(r"([0-9]{1,9})(?:\s*-\s*([0-9]{1,9}))?", value.text())
        wanted = range(int(found[1]), int(found[2] or found[1]) + 1) if found else None
        if not wanted:
            value.refuse(f"expected a number, or a rising range such as 2-8, not '{value.text()[:40]}'")
        if 0 in wanted and limits.PMUS in wanted:
            value.refuse("every machine has that many, so it tests nothing")
        if 0 in wanted and re.search(r"[\s/:;]", pmu):
            value.refuse("no PMU can have this name, so it tests nothing; give each PMU a key of its own")
        failure = partial(instances_failure, pmu, wanted)
        yield Expectation("instances", f"{pmu}: {value.text()}", value.line, failure)


def _any_of(section: DocValue, reach: Reach) -> Iterator[Expectation]:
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


def _cap_fault(cap: str, wanted: str | None, machine: Machine, pmu: Pmu) -> str | None:
    # With null, a list, a glob or a path that was taken for one name would always pass.
    globs = [name.removeprefix("caps/") for name in cap.lower().replace(",", " ").split()]
    if wanted is not None and len(globs) > 1:
        globs = []
    if found := {name: text for name, text in pmu.caps.items() if any(fnmatchcase(name.lower(), g) for g in globs)}:
        return ", ".join(f"{name}={text}" for name, text in found.items() if not _is_same(text, wanted)) or None
    if wanted is not None:
        return f"no {cap}{did_you_mean(near_names(cap, pmu.caps, 1))}"
    for near in one_typo_away(cap, pmu.caps):
        machine.hardware.warn(f"{pmu.name} has no {cap}, as expected, but it has {near}; is that one meant?")
    return None


def _is_same(found: str, wanted: str | None) -> bool:
    try:
        return found == wanted or parse_number(found) == parse_number(wanted or "")
    except ValueError:
        return False


def _identifier_fault(wanted: list[str], machine: Machine, pmu: Pmu) -> str | None:
    if pmu.identifier is None:
        return "no identifier" if wanted else None
    is_wanted = any(pmu.identifier == text or fnmatchcase(pmu.identifier, text) for text in wanted)
    return None if is_wanted else f"the identifier {pmu.identifier}"


def _faults(pattern: str, fault: Callable[[Machine, Pmu], str | None], machine: Machine) -> str | None:
    """What the matching PMUs have instead, with siblings folded."""
    pmus = machine.find_pmus(pattern)
    if not pmus:
        return _no_pmu(machine, pattern)
    wrong: dict[str, list[str]] = {}
    for pmu in pmus:
        if found := fault(machine, pmu):
            wrong.setdefault(found, []).append(pmu.name)
    return "; ".join(f"{folded_in_full(names)} has {found}" for found, names in wrong.items()) or None


def _no_pmu(machine: Machine, pattern: str) -> str:
    return f"no PMU matches {pattern}{did_you_mean(near_pmus(machine.hardware, pattern))}"


def instances_failure(pattern: str, wanted: range, machine: Machine) -> str | None:
    names = [pmu.name for pmu in machine.find_pmus(pattern)]
    if len(names) not in wanted:
        return f"the machine has {len(names)}: {folded_in_full(names)}" if names else _no_pmu(machine, pattern)
    for near in () if names else one_typo_away(pattern, (pmu.stem.rstrip("_") for pmu in machine.pmus.values())):
        machine.hardware.warn(f"no PMU matches {pattern}, as expected, but there is {near}; is that one meant?")
    return None
