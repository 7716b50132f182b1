"""pmuscan check"""

from __future__ import annotations

import argparse
import sys

from pmuscan.cli.check_text import print_report
from pmuscan.cli.options import Parser, add_machine_options, scan_settings
from pmuscan.fileio.atomic import atomic_file
from pmuscan.fileio.overlaps import check_spares
from pmuscan.terminal import emit_json
from pmuscan.testing.checkfile import CheckFile


def configure(parser: Parser) -> None:
    parser.add_argument("file", metavar="FILE.yaml")
    parser.add_argument("--junit", metavar="FILE", help="also write JUnit XML; - for stdout")
    parser.add_argument("-v", "--verbose", action="store_true", help="name every machine, and give every reason")
    add_machine_options(parser)
    parser.examples("pmuscan check pmu-checks.yaml", "pmuscan check pmu-checks.yaml --junit report.xml")


def run(args: argparse.Namespace) -> int:
    file = CheckFile(args.file, args.root, **scan_settings(args))
    args.scanned.append(report := file.run())
    if args.junit and args.junit != "-":
        check_spares(args.junit, file.inputs, file.catalogs)
        with atomic_file(args.junit, overwrite=True) as output:
            output.write(report.junit().encode())
    if args.json:
        results = [result._asdict() for result in report.results]
        emit_json({"passed": report.passed, "machines": report.machines, "passing": report.passing, "results": results})
    elif args.junit == "-":
        sys.stdout.write(report.junit().encode("ascii", "xmlcharrefreplace").decode())
    else:
        print_report(report, verbose=args.verbose)
    return 0 if report.passed else 1
