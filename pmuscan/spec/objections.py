"""Holds encoded events to the drivers' rules: repairs an attr where that keeps its meaning, and otherwise warns."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from pmuscan.resolve.support import UNSUPPORTED, Evidence, Support
from pmuscan.spec.cases import Case, forwarded_to_ibs
from pmuscan.spec.event import Event, warned
from pmuscan.spec.rules import RULES, Rule

_NEWEST = (1 << 16, 0)


def checked(events: Sequence[Event], evidence: Evidence, *, only_words: bool = False) -> list[Event]:
    """`only_words` promises that the attrs hold just a type and config words, which spares most rules."""
    done = []
    groups: dict[int, list[Event]] = {}
    for event in events:
        earlier = [] if event.group is None else groups.setdefault(event.group, [])
        done.append(_checked(event, earlier, evidence, only_words))
        earlier.append(event)
    return done


def _checked(event: Event, earlier: Sequence[Event], evidence: Evidence, only_words: bool) -> Event:
    if event.support.status == UNSUPPORTED:
        event = warned(event, event.support.reason)
    pmu, attr = forwarded_to_ibs(event, evidence)
    if pmu is None:
        return event
    case, release = Case(pmu, attr, earlier, evidence), evidence.hardware.kernel_version or _NEWEST
    for rule, fields in _rules_of(evidence.driver(pmu), pmu.kind, release, only_words, bool(earlier)):
        used = fields and [field for field in fields if getattr(case.attr, field)]
        if (fields and not used) or not (detail := rule.test(case)):
            continue
        if rule.repair and (repaired := rule.repair(case)):
            event, case = event._replace(attr=repaired), case._replace(attr=repaired)
            continue
        stem = case.pmu.stem.rstrip("_")
        problem, remedy = rule.problem.format(detail, pmu=stem), rule.remedy.format(detail, pmu=stem)
        if rule.needs_period:
            event = warned(event._replace(needs_period=True), f"{problem}; {remedy}")
            continue
        reason = f"the kernel will refuse {', '.join(used) or 'it'}: {problem}; {remedy}"
        event = warned(event, reason)
        if event.support.status != UNSUPPORTED:
            event = event._replace(support=Support(UNSUPPORTED, reason))
    return event


@functools.lru_cache(maxsize=256)
def _rules_of(
    driver: str, kind: str, release: tuple[int, int], only_words: bool, is_member: bool
) -> list[tuple[Rule, list[str]]]:
    return [
        (rule, rule.fields.split())
        for rule in RULES
        if {"all", driver, kind} & set(rule.drivers.split())
        and (rule.since or release) <= release
        and not (rule.until and rule.until <= release)
        and not (only_words and rule.fields)
        and (is_member or not rule.for_members)
    ]
