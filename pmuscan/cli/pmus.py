"""pmuscan pmus and show: a machine's PMUs, and one of them in full."""

import argparse
import string

from pmuscan import Format, Machine, Pmu
from pmuscan.abi.cpulist import format_cpus
from pmuscan.abi.pmunames import fold_names, folded, split_instance
from pmuscan.abi.terms import WORDS, format_scale
from pmuscan.cli.options import Parser, add_machine_options, open_machine
from pmuscan.resolve.selectors import no_such_pmu
from pmuscan.terminal import BOLD, DIM, emit, emit_heading, emit_json, emit_table, emit_wrapped, note
from pmuscan.views.machines import pmus_document, show_document

_NAME_WIDTH = 34


def configure_pmus(parser: Parser) -> None:
    parser.add_argument("glob", nargs="?", metavar="GLOB", help="only these PMUs")
    add_machine_options(parser)
    parser.examples("pmuscan pmus", "pmuscan pmus 'uncore_*' --root preset:intel-server --json")


def run_pmus(args: argparse.Namespace) -> int:
    machine = open_machine(args)
    pmus = machine.find_pmus(args.glob) if args.glob else list(machine.pmus.values())
    if args.json:
        emit_json(pmus_document(machine, pmus))
    elif pmus:
        _print_pmus(machine, pmus)
    if not pmus:
        note(no_such_pmu(machine.hardware, args.glob) if args.glob else "this machine has no PMUs")
    if args.cpuid and not machine.core_pmus:
        note(f"this machine has no core PMU; to see that CPU's, use --root cpu:{machine.cpuid}")
    return 0 if pmus else 1


def _cpus_text(cpus: tuple[int, ...] | None) -> str:
    return "-" if cpus is None else format_cpus(cpus) or "all offline"


def _print_pmus(machine: Machine, pmus: list[Pmu]) -> None:
    online = f", CPUs {format_cpus(machine.online_cpus)} online" if machine.online_cpus else ""
    emit_wrapped(f"{machine.arch or 'unknown architecture'}, CPU id {machine.cpuid or 'unknown'}{online}")
    emit()
    groups: dict[object, list[Pmu]] = {}
    for pmu in pmus:
        groups.setdefault((pmu.stem, pmu.kind, _cpus_key(pmu), pmu.identifier, *pmu.caps.items()), []).append(pmu)
    emit_table(("PMU", "KIND", "CPUS", "IDENTIFIER AND CAPS"), map(_row, groups.values()))


def _cpus_key(pmu: Pmu) -> object:
    """Uncore siblings fold even when each reads on its own CPU, unless that hides an offline one."""
    return bool(pmu.cpus) if pmu.kind == "uncore" else pmu.cpus


def _row(siblings: list[Pmu]) -> tuple[str, str, str, str]:
    pmu = siblings[0]
    name = ", ".join(fold_names(sibling.name for sibling in siblings))
    facts = [f"identifier={pmu.identifier}"] if pmu.identifier else []
    if len(name) > _NAME_WIDTH and len(siblings) > 1:  # bus addresses do not fold into ranges
        name = f"{split_instance(pmu.name)[0]}* ({len(siblings)})"
    cpus = _cpus_text(pmu.cpus)
    if any(sibling.cpus != pmu.cpus for sibling in siblings):
        cpus = "one each" if all(len(sibling.cpus or ()) == 1 for sibling in siblings) else "vary"
        every = format_cpus(cpu for sibling in siblings for cpu in sibling.cpus or ())
        cpus = f"one of {every}" if cpus == "one each" and len(every) < 10 else cpus
    elif len(cpus) > 16:
        cpus, facts = f"{len(pmu.cpus or ())} CPUs", [f"cpus={cpus}", *facts]
    return name, pmu.kind, cpus, " ".join(facts + [f"{cap}={value}" for cap, value in pmu.caps.items()])


def configure_show(parser: Parser) -> None:
    parser.add_argument("pmu", metavar="PMU")
    add_machine_options(parser)
    parser.examples("pmuscan show cpu_core --root preset:intel-hybrid", "pmuscan show uncore_imc_0 --json")


def run_show(args: argparse.Namespace) -> int:
    machine = open_machine(args)
    pmus = machine.find_pmus(args.pmu)
    if not pmus:
        note(no_such_pmu(machine.hardware, args.pmu))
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
        "CPUs": None if pmu.cpus is None else _cpus_text(pmu.cpus),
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
