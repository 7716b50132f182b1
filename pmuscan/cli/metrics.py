"""pmuscan metrics"""

from __future__ import annotations

import argparse

from pmuscan import Machine, Metric
from pmuscan.cli.listing import CATALOG_HINT
from pmuscan.cli.options import add_machine_options, open_machine
from pmuscan.cli.output import CYAN, DIM, RED, emit, emit_json, emit_wrapped, note
from pmuscan.cli.parsers import Parser
from pmuscan.views.metrics import metric_document


def configure(parser: Parser) -> None:
    add = parser.add_argument
    add("patterns", nargs="*", metavar="PATTERN", help="a glob for names and groups, or a word in descriptions too")
    add("--all", action="store_true", help="also those that lack events here")
    add("-v", "--long", action="store_true", help="expressions and groups too")
    add_machine_options(parser)
    parser.examples("pmuscan metrics TopdownL1", "pmuscan metrics 'tma_l2*' --all --json")


def run(args: argparse.Namespace) -> int:
    machine = open_machine(args)
    metrics = machine.metrics(*args.patterns, unavailable=args.all)
    if args.json:
        emit_json([metric_document(metric) for metric in metrics])
    else:
        for metric in metrics:
            _print_metric(metric, args.long)
    if not metrics:
        note(_nothing_found(machine, args))
    return 0 if metrics else 1


def _print_metric(metric: Metric, long: bool) -> None:
    emit((CYAN, metric.name), "  ", (DIM, f"[{metric.pmu}]"), "  ", (RED, "" if metric.available else "unavailable"))
    if metric.description:
        emit_wrapped(metric.description, 4)
    rows = {"    groups": " ".join(metric.groups), "    expr": metric.expr} if long else {}
    rows |= {
        "    needs": " ".join(metric.events),
        "    missing": " ".join(metric.missing),
        "    error": metric.error or "",
    }
    for label, text in rows.items():
        if text:
            emit_wrapped(text, 13, (DIM, label))


def _nothing_found(machine: Machine, args: argparse.Namespace) -> str:
    if not machine.metric_index.names():
        return f"no metrics are loaded for this machine; {CATALOG_HINT} them"
    if lacking := machine.metrics(*args.patterns, unavailable=True):
        return f"{len(lacking)} metrics match, but each lacks events here; --all shows which"
    return f"no metric matches '{' '.join(args.patterns)}'"
