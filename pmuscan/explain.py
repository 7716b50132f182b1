"""Why a machine has or lacks an event or metric. The verdicts are the index's own, so they cannot disagree with it."""

from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from pmuscan.abi.cpulist import format_cpus
from pmuscan.abi.formats import covering_fields
from pmuscan.abi.pmunames import folded
from pmuscan.abi.terms import term_names
from pmuscan.catalog.compat import TokenVerdict
from pmuscan.catalog.entry import CounterCount
from pmuscan.catalog.facts import Facts
from pmuscan.errors import CatalogError, SpecError
from pmuscan.metrics.bindings import Metric, Metrics
from pmuscan.resolve import generic
from pmuscan.resolve.index import EventIndex, generic_entry
from pmuscan.resolve.support import UNSUPPORTED, UNVERIFIED, Support, best
from pmuscan.resolve.tablefacts import counter_count, facts_of
from pmuscan.resolve.verdicts import Origin, Verdict
from pmuscan.spec.encoder import Encoder
from pmuscan.spec.event import Event, support_of
from pmuscan.spec.syntax import EventNode, parse_spec
from pmuscan.sysfs.pmu import Pmu
from pmuscan.wording import near_names, some_of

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


class FieldValue(NamedTuple):
    term: str
    value: int
    format: str


class Outcome(NamedTuple):
    """The final encoding on some sibling PMUs."""

    pmus: tuple[str, ...]
    event: Event  # on the first of them
    terms: str
    fields: tuple[FieldValue, ...]
    facts: Facts
    counters: CounterCount | None  # of the PMU, where a table tells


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
    support: Support = Support(UNVERIFIED, "")


def explain(encoder: Encoder, metrics: Metrics, asked: str) -> Explanation:
    index = encoder.index
    spelling, events, refusal = asked, [], None
    try:
        spelling = encoder.perf_spelling(asked)
        events = encoder.encode(asked)
    except SpecError as error:
        refusal = error
    name = _event_name(index, spelling)
    candidates = _candidates(index, metrics, name)
    found_metrics = metrics.named(asked)
    absent = not events and not found_metrics and not any(candidate.matched for candidate in candidates)
    elsewhere = list(_elsewhere(index, name)) if absent else []
    near = near_names(name, [*index.names(), *metrics.names()]) if absent else []
    if events:
        support = support_of(events)
        found = support.status != UNSUPPORTED
        reason = _presence_reason(events) if found else support.reason
    elif found_metrics:
        usable = [metric for metric in found_metrics if metric.available]
        found, reason = bool(usable), "; ".join(_metric_reason(metric) for metric in found_metrics)
        support = best(metric.support for metric in usable or found_metrics)
    else:
        reason = refusal.cause if refusal else ""
        if absent and not (refusal and refusal.kind == "no-core-pmu"):
            tables, cpuid = some_of((label for label, _ in elsewhere), 6), index.hardware.cpuid or "(id unknown)"
            in_others = tables and f"no table for the CPU {cpuid} has it; these do: {tables}"
            reason = index.absence(name) or in_others or reason
        # An event that only waits for its parameters is there.
        found = refusal is not None and refusal.kind == "missing-parameters"
        supports = [index.evidence.of_definition(*each) for each in index.find(name)] if found else []
        support = best(supports or [Support(UNSUPPORTED, reason)])
    if spelling != asked:
        reason = f"perf spells it {spelling}; {reason}"
    outcomes = _outcomes(encoder, events, name)
    cpus = _cpus(index)
    return Explanation(asked, found, reason, cpus, candidates, outcomes, found_metrics, elsewhere, near, support)


def _presence_reason(events: Sequence[Event]) -> str:
    counted = [event for event in events if event.support.status != UNSUPPORTED and not event.implied]
    pmus = folded(event.pmu.name for event in counted if event.pmu)
    cpus = {cpu for event in counted for cpu in event.cpus or ()}
    is_narrowed = cpus and cpus < {cpu for event in counted if event.pmu for cpu in event.pmu.cpus or ()}
    where = f" on {pmus}" if pmus else ""
    return f"it resolves{where}, on the CPUs {format_cpus(cpus)}" if is_narrowed else f"it resolves{where}"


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
        for cpuid in index.judge.cpuids_of(pmu):
            groups.setdefault(cpuid, []).append(pmu)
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
    candidates = [candidate._replace(pmus=tuple(dict.fromkeys(pmus))) for (candidate, _), pmus in rows.items()]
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
    for layer in dict.fromkeys([*metrics.layers(cpuid), *index.judge.layers(cpuid, True)]):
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
        terms = event.entry.terms if event.entry else definition.terms if definition else ""
        own = term_names(terms)
        fields = []
        if pmu and event.attr.type == pmu.type:
            shown = {term: field for term, field in pmu.formats.items() if term in own}
            shown |= covering_fields(pmu.formats, words, own)
            fields = [FieldValue(term, field.unpack(words[field.word]), field.text) for term, field in shown.items()]
        key = terms, event.attr._replace(type=0), tuple(fields), pmu and pmu.stem, event.support
        if key not in outcomes:
            facts = facts_of(encoder.index, pmu, event.entry.name) if pmu and event.entry else Facts()
            counters = counter_count(encoder.index, pmu) if pmu else None
            outcomes[key] = Outcome((), event, terms, tuple(fields), facts, counters)
        if pmu and pmu.name not in outcomes[key].pmus:
            outcomes[key] = outcomes[key]._replace(pmus=(*outcomes[key].pmus, pmu.name))
    return list(outcomes.values())


def _elsewhere(index: EventIndex, name: str) -> Iterator[tuple[str, str]]:
    layers = (layer for cpuid in _by_cpuid(index) for layer in index.judge.layers(cpuid, True))
    own = {layer.table for layer in layers if not layer.compat_only}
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


def _metric_reason(metric: Metric) -> str:
    if metric.available:
        return f"the metric has all its events on {metric.pmu}" + (f", but {metric.reason}" if metric.reason else "")
    state = f"lacks {', '.join(metric.missing)}" if metric.missing else "is unavailable"
    return f"the metric for {metric.pmu} {state}: {metric.reason}"
