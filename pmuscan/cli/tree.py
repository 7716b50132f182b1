"""pmuscan tree"""

from __future__ import annotations

import argparse
import os

from pmuscan.cli.options import Parser, add_machine_options, open_machine, protect_inputs
from pmuscan.cli.snapshot import report_written
from pmuscan.roots.paths import TOP_FOLDERS


def configure(parser: Parser) -> None:
    parser.add_argument("-o", "--output", metavar="DIR", required=True, help="the folder to write")
    parser.add_argument("--force", action="store_true", help="replace the machine tree in DIR")
    add_machine_options(parser)
    parser.examples(
        "pmuscan tree --root preset:intel-hybrid -o fake",
        "SYSFS_PATH=fake/sys PERF_CPUID=GenuineIntel-6-BD-1 perf list",
    )


def run(args: argparse.Namespace) -> int:
    machine = open_machine(args)
    for top in TOP_FOLDERS:
        protect_inputs(args, os.path.join(args.output, top))
    machine.write_tree(args.output, overwrite=args.force)
    report_written(args, len(machine.pmus))
    return 0
