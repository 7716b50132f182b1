"""pmuscan search"""

from __future__ import annotations

import argparse

from pmuscan.cli.instances import Instances
from pmuscan.cli.listing import note_no_core_pmu, print_tagged
from pmuscan.cli.options import Parser, add_machine_options, open_machine
from pmuscan.terminal import emit_json, emit_wrapped, note
from pmuscan.views.finding import search_document

_SHOWN = 15


def configure(parser: Parser) -> None:
    add = parser.add_argument
    add("words", nargs="+", metavar="WORD", help="what you want to count, in plain words")
    add("-n", "--limit", type=_count, default=_SHOWN, metavar="N", help=f"the best N (default {_SHOWN}; 0 for all)")
    add_machine_options(parser)
    parser.examples("pmuscan search branch mispredict", "pmuscan search false sharing --root cpu:amdzen4")


def _count(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 10):
        raise argparse.ArgumentTypeError(f"expected a number of answers, or 0 for all, not '{text[:40]}'")
    return int(text)


def run(args: argparse.Namespace) -> int:
    machine = open_machine(args)
    hits = machine.search(*args.words)
    shown, instances = hits[: args.limit or None], Instances(machine)
    if args.json:
        emit_json(search_document(shown))
    for hit in () if args.json else shown:
        print_tagged(hit.name, ["metric"] if hit.kind == "metric" else [instances.text(hit.pmus)])
        if hit.description:
            emit_wrapped(hit.description, 6)
    if not hits:
        note(f"nothing on this machine matches '{' '.join(args.words)}'; try fewer or other words, or `pmuscan list`")
    elif len(shown) < len(hits) and not args.json:
        note(f"the best {len(shown)} of {len(hits)}; -n 0 shows all")
    if not machine.core_pmus and not args.json:
        note_no_core_pmu(machine)
    return 0 if hits else 1
