"""pmuscan diff"""

from __future__ import annotations

import argparse

from pmuscan import Machine, scan
from pmuscan.abi.pmunames import folded_in_full
from pmuscan.cli.options import Parser, add_table_options, scan_settings
from pmuscan.errors import PmuscanError
from pmuscan.terminal import BOLD, GREEN, RED, YELLOW, emit, emit_json, emit_wrapped
from pmuscan.testing import Change, diff
from pmuscan.views.machines import diff_document

_MARKS = {"added": (GREEN, "  +"), "removed": (RED, "  -"), "changed": (YELLOW, "  ~")}


def configure(parser: Parser) -> None:
    add = parser.add_argument
    add("root_a", metavar="ROOT_A", help="a machine, as --root takes it; / is this one")
    add("root_b", metavar="ROOT_B", nargs="?", help="the other (default: ROOT_A, under two catalogs)")
    for side in "ab":
        add(f"--catalog-{side}", metavar="PATH", action="append", default=[], help="this side's only tables")
    add_table_options(parser)
    parser.examples(
        "pmuscan diff before.snapshot after.snapshot",
        "pmuscan diff preset:intel-server --catalog-a linux-6.12 --catalog-b linux-7.3",
    )


def run(args: argparse.Namespace) -> int:
    if args.root_b is None and not args.catalog_a and not args.catalog_b:
        raise PmuscanError("give a second machine, or --catalog-a and --catalog-b")
    changes = diff(_side(args, args.root_a, args.catalog_a), _side(args, args.root_b or args.root_a, args.catalog_b))
    emit_json(diff_document(changes)) if args.json else _print_changes(changes)
    return int(bool(changes))


def _side(args: argparse.Namespace, root: str, own: list[str]) -> Machine:
    settings = scan_settings(args)
    if own:  # no other table may fill this one's gaps
        settings |= {"catalogs": [*args.catalog, *own], "builtin": False, "user_catalogs": False}
    args.scanned.append(machine := scan(root, **settings))
    return machine


def _print_changes(changes: list[Change]) -> None:
    if not changes:
        emit("no differences")
    groups: dict[tuple[str, ...], list[Change]] = {}
    for change in changes:
        groups.setdefault(change.pmus, []).append(change)
    for pmus, own in groups.items():
        emit_wrapped(folded_in_full(pmus) or "machine", style=BOLD)
        events: dict[str, list[str]] = {}
        for change in own:
            if change.kind == "event" and change.change != "changed":
                events.setdefault(change.change, []).append(change.name)
            else:
                emit_wrapped(_describe(change), 4, _MARKS[change.change])
        for how, names in events.items():
            counted = f"{len(names)} event{'s' if len(names) > 1 else ''} {'gained' if how == 'added' else 'lost'}"
            emit_wrapped(f"{counted}: {' '.join(names)}", 4, _MARKS[how])


def _describe(change: Change) -> str:
    if not change.name:
        return f"PMU {change.change}"
    what = change.name if change.kind in ("machine", "pmu") else f"{change.kind} {change.name}"
    return f"{what}: " + " -> ".join(value for value in (change.before, change.after) if value is not None)
