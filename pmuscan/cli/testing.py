"""pmuscan check, diff and lint: testing machines and tables."""

import argparse
import sys

from pmuscan import Machine, scan
from pmuscan.abi.pmunames import folded_in_full
from pmuscan.cli.options import (
    Parser,
    add_json_option,
    add_machine_options,
    add_table_options,
    machine_group,
    scan_settings,
)
from pmuscan.errors import PmuscanError
from pmuscan.fileio.atomic import atomic_file, check_spares
from pmuscan.roots.paths import MODEL
from pmuscan.terminal import BOLD, DIM, GREEN, RED, YELLOW, emit, emit_heading, emit_json, emit_wrapped
from pmuscan.testing import Change, check, diff
from pmuscan.testing.expectations import label
from pmuscan.testing.linter import is_catalog, lint
from pmuscan.testing.results import CheckReport, CheckResult, fold_machines, results_by_machine
from pmuscan.views import record_document
from pmuscan.wording import counted, some_of

_MARGIN = 5
_NAMES_IF_ALL_PASS = 24
_NAMES_WITH_A_REASON = 6
_REASONS = 3
_MARKS = {"added": (GREEN, "  +"), "removed": (RED, "  -"), "changed": (YELLOW, "  ~")}
_LINES_SHOWN = 8


def configure_check(parser: Parser) -> None:
    parser.add_argument("file", metavar="FILE.yaml")
    parser.add_argument("--junit", metavar="FILE", help="also write JUnit XML; - for stdout")
    parser.add_argument("-v", "--verbose", action="store_true", help="name every machine, and give every reason")
    add_machine_options(parser)
    parser.examples("pmuscan check pmu-checks.yaml", "pmuscan check pmu-checks.yaml --junit report.xml")


def run_check(args: argparse.Namespace) -> int:
    args.scanned.append(report := check(args.file, root=args.root, **scan_settings(args)))
    if args.junit and args.junit != "-":
        check_spares(args.junit, report.inputs, report.catalogs)
        with atomic_file(args.junit, overwrite=True) as output:
            output.write(report.junit().encode())
    if args.json:
        results = [result._asdict() for result in report.results]
        emit_json({"passed": report.passed, "machines": report.machines, "passing": report.passing, "results": results})
    elif args.junit == "-":
        sys.stdout.write(report.junit().encode("ascii", "xmlcharrefreplace").decode())
    else:
        _print_check(report, verbose=args.verbose)
    return 0 if report.passed else 1


def _print_check(report: CheckReport, *, verbose: bool) -> None:
    by_machine = results_by_machine(report)
    alike: dict[tuple[str, ...], list[str]] = {}
    for name, results in by_machine.items():
        if failed := dict.fromkeys(label(one.kind, one.subject) for one in results if not one.passed):
            alike.setdefault(tuple(failed), []).append(name)
    _print_verdict(report, sum(map(len, alike.values())), sum(map(bool, by_machine.values())))
    if passing := report.passing:
        emit_heading(f"{counted(len(passing), 'machine')} {'meets' if len(passing) == 1 else 'meet'} every expectation")
        # Where all pass, the verdict has said all that their names would.
        emit_wrapped(fold_machines(passing, None if verbose or alike else _NAMES_IF_ALL_PASS), _MARGIN, (GREEN, "ok"))
    if alike:
        emit_heading("Machines that fail alike")
    for labels, names in sorted(alike.items(), key=lambda item: len(item[0])):
        emit_wrapped(fold_machines(names), _MARGIN, (RED, "FAIL"))
        emit_wrapped("; ".join(labels), _MARGIN + 2, style=DIM)
    _print_reasons(report, verbose)


def _print_verdict(report: CheckReport, failing: int, tested: int) -> None:
    counts = f"{len(report.results) - len(report.failures)} passed, {len(report.failures)} failed"
    machines = counted(tested, "machine")
    if failing:
        emit((RED, "FAIL"), " ", (BOLD, f"on {failing} of {machines}: {counts}"))
    else:
        emit((GREEN, "PASS"), " ", (BOLD, f"on {machines}: {counts}"))


def _print_reasons(report: CheckReport, verbose: bool) -> None:
    expectations: dict[CheckResult, dict[str, list[str]]] = {}
    for failure in sorted(report.failures, key=lambda failure: failure.line or 0):
        reasons = expectations.setdefault(failure._replace(machine="", reason=""), {})
        reasons.setdefault(failure.reason, []).append(failure.machine)
    for one, reasons in expectations.items():
        title = f" ({one.check})" if one.check else ""
        emit_heading(f"{report.path}:{one.line}: {label(one.kind, one.subject)}{title}")
        ranked = sorted(reasons.items(), key=lambda item: -len(item[1]))
        shown = ranked if verbose or len(ranked) <= _REASONS + 1 else ranked[:_REASONS]
        for reason, names in shown:
            emit_wrapped(f"{fold_machines(names, None if verbose else _NAMES_WITH_A_REASON)}: {reason}", 4, "  -")
        if rest := [name for _, names in ranked[len(shown) :] for name in names]:
            emit_wrapped(f"other reasons on {counted(len(rest), 'machine')}; --verbose gives them all", 4, "  -")


