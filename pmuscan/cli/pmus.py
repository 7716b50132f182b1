"""pmuscan pmus"""

from __future__ import annotations

import argparse

from pmuscan import Machine, Pmu
from pmuscan.abi.cpulist import format_cpus
from pmuscan.abi.pmunames import fold_names, split_instance
from pmuscan.cli.options import Parser, add_machine_options, open_machine
from pmuscan.errors import did_you_mean
from pmuscan.resolve.selectors import near_pmus
from pmuscan.terminal import emit, emit_json, emit_table, emit_wrapped, note
from pmuscan.views.machines import pmus_document

_NAME_WIDTH = 34


def configure(parser: Parser) -> None:
    parser.add_argument("glob", nargs="?", metavar="GLOB", help="only these PMUs")
    add_machine_options(parser)
    parser.examples("pmuscan pmus", "pmuscan pmus 'uncore_*' --root preset:intel-server --json")


def run(args: argparse.Namespace) -> int:
    machine = open_machine(args)
    pmus = machine.find_pmus(args.glob) if args.glob else list(machine.pmus.values())
    if args.json:
        emit_json(pmus_document(machine, pmus))
    elif pmus:
        _print_pmus(machine, pmus)
    if not pmus:
        note(no_such_pmu(machine, args.glob) if args.glob else "this machine has no PMUs")
    if args.cpuid and not machine.core_pmus:
        note(f"this machine has no core PMU; to see that CPU's, use --root cpu:{machine.cpuid}")
    return 0 if pmus else 1


def no_such_pmu(machine: Machine, pattern: str) -> str:
    return f"no PMU matches '{pattern}'{did_you_mean(near_pmus(machine.hardware, pattern))}"


def cpus_text(cpus: tuple[int, ...] | None) -> str:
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
    cpus = cpus_text(pmu.cpus)
    if any(sibling.cpus != pmu.cpus for sibling in siblings):
        cpus = "one each" if all(len(sibling.cpus or ()) == 1 for sibling in siblings) else "vary"
        every = format_cpus(cpu for sibling in siblings for cpu in sibling.cpus or ())
        cpus = f"one of {every}" if cpus == "one each" and len(every) < 10 else cpus
    elif len(cpus) > 16:
        cpus, facts = f"{len(pmu.cpus or ())} CPUs", [f"cpus={cpus}", *facts]
    return name, pmu.kind, cpus, " ".join(facts + [f"{cap}={value}" for cap, value in pmu.caps.items()])
