"""`doctor --all`: opens every listed event on the running kernel, and sums up the refusals by cause."""

from __future__ import annotations

import errno
from collections.abc import Iterable, Iterator

from pmuscan.abi.pmunames import folded
from pmuscan.errors import SpecError
from pmuscan.live.conditions import Conditions, read_conditions
from pmuscan.live.finding import Finding
from pmuscan.live.probe import errno_name, in_user_mode, is_per_cpu, meaning, try_group
from pmuscan.resolve.listing import EventInfo
from pmuscan.resolve.support import UNSUPPORTED
from pmuscan.spec.encoder import Encoder
from pmuscan.spec.event import Event
from pmuscan.spec.groups import groups_of

CHECK = "all-events"
_NAMES_SHOWN = 3
_REPORT = "if `pmuscan explain` calls one of these supported, please report it with this output and a snapshot"
_OPENED = Finding(CHECK, "ok", "opened")
_OPENED_IN_USER_MODE = Finding(CHECK, "ok", "in user mode alone, where no more is allowed")
_IDLE = Finding(
    CHECK,
    "note",
    "opened, but marked unsupported, so they should read 0",
    "`pmuscan explain` gives the reason for each",
)


def survey(encoder: Encoder, listed: Iterable[EventInfo]) -> list[Finding]:
    """One finding for each cause, the commonest first, and then the totals. Each PMU's copy of an event counts."""
    conditions = read_conditions(encoder.hardware)
    outcomes: dict[Finding, list[tuple[str, str]]] = {}
    for info in listed:
        for pmu in info.pmus:
            spec = f"{pmu}/{info.name}/"
            for outcome in _outcomes(encoder, info, spec, conditions):
                outcomes.setdefault(outcome, []).append((pmu, spec))
    opened = sum(len(found) for outcome, found in outcomes.items() if outcome.status == "ok" or outcome == _IDLE)
    total = sum(map(len, outcomes.values()))
    others = sorted((outcome for outcome in outcomes if outcome.status != "ok"), key=lambda key: -len(outcomes[key]))
    modes = f" ({_OPENED_IN_USER_MODE.cause})" if _OPENED_IN_USER_MODE in outcomes else ""
    totals = Finding(CHECK, "ok", f"{opened:,} of the {total:,} listed events opened{modes}")
    return [*(_summed(outcome, outcomes[outcome]) for outcome in others), totals]


def _outcomes(encoder: Encoder, info: EventInfo, spec: str, conditions: Conditions) -> Iterator[Finding]:
    if info.parameters:
        yield Finding(
            CHECK, "note", "not tried, for want of parameters", "give one with its values to `pmuscan doctor`"
        )
        return
    try:
        groups = groups_of(encoder.encode(spec))
    except SpecError:
        yield Finding(CHECK, "error", "listed, but refused by `pmuscan encode`", _REPORT)
        return
    for group in groups:
        number, event = try_group(group.events)
        narrowed = number == errno.EACCES and not is_per_cpu(event)
        if narrowed:
            number, narrow = try_group([in_user_mode(member) for member in group.events])
            # A PMU that can exclude no mode refuses the second try for that, which is not the cause.
            number, event = (errno.EACCES, event) if number == errno.EINVAL and _is_other(narrow) else (number, narrow)
        is_foretold = group.events[-1].support.status == UNSUPPORTED
        if not number and is_foretold:
            yield _IDLE
        elif not number:
            yield _OPENED_IN_USER_MODE if narrowed else _OPENED
        elif is_foretold:
            cause = "refused, as `pmuscan list` foretells by marking them unsupported"
            yield Finding(CHECK, "note", cause, "`pmuscan explain` gives the reason for each", errno=errno_name(number))
        else:
            cause, remedy = meaning(number, event, conditions, per_cpu=is_per_cpu(event))
            is_denial = number in (errno.EACCES, errno.EPERM)
            yield Finding(CHECK, "error", cause, remedy if is_denial else _REPORT, errno=errno_name(number))


def _is_other(event: Event) -> bool:
    return event.pmu is not None and event.pmu.kind == "other"


def _summed(outcome: Finding, found: list[tuple[str, str]]) -> Finding:
    specs = tuple(spec for _, spec in found)
    names = list(dict.fromkeys(spec.split("/")[1] or spec for spec in specs))
    shown = ", ".join(names[:_NAMES_SHOWN]) + (", ..." if len(names) > _NAMES_SHOWN else "")
    count = f"{len(specs):,} events" if len(specs) > 1 else "1 event"
    pmus = folded(dict.fromkeys(pmu for pmu, _ in found))
    return outcome._replace(cause=f"{count} of {pmus} ({shown}): {outcome.cause}", events=specs)
