"""pmuscan metrics"""

import argparse

from pmuscan import Machine, Metric
from pmuscan.cli.options import Parser, add_machine_options, open_machine
from pmuscan.metrics.bindings import HOW_TO_ADD, metric_groups
from pmuscan.resolve.support import SUPPORTED, UNSUPPORTED
from pmuscan.terminal import CYAN, DIM, RED, YELLOW, emit, emit_json, emit_wrapped, note
from pmuscan.views.metrics import metric_document


def configure(parser: Parser) -> None:
    add = parser.add_argument
    add("patterns", nargs="*", metavar="PATTERN", help="a name, a group, a glob, or a word in descriptions too")
    add("--all", action="store_true", help="also those that are unavailable here, and why")
    add("--groups", action="store_true", help="the groups of those metrics, which -M takes too")
    add("-v", "--long", action="store_true", help="formulas, thresholds, groups and support too")
    add_machine_options(parser)
    parser.examples("pmuscan metrics std TopdownL1", "pmuscan metrics --groups", "pmuscan metrics 'tma_l2*' --all -v")


def run(args: argparse.Namespace) -> int:
    machine = open_machine(args)
    metrics = machine.metrics(*args.patterns, unavailable=args.all)
    groups = metric_groups(metrics)
    if args.json:
        rows = ({"name": name, "metrics": members} for name, members in groups.items())
        emit_json(list(rows if args.groups else map(metric_document, metrics)))
    elif args.groups:
        for name, members in groups.items():
            emit((CYAN, name), "  ", (DIM, f"[{len(members)}]"))
            emit_wrapped(" ".join(members), 4)
    else:
        for metric in metrics:
            _print_metric(machine, metric, args.long)
    if not metrics:
        note(_nothing_found(machine, args))
    elif args.groups and not groups:
        note("none of these metrics is in a group")
    elif not args.json and not args.patterns and not machine.metric_index.has_vendor_metrics():
        note(f"these are the std metrics; {HOW_TO_ADD}")
    return 0 if (groups if args.groups else metrics) else 1


def _print_metric(machine: Machine, metric: Metric, long: bool) -> None:
    status, evidence = metric.support
    mark = (RED, "unavailable") if not metric.available else (YELLOW, "" if status == SUPPORTED else status)
    emit((CYAN, metric.name), "  ", (DIM, f"[{metric.pmu}]"), "  ", mark)
    if metric.description:
        emit_wrapped(metric.description, 4)
    details = {
        "groups": " ".join(metric.groups),
        "formula": metric.formula if metric.available else metric.expr,
        "over if": metric.over_if,
        "limit": metric.constraint,
    }
    rows = [*(details.items() if long else ()), ("needs", " ".join(metric.events))]
    for spec in metric.latencies:
        mean = machine.metric_index.formulas.mean_latency(spec)
        rows += [] if mean is None else [("latency", f"{spec} is the table's mean, {mean:g} cycles")]
    rows += [("missing", " ".join(metric.missing)), ("error", metric.error or "")]
    if not metric.error:
        rows.append(("no value", metric.reason))
    if not metric.reason and (long or status == UNSUPPORTED):
        rows.append(("support", evidence))
    for label, text in rows:
        if text:
            emit_wrapped(text, 14, (DIM, f"    {label}"))


def _nothing_found(machine: Machine, args: argparse.Namespace) -> str:
    hint = "" if machine.metric_index.has_vendor_metrics() else f"; {HOW_TO_ADD}"
    if not machine.metric_index.names():
        return f"no metrics are loaded for this machine{hint}"
    if lacking := machine.metrics(*args.patterns, unavailable=True):
        return f"{len(lacking)} metrics match, but each is unavailable here; --all shows why{hint}"
    return f"no metric matches '{' '.join(args.patterns)}'{hint}"
