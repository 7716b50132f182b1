"""pmuscan show"""

from __future__ import annotations

import argparse
import string

from pmuscan import Format, Machine, Pmu
from pmuscan.abi.pmunames import folded
from pmuscan.abi.terms import WORDS
from pmuscan.cli.options import Parser, add_machine_options, open_machine
from pmuscan.cli.pmus import cpus_text, no_such_pmu
from pmuscan.terminal import BOLD, DIM, emit, emit_heading, emit_json, emit_table, note
from pmuscan.views import format_scale
from pmuscan.views.machines import show_document


def configure(parser: Parser) -> None:
    parser.add_argument("pmu", metavar="PMU")
    add_machine_options(parser)
    parser.examples("pmuscan show cpu_core --root preset:intel-hybrid", "pmuscan show uncore_imc_0 --json")


def run(args: argparse.Namespace) -> int:
    machine = open_machine(args)
    pmus = machine.find_pmus(args.pmu)
    if not pmus:
        note(no_such_pmu(machine, args.pmu))
        return 1
    if len(pmus) > 1:
        note(f"'{args.pmu}' matches {folded(pmu.name for pmu in pmus)}; this is {pmus[0].name}")
    if args.json:
        emit_json(show_document(machine, pmus[0]))
    else:
        _print_pmu(machine, pmus[0])
    return 0


def _print_pmu(machine: Machine, pmu: Pmu) -> None:
    emit((BOLD, pmu.name))
    counters = pmu.branch_counters
    facts = {
        "type": "unknown" if pmu.type is None else str(pmu.type),
        "kind": pmu.kind,
        "CPUs": None if pmu.cpus is None else cpus_text(pmu.cpus),
        "CPU id": machine.cpuid_of(pmu) if pmu.kind == "core" else None,
        "alias": pmu.alias,
        "identifier": pmu.identifier,
        "branch counters": f"{counters.nr} of {counters.width} bits" if counters else None,
    }
    emit_table((), [(name, value) for name, value in facts.items() if value], indent=2)
    if pmu.caps:
        emit_heading("caps")
        emit_table((), pmu.caps.items(), indent=2)
    for word, name in enumerate(WORDS):
        if fields := {term: field for term, field in pmu.formats.items() if field.word == word}:
            emit_heading(name)
            _print_bit_map(fields)
    if pmu.events:
        emit_heading("events in sysfs")
        rows = []
        for event in pmu.events.values():
            scale = f"({format_scale(event.scale)} {event.unit}".strip() + ")" if event.scale != 1 or event.unit else ""
            flags = f"{'per-pkg' if event.per_pkg else ''} {'snapshot' if event.snapshot else ''}"
            rows.append((event.name, f"{event.terms} {scale} {flags}"))
        emit_table((), rows, indent=2)


def _print_bit_map(fields: dict[str, Format]) -> None:
    """A letter for each field, bit 63 on the left. Fields that overlap get rows of their own."""
    rows: list[list[str]] = []
    legend = []
    ordered = sorted(fields.items(), key=lambda item: (item[1].spans[0][0], item[1].width))
    for position, (name, field) in enumerate(ordered):
        letter = string.ascii_letters[position % 52]
        bits = [bit for bit in range(64) if field.mask >> bit & 1]
        row = next((row for row in rows if all(row[bit] == "." for bit in bits)), None)
        if row is None:
            rows.append(row := ["."] * 64)
        for bit in bits:
            row[bit] = letter
        legend.append(
            (letter, name, field.text.partition(":")[2], f"0..{field.maximum:#x}" if field.width > 1 else "flag")
        )
    emit("  ", (DIM, " ".join(f"{low + 7:<4}{low:>4}" for low in range(56, -8, -8))))
    for row in rows:
        emit("  ", " ".join("".join(reversed(row[low : low + 8])) for low in range(56, -8, -8)))
    emit_table((), legend, indent=4)
