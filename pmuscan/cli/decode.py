"""pmuscan decode"""

from __future__ import annotations

import argparse
from collections.abc import Mapping
from typing import Any

from pmuscan.abi.pmunames import fold_names, folded
from pmuscan.cli.options import Parser, add_machine_options, open_machine, read_specs
from pmuscan.terminal import BOLD, emit, emit_json, emit_refusal, emit_table, warn
from pmuscan.views.finding import decode_document


def configure(parser: Parser) -> None:
    parser.add_argument("specs", nargs="+", metavar="SPEC", help="rNNN, PMU/config=../, or an attr in hex; - for stdin")
    add_machine_options(parser)
    parser.examples("pmuscan decode r20d1", "pmuscan decode cpu_core/config=0x12a,config1=0x10001/")


def run(args: argparse.Namespace) -> int:
    machine = open_machine(args)
    results = [decode_document(machine, spec) for spec in read_specs(args.specs)]
    if args.json:
        emit_json(results)
    for result in results:
        if not args.json:
            emit_refusal(result) if "error" in result else _print_result(result)
        strays: dict[str, list[str]] = {}
        for reading in result["readings"]:
            for word, bits in reading["unknown_bits"].items():
                strays.setdefault(f"the bits {bits} of {word}", []).append(reading["pmu"])
        for bits, pmus in strays.items():
            warn(f"{result['spec']}: {bits} are outside every field of {folded(pmus)}")
    return int(not all(result["matches"] for result in results))


def _print_result(result: Mapping[str, Any]) -> None:
    emit((BOLD, result["spec"]))
    texts: dict[str, list[str]] = {}
    for reading in result["readings"]:
        texts.setdefault(reading["pmu"], []).append(reading["terms"])
    for match in result["matches"]:
        text = f"nearest: {match['name']},{match['extra_terms']}" if match["extra_terms"] else f"= {match['name']}"
        texts.setdefault(match["pmu"] or "-", []).append(text)
    siblings: dict[tuple[str, ...], list[str]] = {}
    for pmu, lines in texts.items():
        named = any(match["pmu"] in (pmu, None) for match in result["matches"])
        siblings.setdefault((*lines, *([] if named else ["no event has this code"])), []).append(pmu)
    rows = [
        ("" if position else ",".join(fold_names(pmus)), line)
        for lines, pmus in siblings.items()
        for position, line in enumerate(lines)
    ]
    emit_table((), rows or [("-", "no event has this code")], indent=2)
