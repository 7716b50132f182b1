"""Why a machine has or lacks an event or metric. The verdicts are the index's own, so they cannot disagree with it."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from pmuscan.abi.formats import covering_fields
from pmuscan.abi.pmunames import folded
from pmuscan.abi.terms import term_names
from pmuscan.catalog.compat import TokenVerdict
from pmuscan.errors import CatalogError, SpecError, near_names
from pmuscan.metrics.bindings import Metric, Metrics
from pmuscan.resolve import generic
from pmuscan.resolve.index import EventIndex, generic_entry
from pmuscan.resolve.verdicts import Origin, Verdict
from pmuscan.spec.encoder import Encoder
from pmuscan.spec.event import Event
from pmuscan.spec.syntax import EventNode, parse_spec
from pmuscan.sysfs.pmu import Pmu

SYSFS = "sysfs"


class CpuTables(NamedTuple):
    cpuid: str | None
    pmus: tuple[str, ...]
    tables: tuple[str, ...]  # each catalog's mapfile row, or why it has none


class Candidate(NamedTuple):
    """One definition of the name, and the PMUs that give it the same verdict."""

    kind: str  # "event" or "metric"
    source: str
    definition: str  # terms, or an expression
    pmus: tuple[str, ...]
    matched: bool
    reason: str
    unit: str = ""
    unit_matched: bool = True
    compat: str = ""
    identifier: str | None = None
    tokens: tuple[TokenVerdict, ...] = ()
    overridden_by: str | None = None


class Field(NamedTuple):
    term: str
    value: int
    format: str


class Outcome(NamedTuple):
    """The final encoding on some sibling PMUs."""

    pmus: tuple[str, ...]
    event: Event  # on the first of them
    terms: str
    fields: tuple[Field, ...]


class Explanation(NamedTuple):
    name: str
    found: bool
    reason: str  # the answer in one line
    cpus: list[CpuTables]
    candidates: list[Candidate]
    outcomes: list[Outcome]
    metrics: list[Metric]
    elsewhere: list[tuple[str, str]]  # for an absent name: the tables that have it, with their CPU ids
    near: list[str]


def explain(encoder: Encoder, metrics: Metrics, asked: str) -> Explanation:
    index = encoder.index
    name = _event_name(index, asked)
    candidates = _candidates(index, metrics, name)
    found_metrics = metrics.named(asked)
    try:
        outcomes, refusal = _outcomes(encoder, encoder.encode(asked), name), None
    except SpecError as error:
        outcomes, refusal = [], error
    # An event that only waits for its parameters is there.
    lacks_values = refusal is not None and refusal.kind == "missing-parameters"
    found = bool(outcomes) or lacks_values or any(metric.available for metric in found_metrics)
    absent = not found and not found_metrics and not any(candidate.matched for candidate in candidates)
    elsewhere = list(_elsewhere(index, name)) if absent else []
    near = near_names(name, [*index.names(), *metrics.names()]) if absent else []
    if outcomes:
        pmus = folded(pmu for outcome in outcomes for pmu in outcome.pmus)
        reason = f"it resolves on {pmus}" if pmus else "it resolves"
    elif found_metrics:
        reason = "; ".join(_metric_reason(metrics, metric) for metric in found_metrics)
    else:
        reason = _absence_reason(index, refusal, candidates, elsewhere)
    return Explanation(asked, found, reason, _cpus(index), candidates, outcomes, found_metrics, elsewhere, near)


def _event_name(index: EventIndex, asked: str) -> str:
    """The name inside a spec such as cpu/name,cmask=1/u."""
    try:
        node = parse_spec(asked)[0]
    except SpecError:
        return asked.lower()
    if not isinstance(node, EventNode) or node.kind != "name":
        return asked.lower()
    flags = [term.name.lower() for term in node.terms or () if term.value is None]
    is_event = node.terms is None or index.find(node.head.lower())
    names = [flag for flag in flags if not any(flag in pmu.format_names for pmu in index.hardware.pmus.values())]
    return node.head.lower() if is_event or not names else names[0]


def _by_cpuid(index: EventIndex) -> dict[str | None, list[Pmu]]:
    groups: dict[str | None, list[Pmu]] = {}
    for pmu in index.hardware.pmus.values():
        groups.setdefault(index.hardware.cpuid_of(pmu), []).append(pmu)
    return groups or {index.hardware.cpuid: []}


def _cpus(index: EventIndex) -> list[CpuTables]:
    rows = []
    for cpuid, pmus in _by_cpuid(index).items():
        tables: list[str] = []
        for catalog in index.judge.catalogs:
            reasons = [choice.reason for owner, choice in index.judge.choices(cpuid) if owner is catalog]
            tables += [f"{catalog.label}: {reason}" for reason in reasons or ["no table for this CPU id"]]
        rows.append(CpuTables(cpuid, tuple(pmu.name for pmu in pmus if pmu.kind == "core"), tuple(tables)))
    return rows


def _candidates(index: EventIndex, metrics: Metrics, name: str) -> list[Candidate]:
    """Lowest precedence first."""
    rows: dict[tuple[Candidate, object], list[str]] = {}
    for cpuid, pmus in _by_cpuid(index).items():
        tabled = list(_table_entries(index, metrics, cpuid, name))
        for pmu in pmus:
            own: list[tuple[Candidate, object]] = [(found, None) for found in _kernel_candidates(pmu, name)]
            own += [(_judged(base, index.judge.verdict(origin, pmu), pmu), origin) for base, origin in tabled]
            winners = {candidate.kind: (candidate, origin) for candidate, origin in own if candidate.matched}
            for candidate, origin in own:
                if candidate.matched and winners[candidate.kind] != (candidate, origin):
                    candidate = candidate._replace(overridden_by=winners[candidate.kind][0].source)
                rows.setdefault((candidate, origin), []).append(pmu.name)
    candidates = [candidate._replace(pmus=tuple(pmus)) for (candidate, _), pmus in rows.items()]
    return sorted(candidates, key=lambda candidate: (not candidate.unit_matched, not candidate.matched))


def _kernel_candidates(pmu: Pmu, name: str) -> Iterator[Candidate]:
    if entry := generic_entry(pmu, name):
        yield Candidate("event", generic.SOURCE, entry.terms, (), True, "the kernel's ABI defines it")
    if event := pmu.event(name):
        is_generic_name = name in generic.CORE_EVENTS and pmu.kind != "core"
        hint = f"; write PMU/{name}/, as the bare name is for core PMUs" if is_generic_name else ""
        yield Candidate("event", SYSFS, event.terms, (), True, "the driver names it" + hint)


def _table_entries(
    index: EventIndex, metrics: Metrics, cpuid: str | None, name: str
) -> Iterator[tuple[Candidate, Origin]]:
    for layer in dict.fromkeys([*metrics.common_layers, *index.judge.layers(cpuid, True)]):
        contents, where = layer.table.contents, layer.table.files.where
        found = [("event", scope, n[name].file, n[name].terms) for scope, n in contents.events.items() if name in n]
        found += [("metric", scope, n[name].file, n[name].expr) for scope, n in contents.metrics.items() if name in n]
        for kind, scope, file, definition in found:
            candidate = Candidate(kind, where(file), definition, (), False, "", scope.unit, compat=scope.compat)
            yield candidate, Origin(layer, scope)


def _judged(candidate: Candidate, verdict: Verdict, pmu: Pmu) -> Candidate:
    if not verdict.unit.matched:
        return candidate._replace(reason=verdict.unit.reason, unit_matched=False)
    reason = "; ".join(filter(None, (verdict.unit.reason, verdict.obstacle)))
    return candidate._replace(matched=verdict.matched, reason=reason, identifier=pmu.identifier, tokens=verdict.tokens)


def _outcomes(encoder: Encoder, events: Sequence[Event], name: str) -> list[Outcome]:
    outcomes: dict[object, Outcome] = {}
    for event in events:
        if event.implied:
            continue
        pmu, words = event.pmu, event.attr.words
        definition = encoder.index.lookup(pmu, name) if pmu else None
        terms = definition.terms if definition else ""
        own = term_names(terms)
        fields = []
        if pmu and event.attr.type == pmu.type:
            shown = {term: field for term, field in pmu.formats.items() if term in own}
            shown |= covering_fields(pmu.formats, words, own)
            fields = [Field(term, field.unpack(words[field.word]), field.text) for term, field in shown.items()]
        key = terms, words, tuple(fields), pmu and pmu.stem
        earlier = outcomes.get(key, Outcome((), event, terms, tuple(fields)))
        outcomes[key] = earlier._replace(pmus=earlier.pmus + ((pmu.name,) if pmu else ()))
    return list(outcomes.values())


def _elsewhere(index: EventIndex, name: str) -> Iterator[tuple[str, str]]:
    own = {
        layer.table for cpuid in _by_cpuid(index) for layer in index.judge.layers(cpuid, True) if not layer.compat_only
    }
    seen = set()
    for catalog in index.judge.catalogs:
        for table, _, cpus in catalog.every_table():
            label = table.name.removesuffix(".json").rpartition("/")[2] or catalog.label
            try:
                if not cpus or table in own or label in seen or not table.may_define(name):
                    continue
                scopes: list[Container[str]] = [*table.contents.events.values(), *table.contents.metrics.values()]
            except CatalogError:  # another CPU's broken table is not this question's business
                continue
            if any(name in named for named in scopes):
                seen.add(label)
                yield label, cpus


def _metric_reason(metrics: Metrics, metric: Metric) -> str:
    if metric.available:
        return f"the metric has all its events on {metric.pmu}"
    if metric.error:
        return f"the metric's expression cannot be used: {metric.error}"
    return f"the metric for {metric.pmu} lacks {', '.join(metric.missing)}: {metrics.why_missing(metric.missing[0])}"


def _absence_reason(
    index: EventIndex, refusal: SpecError | None, candidates: Sequence[Candidate], elsewhere: Sequence[tuple[str, str]]
) -> str:
    if refusal and (refusal.kind == "no-core-pmu" or any(candidate.matched for candidate in candidates)):
        return refusal.cause
    if candidates and candidates[0].unit_matched:
        first = candidates[0]
        tokens = "; ".join(f"the {token.dialect} '{token.token}' {token.reason}" for token in first.tokens)
        if not tokens:
            return f"on {folded(first.pmus)}: {first.reason}"
        return f"the identifier {first.identifier} of {folded(first.pmus)} fails the Compat: {tokens}"
    if candidates:
        units = ", ".join(dict.fromkeys(candidate.unit or "(a core PMU)" for candidate in candidates))
        return f"a table has it for the Unit {units}, and this machine has no such PMU"
    if elsewhere:
        tables = ", ".join(label for label, _ in elsewhere[:6]) + (", ..." if len(elsewhere) > 6 else "")
        return f"no table for the CPU {index.hardware.cpuid or '(id unknown)'} has it; these do: {tables}"
    return refusal.cause if refusal else ""
