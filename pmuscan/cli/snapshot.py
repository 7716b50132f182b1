"""pmuscan snapshot"""

from __future__ import annotations

import argparse
import sys

from pmuscan.cli.options import Parser, add_machine_options, open_machine, protect_inputs
from pmuscan.terminal import emit, emit_json


def configure(parser: Parser) -> None:
    parser.add_argument("-o", "--output", metavar="FILE", default="-", help="where to write it (default: stdout)")
    parser.add_argument("--force", action="store_true", help="replace FILE if it exists")
    add_machine_options(parser)
    parser.examples("pmuscan snapshot -o laptop.snapshot", "pmuscan list --root laptop.snapshot")


def run(args: argparse.Namespace) -> int:
    machine = open_machine(args)
    if args.output == "-":
        emit_json({"snapshot": machine.snapshot()}) if args.json else sys.stdout.write(machine.snapshot())
        return 0
    protect_inputs(args, args.output)
    machine.write_snapshot(args.output, overwrite=args.force)
    report_written(args, len(machine.pmus))
    return 0


def report_written(args: argparse.Namespace, pmus: int) -> None:
    emit_json({"output": args.output, "pmus": pmus}) if args.json else emit(f"wrote {args.output}: {pmus} PMUs")
