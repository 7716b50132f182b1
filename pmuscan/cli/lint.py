"""pmuscan lint"""

from __future__ import annotations

import argparse

from pmuscan import scan
from pmuscan.cli.options import add_table_options
from pmuscan.cli.output import RED, YELLOW, emit, emit_json
from pmuscan.cli.parsers import Parser
from pmuscan.testing import lint

_LINES_SHOWN = 8


def configure(parser: Parser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help="a file, folder or archive of tables")
    add("--root", metavar="PATH", action="extend", nargs="+", default=[], help="machines to try the tables on")
    add_table_options(parser)
    parser.examples("pmuscan lint linux/tools/perf/pmu-events", "pmuscan lint my-soc.json --root my-soc.yaml")


def run(args: argparse.Namespace) -> int:
    settings = {"cpuid": args.cpuid, "compat_syntax": args.compat_syntax, "builtin": False, "user_catalogs": False}
    machines = [scan(root, **settings) for root in args.root]
    args.scanned += machines
    problems = [problem for path in args.paths for problem in lint(path, machines)]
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
