"""pmuscan search, decode and explain: finding an event from words or from its code, and why it is there or not."""

import argparse
from collections.abc import Mapping
from typing import Any

from pmuscan import Machine
from pmuscan.abi.attr import FLAGS
from pmuscan.abi.cpulist import format_cpus
from pmuscan.abi.pmunames import fold_names, folded
from pmuscan.abi.terms import WORDS, show_number
from pmuscan.cli.listing import CATALOG_HINT, note_no_core_pmu, print_tagged
from pmuscan.cli.options import Parser, add_machine_options, open_machine, pmus_text, read_specs, whole_number
from pmuscan.explain import Candidate, Explanation, Outcome
from pmuscan.terminal import (
    BOLD,
    DIM,
    GREEN,
    RED,
    emit,
    emit_heading,
    emit_json,
    emit_refusal,
    emit_table,
    emit_wrapped,
    note,
    warn,
)
from pmuscan.views import record_document
from pmuscan.views.finding import decode_document, explain_document

_SHOWN = 15
_answers = whole_number("a number of answers", 0)


def configure_search(parser: Parser) -> None:
    add = parser.add_argument
    add("words", nargs="+", metavar="WORD", help="what you want to count, in plain words")
    add("-n", "--limit", type=_answers, default=_SHOWN, metavar="N", help=f"the best N (default {_SHOWN}; 0 for all)")
    add_machine_options(parser)
    parser.examples("pmuscan search branch mispredict", "pmuscan search false sharing --root cpu:amdzen4")


def run_search(args: argparse.Namespace) -> int:
    machine = open_machine(args)
    hits = machine.search(*args.words)
    shown = hits[: args.limit or None]
    if args.json:
        emit_json(list(map(record_document, shown)))
    for hit in () if args.json else shown:
        print_tagged(hit.name, ["metric"] if hit.kind == "metric" else [pmus_text(machine, hit.pmus)])
        if hit.description:
            emit_wrapped(hit.description, 6)
    if not hits:
        note(f"nothing on this machine matches '{' '.join(args.words)}'; try fewer or other words, or `pmuscan list`")
    elif len(shown) < len(hits) and not args.json:
        note(f"the best {len(shown)} of {len(hits)}; -n 0 shows all")
    if not machine.core_pmus and not args.json:
        note_no_core_pmu(machine)
    return 0 if hits else 1


def configure_decode(parser: Parser) -> None:
    parser.add_argument("specs", nargs="+", metavar="SPEC", help="rNNN, PMU/config=../, or an attr in hex; - for stdin")
    add_machine_options(parser)
    parser.examples("pmuscan decode r20d1", "pmuscan decode cpu_core/config=0x12a,config1=0x10001/")


def run_decode(args: argparse.Namespace) -> int:
    machine = open_machine(args)
    results = [decode_document(machine, spec) for spec in read_specs(args.specs)]
    if args.json:
        emit_json(results)
    for result in results:
        if not args.json:
            emit_refusal(result) if "error" in result else _print_result(result)
        strays: dict[str, list[str]] = {}
        for reading in result["readings"]:
            for word, bits in reading["unknown_bits"].items():
                strays.setdefault(f"the bits {bits} of {word}", []).append(reading["pmu"])
        for bits, pmus in strays.items():
            warn(f"{result['spec']}: {bits} are outside every field of {folded(pmus)}")
    return int(not all(result["matches"] for result in results))


def _print_result(result: Mapping[str, Any]) -> None:
    emit((BOLD, result["spec"]))
    texts: dict[str, list[str]] = {}
    for reading in result["readings"]:
        texts.setdefault(reading["pmu"], []).append(reading["terms"])
    for match in result["matches"]:
        text = f"nearest: {match['name']},{match['extra_terms']}" if match["extra_terms"] else f"= {match['name']}"
        texts.setdefault(match["pmu"] or "-", []).append(text)
    siblings: dict[tuple[str, ...], list[str]] = {}
    for pmu, lines in texts.items():
        named = any(match["pmu"] in (pmu, None) for match in result["matches"])
        siblings.setdefault((*lines, *([] if named else ["no event has this code"])), []).append(pmu)
    rows = [
        ("" if position else ",".join(fold_names(pmus)), line)
        for lines, pmus in siblings.items()
        for position, line in enumerate(lines)
    ]
    emit_table((), rows or [("-", "no event has this code")], indent=2)


def configure_explain(parser: Parser) -> None:
    parser.add_argument("name", metavar="NAME", help="an event, a metric or a spec")
    add_machine_options(parser)
    parser.examples("pmuscan explain hnf_cache_miss --root preset:arm-server", "pmuscan explain tma_retiring")


