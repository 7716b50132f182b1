"""pmuscan lint"""

from __future__ import annotations

import argparse

from pmuscan import scan
from pmuscan.cli.options import Parser, add_table_options
from pmuscan.roots.paths import MODEL
from pmuscan.terminal import RED, YELLOW, emit, emit_json
from pmuscan.testing.linter import is_catalog, lint

_LINES_SHOWN = 8


def configure(parser: Parser) -> None:
    add = parser.add_argument
    add("paths", nargs="*", metavar="PATH", help="a file, folder or archive of tables")
    add(
        "--root",
        metavar="PATH",
        action="append",
        nargs="+",
        default=[],
        help="machines to try the tables on; with no table, their own events are checked against their formats",
    )
    add("--ignore", metavar="CHECK", action="append", default=[], help="leave out these checks, with commas between")
    add_table_options(parser)
    parser.examples(
        "pmuscan lint linux/tools/perf/pmu-events",
        "pmuscan lint my-soc.json --root my-soc.yaml --ignore perf-compat",
        "pmuscan lint --root board.snapshot",
    )


def run(args: argparse.Namespace) -> int:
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
    for file, line, severity, check, message, also in problems:
        rest = f" and {len(also) - _LINES_SHOWN} more" if len(also) > _LINES_SHOWN else ""
        more = f" (also on line {', '.join(map(str, also[:_LINES_SHOWN]))}{rest})" if also else ""
        style = RED if severity == "error" else YELLOW
        emit(f"{file}:{line}: ", (style, severity), f": {message}", more, f" [{check}]")
    errors = sum(problem.severity == "error" for problem in problems)
    emit(f"{errors} errors, {len(problems) - errors} warnings" if problems else "no problems")
    return int(bool(problems))
