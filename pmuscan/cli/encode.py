"""pmuscan encode"""

from __future__ import annotations

import argparse
from collections.abc import Mapping
from typing import Any

from pmuscan import Machine
from pmuscan.abi.attr import Attr, unpack_attr
from pmuscan.abi.terms import WORDS
from pmuscan.cli.instances import Instances
from pmuscan.cli.options import Parser, add_machine_options, open_machine, read_specs
from pmuscan.errors import PmuscanError
from pmuscan.resolve.support import UNSUPPORTED
from pmuscan.terminal import BOLD, emit, emit_json, emit_refusal, emit_table, note, warn
from pmuscan.views import format_scale
from pmuscan.views.events import FLAGS, encode_document

# Fields that terms and modifiers set, and that the document has only inside its `attr`.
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
    results: list[Mapping[str, Any]] = [encode_document(machine, spec) for spec in specs]
    if args.json:
        emit_json(results)
    for result in results:
        if not args.json:
            _print_result(machine, result)
        for message in dict.fromkeys(message for event in result.get("events", ()) for message in event["warnings"]):
            warn(f"{result['spec']}: {message}")
    return int(any("error" in result for result in results))


def _every_spec(machine: Machine) -> list[str]:
    from pmuscan.resolve.specs import named_events

    named = named_events(machine.events(deprecated=True), machine.pmus)
    if unfinished := [event.spec for event in named if event.infos[0].parameters]:
        note(f"left out {len(unfinished)} events that need parameters, such as {unfinished[0]}")
    return [event.spec for event in named if not event.infos[0].parameters]


def _print_result(machine: Machine, result: Mapping[str, Any]) -> None:
    if "error" in result:
        emit_refusal(result)
        return
    events = result["events"]
    several = len({event["name"] for event in events}) > 1
    spec = result["spec"]
    respelt = spec if all(event["name"] == spec for event in events) else machine.encoder.perf_spelling(spec)
    emit((BOLD, spec), f" = {respelt}" if respelt != spec else "")
    # Siblings differ only in type, and in the number of their copy of a group.
    same: dict[tuple[str, ...], list[Mapping[str, Any]]] = {}
    for position, event in enumerate(events):
        stem = machine.pmus[event["pmu"]].stem if event["pmu"] and event["group"] is None else str(position)
        same.setdefault((stem, event["name"], *_facts(event)), []).append(event)
    rows = []
    for siblings in same.values():
        first = siblings[0]
        facts = _facts(first) + _other_fields(unpack_attr(bytes.fromhex(first["attr"]), machine.byte_order))
        if several:
            facts.append(f"({first['name']}{', added as leader' if first['implied'] else ''})")
        types = sorted({event["type"] for event in siblings})
        consecutive = len(types) > 2 and types[-1] - types[0] == len(types) - 1
        shown = f"{types[0]}..{types[-1]}" if consecutive else ",".join(map(str, types))
        pmus = Instances(machine).names([event["pmu"] or "-" for event in siblings])
        rows.append((pmus[0], " ".join((f"type={shown}", *facts))))
        rows += [(pmu, "") for pmu in pmus[1:]]
    emit_table((), rows, indent=2)


def _facts(event: Mapping[str, Any]) -> list[str]:
    facts = [f"{word}={event[word]}" for word in WORDS if word == "config" or event[word] != "0x0"]
    facts += [flag for flag in FLAGS if event[flag]]
    numbers = ("bp_type", "precise_ip", "sample_period", "sample_freq", "cpus", "unit")
    facts += [f"{key}={event[key]}" for key in numbers if event[key]]
    if event["scale"] != 1:
        facts.append(f"scale={format_scale(event['scale'])}")
    if event["default_period"]:
        facts.append(f"default_period={event['default_period']}")
    if event["group"] is not None:
        facts.append(f"group={event['group']}")
    if event["support"] == UNSUPPORTED:
        facts.append(UNSUPPORTED)
    return facts


def _other_fields(attr: Attr) -> list[str]:
    facts = [f"{field}={value:#x}" for field in _MASKS if (value := getattr(attr, field))]
    facts += [f"{field}={value}" for field in _SIZES if (value := getattr(attr, field))]
    return facts + [field for field in _SWITCHES if getattr(attr, field)]
