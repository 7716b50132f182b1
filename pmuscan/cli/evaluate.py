"""pmuscan evaluate"""

import argparse
import io
import sys
from pathlib import Path
from typing import cast

from pmuscan.cli.options import Parser, add_machine_options, add_selection_options, open_machine
from pmuscan.cli.report_printer import ReportPrinter, add_report_options, wants_perfs_rows
from pmuscan.perfstat.evaluate import evaluate_output
from pmuscan.terminal import reader_left


def configure(parser: Parser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="what `perf stat` printed, as text, -x or -j; - is standard input")
    add_selection_options(parser)
    add("--tsc-hz", metavar="N", type=float, help="the TSC's rate, for metrics that use #system_tsc_freq")
    add("--duration", metavar="SECONDS", type=float, help="how long perf counted, where its output does not tell")
    add_report_options(parser)
    add_machine_options(parser)
    parser.examples(
        "pmuscan evaluate counts.txt --root server.snapshot",
        "pmuscan evaluate counts.txt --topdown 2 --root cpu:tigerlake",
        "perf stat -a -I 1000 -j 2>&1 | pmuscan evaluate - -M std.ipc",
    )


def run(args: argparse.Namespace) -> int:
    machine = open_machine(args)
    output = cast(io.BufferedReader, sys.stdin.buffer) if args.file == "-" else Path(args.file)
    printer = ReportPrinter(args, sys.stdout)
    # As from stat, the answer to -M or --topdown is not buried under the counts behind it.
    lists_counts = not (args.metrics or args.topdown) or args.json or wants_perfs_rows(args)
    settings = {"tsc_hz": args.tsc_hz, "duration": args.duration, "lists_counts": lists_counts}
    for report in evaluate_output(machine.metric_index, output, args.events, args.metrics, args.topdown, **settings):
        printer.print(report)
        if reader_left(sys.stdout):
            break
    return 0
