"""pmuscan doctor"""

import argparse

from pmuscan.cli.options import Parser, add_machine_options, open_machine, read_specs
from pmuscan.live.doctor import NO_REMEDY
from pmuscan.terminal import DIM, GREEN, RED, YELLOW, emit_json, emit_wrapped

_STYLES = {"ok": GREEN, "note": DIM, "warning": YELLOW, "error": RED}


def configure(parser: Parser) -> None:
    parser.add_argument("specs", nargs="*", metavar="SPEC", help="events to open, on the running machine")
    parser.add_argument("--all", action="store_true", help="open every listed event, and sum up the refusals")
    add_machine_options(parser)
    parser.examples("pmuscan doctor", "pmuscan doctor cycles '{instructions,branches}:u'", "pmuscan doctor --all")


def run(args: argparse.Namespace) -> int:
    specs = read_specs(args.specs)
    findings = open_machine(args).doctor(*specs, all_events=args.all)
    if args.json:
        emit_json([finding._asdict() for finding in findings])
    for finding in () if args.json else findings:
        cause = f"{finding.cause} ({finding.errno})" if finding.errno else finding.cause
        emit_wrapped(
            f"{finding.spec}: {cause}" if finding.spec else cause, 9, (_STYLES[finding.status], finding.status)
        )
        if finding.remedy != NO_REMEDY:
            emit_wrapped(f"Remedy: {finding.remedy}", 9)
    # Asked about specs, the answer is about them alone.
    asked = [finding for finding in findings if not specs or finding.spec is not None or finding.events]
    return int(any(finding.status == "error" for finding in asked))