def run_explain(args: argparse.Namespace) -> int:
    machine = open_machine(args)
    explanation = machine.explain(args.name)
    if args.json:
        emit_json(explain_document(explanation))
    else:
        _print_explanation(explanation, machine)
        unheard_of = not (explanation.found or explanation.candidates or explanation.elsewhere)
        if unheard_of and not machine.metric_index.has_vendor_metrics():
            note(f"if it is a metric: only the built-in ones are loaded; {CATALOG_HINT} the others")
    return 0 if explanation.found else 1


def _print_explanation(explanation: Explanation, machine: Machine) -> None:
    emit((BOLD, explanation.name), ": ", (GREEN, "yes") if explanation.found else (RED, "no"))
    emit_wrapped(explanation.reason, 2)
    if explanation.found:
        emit_wrapped(": ".join(explanation.support), 2)
    for cpu in explanation.cpus:
        emit_heading(f"CPU id {cpu.cpuid or 'unknown'}" + (f" ({pmus_text(machine, cpu.pmus)})" if cpu.pmus else ""))
        for table in cpu.tables:
            emit_wrapped(table, 4, "  -")
    sources: dict[tuple[str, ...], list[Candidate]] = {}
    for candidate in explanation.candidates:
        key = candidate.source, candidate.definition, candidate.unit, candidate.compat
        sources.setdefault(key, []).append(candidate)
    for verdicts in sources.values():
        _print_candidate(verdicts, machine)
    for outcome in explanation.outcomes:
        _print_outcome(outcome, machine)
    for metric in explanation.metrics:
        emit_heading(f"Metric on {metric.pmu}")
        rows = [
            ("formula", metric.formula if metric.available else ""),
            ("needs", " ".join(metric.events)),
            ("missing", " ".join(metric.missing)),
            ("latencies", " ".join(metric.latencies)),
            ("over if", metric.over_if),
            ("constraint", metric.constraint),
            ("error", metric.error or ""),
            metric.support if metric.available else ("", ""),
        ]
        emit_table((), [row for row in rows if row[1]], indent=2)
    if explanation.elsewhere:
        emit_heading("CPUs that have it")
        emit_table((), explanation.elsewhere, indent=2)
    if explanation.near:
        emit_heading("Near names")
        emit_wrapped(", ".join(explanation.near), 2)


def _print_candidate(verdicts: list[Candidate], machine: Machine) -> None:
    first = verdicts[0]
    emit_heading(f"Candidate from {first.source}")
    rows = [("expression" if first.kind == "metric" else "terms", first.definition)]
    emit_table((), rows + [row for row in (("Unit", first.unit), ("Compat", first.compat)) if row[1]], indent=2)
    for verdict in verdicts:
        if not verdict.unit_matched:
            others = "other PMUs" if len(verdicts) > 1 else "PMUs"
            emit_wrapped(f"all {len(verdict.pmus)} {others}: {verdict.reason}", 7, "  no", DIM)
            continue
        identifier = f" (identifier {verdict.identifier})" if verdict.identifier and verdict.compat else ""
        label = (GREEN, "  yes") if verdict.matched else (RED, "  no")
        emit_wrapped(f"{pmus_text(machine, verdict.pmus)}{identifier}: {verdict.reason}", 7, label)
        for token in verdict.tokens:
            dialect = "glob or regex" if token.dialect == "either" else token.dialect
            emit_wrapped(f"Compat {token.token} as {dialect}: {token.reason}", 9)
        if verdict.overridden_by:
            emit_wrapped(f"overridden by {verdict.overridden_by}", 9)


def _print_outcome(outcome: Outcome, machine: Machine) -> None:
    emit_heading(f"Result on {pmus_text(machine, outcome.pmus)}" if outcome.pmus else "Result")
    attr = outcome.event.attr
    words = [f"{word}={value:#x}" for word, value in zip(WORDS, attr.words, strict=True) if value or word == "config"]
    rows = [("terms", outcome.terms)] if outcome.terms else []
    rows += [(field.term, f"{show_number(field.value)} in {field.format}") for field in outcome.fields]
    words += [flag for flag in FLAGS if getattr(attr, flag)]
    rows.append(("attr", " ".join([f"type={attr.type}", *words] if len(outcome.pmus) < 2 else words)))
    event, counters = outcome.event, outcome.counters
    if event.pmu and event.cpus and event.cpus != event.pmu.cpus:
        rows.append(("cpus", format_cpus(event.cpus)))
    rows += [("table", sentence) for sentence in outcome.facts.sentences()]
    if counters:
        rows.append(("counters", f"the table gives the PMU {counters.general} general and {counters.fixed} fixed"))
    rows.append(event.support)
    rows += [("warning", warning) for warning in event.warnings if warning != event.support.reason]
    emit_table((), rows, indent=2)