def configure_diff(parser: Parser) -> None:
    add = parser.add_argument
    add("root_a", metavar="ROOT_A", help="a machine, as --root takes it; / is this one")
    add("root_b", metavar="ROOT_B", nargs="?", help="the other (default: ROOT_A, under two catalogs)")
    for side in "ab":
        add(f"--catalog-{side}", metavar="PATH", action="append", default=[], help="this side's only tables")
    add_json_option(parser)
    add_table_options(machine_group(parser))
    parser.examples(
        "pmuscan diff before.snapshot after.snapshot",
        "pmuscan diff preset:intel-server --catalog-a linux-6.12 --catalog-b linux-7.3",
    )


def run_diff(args: argparse.Namespace) -> int:
    if args.root_b is None and not args.catalog_a and not args.catalog_b:
        raise PmuscanError("give a second machine, or --catalog-a and --catalog-b")
    changes = diff(_side(args, args.root_a, args.catalog_a), _side(args, args.root_b or args.root_a, args.catalog_b))
    emit_json(list(map(record_document, changes))) if args.json else _print_changes(changes)
    return int(bool(changes))


def _side(args: argparse.Namespace, root: str, own: list[str]) -> Machine:
    settings = scan_settings(args)
    if own:  # no other table may fill this one's gaps
        settings |= {"catalogs": [*args.catalog, *own], "builtin": False, "user_catalogs": False}
    args.scanned.append(machine := scan(root, **settings))
    return machine


def _print_changes(changes: list[Change]) -> None:
    if not changes:
        emit("no differences")
    groups: dict[tuple[str, ...], list[Change]] = {}
    for change in changes:
        groups.setdefault(change.pmus, []).append(change)
    for pmus, own in groups.items():
        emit_wrapped(folded_in_full(pmus) or "machine", style=BOLD)
        events: dict[str, list[str]] = {}
        for change in own:
            if change.kind == "event" and change.change != "changed":
                events.setdefault(change.change, []).append(change.name)
            else:
                emit_wrapped(_describe(change), 4, _MARKS[change.change])
        for how, names in events.items():
            verb = "gained" if how == "added" else "lost"
            emit_wrapped(f"{counted(len(names), 'event')} {verb}: {' '.join(names)}", 4, _MARKS[how])


def _describe(change: Change) -> str:
    if not change.name:
        return f"PMU {change.change}"
    what = change.name if change.kind in ("machine", "pmu") else f"{change.kind} {change.name}"
    return f"{what}: " + " -> ".join(value for value in (change.before, change.after) if value is not None)


def configure_lint(parser: Parser) -> None:
    add = parser.add_argument
    add("paths", nargs="*", metavar="PATH", help="a file, folder or archive of tables")
    add("--ignore", metavar="CHECK", action="append", default=[], help="leave out these checks, with commas between")
    add_json_option(parser)
    group = machine_group(parser)
    group.add_argument(
        "--root",
        metavar="PATH",
        action="append",
        nargs="+",
        default=[],
        help="machines to try the tables on; with no table, their own events are checked against their formats",
    )
    add_table_options(group)
    parser.examples(
        "pmuscan lint linux/tools/perf/pmu-events",
        "pmuscan lint my-soc.json --root my-soc.yaml --ignore perf-compat",
        "pmuscan lint --root board.snapshot",
    )


def run_lint(args: argparse.Namespace) -> int:
    # --root takes several machines, so a table that follows them is told by its content.
    late_paths = [word for _, *others in args.root for word in others if is_catalog(word)]
    roots = [
        root for first, *others in args.root for root in (first, *others) if root == first or root not in late_paths
    ]
    paths = [*args.paths, *late_paths] or args.catalog
    settings = {"cpuid": args.cpuid, "compat_syntax": args.compat_syntax, "user_catalogs": False}
    machines = [scan(root, **settings, builtin=root.startswith(MODEL)) for root in roots]
    if paths:  # or else their warnings are the problems
        args.scanned += machines
    problems = [problem for path in paths or [None] for problem in lint(path, machines, ignore=args.ignore)]
    if args.json:
        emit_json([problem._asdict() for problem in problems])
        return int(bool(problems))
    # One line each and unwrapped, as editors and CI logs expect of a compiler.
    for file, line, severity, name, message, also in problems:
        more = f" (also on line {some_of(map(str, also), _LINES_SHOWN)})" if also else ""
        style = RED if severity == "error" else YELLOW
        emit(f"{file}:{line}: ", (style, severity), f": {message}", more, f" [{name}]")
    errors = sum(problem.severity == "error" for problem in problems)
    emit(f"{errors} errors, {len(problems) - errors} warnings" if problems else "no problems")
    return int(bool(problems))
