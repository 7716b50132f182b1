"""pmuscan check"""

from __future__ import annotations

import argparse
import sys

from pmuscan.cli.options import add_machine_options, scan_settings
from pmuscan.cli.output import BOLD, DIM, GREEN, RED, Piece, emit, emit_json, emit_wrapped, terminal_width, wrap
from pmuscan.cli.parsers import Parser
from pmuscan.fileio.atomic import atomic_file
from pmuscan.testing import CheckReport, check

_CELLS = {True: (GREEN, "ok"), False: (RED, "FAIL"), None: (DIM, "-")}


def configure(parser: Parser) -> None:
    parser.add_argument("file", metavar="FILE.yaml")
    parser.add_argument("--junit", metavar="FILE", help="also write JUnit XML; - for stdout")
    add_machine_options(parser)
    parser.examples("pmuscan check pmu-checks.yaml", "pmuscan check pmu-checks.yaml --junit report.xml")


def run(args: argparse.Namespace) -> int:
    report = check(args.file, root=args.root, **scan_settings(args))
    args.scanned.append(report)
    if args.junit and args.junit != "-":
        with atomic_file(args.junit, overwrite=True) as output:
            output.write(report.junit().encode())
    if args.json:
        results = [result._asdict() for result in report.results]
        emit_json({"passed": report.passed, "machines": report.machines, "results": results})
    elif args.junit == "-":
        sys.stdout.write(report.junit().encode("ascii", "xmlcharrefreplace").decode())
    else:
        _print_matrix(report)
        _print_failures(report)
    return 0 if report.passed else 1


def _print_matrix(report: CheckReport) -> None:
    rows: dict[str, dict[str, bool]] = {}
    for result in report.results:
        label = {"event": "", "absent": "no "}.get(result.kind, result.kind + " ") + result.subject
        cells = rows.setdefault(label, {})
        cells[result.machine] = cells.get(result.machine, True) and result.passed
    widths = [max(len(machine), 4) + 1 for machine in report.machines]
    headers = report.machines
    if sum(widths) > terminal_width() - 30:  # number the machines, so that the table fits
        headers, widths = [str(number) for number in range(1, len(widths) + 1)], [5] * len(widths)
        legend = " ".join(f"{number}={machine}" for number, machine in zip(headers, report.machines, strict=True))
        emit_wrapped(legend, style=DIM)
    margin = min(max(map(len, rows)) + 2, max(terminal_width() - sum(widths), 20))
    emit(" " * margin, (BOLD, "".join(map(str.ljust, headers, widths)).rstrip()))
    for label, cells in rows.items():
        if len(label) >= margin:
            for line in wrap(label, terminal_width()):
                emit(line)
            label = ""
        pieces: list[Piece] = [label.ljust(margin)]
        for machine, width in zip(report.machines, widths, strict=True):
            style, text = _CELLS[cells.get(machine)]
            pieces += [(style, text), " " * (width - len(text))]
        emit(*pieces)


def _print_failures(report: CheckReport) -> None:
    for failure in report.failures:
        emit()
        title = f" ({failure.check})" if failure.check else ""
        emit_wrapped(f"{failure.machine}: {failure.kind} {failure.subject}{title}", 5, (RED, "FAIL"))
        emit_wrapped(f"{report.path}:{failure.line}: {failure.reason}", 5)
    emit()
    emit(f"{len(report.results) - len(report.failures)} passed, {len(report.failures)} failed")
