"""pmuscan encode"""

import argparse
import itertools
from collections.abc import Iterable, Mapping
from typing import Any

from pmuscan import Machine
from pmuscan.abi.attr import FLAGS
from pmuscan.abi.cpulist import format_cpus
from pmuscan.abi.terms import WORDS, format_scale
from pmuscan.cli.options import Parser, add_machine_options, open_machine, pmu_names, read_specs
from pmuscan.errors import PmuscanError, SpecError
from pmuscan.resolve.support import UNSUPPORTED
from pmuscan.spec.event import Event
from pmuscan.terminal import BOLD, emit, emit_json, emit_refusal, emit_table, note, warn

# The fields that terms and modifiers set.
_NUMBERS = ("bp_type", "precise_ip", "sample_period", "sample_freq")
_MASKS = ("sample_type", "read_format", "branch_sample_type")
_SIZES = ("sample_max_stack", "aux_sample_size")
_SWITCHES = ("inherit", "write_backward", "aux_output", "aux_start_paused", "aux_pause", "aux_resume")


def configure(parser: Parser) -> None:
    add = parser.add_argument
    add("specs", nargs="*", metavar="SPEC", help="as perf, libpfm4 or Intel spell it; - reads one a line from stdin")
    add("--all", action="store_true", help="every event of the machine, deprecated ones too")
    add_machine_options(parser)
    parser.examples(
        "pmuscan encode cycles:u l2_request.miss",
        "pmuscan encode 'cpu/event=0xd1,umask=0x20/pp' '{cycles,instructions}' --json",
        "pmuscan encode INST_RETIRED:ANY_P:u UOPS_RETIRED.MS:c1:e1",
        "pmuscan encode --all --root cpu:amdzen4 --json",
    )


def run(args: argparse.Namespace) -> int:
    if args.all == bool(args.specs):
        raise PmuscanError("encode takes either specs or --all" if args.all else "encode needs a SPEC, or --all")
    machine = open_machine(args)
    specs = _every_spec(machine) if args.all else read_specs(args.specs)
    if args.json:
        return _print_documents(machine, specs)
    return max((_print_spec(machine, spec) for spec in specs), default=0)


def _every_spec(machine: Machine) -> list[str]:
    from pmuscan.resolve.listing import named_events

    named = named_events(machine.events(deprecated=True), machine.pmus)
    if unfinished := [spec for spec, _, infos in named if infos[0].parameters]:
        note(f"left out {len(unfinished)} events that need parameters, such as {unfinished[0]}")
    return [spec for spec, _, infos in named if not infos[0].parameters]


def _print_documents(machine: Machine, specs: list[str]) -> int:
    from pmuscan.views.events import encode_document

    results: list[Mapping[str, Any]] = [encode_document(machine, spec) for spec in specs]
    emit_json(results)
    for result in results:
        _warn_of(result["spec"], (event["warnings"] for event in result.get("events", ())))
    return int(any("error" in result for result in results))


def _warn_of(spec: str, warnings: Iterable[Iterable[str]]) -> None:
    for message in dict.fromkeys(itertools.chain(*warnings)):
        warn(f"{spec}: {message}")


def _print_spec(machine: Machine, spec: str) -> int:
    try:
        events = machine.encode(spec)
    except SpecError as error:
        emit_refusal({"spec": error.spec, "error": str(error), "column": error.column})
        return 1
    several = len({event.name for event in events}) > 1
    respelt = spec if all(event.name == spec for event in events) else machine.encoder.perf_spelling(spec)
    emit((BOLD, spec), f" = {respelt}" if respelt != spec else "")
    # Siblings differ only in type, and in the number of their copy of a group.
    same: dict[tuple[str, ...], list[Event]] = {}
    for position, event in enumerate(events):
        stem = event.pmu.stem if event.pmu and event.group is None else str(position)
        same.setdefault((stem, event.name, *_facts(event)), []).append(event)
    rows = []
    for (_, name, *facts), siblings in same.items():
        if several:
            facts.append(f"({name}{', added as leader' if siblings[0].implied else ''})")
        types = sorted({event.attr.type for event in siblings})
        consecutive = len(types) > 2 and types[-1] - types[0] == len(types) - 1
        shown = f"{types[0]}..{types[-1]}" if consecutive else ",".join(map(str, types))
        pmus = pmu_names(machine, tuple(event.pmu.name if event.pmu else "-" for event in siblings))
        rows.append((pmus[0], " ".join((f"type={shown}", *facts))))
        rows += [(pmu, "") for pmu in pmus[1:]]
    emit_table((), rows, indent=2)
    _warn_of(spec, (event.warnings for event in events))
    return 0


def _facts(event: Event) -> list[str]:
    attr = event.attr
    facts = [f"{word}={bits:#x}" for word, bits in zip(WORDS, attr.words, strict=True) if bits or word == "config"]
    facts += [flag for flag in FLAGS if getattr(attr, flag)]
    values = {field: getattr(attr, field) for field in _NUMBERS}
    values |= {"cpus": format_cpus(event.cpus or ()), "unit": event.unit}
    values |= {"scale": event.scale != 1 and format_scale(event.scale), "default_period": event.default_period}
    facts += [f"{key}={value}" for key, value in values.items() if value]
    if event.group is not None:
        facts.append(f"group={event.group}")
    if event.support.status == UNSUPPORTED:
        facts.append(UNSUPPORTED)
    facts += [f"{field}={value:#x}" for field in _MASKS if (value := getattr(attr, field))]
    facts += [f"{field}={value}" for field in _SIZES if (value := getattr(attr, field))]
    return facts + [field for field in _SWITCHES if getattr(attr, field)]
